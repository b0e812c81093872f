"""Threads and devices in the exports. harness/hybrid_run.py describes the run."""
import re
from collections import Counter, defaultdict

import _otf2 as otf2
import pytest

from export.readers import Paraver, Perfetto, export, folded
from harness import hybrid_run, mpis, product
from harness.hybrid_run import BARRIER, CRITICAL, KERNEL, SOLVE, STATES, TASK, TINY, UPDATE
from harness.openmp import Team
from harness.synthetic import TICKS, Trace
from harness.synthetic_devices import DeviceTrace

RUN = "--from", 1, "--to", 9
IDLE, RUNNING, SYNCHRONIZATION, FORK_JOIN, TRACING_OFF, TRANSFER = 0, 1, 5, 7, 14, 17


@pytest.fixture
def hybrid():
    return hybrid_run.write()


def in_seconds(nanoseconds):
    return {key: value / TICKS for key, value in nanoseconds.items() if value}


def planted(rank, thread):
    return pytest.approx({state: time for state, time in STATES[rank, thread].items() if time})


def perfetto_states(perfetto):
    """Seconds by rank, thread and state, from the slices that hold no others."""
    first, states = {}, defaultdict(Counter)
    for event in perfetto.events["M"]:
        first.setdefault(event.get("pid"), event.get("tid"))
    for event in perfetto.events["X"]:
        own = states[event["pid"] - 1, event["tid"] - first[event["pid"]]]
        state = {"openmp_wait": "waiting", "lock_wait": "waiting"}.get(event["cat"], event["cat"])
        if state == "totalled":
            for state, key in (("work", "work_us"), ("waiting", "wait_us"), ("idle", "idle_us")):
                own[state] += int(1000 * event["args"][key])
        elif state not in ("parallel", "region", "message"):
            own[state] += event["dur"]
    return {key: in_seconds(own) for key, own in states.items()}


def assert_nested(perfetto):
    """Perfetto drops a slice that crosses the end of another."""
    stacks = defaultdict(list)
    for event in sorted(perfetto.events["X"], key=lambda event: event["ts"]):
        ends = stacks[event["pid"], event["tid"]]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert not ends or event["ts"] + event["dur"] <= ends[-1], event
        ends.append(event["ts"] + event["dur"])


def test_perfetto(hybrid):
    export("perfetto", hybrid, "run.json", *RUN)
    perfetto = Perfetto("run.json")
    states = perfetto_states(perfetto)
    assert states[1, 0].pop("device_wait") == 2.5
    states[1, 0]["work"] += 2.5
    for rank, thread in STATES:
        assert states[rank, thread] == planted(rank, thread)
    assert states[1, 2] == {"kernel": 2, "copy": 0.5}
    assert_nested(perfetto)
    slices = {(event["cat"], event["name"]): event.get("args") for event in perfetto.events["X"]}
    for key, line in ((("parallel", SOLVE), 31), (("lock_wait", CRITICAL), 35),
                      (("work", TASK), 40), (("openmp_wait", BARRIER), 31),
                      (("totalled", "totalled"), 50),
                      (("device_wait", "cudaDeviceSynchronize"), 13)):
        assert slices[key]["line"] == line
    assert slices["totalled", "totalled"]["construct"] == TINY
    assert slices["copy", "copy device to host"] == {"bytes": 4096} and ("kernel", KERNEL) in slices
    names = [event["args"]["name"] for event in perfetto.events["M"]
             if event["name"] == "thread_name"]
    assert (names[4], names[7]) == ("thread (listener)", "GPU 0, CUDA[0:7]")


def paraver_states(paraver):
    states = defaultdict(Counter)
    for task, thread, begin, end, state in paraver.states:
        states[task - 1, thread - 1][state] += end - begin
    return {key: in_seconds(own) for key, own in states.items()}


def bursts(paraver, kind):
    """(task, thread, begin, end, label) of the events of a type, stacked as Paraver's views do."""
    found, stacks = [], defaultdict(list)
    for task, thread, time, _, value in (event for event in paraver.events if event[3] == kind):
        if value:
            stacks[task, thread].append((time, paraver.values[kind][value]))
        else:
            begin, label = stacks[task, thread].pop()
            found.append((task, thread, begin / TICKS, time / TICKS, label))
    assert not any(stacks.values())
    return sorted(found)


def test_paraver_has_extraes_states(hybrid):
    export("paraver", hybrid, "run", *RUN)
    paraver = Paraver("run.prv")
    states = paraver_states(paraver)
    states[1, 0][RUNNING] += states[1, 0].pop(SYNCHRONIZATION)
    for rank, thread in STATES:
        named = Counter()
        for state, seconds in states[rank, thread].items():
            named[{RUNNING: "work", IDLE: "idle", SYNCHRONIZATION: "waiting"}.get(state, "mpi")] \
                += seconds
        assert dict(named) == planted(rank, thread)
    assert states[1, 2] == {IDLE: 5.5, RUNNING: 2, TRANSFER: 0.5}
    assert paraver.rows["THREAD"][4:] == ["rank 0 thread 4 (listener)", "rank 1", "rank 1 thread 1",
                                          "rank 1 GPU 0, CUDA[0:7]"]


