"""What ranks do between calls besides computing, on traces with exact times."""
import pytest
from pytest import approx

from harness.off_cpu import Run
from harness.profiles import MIB, findings, pick, section

PARTS = "blocked_seconds", "preempted_seconds", "system_seconds", "bytes_written"


def parts(trace, name="ranks", *options):
    return [pick(row, *PARTS) for row in section(trace, name, *options)]


def asleep(seconds):
    return seconds, {"blocked": seconds}


def starved(work, share):
    return work / share, {"preempted": work / share - work}


def test_each_rank_and_segment_gets_its_own_and_calls_keep_theirs():
    run = Run(2).step((3, {"blocked": 1, "preempted": 0.5, "system": 0.25, "written": 700}), 1,
                      in_call=[{}, {"blocked": 1, "preempted": 1, "written": 50}])
    trace = run.step(1, asleep(1), site="a.c:20").write()
    assert parts(trace) == [(1, 0.5, 0.25, 700), (1, 0, 0, 0)]
    assert {row["to_line"]: pick(row, *PARTS) for row in section(trace, "segments")} == {
        9: (1, 0.5, 0.25, 700), 20: (1, 0, 0, 0)}
    assert parts(trace, "ranks", "--from", 4.25, "--to", 4.75) == [(0, 0, 0, 0), (0.5, 0, 0, 0)]


def test_what_a_trace_cannot_tell_is_null(stepped):
    assert parts(stepped([[1]], folder="without")) == [(None,) * 4]
    assert parts(Run(1, has_bytes=False).step(asleep(1)).write("no_bytes")) == [(1, 0, 0, None)]
    # The kernel has no schedstat; the readings end early.
    assert parts(Run(1).step((1, {"off_cpu": 0.5})).write("untold")) == [(None,) * 4]
    assert parts(Run(1).step(asleep(1)).step(1, reads=False).write("early")) == [(None,) * 4]


@pytest.mark.parametrize("in_computation", [True, False])
def test_short_spells_are_divided_as_those_were_that_stood_alone(in_computation):
    run, spell = Run(1), {"blocked": 40e-6}
    for step in range(2001):
        run.step((50e-6, spell if in_computation else {}), transfer=50e-6,
                 in_call=[{} if in_computation else spell], reads=step % 500 < 2)
    (blocked, *_), = parts(run.write())
    assert blocked == approx(2001 * 40e-6 * in_computation, abs=1e-4)


def test_calls_that_were_never_seen_to_write_take_no_bytes_from_a_rare_dump():
    run = Run(1).step(0.001, transfer=0.001)
    run.step((0.001, {"written": MIB}), transfer=0.1, reads=False).step(0.001, transfer=0.1)
    assert parts(run.write())[0][3] == approx(MIB, rel=0.01)


@pytest.mark.parametrize("amounts, says", [
    ({"blocked": 3}, "It is sleeping or doing I/O, not computing: it is blocked for 3.00 s, and "
                     "moves no bytes with read or write. Look for a sleep"),
    ({"blocked": 3, "written": 4 * MIB},
     "It is doing I/O, not computing: it is blocked for 3.00 s, and writes 4 MiB. Write less"),
    ({"system": 3, "written": 4096 * MIB}, "it is in the kernel for 3.00 s, and writes 4 GiB.")])
def test_a_late_rank_that_does_not_compute_is_not_told_to_spread_its_work(amounts, says):
    (finding,) = findings(Run(2).step((4, amounts), 1).write()).values()
    assert pick(finding, "kind", "seconds", "ranks") == ("load_imbalance", 1.5, [0])
    assert "Rank 0 takes 4.0x longer" in finding["text"] and says in finding["text"]
    assert "--io" in finding["text"] and "Spread" not in finding["text"]


@pytest.mark.parametrize("amounts, says, spreads", [
    ({"blocked": 0.2}, "computes 4.0x longer", True),
    ({"blocked": 1.5}, "It is partly sleeping or doing I/O", True),
    ({"system": 1.5}, "1.50 s a rank is in the kernel", True),
    ({"system": 3}, "only if it cannot be avoided", False),
    ({"blocked": 1.5, "system": 1.25}, "1.25 s a rank is in the kernel", False),
    ({"written": 100 * MIB}, "writes 100 MiB there, so that time may be formatted I/O", False)])
def test_a_late_rank_that_computes_above_all(amounts, says, spreads):
    text = findings(Run(2).step((4, amounts), 1).write())["load_imbalance"]["text"]
    assert says in text and ("Spread that work" in text) == spreads


