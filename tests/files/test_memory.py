"""--memory, and the limits that it defaults to: the same output, from scratch files."""
import os
import re
import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest

from analysis.figures import generate
from analysis.simulation import Simulation, US
from harness import mpis, product

CAP = 16_000_000
SMALL = ["--memory", "16M"]
NOTE = "the rest goes to scratch in "
# The peak of a child of this process would start from this process's own.
MEASURED = [sys.executable, "-ISc", """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
open("peak", "w").write(str(usage.ru_maxrss * 1024))
sys.exit(os.waitstatus_to_exitcode(status))"""]
TIME_OF_EXPORT = re.compile(rb"\A#Paraver \(.*?\)")
REPORT = ["report", "--format", "json", "--section", "all"]
SHAPES = {"halo": (8, 8000), "pingpong": (2, 100000, "pingpong"), "alltoall": (24, 250, "alltoall"),
          "hybrid": (2, 15000, "hybrid", 4), "wide": (260, 1, "alltoall")}


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")

    def trace(name):
        if not (folder / name).exists():
            product.run(product.BUILD / "tests/bench/synthetic_trace", folder / name, *SHAPES[name])
        return folder / name
    return trace


@pytest.fixture(autouse=True)
def scratch(monkeypatch):
    Path("tmp").mkdir(exist_ok=True)
    monkeypatch.setenv("TMPDIR", "tmp")


def outcome(words, trace, *options, before=()):
    """What a command prints and writes, its standard error, and its peak memory."""
    name, *rest = words
    output = [] if name == "report" else ["-o", "out/result"]
    Path("out").mkdir(exist_ok=True)
    run = product.run(*MEASURED, "/usr/bin/env", *before, product.tool(name), *rest, *options,
                      *output, trace)
    files = {path: TIME_OF_EXPORT.sub(b"", path.read_bytes()) for path in Path("out").rglob("*")
             if path.is_file() and path.suffix != ".otf2"}  # an anchor has a random identifier
    shutil.rmtree("out")
    return (run.stdout, files), run.stderr, int(Path("peak").read_text())


def in_shell(script):
    return "sh", "-c", script + ' && exec "$@"', "sh"


def once(*values):
    """The sanitizers see the same code in a quicker case."""
    return pytest.param(*values, marks=pytest.mark.only_once)


@pytest.mark.parametrize("shape, words", [
    ("halo", REPORT), ("pingpong", REPORT), ("alltoall", REPORT), ("hybrid", REPORT),
    ("halo", ["report"]),
    ("halo", [*REPORT, "--from", "0.01", "--to", "0.79"]),
    ("halo", ["view", "--max-size", "2M"]), once("wide", ["view"]),
    once("alltoall", ["view", "--from", "0.01", "--to", "0.02741"]),
    once("wide", ["export", "--format", "vampir"]),
    once("wide", ["export", "--format", "paraver", "--ranks", "0-99"]),
    ("wide", ["export", "--format", "perfetto", "--ranks", "0-99"]),
    ("halo", ["export", "--format", "paraver", "--ranks", "0-1"]),
    ("halo", ["export", "--format", "perfetto", "--ranks", "0"])],
    ids=lambda value: value if isinstance(value, str) else "-".join(value[:3:2] + value[5:6]))
def test_the_output_is_the_same_within_the_cap(traces, shape, words):
    whole, quiet, needed = outcome(words, traces(shape))
    capped, noted, peak = outcome(words, traces(shape), *SMALL)
    assert NOTE not in quiet and noted.count(NOTE + "tmp") == 1
    assert capped == whole and any(whole)
    assert not os.listdir("tmp")
    if product.OFFLINE_BUILD == product.BUILD:
        assert peak <= CAP < needed


@pytest.mark.parametrize("seed", [0, once(1)])
def test_a_random_program_with_many_peers_gives_the_same_from_scratch(seed):
    """Unused names fill the heap, so that even the arrays of a small trace go to scratch."""
    simulation = Simulation(seed, 24, 150)
    for number in range(90):
        simulation.trace.text(str(number) + 100_000 * " ")
    trace = simulation.trace.write()
    assert len(simulation.matrix) > 16 * 24
    end = min(simulation.now) * US
    for words in (REPORT, [*REPORT, "--from", f"{end / 5:.7f}", "--to", f"{end * 4 / 5:.7f}"],
                  ["report", "--format", "csv", "--section", "messages"],
                  ["export", "--format", "paraver"]):
        capped, noted, _ = outcome(words, trace, *SMALL)
        assert NOTE in noted and capped == outcome(words, trace)[0]


@pytest.mark.parametrize("shape", [(8, 25000), once((500, 1, "alltoall"))], ids=["halo", "wide"])
def test_threads_share_the_scratch(shape):
    trace = generate("t", *shape)
    capped, noted, _ = outcome(REPORT, trace, "--memory", "80M", "--threads", 2)
    assert NOTE in noted and capped == outcome(REPORT, trace)[0]


@pytest.mark.only_once
@pytest.mark.parametrize("before", [["--block-signal=SEGV,BUS"], in_shell("exec <&- >&- 2>&-")],
                         ids=["blocked", "closed"])
def test_the_state_that_a_parent_leaves_does_no_harm(traces, before):
    words = ["export", "--format", "perfetto", "--ranks", "0"]
    assert outcome(words, traces("halo"), *SMALL, before=before)[0] == \
        outcome(words, traces("halo"))[0]


