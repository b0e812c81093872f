"""Each wait state, on a trace whose times make the answer plain."""
import _otf2 as otf2
import pytest

from analysis.figures import pick, waits
from harness import product
from harness.synthetic import Trace, UNDEFINED


def waits_of(trace, *options):
    return waits(product.report(trace.write(), *options))


def test_a_multiple_wait_takes_its_latest_message_and_hides_a_late_receiver():
    trace = Trace(4)
    requests = [trace[0].irecv(0, 0, 1), trace[0].irecv(0, 0, 2), trace[0].isend(0, 0, 3)]
    trace[0].wait(1, 9, *requests)
    trace[1].send(3, 3, 0)
    trace[2].send(5, 5, 0)
    trace[3].recv(8, 9, 0)
    assert waits_of(trace) == {("late_sender", 0): 4}


def test_a_receiver_is_late_only_if_the_send_is_still_going():
    trace = Trace(2)
    trace[0].send(0, 1, 1)
    trace[0].send(2, 7, 1)
    trace[1].recv(3, 4, 0)
    trace[1].wait(8, 9, trace[1].irecv(6, 6.5, 0))
    assert waits_of(trace) == {("late_receiver", 0): 4}


def test_receives_match_in_the_order_of_posting():
    trace = Trace(2)
    first, second = trace[0].irecv(0, 0, 1), trace[0].irecv(0, 0, 1)
    trace[0].wait(1, 7, second)
    trace[0].wait(7, 8, first)
    trace[1].send(2, 2, 0)
    trace[1].send(6, 6, 0)
    assert waits_of(trace) == {("late_sender", 0): 5, ("wrong_order", 0): 5}


def test_a_cancelled_request_matches_nothing():
    trace = Trace(2)
    _, request = trace[0].isend(0, 0, 1)
    trace[0].wait(0, 0, ("MpiRequestCancelled", request))
    trace[0].send(4, 4, 1)
    trace[1].recv(1, 5, 0)
    report = product.report(trace.write())
    assert waits(report) == {("late_sender", 1): 3}
    assert pick(report["matrix"], "messages") == [(1,)]


@pytest.mark.parametrize("name, root, expected", [
    ("MPI_Barrier", None, {("wait_at_barrier", 0): 4, ("wait_at_barrier", 2): 2}),
    ("MPI_Allgatherv", None, {("wait_at_nxn", 0): 4, ("wait_at_nxn", 2): 2}),
    ("MPI_Alltoallv", None, {("wait_at_alltoallv", 0): 4, ("wait_at_alltoallv", 2): 2}),
    ("MPI_Comm_dup", None, {("wait_at_comm_create", 0): 4, ("wait_at_comm_create", 2): 2}),
    ("MPI_Scatter", 2, {("late_broadcast", 0): 2}),
    ("MPI_Gather", 0, {("early_reduce", 0): 4}),
    ("MPI_Exscan", None, {("early_scan", 2): 2}),
])
def test_collectives(name, root, expected):
    trace = Trace(3)
    for rank, enter in enumerate([1, 5, 3]):
        trace[rank].collective(name, enter, 6, root)
    assert waits_of(trace) == expected


def meet(thread, name, enter, leave, **options):
    if name.startswith("MPI_I"):
        thread.wait(enter, leave, thread.icollective(name, enter, enter, **options))
    else:
        thread.collective(name, enter, leave, **options)


@pytest.mark.parametrize("nonblocking", [False, True])
@pytest.mark.parametrize("name, root, pattern", [
    ("Gatherv", 0, "early_reduce"), ("Scatterv", 1, "late_broadcast"),
    ("Allgatherv", None, "wait_at_nxn"), ("Alltoallv", None, "wait_at_alltoallv"),
    ("Alltoallw", None, "wait_at_alltoallv")])
def test_nobody_waits_for_a_rank_that_gives_nothing_and_comes_later(name, root, pattern,
                                                                    nonblocking):
    trace = Trace(3)
    name = f"MPI_I{name.lower()}" if nonblocking else f"MPI_{name}"
    meet(trace[0], name, 1, 4.5, root=root, sent=0, received=8)
    meet(trace[1], name, 4, 4.5, root=root, sent=8, received=0)
    meet(trace[2], name, 6, 6.5, root=root, sent=0, received=0)
    assert pick(product.report(trace.write())["waits"], "pattern", "rank", "seconds",
                "longest_waits_for") == [
        ("wait_at_nonblocking" if nonblocking else pattern, 0, 3, 1)]


def test_a_nonblocking_gatherv_that_lasts_until_an_empty_rank_comes_has_waited_for_it():
    trace = Trace(3)
    meet(trace[0], "MPI_Igatherv", 1, 6.5, root=0, sent=0, received=8)
    meet(trace[1], "MPI_Igatherv", 4, 4.5, root=0, sent=8, received=0)
    meet(trace[2], "MPI_Igatherv", 6, 6.5, root=0, sent=0, received=0)
    assert pick(product.report(trace.write())["waits"], "rank", "seconds",
                "longest_waits_for") == [(0, 5, 2)]


