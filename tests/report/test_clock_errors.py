"""Findings and waiting where the hosts' clocks are off by no more than the trace states."""
import json
import random

import pytest
from pytest import approx

from harness.clock_runs import LARGE, START, US, Run, offsets, random_run, repeated
from harness.synthetic import Trace


def kinds(result, section="findings"):
    return [finding["kind"] for finding in result[section]]


def losses(result):
    """Three kinds name one loss after its larger cause, and a random run has them all."""
    return {"serialization" if kind in ("moving_imbalance", "noise") else kind
            for kind in kinds(result)}


def healthy(run, number):
    run.work(1000, 1000, 1000, 1000)
    run.collective("MPI_Allreduce", 20)


def imbalance(run, number):
    run.work(100, 100, 300, 100)
    run.collective("MPI_Barrier", 2)


def slow_node(run, number):
    run.work(100, 100, 200, 200)
    run.collective("MPI_Barrier", 2)


def turns(run, number):
    run.work(*(300 if rank == number % 4 else 100 for rank in run.ranks))
    run.collective("MPI_Barrier", 2)


def turns_in_alltoallv(run, number):
    """Nothing says that this call waits for all, so an error of a few us hides its waiting."""
    run.work(*(300 if rank == number % 4 else 100 for rank in run.ranks))
    run.collective("MPI_Alltoallv", 2)


def late_receivers(run, number, size=LARGE):
    run.work(100, 200, 300, 200)
    run.message(0, 2, 2, size, waits=True)
    run.work(300, 200, 100, 200)
    run.collective("MPI_Barrier", 2)


def late_receivers_of_small_messages(run, number):
    late_receivers(run, number, size=8)


def slow_collectives(run, number):
    run.work(100, 100, 100, 100)
    run.collective("MPI_Allreduce", 100)


def slow_messages(run, number):
    """Both ends come together, so any error makes one of them look late."""
    run.work(100, 100, 100, 100)
    run.message(0, 2, 100, LARGE)
    run.message(1, 3, 100, LARGE)


PROBLEMS = {healthy: [], imbalance: ["load_imbalance"], slow_node: ["slow_node"],
            turns: ["moving_imbalance"], turns_in_alltoallv: ["moving_imbalance"],
            late_receivers: ["late_receiver"], late_receivers_of_small_messages: ["late_receiver"],
            slow_collectives: ["transfer"], slow_messages: ["transfer"]}
SIDES = pytest.mark.parametrize("side", [1, -1])


@SIDES
@pytest.mark.parametrize("step, error, expected", [
    *((step, 1, expected) for step, expected in PROBLEMS.items()),
    (healthy, 80, []), (healthy, 30000, []),
    (imbalance, 80, ["load_imbalance"]), (imbalance, 5000, ["load_imbalance"]),
    (slow_node, 5000, ["slow_node"]),
    (turns, 300, ["moving_imbalance"]), (slow_collectives, 80, ["transfer"]),
    (late_receivers, 80, None), (turns_in_alltoallv, 80, None),
    (late_receivers_of_small_messages, 80, None),
    (slow_messages, 80, None), (slow_messages, 300, None), (slow_collectives, 300, None),
    (turns, 5000, None)])
def test_findings_are_those_of_the_true_times_or_none(report, step, error, expected, side):
    """With None the clocks leave the problem open: it may be raised, or else doubt is stated."""
    trace = repeated(step).write("off", offsets(b=side * error), clock_uncertainty=error)
    result = report.json(trace)
    if expected is not None:
        assert kinds(result) == expected
        return
    assert set(kinds(result)) <= set(PROBLEMS[step])
    assert result["findings"] or "cannot be told apart" in report.prose(trace)


@pytest.mark.parametrize("step, error, false_kind", [
    (slow_messages, 80, "late_receiver"), (late_receivers_of_small_messages, 5, "transfer"),
    (turns_in_alltoallv, 5, "transfer")])
