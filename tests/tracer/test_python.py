"""
A script's frames in calls and samples, against those that the interpreter itself gives the script.
`make check-pythons` names further interpreters in the two variables.
"""
import json
import os
import platform
import re
import shutil
import sys
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from harness import checks, mpis, product, records

PROGRAMS = product.SOURCE / "tests/tracer/programs/python"
READABLE = os.getenv("MPITRACE_TEST_PYTHONS", sys.executable).split()
UNREADABLE = os.getenv("MPITRACE_TEST_UNREADABLE_PYTHONS", "").split()
DEEPEST = 128
WARNING = "cannot be read, so calls and samples lack the script's lines"

Frame = namedtuple("Frame", "function file line is_script")


def name_of(python):
    return Path(python).parents[1].name


each_python = pytest.mark.parametrize("python", READABLE, ids=name_of)


def trace(python, *arguments, **env):
    mpi = mpis.of_the_system("openmpi" if python == sys.executable else "mpich")
    return mpi.trace(1, python, *arguments,
                     env={"PYTHONPATH": PROGRAMS, "LC_ALL": "C.UTF-8", **env})


def extension(mpi):
    """It calls no MPI function, so it does not link to that MPI."""
    return records.program(mpi, "python/native.c", "-shared", "-fPIC", "-fno-inline",
                           "-Wl,--as-needed")


def read_paths(run):
    """The paths of the barriers and of the samples, innermost first."""
    definitions, events = records.read(run.anchor)
    scripts = {each.calling_context for each in definitions.calling_context_properties
               if (each.name, each.value) == ("mpitrace::module_kind", "script")}

    def path(context):
        while context:
            place = context.source_code_location
            file = place.file if place else context.region.source_file
            yield Frame(context.region.name, file and os.path.normpath(file),
                        place.line_number if place else 0, context in scripts)
            context = context.parent

    barriers = [list(path(records.attribute(event, "mpitrace::site"))) for _, call, event in events
                if records.kind(event) == "Enter" and call == "MPI_Barrier"]
    samples = [list(path(*event.attributes.values())) for _, _, event in events
               if records.kind(event) == "ParameterString"]
    return barriers, samples


def script_frames(path):
    return tuple(frame[:3] for frame in path if frame.is_script)


def seen_stacks():
    return [tuple(map(tuple, stack)) for stack in json.loads(Path("seen.json").read_text())]


def line_of(file, text):
    line, = (number for number, line in enumerate((PROGRAMS / file).read_text().splitlines(), 1)
             if text in line)
    return line


@each_python
def test_calls_have_the_stacks_that_the_script_saw(python, any_mpi):
    Path("données.py").write_text("from witness import *\nbarrier(*seen())\n")
    shutil.copy(PROGRAMS / "calls.py", ".")
    run = trace(python, "calls.py", extension(any_mpi), Path("données.py").absolute())
    assert not [line for line in records.said(run) if WARNING in line]
    checks.audit(run.anchor)
    paths, _ = read_paths(run)
    # A path's room is shared with the native frames that led from the script to MPI.
    room = DEEPEST - 10
    assert Counter(script_frames(path)[:room] for path in paths) == Counter(
        stack[:room] for stack in seen_stacks())
    assert len(paths) > 500
    assert not [frame for path in paths for frame in path if frame.function.startswith("_PyEval")]

    orders = {tuple(frame.function for frame in path
                    if frame.is_script or Path(frame.file or "").name == "native.c")
              for path in paths if script_frames(path)[0][0] == "called_back"}
    assert orders == {("called_back", "call_back", "every_kind", "<module>"),
                      ("called_back", "call_back", "run"), ("called_back",)}


