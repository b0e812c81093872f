"""Kernels, copies, the devices' efficiencies, and the verdict on a run that has a GPU."""
import random
from pathlib import Path

import otf2
import pytest
from pytest import approx

from analysis.figures import column, pick
from harness import product
from harness.synthetic_devices import DeviceTrace

FACTORS = "device", "load_balance", "communication", "orchestration"


def efficiencies(report):
    return [report["device_efficiency"][name] for name in FACTORS]


def run_of(fill, ranks=2, seconds=10, **options):
    """The run lasts from 1 s to 1 s + `seconds`."""
    trace = DeviceTrace(ranks, **options)
    for rank in range(ranks):
        trace[rank].init(0, 1)
    fill(trace)
    for rank in range(ranks):
        trace[rank].finalize(1 + seconds, 2 + seconds)
    return trace.write()


def prose(anchor, *options):
    return " ".join(product.run(product.tool("report"), *options, anchor).stdout.split())


def two_devices(trace):
    first, second, other = trace.stream(0, 0), trace.stream(0, 0), trace.stream(1, 1)
    first.copy(1, 3, 1000)
    first.kernel(3, 6, "big")
    first.copy(6, 7, 10, to_host=True)
    second.kernel(5, 7, "small")  # beside the other kernel, and then beside the copy
    other.kernel(2, 4, "big")
    trace.wait(trace[0], 3, 7)
    trace.wait(trace[1], 2, 4)


@pytest.mark.parametrize("style", ["ours", "Score-P 8", "Score-P 7"])
def test_what_runs_at_once_counts_once(style):
    report = product.report(run_of(two_devices, style=style))
    assert pick(report["devices"], "name", "kernel_seconds", "copy_seconds", "idle_seconds") == [
        ("GPU 0", 4, 2, 4), ("GPU 1", 2, 0, 8)]
    assert set(column(report["devices"], "model")) == {None if style == "Score-P 7" else "Model X"}
    assert efficiencies(report) == approx([0.3, 3 / 4, 4 / 6, 0.6])
    assert sorted(pick(report["kernels"], "kind", "seconds", "count", "bytes"), key=str) == [
        ("copy", 1, 1, 10), ("copy", 2, 1, 1000), ("kernel", 2, 1, None), ("kernel", 5, 2, None)]
    assert pick(report["device_waits"], "function", "seconds", "most_rank") == [
        ("cudaDeviceSynchronize", 6, 0)]
    assert "big" not in column(report["regions"], "name")
    assert column(report["ranks"], "compute_seconds") == [10, 10]


def test_a_window_cuts_kernels_and_has_the_bytes_of_copies_that_start_in_it():
    report = product.report(run_of(two_devices), "--from", "4", "--to", "6.5")
    assert pick(report["devices"], "kernel_seconds", "copy_seconds") == [(2.5, 0), (0, 0)]
    copies = [row for row in report["kernels"] if row["kind"] == "copy"]
    assert pick(copies, "bytes", "seconds") == [(10, 0.5)]


def test_score_p_s_idle_regions_and_calls_that_do_not_wait_count_for_nothing():
    def fill(trace):
        stream = trace.stream(0)
        stream.visit(1, 5, "COMPUTE IDLE", otf2.RegionRole.ARTIFICIAL)
        stream.kernel(5, 6)
        trace.wait(trace[0], 1, 2, "cudaMemcpyAsync")
        trace.wait(trace[0], 2, 3, "cudaLaunchKernel")
        trace.wait(trace[0], 3, 6, "cudaMemcpy")
    report = product.report(run_of(fill, style="Score-P 8"))
    assert pick(report["devices"], "kernel_seconds", "copy_seconds") == [(1, 0)]
    assert pick(report["device_waits"], "function", "seconds") == [("cudaMemcpy", 3)]


def test_waits_are_by_the_user_s_line_and_those_of_mpi_itself_are_mpi():
    def fill(trace):
        trace.stream(0).kernel(1, 9)
        for begin, caller in ((1, "main@a.c:5"), (3, "main@a.c:6")):
            trace.wait(trace[0], begin, begin + 1, site=f"{caller} > solve@solve.cu:41 > "
                       "cudaDeviceSynchronize@/usr/local/cuda/lib64/libcudart.so.12+0x10")
        trace[0].enter(6, "MPI_Wtick")
        trace.wait(trace[0], 7, 8)
        trace[0].leave(9, "MPI_Wtick")
    report = product.report(run_of(fill))
    assert pick(report["device_waits"], "file", "line", "calls", "seconds") == [
        ("solve.cu", 41, 2, 2)]


def shared_devices(seed):
    """Five ranks on two devices. Returns the anchor, and each device's seconds in kernels."""
    chance, busy = random.Random(seed), [set(), set()]

    def fill(trace):
        for rank in [*range(5), 4, 0]:
            stream, now = trace.stream(rank, rank % 2), 1
            while (now := now + chance.randrange(30)) < 90:
                begin, now = now, now + chance.randrange(1, 9)
                stream.kernel(begin, now, chance.choice("abc"))
                busy[rank % 2].update(range(begin, now))
    return run_of(fill, ranks=5, seconds=100), [len(seconds) for seconds in busy]


