"""What the readings of the time off the CPU take of a run."""
import statistics

from bench import measure
from harness import mpis, records

PATTERNS = {"computes for 200 us": (15_000, "work=200"), "computes for 2 ms": (1500, "work=2000"),
            "sleeps for 200 us": (12_000, "sleep=200")}
# In nanoseconds. A thread starts with some savings. A reading that takes longer was preempted.
SETTLED, LONGEST = 500_000_000, 200_000


def readings(anchor):
    """How many there are in a second, and the nanoseconds of an empty barrier that has one."""
    events = [event for _, call, event in records.read(anchor)[1]
              if call == "MPI_Barrier" and records.kind(event) in ("Enter", "Leave")]
    calls = [call for call in zip(events[::2], events[1::2])
             if call[0].time > events[0].time + SETTLED]
    count = sum(has_reading(event) for call in calls for event in call)
    costs = [leave.time - enter.time for enter, leave in calls if has_reading(enter)]
    return (1e9 * count / (calls[-1][1].time - calls[0][0].time),
            statistics.mean(cost for cost in costs if cost < LONGEST))


def has_reading(event):
    return records.attribute(event, "mpitrace::off_cpu_ns") is not None


def off_cpu():
    mpi = mpis.get(mpis.NAMES[0])
    program = mpi.compile("tests/report/programs/off_cpu.c")
    rows = []
    for label, (steps, action) in PATTERNS.items():
        rate, cost = readings(mpi.trace(1, program, steps, action, "barrier").anchor)
        rows.append([label, f"{rate:.0f}", f"{cost / 1000:.1f}", f"{rate * cost / 1e7:.3f}%"])
        measure.clear_scratch()
    measure.table("Readings of the time off the CPU, where between empty barriers a rank",
                  ["", "a second", "us each", "of the run"], *rows)
