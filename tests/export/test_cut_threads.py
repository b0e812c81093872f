"""A cut keeps OpenMP's records valid, and gives the figures of the same window in the original."""
import random
import re
import shutil
from pathlib import Path

import pytest

from export.readers import export
from harness import checks, product
from harness.journals import BOOT, Run
from harness.openmp import Team
from harness.openmp_runs import CRITICAL, LOCK, RandomThreads, Threads, visits
from harness.printed import Trace, attributes, merged
from harness.synthetic_devices import DeviceTrace

MS = 10 ** 6


def window(begin, end):
    return "--from", f"{begin / 1e9:.9f}", "--to", f"{end / 1e9:.9f}"


def cut(*options, form="vampir", source="run", name="cut"):
    shutil.rmtree(name, ignore_errors=True)
    export(form, source, name, *options)
    checks.audit(Path(name, "trace.otf2"))
    return Trace(Path(name))


def test_a_window_has_its_part_of_each_visit():
    run, choose = Run(2, version=3), random.Random(1)
    ranks = [RandomThreads(rank, rank.number) for rank in run.init()]
    last = [threads.regions(12) for threads in ranks]
    run.finalize(max(last))
    whole = merged(run)
    # Besides, between a fork and its own part, which another member may have begun.
    edges = [begin + 1 for begin, _ in ranks[1].teams] + choose.sample(range(2000, last[1]), 20)
    for _ in range(8):
        begin, end = sorted(choose.sample(edges, 2))
        trace = cut(*window(begin, end), "--ranks", 1)
        assert [visit for visit in visits(trace) if visit[1] < visit[2]] == sorted(
            (thread, max(first, begin), min(left, end), name)
            for thread, first, left, name in ranks[1].visits if max(first, begin) < min(left, end))
        assert all("site" in attributes(event) for event in trace.events if event.kind == "ENTER")
    assert visits(cut(form="scalasca")) == visits(whole)


def staged_run(late=0):
    """An uneven region with a lock, a serial section, totalled regions, and a barrier."""
    run = Run(2, version=3)
    for threads in map(Threads, run.init()):
        threads.fork(0, 10 * MS, 0x1000)
        for index in range(3):
            threads.begin_part(range(3), index, 10 * MS + 1000 * late * index, 0x1000)
        threads.wait(1, 11 * MS, 12 * MS, LOCK, 8)
        threads[1].put("lock_release", 8, time=16 * MS)
        threads.totals(2, 19 * MS, "wait_begin", (CRITICAL, 0x2001, 0), 600, 3 * MS, 8 * MS, 2 * MS)
        for index, arrival in enumerate([13, 17, 20]):
            threads[index].leave(arrival * MS)
        threads[0].leave(20 * MS)
        threads.total_forks(40 * MS, 1000, 10 * MS, 8 * MS,
                            {0: (6 * MS, 0), 1: (2 * MS, MS), 2: (4 * MS, 0)})
        threads[0].barrier((41 + threads.rank.number) * MS, 43 * MS)
    run.finalize(45 * MS)
    return merged(run)


