"""Waiting for a late rank in collective MPI-IO is a wait state, and no I/O."""
import _otf2 as otf2
import pytest
from pytest import approx

from harness import checks
from harness.synthetic import WORLD, Trace

MIB = 1 << 20


def finish(trace, end):
    for thread in trace.threads:
        thread.finalize(end, end)
    return trace.write()


def started(ranks=2):
    trace = Trace(ranks)
    for thread in trace.threads:
        thread.init(0, 0)
    return trace


def waiting(result):
    return [row["wait_seconds"] for row in result["ranks"]]


def straggler():
    """In each of two steps rank 0 computes for 0.95 s and rank 1 for 0.15 s. Then both write."""
    trace = started()
    for step in range(2):
        for thread, work in zip(trace.threads, (0.95, 0.15)):
            thread.io("MPI_File_write_at_all", step + work, step + 1, "a.dat", MIB, site="a.c:7")
    return finish(trace, 2)


def test_a_late_rank_is_imbalance_and_no_part_of_the_bandwidth(report):
    result = report.json(trace := straggler())
    assert [(row["kind"], row["ranks"]) for row in result["findings"]] == [("load_imbalance", [0])]
    assert "wait for it in MPI_File_write_at_all at a.c:7" in result["findings"][0]["text"]
    assert [(row["wait_seconds"], row["io_seconds"], row["delay_cost_seconds"])
            for row in result["ranks"]] == [approx((0, 0.1, 1.6)), approx((1.6, 0.1, 0))]
    assert result["run"]["ideal_seconds"] == approx(2)
    assert result["files"][0]["bytes_per_second"] == approx(4 * MIB / 0.1)
    assert report.json(trace, "--section", "files")["files"] == result["files"]
    assert [row["pattern"] for row in report.csv(trace, "waits")] == ["wait_at_file"]


@pytest.mark.parametrize("window, waited, io", [
    (("--to", "0.5"), 0.35, 0), (("--from", "0.5"), 1.25, 0.2),
    (("--from", "1.2", "--to", "1.4"), 0.2, 0)])
def test_a_window_keeps_the_calls_matched(report, window, waited, io):
    result = report.json(straggler(), *window)
    assert waiting(result) == approx([0, waited])
    assert result["files"][0]["seconds"] == approx(io)


@pytest.mark.parametrize("name, leave, waited", [
    ("MPI_File_write_all", 0.3, 0), ("MPI_File_write_all", 1, 0.7), ("MPI_File_write", 1, 0)])
def test_only_a_collective_call_that_outlasts_the_late_rank_waits(report, name, leave, waited):
    trace = started()
    trace[0].io(name, 0.8, 1, "a.dat", MIB)
    trace[1].io(name, 0.1, leave, "a.dat", MIB)
    assert waiting(report.json(finish(trace, 1))) == approx([0, waited])


def test_each_file_has_an_order_of_its_own(report):
    trace = started()
    trace[0].io("MPI_File_write_all", 0.1, 0.2, "a.dat", MIB)
    trace[1].io("MPI_File_write_all", 0, 0.3, "b.dat", MIB)
    trace[1].io("MPI_File_write_all", 0.3, 0.4, "a.dat", MIB)
    trace[0].io("MPI_File_write_all", 0.5, 0.6, "b.dat", MIB)
    assert waiting(report.json(finish(trace, 1))) == [0, 0]


@pytest.mark.parametrize("post, complete", [
    ("MPI_File_iwrite_all", "MPI_Wait"), ("MPI_File_write_all_begin", "MPI_File_write_all_end")])
@pytest.mark.parametrize("returns", [0.1, 0.85])
def test_split_and_nonblocking_calls_wait_in_either_half(report, post, complete, returns):
    trace = started()
    file = trace.file("a.dat")
    flags = otf2.IoOperationFlag(otf2.IO_OPERATION_FLAG_COLLECTIVE.value
                                 | otf2.IO_OPERATION_FLAG_NON_BLOCKING.value)
    for thread, enter, leave in (trace[0], 0.8, 0.8), (trace[1], 0.1, returns):
        thread.call(post, enter, leave,
                    [("IoOperationBegin", file, otf2.IO_OPERATION_MODE_WRITE, flags, MIB, 1)])
        thread.call(complete, leave, 0.9, (), [("IoOperationComplete", file, MIB, 1)])
    result = report.json(finish(trace, 1))
    assert waiting(result)[1] == approx(0.7)
    assert result["files"][0]["bytes_per_second"] == approx(2 * MIB / 0.1)


@pytest.mark.parametrize("ranks, with_message", [(1, False), (2, False), (2, True)])
def test_the_wait_for_nonblocking_io_is_io(report, ranks, with_message):
    """But a call that completes a message too may have taken its time for either."""
    trace = started(ranks)
    file = trace.file("a.dat")
    for thread in trace.threads:
        for step in range(2):
            done = [("IoOperationComplete", file, MIB, step)]
            thread.call("MPI_File_iwrite", step + 0.1, step + 0.1, [(
                "IoOperationBegin", file, otf2.IO_OPERATION_MODE_WRITE,
                otf2.IO_OPERATION_FLAG_NON_BLOCKING, MIB, step)], site="a.c:5")
            if with_message:
                thread.call("MPI_Irecv", step + 0.1, step + 0.1, (), [("MpiIrecvRequest", step)])
                thread.send(step + 0.1, step + 0.1, 1 - thread.rank, size=MIB, tag=0)
                done.append(("MpiIrecv", 1 - thread.rank, WORLD, 0, MIB, step))
            thread.call("MPI_Waitall", step + 0.1, step + 1, (), done, site="a.c:6")
    result = report.json(finish(trace, 2))
    (finding,) = result["findings"]
    assert (finding["kind"], finding["seconds"], finding["line"]) == (
        "transfer" if with_message else "slow_io", approx(1.8), 6)
    assert result["run"]["ideal_seconds"] == approx(0.2 if with_message else 2)


@pytest.mark.only_once
def test_every_kind_of_collective_call_in_a_real_run(mpi, report):
    """Rank 0 is 40 ms late for each. The program says how long each took on rank 1."""
    job = mpi.trace(2, mpi.compile("tests/report/programs/causes.c"), "io")
    checks.audit(job.anchor)
    took = {int(line): float(seconds) for line, seconds in map(str.split, job.stdout.splitlines())}
    waited = dict.fromkeys(took, 0.0)
    for row in report.csv(job.anchor, "wait_sites"):
        if row["pattern"] == "wait_at_file" and row["longest_waits_for"] == "0":
            waited[int(row["line"])] += float(row["longest_seconds"])
    assert len(took) == 9 and all(waited[line] <= took[line] + 1e-3 for line in took)
    # A busy machine can make rank 1 late too, or hold it up in a call that does not synchronise.
    slow = [line for line in took if took[line] > 0.03]
    assert len([line for line in slow if waited[line] > 0.015]) >= max(4, len(slow) - 2)
