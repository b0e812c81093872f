"""A remedy fits what the program does, and "healthy" fits the rest of the report. Exact times."""
import pytest

from harness.off_cpu import Run
from harness.synthetic import Trace


def run_of(step, count=10, starts=(0, 0), init=0.001, seconds=1):
    """Two ranks, and a run in equal steps that begin with a little work."""
    trace = Trace(2)
    for thread, start in zip(trace.threads, starts):
        thread.init(start, init)
    for number in range(count):
        step(trace, *(init + (number + part) * seconds / count for part in (0.001, 1)))
    for thread in trace.threads:
        thread.finalize(init + seconds, init + seconds + 0.001)
    return trace


def computes(trace, begin, end):
    pass


def unreceived(trace, begin, end):
    trace[0].send(begin, begin, to=1, site="a.c:5")


def uncompleted(trace, begin, end):
    request = trace[0].isend(begin, begin, to=1, site="a.c:6")
    trace[1].recv(begin, begin, source=0)
    if end < 1:
        trace[0].wait(begin, begin, request)


def unsent(trace, begin, end):
    trace[1].recv(begin, begin, source=0)


def losses(imbalance, transfer):
    def step(trace, begin, end):
        met = end - transfer * (end - begin)
        trace[0].collective("MPI_Barrier", met, end)
        trace[1].collective("MPI_Barrier", met - 2 * imbalance * (end - begin), end)
    return step


@pytest.mark.parametrize("step, words", [
    (computes, "is healthy"),
    (unreceived, "but 10 messages are never received, from MPI_Send at a.c:5."),
    (uncompleted, "but 1 request is never completed, from MPI_Isend at a.c:6."),
    (unsent, "but the warnings on this trace put that in doubt"),
    (losses(0.06, 0.06), "is healthy"),
    (losses(0.08, 0.09), "add up to 17% of the run. The largest losses are transfer (9%) and "
                         "load imbalance (8%).")])
def test_healthy_is_said_only_if_nothing_contradicts_it(report, step, words):
    text = report.prose(run_of(step).write())
    assert words in text and ("healthy" in text) == ("healthy" in words)


@pytest.mark.parametrize("note, is_healthy", [("note", False), ("note::recursion", True)])
def test_a_note_on_names_alone_leaves_a_run_healthy(report, note, is_healthy):
    trace = run_of(computes)
    trace.property(note, "something is missing")
    text = report.prose(trace.write())
    assert "Warning: something is missing" in text and ("healthy" in text) == is_healthy


@pytest.mark.parametrize("step, words", [
    (losses(0, 0), "but tracing takes about 24% of the run"),
    (losses(0, 0.5), "Tracing takes about 24% of this run")])
def test_the_tracers_own_cost_is_owned_up_to(report, step, words):
    trace = run_of(step)
    trace.property("call_cost_ns", 20_000_000)  # for each of 12 calls
    text = report.prose(trace.write())
    assert words in text and "healthy" not in text


def file_each(trace, begin, end):
    for thread in trace.threads:
        thread.io("MPI_File_write", begin, end, f"out.{thread.rank}", 50 << 20)


def one_small_write(trace, begin, end):
    for thread in trace.threads:
        thread.io("MPI_File_write_at", begin, end, "out", 64)


def isend_to_a_late_receiver(trace, begin, end):
    sender = round(begin * 10) % 2
    trace[sender].wait(begin, end, trace[sender].isend(begin, begin, 1 - sender, size=1 << 20))
    trace[1 - sender].recv(end - 1e-4, end, sender, size=1 << 20)


def exchange(size):
    def step(trace, begin, end):
        for thread in trace.threads:
            thread.wait(begin, end, thread.irecv(begin, begin, 1 - thread.rank, size=size),
                        thread.isend(begin, begin, 1 - thread.rank, size=size))
    return step


def small_message(trace, begin, end):
    trace[0].send(begin, end, to=1, size=1024)
    trace[1].recv(begin, end, source=0, size=1024)


def flushes(trace, begin, end):
    for thread in trace.threads:
        thread.call("MPI_Win_flush", begin, end)


def polls_for_a_partner(trace, begin, end):
    request = trace[1].irecv(begin, begin, source=0)
    trace[1].call("MPI_Test", begin, end - 1e-4, site="a.c:3", calls=100_000)
    trace[0].send(end - 1e-4, end - 1e-4, to=1)
    trace[1].wait(end - 1e-4, end, request, name="MPI_Test", site="a.c:3")


def uneven_polls(trace, begin, end):
    trace[0].call("MPI_Iprobe", begin, end, site="a.c:3", calls=900)
    trace[1].call("MPI_Iprobe", begin, begin + 0.04, site="a.c:3", calls=100)


