"""Time that was not recorded is not computation, and is not judged."""
import pytest
from pytest import approx

from analysis.figures import column, pick
from export import readers
from harness import product, profiles
from harness.journals import (ABORTED, CALLS, EXITED, FINALIZED, STOPPED, WORLD, Run)
from harness.openmp import NO_OPENMP
from harness.synthetic import Trace

ON, OFF = 1, 2
S = 10 ** 9
TIMES = "compute_seconds", "mpi_seconds", "unrecorded_seconds"


def prose(*arguments):
    return " ".join(profiles.text(*arguments).split())


def check_limit(trace, limit, status):
    return product.run(product.tool("report"), "--fail-under", f"parallel={limit}", trace,
                       status=status).stderr


def times(report):
    return [approx(row) for row in pick(report["ranks"], *TIMES)]


def stepped(hidden, work=(1, 4), steps=10):
    """Journals of steps of 4 s from 1 s on. `hidden` gives each rank's steps that are left out.

    Each step has a block of its own, and `blocks` says where.
    """
    run = Run(len(work))
    run.blocks = {}
    for rank in run.init(time=S):
        for step in range(steps):
            rank.calls.flush()
            if step not in hidden.get(rank.number, ()):
                start = (1 + 4 * step) * S
                rank.calls.barrier(start + work[rank.number] * S, start + 4 * S)
                run.blocks[rank.number, step] = rank.calls.flush()
    return run


def stop(rank, time, then=FINALIZED, at=41):
    rank.define("end", STOPPED, 0, time=time * S)
    if then is None:
        rank.heartbeat(at * S)
    else:
        rank.close(at * S, then)


def capped(stops, work=(1, 4), folder="run"):
    """Each rank of `stops` records that many steps, and the job finishes."""
    run = stepped({rank: range(steps, 10) for rank, steps in stops.items()}, work)
    for rank in run.ranks:
        if rank.number in stops:
            stop(rank, 2 + 4 * stops[rank.number])
        else:
            rank.finalize(41 * S)
    return run.write(folder)


@pytest.mark.parametrize("stops, expected", [
    ({0: 2}, [(2, 6, 32), (40, 0, 0)]), ({1: 2}, [(10, 30, 0), (8, 0, 32)]),
    ({0: 2, 1: 5}, [(2, 6, 32), (20, 0, 20)])])
def test_ranks_that_stop_recording_are_compared_while_all_recorded(stops, expected):
    trace = capped(stops)
    report = product.report(trace)
    assert times(report) == expected
    assert (report["run"]["seconds"], report["run"]["recorded_seconds"]) == approx((40, 8))
    assert report["efficiency"] == approx({
        "parallel": 0.625, "load_balance": 0.625,
        "communication": 1, "serialization": 1, "transfer": 1, **NO_OPENMP})
    assert pick(report["findings"], "kind", "seconds", "ranks") == [
        ("load_imbalance", approx(3), [1])]
    assert report["critical_path"]["unrecorded_seconds"] == approx(32)
    assert column(report["critical_path"]["ranks"], "seconds") == approx([0, 8])
    assert pick(report["delays"], "rank", "direct_seconds", "own_seconds", "others_seconds") == [
        (1, 3, 4, 1)] * 2
    assert column(report["over_time"], "parallel") == approx([0.75, 0.5] * 2 + [None] * 16)
    assert sum(column(report["over_time"], "unrecorded_seconds")) == approx(
        sum(row[2] for row in expected))
    assert set(column(report["segments"], "load_balance")) == {None}
    assert report["last_calls"] == report["diagnosis"] == []
    text = prose(trace)
    assert "Only 8.00 s of the run's 40.0 s was recorded" in text and "finish" not in text
    check_limit(trace, 0.8, status=3)


def test_a_good_part_does_not_vouch_for_the_run():
    trace, whole = capped({0: 2}, work=(4, 4)), capped({}, work=(4, 4), folder="whole")
    assert product.report(trace)["efficiency"]["parallel"] == approx(1)
    assert "healthy" not in prose(trace) and "healthy" in prose(whole)
    assert "Only 8.00 s of the run's 40.0 s" in check_limit(trace, 0.8, status=1)
    runs = product.report(trace, "--compare", whole)["runs"]
    assert pick(runs, "recorded_seconds", "computation_scalability") == [
        approx((40, 1)), approx((8, None))]
    assert "healthy" in prose("--to", 9, trace)


