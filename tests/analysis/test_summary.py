"""Balance, calls, traffic, I/O and loose ends."""
from pytest import approx

from analysis.figures import column, pick, waits
from harness import checks, product
from harness.openmp import NO_OPENMP
from harness.synthetic import SELF, Trace


def test_balance_covers_the_run_between_init_and_finalize():
    trace = Trace(2)
    for rank, arrival in enumerate([8, 4]):
        trace[rank].init(0, 2)
        trace[rank].collective("MPI_Barrier", arrival, 10)
        trace[rank].finalize(10, 13)
    report = product.report(trace.write())
    assert report["run"]["seconds"] == 8
    assert pick(report["ranks"], "compute_seconds", "mpi_seconds", "wait_seconds") == [
        (6, 2, 0), (2, 6, 4)]
    assert report["efficiency"] == approx({
        "parallel": 0.5, "load_balance": 2 / 3,
        "communication": 0.75, "serialization": 1, "transfer": 0.75, **NO_OPENMP})
    assert ("MPI_Finalize", 6) in pick(report["functions"], "name", "seconds")
    assert column(report["over_time"], "parallel") == approx([1] * 5 + [0.5] * 10 + [0] * 5)


def test_the_matrix_is_in_world_ranks_and_split_by_host():
    trace = Trace(4, ["a", "a", "b", "b"])
    messages = [(3, 2, 1, trace.comm([3, 2])), (1, 1, 0, SELF),
                (0, 3, 2 ** 33, trace.comm([1, 0], remote=[2, 3]))]
    for time, (sender, receiver, size, comm) in enumerate(messages):
        trace[sender].send(time, time, receiver, size, comm=comm)
        trace[receiver].recv(time, time + 1, sender, size, comm=comm)
    report = product.report(trace.write())
    assert checks.matrix(report) == {(3, 2): (1, 1), (1, 1): (1, 0), (0, 3): (1, 2 ** 33)}
    assert pick(report["hosts"], "bytes_within", "bytes_out", "bytes_in") == [
        (0, 2 ** 33, 0), (1, 0, 2 ** 33)]
    assert column(report["sizes"], "min_bytes") == [0, 1, 2 ** 33]
    assert report["never_received"] == []


def test_a_nested_call_is_counted_once_and_its_time_too():
    trace = Trace(1)
    trace[0].enter(0, "MPI_Comm_free")
    trace[0].call("MPI_Comm_rank", 1, 3)
    trace[0].leave(7, "MPI_Comm_free")
    report = product.report(trace.write())
    assert pick(report["functions"], "name", "calls", "seconds") == [
        ("MPI_Comm_free", 1, 5), ("MPI_Comm_rank", 1, 2)]
    assert report["ranks"][0]["mpi_seconds"] == 7


def test_threads_complete_each_other_s_requests_and_the_busiest_stands_for_the_rank():
    trace = Trace(2)
    main, helper = trace[0], trace.thread(0)
    reused = main.irecv(0, 1, 1)
    helper.wait(1, 5, reused)
    helper.call("MPI_Irecv", 5, 6, (), [("MpiIrecvRequest", reused[-1])])
    main.wait(8, 10, reused)
    trace[1].send(4, 4, 0)
    trace[1].send(9, 9, 0)
    report = product.report(trace.write())
    assert pick(report["ranks"], "mpi_seconds", "wait_seconds") == [(5, 3), (0, 0)]
    assert ("MPI_Waitall", 4) in pick(report["functions"], "name", "wait_seconds")
    assert report["never_completed"] == report["never_received"] == []


def test_bandwidth_is_over_the_busiest_rank_s_time():
    trace = Trace(2)
    trace[0].io("MPI_File_write", 0, 4, "out.dat", 300)
    trace[1].io("MPI_File_read", 0, 1, "out.dat", 100)
    report = product.report(trace.write())
    assert pick(report["files"], "name", "bytes_written", "bytes_read", "seconds",
                "bytes_per_second") == [("out.dat", 300, 100, 5, 100)]
    assert report["efficiency"]["transfer"] == 1


def test_loose_ends_have_their_sites():
    trace = Trace(2)
    for time in range(3):
        trace[0].send(time, time, 1, site="lost.c:7")
    trace[1].recv(0, 1, 0)
    trace[1].irecv(2, 3, 0, site="open.c:9")
    report = product.report(trace.write())
    assert pick(report["never_received"], "file", "line", "count") == [("lost.c", 7, 2)]
    assert pick(report["never_completed"], "file", "line", "count") == [("open.c", 9, 1)]


def test_the_clock_figures_and_the_tracer_s_share():
    trace = Trace(1)
    trace[0].call("MPI_Test", 0, 1, calls=10 ** 6)
    trace[0].record(2, "BufferFlush", 3 * 10 ** 9)
    trace[0].call("MPI_Test", 9, 10, calls=10 ** 6)
    for name, value in ("complete", "true"), ("call_cost_ns", 500), ("shifted_events", 3):
        trace.property(name, value)
    run = product.report(trace.write())["run"]
    assert run["tracer_share"] == approx(0.2)
    assert (run["shifted_events"], run["clock_uncertainty_seconds"]) == (3, None)


def test_a_pause_is_neither_computation_nor_mpi():
    trace = Trace(1)
    trace[0].init(0, 1)
    trace[0].record(3, "MeasurementOnOff", 2)
    trace[0].record(8, "MeasurementOnOff", 1)
    trace[0].call("MPI_Comm_rank", 8, 10)
    trace[0].finalize(10, 11)
    report = product.report(trace.write())
    assert pick(report["ranks"], "compute_seconds", "mpi_seconds") == [(2, 2)]
    assert report["efficiency"]["parallel"] == 0.5


def test_messages_that_wait_for_each_other_in_a_circle_end_the_analysis():
    trace = Trace(2)
    for rank in range(2):
        trace[rank].recv(0, 5, 1 - rank)
        trace[rank].send(5, 5, 1 - rank)
        trace[rank].recv(6, 7, 1 - rank, tag=9)
    report = product.report(trace.write())
    assert waits(report) == {("late_sender", 0): 5, ("late_sender", 1): 5}
    assert report["critical_path"]["seconds"] == 7
    assert any("no recorded send" in warning for warning in report["warnings"])
