"""A run a hundred times over its budget reads like the same run without one.

The program simulates its times, so both runs have the very same, and it knows its efficiencies.
SEED in the environment chooses other programs.
"""
import os
import random

import pytest
from pytest import approx

from analysis.figures import column, pick
from harness import mpis, product

PROGRAM = "tests/report/programs/simulated_time.c"
BUDGET, STEPS = 128 << 10, 28_000
SEED = int(os.environ.get("SEED", 1))
EXACT = {"functions": ("name", "calls", "bytes"), "matrix": ("from", "to", "messages", "bytes"),
         "sizes": ("min_bytes", "messages", "bytes"), "ranks": ("rank", "calls"),
         "collectives": ("function", "calls", "bytes_sent", "bytes_received")}


def traced(mpi, folder, *arguments, **settings):
    run = mpi.trace(2, mpi.compile(PROGRAM), *arguments, folder=folder,
                    status=None if "kill" in arguments else 0,
                    env={"MPITRACE_CLOCK": "monotonic", "MPITRACE_MERGE": "later",
                         "OMPI_MCA_mpi_yield_when_idle": 0, **settings})
    size = min(path.stat().st_size for path in run.folder.glob("journal/*.journal"))
    return run.stdout, size, product.report(run.folder)


def leading_findings(report):
    """An estimate may be off by 5% of the run, and so change the order, or cross the threshold."""
    costs = [(row["seconds"] / report["run"]["seconds"], [(row["kind"], row["line"])])
             for row in report["findings"]] + [(0.1, [])]
    return [finding for cost, finding in costs if cost > costs[0][0] - 0.05]


@pytest.mark.only_once
@pytest.mark.parametrize("name, end", [("openmpi", []), ("mpich", ["kill"])])
def test_a_hundred_times_over_the_budget(name, end):
    mpi, seed = mpis.get(name), 2 * SEED + len(end)
    arguments = seed, STEPS + random.Random(seed).randrange(STEPS // 10), *end
    printed, size, full = traced(mpi, "full", *arguments)
    _, kept_size, kept = traced(mpi, "kept", *arguments, MPITRACE_MAX_SIZE=BUDGET)
    assert size >= 100 * BUDGET >= 100 * kept_size
    assert 0 < kept["run"]["detail_share"] < 0.01
    for section, keys in EXACT.items():
        assert sorted(pick(kept[section], *keys)) == sorted(pick(full[section], *keys)), section
    run, ideal, *compute = map(int, printed.split()[:4])
    for key, value, points in (("load_balance", sum(compute) / 2 / max(compute), 1),
                               ("communication", max(compute) / run, 1),
                               ("serialization", max(compute) / ideal, 5),
                               ("transfer", ideal / run, 5)):
        assert full["efficiency"][key] == approx(value, abs=0.001), key
        assert kept["efficiency"][key] == approx(value, abs=points / 100), key
    assert pick(kept["findings"], "kind", "line")[:1] in leading_findings(full)


@pytest.mark.only_once
def test_every_table_has_what_the_program_did(any_mpi):
    steps, batches = 6000, 30
    program = any_mpi.compile("tests/merge/programs/every_total.c", "-fopenmp",
                              f"-I{product.PREFIX}/include")
    report = product.report(any_mpi.trace(2, program, steps, env={
        "MPITRACE_MAX_SIZE": "256K", "MPITRACE_IO": "on", "MPITRACE_SAMPLE": 1000}).folder)
    assert report["run"]["detail_share"] < 1
    regions = {row["name"]: row for row in report["regions"]}
    assert column(regions.values(), "calls") == [2 * steps] * 2
    functions = dict(pick(report["functions"], "name", "seconds"))
    assert regions["inner"]["mpi_seconds"] == approx(
        functions["MPI_Put"] + functions["MPI_Win_flush"], abs=1e-5)
    assert regions["outer"]["self_seconds"] + regions["inner"]["seconds"] == approx(
        regions["outer"]["seconds"], abs=1e-5)
    assert pick(report["one_sided"], "puts", "bytes_sent") == [(steps, 16 * steps)] * 2
    assert {row["name"].rpartition("/")[2]: (row["writes"], row["bytes_written"])
            for row in report["files"]} == {
        "mpi0": (steps, 40 * steps), "mpi1": (steps, 40 * steps), "posix": (2 * steps, 18 * steps)}
    assert column(report["parallel_regions"], "calls") == [2 * batches]
    assert ("MPI_Allreduce", 2 * batches) in pick(report["collectives"], "function", "calls")
    assert sum(column(report["segments"], "seconds")) == approx(
        sum(column(report["ranks"], "compute_seconds")), abs=1e-4)
    assert "leak" not in column(report["findings"], "kind")
    assert "compute" in column(report["hotspots"], "function")
