"""Runs that are killed keep every call that had begun, by the program's own count."""
import os
import random
import signal
import struct
import time
from pathlib import Path

import pytest

from harness import checks, mpis, product, records

FOREVER = 10**12


def tally(rank):
    """(exchanges begun, exchanges ended, process id), or zeros before the rank has started."""
    path = Path(f"count.{rank}")
    return struct.unpack("3q", (path.read_bytes() if path.exists() else b"").ljust(24, b"\0"))


def wait_until(condition):
    deadline = time.monotonic() + product.TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.0002)


def start(mpi, ranks, *arguments):
    for path in Path().glob("count.*"):
        path.unlink()
    return product.start(
        *mpi.traced_command(ranks, records.program(mpi, "dying.c"), *arguments[1:]),
        env={"MPITRACE_DIR": arguments[0], **(mpis.IN_LOCKSTEP if ranks == 2 else {})})


def has_ended(process):
    """The main thread can be a zombie while the MPI's threads still hold the journal's lock."""
    folder = Path(f"/proc/{process}")
    try:
        is_zombie = (folder / "stat").read_text().rpartition(") ")[2].startswith("Z")
        return is_zombie and len(os.listdir(folder / "task")) <= 1
    except OSError:
        return True


def check_against_tallies(folder, ranks, complete=False):
    wait_until(lambda: all(has_ended(tally(rank)[2]) for rank in range(ranks)))
    report = product.report(folder)
    assert not report["run"]["running"]
    begun, ended = (sum(tally(rank)[i] for rank in range(ranks)) for i in (0, 1))
    assert ended <= checks.calls(report).get("MPI_Sendrecv_replace", 0) <= begun
    assert complete in (None, report["run"]["complete"])
    if ended < 30_000:
        checks.audit(Path(folder) / "trace.otf2", partial=True)
    else:
        product.run("otf2-print", "-Werror", "--silent", Path(folder) / "trace.otf2")
    return report


@pytest.mark.parametrize("how", ["kill", "term", "segv", "abort", "exit", "_exit"])
def test_a_rank_ends_the_job(mpi, how):
    run = product.finish(start(mpi, 2, "out", how, 300), status=None)
    assert run.returncode != 0
    report = check_against_tallies("out", 2)
    assert tally(1)[1] == 300
    assert checks.calls(report).get("MPI_Abort", 0) == (how == "abort")


@pytest.mark.parametrize("seed", range(4))
def test_kill_at_random_moments(mpi, seed):
    chance = random.Random(seed)
    for attempt in range(4):
        ranks, after = chance.choice([(1, chance.randrange(20_000)), (2, chance.randrange(300))])
        job = start(mpi, ranks, f"out{attempt}", "finalize", FOREVER)
        wait_until(lambda: tally(0)[1] > after and tally(ranks - 1)[2])
        for rank in chance.sample(range(ranks), ranks):
            try:
                os.kill(tally(rank)[2], signal.SIGKILL)
            except ProcessLookupError:
                pass  # the launcher was quicker
        product.finish(job, status=None)
        check_against_tallies(f"out{attempt}", ranks)


def test_kill_during_the_final_merge(any_mpi):
    job = start(any_mpi, 1, "out", "finalize", 1_000_000)
    wait_until(lambda: any(Path("out").glob("**/*.evt")))
    os.kill(tally(0)[2], signal.SIGKILL)
    product.finish(job, status=None)
    report = check_against_tallies("out", 1, complete=None)
    assert checks.matrix(report) == {(0, 0): (1_000_000, 8_000_000)}


def test_a_running_job_is_read_without_disturbing_it(any_mpi):
    job = start(any_mpi, 2, "out", "stay", 500)
    wait_until(lambda: tally(0)[1] == tally(1)[1] == 500)
    before = sorted(Path("out/journal").iterdir())
    assert checks.calls(product.report("out"))["MPI_Sendrecv_replace"] == 1000
    assert sorted(Path("out/journal").iterdir()) == before and job.poll() is None
    assert not Path("out/trace.otf2").exists()
    for rank in range(2):
        os.kill(tally(rank)[2], signal.SIGSTOP)
    os.kill(tally(0)[2], signal.SIGKILL)
    product.finish(job, status=None)
    check_against_tallies("out", 2)
