"""The figures about threads, on synthetic OpenMP traces in our style and in Score-P's."""
import random
from collections import Counter

import _otf2 as otf2
import pytest
from pytest import approx

from analysis.figures import column, pick
from analysis.team_simulation import BEGIN, MS, PARTS, TeamSimulation, efficiencies
from analysis.test_invariants import printed
from export.readers import export
from harness import product, profiles
from harness.openmp import HYBRID, NO_OPENMP, OPENMP, Team, region
from harness.synthetic import TICKS, Trace

TIMES = ("useful_seconds", "mpi_seconds", "openmp_wait_seconds", "idle_seconds")


def run_of(trace, end):
    """Puts MPI_Init before 1 s and MPI_Finalize at `end` around what the ranks do, and writes."""
    for thread in trace.threads[:trace.ranks]:
        records, thread.records = thread.records, []
        thread.init(0, 1)
        thread.records += records
        thread.finalize(end, end + 1)
    return trace.write()


def hybrid(report):
    return {key: report["efficiency"][key] for key in HYBRID}


def check_against(simulation, report, *window):
    time, by_line = simulation.count(*window)
    assert hybrid(report) == approx(efficiencies(time))
    for part in ("useful", "mpi", "serial", "imbalance", "scheduling", "openmp_wait", "lock_wait"):
        assert sum(column(report["threads"], f"{part}_seconds")) == approx(time[part] * MS), part
    for row in report["parallel_regions"]:
        for part in ("useful", "mpi", "mpi_idle", "imbalance", "scheduling", "lock_wait"):
            assert row[f"{part}_seconds"] == approx(by_line[row["line"]][part] * MS), (row, part)
    assert sorted(column(report["parallel_regions"], "line")) == sorted(by_line)
    assert sum(column(report["serial_sections"], "idle_seconds")) == approx(time["serial"] * MS)
    assert sum(column(report["thread_waits"], "seconds")) == approx(time["openmp_wait"] * MS)


@pytest.mark.parametrize("seed", range(8))
def test_a_random_program_and_its_windows(seed):
    simulation = TeamSimulation(seed, foreign=seed % 2)
    if seed % 3 == 0:
        simulation.pause()
    anchor = simulation.trace.write()
    report = product.report(anchor, "--threads", 1)
    check_against(simulation, report)
    assert product.report(anchor, "--threads", 3) == report
    assert not any(row["name"].startswith(("!$omp", "omp_")) for row in report["regions"])
    if not simulation.unjudged:
        assert report["warnings"] == []
        for key in "hybrid", "openmp":
            assert sum(column(report["over_time"], key)) / 20 == approx(report["efficiency"][key])
    cuts = sorted(simulation.random.sample(range(BEGIN + 20, simulation.end - 5), 3))
    for begin, end in zip([0, *cuts], [*cuts, simulation.end]):
        check_against(simulation, product.report(anchor, "--from", begin * MS, "--to", end * MS),
                      begin, end)


@pytest.mark.only_once
def test_a_team_of_processes_gives_the_same(any_mpi):
    simulation = TeamSimulation(4, ranks=5)
    options = simulation.trace.write(), "--section", "all"
    assert printed(*options, launcher=any_mpi.launcher(3)) == printed(*options)


