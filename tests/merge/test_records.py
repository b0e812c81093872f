"""Every kind of record becomes what docs/otf2.md says."""
import re

import pytest

from harness import checks
from harness.journals import (ALLGATHER, ANY, BARRIER, BOOT, CALLS, CODE_ROLE, CREATE_HANDLE,
                              DESTROY_HANDLE, LOOP_ROLE, MONITOR, OPENMP, PARALLEL_ROLE, SAMPLES,
                              USER, WORLD, Run, varints)
from harness.printed import attributes, last_id, merged

INIT = 6  # events of MPI_Init, and of MPI_Finalize


def body(trace, location):
    return trace.of(location)[INIT:-INIT]


def kinds(trace, location):
    return [event.kind for event in body(trace, location)]


@pytest.mark.parametrize("block_size", [1, 60000])
def test_records_get_their_calls_times_wherever_blocks_end(block_size):
    run = Run(2, block_size=block_size)
    first, second = run.init()
    first.calls.send(2000, 2100, 1, size=2 ** 33, tag=7)
    second.calls.recv(1500, 2200, 0, size=2 ** 33, tag=7)
    run.finalize(5000)
    trace = merged(run)
    assert [(event.kind, event.time - BOOT) for event in body(trace, 0) + body(trace, 1)] == [
        ("ENTER", 2000), ("MPI_SEND", 2000), ("LEAVE", 2100),
        ("ENTER", 1500), ("MPI_RECV", 2200), ("LEAVE", 2200)]
    assert checks.matrix(checks.audit(trace.anchor)) == {(0, 1): (1, 2 ** 33)}
    assert (trace.job["complete"], trace.ranks[1]["end"], trace.stderr) == ("true", "finalized", "")


@pytest.mark.parametrize("block_size", [1, 60000])
def test_a_failed_call_loses_its_opening_records_but_not_its_callbacks(block_size):
    run = Run(1, block_size=block_size)
    calls = run.init()[0].calls
    calls.enter("MPI_Isend", 2000)
    request = calls.put("isend", WORLD, 0, 0, 8)
    calls.barrier(2100, 2200)
    calls.put("failed")
    calls.done("cancelled", request)
    calls.leave(2300)
    run.finalize(5000)
    trace = merged(run)
    assert kinds(trace, 0) == ["ENTER", "ENTER", "MPI_COLLECTIVE_BEGIN", "MPI_COLLECTIVE_END",
                               "LEAVE", "LEAVE"]
    assert trace.job["complete"] == "true"


def test_ranks_number_their_functions_and_communicators_differently():
    run = Run(3)
    ranks = run.init()
    ranks[2].function("MPI_Comm_rank")
    ranks[2].comm(2, 11, [2])
    for rank, number in ((ranks[0], 2), (ranks[2], 3)):
        rank.comm(number, 22, [2, 0])
        rank.define("comm_name", number, data=b"first")
        rank.define("comm_name", number, data=b"rows")
        rank.define("cartesian", number, data=varints([2, 1, 1, 0]))
    ranks[0].calls.send(2000, 2100, 0, comm=2)
    ranks[2].calls.recv(2000, 2200, 1, comm=3)
    for rank, (own, remote) in zip(ranks, [([0], [1, 2]), ([1, 2], [0]), ([1, 2], [0])]):
        rank.comm(9, 33, own, remote)
    ranks[0].calls.send(3000, 3100, 0, size=5, comm=9)
    ranks[1].calls.recv(3000, 3200, 0, size=5, comm=9)
    run.finalize(5000)
    trace = merged(run)
    totals = checks.audit(trace.anchor)
    assert checks.matrix(totals) == {(0, 2): (1, 8), (0, 1): (1, 5)}
    assert checks.calls(totals) == {"MPI_Init": 3, "MPI_Finalize": 3, "MPI_Send": 2, "MPI_Recv": 2}
    assert '"rows"' in trace.of(2, "MPI_RECV")[0].text
    assert [len(trace.defined(kind)) for kind in ("COMM", "INTER_COMM", "CART_COORDINATE")] == [
        4, 1, 2]


def test_threads_follow_the_ranks_and_complete_each_others_requests():
    run = Run(2)
    first, second = run.init()
    request = first.stream(CALLS, 5).call("MPI_Irecv", 2000, 2100, ("irecv", WORLD, ANY, ANY))
    second.stream(CALLS, 1).send(2000, 2100, 0)
    first.calls.call("MPI_Wait", 2200, 2300, ("irecv_done", request, WORLD, 1, 0, 8))
    run.finalize(5000)
    trace = merged(run)
    assert checks.matrix(checks.audit(trace.anchor)) == {(1, 0): (1, 8)}
    assert (trace.kinds(2)[1], trace.kinds(3)[1]) == ("MPI_IRECV_REQUEST", "MPI_SEND")


