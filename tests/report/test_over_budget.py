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
    assert kept["run"]["detail_share"] > 0 and kept["run"]["events"] < full["run"]["events"] / 100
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


def marked_loop(mpi, *arguments, launcher=(), **settings):
    program = mpi.compile("tests/report/programs/marked_loop.c", f"-I{product.PREFIX}/include")
    return mpi.trace(2, *launcher, program, *arguments,
                     env={"MPITRACE_MAX_SIZE": BUDGET, **settings}).folder


@pytest.mark.only_once
def test_steps_keep_their_numbers_and_counters_their_sums(any_mpi):
    steps = 2000
    folder = marked_loop(any_mpi, steps, MPITRACE_COUNTERS="page-faults")
    report = product.report(folder, "--section", "steps,messages,counter_regions,warnings")
    for window in [], ["--from", report["steps"][1]["from"]]:
        rows = product.report(folder, "--section", "steps", *window)["steps"]
        assert rows and set(column(rows, "ranks")) == {2}
        assert set(column(rows, "step")) <= set(column(report["steps"], "step"))
    for row in report["steps"]:
        assert sum(one["tag"] == row["step"] and row["from"] <= one["sent"] <= row["to"]
                   for one in report["messages"]) == 2 * 20
    assert len(report["steps"]) < steps / 2 < report["steps"][-1]["step"]
    assert "Steps are listed only" in " ".join(report["warnings"])
    faults = dict(pick(report["counter_regions"], "region", "total"))
    assert faults["touch"] == approx(2 * steps, rel=0.05)


@pytest.mark.only_once
def test_a_pause_of_one_rank_costs_no_collective_that_was_recorded(any_mpi):
    report = product.report(marked_loop(any_mpi, 2000, "pause"))
    assert report["run"]["detail_share"] < 1
    assert pick(report["collectives"], "calls", "bytes_sent") == [(20 + 15, 2 * 4 * (20 + 15))]


@pytest.mark.only_once
def test_waiting_in_epochs_is_unknown_and_no_transfer(any_mpi):
    report = product.report(marked_loop(any_mpi, 2000, "epochs"))
    assert dict(pick(report["functions"], "name", "wait_seconds"))["MPI_Win_wait"] is None
    assert not {("transfer", f"MPI_Win_{step}") for step in ("post", "start", "complete", "wait")
                } & set(pick(report["findings"], "kind", "function"))
