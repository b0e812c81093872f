"""Many ranks, communicators and requests, the stated limits, and memory."""
import os
import re

import pytest

from harness import checks, job_merges, product
from harness.journals import WORLD, Clock, Run
from harness.printed import merge


@pytest.mark.only_once
def test_16384_ranks_with_256_files():
    size = 16384
    run = Run(size, [Clock(f"node{rank // 128}") for rank in range(size)])
    for rank in run.ranks:
        rank.synchronise(0, error=rank.number // 128 % 2 * 300)
        rank.comm(2, rank.number % 2, range(rank.number % 2, size, 2))
        rank.calls.send(2000, 2100, (rank.number + 1) % size)
        rank.calls.recv(2100, 2200, (rank.number - 1) % size)
        rank.calls.barrier(2300, 2400, comm=2)
        rank.close(3000)
    folder = run.write()
    product.run("prlimit", "--nofile=256", product.tool("merge"), "--threads", 100, folder)
    assert len(os.listdir(folder / "trace")) == 2 * size
    first, last = (product.run("otf2-print", "-L", rank, folder / "trace.otf2").stdout
                   for rank in (0, size - 1))
    # The sender's clock is 300 ns ahead, so the message seemed to end before it began.
    sent, received = (int(re.search(rf"MPI_{kind} +\d+ +(\d+)", text).group(1))
                      for kind, text in (("SEND", last), ("RECV", first)))
    assert sent < received and "Sender: 16383" in first
    assert "MPI_COLLECTIVE_END" in last


@pytest.mark.only_once
@pytest.mark.parametrize("killed", [False, True])
def test_no_member_in_the_job_uses_more_than_in_proportion_to_the_ranks(killed):
    few, many = (job_merges.measure(job_merges.halo(size, 5, killed, steps=4), str(size))
                 for size in (25, 100))
    for measure in job_merges.MEASURES:
        # A tenth is allowed for members' own shares, which they do not send.
        assert 0 < many[measure]["largest"] <= 4.4 * few[measure]["largest"], measure
    # Buffers of a fixed size would hide the growth of the heap.
    assert many["held"]["largest"] - few["held"]["largest"] <= 75 * 2048
    assert many["written"]["total"] <= 4.4 * few["written"]["total"]
    # More hosts can take more rounds to align, and each reads the calls again.
    assert many["read"]["total"] <= 6 * few["read"]["total"]


@pytest.mark.only_once
@pytest.mark.parametrize("killed", [False, True])
def test_io_in_the_job_is_in_proportion_to_journals_and_archive(killed):
    """With enough ranks that their parts of these collectives do not fit into a member's cache."""
    counts = job_merges.measure(job_merges.barriers(320, killed=killed), "run")
    assert counts["read"]["total"] >= counts["journals"]
    assert counts["written"]["total"] >= counts["otf2"]
    assert job_merges.io_ratio(counts) <= 10


def test_10000_communicators_and_20000_open_requests():
    run = Run(2, [Clock(), Clock("far")])
    first, second = run.init()
    first.comm(2, 1, [0])
    key = second.group([0, 1]) and first.group([0, 1])
    requests = []
    for number in range(20000):
        comm = 3 + number // 2
        for rank in run.ranks if number % 2 == 0 else []:
            rank.define("comm", comm, 100 + comm, 2, WORLD, key, 0)
        requests.append(second.calls.call("MPI_Irecv", 2000, 2000, ("irecv", comm, 0, 0)))
        first.calls.send(3000, 3000, 1, size=number, comm=comm)
    second.calls.call("MPI_Waitall", 4000, 5000, *(
        ("irecv_done", request, 3 + number // 2, 0, 0, number)
        for number, request in reversed(list(enumerate(requests)))))
    run.finalize(9000)
    assert checks.matrix(product.report(run.write())) == {(0, 1): (20000, sum(range(20000)))}


def test_limits_are_refused():
    run = Run(1)
    rank, = run.init()
    rank.define("region", 0, 0, data=b"never ended")
    for _ in range(2 ** 16 + 1):
        rank.calls.put("region_enter", 0, time=2000)
    assert "more than 65536 deep" in merge(run.write("deep"), status=1).stderr
    run = Run(1)
    run.size = 2 ** 20 + 1
    run.ranks = [type(rank)(run, 0, Clock())]
    assert "the limit is 1048576" in merge(run.write("wide"), status=1).stderr


@pytest.mark.only_once
def test_memory_in_the_job_does_not_grow_with_the_run(any_mpi):
    """On two hosts, so that the messages are matched."""
    product.need_root()
    program = any_mpi.compile("tests/merge/programs/ring.c")
    peaks = []
    for rounds in 80000, 200000:
        result = any_mpi.trace(2, program, rounds, folder=str(rounds),
                               wrapper=[product.TOOLS / "as-node"])
        peaks.append(max(map(int, result.stdout.split())))
    assert checks.matrix(product.report(result.anchor))[0, 1] == (rounds, 4 * rounds)
    assert peaks[1] - peaks[0] < 2000 and peaks[1] < 12000
