"""A trace with every kind of record gives the same report however the work is shared."""
import csv
import io
import random

import pytest

from harness import product
from harness.profiles import MIB, Trace, text

SECTIONS = """hotspots hotspot_ranks hot_lines call_graph regions steps counters counter_ranks
    counter_regions resources""".split()
EVERY_SECTION = ("--section", ",".join(["all", *SECTIONS]))


def rich_trace(ranks=7):
    choose, trace = random.Random(7), Trace(ranks, end=5)
    names = [f"function_with_a_long_name_{index}" * 3 for index in range(12)]
    for rank in range(ranks):
        trace.property("cpus", rank // 2, rank)
        for thread in trace[rank], trace.thread(rank):
            counts = dict.fromkeys(["cycles", "instructions", *names[:4]], 0)
            for start in range(1, 5):
                busy, name = choose.randrange(1, 4 if rank else 9) / 10, choose.choice(names)
                thread.enter(start, "step", "LOOP")
                thread.enter(start, name, "COMPILER")
                trace.sample(thread, start, start + 0.9, " > ".join(
                    f"{choose.choice(names)}@a.c:{choose.randrange(1, 9)}" for _ in range(4)))
                thread.leave(start + busy, name, "COMPILER")
                if thread is trace[rank]:
                    thread.collective("MPI_Barrier", start + busy, start + 1)
                    trace.resources(rank, start, memory=start * 50 * MIB,
                                    peak_memory=start * 60 * MIB, cpu_time=start * 1e9)
                thread.leave(start + 1, "step", "LOOP")
                counts = {name: old + choose.randrange(10 ** 15) for name, old in counts.items()}
                trace.counters(thread, start, **counts)
    return trace.write()


@pytest.mark.parametrize("window", [(), ("--from", 1.37, "--to", 3.81)])
def test_threads_and_teams_give_the_serial_figures(any_mpi, window):
    arguments = "--format", "json", *EVERY_SECTION, *window, rich_trace()
    serial = text("--threads", 1, *arguments)
    assert text("--threads", 5, *arguments) == serial
    assert any_mpi.run(3, product.PREFIX / "bin/mpitrace-report", "--parallel",
                       *arguments).stdout == serial


def test_every_format_has_every_row():
    trace = rich_trace()
    result = product.report(trace, *EVERY_SECTION)
    for name in SECTIONS:
        rows = list(csv.DictReader(io.StringIO(text("--format", "csv", "--section", name, trace))))
        assert rows and [list(row) for row in rows] == [list(row) for row in result[name]]
        assert len(text("--section", name, trace).splitlines()) > len(rows)


def test_the_default_text_stays_short():
    lines = text(rich_trace(20)).splitlines()
    assert {"Hot", "Region", "Counter"} <= {line.split()[0] for line in lines if line}
    assert len(lines) <= 100
    assert [line for line in lines if len(line) > 100 or line != line.rstrip()] == []


def test_a_trace_without_such_records_says_how_to_get_them():
    trace = Trace(2, end=2).write()
    result = product.report(trace, *EVERY_SECTION)
    assert [result[name] for name in SECTIONS] == [[]] * len(SECTIONS)
    assert "MPITRACE_SAMPLE" in text("--section", "hotspots", trace)
    assert "Hot spot" not in text(trace)