@each_python
def test_samples_have_only_stacks_that_the_script_had(python, any_mpi):
    run = trace(python, PROGRAMS / "busy.py", extension(any_mpi), 0.5, MPITRACE_SAMPLE=250)
    _, samples = read_paths(run)
    # The profiler saw each function begin, so it knows the lines of the callers only.
    known = {(stack[0][:2], *stack[1:]) for stack in seen_stacks()}
    stacks = [script_frames(path) for path in samples]
    working = [stack for stack in stacks if "repeat" in (frame[0] for frame in stack)
               and "note" not in (frame[0] for frame in stack)]
    assert {(stack[0][:2], *stack[1:]) for stack in working} <= known
    assert len(working) > len(samples) / 2
    assert {stack[-1][0].rpartition(".")[2] for stack in working} == {"<module>", "_bootstrap"}

    def innermost_within(function):
        return Counter(path[0][:3] for path in samples
                       if function in (frame.function for frame in path)).most_common(1)[0][0]

    assert innermost_within("one_line")[1:] == (str(PROGRAMS / "busy.py"),
                                                line_of("busy.py", "x * x"))
    assert innermost_within("in_c")[:2] == ("compute", str(PROGRAMS / "native.c"))


@each_python
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs the trap flag of x86")
def test_a_sample_at_any_instruction_has_a_true_stack_or_none(python):
    product.run("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", "stepper.so", "-pthread",
                f"-I{product.SOURCE}", PROGRAMS / "stepper.c", "-Wl,--wrap=define_data",
                # These are in the back ends, and never reached here.
                "-Wl,--defsym=call_close_all=0,--defsym=call_close_polls=0",
                *(product.BUILD / f"lib{name}.a"
                  for name in ("sources", "record", "budget", "totals", "journal", "guest",
                               "rules", "base")),
                "-ldl")
    lines = [line.split() for line in product.run(
        python, PROGRAMS / "stepped.py", "./stepper.so").stdout.splitlines()]
    names = {words[1]: words[2] for words in lines if words[0] == "function"}
    samples = Counter()
    for count, *frames in (words[1:] for words in lines if words[0] == "stack"):
        places = (frame.split(":") for frame in frames)
        samples[tuple((names[number], int(line)) for number, line in places)] += int(count)
    assert samples.pop((), 0) < 0.03 * sum(samples.values())
    known = set(seen_stacks())
    # An instruction may have no line.
    known |= {((stack[0][0], 0), *stack[1:]) for stack in known}
    assert set(samples) <= known
    assert {stack[0][0] for stack in samples} == {stack[0][0] for stack in known}


def test_the_report_names_the_scripts_lines():
    Path("late.py").write_text("""from mpi4py import MPI
import time
def exchange():
    MPI.COMM_WORLD.Barrier()
for step in range(3):
    time.sleep(0.1 * MPI.COMM_WORLD.rank)
    exchange()
""")
    run = mpis.of_the_system("openmpi").trace(2, sys.executable, "-m", "mpi4py", "late.py")
    report = product.report(run.anchor)
    assert [(row["via"], row["caller"], row["file"], row["line"], row["calls"])
            for row in report["lines"] if row["function"] == "MPI_Barrier"] == [
                ("exchange", "<module>", str(Path("late.py").absolute()), 7, 6)]
    assert "late.py:" in json.dumps(report["findings"][0])


@each_python
def test_calls_from_odd_code_and_while_the_interpreter_ends(python):
    Path("ending.py").write_text("""import atexit, witness
from witness import arguments, barrier
def call():
    str()
    barrier(*arguments)
if hasattr(call.__code__, "co_linetable"):
    code = call.__code__
    call.__code__ = code.replace(co_linetable=code.co_linetable[:2])
    call()
    call.__code__ = code
call()
if hasattr(witness, "mpich"):
    atexit.unregister(witness.mpich.MPI_Finalize)
class Last:
    def __del__(self, barrier=barrier, arguments=arguments, mpich=vars(witness).get("mpich")):
        barrier(*arguments)
        mpich and mpich.MPI_Finalize()
last = Last()
""")
    paths, _ = read_paths(trace(python, "ending.py"))
    lines = [[line for _, _, line in script_frames(path)] for path in paths]
    assert lines in ([[0, 9], [5, 11], [16]], [[5, 11], [16]])


