"""Packaged applications, and real Slurm."""
import re
from pathlib import Path

import pytest

from harness import checks, mpis, product, records
from harness.product import with_slurm

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
PRELOAD = f"--export=ALL,LD_PRELOAD={product.LIBRARY}"


def need(path, package):
    if not path or not Path(path).exists():
        pytest.skip(f"needs {package}")
    return path


def open_mpis_own_count(ranks):
    cells = {}
    for rank in range(ranks):
        for source, target, size, messages in re.findall(
                r"^E\t(\d+)\t(\d+)\t(\d+) bytes\t(\d+) msgs",
                Path(f"count.{rank}.prof").read_text(), re.MULTILINE):
            cells[int(source), int(target)] = (int(messages), int(size))
    return cells


def test_lammps_under_slurm_has_open_mpis_own_matrix():
    mpis.of_the_system("openmpi")
    monitoring = {"OMPI_MCA_pml_monitoring_enable": 2, "OMPI_MCA_pml_monitoring_enable_output": 3,
                  "OMPI_MCA_pml_monitoring_filename": "count", "OMPI_MCA_mpi_yield_when_idle": 1}
    run = with_slurm("srun", "--mpi=pmix", "-N2", "-n4", PRELOAD, "lmp", "-in",
                     need(MELT, "lammps-examples"), "-log", "none", env=monitoring)
    assert "Loop time" in run.stdout
    anchor, = Path().glob("mpitrace-lmp-1.0/trace.otf2")
    expected = open_mpis_own_count(4)
    assert len(expected) >= 8
    assert checks.matrix(product.report(anchor)) == checks.matrix(checks.audit(anchor)) == expected


def test_sbatch_and_srun_under_the_preload(mpi):
    mpis.of_the_system(mpi.name)
    Path("job.sh").write_text(f"#!/bin/sh\nsrun --mpi={mpi.slurm_plugin} "
                              f"{records.program(mpi, 'recording.c')} ring\n")
    with_slurm("env", f"LD_PRELOAD={product.LIBRARY}", "sh", "-c",
               'sbatch -N2 -n2 job.sh && while [ "$(squeue -h)" ]; do sleep 0.1; done')
    output = Path("slurm-1.out").read_text()
    folder, = Path().glob("mpitrace-*")
    assert output.count("mpitrace: ") == 1
    assert checks.matrix(checks.audit(folder / "trace.otf2")) == records.announced_matrix(output)


def test_a_slurm_time_limit(any_mpi):
    mpis.of_the_system(any_mpi.name)
    # The shortest limit is a minute, so it is cut once the program has made its calls.
    script = (
        f"srun --mpi={any_mpi.slurm_plugin} -N2 -n2 -t1 {PRELOAD} "
        f"{records.program(any_mpi, 'dying.c')} stay 200 & "
        "until [ -s count.1 ] && [ \"$(od -An -td8 -j8 -N8 count.1)\" -eq 200 ]; "
        "do sleep 0.1; done; "
        "scontrol update JobId=1 EndTime=now+1; wait; "
        # Slurm's own line about the limit can be lost when the tasks end first.
        "while scontrol show job 1 | grep -q JobState=COMPLETING; do sleep 0.1; done; "
        "scontrol show job 1")
    run = with_slurm("sh", "-c", script)
    assert "JobState=TIMEOUT" in run.stdout
    report = product.report("mpitrace-dying-1.0")
    assert checks.calls(report)["MPI_Sendrecv_replace"] == 400 and not report["run"]["complete"]
    checks.audit("mpitrace-dying-1.0/trace.otf2", partial=True)


def test_hpcc():
    example = Path(need("/usr/share/doc/hpcc/examples/_hpccinf.txt", "hpcc")).read_text()
    Path("hpccinf.txt").write_text(re.sub(r"^\d+(\s+Ns)", r"100\1", example, flags=re.MULTILINE))
    run = mpis.of_the_system("openmpi").trace(4, "hpcc")
    assert "Success=1" in Path("hpccoutf.txt").read_text()
    assert checks.audit(run.anchor, partial=True)["records"]["MPI_IRECV"] > 1000


def test_scalapack_lu(mpi):
    mpis.of_the_system(mpi.name)
    xdlu = need(next(Path("/usr/lib").glob(f"*/scalapack/{mpi.name}-tests/xdlu"), None),
                "scalapack-mpi-test")
    # The last line turns off iterative refinement, in which Debian's xdlu can deadlock by itself.
    Path("LU.dat").write_text("\n".join([
        "'LU'", "'MPI'", "'LU.out'", "6", "2", "10 17", "10 17", "2", "2 3", "1", "3", "1", "3",
        "2", "1 2", "2 1", "1.0", "F", ""]))
    run = mpi.trace(2, xdlu, env=mpis.IN_LOCKSTEP)
    assert re.search(r"\b8 tests completed and passed", run.stdout)
    assert checks.matrix(checks.audit(run.anchor)).keys() >= {(0, 1), (1, 0)}