@pytest.mark.parametrize("seed", range(3))
def test_ranks_that_share_a_device(seed):
    anchor, seconds = shared_devices(seed)
    report = product.report(anchor, "--threads", "3")
    assert pick(report["devices"], "kernel_seconds", "ranks") == list(zip(seconds, (3, 2)))
    assert report == product.report(anchor, "--threads", "1")


@pytest.mark.only_once
def test_a_team_gives_the_same(mpi):
    anchor, _ = shared_devices(7)
    command = product.tool("report"), "--format", "json", anchor
    assert mpi.run(3, *command, "--parallel").stdout == product.run(*command).stdout


@pytest.mark.parametrize("kernels, copies, said", [
    ((9, 9), 0, "The run is healthy"), ((2, 2), 0, "waiting for the host"),
    ((2, 2), 7, "Copies take"), ((9, 1), 0, "far more to do")])
def test_a_run_is_healthy_only_if_its_devices_are_busy(kernels, copies, said):
    def fill(trace):
        for rank, seconds in enumerate(kernels):
            stream = trace.stream(rank, rank)
            stream.kernel(1, 1 + seconds)
            stream.copy(1 + seconds, 1 + seconds + copies, 8)
    text = prose(run_of(fill))
    assert said in text and ("is healthy" in text) == ("healthy" in said)
    assert "outside MPI includes waiting for the device" in text


@pytest.mark.parametrize("end", [None, 10.5])
def test_devices_that_lack_records_have_no_efficiencies(end):
    def fill(trace):
        stream = trace.stream(0)
        stream.kernel(1, 9.5)
        stream.lose(9.5, end)
    anchor = run_of(fill)
    report = product.report(anchor)
    assert efficiencies(report) == [None] * 4
    assert pick(report["devices"], "kernel_seconds", "idle_seconds") == [(8.5, None)]
    assert column(report["ranks"], "unrecorded_seconds") == [0, 0]
    assert "lost" in report["warnings"][0] and "healthy" not in prose(anchor)


def test_streams_without_any_kernel_are_not_called_idle():
    """Score-P gives OpenACC's constructs, which are on the host, the role of older kernels."""
    def fill(trace):
        trace.stream(0).copy(2, 3, 8)
        construct = trace.device_region("acc_compute@a.f90:5", otf2.RegionRole.FUNCTION,
                                        otf2.Paradigm.OPENACC)
        trace[0].record(3, "Enter", construct)
        trace[0].record(9, "Leave", construct)
    report = product.report(run_of(fill, style="Score-P 7"))
    assert efficiencies(report) == [None] * 4
    assert "No kernel was recorded" in report["warnings"][0]
    assert pick(report["regions"], "name") == [("acc_compute@a.f90:5",)]


def test_a_loaded_runtime_alone_keeps_a_run_from_being_called_healthy():
    text = prose(run_of(lambda trace: trace.property("gpu_runtime", "HIP", 1)))
    assert "may be waiting for a GPU" in text and "healthy" not in text
    assert "Some ranks have a GPU runtime loaded" in text


def test_a_stream_that_was_long_idle_loses_nothing_before_its_rank_s_last_record():
    def fill(trace):
        for end in (2, 10.9):
            stream = trace.stream(0)
            stream.kernel(1, end)
            stream.lose(end)
    assert efficiencies(product.report(run_of(fill)))[0] == approx(0.99)


def test_the_mi300_trace():
    anchor = product.shared_trace("fastotf2-mi300-nompi")
    with otf2.reader.open(str(anchor / "traces.otf2")) as trace:
        ticks, times = trace.timer_resolution, {}
        for location, event in trace.events:
            if hasattr(event, "region") and "HIP[" in location.name:
                times.setdefault(event.region.name, []).append(event.time)
    kernels = {name: (end - begin) / ticks for name, (begin, end) in times.items()}
    report = product.report(anchor)
    assert dict(pick(report["kernels"], "name", "seconds")) == approx(kernels)
    assert column(report["devices"], "model") == ["AMD Instinct MI300A"] * 2
    assert efficiencies(report)[0] == approx(sum(kernels.values()) / 2 / report["run"]["seconds"])


@pytest.mark.only_once
@pytest.mark.parametrize("library, runtime", [
    ("libamdhip64.so.6", "HIP"), ("libcudart-d0da41ae.so.11.0", "CUDA"), ("libcudata.so", None)])
def test_a_gpu_runtime_that_a_rank_loads_is_noticed(any_mpi, library, runtime):
    Path("empty.c").write_text("int nothing;\n")
    product.run("cc", "-shared", "-fPIC", "empty.c", "-o", library)
    run = any_mpi.trace(1, any_mpi.compile("tests/analysis/loads_library.c"), f"./{library}")
    assert product.report(run.anchor)["device_efficiency"]["runtime"] == runtime
    assert ("includes any waiting for the device" in prose(run.anchor)) == bool(runtime)
