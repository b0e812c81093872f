"""Regions, steps and instrumented functions, on traces with exact times."""
import random
from collections import Counter

import pytest
from pytest import approx

from harness import product
from harness.profiles import Trace, findings, pick, section, text


def stepping():
    """Three steps of a second. In "physics" rank 0 computes for 0.8 s and rank 1 for 0.2 s."""
    trace = Trace(2, end=4)
    for thread, busy in zip(trace.threads, (0.8, 0.2)):
        for start in 1, 2, 3:
            thread.enter(start, "step", "LOOP")
            thread.enter(start, "physics")
            thread.leave(start + busy, "physics")
            thread.collective("MPI_Barrier", start + busy, start + 1)
            thread.leave(start + 1, "step", "LOOP")
    return trace.write()


def test_each_region_has_its_time_balance_and_efficiencies():
    step, physics = section(stepping(), "regions")
    assert pick(step, "name", "kind", "calls", "parent") == ("step", "step", 6, None)
    assert pick(step, "seconds", "self_seconds", "mpi_seconds", "wait_seconds", "parallel",
                "load_balance", "communication") == approx((6, 3, 3, 1.8, 0.5, 0.625, 0.8))
    assert pick(physics, "name", "kind", "parent", "most_rank") == ("physics", "region", "step", 0)
    assert pick(physics, "seconds", "mpi_seconds", "most_seconds", "load_balance",
                "communication") == approx((3, 0, 2.4, 0.625, 1))


def test_imbalance_names_the_region():
    assert "1.80 s a rank is in the region physics." in findings(stepping())[
        "load_imbalance"]["text"]


def test_steps_keep_their_numbers_in_a_window():
    trace = stepping()
    assert [pick(row, "step", "from", "to", "longest_seconds", "compute_seconds", "load_balance")
            for row in section(trace, "steps")] == [
                (index, index + 1, index + 2, 1, 1, 0.625) for index in range(3)]
    for start, compute in (2, 1), (2.5, 0.3):
        assert [pick(row, "step", "compute_seconds")
                for row in section(trace, "steps", "--from", start)] == [(1, compute), (2, 1)]


def test_a_window_cuts_regions():
    rows = section(stepping(), "regions", "--from", 2, "--to", 2.5, key="name")
    assert pick(rows["step"], "calls", "seconds", "mpi_seconds") == (2, 1, 0.3)
    assert pick(rows["physics"], "calls", "seconds") == (2, 0.7)


def test_throttled_calls_are_counted():
    trace = Trace(2, end=2)
    for rank, thread in enumerate(trace.threads):
        thread.enter(1, "tiny", "COMPILER")
        thread.leave(1.25, "tiny", "COMPILER")
        region = trace.region("tiny", "COMPILER")
        trace.property(f"unrecorded_calls::{region}", 10 ** 10 + rank, rank)
    anchor = trace.write()
    keys = "kind", "calls", "untimed_calls", "throttled", "seconds", "load_balance"
    assert pick(section(anchor, "regions")[0], *keys) == (
        "function", 2 * 10 ** 10 + 3, 2 * 10 ** 10 + 1, True, 0.5, None)
    assert pick(section(anchor, "regions", "--to", 1.5)[0], *keys) == (
        "function", 2, None, True, 0.5, None)
    assert "Throttling" in text(anchor)


def test_threads_add_time_but_not_efficiency():
    trace = Trace(1, end=3)
    for thread, end in (trace[0], 2), (trace.thread(0), 3):
        thread.enter(1, "loop")
        thread.leave(end, "loop")
    assert pick(section(trace.write(), "regions")[0], "calls", "seconds", "most_seconds",
                "parallel") == (2, 3, 2, 1)


@pytest.mark.parametrize("seed", range(3))
def test_random_nesting_agrees_with_a_count_of_every_second(seed):
    choose, trace = random.Random(seed), Trace(3, end=90)
    first, last = choose.randrange(1, 30) + 0.5, choose.randrange(50, 90) + 0.5
    total, own, mpi = Counter(), Counter(), Counter()
    for thread in trace.threads:
        stack = []
        for now in range(1, 90):
            if stack and choose.random() < 0.5:
                thread.leave(now, stack.pop())
            elif choose.random() < 0.7:
                stack.append(choose.choice("abcd"))
                thread.enter(now, stack[-1])
            seconds = max(0, min(now + 1, last) - max(now, first))
            total.update(dict.fromkeys(stack, seconds))
            own.update(dict.fromkeys(stack[-1:], seconds))
            if choose.random() < 0.3:
                thread.call("MPI_Comm_rank", now, now + 1)
                mpi.update(dict.fromkeys(stack, seconds))
        for name in reversed(stack):
            thread.leave(90, name)
    rows = section(trace.write(), "regions", "--from", first, "--to", last)
    assert {row["name"]: pick(row, "seconds", "self_seconds", "mpi_seconds") for row in rows} == {
        name: (total[name], own[name], mpi[name]) for name in +total}


def test_the_main_function_of_another_tool_has_the_efficiencies_of_the_run():
    result = product.report(product.shared_trace("pipit-pingpong-papi"))
    (main,) = result["regions"]
    assert pick(main, "name", "kind", "calls") == ("int main(int, char**)", "function", 2)
    assert main["load_balance"] == approx(result["efficiency"]["load_balance"])
    assert main["mpi_seconds"] == approx(sum(row["seconds"] for row in result["functions"]))
