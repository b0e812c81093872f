"""The explanation of unfinished runs, on traces that are built to the case."""
import random

import _otf2 as otf2
import pytest

from harness.bounded import bounded
from harness.synthetic import UNDEFINED, WORLD, Trace, operation

END = 9


def unfinished(ranks, ends=None):
    trace = Trace(ranks)
    trace.property("complete", "false")
    for rank in range(ranks):
        trace[rank].init(0, 1)
        trace.property("end", (ends or {}).get(rank, "killed"), rank)
    return trace


def in_receive(thread, source, tag=0, comm=WORLD):
    thread.call("MPI_Recv", 3, END, site="a.c:1", unfinished=1, comm=comm, tag=tag,
                source=UNDEFINED if source is None else source)


def in_collective(thread, name, comm=WORLD, root=UNDEFINED, kind=None):
    thread.call(name, 3, END, site="a.c:2", unfinished=1, comm=comm, root=root,
                operation=operation(kind or name).value)


def in_wait(thread, name, sources, sends=()):
    requests = [thread.irecv(2, 2, 0)[-1] for _ in sources]
    thread.enter(3, name, site="a.c:3")
    for request, source in zip(requests, sources):
        thread.record(3, "MpiRequestTest", request, comm=WORLD, tag=0,
                      source=UNDEFINED if source is None else source)
    for _, request in sends:
        thread.record(3, "MpiRequestTest", request)
    thread.leave(END, name, unfinished=1)


def waits(result):
    return [row["waits_for"] for row in result["last_calls"]]


@pytest.mark.parametrize("name, cycle", [("MPI_Waitall", [0, 1]), ("MPI_Waitany", [])])
def test_any_of_is_no_deadlock_while_one_partner_can_act(report, name, cycle):
    trace = unfinished(3)
    in_wait(trace[0], name, [1, 2])
    in_receive(trace[1], 0)
    result = report.json(trace.write())
    assert (waits(result), result["deadlock"]) == ([[1, 2], [0], []], cycle)


def test_wildcards_deadlock_once_the_others_have_finished(report):
    trace = unfinished(3, {2: "finalized"})
    in_receive(trace[0], None)
    in_receive(trace[1], None)
    trace[2].finalize(2, 3)
    result = report.json(trace.write())
    assert (waits(result), result["deadlock"]) == ([[1, 2], [0, 2], []], [0, 1])
    assert result["last_calls"][0]["any_of"]


def test_a_message_on_its_way_is_no_deadlock(report):
    trace = unfinished(2)
    trace[0].send(3, END, to=1, size=1 << 30, unfinished=1)
    in_receive(trace[1], 0)
    result = report.json(trace.write())
    assert (waits(result), result["deadlock"]) == ([[], []], [])
    assert result["diagnosis"][0].startswith("No deadlock")


@pytest.mark.parametrize("before, usual", [(5.5, True), (0.1, False), (None, False)])
def test_a_wait_as_long_as_those_before_it_is_no_hang(report, before, usual):
    trace = unfinished(2)
    if before:
        trace[0].recv(2, 2 + before, source=1, site="a.c:1")
        trace[1].send(2 + before, 2 + before, to=0)
    trace[0].call("MPI_Recv", 8, 14, site="a.c:1", unfinished=1, comm=WORLD, tag=0, source=1)
    first, second, *_ = report.json(trace.write())["diagnosis"]
    if usual:
        assert first.startswith("No deadlock shows: the job was ended from outside")
        assert second.startswith("Rank 1 had not yet arrived")
    else:
        assert first.startswith("Rank 1 never arrived")


@pytest.mark.parametrize("size, awaited", [(8, [1]), (1 << 20, [1, 2])])
def test_a_small_send_is_not_what_a_wait_hangs_on(report, size, awaited):
    trace = unfinished(3)
    in_wait(trace[0], "MPI_Waitall", [1], [trace[0].isend(2, 2, to=2, size=size)])
    assert waits(report.json(trace.write()))[0] == awaited