def test_an_empty_rank_can_wait_in_a_nonblocking_scatterv():
    trace = Trace(2)
    meet(trace[0], "MPI_Iscatterv", 1, 4.5, root=1, sent=0, received=0)
    meet(trace[1], "MPI_Iscatterv", 4, 4.5, root=1, sent=8, received=8)
    assert waits_of(trace) == {("wait_at_nonblocking", 0): 3}


@pytest.mark.parametrize("name, root", [("MPI_Scatterv", 1), ("MPI_Reduce_scatter", None)])
def test_a_rank_that_gets_nothing_and_leaves_early_has_not_waited(name, root):
    trace = Trace(2)
    trace[0].collective(name, 1, 2, root, sent=0 if root else 8, received=0)
    trace[1].collective(name, 4, 4.5, root, sent=8, received=16)
    assert waits_of(trace) == {}


def test_a_gatherv_still_waits_in_a_trace_without_sizes():
    trace = Trace(2)
    trace[0].collective("MPI_Gatherv", 1, 4.5, 0, sent=0, received=0)
    trace[1].collective("MPI_Gatherv", 4, 4.5, 0, sent=0, received=0)
    assert waits_of(trace) == {("early_reduce", 0): 3}


def test_an_empty_broadcast_waits_only_if_it_lasts_until_the_root_comes():
    trace = Trace(3)
    trace[0].collective("MPI_Bcast", 4, 4.5, 0, sent=0, received=0)
    trace[1].collective("MPI_Bcast", 1, 2, 0, sent=0, received=0)
    trace[2].collective("MPI_Bcast", 1, 4.5, 0, sent=0, received=0)
    assert waits_of(trace) == {("late_broadcast", 2): 3}


def test_on_an_intercommunicator_a_rank_waits_for_the_other_side():
    trace = Trace(4)
    comm = trace.comm([3, 0], remote=[2, 1])
    for rank, enter in enumerate([1, 2, 4, 8]):
        trace[rank].collective("MPI_Barrier", enter, 9, comm=comm)
        trace[rank].collective("MPI_Bcast", 13 if rank == 1 else 10, 14, root=1, comm=comm)
    assert waits_of(trace) == {
        ("wait_at_barrier", 0): 3, ("wait_at_barrier", 1): 6, ("wait_at_barrier", 2): 4,
        ("late_broadcast", 0): 3, ("late_broadcast", 3): 3}


def test_a_nonblocking_collective_waits_where_it_completes():
    trace = Trace(2)
    for rank, post in enumerate([0, 5]):
        request = trace[rank].icollective("MPI_Iallreduce", post, post)
        trace[rank].wait(post + 2, 8, request)
    assert waits_of(trace) == {("wait_at_nonblocking", 0): 3}


def test_failed_polls_wait_until_the_message_is_sent():
    trace = Trace(2)
    request = trace[0].irecv(0, 0, 1)
    trace[0].call("MPI_Test", 1, 3, calls=1000)
    trace[0].call("MPI_Test", 4, 7, calls=500)
    trace[0].wait(7, 8, request, name="MPI_Test")
    trace[1].send(6, 6, 0)
    report = product.report(trace.write())
    assert waits(report) == {("wait_in_polling", 0): 4}
    assert ("MPI_Test", 1501) in pick(report["functions"], "name", "calls")


@pytest.mark.parametrize("probe, pattern", [("MPI_Probe", "wait_in_probe"),
                                            ("MPI_Iprobe", "wait_in_polling")])
def test_a_probe_does_the_waiting_for_its_receive(probe, pattern):
    trace = Trace(2)
    trace[0].call(probe, 1, 5)
    trace[0].call("MPI_Get_count", 5, 6)
    trace[0].recv(6, 7, 1)
    trace[1].send(4, 4, 0)
    assert waits_of(trace) == {(pattern, 0): 3}


def test_one_sided_synchronisation():
    trace = Trace(2)
    window, level = trace.window(), otf2.RMA_SYNC_LEVEL_PROCESS

    def collective(name, operation, enters, leave):
        for rank, enter in enumerate(enters):
            trace[rank].call(name, enter, leave, [("RmaCollectiveBegin",)],
                             [("RmaCollectiveEnd", operation, level, window, UNDEFINED, 0, 0)])

    def epoch(rank, name, enter, leave):
        trace[rank].call(name, enter, leave, (),
                         [("RmaGroupSync", level, window, trace.group([1 - rank]))])

    collective("MPI_Win_create", otf2.COLLECTIVE_OP_CREATE_HANDLE, [0, 1], 2)
    collective("MPI_Win_fence", otf2.COLLECTIVE_OP_BARRIER, [4, 2], 5)
    epoch(0, "MPI_Win_start", 5, 9)
    epoch(1, "MPI_Win_post", 8, 9)
    trace[0].call("MPI_Put", 9, 10, [("RmaPut", window, 1, 64, 0)])
    epoch(0, "MPI_Win_complete", 14, 15)
    epoch(1, "MPI_Win_wait", 10, 15)
    collective("MPI_Win_free", otf2.COLLECTIVE_OP_DESTROY_HANDLE, [15, 20], 21)
    report = product.report(trace.write())
    assert waits(report) == {("wait_at_create", 0): 1, ("wait_at_fence", 1): 2, ("late_post", 0): 3,
                             ("early_wait", 1): 4, ("wait_at_free", 0): 5}
    assert pick(report["one_sided"], "puts", "bytes_sent") == [(1, 64)]
    assert report["matrix"] == []


