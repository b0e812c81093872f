"""Real jobs whose recording stops or pauses."""
import os
import signal
import time
from pathlib import Path

import pytest

from harness import product

PROGRAM = "tests/report/programs/unrecorded.c"
CAP = {"MPITRACE_MAX_SIZE": "64k"}


def test_a_capped_job_is_judged_by_what_was_recorded(mpi, report):
    trace = mpi.trace(2, mpi.compile(PROGRAM), "capped", env=CAP).folder
    result = report.json(trace)
    fast, slow = result["ranks"]
    assert fast["unrecorded_seconds"] > 0.4 and slow["unrecorded_seconds"] == 0
    assert fast["compute_seconds"] < 0.6 * slow["compute_seconds"]
    assert result["efficiency"]["parallel"] < 0.8
    assert "load_imbalance" in [finding["kind"] for finding in result["findings"]]
    assert result["last_calls"] == [] and "did not finish" not in report.text(trace)
    report.run("--fail-under", "parallel=0.8", trace, status=3)


@pytest.mark.parametrize("way", ["capped_hang", "paused_hang"])
def test_a_hang_that_was_not_recorded(any_mpi, report, way):
    job = product.start(*any_mpi.traced_command(2, "nice", any_mpi.compile(PROGRAM), way),
                        env={"MPITRACE_DIR": Path("out").absolute(), **CAP})
    try:
        deadline = time.monotonic() + 60
        while True:
            time.sleep(0.2)
            look = report.run("--section", "findings", "out", status=None)
            if "it may have hung" in " ".join(look.stdout.split()):
                break
            assert time.monotonic() < deadline, look.stdout + look.stderr
        time.sleep(0.5)
    finally:
        os.killpg(job.pid, signal.SIGTERM)
        product.finish(job, status=None)
    result, text = report.json("out"), report.prose("out")
    assert [call["state"] for call in result["last_calls"]] == ["unrecorded"] * 2
    assert result["efficiency"]["parallel"] is None
    assert "healthy" not in text and "outside MPI" not in text
    report.run("--fail-under", "parallel=0.01", "out", status=1)