@pytest.mark.parametrize("since, cycle", [(END - 0.001, []), (2, [0, 1])])
def test_small_sends_deadlock_only_once_they_have_lasted(report, since, cycle):
    trace = unfinished(2)
    for rank in (0, 1):
        trace[rank].send(since, END, to=1 - rank, size=8, unfinished=1)
    assert report.json(trace.write())["deadlock"] == cycle


def test_one_message_serves_only_one_of_two_receives(report):
    trace = unfinished(2)
    trace[1].send(2, 2, to=0)
    in_wait(trace[0], "MPI_Waitall", [1, 1])
    assert waits(report.json(trace.write())) == [[1], []]


@pytest.mark.parametrize("window", [(), ("--from", 4)])
def test_a_rank_that_has_left_a_collective_is_not_awaited(report, window):
    trace = unfinished(3)
    in_collective(trace[0], "MPI_Reduce", root=0)
    trace[1].collective("MPI_Reduce", 2, 2, root=0)
    in_receive(trace[1], 0)
    result = report.json(trace.write(), *window)
    assert (waits(result), result["deadlock"]) == ([[2], [0], []], [])


@pytest.mark.parametrize("name", ["MPI_Scan", "MPI_Exscan"])
@pytest.mark.parametrize("order, awaited, cycle", [
    ([0, 1, 2], [0], []),
    ([2, 1, 0], [2], [1, 2]),
    ([0, 2, 1], [0, 2], [1, 2]),
    ([1, 0, 2], [0, 2], [1, 2]),  # with nobody before it, only MPI's own synchronising holds it
])
def test_a_scan_waits_for_the_absent_ranks_before_it(report, name, order, awaited, cycle):
    trace = unfinished(3)
    in_collective(trace[1], name, trace.comm(order))
    in_receive(trace[2], 1)
    result = report.json(trace.write())
    assert (waits(result), result["deadlock"]) == ([[], awaited, [1]], cycle)


def test_each_rank_in_a_large_scan_waits_for_its_own_predecessors(report):
    ranks = 600
    trace = unfinished(ranks)
    for rank in range(1, ranks, 2):
        in_collective(trace[rank], "MPI_Scan")
    assert waits(report.json(trace.write())) == [
        list(range(0, rank, 2))[:256] if rank % 2 else [] for rank in range(ranks)]


def test_a_rank_that_has_left_a_fence_is_not_awaited(report):
    trace = unfinished(2)
    in_collective(trace[0], "MPI_Win_fence", kind="MPI_Barrier")
    trace[1].call("MPI_Win_fence", 2, 3, [("RmaCollectiveBegin",)], [(
        "RmaCollectiveEnd", operation("MPI_Barrier"), otf2.RMA_SYNC_LEVEL_PROCESS, trace.window(),
        UNDEFINED, 0, 0)])
    in_collective(trace[1], "MPI_Allreduce")
    result = report.json(trace.write())
    assert (waits(result), result["deadlock"]) == ([[], [0]], [])


def test_a_mismatch_shows_after_one_side_has_returned(report):
    trace = unfinished(2)
    trace[0].collective("MPI_Bcast", 2, 2, root=0, site="a.c:7")
    in_collective(trace[1], "MPI_Bcast", root=1)
    assert ("rank 1 calls MPI_Bcast at a.c:2 with root 1 where rank 0 calls MPI_Bcast at a.c:7 "
            "with root 0") in report.prose(trace.write())


def test_collectives_on_different_communicators_deadlock_in_world_ranks(report):
    trace = unfinished(4)
    in_collective(trace[1], "MPI_Barrier", trace.comm([3, 1]))
    in_collective(trace[3], "MPI_Barrier", trace.comm([1, 3, 2]))
    result = report.json(trace.write())
    assert (waits(result), result["deadlock"]) == ([[], [3], [], [1, 2]], [1, 3])


