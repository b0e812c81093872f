"""Every export of a run past its budget shows the totalled time as that, and keeps the sums.

The expected values come from the same synthetic run without a budget.
"""
import functools
import re
from collections import Counter

import _otf2 as otf2
import pytest
from pytest import approx

from analysis import lockstep
from analysis.figures import column, pick
from export.readers import Paraver, Perfetto, export, folded
from harness import checks, product
from harness.bounded import OFF, ON, add_row, add_stretch, allow_totals, bounded, grid
from harness.synthetic import Trace

S = 10 ** 9
RUNNING, TRACING_OFF, TOTALLED_MPI = 1, 14, 100


def step(run, number):
    """Rank 1 is slow in the second half."""
    run.halo(5, 1000)
    lockstep.step_of(run, lambda rank: 300 if rank == 1 and number >= 100 else 100)


@functools.cache
def simulated():
    return lockstep.simulate(step, 200)


@pytest.fixture
def runs():
    return simulated().write("full"), bounded(simulated(), grid(simulated(), 0.2, 5)).write("kept")


def time_in(paraver, *states):
    times = Counter()
    for task, _, begin, end, state in paraver.states:
        times[task] += (end - begin) * (state in states)
    return times


def test_paraver(runs):
    export("paraver", runs[0], "full")
    assert "totalled" in export("paraver", runs[1], "kept").stderr
    full, kept = Paraver("full.prv"), Paraver("kept.prv")
    assert time_in(kept, RUNNING) == time_in(full, RUNNING)
    assert kept.nanoseconds.total() == full.nanoseconds.total()
    assert kept.nanoseconds["Totalled MPI calls"] == time_in(kept, TOTALLED_MPI).total() > 0
    assert time_in(kept, TRACING_OFF).total() == 0
    assert kept.matrix == {(rank, (rank + 1) % 3): (200, 200 * 1000) for rank in range(3)}


def test_too_many_sends_for_paraver_keep_their_bytes():
    trace = allow_totals(Trace(1))
    trace[0].init(0, 1)
    add_stretch(trace[0], 2, 8)
    trace[0].finalize(9, 10)
    add_row(trace[0], 10, "peers", S, peer=0, bytes=8 * S)
    assert "1,000,000,000 totalled messages" in export("paraver", trace.write(), "run").stderr
    assert Paraver("run.prv").matrix == {(0, 0): (1, 8 * S)}


def test_perfetto(runs):
    for trace, name in zip(runs, ("full.json", "kept.json")):
        export("perfetto", trace, name)
    full, kept = Perfetto("full.json"), Perfetto("kept.json")
    stretches = [event for event in kept.events["X"] if event["cat"] == "stretch"]
    assert (kept.nanoseconds.total() + 1000 * sum(event["args"]["mpi_us"] for event in stretches) ==
            full.nanoseconds.total())
    for event in kept.events["i"]:
        sums = event["args"]
        if event["cat"] == "mpi_totals":
            kept.calls[event["name"]] += sums["calls"]
            kept.nanoseconds[event["name"]] += 1000 * sums["time_us"]
        else:
            messages, size = kept.matrix[event["pid"] - 1, sums["to"]]
            kept.matrix[event["pid"] - 1, sums["to"]] = (messages + sums["messages"],
                                                         size + sums["bytes"])
    assert (kept.calls, kept.nanoseconds) == (full.calls, full.nanoseconds)
    assert kept.matrix == full.matrix
    shares = [float(event["args"]["%"]) for event in kept.events["C"] if event["pid"] == 1]
    assert sum(shares[:20]) / 20 < 20 and sum(shares[-40:]) / 40 > 50


@pytest.mark.parametrize("window", [[], ["--from", 0.005, "--to", 0.03]])
def test_folded_stacks_of_time(runs, window):
    for trace, name in zip(runs, ("full.txt", "kept.txt")):
        export("folded", trace, name, *window)
    joined = Counter()
    for stack, weight in folded("kept.txt").items():
        joined[stack.removeprefix("(totalled);").replace("[outside MPI]", "[compute]")] += weight
    assert folded("kept.txt")["(totalled);[outside MPI]"] > 0.6 * joined["[compute]"]
    assert joined.total() == folded("full.txt").total()
    if not window:
        assert joined == folded("full.txt")