def test_paraver_has_extraes_events(hybrid):
    export("paraver", hybrid, "run")
    paraver = Paraver("run.prv")
    assert bursts(paraver, 60000001) == [(1, 1, 2, 4, "REGION (open)"),
                                         (2, 1, 1, 5, "REGION (open)")]
    assert bursts(paraver, 60000018) == [*((1, thread, 2, 4, SOLVE) for thread in range(1, 5)),
                                         (2, 1, 1, 5, UPDATE), (2, 2, 1, 5, UPDATE)]
    assert bursts(paraver, 60000118)[0][4] == "31 (solve.c)"
    assert [burst[:4] for burst in bursts(paraver, 60000005)] == [
        (1, 2, 3, 4), (1, 4, 2.5, 3), (1, 4, 3.5, 4), (2, 2, 3, 5)]
    assert bursts(paraver, 60000007) == [(1, 3, 2.5, 3.5, "Lock")]
    assert (1, 3, 2.5, 3.5, "35 (solve.c)") in bursts(paraver, 90000007)
    assert bursts(paraver, 60000023) == [(1, 4, 3, 3.5, TASK)]
    assert [burst[:4] for burst in bursts(paraver, 90000008)] == [(1, t, 4, 6) for t in range(1, 5)]
    assert bursts(paraver, 63000000) == [(2, 1, 5, 7.5, "cudaDeviceSynchronize")]
    assert paraver.values[63000000][4] == "cudaDeviceSynchronize"
    assert bursts(paraver, 63000006) == [(2, 3, 5, 7, KERNEL)]
    assert bursts(paraver, 63000001) == [(2, 3, 7, 7.5, "Copy")]
    assert paraver.named(63000004) == [(7 * TICKS, 4096)]


def test_folded_stacks_keep_waiting_from_computation(hybrid):
    export("folded", hybrid, "rank0", *RUN, "--ranks", 0)
    assert in_seconds(folded("rank0")) == pytest.approx({
        "[compute]": 2, "[idle]": 13.2, SOLVE: 4.5, f"{SOLVE};{TASK}": 0.5,
        f"{SOLVE};{BARRIER};[OpenMP waiting]": 2, f"{SOLVE};{CRITICAL};[lock waiting]": 1,
        "[totalled]": 4, "[totalled];[OpenMP waiting]": 2.8, "main;MPI_Allreduce": 2,
        "listen;MPI_Recv": 8})
    export("folded", hybrid, "rank1", "--from", 6, "--to", 7.25, "--ranks", 1)
    assert in_seconds(folded("rank1")) == {
        "cudaDeviceSynchronize;[device waiting]": 1.25, "[idle]": 1.25, f"[device];{KERNEL}": 1,
        "[device];copy device to host": 0.25}


@pytest.mark.parametrize("foreign", [False, True])
def test_folded_stacks_nest_regions_within_constructs(foreign):
    trace = DeviceTrace(1, style="Score-P 8" if foreign else "ours")
    trace[0].init(0, 1)
    with Team(trace, 0, 1).parallel(1, 9, "solve.c:31") as (member,):
        member.thread.enter(2, "outer")
        with member.inside("task", 3, 7, "solve.c:40"):
            member.thread.enter(4, "inner")
            member.thread.leave(6, "inner")
        member.thread.leave(8, "outer")
    trace[0].finalize(9, 10)
    export("folded", trace.write(), "run", *RUN)
    assert in_seconds(folded("run")) == {
        SOLVE: 2, f"{SOLVE};outer": 2, f"{SOLVE};outer;{TASK}": 2, f"{SOLVE};outer;{TASK};inner": 2}


def test_a_window_cuts_waits_and_totals(hybrid):
    window = "--from", 3.25, "--to", 5, "--ranks", 0
    export("perfetto", hybrid, "run.json", *window)
    export("paraver", hybrid, "run", *window)
    perfetto, paraver = Perfetto("run.json"), Paraver("run.prv")
    assert perfetto_states(perfetto)[0, 2] == pytest.approx(
        {"work": 0.9, "waiting": 0.65, "idle": 0.2})
    assert paraver_states(paraver)[0, 2] == pytest.approx(
        {RUNNING: 0.9, SYNCHRONIZATION: 0.65, IDLE: 0.2})
    assert bursts(paraver, 60000007) == [(1, 3, 0, 0.25, "Lock")]
    assert bursts(paraver, 60000001) == [(1, 1, 0, 0.75, "REGION (open)")]
    assert_nested(perfetto)


