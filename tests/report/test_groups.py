"""Ranks with different roles, on simulated runs. A remedy's saving is checked by applying it."""
import base64
import json
import random
import re
import zlib
from pathlib import Path

import pytest
from pytest import approx

from harness import off_cpu, product, synthetic
from harness.profiles import findings, pick, section
from harness.simulated import ANY, Simulation, allreduce, fetch, recv, rooted, send, split, work

STEPS = 12


def groups(trace, *options):
    return [pick(row, "role", "ranks") for row in section(trace, "groups", *options)]


def farm(tasks, ranks=4, before=0, after=0, closing=0, takes=0, in_order=False, meets=False,
         **options):
    """The manager works `before` and `after` each answer, and `closing` at the end."""
    left, given = list(tasks), {}

    def program(rank):
        if rank == 0:
            active = list(range(1, ranks))
            while active:
                worker = yield recv(active[0] if in_order else ANY, "farm.c:10", takes)
                yield work(before)
                active.remove(worker)
                given[worker] = left.pop(0) if left else None
                active += [worker] if given[worker] else []
                yield send(worker, "farm.c:12")
                yield work(after)
            yield work(closing)
        while rank:
            yield send(0, "farm.c:20")
            yield recv(0, "farm.c:21")
            if not given[rank]:
                break
            yield work(given[rank])
        yield from [allreduce("farm.c:30")] if meets else []
    return Simulation(ranks, program, **options)


def coupled(sizes, loads, names=("ocean", "air", "ice"), lines=(10, 20, 30), skew=None,
            in_turn=False, couples=True, **options):
    """Each model's load is divided over its ranks, and their first ranks exchange messages."""
    firsts = [sum(sizes[:model]) for model in range(len(sizes))]

    def program(rank):
        model = max(index for index, first in enumerate(firsts) if first <= rank)
        own = range(firsts[model], firsts[model] + sizes[model])
        others = [first for first in firsts if first != rank] if couples and rank in firsts else []
        reduce = allreduce(f"model.c:{lines[model]}", own, names[model])
        for _ in range(STEPS):
            for other in others if in_turn and model else []:
                yield recv(other, "couple.c:6")
            yield reduce
            for _ in range(2):
                yield work(loads[model] / sizes[model] / 2 * (skew or {}).get(rank, 1))
                yield reduce
            for other in others:
                yield send(other, "couple.c:5")
            for other in [] if in_turn and model else others:
                yield recv(other, "couple.c:6")
    return Simulation(sum(sizes), program, **options)


def with_servers(computing, servers, load, writing):
    def program(rank):
        for _ in range(STEPS):
            if rank < computing:
                yield work(load / computing)
                yield allreduce("model.c:10", range(computing))
                yield send(computing + rank % servers, "model.c:12", 1 << 20)
            for client in range(rank - computing, computing, servers) if rank >= computing else []:
                yield recv(client, "server.c:5")
                yield work(writing / computing)
    return Simulation(computing + servers, program)


def halo(rank, ranks, lines=(1, 2, 3, 4)):
    for peer, (first, second) in (rank - 1, lines[:2]), (rank + 1, lines[2:]):
        if 0 <= peer < ranks:
            calls = [send(peer, f"a.c:{first}"), recv(peer, f"a.c:{second}")]
            yield from calls[::-1] if rank % 2 else calls


def gathers(rank, ranks):
    yield from [send(0, "a.c:8")] if rank else (recv(peer, "a.c:7") for peer in range(1, ranks))


def reduces_by_hand(rank, ranks):
    yield from gathers(rank, ranks)
    yield from [recv(0, "a.c:10")] if rank else (send(peer, "a.c:9") for peer in range(1, ranks))


def answers_each(rank, ranks):
    for peer in range(1, ranks) if rank == 0 else []:
        yield recv(peer, "a.c:7")
        yield send(peer, "a.c:9")
    yield from [send(0, "a.c:8"), recv(0, "a.c:10")] if rank else []


def red_black(rank, ranks):
    yield from halo(rank, ranks, (11, 12, 13, 14) if rank % 2 else (1, 2, 3, 4))


def pipeline(rank, ranks):
    yield from [recv(rank - 1, f"a.c:{10 + rank}")] if rank else []
    yield from [send(rank + 1, f"a.c:{20 + rank}")] if rank < ranks - 1 else []