def test_windows_add_up():
    trace = capped({0: 2, 1: 5})
    parts = [product.report(trace, "--from", start, "--to", end)
             for start, end in ((0, 7), (7, 15), (15, 30), (30, 50))]
    assert [part["run"]["recorded_seconds"] for part in parts] == approx([6, 2, 0, 0])
    assert [column(part["ranks"], "unrecorded_seconds") for part in parts] == [
        approx(row) for row in ([0, 0], [6, 0], [15, 9], [11, 11])]
    assert [part["efficiency"]["parallel"] for part in parts] == approx([2 / 3, 0.5, None, None])


@pytest.mark.parametrize("ending, words", [
    (None, "may have been computing, or waiting"), (ABORTED, "later aborted"),
    (EXITED, "later exited")])
def test_a_job_that_fails_after_its_recording_stopped(ending, words):
    run = stepped({0: range(2, 10), 1: range(2, 10)}, work=(4, 4))
    for rank in run.ranks:
        stop(rank, 10, ending)
    trace = run.write()
    report, text = product.report(trace), prose(trace)
    # A journal that was closed has no slots, which alone show that a thread lost nothing.
    assert times(report) == [(8, 0, 32) if ending else (9, 0, 31)] * 2
    assert column(report["last_calls"], "state") == ["unrecorded"] * 2
    assert "The run did not finish" in text and words in text and "healthy" not in text
    if ending is None:
        assert set(report["efficiency"].values()) == {None} and "--to 10.000000" in text
    check_limit(trace, 0.1, status=1)


def test_an_abort_after_the_stop_is_no_hang():
    run = stepped({})
    stop(run.ranks[0], 41, ABORTED, at=43)
    stop(run.ranks[1], 41, None, at=43)
    trace = run.write()
    assert product.report(trace)["efficiency"]["parallel"] == approx(0.625)
    assert "later aborted" in prose(trace) and "may have hung" not in prose(trace)


@pytest.mark.parametrize("returns", [True, False])
def test_a_journal_that_stops_in_finalize(returns):
    run = stepped({})
    for rank in run.ranks:
        rank.calls.enter("MPI_Finalize", 41 * S)
        if returns:
            rank.calls.leave(42 * S)
        stop(rank, 43, None, at=43)
    trace = run.write()
    assert (product.report(trace)["last_calls"] == []) == returns
    assert ("incomplete trace" in prose(trace)) == returns


def test_a_truncated_journal_of_a_job_that_finished():
    run = stepped({})
    run.ranks[0].definitions.flush()
    kept = len(run.ranks[0].journal)
    run.finalize(45 * S)
    del run.ranks[0].journal[kept + 20:]
    trace = run.write()
    report, text = product.report(trace), prose(trace)
    assert times(report)[0] == (10, 30, 4) and report["last_calls"] == []
    assert report["efficiency"]["parallel"] == approx(0.625)
    assert "finish" not in text and "hung" not in text


@pytest.mark.parametrize("loss, unrecorded", [(None, 1), ("in a call", 6), ("full slot", 6)])
def test_a_thread_that_ended_before_the_journal_stopped(loss, unrecorded):
    run = Run(1)
    rank, = run.init(time=S)
    leader = rank.stream(CALLS, 1)
    leader.call("MPI_Wtime", 2 * S, 5 * S)
    if loss == "in a call":
        leader.enter("MPI_Wtime", 5 * S)
    while loss == "full slot" and len(leader.records) < 7500:
        leader.call("MPI_Wtime", 5 * S, 5 * S)
    rank.calls.call("MPI_Wtime", 10 * S, 10 * S)
    stop(rank, 10, None, at=11)
    assert times(product.report(run.write())) == [(7 - unrecorded, 3, unrecorded)]


