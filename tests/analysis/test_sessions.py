"""Where the run ends for a program that opens and closes sessions."""
import pytest

from analysis.figures import column, pick
from harness import product
from harness.synthetic import Trace

OPEN, CLOSE = "MPI_Session_init", "MPI_Session_finalize"


def run_of(calls, end=None, ranks=1):
    """The calls take a second each, a second apart. The process is last seen at 20 s."""
    trace = Trace(ranks)
    for rank in range(ranks):
        for number, name in enumerate(calls):
            trace[rank].call(name, 2 * number, 2 * number + 1, site=f"app.c:{number + 1}")
        if end:
            trace.property("end", end, rank)
            trace[rank].record(20, "ProgramEnd", 0)
    return trace


@pytest.mark.parametrize("calls, end, seconds, states", [
    ([OPEN, CLOSE, OPEN, CLOSE], "finalized", 5, []),
    ([OPEN, CLOSE, OPEN, CLOSE], "exited", 5, []),
    ([OPEN, CLOSE, OPEN, CLOSE], None, 5, []),
    ([OPEN, CLOSE], "killed", 19, ["outside_mpi"]),
    ([OPEN, OPEN, CLOSE, "MPI_Wtime"], "killed", 19, ["outside_mpi"]),
    ([OPEN, CLOSE, OPEN, "MPI_Wtime"], "exited", 19, ["exited"]),
    ([OPEN, CLOSE, OPEN, "MPI_Wtime"], None, 6, []),
    (["MPI_Init", OPEN, CLOSE, "MPI_Wtime"], "killed", 19, ["outside_mpi"]),
    (["MPI_Init", OPEN, CLOSE, "MPI_Finalize"], "finalized", 5, []),
    (["MPI_Init", OPEN, "MPI_Finalize"], "finalized", 3, []),
    (["MPI_Init", OPEN, "MPI_Finalize", CLOSE], "finalized", 5, []),
    (["MPI_Init", OPEN, "MPI_Finalize", "MPI_Wtime"], "killed", 19, ["outside_mpi"]),
    ([OPEN, CLOSE, "MPI_Init", "MPI_Wtime"], "aborted", 19, ["aborted"])])
def test_the_end_of_the_run(calls, end, seconds, states):
    report = product.report(run_of(calls, end).write())
    assert report["run"]["seconds"] == seconds
    assert column(report["last_calls"], "state") == states


def test_a_deadlock_after_a_session_was_closed_lies_in_the_run():
    trace = run_of(["MPI_Init", OPEN, CLOSE], ranks=2)
    for rank in range(2):
        trace[rank].call("MPI_Recv", 6, 20, unfinished=1, comm=0, source=1 - rank, tag=0)
        trace.property("end", "killed", rank)
    report = product.report(trace.write())
    assert report["deadlock"] == [0, 1]
    assert pick(report["ranks"], "compute_seconds", "mpi_seconds") == [(3, 16)] * 2


@pytest.mark.parametrize("opened, state", [([OPEN], "finalizing"), ([OPEN, OPEN], "blocked")])
def test_a_rank_that_closes_one_session_of_two_has_not_left(opened, state):
    trace = run_of(opened)
    trace[0].call(CLOSE, 6, 20, unfinished=1)
    trace.property("end", "killed", 0)
    assert column(product.report(trace.write())["last_calls"], "state") == [state]


def test_time_that_goes_to_opening_sessions_is_found_there():
    trace = run_of([OPEN, CLOSE])
    trace[0].call("MPI_Wtime", 3, 3.1)
    trace[0].call(OPEN, 4, 14, site="loop.c:7")
    trace[0].call(CLOSE, 15, 15)
    report = product.report(trace.write())
    assert pick(report["findings"], "kind", "function", "file") == [
        ("mpi_overhead", OPEN, "loop.c")]
