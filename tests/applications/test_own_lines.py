"""With no option, the report speaks of the user's lines, behind real libraries and wrappers.

programs/steps.h says what the programs do. The expected lines are the marked ones in their source.
"""
import importlib.util
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import hung_jobs, mpis, product

PROGRAMS = Path(__file__).with_name("programs")
RANKS, STEPS, LATE_SECONDS = 2, 3, 0.4
INTERLEAVED_VALUES = 100
ADVICE_TO_ADD_G = re.compile(r"(?<![\w-])-g\b")
OFFSET = re.compile(r"0x[0-9a-f]+")


def flags_of(module, package):
    found = product.run("pkg-config", "--cflags", "--libs", module, status=None)
    if found.returncode:
        pytest.skip(f"needs {package}")
    return found.stdout.split()


def build_with_petsc(mpi, source):
    return [mpi.compile(source, *flags_of("PETSc", "libpetsc-real-dev"))]


def build_with_hdf5(mpi, source):
    return [mpi.compile(source, "-rdynamic", *flags_of("hdf5-openmpi", "libhdf5-openmpi-dev"))]


def build_with_boost(mpi, source):
    if not list(Path("/usr/lib").glob("*/libboost_mpi.so")):
        pytest.skip("needs libboost-mpi-dev")
    return [mpi.compile(source, "-DOMPI_SKIP_MPICXX", "-lboost_mpi", "-lboost_serialization")]


def build_fortran(mpi, source):
    return [mpi.compile(source)]


def interpret(mpi, source):
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs python3-mpi4py")
    return [sys.executable, source]


@dataclass
class Application:
    """`calls` has, for each mark, what the line calls and an MPI function that this leads to."""
    file: str
    build: callable
    calls: dict
    mpi_name: str = None  # else the MPI that Debian's libraries are built for

    def prepare(self):
        mpi = mpis.get(self.mpi_name) if self.mpi_name else mpis.of_the_system("openmpi")
        return mpi, self.build(mpi, PROGRAMS / self.file)

    def line(self, mark):
        lines = (PROGRAMS / self.file).read_text().splitlines()
        number, = (number for number, line in enumerate(lines, 1) if f"mark: {mark}" in line)
        return number

    def place(self, mark):
        return self.file, self.line(mark)

    def assert_named(self, mark, text):
        """The text has the line, and what the user called there."""
        via, function = self.calls[mark]
        assert re.search(rf"\b{re.escape(self.file)}:{self.line(mark)}\b", text), text
        assert re.search(via or function, text, re.IGNORECASE), text


FORTRAN_CALLS = {
    "before": ("global_sum", "MPI_Allreduce"), "after": ("global_sum", "MPI_Allreduce"),
    "last": ("global_barrier", "MPI_Barrier"),
    "hang_0": ("global_sum", "MPI_Allreduce"), "hang_1": ("global_barrier", "MPI_Barrier")}
APPLICATIONS = {
    "petsc": Application("vectors.c", build_with_petsc, {
        "before": ("VecDot", "MPI_Allreduce"), "after": ("VecNorm", "MPI_Allreduce"),
        "last": ("VecSum", "MPI_Allreduce"),
        "hang_0": ("VecMax", "MPI_Allreduce"), "hang_1": ("PetscBarrier", "MPI_Barrier")}),
    "hdf5": Application("fields.c", build_with_hdf5, {
        "before": ("H5Dwrite", "MPI_File_write_at_all"),
        "after": ("H5Dwrite", "MPI_File_write_at_all"), "last": ("H5Dread", "MPI_File_read_at_all"),
        "alone": ("H5Dwrite", "MPI_File_write_at"),
        "hang_0": ("H5Dwrite", "MPI_Allreduce"), "hang_1": ("H5Fcreate", "MPI_Comm_dup")}),
    "fortran-mpich": Application("wrapped.f90", build_fortran, FORTRAN_CALLS, "mpich"),
    "fortran-openmpi": Application("wrapped.f90", build_fortran, FORTRAN_CALLS, "openmpi"),
    # Debian's mpi4py is stripped, so the names of its methods are not known.
    "mpi4py": Application("script.py", interpret, {
        "before": (None, "MPI_Allreduce"), "after": (None, "MPI_Allreduce"),
        "last": (None, "MPI_Barrier"),
        "hang_0": (None, "MPI_Mprobe"), "hang_1": (None, "MPI_Barrier")}),
    "boost": Application("boosted.cpp", build_with_boost, {
        "before": ("all_reduce", "MPI_Allreduce"), "after": ("all_reduce", "MPI_Allreduce"),
        "last": ("broadcast", "MPI_Bcast"),
        "hang_0": ("recv", "MPI_Recv"), "hang_1": ("barrier", "MPI_Barrier")})}
