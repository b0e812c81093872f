"""Our own decoder of event files, against plain numbering and against the OTF2 library."""
import random
import shutil
from pathlib import Path

import _otf2 as otf2
import pytest

from analysis.figures import generate
from analysis.simulation import US, Simulation
from harness import product
from harness.synthetic import UNDEFINED, Trace

MAJOR_VERSION = 9  # its place in an anchor
SHIFT = 300
# The argument of each record that is a reference.
REFERENCES = {
    "Enter": [0], "Leave": [0], "MpiSend": [1], "MpiIsend": [1], "MpiRecv": [1], "MpiIrecv": [1],
    "MpiCollectiveEnd": [1], "NonBlockingCollectiveComplete": [1], "RmaCollectiveEnd": [2],
    "RmaGroupSync": [1, 2], "RmaPut": [0], "RmaGet": [0], "RmaAtomic": [0], "IoCreateHandle": [0],
    "IoDestroyHandle": [0], "IoSeek": [0], "IoOperationBegin": [0], "IoOperationComplete": [0],
    "IoOperationCancelled": [0], "CallingContextEnter": [0], "CallingContextLeave": [0],
    "CallingContextSample": [0], "Metric": [0]}
MAPPINGS = "REGION GROUP METRIC COMM RMA_WIN CALLING_CONTEXT IO_HANDLE".split()


def add_other_records(trace, thread, window, metric, time):
    """What a simulation lacks, and records that the reader skips."""
    file, context, peer = trace.file("out"), trace.site("solve@a.c:7"), (thread.rank + 1) % 5
    group, level = trace.group([peer]), otf2.RMA_SYNC_LEVEL_PROCESS
    calls = {
        "MPI_Put": ("RmaPut", window, peer, 2 ** 40, 1), "MPI_Get": ("RmaGet", window, peer, 9, 1),
        "MPI_Accumulate": ("RmaAtomic", window, peer, otf2.RMA_ATOMIC_TYPE_ACCUMULATE, 5, 6, 1),
        "MPI_Win_fence": ("RmaCollectiveEnd", otf2.COLLECTIVE_OP_BARRIER, level, window, UNDEFINED,
                          0, 0),
        "MPI_Win_post": ("RmaGroupSync", level, window, group),
        "MPI_File_open": ("IoCreateHandle", file, otf2.IO_ACCESS_MODE_READ_WRITE,
                          otf2.IO_CREATION_FLAG_NONE, otf2.IO_STATUS_FLAG_NONE),
        "MPI_File_seek": ("IoSeek", file, -5, otf2.IO_SEEK_FROM_END, 7),
        "MPI_File_close": ("IoDestroyHandle", file)}
    for name, record in calls.items():
        thread.call(name, time, time := time + (2 + thread.rank) * US, (), [record], site="b.c:1")
    thread.io("MPI_File_write", time, time := time + US, "out", 70000)
    thread.call("MPI_Test", time, time := time + US, calls=2 ** 33)
    for record in [("CallingContextEnter", context, 1), ("CallingContextSample", context, 2, 0),
                   ("Metric", metric, [otf2.TYPE_UINT64] * 40,
                    [otf2.MetricValue(unsigned_int=round(time / US) << i) for i in range(40)]),
                   ("OmpFork", UNDEFINED), ("OmpTaskCreate", 2 ** 64 - 1), ("OmpTaskSwitch", 2),
                   ("OmpTaskComplete", 0), ("ThreadFork", otf2.PARADIGM_OPENMP, 4),
                   ("CallingContextLeave", context), ("ProgramEnd", -1)]:
        thread.record(time := time + US, *record)


def varied_trace():
    simulation = Simulation(3, steps=200)
    trace, text = simulation.trace, simulation.trace.text
    members = [trace.define("MetricMember", text(f"counter {i}"), text(""), otf2.METRIC_TYPE_OTHER,
                            otf2.METRIC_ACCUMULATED_START, otf2.TYPE_UINT64, otf2.BASE_DECIMAL, 0,
                            text("")) for i in range(40)]
    metric = trace.define("MetricClass", members, otf2.METRIC_SYNCHRONOUS, otf2.RECORDER_KIND_CPU)
    trace.define("InterruptGenerator", text("timer"), otf2.INTERRUPT_GENERATOR_MODE_TIME,
                 otf2.BASE_DECIMAL, -6, 1)
    window, start = trace.window(), (max(simulation.now) + 1) * US
    for thread in trace.threads:
        del thread.records[-2:]  # its MPI_Finalize
        thread.records.insert(0, (0, "ProgramBegin", (0, list(range(300))), {}))
        for repeat in range(2):
            add_other_records(trace, thread, window, metric, start + 100 * US * repeat)
        thread.finalize(start + 200 * US, start + 201 * US)
    return trace


