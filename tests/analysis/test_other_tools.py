"""Traces that Score-P and EZTrace wrote. The waiting times are those that Scalasca 2.6 finds."""
import shutil
from pathlib import Path

import pytest
from pytest import approx

from analysis.figures import pattern_totals, waits
from harness import checks, product

PATTERNS = "late_sender", "late_receiver", "wait_at_nxn", "late_broadcast", "early_reduce"


@pytest.mark.parametrize("name, ranks, messages, size, waiting", [
    ("sstmacro-10rank", 10, 1440, 23592600, (0.239420, 0.000355, 0.034738, 0.003438, 0.001711)),
    ("pipit-pingpong-papi", 2, 16, 8355840, (0.000046, 0.000715, 0, 0, 0)),
    ("tracer-stencil4d-32", 32, 512, 67108864, ()),
    ("sst-ember", 4, 0, 0, ()),
])
def test_score_p(name, ranks, messages, size, waiting):
    report = product.report(product.shared_trace(name))
    assert report["run"]["ranks"] == ranks
    assert (report["traffic"]["messages"], report["traffic"]["bytes"]) == (messages, size)
    assert report["never_received"] == []
    for pattern, seconds in zip(PATTERNS, waiting):
        assert pattern_totals(report)[pattern] == approx(seconds, abs=1e-6)


def test_a_trace_without_mpi():
    report = product.report(product.shared_trace("fastotf2-mi300-nompi"))
    assert set(report["efficiency"].values()) == {None}
    assert any("no MPI" in warning for warning in report["warnings"])


def test_eztrace(any_mpi):
    if not shutil.which("eztrace"):
        pytest.skip("EZTrace is not installed")
    program = any_mpi.compile("tests/analysis/late_sender.c")
    any_mpi.run(2, "eztrace", "-t", any_mpi.name, program)
    report = product.report(next(Path().glob("*/*.otf2")))
    assert checks.matrix(report) == {(0, 1): (1, 4), (1, 0): (2, 12)}
    assert checks.calls(report)["MPI_Waitall"] == 2
    assert waits(report)["late_sender", 0] > 0
    assert any("no recorded completion" in warning for warning in report["warnings"])