def test_a_finding_that_the_error_makes_up_is_withheld(report, step, error, false_kind):
    run = repeated(step)
    unaware = report.json(run.write("unaware", offsets(b=error)))
    assert false_kind in kinds(unaware) and false_kind not in PROBLEMS[step]
    for evidence in "clock_uncertainty", "largest_shift":
        result = report.json(run.write(evidence, offsets(b=error), **{evidence: error}))
        assert false_kind not in kinds(result) and false_kind in kinds(result, "withheld")


def test_a_run_with_a_withheld_finding_is_not_called_healthy(report):
    def step(run, number):
        run.work(550, 550)
        run.message(0, 1, 100, LARGE)
    trace = repeated(step, "ab").write("off", offsets(b=90), clock_uncertainty=90)
    result, text = report.json(trace), report.prose(trace)
    assert result["findings"] == [] and result["efficiency"]["parallel"] > 0.8
    assert "healthy" not in text
    assert "It looks like late receivers in MPI_Send at a.c:20, at a cost of 9.00 ms, but that " \
           "cannot be told apart from an error of the nodes' clocks, which are only known within " \
           "90.0 us. See --section withheld." in text
    assert result["withheld"][0]["looks_like"] == "late receivers in MPI_Send at a.c:20"
    assert "They could explain all of the 9.00 ms that the ranks wait" in text
    assert "The clock uncertainty is" not in text
    assert "They could explain" in report.prose("--section", "hosts", trace)


def test_withheld_stakes_that_overlap_are_not_added_up(report):
    """Host b computes 4 ms longer, and all that the run loses is half of that."""
    run = Run("aabb")
    run.work(6000, 6000, 10000, 10000)
    run.collective("MPI_Barrier", 2)
    trace, window = run.write("run", clock_uncertainty=5000), ("--to", (START + 10000) * US)
    assert kinds(report.json(trace, *window), "withheld") == ["slow_node", "load_imbalance"]
    assert "the slow node b, at a cost of 2.00 ms," in report.prose(trace, *window)


def test_a_run_that_did_not_finish_is_told_how_to_get_better_clocks(report):
    trace = Trace(2, ["a", "b"])
    trace.property("complete", "false")
    trace.property("clock_uncertainty_ns", 3 * 10 ** 9)
    for rank in 0, 1:
        trace[rank].init(0, 1)
        trace.property("end", "killed", rank)
    trace[0].send(1, 3, 1, size=LARGE)
    trace[1].recv(2.9, 3, source=0, size=LARGE)
    assert "A run that reaches MPI_Finalize has better clocks." in report.prose(trace.write())


def test_a_receiver_that_only_may_be_late_leaves_a_certain_transfer_standing(report):
    result = report.json(repeated(slow_messages).write("run", clock_uncertainty=150))
    assert (kinds(result), result["withheld"]) == (["transfer"], [])
    assert result["findings"][0]["seconds"] == approx(100 * 100 * US)


def test_equally_late_receivers_are_named_though_one_has_twice_the_uncertainty(report):
    def step(run, number):
        run.work(10, 10, 310, 310)
        run.message(0, 2, 2, LARGE)
        run.message(1, 3, 2, LARGE)
        run.work(300, 300, 0, 0)
        run.collective("MPI_Barrier", 2)
    finding = report.json(repeated(step, "abcd").write("run", clock_uncertainty=120))["findings"][0]
    assert (finding["kind"], finding["ranks"]) == ("late_receiver", [2, 3])


@pytest.mark.parametrize("stated, expected", [(3500, ["late_receiver"]), (4500, [])])
def test_a_window_keeps_a_late_receiver_within_a_host_if_no_rank_can_fill_it(report, stated,
                                                                             expected):
    """Each rank is in MPI for 5 ms of the 10, and host b's edge can take the uncertainty off."""
    def step(run, number):
        run.work(0, 500, 0, 500)
        for sender in 0, 2:
            run.message(sender, sender + 1, 2, LARGE)
        run.work(500, 0, 500, 0)
        for sender in 0, 2:
            run.message(sender, sender + 1, 2)
    trace = repeated(step).write("run", clock_uncertainty=stated)
    assert kinds(report.json(trace, "--to", (START + 10000) * US)) == expected


