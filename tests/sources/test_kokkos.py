"""Kokkos's regions and kernels, with Debian's Kokkos or the one given to make check-annotations."""
import os
import re
import shutil
from pathlib import Path

import otf2
import pytest

from harness import product, records, sources

LAUNCHER = product.PREFIX / "bin/mpitrace"
TOOL = product.PREFIX / "lib/libmpitrace-annotations.so"
PREFIX = os.getenv("MPITRACE_TEST_KOKKOS")
EXPECTED = {
    "all": 1, "all/solve": 1, "all/solve/fill": 1, "all/solve/physics::Nap/physics::Tag": 1,
    "all/solve/2nd norm": 1, "all/solve/f": 1, "all/solve/Kokkos::deep_copy from Host to Host": 1,
    "all/solve/section": 1, "all/section": 1, "all/event": 1, "all/on device (launch)": 1,
    "all/await device": 1, "all/unfenced": 1}


@pytest.fixture
def kokkos(any_mpi):
    """The object file of the test program, and the flags that link it."""
    headers = Path(f"{PREFIX}/include" if PREFIX else "/usr/include/trilinos")
    if not (headers / "Kokkos_Core.hpp").exists():
        pytest.skip("needs libtrilinos-kokkos-dev")
    configuration = (headers / "KokkosCore_config.h").read_text()
    openmp = ["-fopenmp"] * ("#define KOKKOS_ENABLE_OPENMP\n" in configuration)
    standard = "-std=c++20" if "#define KOKKOS_ENABLE_CXX20" in configuration else "-std=c++17"
    compiled = any_mpi.compile("tests/sources/programs/kokkos.cpp", "-c", "-O0", "-g1", "-fPIC",
                               standard, *openmp, "-DOMPI_SKIP_MPICXX", f"-isystem{headers}",
                               f"-I{product.SOURCE}")
    libraries = ([f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lkokkoscore"] if PREFIX else
                 ["-ltrilinos_kokkoscore"])

    def link(name="kokkos", *flags):
        product.run(any_mpi.command("mpicxx"), compiled, *flags, *openmp, *libraries, "-ldl", "-o",
                    name)
        return Path(name).absolute()
    link.has_openmp = bool(openmp)
    return link


@pytest.fixture(autouse=True)
def two_quiet_threads(monkeypatch):
    for name, value in ("NUM_THREADS", "2"), ("PROC_BIND", "false"), ("WAIT_POLICY", "passive"):
        monkeypatch.setenv(f"OMP_{name}", value)


def regions(run):
    """The paths of Kokkos's regions, without the kernels that it runs for itself."""
    paths = ["/".join(visit.path) for visit in run.visits if visit.region.paradigm.value == 24]
    return {path: paths.count(path) for path in paths
            if not re.search(r"/Kokkos::(?!deep_copy from [^/]*$)", path)}


def but_ours(run):
    return run.stdout, [line for line in run.stderr.splitlines() if line not in records.said(run)]


@pytest.mark.parametrize("order", ["mpi-first", "kokkos-first"])
def test_regions_and_kernels_are_recorded_and_the_output_is_the_same(any_mpi, kokkos, order):
    program = kokkos()
    run = sources.trace(any_mpi, program, order)
    assert regions(run) == EXPECTED and run.paths["all/section/MPI_Barrier"] == 1
    assert but_ours(run) == but_ours(any_mpi.run(1, program, order))
    assert run.stdout.startswith("sum: 4950") and len(records.said(run)) == 1
    rows = {row["name"]: row for row in product.report(run.anchor)["regions"]}
    nap = rows["physics::Nap/physics::Tag"]
    assert (nap["kind"], nap["parent"]) == ("region", "solve") and nap["seconds"] >= 0.002
    assert kokkos.has_openmp == any(visit.path[-2:-1] == (nap["name"],) and
                                    visit.region.paradigm == otf2.Paradigm.OPENMP
                                    for visit in run.visits)


def test_a_kokkos_that_is_loaded_after_mpi_init(any_mpi, kokkos):
    run = sources.trace(any_mpi, sources.program(any_mpi, "kokkos_loader.c"), "loaded-late",
                        kokkos("library.so", "-shared"))
    assert regions(run) == EXPECTED


def test_tiny_kernels_are_throttled(any_mpi, kokkos):
    run = any_mpi.trace(1, kokkos(), "tiny", env={"MPITRACE_THROTTLE": "1ms"})
    assert [(row["calls"], row["untimed_calls"]) for row in product.report(run.anchor)["regions"]
            if row["name"] == "tiny"] == [(30000, 20000)]


@pytest.mark.parametrize("words, env, says", [
    (["own-callback"], {}, "own: solve"),
    (["mpi-first", "--kokkos-tools-library=./theirs.so"], {}, "their Kokkos tool: solve"),
    (["mpi-first"], {"KOKKOS_PROFILE_LIBRARY": "./theirs.so"}, "their Kokkos tool: solve"),
    (["mpi-first"], {"MPITRACE_ANNOTATIONS": "off"}, "sum")],
    ids=["callback", "option", "variable", "off"])
def test_the_users_choice_wins(any_mpi, kokkos, words, env, says):
    product.run("cc", "-shared", "-fPIC", "-o", "theirs.so",
                product.SOURCE / "tests/sources/programs/other_tool.c")
    program = kokkos()
    run = any_mpi.run(1, LAUNCHER, "--dir", "out", program, *words, env=env)
    assert says in run.stdout and product.report("out")["regions"] == []
    assert but_ours(run) == but_ours(any_mpi.run(1, program, *words, env=env))


def test_the_library_serves_as_a_tool_that_the_user_names(any_mpi, kokkos):
    program, option = kokkos(), f"--kokkos-tools-library={TOOL}"
    assert regions(sources.trace(any_mpi, program, "mpi-first", option)) == EXPECTED
    assert any_mpi.run(1, program, "mpi-first", option).stdout.startswith("sum: 4950")


def test_a_kokkos_that_is_linked_in_is_found_or_else_explained(any_mpi):
    program = sources.program(any_mpi, "kokkos_linked_in.c", f"-I{product.SOURCE}")
    assert sources.trace(any_mpi, program).paths["linked in"] == 1
    product.run("strip", shutil.copy(program, "stripped"))
    run = any_mpi.trace(2, "./stripped", folder="without")
    advice, _ = records.said(run)
    assert advice.endswith(f"set KOKKOS_TOOLS_LIBS={TOOL}")
    run = any_mpi.trace(1, "./stripped", folder="with", env={"KOKKOS_TOOLS_LIBS": TOOL})
    assert sources.read(run.anchor).paths["linked in"] == 1 and len(records.said(run)) == 1
    assert product.run("./stripped", "no-mpi", env={"LD_PRELOAD": product.LIBRARY}).stderr == ""
