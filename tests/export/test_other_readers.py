"""What Vampir, Scalasca, Pipit and ViTE need of a trace and of its cuts."""
import json
import shutil
from collections import defaultdict
from pathlib import Path

import otf2
import pytest

from export.readers import export
from harness import checks, printed, product, profiled_run
from harness.journals import ANY, BARRIER, BOOT, CALLS, WORLD, Run
from harness.profiled_run import MS
from harness.synthetic import Trace

RELEASED = product.SOURCE / "tests/merge/data/released/otf2-1-profiled/trace.otf2"
FORCE = ("0x7000", "0x6000", "0x5000")


@pytest.fixture
def merged():
    return printed.merged(profiled_run.build()).anchor


@pytest.fixture(params=["merged", "released"])
def sampled(request):
    """The trace, and the regions that are around all its events."""
    if request.param == "released":
        return RELEASED, ()
    return request.getfixturevalue("merged"), ("(run)",)


def path_of(context):
    return path_of(context.parent) + [context] if context else []


def replay(anchor):
    """Follows OTF2's rules for unwind distances. Returns (location, kind, path) of each event."""
    previous, entered, found = defaultdict(list), defaultdict(list), []
    with otf2.reader.open(str(anchor)) as trace:
        for location, event in trace.events:
            kind = type(event).__name__
            assert kind not in ("Enter", "Leave")
            if not kind.startswith("CallingContext"):
                continue
            kind, path = kind.removeprefix("CallingContext"), path_of(event.calling_context)
            before, stack = previous[location], entered[location]
            kept = len(path) + 1 - (1 if kind == "Leave" else event.unwind_distance)
            assert 0 <= kept <= len(before) and path[:kept] == before[:kept]
            assert kept in (len(path), len(before)) or path[kept] is not before[kept]
            assert not stack or stack[-1] in path[:kept], "an open region is left only by a Leave"
            if kind == "Enter":
                assert kept < len(path)
                stack.append(path[-1])
            elif kind == "Leave":
                assert stack.pop() is path[-1]
            previous[location] = path[:-1] if kind == "Leave" else path
            found.append((location._ref, kind, tuple(frame.region.name for frame in path)))
    assert not any(entered.values())
    return found


def test_a_sampled_trace_has_only_enter_and_leave(merged):
    kinds = checks.audit(merged)["records"]
    assert kinds["PARAMETER_STRING"] == 21 and not any("CONTEXT" in kind for kind in kinds)
    profiled_run.check(merged)


def test_the_cut_of_a_sampled_trace_has_only_calling_contexts(sampled):
    anchor, run = sampled
    export("vampir", anchor, "cut")
    checks.audit("cut/trace.otf2")
    events = replay("cut/trace.otf2")
    receive = (*run, "step", "0x7000", "MPI_Recv")
    assert (1, "Enter", receive) in events
    assert [path for location, kind, path in events if (location, kind) == (1, "Sample")] == [
        *[(*run, "step", *FORCE)] * 2, *[receive] * 6, (*run, "0x7000")]
    assert profiled_run.check("cut") == product.report(anchor)


def test_a_window_of_a_sampled_trace(sampled):
    anchor, run = sampled
    window = ["--from", "0.005", "--to", "0.007"]
    export("vampir", anchor, "cut", *window, "--threads", 2)
    checks.audit("cut/trace.otf2")
    assert [path for location, kind, path in replay("cut/trace.otf2")
            if (location, kind) == (0, "Sample")] == [(*run, "step", *FORCE)] * 2
    assert export("folded", "cut", "-").stdout == export("folded", anchor, "-", *window).stdout
    export("vampir", anchor, "alone", *window, "--threads", 1)
    assert printed.files(Path("alone")) == printed.files(Path("cut"))
    export("vampir", "cut", "again", "--from", "0.001")
    assert sum(kind == "Sample" for _, kind, _ in replay("again/trace.otf2")) == 3


