"""The parts that were written by hand, each against what could have been used in its place."""
import os
import shutil
import signal
import statistics
import time
from pathlib import Path

from bench import measure
from bench.in_job import CALLS, ROUNDS, least, program
from harness import checks, mpis, product

WHOLE_JOB, KILLED_AFTER, REPEATS = 2_000_000, 1_000_000, 3
NOT_INSTALLED = 3  # an exit status of unwinders.c
ENDINGS = {0: "returns", -signal.SIGSEGV: "crashes", -signal.SIGALRM: "blocks"}


def in_turn(repeats, commands):
    """{name: its runs}. They take turns, so that a busy moment does not favour one."""
    runs = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            shutil.rmtree("out", ignore_errors=True)
            runs[name].append(measure.timed(*command))
    return runs


def job(mpi, library, *arguments, merge="later"):
    return [*mpi.launcher(1), "env", f"LD_PRELOAD={library}", "MPITRACE_DIR=out",
            f"MPITRACE_MERGE={merge}", program(mpi), *arguments]


def compared(label, ours, other):
    return [label, f"{ours:,.1f}", f"{other:,.1f}", f"{other / ours:.1f}"]


def journal(mpi):
    flags = product.run("pkg-config", "--cflags", "--libs", "otf2").stdout.split()
    tracers = [product.LIBRARY,
               mpi.compile("tests/bench/otf2_tracer.c", "-O2", "-shared", "-fPIC", *flags)]

    def added(figure, *arguments, **options):
        untraced, *traced = map(figure, in_turn(REPEATS, {
            tracer: job(mpi, tracer, "barrier", *arguments, **options)
            for tracer in ["", *tracers]}).values())
        return [value - untraced for value in traced]

    def bytes_left(tracer, pattern, status):
        shutil.rmtree("out", ignore_errors=True)
        product.run(*job(mpi, tracer, pattern, KILLED_AFTER, 1), status=status)
        return measure.size_of(Path("out"))

    sizes = [bytes_left(tracer, "barrier", 0) / KILLED_AFTER for tracer in tracers]
    # No reader opens an archive that was not closed, so count what its files could hold.
    kept_by_otf2 = round(bytes_left(tracers[1], "killed", None) / sizes[1])
    bytes_left(tracers[0], "killed", None)
    kept = checks.calls(product.report("out"))["MPI_Barrier"]
    measure.table(
        f"The journal against OTF2's writer in the process: MPI_Barrier with {mpi.name}",
        ["", "journal", "OTF2", "ratio"],
        compared("ns added to a call", *added(lambda runs: least("ns", runs), CALLS, ROUNDS)),
        compared("ns a call, until the OTF2 is written", *added(
            lambda runs: 1e9 * min(runs).seconds / WHOLE_JOB, WHOLE_JOB, 1, merge="finalize")),
        compared("MB added to the peak memory", *added(
            lambda runs: least("peak", runs) / 1024, WHOLE_JOB, 1, merge="finalize")),
        compared("bytes a call", *sizes),
        [f"calls on disk after SIGKILL, of {KILLED_AFTER:,}", f"{kept:,}", f"{kept_by_otf2:,}", ""])


def start_up_seconds(library):
    began = time.perf_counter()
    child = os.posix_spawn("/bin/true", ["true"], {"LD_PRELOAD": str(library)})
    assert os.waitpid(child, 0)[1] == 0
    return time.perf_counter() - began


def libraries_mapped(library):
    maps = product.run("cat", "/proc/self/maps", env={"LD_PRELOAD": library}).stdout
    assert str(library) in maps
    return len({line.split()[-1] for line in maps.splitlines() if ".so" in line})


def front(mpi):
    preloads = {"nothing": "", "the front": product.LIBRARY, **{
        f"the back end {name}.so": product.PREFIX / f"lib/mpitrace/{name}.so"
        for name in mpis.NAMES}}
    rounds = [[start_up_seconds(library) for library in preloads.values()] for _ in range(200)]
    medians = [statistics.median(times) for times in zip(*rounds)]
    measure.table("Preloaded into a process that never calls MPI",
                  ["", "us to start and end", "ratio", "libraries mapped"],
                  *([name, f"{1e6 * median:.0f}", f"{median / medians[0]:.2f}",
                     libraries_mapped(library)]
                    for (name, library), median in zip(preloads.items(), medians)))
    # A copy finds no back end beside it, so its stubs jump straight to the MPI.
    alone = Path(shutil.copy(product.LIBRARY, ".")).absolute()
    direct, stub = (least("ns", runs) for runs in in_turn(REPEATS, {
        library: job(mpi, library, "barrier", CALLS, 10 * ROUNDS)
        for library in ("", alone)}).values())
    measure.table("The front's stub", ["", "direct", "through it", "ratio"],
                  compared("ns for an MPI_Barrier", direct, stub))


def otf2_coding():
    runs = in_turn(5, {"all": [product.BUILD / "tests/bench/otf2_coding", "out"]})["all"]
    measure.table("Our OTF2 encoder and decoder against the library's",
                  ["ns an event", "ours", "OTF2", "ratio"],
                  *(compared(step, least(f"{step} ours", runs), least(f"{step} library", runs))
                    for step in ("write", "read")))


def unwinders():
    walker = product.BUILD / "tests/bench/unwinders"
    names = [name for name in ("ours", "libgcc", "libunwind")
             if product.run(walker, name, 1, status=None).returncode != NOT_INSTALLED]
    rows = []
    for calls in 4, 28, 94:
        runs = in_turn(5, {name: [walker, name, calls] for name in names})
        ours, *others = (least("ns", its_runs) for its_runs in runs.values())
        rows.append([f"{least('frames', runs['ours']):.0f} frames", f"{ours:.0f}",
                     *(f"{ns:.0f} = {ns / ours:.2f} of ours" for ns in others)])
    for label, trouble in ("a bad stack pointer", "stack"), ("the linker's lock is held", "lock"):
        rows.append([label, *(ENDINGS[product.run(walker, name, 1, trouble, status=None).returncode]
                              for name in names)])
    measure.table("Nanoseconds to walk the stack from a signal handler", ["", *names], *rows)


def design():
    mpi = mpis.get(mpis.NAMES[0])
    journal(mpi)
    front(mpi)
    otf2_coding()
    unwinders()
