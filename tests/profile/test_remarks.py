"""--remarks, with the remarks of real compilers, and mostly with samples put on chosen lines."""
import codecs
import csv
import gzip
import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import product
from harness.profiles import Trace, pick, text

PROGRAMS = product.SOURCE / "tests/profile/programs"
GCC = ["-fopt-info-vec-optimized-missed"]
CLANG = [f"-Rpass{kind}=loop-vectorize" for kind in ("", "-missed", "-analysis")]
TRUTH = re.compile(r"(?:/\*|!) (yes|no|mixed|none|outer)(?: (call|part))?(?: \*/)?$")
SCALE = "void f(int n, float *a)\n{\n    for (int i = 0; i < n; i++)\n        a[i] *= 3;\n}\n"
CALL = "float g(float);" + SCALE.replace("*= 3", "= g(a[i])")


def build(compiler, source, *flags, cwd="."):
    """What the compiler prints. Vectors have 16 bytes, which are four floats."""
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    openmp = "-fopenmp-simd" if "clang" in compiler else "-fopenmp"
    return product.run("env", "-C", cwd, compiler, "-O3", "-g", openmp, "-c", source, *flags,
                       env={"CCACHE_DISABLE": 1}).stderr  # a cached build writes no remarks


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def sampled(*places):
    """A trace with samples on each "file:line"."""
    trace = Trace(1, end=2 + len(places))
    for second, place in enumerate(places, 1):
        trace.sample(trace[0], second, second + 0.02, f"f@{Path(place).absolute()}")
    shutil.rmtree("synthetic", ignore_errors=True)
    return trace.write()


def report(trace, logs, status=0):
    return product.run(product.tool("report"), "--format=json", "--section=hot_lines", "--remarks",
                       logs, trace, status=status)


def remarked(trace, logs):
    """The rows by "file:line", and the notes."""
    result = report(trace, logs)
    return {f"{os.path.relpath(row['file'])}:{row['line']}": row
            for row in json.loads(result.stdout)["hot_lines"]}, result.stderr


def answers(trace, logs):
    rows, notes = remarked(trace, logs)
    return [rows[place]["vectorised"] for place in sorted(rows)], notes


@pytest.mark.parametrize("compiler, source, flags, log", [
    ("gcc", "loops.c", GCC, "log"),
    ("gcc", "loops.c", ["-fopt-info-vec-all=vec.txt"], "vec.txt"),
    ("g++", "loops.cpp", GCC, "log"),
    ("gfortran", "loops.f90", GCC, "log"),
    ("gfortran", "loops.f", ["-fopt-info-vec-all"], "log"),
    ("clang", "loops.c", [*CLANG, "-fcolor-diagnostics"], "log"),
    ("clang", "loops.c", ["-fsave-optimization-record"], "."),
    ("clang++", "loops.cpp", ["-Rpass=.*", "-Rpass-missed=.*", "-Rpass-analysis=.*"], "log")])
def test_each_line_gets_the_verdict_on_its_own_loop(compiler, source, flags, log):
    folder = Path("it's a folder with a name that is long enough to wrap a line of YAML")
    folder.mkdir()
    truth = {}
    for name in {source, "loops.h" if source == "loops.c" else source}:
        path = shutil.copy(PROGRAMS / name, folder)
        for number, line in enumerate(Path(path).read_text().splitlines(), 1):
            if found := TRUTH.search(line):
                truth[f"{path}:{number}"] = found.groups()
    write("log", build(compiler, folder / source, *flags))
    rows, notes = remarked(sampled(*truth), log)
    is_clang = "clang" in compiler
    allowed = {"none": [None], "outer": ["no", None] if is_clang else ["no"]}
    for place, (answer, reason) in truth.items():
        assert rows[place]["vectorised"] in allowed.get(answer, [answer]), place
        assert not reason or reason in rows[place]["remark"], place
        if answer == "yes" and "pp" not in source:
            assert pick(rows[place], "vector_bytes", "vector_lanes") in (
                [(None, 2), (None, 4)] if is_clang else [(16, None)])
    assert notes == ""


def test_a_real_run_in_text_csv_and_json(any_mpi):
    program = Path("hot_loop").absolute()
    write("log", product.run(any_mpi.command("mpicc"), "-O3", "-g", PROGRAMS / "hot_loop.c", "-o",
                             program, "-fopt-info-vec-optimized-missed-internals").stderr)
    trace = any_mpi.trace(1, program, env={"MPITRACE_SAMPLE": 1000}).anchor
    rows = json.loads(report(trace, "log").stdout)["hot_lines"]
    assert {pick(row, "function", "vectorised", "vector_bytes", "loop_line") for row in rows
            if row["function"].endswith("dependent") and row["share"] > 0.1} == {
                ("independent", "yes", 16, 9), ("dependent", "no", None, 15)}
    table = csv.DictReader(io.StringIO(text("--format=csv", "--section=hot_lines", "--remarks=log",
                                            trace)))
    assert [row["remark"] or None for row in table] == [row["remark"] for row in rows]
    for shown in text("--remarks=log", trace), text("--remarks=log", "--section=hot_lines", trace):
        # Which of the loop's two lines gets the samples is up to the processor.
        assert re.search(r"hot_loop.c:(9 .* 16 bytes +for|10 .* 16 bytes +values)", shown)
        assert "hot_loop.c:15 is not vectorised: possible dependence" in " ".join(shown.split())
    assert report(trace, "log").stderr == ""
    os.utime("log")
    assert "written after the run" in report(trace, "log").stderr