def test_each_kind_of_idleness():
    trace = Trace(1)
    team = Team(trace, 0, 3)
    with team.parallel(2, 6, "main@a.c:5 > solve (OpenMP)@s.c:31") as (first, second, third):
        first.end(3)
        second.wait("critical", 2, 3, "s.c:35", held_until=4)
        third.end(5)
        third.task(5, 5.5, "s.c:40")
    trace[0].collective("MPI_Barrier", 7, 8, site="a.c:9")
    with team.parallel(8, 11, "a.c:20", size=2):
        pass
    report = product.report(run_of(trace, 11))
    assert pick(report["threads"], "openmp_number", "role", *TIMES) == [
        (0, "primary", 6, 1, 3, 0), (1, "worker", 6, 0, 1, 3), (2, "worker", 3.5, 0, 0.5, 6)]
    assert hybrid(report) == approx({
        "hybrid": 15.5 / 30, "openmp": 18.5 / 30, "openmp_serialization": 23 / 30,
        "openmp_load_balance": 20 / 23, "openmp_scheduling": 18.5 / 20})
    assert pick(report["parallel_regions"], "file", "line", "calls", "most_threads", "seconds",
                "serial_seconds", "lock_wait_seconds", "tasks", "busiest_thread") == [
        ("s.c", 31, 1, 3, 4, 0, 1, 1, 2), ("a.c", 20, 1, 2, 3, 3, 0, 0, None)]
    assert set(pick(report["serial_sections"], "from_function", "to_line", "inside", "seconds",
                    "idle_seconds")) == {("MPI_Init", 31, False, 1, 2),
                                         ("!$omp parallel @s.c:31", 9, False, 1, 2),
                                         ("!$omp parallel @a.c:20", 20, True, 3, 3)}
    assert pick(report["thread_waits"], "kind", "line", "count", "seconds") == [
        ("end of region", 31, 2, 3.5), ("critical section", 35, 1, 1)]


def test_without_openmp_there_are_no_such_figures():
    trace = Trace(2)
    trace[0].call("MPI_Barrier", 2, 3)
    helper = trace.thread(0)
    for start in 2, 4:
        helper.call("MPI_Comm_rank", start, start + 0.25)
    anchor = run_of(trace, 5)
    report = product.report(anchor)
    assert hybrid(report) == NO_OPENMP
    assert report["parallel_regions"] == report["serial_sections"] == []
    assert pick(report["threads"], "rank", "role", *TIMES) == [
        (0, "primary", 3, 1, None, None), (0, "other", 1.75, 0.5, None, None),
        (1, "primary", 4, 0, None, None)]
    assert "OpenMP" not in profiles.text(anchor)


def test_teams_of_one_lose_nothing_and_are_not_shown():
    trace = Trace(1)
    with Team(trace, 0, 1).parallel(2, 3, "a.c:5"):
        pass
    trace[0].call("MPI_Barrier", 4, 5)
    anchor = run_of(trace, 5)
    assert hybrid(product.report(anchor)) == {**dict.fromkeys(HYBRID, 1), "hybrid": 0.75}
    assert "Hybrid" not in profiles.text(anchor) and "Parallel region" not in profiles.text(anchor)


def test_threads_that_merely_exist_are_no_idle_workers():
    trace = profiles.Trace(1, end=5)
    trace.sample(trace.thread(0), 1, 1.1, "progress@p.c:3")
    trace.thread(0).call("MPI_Recv", 1, 5, site="listen@a.c:3")
    team = Team(trace, 0, 2)
    for start in 1, 2, 3, 4:
        with team.parallel(start, start + 0.75, "a.c:5") as (_, worker):
            worker.end(start + 0.25)
        trace[0].collective("MPI_Barrier", start + 0.75, start + 1)
    report = product.report(trace.write())
    assert pick(report["threads"], "role", "counted", "useful_seconds", "imbalance_seconds") == [
        ("primary", True, 3, 0), ("other", False, None, None), ("listener", False, 0, None),
        ("worker", True, 1, 2)]
    assert report["efficiency"]["hybrid"] == 0.5


@pytest.mark.parametrize("turns", [False, True])
def test_threads_that_take_turns_in_mpi_are_pointed_out(turns):
    trace = Trace(1)
    with Team(trace, 0, 2).parallel(1, 5, "a.c:5") as members:
        for step, start in enumerate((2, 4)):
            caller = step * turns
            members[caller].thread.call("MPI_Barrier", start, start + 1)
            members[1 - caller].wait("barrier", start, start + 1, "a.c:7")
    text = " ".join(profiles.text(run_of(trace, 5)).split())
    assert ("They miss 25% of the run" in text) == ("take turns in MPI" in text) == turns


