"""Waiting that an ideal network leaves: a chain, an imbalance that moves, or noise."""
import random

import pytest
from pytest import approx

from harness.synthetic import Trace

RANKS = 4


def late(steps, who, usual, slow):
    return [[slow if rank == who(step) else usual for rank in range(RANKS)]
            for step in range(steps)]


def at_random(steps, chance, usual, slow):
    draw = random.Random(1)
    return [[slow if draw.random() < chance else usual for _ in range(RANKS)] for _ in range(steps)]


def jumps(steps):
    draw = random.Random(1)
    return [draw.randrange(RANKS) for _ in range(steps)].__getitem__


def jitter(steps):
    draw = random.Random(1)
    return [[draw.uniform(0.001, 0.003) for _ in range(RANKS)] for _ in range(steps)]


STEPS = {
    "rotates": (late(8, lambda step: step % RANKS, 0.01, 0.08), "moving_imbalance"),
    "rotates quickly": (late(200, lambda step: step % RANKS, 0.001, 0.003), "moving_imbalance"),
    "drifts in short steps": (late(200, lambda step: step // 50, 0.001, 0.003), "moving_imbalance"),
    "long and at random": (at_random(200, 0.25, 0.02, 0.08), "moving_imbalance"),
    "short and at random": (at_random(400, 0.1, 0.001, 0.003), "noise"),
    "rare and at random": (at_random(1000, 0.02, 0.001, 0.02), "noise"),
    "jitter": (jitter(200), "noise"),
    "drifts among idle ranks": (late(8, lambda step: step // 2, 0.0001, 0.08), "moving_imbalance"),
    "jumps among idle ranks": (late(40, jumps(40), 0.0001, 0.08), "moving_imbalance"),
    "one turn each": (late(4, lambda step: step, 0.0001, 0.08), "serialization"),
    "one at a time": (late(8, lambda step: step % RANKS, 0.0001, 0.08), "serialization"),
}


@pytest.mark.parametrize("name", STEPS)
def test_steps_with_a_barrier(report, stepped, name):
    steps, kind = STEPS[name]
    finding = report.json(stepped(steps))["findings"][0]
    lost = sum(map(max, steps)) - max(map(sum, zip(*steps)))
    assert (finding["kind"], finding["seconds"], finding["line"]) == (kind, approx(lost), 88)
    assert "between solver.c:41 and solver.c:88" in finding["text"]
    assert "and always for the same" not in finding["text"]
    assert ("take turns" in finding["text"]) == (kind == "serialization")
    assert {"moving_imbalance": "Balance each step", "noise": "the delays average out",
            "serialization": "at the same time"}[kind] in finding["text"]


def test_the_figures_are_those_of_the_steps(report, stepped):
    assert "takes 80.0 ms between solver.c:41 and solver.c:88, against 10.0 ms" in report.prose(
        stepped(STEPS["rotates"][0]))
    steps = STEPS["short and at random"][0]
    delays = sum(step.count(0.003) for step in steps)
    assert f"{delays} of 1,600 times" in report.prose(stepped(steps, folder="noise"))


def messages(work, chained):
    """Each rank needs a message from the one before it: of this step, or of the last."""
    trace = Trace(RANKS)
    now = [0.0] * RANKS
    for thread in trace.threads:
        thread.init(0, 0)
    for step in work:
        if not chained:
            sent = [time + seconds for time, seconds in zip(now, step)]
        for rank, thread in enumerate(trace.threads):
            before, after = (rank - 1) % RANKS, (rank + 1) % RANKS
            if chained:
                if rank:
                    thread.recv(now[rank], max(now[rank], now[before]), before, site="a.c:3")
                now[rank] = max(now[rank], now[before] if rank else 0) + step[rank]
                thread.send(now[rank], now[rank], after, site="a.c:5")
            else:
                now[rank] = max(sent[rank], sent[before])
                thread.send(sent[rank], sent[rank], after, site="a.c:5")
                thread.recv(sent[rank], now[rank], before, site="a.c:3")
        if chained:
            trace[0].recv(now[0], now[-1], RANKS - 1, site="a.c:7")
            now[0] = now[-1]
    for thread, time in zip(trace.threads, now):
        thread.finalize(time, time)
    return trace.write()


def test_a_chain_of_messages_is_serialization_however_its_work_varies(report):
    finding = report.json(messages(jitter(50), chained=True))["findings"][0]
    assert (finding["kind"], finding["function"]) == ("serialization", "MPI_Recv")


def test_noise_that_spreads_through_neighbours_is_no_chain(report):
    trace = messages(at_random(400, 0.1, 0.001, 0.005), chained=False)
    result = report.json(trace)
    assert [(row["kind"], row["line"]) for row in result["findings"]] == [("noise", 3)]
    assert report.json(trace, "--threads", 3)["findings"] == result["findings"]


def test_phases_with_a_late_rank_each_are_no_turns(report):
    trace = Trace(2)
    for thread in trace.threads:
        thread.init(0, 0)
        for phase in range(40):
            work = 0.003 if thread.rank == phase % 2 else 0.001
            thread.collective("MPI_Barrier", 0.003 * phase + work, 0.003 * (phase + 1),
                              site=f"a.c:{5 + phase % 2}")
        thread.finalize(0.12, 0.12)
    assert [row["kind"] for row in report.json(trace.write())["findings"]] == ["moving_imbalance"]


def test_a_rank_with_one_item_more_is_named_where_it_is_always_late(report):
    """Rank 0 has two items and rank 1 a longer one. They meet after the first, and at the end."""
    trace, now = Trace(2), 0
    for thread in trace.threads:
        thread.init(0, 0)
    for scale in [3, 1, 2, 1]:
        for items, line in ([1, 1.6], 8), ([1, 0], 9):
            end = now + scale * max(items)
            for thread, item in zip(trace.threads, items):
                if item:
                    thread.call("MPI_Wtick", now, now, site="a.c:3")
                    thread.call("MPI_Wtick", now + scale * item, now + scale * item, site="a.c:4")
                thread.collective("MPI_Barrier", now + scale * item, end, site=f"a.c:{line}")
            now = end
    for thread in trace.threads:
        thread.finalize(now, now)
    (finding,) = report.json(trace.write())["findings"]
    assert (finding["kind"], finding["seconds"]) == ("moving_imbalance", approx(7 * 0.6))
    assert ("wait in MPI_Barrier at a.c:9, and always for the same, such as rank 0. In all it "
            "takes 14.0 s between a.c:3 and a.c:4, against their 11.2 s.") in finding["text"]
    assert "also save the 1.40 s (8% of the run) that uneven totals cost" in finding["text"]


@pytest.mark.only_once
def test_a_team_gives_the_same(report, stepped, any_mpi, in_team):
    trace = stepped(STEPS["short and at random"][0])
    options = ("--format", "json", "--section", "findings", trace)
    assert in_team(any_mpi, 3, *options) == report.text(*options)
