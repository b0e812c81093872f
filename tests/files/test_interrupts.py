"""An interrupted command leaves nothing. strace sends the signal at a chosen system call."""
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from files.folders import command, stock, strace
from harness import product

COMMANDS = ["report packed.pack", "view packed.pack -o page.html", "merge journals",
            "merge journals -o new", "merge --pack journals", "merge packed.pack",
            "export --format perfetto packed.pack -o page.html",
            "export --format paraver packed.pack -o run", "export --format vampir merged -o cut",
            "export --format vampir merged -o cut.otf2", "export --format vampir merged -o cut.gz"]
SIGNALS = ["SIGHUP", "SIGINT", "SIGPIPE", "SIGTERM"]
TMP = {"TMPDIR": "tmp"}


def sending(name, call, number=1):
    return strace("-o", "/dev/null", "-e", f"trace={call}", "-e",
                  f"inject={call}:signal={name}:when={number}")


def with_defaults():
    for number in signal.SIGHUP, signal.SIGINT:
        signal.signal(number, signal.SIG_DFL)


def interrupted(words, name, call, number=1, **options):
    return product.run(*sending(name, call, number), *command(words), env=TMP,
                       preexec_fn=with_defaults, **{"status": -signal.Signals[name], **options})


@pytest.mark.parametrize("words, name", zip(COMMANDS, SIGNALS * 3))
def test_every_command_cleans_up_and_dies_of_the_signal(runs, words, name):
    Path("page.html").write_text("an earlier page")
    before = stock()
    assert not interrupted(words, name, "write,pwrite64").stderr
    assert stock() == before


@pytest.mark.parametrize("words", [
    "merge packed.pack", "export --format paraver packed.pack -o run",
    "export --format vampir merged -o cut.otf2"])
@pytest.mark.parametrize("call", ["/^mkdir", "/^rename"])
def test_at_any_step_the_output_is_whole_or_absent(runs, words, call):
    before, outcomes = stock().keys(), []
    for number in range(1, 30):
        result = interrupted(f"{words} --threads 1", "SIGTERM", call, number, status=None)
        outcomes.append(stock().keys() - before)
        if result.returncode != -signal.SIGTERM:
            break
        for path in map(Path, sorted(outcomes[-1], reverse=True)):
            path.rmdir() if path.is_dir() else path.unlink()
    assert result.returncode == 0 and len(outcomes) > 1
    assert all(outcome in (set(), outcomes[-1]) for outcome in outcomes)


def many_ranks():
    product.run(product.OFFLINE_BUILD / "tests/bench/synthetic_trace", "halo", 300, 200)


def test_a_page_with_tiles(runs):
    many_ranks()
    before = stock().keys()
    interrupted("view halo --max-size 0.7M", "SIGINT", "/^mkdir")
    assert stock().keys() == before


def test_threads_that_go_on_writing_leave_nothing(runs):
    many_ranks()
    before = stock().keys()
    interrupted("export --format vampir halo -o cut --threads 4", "SIGTERM", "write", 40)
    assert stock().keys() == before


def test_a_reader_that_has_gone(runs):
    before = stock()
    reading, writing = os.pipe()
    os.close(reading)
    product.run(*command("export --format perfetto packed.pack -o -"), env=TMP, stdout=writing,
                status=-signal.SIGPIPE)
    os.close(writing)
    assert stock() == before


def test_a_signal_that_was_ignored_stays_so(runs):
    product.run("nohup", *sending("SIGHUP", "pwrite64"), *command("view packed.pack"), env=TMP)
    assert Path("packed.html").exists() and not os.listdir("tmp")


@pytest.mark.parametrize("name, member", [("SIGHUP", 0), ("SIGTERM", 1)])
def test_parallel(runs, mpi, name, member):
    """One process gets the signal as it writes events, and the launcher then kills the other."""
    before = stock()
    words = command("report --parallel --threads 1 packed.pack")
    # Member 0 has unpacked three files by then.
    members = [words, words]
    members[member] = [*sending(name, "pwrite64", 1 if member else 4), *words]
    result = product.run(*mpi.launcher(1), *members[0], ":", "-n", 1, *members[1], status=None,
                         preexec_fn=with_defaults)
    assert result.returncode != 0 and "MPI_Barrier" not in result.stdout
    assert stock() == before


def temporary(folder):
    return sorted(Path(folder).glob("tmp-mpitrace-*"))


def test_a_later_run_clears_what_sigkill_left(runs):
    words = "export --format perfetto packed.pack -o run.json"
    Path("run.json").touch()
    interrupted(words, "SIGKILL", "fchmod")
    assert temporary("tmp") and temporary(".")
    product.run(*command(words), env=TMP)
    assert not temporary("tmp") and not temporary(".")


def test_what_may_be_in_use_is_not_cleared(runs):
    os.mkfifo("pipe")
    running = product.start(*command("export --format perfetto packed.pack -o pipe"), env=TMP)
    while not list(Path("tmp").glob("*/trace.otf2")) and running.poll() is None:
        time.sleep(0.01)
    recent, old = (Path(f"tmp/tmp-mpitrace-0123456789ab-4000000-00000{i}") for i in range(2))
    kept = [*temporary("tmp"), recent, Path("tmp/tmp-mpitrace-notes")]
    for folder in *kept[1:], old:  # another host's, and the user's own
        shutil.copytree("merged", folder)
    for folder in kept[0], kept[2], old:
        os.utime(folder, (0, 0))
    product.run(*command("report packed.pack"), env=TMP)
    assert temporary("tmp") == sorted(kept)
    assert "MPI_Barrier" in product.run("cat", "pipe").stdout
    product.finish(running)