def test_threads_that_replace_others_count_once():
    trace = Trace(1)
    for start in range(1, 9):
        with Team(trace, 0, 3).parallel(start, start + 1, "a.c:5"):
            pass
    report = product.report(run_of(trace, 9))
    assert len(report["threads"]) == 17 and hybrid(report) == dict.fromkeys(HYBRID, 1)


def test_locations_that_take_turns_count_once():
    """Three locations serve two nested teams, as when a thread starts before another has ended."""
    trace = Trace(1)
    outer, spare = Team(trace, 0, 2), [trace.thread(0) for _ in range(3)]
    for start in range(1, 13, 2):
        with outer.parallel(start, start + 1, "a.c:5"):
            for number, thread in enumerate(outer.threads):
                inner = Team(trace, 0, threads=[thread, spare[(start + number) % 3]])
                inner.join(start + 1, inner.fork(start, "a.c:7"))
        trace[0].collective("MPI_Barrier", start + 1.5, start + 2)
    anchor = run_of(trace, 13)
    export("vampir", anchor, "cut", "--from", 4, "--to", 5)
    report = product.report(anchor)
    assert (report["efficiency"]["hybrid"], report["efficiency"]["openmp"]) == (27 / 48, 39 / 48)
    assert sum(column(report["serial_sections"], "idle_seconds")) == 9
    assert sum(column(report["over_time"], "hybrid")) / 20 == approx(27 / 48)
    for window in (anchor, "--from", 4, "--to", 5), ("cut",):
        assert product.report(*window)["efficiency"]["hybrid"] == 1 / 8


def test_a_nested_team_of_one_is_the_outer_teams_work():
    trace = Trace(1)
    with Team(trace, 0, 2).parallel(1, 5, "a.c:5") as members:
        for member, end in zip(members, (5, 3)):
            with Team(trace, 0, threads=[member.thread]).parallel(1, end, "b.c:7"):
                pass
            member.end(end)
    assert pick(product.report(run_of(trace, 5))["parallel_regions"], "line", "nested", "calls",
                "useful_seconds", "imbalance_seconds") == [(7, True, 2, 0, 0), (5, False, 1, 6, 2)]


def test_a_region_that_forks_itself_again_has_its_time_once():
    trace = Trace(1)
    with Team(trace, 0, 2).parallel(1, 9, "a.c:5") as (first, second):
        alone = Team(trace, 0, threads=[first.thread])
        with alone.parallel(1, 9, "b.c:7"), alone.parallel(2, 8, "a.c:5"):
            alone.totalled(3, 7, "a.c:5", 1000, 2, [2])
        second.end(5)
    assert pick(product.report(run_of(trace, 9))["parallel_regions"], "line", "calls", "seconds",
                "load_balance") == [(5, 1002, 8, 0.75), (7, 1, 8, 1)]


def totalled_run():
    """Two tiny regions by turns with MPI calls, and a long one with tiny waits and tasks."""
    trace = Trace(1)
    team = Team(trace, 0, 3)
    for start in 2.5, 3.5:
        trace[0].call("MPI_Allreduce", start, start + 0.25, site="a.c:9")
    team.totalled(2, 6, "a.c:10", 1000, 2, [1.5, 1, 0.5], lock_waits=[0, 0.25, 0], longest=1.75)
    team.totalled(2, 6, "a.c:20", 500, 1, [1, 1])
    with team.parallel(7, 11, "a.c:30") as (first, second, third):
        first.totalled("lock", 7, 11, "a.c:31", 900, 1)
        second.totalled("barrier", 7, 11, "a.c:32", 80, 0.5)
        third.end(8)
        third.totalled("task", 8, 11, "a.c:33", 70, 2)
    return run_of(trace, 11)