@pytest.mark.parametrize("written", [MIB, 100 * MIB])
def test_ranks_that_may_format_in_turn_are_told_so(written):
    writing = 3, {"written": written}
    found = findings(Run(2).step(writing, 0.1).step(0.1, writing).write())
    text = found["moving_imbalance"]["text"]
    assert ("may be formatted I/O: mpitrace --io tells" in text) == (written > MIB)


@pytest.mark.parametrize("preempted", [0, 2])
def test_one_long_wait_for_a_cpu_is_no_slow_call(preempted):
    run = Run(1)
    for _ in range(100):
        run.step(0.01, transfer=0.04)
    run.step(0.01, transfer=2, in_call=[{"preempted": preempted}])
    assert ("slow_call" in findings(run.write())) == (not preempted)


def test_ranks_that_write_in_turn_are_told_so():
    writing = 3, {"blocked": 3, "written": MIB}
    found = findings(Run(2).step(writing, 0.1).step(0.1, writing).write())
    text = found["moving_imbalance"]["text"]
    assert "doing I/O, not computing" in text and "Balance" not in text


@pytest.mark.parametrize("amounts, kind", [
    ({"blocked": 9.4}, "blocked"), ({"blocked": 9.4, "written": 4 * MIB}, "slow_io"),
    ({"system": 9.4, "written": 4096 * MIB}, "slow_io")])
def test_ranks_that_stall_alike_get_a_finding(amounts, kind):
    (finding,) = findings(Run(2).step((10, amounts), (10, amounts)).write()).values()
    assert pick(finding, "kind", "seconds", "ranks", "line") == (kind, approx(9.4), [0, 1], 9)


@pytest.mark.parametrize("computations, says", [
    ([(10, {"blocked": 0.5, "preempted": 0.5})] * 2, "is healthy"),
    ([(10, {"blocked": 0.9, "preempted": 0.8, "system": 0.7})] * 2, "runs for only 76%"),
    ([(10, {"system": 5})] * 2, "run in the kernel for 50% of it: mpitrace --sample"),
    ([(10, {"written": 200 * MIB})] * 2, "write 400 MiB in code that takes 100% of their time"),
    ([(10, {"written": 20 * MIB})] * 2, "is healthy"),
    ([asleep(10), 10], "are blocked for 50% of it")])
def test_healthy_is_said_only_of_ranks_that_run_their_own_code(report, computations, says):
    trace = Run(2).step(*computations).write()
    assert findings(trace) == {}
    assert says in report.prose(trace) and ("healthy" in report.prose(trace)) == ("healthy" in says)


def test_a_run_that_is_mostly_the_tracers_writing_is_not_healthy(report):
    run = Run(1)
    run.trace[0].record(2, "BufferFlush", 8 * 10 ** 9)
    assert "the tracer's own writing takes 6.00 s" in report.prose(run.step(10).write())


def test_a_rank_that_waits_for_its_own_threads_or_gpu_does_not_sleep(report):
    run = Run(1).step(asleep(10))
    run.trace.resources(0, 1, cpu_time=0)
    run.trace.resources(0, 11, cpu_time=40e9)
    trace = run.write()
    assert findings(trace) == {} and "while others run. mpitrace --sample" in report.prose(trace)
    run = Run(1).step(asleep(10))
    run.trace.property("gpu_runtime", "CUDA", 0)
    assert findings(run.write("gpu")) == {}


def test_a_rank_that_waits_for_children_that_compute_does_not_sleep(report):
    waiting = 10, {"blocked": 10, "children": 9, "written": 4 * MIB}
    trace = Run(2).step(waiting, waiting).write()
    assert findings(trace) == {}
    assert "while their child processes use 18.0 s of CPU" in report.prose(trace)
    text = findings(Run(2).step(waiting, 1).write("late"))["load_imbalance"]["text"]
    assert "its child processes use 9.00 s of CPU" in text and "not computing" not in text


@pytest.mark.parametrize("amounts, kinds", [
    ({"blocked": 9, "children": 0.5}, ["blocked"]),
    ({"system": 9, "written": 4096 * MIB, "blocked": 0.1, "children": 0.1}, ["slow_io"]),
    ({"system": 5, "written": 4 * MIB, "io_calls": 2_000_000}, ["slow_io"]),
    ({"system": 5, "written": 4 * MIB, "io_calls": 1000}, [])])
