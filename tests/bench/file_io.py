"""What MPITRACE_IO=on adds to an operation on a file."""
from bench import in_job, measure
from harness import mpis

PATTERNS = {  # label: the program and its arguments
    "fwrite of 8 bytes": ("c", "fwrite", 2000, 200),
    "fprintf of an integer": ("c", "fprintf", 2000, 200),
    "operator<< of an integer": ("cpp", "ofstream"),
    "the same to std::cout": ("cpp", "cout"),
    "the same, flushed by line": ("cpp", "lines"),
    "operator>> of an integer from std::cin": ("cpp", "cin"),
    "Fortran WRITE of 4 bytes": ("f90",),
    "fwrite, with an MPI call after every fourth": ("c", "between", 2000, 200)}
SYSTEM_PATTERNS = {  # these take turns with untraced calls
    "pwrite of 8 bytes": ("c", "pwrite", 200, 200),
    "pread of 8 bytes": ("c", "pread", 200, 200),
    "writev of 8 bytes": ("c", "writev", 200, 200),
    "lseek": ("c", "lseek", 200, 200),
    "operator<< to an unbuffered std::cout": ("cpp", "unbuffered"),
    "fopen and fclose, of a known name": ("c", "fopen", 100, 100),
    "open and close, of a known name": ("c", "open", 100, 100),
    "open and close, of a new name": ("c", "first_open", 100, 30)}


def io():
    mpi = mpis.get(mpis.NAMES[0])
    floor = in_job.per_call(mpi, "floor", 1, ["untraced"])["untraced"]
    rows = []
    for label, (language, *arguments) in {**PATTERNS, **SYSTEM_PATTERNS}.items():
        command = [mpi.compile(f"tests/bench/file_calls.{language}", "-O2"), *arguments]
        times = {}
        for name, setting in (("untraced", "off"), ("traced", "on"))[label in SYSTEM_PATTERNS:]:
            runs = in_job.side_by_side(mpi, 1, command, 3, ["mpitrace"],
                                       env={"MPITRACE_IO": setting, "MPITRACE_MERGE": "later"})
            times[name] = in_job.least("ns", runs["mpitrace"])
        if label in SYSTEM_PATTERNS:
            times = in_job.paired_times(runs["mpitrace"])
        rows.append([label, *in_job.added_cells(times, floor)])
    measure.table(f"Nanoseconds an operation; a floor is {floor:.1f}",
                  ["", "without --io", "with --io"], *rows)