@pytest.mark.parametrize("foreign", [False, True])
def test_calls_and_regions_within_tasks_and_nested_teams(foreign):
    trace = Trace(1, foreign=foreign)
    outer = Team(trace, 0, 2)
    inner = Team(trace, 0, threads=[outer.threads[1], trace.thread(0)])
    trace[0].init(0, 1)
    with outer.parallel(1, 9, "a.c:1", starts=[1, 2]) as (primary, _):
        with primary.inside("taskwait", 2, 8, "a.c:3"), primary.inside("task", 3, 7, "a.c:2"):
            primary.thread.enter(4, "marked")
            primary.thread.call("MPI_Wtime", 5, 6)
            primary.thread.leave(6, "marked")
        with inner.parallel(3, 5, "a.c:4"):
            pass
    trace[0].finalize(9, 10)
    trace = trace.write()
    export("perfetto", trace, "run.json", *RUN)
    export("paraver", trace, "run", *RUN)
    perfetto, paraver = Perfetto("run.json"), Paraver("run.prv")
    assert_nested(perfetto)
    assert perfetto_states(perfetto)[0, 0] == {"work": 5, "waiting": 2, "mpi": 1}
    assert paraver_states(paraver)[0, 1] == {FORK_JOIN: 1, RUNNING: 7}
    assert [burst[1:4] for burst in bursts(paraver, 60000001)] == [(1, 0, 8), (2, 2, 4)]
    assert [burst[1:4] for burst in bursts(paraver, 60000023)] == [(1, 2, 6)]
    assert [burst[1:4] for burst in bursts(paraver, 60000022)] == [(1, 1, 2), (1, 6, 7)]


def test_a_stream_is_not_idle_where_its_records_are_lost():
    trace = DeviceTrace(1)
    stream = trace.stream(0)
    trace[0].init(0, 1)
    stream.kernel(1, 2)
    stream.lose(3, 6)
    trace[0].finalize(9, 10)
    trace = trace.write()
    export("paraver", trace, "run")
    export("perfetto", trace, "run.json")
    assert paraver_states(Paraver("run.prv"))[0, 1] == {IDLE: 6, RUNNING: 1, TRACING_OFF: 3}
    assert perfetto_states(Perfetto("run.json"))[0, 1] == {"kernel": 1, "pause": 3}


def test_a_construct_of_openacc_on_the_host_is_no_kernel():
    trace = DeviceTrace(1, style="Score-P 7")
    name = "acc_compute@pack.f90:63"
    construct = trace.device_region(name, otf2.REGION_ROLE_FUNCTION, otf2.PARADIGM_OPENACC)
    trace[0].init(0, 1)
    trace[0].record(1, "Enter", construct)
    trace.stream(0).kernel(2, 3)
    trace[0].record(5, "Leave", construct)
    trace[0].finalize(9, 10)
    trace = trace.write()
    export("paraver", trace, "run")
    assert bursts(Paraver("run.prv"), 63000006) == [(1, 2, 2, 3, "kernel")]
    regions = product.report(trace)["regions"]
    assert [(row["name"], row["seconds"]) for row in regions] == [(name, 4)]


def test_sources_of_metrics_do_not_run():
    export("paraver", product.shared_trace("fastotf2-mi300-nompi"), "run")
    paraver = Paraver("run.prv")
    running = [paraver.rows["THREAD"][thread] for (_, thread), own
               in sorted(paraver_states(paraver).items()) if RUNNING in own]
    assert running == ["rank 0", "rank 0 GPU 0, HIP[0:0]", "rank 0 GPU 1, HIP[1:0]"]


@pytest.mark.parametrize("compiler", [(), ("-cc=clang",)], ids=["gcc", "llvm"])
def test_a_real_run_has_the_reports_threads(compiler):
    mpi = mpis.get("mpich")
    program = mpi.compile("tests/report/programs/threads.c", "-fopenmp", *compiler)
    anchor = mpi.trace(1, program, "critical", "tasks", "nested",
                       env={"OMP_NUM_THREADS": 4, "OMP_WAIT_POLICY": "passive"}).anchor
    barriers = [call["start"] for call in product.report(anchor, "--section", "calls")["calls"]
                if call["function"] == "MPI_Barrier"]
    window = "--from", barriers[0], "--to", barriers[-1]
    for form, output in (("perfetto", "run.json"), ("paraver", "run"), ("folded", "stacks")):
        export(form, anchor, output, *window)
    perfetto, states = Perfetto("run.json"), paraver_states(Paraver("run.prv"))
    assert_nested(perfetto)
    slices = perfetto_states(perfetto)
    threads = [row for row in product.report(anchor, *window)["threads"] if row["counted"]]
    assert len(threads) >= 4 and sum(row["lock_wait_seconds"] for row in threads) > 0
    for row in threads:
        own, named = states.get((0, row["thread"]), {}), slices.get((0, row["thread"]), {})
        expected = pytest.approx([row["useful_seconds"], row["openmp_wait_seconds"],
                                  row["idle_seconds"]], abs=1e-5)
        assert [named.get(state, 0) for state in ("work", "waiting", "idle")] == expected
        assert [own.get(RUNNING, 0), own.get(SYNCHRONIZATION, 0),
                own.get(IDLE, 0) + own.get(FORK_JOIN, 0)] == expected
    computing = sum(weight for stack, weight in folded("stacks").items()
                    if not re.search(r"waiting\]$|^\[idle\]$|MPI_", stack))
    assert computing / TICKS == pytest.approx(sum(row["useful_seconds"] for row in threads),
                                              abs=1e-4)
