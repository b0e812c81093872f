"""A trace with totalled stretches gives exact tables, and estimates that are marked as such."""
import csv
import functools
import io

import pytest
from pytest import approx

from analysis import lockstep
from analysis.figures import column, pick
from harness import product, profiles
from harness.bounded import add_row, add_stretch, allow_totals, bounded, grid
from harness.synthetic import Trace

S = 10 ** 9
EXACT = {"functions": ("name", "calls", "seconds", "bytes", "most_seconds"),
         "lines": ("function", "line", "calls", "seconds", "bytes"),
         "segments": ("from_line", "to_line", "visits", "seconds"),
         "ranks": ("rank", "calls", "compute_seconds", "mpi_seconds", "unrecorded_seconds"),
         "matrix": ("from", "to", "messages", "bytes"), "sizes": ("min_bytes", "messages", "bytes"),
         "collectives": ("function", "calls", "bytes_sent", "bytes_received"),
         "call_tree": ("function", "seconds", "mpi_seconds")}


@functools.cache
def simulated(name, steps=600):
    return lockstep.simulate(getattr(lockstep, name), steps)


def both(trace, spans=None):
    return trace.write("full"), bounded(trace, spans or grid(trace, 0.2, 10)).write("bounded")


def prose(*arguments):
    return " ".join(profiles.text(*arguments).split())


def total(rows, key):
    return sum(column(rows, key))


@pytest.mark.parametrize("name", ["healthy", "load_imbalance", "moving_imbalance", "serialization",
                                  "transfer", "tiny_messages", "late_receiver"])
def test_the_same_run_with_and_without_a_budget(name):
    full, kept = map(product.report, both(simulated(name)))
    assert (full["run"]["detail_share"], kept["run"]["detail_share"]) == (1, approx(0.2, abs=0.03))
    for section, keys in EXACT.items():
        assert pick(kept[section], *keys) == pick(full[section], *keys), section
    for key in "parallel", "load_balance", "communication":
        assert kept["efficiency"][key] == full["efficiency"][key]
    for key in "serialization", "transfer":
        assert kept["efficiency"][key] == approx(full["efficiency"][key], abs=0.02)
    assert column(full["findings"], "kind")[:1] == [name] * (name != "healthy")
    assert pick(kept["findings"], "kind", "line") == pick(full["findings"], "kind", "line")
    slight = 0.03 * full["run"]["seconds"]
    for key in "wait_seconds", "delay_cost_seconds":
        assert column(kept["ranks"], key) == approx(column(full["ranks"], key), abs=2 * slight)
    assert total(kept["waits"], "count") == approx(total(full["waits"], "count"), rel=0.1)
    assert kept["critical_path"]["seconds"] == approx(full["run"]["seconds"])
    assert column(kept["over_time"], "parallel") == approx(column(full["over_time"], "parallel"),
                                                           abs=0.03)
    assert kept["warnings"] == []


def test_rare_long_waits_are_not_taken_for_the_rule():
    """A window that falls into a long wait is long too, and stands for no more than the others."""
    def program(run, step):
        lockstep.transfer(run, step)
        if step % 200 == 100:
            run.work(0, 10_000)
            run.collective(name="MPI_Barrier", site="save.c:5")
    full, kept = map(product.report, both(lockstep.simulate(program, 600)))
    assert pick(kept["findings"], "kind", "line") == pick(full["findings"], "kind", "line")
    for key in "serialization", "transfer":
        assert kept["efficiency"][key] == approx(full["efficiency"][key], abs=0.02)
    assert column(kept["ranks"], "wait_seconds") == approx(column(full["ranks"], "wait_seconds"),
                                                           abs=0.001)


def test_a_rank_that_runs_ahead_holds_nobody_up():
    def pipeline(run, _):
        for rank in run.ranks:
            if rank:
                run.message(rank - 1, rank, takes=10)
            run.work(rank, 100)
    full, kept = map(product.report, both(lockstep.simulate(pipeline, 1000)))
    assert kept["efficiency"]["transfer"] == approx(full["efficiency"]["transfer"], abs=0.02)


