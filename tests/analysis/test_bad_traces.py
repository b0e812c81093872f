"""Damaged input, the limits, and traces that are large."""
import random
from pathlib import Path

import _otf2 as otf2
import pytest

from analysis.figures import generate
from analysis.simulation import Simulation
from harness import product
from harness.synthetic import Trace


def refusal(*command):
    result = product.run(*command, status=1)
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def limited(limit):
    return "sh", "-c", f'ulimit {limit} && exec "$@"', "sh", product.tool("report")


@pytest.mark.parametrize("name", ["trace.otf2", "trace.def", "trace/1.evt", "trace/1.def"])
def test_a_truncated_file_is_named(name):
    file = Path(generate("t", 2, 50), name)
    whole = file.read_bytes()
    for size in len(whole) // 2, len(whole) - 3, 0:
        file.write_bytes(whole[:size])
        assert name in refusal(product.tool("report"), "t/trace.otf2")


@pytest.mark.parametrize("name", ["trace.def", "trace/1.evt"])
def test_a_missing_file_is_named(name):
    Path(generate("t", 2, 5), name).unlink()
    assert f"{name}: No such file" in refusal(product.tool("report"), "t/trace.otf2")


def test_text_is_not_a_trace():
    Path("notes.otf2").write_text("hello\n" * 100)
    assert "not an OTF2" in refusal(product.tool("report"), "notes.otf2")


def test_a_window_beyond_the_trace_is_refused():
    assert "outside the trace" in refusal(product.tool("report"), "--from", 9, generate("t", 2, 5))


def test_changed_bytes_give_a_report_or_a_refusal():
    folder, chance = Simulation(0, steps=25).trace.write().parent, random.Random(1)
    files = [folder / "trace.def", *sorted(folder.glob("trace/*.evt"))[:2]]
    for _ in range(120):
        file = chance.choice(files)
        whole = file.read_bytes()
        changed = bytearray(whole)
        for _ in range(chance.choice([1, 1, 4])):
            byte = chance.choice([0, 1, 2, 255, chance.randrange(256)])
            changed[chance.randrange(len(whole))] = byte
        file.write_bytes(changed)
        # OTF2 itself leaks when it gives up on a record.
        lenient = {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0:allocator_may_return_null=1"}
        result = product.run(product.tool("report"), "--format", "json", folder, status=None,
                             env=lenient)
        assert result.returncode in (0, 1), result.stderr
        file.write_bytes(whole)


FUNCTIONS = ["MPI_Init", "MPI_Finalize", "MPI_Test", "MPI_Iprobe", "MPI_Probe", "MPI_Recv",
             "MPI_Ssend", "MPI_Wait", "MPI_Win_post", "MPI_Win_wait", "MPI_Neighbor_alltoall", "f"]


def add_senseless_record(chance, trace, thread, time):
    peer, comm, request, name = (*(chance.randrange(3) for _ in range(3)), chance.choice(FUNCTIONS))
    collective = otf2.CollectiveOp(chance.choice([0, 1, 11, 12, 14, 17])), comm, peer, 8, 8
    records = [
        ("MpiSend", peer, comm, 0, 99999), ("MpiRecv", peer, comm, 0, 8),
        ("MpiIsend", peer, comm, 0, 8, request), ("MpiIrecv", peer, comm, 0, 8, request),
        ("MpiIsendComplete", request), ("MpiIrecvRequest", request), ("MpiRequestTest", request),
        ("MpiRequestCancelled", request), ("NonBlockingCollectiveRequest", request),
        ("MpiCollectiveEnd", *collective), ("NonBlockingCollectiveComplete", *collective, request),
        ("RmaGroupSync", otf2.RMA_SYNC_LEVEL_PROCESS, 0, trace.group([peer])),
        ("RmaPut", 0, peer, 8, 0), ("IoOperationComplete", trace.file("f"), 8, request),
        ("IoOperationBegin", trace.file("f"), otf2.IO_OPERATION_MODE_READ,
         otf2.IO_OPERATION_FLAG_NONE, 8, request), ("MeasurementOnOff", 1 + request % 2)]
    stuck = {"unfinished": 1, "comm": comm, "source": peer}
    marks = chance.choice([{}] * 6 + [{"calls": 3}, stuck])
    chance.choice([
        lambda: thread.enter(time, name), lambda: thread.leave(time, name, **marks),
        lambda: thread.record(time, *chance.choice(records)),
        *[lambda: thread.call(name, time, time + 1, chance.sample(records, 1),
                              chance.sample(records, 2), **marks)] * 4])()


@pytest.mark.parametrize("seed", range(10))
def test_records_in_a_senseless_order_keep_the_invariants(seed):
    chance, trace = random.Random(seed), Trace(3)
    trace.comm([2], remote=[0, 1])
    trace.window()
    trace.thread(1)
    for thread in trace.threads:
        for time in sorted(chance.sample(range(1, 80), 60)):
            add_senseless_record(chance, trace, thread, time)
    anchor = trace.write()
    for window in (), ("--from", chance.randrange(5, 40), "--to", chance.randrange(40, 70)):
        report = product.report(anchor, *window)
        seconds = report["run"]["seconds"]
        assert report["critical_path"]["seconds"] == seconds
        for rank in report["ranks"]:
            assert rank["wait_seconds"] <= rank["mpi_seconds"] <= seconds - rank["compute_seconds"]


def test_nesting_has_a_limit():
    trace = Trace(1)
    for _ in range(65537):
        trace[0].enter(1, "recursion")
    assert "65536 deep" in refusal(product.tool("report"), trace.write())


@pytest.mark.only_once
def test_16384_ranks_need_few_open_files():
    result = product.run(*limited("-n 256"), "--format", "csv", "--section", "matrix",
                         generate("t", 16384, 1))
    assert len(result.stdout.splitlines()) == 1 + 2 * 16384