def test_code_that_is_compiled_without_end_has_bounded_definitions():
    Path("endless.py").write_text("""from witness import *
for turn in range(4500):
    exec(compile("barrier(*arguments)", "<%d>" % turn, "exec"))
def later():
    barrier(*arguments)
later()
""")
    printed = product.run("otf2-print", "-G", trace(sys.executable, "endless.py").anchor).stdout
    files = sorted(map(int, re.findall(r'^STRING .* "<(\d+)>"$', printed, re.MULTILINE)))
    assert 4000 < len(files) <= 4096 and files == list(range(len(files)))
    assert '"(other functions)"' in printed and '"later"' in printed


def library_of(python, variable, name):
    folder, file, version = product.run(
        python, "-c", "from sysconfig import get_config_var as get; "
        f"print(get('{variable}'), get('{name}'), get('LDVERSION'))").stdout.split()
    found = [path for path in (Path(folder, file), Path(folder, f"libpython{version}.so.1.0"))
             if path.exists() and path.suffix == (".a" if name == "LIBRARY" else ".0")]
    return found[0] if found else None


def check_embedding(mpi, program, library, **env):
    Path("inner.py").write_text("""import ctypes
def step():
    ctypes.CDLL(None).synchronise()
step()
""")
    paths, _ = read_paths(mpi.trace(1, program, library, "inner.py", env=env))
    file = str(Path("inner.py").absolute())
    assert [script_frames(path) for path in paths] == [
        (), (("step", file, 3), ("<module>", file, 4)), ()]
    assert [frame.function for frame in paths[1]
            if frame.is_script or Path(frame.file or "").name == "embedding.c"] == [
                "synchronise", "step", "<module>", "run_script", "main"]


@each_python
def test_a_shared_interpreter_that_the_program_loads_later(python, any_mpi):
    library = library_of(python, "LIBDIR", "INSTSONAME")
    if not library:
        pytest.skip("this Python has no shared library")
    check_embedding(any_mpi, records.program(any_mpi, "python/embedding.c", "-rdynamic"), library,
                    PYTHONHOME=Path(python).parents[1])


def test_an_interpreter_that_is_linked_into_the_program(any_mpi):
    archive = library_of(sys.executable, "LIBPL", "LIBRARY")
    if not archive:
        pytest.skip("needs python3-dev")
    program = records.program(any_mpi, "python/embedding.c", "-rdynamic", "-no-pie",
                              "-Wl,-u,Py_Initialize", str(archive), "-lexpat", "-lz")
    check_embedding(any_mpi, program, "")


def check_warning(run, name):
    said, = (line for line in records.said(run) if WARNING in line)
    assert name in said
    report = product.report(run.anchor)
    assert [text for text in report["warnings"] if WARNING in text] == [
        said.removeprefix("mpitrace: ")]
    assert report["run"]["complete"]


@pytest.mark.parametrize("version", ["3.99.0", "3.11.2"])
def test_an_unknown_version_or_layout_is_said_to_be_so(any_mpi, version):
    program = records.program(any_mpi, "python/strange_python.c", "-rdynamic")
    run = any_mpi.trace(2, program, f"{version} (main)", env={"MPITRACE_SAMPLE": "on"})
    check_warning(run, f"Python {version} ")


def test_nothing_is_said_of_an_interpreter_that_never_starts(any_mpi):
    program = records.program(any_mpi, "python/strange_python.c", "-rdynamic")
    run = any_mpi.trace(1, program, "3.99.0", env={"NEVER_STARTED": 1})
    assert WARNING not in run.stderr + json.dumps(product.report(run.anchor)["warnings"])


if UNREADABLE:
    @pytest.mark.parametrize("python", UNREADABLE, ids=name_of)
    def test_an_interpreter_that_cannot_be_read(python):
        run = trace(python, "-c", "from witness import *; barrier(*arguments)",
                    MPITRACE_SAMPLE="on")
        check_warning(run, "PyPy" if "pypy" in python else "Python")
