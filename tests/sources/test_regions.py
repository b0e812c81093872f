"""Marked regions and instrumented functions."""
from collections import Counter
from pathlib import Path

import otf2
import pytest

from harness import product, records, sources

STEPS = {"all": 1, "all/set-up": 1, "all/set-up/MPI_Init": 1, "all/step": 5, "all/step/solve": 5,
         "all/step/solve/MPI_Barrier": 5}


def without_incidentals(paths):
    return {path: count for path, count in paths.items()
            if not path.endswith(("MPI_Comm_rank", "MPI_Comm_size", "MPI_Finalize"))}


@pytest.mark.parametrize("source, flags", [
    ("regions.c", ("-no-pie", "-fno-pie")), ("regions.cpp", ("-O2", "-flto")), ("regions.F90", ())])
def test_markers_need_no_library_and_are_recorded_under_the_preload(any_mpi, source, flags):
    program = sources.program(any_mpi, source, *flags)
    assert any_mpi.run(1, program, "steps").stdout == "done\n"
    run = sources.trace(any_mpi, program, "steps")
    assert without_incidentals(run.paths) == STEPS
    roles = {visit.name: visit.region.region_role for visit in run.visits}
    assert (roles["step"], roles["solve"]) == (otf2.RegionRole.LOOP, otf2.RegionRole.CODE)
    assert len(records.said(run)) == 1


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++98",
                                      "cc -xc -std=c99 -DMPITRACE_DISABLE"])
def test_the_header_is_clean_and_a_program_without_mpi_notices_nothing(compiler):
    Path("plain.c").write_text('#include <mpitrace.h>\n'
                               'int main(void) { mpitrace_region_begin("a"); return 7; }\n')
    product.run(*compiler.split(), "-pedantic", "-Wall", "-Wextra", "-Wcast-qual", "-Werror",
                "-finstrument-functions", f"-I{product.PREFIX}/include", "plain.c")
    run = product.run("./a.out", env={"LD_PRELOAD": product.LIBRARY}, status=7)
    assert run.stdout + run.stderr == "" and len(list(Path().iterdir())) == 2


def test_regions_survive_a_kill(mpi):
    run = sources.trace(mpi, sources.program(mpi, "regions.c"), "steps", killed=True)
    assert without_incidentals(run.paths) == STEPS


def test_ends_out_of_order_are_mended_and_named_once(any_mpi):
    run = sources.trace(any_mpi, sources.program(any_mpi, "regions.c"), "crossed", ranks=2)
    assert without_incidentals(run.paths) == {
        "MPI_Init": 2, "outer": 2, "outer/inner": 2, "next": 2, "next/MPI_Barrier": 2}
    complaint, _ = records.said(run)
    assert '"outer" was ended before a region inside it' in complaint


@sources.either_ending
def test_random_marks_never_break_the_nesting(any_mpi, killed):
    run = sources.trace(any_mpi, sources.program(any_mpi, "regions.c"), "chaos", killed=killed,
                        counters="task-clock")
    assert {"a", "(unnamed)", "worker", "never ended"} <= {visit.name for visit in run.visits}
    assert not any(name.startswith("MPI_") for visit in run.visits for name in visit.path[:-1])
    assert {visit.path for visit in run.visits if "worker" in visit.path} == {("worker",)}


def trace_functions(mpi, **settings):
    """Adds the recorded and the unrecorded calls of each function."""
    run = sources.trace(mpi, sources.program(mpi, "functions.c", "-finstrument-functions"),
                        **settings)
    run.recorded = Counter(visit.name for visit in run.visits
                           if visit.region.paradigm == otf2.Paradigm.COMPILER)
    run.unrecorded = Counter({run.regions[int(name.rpartition(":")[2])].name: int(value)
                              for name, value in run.properties.items() if "unrecorded" in name})
    return run


@sources.either_ending
def test_instrumented_functions_have_exact_counts_though_throttled(any_mpi, killed):
    run = trace_functions(any_mpi, killed=killed, throttle="1 ms")
    assert run.recorded + run.unrecorded == {
        **run.measured, "main": 1, "initialise": 1, "worker": 2, "catch_jump": 3, "jump": 3,
        "timer_start": 3, "timer_stop": 3, "exchange": 3}
    assert run.recorded["tiny"] == 20000 and set(run.unrecorded) == {"tiny", "fibonacci"}
    assert run.paths["main/initialise/MPI_Init"] == 1 and run.paths["main/catch_jump/jump"] == 3
    assert run.paths["main/timer_start/timed/exchange/MPI_Barrier"] == 3


def test_functions_are_filtered_by_name_and_throttling_can_be_off(any_mpi):
    run = trace_functions(any_mpi, functions="'MAIN, ti*, -timer_*'", throttle="OFF")
    assert run.recorded == {"main": 1, "tiny": run.measured["tiny"]} and not run.unrecorded
    assert run.paths["main/timed/MPI_Barrier"] == 3


@pytest.mark.parametrize("source", ["regions.cpp", "regions.F90"])
def test_the_markers_own_functions_are_never_recorded(any_mpi, source):
    run = sources.trace(any_mpi, sources.program(any_mpi, source, "-finstrument-functions"),
                        functions="-main,-MAIN__")
    assert without_incidentals(run.paths) == STEPS