def test_a_short_command_or_a_log_explains_only_so_much(amounts, kinds):
    assert list(findings(Run(1).step((10, amounts)).write())) == kinds


@pytest.mark.parametrize("cpu_time, is_stopped", [(1e9, True), (8e9, False)])
def test_a_suspended_job_has_no_slow_network(report, cpu_time, is_stopped):
    run = Run(2).step(1, 1, transfer=8, in_call=[{"blocked": 8}] * 2).step(1, 1)
    for rank in range(2):
        for time, used in (1, 0), (1.5, 5e8), (10.5, 5e8 + cpu_time), (11, 1e9 + cpu_time):
            run.trace.resources(rank, time, cpu_time=used)
    trace = run.write()
    assert (findings(trace) == {}) == is_stopped
    assert ("Ranks 0-1 stood still for 8.00 s" in report.prose(trace)) == is_stopped


@pytest.mark.parametrize("cpu_time, warns", [(3e9, True), (10e9, False)])
def test_a_cut_without_readings_warns_if_its_ranks_are_off_their_cpus(report, cpu_time, warns):
    run = Run(1).step(10, reads=False)
    run.trace.property("note::cut", "this trace is a cut")
    run.trace.resources(0, 1, cpu_time=0)
    run.trace.resources(0, 11, cpu_time=cpu_time)
    assert ("run for only about 30% of this cut" in report.prose(run.write())) == warns


def kinds_and_costs(trace):
    return [(kind, row["seconds"]) for kind, row in findings(trace).items()]


def test_a_rank_that_shares_its_core_has_no_more_work():
    trace = Run(2, hosts=["a", "b"]).step(1, starved(1, 0.25)).write()
    (finding,) = findings(trace).values()
    assert pick(finding, "kind", "seconds", "ranks") == ("lost_cpu", 3, [1])
    assert "Rank 1 on b has a core for only 25% of the time" in finding["text"]


def test_turns_that_are_lost_at_random_are_no_serialization():
    assert kinds_and_costs(Run(2).step(starved(1, 0.25), 1).step(1, starved(1, 0.25)).write()) == [
        ("lost_cpu", 6)]


def test_lost_turns_inside_calls_are_not_blamed_on_the_network():
    run = Run(2)
    for _ in range(50):
        run.step(0.004, 0.004, transfer=0.016, in_call=[{"preempted": 0.009}] * 2)
    assert kinds_and_costs(run.write()) == [("lost_cpu", approx(0.8))]


def test_what_an_estimate_leaves_over_is_no_finding():
    run = Run(2)
    for _ in range(50):
        run.step(0.0004, 0.0002, transfer=0.0196, in_call=[{"preempted": 0.0097}] * 2)
    assert list(findings(run.write())) == ["lost_cpu"]


@pytest.mark.parametrize("ranks, is_bound", [(2, False), (16, True)])
def test_a_cost_far_beyond_any_ranks_own_loss_is_called_a_bound(ranks, is_bound):
    run = Run(ranks).step(*[1] * ranks, transfer=10, in_call=[{"preempted": 0.6}] * ranks)
    text = findings(run.write())["lost_cpu"]["text"]
    assert ("upper bound: no rank itself loses more than 0.60 s" in text) == is_bound


def test_one_starved_rank_with_little_work_hides_no_serialization():
    run = Run(17)
    for slow in range(16):
        steps = [starved(2 if rank == slow else 1, 0.94) for rank in range(16)]
        run.step(*steps, starved(0.02, 0.2))
    # With a core for each, the steps would take 32 s and each rank's work 17 s.
    assert findings(run.write())["moving_imbalance"]["seconds"] > 15 / 2


@pytest.mark.parametrize("preempted, is_late", [(0, True), (1, False)])
def test_a_receiver_that_waits_for_a_cpu_is_not_late(preempted, is_late):
    run = Run(2)
    sender, receiver = run.ranks
    receiver.spend(1.01, preempted=preempted)
    receiver.thread.enter(2.01, "MPI_Comm_rank")
    receiver.read()
    receiver.thread.leave(2.01, "MPI_Comm_rank")
    sender.thread.send(1.01, 2.02, 1, MIB)
    receiver.thread.recv(2.01, 2.02, 0, MIB)
    sender.now = receiver.now = 2.02
    run.step(0.001, 0.001).step(0.001, 0.001, transfer=5)
    assert ("late_receiver" in findings(run.write())) == is_late


