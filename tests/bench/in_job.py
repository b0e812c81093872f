"""What tracing adds to a job, beside the untraced program and EZTrace."""
import os
import re
import shutil
import statistics

from bench import measure
from harness import job_merges, mpis, product

CALLS, ROUNDS, WHOLE_JOB = 300_000, 7, 4_000_000
AS_NODE = product.TOOLS / "as-node"
PATTERNS = {"barrier": 1, "deep": 1, "unwound": 1, "nonblocking": 1,
            "pingpong": 2, "allreduce": 2, "polling": 1}


def tools(mpi):
    found = {"untraced": [], "mpitrace": ["env", f"LD_PRELOAD={product.LIBRARY}"]}
    if shutil.which("eztrace"):
        found["EZTrace"] = ["eztrace", "-t", mpi.name]
    return found


def side_by_side(mpi, ranks, command, repeats, names=None, env=None, wrapper=()):
    """{tool: its runs}. The tools take turns, so that a busy moment does not favour one."""
    runs = {name: [] for name in tools(mpi) if name in (names or [name])}
    for _ in range(repeats):
        for name in runs:
            runs[name].append(
                measure.timed(*mpi.launcher(ranks), *wrapper, *tools(mpi)[name], *command, env=env))
            measure.clear_scratch()
    return runs


def least(word, runs):
    return min(float(re.search(rf"{word} ([\d.]+)", run.output).group(1)) for run in runs)


def median(word, runs):
    """Of the number that each run prints after that word."""
    return statistics.median(float(re.search(rf"\b{word} (\S+)", run.output)[1]) for run in runs)


def paired_times(runs):
    """Of a program that measures with and without the tracer by itself."""
    untraced = median("ns", runs)
    return {"untraced": untraced, "mpitrace": untraced + median("added", runs)}


def program(mpi):
    return mpi.compile("tests/bench/calls.c", "-O2")


def per_call(mpi, pattern, ranks, names=None):
    runs = side_by_side(mpi, ranks, [program(mpi), pattern, CALLS, ROUNDS], 3, names,
                        env={"MPITRACE_MERGE": "later"})
    return {name: least("ns", its_runs) for name, its_runs in runs.items()}


def added_cells(times, floor):
    untraced = times["untraced"]
    return [f"{untraced:.1f}", *(f"{ns - untraced:+.1f} = {(ns - untraced) / floor:.1f} floors"
                                 for name, ns in times.items() if name != "untraced")]


def calls():
    mpi = mpis.get(mpis.NAMES[0])
    floor = per_call(mpi, "floor", 1, ["untraced"])["untraced"]
    measure.table(
        f"Nanoseconds a call with {mpi.name}; a floor (two time-stamp reads) is {floor:.1f}",
        ["", *tools(mpi)],
        *([pattern, *added_cells(per_call(mpi, pattern, ranks), floor)]
          for pattern, ranks in PATTERNS.items()))


def many():
    mpich = {"small_batches": "batches of 10 requests", "large_batches": "batches of 100,000"}
    openmpi = {  # MPICH has too few contexts, and searches one queue for all communicators
        "nonblocking": "2 requests at a time", "outstanding": "beside 100,000 outstanding", **mpich,
        "few_comms": "barriers on 4 communicators", "few_of_many_comms": "on 4 of 10,000",
        "many_comms": "on all 10,000 in turn", "many_sizes": "broadcasts of 10,000 sizes in turn"}
    names = ["untraced", "mpitrace"]
    for mpi, labels in (mpis.get("mpich"), mpich), (mpis.get("openmpi"), openmpi):
        floor = per_call(mpi, "floor", 1, ["untraced"])["untraced"]
        measure.table(f"Nanoseconds a call with {mpi.name}", ["", *names],
                      *([label, *added_cells(per_call(mpi, pattern, 1, names), floor)]
                        for pattern, label in labels.items()))


def added_row(label, values, unit):
    untraced = values["untraced"]
    return [
        label, f"{untraced:.0f} {unit}", *(f"{value - untraced:+.0f} {unit}"
                                           for name, value in values.items() if name != "untraced")]


def job_rows(label, runs):
    return [added_row(label, {name: 1000 * min(its).seconds for name, its in runs.items()}, "ms"),
            added_row("  peak memory",
                      {name: least("peak", its) / 1024 for name, its in runs.items()}, "MB")]


def job():
    mpi = mpis.get(mpis.NAMES[0])
    rows = []
    for label, pattern, count, repeats in [("empty job", "barrier", 1, 15),
                                           ("4 million barriers", "barrier", WHOLE_JOB, 5),
                                           ("4 million nonblocking", "nonblocking", WHOLE_JOB, 5)]:
        rows += job_rows(label, side_by_side(mpi, 1, [program(mpi), pattern, count, 1], repeats))
    measure.table(f"Whole jobs of one rank with {mpi.name}, merge included", ["", *tools(mpi)],
                  *rows)
    sizes = []
    for pattern, ranks in PATTERNS.items():
        run = mpi.trace(ranks, program(mpi), pattern, CALLS, 1, env={"MPITRACE_MERGE": "later"})
        sizes.append([pattern, f"{measure.size_of(run.folder) / CALLS / ranks:.2f}"])
        measure.clear_scratch()
    measure.table("Journal bytes a call", *sizes)


def scratch(mpi):
    """What the merge of the halo exchange on two hosts writes beyond the trace."""
    calls = WHOLE_JOB // 2
    run = mpi.trace(2, program(mpi), "halo", calls, 1, wrapper=[AS_NODE],
                    env={"MPITRACE_MERGE": "later"})
    counts = job_merges.measure_folder(2, run.folder)
    written, messages = counts["written"]["total"] - counts["otf2"], 2 * 3 * calls // 10
    measure.table("Scratch of that merge, with its collectives",
                  ["bytes for each message that crosses hosts", f"{written / messages:.1f}"])


def hosts():
    """With several clocks the merge also checks the order of what crosses hosts."""
    if os.geteuid() != 0:
        print("\nJobs on two hosts need root, for private namespaces")
        return
    mpi, rows = mpis.get(mpis.NAMES[0]), []
    for pattern in "halo", "nonblocking":
        for label, wrapper in ("one host", ()), ("two hosts", [AS_NODE]):
            runs = side_by_side(mpi, 2, [program(mpi), pattern, WHOLE_JOB // 2, 1], 7,
                                wrapper=wrapper)
            rows += job_rows(f"{pattern}, {label}", runs)
    measure.table(f"4 million calls on two ranks with {mpi.name}, merge included",
                  ["", *tools(mpi)], *rows)
    scratch(mpi)
