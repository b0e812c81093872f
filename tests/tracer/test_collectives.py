"""The bytes of collectives: pairwise transfers, with the one to oneself unless it is in place."""
from collections import defaultdict

from harness import checks, records

N, B, ROOT, VARYING = 3, 8, 1, 24
NO_ROOT, SELF, THIS_GROUP = 2**32 - 1, 2**32 - 2, 2**32 - 3


def plain(r):
    own, at_root = 4 * (r + 1), int(r == ROOT)
    return [
        ("BARRIER", NO_ROOT, 0, 0),
        ("BCAST", ROOT, at_root * N * B, B),
        ("SCATTER", ROOT, at_root * N * B, B),
        ("SCATTERV", ROOT, at_root * VARYING, own),
        ("REDUCE", ROOT, B, at_root * N * B),
        ("GATHER", ROOT, B, at_root * N * B),
        ("GATHERV", ROOT, own, at_root * VARYING),
        ("ALLREDUCE", NO_ROOT, N * B, N * B),
        ("ALLGATHER", NO_ROOT, N * B, N * B),
        ("ALLGATHERV", NO_ROOT, N * own, VARYING),
        ("ALLTOALL", NO_ROOT, N * B, N * B),
        ("ALLTOALLV", NO_ROOT, N * own, VARYING),
        ("ALLTOALLW", NO_ROOT, N * own, VARYING),
        ("REDUCE_SCATTER", NO_ROOT, VARYING, N * own),
        ("REDUCE_SCATTER_BLOCK", NO_ROOT, N * B, N * B),
        ("SCAN", NO_ROOT, (N - r) * B, (r + 1) * B),
        ("EXSCAN", NO_ROOT, (N - r - 1) * B, r * B)]


def in_place(r):
    own, at_root = 4 * (r + 1), int(r == ROOT)
    others = (N - 1) * B
    return [
        ("SCATTER", ROOT, at_root * others, (1 - at_root) * B),
        ("SCATTERV", ROOT, at_root * (VARYING - own), (1 - at_root) * own),
        ("REDUCE", ROOT, (1 - at_root) * B, at_root * others),
        ("GATHER", ROOT, (1 - at_root) * B, at_root * others),
        ("GATHERV", ROOT, (1 - at_root) * own, at_root * (VARYING - own)),
        ("ALLREDUCE", NO_ROOT, others, others),
        ("ALLGATHER", NO_ROOT, others, others),
        ("ALLGATHERV", NO_ROOT, (N - 1) * own, VARYING - own),
        ("ALLTOALLV", NO_ROOT, others, others),
        ("REDUCE_SCATTER", NO_ROOT, VARYING - own, (N - 1) * own),
        ("SCAN", NO_ROOT, (N - r - 1) * B, r * B)]


BETWEEN_GROUPS = [
    [("BCAST", THIS_GROUP, 0, 0), ("GATHER", THIS_GROUP, 0, 0), ("ALLGATHER", NO_ROOT, B, B)],
    [("BCAST", SELF, B, 0), ("GATHER", SELF, 0, B), ("ALLGATHER", NO_ROOT, B, B)],
    [("BCAST", 1, 0, B), ("GATHER", 1, B, 0), ("ALLGATHER", NO_ROOT, 2 * B, 2 * B)]]


def with_neighbours(r, forms):
    size = B * (2 if r == 1 else 1)
    operations = (["ALLGATHER"] * forms + ["ALLTOALL"] * forms
                  + ["ALLGATHERV", "ALLTOALLV", "ALLTOALLW"])
    return [(operation, NO_ROOT, size, size) for operation in operations]


def test_bytes_of_every_collective(mpi):
    run = mpi.trace(3, records.program(mpi, "collectives.c"))
    checks.audit(run.anchor)
    forms = 3 if "persistent" in run.stdout else 2
    found = defaultdict(list)
    for rank, _, event in records.read(run.anchor)[1]:
        if records.kind(event) in ("MpiCollectiveEnd", "NonBlockingCollectiveComplete"):
            operation = str(event.collective_op).rpartition(".")[2]
            if not operation.endswith("_HANDLE"):
                found[rank, event.communicator.name].append(
                    (operation, event.root % 2**32, event.size_sent, event.size_received))
    for rank in range(N):
        assert found[rank, "every form"] == [row for row in plain(rank) for _ in range(forms)]
        assert found[rank, "in place"] == in_place(rank)
        assert found[rank, "between groups"] == BETWEEN_GROUPS[rank]
        assert found[rank, "grid"] == found[rank, "graph"] == with_neighbours(rank, forms)