def test_a_cut_does_not_repeat_the_frames_of_an_instrumented_function():
    trace = Trace(1)
    timer = trace.define("InterruptGenerator", trace.text("timer"),
                         otf2.InterruptGeneratorMode.TIME, otf2.Base.DECIMAL, -3, 1)
    trace[0].enter(1, "solve", "COMPILER")
    stack = trace.site("a.c:1 > solve@a.c:5 > f@a.c:9")
    trace[0].record(2, "CallingContextSample", stack, 4, timer)
    trace[0].call("MPI_Barrier", 3, 4, site="solve@a.c:6")
    trace[0].leave(5, "solve", "COMPILER")
    export("vampir", trace.write(), "cut")
    assert [path for _, kind, path in replay("cut/trace.otf2") if kind != "Leave"] == [
        ("solve",), ("solve", "f"), ("solve", "MPI_Barrier")]


def metrics_by_location(anchor):
    """{location: (its type, its process, the metrics that it has)}"""
    with otf2.reader.open(str(anchor)) as trace:
        found = {location._ref: (location.type, location.group._ref, set())
                 for location in trace.definitions.locations}
        for location, event in trace.events:
            if isinstance(event, otf2.events.Metric):
                found[location._ref][2].update(member.name for member in event.metric.members)
        return found


THREADS = {0: (otf2.LocationType.CPU_THREAD, 0, {"faults"}),
           1: (otf2.LocationType.CPU_THREAD, 1, {"faults"}),
           2: (otf2.LocationType.CPU_THREAD, 0, set())}


def test_resources_have_locations_of_their_own(merged):
    export("vampir", merged, "cut")
    for anchor in merged, "cut/trace.otf2":
        assert metrics_by_location(anchor) == THREADS | {
            3 + rank: (otf2.LocationType.METRIC, rank, {"memory"}) for rank in range(2)}
    export("vampir", merged, "part", "--ranks", 1, "--to", 0.009)
    assert [row["memory_bytes"] for row in product.report("part")["resources"]] == [9 << 20]


def test_the_cut_for_scalasca_and_pipit(sampled):
    """Scalasca takes only threads. Pipit knows one class of metrics, for the next event."""
    Path("pipit").mkdir()
    export("scalasca", sampled[0], "pipit/traces.otf2")
    totals = checks.audit("pipit/traces.otf2")
    assert checks.matrix(totals) == {(0, 1): (1, 8)} and totals["records"]["ENTER"]
    assert metrics_by_location("pipit/traces.otf2") == THREADS
    with otf2.reader.open("pipit/traces.otf2") as trace:
        assert len(list(trace.definitions.metric_classes)) == 1


def test_the_cut_for_scalasca_has_only_the_collectives_that_it_knows():
    run = Run(2)
    for rank in run.init():
        rank.calls.barrier(2000, 3000)
    run.finalize(4000)
    export("scalasca", printed.merged(run).anchor, "cut")
    assert checks.calls(checks.audit("cut/trace.otf2"))["MPI_Init"] == 2
    assert [event.text.split(",")[0] for event in printed.Trace(Path("cut")).events
            if event.kind == "MPI_COLLECTIVE_END"] == ["Operation: BARRIER"] * 2
    assert "CREATE_DESTROY_EVENTS" not in printed.Trace(Path("cut")).definitions
    warning, = product.report("cut")["warnings"]
    assert "--format scalasca" in warning and "create or free communicators" in warning


@pytest.mark.parametrize("operation", [None, BARRIER])
def test_the_audit_wants_a_communicator_created_in_its_collective(operation):
    run = Run(1)
    rank, = run.init()
    rank.comm(2, 77, [0])
    collective = [] if operation is None else [("collective", operation, WORLD, ANY, 0, 0)]
    rank.calls.call("MPI_Comm_dup", 2000, 3000, *collective, ("comm_create", 2))
    run.finalize(4000)
    with pytest.raises(AssertionError, match="outside its collective"):
        checks.audit(printed.merged(run).anchor)