def test_a_run_with_little_mpi_stays_healthy_whatever_its_clocks(report):
    trace = repeated(healthy).write("run", clock_uncertainty=10 ** 6)
    assert "The run is healthy" in report.prose(trace)


def test_an_offset_alone_is_no_loss(report):
    """The ranks never meet, and the run only seems longer by the offset."""
    run = Run("ab")
    run.work(20000, 20000)
    trace = run.write("off", offsets(b=10000), clock_uncertainty=10000)
    assert report.json(trace)["findings"] == []
    assert "cannot be told apart from an error of the nodes' clocks" in report.prose(trace)


@SIDES
def test_an_imbalance_keeps_its_cost_rank_and_code_but_no_instance_of_false_waiting(report, side):
    trace = repeated(imbalance).write("off", offsets(b=side * 500), clock_uncertainty=500)
    (finding,) = report.json(trace)["findings"]
    assert (finding["seconds"], finding["ranks"]) == (approx(100 * 150 * US), [2])
    assert finding["uncertain_seconds"] == 0
    assert "3.0x longer than the others" in finding["text"] and "a.c:10" in finding["text"]
    assert finding["worst_rank"] in (None, 3)


@pytest.mark.parametrize("extra, expected", [(0, []), (2000, ["load_imbalance"])])
def test_computation_that_shifts_cut_off_is_no_imbalance(report, extra, expected):
    """Host b is 305 us ahead, so rank 0 seems to leave each barrier 300 us before rank 1 comes.
    The merger moves that end, at the expense of the 400 us for which rank 0 computes next."""
    trace, step = Trace(2, ["a", "b"]), 405 + extra
    for thread in trace.threads:
        thread.init((START - 5) * US, START * US)
    for start in range(START, START + 100 * step, step):
        came = (start + 400 + extra + 305) * US
        trace[0].collective("MPI_Barrier", (start + 400) * US, came + 1e-9)
        trace[1].collective("MPI_Barrier", came, came + 5 * US)
    for thread in trace.threads:
        thread.finalize(came + 5 * US, came + 6 * US)
    trace.property("shifted_events", 200)
    trace.property("largest_shift_ns", 300001)
    result = report.json(trace.write())
    assert result["efficiency"]["load_balance"] < 0.7
    assert kinds(result) == expected


def test_only_the_receiver_that_is_surely_late_is_blamed(report):
    def step(run, number):
        sender, receiver = (0, 1) if number % 2 else (1, 0)
        run.work(*(400 if rank == receiver else 100 for rank in (0, 1)), 250, 250)
        run.message(sender, receiver, 2, LARGE)
        run.message(2, 3, 150, LARGE)
    run = repeated(step, "aaab")
    assert report.json(run.write("unaware", offsets(b=140)))["findings"][0]["ranks"] == [0, 1, 3]
    finding = report.json(run.write("off", offsets(b=140), clock_uncertainty=140))["findings"][0]
    assert (finding["kind"], finding["ranks"]) == ("late_receiver", [0, 1])


@pytest.mark.parametrize("error", [0, 5])
def test_tiny_messages_stand_where_nothing_else_could_take_the_time(report, error):
    def ping_pong(run, number):
        run.work(1, 1)
        run.message(0, 1, 10)
        run.message(1, 0, 10)
    trace = repeated(ping_pong, "ab", 500).write("off", offsets(b=error), clock_uncertainty=error)
    assert kinds(report.json(trace)) == ["tiny_messages"]


@pytest.mark.parametrize("stated, remedy", [(10, "mostly waiting"), (600000, "Poll less often")])
def test_polling_is_called_waiting_only_if_it_surely_is(report, stated, remedy):
    trace = Trace(2, ["a", "b"])
    request = trace[1].irecv(0, 0, source=0)
    trace[1].call("MPI_Test", 0, 0.999, site="a.c:3", calls=1_000_000)
    trace[0].send(0.999, 0.999, to=1)
    trace[1].wait(0.999, 1, request, name="MPI_Test", site="a.c:3")
    trace.property("clock_uncertainty_ns", stated * 1000)
    result = report.json(trace.write())
    assert kinds(result) == ["load_imbalance", "heavy_polling"]
    assert remedy in result["findings"][1]["text"]
    assert result["run"]["uncertain_wait_seconds"] == approx(stated * US)


