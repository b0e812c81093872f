"""Usage, failures and scale, in every format."""
import resource
from pathlib import Path

import pytest

from harness import product
from export.readers import Paraver, export, text

FORMATS = ["vampir", "paraver", "perfetto", "folded"]


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def limited(kind, limit):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (limit, limit))}


def halo(ranks, steps):
    product.run(product.OFFLINE_BUILD / "tests/bench/synthetic_trace", "halo", ranks, steps)
    return "halo"


@pytest.mark.parametrize("words, cause", [
    ("t -o x", "choose a --format"), ("--format otf t -o x", "not 'otf'"),
    ("--format folded t", "-o"), ("--format folded -o x", "name a trace"),
    ("--format paraver t -o -", "standard output"),
    ("--format folded t -o x --from 2 --to 1", "later"),
    ("--format folded t -o x --world-peers", "only for"),
    ("--format folded t -o x --ranks 1 --ranks 2", "once"),
    *[(f"--format folded t -o x --ranks={ranks}", "--ranks takes")
      for ranks in ("", "3-1", "-1", "1,,2", "1-", "1.5", "all")]])
def test_wrong_usage(words, cause):
    assert cause in product.run(product.tool("export"), *words.split(), status=2).stderr


def test_help_and_manual_name_the_same_options():
    manual = (product.PREFIX / "share/man/man1/mpitrace-export.1").read_text().replace("\\-", "-")
    options = [word for word in product.run(product.tool("export"), "--help").stdout.split()
               if word.startswith("--")]
    assert len(options) >= 9 and all(option in manual for option in options)


@pytest.mark.parametrize("form", FORMATS)
def test_failures_leave_nothing(small, form):
    before = files()
    assert "ranks 0 to 2" in export(form, small, "out", "--ranks", "1-3", status=1).stderr
    assert "outside the trace" in export(form, small, "out", "--from", "11", status=1).stderr
    assert "No such file" in export(form, small, "absent/out", status=1).stderr
    for name in ("out", "out.gz"):
        assert "File too large" in export(form, small, name, status=1,
                                          **limited(resource.RLIMIT_FSIZE, 40)).stderr
    assert files() == before
    events = Path("small/trace/1.evt")
    events.write_bytes(events.read_bytes()[:30])
    assert "truncated" in export(form, small, "out", status=1).stderr
    assert files().keys() == before.keys()


@pytest.mark.parametrize("form", FORMATS)
def test_no_trace_is_replaced(small, profiled, form):
    Path("link").symlink_to(small)
    Path("extrae.prv").write_text("#Paraver (01/01/2020 at 00:00):1_ns:1(1):1:1(1:1),0\n")
    before = files()
    for name in (small, "small", "small/trace.def", "small/trace/0.evt", "link", profiled,
                 "profiled/", "extrae.prv"):
        export(form, small, name, status=None if form == "paraver" else 1)
    assert before.items() <= files().items()


def test_an_earlier_export_is_replaced_only_by_a_whole_one(small):
    export("paraver", small, "run")
    before = files()
    export("paraver", small, "run", "--ranks", "0", status=1, **limited(resource.RLIMIT_FSIZE, 999))
    assert files() == before
    export("paraver", small, "run", "--ranks", "0")
    assert len(Paraver("run.prv").tasks) == 1


@pytest.mark.only_once
def test_many_ranks_with_few_descriptors():
    trace, ranks = halo(16384, 1), 16384
    for form in FORMATS:
        export(form, trace, form, "--threads", "3", **limited(resource.RLIMIT_NOFILE, 256))
    assert text("paraver.prv").count("\n3:") == text("perfetto").count('"ph":"s"') == 2 * ranks
    assert sum(cell["messages"] for cell in product.report("vampir")["matrix"]) == 2 * ranks
