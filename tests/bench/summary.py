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
STORED_JOBS = 1000, 100, 100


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


def ranking(mpi):
    rows = []
    for (label, calls), count in zip(JOBS.items(), STORED_JOBS):
        pack, = mpi.trace(2, in_job.program(mpi), "halo", calls, 1, env=SUMMARY).folder.iterdir()
        for number in range(count):
            day = Path(f"store/2026/01/{number % 31 + 1:02}")
            day.mkdir(parents=True, exist_ok=True)
            os.link(pack, day / f"{number}.pack")  # each name is a job of its own
        command = product.tool("report"), "--jobs", "store"
        cache = {"XDG_CACHE_HOME": Path("cache").absolute()}
        first = measure.timed(*command, env=cache)
        assert first.output.startswith(f"{count:,} jobs") and "could not" not in first.output
        rows.append([label, f"{count:,}", f"{pack.stat().st_size / 1000:.0f} kB",
                     f"{first.seconds:.2f} s",
                     f"{measure.quickest(3, *command, env=cache).seconds:.3f} s"])
        for folder in "out", "store", "cache":
            shutil.rmtree(folder)
    measure.table("mpitrace-report --jobs, on jobs of two ranks",
                  ["halo exchange", "jobs", "a pack", "first call", "later calls"], *rows)


def summary():
    mpi = mpis.get(mpis.NAMES[0])
    end_of_job(mpi)
    ranking(mpi)
