"""Journals of jobs on several hosts, and what the members of their merge in MPI_Finalize use."""
import json
import random

from harness import product
from harness.journals import ALLREDUCE, ANY, BCAST, WORLD, Clock, Run

JOB_MERGE = product.OFFLINE_BUILD / "tests/merge/job_merge"
MEASURES = ["read", "written", "sent", "received", "held"]
ROW, COLUMN = 2, 3


def clock_error(rank):
    """In ns, by host, and within the uncertainty that the journals state."""
    return 0 if rank.clock.host == "node0" else random.Random(rank.clock.host).randint(-900, 900)


def start(size, ranks_per_host):
    run = Run(size, [Clock(f"node{rank // ranks_per_host}", offset=rank // ranks_per_host * 10 ** 6)
                     for rank in range(size)])
    for rank in run.ranks:
        rank.init(error=clock_error(rank))
    return run


def end(run, time, killed):
    for rank in [] if killed else run.ranks:
        rank.finalize(time, error=clock_error(rank))
    return run


def barriers(size, ranks_per_host=64, killed=False, count=64):
    run = start(size, ranks_per_host)
    for rank in run.ranks:
        for time in range(10000, 10000 * (count + 1), 10000):
            rank.calls.barrier(time, time + 5000)
    return end(run, 10000 * (count + 2), killed)


def exchange_halo(rank, time, peers):
    """Quicker than the clocks' errors, so that some messages seem to arrive before they left."""
    calls = rank.calls
    receives = [calls.call("MPI_Irecv", time, time, ("irecv", WORLD, peer, 0)) for peer in peers]
    sends = [calls.call("MPI_Isend", time + 100, time + 100, ("isend", WORLD, peer, 0, 800))
             for peer in peers]
    calls.call("MPI_Waitall", time + 200, time + 600,
               *(("irecv_done", request, WORLD, peer, 0, 800)
                 for request, peer in zip(receives, peers)),
               *(("isend_done", request) for request in sends))


def halo(size, ranks_per_host=64, killed=False, steps=8):
    """On a square torus: a halo exchange, and collectives on the row, the column and the world."""
    side = round(size ** 0.5)
    assert side * side == size
    run = start(size, ranks_per_host)
    for rank in run.ranks:
        row, column = divmod(rank.number, side)
        rank.comm(ROW, ROW, range(row * side, (row + 1) * side))
        rank.comm(COLUMN, COLUMN, range(column, size, side))
        peers = [(row + down) % side * side + (column + right) % side
                 for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0))]
        for time in range(10000, 10000 * (steps + 1), 10000):
            exchange_halo(rank, time, peers)
            rank.calls.call("MPI_Allreduce", time + 2000, time + 2500,
                            ("collective", ALLREDUCE, ROW, ANY, 8 * side, 8 * side))
            rank.calls.call("MPI_Bcast", time + 4000, time + 4500,
                            ("collective", BCAST, COLUMN, 0, 0 if row else 8 * side, 8))
            rank.calls.call("MPI_Allreduce", time + 6000, time + 6500,
                            ("collective", ALLREDUCE, WORLD, ANY, 8 * size, 8 * size))
    return end(run, 10000 * (steps + 2), killed)


def journal_bytes(run):
    """The unused room in a killed rank's live file does not count."""
    return sum(len(rank.journal) + (0 if rank.closed else sum(
        len(stream.block(sealed=False)) for stream in rank.streams.values())) for rank in run.ranks)


def measure_folder(ranks, folder, **options):
    """Returns job_merge's counts, with the size of the `otf2`."""
    counts = json.loads(product.run(JOB_MERGE, ranks, folder, **options).stdout)
    archive = [*folder.glob("trace.*"), *folder.glob("trace/*")]
    return {**counts, "otf2": sum(path.stat().st_size for path in archive)}


def measure(run, folder, **options):
    """The same for synthetic journals, with the size of those too."""
    return {**measure_folder(run.size, run.write(folder), **options),
            "journals": journal_bytes(run)}


def io_ratio(counts):
    return (counts["read"]["total"] + counts["written"]["total"]) / (
        counts["journals"] + counts["otf2"])