def test_totalled_constructs_count_like_recorded_ones():
    anchor = totalled_run()
    report = product.report(anchor)
    assert pick(report["threads"], *TIMES) == [(8, 0.5, 1.5, 0), (5.5, 0, 1.5, 3), (3.5, 0, 2.5, 4)]
    assert pick(report["parallel_regions"], "line", "calls", "totalled_calls", "seconds", "tasks",
                "serial_seconds", "imbalance_seconds", "scheduling_seconds",
                "lock_wait_seconds") == [
        (30, 1, 0, 4, 70, 0, 1, 1.5, 1), (10, 1000, 1000, 2, 0, 0, 2.25, 0.75, 0.25),
        (20, 500, 500, 1, 0, 1, 0, 0, 0)]
    time = {"useful": 17, "mpi": 0.5, "mpi_idle": 1, "serial": 6, "imbalance": 3.25,
            "scheduling": 2.25}
    assert hybrid(report) == approx(efficiencies(time))
    assert sum(column(report["serial_sections"], "idle_seconds")) == approx(6)
    assert sum(column(report["over_time"], "hybrid")) / 20 == approx(17 / 30, abs=0.01)
    assert set(pick(report["thread_waits"], "kind", "line", "count", "seconds")) == {
        ("lock", 31, 900, 1), ("barrier", 32, 80, 0.5), ("end of region", 30, 1, 1),
        ("locks in region", 10, None, 0.25)}

    windows = Counter()
    for edges in (0, 4), (4, 9.5), (9.5, 12):
        for row in profiles.section(anchor, "threads", "--from", edges[0], "--to", edges[1]):
            windows.update({(row["thread"], key): row[key] for key in TIMES})
    assert dict(windows) == approx({(row["thread"], key): row[key] for row in report["threads"]
                                    for key in TIMES})


def test_the_rows_of_one_lock_name_their_parallel_regions():
    trace = Trace(1)
    team = Team(trace, 0, 2)
    for start, line in (1, 10), (3, 20):
        with team.parallel(start, start + 2, f"a.c:{line}") as (first, _):
            first.totalled("lock", start, start + 2, "a.c:5", 900, line / 20)
    text = product.run(product.tool("report"), "--section", "thread_waits", run_of(trace, 5)).stdout
    assert [row.split()[:3] for row in text.splitlines() if "a.c:5" in row] == [
        ["lock", "a.c:5", "a.c:20"], ["lock", "a.c:5", "a.c:10"]]


def test_a_thread_that_lost_records_is_not_taken_for_idle():
    trace = Trace(1)
    trace.attributes = {**trace.attributes, "lost": "UINT8"}
    team = Team(trace, 0, 2)
    with team.parallel(1, 3, "a.c:5"):
        pass
    with team.parallel(3, 5, "a.c:5", size=1):
        pass
    team.threads[1].record(3, "MeasurementOnOff", otf2.MEASUREMENT_OFF, lost=1)
    team.threads[1].record(5, "MeasurementOnOff", otf2.MEASUREMENT_ON, lost=1)
    assert hybrid(product.report(run_of(trace, 5))) == dict.fromkeys(HYBRID, 1)


def test_a_region_in_a_library_has_a_row_for_each_line_of_the_users():
    trace, blas = Trace(1), "/usr/lib/libopenblas.so"
    team = Team(trace, 0, 2)
    for start, line in (1, 20), (3, 30), (5, 20):
        path = f"main@a.c:{line} > dgemm_@{blas}+0x10 > {blas}+0x99"
        with team.parallel(start, start + 1, path) as (_, worker):
            worker.end(start + 0.5)
    anchor = run_of(trace, 6)
    report = product.report(anchor)
    assert pick(report["parallel_regions"], "file", "line", "via", "calls") == [
        ("a.c", 20, "dgemm_", 2), ("a.c", 30, "dgemm_", 1)]
    assert pick(report["thread_waits"], "line", "seconds") == [(20, 1), (30, 0.5)]
    assert set(pick(report["serial_sections"], "from_line", "to_line")) == {(20, 30), (30, 20)}
    assert "dgemm_ at a.c:20" in profiles.text(anchor)