def test_a_thread_that_can_still_send_is_no_deadlock(report):
    trace = unfinished(2)
    in_receive(trace[0], 1)
    in_receive(trace[1], 0)
    trace.thread(1).call("MPI_Comm_rank", 4, 5)
    assert report.json(trace.write())["deadlock"] == []


def test_a_rank_can_wait_for_itself(report):
    trace = unfinished(2)
    in_receive(trace[1], 1)
    anchor = trace.write()
    assert report.json(anchor)["deadlock"] == [1]
    assert "rank 1 waits in MPI_Recv at a.c:1 for itself" in report.prose(anchor)


def test_a_ring_of_many_ranks_is_one_line(report):
    trace = unfinished(100)
    for rank in range(100):
        in_receive(trace[rank], (rank + 1) % 100)
    anchor = trace.write()
    assert report.json(anchor)["deadlock"] == list(range(100))
    text = report.prose(anchor)
    assert "0-99 blocked 6.00 s MPI_Recv at a.c:1 the next rank to send tag 0" in text
    assert "around 100 ranks" in text


def test_the_time_in_a_hang_gives_no_finding_but_the_time_before_does(report):
    trace = unfinished(2)
    trace[0].collective("MPI_Barrier", 1, 3)
    trace[1].collective("MPI_Barrier", 3, 3)
    in_receive(trace[0], 1)
    in_receive(trace[1], 0)
    anchor = trace.write()
    assert report.json(anchor)["findings"] == []
    assert "Give --to 3.000000" in report.prose(anchor)
    assert report.json(anchor, "--to", "3.000000")["findings"][0]["kind"] == "load_imbalance"


def test_a_finished_run_lists_its_loose_ends(report):
    trace = Trace(2)
    for thread in trace.threads:
        thread.init(0, 1)
    trace[0].send(2, 2, to=1, size=24, tag=5, site="a.c:4")
    trace[1].irecv(2, 2, source=0, site="a.c:6")
    for thread in trace.threads:
        thread.finalize(3, 4)
    anchor = trace.write()
    result = report.json(anchor)
    assert [(row["rank"], row["to"], row["tag"], row["bytes"], row["line"])
            for row in result["never_received"]] == [(0, 1, 5, 24, 4)]
    assert [(row["rank"], row["line"]) for row in result["never_completed"]] == [(1, 6)]
    assert "Never received" in report.text(anchor) and "Never completed" in report.text(anchor)


def stuck_ranks(needs):
    """By the definition: release whoever can go on, until nobody can."""
    stuck = set(needs)
    while freed := {rank for rank in stuck
                    if needs[rank][0](source not in stuck for source in needs[rank][1])}:
        stuck -= freed
    return stuck


@pytest.mark.parametrize("seed", range(12))
def test_random_wait_graphs_deadlock_exactly_when_ranks_are_stuck(report, seed):
    chance, trace, needs = random.Random(seed), unfinished(7), {}
    for rank in chance.sample(range(7), chance.randint(4, 7)):
        needs[rank] = chance.choice([all, any]), chance.sample(range(7), chance.randint(1, 2))
        in_wait(trace[rank], f"MPI_Wait{needs[rank][0].__name__}", needs[rank][1])
    cycle, stuck = report.json(trace.write())["deadlock"], stuck_ranks(needs)
    assert bool(cycle) == bool(stuck) and set(cycle) <= stuck
    assert all(after in needs[rank][1] for rank, after in zip(cycle, cycle[1:] + cycle[:1]))


def test_a_team_explains_a_hang_as_one_process_does(any_mpi, report, in_team):
    trace = unfinished(5)
    trace[4].send(2, 2, to=0)
    in_wait(trace[0], "MPI_Waitall", [4, 3])
    trace[1].collective("MPI_Bcast", 2, 2, root=1)
    in_collective(trace[2], "MPI_Barrier")
    in_collective(trace[3], "MPI_Barrier")
    anchor = trace.write()
    assert report.json(anchor)["deadlock"] == [0, 3]
    assert in_team(any_mpi, 3, "--format=json", anchor) == report.text("--format=json", anchor)