def test_the_start_is_no_sample():
    def program(run, step):
        (lockstep.serialization if step < 20 else lockstep.transfer)(run, step)
    trace = lockstep.simulate(program, 600)
    full, kept = map(product.report, both(trace, [(0, 0.007), *grid(trace, 0.04, 10)[1:]]))
    assert kept["efficiency"]["serialization"] == approx(full["efficiency"]["serialization"],
                                                         abs=0.01)


def test_a_window_that_falls_into_a_stall_does_not_stand_for_its_neighbourhood():
    def program(run, step):
        lockstep.transfer(run, step)
        if step in (140, 460):
            lockstep.step_of(run, lambda rank: 10_000 if rank == step % 3 else 100)
    spans = [(begin, begin + 0.0005) for begin in (0.005, 0.028, 0.06, 0.09, 0.112)]
    full, kept = map(product.report, both(lockstep.simulate(program, 600), spans))
    for key in "serialization", "transfer":
        assert kept["efficiency"][key] == approx(full["efficiency"][key], abs=0.02)


def test_rare_long_transfers_come_on_top_of_the_short_ones():
    """A window holds the first of them."""
    def program(run, step):
        (lockstep.transfer if step % 2 else lockstep.moving_imbalance)(run, step)
        if step in (150, 300, 450):
            run.collective(15_000, name="MPI_Alltoall", site="save.c:9")
    spans = [(begin, begin + 0.0011) for begin in (0.01, 0.035, 0.055, 0.095, 0.14)]
    full, kept = map(product.report, both(lockstep.simulate(program, 600), spans))
    assert kept["efficiency"]["transfer"] == approx(full["efficiency"]["transfer"], abs=0.03)


@pytest.mark.parametrize("stall", [27_000, 33_000])
def test_a_stall_beside_load_imbalance_is_no_taking_of_turns(stall):
    """The longer one makes its rank the busiest, though in the detail it only waits."""
    def program(run, step):
        lockstep.load_imbalance(run, step)
        if step == 150:
            lockstep.step_of(run, lambda rank: stall if rank == 2 else 100)
    spans = [(begin, begin + 0.001) for begin in (0.005, 0.015, 0.025, 0.067, 0.075, 0.085)]
    _, kept = both(lockstep.simulate(program, 300, 4), spans)
    assert column(product.report(kept)["findings"], "kind") in (
        ["noise", "load_imbalance"], ["moving_imbalance", "load_imbalance"])


def test_a_rank_under_its_budget_keeps_everything():
    trace = simulated("serialization")
    spans = grid(trace, 0.2, 10)
    full, kept = map(product.report, both(trace, lambda rank: spans if rank else [(0, 9)]))
    assert pick(kept["matrix"], *EXACT["matrix"]) == pick(full["matrix"], *EXACT["matrix"])
    assert kept["efficiency"]["transfer"] == approx(full["efficiency"]["transfer"], abs=0.01)
    assert column(kept["ranks"], "wait_seconds") == approx(column(full["ranks"], "wait_seconds"),
                                                           rel=0.02)


def test_estimates_are_marked_in_every_format():
    full, kept = both(simulated("transfer"))
    report = product.report(kept)
    assert report["efficiency"]["estimated"] == ["serialization", "transfer"]
    assert report["run"]["estimated"][0] == "ideal_seconds"
    assert report["functions"][0]["estimated"] == ["wait_seconds"]
    assert report["findings"][0]["estimated"] == ["seconds"]
    assert "costs an estimated" in report["findings"][0]["text"]
    assert "estimated" not in report["matrix"][0]
    row, *_ = csv.DictReader(io.StringIO(profiles.text("--format", "csv", "--section", "waits",
                                                       kept)))
    assert row["estimated"].split()[:2] == ["seconds", "count"]
    text = prose(kept)
    assert "Figures with ~ are estimates" in text and "Transfer ~63%" in text
    assert "Communication 62%" in text and "recorded" not in text
    assert "estimated" not in profiles.text("--format", "json", full) and "~" not in prose(full)


