"""Point-to-point records, checked against what the programs say that they sent."""
import pytest

from harness import checks, product, records


def test_every_send_receive_and_completion(mpi):
    run = mpi.trace(2, records.program(mpi, "p2p.c"))
    totals = records.audit_against_program(run)
    assert totals["records"]["MPI_REQUEST_CANCELLED"] == 4
    assert checks.matrix(product.report(run.anchor)) == records.announced_matrix(run.stdout)
    assert records.said(run) == [f"mpitrace: trace written; next: mpitrace-report {run.anchor}"]
    assert sorted(path.name
                  for path in run.folder.iterdir()) == ["trace", "trace.def", "trace.otf2"]


def test_every_constructor(mpi):
    run = mpi.trace(4, records.program(mpi, "comms.c"))
    records.audit_against_program(run)
    assert checks.matrix(product.report(run.anchor)) == records.announced_matrix(run.stdout)
    definitions, _ = records.read(run.anchor)
    grid, = (t for t in definitions.cart_topologies if t.communicator.name == "the grid")
    assert [(d.size, d.cart_periodicity.value) for d in grid.dimensions] == [(2, 1), (2, 0)]


def test_threads_leave_nothing_unmatched(mpi):
    run = mpi.trace(1, records.program(mpi, "threads.c"))
    totals = records.audit_against_program(run)
    assert totals["records"]["MPI_IRECV"] == totals["records"]["MPI_ISEND_COMPLETE"] == 40000
    definitions = product.run("otf2-print", "-G", run.anchor).stdout
    assert definitions.count("Type: CPU_THREAD") == 5


@pytest.mark.parametrize("scenario", ["new_messages", "use_session", "session_inside_world"])
def test_what_mpi_4_added(mpi, scenario):
    run = mpi.trace(2, records.program(mpi, "mpi4.c"), scenario)
    if "unsupported" in run.stdout:
        pytest.skip("an MPI 3 library")
    records.audit_against_program(run)


def test_several_executables_in_one_job(mpi):
    first, second = (records.program(mpi, "recording.c", level) for level in ("-O1", "-O2"))
    run = mpi.trace(1, first, "ring", ":", "-n", 1, "env", f"LD_PRELOAD={product.LIBRARY}",
                    second, "ring")
    records.audit_against_program(run)
    assert str(second) in product.run("otf2-print", "-G", run.anchor).stdout


def test_spawned_and_connected_worlds_have_their_own_traces(mpi, tmp_path):
    program = records.program(mpi, "recording.c")
    if "unsupported" in mpi.run(1, program, "spawn").stdout:
        pytest.skip("this build of the MPI cannot spawn")
    # MPICH 5 cannot open a port, also untraced.
    connects = ["connect"] if mpi.name == "openmpi" else []
    run = product.run(*mpi.launcher(1), program, "spawn", *connects,
                      env={"LD_PRELOAD": product.LIBRARY, "MPITRACE_DIR": tmp_path / "out"})
    assert run.stdout.split() == ["sum", "14"] * 2
    for folder in ("out", "out-2"):
        totals = checks.audit(tmp_path / folder / "trace.otf2")
        assert checks.matrix(totals) == {(0, 0): (1, 4)}
        assert checks.calls(totals)["MPI_Sendrecv_replace"] == 2 + len(connects)
    if connects:
        run = mpi.trace(2, program, "connect_within_world", folder="one")
        records.audit_against_program(run)