def renumber(thread, mode):
    """Gives every definition another number on this thread."""
    for kind in MAPPINGS:
        table = otf2.IdMap_Create(mode, 2 * SHIFT)
        for local in range(0 if mode == otf2.ID_MAP_DENSE else SHIFT, 2 * SHIFT):
            otf2.IdMap_AddIdPair(table, local, abs(local - SHIFT))
        thread.definitions.append(("MappingTable", getattr(otf2, f"MAPPING_{kind}"), table))
    thread.records = [
        (time, kind, [value + SHIFT if place in REFERENCES.get(kind, []) else value
                      for place, value in enumerate(arguments)],
         {name: value + SHIFT * (name in ("site", "sources")) for name, value in marks.items()})
        for time, kind, arguments, marks in thread.records]


def figures(anchor):
    """All that the reader gives, from a path that is always the same."""
    shutil.rmtree("read", ignore_errors=True)
    shutil.copytree(anchor.parent, "read")
    product.run(product.tool("export"), "--format", "paraver", "read", "-o", "read/out")
    return product.report("read"), Path("read/out.prv").read_text().splitlines()[1:]


def figures_from_the_library(anchor):
    """Our decoder leaves a version that it does not know to the library."""
    copy = Path(shutil.copytree(anchor.parent, "future", copy_function=shutil.copyfile))
    content = bytearray(anchor.read_bytes())
    content[MAJOR_VERSION] = 4
    (copy / anchor.name).write_bytes(content)
    return figures(copy / anchor.name)


def test_numbers_and_clocks_of_a_location_change_nothing():
    disguised = varied_trace()
    for thread in disguised.threads:
        renumber(thread, otf2.ID_MAP_DENSE if thread.rank % 2 else otf2.ID_MAP_SPARSE)
        lead = thread.rank * 10 ** 12
        thread.records = [(time + lead, *rest) for time, *rest in thread.records]
        thread.definitions += [("ClockOffset", lead + time, -lead, 0) for time in (5, 5000)]
    plain = figures(varied_trace().write("plain"))
    for section in "counters", "files", "hotspots", "one_sided":
        assert plain[0][section], section
    assert figures(disguised.write("disguised")) == plain


def test_drifting_clocks_are_corrected_as_the_library_does():
    trace, chance = varied_trace(), random.Random(1)
    for thread in trace.threads:
        times = sorted(chance.sample(range(10 ** 4, thread.records[-1][0], 1000), thread.rank))
        thread.definitions += [("ClockOffset", time, chance.randrange(900), 0) for time in times]
    anchor = trace.write()
    assert figures(anchor) == figures_from_the_library(anchor) != figures(varied_trace().write("b"))


def test_many_chunks_are_read_as_the_library_does():
    anchor = Path(generate("t", 2, 4000), "trace.otf2")
    assert Path("t/trace/0.evt").stat().st_size > 3 << 18
    assert figures(anchor) == figures_from_the_library(anchor)


@pytest.mark.parametrize("name", ["sstmacro-10rank", "pipit-pingpong-papi", "tracer-stencil4d-32",
                                  "sst-ember", "fastotf2-mi300-nompi"])
def test_other_tools_traces_are_read_as_the_library_does(name):
    anchor = product.shared_trace(name) / "traces.otf2"
    assert figures(anchor) == figures_from_the_library(anchor)


def test_a_big_endian_location_is_left_to_the_library():
    trace = Trace(1)
    trace[0].call("MPI_Comm_rank", 1, 3)
    anchor = trace.write()
    expected = product.report(anchor)
    events, definitions = (anchor.parent / "trace" / name for name in ("0.evt", "0.def"))
    for file, words in (events, [2, 10, 19, 30]), (definitions, [2, 10]):
        content = bytearray(file.read_bytes())
        content[1] = 0x23
        for at in words:
            content[at:at + 8] = content[at:at + 8][::-1]
        file.write_bytes(content)
    assert product.report(anchor) == expected


def test_attributes_without_an_event_are_refused_and_not_given_to_the_next_location():
    trace = Trace(2)
    trace[0].call("MPI_Comm_rank", 1, 2)
    trace[1].call("MPI_Test", 1, 2, calls=5)
    events = trace.write().parent / "trace/0.evt"
    nine_calls = bytes([6, 7, 1, 1, 1, 1, otf2.TYPE_UINT64.value, 1, 9])
    content = events.read_bytes()
    events.write_bytes(content[:-2] + nine_calls + content[-2:])
    result = product.run(product.tool("report"), "--threads", 1, "synthetic", status=1)
    assert "0.evt is damaged" in result.stderr
