"""No command writes over, or into, a trace, a journal, a pack or a program."""
import os
import shutil
from pathlib import Path

import pytest

from files.folders import command, stock
from harness import product

ONE_FILE = ["view merged", "export --format perfetto merged", "export --format folded merged"]
WRITERS = [*ONE_FILE, "export --format vampir merged", "merge --pack journals", "merge journals",
           "merge packed.pack"]


def refused(words, **options):
    before = stock()
    error = product.run(*command(words), status=1, **options).stderr
    assert stock() == before, words
    return error


@pytest.mark.parametrize("writer", WRITERS)
def test_what_exists_is_not_replaced(runs, writer):
    shutil.copy("/bin/true", "program")
    Path("script").write_text("#!/bin/sh\n")
    Path("script").chmod(0o755)
    Path("job").write_text("cd work; mpirun ./app 10\nsleep 10\n")
    Path("job").chmod(0o755)
    Path("symbolic").symlink_to("merged/trace.def")
    os.link("journals/journal/1.journal", "hard")
    Path("other.prv").write_text("#Paraver (01/01/2020 at 00:00):1_ns:1(1):1:1(1:1),0\n")
    Path("other.pcf").write_text("DEFAULT_OPTIONS\n")
    Path("journals/journal/0.live").touch()
    for name in ("merged/trace.otf2", "merged/trace/0.evt", "journals/journal/0.journal",
                 "journals/journal/0.live", "packed.pack", "program", "script", "symbolic", "hard",
                 "other.prv", "other.pcf", "job"):
        assert name in refused(f"{writer} -o {name}")


@pytest.mark.parametrize("writer", [*WRITERS, "export --format paraver merged"])
def test_nothing_new_becomes_part_of_a_trace(runs, writer):
    Path("shortcut").symlink_to("merged/trace")
    Path("dangling").symlink_to("merged/trace/2.evt")
    names = ["merged/trace/2.evt", "journals/journal/2.journal", "shortcut/new",
             "tmp/../merged/trace/new.gz"]
    if "paraver" not in writer:  # which adds its own suffixes
        names += ["journals/trace", "journals/trace.def", "journals/trace.otf2",
                  "merged/trace.marker"]
    if "paraver" not in writer and "vampir" not in writer:  # a cut replaces no link
        names += ["dangling"]
    for name in names:
        assert "part of a trace" in refused(f"{writer} -o {name}")


def test_default_names_and_side_files(runs):
    assert "part of a trace" in product.run(*command("view .."), cwd="merged/trace",
                                            status=1).stderr
    for side, words in [("merged.html", "view merged"), *[
            (f"run.{suffix}", "export --format paraver merged -o run")
            for suffix in ("pcf", "row", "profile.cfg", "matrix.cfg")]]:
        Path(side).symlink_to("packed.pack")
        assert side in refused(words)
        Path(side).unlink()
    Path("packed").symlink_to("merged/trace")
    assert "part of a trace" in refused("merge packed.pack")


def test_no_trace_is_put_beside_another_runs_journals(runs):
    product.run(*command("merge packed.pack --keep"))
    assert "is not this run's" in refused("merge packed -o journals")
    product.run(*command("merge journals -o journals/"))


@pytest.mark.parametrize("writer", [*ONE_FILE, "export --format paraver merged"])
def test_own_output_is_replaced_where_every_file_is_executable(runs, writer):
    for _ in range(2):
        product.run(*command(f"{writer} -o out"))
        for path in Path().glob("out*"):
            path.chmod(0o755)


def test_a_pack_follows_links_and_goes_into_streams(runs):
    Path("link").symlink_to("tmp/real")
    for _ in range(2):
        product.run(*command("merge --pack journals --threads 1 -o link"))
    assert Path("link").is_symlink()
    assert product.report("tmp/real")["run"]["complete"]
    for name in "-", "/dev/stdout":
        result = product.run("sh", "-c", '"$0" "$@" | cat >piped',
                             *command(f"merge --pack journals --threads 1 -o {name}"))
        assert Path("piped").read_bytes() == Path("tmp/real").read_bytes()
        assert result.stderr == ""
    assert "No space left" in refused("merge --pack journals -o /dev/full")
    product.run(*command("merge journals -o -"), status=2)
    assert not Path("-").exists()


@pytest.mark.parametrize("writer", ONE_FILE)
def test_what_is_still_allowed(runs, writer):
    for name in ["out", "out.gz", "merged/out", "journals/out", "/dev/null"] * 2:
        product.run(*command(f"{writer} -o {name}"))
    expected = product.run(*command(f"{writer} -o -")).stdout
    assert expected and product.run(*command(f"{writer} -o /dev/stdout")).stdout == expected
    os.mkfifo("pipe")
    child = product.start(*command(f"{writer} -o pipe"))
    assert product.run("cat", "pipe").stdout == expected
    product.finish(child)
    for name in "/dev/stdout", "/dev/fd/1":
        Path("log").write_text("earlier\n")
        with open("log", "a") as log:
            product.run(*command(f"{writer} -o {name}"), stdout=log)
        assert Path("log").read_text() == "earlier\n" + expected