@pytest.mark.parametrize("lost, unrecorded", [((3, 4), 8), ((9,), 4)])
def test_lost_blocks(lost, unrecorded):
    run = stepped({})
    for step in lost:
        run.ranks[0].journal[run.blocks[0, step] + 66] ^= 1
    run.finalize(41 * S)
    report = product.report(run.write())
    kept = 10 - len(lost)
    assert times(report) == [(kept, 3 * kept, unrecorded), (40, 0, 0)]
    assert report["efficiency"]["parallel"] == approx(0.625)
    assert column(report["findings"], "kind") == ["load_imbalance"]


def test_a_lost_first_block():
    run = Run(2)
    first, _ = run.init(time=S)
    first.calls.barrier(2 * S, 5 * S, comm=1)
    first.journal[first.calls.flush() + 66] ^= 1
    run.finalize(9 * S)
    assert times(product.report(run.write())) == [(4, 0, 4), (8, 0, 0)]


def test_a_killed_rank_without_its_live_file_lacks_its_end():
    run = stepped({}, steps=2)
    for rank in run.ranks:
        rank.read_clock(41 * S)
        rank.definitions.flush()
    folder = run.write()
    (folder / "journal/0.live").unlink()
    report = product.report(folder)
    assert times(report) == [(2, 6, 32), (40, 0, 0)]
    assert column(report["last_calls"], "state") == ["unrecorded", "outside_mpi"]


def test_a_loss_on_one_thread_leaves_the_others_alone():
    run = Run(1)
    rank, = run.init(time=S)
    rank.calls.call("MPI_Wtime", 2 * S, 8 * S)
    helper = rank.stream(CALLS, 1)
    for second in 2, 5, 9:
        helper.call("MPI_Wtime", second * S, second * S)
        rank.journal[helper.flush() + 65] ^= second == 5
    helper.call("MPI_Wtime", 10 * S, 10 * S)
    run.finalize(11 * S)
    assert times(product.report(run.write())) == [(4, 6, 0)]


def test_a_missing_rank_is_unrecorded_throughout():
    run = stepped({})
    run.ranks[1].calls.send(41 * S, 41 * S, 0, comm=WORLD)
    run.finalize(41 * S)
    folder = run.write()
    (folder / "journal/0.journal").unlink()
    report, text = product.report(folder), prose(folder)
    assert times(report) == [(None, None, 40), (40, 0, 0)]
    assert report["last_calls"] == report["never_received"] == []
    assert "only 1 of the 2 ranks" in text and "healthy" not in text
    check_limit(folder, 0.8, status=1)


def without_rank(number):
    run = stepped({})
    run.finalize(41 * S)
    folder = run.write()
    (folder / f"journal/{number}.journal").unlink()
    return folder


def test_waiting_for_a_missing_rank_is_not_transfer():
    trace = without_rank(1)
    report = product.report(trace)
    assert report["efficiency"]["transfer"] is report["efficiency"]["serialization"] is None
    assert report["run"]["ideal_seconds"] is None and report["findings"] == []
    assert "MPI takes 30.0 s (75% of the run), which may be waiting for a missing" in prose(trace)


def test_the_exports_show_a_missing_rank():
    trace = without_rank(1)
    assert product.report(trace)["run"]["recorded_seconds"] == 0
    assert_exports_lack(trace, {1: 40 * S}, compute=10 * S)
    readers.export("vampir", trace, "cut", "--from", 7, "--to", 15)
    assert times(product.report("cut"))[1] == (None, None, 8)


@pytest.mark.parametrize("stops, window, expected", [
    ({}, (2.5, 4.5), [(0, 2, 0), (2, 0, 0)]), ({0: 2}, (20, 30), [(0, 0, 10), (10, 0, 0)])])
def test_a_rank_without_calls_in_a_cut_is_not_missing(stops, window, expected):
    trace, window = capped(stops), ("--from", window[0], "--to", window[1])
    readers.export("vampir", trace, "cut", *window)
    cut, whole = product.report("cut"), product.report(trace, *window)
    assert times(cut) == expected
    assert cut["efficiency"]["parallel"] == whole["efficiency"]["parallel"]


def test_totals_that_lack_time_are_not_compared():
    report = product.report(capped({0: 2}), "--compare", capped({}, folder="whole"))
    assert column(report["runs"], "compute_seconds") == [approx(25), None]
    for table in "functions", "sites":
        assert set(pick(report[table], "calls", "seconds", "change_seconds")) == {(None,) * 3}
        assert max(column(report[table], "reference_seconds")) == approx(15)


