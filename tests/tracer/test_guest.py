"""The tracer leaves the program's stacks, symbols, threads and process state alone."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import checks, product, records

LAUNCHER = product.PREFIX / "bin/mpitrace"
EVERYTHING = {"MPITRACE_CALLERS": 8, "MPITRACE_SAMPLE": 1000, "MPITRACE_COUNTERS": "cpu-clock",
              "MPITRACE_IO": "on"}
STACK_NEEDED = 2048  # as docs/tracing.md promises
BIND_NOW = "-Wl,-z,now"  # or the program's first call of a function takes kilobytes itself


def is_complete(run):
    return product.report(run.anchor)["run"]["complete"]


@pytest.mark.parametrize("settings", [{}, {**EVERYTHING, "MPITRACE_SAMPLE": 0}],
                         ids=["default", "detailed"])
def test_calls_need_little_more_stack_than_untraced(mpi, settings):
    program = records.program(mpi, "stacks.c")
    env = {"LD_BIND_NOW": 1, **settings}
    runs = mpi.run(1, program, "measure", env=env), mpi.trace(1, program, "measure", env=env)
    untraced, traced = (dict(map(str.split, run.stdout.splitlines())) for run in runs)
    assert len(untraced) == 7 and is_complete(runs[1])
    added = {step: int(traced[step]) - int(untraced[step]) for step in untraced}
    assert max(added.values()) <= STACK_NEEDED, added


def test_mpi_on_a_thread_of_128_kib(mpi):
    assert is_complete(mpi.trace(2, records.program(mpi, "stacks.c"), "small_thread"))


@pytest.mark.parametrize("scenario", ["small_coroutine", "small_signal_stack",
                                      "tiny_coroutine_with_signal_stack"])
def test_sampling_needs_only_the_kernels_frame(mpi, scenario):
    run = mpi.trace(1, records.program(mpi, "stacks.c", BIND_NOW), scenario,
                    env={"MPITRACE_SAMPLE": 1000})
    assert "spin" in product.run(product.tool("export"), "--format", "folded", "-o", "/dev/stdout",
                                 run.anchor).stdout


@pytest.mark.parametrize("scenario, rate", [("finalize_on_signal_stack", 0),
                                            ("calls_on_signal_stack", 1000),
                                            ("profiler_on_signal_stack", 1000), ("collector", 0)])
def test_a_signal_never_finds_a_stack_that_it_would_misuse(mpi, scenario, rate):
    assert is_complete(mpi.trace(1, records.program(mpi, "stacks.c"), scenario,
                                 env={"MPITRACE_SAMPLE": rate}))


def has_own_namespace():
    version = os.getenv("MPITRACE_TEST_GLIBC") or os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    return tuple(map(int, version.split("."))) >= (2, 34)


def need_own_namespace():
    if not has_own_namespace():
        pytest.skip("before glibc 2.34, the tracer shares the program's libraries")


def imported_functions(*libraries):
    listing = product.run("readelf", "--dyn-syms", "-W", *libraries).stdout
    return set(re.findall(r" FUNC .* UND ([A-Za-z]\w+)", listing))


@pytest.mark.parametrize("allocator", [[], ["-DOWN_ALLOCATOR"]], ids=["glibc", "own_allocator"])
def test_the_program_may_define_any_function_that_the_tracer_uses(mpi, allocator):
    """The program's own crc32, basename, OTF2_Archive_Open and so on say when they are called."""
    front, folder = product.LIBRARY, product.PREFIX / "lib/mpitrace"
    shared_by_all = re.compile(r"P?MPIX?_.*|dl.*|(m|c|re|aligned_)alloc(array)?|free")
    imported = imported_functions(front, folder / f"{mpi.name}.so", folder / "isolated.so")
    names = sorted(name for name in imported if not shared_by_all.fullmatch(name))
    assert {"crc32", "basename", "pwritev", "OTF2_Archive_Open", "dwarf_end"} <= set(names)
    Path("names.inc").write_text("".join(f"DEFINE({name})\n" for name in names))
    program = Path("own_symbols").absolute()
    product.run(mpi.command("mpicc"), "-g", "-fno-builtin", "-rdynamic", "-I.", "-o", program,
                product.SOURCE / "tests/tracer/programs/own_symbols.c", "-ldl", *allocator)
    run = mpi.trace(2, program, env={**EVERYTHING, "MPITRACE_FUNCTIONS": "-x"})
    report = product.report(run.anchor)
    assert checks.calls(report)["MPI_Barrier"] == 200 and report["run"]["complete"]
    assert {Path(site["file"]).name for site in report["sites"]} == {"own_symbols.c"}
    # The front needs these to find the others.
    allowed = {"strcmp", "strncmp", "mprotect", "getauxval", "mmap", "madvise",
               "pthread_setcancelstate", "sigaltstack", "syscall", "uselocale"}
    if not has_own_namespace():
        allowed.add("crc32_z")  # the crc32 of a zlib that the MPI has loaded jumps there
    assert set(run.stdout.split()) <= allowed