@pytest.mark.parametrize("step, count, kind, words", [
    (file_each, 10, "slow_io", "Move less"),
    (one_small_write, 1, "slow_io", "the file system is slow or busy"),
    (isend_to_a_late_receiver, 10, "late_receiver", "nonblocking already"),
    (exchange(1 << 20), 10, "transfer", "nonblocking already"),
    (exchange(1024), 10, "transfer", "fewer and larger"),
    (small_message, 10, "transfer", "fewer and larger"),
    (flushes, 10, "transfer", "between two such calls"),
    (uneven_polls, 10, "heavy_polling", "The ranks call MPI_Iprobe at a.c:3 10,000 times"),
    (polls_for_a_partner, 10, "heavy_polling", "a blocking call would wait as long")])
def test_the_remedy_fits(report, step, count, kind, words):
    found = report.json(run_of(step, count).write())["findings"]
    (text,) = [finding["text"] for finding in found if finding["kind"] == kind]
    assert words in text


@pytest.mark.parametrize("starts, seconds, ranks, words", [
    ((0, 90), 10, [1], "Rank 1 calls MPI_Init up to 90.0 s after the first"),
    ((0, 1), 10, [0, 1], "Give each job more to do"),
    ((0, 1), 200, [0, 1], "Time a program that only starts and ends MPI")])
def test_a_slow_start_is_told_from_a_late_rank_and_a_short_job(report, starts, seconds, ranks,
                                                               words):
    trace = run_of(computes, starts=starts, init=100, seconds=seconds).write()
    (finding,) = report.json(trace)["findings"]
    assert (finding["kind"], finding["ranks"]) == ("startup", ranks) and words in finding["text"]


@pytest.mark.parametrize("amounts, words", [({}, "Spread that work"),
                                            ({"written": 100 << 20}, "may be formatted I/O")])
def test_work_that_nobody_waits_for_at_the_end_is_placed_and_explained(report, amounts, words):
    run = Run(2).step(1, 1)
    run.ranks[0].spend(3, **amounts)
    for rank in run.ranks:
        rank.thread.enter(rank.now, "MPI_Finalize", site="a.c:20")
        rank.read()
        rank.thread.leave(5, "MPI_Finalize")
    (finding,) = report.json(Trace.write(run.trace))["findings"]
    assert "above all between a.c:9 and a.c:20" in finding["text"] and words in finding["text"]


@pytest.mark.parametrize("name, kinds", [("MPI_File_set_view", ["lost_cpu"]),
                                         ("MPI_File_write_at", ["lost_cpu", "slow_io"])])
def test_spinning_for_a_preempted_partner_is_no_slow_file_system(report, name, kinds):
    run = Run(2).step(1, 1)
    for rank in run.ranks:
        rank.thread.io("MPI_File_read", rank.now, rank.now, "input", 8)
        rank.thread.enter(rank.now, name, site="a.c:20")
        rank.read()
        rank.spend(4, preempted=2.2)
        rank.thread.leave(rank.now, name)
        rank.read()
    found = report.json(run.step(1, 1).write())["findings"]
    assert [finding["kind"] for finding in found] == kinds


def test_time_without_a_cpu_in_mpi_io_is_no_slow_io_beside_other_waiting(report):
    run = Run(2)
    for _ in range(4):
        run.step(1, 0.25).step(0.25, 1)
    for rank in run.ranks:
        rank.thread.io("MPI_File_read", rank.now, rank.now, "input", 8)
        rank.thread.enter(rank.now, "MPI_File_write_at", site="a.c:20")
        rank.read()
        rank.spend(4, preempted=3.9)
        rank.thread.leave(rank.now, "MPI_File_write_at")
        rank.read()
    found = report.json(run.step(1, 1).write())["findings"]
    assert [(row["kind"], round(row["seconds"])) for row in found] == [
        ("lost_cpu", 4), ("moving_imbalance", 3)]


def test_a_worker_with_half_a_core_takes_fewer_tasks_and_that_is_no_imbalance(report):
    run = Run(3)
    manager = run.trace[0]
    for second in range(13):
        for number in (1, 2)[:2 - second % 2]:
            worker, now = run.ranks[number], 1 + second + number * 1e-3
            manager.recv(now - 1e-3, now, number, site="a.c:5")
            manager.send(now, now, number, site="a.c:6")
            worker.spend(now - worker.now, preempted=int(number == 2 and second > 0))
            worker.thread.send(now, now, 0, site="a.c:8")
            worker.read()
            worker.thread.recv(now, now, 0, site="a.c:9")
        manager.call("MPI_Probe", now, 2 + second if second < 12 else now)
    run.trace.end = now
    result = report.json(run.trace.write())
    assert [group["role"] for group in result["groups"]] == ["manager", "worker"]
    assert "load_imbalance" not in [finding["kind"] for finding in result["findings"]]


def test_io_that_went_past_the_tracer_may_have_gone_through_a_pointer(report):
    run = Run(1).step((3, {"blocked": 3, "written": 1 << 27}))
    run.trace.property("io", "on")
    (finding,) = report.json(run.write())["findings"]
    assert "takes the address of the function" in finding["text"] and "--io" not in finding["text"]
