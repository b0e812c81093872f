"""Random programs give the figures of their simulation, and the same on any threads or team."""
from collections import Counter

import pytest
from pytest import approx

from analysis.figures import column, generate, pattern_totals, waits
from analysis.simulation import Simulation, US
from harness import checks, product
from harness.openmp import HYBRID


def check_invariants(report):
    efficiency, ranks, seconds = report["efficiency"], report["ranks"], report["run"]["seconds"]
    for rank in ranks:
        assert rank["wait_seconds"] <= rank["mpi_seconds"]
        assert rank["compute_seconds"] + rank["mpi_seconds"] <= seconds + 1e-12
    assert all(0 <= value <= 1 for key, value in efficiency.items() if key not in HYBRID)
    assert efficiency["parallel"] == approx(
        efficiency["load_balance"] * efficiency["serialization"] * efficiency["transfer"])
    assert sum(column(report["critical_path"]["ranks"], "seconds")) == approx(seconds)
    assert sum(column(ranks, "delay_cost_seconds")) == approx(
        sum(column(ranks, "wait_seconds")), rel=1e-3)
    assert sum(column(report["over_time"], "compute_seconds")) == approx(
        sum(column(ranks, "compute_seconds")))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program(seed):
    simulation = Simulation(seed)
    anchor = simulation.trace.write()
    report = product.report(anchor, "--threads", 1)
    check_invariants(report)
    found = {key: seconds for key, seconds in waits(report).items() if key[0] != "wrong_order"}
    assert found == approx({key: ticks * US for key, ticks in simulation.waits.items()})
    assert checks.matrix(report) == {pair: (n, 100 * n) for pair, n in simulation.matrix.items()}
    assert column(report["ranks"], "compute_seconds") == approx(
        [ticks * US for ticks in simulation.compute])
    assert report["run"]["ideal_seconds"] == approx(max(simulation.ideal) * US)
    assert product.report(anchor, "--threads", 4) == report

    # Windows that tile the run add up to it.
    cuts = sorted(simulation.random.sample(range(100, min(simulation.now) - 100, 100), 2))
    edges = [0, *(f"{(cut + 0.5) * US:.7f}" for cut in cuts), 1]
    waiting, messages = Counter(), 0
    for start, end in zip(edges, edges[1:]):
        part = product.report(anchor, "--from", start, "--to", end)
        check_invariants(part)
        assert part["never_received"] == part["warnings"] == []
        waiting.update(pattern_totals(part))
        messages += part["traffic"]["messages"]
    assert messages == sum(simulation.matrix.values())
    for pattern in {pattern for pattern, _ in found}:
        assert waiting[pattern] == approx(pattern_totals(report)[pattern]), pattern


def printed(trace, *options, launcher=()):
    leaky_mpi = {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"} if launcher else {}
    return product.run(*launcher, product.tool("report"), "--format", "json", *options,
                       *(["--parallel"] if launcher else []), trace, env=leaky_mpi).stdout


@pytest.mark.parametrize("ranks, members, window", [
    (5, 3, ()), (2, 3, ()), (7, 2, ("--from", "0.002", "--to", "0.009"))])
@pytest.mark.only_once
def test_a_team_gives_the_serial_figures(mpi, ranks, members, window):
    anchor = Simulation(ranks, ranks, 150).trace.write()
    assert printed(anchor, *window, launcher=mpi.launcher(members)) == printed(anchor, *window)


@pytest.mark.parametrize("shape", [(2, 60000, "pingpong"), (6, 9000, "halo")])
@pytest.mark.only_once
def test_a_team_gives_the_serial_figures_over_many_slices(any_mpi, shape):
    trace = generate("big", *shape)
    check_invariants(product.report(trace))
    assert printed(trace, launcher=any_mpi.launcher(2)) == printed(trace)


@pytest.mark.only_once
def test_a_team_under_slurm(any_mpi):
    product.need_root()
    anchor = Simulation(1).trace.write()
    srun = [product.TOOLS / "with-slurm", "srun", f"--mpi={any_mpi.slurm_plugin}", "-O", "-n", 3]
    assert printed(anchor, launcher=srun) == printed(anchor)
