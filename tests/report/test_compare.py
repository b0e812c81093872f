"""--compare and --fail-under."""
import json

import pytest
from pytest import approx


def compare(report, *arguments):
    return json.loads(report.text("--compare", "--format", "json", *arguments))


def test_changes_are_given_by_function_and_site(report, stepped):
    before, after = stepped([[3, 1]] * 2, folder="before"), stepped([[2, 2]], folder="after")
    result = compare(report, before, after)
    assert [(run["seconds"], run["speedup"]) for run in result["runs"]] == [(6, 1), (2, 3)]
    function, site = result["functions"][0], result["sites"][0]
    assert (function["name"], function["reference_calls"], function["calls"]) == (
        "MPI_Barrier", 4, 2)
    assert (site["file"], site["line"], site["change_seconds"]) == ("solver.c", 88, approx(-2))
    text = report.prose("--compare", before, after)
    assert "MPI_Barrier solver.c:88 4 2 2.00 s 0 s -2.00 s" in text


@pytest.mark.parametrize("scaling, work, scalability", [("strong", 1.25, 0.8), ("weak", 2.5, 0.8)])
def test_scaling_is_against_the_fewest_ranks(report, stepped, scaling, work, scalability):
    large = stepped([[work] * 4], barrier=work, folder="large")
    small = stepped([[2, 2]], folder="small")
    runs = compare(report, "--scaling", scaling, large, small)["runs"]
    assert [(run["ranks"], run["computation_scalability"], run["global"]) for run in runs] == [
        (2, 1, 1), (4, approx(scalability), approx(scalability / 2))]
    assert f"{scaling.title()} scaling" in report.text("--compare", "--scaling", scaling, large,
                                                       small)
    assert len(report.csv(large, "runs", "--compare", small)) == 2


@pytest.mark.parametrize("limit, status", [
    ("parallel=0.7", 0), ("parallel=0.8", 3), ("Load-Balance = 80%", 3), ("transfer=1", 0),
    ("transfer=0.9,parallel=76%", 3)])
def test_a_missed_limit_gives_status_3_and_still_the_report(report, stepped, limit, status):
    result = report.run("--fail-under", limit, "--section=sizes", stepped([[2, 1]]), status=status)
    assert result.stdout and ("0.7500, under the limit" in result.stderr) == bool(status)


def test_a_limit_guards_every_compared_run(any_mpi, report, stepped, in_team):
    runs = stepped([[2, 2]], folder="small"), stepped([[2] * 4], folder="large")
    result = report.run("--compare", "--fail-under", "global=0.6", *runs, status=3)
    assert "large/trace.otf2: global is 0.5000" in result.stderr and "small" not in result.stderr
    assert in_team(any_mpi, 2, "--compare", "--fail-under", "global=0.6", *runs,
                   status=3) == result.stdout


def test_a_limit_that_cannot_be_checked_does_not_pass(report, stepped):
    result = report.run("--fail-under", "parallel=0.1", stepped([[0, 0]]), status=1)
    assert "no figure" in result.stderr