def test_an_exact_cost_is_not_marked():
    finding, = product.report(both(simulated("load_imbalance"))[1])["findings"]
    assert finding["estimated"] == [] and "estimated" not in finding["text"]
    assert "Rank 1 computes 2.0x longer" in finding["text"]


def test_a_window_has_the_calls_of_its_own_phase():
    def program(run, step):
        (lockstep.transfer if step < 400 else lockstep.load_imbalance)(run, step)
    trace = lockstep.simulate(program, 800)
    paths = both(trace, grid(trace, 0.2, 20))
    for window in ("--to", "0.06"), ("--from", "0.07"):
        full, kept = (product.report(path, *window) for path in paths)
        assert pick(kept["findings"], "kind", "line") == pick(full["findings"], "kind", "line")
        assert kept["efficiency"]["parallel"] == approx(full["efficiency"]["parallel"], abs=0.005)
        assert dict(pick(kept["functions"], "name", "calls")) == approx(
            dict(pick(full["functions"], "name", "calls")), rel=0.1)
        assert kept["traffic"]["bytes"] == approx(full["traffic"]["bytes"], rel=0.1)
        assert "calls" in kept["functions"][0]["estimated"]
        assert "The window cuts a stretch" in " ".join(kept["warnings"])


def test_a_window_has_all_its_calls_though_its_detail_is_slow():
    def program(run, step):
        lockstep.step_of(run, lambda rank: 5000 if step % 50 == 0 else 100)
    paths = both(lockstep.simulate(program, 600), [(0.04, 0.0401), (0.1, 0.1001)])
    full, kept = (product.report(path, "--from", "0.03") for path in paths)
    assert column(kept["ranks"], "calls") == approx(column(full["ranks"], "calls"), rel=0.1)


def test_a_window_within_the_detail_is_exact():
    full, kept = (product.report(path, "--from", "0.021", "--to", "0.029")
                  for path in both(simulated("transfer"), [(0.02, 0.03)]))
    for section in "efficiency", "ranks", "functions", "matrix", "waits", "findings":
        assert kept[section] == full[section]


def test_a_window_without_detail_gives_only_what_it_knows():
    _, kept = both(simulated("transfer"), [(0.02, 0.03)])
    window = "--from", "0.05", "--to", "0.09"
    report = product.report(kept, *window)
    assert report["efficiency"]["parallel"] == approx(100 / 161, abs=0.005)
    assert (report["run"]["detail_share"], report["efficiency"]["transfer"]) == (0, None)
    assert pick(report["ranks"], "wait_seconds", "calls") == [(None, None)] * 3
    finding, = report["findings"]
    assert (finding["kind"], finding["seconds"]) == ("communication", approx(0.04 * 60 / 161, 0.05))


def test_calls_that_no_window_holds_are_not_taken_for_transfer():
    """The turns are too short for the bins to show."""
    def program(run, step):
        (lockstep.serialization if 100 <= step < 400 else lockstep.healthy)(run, step)
    _, kept = both(lockstep.simulate(program, 1500), [(0, 0.005), (0.12, 0.13), (0.15, 0.16)])
    report = product.report(kept)
    assert pick([report["efficiency"]], "serialization", "transfer") == [(None, None)]
    assert column(report["findings"], "kind") == ["communication"]
    assert "above all MPI_Recv" in " ".join(report["warnings"])
    assert dict(pick(report["functions"], "name", "wait_seconds"))["MPI_Recv"] is None
    assert "gives no figure for transfer" in product.run(
        product.tool("report"), "--fail-under", "transfer=0.5", kept, status=1).stderr


def stall(run, number):
    lockstep.step_of(run, lambda rank: 3000 if rank == (0, 1, 2, 2, 0, 1)[number] else 100)


def slow_phase(run, number):
    for _ in range(20):
        lockstep.step_of(run, lambda rank: 300 if rank == number % 3 else 100)


