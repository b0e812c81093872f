"""Counters and resources, against what the program measured itself."""
import os
import shutil
from pathlib import Path

import pytest
from pytest import approx

from harness import product, records, sources

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
UNPRIVILEGED = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()


def has_papi():
    return "#define HAVE_PAPI 1" in (product.BUILD / "config.h").read_text()


def use(mpi, scenario, **options):
    return sources.trace(mpi, sources.program(mpi, "usage.c", "-D_GNU_SOURCE"), scenario, **options)


def count(mpi, counters, **options):
    run = use(mpi, "counters", counters=counters, **options)
    run.last = {visit.name: visit for visit in run.visits}
    return run


def growth(run, region, counter):
    return run.last[region].after[counter] - run.last[region].before[counter]


def check_clock(run, clock, is_exact=True):
    """perf's clocks also run while a hypervisor has the CPU, so they only have a lower bound."""
    after_polls = run.last["MPI_Barrier"].before[clock] - run.last["MPI_Iprobe"].after[clock]
    counted = {"after_polls": after_polls,
               **{name: growth(run, name, clock) for name in ("main", "first", "second")}}
    for name, nanoseconds in counted.items():
        assert 0.95 < nanoseconds / 1e9 / run.measured[name] < (1.1 if is_exact else 10)
    # The second thread takes over the first one's location.
    assert run.last["second"].before[clock] >= run.last["first"].after[clock]


@sources.either_ending
def test_software_events_need_no_privileges(any_mpi, killed):
    run = count(any_mpi, "task-clock, page-faults;Context-Switches,task-clock", killed=killed,
                wrapper=UNPRIVILEGED)
    assert all(list(visit.before) == list(visit.after) ==
               ["task-clock", "page-faults", "Context-Switches"] for visit in run.visits)
    check_clock(run, "task-clock")
    assert growth(run, "pages", "page-faults") == approx(run.measured["pages"], rel=0.02)
    assert growth(run, "naps", "Context-Switches") >= 20
    assert run.paths["MPI_Iprobe"] < 500


@pytest.mark.parametrize("clock, other", [("cpu-clock", "alignment-faults"),
                                          ("perf::TASK-CLOCK", "perf::PAGE-FAULTS")])
def test_software_events_through_perf_and_papi(any_mpi, clock, other):
    if "::" in clock and not has_papi():
        pytest.skip("configured without PAPI")
    run = count(any_mpi, f"{other},task-clock,{clock}")
    if any(cause in run.stderr for cause in ("forbids", "no perf events", "PAPI has no counters")):
        pytest.skip(records.said(run)[0])
    check_clock(run, clock, is_exact=False)
    faults = run.measured["pages"] if "PAGE" in other else 0
    assert growth(run, "pages", other) == approx(faults, rel=0.02)
    assert run.resources[-1]["bytes_read"] < 4096


def test_each_refused_counter_is_named_once_and_the_others_go_on(any_mpi):
    names = ["cycles", "PAPI_TOT_INS", "no-such-event", "cpu-migrations", "task-clock"]
    run = count(any_mpi, ",".join(names), ranks=2, wrapper=UNPRIVILEGED)
    counted = list(run.last["main"].before)
    causes = {line.split()[2]: line.partition("left out: ")[2] for line in records.said(run)[:-1]}
    assert len(causes) == len(records.said(run)) - 1
    assert sorted([*counted, *causes]) == sorted(names) and "task-clock" in counted
    assert "PAPI" in causes["no-such-event"]
    level = int(PARANOID.read_text())
    if level >= 2:
        assert f"perf_event_paranoid is {level}" in causes["cpu-migrations"]
    if level == 2 and "cycles" in causes:
        assert "no such hardware" in causes["cycles"]


def test_papi_is_loaded_only_when_it_is_asked_for(any_mpi):
    program = sources.program(any_mpi, "regions.c")
    for counters, is_loaded in ("task-clock,cycles", False), ("PAPI_TOT_INS", has_papi()):
        run = any_mpi.trace(1, "env", "LD_DEBUG=files", program, "steps",
                            env={"MPITRACE_COUNTERS": counters})
        assert ("libpapi" in run.stderr) == is_loaded
        shutil.rmtree(run.folder)


@sources.either_ending
def test_resources_are_the_programs_own(any_mpi, killed):
    run = use(any_mpi, "resources", killed=killed)
    first, last = run.resources[0], run.resources[-1]
    assert [first[name] for name in ("cpu_time", "bytes_read", "bytes_written")] == [0, 0, 0]
    assert last["bytes_read"] == approx(3 << 20, abs=4096)
    assert last["bytes_written"] == approx(1 << 20, abs=4096)
    assert last["cpu_time"] / 1e9 == approx(run.measured["seconds"], rel=0.1)
    assert last["peak_memory"] - last["memory"] == approx(run.measured["bytes"], rel=0.1)
    assert last["involuntary_switches"] >= 0
    assert run.properties["cpus"] == str(int(run.measured["cpu"]))
    assert all(visit.before is None for visit in run.visits) and not run.samples
