"""Programs that must behave the same traced and untraced."""
import pytest

from harness import checks, product, records

# What each scenario's trace must hold, over both ranks.
SCENARIOS = {
    "returned_errors": {"MPI_Send": 4, "MPI_Isend": 2, "MPI_Bcast": 2},
    "outside_init": {"MPI_Init": 2, "MPI_Finalize": 2},
    "finalize_at_exit": {"MPI_Barrier": 2, "MPI_Finalize": 2},
    "finalize_in_destructor": {"MPI_Barrier": 2, "MPI_Finalize": 2},
    "barrier_in_attribute_destructor": {"MPI_Barrier": 2, "MPI_Finalize": 2},
    "test_returns_at_once": {"MPI_Test": 2, "MPI_Testall": 2, "MPI_Testany": 2, "MPI_Testsome": 2},
    "longjmp_from_handler": {"MPI_Comm_call_errhandler": 2, "MPI_Barrier": 2},
    "fork_system_and_chdir": {"MPI_Barrier": 2, "MPI_Finalized": 0},
    "errno_is_kept": {"MPI_Comm_size": 100002},
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_same_output_and_status(mpi, scenario):
    program = records.program(mpi, "legal.c", "-O2")
    untraced = mpi.run(2, program, scenario)
    traced = mpi.trace(2, program, scenario)
    assert sorted(traced.stdout.splitlines()) == sorted(untraced.stdout.splitlines())
    calls = checks.calls(records.audit_against_program(traced))
    assert {name: calls.get(name, 0) for name in SCENARIOS[scenario]} == SCENARIOS[scenario]
    assert product.report(traced.anchor)["run"]["complete"]


@pytest.mark.parametrize("order", ["before", "after"])
def test_a_second_pmpi_tool_sees_the_calls_too(mpi, order):
    preloads = [records.program(mpi, "other_tool.c", "-shared", "-fPIC"), product.LIBRARY]
    preload = ":".join(map(str, preloads if order == "before" else reversed(preloads)))
    run = mpi.trace(2, "env", f"LD_PRELOAD={preload}", records.program(mpi, "recording.c"), "ring")
    assert run.stdout.count("tool saw 2") == 2
    assert checks.calls(records.audit_against_program(run))["MPI_Sendrecv_replace"] == 2
    assert {site["file"].rpartition("/")[2] for site in product.report(run.anchor)["sites"]} == {
        "recording.c", "program.h"}
