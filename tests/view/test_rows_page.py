"""Thin rows, their order, the slowest rank and the saved picture. See rows.mjs."""
import pytest

from harness import product, simulated
from harness.pages import write_page
from harness.synthetic import Trace

RANKS, SLOW, RECEIVER = 1024, 135, 8
WAITING_EIGHTHS = [0, 1, 2, 4, 6, 7]
# What the even and the odd ranks of each quarter do while they do not wait. None is compute.
QUARTERS = [(None, None), (None, "MPI_Send"), ("MPI_Send", "MPI_Send"), ("MPI_Put", "MPI_Send")]


def many_ranks():
    """In each second from 1 s on, more of any eight ranks wait. From 7 s to 9 s only one computes.

    Returns the trace, and each rank's seconds of compute and of waiting.
    """
    trace = Trace(RANKS, hosts=[f"node{rank % 3}" for rank in range(RANKS)])
    seconds = {"compute": [0] * RANKS, "waiting": [0] * RANKS}
    for rank in range(RANKS):
        thread, busy = trace[rank], QUARTERS[4 * rank // RANKS][rank % 2]
        thread.init(0, 1)
        for start, eighths in enumerate(WAITING_EIGHTHS, 1):
            waits = rank % 8 < eighths
            if busy and not waits:
                thread.call(busy, start, start + 1)
            thread.collective("MPI_Barrier", start + (not waits), start + 1)
            seconds["waiting"][rank] += waits
            seconds["compute"][rank] += not waits and not busy
        if rank == SLOW:
            thread.send(8, 8, RECEIVER, tag=7)
        if rank == RECEIVER:
            thread.recv(7, 9, SLOW, tag=7)
        thread.collective("MPI_Barrier", 9 if rank in (SLOW, RECEIVER) else 7, 9)
        seconds["compute"][rank] += 2 * (rank == SLOW)
        seconds["waiting"][rank] += {SLOW: 0, RECEIVER: 1}.get(rank, 2)
        thread.finalize(9, 10)
    helper = trace.thread(SLOW)
    helper.enter(2, "helper")
    helper.leave(3, "helper")
    return trace.write("many"), seconds


def busy_manager():
    """The manager prepares each of nine tasks for 1 s. Rank 2's take 0.6 s, the others' 0.5 s."""
    def program(rank):
        for _ in range(3 if rank else 9):
            if rank:
                yield simulated.send(0, "farm.c:20")
                yield simulated.recv(0, "farm.c:21")
                yield simulated.work(0.6 if rank == 2 else 0.5)
            else:
                worker = yield simulated.recv(simulated.ANY, "farm.c:10")
                yield simulated.work(1)
                yield simulated.send(worker, "farm.c:12")
    return simulated.Simulation(4, program).write(folder="farm")


@pytest.mark.only_once
def test_rows_of_many_ranks(browse):
    (trace, seconds), farm = many_ranks(), busy_manager()
    assert [row["most_rank"] for row in product.report(trace)["groups"]] == [SLOW]
    assert [row["role"] for row in product.report(farm)["groups"]] == ["manager", "worker"]
    browse("rows.mjs", write_page(trace), farm=write_page(farm, page="farm.html"), seconds=seconds,
           eighths=WAITING_EIGHTHS, quarters=QUARTERS)
