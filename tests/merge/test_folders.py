"""What a merge does to the folder, and what it does when it cannot."""
import os
import shutil
import time

import pytest

from harness import checks, product
from harness.journals import Run
from harness.printed import files, merge


def finished_run(barriers=10, **options):
    run = Run(2, **options)
    for rank in run.init():
        for moment in range(2000, 2000 + 20 * barriers, 20):
            rank.calls.barrier(moment, moment + 10)
    run.finalize(3000 + 20 * barriers)
    return run


@pytest.fixture(scope="module")
def large_run():
    """Each rank's events are larger than the buffer of 4 MiB that OTF2 keeps for a file."""
    run = Run(2)
    for rank in run.init():
        rank.calls.flush()
        rank.calls.barrier(2000, 2010)
        before = len(rank.calls.records)
        rank.calls.barrier(2020, 2030)
        rank.calls.records += rank.calls.records[before:] * 14000
        rank.calls.tick += 40 * 14000
        block = rank.calls.records
        for _ in range(10):
            rank.calls.flush()
            rank.calls.records = block[:]
            rank.calls.tick += 10 ** 6
    run.finalize(10 ** 7)
    return run


def names(folder):
    return sorted(path.name for path in folder.iterdir())


ARCHIVE = ["trace", "trace.def", "trace.otf2"]


def test_journals_go_when_the_trace_is_complete():
    folder = finished_run().write()
    assert merge(folder, "--keep").stdout == f"{folder}/trace.otf2\n"
    assert names(folder) == ["journal", *ARCHIVE]
    (folder / "journal/1.journal").unlink()  # as after a kill while they were being removed
    (folder / "journal/notes.txt").write_text("mine")
    for _ in range(2):
        assert "merged already" in merge(folder).stderr
    assert names(folder / "journal") == ["notes.txt"]
    assert checks.calls(checks.audit(folder / "trace.otf2"))["MPI_Barrier"] == 20


@pytest.mark.parametrize("name", ["", "/", "/journal", "/trace.otf2"])
def test_a_command_merges_first(name):
    folder = finished_run().write()
    assert checks.calls(product.report(f"{folder}{name}"))["MPI_Barrier"] == 20
    assert names(folder) == ARCHIVE


def test_an_archive_is_not_replaced_by_one_of_fewer_journals():
    run = Run(2)
    run.init()[1].calls.flush()
    folder = run.write()
    merge(folder)
    before = files(folder)
    (folder / "journal/1.journal").unlink()
    merge(folder)
    assert files(folder) == before


@pytest.mark.parametrize("name", ARCHIVE)
def test_what_is_not_this_runs_is_never_overwritten(name):
    folder = finished_run().write()
    (folder / name).write_text("mine")
    assert "is not this run's" in merge(folder, status=1).stderr
    assert checks.calls(product.report(folder))["MPI_Barrier"] == 20
    assert names(folder) == ["journal", name] and (folder / name).read_text() == "mine"


def test_another_runs_trace_is_never_overwritten():
    other = finished_run(run_id=5).write("other")
    merge(other)
    assert "is not this run's" in merge(finished_run().write(), "-o", other, status=1).stderr
    assert "is not this run's" in merge(finished_run().write(other), status=1).stderr


def test_an_interrupted_merge_can_be_run_again(large_run):
    folder = large_run.write()
    child = product.start(product.tool("merge"), folder, "--keep")
    while child.poll() is None and not list(folder.glob(".merging-*")):
        time.sleep(0.001)
    child.kill()
    product.finish(child, status=None)
    merge(folder)
    assert names(folder) == ARCHIVE
    product.run("otf2-print", "-Werror", "--silent", folder / "trace.otf2")


def test_a_merge_that_died_while_publishing_can_be_run_again():
    folder = finished_run().write()
    merge(folder, "--keep")
    work = folder / ".merging-0000000000001234-abcdef"
    (work / "publishing").mkdir(parents=True)
    (folder / "trace.otf2").rename(work / "trace.otf2")
    merge(folder)
    assert names(folder) == ARCHIVE


def test_several_commands_merge_one_folder_at_once(large_run):
    folder = large_run.write()
    for child in [product.start(product.tool("merge"), folder) for _ in range(4)]:
        assert product.finish(child).stdout == f"{folder}/trace.otf2\n"
    assert names(folder) == ARCHIVE
    product.run("otf2-print", "-Werror", "--silent", folder / "trace.otf2")


@pytest.mark.parametrize("kilobytes", [1, 1000, 4200])
def test_a_failed_write_leaves_no_archive(large_run, tmp_path, kilobytes):
    folder = large_run.write()
    result = product.run("prlimit", f"--fsize={kilobytes * 1024}", product.tool("merge"), folder,
                         status=1)
    assert "File too large" in result.stderr and result.stderr.count("\n") == 1
    assert names(folder) == ["journal"]
    merge(folder, "-o", "elsewhere")
    assert names(tmp_path / "elsewhere") == ARCHIVE and names(folder) == ["journal"]


def test_a_full_disk_never_yields_a_broken_archive(tmp_path):
    """The disk fills at each file in turn, the anchor included."""
    product.need_root()
    folder = finished_run().write()
    (tmp_path / "disk").mkdir()
    script = """for pages in 1 2 3 4 5 6 7 8; do
        mount -t tmpfs -o size=$((pages * $(getconf PAGESIZE))) tmpfs disk
        if "$0" -o disk "$1"; then otf2-print -Werror --silent disk/trace.otf2 || exit 9
        else [ $? = 1 ] && [ -z "$(ls -A disk)" ] || exit 8; fi
        umount disk
    done"""
    result = product.run("unshare", "-m", "sh", "-c", script, product.tool("merge"), folder)
    assert result.stderr.count("No space left on device") == 5
    assert result.stdout.count("disk/trace.otf2") == 3


def test_a_read_only_folder_is_merged_elsewhere():
    product.need_root()
    folder = finished_run().write()
    script = 'mount -o bind,ro "$1" "$1" && "$0" --format json "$1"'
    result = product.run("unshare", "-m", "sh", "-c", script, product.tool("report"), folder)
    assert "MPI_Barrier" in result.stdout and "Read-only file system" in result.stderr


def test_bad_input_and_usage(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").write_text("hello")
    shutil.copytree(finished_run().write(), "two")
    merge("two")
    os.rename("two/trace.otf2", "two/a.otf2")
    shutil.copy("two/a.otf2", "two/b.otf2")
    for path, message in [("nothing", "No such file"), ("empty", "neither an OTF2 trace nor"),
                          ("text", "not a pack"), ("two", "several OTF2 traces")]:
        assert message in merge(path, status=1).stderr
    for options in ["extra"], ["--threads", "0"], ["--pack", "--parallel"], ["--frobnicate"]:
        assert "--help" in merge("run", *options, status=2).stderr