def each_line(log, change):
    return "".join(change(line) + "\n" for line in log.splitlines())


def test_the_form_of_a_log_does_no_harm():
    write("my src/a.c", SCALE)
    write("b.c", CALL)
    first, second = build("gcc", "my src/a.c", *GCC), build("gcc", "b.c", *GCC)
    log, trace = first + second, sampled("b.c:4", "my src/a.c:4")
    lines = second.splitlines(keepends=True)
    expected = remarked(trace, write("log", log))
    assert [row["vectorised"] for _, row in sorted(expected[0].items())] == ["no", "yes"]
    for name, variant in {
            "crlf": log.replace("\n", "\r\n"), "bom": codecs.BOM_UTF8 + log.encode(),
            "no last newline": log.rstrip(), "gzip": gzip.compress(log.encode()),
            "colours": re.sub(r"(?m)^(.*?:\d+:\d+:) (\w+:)",
                              "\033[01m\033[K\\1\033[m \033[36m\\2\033[0m", log),
            "links": re.sub(r"(?m)^(.*?\.c)",
                            "\033]8;;file:///x.c:1:1: \033\\\\\\1\033]8;;\a", log),
            "ninja": each_line(log, lambda line: "\r[1/2] Building C object x.c.o\033[K\r" + line),
            "iso times": each_line(log, lambda line: "2031-01-02T03:04:05.678Z " + line),
            "clock times": each_line(log, lambda line: "12:30:45: [job 1]" + line),
            "in turns": "".join([lines[0], "c.c:3:1: missed: not vectorized: control flow.\n",
                                 first, *lines[1:]]),
            "other lines": "cc " + "x" * 600000 + "\n\0\0\nb.c:4:9: warning: unused\n" + log,
            "twice": log + log}.items():
        assert remarked(trace, write("log", variant)) == expected, name


@pytest.mark.parametrize("wording, answer, remark", [
    ("3:5: note: loop vectorized", "yes", "vectorised"),
    ("3:5: note: not vectorized: no grouped stores in basic block.", None, None),
    ("3:5: note: not vectorized, possible dependence between data-refs a.c:3:5: note: bad data "
     "dependence.", "no", "not vectorised: possible dependence between iterations"),
    ("3:5: note: bad data access.\na.c:3:5: note: loop vectorized", "yes", "vectorised"),
    ("3:23: optimized: loop vectorized using 64 byte vectors\n"
     "a.c:3:23: optimized: loop vectorized using 32 byte vectors\n"
     "a.c:3:23: optimized: loop vectorized using 16 byte vectors", "yes",
     "vectorised with vectors of 64 bytes"),
    ("3:23: optimized: loop vectorized using variable length vectors", "yes", "vectorised"),
    ("3:5: remark: vectorized loop (vectorization width: vscale x 4, interleaved count: 2) "
     "[-Rpass=loop-vectorize]", "yes", "vectorised"),
    ("3:5: remark: interleaved loop (interleaved count: 2) [-Rpass=loop-vectorize]", "no",
     "not vectorised: the remarks give no reason")])
def test_the_words_of_other_versions_and_machines(wording, answer, remark):
    write("a.c", SCALE)
    rows, _ = remarked(sampled("a.c:4"), write("log", f"a.c:{wording}\n"))
    assert pick(rows["a.c:4"], "vectorised", "remark") == (answer, remark)


def test_remarks_that_broke_into_each_other_are_left_out():
    write("a.c", CALL)
    log = ("b.c:3:23: a.c:9:1: note: vectorized 0 loops in function.\n"
           "a.c:3:23: optimized: loop vectorized using 16 byte vectors\n"
           "missed: couldn't vectorize loop\n")
    found, notes = answers(sampled("a.c:4"), write("log", log))
    assert found == [None] and "make -O" in notes
    assert answers(sampled("a.c:4"), write("log", log + build("gcc", "a.c", *GCC)))[0] == ["no"]


def test_files_of_one_name_are_told_apart_or_left_alone():
    write("a/util.c", SCALE)
    write("b/util.c", CALL)
    Path("build").mkdir()
    logs = {name: build("gcc", "util.c", *GCC, cwd=name) for name in "ab"}
    enter, leave = ({name: f"make[1]: {verb} directory '{Path.cwd()}/{name}'\n" for name in "ab"}
                    for verb in ("Entering", "Leaving"))
    both = sampled("a/util.c:4", "b/util.c:4")
    for log in ("".join(enter[name] + logs[name] + leave[name] for name in "ab"),
                "".join(build("gcc", f"../{name}/util.c", *GCC, cwd="build") for name in "ab"),
                "".join(build("gcc", Path(name, "util.c").absolute(), *GCC) for name in "ab")):
        assert answers(both, write("log", log)) == (["yes", "no"], "")
    assert answers(both, f"{write('a/log', logs['a'])},{write('b/log', logs['b'])}") == (
        ["yes", "no"], "")
    for log in logs["a"] + logs["b"], enter["a"] + enter["b"] + logs["a"]:
        found, notes = answers(both, write("log", log))
        assert found == [None, None] and "shares its name" in notes and "LC_ALL=C" in notes
    found, notes = answers(sampled("b/util.c:4"), write("log", enter["a"] + logs["a"]))
    assert found == [None] and "another file's" in notes


