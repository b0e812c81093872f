"""What a call costs past the budget and in summary mode, beside a full trace."""
import re

from bench import in_job, measure
from harness import mpis

CALLS, REPEATS = 8_000_000, 5
WAYS = {"a full trace": {}, "a budget of 2M": {"MPITRACE_MAX_SIZE": "2M"},
        "summary mode": {"MPITRACE_MODE": "summary"}}
PATTERNS = "barrier", "nonblocking", "many_sizes"


def run(mpi, pattern, calls, env):
    """`env` is None for no tracer."""
    tool = in_job.tools(mpi)["untraced" if env is None else "mpitrace"]
    usage = measure.timed(*mpi.launcher(1), *tool, in_job.program(mpi), pattern, calls, 1, env=env)
    measure.clear_scratch()
    return usage


def megabytes(runs, untraced):
    most = max(int(re.search(r"peak (\d+)", usage.output)[1]) for usage in runs)
    return f"{(most - in_job.least('peak', untraced)) / 1024:+.1f} MB"


def cost_rows(mpi, pattern):
    runs = {way: [] for way in [None, *WAYS]}
    for _ in range(REPEATS):
        for way, its_runs in runs.items():
            its_runs.append(run(mpi, pattern, CALLS, WAYS.get(way)))
    untraced = runs.pop(None)
    return [[f"{pattern}, {way}",
             f"{in_job.least('ns', its) - in_job.least('ns', untraced):+.1f}",
             f"{1e9 * (min(its).seconds - min(untraced).seconds) / CALLS:+.1f}",
             megabytes(its, untraced)] for way, its in runs.items()]


def budget():
    mpi = mpis.get(mpis.NAMES[0])
    measure.table(f"Nanoseconds a call with {mpi.name}, over {CALLS:,} calls of one rank",
                  ["", "while it runs", "with the merge or the pack", "peak memory"],
                  *(row for pattern in PATTERNS for row in cost_rows(mpi, pattern)))
    # The list of a journal's blocks is what grows with the budget.
    untraced = [run(mpi, "many_sizes", 10_000, None)]
    measure.table("Peak memory of a rank that writes 1.5 times its budget, without the merge", *(
        [f"a budget of {size}",
         megabytes([run(mpi, "many_sizes", calls,
                        {"MPITRACE_MAX_SIZE": size, "MPITRACE_MERGE": "later"})], untraced)]
        for size, calls in [("64M", 6_000_000), ("4G", 384_000_000)]))