@pytest.mark.parametrize("start, expected", [(0.01, []), (30, ["startup"])])
def test_startup_counts_only_what_the_ranks_themselves_spend(report, start, expected):
    trace = Trace(2, ["a", "b"])
    for thread, offset in zip(trace.threads, (0, 3)):
        thread.init(offset, offset + start)
        thread.finalize(offset + start + 4, offset + start + 4.01)
    trace.property("clock_uncertainty_ns", 3 * 10 ** 9)
    assert kinds(report.json(trace.write())) == expected


def test_a_window_that_cuts_the_hosts_at_different_times_shows_no_imbalance(report):
    def step(run, number):
        run.work(10000, 10000)
        run.collective("MPI_Allreduce", 10000)
    trace = repeated(step, "ab", 3).write("off", offsets(b=5000), clock_uncertainty=5000)
    result = report.json(trace, "--from", (START + 20000) * US, "--to", (START + 30000) * US)
    assert result["findings"] == [] and "load_imbalance" in kinds(result, "withheld")


def test_each_wait_is_uncertain_by_the_error_between_its_two_hosts(report):
    run = Run("aabc")
    for sender, receiver, lateness in (0, 1, 500), (0, 2, 500), (3, 2, 500), (0, 3, 30):
        run.now = [max(run.now) + lateness * (rank == sender) for rank in run.ranks]
        run.message(sender, receiver, 1000)
    result = report.json(run.write("run", clock_uncertainty=40))
    uncertain = [0, 0, approx((40 + 80) * US), approx(30 * US)]
    assert [rank["uncertain_wait_seconds"] for rank in result["ranks"]] == uncertain
    assert {row["rank"]: row["uncertain_seconds"] for row in result["waits"]} == {
        rank: uncertain[rank] for rank in (1, 2, 3)}
    assert [rank["hidden_wait_seconds"] for rank in result["ranks"]][1:3] == uncertain[1:3]
    assert result["run"]["uncertain_wait_seconds"] == approx(150 * US)
    assert result["wait_sites"][0]["uncertain_seconds"] == approx(150 * US)


def after_a_silence():
    """Late receivers throughout. Host b is 300 us off for a moment, and else right."""
    run = repeated(late_receivers)
    silence = max(run.now)
    run.work(1000, 1000, 1000, 1000)
    run.message(0, 2, 2)
    run.work(1000, 1000, 1000, 1000)
    calls = len(run.calls) + 2 * len(run.ranks)
    return run, lambda host, time: 300 * (host == "b" and silence < time < silence + 1500), calls


@pytest.mark.parametrize("shift, stands", [(0, True), (700, False)])
def test_the_mean_limits_the_doubt_unless_a_shift_refutes_it(report, shift, stands):
    run, error, calls = after_a_silence()
    assert kinds(report.json(run.write("without", error, clock_uncertainty=300))) == []
    result = report.json(run.write("with", error, clock_uncertainty=300, largest_shift=shift,
                                   clock_mean_uncertainty=1))
    assert kinds(result) == ["late_receiver"] * stands
    assert result["run"]["clock_mean_uncertainty_seconds"] == approx(US)
    assert (result["ranks"][0]["uncertain_wait_seconds"] == approx(calls * US)) == stands


def test_a_window_may_hold_all_the_error_that_the_mean_allows(report):
    run, error, calls = after_a_silence()
    trace = run.write("run", error, clock_uncertainty=300, clock_mean_uncertainty=1)
    result = report.json(trace, "--to", (START + 3000) * US)
    assert result["ranks"][0]["uncertain_wait_seconds"] == approx(calls * US)


