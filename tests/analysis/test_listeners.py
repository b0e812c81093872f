"""Which of several threads that call MPI stands for its rank."""
import pytest
from pytest import approx

from analysis.figures import column, pick
from harness import product
from harness.openmp import Team
from harness.synthetic import Trace

STEPS, END = 10, 11


def run_of(fill):
    """The run lasts from 1 s to 11 s."""
    trace = Trace(2)
    for thread in trace.threads:
        thread.init(0, 1)
    fill(trace)
    for rank in range(2):
        trace[rank].finalize(END, END + 1)
    return trace.write()


def work_in_steps(thread, seconds, steps=STEPS):
    for step in range(steps):
        thread.collective("MPI_Barrier", 1 + step + seconds, 2 + step, site="solve.c:20")


def park(worker, listener):
    worker.send(END, END, worker.rank, tag=9)
    listener.recv(1, END, worker.rank, tag=9, site="listen.c:5")


def poll_and_sleep(worker, listener):
    for step in range(100):
        listener.call("MPI_Iprobe", 1 + step / 10, 1.001 + step / 10, site="listen.c:5")


def serve(worker, listener):
    """It answers far more requests than the worker makes calls."""
    for step in range(100):
        listener.call("MPI_Recv", 1 + step / 10, 1.099 + step / 10, site="listen.c:5")


@pytest.mark.parametrize("listen", [park, poll_and_sleep, serve])
@pytest.mark.parametrize("least", [1, 0.25, 0.05])
def test_a_listener_neither_stands_for_its_rank_nor_hides_an_imbalance(listen, least):
    def fill(trace):
        for rank, seconds in enumerate([1, least]):
            work_in_steps(trace[rank], seconds)
            listen(trace[rank], trace.thread(rank))
    report = product.report(run_of(fill))
    assert column(report["ranks"], "compute_seconds") == approx([10, 10 * least])
    assert pick(report["findings"], "kind", "ranks", "line") == (
        [] if least == 1 else [("load_imbalance", [0], 20)])
    assert column(report["ranks"], "delay_cost_seconds") == approx([10 - 10 * least, 0])


def test_the_first_thread_may_be_the_listener():
    def fill(trace):
        for rank, seconds in enumerate([1, 0.5]):
            worker = trace.thread(rank)
            worker.call("MPI_Wtick", 1, 1)
            work_in_steps(worker, seconds)
            park(worker, trace[rank])
    assert column(product.report(run_of(fill))["ranks"], "compute_seconds") == approx([10, 5])


@pytest.mark.parametrize("window, steps", [((), STEPS), (("--from", "3", "--to", "7"), 4)])
def test_the_first_thread_listens_between_barriers_of_its_own(window, steps):
    def fill(trace):
        for rank, seconds in enumerate([1, 0.5]):
            trace[rank].collective("MPI_Barrier", 1, 1)
            work_in_steps(trace.thread(rank), seconds)
            trace[rank].call("MPI_Recv", 1, END)
    report = product.report(run_of(fill), *window)
    assert column(report["ranks"], "compute_seconds") == approx([steps, steps / 2])


@pytest.mark.parametrize("begin, end, worked", [(3, 7, 2), (3.1, 3.4, 0.3)])
@pytest.mark.parametrize("wakes", [END, 8])
def test_a_window_knows_a_first_thread_that_is_parked_for_the_whole_run(begin, end, worked, wakes):
    """One that is back at work in time has only been kept waiting."""
    def fill(trace):
        worker = trace.thread(1)
        worker.call("MPI_Wtick", 1, 1)
        for step in range(STEPS):
            worker.call("MPI_Send", 1.5 + step, 2 + step)
        trace[1].call("MPI_Recv", 1, wakes)
    report = product.report(run_of(fill), "--from", str(begin), "--to", str(end))
    assert report["ranks"][1]["compute_seconds"] == approx(worked if wakes == END else 0)


@pytest.mark.parametrize("ends_it, in_mpi", [(1, 0), (0, 10)])
def test_the_first_thread_listens_if_it_waits_for_its_own_rank(ends_it, in_mpi):
    """The other thread is silent until the end, so nothing else shows that it works."""
    def fill(trace):
        trace[1].recv(1, END, ends_it)
        trace.thread(1).send(END, END, ends_it)
        if not ends_it:
            trace[0].send(END, END, 1)
            trace[0].recv(END, END, 1)
    assert product.report(run_of(fill))["ranks"][1]["mpi_seconds"] == in_mpi