each_application = pytest.mark.parametrize("application", APPLICATIONS.values(), ids=APPLICATIONS)


@pytest.fixture(autouse=True)
def ranks_take_turns(monkeypatch):
    """On a busy machine they can share a core, and a time slice for each message would add up."""
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")


def place_in(row, prefix=""):
    return Path(row[f"{prefix}file"] or "").name, row[f"{prefix}line"]


def default_text(trace):
    return " ".join(product.run(product.tool("report"), trace).stdout.split())


def first_finding(result):
    """A busy machine can slow the start or take the CPUs, and the report is right to say so."""
    return next(finding for finding in result["findings"]
                if finding["kind"] not in ("startup", "lost_cpu"))


def row_of_lines(result, application, mark):
    via, function = application.calls[mark]
    row, = (row for row in result["lines"]
            if place_in(row) == application.place(mark) and row["function"] == function)
    assert not via or re.search(rf"\b{via}\b", row["via"] or ""), row
    return row


def assert_fits_the_user(result, text):
    advice = " ".join([*(finding["text"] for finding in result["findings"]), *result["diagnosis"]])
    assert not OFFSET.search(advice) and "MPI_File" not in advice, advice
    assert not ADVICE_TO_ADD_G.search(text), text


@each_application
def test_the_first_finding_names_the_lines_around_the_delay(application):
    mpi, command = application.prepare()
    trace = mpi.trace(RANKS, *command).anchor
    result, text = product.report(trace), default_text(trace)
    before, after = application.place("before"), application.place("after")

    finding = first_finding(result)
    assert (finding["kind"], finding["ranks"]) == ("load_imbalance", [0])
    assert place_in(finding) == after
    assert "{}:{} and".format(*before) in finding["text"]
    application.assert_named("after", finding["text"])
    assert " ".join(finding["text"].split()) in text
    assert_fits_the_user(result, text)

    for section in "segments", "delays", "critical_segments":
        first = result[section][0]
        assert (place_in(first, "from_"), place_in(first, "to_")) == (before, after), section
    for mark in "before", "after", "last":
        row = row_of_lines(result, application, mark)
        assert re.search(r"\biterate\b", row["caller"]) and row["calls"] == RANKS * STEPS, row
    waited = sum(row["wait_seconds"] for row in result["lines"] if place_in(row) == after)
    assert waited > STEPS * LATE_SECONDS / 2


@pytest.mark.parametrize("mpi_name, level", [("mpich", "-O0"), ("openmpi", "-O2")])
def test_wrappers_need_neither_a_telling_name_nor_a_second_caller(mpi_name, level):
    application = Application(
        "generic.f90", lambda mpi, source: [mpi.compile(source, level)],
        {"before": ("psum_i", "MPI_Bcast"), "after": ("psum_r", "MPI_Allreduce")}, mpi_name)
    mpi, command = application.prepare()
    result = product.report(mpi.trace(RANKS, *command).anchor)
    for mark in application.calls:
        row_of_lines(result, application, mark)
    assert (application.place("before"), application.place("after")) in [
        (place_in(row, "from_"), place_in(row, "to_")) for row in result["delays"]]


def test_an_hdf5_user_is_advised_in_hdf5s_terms():
    application = APPLICATIONS["hdf5"]
    mpi, command = application.prepare()
    trace = mpi.trace(RANKS, *command, "interleaved").anchor
    result = product.report(trace)
    finding = first_finding(result)
    assert (finding["kind"], place_in(finding)) == ("slow_io", application.place("alone"))
    application.assert_named("alone", finding["text"])
    assert_fits_the_user(result, default_text(trace))
    assert row_of_lines(result, application, "alone")["calls"] == RANKS * INTERLEAVED_VALUES


@each_application
def test_a_hang_is_explained_in_the_users_lines(application):
    mpi, command = application.prepare()
    marks = [f"hang_{rank}" for rank in range(RANKS)]
    functions = [application.calls[mark][1] for mark in marks]
    with hung_jobs.running(mpi, RANKS, *command, "hang"):
        live = hung_jobs.wait_for_report(lambda result: result["deadlock"] and functions == [
            row["function"] for row in result["last_calls"]])
    dead = hung_jobs.wait_for_report(lambda result: not result["run"]["running"])
    text = default_text(hung_jobs.FOLDER)
    for result in live, dead:
        assert result["deadlock"] == [0, 1]
        assert list(map(place_in, result["last_calls"])) == list(map(application.place, marks))
        for mark in marks:
            application.assert_named(mark, " ".join(result["diagnosis"]))
        assert_fits_the_user(result, text)
    assert " ".join(dead["diagnosis"][0].split()) in text
