"""The metadata operations that a job asks of a shared file system, counted on FUSE."""
import os

from bench import measure
from harness import mpis, product
from shared_fs import faulty_fs

AS_NODE = [product.TOOLS / "as-node"]
JOBS = {
    "MPITRACE_MERGE=later": {"env": {"MPITRACE_MERGE": "later"}},
    "merge in MPI_Finalize": {},
    "the same, a host for each rank": {"wrapper": AS_NODE},
    "summary mode": {"env": {"MPITRACE_MODE": "summary"}},
}
SIZES = (4, 100), (4, 1_000_000), (16, 100)


def metadata():
    mpi = mpis.get("openmpi" if "openmpi" in mpis.NAMES else mpis.NAMES[0])
    program = faulty_fs.build(os.curdir)
    rows = []
    with faulty_fs.mounted(program, 3600) as fs:
        for job, options in JOBS.items():
            for ranks, calls in SIZES:
                first, *others = fs.count_job(mpi, ranks, f"init ring {calls} exchange finalize",
                                              **options)
                most = max(others, key=lambda counts: sum(counts.values()))
                rows.append([job, ranks, f"{calls:,}", sum(first.values()), sum(most.values()),
                             ", ".join(f"{count} {name}" for name, count in sorted(most.items()))])
    measure.table(f"Metadata operations with {mpi.name}",
                  ["", "ranks", "calls a rank", "rank 0", "any other, at most", "which are"], *rows)
