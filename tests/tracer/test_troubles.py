"""Whatever goes wrong around the tracer, the program runs on and one line says why."""
import os
import shlex
from pathlib import Path

from harness import checks, product, records

CALLS = 400_000


def check_partial_trace(folder):
    report = product.report(folder)
    assert not report["run"]["complete"]
    assert 1000 < checks.calls(report)["MPI_Sendrecv_replace"] < 2 * CALLS
    checks.audit(Path(folder) / "trace.otf2", partial=True)


def test_a_budget_too_small_for_totals_stops_the_recording(any_mpi):
    run = any_mpi.trace(2, records.program(any_mpi, "recording.c"), "long_run", CALLS,
                        env={"MPITRACE_MAX_SIZE": "64k"})
    line, = records.said(run)
    assert "on 2 of 2 ranks (the journal reached MPITRACE_MAX_SIZE)" in line
    check_partial_trace(run.folder)


def test_file_size_limit(any_mpi):
    run = any_mpi.trace(2, records.program(any_mpi, "recording.c"), "limited_run", CALLS)
    line, = records.said(run)
    assert "File too large" in line
    check_partial_trace(run.folder)


def test_full_disk(any_mpi):
    product.need_root()
    os.mkdir("small")
    job = any_mpi.traced_command(2, records.program(any_mpi, "recording.c"), "long_run", CALLS)
    run = product.run("unshare", "-m", "sh", "-ec", "mount -t tmpfs -o size=256k tmpfs small; "
                      f"{shlex.join(map(str, job))}; cp -r small/out out",
                      env={"MPITRACE_DIR": "small/out"})
    line, = records.said(run)
    assert "No space left on device" in line
    check_partial_trace("out")


def test_unwritable_folder(mpi):
    run = mpi.trace(2, records.program(mpi, "recording.c"), "ring", folder="/proc/out")
    line, = records.said(run)
    assert "running untraced: cannot write to /proc/out" in line


def test_one_rank_that_cannot_write_leaves_nobody_waiting(any_mpi):
    product.need_root()
    os.mkdir("parent")
    second_is_read_only = ["unshare", "-m", "sh", "-c", '[ "$PMI_RANK$OMPI_COMM_WORLD_RANK" = 0 ] '
                           '|| mount -t tmpfs -o ro tmpfs parent; exec "$@"', "sh"]
    run = any_mpi.trace(2, records.program(any_mpi, "recording.c"), "ring", folder="parent/out",
                        wrapper=second_is_read_only)
    line, = records.said(run)
    assert "rank 1" in line and "Read-only file system" in line


def test_steps_aimed_at_one_folder_leave_each_other_and_other_files_alone(any_mpi, tmp_path):
    Path("it's out").mkdir()
    Path("it's out/notes.txt").write_text("mine")
    command = any_mpi.traced_command(2, records.program(any_mpi, "recording.c"), "ring")
    jobs = [product.start(*command, env={"MPITRACE_DIR": "it's out/"}) for _ in range(2)]
    runs = [product.finish(job) for job in jobs] + [
        product.run(*command, env={"MPITRACE_DIR": "it's out"})]
    anchors = [shlex.split(records.said(run)[0].partition("next: ")[2])[1] for run in runs]
    assert sorted(anchors) == sorted(
        str(tmp_path / f"it's out{n}/trace.otf2") for n in ("", "-2", "-3"))
    for anchor, run in zip(anchors, runs):
        assert checks.matrix(checks.audit(anchor)) == records.announced_matrix(run.stdout)
    assert Path("it's out/notes.txt").read_text() == "mine"
