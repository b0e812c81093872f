"""How to compile and launch a program with each MPI."""
import fcntl
import hashlib
import os
import shlex
from pathlib import Path

import pytest

from harness import product

WRAPPERS = {name: Path(path) for name, _, path in (
    word.partition("=") for word in shlex.split(os.getenv("MPITRACE_TEST_MPICC", ""))) if path}
NAMES = list(WRAPPERS) or ["mpich"]
COMPILERS = {".c": "mpicc", ".cpp": "mpicxx", ".f90": "mpifort", ".F90": "mpifort"}
OPEN_MPI_TRANSPORT = os.getenv("MPITRACE_TEST_OPENMPI_TRANSPORT", "--mca pml ob1")
OPEN_MPI_OPTIONS = f"""--allow-run-as-root --oversubscribe --bind-to none {OPEN_MPI_TRANSPORT}
    --mca btl self,vader,tcp --mca btl_tcp_if_include lo --mca odls_base_sigkill_timeout 0""".split(
)

# For two ranks without threads that exchange many messages. On a busy machine they often come to
# share a CPU, where each spins through its whole time slice for every message.
IN_LOCKSTEP = {"HYDRA_BINDING": "hwthread", "OMPI_MCA_mpi_yield_when_idle": 1}


class Mpi:
    def __init__(self, name):
        self.name = name
        self.slurm_plugin = "pmix" if name == "openmpi" else "pmi2"

    def command(self, name):
        """A sibling of the compiler wrapper: mpirun.mpich for mpicc.mpich."""
        wrapper = WRAPPERS[self.name]
        if wrapper.name == "mpicc" and wrapper.is_symlink() and "alternatives" in str(
                wrapper.readlink()):
            wrapper = wrapper.readlink().readlink()
        sibling = wrapper.with_name(wrapper.name.replace("mpicc", name))
        return wrapper.with_name(name) if name == "mpirun" and not sibling.exists() else sibling

    def compile(self, source, *flags):
        """Builds a source file, named relative to the project, once for all tests."""
        source = product.SOURCE / source
        compiler = self.command(COMPILERS[source.suffix])
        if not compiler.exists():
            pytest.skip(f"{self.name} has no {compiler.name}")
        headers = b"".join(header.read_bytes() for header in sorted(source.parent.glob("*.h")))
        key = hashlib.sha256(source.read_bytes() + headers + repr(flags).encode()).hexdigest()[:12]
        program = product.BUILD / "test-programs" / self.name / key / source.stem
        program.parent.mkdir(parents=True, exist_ok=True)
        with open(program.parent / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                product.run(compiler, "-g", "-O1", "-Wall", "-Wextra", "-pthread", "-o", program,
                            source, *flags, "-lm", "-ldl", "-lrt", cwd=program.parent)
        return program

    def launcher(self, ranks):
        options = OPEN_MPI_OPTIONS if self.name == "openmpi" else []
        return [self.command("mpirun"), *options, "-n", ranks]

    def traced_command(self, ranks, *command, wrapper=()):
        """`wrapper` runs in front of each rank, as tests/tools/as-node does."""
        return [*self.launcher(ranks), *wrapper, "env", f"LD_PRELOAD={product.LIBRARY}", *command]

    def run(self, ranks, *command, **options):
        return product.run(*self.launcher(ranks), *command, **options)

    def trace(self, ranks, *command, folder="out", env=None, wrapper=(), **options):
        """Runs a traced job. The result's `folder` and `anchor` say where the trace is."""
        folder = Path(folder).absolute()
        result = product.run(*self.traced_command(ranks, *command, wrapper=wrapper),
                             env={"MPITRACE_DIR": folder, **(env or {})}, **options)
        result.folder, result.anchor = folder, folder / "trace.otf2"
        return result


def get(name):
    if name not in WRAPPERS:
        pytest.skip(f"configured without {name}")
    return Mpi(name)


def of_the_system(name):
    """The MPI that the system's packaged programs are built for."""
    mpi = get(name)
    if mpi.command("mpicc").parent != Path("/usr/bin"):
        pytest.skip(f"not the system's {name}")
    return mpi
