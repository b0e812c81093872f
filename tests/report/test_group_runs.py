"""Ranks with different roles, and spawned workers, in real runs."""
import shutil
from pathlib import Path

import pytest

from harness import product
from harness.profiles import findings, pick, section

pytestmark = pytest.mark.only_once

SOURCE = "tests/report/programs/roles.c"
MPITRACE = product.PREFIX / "bin/mpitrace"
ADVICE = "lack the preload, and run untraced"


def test_a_task_farm(mpi, report):
    anchor = mpi.trace(4, mpi.compile(SOURCE), "farm").anchor
    assert [pick(row, "role", "ranks") for row in section(anchor, "groups")] == [
        ("manager", [0]), ("worker", [1, 2, 3])]
    text = report.prose(anchor)
    assert "Rank 0 is a manager that only serves" in text and "Spread" not in text
    assert "blocked" not in findings(anchor) and "healthy" not in text


def test_two_parts_of_one_executable_with_a_rank_each(mpi, report):
    anchor = mpi.trace(2, mpi.compile(SOURCE), "pair").anchor
    assert [pick(row, "role", "ranks") for row in section(anchor, "groups")] == [
        ("program", [0]), ("program", [1])]
    assert "Spread" not in report.prose(anchor)


@pytest.mark.parametrize("ranks, case, expected", [
    (3, "counter", [("manager", [0]), ("worker", [1, 2])]), (2, "grid", [("all", [0, 1])])])
def test_a_shared_counter_and_a_grid(any_mpi, ranks, case, expected):
    anchor = any_mpi.trace(ranks, any_mpi.compile(SOURCE), case).anchor
    assert [pick(row, "role", "ranks") for row in section(anchor, "groups")] == expected


def test_two_executables(mpi, report):
    for name in "ocean", "air":
        shutil.copy(mpi.compile(SOURCE), name)
    product.run(*mpi.launcher(2), MPITRACE, "--dir", "out", "./ocean", "model", 2000, ":",
                "-n", 2, MPITRACE, "--dir", "out", "./air", "model", 150000)
    assert [pick(row, "executable", "ranks") for row in section("out", "groups")] == [
        ("./ocean", [0, 1]), ("./air", [2, 3])]
    assert "Move 1 rank from ocean to air" in findings("out")["group_imbalance"]["text"]
    assert report.text("out").startswith("ocean + air: 4 ranks")


def test_spawned_workers_are_told_how_to_get_the_preload(mpi, report):
    program, tracing = mpi.compile(SOURCE), [MPITRACE, "--dir"]
    worker = [program, "spawn"]
    run = product.run(*mpi.launcher(1), *tracing, "alone", program, "spawn", *worker)
    if "unsupported" in run.stdout:
        pytest.skip("this build of the MPI cannot spawn")
    assert run.stderr.count(ADVICE) == 1 and not Path("alone-2").exists()
    text = report.prose("alone")
    assert ADVICE in text and "Calls to spawned processes take" in text and "network" not in text
    # Both remedies give the worker a trace, and end the advice.
    for folder, command in {
            "a": [*mpi.launcher(1), *tracing, "a", program, "spawn", *tracing, "a", *worker],
            "b": [*tracing, "b", *mpi.launcher(1), program, "spawn", *worker]}.items():
        assert ADVICE not in product.run(*command).stderr
        assert "MPI_Send" in {row["name"] for row in section(f"{folder}-2", "functions")}
        assert "another MPI_COMM_WORLD" in report.prose(f"{folder}-2")