GOMP = "/usr/lib/libgomp.so.1"
WORKER = f"start_thread@/usr/lib/libc.so.6+0x1 > {GOMP}+0x50"


def test_samples_and_calls_hang_under_the_fork_and_spinning_is_no_hot_spot():
    trace = profiles.Trace(1, end=6)
    team, body = Team(trace, 0, 2), "solve (OpenMP)@s.c:33 > work@w.c:4"
    trace.sample(trace[0], 1, 2, "main@a.c:3 > setup@a.c:50")
    trace.sample(team.threads[1], 1, 2, f"{WORKER} > {GOMP}+0x70")
    for start, caller in (2, "main@a.c:5 > solve@s.c:31"), (4, "main@a.c:6 > solve@s.c:31"):
        with team.parallel(start, start + 2, caller) as (first, worker):
            trace.sample(first.thread, start, start + 1,
                         f"{caller} > GOMP_parallel@{GOMP}+0x9 > {body}")
            first.end(start + 1)
            trace.sample(first.thread, start + 1, start + 2, f"{caller} > {GOMP}+0x70")
            trace.sample(worker.thread, start, start + 1.5, f"{WORKER} > {body}")
            worker.thread.call("MPI_Send", start + 1.5, start + 2,
                               site=f"{WORKER} > solve (OpenMP)@s.c:36")
    anchor = trace.write()
    report = product.report(anchor)
    assert {row["function"]: row["self_seconds"] for row in report["hotspots"]
            if row["self_seconds"]} == approx({"work": 5, "setup": 1})
    tree = {row["path"]: row["seconds"] for row in report["call_tree"] if row["depth"] or
            row["function"] == "main"}
    assert tree == approx({
        "main": 7, "main > setup": 1, "main > solve": 6, "main > solve > solve (OpenMP)": 6,
        "main > solve > solve (OpenMP) > work": 5, "main > solve > solve (OpenMP) > MPI_Send": 1})
    assert {row["line"]: row["seconds"] for row in report["own_lines"]
            if row["caller"] == "main"} == approx({3: 1, 5: 3, 6: 3})
    assert "openmp" not in column(report["libraries"], "name")
    assert column(report["serial_sections"], "sampled_function") == ["setup"]


def test_a_stack_that_ends_early_hangs_under_the_fork():
    trace = profiles.Trace(1, end=3)
    with Team(trace, 0, 2).parallel(1, 3, "main@a.c:5 > solve@s.c:31") as members:
        for member in members:
            trace.sample(member.thread, 1, 3, "kernel@k.S:4")
    tree = product.report(trace.write())["call_tree"]
    assert {row["path"]: row["seconds"] for row in tree if row["function"] == "kernel"} == approx(
        {"main > solve > kernel": 4})


def test_samples_in_totalled_regions_are_told_by_their_stacks():
    trace = profiles.Trace(1, end=9)
    team = Team(trace, 0, 2)
    for begin, end, stack in ((1, 2, "solve (OpenMP)@s.c:33"), (2, 2.5, "solve (OpenMP)@s.c:44"),
                              (3, 5, f"{GOMP}+0x70"), (6, 6.25, "tail_called@w.c:4")):
        trace.sample(team.threads[1], begin, end, f"{WORKER} > {stack}")
    for first, last, line in (1, 5, 31), (1, 5, 41), (5.5, 9, 51):
        team.totalled(first, last, f"main@a.c:5 > solve@s.c:{line}", 9000, 2, [2, 1])
    assert {row["line"]: row["seconds"] for row in profiles.section(trace.write(), "own_lines")
            if row["caller"] == "solve"} == approx({31: 1, 41: 0.5, 51: 0.25})