def test_the_programs_libraries_and_the_tracers_never_stand_in_for_each_other(mpi):
    """Its own OTF2 and libdw are on LD_LIBRARY_PATH, or are loaded later under the usual name."""
    need_own_namespace()
    os.mkdir("own")
    needed = re.findall(r"NEEDED.*\[(lib(?:dw|otf2|open-trace)\S*)\]", product.run(
        "readelf", "-d", product.PREFIX / "lib/mpitrace/isolated.so").stdout)
    assert len(needed) == 2
    Path("library.c").write_text("int is_the_programs;")
    for name in needed:
        product.run("cc", "-shared", f"-Wl,-soname,{name}", "library.c", "-o", f"own/{name}")
    Path("loads.c").write_text("""#include <dlfcn.h>
        #include <mpi.h>
        int main(int argc, char **argv) {
            MPI_Init(0, 0);
            for (int i = 1; i < argc; i++)
                if (!dlsym(dlopen(argv[i], RTLD_NOW), "is_the_programs"))
                    return 9;
            return MPI_Finalize();
        }""")
    product.run(mpi.command("mpicc"), "loads.c", "-o", "loads", "-ldl")
    assert is_complete(mpi.trace(2, "env", f"LD_LIBRARY_PATH={Path('own').absolute()}", "./loads",
                                 *needed))


def test_an_install_without_its_isolated_module_runs_untraced(any_mpi):
    shutil.copytree(product.PREFIX, "moved", ignore=shutil.ignore_patterns("isolated.so"))
    run = any_mpi.run(2, "moved/bin/mpitrace", records.program(any_mpi, "wildcards.c"))
    line, = records.said(run)
    assert re.search(r"running untraced: \S*isolated.so", line)


@pytest.mark.parametrize("settings", [{}, EVERYTHING], ids=["default", "detailed"])
@pytest.mark.parametrize("scenario", ["floating_point", "time_zone", "libc_state", "linker_error"])
def test_process_state_is_as_untraced(mpi, scenario, settings):
    if scenario == "time_zone":
        need_own_namespace()
    program = records.program(mpi, "process_state.c")
    untraced = mpi.run(1, program, scenario)
    traced = product.run(*mpi.traced_command(1, program, scenario), env=settings)
    assert traced.stdout == untraced.stdout
    assert "trace written" in traced.stderr


def test_the_allocator_places_the_programs_blocks_as_untraced(mpi):
    program = records.program(mpi, "process_state.c")
    assert mpi.trace(2, program, "allocator").stdout == mpi.run(2, program, "allocator").stdout


@pytest.mark.parametrize("settings", [{}, EVERYTHING], ids=["default", "detailed"])
def test_no_cancellation_point_is_added(mpi, settings):
    run = mpi.trace(1, records.program(mpi, "interrupted.c"), "cancelled", timeout=30,
                    env={**settings, "MPITRACE_MAX_SIZE": "50M"})
    assert checks.calls(product.report(run.anchor))["MPI_Comm_size"] == 100000


