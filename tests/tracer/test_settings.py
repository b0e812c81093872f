"""The variables, folded polls, pauses, and the bounds on a long run."""
import re

import pytest

from harness import checks, product, records


def journal_size(folder):
    return sum(path.stat().st_size for path in (folder / "journal").iterdir())


def number_after(word, run):
    return int(re.search(rf"{word} (\d+)", run.stdout).group(1))


def test_ten_million_failed_tests_fold_and_keep_their_count(mpi):
    run = mpi.trace(1, records.program(mpi, "recording.c"), "polls", 10_000_000,
                    env={"MPITRACE_MERGE": "later"})
    assert journal_size(run.folder) < 500_000
    assert checks.calls(product.report(run.folder))["MPI_Test"] == number_after("tests", run)
    records.audit_against_program(run)


@pytest.mark.parametrize("value", ["all", " ALL\r", "off", "False"])
def test_all_polls_can_be_kept(any_mpi, value):
    run = any_mpi.trace(1, records.program(any_mpi, "recording.c"), "polls", 1000,
                        env={"MPITRACE_POLLS": value})
    assert checks.calls(records.audit_against_program(run))["MPI_Test"] == number_after(
        "tests", run)


def test_excluded_calls_are_recorded_only_when_they_communicate(any_mpi):
    run = any_mpi.trace(1, records.program(any_mpi, "recording.c"), "polls", 1000,
                        env={"MPITRACE_EXCLUDE": "mpi_test, Comm_r*; P2P,MPI_Nonsense"})
    assert checks.calls(records.audit_against_program(run)) == {
        f"MPI_{name}": 1 for name in ("Init", "Comm_size", "Irecv", "Send", "Test", "Finalize")}
    assert "MPITRACE_EXCLUDE names MPI_Nonsense" in run.stderr


def test_pcontrol_pauses_while_requests_and_communicators_are_tracked(mpi):
    run = mpi.trace(2, records.program(mpi, "recording.c"), "pauses")
    totals = records.audit_against_program(run)
    assert not {"MPI_Allreduce", "MPI_Comm_split"} & checks.calls(totals).keys()
    assert totals["records"]["MEASUREMENT_ON_OFF"] == 4


def test_each_bad_value_is_named_once_and_the_default_used(any_mpi):
    bad = {"MPITRACE_MERGE": "soon", "MPITRACE_POLLS": "some", "MPITRACE_MAX_SIZE": "1,5G",
           "MPITRACE_CLOCK": "sundial", "MPITRACE_CALLERS": "-3", "MPITRACE_INIT_TIMEOUT": "nan"}
    run = any_mpi.trace(2, records.program(any_mpi, "recording.c"), "ring", env=bad)
    records.audit_against_program(run)
    assert [run.stderr.count(f"{name}={value} ") for name, value in bad.items()] == [1] * len(bad)


def test_values_are_accepted_as_people_type_them(any_mpi):
    for size, switch in [("500m", "on"), ("1GB", "TRUE"), ("1.5 GiB", "'finalize'"), ("", "")]:
        run = any_mpi.trace(1, records.program(any_mpi, "recording.c"), "ring", folder=f"in {size}",
                            env={"MPITRACE_MAX_SIZE": size, "MPITRACE_MERGE": switch,
                                 "MPITRACE_CLOCK": "Monotonic"})
        assert len(records.said(run)) == 1 and "trace written" in run.stderr


def test_memory_and_journal_are_bounded_on_a_long_run(mpi):
    program, calls = records.program(mpi, "recording.c"), 3_000_000
    untraced = number_after("peak", mpi.run(1, program, "long_run", 1))
    run = mpi.trace(1, program, "long_run", calls)
    assert number_after("peak", run) - untraced <= 16 * 1024
    assert checks.matrix(product.report(run.anchor)) == records.announced_matrix(run.stdout)
    later = mpi.trace(1, program, "long_run", calls, folder="later",
                      env={"MPITRACE_MERGE": "later"})
    assert journal_size(later.folder) <= 8 * calls


def test_many_outstanding_requests_take_no_more_of_the_journal(mpi):
    run = mpi.trace(1, records.program(mpi, "recording.c"), "many_requests",
                    env={"MPITRACE_MERGE": "later"})
    assert journal_size(run.folder) <= 8 * 40000
    report = product.report(run.folder)
    assert report["never_received"] == report["never_completed"] == []
    records.audit_against_program(run)


def test_callers_keeps_deeper_stacks(any_mpi):
    run = any_mpi.trace(1, records.program(any_mpi, "recording.c", "-O0"), "ring",
                        env={"MPITRACE_CALLERS": 3})
    site = next(records.attribute(event, "mpitrace::site")
                for _, call, event in records.read(run.anchor)[1] if call == "MPI_Allreduce")
    path = [site.region.name, site.parent.region.name, site.parent.parent.region.name]
    assert (path, site.parent.parent.parent) == (["ring", "run_scenario", "main"], None)