@pytest.mark.parametrize("pauses, words", [
    (True, "While all are recorded, rank 1 computes 2.5x longer than the others, above all"),
    (False, "Rank 1 computes 2.5x longer than the others, above all")])
def test_the_excess_in_a_segment_that_only_one_rank_has(pauses, words):
    """In the 5 s of each step that both record, rank 0 computes 2 s and rank 1 5 s."""
    length = 8 if pauses else 5
    trace = profiles.Trace(2, end=1 + 2 * length)
    for start in 1, 1 + length:
        if pauses:
            switch(trace[1], start, start + 3)
        else:
            trace[1].call("MPI_Wtime", start, start)
        trace[0].collective("MPI_Barrier", start + length - 3, start + length)
        trace[1].collective("MPI_Barrier", start + length, start + length)
    assert words in prose(trace.write())


def as_the_release_wrote(ends):
    """Rank 0 computes 1 s and rank 1 4 s, and readings go on after the recording has stopped."""
    trace = profiles.Trace(2, end=41)
    trace.property("complete", "false")
    for rank, end in enumerate(ends):
        trace[rank].collective("MPI_Barrier", 2 + 3 * rank, 5)
        trace.resources(rank, 41, memory=1)
        trace.property("end", end, rank)
        if end == "finalized":
            trace[rank].finalize(41, 41)
    return Trace.write(trace)


@pytest.mark.parametrize("second, headline", [
    ("finalized", None), ("stopped", "does not say how the run ended"),
    ("killed", "The run did not finish")])
def test_a_stop_in_a_trace_of_the_first_release(second, headline):
    trace = as_the_release_wrote(["stopped", second])
    report, text = product.report(trace), prose(trace)
    assert times(report)[0] == (1, 3, 36)
    assert report["efficiency"]["parallel"] == approx(0.625)
    assert headline in text if headline else report["last_calls"] == []
    assert ("did not finish" in text) == (second == "killed")


def test_a_loss_that_the_first_release_did_not_place():
    trace = as_the_release_wrote(["finalized"] * 2)
    assert "does not say when records were lost" in prose(trace)
    check_limit(trace, 0.5, status=1)


def switch(thread, *moments):
    for number, time in enumerate(moments):
        thread.record(time, "MeasurementOnOff", ON if number % 2 else OFF)


def test_ranks_that_pause_at_different_times():
    trace = profiles.Trace(2, end=21)
    for rank in range(2):
        for start in 1, 17:
            trace[rank].collective("MPI_Barrier", start + 1 + 3 * rank, start + 4)
    switch(trace[0], 5, 13)
    switch(trace[1], 9, 17)
    trace[1].send(6, 6, 0)
    trace[1].send(17, 17, 0, site="late.c:1")
    report = product.report(trace.write())
    assert times(report) == [(6, 6, 8), (12, 0, 8)]
    assert report["efficiency"]["parallel"] == 0.625 and report["run"]["ideal_seconds"] == 8
    assert pick(report["never_received"], "file", "count") == [("late.c", 1)]


def test_a_pause_of_all_ranks_is_no_fault_of_the_trace():
    trace = profiles.Trace(2, end=21)
    for rank in range(2):
        switch(trace[rank], 2, 20)
    trace = trace.write()
    assert "healthy where it was recorded" in prose(trace)
    check_limit(trace, 0.8, status=0)


def test_ranks_that_start_late_and_pause_together_are_judged_in_full():
    trace = Trace(2)
    for rank, start in enumerate([1, 5]):
        trace[rank].init(0, start)
        switch(trace[rank], start, 6)
        trace[rank].finalize(9, 10)
    check_limit(trace.write(), 0.8, status=0)


def test_the_scraps_between_pauses_are_not_judged():
    trace = profiles.Trace(2, end=21)
    switch(trace[1], 1.001, 21)
    trace = trace.write()
    assert product.report(trace)["efficiency"]["parallel"] is None
    assert "too little to judge" in prose(trace)