def test_polls_neighbours_and_flushes():
    run = Run(2)
    for rank in run.init():
        rank.define("neighbours", WORLD, data=varints([1 - rank.number]))
        rank.calls.call("MPI_Test", 2000, 2900, ("polls", 10 ** 7))
        rank.calls.flush(3000, 3400)
        collective = (ALLGATHER + 256, WORLD, ANY, 8, 8)
        rank.calls.call("MPI_Neighbor_allgather", 3500, 3600, ("collective", *collective))
        request = rank.calls.call("MPI_Start", 3700, 3800, ("icollective", *collective))
        rank.calls.call("MPI_Wait", 3900, 4000, ("icollective_done", request, *collective))
    run.finalize(5000)
    trace = merged(run)
    checks.audit(trace.anchor)
    events = body(trace, 1)
    assert attributes(events[1]) == {"calls": 10 ** 7}
    assert events[2][::2] == ("BUFFER_FLUSH", BOOT + 3000) and str(BOOT + 3400) in events[2].text
    for end in events[5], events[-2]:
        assert "Operation: ALLGATHER," in end.text
        group = trace.defined("GROUP")[attributes(end)["sources"]]
        assert "Type: LOCATIONS" in group and group.endswith('1 Member: "Master thread" <0>')


def test_windows_and_files():
    run = Run(2)
    for rank in run.init():
        call = rank.calls.call
        rank.define("window", 0, 5, WORLD)
        rank.define("file", 0, 6, WORLD, data=b"/data/out")
        call("MPI_Win_create", 2000, 2010, ("rma_collective", CREATE_HANDLE, 0, 1, WORLD))
        call("MPI_Put", 2100, 2110, ("rma_put", 0, 1, 8, 0), ("rma_put", 0, 1, 8, 0))
        call("MPI_Win_fence", 2200, 2210, ("rma_collective", BARRIER, 0, 3, WORLD),
             ("rma_complete", 0, ANY, 0))
        request = call("MPI_Rget", 2300, 2310, ("rma_lock", 0, ANY, 1), ("rma_get", 0, 0, 8, 1),
                       ("rma_atomic", 0, 1, 8, 0, 8, 3))
        call("MPI_Wait", 2400, 2410, ("rma_done", request, 0), ("rma_unlock", 0, ANY),
             ("rma_sync", 0), ("rma_group_sync", 0, 1, rank.group([1])))
        call("MPI_Win_free", 2500, 2510, ("rma_collective", DESTROY_HANDLE, 0, 1, WORLD))
        call("MPI_File_open", 2600, 2610, ("io_open", 0, 2, 1, 0), ("io_seek", 0, -4, 2, 96))
        request = call("MPI_File_iwrite", 2700, 2710, ("io_begin", 0, 1, 1, 100))
        call("MPI_Wait", 2800, 2810, ("io_done", request, 0, 60), ("io_close", 0, 1))
    run.finalize(5000)
    trace = merged(run)
    checks.audit(trace.anchor)
    assert [kind for kind in kinds(trace, 1) if kind not in ("ENTER", "LEAVE")] == """
        RMA_COLLECTIVE_BEGIN RMA_WIN_CREATE RMA_COLLECTIVE_END RMA_PUT RMA_PUT
        RMA_COLLECTIVE_BEGIN RMA_OP_COMPLETE_NON_BLOCKING RMA_COLLECTIVE_END
        RMA_REQUEST_LOCK RMA_GET RMA_ATOMIC RMA_OP_COMPLETE_NON_BLOCKING
        RMA_OP_COMPLETE_NON_BLOCKING RMA_OP_COMPLETE_REMOTE RMA_RELEASE_LOCK RMA_SYNC RMA_GROUP_SYNC
        RMA_COLLECTIVE_BEGIN RMA_WIN_DESTROY RMA_COLLECTIVE_END IO_CREATE_HANDLE IO_SEEK
        IO_OPERATION_BEGIN IO_OPERATION_ISSUED IO_OPERATION_COMPLETE IO_DELETE_FILE
        IO_DESTROY_HANDLE""".split()
    opened, completed = ([event.text.split()[-1] for event in trace.of(1, *names)] for names in (
        ("RMA_PUT", "RMA_GET", "RMA_ATOMIC"), ("RMA_OP_COMPLETE_NON_BLOCKING",)))
    assert opened[0] == opened[1] and opened[1:] == completed and len(set(completed)) == 3
    assert len(trace.defined("RMA_WIN")) == len(trace.defined("IO_HANDLE")) == 1


