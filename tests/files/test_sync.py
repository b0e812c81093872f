"""Journals go only when their trace is on the disk. strace shows the order, and fails syncs."""
import os
import re
from pathlib import Path

import pytest

from files.folders import command, stock, strace, write_run
from harness import checks, product
from harness.printed import merge

WATCHED = "trace=fsync,fdatasync,syncfs,sync,/^rename,/^unlink,openat"


def watch(log="log"):
    return strace("-y", "-ttt", "-ff", "-o", log, "-e", WATCHED)


def calls():
    """(thread, call, absolute path) in order of time, with work folders taken out of the paths."""
    lines = sorted((line, log.suffix) for log in Path().glob("log.*")
                   for line in log.read_text().splitlines())
    found = []
    for line, thread in lines:
        call = re.match(r"\S+ (\w+?)(at2?)?\((.*)\) += \d", line)
        if call and (call[1] != "open" or "O_CREAT" in line):
            path = (re.findall(r'"(.*?)"', call[3]) or re.findall("<(.*?)>", call[3]) or [""])[-1]
            found.append((thread, call[1], re.sub("/.merging-[^/]*", "", os.path.abspath(path))))
    return found


def synced(some_calls):
    return [path for _, call, path in some_calls if "sync" in call]


def check_order(folder):
    """Each part is synced once, a location's by its writer, and the folder after the renaming."""
    folder, made = Path(folder).absolute(), calls()
    steps = [(call, path) for _, call, path in made]
    published = steps.index(("rename", f"{folder}/trace.otf2"))
    removal = min(i for i, (call, path) in enumerate(steps)
                  if call == "unlink" and path.endswith(".journal"))
    parts = [str(path) for path in folder.rglob("*")]
    assert len(parts) >= 7 and sorted(synced(made[:published])) == sorted(parts)
    assert synced(made[published:removal]) == [str(folder)]
    for thread, call, path in made:
        assert call != "fsync" or "/trace/" not in path or (thread, "open", path) in made


@pytest.mark.parametrize("words", ["merge run", "merge --threads 1 run", "report run"])
def test_a_command_syncs_before_it_removes(words):
    write_run("run")
    product.run(*watch(), *command(words))
    check_order("run")


def test_each_rank_of_a_job_syncs_its_own_files(mpi):
    mpi.trace(2, mpi.compile("tests/files/barrier.c"), wrapper=watch())
    check_order("out")


@pytest.mark.only_once
def test_a_job_with_large_journals_leaves_the_sync_to_a_later_merge(any_mpi):
    calls_made = 1_200_000  # of four bytes or more
    run = any_mpi.trace(1, any_mpi.compile("tests/files/barrier.c"), calls_made, wrapper=watch())
    assert "the journals stay until mpitrace-merge removes them" in run.stderr
    assert synced(calls()) == [] and Path("out/journal/0.journal").exists()
    written = run.anchor.stat().st_mtime_ns
    assert checks.calls(product.report("out"))["MPI_Barrier"] == calls_made
    product.run(*watch(), *command("merge out"))
    assert os.path.abspath("out/trace/0.evt") in synced(calls())
    assert not Path("out/journal").exists() and run.anchor.stat().st_mtime_ns == written


@pytest.mark.parametrize("words", [
    "merge journals --keep", "merge journals -o new", "merge packed.pack", "report packed.pack",
    "view merged", "export --format vampir merged -o cut"])
def test_no_sync_where_no_only_copy_is_removed(runs, words):
    product.run(*watch(), *command(words), env={"TMPDIR": "tmp"})
    assert calls() and not synced(calls())


def test_a_trace_that_was_kept_is_synced_when_the_journals_go():
    merge(write_run("run"), "--keep")
    product.run(*watch(), *command("merge run"))
    folder, made = Path("run").absolute(), calls()
    removal = [path.endswith(".journal") for _, _, path in made].index(True)
    assert sorted(synced(made[:removal])) == sorted(map(str, [folder, *folder.rglob("*")]))


@pytest.mark.parametrize("part", ["trace.def", "trace/1.evt", "trace/0.def"])
def test_journals_outlive_a_trace_that_a_crash_has_cut_short(part):
    merge(write_run("run"), "--keep")
    os.truncate(f"run/{part}", 0)
    before = stock()
    assert f"{part} is cut short; the journals are kept" in merge("run", status=1).stderr
    assert stock() == before


def test_a_pack_and_its_name_are_synced(runs):
    product.run(*watch(), *command("merge --pack journals"))
    steps = [(call, path) for _, call, path in calls() if call != "open"]
    assert [call for call, _ in steps] == ["fsync", "rename", "fsync"]
    assert steps[2][1] == os.getcwd()


def failing(error, when="1+"):
    return strace("-o", "/dev/null", "-e", "trace=fsync", "-e",
                  f"inject=fsync:error={error}:when={when}")


@pytest.mark.parametrize("number", range(1, 9))
def test_any_failed_sync_keeps_the_journals(number):
    write_run("run")
    journals = stock("run")
    error = product.run(*failing("EIO", number), *command("merge --threads 1 run"), status=1).stderr
    assert "to the disk: Input/output error; the journals are kept" in error
    assert journals.items() <= stock("run").items()
    assert Path("run/trace.otf2").exists() == (number == 8)  # the folder's own comes last
    merge("run")
    assert not Path("run/journal").exists()


def test_a_job_says_why_it_keeps_the_journals(mpi):
    run = mpi.trace(2, mpi.compile("tests/files/barrier.c"), wrapper=failing("ENOSPC"))
    assert "to the disk: No space left on device; the journals are kept" in run.stderr
    assert os.listdir("out") == ["journal"]
    merge("out")


def test_a_file_system_that_cannot_sync_is_no_failure():
    write_run("run")
    product.run(*failing("EINVAL"), *command("merge run"))
    assert not Path("run/journal").exists()
