"""NVTX's ranges, with NVIDIA's headers and library, which ./bootstrap puts in build/nvtx."""
import os
from collections import Counter
from pathlib import Path

import otf2
import pytest

from harness import product, records, sources

LAUNCHER = product.PREFIX / "bin/mpitrace"
TOOL = product.PREFIX / "lib/libmpitrace-annotations.so"
FORMS = {
    "bytes": 1, "bytes/MPI_Barrier": 1, "bytes/wide é€😀": 1, "event": 1, "event/event": 2,
    "event/mark": 2, "event/started": 2, "solver:registered": 1,
    "solver:registered/solver:event": 2, "registered": 1}


def nvtx(release):
    """The folder of the NVTX that came with this release of CUDA."""
    folder = next(product.BUILD.glob(f"nvtx/{release}/targets/*-linux"), None)
    if not folder:
        pytest.skip("needs NVTX in build/nvtx, which ./bootstrap installs with micromamba")
    return folder


def program(mpi, release=13, *flags):
    return sources.program(mpi, "nvtx.c", f"-I{nvtx(release)}/include", *flags)


def inside_all(run):
    """The paths below the program's outermost range, without MPI's calls but for barriers."""
    return Counter("/".join(visit.path[1:]) for visit in run.visits if visit.path[0] == "all" and
                   visit.path[1:] and (visit.region.paradigm != otf2.Paradigm.MPI or
                                       visit.name == "MPI_Barrier"))


def rows(run):
    return {row["name"]: row for row in product.report(run.anchor)["regions"]}


def check_forms(run):
    assert inside_all(run) == FORMS
    assert {visit.path[0] for visit in run.visits} - {"MPI_Init"} == {"all", "worker", "left open"}
    assert len(records.said(run)) == 1


@sources.either_ending
def test_each_form_of_range_is_a_region_also_before_mpi_init(mpi, killed):
    run = sources.trace(mpi, program(mpi), "forms", killed=killed)
    assert inside_all(run) == FORMS and run.paths["all/MPI_Init"] == 1


def test_the_program_prints_the_same(any_mpi):
    run = sources.trace(any_mpi, program(any_mpi), "late", "forms")
    check_forms(run)
    assert run.stdout == any_mpi.run(1, program(any_mpi), "late", "forms").stdout
    assert run.stdout.startswith("levels: ")