def test_a_window_counts_waiting_for_a_partner_beyond_it():
    trace = Trace(3)
    trace[0].recv(1, 2, 1)
    trace[1].send(1, 1, 0)
    trace[0].recv(2, 9, 1)
    trace[1].send(8, 8, 0)
    for rank, enter in enumerate([9, 9, 4]):
        trace[rank].collective("MPI_Barrier", enter, 10)
    assert waits_of(trace, "--from", 3, "--to", 6) == {("late_sender", 0): 3,
                                                       ("wait_at_barrier", 2): 2}


def test_a_window_that_cuts_a_call_knows_whether_its_partner_came_before_it_returned():
    trace = Trace(4)
    pair = trace.comm([2, 3])
    trace[0].send(1, 9, 1, size=8)
    trace[1].recv(8, 9, 0)
    trace[2].send(1, 7, 1, size=1 << 20)
    trace[1].recv(9, 10, 2)
    trace[3].collective("MPI_Alltoallv", 1, 7, comm=pair)
    trace[2].collective("MPI_Alltoallv", 8, 9, comm=pair)
    assert waits_of(trace, "--from", 3, "--to", 6) == {("late_receiver", 0): 3}


def test_a_window_counts_waiting_for_a_root_that_is_a_collective_behind():
    trace = Trace(2)
    trace[1].collective("MPI_Reduce", 1, 1, root=0)
    trace[1].collective("MPI_Bcast", 2, 9, root=0)
    trace[0].collective("MPI_Reduce", 7, 8, root=0)
    trace[0].collective("MPI_Bcast", 8, 9, root=0)
    assert waits_of(trace, "--to", 6) == {("late_broadcast", 1): 4}


def test_the_bytes_of_cut_calls_count_in_the_window_in_which_they_begin():
    trace = Trace(2)
    trace[0].send(1, 4, 1, size=100)
    trace[1].recv(2, 4, 0, size=100)
    for thread in trace.threads:
        thread.collective("MPI_Allreduce", 5, 7, sent=10)
    trace = trace.write()
    windows = [product.report(trace, "--from", begin, "--to", begin + 3) for begin in (0, 3, 6)]
    assert [dict(pick(window["functions"], "name", "bytes")) for window in windows] == [
        {"MPI_Send": 100, "MPI_Recv": 100}, {"MPI_Send": 0, "MPI_Recv": 0, "MPI_Allreduce": 20},
        {"MPI_Allreduce": 0}]
    assert pick(windows[2]["collectives"], "calls", "bytes_sent") == [(2, 0)]


@pytest.mark.parametrize("window, seconds", [((2, 6), 4), ((2, 8.5), 6), ((2, 10), 6)])
def test_a_window_counts_the_waiting_of_probes_and_polling_loops(window, seconds):
    """All three messages are sent at 8 s, and received at 9 s."""
    trace = Trace(4)
    trace[0].call("MPI_Probe", 1, 9)
    trace[0].recv(9, 9, 3)
    trace[1].call("MPI_Mprobe", 1, 9, [("MpiIrecvRequest", 77)])
    trace[1].wait(9, 9, ("MpiIrecv", *trace[1].envelope(3, 0, 0, 8), 77), name="MPI_Mrecv")
    request = trace[2].irecv(0, 0, 3)
    for second in range(1, 9):
        trace[2].call("MPI_Test", second, second + 1)
    trace[2].wait(9, 9, request, name="MPI_Test")
    for rank in range(3):
        trace[3].send(8, 8, rank)
    assert waits_of(trace, "--from", window[0], "--to", window[1]) == {
        ("wait_in_probe", 0): seconds, ("wait_in_probe", 1): seconds,
        ("wait_in_polling", 2): seconds}


def test_a_late_sender_before_the_window_hides_a_late_receiver_in_it():
    trace = Trace(3)
    trace[0].wait(1, 9, trace[0].irecv(0, 0, 1), trace[0].isend(0, 0, 2))
    trace[1].send(3, 3, 0)
    trace[2].recv(8, 9, 0)
    assert waits_of(trace, "--from", 5) == {}
