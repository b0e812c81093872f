"""Calls that repeat take a fast path through the merger, which must change nothing."""
import random

import pytest

from harness.journals import ALLGATHER, ANY, BARRIER, MONITOR, SAMPLES, WORLD, Clock, Run
from harness.printed import merged

SITE, NEIGHBOURHOOD, FOREIGN = 0x1100, 256, 2


def exchange(call, peer):
    call("MPI_Sendrecv", ("send", WORLD, peer, 1, 300), ("expect", WORLD, peer, 1),
         ("recv", WORLD, peer, 1, 300))


def nonblocking(call, peer):
    received = call("MPI_Irecv", ("irecv", WORLD, peer, 2))
    sent = call("MPI_Isend", ("isend", WORLD, peer, 2, 70000))
    call("MPI_Waitall", ("irecv_done", received, WORLD, peer, 2, 70000), ("isend_done", sent))


def failed(call, peer):
    request = call("MPI_Isend", ("isend", WORLD, peer, 2, 70000), ("failed",))
    call("MPI_Waitall", ("isend_done", request))


def collectives(call, _):
    call("MPI_Barrier", ("collective", BARRIER, WORLD, ANY, 0, 0))
    call("MPI_Barrier", ("collective", BARRIER, FOREIGN, ANY, 0, 0))
    call("MPI_Neighbor_allgather", ("collective", ALLGATHER + NEIGHBOURHOOD, WORLD, ANY, 8, 8))


def local(call, _):
    call("MPI_Comm_rank")
    call("MPI_Test", ("polls", 5))
    call("MPI_Wtime", site=0)


def record(rank, steps):
    """Both ranks take the same steps at the same true times."""
    now = 2000

    def call(function, *records, site=SITE):
        nonlocal now
        now += 300
        return rank.calls.call(function, now - 200, now, *records, site=site)

    rank.module("/nowhere/app", 0x1000, time=1000)
    rank.define("comm", FOREIGN, 9, 4, ANY, 0, 0)
    rank.define("neighbours", WORLD, data=bytes([1 - rank.number]))
    for number, step in enumerate(steps):
        step(call, 1 - rank.number)
        if number % 50 == 0:
            rank.stream(SAMPLES).put("sample", SITE, time=now - 100)
            rank.read_clock(now, rank.stream(MONITOR))
    return now + 1000


def events(block_size, steps, error, kill, version=2):
    run = Run(2, [Clock(), Clock("far" if error else "node0")], block_size, version=version)
    run.ranks[0].init()
    run.ranks[1].init(error=error)
    end = record(run.ranks[0], steps)
    run.ranks[0].finalize(end)
    record(run.ranks[1], steps[:len(steps) // 2] if kill else steps)
    if not kill:
        run.ranks[1].finalize(end, error=error)
    trace = merged(run, folder=f"blocks-of-{block_size}-{version}")
    return trace.of(0), trace.of(1), trace.job["shifted_events"]


@pytest.mark.parametrize("error, kill", [(0, False), (-250, False), (0, True)])
def test_repeats_give_the_events_that_literals_do(error, kill):
    """A block of one byte holds one record, so nothing in it repeats."""
    steps = random.Random(1).choices([exchange, nonblocking, failed, collectives, local], k=3000)
    literals, repeats = (events(size, steps, error, kill) for size in (1, 5000))
    assert repeats == literals == events(5000, steps, error, kill, version=1)
    assert sum(event.kind == "MPI_ISEND" for event in repeats[0]) == steps.count(nonblocking)
    assert (repeats[2] != "0") == bool(error)
