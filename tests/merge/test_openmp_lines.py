"""The names and sites of OpenMP's constructs in a real run. Comments in the programs give them."""
import re
import shutil
from pathlib import Path

import pytest

from harness import checks, product
from harness.printed import Trace, attributes, last_id, merge

pytestmark = pytest.mark.only_once

PROGRAMS = Path(__file__).parent / "programs"
VARIANTS = {"gcc_0": "gcc -g -O0", "gcc_3": "gcc -g -O3", "clang_0": "clang -g -O0",
            "clang_2": "clang -g -O2", "fortran": "gfortran -g -O2", "bare": "gcc -O2"}


def source_of(variant):
    return PROGRAMS / ("constructs.f90" if variant == "fortran" else "constructs.c")


def announced(variant):
    """(kind, function, line) of each construct."""
    found = (re.search(r"(\w+) in (\w+)( \*/)?$", line)
             for line in source_of(variant).read_text().splitlines())
    return {(match[1], f"run_{variant}" if match[2] == "run" else match[2], number)
            for number, match in enumerate(found, 1) if match}


def build(mpi):
    """One program of all variants. LLVM's runtime also serves GCC's code."""
    for variant, command in VARIANTS.items():
        if not shutil.which(command.split()[0]):
            pytest.skip(f"{command.split()[0]} is not installed")
        product.run(*command.split(), "-fopenmp", "-fPIC", f"-DRUN={variant}", "-c", "-o",
                    f"{variant}.o", source_of(variant))
    Path("main.c").write_text("\n".join([
        "#include <mpi.h>", *(f"void run_{variant}(int);" for variant in VARIANTS),
        "int main(void) { MPI_Init(0, 0);",
        *(f"run_{variant}(4); MPI_Barrier(MPI_COMM_WORLD);" for variant in VARIANTS),
        "return MPI_Finalize(); }"]))
    product.run(mpi.command("mpicc"), "-g", "-fopenmp", "-o", "app", "main.c",
                *(f"{variant}.o" for variant in VARIANTS),
                env={"OMPI_CC": "clang", "MPICH_CC": "clang"})


def entered(trace):
    """For each variant, the (name, line, path) of its constructs, less the closing barriers."""
    lines = {line.split()[1]: int(re.search(r"Begin: (\d+)", line)[1])
             for line in trace.defined("REGION")}
    found = [set()]
    for event in trace.events:
        name = event.kind == "ENTER" and re.match(r'Region: "(.*?)" <\d+>', event.text)
        if name and name[1] == "MPI_Barrier":
            found.append(set())
        elif name and "omp" in name[1] and "implicit" not in name[1]:
            path = trace.path(str(attributes(event)["site"]))
            found[-1].add((name[1], lines[last_id(name[0])], tuple(path)))
    return dict(zip(VARIANTS, found))


def test_constructs_are_at_their_pragmas_also_in_a_pack(any_mpi):
    build(any_mpi)
    any_mpi.trace(1, "./app", env={"MPITRACE_MERGE": "later", "OMP_WAIT_POLICY": "passive"})
    merge("out", "--pack")
    merge("out")
    Path("app").unlink()
    merge("out.pack", "-o", "unpacked")
    checks.audit("out/trace.otf2")
    found = entered(Trace(Path("out")))
    assert entered(Trace(Path("unpacked"))) == found
    for variant, constructs in found.items():
        forks = {tuple(function for function, _, _ in path[:3]) for name, _, path in constructs
                 if "parallel" in name}
        own = f"run_{variant}"
        assert {callers[:callers.index("main")] for callers in forks} == {(own,)} | (
            set() if variant == "fortran" else {("ends_in_fork", own), ("inlined", own)})
        if variant == "bare":
            assert {name.partition(" (app+0x")[0] for name, _, _ in constructs} == {
                kind if kind == "omp_set_lock" else f"!$omp {kind} @{function}"
                for kind, function, _ in announced(variant)}
            continue
        file = source_of(variant).name
        assert {(name, line, path[0]) for name, line, path in constructs} == {
            (kind if kind == "omp_set_lock" else f"!$omp {kind} @{file}:{line}", line,
             (function + " (OpenMP)" * (kind not in ("parallel", "omp_set_lock")), file, line))
            for kind, function, line in announced(variant)}
