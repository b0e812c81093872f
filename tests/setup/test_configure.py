"""configure on other clusters' software, and in a release."""
import ast
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from harness import product

pytestmark = pytest.mark.only_once

NO_AUTOTOOLS = {"MAKEFLAGS": "", **dict.fromkeys(
    ["ACLOCAL", "AUTOCONF", "AUTOHEADER", "AUTOMAKE"], "false")}


def write_wrapper(path, answer, query="-show"):
    path = Path(path).absolute()
    path.write_text(f"#!/bin/sh\n[ $1 = {query} ] || {{ echo -lwrong; exit 1; }}\n"
                    f"cat <<'END'\n{answer}\nEND\n")
    path.chmod(0o755)
    return path


def flags(step, wrapper):
    script = product.SOURCE / "m4/mpi_flags.py"
    return shlex.split(product.run(sys.executable, script, step, wrapper).stdout)


@pytest.mark.parametrize("query, answer, compiling, linking", [
    ("-show", 'gcc -I"/i/include" -L"/i/lib" -Xlinker --enable-new-dtags -Xlinker -rpath '
              '-Xlinker "/i/lib/release" -lmpi -ldl',
     "-isystem /i/include", "-L/i/lib -Wl,-rpath,/i/lib -Wl,-rpath,/i/lib/release -lmpi -ldl"),
    ("-show", r"""cc "-I/a b" -I '/c d' -isystem /e\ f -I/usr/include -D X=1 -L "/g h" -l mpi""",
     "-isystem '/a b' -isystem '/c d' -isystem '/e f' -DX=1", "'-L/g h' '-Wl,-rpath,/g h' -lmpi"),
    ("-show", "gcc -flto=auto -Wl,-rpath -Wl,/r -Wl,-rpath=/s -Wl,-rpath-link,/t /u/libmpi.so.12",
     "", "-Wl,-rpath,/r -Wl,-rpath,/s /u/libmpi.so.12 -Wl,-rpath,/u"),
    ("--cray-print-opts=all", "-I/c/include -L/c/lib -Wl,--as-needed,-lmpi_gnu,--no-as-needed",
     "-isystem /c/include", "-L/c/lib -Wl,-rpath,/c/lib -lmpi_gnu")],
    ids=["intel", "spaces", "paths", "cray"])
def test_flags_of_compiler_wrappers(query, answer, compiling, linking):
    wrapper = write_wrapper("mpicc", answer, query)
    assert flags("compile", wrapper) == shlex.split(compiling)
    assert flags("link", wrapper) == shlex.split(linking)


def write_library(folder, name, function, soname):
    Path("library.c").write_text(f"void {function}(void) {{}}")
    product.run("cc", "-shared", "library.c", f"-Wl,-soname,{soname}",
                "-o", f"{folder}/lib{name}.so")


def make(*targets):
    return product.run("make", "-s", *targets, env=NO_AUTOTOOLS).stdout


def test_a_copied_release_configures_for_intel_mpi_and_papi_5_without_autotools():
    release, mpi = Path("release").absolute(), Path("Intel MPI").absolute()
    product.run("make", "-s", "-C", product.BUILD, "distdir", f"distdir={release}",
                env={"MAKEFLAGS": ""})
    for age, name in enumerate(["aclocal.m4", "configure", "Makefile.in", "config.h.in"], 1):
        os.utime(release / name, (10**9 - age,) * 2)
    (mpi / "bin").mkdir(parents=True)
    (mpi / "mpi.h").write_text("""#define I_MPI_VERSION "2021.17"
        int MPI_Finalize(void);
        int PMPI_Finalize(void);""")
    write_library(mpi, "mpi", "MPI_Finalize", "libmpi.so.12")
    write_wrapper(mpi / "bin/mpicc",
                  f'gcc -I"{mpi}" -L"{mpi}" -Xlinker -rpath -Xlinker "{mpi}" -lmpi')
    write_library(".", "papi", "PAPI_library_init", "libpapi.so.5")
    product.run(release / "configure", f"--with-mpi={mpi}", "--disable-dependency-tracking",
                "CFLAGS=-O0", "PAPI_CFLAGS=-I.", f"PAPI_LIBS=-L{Path.cwd()} -lpapi",
                env=NO_AUTOTOOLS)
    assert '#define PAPI_SONAME "libpapi.so.5"' in Path("config.h").read_text()
    make("config.h", "pmpi/generated/mpich.i", "viewer/web/page_start.c")
    assert "PMPI_Finalize" in Path("pmpi/generated/mpich.i").read_text()
    words = make("--eval", r"show: ; @printf '%s\n' $(MPICH_LIBS)", "show").splitlines()
    assert set(words) == {f"-L{mpi}", f"-Wl,-rpath,{mpi}", "-lmpi"}