@pytest.mark.parametrize("stopper, in_mpi", [(1, 0), (0, 10)])
def test_the_first_thread_serves_only_if_another_of_its_rank_stops_it(stopper, in_mpi):
    """Or else it is starved, beside a thread that sleeps between collectives."""
    def fill(trace):
        worker = trace.thread(1)
        work_in_steps(trace[0], 1)
        work_in_steps(worker, 1)
        for step in range(STEPS - 1):
            trace[1].call("MPI_Recv", 1 + step, 2 + step)
        trace[1].recv(END - 1, END, stopper)
        (worker if stopper else trace[0]).send(END, END, 1)
    assert product.report(run_of(fill))["ranks"][1]["mpi_seconds"] == in_mpi


@pytest.mark.parametrize("listens", [0, 2])
def test_a_listener_in_a_team_is_not_why_the_others_idle(listens):
    def fill(trace):
        for rank, seconds in enumerate([1, 0.5]):
            with Team(trace, rank, size=3).parallel(1, END, "solve.c:31") as members:
                members[2 - listens].end(1)
                work_in_steps(members[1].thread, seconds)
                members[listens].thread.call("MPI_Recv", 1, END, site="listen.c:5")
    report = product.report(run_of(fill))
    assert column(report["ranks"], "compute_seconds") == approx([10, 5])
    assert column(report["threads"], "role").count("listener") == 2
    assert ("load_imbalance", 20) in pick(report["findings"], "kind", "line")
    # Of 60 s, a thread on each rank idles for 10, less the 5 in which rank 1's worker is in MPI.
    assert report["efficiency"]["openmp"] == approx(1 - 15 / 60)


@pytest.mark.parametrize("window", [(), ("--from", "3.1", "--to", "3.9")])
def test_a_thread_that_computes_without_a_call_works_beside_a_parked_one(window):
    def fill(trace):
        for rank in range(2):
            park(trace[rank], trace.thread(rank))
    assert product.report(run_of(fill), *window)["efficiency"]["parallel"] == 1


def test_a_thread_that_waits_to_join_does_not_stand_for_the_one_that_does_it_all():
    def fill(trace):
        sender, receiver = trace.thread(0), trace.thread(1)
        for step in range(STEPS):
            sender.send(2 + step, 2 + step, 1)
            receiver.recv(1.02 + step, 2 + step, 0)
    report = product.report(run_of(fill))
    assert column(report["ranks"], "mpi_seconds") == approx([0, 9.8])


def test_a_rank_that_waits_does_not_pass_for_busy_because_of_a_heartbeat():
    def fill(trace):
        heartbeat = trace.thread(1)
        for step in range(STEPS):
            trace[0].send(2 + step, 2 + step, 1)
            trace[1].recv(1.02 + step, 2 + step, 0)
            heartbeat.call("MPI_Send", 1.5 + step, 1.5 + step)
    assert column(product.report(run_of(fill))["ranks"], "mpi_seconds") == approx([0, 9.8])


@pytest.mark.parametrize("primary_works, in_mpi", [(True, 0), (False, 10)])
def test_a_member_of_a_team_listens_only_beside_one_that_works(primary_works, in_mpi):
    def fill(trace):
        with Team(trace, rank=0, size=2).parallel(1, END, "solve.c:31") as (primary, worker):
            primary.end(END if primary_works else 1)
            worker.thread.recv(1, END, 1)
        trace[1].send(END, END, 0)
    assert product.report(run_of(fill))["ranks"][0]["mpi_seconds"] == in_mpi


def test_slow_transfer_is_not_placed_in_a_listener_s_call():
    def fill(trace):
        for rank in range(2):
            work_in_steps(trace[rank], 0.5)
            serve(trace[rank], trace.thread(rank))
    assert pick(product.report(run_of(fill))["findings"], "kind", "line") == [("transfer", 20)]


@pytest.mark.only_once
def test_a_real_listener(mpi):
    run = mpi.trace(2, mpi.compile("tests/analysis/listener.c"), "uneven")
    worked = [float(line.split()[1]) for line in sorted(run.stdout.splitlines())]
    report = product.report(run.anchor)
    for rank, seconds in zip(report["ranks"], worked):
        assert seconds * 0.99 <= rank["compute_seconds"] < seconds + 0.15
    assert ("load_imbalance", [0]) in pick(report["findings"], "kind", "ranks")
