"""Counters by rank and region, IPC, and the scalabilities that follow from them."""
import re
from collections import Counter

import pytest
from pytest import approx

from harness import product
from harness.profiles import Trace, pick, section, text


def counted(ranks=2, seconds=2, instructions=4000, names=("cycles", "instructions"), folder="run"):
    """Each rank computes in "kernel" at 1000 cycles a second, and then spins for a second."""
    trace = Trace(ranks, end=seconds + 2)
    for rank, thread in enumerate(trace.threads):
        done = instructions * (rank + 1)
        for time, count in ((0, 0), (1, 500), (1 + seconds, 500 + done), (2 + seconds, 600 + done)):
            trace.counters(thread, time, **dict(zip(names, (1000 * time, count))))
        thread.enter(1, "kernel")
        thread.leave(1 + seconds, "kernel")
        thread.collective("MPI_Barrier", 1 + seconds, 2 + seconds)
    return trace.write(folder)


@pytest.mark.parametrize("names", [("cycles", "instructions"), ("PAPI_TOT_CYC", "PAPI_TOT_INS"),
                                   ("perf::CPU-CYCLES", "perf::INSTRUCTIONS:u")])
def test_counts_go_to_the_computation_with_their_ipc(names):
    assert [pick(row, "name", "total", "mpi_total", "least", "most", "most_rank", "ipc")
            for row in section(counted(names=names), "counters")] == [
                (names[0], 4000, 2000, 2000, 2000, 0, None),
                (names[1], 12000, 200, 4000, 8000, 1, 3)]


def test_ranks_and_regions_have_their_own():
    trace = counted()
    ranks = section(trace, "counter_ranks", key=("name", "rank"))
    assert [pick(ranks["instructions", rank], "total", "mpi_total", "ipc") for rank in (0, 1)] == [
        (4000, 100, 2), (8000, 100, 4)]
    assert pick(section(trace, "counter_regions", key="name")["instructions"],
                "region", "total", "self", "ipc") == ("kernel", 12000, 12000, 3)


@pytest.mark.parametrize("window, expected", [((1.5, 2), (3000, 0)), ((2, 3.5), (6000, 100))])
def test_a_window_between_readings_gets_its_part(window, expected):
    rows = section(counted(), "counters", "--from", window[0], "--to", window[1], key="name")
    assert pick(rows["instructions"], "total", "mpi_total") == expected


def test_threads_add_up_and_a_refused_counter_gives_no_ipc():
    trace = Trace(2, end=2)
    for time in 1, 2:
        trace.counters(trace[0], time, cycles=10 * time, instructions=20 * time)
        trace.counters(trace[1], time, instructions=30 * time)
    worker = trace.thread(1)
    trace.counters(worker, 1.25, instructions=5)
    trace.counters(worker, 1.75, instructions=12)
    assert [pick(row, "name", "total", "ranks", "ipc") for row in section(trace.write(), "counters")
            ] == [("cycles", 10, 1, None), ("instructions", 57, 2, None)]


@pytest.mark.parametrize("scaling, growth", [("strong", 1), ("weak", 2)])
def test_comparison_splits_computation_scalability(scaling, growth):
    small, large = counted(1, 4, 8000, folder="small"), counted(2, 4, 4000, folder="large")
    _, run = product.report(large, "--compare", "--scaling", scaling, small)["runs"]
    assert pick(run, "ipc", "instruction_scalability", "ipc_scalability", "frequency_scalability",
                "computation_scalability") == approx((1.5, growth * 2 / 3, 0.75, 1, growth / 2))
    assert re.search(r"large\S* +1.50 +67% +75% +100%", text("--compare", small, large))


def test_comparison_without_counters_has_no_such_figures():
    plain = Trace(1, end=2).write()
    assert product.report(counted(), "--compare", plain)["runs"][1]["ipc_scalability"] is None
    assert "IPC" not in text("--compare", plain, plain)


def counts_outside_mpi(listing):
    """From otf2-print's lines for one location: the rises between MPI_Init and MPI_Finalize."""
    totals, values, left = Counter(), Counter(), None
    for line in listing.splitlines():
        if line.startswith("METRIC"):
            values = Counter({name: int(value) for name, value in re.findall(
                r'"(\w+)" <\d+>; UINT64; (\d+)', line)})
        elif line.startswith("LEAVE") and '"MPI_' in line:
            left = values
        elif line.startswith("ENTER") and '"MPI_' in line and left:
            totals += values - left
    return totals


def test_papi_counters_of_another_tool():
    (anchor,) = product.shared_trace("pipit-pingpong-papi").glob("*.otf2")
    expected = {(name, rank): total for rank in (0, 1) for name, total in counts_outside_mpi(
        product.run("otf2-print", "-L", rank, anchor).stdout).items()}
    assert len(expected) == 6
    assert {pick(row, "name", "rank"): row["total"]
            for row in section(anchor, "counter_ranks")} == expected
