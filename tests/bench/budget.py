"""What a call costs past the budget and in summary mode, beside a full trace."""
import re
import resource
from typing import NamedTuple

from bench import in_job, measure
from harness import mpis

CALLS, REPEATS = 5_000_000, 3
WAYS = {"a full trace": {}, "a budget of 2M": {"MPITRACE_MAX_SIZE": "2M"},
        "summary mode": {"MPITRACE_MODE": "summary"}}
LATER = {"MPITRACE_MERGE": "later"}
PATTERNS = "barrier", "nonblocking", "many_sizes"
# A broadcast of a new size takes about 14 bytes, so each of these passes its budget.
LARGE_BUDGETS = {"64M": 7_000_000, "1G": 80_000_000}


class Cost(NamedTuple):
    cpu_seconds: float
    megabytes: float


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(mpi, pattern, calls, env):
    """`env` is None for no tracer."""
    tool = in_job.tools(mpi)["untraced" if env is None else "mpitrace"]
    program = in_job.program(mpi)
    before = cpu_of_children()
    usage = measure.timed(*mpi.launcher(1), *tool, program, pattern, calls, 1, env=env)
    measure.clear_scratch()
    return Cost(cpu_of_children() - before, int(re.search(r"peak (\d+)", usage.output)[1]) / 1024)


def cost_rows(mpi, pattern):
    settings = [None, *({**env, **merge} for env in WAYS.values() for merge in (LATER, {}))]
    rounds = [[run(mpi, pattern, CALLS, env) for env in settings] for _ in range(REPEATS)]
    untraced, *best = map(min, zip(*rounds))
    return [[f"{pattern}, {way}",
             *(f"{1e9 * (cost.cpu_seconds - untraced.cpu_seconds) / CALLS:+.0f}"
               for cost in (running, whole)), f"{whole.megabytes - untraced.megabytes:+.1f} MB"]
            for way, running, whole in zip(WAYS, best[::2], best[1::2])]


def budget():
    mpi = mpis.get(mpis.NAMES[0])
    measure.table(f"Nanoseconds of CPU time a call with {mpi.name}, over {CALLS:,} calls",
                  ["", "while it runs", "with the merge or the pack", "peak memory"],
                  *(row for pattern in PATTERNS for row in cost_rows(mpi, pattern)))
    untraced, rows = run(mpi, "many_sizes", 10_000, None), []
    for size, calls in LARGE_BUDGETS.items():
        cost = run(mpi, "many_sizes", calls, {"MPITRACE_MAX_SIZE": size, **LATER})
        rows.append([f"a budget of {size}", f"{cost.megabytes - untraced.megabytes:+.1f} MB"])
    measure.table("Peak memory of a rank past a large budget, without the merge", *rows)