def test_a_rank_that_would_have_waited_anyway_loses_nothing():
    trace = Run(2).step(4, 1, in_call=[{}, {"preempted": 2.9}]).write()
    assert kinds_and_costs(trace) == [("load_imbalance", 1.5)]


def test_an_imbalance_is_found_under_a_heavy_loss():
    trace = Run(2).step(starved(4, 0.1), starved(1, 0.1)).write()
    assert kinds_and_costs(trace) == [("lost_cpu", approx(36)), ("load_imbalance", approx(1.5))]
    assert "costs 1.50 s (4% of the run, and 38% without the lost CPU time)" in (
        findings(trace)["load_imbalance"]["text"])
    assert "costs 36.0 s (90% of the run)" in findings(trace)["lost_cpu"]["text"]


def test_a_sliver_of_a_starved_run_is_no_finding():
    assert list(findings(Run(2).step(starved(4, 0.01), starved(1, 0.01)).write())) == ["lost_cpu"]


def test_the_finding_on_crowded_cores_gets_the_cost():
    run = Run(2).step(starved(1, 0.5), starved(1, 0.5))
    for rank in range(2):
        run.trace.property("cpus", "3", rank)
    assert kinds_and_costs(run.write()) == [("shared_core", 1)]


def test_ranks_that_share_a_core_in_turns_are_not_said_to_be_slowed():
    run = Run(2).step(starved(1, 0.5), starved(1, 0.5))
    turns = Run(2).step(1, 0).step(0, 1)
    for each, name, slowed in (run, "at_once", True), (turns, "turns", False):
        for rank in range(2):
            each.trace.property("cpus", "3", rank)
        text = findings(each.write(name))["shared_core"]["text"]
        assert ("That slows them" in text, "under a tenth" in text) == (slowed, not slowed)


def test_a_slow_node_is_judged_without_the_cpu_time_that_it_lost():
    slow = starved(2, 0.5)
    found = findings(Run(4, ["a", "a", "b", "b"]).step(1, 1, slow, slow).write())
    assert pick(found["slow_node"], "seconds", "ranks") == (approx(1), [2, 3])
    assert "2.0x longer" in found["slow_node"]["text"] and found["lost_cpu"]["seconds"] == approx(2)


@pytest.mark.parametrize("late, warns", [(6.5, True), (15, False)])
def test_text_that_could_outweigh_the_findings_is_mentioned_above_them(report, late, warns):
    """At 40 MiB a second, each rank would need 2 s for it. The imbalance costs 0.75 s or 5 s."""
    dump = 0.1, {"written": 80 * MIB}
    trace = Run(2).step(late, 5).step(dump, dump, site="a.c:20").write()
    assert list(findings(trace)) == ["load_imbalance"]
    assert ("larger loss than these, since it writes 160 MiB" in report.prose(trace)) == warns


@pytest.mark.parametrize("dump, elsewhere, shares_out", [
    ((3, {"blocked": 3}), 5, True), ((3, {"system": 0.13}), 5, False),
    ((0.13, {"blocked": 0.13}), asleep(8), False), (None, 8, True)])
def test_parallel_io_is_advised_only_where_the_writing_takes_time(dump, elsewhere, shares_out):
    """Without a dump it is another thread that writes, for a time that the trace does not tell."""
    run = Run(2).step(elsewhere, 5)
    if dump:
        run.step((dump[0], {**dump[1], "written": 128 * MIB}), 0, site="a.c:20")
    for rank in range(2):
        for time, written in (1, 0), (run.ranks[0].now, 128 * MIB * (rank == 0)):
            run.trace.resources(rank, time, bytes_read=0, bytes_written=written)
    text = findings(run.write())["single_rank_io"]["text"]
    assert ("MPI-IO" in text) == shares_out
    assert ("take only 0.13 s" in text and "--sample" in text) != shares_out


def test_a_comparison_says_which_run_lost_its_cpus(report):
    quiet, busy = Run(1).step(1).write("quiet"), Run(1).step(starved(1, 0.25)).write("busy")
    assert [pick(row, "preempted_seconds", "lost_cpu_seconds")
            for row in report.json(busy, "--compare", quiet)["runs"]] == [(0, 0), (3, 3)]
    prose = report.prose("--compare", quiet, busy)
    assert f"In {busy} lost CPU time costs 3.00 s (75% of the run)" in prose
    assert prose.count("lost CPU") == 1