def test_mpicc_comes_before_the_path_and_an_unusable_papi_is_warned_of():
    mpi = Path("mpi").absolute()
    (mpi / "bin").mkdir(parents=True)
    (mpi / "mpi.h").write_text("#define MPICH_VERSION 4\nint MPI_Finalize(void);")
    write_library(mpi, "mpi", "MPI_Finalize", "libmpi.so.12")
    wrapper = write_wrapper(mpi / "bin/mpicc", f"gcc -I{mpi} -L{mpi} -lmpi")
    # Links, since configure refuses a source folder that has been configured in place.
    Path("release").mkdir()
    for path in product.SOURCE.iterdir():
        if path.name != "config.status":
            Path("release", path.name).symlink_to(path)
    run = product.run("release/configure", f"MPICC={wrapper}", "--disable-dependency-tracking",
                      "--with-papi=/none", "PAPI_CFLAGS=-I.", "PAPI_LIBS=-lnone")
    assert re.search(r"MPICH family: +(.*)", run.stdout)[1] == str(wrapper)
    assert "--with-papi is ignored" in run.stderr and "papi was asked for" in run.stderr


def newer_than_python_3_6(source):
    """The usual slips. `make check-old-toolchain` runs the real thing."""
    names = {"annotations", "dataclasses", "removeprefix", "removesuffix", "capture_output", "text",
             "cache", "cached_property", "pairwise", "Literal", "Protocol", "TypedDict", "Final",
             "missing_ok", "strict"}
    for node in ast.walk(ast.parse(source, feature_version=(3, 6))):
        yield from names.intersection(
            [node.name] if isinstance(node, ast.alias) else
            [node.module] if isinstance(node, ast.ImportFrom) else
            [node.attr] if isinstance(node, ast.Attribute) and node.attr != "text" else
            [node.arg] if isinstance(node, ast.keyword) else [])
        if isinstance(node, ast.Subscript) and re.fullmatch(
                r"dict|list|set|frozenset|tuple|type|re\.\w+", ast.unparse(node.value)):
            yield ast.unparse(node)
        for annotation in getattr(node, "annotation", None), getattr(node, "returns", None):
            if annotation and "|" in ast.unparse(annotation):
                yield ast.unparse(annotation)


def test_the_builds_scripts_keep_to_python_3_6():
    assert len(set(newer_than_python_3_6("""from __future__ import annotations
def f(a: list[int]) -> int | None: a.removeprefix(run(text=True))"""))) == 5
    scripts = [*product.SOURCE.glob("m4/*.py"), *product.SOURCE.glob("viewer/*/*.py"),
               *product.SOURCE.glob("pmpi/**/*.py"), *product.SOURCE.glob("trace/**/*.py")]
    assert {"embed.py", "generate.py", "mpi_flags.py"} <= {script.name for script in scripts}
    assert not [(script.name, slip) for script in scripts
                for slip in newer_than_python_3_6(script.read_text())]


def test_the_spack_recipe_and_the_manual_follow_configure():
    version = product.run(product.tool("report"), "--version").stdout.split()[-1]
    recipe, = product.SOURCE.glob("docs/spack/**/package.py")
    assert re.findall(r'version\("(.*)"\)', recipe.read_text()) == [version]
    for path in recipe, product.SOURCE / "README.md", product.SOURCE / "docs/install.md":
        assert set(re.findall(r"mpitrace[-@/](\d[\d.]*\d)", path.read_text())) == {version}
    known = product.run(product.SOURCE / "configure", "--help").stdout
    used = set(re.findall(r'"--with(?:out)?-(\w+)', recipe.read_text()))
    assert "mpi" in used and used <= set(re.findall(r"--with(?:out)?-(\w+)", known))
