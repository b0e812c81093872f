"""Each call appears exactly once, whatever language or loader it comes through."""
import importlib.util
import sys
from pathlib import Path

import pytest

from harness import checks, mpis, product, records

PROGRAMS = product.SOURCE / "tests/tracer/programs"


@pytest.mark.parametrize("binding", ["USE_MPIF_H", "USE_MPI", "USE_F08"])
def test_fortran(mpi, binding):
    run = mpi.trace(2, records.program(mpi, "bindings.F90", f"-D{binding}"))
    assert checks.calls(records.audit_against_program(run)) == {
        "MPI_Init": 2, "MPI_Comm_rank": 2, "MPI_Comm_size": 2, "MPI_Comm_dup": 2, "MPI_Irecv": 6,
        "MPI_Isend": 6, "MPI_Waitall": 6, "MPI_Barrier": 12, "MPI_Sendrecv": 2,
        "MPI_Allgatherv": 2, "MPI_Comm_free": 2, "MPI_Finalize": 2}
    sites = [(call, records.attribute(event, "mpitrace::site"))
             for rank, call, event in records.read(run.anchor)[1]
             if rank == 0 and records.kind(event) == "Enter"]
    assert {Path(site.source_code_location.file).name for _, site in sites} == {"bindings.F90"}
    assert [site.region.name.rpartition(":")[2] for call, site in sites
            if call == "MPI_Barrier"] == ["first", "second"] * 3


def test_fortran_with_8_byte_integers_through_intels_binding():
    mpi = mpis.get("mpich")
    binding = mpi.command("mpicc").parent.parent / "lib/libmpi_ilp64.so"
    if not binding.exists():
        binding = Path("libmpi_ilp64.so").absolute()
        product.run(mpi.command("mpifort"), "-g", "-shared", "-fPIC", "-o", binding,
                    PROGRAMS / "ilp64_stand_in.f90")
    product.run(mpi.command("mpifort"), "-g", "-fdefault-integer-8", "-o", "ilp64",
                PROGRAMS / "ilp64.f90", binding)
    sites = product.report(mpi.trace(2, "./ilp64").anchor)["sites"]
    assert [(Path(site["file"] or "").name, site["line"], site["calls"]) for site in sites
            if site["function"] == "MPI_Barrier"] == [("ilp64.f90", 7, 2)]


def test_cpp_exception_through_an_error_handler(mpi):
    run = mpi.trace(2, records.program(mpi, "exception.cpp", "-DOMPI_SKIP_MPICXX"))
    assert run.stdout.count("thrown") == 2
    totals = records.audit_against_program(run)
    assert [checks.calls(totals)[f"MPI_{name}"]
            for name in ("Send", "Barrier", "Finalize")] == [2] * 3


def test_mpi_loaded_by_dlopen_with_rtld_local(mpi):
    product.run("cc", PROGRAMS / "plugin_host.c", "-o", "host", "-ldl")
    plugin = records.program(mpi, "recording.c", "-shared", "-fPIC")
    records.audit_against_program(mpi.trace(2, "./host", plugin, "ring"))


def test_mpi4py():
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs python3-mpi4py")
    run = mpis.of_the_system("openmpi").trace(2, sys.executable, PROGRAMS / "objects.py")
    assert checks.calls(records.audit_against_program(run))["MPI_Mrecv"] == 1


def test_coarrays():
    mpi = mpis.of_the_system("openmpi")
    if not list(Path("/usr/lib").glob("*/libcaf_openmpi.so")):
        pytest.skip("needs libcoarrays-openmpi-dev")
    run = mpi.trace(3, records.program(mpi, "coarray.f90", "-fcoarray=lib", "-lcaf_openmpi"))
    assert run.stdout.split() == ["passed"] * 3
    # At its end each image sends the others a notice that they do not receive.
    totals = checks.audit(run.anchor, partial=True)
    assert totals["records"]["RMA_PUT"] == checks.calls(totals)["MPI_Put"] >= 3