def test_what_a_trace_does_not_state_is_null_and_one_host_has_no_doubt(report):
    keys = "uncertain_wait_seconds", "hidden_wait_seconds", "clock_mean_uncertainty_seconds"
    unknown = report.json(repeated(late_receivers).write("unknown"))
    assert [unknown["run"][key] for key in (*keys, "least_ideal_seconds")] == [None] * 4
    assert unknown["findings"][0]["uncertain_seconds"] is None
    one = report.json(repeated(late_receivers, "aaaa").write("one", clock_uncertainty=1000))
    assert [one["run"][key] for key in keys] == [0, 0, None]
    assert one["findings"][0]["text"] == unknown["findings"][0]["text"]


@pytest.mark.parametrize("step", PROBLEMS)
def test_a_tiny_uncertainty_changes_no_word(report, step):
    run, sections = repeated(step), "findings,efficiency,waits,wait_sites,delays,critical_path"
    assert (report.text("--section", sections, run.write("tiny", clock_uncertainty=0.01))
            == report.text("--section", sections, run.write("none")))


def test_a_send_is_not_called_stuck_for_a_time_that_the_clocks_make_up(report):
    def deadlock(folder, stated):
        trace = Trace(2, ["a", "b"])
        trace.property("complete", "false")
        trace.property("clock_uncertainty_ns", stated * 10 ** 9)
        for rank in 0, 1:
            trace[rank].init(0, 1)
            trace.property("end", "killed", rank)
        trace[0].send(2, 4, 1, size=LARGE, unfinished=1)
        trace[1].call("MPI_Irecv", 1, 1, (), [("MpiIrecvRequest", 7)])
        trace[1].call("MPI_Recv", 2, 4, unfinished=1, comm=0, source=0, tag=5)
        return report.json(trace.write(folder))["deadlock"]
    assert (deadlock("exact", 0), deadlock("vague", 3)) == ([0, 1], [])


@pytest.mark.parametrize("seed", range(4))
def test_no_error_within_the_uncertainty_adds_a_finding(report, seed):
    chance, raised = random.Random(seed), 0
    for number in range(12):
        run, most = random_run(chance), round(10 ** chance.uniform(0, 3))
        off = {host: chance.choice([most, -most, chance.randint(-most, most)]) for host in "bc"}
        calls = [rank for rank, *_ in run.calls] + 2 * list(run.ranks)
        mean = sum(abs(off.get(run.hosts[rank], 0)) for rank in calls) / len(calls)
        true = report.json(run.write(f"true{number}"))
        result = report.json(run.write(f"off{number}", offsets(**off), clock_uncertainty=most,
                                       clock_mean_uncertainty=mean + 0.001))
        assert losses(result) <= losses(true), number
        raised += len(result["findings"])
        for row, waiting in zip(result["ranks"], run.waiting):
            assert (row["wait_seconds"] - row["uncertain_wait_seconds"] - US / 10 <= waiting * US
                    <= row["wait_seconds"] + row["hidden_wait_seconds"] + US / 10), number
    assert raised >= 4


def test_threads_a_team_and_a_comparison_give_the_same_bounds(report, in_team, any_mpi):
    run = Run("aabbcc")
    for number in range(20):
        run.work(*(50 + 40 * ((rank + number) % 3) for rank in run.ranks))
        run.message(number % 6, (number + 3) % 6, 20, LARGE)
        run.collective(["MPI_Alltoallv", "MPI_Barrier", "MPI_Scan"][number % 3], 20)
    trace = run.write("off", offsets(b=30, c=-25), clock_uncertainty=30, clock_mean_uncertainty=20)
    serial = report.json(trace, "--threads", 1)
    least, ideal, most = (serial["run"][f"{key}ideal_seconds"] for key in ("least_", "", "most_"))
    assert least < ideal < most
    assert report.json(trace, "--threads", 4) == serial
    assert json.loads(in_team(any_mpi, 3, "--format", "json", trace)) == serial
    compared = report.json(trace, "--compare", trace)["runs"][0]
    assert (compared["least_ideal_seconds"], compared["most_ideal_seconds"]) == (least, most)
    assert "clocks blur serialization and transfer" in report.prose("--compare", trace, trace)
