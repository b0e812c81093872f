"""Getting between a program and its OpenMP runtime: nothing changes, and nothing is missed."""
import fcntl
import hashlib
import os
import shutil
from collections import Counter
from pathlib import Path

import otf2
import pytest

from harness import checks, mpis, product, records

FOLDER = "tests/sources/programs/runtimes"
PROGRAMS = product.SOURCE / FOLDER
SETTINGS = {"OMP_WAIT_POLICY": "passive", "OMP_CANCELLATION": "true", "KMP_WARNINGS": "off",
            "KMP_TEAMS_THREAD_LIMIT": 8, "KMP_AFFINITY": "disabled"}
LIBOMP = "-l:libomp.so.5"
NO_PLT = ("-fPIC", "-fno-plt")
COUNTED = ["fork", "parallel", "task", "taskwait", "lock", "critical", "atomic", "ordered"]


def build(name, compiler, *words):
    """Builds a file once for all tests."""
    words = [PROGRAMS / word if str(word).endswith((".c", ".cpp", ".f90")) else word
             for word in words]
    sources = b"".join(path.read_bytes() for path in sorted(PROGRAMS.iterdir()))
    key = hashlib.sha256(sources + repr((compiler, words)).encode()).hexdigest()[:12]
    output = product.BUILD / "test-programs/runtimes" / key / name
    output.parent.mkdir(parents=True, exist_ok=True)
    with open(output.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            product.run(compiler, "-g", "-Wall", "-D_GNU_SOURCE", "-o", output, *words,
                        cwd=output.parent)
    return output


def compiled(compiler, source, *flags):
    return build("part.o", compiler, "-fopenmp", "-c", source, *flags)


def library_path(name):
    return Path(product.run("gcc", f"-print-file-name={name}").stdout.strip())


@pytest.fixture
def mpi():
    """These tests do not depend on the MPI. A lone process of MPICH's starts fastest."""
    return mpis.get("mpich" if "mpich" in mpis.NAMES else mpis.NAMES[0])


def host(mpi, *parts):
    return mpi.compile(f"{FOLDER}/host.c", "-D_GNU_SOURCE", "-rdynamic", *parts)


def with_gcc(mpi, *flags, runtime=("-lgomp",)):
    return host(mpi, compiled("gcc", "constructs.c", *flags), compiled("g++", "constructs.cpp"),
                compiled("gfortran", "constructs.f90"), "-lstdc++", "-lgfortran", *runtime)


def with_clang(mpi, *parts):
    return host(mpi, compiled("clang", "constructs.c", "-O1"),
                compiled("clang++", "constructs.cpp"), compiled("gfortran", "constructs.f90"),
                "-lstdc++", "-lgfortran", LIBOMP, *parts)


def plugin(runtime="-lgomp", *flags):
    return build("libplug.so", "gcc", "-shared", compiled("gcc", "plugin.c", "-fPIC", "-O2"),
                 runtime, *flags)


def count_constructs(anchor):
    """How often each kind of construct ran, whether it was recorded or totalled."""
    counts = Counter()
    with otf2.reader.open(str(anchor)) as archive:
        for _, event in archive.events:
            if isinstance(event, otf2.events.ThreadFork):
                counts["fork"] += 1
            elif isinstance(event, otf2.events.Enter):
                counts[event.region.name] += 1
            elif isinstance(event, otf2.events.ParameterUnsignedInt):
                name = records.attribute(event, "mpitrace::region").name
                is_fork = "parallel" in name and not records.attribute(event, "mpitrace::thread")
                counts["fork" if is_fork else name] += event.value
        properties = {each.name.removeprefix("mpitrace::"): each.value
                      for each in archive.definitions.location_group_properties}
    kinds = Counter()
    for name, count in counts.items():
        kinds[name.split(" @")[0].removeprefix("!$omp ").removeprefix("omp_set_")] += count
    return counts, kinds, properties


def trace(program, *script, preload="", alone=True, **env):
    """Runs the script traced, and requires the same output as `alone`, without the tracer."""
    script = [*["init"] * (not {"init", "init_in_region"} & set(script)), *script,
              *["finalize"] * ("finalize" not in script)]
    env = {**SETTINGS, **env}
    folder = Path(f"out{len(os.listdir())}").absolute()
    run = product.run(program, *script, env={**env, "MPITRACE_DIR": folder,
                                             "LD_PRELOAD": f"{preload} {product.LIBRARY}"})
    if alone:
        untraced = product.run(program, *script, env={**env, "LD_PRELOAD": preload})
        assert run.stdout == untraced.stdout
    assert len(records.said(run)) == len(run.stderr.splitlines()) == 1
    run.anchor = folder / "trace.otf2"
    run.names, run.kinds, run.properties = count_constructs(run.anchor)
    run.unrecorded = run.properties.get("openmp_unrecorded")
    lines = [line.split() for line in run.stdout.splitlines()]
    run.tallied = {words[0]: int(words[1]) for words in lines if len(words) == 2}
    return run


def assert_complete(run, kinds=COUNTED):
    assert run.tallied["fork"] > 0 and run.unrecorded is None
    assert {kind: run.kinds[kind] for kind in kinds} == {kind: run.tallied[kind] for kind in kinds}


BUILDS = {
    "gcc": lambda mpi: with_gcc(mpi, "-O2", *NO_PLT, runtime=("-lgomp", "-Wl,-z,now")),
    "gcc-no-pie": lambda mpi: with_gcc(mpi, "-fno-pie", runtime=("-lgomp", "-no-pie")),
    "gcc-libomp": lambda mpi: with_gcc(mpi, "-O2", *NO_PLT, runtime=(LIBOMP,)),
    "clang": with_clang,
}


@pytest.mark.parametrize("name", BUILDS)
def test_every_construct_is_recorded_once_and_computes_the_same(mpi, name):
    program = BUILDS[name](mpi)
    run = trace(program, "in_cxx", "init", "in_c", "in_cxx", "in_fortran", "protection", "finalize",
                "in_c")
    assert_complete(run)
    checks.audit(run.anchor)
    assert run.properties["openmp"] == ("libgomp.so.1" if "libomp" not in name and name != "clang"
                                        else "libomp.so.5")
    # Even where the body ends with a jump to the runtime, each construct is in the program.
    assert all("@constructs." in region for region in run.names if region.startswith("!$omp"))
    # GCC's code does not tell all implicit barriers from those that were written.
    barriers = sum(count for region, count in run.names.items()
                   if region.startswith("!$omp barrier @constructs.c:"))
    assert barriers >= run.tallied["barrier"] > 0
    assert barriers == run.tallied["barrier"] or name != "clang"
    others = trace(program, "uncounted")
    checks.audit(others.anchor)
    assert others.kinds["task"] >= 3 and others.unrecorded is None


def test_a_detached_task_finds_its_event(mpi):
    assert_complete(trace(BUILDS["gcc"](mpi), "detached"))


def test_waits_from_intels_compilers_get_the_lines_of_their_locations(mpi):
    part = build("part.o", "gcc", "-c", "locations.c")
    run = trace(host(mpi, part, LIBOMP), "located", alone=False)
    checks.audit(run.anchor)
    lines = (PROGRAMS / "locations.c").read_text().splitlines()
    taskwaits = [number for number, line in enumerate(lines, 1) if "  __kmpc_omp_taskwait" in line]
    assert {name: count for name, count in run.names.items() if name.startswith("!$omp")} == {
        "!$omp critical @solver.f90:107": 1000, "!$omp barrier @solver.f90:112": 1,
        **{f"!$omp taskwait @locations.c:{line}": 1 + (line == taskwaits[0]) for line in taskwaits}}
    with otf2.reader.open(str(run.anchor)) as archive:
        functions = {context.source_code_location.line_number: context.region.name
                     for context in archive.definitions.calling_contexts
                     if context.source_code_location}
    assert functions[107] == functions[112] == "located"


@pytest.mark.parametrize("way", ["preloaded", "named", "linked"])
def test_an_ompt_tool_sees_what_it_sees_alone(mpi, way):
    part = build("tool.o", "clang", "-fPIC", "-c", "ompt_tool.c")
    tool = build("libtool.so", "gcc", "-shared", part)
    run = trace(with_clang(mpi, *[part] * (way == "linked")), "in_c",
                preload=tool if way == "preloaded" else "",
                OMP_TOOL_LIBRARIES=tool if way == "named" else "")
    assert f"OMPT saw {run.tallied['fork']} regions" in run.stdout
    assert_complete(run)


def test_a_process_without_mpi_notices_nothing(mpi):
    program, script = BUILDS["gcc"](mpi), ["in_c", "lazy", plugin(), "work", "protection"]
    run = product.run(program, *script, env={**SETTINGS, "LD_PRELOAD": product.LIBRARY})
    assert run.stdout == product.run(program, *script, env=SETTINGS).stdout
    assert run.stderr == "" and os.listdir() == []


def private_libgomp():
    """As in a Python package: a copy under another name, and a library that needs it."""
    copy = Path("libgomp.so.X").absolute()
    copy.write_bytes(library_path("libgomp.so.1").read_bytes().replace(b"libgomp.so.1\0",
                                                                       b"libgomp.so.X\0"))
    product.run("gcc", "-shared", "-o", "libplug-x.so", compiled("gcc", "plugin.c", "-fPIC", "-O2"),
                copy, "-Wl,-rpath,$ORIGIN")
    return "./libplug-x.so"


@pytest.mark.parametrize("way", ["lazy", "now", "global", "deep"])
def test_each_library_keeps_the_runtime_that_it_would_have_reached(mpi, way):
    run = trace(host(mpi), "lazy", plugin(), "init", "work", "print_weak_import",
                way, plugin(LIBOMP), "work", "lazy", private_libgomp(), "work",
                "deep", shutil.copy(plugin(), "./libplug-deep.so"), "work", "protection")
    assert "the weak import is null" in run.stdout
    assert_complete(run)
    assert run.tallied["fork"] == 4
    assert run.properties["openmp"] == "libgomp.so.1, libomp.so.5, libgomp.so.X"


def test_a_library_is_covered_each_time_that_it_is_opened(mpi):
    """The second takes the addresses of the first."""
    script = ["lazy", plugin(), "work", "close", "now", plugin("-lgomp", "-Wl,-z,now"), "work",
              "close"]
    run = trace(BUILDS["gcc-no-pie"](mpi), *script * 3)
    assert_complete(run)
    assert run.tallied["fork"] == 6


def test_dlopen_still_searches_where_its_caller_says(mpi):
    program = host(mpi, "-Wl,--enable-new-dtags", f"-Wl,-rpath,{plugin().parent}")
    assert_complete(trace(program, "lazy", "libplug.so", "work"))


def test_a_library_that_is_used_without_dlsym_is_found_soon(mpi):
    assert_complete(trace(host(mpi), "lazy", plugin(), "announced", alone=False))


def test_a_preloaded_wrapper_stays_in_the_chain(mpi):
    tool = build("libtool.so", "gcc", "-shared", "-fPIC", "interposer.c", "-ldl")
    run = trace(BUILDS["gcc-no-pie"](mpi), "in_fortran", "lazy", plugin(), "work", preload=tool)
    assert run.stdout.count("the other tool saw a region") == 2
    assert_complete(run)


def test_a_forked_child_runs_its_regions_unrecorded(mpi):
    assert_complete(trace(host(mpi), "lazy", plugin(), "fork", "work_alone", "work"))


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_mpi_init_inside_a_region_is_harmless_and_said(mpi, name):
    run = trace(BUILDS[name](mpi), "init_in_region", "in_fortran")
    checks.audit(run.anchor)
    assert run.unrecorded == "MPI was initialised inside a parallel region"
    assert run.kinds["parallel"] == run.tallied["parallel"] == 2


def test_the_trace_says_when_openmp_is_not_recorded(mpi):
    def why(*arguments, **settings):
        run = trace(*arguments, alone=False, **settings)
        assert run.kinds["fork"] < run.tallied["fork"]
        return run.unrecorded

    assert why(host(mpi), "lazy", plugin(), "work",
               MPITRACE_OPENMP="off") == "MPITRACE_OPENMP is off"
    assert why(host(mpi), "lazy", plugin(), "work", WORK_IN_CONSTRUCTOR=1
               ) == "a library ran parallel regions before it was noticed (libplug.so)"
    for hiding in ([], ["-Wl,--exclude-libs,ALL"]):
        static = host(mpi, compiled("gcc", "plugin.c", "-fPIC", "-O2"), "-l:libgomp.a", *hiding)
        assert why(static, "work") == "its runtime is linked statically"
    unknown = shutil.copy(library_path("libgomp.so.1"), Path("libother.so").absolute())
    assert why(host(mpi), "lazy", plugin(), "work", preload=unknown
               ) == "its runtime is not GCC's, LLVM's or Intel's shared library (libother.so)"
    # Nothing tells any more whether it was opened with RTLD_DEEPBIND.
    assert why(host(mpi), "global", plugin(LIBOMP), "deep", plugin(), "init", "work"
               ) == "the calls of a library could not be intercepted (libplug.so)"


def test_a_program_without_openmp_has_neither_property(mpi):
    run = trace(host(mpi), alone=False, MPITRACE_OPENMP="off")
    assert [name for name in run.properties if "openmp" in name] == []


def test_libraries_may_come_and_go_on_other_threads(mpi):
    """Each is seen while it is half loaded, by the monitor or by another thread's dlsym()."""
    now = plugin("-lgomp", "-Wl,-z,now")
    for number, original in enumerate([plugin(), now] * 2):
        shutil.copy(original, f"libplug{number}.so")
    part = compiled("gcc", "loading.c")
    run = trace(host(mpi, part, "-Wl,--no-as-needed", "-lgomp"), "load_on_threads", alone=False)
    assert_complete(run)


@pytest.mark.parametrize("script", ["open_while_listing", "go_on_while_another_lists",
                                    "hook_fork init open_while_another_forks"])
def test_the_dynamic_linker_is_not_held_against_the_program(mpi, script):
    program = host(mpi, compiled("gcc", "loading.c"), "-Wl,--no-as-needed", "-lgomp")
    trace(program, *script.split(), alone=False)


def test_a_library_that_takes_anothers_place_does_not_get_its_totals(mpi):
    rounds, regions = 20, {"first": 300, "second": 1000}
    script = []
    for name, count in regions.items():
        Path(f"{name}.c").write_text(f"void work(void) {{\nfor (int i = 0; i < {count}; i++)\n"
                                     "#pragma omp parallel num_threads(1)\n;\n}\n")
        product.run("gcc", "-g", "-fopenmp", "-shared", "-fPIC", "-o", f"{name}.so", f"{name}.c")
        script += ["now", f"./{name}.so", "work", "close"]
    program = host(mpi, "-Wl,--no-as-needed", "-lgomp")
    run = trace(program, *script * rounds, alone=False)
    assert {Path(row["file"]).stem: row["calls"]
            for row in product.report(run.anchor)["parallel_regions"]} == {
        name: count * rounds for name, count in regions.items()}


def test_a_constructors_workers_do_not_wait_for_the_dynamic_linker(mpi):
    """With LLVM's interface, a worker's undeferred task needs state of its own."""
    Path("region.c").write_text("void region(void) {\n#pragma omp parallel num_threads(2)\n"
                                "#pragma omp task if (0)\n;\n}\n")
    Path("library.c").write_text("void region(void);\n"
                                 "__attribute__((constructor)) void load(void) { region(); }\n")
    product.run("clang", "-fopenmp", "-fPIC", "-c", "region.c")
    product.run("gcc", "-shared", "-o", "libregion.so", "region.o", LIBOMP)
    product.run("gcc", "-shared", "-fPIC", "-o", "library.so", "library.c")
    run = trace(host(mpi), "global", "./libregion.so", "init", "now", "./library.so", alone=False)
    assert run.kinds["task"] == 2


def test_the_wrappers_of_teams_compile_for_aarch64():
    """What they hand to the threads grows with the number of argument registers."""
    compiler = "aarch64-linux-gnu-gcc"
    if not shutil.which(compiler):
        pytest.skip("needs gcc-aarch64-linux-gnu")
    product.run(compiler, "-D_GNU_SOURCE", f"-I{product.SOURCE}", f"-I{product.BUILD}",
                "-idirafter", "/usr/include", "-Wall", "-Wextra", "-Werror", "-fsyntax-only",
                product.SOURCE / "pmpi/sources/openmp/runtimes/teams.c")


def test_imports_are_rebound_on_aarch64():
    compiler = "aarch64-linux-gnu-gcc"
    if not (shutil.which(compiler) and shutil.which("qemu-aarch64")):
        pytest.skip("needs gcc-aarch64-linux-gnu and qemu-user")
    guest = ["elf_object.c", "lookup.c", "module_watch.c", "rebind.c", "redirect.c", "section.c",
             "thunk.c", "call_on_stack.S", "thunk_code.S"]
    product.run(compiler, "-D_GNU_SOURCE", "-DLIBRARY", f"-I{product.SOURCE}", "-Wall", "-Wextra",
                "-Werror", "-mbranch-protection=standard", "-shared", "-fPIC",
                "-fvisibility=hidden", "-o", "librebind.so", PROGRAMS / "rebinding.c",
                *(product.SOURCE / "pmpi/guest" / name for name in guest))
    for flags in ([], ["-fno-plt", "-Wl,-z,now"]):
        product.run(compiler, *flags, PROGRAMS / "rebinding.c", "-L.", "-lrebind",
                    "-Wl,-rpath,$ORIGIN")
        run = product.run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./a.out")
        assert run.stdout.splitlines() == [f">{'123456789'[:n]} {n}" for n in range(1, 10)]
