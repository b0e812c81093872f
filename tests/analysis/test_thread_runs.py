"""The figures about threads of a real run, against what the program measures itself."""
import pytest
from pytest import approx

from analysis.figures import column, pick
from harness import product

SOURCE = product.SOURCE / "tests/analysis/hybrid_work.c"


def line_of(name):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if f"/* {name} */" in line)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.only_once
def test_nested_regions_tasks_locks_and_calls(any_mpi, compiler):
    product.run(any_mpi.command("mpicc"), "-g", "-O1", "-fopenmp", "-o", "work", SOURCE,
                env={"OMPI_CC": compiler, "MPICH_CC": compiler})
    run = any_mpi.trace(1, "./work", env={"OMP_WAIT_POLICY": "passive"})
    worked, lasted = map(float, run.stdout.split())
    report = product.report(run.anchor)
    assert sorted(pick(report["parallel_regions"], "line", "calls", "most_threads", "tasks",
                       "nested")) == [(line_of("all"), 4, 4, 20, False),
                                      (line_of("outer"), 4, 2, 0, False),
                                      (line_of("inner"), 8, 2, 0, True)]
    threads = report["threads"]
    # A runtime may keep the threads of nested teams apart from those of the outer ones.
    seconds = sum(sum(column(threads, f"{part}_seconds"))
                  for part in ("useful", "mpi", "openmp_wait", "idle"))
    count = round(seconds / report["run"]["seconds"])
    assert 4 <= count <= 6 and seconds == approx(count * report["run"]["seconds"])
    assert sum(column(threads, "useful_seconds")) >= 0.999 * worked
    assert report["efficiency"]["hybrid"] == approx(worked / count / lasted, abs=0.05)
    assert sum(column(threads, "serial_seconds")) >= 3 * 4 * 0.01
    assert {row["role"] for row in threads[1:] if row["mpi_seconds"]} == {"worker"}
    path, = (row["path"] for row in report["call_tree"] if row["function"] == "MPI_Barrier")
    assert path.startswith("main > step > ")
