"""The critical path, delay costs and the ideal network."""
from pytest import approx

from analysis.figures import column, pick
from harness import product
from harness.openmp import NO_OPENMP
from harness.synthetic import Trace


def started(ranks):
    trace = Trace(ranks)
    for rank in range(ranks):
        trace[rank].init(0, 0)
    return trace


def delays(report):
    return pick(report["delays"], "rank", "to_line", "direct_seconds", "indirect_seconds")


def test_a_delay_costs_the_waiting_of_those_behind_its_victim():
    trace = started(3)
    trace[0].send(5, 5, 1, site="a.c:1")
    trace[1].recv(1, 5, 0, site="a.c:1")
    trace[1].send(6, 6, 2, site="a.c:2")
    trace[2].call("MPI_Comm_rank", 1, 1, site="a.c:3")
    trace[2].recv(2, 6, 1, site="a.c:1")
    trace[2].finalize(7, 7)
    report = product.report(trace.write())
    # Rank 1 is late by its wait of 4 s and by 2 s of code that rank 2 does not run.
    assert pick(report["ranks"], "delay_cost_seconds") == [
        (approx(4 + 4 * 4 / 6),), (approx(4 * 2 / 6),), (0,)]
    assert delays(report)[0] == (0, 1, 4, approx(4 * 4 / 6))
    assert column(report["critical_path"]["ranks"], "seconds") == [5, 1, 1]


def test_the_uneven_segment_is_blamed_though_many_even_ones_follow():
    trace = started(3)
    for rank, uneven in enumerate([1, 4, 1]):
        trace[rank].call("MPI_Comm_rank", uneven, uneven, site="a.c:10")
        for step in range(1, 1001):
            trace[rank].call("MPI_Comm_size", uneven + step, uneven + step, site="a.c:20")
        trace[rank].collective("MPI_Barrier", uneven + 1002, 1006, site="a.c:30")
    report = product.report(trace.write())
    assert delays(report) == [(1, 10, 6, 0)]
    assert pick(report["delays"], "own_seconds", "others_seconds", "wait_line") == [(4, 1, 30)]


def test_taking_turns_is_serialization_and_each_turn_is_its_own_delay():
    trace = started(2)
    trace[0].send(3, 3, 1, site="a.c:1")
    trace[1].recv(0, 4, 0, site="a.c:2")
    trace[1].send(7, 7, 0, site="a.c:3")
    trace[0].recv(3, 8, 1, site="a.c:4")
    for rank in range(2):
        trace[rank].finalize(8 - rank, 8)
    report = product.report(trace.write())
    assert report["run"]["ideal_seconds"] == 6
    assert report["efficiency"] == approx({
        "parallel": 3 / 8, "load_balance": 1, "transfer": 6 / 8,
        "communication": 3 / 8, "serialization": 0.5, **NO_OPENMP})
    assert column(report["ranks"], "delay_cost_seconds") == [3, 4]