def rows_and_columns(rank, ranks):
    yield from [allreduce("a.c:1", range(rank // 2 * 2, rank // 2 * 2 + 2), f"row {rank // 2}")] * 3
    yield allreduce("a.c:2", range(rank % 2, ranks, 2), "column")


def rows_with_halos(rank, ranks):
    """The first and the last row have fewer messages, and so more of their calls in the row."""
    row = rank // 2
    yield from [allreduce("a.c:1", [2 * row, 2 * row + 1], f"row {row}")] * 3
    peers = [peer for peer in (rank - 2, rank + 2) if 0 <= peer < ranks]
    yield from [send(peer, "a.c:2") for peer in peers] + [recv(peer, "a.c:3") for peer in peers]


def nodes_and_leaders(rank, ranks):
    yield allreduce("a.c:1", range(rank // 2 * 2, rank // 2 * 2 + 2))
    yield from [] if rank % 2 else [allreduce("a.c:2", range(0, ranks, 2))] * 2


def inlet(rank, ranks):
    yield from halo(rank, ranks)
    yield from [allreduce("a.c:30", [0, 1], "inlet")] * 2 if rank < 2 else []


def reduces(rank, ranks):
    yield allreduce("a.c:1")


def ping_pong(rank, ranks, sides=("", "")):
    calls = [send(1 - rank, f"{sides[rank]}a.c:{1 + 2 * rank}"),
             recv(1 - rank, f"{sides[rank]}a.c:{2 + 2 * rank}")]
    yield from calls[::-1] if rank else calls


def pong_ping(rank, ranks):
    yield from list(ping_pong(rank, ranks))[::-1]


def two_functions(rank, ranks):
    yield from ping_pong(rank, ranks, ("a.c:50 > particles@", "a.c:52 > mesh@"))


def two_stripped_places(rank, ranks):
    yield from (send(1 - rank, f"run@a.c:5 > @/bin/app+0x{rank + 1}0"),
                recv(1 - rank, f"run@a.c:5 > @/bin/app+0x{rank + 1}8"))


def two_functions_and_a_sum(rank, ranks):
    yield from two_functions(rank, ranks)
    yield allreduce("a.c:60")


def scatters_and_gathers(rank, ranks):
    yield from [rooted("MPI_Scatter", "a.c:1"), rooted("MPI_Gather", "a.c:2")]


def root_in_place(rank, ranks):
    yield rooted("MPI_Scatter", f"a.c:{12 if rank else 10}")
    yield rooted("MPI_Gather", f"a.c:{22 if rank else 20}")


def only_reports(rank, ranks):
    yield rooted("MPI_Reduce", f"a.c:{2 if rank else 1}")


def steps_of(exchange, loads, splits=None, **options):
    def program(rank):
        yield from [split("a.c:40", splits)] if splits else []
        for _ in range(STEPS):
            yield work(loads[rank])
            for action in exchange(rank, len(loads)):
                yield action
    return Simulation(len(loads), program, **options)


@pytest.mark.parametrize("exchange, loads, foreign", [
    (gathers, [3, 1, 1, 1], False), (gathers, [0.2, 1, 1, 1], False),
    (reduces_by_hand, [3, 1, 1], True), (answers_each, [3, 1, 1], False),
    (answers_each, [3, 1, 1, 1, 1], True), (halo, [1, 0.01, 1], False), (halo, [1, 3, 1], True),
    (halo, [3, 1, 1, 1, 3], False), (red_black, [1, 3, 1], False), (red_black, [1, 3] * 3, False),
    (pipeline, [1, 3, 1], False), (pipeline, [1, 0.01, 1, 1], False),
    (pipeline, [1, 0.01, 1], False),
    (rows_and_columns, [3, 3, 1, 1, 1, 1], False), (nodes_and_leaders, [3, 1] * 3, False),
    (rows_with_halos, [1, 1, 3, 3, 3, 3, 1, 1], False),
    (inlet, [3, 3, 1, 1, 1], False), (reduces, [0, 1, 1, 1], False),
    (ping_pong, [3, 1], False), (ping_pong, [0, 1], False), (ping_pong, [1, 0], False),
    (pong_ping, [0, 1], False), (pong_ping, [1, 0], True), (two_functions, [3, 1], False),
    (gathers, [3, 1], False), (gathers, [0, 1], False),
    (root_in_place, [0, 1, 1], False), (root_in_place, [0, 1], False),
    (scatters_and_gathers, [0, 1, 1], False), (only_reports, [0, 1, 1], False)],
    ids=lambda value: getattr(value, "__name__", None))
def test_ranks_that_share_one_problem_stay_one_group(exchange, loads, foreign):
    trace = steps_of(exchange, loads, foreign=foreign).write()
    (row,) = section(trace, "groups")
    assert pick(row, "role", "ranks", "found_by") == ("all", list(range(len(loads))), None)
    assert row["load_balance"] == approx(sum(loads) / len(loads) / max(loads))
    finding = findings(trace)["load_imbalance"]
    assert finding["seconds"] == approx(STEPS * (max(loads) - sum(loads) / len(loads)))


@pytest.mark.parametrize("exchange, splits, foreign", [
    (ping_pong, "MPI_Comm_split", False), (gathers, "MPI_Comm_split", False),
    (two_stripped_places, "MPI_Comm_split", False),
    (two_functions_and_a_sum, "MPI_Comm_split", False),
    (two_functions, "MPI_Comm_split_type", False), (two_functions, "MPI_Comm_split", True)],
    ids=lambda value: getattr(value, "__name__", None))
def test_a_communicator_for_each_rank_makes_no_roles_by_itself(exchange, splits, foreign):
    trace = steps_of(exchange, [3, 1], splits, foreign=foreign).write()
    assert groups(trace) == [("all", [0, 1])] and "load_imbalance" in findings(trace)


def test_a_node_that_is_split_off_is_no_row_of_a_grid():
    run = steps_of(two_functions, [3, 1], "MPI_Comm_split")
    run.trace.comm([0, 1], name="node")
    assert groups(run.write()) == [("program", [0]), ("program", [1])]


def test_two_roles_of_one_rank_each():
    trace = steps_of(two_functions, [3, 1], "MPI_Comm_split").write()
    assert groups(trace) == groups(trace, "--from", 7, "--to", 25) == [
        ("program", [0]), ("program", [1])]
    (finding,) = findings(trace).values()
    assert pick(finding, "kind", "ranks") == ("group_imbalance", [0])
    assert "Run group 1 on 3," in finding["text"] and "Spread" not in finding["text"]


def test_two_roles_of_one_rank_each_beside_a_larger_one():
    def program(rank):
        yield from [split("a.c:1")] if rank > 1 else []
        for _ in range(STEPS):
            yield work([1, 1, 3, 1][rank])
            if rank < 2:
                yield allreduce("ocean@a.c:5", [0, 1])
            else:
                yield send(5 - rank, f"part{rank}@a.c:{rank}0")
                yield recv(5 - rank, f"part{rank}@a.c:{rank}1")
    trace = Simulation(4, program).write()
    assert groups(trace) == [("program", [0, 1]), ("program", [2]), ("program", [3])]
    assert "load_imbalance" not in findings(trace)


def test_a_manager_with_one_worker(report):
    trace = farm([1] * 9, ranks=2).write()
    assert groups(trace) == [("manager", [0]), ("worker", [1])] and not findings(trace)
    text = report.prose(trace)
    assert "the ranks compute nothing in parallel" in text and "healthy" not in text


def test_a_busy_manager_with_one_worker():
    trace = farm([1] * 9, ranks=2, before=0.3).write()
    assert groups(trace) == [("manager", [0]), ("worker", [1])]
    (finding,) = findings(trace).values()
    assert pick(finding, "kind", "seconds") == ("manager_bottleneck", approx(9 * 0.3))
    assert "Hand out the next task before that work" in finding["text"]


def test_the_lighter_side_of_an_exchange_that_ends_with_one_is_no_manager():
    def program(rank):
        for step in range(STEPS + 1):
            yield work([1, 0.3][rank] * bool(step))
            for action in ping_pong(rank, 2):
                yield action
    trace = Simulation(2, program).write()
    assert groups(trace) == [("all", [0, 1])] and "load_imbalance" in findings(trace)


def test_a_result_with_its_own_tag_makes_no_manager_of_the_lighter_side():
    def program(rank):
        for _ in range(STEPS):
            yield work([1, 0.3][rank])
            for action in ping_pong(rank, 2):
                yield action
        yield send(0, "a.c:8", tag=1) if rank else recv(1, "a.c:9")
    trace = Simulation(2, program).write()
    assert groups(trace) == [("all", [0, 1])] and "load_imbalance" in findings(trace)


def shared_counter(tasks, own_tasks=0, reports=False):
    """Rank 0 holds the number of the next task."""
    def program(rank):
        for _ in range(0 if rank else own_tasks):
            yield fetch(0, "a.c:5")
        while rank and (task := (yield fetch(0, "a.c:5"))) < len(tasks):
            yield work(tasks[task])
        for action in gathers(rank, 4) if reports else [allreduce("a.c:9")]:
            yield action
    return Simulation(4, program)


@pytest.mark.parametrize("reports", [False, True])
def test_a_manager_that_serves_through_a_window(reports):
    even = shared_counter([1] * 30, reports=reports).write()
    assert groups(even) == [("manager", [0]), ("worker", [1, 2, 3])] and not findings(even)
    (finding,) = findings(shared_counter([1] * 9 + [9], 0, reports).write(folder="tail")).values()
    assert pick(finding, "kind", "seconds") == ("load_imbalance", approx(12 - 18 / 3))
    assert "the longest takes 9.00 s" in finding["text"]
    assert len(groups(shared_counter([1] * 33, 3, reports).write(folder="works"))) == 1


def test_tags_that_number_the_steps_dismiss_no_worker():
    def program(rank):
        for step in range(STEPS):
            yield work(rank)
            calls = [send(1 - rank, f"a.c:{1 + rank}", tag=step), recv(1 - rank, f"a.c:{5 + rank}")]
            for call in calls if rank else calls[::-1]:
                yield call
    trace = Simulation(2, program).write()
    assert groups(trace) == [("all", [0, 1])] and "load_imbalance" in findings(trace)


def test_a_tag_for_stopping_tells_one_worker_with_a_long_setup():
    def program(rank):
        yield work(3 * rank)
        for _ in range(STEPS):
            yield recv(0, "a.c:5") if rank else send(1, "a.c:1")
            yield work(rank)
            yield send(0, "a.c:6") if rank else recv(1, "a.c:2")
        yield recv(0, "a.c:5") if rank else send(1, "a.c:3", tag=1)
    assert groups(Simulation(2, program).write()) == [("manager", [0]), ("worker", [1])]


def collective_farm(loads, by_messages=False):
    def program(rank):
        for _ in range(STEPS):
            yield rooted("MPI_Scatter", f"a.c:{20 if rank else 10}")
            yield work(loads[rank])
            for action in (gathers(rank, len(loads)) if by_messages else
                           [rooted("MPI_Gather", f"a.c:{21 if rank else 11}")]):
                yield action
    return Simulation(len(loads), program)


@pytest.mark.parametrize("by_messages", [False, True])
def test_a_manager_that_deals_by_collectives(by_messages):
    even = collective_farm([0, 1, 1], by_messages).write()
    assert groups(even) == [("manager", [0]), ("worker", [1, 2])] and not findings(even)
    (finding,) = findings(collective_farm([0, 1, 3], by_messages).write(folder="uneven")).values()
    assert pick(finding, "kind", "ranks", "seconds") == ("load_imbalance", [2], approx(STEPS))
    assert "smaller" not in finding["text"]
    assert len(groups(collective_farm([0.3, 1, 1], by_messages).write(folder="works"))) == 1


@pytest.mark.parametrize("foreign", [False, True])
def test_a_manager_that_only_serves_is_no_finding(report, foreign):
    trace = farm([1] * 30, foreign=foreign).write()
    manager, workers = section(trace, "groups")
    assert pick(manager, "name", "ranks", "parallel") == ("manager", [0], 0)
    assert pick(workers, "name", "ranks") == ("workers", [1, 2, 3])
    assert pick(workers, "parallel", "load_balance") == (1, 1)
    assert section(trace, "efficiency")["load_balance"] == 0.75
    assert not findings(trace)
    text = report.prose(trace)
    assert ("Rank 0 is a manager that only serves the others. The run is healthy: its workers "
            "compute for 100% of their time") in text and "workers worker 1-3 100% 100%" in text
    assert groups(trace, "--from", 3, "--to", 7) == [("manager", [0]), ("worker", [1, 2, 3])]
    assert [row["ranks"] for row in report.csv(trace, "groups")] == ["0", "1 2 3"]


def off_the_cpu(run, how, shares):
    """Gives each rank readings in which that share of its computation is blocked or preempted."""
    for share, thread in zip(shares, run.trace.threads):
        off = left = 0
        for time, kind, _, attributes in thread.records:
            off += round(share * (time - left)) if kind == "Enter" else 0
            left = time
            if kind in ("Enter", "Leave"):
                attributes.update({f"{name}_ns": off * (name in ("off_cpu", how))
                                   for name in off_cpu.TIMES})
    return run.write()


def test_a_last_task_that_lost_cpu_time_draws_out_is_no_imbalance():
    trace = off_the_cpu(farm([10] * 21, ranks=3), "preempted", [0, 0.8, 0.95])
    assert list(findings(trace)) == ["lost_cpu"]


def test_workers_that_only_sleep_are_no_finding(report):
    trace = off_the_cpu(farm([1] * 30, after=0.01), "blocked", [0, 1, 1, 1])
    assert not findings(trace)
    assert ("only serves the others. The workers are evenly loaded: their balance is 100%. "
            "Outside MPI the ranks hardly compute: they sleep") in report.prose(trace)


def test_a_manager_that_keeps_its_workers_waiting_by_sleeping():
    trace = off_the_cpu(farm([1] * 60, before=0.8), "blocked", [1, 0, 0, 0])
    text = findings(trace)["manager_bottleneck"]["text"]
    assert "It is sleeping or doing I/O, not computing" in text and "Move that work" not in text


def test_a_manager_may_work_while_nobody_waits():
    trace = farm([1] * 90, after=0.2).write()
    assert groups(trace)[0] == ("manager", [0]) and not findings(trace)


UNEVEN = random.Random(1).choices([0.2, 0.5, 1, 3], k=150)


@pytest.mark.parametrize("tasks, fault, says", [
    ([1] * 60, {"before": 0.8}, "above all between farm.c:10 and farm.c:12. Move that work"),
    ([1] * 60, {"after": 0.8}, "above all between farm.c:12 and farm.c:10. Move that work"),
    ([1] * 60, {"takes": 0.8}, "in MPI on 63 requests. Hand out fewer and larger tasks"),
    ([1] * 60, {"closing": 15}, "works on for 15.0 s after its last message"),
    (UNEVEN, {"in_order": True}, "Serve each as soon as it is ready, with MPI_ANY_SOURCE")])
def test_workers_that_wait_for_their_manager(tasks, fault, says):
    slow, mended = farm(tasks, **fault), farm(tasks)
    finding, *rest = findings(slow.write()).values()
    assert not rest or "in_order" in fault  # which also deals the tasks unevenly
    assert pick(finding, "kind", "ranks") == ("manager_bottleneck", [0]) and says in finding["text"]
    assert sum(row["seconds"] for row in [finding, *rest]) == approx(slow.seconds - mended.seconds,
                                                                     rel=0.1)
    assert not findings(mended.write(folder="mended"))


def test_even_workers_are_called_so_beside_a_finding(report):
    assert "serves the others. The workers are evenly loaded: their balance is 100%. 1." in (
        report.prose(farm([1] * 60, before=0.8).write()))


def test_the_tail_of_a_farm_is_about_its_tasks(report):
    trace = farm([1, 1, 1, 1, 1, 1, 9]).write()
    (finding,) = findings(trace).values()
    assert "evenly" not in report.prose(trace) and finding["line"] is None
    assert findings(farm([1, 1, 9], meets=True).write(folder="b"))["load_imbalance"]["line"] == 30
    assert pick(finding, "kind", "seconds") == ("load_imbalance", approx(11 - 15 / 3))
    assert "5.5x longer" in finding["text"] and "Spread" not in finding["text"]
    assert "the longest takes 9.00 s. Make the tasks smaller" in finding["text"]


def test_a_manager_that_deals_unevenly_is_not_blamed_for_the_waiting():
    (finding,) = findings(steps_of(reduces_by_hand, [0, 1, 1, 4]).write()).values()
    assert pick(finding, "kind", "ranks", "seconds") == ("load_imbalance", [3], approx(2 * STEPS))
    assert "Give each task to whichever worker is free" in finding["text"]


@pytest.mark.parametrize("sizes, loads, best, options", [
    ((2, 2), (1, 3), (1, 3), {}), ((8, 8), (3, 1), (12, 4), {"hosts": "aaaabbbbccccdddd"}),
    ((6, 6), (1, 5), (2, 10), {"couples": False}), ((4, 4, 4), (1, 4, 1), (2, 8, 2), {}),
    ((10, 2), (1, 4), (4, 8), {"in_turn": True}), ((2, 2), (1, 3), (1, 3), {"lines": (10, 10)}),
    ((2, 2), (1, 3), (1, 3), {"foreign": True})])
def test_coupled_models_are_told_how_many_ranks_to_move(sizes, loads, best, options):
    slow, mended = coupled(sizes, loads, **options), coupled(best, loads, **options)
    trace = slow.write()
    assert [pick(row, "name", "size", "found_by", "load_balance") for row in section(
        trace, "groups")] == [(name, size, "communicator", approx(1))
                              for name, size in zip(("ocean", "air", "ice"), sizes)]
    found = findings(trace)
    assert set(found) - {"serialization"} == {"group_imbalance"}
    text = found["group_imbalance"]["text"]
    assert tuple(map(int, re.findall(r"(?:ocean|air|ice) on (\d+)", text))) == best
    assert f"Move {sum(max(new - old, 0) for old, new in zip(sizes, best))} rank" in text
    assert "assumes that each one's work divides evenly" in text
    assert found["group_imbalance"]["seconds"] == approx(slow.seconds - mended.seconds, rel=0.02)
    assert set(findings(mended.write(folder="mended"))) <= {"serialization"}


def test_too_few_ranks_to_move_one():
    text = findings(coupled((2, 2), (1, 2)).write())["group_imbalance"]["text"]
    assert "too few ranks to move one with much gain. Run air on 4," in text


def test_balance_is_judged_within_a_group(report):
    trace = coupled((2, 3), (0.2, 3), skew={4: 4}, names=("Comm 2", "Comm 3")).write()
    finding = findings(trace)["load_imbalance"]
    assert pick(finding, "ranks", "seconds") == ([4], approx(2 * STEPS))
    assert "4.0x longer" in finding["text"] and "group 2 (ranks 2-4)" in finding["text"]
    hidden = coupled((2, 2), (2, 6), skew={0: 3}).write(folder="hidden")
    assert "load balance of ocean (ranks 0-1) is only 67%" in report.prose(hidden)


def test_a_quicker_role_that_waits_to_send_has_no_late_receiver():
    trace = synthetic.Trace(3)
    own = trace.comm([0, 1])
    for thread in trace.threads:
        thread.init(0, 0)
    for now in range(0, 4 * STEPS, 4):
        for rank, seconds in (0, 4), (1, 2):
            trace[rank].collective("MPI_Allreduce", now + seconds, now + 4, comm=own, site="a.c:5")
        trace[0].recv(now + 4, now + 4, 2, 1 << 20, site="a.c:6")
        trace[2].send(now + 1, now + 4, 0, 1 << 20, site="b.c:7")
    for thread in trace.threads:
        thread.finalize(4 * STEPS, 4 * STEPS)
    found = findings(trace.write())
    assert "load_imbalance" in found and "late_receiver" not in found


def two_programs(ocean, air):
    run = off_cpu.Run(6).step(*[ocean] * 4, *[air] * 2, site=None)
    run.trace.property("command", "./ocean", None)
    for rank in 4, 5:
        run.trace.property("command", "./air", rank)
    return run.write()


@pytest.mark.parametrize("written, kind", [(0, "blocked"), (8 << 20, "slow_io")])
def test_a_small_program_that_stalls_is_not_just_given_more_ranks(written, kind):
    first, *_ = findings(two_programs(2, (10, {"blocked": 9, "written": written}))).values()
    assert pick(first, "kind", "ranks", "seconds") == (kind, [4, 5], approx(8))


def test_programs_that_only_sleep_are_judged_by_their_roles(report):
    trace = two_programs((2, {"blocked": 2}), (10, {"blocked": 10}))
    assert list(findings(trace)) == ["group_imbalance"]
    assert "Outside MPI the ranks hardly compute: they sleep" in report.prose(trace)


def test_a_slow_node_is_told_within_its_program():
    trace = coupled((6, 6), (1, 6), skew={10: 2, 11: 2}, hosts="aabbccddeeff").write()
    assert pick(findings(trace)["slow_node"], "ranks", "seconds") == ([10, 11], approx(STEPS))


def test_the_members_of_an_ensemble():
    trace = coupled((2, 2, 2), (2, 2, 8), ("run 1", "run 2", "run 3"), (10,) * 3,
                    couples=False).write()
    assert groups(trace) == [("member", [0, 1]), ("member", [2, 3]), ("member", [4, 5])]
    (finding,) = findings(trace).values()
    assert pick(finding, "kind", "ranks") == ("load_imbalance", [4, 5])
    assert finding["seconds"] == approx(2 * STEPS)
    assert "lies between 3 groups that run the same code" in finding["text"]


def test_io_servers(report):
    idle = with_servers(4, 1, 4, 0.3).write()
    assert groups(idle) == [("program", [0, 1, 2, 3]), ("server", [4])] and not findings(idle)
    assert "Rank 4 is a server that only serves the others. The run is healthy" in (
        report.prose(idle))
    busy = with_servers(8, 2, 4, 4).write(folder="busy")
    assert groups(busy)[1] == ("server", [8, 9])
    assert "Move 3 ranks from group 1 to servers" in findings(busy)["group_imbalance"]["text"]


@pytest.mark.parametrize("first, second, names", [
    ("/a/ocean -n 1", "/b/air", ["ocean", "air"]), ("a/model", "b/model", ["a/model", "b/model"]),
    ("python3 -u src/sea.py 1", "python3 -W ignore -m mpi4py sky.py", ["sea.py", "sky.py"]),
    ("python3.11 -m sea", "python3.11 -m sky", ["sea", "sky"])])
def test_every_program_is_named(report, first, second, names):
    trace = coupled((2, 2), (1, 3), lines=(10, 10)).write([first, first + " x", second, second])
    rows = section(trace, "groups")
    assert [pick(row, "name", "found_by") for row in rows] == [(n, "executable") for n in names]
    assert all(row["executable"].endswith(name) for row, name in zip(rows, names))
    assert section(trace, "provenance")["executables"] == ", ".join(r["executable"] for r in rows)
    assert report.text(trace).startswith(" + ".join(names) + ": 4 ranks")
    product.run(product.tool("view"), "-o", "page.html", trace)
    block = re.search(r'id="meta">([^<]*)', Path("page.html").read_text())[1]
    assert json.loads(zlib.decompress(base64.b64decode(block)))["title"] == " + ".join(names)


def test_arguments_and_builds_of_one_code_hide_no_imbalance():
    run = steps_of(reduces, [1, 1, 3, 3])
    assert len(groups(run.write([f"./app {rank}" for rank in range(4)]))) == 1
    trace = steps_of(reduces, [1, 1, 3, 3]).write(["./avx512"] * 2 + ["./avx2"] * 2, "builds")
    assert groups(trace) == [("member", [0, 1]), ("member", [2, 3])]
    assert list(findings(trace)) == ["load_imbalance"]


def test_a_team_finds_the_same_groups(report, any_mpi, in_team):
    for trace in farm([1] * 30, 6, before=0.8).write(), with_servers(8, 2, 4, 4).write(folder="io"):
        options = "--format", "json", "--section", "groups,findings", trace
        assert in_team(any_mpi, 3, *options) == report.text("--threads", 1, *options)


def test_waiting_for_spawned_workers_is_no_slow_network(report):
    trace = synthetic.Trace(1)
    trace[0].init(0, 0.01)
    trace[0].call("MPI_Comm_spawn", 0.01, 1, site="a.c:5")
    trace[0].call("MPI_Recv", 1, 9, site="a.c:7")
    trace[0].finalize(10.01, 10.02)
    anchor = trace.write()
    assert not findings(anchor) and section(anchor, "efficiency")["transfer"] is None
    assert ("Calls to spawned processes take 8.99 s (90% of the run), such as MPI_Recv at a.c:7"
            in report.prose(anchor))