def scorep_run():
    """Rank 0 is late because its worker has more to do in `kernel`."""
    trace = Trace(2, foreign=True)
    for rank, busy in (0, 8), (1, 2):
        trace[rank].enter(1, "solve", "COMPILER")
        with Team(trace, rank, 2).parallel(1, 1 + busy, "s.c:31") as members:
            for member, end in zip(members, (3, 1 + busy)):
                with member.inside("for", 1, end, "s.c:32"):
                    member.thread.enter(1, "kernel", "COMPILER")
                    member.thread.leave(end, "kernel", "COMPILER")
                member.end(end)
        trace[rank].leave(1 + busy, "solve", "COMPILER")
        trace[rank].collective("MPI_Barrier", 1 + busy, 9)
    return run_of(trace, 9)


def test_score_ps_barrier_is_no_work():
    report = product.report(scorep_run())
    assert set(pick(report["regions"], "name", "seconds", "self_seconds",
                    "openmp_wait_seconds")) == {("kernel", 14, 14, 0), ("solve", 10, 0, 6)}
    assert {row["path"]: row["compute_seconds"] for row in report["call_tree"]
            if row["compute_seconds"]} == dict.fromkeys(
        ["solve", "solve > !$omp parallel @s.c:31", "solve > !$omp parallel @s.c:31 > kernel"], 14)
    assert report["findings"] and not any("implicit" in row["text"] for row in report["findings"])


def test_score_ps_tasks_may_be_suspended_and_its_task_groups_hold_work():
    trace = Trace(1, foreign=True)
    team = Team(trace, 0, 2)
    with team.parallel(1, 9, "a.c:5") as (first, worker):
        def switch(time, task):
            worker.thread.record(time, "ThreadTaskSwitch", team.comm(team.threads), 0, task)
        with first.inside("taskgroup", 1, 9, "a.c:6"):
            pass
        worker.end(1)
        for time, task in (2, 1), (4, 2):
            switch(time, task)
            worker.enter(time, "task", f"a.c:1{task}")
            switch(time + 1, 0)
        for time, task in (6, 1), (8, 2):
            switch(time, task)
            worker.leave(time + 0.5, "task", f"a.c:1{task}")
            switch(time + 0.5, 0)
    report = product.report(run_of(trace, 9))
    assert pick(report["threads"], *TIMES) == [(8, 0, 0, 0), (3, 0, 5, 0)]
    assert report["warnings"] == []


def test_a_worker_that_leaves_the_barrier_late_waits_only_until_the_join():
    trace = Trace(1, foreign=True)
    team = Team(trace, 0, 2)
    with team.parallel(1, 3, "a.c:5") as (_, worker):
        worker.end(2)
    worker.thread.records[-3:] = [(4 * 10 ** 9, *rest) for _, *rest in worker.thread.records[-3:]]
    assert pick(product.report(run_of(trace, 5))["threads"], *TIMES)[1] == (1, 0, 1, 2)


def uneven_run(kept, nests=False, shows_workers=True):
    """Another tool's, with only some kinds of records. Each second thread works half as long."""
    trace = Trace(2, foreign=True)
    for rank in 0, 1:
        team = Team(trace, rank, 2)
        for start in 1, 21:
            with team.parallel(start, start + 20, "a.c:5") as (_, worker):
                if nests:
                    inner = Team(trace, rank, threads=[worker.thread, trace.thread(rank)])
                    inner.join(start + 10, inner.fork(start, "a.c:7"))
                worker.end(start + 10)
    for number, thread in enumerate(trace.threads):
        records, thread.records = thread.records, []
        for record in records:
            if record[1] in ("Enter", "Leave", *kept) and (shows_workers or number < 2):
                thread.records.append(record)
            elif record[1] in ("ThreadFork", "ThreadJoin") and "OmpFork" in kept:
                thread.record(record[0] / TICKS,
                              *(("OmpFork", 2) if record[1] == "ThreadFork" else ("OmpJoin",)))
    return run_of(trace, 41)