def test_totals_and_locks_at_the_edges():
    staged_run()
    trace = cut(*window(13 * MS, 14 * MS), "--ranks", 0)
    total, = trace.of(2, "PARAMETER_UINT64")
    assert "Value: 100 " in total.text
    assert [attributes(total)[f"{name}_ns"] for name in ("duration", "first", "last")] == [
        MS // 2, MS, 0]
    assert [(event.kind, event.time - BOOT) for event in trace.of(1) if "LOCK" in event.kind] == [
        ("THREAD_ACQUIRE_LOCK", 13 * MS), ("THREAD_RELEASE_LOCK", 14 * MS)]
    trace = cut(*window(35 * MS, 44 * MS), "--ranks", 1)
    assert [(int(re.search(r"Value: (\d+)", event.text)[1]), attributes(event)["duration_ns"],
             attributes(event).get("thread")) for event in trace.of(0, "PARAMETER_UINT64")] == [
        (500, 4 * MS, None), (500, 3 * MS, 0), (500, MS, 1), (500, 2 * MS, 2)]


def thread_figures(report):
    """A cut without any MPI call has no figures for MPI."""
    rows = [{**row, "mpi_seconds": row["mpi_seconds"] or 0} for row in report["threads"]]
    return {name: figure for name, figure in report["efficiency"].items()
            if name.startswith(("hybrid", "openmp"))}, rows


@pytest.mark.parametrize("begin, end", [(9.9, 10.15), (12.5, 14), (22, 28), (18, 35), (32, 42.5)])
def test_the_report_of_a_cut_is_that_of_its_window(begin, end):
    """The first ends before a member has begun. The third is serial: workers have no events."""
    staged_run(late=100)
    options = window(begin * MS, end * MS)
    efficiency, threads = thread_figures(product.report("run", *options))
    assert efficiency["openmp"] < 0.9 and len(threads) == 6
    cut(*options)
    cut("--to", 1, form="scalasca", source="cut", name="again")
    for name in "cut", "again":
        found, rows = thread_figures(product.report(name))
        assert found == pytest.approx(efficiency)
        assert rows == [pytest.approx(row) for row in threads]


@pytest.mark.parametrize("begin, end, recorded",
                         [(13, 36, 17), (22, 41, 15), (28, 50, 14), (33, 50, 10), (46, 50, 0)])
def test_one_thread_ends_the_pause_of_another(begin, end, recorded):
    """As MPI_Pcontrol does in `single` blocks. The last pause outlasts the thread that began it."""
    run = Run(1, version=3)
    threads = Threads(run.init()[0])
    for time, thread, kind in [(10, 0, "pause"), (12, 1, "resume"), (20, 1, "pause"),
                               (25, 0, "resume"), (31, 0, "pause"), (32, 1, "resume"),
                               (43, 1, "pause")]:
        threads[thread].call("MPI_Pcontrol", time * MS, time * MS)
        threads[thread].put(kind, time=time * MS)
    run.finalize(60 * MS)
    merged(run)
    options = window(begin * MS, end * MS)
    cut(*options)
    for report in product.report("run", *options), product.report("cut"):
        assert report["run"]["recorded_seconds"] == pytest.approx(recorded / 1000)


@pytest.mark.only_once
@pytest.mark.skipif(not shutil.which("vite"), reason="needs ViTE")
def test_vite_draws_the_threads():
    staged_run()
    cut(*window(12 * MS, 35 * MS))
    for name in "run", "cut":
        product.run("vite", f"{name}/trace.otf2", "-e", "out.svg",
                    env={"QT_QPA_PLATFORM": "offscreen"})
        assert Path("out.svg").read_text().count("Thread 2") == 2


@pytest.mark.parametrize("style", ["ours", "Score-P 8"])
def test_streams_and_other_tools_teams(style):
    trace = DeviceTrace(2, style=style)
    for rank in range(2):
        trace[rank].init(0, 1)
        with Team(trace, rank, 2).parallel(2, 6, "solve.c:3") as (first, second):
            first.task(2.5, 4, "solve.c:5")
            second.end(3 + rank)
        trace[rank].call("MPI_Wtime", 6.2, 6.3)
        trace[rank].finalize(9, 10)
    for rank in range(2):
        stream = trace.stream(rank, device=rank)
        stream.kernel(2, 4 + rank)
        stream.copy(5.5, 6, 4096)
        stream.kernel(6, 8)
    anchor, options = trace.write(), ["--from", 3.5, "--to", 7]
    export("vampir", anchor, "cut", *options)
    whole, part = product.report(anchor, *options), product.report("cut")
    assert len(whole["devices"]) == 2 and len(whole["parallel_regions"]) == 1
    for table in "device_efficiency", "devices", "kernels", "threads", "parallel_regions":
        assert part[table] == whole[table]
    export("vampir", anchor, "second", "--ranks", 1)
    assert [row["kernel_seconds"] for row in product.report("second")["devices"]] == [5]
    export("scalasca", anchor, "plain")
    checks.audit("plain/trace.otf2")
    assert product.report("plain")["threads"] == product.report(anchor)["threads"]
