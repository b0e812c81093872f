"""A traced job runs on the glibc that it is meant to: the system's, or MPITRACE_TEST_GLIBC."""
import os
import re
from pathlib import Path

import pytest

from harness import checks, product

pytestmark = pytest.mark.only_once

PROGRAM = """#include <gnu/libc-version.h>
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    printf("glibc %s\\n", gnu_get_libc_version());
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = getc(maps)) != EOF;)
        putchar(letter);
}"""


def test_a_traced_job_has_one_glibc(mpi):
    Path("libraries.c").write_text(PROGRAM)
    product.run(mpi.command("mpicc"), "-g", "libraries.c", "-o", "libraries")
    run = mpi.run(1, product.PREFIX / "bin/mpitrace", "--dir", "out", "./libraries")
    version = os.getenv("MPITRACE_TEST_GLIBC")
    assert run.stdout.splitlines()[0] == (
        f"glibc {version}" if version else os.confstr("CS_GNU_LIBC_VERSION"))
    parts = re.findall(r"(/\S+)/(?:ld|libc|libm|libdl|librt|libpthread)[-.]\S+$", run.stdout, re.M)
    assert "/isolated.so" in run.stdout and len(set(parts)) == 1
    assert checks.calls(product.report("out/trace.otf2"))["MPI_Barrier"] == 1