@pytest.mark.parametrize("version", [1, 2])
def test_a_region_has_the_paradigm_and_role_that_its_journal_gives(version):
    # A definition's fields after its number, and what OTF2 then calls its role and paradigm.
    regions = [((0,), "CODE USER"), ((1,), "LOOP USER"),
               ((0, USER, CODE_ROLE), "CODE USER"), ((1, USER, LOOP_ROLE), "LOOP USER"),
               ((0, OPENMP, LOOP_ROLE), "LOOP OPENMP"),
               ((0, OPENMP, PARALLEL_ROLE), "PARALLEL OPENMP")]
    run = Run(1, version=version)
    rank, = run.init()
    for number, (fields, _) in enumerate(regions):
        rank.define("region", number, *fields, data=b"solve")
        rank.calls.put("region_enter", number, time=2000 + 100 * number)
        rank.calls.leave(2050 + 100 * number)
    run.finalize(5000)
    trace = merged(run)
    checks.audit(trace.anchor)
    defined = {line.split()[1]: " ".join(re.search(r"Role: (\w+), Paradigm: (\w+)", line).groups())
               for line in trace.defined("REGION") if '"solve"' in line}
    assert len(defined) == 4
    assert [defined[last_id(event.text)] for event in body(trace, 0) if event.kind == "ENTER"] == [
        expected for _, expected in regions]


def test_regions_counters_and_samples_share_a_location_and_resources_have_their_own():
    run = Run(1)
    rank, = run.init()
    calls, samples, monitor = rank.calls, rank.stream(SAMPLES), rank.stream(MONITOR)
    rank.define("region", 0, 1, data=b"step")
    rank.define("metric", 0, 0, 0, 0, data=b"faults\0#\0Page faults")
    rank.define("metric", 1, 0, 17, 1, data=b"rss\0bytes\0Resident memory")
    rank.define("throttled", 0x5000, 3)
    rank.define("throttled", 0x5000, 9)
    rank.define("throttled", 0, 4, 1)
    rank.define("throttled", 0, 7, 1)
    rank.define("throttled", 99, 5, 1)  # of a region whose definition is lost
    rank.define("property", 1, data=b"sample_period_ns\0001000000")
    rank.define("property", 0, data=b"cpus\0000-3")
    calls.put("region_enter", 0, time=2000)
    calls.put("function_enter", 0x5000, time=2100)
    calls.put("reading", 0, data=varints([10]))
    calls.enter("MPI_Wait", 2300)
    calls.put("reading", 0, data=varints([12]))
    for time in 2600, 2700, 2800:
        calls.leave(time)
    for time in 2200, 2400:
        samples.put("frame", 0x7001)
        samples.put("sample", 0x6000, time=time)
    monitor.put("reading", 1, data=varints([4096]))
    rank.heartbeat(2500)
    run.finalize(5000)
    trace = merged(run)
    checks.audit(trace.anchor)
    events = body(trace, 0)
    assert [(event.kind.split("_")[-1], event.time - BOOT) for event in events] == [
        ("ENTER", 2000), ("ENTER", 2100), ("STRING", 2200), ("METRIC", 2300), ("ENTER", 2300),
        ("STRING", 2400), ("METRIC", 2600), ("LEAVE", 2600), ("LEAVE", 2700), ("LEAVE", 2800)]
    assert "12" in events[6].text
    assert '"mpitrace::sample"' in events[2].text and attributes(events[2]) == {"site": 1}
    reading, = trace.of(1)
    assert (reading.kind, reading.time - BOOT) == ("METRIC", 2500) and "4096" in reading.text
    assert ["Type: METRIC" in line for line in trace.defined("LOCATION")] == [False, True]
    assert trace.path("1") == [("0x6000", None, None), ("0x7000", None, None)]
    assert "Period: 1000000" in trace.defined("INTERRUPT_GENERATOR")[0]
    assert ["ASYNCHRONOUS" in line for line in trace.defined("METRIC_CLASS")] == [False, True]
    function, = (line for line in trace.defined("REGION") if "COMPILER" in line)
    region, = (line for line in trace.defined("REGION") if '"step"' in line)
    assert {name: value for name, value in trace.ranks[0].items() if "unrecorded_" in name} == {
        f"unrecorded_calls::{function.split()[1]}": "9",
        f"unrecorded_calls::{region.split()[1]}": "7"}
    assert trace.ranks[0]["cpus"] == "0-3"


def test_unknown_records_and_further_fields_are_skipped():
    run = Run(1)
    calls = run.init()[0].calls
    calls.enter("MPI_Send", 2000)
    calls.records += b"\0" + bytes([63, 3]) + b"\x05\x02ab"
    calls.literals[None] = 0
    calls.put("send", WORLD, 0, 0, 8, *range(10))
    calls.leave(2100)
    run.finalize(5000)
    trace = merged(run)
    assert (kinds(trace, 0), trace.job["complete"]) == (["ENTER", "MPI_SEND", "LEAVE"], "true")
