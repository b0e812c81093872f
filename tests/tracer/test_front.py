"""The preloaded front and the launcher, also where there is no MPI or a strange one."""
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import checks, product, records

LAUNCHER = product.PREFIX / "bin/mpitrace"
PROGRAMS = product.SOURCE / "tests/tracer/programs"
PRELOAD = {"LD_PRELOAD": product.LIBRARY}
NOT_TIMED = re.compile(
    r"PMPI_(T_.*|Wtime|Wtick|Aint_(add|diff)|.*_(c|f|f08)2(c|f|f08)|.*_(to|from)int)")
STRANGE_OUTPUT = "1 2 3 4 5 6 7 8 9 10 11 12\n3 2.5\n" * 2


def exports(library):
    listing = product.run("nm", "-D", "--defined-only", library).stdout
    return {line.split()[-1] for line in listing.splitlines()}


def test_every_function_of_the_library_is_wrapped(mpi):
    libraries = re.findall(r"=> (\S*/libp?mpi\S*)", product.run(
        "ldd", records.program(mpi, "recording.c")).stdout)
    offered = {name for library in libraries for name in exports(library)
               if name.startswith("PMPI_") and not NOT_TIMED.fullmatch(name)}
    assert len(offered) > 350
    assert (offered | {name[1:] for name in offered}) - exports(product.LIBRARY) == set()


def test_only_public_symbols_are_exported_and_only_libc_is_needed():
    public = re.compile(r"P?MPIX?_\w+|mpitrace_\w+|__cyg_profile_func_(enter|exit)")
    assert [name for name in exports(product.LIBRARY) if not public.fullmatch(name)] == []
    assert not any(NOT_TIMED.fullmatch(name) for name in exports(product.LIBRARY))
    for backend in (product.PREFIX / "lib/mpitrace").glob("[!p]*.so"):
        assert exports(backend) == {"mpitrace_isolated" if backend.stem == "isolated"
                                    else "mpitrace_backend"}
    needed = re.findall(r"NEEDED.*\[(\w+)", product.run("readelf", "-d", product.LIBRARY).stdout)
    assert set(needed) <= {"libc", "libdl", "libpthread", "ld"}


def test_programs_without_mpi_notice_nothing(mpi, tmp_path):
    product.run("cc", PROGRAMS / "plugin_host.c", "-o", "weak_probe", "-ldl")
    for command in (["bash", "-c", "true | cat"], [sys.executable, "-c", "pass"], ["./weak_probe"],
                    [*mpi.launcher(2), "true"]):
        run = product.run(*command, env=PRELOAD)
        assert (run.stdout, run.stderr) == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["weak_probe"]


def build_strange_program(compiler):
    product.run(compiler, "-DLIBRARY", "-shared", "-fPIC", PROGRAMS / "strange_mpi.c",
                "-o", "libstrange.so")
    product.run(compiler, PROGRAMS / "strange_mpi.c", "-o", "strange", "-L.", "-lstrange",
                "-Wl,-rpath,$ORIGIN")


def test_an_unknown_abi_runs_untraced():
    build_strange_program("cc")
    run = product.run("./strange", env=PRELOAD)
    assert run.stdout == STRANGE_OUTPUT
    assert re.fullmatch(
        r"mpitrace: running untraced: \S*libstrange.so has an unknown ABI; use .*\n", run.stderr)


def test_the_aarch64_stubs_pass_every_argument():
    compiler = "aarch64-linux-gnu-gcc"
    if not (shutil.which(compiler) and shutil.which("qemu-aarch64")):
        pytest.skip("needs gcc-aarch64-linux-gnu and qemu-user")
    build_strange_program(compiler)
    flags = ["-D_GNU_SOURCE", f"-I{product.SOURCE}", f"-I{product.BUILD}", "-Wall", "-Wextra",
             "-Werror", "-mbranch-protection=standard"]
    product.run(compiler, *flags, "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-o",
                "front.so",
                *(product.SOURCE / "pmpi/front").glob("*.[cS]"),
                *(product.SOURCE / "pmpi/guest").glob("*.[cS]"),
                product.SOURCE / "pmpi/launcher/launch.c")
    per_processor = "clock.c", "callers.c", "call.c", "paths.c", "unwind/unwind.c"
    product.run(compiler, *flags, "-c",
                *(product.SOURCE / "pmpi/record" / name for name in per_processor),
                product.SOURCE / "pmpi/sources/io/file_call.c")
    run = product.run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", "LD_PRELOAD=./front.so",
                      "./strange")
    assert run.stdout == STRANGE_OUTPUT
    assert "libstrange.so has an unknown ABI" in run.stderr


def test_a_missing_back_end_is_named_once(mpi, tmp_path):
    shutil.copy(product.LIBRARY, tmp_path)
    run = mpi.run(2, "env", "LD_PRELOAD=./libmpitrace.so", records.program(mpi, "recording.c"),
                  "ring")
    line, = records.said(run)
    assert re.search(r"running untraced: no back end for \S*libp?mpi.*--with-mpi", line)


def test_launcher_of_a_moved_install_sets_variables_and_the_default_folder(any_mpi, tmp_path):
    shutil.copytree(product.PREFIX, "moved")
    run = any_mpi.run(2, "moved/bin/mpitrace", "--merge=later", "sh", "-c",
                      f"{records.program(any_mpi, 'recording.c')} ring; true")
    folder, = tmp_path.glob("mpitrace-recording-*")
    assert records.said(run) == [f"mpitrace: journals written; next: mpitrace-merge {folder}"]
    product.run("moved/bin/mpitrace-merge", folder)
    assert checks.matrix(checks.audit(folder / "trace.otf2")) == records.announced_matrix(
        run.stdout)


def test_launcher_keeps_an_existing_preload_and_the_exit_status():
    run = product.run(LAUNCHER, "--max-size", "1M", "sh", "-c",
                      "echo $LD_PRELOAD $MPITRACE_MAX_SIZE; exit 7",
                      env={"LD_PRELOAD": "libm.so.6"}, status=7)
    assert run.stdout == f"libm.so.6:{product.LIBRARY} 1M\n"
    assert "sh never called MPI" in run.stderr


def test_launcher_says_that_a_program_is_static():
    Path("static.c").write_text("int main(void) { return 0; }")
    product.run("cc", "-static", "static.c", "-o", "static")
    assert "./static is linked statically" in product.run(LAUNCHER, "./static").stderr


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "name a program"), (["--bogus", "true"], 2, "--bogus"), (["./absent"], 127, "absent")])
def test_launcher_refuses_wrong_usage(arguments, status, message):
    assert message in product.run(LAUNCHER, *arguments, status=status).stderr


def test_launcher_documents_every_option():
    options = re.findall(r"--[a-z-]+", product.run(LAUNCHER, "--help").stdout)
    manual = (product.PREFIX / "share/man/man1/mpitrace.1").read_text().replace("\\-", "-")
    assert len(options) > 8 and [option for option in options if option not in manual] == []
    assert re.fullmatch(r"mpitrace \d+\.\d+\.\d+\n", product.run(LAUNCHER, "--version").stdout)
