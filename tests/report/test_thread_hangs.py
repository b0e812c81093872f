"""Unfinished runs with OpenMP, listeners and devices, on traces that are built to the case."""
import pytest

from harness.openmp import OPENMP, Team
from harness.synthetic import UNDEFINED, WORLD, operation
from harness.synthetic_devices import DeviceTrace

END = 9


def killed(ranks):
    trace = DeviceTrace(ranks)
    trace.property("complete", "false")
    for rank in range(ranks):
        trace[rank].init(0, 1)
        trace.property("end", "killed", rank)
        trace.property("last_seen_ns", END * 10 ** 9, rank)
    return trace


def in_receive(thread, source, since=3, site="a.c:1", tag=0):
    thread.call("MPI_Recv", since, END, site=site, unfinished=1, comm=WORLD, tag=tag, source=source)


def in_barrier(thread):
    thread.call("MPI_Barrier", 3, END, site="a.c:2", unfinished=1, comm=WORLD, root=UNDEFINED,
                operation=operation("MPI_Barrier").value)


def holds(member, place, lock):
    member.enter(2, "lock", place)
    member.thread.record(2, "ThreadAcquireLock", OPENMP, lock, 0)
    member.leave(2, "lock", place)


def waits(member, kind, place, since=3):
    member.enter(since, kind, place)
    member.leave(END, kind, place, unfinished=1)


def never_released(first, second):
    holds(first, "a.c:11", 1)
    first.end(3)
    waits(second, "lock", "a.c:12")


def taken_twice(first, second):
    holds(first, "a.c:11", 1)
    waits(first, "lock", "a.c:12")
    second.end(3)


def holders_unknown(first, second):
    """As when the locks were only totalled."""
    waits(first, "lock", "a.c:12")
    second.end(3)


def critical_in_critical(first, second):
    holds(first, "a.c:11", 1)
    waits(first, "critical", "a.c:12")
    second.end(3)


def different_barriers(first, second):
    waits(first, "barrier", "a.c:12")
    waits(second, "barrier", "a.c:13", since=4)


@pytest.mark.parametrize("plant, words", [
    (never_released, "Thread 0 holds the lock at a.c:11, and waits at the implicit barrier"),
    (taken_twice, "It holds the lock at a.c:11 itself. If that is the same lock, release it"),
    (holders_unknown, "at a.c:12. No thread works that could release it"),
    (critical_in_critical, "If the two have the same name or none, it waits for itself"),
    (different_barriers, "Thread 1 has not come, and waits at the barrier at a.c:13")])
def test_ranks_that_are_all_stuck_in_openmp_are_not_said_to_compute(report, plant, words):
    trace = killed(2)
    for rank in range(2):
        with Team(trace, rank, 2).parallel(2, END, "a.c:10", unfinished=True) as members:
            plant(*members)
    anchor = trace.write()
    result = report.json(anchor)
    (explanation,) = result["diagnosis"]
    assert words in explanation and "ranks 0-1 are alike" in explanation
    assert [(row["state"], row["waiting_threads"], row["openmp_file"], row["openmp_line"])
            for row in result["last_calls"]] == [("blocked_in_openmp", 1, "a.c", 12)] * 2
    assert result["findings"] == [] and "No rank progresses" in report.prose(anchor)


@pytest.mark.parametrize("kind, holding, words", [
    ("lock", True, "If not, take the locks"), ("ordered", False, "Thread 1 is still at work")])
def test_a_thread_that_works_may_be_what_another_waits_for(report, kind, holding, words):
    trace = killed(1)
    with Team(trace, 0, 2).parallel(2, END, "a.c:10", unfinished=True) as (first, _):
        if holding:
            holds(first, "a.c:11", 1)
        waits(first, kind, "a.c:12")
    no_cause, threads = report.json(trace.write())["diagnosis"]
    assert "No deadlock shows" in no_cause and words in threads


def test_a_short_wait_or_an_idle_worker_is_no_hang(report):
    trace = killed(2)
    with Team(trace, 0, 2).parallel(2, END, "a.c:10", unfinished=True) as members:
        for member in members:
            waits(member, "barrier", "a.c:12", since=END - 0.01)
    with Team(trace, 1, 2).parallel(2, 3, "a.c:10"):
        pass
    result = report.json(trace.write())
    assert [(row["state"], row["waiting_threads"]) for row in result["last_calls"]] == [
        ("outside_mpi", None)] * 2
    assert len(result["diagnosis"]) == 1 and "No deadlock shows" in result["diagnosis"][0]


@pytest.mark.parametrize("idle, cycle", [(True, [0, 1]), (False, [])])
def test_a_worker_that_has_used_mpi_hides_a_deadlock_only_while_it_works(report, idle, cycle):
    trace = killed(2)
    for rank in range(2):
        with Team(trace, rank, 2).parallel(2, 2.5 if idle else END, "a.c:10",
                                           unfinished=not idle) as (first, second):
            second.thread.call("MPI_Comm_size", 2.1, 2.2)
            if not idle:
                in_receive(first.thread, 1 - rank)
        if idle:
            in_receive(first.thread, 1 - rank)
    assert report.json(trace.write())["deadlock"] == cycle


def with_listeners(until):
    trace = killed(2)
    for rank in range(2):
        in_receive(trace.thread(rank), UNDEFINED, since=1, site="a.c:7", tag=9)
        for time in range(2, until):
            trace[rank].collective("MPI_Barrier", time, time, site="a.c:2")
    return trace


def test_a_listener_does_not_make_a_killed_job_look_hung(report):
    result = report.json(with_listeners(until=END).write())
    assert [(row["state"], row["line"]) for row in result["last_calls"]] == [("outside_mpi", 2)] * 2
    assert result["deadlock"] == []


def test_a_listener_does_not_hide_a_deadlock_of_the_threads_that_work(report):
    trace = with_listeners(until=7)
    for rank in range(2):
        in_receive(trace[rank], 1 - rank, since=7)
    result = report.json(trace.write())
    assert result["deadlock"] == [0, 1]
    assert [(row["line"], row["waits_for"]) for row in result["last_calls"]] == [(1, [1]), (1, [0])]


@pytest.mark.parametrize("until, words", [
    (END, "it waits for its GPU in cudaDeviceSynchronize at a.cu:41"), (4, "was still computing")])
def test_a_rank_waits_for_its_gpu(report, until, words):
    trace = killed(2)
    in_barrier(trace[0])
    trace.wait(trace[1], 2, until, site="a.cu:41")
    assert words in report.json(trace.write())["diagnosis"][0]