@pytest.fixture
def sampled():
    """A stretch from 2 s to 8 s: 1 s paused, 2 s in MPI, and 60 samples."""
    trace = allow_totals(Trace(1))
    thread = trace[0]
    trace.define("InterruptGenerator", trace.text("timer"), otf2.INTERRUPT_GENERATOR_MODE_TIME,
                 otf2.BASE_DECIMAL, -3, 100)
    force, sort = (trace.site(f"main@app.c:9 > {name}@app.c:20") for name in ("force", "sort"))
    thread.init(0, 1)
    thread.record(1.5, "CallingContextSample", force, 1, 0)
    add_stretch(thread, 2, 8, calls=10, duration_ns=2 * S, unrecorded_ns=S)
    thread.finalize(9, 10)
    add_row(thread, 10, "samples", 40, site=force)
    add_row(thread, 10, "samples", 20, site=sort)
    add_row(thread, 10, "sample_stretches", 60, first_ns=8 * S, last_ns=2 * S)
    return trace.write()


def test_samples_and_pauses_in_a_stretch(sampled):
    assert export("folded", sampled, "-").stdout == "main;force 41\nmain;sort 20\n"
    export("paraver", sampled, "run")
    paraver = Paraver("run.prv")
    assert (time_in(paraver, TRACING_OFF)[1], time_in(paraver, TOTALLED_MPI)[1]) == (S, 2 * S)
    export("vampir", sampled, "cut", "--to", 5)
    assert export("folded", "cut", "-").stdout == "main;force 31\n"


def test_a_region_that_begins_in_a_stretch_nests_for_scalasca():
    trace = allow_totals(Trace(1))
    trace[0].init(0, 1)
    trace[0].record(2, "MeasurementOnOff", OFF, totalled=1)
    trace[0].enter(5, "solve")
    trace[0].record(6, "MeasurementOnOff", ON, totalled=1)
    trace[0].leave(8, "solve")
    trace[0].finalize(9, 10)
    export("scalasca", trace.write(), "cut")
    checks.audit("cut/trace.otf2")
    events = product.run("otf2-print", "cut/trace.otf2").stdout
    times = re.findall(r'(\d+) +Region: "\(totalled', events)
    assert [int(time) // S for time in times] == [2, 5, 5, 6]


def test_a_cut_of_some_ranks_keeps_their_totals(runs):
    reports = []
    for trace, name in zip(runs, ("of-full", "of-kept")):
        export("vampir", trace, name, "--ranks", "1-2")
        checks.audit(f"{name}/trace.otf2")
        reports.append(product.report(name))
    full, kept = reports
    assert checks.matrix(kept) == {(0, 1): (200, 200 * 1000)}
    keys = "name", "calls", "seconds"
    assert pick(kept["functions"], *keys) == pick(full["functions"], *keys)
    assert "calls" not in kept["functions"][0]["estimated"]


@pytest.mark.parametrize("form", ["vampir", "scalasca"])
@pytest.mark.parametrize("window", [(0.005, 0.03), (0.0305, 0.031), (0.02, 1)])
def test_the_cut_of_a_window_reads_like_that_window(runs, form, window):
    options = "--from", window[0], "--to", window[1]
    export(form, runs[1], "cut", *options)
    checks.audit("cut/trace.otf2")
    cut, expected = product.report("cut"), product.report(runs[1], *options)
    assert cut["run"]["detail_share"] == approx(expected["run"]["detail_share"])
    for key in "compute_seconds", "mpi_seconds", "unrecorded_seconds":
        assert column(cut["ranks"], key) == approx(column(expected["ranks"], key), abs=2e-5)
    assert checks.calls(cut) == approx(checks.calls(expected), rel=0.02)
    assert all("calls" in row["estimated"] for row in cut["functions"])
    events = product.run("otf2-print", "cut/trace.otf2").stdout
    stretches = events.count("Mode: OFF")
    assert stretches == events.count("Mode: ON") >= 3
    assert events.count('Region: "(totalled)"') == 2 * stretches * (form == "scalasca")
