"""File I/O outside MPI. Expected bytes are the programs' own counts, or their files' sizes."""
import platform
import re
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import otf2
import pytest

from harness import checks, mpis, product, sources

MANY = 20000
PLAIN = "-O0", "-fPIE", "-pie"
KINDS = {otf2.events.IoCreateHandle: "open", otf2.events.IoDestroyHandle: "close",
         otf2.events.IoSeek: "seek"}


def frames(context):
    while context:
        place = context.source_code_location
        yield (Path(place.file).name, place.line_number) if place else (None, None)
        context = context.parent


def read_operations(anchor):
    """Each has the number of its thread's MPI calls before it as its `segment`."""
    operations, current, calls = [], {}, Counter()
    with otf2.reader.open(str(anchor)) as archive:
        for location, event in archive.events:
            attributes = {key.name.removeprefix("mpitrace::"): value
                          for key, value in (event.attributes or {}).items()}
            operation = current.get(location)
            if isinstance(event, otf2.events.Enter):
                assert not operation
                calls[location] += event.region.paradigm == otf2.Paradigm.MPI
                if event.region.paradigm == otf2.Paradigm.NONE:
                    current[location] = SimpleNamespace(
                        function=event.region.name, frames=list(frames(attributes["site"])),
                        segment=calls[location], began=event.time, file=None, bytes=Counter())
            elif operation and isinstance(event, otf2.events.Leave):
                vars(operation).update({
                    "calls": 1, "duration_ns": event.time - operation.began, "format_ns": 0,
                    "buffered": 0, "sync": 0, "unfinished": 0, **attributes})
                assert operation.format_ns <= operation.duration_ns
                operations.append(current.pop(location))
            elif operation and isinstance(event, otf2.events.IoOperationComplete):
                operation.bytes[operation.kind] += event.bytes_result
            elif operation and hasattr(event, "handle"):
                operation.path = Path(event.handle.file.name)
                operation.file = operation.path.name
                operation.interface = event.handle.io_paradigm.name
                operation.kind = KINDS.get(type(event)) or {
                    otf2.IoOperationMode.READ: "read", otf2.IoOperationMode.WRITE: "write",
                    otf2.IoOperationMode.FLUSH: "flush"}[event.mode]
    return operations


class Run:
    def __init__(self, mpi, source, *arguments, flags=PLAIN, killed=False, env=None):
        self.source = source
        self.result = mpi.trace(1, sources.program(mpi, source, *flags), *arguments,
                                env={"MPITRACE_IO": "on", **(env or {})},
                                status=None if killed else 0)
        if killed:
            product.run(product.tool("merge"), self.result.folder)
        checks.audit(self.result.anchor, partial=killed)
        self.operations = read_operations(self.result.anchor)
        self.files = {each.file for each in self.operations} - {"(standard output)"}

    def select(self, **wanted):
        return [each for each in self.operations if wanted.items() <= vars(each).items()]

    def count(self, **wanted):
        return sum(each.calls for each in self.select(**wanted))

    def moved(self, file, **wanted):
        """The bytes written and read."""
        total = sum((each.bytes for each in self.select(file=file, **wanted)), Counter())
        return total["write"], total["read"]

    def report(self):
        return " ".join(product.run(product.tool("report"), self.result.anchor).stdout.split())

    def line(self, comment):
        lines = (Path(__file__).parent / "programs" / self.source).read_text().splitlines()
        number, = (number for number, line in enumerate(lines, 1) if comment in line)
        return self.source, number


@pytest.fixture
def one_mpi():
    return mpis.get(mpis.NAMES[0])


def size(name):
    return Path(name).stat().st_size


either_build = pytest.mark.parametrize(
    "flags", [PLAIN, ("-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")],
    ids=["plain", "fortified"])


@either_build
def test_posix(one_mpi, flags):
    run = Run(one_mpi, "files.c", "posix", flags=flags)
    _, written, _, read = run.result.stdout.split()
    assert run.files == {"posix", "early", "synchronous", "(failed opens)"}
    assert run.moved("posix", interface="POSIX") == (int(written), int(read))
    assert Counter(each.kind for each in run.select(file="posix") for _ in range(each.calls)) == {
        "open": 1, "write": 5, "flush": 2, "seek": 1, "read": 4, "close": 2}
    assert run.count(file="posix", sync=1) == 2
    assert run.moved("early") == (77, 0)
    assert run.count(file="synchronous", sync=1, kind="write") == 3
    assert {each.frames[0] for each in run.select(file="synchronous", kind="write")} == {
        run.line("the checkpoint's line")}
    assert run.moved("(standard output)") == (len(run.result.stdout), 0)


