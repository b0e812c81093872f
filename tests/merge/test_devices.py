"""Lanes of kernels and copies, from journals to OTF2."""
import otf2
import pytest

from harness import checks, devices, product
from harness.journals import BOOT, DEVICE, STOPPED, Clock, Run
from harness.printed import merged

CUDA, FUNCTION, DATA_TRANSFER = (each.value for each in (
    otf2.Paradigm.CUDA, otf2.RegionRole.FUNCTION, otf2.RegionRole.DATA_TRANSFER))
KERNEL, COPY = 0, 1
OFF, ON = otf2.MeasurementMode.OFF, otf2.MeasurementMode.ON


def start(size, **options):
    run = Run(size, version=3, **options)
    for rank in run.init():
        rank.define("region", KERNEL, 0, CUDA, FUNCTION, data=b"_Z4axpyIfEvPT_")
        rank.define("region", COPY, 0, CUDA, DATA_TRANSFER, data=b"copy host to device")
    return run


def work(rank, begin, end, size=None, lane=0, device=0, stream=7, place=0, about=b"GPU-a\0H100"):
    """Returns the lane."""
    records = rank.stream(DEVICE, lane)
    if not records.records:
        records.put("device_stream", device, stream + 1, place, data=about)
    records.put("device_work", *([KERNEL] if size is None else [COPY, 1, size]), time=begin)
    records.leave(end)
    return records


def read(run, partial=False):
    trace = merged(run)
    checks.audit(trace.anchor, partial=partial)
    return trace, devices.read(trace.anchor)


def spans(rank):
    return [(each.start - BOOT, each.end - BOOT) for each in rank.work]


def four_ranks():
    """Two on each host, whose clocks differ. Only those of the first share their device."""
    run = start(4, clocks=[Clock(f"node{rank // 2}", offset=rank // 2 * 10 ** 7)
                           for rank in range(4)])
    for rank, uuid in zip(run.ranks, [b"GPU-a", b"GPU-a", b"GPU-b", b"GPU-c"]):
        how = {"device": rank.number % 2, "about": uuid + b"\0H100"}
        work(rank, 2000, 3000 + rank.number, **how)
        work(rank, 4000, 4000, size=0, **how)
        work(rank, 2500, 5000, size=2 ** 40, lane=1, place=1, **how)
        work(rank, 6000, 7000, lane=2, stream=-1, **how)
    run.finalize(10000)
    return run


def test_lanes_become_streams_of_devices():
    _, ranks = read(four_ranks())
    for number, rank in enumerate(ranks):
        assert spans(rank) == [(2000, 3000 + number), (2500, 5000), (4000, 4000), (6000, 7000)]
        assert [(each.name, each.lane, each.bytes) for each in rank.work] == [
            ("axpy<float>", "Stream 7", None), ("copy host to device", "Stream 7 (2)", 2 ** 40),
            ("copy host to device", "Stream 7", 0), ("axpy<float>", "Other streams", None)]
        assert not rank.losses
    nodes = [rank.work[0].node for rank in ranks]
    assert [(node.parent.name, node.name) for node in nodes] == [
        ("node0", "0"), ("node0", "0"), ("node1", "0"), ("node1", "1")]
    assert nodes[0] is nodes[1]
    assert ranks[3].work[0].device == {"UUID": "GPU-c", "Device name": "H100"}


def files_of(folder):
    return {path.name: path.read_bytes()
            for path in [folder / "trace.def", *(folder / "trace").iterdir()]}


def test_a_pack_gives_the_same_trace():
    folder = four_ranks().write()
    product.run(product.tool("merge"), "--pack", folder)
    product.run(product.tool("merge"), "-o", "unpacked", "run.pack")
    product.run(product.tool("merge"), folder)
    assert files_of(folder) == files_of(folder.with_name("unpacked"))


def test_devices_without_a_uuid_are_not_taken_for_one():
    run = start(2)
    for rank in run.ranks:
        work(rank, 2000, 3000, about=b"")
    run.finalize(10000)
    first, second = (rank.work[0] for rank in read(run)[1])
    assert first.node is not second.node and first.device == {}


@pytest.mark.parametrize("lost", [0, 1])
def test_a_lost_block_is_not_idle_time(lost):
    run = start(1)
    rank, = run.ranks
    offsets = [work(rank, time, time + 500).flush() for time in (2000, 4000, 6000)]
    run.finalize(10000)
    rank.journal[offsets[lost] + 66] ^= 1
    trace, (found,) = read(run, partial=True)
    assert spans(found) == [(time, time + 500) for time in (4000 - 2000 * lost, 6000)]
    assert [(mode, time - BOOT) for _, mode, time in found.losses] == [
        (OFF, [1000, 2500][lost]), (ON, [2500, 4500][lost]),
        (OFF, 6500)]  # the damage may also have held a later block
    assert any("lost 1 damaged block" in note for note in trace.notes)


@pytest.mark.parametrize("end", ["killed", "stopped"])
def test_a_lane_of_a_rank_that_did_not_finish_ends_in_a_loss(end):
    run = start(1)
    rank, = run.ranks
    work(rank, 2000, 3000).put("device_work", KERNEL, time=4000)  # it lacks its end
    rank.heartbeat(9000)
    if end == "stopped":
        rank.define("end", STOPPED, 0, time=9000)
    _, (found,) = read(run, partial=True)
    assert spans(found) == [(2000, 3000)] and found.losses == [("Stream 7", OFF, BOOT + 3000)]


def test_records_that_make_no_sense_are_left_out():
    run = start(1)
    rank, = run.ranks
    lane = work(rank, 2000, 3000, about=b"x" * 3000)
    lane.depth += 1
    lane.leave(3500)
    lane.put("device_work", 99, time=4000)
    lane.leave(5000)
    nameless = rank.stream(DEVICE, 1)
    nameless.put("device_work", KERNEL, time=2000)
    nameless.leave(3000)
    run.finalize(10000)
    trace, (found,) = read(run, partial=True)
    assert [each.name for each in found.work] == ["axpy<float>", "(unknown)"]
    assert any("lack a definition" in note for note in trace.notes)
