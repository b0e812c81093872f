"""What tracing adds to a job, beside the untraced program and EZTrace."""
import re
import shutil
import statistics
from pathlib import Path

from bench import measure
from harness import mpis, product

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
CALLS, ROUNDS, WHOLE_JOB = 300_000, 7, 4_000_000
PATTERNS = {"barrier": 1, "nonblocking": 1, "pingpong": 2, "allreduce": 2, "polling": 1}


def tools(mpi):
    found = {"untraced": [], "mpitrace": ["env", f"LD_PRELOAD={product.LIBRARY}"]}
    if shutil.which("eztrace"):
        found["EZTrace"] = ["eztrace", "-t", mpi.name]
    return found


def side_by_side(mpi, ranks, command, repeats, names=None, env=None):
    """{tool: its runs}. The tools take turns, so that a busy moment does not favour one."""
    runs = {name: [] for name in tools(mpi) if name in (names or [name])}
    for _ in range(repeats):
        for name in runs:
            runs[name].append(
                measure.timed(*mpi.launcher(ranks),
                              *tools(mpi)[name], *command, env=env))
            measure.clear_scratch()
    return runs


def least(word, runs):
    return min(float(re.search(rf"{word} ([\d.]+)", run.output).group(1)) for run in runs)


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
    mpi, names = mpis.get("openmpi"), ["untraced", "mpitrace"]  # MPICH has too few contexts
    floor = per_call(mpi, "floor", 1, ["untraced"])["untraced"]
    labels = {"nonblocking": "nonblocking, 2 requests", "outstanding": "with 100,000 outstanding",
              "few_comms": "barrier, on 4 communicators", "many_comms": "on 10,000 in turn"}
    measure.table("Nanoseconds a call with openmpi", ["", *names],
                  *([label, *added_cells(per_call(mpi, pattern, 1, names), floor)]
                    for pattern, label in labels.items()))


def added_row(label, values, unit):
    untraced = values["untraced"]
    return [
        label, f"{untraced:.0f} {unit}", *(f"{value - untraced:+.0f} {unit}"
                                           for name, value in values.items() if name != "untraced")]


def job():
    mpi = mpis.get(mpis.NAMES[0])
    rows = []
    for label, pattern, count, repeats in [("empty job", "barrier", 1, 15),
                                           ("4 million barriers", "barrier", WHOLE_JOB, 5),
                                           ("4 million nonblocking", "nonblocking", WHOLE_JOB, 5)]:
        runs = side_by_side(mpi, 1, [program(mpi), pattern, count, 1], repeats)
        rows.append(
            added_row(label, {name: 1000 * min(its).seconds
                              for name, its in runs.items()}, "ms"))
        rows.append(added_row("  peak memory", {name: least("peak", its) / 1024
                                                for name, its in runs.items()}, "MB"))
    measure.table(f"Whole jobs of one rank with {mpi.name}, merge included", ["", *tools(mpi)],
                  *rows)
    sizes = []
    for pattern, ranks in PATTERNS.items():
        run = mpi.trace(ranks, program(mpi), pattern, CALLS, 1, env={"MPITRACE_MERGE": "later"})
        sizes.append([pattern, f"{measure.size_of(run.folder) / CALLS / ranks:.2f}"])
        measure.clear_scratch()
    measure.table("Journal bytes a call", *sizes)


def melt_input(steps):
    script = product.BUILD / "test-programs/in.melt"
    script.write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text()))
    return ["lmp", "-in", script, "-log", "none"]


def lammps():
    mpi = mpis.get("openmpi")
    trial = mpi.run(2, *melt_input(500)).stdout
    steps = round(500 * 10 / float(re.search(r"Loop time of ([\d.]+)", trial).group(1)))
    preload = f"LD_PRELOAD={product.LIBRARY}"
    variants = {
        "untraced": [],
        "mpitrace": [preload],
        "sampled at 200 Hz": [preload, "MPITRACE_SAMPLE=200"]}
    seconds = {name: [] for name in variants}
    for _ in range(5):
        for name, variables in variants.items():
            seconds[name].append(
                measure.timed(*mpi.launcher(2), "env", *variables, *melt_input(steps)).seconds)
            measure.clear_scratch()
    picks = {"best": min, "median": statistics.median, "worst": max}
    measure.table(
        f"LAMMPS melt, {steps} steps on 2 ranks, merge included", ["", *picks],
        *([
            name, *(f"{pick(its):.2f} s, {pick(its) / pick(seconds['untraced']) - 1:+.1%}"
                    for pick in picks.values())] for name, its in seconds.items()))