def test_a_call_whose_partner_never_came_waits_throughout(report):
    """Ranks 2 and 3 are in the two ends of one message, so their time is MPI's own."""
    trace = unfinished(5)
    in_receive(trace[0], 1)
    in_wait(trace[1], "MPI_Waitall", [None])
    trace[2].send(3, END, to=3, size=1 << 30, unfinished=1)
    in_receive(trace[3], None)
    in_collective(trace[4], "MPI_Barrier")
    result = report.json(trace.write())
    assert [row["wait_seconds"] for row in result["ranks"]] == [6, 6, 0, 0, 6]
    assert [(row["pattern"], row["rank"], row["seconds"], row["longest_waits_for"])
            for row in result["waits"]] == [("never_returned", rank, 6, None) for rank in (0, 1, 4)]


def test_a_deadlock_is_no_transfer(report):
    trace = unfinished(2)
    for rank in range(2):
        in_receive(trace[rank], 1 - rank)
    efficiency = report.json(trace.write())["efficiency"]
    assert (efficiency["parallel"], efficiency["transfer"]) == (0.25, None)


def test_a_neighbour_of_a_blocked_rank_waits_too(any_mpi, report, in_team):
    """Rank 0 lacks a message from rank 2. Rank 1 is a step ahead of it, with the same tags."""
    trace = unfinished(3)
    in_wait(trace[0], "MPI_Waitall", [1, 2], [trace[0].isend(1, 1, 1)])
    trace[1].wait(1.5, 1.5, trace[1].irecv(1, 1, 0), trace[1].isend(1, 1, 0))
    in_wait(trace[1], "MPI_Waitall", [0], [trace[1].isend(2, 2, 0)])
    in_receive(trace[2], 0)
    anchor = trace.write()
    for window, seconds in ((), 6), (("--from", 4, "--to", 6), 2):
        rows = report.json(anchor, *window)["ranks"]
        assert [row["wait_seconds"] for row in rows] == [seconds] * 3
    assert in_team(any_mpi, 3, "--format=json", anchor) == report.text("--format=json", anchor)


@pytest.mark.parametrize("window", [(), ("--from", 4, "--to", 6)])
def test_a_call_whose_message_was_sent_does_not_wait(report, window):
    """Rank 0 computes on. Rank 2 has sent a message that has arrived, and takes one from rank 0."""
    trace = unfinished(3)
    for peer in 1, 2:
        trace[0].isend(1, 1, peer, size=1 << 30)
    trace[0].recv(2, 2, 2)
    trace[0].call("MPI_Wtime", END, END)
    in_receive(trace[1], 0)
    in_wait(trace[2], "MPI_Waitall", [0], [trace[2].isend(1, 1, 0)])
    assert report.json(trace.write(), *window)["waits"] == []


@pytest.mark.parametrize("window", [("--to", 6), ("--from", 4, "--to", 6)])
def test_a_window_that_ends_in_a_deadlock_has_no_findings(report, window):
    trace = unfinished(2)
    for rank in range(2):
        in_receive(trace[rank], 1 - rank)
    anchor = trace.write()
    assert report.json(anchor, *window)["findings"] == []
    assert "No rank progresses in the window's last" in report.prose(anchor, *window)
    assert "No rank progresses" not in report.prose(anchor, "--to", 3.1)


def test_a_call_that_never_returned_stands_for_no_totalled_one(report):
    trace = unfinished(2)
    for rank in range(2):
        for step in range(10):
            trace[rank].send(1 + step / 10, 1 + step / 10, 1 - rank)
            trace[rank].recv(1 + step / 10, 1.05 + step / 10, 1 - rank, site="a.c:1")
        trace[rank].call("MPI_Wtime", 2.5, 2.5)
        in_receive(trace[rank], 1 - rank)
    result = report.json(bounded(trace, [(2.1, END)]).write())
    assert [(row["count"], row["seconds"]) for row in result["waits"]] == [(1, 6)] * 2
