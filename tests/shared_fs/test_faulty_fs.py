"""Real jobs on a file system that is slow, counts operations and fails on demand."""
import errno
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from files.folders import command, strace, write_run
from harness import checks, product, records
from merge.test_scratch import long_run
from shared_fs.faulty_fs import exchanges, failing, notes, recovering

LATER = {"MPITRACE_MERGE": "later"}
# Opening the file drops its pages, so the next store must read one.
DROP_PAGES = "'sh:true <$LIVE'"


def test_a_slow_job_unlinks_nothing_that_is_open(fs, mpi):
    fs.delay(200)
    run = fs.trace(mpi, 2, "init fork_child 20 ring finalize", wrapper=[product.TOOLS / "as-node"])
    assert fs.hidden() == []
    assert sorted(os.listdir(run.folder)) == ["trace", "trace.def", "trace.otf2"]
    assert checks.matrix(product.report(run.anchor)) == records.announced_matrix(run.stdout)


def test_the_tracers_slow_writing_is_not_taken_for_the_programs_blocking(fs, any_mpi):
    fs.delay(5000)
    run = fs.trace(any_mpi, 1, "init 200000 exchange finalize", env=LATER)
    fs.delay(0)
    waited = 0.005 * sum(request == "write" for _, request, *_ in fs.log())
    (row,) = product.report(run.folder)["ranks"]
    assert row["blocked_seconds"] < 0.2 * waited


def test_scratch_files_keep_their_names_while_they_are_open(fs):
    """The messages of a killed run are matched, and so many need scratch files."""
    folder = long_run("killed", 4, [1, 2, 3], 500, 20)
    fs.run(*command(f"merge --threads 1 {folder} -o shared/new"))
    counts = fs.metadata()
    kept = sum(path.is_file() for path in Path("server").rglob("*"))
    assert counts["unlink"] == counts["create"] - kept > 1  # one is the lock
    assert fs.hidden() == []


@pytest.mark.parametrize("env, most", [(LATER, 7), ({}, 50)], ids=["later", "finalize"])
def test_metadata_operations_grow_with_neither_calls_nor_ranks(fs, any_mpi, env, most):
    short = fs.count_job(any_mpi, 2, "init exchange finalize", env=env)
    long = fs.count_job(any_mpi, 5, "init 60000 exchange finalize", env=env)
    assert long == [short[0], *4 * [short[1]]]
    assert 0 < sum(short[1].values()) <= most


@pytest.mark.parametrize("error", ["EDQUOT", "EIO"])
def test_nothing_can_be_written_any_more(fs, any_mpi, error):
    """The ranks cannot even write that they stopped, and must not pass for killed or hung."""
    run = fs.trace(any_mpi, 2, f"init 30000 exchange barrier {failing('write', error)} "
                               "refuse_store exchange finalize")
    cause = os.strerror(getattr(errno, error))
    line, = records.said(run)
    assert f"recording stopped early on 2 of 2 ranks ({cause})" in line
    report = product.report(run.folder)
    assert 2 * 8000 < exchanges(report) <= 2 * 30_000
    assert f"recording stopped early on ranks 0-1: {cause}" in notes(report)
    assert {row["state"] for row in report["last_calls"]} == {"unrecorded"}


def test_a_quota_that_is_soon_raised_costs_nothing(fs, any_mpi):
    run = fs.trace(any_mpi, 1, f"init exchange {failing('write', 'EDQUOT')} refuse_store ring "
                               f"{recovering('write')} exchange finalize")
    assert "nothing was lost" in records.said(run)[0]
    records.audit_against_program(run)


def test_a_page_that_cannot_be_read(fs, mpi):
    run = fs.trace(mpi, 2, f"init exchange {failing('read', 'EIO', '*.live')} {DROP_PAGES} "
                           "barrier is_not_mapped 77 exchange finalize", env=LATER)
    assert "2 of 2 ranks lost some calls" in records.said(run)[0]
    report = product.report(run.folder)
    assert exchanges(report) == 2 * 77
    assert "rank 1 lost 1 block of its journal" in notes(report)


def test_an_error_that_the_journal_reports_only_when_it_is_closed(fs, any_mpi):
    run = fs.trace(any_mpi, 1, f"init exchange {failing('close', 'EDQUOT', '*.journal')} finalize",
                   env=LATER)
    assert os.strerror(errno.EDQUOT) in records.said(run)[0]
    assert (run.folder / "journal/0.live").exists()


@pytest.mark.parametrize("operation, error", [("write", "ENOSPC"), ("close", "EDQUOT"),
                                              ("fsync", "EIO")])
def test_a_merge_that_fails_keeps_the_journals(fs, any_mpi, operation, error):
    run = fs.trace(any_mpi, 2, f"init ring {failing(operation, error, '*/1.evt')} finalize")
    line, = records.said(run)
    assert "not merged" in line and os.strerror(getattr(errno, error)) in line
    assert os.listdir(run.folder) == ["journal"] and fs.hidden() == []
    assert checks.matrix(product.report(run.folder)) == records.announced_matrix(run.stdout)


def test_another_host_reads_a_hung_job_whose_calls_are_copied(fs, any_mpi):
    """The server's folder has only what this host's kernel has sent."""
    job = fs.start_job(any_mpi, 1, "init exchange hang", env={"MPITRACE_LIVE": "copy"})
    process = int(job.stdout.readline().split()[2])
    try:
        deadline, last_calls = time.monotonic() + product.TIMEOUT, []
        while [row["state"] for row in last_calls] != ["blocked"]:
            assert time.monotonic() < deadline
            time.sleep(0.1)
            shutil.rmtree("seen", ignore_errors=True)
            report = product.report(shutil.copytree("server/out", "seen"))
            last_calls = report["last_calls"]
    finally:
        os.kill(process, signal.SIGKILL)
        product.finish(job, status=None)
    assert exchanges(report) == 100 and last_calls[0]["function"] == "MPI_Recv"


def test_an_interrupted_merge_removes_files_that_are_open(fs):
    write_run("journals")
    fs.run(*strace("-o", "/dev/null", "-e", "trace=write,pwrite64", "-e",
                   "inject=write,pwrite64:signal=SIGTERM"),
           *command("merge --threads 1 journals -o shared/new"), status=-signal.SIGTERM)
    assert fs.hidden() and not Path("server/new").exists()


def test_a_summary_removes_its_nodes_file_only_once_the_pack_is_closed(fs, any_mpi):
    summary = {"MPITRACE_MODE": "summary"}
    pack, = fs.trace(any_mpi, 2, "init exchange finalize", env=summary).folder.iterdir()
    assert pack.suffix == ".pack" and fs.hidden() == []
    fs.run("rm", f"shared/out/{pack.name}")
    run = fs.trace(any_mpi, 2, f"init exchange {failing('close', 'EDQUOT', '*/packing')} finalize",
                   env=summary)
    assert [path.name for path in run.folder.rglob("*.*")] == ["0.node"]
    assert "not packed" in run.stderr and exchanges(product.report(run.folder)) == 200