def test_every_enter_and_leave_has_the_reading_that_its_class_promises(merged):
    lines = product.run("otf2-print", "-L", 0, merged).stdout.splitlines()
    kinds = [line.split()[0] for line in lines if line.startswith(("ENTER", "LEAVE", "METRIC"))]
    assert kinds[::2] == ["METRIC"] * 10 and set(kinds[1::2]) == {"ENTER", "LEAVE"}


def test_one_region_lies_around_all_that_a_thread_did():
    run = Run(4)
    finalized, stuck, computing, _ = run.init()
    finalized.stream(CALLS, 1).call("MPI_Comm_rank", 2 * MS, 3 * MS)
    finalized.finalize(4 * MS)
    stuck.calls.enter("MPI_Barrier", 2 * MS)
    stuck.heartbeat(9 * MS)
    computing.heartbeat(7 * MS)
    folder = run.write()
    for file in (folder / "journal").glob("3.*"):
        file.unlink()
    printed.merge(folder)
    trace = printed.Trace(folder)
    checks.audit(trace.anchor, partial=True)
    spans = {location: [event.time - BOOT for event in trace.runs if event.location == location]
             for location in range(5)}
    assert spans == {0: [0, 4 * MS + 1000], 1: [0, 9 * MS], 2: [0, 7 * MS], 3: [],
                     4: [2 * MS, 3 * MS]}
    export("vampir", folder, "cut", "--from", 0.005, "--to", 0.006)
    assert [(event.kind, event.time - BOOT) for event in printed.Trace(Path("cut")).runs
            if event.location == 2] == [("ENTER", 5 * MS), ("LEAVE", 6 * MS)]


def test_our_own_output_is_as_without_the_new_conventions(merged):
    """The release wrote the other trace from the same journals."""
    outputs = []
    for anchor in merged, RELEASED:
        shutil.rmtree("read", ignore_errors=True)
        shutil.copytree(anchor.parent, "read", ignore=shutil.ignore_patterns("journal"))
        report = product.report("read")
        del report["run"]
        export("paraver", "read", "out")
        export("perfetto", "read", "out.json")
        events = json.loads(Path("out.json").read_text())["traceEvents"]
        outputs.append((report, Path("out.pcf").read_text(), Path("out.row").read_text(),
                        {json.dumps(event) for event in events if event["name"] != "faults"}))
    assert outputs[0] == outputs[1]


def test_another_tools_region_of_the_same_name_is_kept():
    trace = Trace(1)
    name = trace.text("(run)")
    region = trace.define("Region", name, name, name, otf2.RegionRole.ARTIFICIAL,
                          otf2.Paradigm.USER, otf2.RegionFlag.NONE, name, 0, 0)
    trace[0].init(0, 1)
    trace[0].record(1, "Enter", region)
    trace[0].record(2, "Leave", region)
    trace[0].finalize(2, 3)
    assert [row["name"] for row in product.report(trace.write())["regions"]] == ["(run)"]


def test_the_anchor_names_the_conventions_and_newer_ones_are_refused(merged):
    marked = b"MPITRACE::CONVENTIONS\0002\0"
    assert marked in merged.read_bytes()
    merged.write_bytes(merged.read_bytes().replace(marked, b"MPITRACE::CONVENTIONS\0009\0"))
    assert "needs a newer mpitrace" in product.run(product.tool("report"), merged, status=1).stderr


@pytest.mark.only_once
@pytest.mark.skipif(not shutil.which("vite"), reason="needs ViTE")
def test_vite_draws_the_trace_and_its_cut(merged):
    export("vampir", merged, "cut")
    for anchor in merged, "cut/trace.otf2":
        product.run("vite", anchor, "-e", "out.svg", env={"QT_QPA_PLATFORM": "offscreen"})
        assert Path("out.svg").read_text().count("<polygon") == 1