def test_a_macro_with_a_scalar_loop_is_not_called_vectorised():
    write("a.c", "#define BOTH(a, n) for (int i = 0; i < n; i++) a[i] *= 3; "
                 "for (int i = 0; a[i] < n; i++) a[i] = 1\n"
                 "void f(int n, float *a)\n{\n    BOTH(a, n);\n}\n")
    rows, _ = remarked(sampled("a.c:4"), write("log", build("gcc", "a.c", *GCC)))
    assert rows["a.c:4"]["vectorised"] == "mixed" and "in part" in rows["a.c:4"]["remark"]


def test_hot_files_of_one_name_get_their_folders():
    paths = [write("a/src/k.c", SCALE), write("b/src/k.c", CALL), write("b/kk.c", SCALE)]
    write("log", "".join(build("gcc", path, *GCC) for path in paths))
    shown = text("--remarks=log", sampled(*(f"{path}:4" for path in paths)))
    for name, verdict in ("a/src/k.c", "vec"), ("b/src/k.c", "not"), ("kk.c", "vec"):
        assert f" {name}:4 " in shown and f"loop at {name}:3 is {verdict}" in shown


def test_functions_that_share_a_hot_line_are_named():
    trace = Trace(1, end=5)
    for second, path in enumerate(["f@a.py:7", "f@a.py:7 > g@a.py:7", "f@a.py:8"], 1):
        trace.sample(trace[0], second, second + 0.5, path)
    shown = text("--section=hot_lines", trace.write())
    assert "a.py:7 in f " in shown and "a.py:7 in g " in shown and "a.py:8 in" not in shown


def test_builds_that_disagree_are_said_to():
    write("a.c", SCALE)
    for flags in ["-O2", "-fvect-cost-model=very-cheap"], []:
        build("gcc", "a.c", "-fopt-info-vec-optimized-missed=log", *flags)
    rows, _ = remarked(sampled("a.c:4"), "log")
    assert rows["a.c:4"]["vectorised"] == "mixed" and "copy or build" in rows["a.c:4"]["remark"]


def test_remarks_on_another_version_of_the_source_are_left_out():
    write("a.c", SCALE)
    write("log", build("gcc", "a.c", *GCC))
    write("a.c", CALL)
    os.utime("log", (1e9, 1e9))
    found, notes = answers(sampled("a.c:4"), "log")
    assert found == [None] and "is newer than" in notes
    write("a.c", "\n" + CALL)
    os.utime("log")
    found, notes = answers(sampled("a.c:5"), "log")
    assert found == [None] and "does not fit" in notes


def test_without_the_source_only_the_named_line_gets_a_remark():
    write("log", build("gcc", write("a.c", SCALE), *GCC))
    os.remove("a.c")
    found, notes = answers(sampled("a.c:3", "a.c:4"), "log")
    assert found == ["yes", None] and "cannot be read here" in notes


def test_what_cannot_be_used_is_explained():
    log = build("gcc", write("a.c", SCALE), *GCC, "-fsave-optimization-record")
    trace = sampled("a.c:4")
    for name, words in [("missing", "missing: No such file"),
                        (write("wide", log.encode("utf-16")), "iconv"),
                        (write("cut.gz", gzip.compress(log.encode())[:-12]), "cut.gz"),
                        (next(Path().glob("*.json.gz")), "-fopt-info-vec")]:
        assert words in report(trace, name, status=1).stderr
    assert "holds no remarks" in report(trace, write("empty", "")).stderr
    write("log", log)
    assert "is about a hot line" in report(sampled("a.c:1"), "log").stderr
    assert "MPITRACE_SAMPLE" in report(sampled(), "log").stderr
    assert "hot_lines" in product.run(product.tool("report"), "--remarks=log", "--section=sizes",
                                      trace, status=2).stderr


@pytest.mark.only_once
def test_remarks_are_read_when_the_trace_is_in_scratch():
    log = write("log", build("gcc", write("scale.c", SCALE), *GCC))
    trace = Trace(1, end=4500)
    trace.sample(trace[0], 1, 4499, f"f@{Path('scale.c').absolute()}:4")
    result = product.run(product.tool("report"), "--format=json", "--section=hot_lines",
                         "--remarks", log, "--memory=16M", trace.write())
    assert "goes to scratch" in result.stderr
    assert [row["vectorised"] for row in json.loads(result.stdout)["hot_lines"]] == ["yes"]
