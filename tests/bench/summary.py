"""The end of a job in summary mode, and the ranking of a store."""
import os
import re
import shutil
import statistics
from pathlib import Path

from bench import in_job, measure
from harness import mpis, product

SUMMARY = {"MPITRACE_MODE": "summary"}
JOBS = {"100 calls": 100, "just under the budget": 110_000, "100 times over it": 15_000_000}
STORED_JOBS = 1000


def end_of_job(mpi):
    rows = []
    for label, calls in JOBS.items():
        runs = in_job.side_by_side(mpi, 2, [in_job.program(mpi), "halo", calls, 1], 5,
                                   ["untraced", "mpitrace"], SUMMARY)
        ends = [[float(re.search(r"end ([\d.]+)", run.output)[1]) for run in its_runs]
                for its_runs in runs.values()]
        rows.append([label, *(f"{statistics.median(times):.1f} ms" for times in ends),
                     f"{max(ends[1]):.1f} ms",
                     f"{in_job.least('peak', runs['mpitrace']) / 1024:.0f} MB"])
    measure.table(f"MPI_Finalize on two ranks with {mpi.name}, median of 5",
                  ["halo exchange", "untraced", "summary mode", "at worst", "peak memory"], *rows)


def first_call(pack, count, *options):
    """Seconds for a new store of so many jobs. It leaves the store and the cache."""
    for folder in "store", "cache":
        shutil.rmtree(folder, ignore_errors=True)
    for number in range(count):
        day = Path(f"store/2026/01/{number % 31 + 1:02}")
        day.mkdir(parents=True, exist_ok=True)
        os.link(pack, day / f"{number}.pack")  # each name is a job of its own
    return next_call(count, *options)


def next_call(count, *options):
    run = measure.timed(product.tool("report"), "--jobs", *options, "store",
                        env={"XDG_CACHE_HOME": Path("cache").absolute()})
    assert run.output.count(",finished,") == count or f"{count:,} jobs: " in run.output
    assert "could not" not in run.output
    return run.seconds


def ranking(mpi, analysed=STORED_JOBS):
    rows = []
    csv = "--format", "csv"
    for label, calls in JOBS.items():
        pack, = mpi.trace(2, in_job.program(mpi), "halo", calls, 1, env=SUMMARY).folder.iterdir()
        times = (first_call(pack, STORED_JOBS),
                 first_call(pack, STORED_JOBS, *csv, "--findings", 0),
                 first_call(pack, analysed, *csv), next_call(analysed, *csv))
        rows.append([label, f"{pack.stat().st_size / 1000:.0f} kB",
                     *(f"{seconds:.3f} s" for seconds in times)])
        shutil.rmtree("out")
    measure.table("mpitrace-report --jobs, on jobs of two ranks, with an empty cache",
                  ["halo exchange", "a pack", f"{STORED_JOBS:,} jobs as text", "with --findings 0",
                   f"every finding of {analysed:,}", "those again"], *rows)


def summary():
    mpi = mpis.get(mpis.NAMES[0])
    end_of_job(mpi)
    ranking(mpi)