@pytest.mark.parametrize("action, status, end", [
    ("call_abort", 3, "aborted"), ("call_exit", 3, "exited"), ("finalize_and_exit", 3, "finalized"),
    ("exit_and_join", 3, "exited"), ("ask_for_rank", 0, "finalized"),
    ("jump_out", 0, "finalized")])
def test_a_signal_handler_that_interrupts_the_tracer(mpi, action, status, end):
    run = mpi.trace(1, records.program(mpi, "interrupted.c"), f"{action}_in_handler",
                    status=status, timeout=30)
    assert checks.calls(product.report(run.folder))["MPI_Comm_set_name"] > 0
    # The record of the end is lost if the handler comes while its block is being written.
    ends = re.findall(r'"mpitrace::end".*Value: "(\w+)"',
                      product.run("otf2-print", "-G", run.anchor).stdout)
    assert ends in ([end], ["killed"] if end != "finalized" else [end])


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program_runs_under_the_launcher_with_no_report_on_the_tracer(mpi, sanitizer):
    program = records.program(mpi, "wildcards.c", f"-fsanitize={sanitizer}")
    # The probe of cma overwrites an iovec that the sanitizer then follows. Over tcp, MPICH 4.0 can
    # hang in MPI_Finalize.
    options = {"ASAN_OPTIONS": "exitcode=0", "LSAN_OPTIONS": "",
               "TSAN_OPTIONS": "exitcode=0", "UCX_MEM_EVENTS": "no",
               "UCX_TLS": "^cma,tcp"}
    if "sent" not in mpi.run(2, "setarch", "-R", program, env=options, status=None).stdout:
        pytest.skip("this MPI does not run under that sanitizer")
    run = mpi.run(2, "setarch", "-R", LAUNCHER, "--dir", "out", program, env=options)
    # The MPI's own leaks have our wrapper further up their stacks.
    assert not re.search(r"#[012] .*(pmpi/|trace/)", run.stderr)
    assert checks.matrix(checks.audit("out/trace.otf2")) == records.announced_matrix(run.stdout)


@pytest.mark.parametrize("flags", [[], ["-finstrument-functions"]], ids=["plain", "instrumented"])
def test_a_plug_in_at_the_address_of_an_unloaded_one_gets_its_own_calls(mpi, flags):
    first, other = (records.program(mpi, "reloads.c", f"-DPLUGIN={name}", "-shared", "-fPIC",
                                    *flags)
                    for name in ("first", "other"))
    run = mpi.trace(1, records.program(mpi, "reloads.c"), first, other, first)
    assert len(set(run.stdout.splitlines())) == 1, "the test needs them at one address"
    report = product.report(run.anchor)
    assert {site["caller"]: site["calls"] for site in report["sites"]
            if site["function"] == "MPI_Barrier"} == {"first": 1 + 3, "other": 2}
    visits = {row["name"]: row["calls"] for row in report.get("regions") or []}
    assert (visits.get("first"), visits.get("other")) == ((2, 1) if flags else (None, None))


def plug_ins(mpi):
    return [records.program(mpi, "reloads.c", f"-DPLUGIN={name}", "-shared", "-fPIC")
            for name in ("first", "other")]


def test_samples_go_to_the_plug_in_that_was_loaded(mpi):
    run = mpi.trace(1, records.program(mpi, "reloads.c"), *plug_ins(mpi) * 2,
                    env={"MPITRACE_SAMPLE": 1000})
    seconds = {row["function"]: row["self_seconds"]
               for row in product.report(run.anchor)["hotspots"]}
    assert (seconds["first"], seconds["other"]) == pytest.approx((0.2, 0.3), abs=0.05)


def test_plug_ins_come_and_go_while_the_sampler_looks_at_them(mpi):
    assert is_complete(mpi.trace(1, records.program(mpi, "reloads.c"), *plug_ins(mpi),
                                 env={"MPITRACE_SAMPLE": 1000, "CHURN": 1}))