@pytest.mark.parametrize("kept", [(), ("ThreadFork", "ThreadJoin"), ("OmpFork",),
                                  ("ThreadTeamBegin", "ThreadTeamEnd")])
def test_another_tools_teams_are_found_from_its_regions(kept):
    report = product.report(uneven_run(kept))
    assert hybrid(report) == {**dict.fromkeys(HYBRID, 0.75), "openmp_serialization": 1,
                              "openmp_scheduling": 1}
    assert column(report["findings"], "kind") == ["thread_imbalance"]
    assert report["warnings"] == []


def check_is_not_judged(anchor):
    report = product.report(anchor)
    assert hybrid(report) == NO_OPENMP
    assert any("which threads form a team" in warning for warning in report["warnings"])
    assert any("implicit barrier" in name for name in column(report["regions"], "name"))
    assert report["findings"] == []
    text = " ".join(profiles.text(anchor).split())
    assert "their threads may idle" in text and "healthy" not in text
    assert "no parallel regions" not in profiles.text(anchor, "--section", "parallel_regions")


def test_forks_without_regions_give_no_verdict():
    trace = Trace(1, foreign=True)
    with Team(trace, 0, 2).parallel(1, 41, "a.c:5") as (_, worker):
        worker.end(2)
    for thread in trace.threads:
        thread.records = [each for each in thread.records if each[1] not in ("Enter", "Leave")]
    text = " ".join(profiles.text(run_of(trace, 41)).split())
    assert "their threads may idle" in text and "healthy" not in text


@pytest.mark.parametrize("foreign", [False, True])
def test_another_tools_further_threads_may_be_openmps(foreign):
    """As EZTrace shows them without its modules for OpenMP."""
    trace = Trace(1, foreign=foreign)
    thread = trace.thread(0)
    thread.enter(1, "Working")
    thread.leave(41, "Working")
    if not foreign:
        trace.property("complete", "true")
    text = " ".join(profiles.text(run_of(trace, 41)).split())
    assert ("their threads may idle" in text, "healthy" in text) == (foreign, not foreign)


def test_a_lock_on_a_rank_that_never_forks_leaves_the_others_teams_known():
    trace = Trace(2, foreign=True)
    with Team(trace, 0, 2).parallel(1, 5, "a.c:5"):
        pass
    trace[1].enter(2, "omp_set_lock", "OPENMP")
    trace[1].leave(2.001, "omp_set_lock", "OPENMP")
    report = product.report(run_of(trace, 5))
    assert report["warnings"] == [] and report["efficiency"]["hybrid"] == 1


@pytest.mark.parametrize("how", [{"nests": True}, {"shows_workers": False}])
def test_teams_that_cannot_be_told_give_no_figures_and_no_verdict(how):
    check_is_not_judged(uneven_run((), **how))


def test_eztraces_openmp_gives_no_figures_and_no_verdict():
    trace = Trace(1, foreign=True)
    for thread in trace[0], trace.thread(0):
        thread.enter(1, "OpenMP implicit task")
        thread.enter(2, "OpenMP implicit barrier")
        thread.leave(41, "OpenMP implicit barrier")
        thread.leave(41, "OpenMP implicit task")
    check_is_not_judged(run_of(trace, 41))


def test_a_barrier_in_an_unknown_team_is_not_blamed_as_work():
    trace = Trace(2, foreign=True)
    for rank, end in enumerate((11, 41)):
        trace[rank].enter(2, "OpenMP implicit barrier")
        trace[rank].leave(end, "OpenMP implicit barrier")
        trace[rank].collective("MPI_Barrier", end, 41)
    finding, = product.report(run_of(trace, 41))["findings"]
    assert finding["kind"] == "load_imbalance" and "Of the extra time" not in finding["text"]