def test_waiting_for_a_paused_rank_has_no_cost_before_it_resumes():
    trace = profiles.Trace(2, end=11)
    switch(trace[1], 2, 8)
    trace[0].recv(3, 11, 1)
    trace[1].send(11, 11, 0)
    report = product.report(trace.write())
    assert column(report["ranks"], "wait_seconds") == [8, 0]
    assert pick(report["delays"], "rank", "in_call", "direct_seconds") == [(1, False, 3)]
    assert sum(column(report["critical_segments"], "seconds")) == 4


@pytest.mark.parametrize("switches", [
    {0: [(3, OFF), (8, ON)]}, {0: [(3, OFF)], 2: [(8, ON)]},
    {0: [(3, OFF), (5, ON)], 2: [(4, OFF), (8, ON)]}])
def test_a_pause_holds_for_every_thread_of_the_rank(switches):
    trace = profiles.Trace(1, end=11)
    threads = trace[0], trace.thread(0), trace.thread(0)
    threads[1].call("MPI_Wtime", 1, 2)
    threads[1].call("MPI_Wtime", 9, 10)
    for thread, records in switches.items():
        for time, mode in records:
            threads[thread].record(time, "MeasurementOnOff", mode)
    assert times(product.report(trace.write())) == [(3, 2, 5)]


@pytest.mark.parametrize("window, expected", [((), (2, 3, 5)), (("--from", 5), (1, 2, 3))])
def test_another_tool_switches_off_inside_a_call(window, expected):
    trace = profiles.Trace(1, end=11)
    trace[0].call("MPI_Pcontrol", 2, 10)
    switch(trace[0], 3, 8)
    report = product.report(trace.write(), *window)
    assert times(report) == [expected]
    assert ("MPI_Pcontrol", 1) in pick(report["functions"], "name", "calls")


@pytest.mark.parametrize("finishes", [True, False])
def test_a_pause_that_never_ends(finishes):
    run = stepped({}, steps=2)
    for rank in run.ranks:
        rank.calls.put("pause", time=9 * S)
        rank.close(41 * S) if finishes else rank.heartbeat(41 * S)
    report = product.report(run.write())
    assert times(report) == [(2, 6, 32), (8, 0, 32)]
    assert column(report["last_calls"], "state") == ([] if finishes else ["unrecorded"] * 2)
    assert report["efficiency"]["parallel"] == (approx(0.625) if finishes else None)


def test_cpu_use_is_not_spread_over_the_time_after_the_last_reading():
    trace = profiles.Trace(2, end=101)
    for rank in range(2):
        trace.property("end", "stopped", rank)
        trace.property("last_seen_ns", 101 * S, rank)
        trace[rank].call("MPI_Wtime", 11, 11)
        for time in 1, 11:
            trace.resources(rank, time, cpu_time=time * S, involuntary_switches=1000 * time)
    assert "has a CPU for only" not in prose("--section", "resources", trace.write())


def assert_exports_lack(trace, unrecorded, compute):
    readers.export("perfetto", trace, "out.json")
    assert {event["pid"] - 1: event["dur"] for event in readers.Perfetto("out.json").events["X"]
            if event["name"] == "(not recorded)"} == unrecorded
    readers.export("paraver", trace, "out.prv")
    assert {task - 1: end - begin for task, _, begin, end, state in
            readers.Paraver("out.prv").states if state == 14} == unrecorded
    readers.export("folded", trace, "out.folded")
    stacks = readers.folded("out.folded")
    assert (stacks["(not recorded)"], stacks["[compute]"]) == (sum(unrecorded.values()), compute)


def test_the_exports_agree_with_the_report():
    trace = capped({0: 2, 1: 5})
    assert_exports_lack(trace, {0: 32 * S, 1: 20 * S}, compute=22 * S)
    readers.export("vampir", trace, "cut", "--from", 7, "--to", 15)
    assert column(product.report("cut")["ranks"], "unrecorded_seconds") == approx([6, 0])


def test_a_trace_without_mpi_calls_is_not_judged():
    trace = Trace(2)
    for rank in range(2):
        trace[rank].call("solve", 0, 5)
    trace = trace.write()
    assert set(product.report(trace)["efficiency"].values()) == {None}
    assert "holds no MPI calls" in prose(trace)
    check_limit(trace, 0.5, status=1)