def checkpoint_in_turns(run, _):
    run.collective(name="MPI_Barrier", site="save.c:4")
    for rank in run.ranks:
        run.work(rank, 1500)
        run.collective(name="MPI_Barrier", site="save.c:5")


def large_exchange(run, _):
    run.halo(3000, 1 << 28)


def stuck_call(run, number):
    if number == 2:
        run.collective(200_000, name="MPI_Barrier", site="save.c:9")


@pytest.mark.parametrize("rare, kind", [
    (stall, "noise"), (slow_phase, "moving_imbalance"), (checkpoint_in_turns, "serialization"),
    (large_exchange, "transfer"), (stuck_call, "slow_call")])
def test_a_cause_that_no_window_holds_is_found_by_its_totals(rare, kind):
    spans = []

    def program(run, step):
        if step % 50 == 25:
            spans.append((run.now[0] * lockstep.US, (run.now[0] + 500) * lockstep.US))
        lockstep.healthy(run, step)
        if step % 50 == 45:
            rare(run, step // 50)
    full, kept = map(product.report, both(lockstep.simulate(program, 300), spans))
    assert column(full["findings"], "kind") == [kind]
    assert pick(kept["findings"], "kind", "line") == pick(full["findings"], "kind", "line")
    assert kept["findings"][0]["seconds"] == approx(full["findings"][0]["seconds"], rel=0.1)
    for key in "serialization", "transfer":
        assert kept["efficiency"][key] == approx(full["efficiency"][key], abs=0.03)
    assert kept["warnings"]


def test_waiting_that_only_the_detail_has_is_not_taken_for_the_rule():
    def program(run, step):
        late = 2000 if step < 3 else 100
        lockstep.step_of(run, lambda rank: late if rank == step % 3 else 100, takes=30)
    _, kept = both(lockstep.simulate(program, 600), [(0.0001, 0.006)])
    report = product.report(kept)
    assert column(report["findings"], "kind") == ["communication"]
    assert report["efficiency"]["serialization"] is None


def test_a_part_that_loses_as_much_as_the_rest_but_in_other_calls():
    def program(run, step):
        if step < 40:
            lockstep.moving_imbalance(run, step)
            run.halo(0.5, 1000)
        else:
            lockstep.transfer(run, step)
            run.collective(0.5)
    full, kept = map(product.report, both(lockstep.simulate(program, 800), [(0.001, 0.007)]))
    assert pick(full["findings"], "kind", "line") == [("transfer", 22)]
    assert pick(kept["findings"], "kind", "line") in ([("transfer", 22)], [("communication", 22)])


def test_late_receivers_of_a_part_do_not_explain_slow_sends_of_the_rest():
    def program(run, step):
        for rank in run.ranks:
            run.work(rank, 100 + 2 * (rank == 1))
        run.message(0, 1, takes=0.1 if step < 40 else 60, size=1 << 20, name="MPI_Ssend")
        run.collective()
    full, kept = map(product.report, both(lockstep.simulate(program, 600), [(0.001, 0.004)]))
    assert column(full["findings"], "kind") == ["transfer"]
    assert column(kept["findings"], "kind") in (["transfer"], ["communication"])


def test_transfers_in_turn_are_not_taken_for_waiting():
    """Some rank computes in every bin, as if the others waited for it."""
    def program(run, step):
        first = 2 * (step % 2)
        run.message(first, first + 1, takes=1000, size=1 << 24)
        for rank in 2 - first, 3 - first:
            run.work(rank, 1000)
    full, kept = map(product.report, both(lockstep.simulate(program, 40, 4), [(0.004, 0.016)]))
    assert kept["efficiency"]["transfer"] == approx(full["efficiency"]["transfer"], abs=0.05)
    assert column(kept["findings"], "kind") == ["transfer"]


@pytest.mark.parametrize("usual", [100, 115])
def test_uneven_code_that_no_window_holds_is_told_by_its_totals(usual):
    def program(run, step):
        lockstep.step_of(run, lambda rank: usual if rank == 1 else 100)
        if step % 200 == 100:
            run.collective(name="MPI_Barrier", site="save.c:4")
            run.work(1, 15_000)
            run.collective(name="MPI_Barrier", site="save.c:5")
    _, kept = both(lockstep.simulate(program, 600), [(0.005, 0.009), (0.035, 0.04), (0.07, 0.075)])
    finding, = product.report(kept)["findings"]
    assert (finding["kind"], finding["line"]) == ("load_imbalance", 5)
    assert "between save.c:4 and save.c:5" in finding["text"] and "step.c" not in finding["text"]


def test_a_cause_from_one_part_of_the_run_says_so():
    trace, caution = simulated("transfer"), "seen in only a few parts of the run"
    assert caution in prose(bounded(trace, [(0.02, 0.03)]).write("part"))
    assert caution not in prose(bounded(trace, grid(trace, 0.2, 10)).write("spread"))


def test_a_manager_is_known_though_its_windows_are_longer_than_the_workers():
    def program(run, _):
        for worker in 1, 2:
            run.trace[worker].send(*run.call(worker, 1), 0, 8, site="worker.c:1")
            run.trace[0].recv(*run.call(0, 1, run.now[worker]), worker, 8, site="manager.c:1")
            run.work(0, 50)
            run.trace[0].send(*run.call(0, 1), worker, 8, site="manager.c:2")
            run.trace[worker].recv(*run.call(worker, 1, run.now[0]), 0, 8, site="worker.c:2")
            run.work(worker, 20)
    trace = lockstep.simulate(program, 600)
    full, kept = map(product.report,
                     both(trace, lambda rank: grid(trace, 0.2 if rank else 0.4, 10)))
    for report in full, kept:
        assert column(report["findings"], "kind")[:1] == ["manager_bottleneck"]


def test_limits_and_comparisons():
    full, kept = both(simulated("transfer"))
    for limit, status in (0.6, 0), (0.65, 3):
        product.run(product.tool("report"), "--fail-under", f"parallel={limit},transfer={limit}",
                    kept, status=status)
    compared = product.report(kept, "--compare", full)
    assert column(compared["runs"], "computation_scalability") == [1, 1]
    assert ["transfer" in row["estimated"] for row in compared["runs"]] == [False, True]
    assert set(column(compared["functions"], "change_seconds")) == {0}


@pytest.mark.only_once
def test_any_team_gives_the_same(any_mpi):
    _, kept = both(simulated("late_receiver"))
    for options in ("--format", "json"), ("--format", "json", "--from", "0.05"):
        alone = profiles.text("--threads", 1, *options, kept)
        assert profiles.text("--threads", 3, *options, kept) == alone
        assert any_mpi.run(2, product.PREFIX / "bin/mpitrace-report", "--parallel", *options,
                           kept).stdout == alone


def one_stretch(**attributes):
    """A rank with a barrier from 1 s to 2 s, a stretch until 12 s, and its end at 13 s."""
    trace = allow_totals(Trace(1))
    trace[0].init(0, 1)
    trace[0].collective("MPI_Barrier", 1, 2, site="a.c:1")
    add_stretch(trace[0], 2, 12, **attributes)
    trace[0].finalize(13, 14)
    return trace


def test_a_pause_within_a_stretch_is_not_computation():
    trace = one_stretch(duration_ns=2 * S, unrecorded_ns=5 * S)
    add_row(trace[0], 14, "bins", 0, first_ns=12 * S, last_ns=7 * S, duration_ns=2 * S)
    add_row(trace[0], 14, "bins", 0, first_ns=7 * S, last_ns=2 * S, unrecorded_ns=5 * S)
    report = product.report(trace.write())
    assert pick(report["ranks"], "compute_seconds", "mpi_seconds", "unrecorded_seconds") == [
        (4, 3, 5)]
    assert report["efficiency"]["parallel"] == approx(4 / 7)
    assert column(report["over_time"], "parallel")[11:18] == [None] * 7


def test_a_rare_sleep_is_placed_by_its_own_readings():
    trace = one_stretch()
    thread = trace[0]
    readings = {S: {"off_cpu_ns": 0}, 13 * S: {"off_cpu_ns": 3 * S, "blocked_ns": 3 * S}}
    for time, _, _, attributes in thread.records:
        attributes.update(readings.get(time, {}))
    barrier = trace.region("MPI_Barrier")

    def between(start, end):
        return {"from_region": barrier, "from_site": trace.site(f"a.c:{start}"),
                "region": barrier, "site": trace.site(f"a.c:{end}")}
    add_row(thread, 14, "segments", 7000, duration_ns=7 * S, **between(1, 1))
    add_row(thread, 14, "segments", 3, duration_ns=3 * S, **between(4, 5))
    add_row(thread, 14, "usage", 0, duration_ns=3 * S, off_cpu_ns=3 * S, blocked_ns=3 * S,
            **between(4, 5))
    finding, = product.report(trace.write())["findings"]
    assert (finding["kind"], finding["line"]) == ("blocked", 5)


def test_cancelled_and_coarsened_sends():
    trace = one_stretch()
    for cancelled in {}, {"cancelled": 1}:
        add_row(trace[0], 14, "peers", 2, peer=0, bytes=16, **cancelled)
        add_row(trace[0], 14, "sizes", 2, size_class=4, bytes=16, **cancelled)
    add_row(trace[0], 14, "peers", 5, bytes=5)
    add_row(trace[0], 14, "sizes", 5, size_class=1, bytes=5)
    report = product.report(trace.write())
    assert report["matrix"] == [] and report["traffic"]["messages"] == 5
    assert pick(report["sizes"], "min_bytes", "messages") == [(1, 5)]


def test_regions_and_leaks_add_their_totals():
    trace = allow_totals(Trace(1))
    thread = trace[0]
    thread.init(0, 1)
    thread.enter(1, "solve")
    add_stretch(thread, 2, 12, duration_ns=4 * S)
    thread.leave(12.5, "solve")
    thread.call("MPI_Comm_dup", 12.6, 12.6, site="a.c:7")
    thread.finalize(13, 14)
    add_row(thread, 14, "regions", 0, region=trace.region("solve"), duration_ns=10 * S,
            mpi_ns=4 * S, self_ns=4 * S, self_mpi_ns=S)
    add_row(thread, 14, "regions", 70, region=trace.region("halo"), duration_ns=6 * S,
            from_region=trace.region("solve"), mpi_ns=3 * S, self_ns=6 * S, self_mpi_ns=3 * S)
    place = {"region": trace.region("MPI_Comm_dup"), "site": trace.site("a.c:7")}
    add_row(thread, 14, "handles", 900, operation=0, **place)
    add_row(thread, 14, "handles", 100, operation=0, freed=1, region=trace.region("MPI_Comm_free"))
    report = product.report(trace.write())
    assert pick(report["regions"], "name", "calls", "seconds", "self_seconds", "mpi_seconds") == [
        ("solve", 1, 11.5, 5.5, 4), ("halo", 70, 6, 6, 3)]
    assert pick(report["findings"], "kind", "line")[0] == ("leak", 7)
    assert "800" in report["findings"][0]["text"]


@pytest.mark.parametrize("kind", ["calls", "segments", "peers", "sizes", "collectives", "one_sided",
                                  "mpi_io", "handles", "file_calls", "regions", "constructs",
                                  "forks", "counters", "samples", "sample_stretches", "bins",
                                  "usage", "steps"])
def test_a_row_may_hold_anything(kind):
    most = 2 ** 64 - 1
    trace = one_stretch(duration_ns=most, unrecorded_ns=most, calls=most, last_ns=most)
    add_row(trace[0], 14, kind, most)
    add_row(trace[0], 14, kind, most, region=0, site=77, from_region=99, peer=5, size_class=255,
            duration_ns=most, bytes=most, first_ns=most, longest_ns=most, operation=9, comm=50)
    assert product.report(trace.write())["run"]["seconds"] == 12
