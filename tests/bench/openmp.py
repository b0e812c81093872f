"""What tracing adds to OpenMP's constructs, and to a hybrid program."""
import re
import time

from bench import in_job, lammps, measure
from harness import mpis, product

RUNTIMES = {"libgomp": (), "libomp": ("-cc=clang",)}
# Threads spin on cores of their own, since waking one costs far more than the tracer does.
SPINNING = {"OMP_WAIT_POLICY": "active", "OMP_PROC_BIND": "true", "MPITRACE_MERGE": "later"}
REGIONS = [(kind, threads) for kind in ("totalled", "recorded", "alternating")
           for threads in (1, 2)]
PATTERNS = {  # label: the program's pattern, threads, count and rounds
    "a barrier, two threads": ("barrier", 2, 20_000, 15),
    "a free lock, set and unset": ("lock", 2, 100_000, 15),
    "a task, one thread": ("task", 1, 50_000, 15)}


def journal_rate(mpi, command):
    """Kilobytes a second for each thread, from the difference between two lengths of the run."""
    *fixed, rounds = command
    runs = [mpi.trace(1, *fixed, times * rounds, folder=str(times), env=SPINNING)
            for times in (1, 5)]
    short, long = (float(re.search(r"seconds ([\d.]+)", run.stdout).group(1)) for run in runs)
    size = measure.size_of(runs[1].folder) - measure.size_of(runs[0].folder)
    measure.clear_scratch()
    return f"{size / (long - short) / command[2] / 1000:.0f}"


def region_rows(mpi, flags, floor):
    timer = mpi.compile("tests/bench/fork_timer.c", "-O2", "-fopenmp", "-shared", "-fPIC", *flags)
    program = mpi.compile("tests/bench/forks.c", "-O2", "-fopenmp", timer, *flags)
    for kind, threads in REGIONS:
        runs = in_job.side_by_side(mpi, 1, [program, kind, threads, 31], 7, ["mpitrace"],
                                   env=SPINNING)["mpitrace"]
        untraced, *added = (in_job.median(word, runs)
                            for word in ("ns", "added", "first", "second"))
        yield [f"{kind}, a team of {threads}", f"{untraced:.0f}",
               *(f"{ns:+.0f} = {ns / floor:.1f} floors" for ns in added[:1 + threads]),
               *[""] * (2 - threads)]


def openmp():
    mpi = mpis.get("mpich")
    floor = in_job.per_call(mpi, "floor", 1, ["untraced"])["untraced"]
    for runtime, flags in RUNTIMES.items():
        program = mpi.compile("tests/bench/constructs.c", "-O2", "-fopenmp", *flags)
        measure.table(f"Nanoseconds a region with {runtime}; a floor is {floor:.1f}",
                      ["", "untraced", "added from fork to fork", "on the first thread",
                       "on the second"], *region_rows(mpi, flags, floor))
        rows = []
        for label, arguments in PATTERNS.items():
            runs = in_job.side_by_side(mpi, 1, [program, *arguments], 5, ["untraced", "mpitrace"],
                                       env=SPINNING)
            times = {name: in_job.least("ns", its_runs) for name, its_runs in runs.items()}
            rows.append([label, *in_job.added_cells(times, floor),
                         journal_rate(mpi, [program, *arguments])])
        rows.append(["regions of 101 us, two threads", "", "",
                     journal_rate(mpi, [program, "short", 2, 2000, 1])])
        measure.table(f"Nanoseconds a construct with {runtime}; a floor is {floor:.1f}",
                      ["", "untraced", "mpitrace", "journal, kB/s a thread"], *rows)


def hybrid():
    """The example, cut into regions of about half a millisecond with an MPI call after each."""
    mpi, cells, trial_steps = mpis.get("mpich"), 800, 1000
    for runtime, flags in RUNTIMES.items():
        command = ["OMP_NUM_THREADS=2", "OMP_PROC_BIND=true",
                   mpi.compile("examples/hybrid.c", "-O2", "-fopenmp", *flags), "--fixed", cells]
        began = time.perf_counter()
        product.run(*mpi.launcher(1), "env", *command, trial_steps)
        steps = round(trial_steps * lammps.SECONDS / 2 / (time.perf_counter() - began))
        lammps.compare(f"examples/hybrid.c with {runtime}, {steps} steps on two threads",
                       mpi, 1, [*command, steps], ["untraced", "untraced again", "mpitrace"])
