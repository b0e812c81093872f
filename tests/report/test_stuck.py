"""Time inside one MPI call for which nobody is late, and runs that have no network."""
import pytest
from pytest import approx

from harness.hung_jobs import FOLDER, running, wait_for_report
from harness.synthetic import WORLD, Trace, operation

CREATE = "MPI_Dist_graph_create"


def hung(entries, name=CREATE, end=5, is_running=False, before=lambda thread: None):
    """Each rank enters a collective at its time, or with None never."""
    trace = Trace(len(entries))
    trace.property("running", str(is_running).lower())
    for thread, enter in zip(trace.threads, entries):
        trace.property("end", "running" if is_running else "killed", thread.rank)
        thread.init(0, 0.01)
        before(thread)
        if enter is not None:
            thread.call(name, enter, end, site="a.c:5", unfinished=1, comm=WORLD,
                        operation=operation(name).value)
    return trace.write()


@pytest.mark.parametrize("is_running, verb", [(False, "were"), (True, "have been")])
def test_ranks_that_have_all_arrived_are_stuck(report, is_running, verb):
    trace = hung([0.1, 1], is_running=is_running)
    result = report.json(trace)
    assert result["diagnosis"][0].startswith(
        f"Ranks 0-1 {verb} stuck inside {CREATE} at a.c:5 for 4.00 s, though every partner had")
    assert result["findings"] == []
    assert "network" not in report.prose(trace) and "less often" not in report.prose(trace)


@pytest.mark.parametrize("options", [
    dict(entries=[0.1, None]), dict(entries=[0.1, 4.9]),
    dict(entries=[0.1, 0.1], name="MPI_Comm_accept"),
    dict(entries=[3, 3], name="MPI_Alltoall",
         before=lambda thread: thread.collective("MPI_Alltoall", 0.5, 3, site="a.c:5"))],
    ids=["absent", "just arrived", "waits for another job", "took longer before"])
def test_other_ranks_are_not(report, options):
    assert "stuck" not in " ".join(report.json(hung(**options))["diagnosis"])


@pytest.mark.parametrize("name, enter, end, is_stuck", [
    ("MPI_Alltoall", 0.1, 5, False), ("MPI_Alltoall", 0.1, 1000, True),
    ("MPI_Barrier", 0.1, 5, True), (CREATE, 3595, 3600, False), (CREATE, 80_000, 81_000, True)])
def test_a_time_limit_may_end_an_ordinary_long_call(report, name, enter, end, is_stuck):
    """The size of the first call of a line is unknown, and a few seconds of an hour are no hang."""
    text = report.json(hung([enter, enter], name, end))["diagnosis"][0]
    assert f"inside {name} at a.c:5" in text
    assert ("stuck" in text, "cut off by a time limit" in text) == (is_stuck, not is_stuck)


def finished(fill, ranks=2, end=1):
    trace = Trace(ranks)
    for thread in trace.threads:
        thread.init(0, 0)
        fill(thread)
        thread.finalize(end, end)
    return trace.write()


@pytest.mark.parametrize("quick_calls", [0, 30])
def test_one_slow_call_that_returns(report, quick_calls):
    def fill(thread):
        for i in range(quick_calls):
            thread.collective(CREATE, i / 1000, i / 1000 + 0.0001, site="a.c:5")
        thread.collective(CREATE, 0.05 + 0.05 * thread.rank, 1, site="a.c:5")
    (finding,) = report.json(finished(fill))["findings"]
    assert (finding["kind"], finding["seconds"], finding["line"]) == ("slow_call", approx(0.9), 5)
    assert f"Ranks 0-1 are stuck inside {CREATE}" in finding["text"]
    assert "network" not in finding["text"] and "less often" not in finding["text"]


def test_the_transfer_beside_a_slow_call_is_at_another_line(report):
    def fill(thread):
        thread.collective(CREATE, 0, 0.6, site="a.c:5")
        for i in range(10):
            thread.collective("MPI_Alltoall", 0.6 + i / 25, 0.63 + i / 25, sent=1 << 20,
                              received=1 << 20, site="a.c:7")
    assert [(row["kind"], row["line"]) for row in report.json(finished(fill))["findings"]] == [
        ("slow_call", 5), ("transfer", 7)]


def test_a_receive_that_never_returned_may_have_had_much_to_move(report):
    trace = Trace(2)
    for thread in trace.threads:
        trace.property("end", "killed", thread.rank)
        thread.init(0, 0.01)
    trace[0].send(1, 5, to=1, size=1 << 30, unfinished=1)
    trace[1].call("MPI_Recv", 1, 5, site="a.c:1", unfinished=1, comm=WORLD, tag=0, source=0)
    assert [row["kind"] for row in report.json(trace.write())["findings"]] == ["transfer"]


def test_a_barrier_that_never_returned_had_nothing_to_move(report):
    trace = hung([0.1, 0.1], "MPI_Barrier", end=0.9)
    assert [row["kind"] for row in report.json(trace)["findings"]] == ["slow_call"]


def test_a_slow_send_may_need_its_receiver_to_call_mpi(report):
    def fill(thread):
        if thread.rank == 0:
            thread.send(0.01, 1, 1, size=100_000, tag=0)
        else:
            thread.call("MPI_Irecv", 0, 0, (), [("MpiIrecvRequest", 1)])
            thread.call("MPI_Wait", 0.99, 1, (), [("MpiIrecv", 0, WORLD, 0, 100_000, 1)])
        thread.collective("MPI_Barrier", 1 if thread.rank else 2, 2)
    texts = {row["kind"]: row["text"] for row in report.json(finished(fill, end=2))["findings"]}
    assert "MPI_Test or MPI_Wait sooner" in texts["slow_call"]


@pytest.mark.parametrize("name, seconds, size, remedy", [
    (CREATE, 0.05, 0, "made once"), ("MPI_Comm_accept", 1, 0, "waits for processes"),
    ("MPI_Alltoall", 1, 1 << 30, "Send less")])
def test_a_call_that_is_made_once_is_not_to_be_made_less_often(report, name, seconds, size, remedy):
    trace = finished(lambda thread: thread.collective(name, 0, seconds, sent=size, received=size),
                     end=1.05 * seconds)
    (finding,) = report.json(trace)["findings"]
    assert finding["kind"] == "transfer" and remedy in finding["text"]


@pytest.mark.parametrize("name, size", [("MPI_Comm_dup", 0), ("MPI_Allreduce", 1 << 20)])
def test_one_rank_has_no_network(report, name, size):
    def fill(thread):
        for i in range(100):
            thread.collective(name, i / 100, (i + 0.9) / 100, sent=size, received=size)
    (finding,) = report.json(finished(fill, ranks=1))["findings"]
    assert (finding["kind"], finding["seconds"]) == ("mpi_overhead", approx(0.9))
    assert not any(word in finding["text"] for word in ("network", "transfer", "overlap", "Send"))


@pytest.mark.only_once
def test_a_real_job_while_it_runs_and_afterwards(mpi, report, line_of):
    source = "tests/report/programs/causes.c"
    place = f"causes.c:{line_of(source, 'MPI_Allreduce(')}"

    def says_so(result):
        return any(place in text and "every partner had" in text for text in result["diagnosis"])
    with running(mpi, 2, mpi.compile(source), "stuck"):
        # The time in a killed job's trace can end a second earlier.
        live = wait_for_report(lambda result: says_so(result) and result["run"]["seconds"] > 2.2)
    assert live["run"]["running"] and says_so(report.json(FOLDER))
