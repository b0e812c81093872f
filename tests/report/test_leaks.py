"""A job that leaks MPI's objects is told where it made them."""
from functools import partial

import _otf2 as otf2
import pytest

from harness import mpis
from harness.synthetic import Trace

SOURCE = "tests/report/programs/causes.c"


def leaks(result):
    return [finding for finding in result["findings"] if finding["kind"] == "leak"]


def run(mpi, report, *arguments, ranks=1):
    job = mpi.trace(ranks, mpi.compile(SOURCE), *arguments, status=None)
    return report.json(job.folder)


@pytest.mark.only_once
@pytest.mark.parametrize("end", ["return", "error"])
def test_communicators_in_a_real_job(mpi, report, line_of, end):
    """MPICH runs out. Open MPI has 65,536 and takes long over them, so there the call is wrong.
    That is no death of the leak."""
    result = run(mpi, report, "communicators", 2500, end)
    line = line_of(SOURCE, "leaks a communicator")
    (finding,) = leaks(result)
    assert finding["line"] == line and "MPI_Comm_free" in finding["text"]
    assert not any("network" in row["text"] for row in result["findings"])
    ran_out = "2,500 communicators" not in finding["text"]
    assert ("never freed" in " ".join(result["diagnosis"])) == (ran_out and end == "error")
    if ran_out and end == "error":
        assert f"made in MPI_Comm_dup at causes.c:{line}." in result["diagnosis"][0]
    if mpi.name == "openmpi":
        assert "2,500 communicators" in finding["text"]


@pytest.mark.only_once
@pytest.mark.parametrize("what, count, mark", [
    ("requests", 100_000, "leaks a request"), ("datatypes", 10_000, "leaks a datatype")])
def test_other_objects_in_a_real_job(mpi, report, line_of, what, count, mark):
    result = run(mpi, report, what, count, "crash")
    (finding,) = leaks(result)
    assert finding["line"] == line_of(SOURCE, mark) and f"{count:,} {what}" in finding["text"]
    assert "never freed" not in " ".join(result["diagnosis"])


@pytest.mark.only_once
def test_a_job_that_uses_up_the_last_request(report, line_of):
    """Unlike MPI_Irecv, MPI_Send_init also gets the few that MPICH has beyond a power of two."""
    first = run(mpis.of_the_system("mpich"), report, "persistent", 300_000, "crash")["diagnosis"][0]
    assert "MPI most likely had no more" in first
    assert f"made in MPI_Send_init at causes.c:{line_of(SOURCE, 'is never freed')}." in first


@pytest.mark.only_once
def test_a_job_that_dies_with_a_few_open_is_not_blamed(any_mpi, report):
    result = run(any_mpi, report, "communicators", 50, "error")
    assert result["diagnosis"] and "freed" not in " ".join(result["diagnosis"])
    assert leaks(result) == []


def ending(fill, last=None):
    """One rank, whose calls take no time. It dies in the function `last`, or finishes."""
    trace = Trace(1)
    trace[0].init(0, 0)
    fill(trace, trace[0])
    if last:
        trace.property("end", "killed", 0)
        trace[0].call(last, 1, 1, site="a.c:20", unfinished=1)
    else:
        trace[0].finalize(1, 1)
    return trace.write()


def windows(trace, thread, time=0.9, count=2040):
    for _ in range(count):
        thread.call("MPI_Win_create", time, time, [("RmaWinCreate", trace.window())], site="a.c:5")


def files(trace, thread):
    for i in range(2040):
        file = trace.file(f"{i}.dat")
        thread.call("MPI_File_open", 0.9, 0.9, [(
            "IoCreateHandle", file, otf2.IO_ACCESS_MODE_READ_ONLY, otf2.IO_CREATION_FLAG_NONE,
            otf2.IO_STATUS_FLAG_NONE)], site=f"a.c:{5 + i % 2}")
        if i % 2:
            thread.call("MPI_File_close", 0.9, 0.9, [("IoDestroyHandle", file)])


@pytest.mark.parametrize("fill, last, words", [
    (windows, "MPI_Comm_split", "2,040 windows"), (files, "MPI_File_open", "1,020 files"),
    (windows, "MPI_Barrier", None), (partial(windows, count=600), "MPI_Comm_split", None)])
def test_only_a_call_that_needs_one_more_dies_of_a_leak(report, fill, last, words):
    result = report.json(ending(fill, last))
    assert [finding["line"] for finding in leaks(result)] == [5]
    assert (f"with {words} that" if words else "No deadlock shows") in result["diagnosis"][0]


@pytest.mark.parametrize("other_line", [1, 9])
def test_the_line_is_right_whichever_others_come_first(report, other_line):
    def fill(trace, thread):
        for name in "MPI_Wtick", "MPI_Comm_rank", "MPI_Type_size":
            thread.call(name, 0.1, 0.1, site=f"a.c:{other_line}")
        windows(trace, thread, count=600)
        thread.call("MPI_Comm_size", 0.95, 0.95, site=f"a.c:{10 - other_line}")
    assert [finding["line"] for finding in leaks(report.json(ending(fill)))] == [5]


def test_what_a_program_sets_up_at_its_start_is_no_leak(report):
    assert leaks(report.json(ending(lambda trace, thread: windows(trace, thread, 0.1)))) == []


def test_of_counted_objects_the_trace_cannot_tell_which_were_freed(report):
    def fill(trace, thread):
        for _ in range(10_000):
            thread.call("MPI_Group_incl", 0.9, 0.9, site="a.c:5")
            thread.call("MPI_Comm_group", 0.9, 0.9, site="a.c:6")
            thread.call("MPI_Group_free", 0.9, 0.9)
    (finding,) = leaks(report.json(ending(fill)))
    assert "10,000 groups" in finding["text"]
    assert "a.c:5 or in MPI_Comm_group at a.c:6: the trace does not say" in finding["text"]