@either_build
def test_stdio(one_mpi, flags):
    run = Run(one_mpi, "files.c", "stdio", flags=flags)
    assert run.files == {"stdio", "printed"}
    assert {each.interface for each in run.operations} == {"stdio"}
    assert run.moved("stdio") == (size("stdio"), size("stdio"))
    assert run.moved("printed") == (size("printed"), 0)
    for function in ("fprintf", "fscanf"):
        assert run.count(function=function) == MANY
        # The system is reached once for each buffer, of a page or more.
        assert 0 < run.count(function=function, buffered=0) <= size("stdio") / 4096 + 2
        assert all(bool(each.format_ns) == each.buffered for each in run.select(function=function))
    assert not any(each.format_ns for each in run.select(function="fwrite"))


def test_only_the_programs_files_count(mpi):
    run = Run(mpi, "files.c", "reuse")
    assert run.files == {"file"}
    assert run.moved("file") == (3, 0)
    assert (size("mpi"), size("child")) == (500, 5)


@pytest.mark.parametrize("env", [{}, {"MPITRACE_LIVE": "copy", "MPITRACE_CLOCK": "monotonic"}],
                         ids=["default", "copied"])
def test_runs_are_folded_within_segments_and_size_classes(one_mpi, env):
    run = Run(one_mpi, "files.c", "steps", env=env)
    writes = run.select(kind="write")
    counted = Counter()
    for each in writes:
        counted[each.segment, each.file, each.bytes["write"] / each.calls] += each.calls
    assert counted == {(segment, *what): calls for segment in (1, 2, 3, 4) for *what, calls in (
        ("first", 8, MANY), ("second", 3, MANY // 2), ("second", 40, MANY // 2))}
    assert len(writes) < 8 * MANY / 20


def test_files_beyond_the_limit_are_counted_by_folder(one_mpi):
    run = Run(one_mpi, "files.c", "many")
    assert len(run.files) == 1001 and run.moved("*") == (1500, 0)
    assert [run.count(kind=kind) for kind in ("open", "write", "close")] == [1500] * 3


def test_threads_that_end_stay_hang_or_are_cancelled(one_mpi):
    run = Run(one_mpi, "files.c", "threads")
    assert run.moved("threads") == (3 * MANY * 5, 0)
    assert run.count(file="threads", kind="open") == 3
    assert run.count(file="(standard input)") == 1 and not run.select(unfinished=1)


def test_a_thread_may_write_through_finalize(mpi):
    run = Run(mpi, "files.c", "busy")
    assert int(run.result.stdout) <= run.moved("busy")[0] <= size("busy")


def test_a_team_shares_a_stream(one_mpi):
    run = Run(one_mpi, "files.c", "team", flags=["-fopenmp"], env={"OMP_WAIT_POLICY": "passive"})
    assert run.moved("team") == (size("team"), 0) and run.count(function="fprintf") == 2 * MANY


def test_a_script_has_its_own_lines():
    Path("dump.py").write_text("""from mpi4py import MPI
import subprocess
with open("text", "w") as file:
    file.write(100_000 * "x")
    subprocess.run(["true"], check=True)
    file.write(50_000 * "x")
""")
    run = mpis.of_the_system("openmpi").trace(1, sys.executable, "dump.py",
                                              env={"MPITRACE_IO": "on"})
    assert [(each.kind, each.frames[0][1], each.bytes["write"])
            for each in read_operations(run.anchor)
            if each.file == "text" and each.kind != "seek"] == [
                ("open", 3, 0), ("write", 4, 100_000), ("write", 6, 50_000), ("close", 3, 0)]


def test_signal_handlers_are_left_out_and_may_jump(one_mpi):
    run = Run(one_mpi, "files.c", "signals")
    assert size("handler") > 0 and run.moved("handler") == (0, 0)
    assert run.moved("main") == (size("main"), 0)
    assert run.moved("synchronous") == (size("synchronous"), 0)


def test_another_preloaded_tool_sees_every_call_and_none_counts_twice(one_mpi):
    product.run("cc", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-o", "tool.so",
                Path(__file__).parent / "programs/io_tool.c", "-ldl")
    run = one_mpi.run(1, "env", f"LD_PRELOAD={Path('tool.so').absolute()}",
                      product.PREFIX / "bin/mpitrace", "--io", "--dir", "out",
                      sources.program(one_mpi, "files.c", *PLAIN), "posix", "stdio")
    assert f"the tool saw 3 writes and {MANY} prints" in run.stderr
    written = Counter()
    for each in read_operations("out/trace.otf2"):
        written[each.file] += each.bytes["write"]
    assert (written["synchronous"], written["stdio"]) == (size("synchronous"), size("stdio"))


def test_a_kill_shows_the_operation_that_it_struck(one_mpi):
    run = Run(one_mpi, "files.c", "stuck", killed=True)
    stuck, = run.select(unfinished=1)
    assert (stuck.function, stuck.file) == ("read", "(standard input)")
    assert stuck.frames[0] == run.line("the stuck line")
    assert run.moved("synchronous") == (size("synchronous"), 0)


def test_a_kill_after_operations_shows_none_as_unfinished(one_mpi):
    run = Run(one_mpi, "files.c", "killed", killed=True)
    assert run.select(function="fwrite") and not run.select(unfinished=1)


def test_fortran(mpi):
    run = Run(mpi, "files.f90", flags=())
    assert run.files == {"text", "early", "binary", "(failed opens)"}
    assert {each.interface for each in run.operations} == {"Fortran"}
    for file in ("text", "binary"):
        assert run.moved(file) == (size(file), size(file))
        assert run.count(file=file, kind="open") == run.count(file=file, kind="close") == 1
    assert run.moved("early") == (size("early"), 0)
    assert run.moved("(standard output)") == (len("printed\n"), 0)
    line = run.line("the formatting line")
    formatting = [each for each in run.operations if each.frames[0] == line]
    assert {(each.function, each.file) for each in formatting} == {("Fortran WRITE", "text")}
    assert sum(each.calls for each in formatting) == 5000
    assert all(each.format_ns for each in formatting)
    assert not any(each.format_ns for each in run.select(file="binary"))
    # The statement with an MPI call in its list has no time that is sure to be formatting.
    assert run.count(function="Fortran WRITE", file="text", format_ns=0) == 1


def test_fortran_counts_what_its_statements_move_and_not_its_buffers(one_mpi):
    Path("lines").write_text("12345\nsecond\n" + "more\n" * 5000)
    Path("blocks").write_bytes(bytes(1 << 18))
    run = Run(one_mpi, "units.f90", flags=["-fopenmp"], env={"OMP_WAIT_POLICY": "passive"})
    marker = 4
    assert {file: run.moved(file) for file in run.files} == {
        **{file: (size(file), 0)
           for file in ("early", "sequential", "shared", "asynchronous", "outer", "inner")},
        "fort.12": (len("heading\n  1\nno end"), 0), "direct": (10 * 40, 0), "cut": (11 * 4, 4),
        "lines": (0, len("12345\nsecond\nsec")), "blocks": (0, 5 * 4),
        "records": (0, marker + 4 + marker + 400 + marker)}
    assert run.count(file="early", function="Fortran WRITE") == 1
    assert "The kernel counts" not in run.report()


def test_fortran_without_buffers(one_mpi):
    Path("lines").write_text("12345\nsecond\n" + "more\n" * 5000)
    Path("blocks").write_bytes(bytes(1 << 18))
    run = Run(one_mpi, "units.f90", flags=["-fopenmp"],
              env={"OMP_WAIT_POLICY": "passive", "GFORTRAN_UNBUFFERED_ALL": "y"})
    for file in "early", "shared", "outer", "inner":
        assert run.moved(file) == (size(file), 0)
    assert run.moved("cut") == (11 * 4, 4)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cxx(one_mpi, level):
    for name in "parts", "whole", "input":
        Path(name).write_text("1234 " * 3000)
    run = Run(one_mpi, "files.cpp", flags=[level, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"])
    assert run.result.stdout == "lines 5000\n" + "".join(f"{i}," for i in range(3000))
    assert {each.interface for each in run.operations if each.function != "freopen"} == {"C++"}
    assert {file: run.moved(file) for file in run.files} == {
        "text": (size("text"), size("text") - len("end\n")), "binary": (size("binary"),) * 2,
        "unflushed": (size("unflushed"), 0), "parts": (0, 20 * 8 + len("1234 ")),
        "whole": (0, size("whole")), "input": (0, size("input"))}
    # cin flushes cout each time, which neither interrupts a statement nor keeps it from folding.
    numbers = run.select(file="input", kind="read")
    assert all(each.format_ns for each in numbers) and len(numbers) < 3000 / 10
    assert run.moved("(standard output)") == (len(run.result.stdout), 0)
    line = run.line("the formatting line")
    assert sum(each.calls for each in run.operations
               if each.format_ns and line in each.frames) == 3 * 5000
    assert run.count(function="operator>>", file="text") == 3 * 5000 + 1


@pytest.mark.parametrize("level, buffering", [("-O0", "none"), ("-O0", "line"), ("-O0", "full"),
                                              ("-O2", "full")])  # which inlines getc_unlocked()
def test_cin_and_cout_share_their_streams_with_c(one_mpi, level, buffering):
    taken = "".join(f"{i}.25," for i in range(500)) + "x" * 1000 + "\ny"
    Path("input").write_text(taken + "is only peeked at")
    run = Run(one_mpi, "synced.cpp", buffering,
              flags=[level, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"])
    assert {file: run.moved(file) for file in run.files} == {
        "input": (0, len(taken)), "output": (size("output"), 0), "limited": (size("limited"), 0)}
    numbers = [each for each in run.operations if run.line("the formatting line") in each.frames]
    assert sum(each.calls for each in numbers) == 3 * 500
    for each in numbers:
        is_all_formatting = each.duration_ns - each.format_ns <= 2  # both are rounded
        assert each.format_ns and is_all_formatting == each.buffered, each
    ends = [each for each in run.operations if run.line("the line's end") in each.frames]
    reached = sum(each.calls for each in ends if not each.buffered)
    least, most = {"none": (1000, 1000), "line": (500, 500), "full": (1, 200)}[buffering]
    assert least <= reached <= most


@pytest.mark.only_once
@pytest.mark.parametrize("streams, flush", [("synced", "fflush"), ("apart", "write")])
def test_a_read_that_first_flushes_cout_keeps_its_time_and_is_folded(one_mpi, streams, flush):
    numbers = 5000
    Path("input").write_text("".join(f"{i}.5\n" for i in range(numbers)))
    run = Run(one_mpi, "tied.cpp", streams, flags=["-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"])
    assert (run.moved("output"), run.moved("input")) == ((size("input"), 0), (0, size("input")))
    reads = run.select(function="operator>>")
    assert sum(each.calls for each in reads) == numbers + 1
    assert sum(each.calls for each in reads if each.format_ns) > 0.9 * numbers
    assert run.count(function=flush) == numbers
    assert len(reads) < numbers / 2


@pytest.mark.parametrize("flags", [PLAIN, ("-O2", "-fno-plt", "-fPIE", "-pie")])
def test_a_functions_address_stays_the_same(one_mpi, flags):
    run = Run(one_mpi, "function_pointers.c", flags=flags)
    assert run.result.stdout == "1 1 1\n"
    assert run.moved("kept") == (5, 0)
    assert run.moved("called") == (3 if flags == PLAIN else 0, 0)
    assert "could not be intercepted" in run.report() and "The kernel counts" not in run.report()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has its stubs changed")
@pytest.mark.parametrize("flags, how", [
    (PLAIN, "allowed"), (PLAIN, "forbidden"),
    ((*PLAIN, "-fcf-protection", "-Wl,-z,ibtplt"), "allowed")], ids=["plain", "forbidden", "cet"])
def test_only_the_linkers_stubs_are_changed(one_mpi, flags, how):
    run = Run(one_mpi, "lookalikes.c", how, flags=flags)
    assert run.result.stdout == "unchanged\n" and size("called") == 4
    assert run.moved("called") == (4 if how == "allowed" else 0, 0)
    assert "could not be intercepted" in run.report()


def test_bytes_that_are_not_seen_are_told(one_mpi):
    run = Run(one_mpi, "function_pointers.c", "hide")
    assert size("hidden") == 1 << 20 and run.moved("hidden") == (0, 0)
    told = re.search(r"The kernel counts about (\S+) MiB more written outside MPI", run.report())
    assert float(told[1]) == pytest.approx(1, abs=0.1)


def test_sqlite():
    Path("store.py").write_text("""from mpi4py import MPI
import sqlite3
def written():
    return int(open("/proc/thread-self/io").read().split()[3])
base, before = sqlite3.connect("base"), written()
base.executescript("pragma synchronous = off; create table t as select zeroblob(300000)")
print(written() - before)
""")
    run = mpis.of_the_system("openmpi").trace(1, sys.executable, "store.py",
                                              env={"MPITRACE_IO": "on"})
    assert sum(each.bytes["write"] for each in read_operations(run.anchor)
               if each.file.startswith("base")) == int(run.stdout) >= size("base") > 300000


def test_a_name_that_is_opened_again_is_folded_and_may_mean_another_file(one_mpi):
    run = Run(one_mpi, "same_names.c")
    written = Counter()
    for each in run.select(kind="write"):
        written[each.path] += each.bytes["write"]
    assert written == {Path(name).resolve(): size(name) for name in (
        "data", "a/data", "b/data", "folder/data", "c/same", "same", "one", "two",
        "kept", "synced")}
    assert run.count(file="synced", sync=1) == 2 and run.count(file="kept", kind="close") == 0
    assert run.count(file="data", kind="open") == run.count(file="data", kind="close") == 1000
    assert len(run.select(file="data")) < 3 * 1000 / 4


@pytest.mark.parametrize("options, is_on",
                         [((), False), (("--io", "off"), False), (("--io",), True)])
def test_io_passes_through_the_tracer_only_if_asked(one_mpi, options, is_on):
    program = sources.program(one_mpi, "files.c", *PLAIN)
    launcher = product.PREFIX / "bin/mpitrace"
    result = one_mpi.run(1, launcher, "--dir", "out", *options, program, "binding")
    assert result.stdout.startswith("libc.so") != is_on
    assert bool(read_operations("out/trace.otf2")) == is_on
