"""Real programs with planted causes, from the tracer to the report."""
import os
import shutil
from pathlib import Path

import pytest
from pytest import approx

from harness import mpis, product
from harness.profiles import MIB, findings, pick, section, text

pytestmark = pytest.mark.alone

SAMPLED = {"MPITRACE_SAMPLE": 200}
OF_RESOURCES = {"memory_imbalance", "memory_growth", "single_rank_io", "shared_core",
                "oversubscription"}
MELT = Path("/usr/share/lammps/examples/melt/in.melt")


def planted(mpi, *flags):
    return mpi.compile("tests/profile/programs/planted.c", "-O2", f"-I{product.PREFIX}/include",
                       *flags)


def test_a_hot_function_is_found_timed_and_blamed(any_mpi):
    job = any_mpi.trace(2, planted(any_mpi), "uneven", env=SAMPLED)
    result = product.report(job.anchor)
    extra = next(row for row in result["hotspots"] if row["function"] == "extra_work")
    assert extra["total_seconds"] == approx(float(job.stdout), rel=0.1)
    first = next(row for row in result["findings"] if row["kind"] != "lost_cpu")
    assert first["kind"] == "load_imbalance" and "called from extra_work" in first["text"]
    line = result["hot_lines"][0]
    assert line["source_state"] == "found" and "for (volatile int i" in line["source"]
    assert ("main", "extra_work") in [pick(row, "caller", "callee") for row in result["call_graph"]]
    tree = {row["path"]: row for row in result["call_tree"]}
    assert tree["main > extra_work"]["seconds"] == approx(float(job.stdout), rel=0.1)
    assert tree["main > MPI_Init"]["mpi_calls"] == 2


def test_a_hot_fortran_subroutine_is_found_and_timed(any_mpi):
    program = any_mpi.compile("tests/profile/programs/planted.f90", "-O2")
    job = any_mpi.trace(1, program, env=SAMPLED)
    first = section(job.anchor, "hotspots")[0]
    assert first["function"].endswith("relax")
    assert first["self_seconds"] == approx(float(job.stdout), rel=0.1)


def test_a_stripped_routine_comes_first_under_its_address(any_mpi):
    program = Path(shutil.copy(planted(any_mpi), "stripped")).absolute()
    (address,) = [int(line.split()[0], 16) for line in product.run("nm", program).stdout.split("\n")
                  if " extra_work" in line]
    product.run("strip", program)
    job = any_mpi.trace(1, program, "uneven", env=SAMPLED)
    first = section(job.anchor, "hotspots")[0]
    assert first["function"] == f"stripped+{address:#x}"
    assert first["self_seconds"] == approx(float(job.stdout), rel=0.1)


def test_an_edit_after_the_run_is_noticed(any_mpi):
    folder = product.SOURCE / "tests"
    program = planted(any_mpi, f"-fdebug-prefix-map={folder}=/nowhere")
    shutil.copy2(folder / "sources/programs/work.h", ".")
    job = any_mpi.trace(1, program, "even", env=SAMPLED)
    assert section(job.anchor, "hot_lines")[0]["source_state"] == "found"
    Path("work.h").write_text("\n" + Path("work.h").read_text())
    assert section(job.anchor, "hot_lines")[0]["source_state"] == "changed"


def test_regions_steps_and_counters(any_mpi):
    job = any_mpi.trace(2, planted(any_mpi), "uneven", env={"MPITRACE_COUNTERS": "task-clock"})
    regions = section(job.anchor, "regions", key="name")
    assert pick(regions["step"], "kind", "calls") == ("step", 20)
    assert pick(regions["refine"], "calls", "parent", "load_balance") == (10, "step", 0.5)
    assert [row["step"] for row in section(job.anchor, "steps")] == list(range(10))
    assert "the region refine" in findings(job.anchor)["load_imbalance"]["text"]
    if "task-clock" in job.stderr:
        pytest.skip("the kernel refuses its counters")
    assert section(job.anchor, "counter_regions", key="region")["refine"]["total"] == approx(
        float(job.stdout) * 1e9, rel=0.1)
    assert section(job.anchor, "counter_ranks")[1]["total"] == approx(0.2e9, rel=0.25)


def test_instrumented_functions_have_exact_counts(any_mpi):
    job = any_mpi.trace(2, planted(any_mpi, "-finstrument-functions"), "uneven")
    regions = section(job.anchor, "regions", key="name")
    assert [regions[name]["calls"] for name in ("common_work", "extra_work")] == [20, 10]
    node = section(job.anchor, "call_tree", key="function")["extra_work"]
    assert pick(node, "basis", "most_rank") == ("regions", 0)


@pytest.mark.parametrize("cause, expected", [
    ("even", {}), ("hoard", {"memory_imbalance": [1]}), ("leak", {"memory_growth": [0, 1]}),
    ("output", {"single_rank_io": [0]})])
def test_resources_show_the_planted_cause_and_no_other(any_mpi, cause, expected):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    job = any_mpi.trace(2, planted(any_mpi), cause)
    assert {kind: finding["ranks"] for kind, finding in findings(job.anchor).items()
            if kind in OF_RESOURCES} == expected
    writer, other = section(job.anchor, "resources")
    assert writer["bytes_written"] == approx(40 * MIB * (cause == "output"), abs=MIB)
    assert other["peak_memory_bytes"] > 100 * MIB or cause != "hoard"


def test_ranks_on_one_cpu_are_told_so_beside_the_cause_in_the_program(any_mpi):
    cpu = min(os.sched_getaffinity(0))
    job = any_mpi.trace(2, planted(any_mpi), "uneven", wrapper=("taskset", "-c", cpu))
    found = findings(job.anchor)
    assert (found["load_imbalance"]["ranks"], found["shared_core"]["ranks"]) == ([0], [0, 1])
    assert found["shared_core"]["text"].startswith("Lost CPU time costs")


def test_lammps_names_its_pair_force_first():
    if not MELT.exists():
        pytest.skip("needs lammps-examples")
    job = mpis.of_the_system("openmpi").trace(1, "lmp", "-in", MELT, "-log", "none", env=SAMPLED)
    assert section(job.anchor, "hotspots")[0]["function"] == "LAMMPS_NS::PairLJCut::compute"
    assert "PairLJCut::compute" in text(job.anchor)
