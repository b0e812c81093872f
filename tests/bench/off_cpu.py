"""What the readings of the time off the CPU add to a run."""
from bench import in_job, measure
from harness import mpis

PATTERNS = {"computes 20 us": (20, "spin"), "computes 2 ms": (2000, "spin"),
            "sleeps 50 us": (50, "sleep")}


def off_cpu():
    mpi = mpis.get(mpis.NAMES[0])
    program = mpi.compile("tests/bench/readings.c", "-O2")
    rows = []
    for label, arguments in PATTERNS.items():
        runs = in_job.side_by_side(mpi, 1, [program, *arguments], 1, ["untraced", "mpitrace"],
                                   env={"MPITRACE_MERGE": "later"})
        share, count = (in_job.least(word, runs["mpitrace"]) - in_job.least(word, runs["untraced"])
                        for word in ("percent", "count"))
        rows.append([label, f"{count:.0f}", f"{share:.3f}%"])
    measure.table("Calls of over a microsecond that tracing adds, where between calls a rank",
                  ["", "a second", "of the run"], *rows)