def test_an_annotation_named_after_an_mpi_function_is_no_call():
    trace = Trace(1, foreign=True)
    trace[0].enter(1, "MPI_Allreduce", "CUDA")
    trace[0].call("MPI_Allreduce", 3, 4)
    trace[0].leave(4, "MPI_Allreduce", "CUDA")
    assert pick(product.report(run_of(trace, 5))["ranks"], "mpi_seconds", "calls") == [(1, 3)]


@pytest.mark.parametrize("seed", range(6))
def test_damaged_thread_records_give_figures_that_add_up(seed):
    simulation, chance = TeamSimulation(seed, ranks=2), random.Random(seed)
    trace = simulation.trace
    for thread in trace.threads[:1] + trace.threads[2:]:
        middle = [record for record in thread.records[2:-2] if chance.random() < 0.9]
        for _ in range(4 if middle else 0):
            at, tail = chance.randrange(len(middle)), len(thread.records)
            time, team = middle[at][0] / 1e9, Team(trace, 0, threads=[thread, *chance.sample(
                trace.threads, 2)])
            team.totalled(chance.uniform(0, time), time, "a.c:5", chance.choice([0, 9, 2 ** 63]),
                          chance.random(), [chance.random() / 50 for _ in range(3)])
            team.total(thread, chance.choice(["task", "lock", "for"]), 0, time, "a.c:6", 5, 0.02)
            thread.record(time, *chance.choice([
                ("ThreadJoin", OPENMP), ("ThreadFork", OPENMP, 2), ("ThreadTeamBegin", 0),
                ("ThreadTaskSwitch", 0, 0, chance.randrange(3)),
                ("Enter", region(trace, "parallel", "a.c:100"))]))
            middle[at:at], thread.records[tail:] = thread.records[tail:], []
        thread.records[2:-2] = middle
    anchor = trace.write()
    for window in (), ("--from", 0.05, "--to", 0.11):
        report = product.report(anchor, *window)
        assert all(0 <= value <= 1 for value in hybrid(report).values())
        for row in report["threads"]:
            parts = [row[f"{part}_seconds"] or 0 for part in PARTS]
            assert sum(parts) == approx(sum(row[key] or 0 for key in TIMES))
            assert sum(parts) <= report["run"]["seconds"] + 1e-9


def test_the_default_text_of_a_large_job_is_short():
    trace = Trace(9)
    for rank in range(9):
        with Team(trace, rank, 64).parallel(1, 9, "src/a_long_name_for_a_file.c:1234") as members:
            for number, member in enumerate(members):
                member.end(1 + number / 8)
    lines = profiles.text(run_of(trace, 9)).splitlines()
    start = next(at for at, line in enumerate(lines) if line.startswith("Time by thread"))
    assert [line.split(",")[0].strip() for line in lines[start + 1:start + 10]] == [
        "0", *(f"{first}-{first + 8}" for first in range(1, 64, 9)), ""]
    assert len(lines) < 100 and max(map(len, lines)) <= 100


def test_limits_and_comparisons_know_the_hybrid_efficiencies():
    anchor, report = totalled_run(), product.tool("report")
    product.run(report, "--fail-under", "hybrid=0.5,openmp_scheduling=80%", anchor)
    missed = product.run(report, "--section", "run", "--fail-under", "openmp=0.7", anchor, status=3)
    assert "openmp is 0.6167" in missed.stderr
    plain = Trace(1)
    plain[0].init(0, 1)
    plain[0].finalize(5, 6)
    plain = plain.write("plain")
    assert "no figure for hybrid" in product.run(report, "--fail-under", "hybrid=0.5", plain,
                                                 status=1).stderr
    runs = product.report(anchor, "--compare", plain)["runs"]
    assert pick(runs, "threads", "hybrid") == [(None, None), (3, approx(17 / 30))]
    assert "Efficiency with OpenMP" in profiles.text("--compare", plain, anchor)
