"""The time and memory of the offline commands, and how they grow."""
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from bench import in_job, lammps, measure
from harness import journals, mpis, product

EVENTS = 14_000_000
EVENTS_PER_STEP = {"halo": 22, "pingpong": 6}
FEW_FILES = ["prlimit", "--nofile=256"]


def synthetic(ranks, events, pattern="halo"):
    """Returns the anchor of a new trace, and about how many events it has."""
    steps = max(1, events // (ranks * EVENTS_PER_STEP[pattern]))
    folder = Path(f"{pattern}-{ranks}-{steps}")
    product.run(product.BUILD / "tests/bench/synthetic_trace", folder, ranks, steps, pattern)
    return next(folder.glob("*.otf2")), steps * ranks * EVENTS_PER_STEP[pattern]


def report():
    rows = []
    for ranks, pattern in [(16, "halo"), (1024, "halo"), (2, "pingpong")]:
        anchor, events = synthetic(ranks, EVENTS, pattern)
        decoding = measure.quickest(3, "otf2-print", "--silent", anchor).seconds
        ours = measure.quickest(3, product.tool("report"), anchor)
        rows.append([f"{pattern}, {ranks} ranks", f"{decoding:.2f} s", f"{ours.seconds:.2f} s",
                     f"{ours.seconds / decoding:.1f}", f"{ours.peak_bytes / events:.1f}"])
        measure.clear_scratch()
    measure.table(f"The full default report of {EVENTS:,} events",
                  ["", "otf2-print --silent", "report", "ratio", "bytes an event"], *rows)


def parallel():
    mpi = mpis.get("openmpi")
    anchor, _ = synthetic(64, EVENTS)
    runs = {count: measure.timed(*mpi.launcher(count), product.tool("report"), "--parallel",
                                 "--threads", 1, anchor) for count in (1, 2, 4)}
    measure.table(
        f"mpitrace-report --parallel on {EVENTS:,} events", ["processes", "time", "largest"],
        *([str(count), f"{run.seconds:.2f} s", f"{run.peak_bytes / 2**20:.0f} MB"]
          for count, run in runs.items()))


def journals_of_ranks(size):
    run = journals.Run(size, [journals.Clock(f"node{rank // 128}") for rank in range(size)])
    for rank in run.init():
        rank.comm(2, rank.number % 2, range(rank.number % 2, size, 2))
        rank.calls.send(2000, 2100, (rank.number + 1) % size)
        rank.calls.recv(2100, 2200, (rank.number - 1) % size)
        rank.calls.barrier(2300, 2400, comm=2)
    run.finalize(3000)
    return run.write(f"ranks-{size}")


def journals_of_calls(calls):
    mpi = mpis.get(mpis.NAMES[0])
    return mpi.trace(1, in_job.program(mpi), "nonblocking", calls, 1, folder=f"calls-{calls}",
                     env={"MPITRACE_MERGE": "later"}).folder


def seconds_of(command, source):
    name, *options = command.split()
    output = [] if name == "report" else ["-o", "output/result"]
    Path("output").mkdir()
    seconds = measure.timed(*FEW_FILES, product.tool(name), *options, source, *output).seconds
    shutil.rmtree("output")
    return seconds


def median_seconds(command, *sources):
    """In turns. A best time would favour the short runs, which fit into a quiet moment."""
    rounds = [[seconds_of(command, source) for source in sources] for _ in range(7)]
    return [statistics.median(times) for times in zip(*rounds)]


def scaling():
    more_events = [synthetic(16, events)[0] for events in (500_000, 5_000_000)]
    more_ranks = [synthetic(ranks, ranks * 220)[0] for ranks in (1638, 16384)]
    inputs = {"merge": ([journals_of_calls(calls) for calls in (300_000, 3_000_000)],
                        [journals_of_ranks(ranks) for ranks in (1638, 16384)])}
    for command in ("report", "view", *(f"export --format {name}"
                                        for name in ("vampir", "paraver", "perfetto"))):
        inputs[command] = (more_events, more_ranks)
    rows = []
    for command, pairs in inputs.items():
        times = [median_seconds(command, *pair) for pair in pairs]
        rows.append([
            command,
            *(f"{small:.2f} s to {large:.2f} s = {large / small:.1f}" for small, large in times)])
    measure.table("Growth of the time, under ulimit -n 256",
                  ["", "ten times the events", "1,638 to 16,384 ranks"], *rows)


def many_offline():
    mpi, calls, rows = mpis.get("openmpi"), 2_000_000, []
    labels = {"small_batches": "batches of 10 requests", "large_batches": "batches of 100,000",
              "few_comms": "barriers on 4 communicators", "many_comms": "on 10,000 in turn"}
    for pattern, label in labels.items():
        folder = mpi.trace(1, in_job.program(mpi), pattern, calls, 1,
                           env={"MPITRACE_MERGE": "later"}).folder
        size, merging = measure.size_of(folder), median_seconds("merge", folder)
        product.run(product.tool("merge"), folder)
        times = merging + median_seconds("report", folder)
        rows.append([label, f"{size / calls:.1f} bytes",
                     *(f"{1e9 * seconds / calls:.0f} ns" for seconds in times)])
        measure.clear_scratch()
    measure.table("For each call", ["", "journal", "merge", "report"], *rows)


def pack():
    run = mpis.get("openmpi").trace(2, *lammps.melt(2500), env={"MPITRACE_MERGE": "later"})
    journal = measure.size_of(run.folder)
    product.run(product.tool("merge"), "--pack", "-o", "melt.pack", run.folder)
    product.run(product.tool("merge"), run.folder)
    calls = sum(row["calls"] for row in product.report(run.anchor)["functions"])
    sizes = {
        "journals": journal,
        "OTF2": measure.size_of(run.folder),
        "pack": Path("melt.pack").stat().st_size}
    measure.table(
        f"Sizes for LAMMPS melt, {calls:,} calls", ["", "bytes a call", "OTF2 is larger by"],
        *([name, f"{size / calls:.1f}", f"{sizes['OTF2'] / size:.1f}"]
          for name, size in sizes.items()))


def view():
    print(flush=True)
    subprocess.run([sys.executable, "-m", "bench.view", product.BUILD],
                   cwd=product.SOURCE / "tests", check=True)