@pytest.mark.only_once
def test_without_any_scratch_all_of_the_cap_is_used(traces):
    whole, _, needed = outcome(REPORT, traces("halo"), "--threads", 1)
    cap = needed + needed // 4
    assert NOTE in outcome(REPORT, traces("halo"), "--memory", cap)[1]
    capped, noted, peak = outcome(REPORT, traces("halo"), "--memory", cap,
                                  before=["prlimit", "--fsize=1000"])
    assert capped == whole and NOTE not in noted and peak <= cap


@pytest.mark.only_once
@pytest.mark.parametrize("name", mpis.NAMES)
def test_processes_send_each_other_what_is_in_scratch(traces, name):
    run = product.run(*mpis.get(name).launcher(2), product.tool("report"), *REPORT[1:],
                      "--parallel", *SMALL, traces("alltoall"))
    assert NOTE in run.stderr and run.stdout == outcome(REPORT, traces("alltoall"))[0][0]


@pytest.mark.only_once
@pytest.mark.parametrize("limit", ["-v 24000", "-d 12000"])
def test_ulimit_is_kept_without_being_told(traces, limit):
    capped, noted, _ = outcome(REPORT, traces("halo"), "--threads", 8,
                               before=in_shell(f"ulimit {limit}"))
    assert NOTE in noted and capped == outcome(REPORT, traces("halo"))[0]


@pytest.mark.only_once
@pytest.mark.parametrize("setup", [
    "mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir memory"
    " && echo 50000000 | tee memory.max >memory/memory.limit_in_bytes"
    " && echo 'anon 30000000' >memory.stat && echo 'total_rss 30000000' >memory/memory.stat"
    " && cd - >/dev/null",
    "echo 'MemAvailable: 19531 kB' >meminfo && mount --bind meminfo /proc/meminfo"],
    ids=["cgroup", "free"])
def test_the_default_is_what_others_have_left(traces, setup):
    product.need_root()
    _, noted, peak = outcome(["report"], traces("halo"), before=["unshare", "-m", *in_shell(setup)])
    assert "more than 20 MB" in noted and peak <= 20_000_000


@pytest.mark.parametrize("folder", ["/dev/shm", "missing"])
def test_a_folder_that_will_not_do_is_passed_over(traces, folder):
    run = product.run(product.tool("report"), *SMALL, traces("halo"), env={"TMPDIR": folder})
    assert re.search(NOTE + "(/var)?/tmp\n", run.stderr)


@pytest.mark.parametrize("words", [["report"], ["view", "-o", "page.html"]])
def test_a_lack_of_room_is_explained(traces, words):
    run = product.run("prlimit", "--fsize=9000000", product.tool(words[0]), *words[1:], *SMALL,
                      traces("halo"), status=1)
    assert "no room for scratch (tmp: File too large" in run.stderr and "TMPDIR" in run.stderr
    assert not run.stdout and os.listdir() == ["tmp"] and not os.listdir("tmp")


def stalled_report(trace):
    """A report that waits for its output to be read, and the path of its scratch file."""
    child = product.start(product.tool("report"), *SMALL, "--format", "csv", "--section", "calls",
                          trace)
    child.stdout.read(1)
    (file,) = (path for path in Path(f"/proc/{child.pid}/fd").iterdir()
               if os.readlink(path).startswith(os.path.realpath("tmp")))
    return child, file


def test_not_even_sigkill_leaves_scratch(traces):
    child, file = stalled_report(traces("halo"))
    assert file.stat().st_size > CAP
    child.kill()
    product.finish(child, status=-signal.SIGKILL)
    assert not os.listdir("tmp")


@pytest.mark.only_once
def test_a_crash_is_still_a_crash(traces):
    child, _ = stalled_report(traces("halo"))
    resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
    child.send_signal(signal.SIGSEGV)
    product.finish(child, status=-signal.SIGSEGV)


def test_a_rank_with_too_many_calls_is_refused_at_its_start():
    definitions = generate(Path("t"), 2, 200_000, "pingpong") / "trace.def"
    # A location's record has its length, 4 bytes of identifier, name and type, and then its events.
    claimed = 15_000_000_000
    text, count = re.subn(
        rb"\x0e(.)(.{4})\x03" + re.escape((6 * 200_000 + 4).to_bytes(3, "little")),
        lambda found: bytes([14, found[1][0] + 2, *found[2], 5, *claimed.to_bytes(5, "little")]),
        definitions.read_bytes(), count=1, flags=re.DOTALL)
    assert count == 1
    definitions.write_bytes(text)
    refusal = product.run(product.tool("report"), "t", status=1).stderr
    assert "rank 0 has about 5000 million calls, and the limit is 4000 million" in refusal


def test_a_page_that_the_file_system_cannot_give_is_an_error(traces):
    child, file = stalled_report(traces("halo"))
    os.truncate(file, 0)
    assert "cannot use a scratch file in tmp" in product.finish(child, status=1).stderr


@pytest.mark.parametrize("name", ["report", "view", "export"])
@pytest.mark.parametrize("size, cause", [("much", "takes a size"), ("512", "at least 16M")])
def test_a_bad_size_is_refused(name, size, cause):
    assert cause in product.run(product.tool(name), "--memory", size, "t", status=2).stderr
