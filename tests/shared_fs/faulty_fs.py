"""A FUSE file system that is slow, counts operations and fails on demand: see faulty_fs.c."""
import contextlib
import errno
import os
import shlex
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import checks, product

DATA_REQUESTS = {"read", "write"}


def steps(mpi, text):
    """The command for steps.c."""
    return [mpi.compile("tests/shared_fs/steps.c"), *shlex.split(text)]


def exchanges(report):
    return checks.calls(report).get("MPI_Sendrecv_replace", 0)


def notes(report):
    return "\n".join(report["warnings"])


def failing(operation, error, pattern="*"):
    """The step from which on an operation fails."""
    return f"'sh:echo \"{getattr(errno, error)} {pattern}\" >$$ && mv $$ control/{operation}'"


def recovering(operation):
    return f"'sh:rm -f control/{operation}'"


class FileSystem:
    """Commands see the folder `server` as `shared`. This process does not, so it cannot hang."""

    def __init__(self, daemon):
        self.enter = ["nsenter", "--target", daemon.pid, "--mount", "--wd"]

    def run(self, *command, **options):
        return product.run(*self.enter, *command, **options)

    def start_job(self, mpi, ranks, text, env=None, wrapper=()):
        command = mpi.traced_command(ranks, *steps(mpi, text), wrapper=wrapper)
        return product.start(*self.enter, *command,
                             env={"MPITRACE_DIR": "shared/out", **(env or {})})

    def trace(self, mpi, ranks, text, status=0, **options):
        result = product.finish(self.start_job(mpi, ranks, text, **options), status)
        result.folder = Path("server/out")
        result.anchor = result.folder / "trace.otf2"
        return result

    def delay(self, microseconds):
        Path("control/delay").write_text(str(microseconds))

    def log(self):
        return [line.split() for line in Path("control/log").read_text().splitlines()]

    def hidden(self):
        """The files that were unlinked while open or mapped."""
        return [words[2] for words in self.log() if words[1] == "hidden"]

    def metadata(self, process=None):
        return Counter(request for by, request, *_ in self.log()
                       if request not in DATA_REQUESTS and process in (None, int(by)))

    def count_job(self, mpi, ranks, text, **options):
        """Each rank's metadata operations, in a job that starts from an empty folder."""
        self.run("rm", "-rf", "shared/out")
        os.truncate("control/log", 0)
        lines = map(str.split, self.trace(mpi, ranks, text, **options).stdout.splitlines())
        processes = {int(words[1]): int(words[2]) for words in lines if words[0] == "process"}
        return [self.metadata(processes[rank]) for rank in range(ranks)]


def build(folder):
    product.need_root()
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs /dev/fuse")
    if not (shutil.which("nsenter") and shutil.which("pkg-config")):
        pytest.skip("needs nsenter and pkg-config")
    flags = product.run("pkg-config", "--cflags", "--libs", "fuse3", status=None).stdout.split()
    if not flags:
        pytest.skip("needs libfuse3-dev")
    program = Path(folder).absolute() / "faulty_fs"
    product.run("cc", "-Wall", "-Wextra", "-pthread", "-o", program,
                Path(__file__).with_suffix(".c"), *flags)
    return program


@contextlib.contextmanager
def mounted(program, seconds=2 * product.TIMEOUT):
    folders = "server", "shared", "control"
    for folder in folders:
        os.mkdir(folder)
    with product.start(program, *folders, seconds, stdin=subprocess.PIPE) as daemon:
        try:
            if not daemon.stdout.readline():
                pytest.skip(f"cannot mount FUSE: {daemon.stderr.read().strip()}")
            yield FileSystem(daemon)
        finally:
            daemon.kill()