@pytest.mark.parametrize("library", [False, True], ids=["headers", "libnvToolsExt"])
def test_an_older_nvtx(any_mpi, library):
    folder = nvtx(12) / "lib"
    flags = ("-DNVTX_LIBRARY", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lnvToolsExt") * library
    check_forms(sources.trace(any_mpi, program(any_mpi, 12, *flags), "forms"))


def test_odd_names_and_a_library_in_cpp_that_is_unloaded(any_mpi):
    library = sources.program(any_mpi, "nvtx_plugin.cpp", f"-I{nvtx(13)}/include",
                              f"-I{product.SOURCE}", "-O0", "-shared", "-fPIC", "-fno-gnu-unique")
    run = any_mpi.trace(1, program(any_mpi), "odd", library)
    assert {name: (row["calls"], row["parent"]) for name, row in rows(run).items()} == {
        "all": (1, None), "x" * 255: (1, "all"), '<b>"%s\n\\xff': (1, "all"),
        "(unnamed)": (4, "all"), "\ufffd\ufffd": (1, "all"), "library:annotate": (2, "all"),
        "scoped": (2, "library:annotate"), "outlives its library": (2, "all"),
        "MPI_Send": (1, "all")}
    assert "MPI_Send" not in [row["name"] for row in product.report(run.anchor)["functions"]]


def test_ranges_that_overlap_or_change_threads_keep_their_times(any_mpi):
    run = sources.trace(any_mpi, program(any_mpi), "overlap")
    assert {path: count for path, count in inside_all(run).items() if "MPI_Barrier" in path} == {
        "second/MPI_Barrier": 1, "d:other/marker/MPI_Barrier": 1, "late/MPI_Barrier": 1,
        "MPI_Barrier": 1}
    assert 0.02 <= rows(run)["passed"]["seconds"] <= run.measured["passed"] + 0.001
    assert len(records.said(run)) == 1


def test_random_ranges_hold_just_the_calls_made_while_they_are_open(any_mpi):
    run = sources.trace(any_mpi, program(any_mpi), "chaos", counters="task-clock")
    expected = [sorted(line.split()[1:]) for line in run.stdout.splitlines()]
    assert len(expected) > 300 and expected == [
        sorted(visit.path[:-1]) for visit in run.visits if visit.name == "MPI_Barrier"]


def test_a_pause_and_a_small_stack(any_mpi):
    run = sources.trace(any_mpi, program(any_mpi), "paused", "small-stack")
    assert inside_all(run) == {"before": 1, "before/MPI_Barrier": 1}
    assert run.paths["new/new domain:newer"] == 1 and run.measured["stack"] <= 2048


def test_frequent_numbered_and_deep_ranges_are_bounded_and_counted(any_mpi):
    run = any_mpi.trace(1, program(any_mpi), "many", env={"MPITRACE_THROTTLE": "1ms"})
    found = rows(run)
    counts = {name: (row["calls"], row["untimed_calls"]) for name, row in found.items()}
    assert counts == {
        "all": (1, 0), "tiny": (50000, 40000), **{f"step {i}": (1, 0) for i in range(100)},
        "step #": (49900, 39900), "step ": (1, 0), "in flight": (100, 84),
        "outer": (1, 0), "deep": (300, 46)}
    assert found["outer"]["mpi_seconds"] > 0 == found["deep"]["mpi_seconds"]


def test_names_past_the_limit_are_throttled_together(any_mpi):
    found = rows(any_mpi.trace(1, program(any_mpi), "distinct", env={"MPITRACE_THROTTLE": "1ms"}))
    assert len(found) == 10001 and sum(row["calls"] for row in found.values()) == 50001
    assert found["(other regions)"]["untimed_calls"] == 30001


def test_ranges_in_and_across_a_parallel_region(any_mpi):
    run = sources.trace(any_mpi, program(any_mpi, 13, "-fopenmp"), "openmp")
    parts = [visit for visit in run.visits if visit.name == "part"]
    assert len({visit.location for visit in parts}) == len(parts) == 2
    assert all(visit.path[-2].startswith("!$omp parallel") for visit in parts)
    assert run.paths["all/MPI_Barrier"] == 1


def other_tool(entry):
    product.run("cc", "-shared", "-fPIC", f"-DNVTX_ENTRY={entry}", "-o", "theirs.so",
                product.SOURCE / "tests/sources/programs/other_tool.c")
    return Path("theirs.so").absolute()


@pytest.mark.parametrize("variable, entry", [("NVTX_INJECTION64_PATH", "InitializeInjectionNvtx2"),
                                             ("LD_PRELOAD", "InitializeInjectionNvtx2Preinject")])
def test_the_users_tool_wins(any_mpi, variable, entry):
    run = any_mpi.run(1, "env", f"{variable}={other_tool(entry)}", LAUNCHER, "--dir", "out",
                      program(any_mpi), "overlap")
    assert "their NVTX tool" in run.stdout
    assert [row["name"] for row in product.report("out")["regions"]] == ["marker"]


def test_the_setting_turns_it_off(any_mpi):
    run = any_mpi.trace(1, program(any_mpi), "forms", env={"MPITRACE_ANNOTATIONS": "off",
                                                           "NVTX_INJECTION64_PATH": TOOL})
    assert rows(run) == {}
    show = "sh", "-c", "echo $NVTX_INJECTION64_PATH"
    assert product.run(LAUNCHER, *show).stdout == f"{TOOL}\n"
    for word in "off", "0", " 'No' ":
        assert product.run(LAUNCHER, "--annotations", word, *show).stdout == "\n"


def test_a_process_without_mpi_or_without_the_front_notices_nothing(any_mpi):
    command = program(any_mpi), "no-mpi"
    plain = product.run(*command)
    for env in {"LD_PRELOAD": product.LIBRARY}, {"NVTX_INJECTION64_PATH": TOOL}:
        run = product.run(*command, env=env)
        assert (run.stdout, run.stderr, os.listdir()) == (plain.stdout, "", [])


@pytest.mark.parametrize("is_linked_to_mpi", [False, True])
def test_a_process_that_never_calls_mpi_keeps_its_environment(any_mpi, is_linked_to_mpi):
    command = sources.program(any_mpi, "environment.c") if is_linked_to_mpi else "env"
    preloaded = product.run(command, env={"LD_PRELOAD": product.LIBRARY}).stdout.splitlines()
    assert set(preloaded) - set(product.run(command).stdout.splitlines()) == {
        f"LD_PRELOAD={product.LIBRARY}"}


SCRIPT = """
import nvtx
@nvtx.annotate()
def solve():
    with nvtx.annotate("halo", domain="mesh"):
        MPI.COMM_WORLD.Barrier()
with nvtx.annotate("all"):
    from mpi4py import MPI
    solve()
    nvtx.end_range(nvtx.start_range("started"))
"""


# `make check-annotations` installs it.
if os.getenv("MPITRACE_TEST_NVTX_PYTHON"):
    def test_nvidias_package_for_python():
        python = Path(os.environ["MPITRACE_TEST_NVTX_PYTHON"])
        product.run(python.with_name("mpirun"), "-n", 1, LAUNCHER, "--dir", "out", python, "-c",
                    SCRIPT)
        assert {row["name"]: row["parent"] for row in product.report("out")["regions"]} == {
            "all": None, "solve": "all", "mesh:halo": "solve", "started": "all"}
