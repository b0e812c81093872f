"""Runs that ended badly, and journals that are damaged or missing."""
import fcntl
import random
import re
import struct
import time

import pytest

from harness import checks, product
from harness.journals import (ABORTED, ALLREDUCE, ANY, BCAST, BOOT, EPOCH, EXITED, HEADER_SIZE,
                              STOPPED, WORLD, Clock, Run)
from harness.printed import Trace, attributes, merge, merged
from harness.random_runs import Program


def sizes(trace, location, *kinds):
    return [int(re.search(r"Length: (\d+)", event.text).group(1))
            for event in trace.of(location, *kinds)]


def test_unfinished_calls_say_what_they_wait_for():
    run = Run(4)
    receiver, waiter, collector, sender = (rank.calls for rank in run.init())
    receiver.enter("MPI_Recv", 2000)
    receiver.put("expect", WORLD, ANY, 7)
    done = waiter.call("MPI_Isend", 1500, 1600, ("isend", WORLD, 0, 1, 8))
    requests = [waiter.call("MPI_Irecv", 2000, 2100, ("irecv", WORLD, 2, 9)), done,
                waiter.call("MPI_Ibcast", 2200, 2300, ("icollective", BCAST, WORLD, 3, 0, 8))]
    waiter.call("MPI_Test", 2350, 2360, ("isend_done", done))
    waiter.wait_for_ever("MPI_Waitall", 2400, requests)
    collector.enter("MPI_Allreduce", 2000)
    collector.put("collective", ALLREDUCE, WORLD, ANY, 32, 32)
    sender.enter("MPI_Ssend", 2000)
    sender.put("send", WORLD, 2, 0, 8)
    run.ranks[3].heartbeat(9000)
    trace = merged(run)
    checks.audit(trace.anchor, partial=True)
    last = [trace.of(rank)[-1] for rank in range(4)]
    assert {event.time for event in last} == {BOOT + 9000}
    assert [attributes(event) for event in last] == [
        {"unfinished": 1, "comm": 0, "source": ANY, "tag": 7}, {"unfinished": 1},
        {"unfinished": 1, "comm": 0, "operation": ALLREDUCE, "root": ANY},
        {"unfinished": 1, "comm": 0}]
    assert [attributes(event) for event in trace.of(1, "MPI_REQUEST_TEST")] == [
        {"comm": 0, "source": 2, "tag": 9}, {"comm": 0, "operation": BCAST, "root": 3}]
    assert trace.kinds(2)[-2:] == ["ENTER", "LEAVE"] and trace.kinds(3)[-2] == "MPI_SEND"
    assert (trace.job["complete"], trace.ranks[0]["end"]) == ("false", "killed")
    assert trace.ranks[0]["last_seen_ns"] == str(BOOT + 2000)


@pytest.mark.parametrize("last_poll, next_poll, expected", [
    (10 ** 6, 0, {"calls": 500}), (3 * 10 ** 9, 0, {"calls": 500, "unfinished": 1}),
    (10 ** 6, 10 ** 6 + 5, {"calls": 501, "unfinished": 1})])
def test_a_run_of_polls_that_was_never_closed(last_poll, next_poll, expected):
    run = Run(1)
    rank, = run.init()
    rank.calls.enter("MPI_Iprobe", 2000)
    rank.calls.polls = (500, rank.clock.ticks(last_poll), rank.clock.ticks(next_poll))
    rank.heartbeat(3 * 10 ** 9)
    leave = merged(run).of(0)[-1]
    assert attributes(leave) == expected
    assert leave.time - BOOT == (3 * 10 ** 9 if "unfinished" in expected else last_poll)


def test_how_each_rank_ended():
    run = Run(5)
    ranks = run.init()
    ranks[0].define("end", EXITED, 0, time=1000)
    ranks[0].finalize(2000)
    ranks[1].close(2000, EXITED)
    ranks[2].close(2000, ABORTED)
    ranks[3].calls.enter("MPI_Recv", 1500)
    ranks[3].close(2000, STOPPED, 28)
    trace = merged(run)
    assert [trace.ranks[rank]["end"] for rank in range(5)] == [
        "finalized", "exited", "aborted", "stopped", "killed"]
    assert trace.notes == ["recording stopped early on rank 3: No space left on device"]
    assert [attributes(event) for event in trace.of(3, "LEAVE", "MEASUREMENT_ON_OFF")][1:3] == [
        {}, {"lost": 1}]


def exchange(run, first, count):
    """Rank 0 sends messages whose size is their number, and all ranks then meet."""
    sender, receiver = (rank.calls for rank in run.ranks[:2])
    for number in range(first, first + count):
        start = 2000 + 1000 * number
        sender.send(start, start + 50, 1, size=number)
        receiver.recv(start, start + 100, 0, size=number)
        for rank in run.ranks:
            rank.calls.call("MPI_Allreduce", start + 200, start + 300,
                            ("collective", ALLREDUCE, WORLD, ANY, number + 1, number + 1))


@pytest.mark.parametrize("victim", [0, 1])
def test_a_bad_checksum_costs_one_block_and_later_messages_still_match(victim):
    run = Run(3)
    damaged = run.init()[victim]
    for part in range(3):
        exchange(run, 10 * part, 10)
        offset = damaged.calls.flush()
        damaged.journal[offset + 80] ^= part == 1
    run.finalize(50000)
    trace = merged(run)
    checks.audit(trace.anchor, partial=True)
    kept = [*range(10), *range(20, 30)]
    assert sizes(trace, 1, "MPI_RECV") == kept
    assert sizes(trace, 0, "MPI_SEND") == (list(range(30)) if victim else kept)
    for rank in range(3):
        assert re.findall(r"ALLREDUCE.*Sent: (\d+)", "\n".join(
            event.text for event in trace.of(rank))) == [str(number + 1) for number in kept]
    assert f"rank {victim} lost 1 damaged block" in trace.stderr
    assert trace.job["complete"] == "false" and (trace.anchor.parent / "journal").exists()


@pytest.mark.parametrize("pausing", [[0], [1], [0, 1]])
def test_a_pause_loses_only_what_it_covers(pausing):
    run = Run(2)
    sender, receiver = (rank.calls for rank in run.init())
    for number in range(9):
        start, hidden = 2000 + 1000 * number, pausing if 3 <= number < 6 else []
        for rank in pausing if number in (3, 6) else []:
            run.ranks[rank].calls.put("pause" if number == 3 else "resume", time=start - 100)
        if 0 not in hidden:
            sender.send(start, start + 50, 1)
        if 1 not in hidden:
            receiver.recv(start, start + 100, 0)
    run.finalize(50000)
    trace = merged(run)
    checks.audit(trace.anchor, partial=len(pausing) == 1)
    sends = [event for event in trace.of(0, "MPI_SEND") if "Tag: 0," in event.text]
    assert [event.time + 100 for event in sends] == [e.time for e in trace.of(1, "MPI_RECV")]
    assert len(sends) == 6 and trace.job["complete"] == "true"
    assert re.search(r"MPI_COMMUNICATION_COMPLETE\s+Property value\s+false",
                     product.run("otf2-print", "-A", "--silent", trace.anchor).stdout)


@pytest.mark.parametrize("seed", range(8))
def test_random_damage_leaves_a_valid_trace(seed):
    choose = random.Random(seed)
    run = Run(4, [Clock(f"node{rank % 2 * (seed % 2)}") for rank in range(4)], block_size=150)
    run.init()
    program = Program(run, seed).steps(150)
    if seed % 4 < 2:
        run.finalize(program.end)
    for rank in choose.sample(run.ranks, 2):
        rank.journal[choose.randrange(HEADER_SIZE, len(rank.journal))] ^= 0x10
    if seed >= 6:
        del run.ranks[3].journal[len(run.ranks[3].journal) * 3 // 4:]
    trace = merged(run)
    checks.audit(trace.anchor, partial=True)
    received = sum(len(trace.of(rank, "MPI_IRECV")) for rank in range(4))
    assert received > 0.7 * len(program.sizes)


def test_a_torn_write_and_one_copy_of_the_definitions_cost_nothing():
    run = Run(2)
    first, second = run.init()
    exchange(run, 0, 5)
    first.journal += first.calls.block(sealed=True)[:100]
    second.journal[second.definitions.flush() + 70] ^= 1
    trace = merged(run)
    assert trace.notes == [] and sizes(trace, 1, "MPI_RECV") == list(range(5))


def test_missing_journals_are_named_and_can_be_added_later(tmp_path):
    run = Run(4)
    run.init()
    exchange(run, 0, 5)
    run.finalize(50000)
    folder = run.write()
    for rank in 0, 2, 3:
        (folder / f"journal/{rank}.journal").rename(tmp_path / f"{rank}.journal")
    assert "the journals of ranks 0, 2-3 are missing" in merge(folder).stderr
    trace = Trace(folder)
    assert checks.audit(trace.anchor, partial=True)["ranks"] == 4
    assert trace.ranks[0]["end"] == "missing" and not trace.of(1, "MPI_RECV")
    for journal in tmp_path.glob("*.journal"):
        journal.rename(folder / "journal" / journal.name)
    assert product.report(folder)["run"]["complete"]
    assert checks.matrix(checks.audit(trace.anchor)) == {(0, 1): (5, 10)}


def test_a_file_that_is_no_journal_and_another_runs_journal_are_left_alone():
    run, other = Run(3), Run(3, run_id=99)
    for each in run, other:
        each.init()
        each.finalize(2000)
    run.ranks[1].journal = b"no journal" * 100
    run.ranks[2].journal = other.ranks[2].journal
    trace = merged(run)
    assert trace.notes == ["the journal of rank 1 has a damaged header, and was left out",
                           "the journal of rank 2 belongs to another run, and was left out"]
    assert len(list(trace.anchor.parent.glob("journal/*"))) == 3


def test_a_newer_journal_is_refused():
    run = Run(2)
    run.init()[1].journal[8] = 200
    folder = run.write()
    assert "1.journal has format version 200" in merge(folder, status=1).stderr
    assert [path.name for path in folder.iterdir()] == ["journal"]


def test_a_running_job_is_read_without_being_disturbed(tmp_path):
    run = Run(2)
    run.init()
    exchange(run, 0, 2)
    folder = run.write()
    (tmp_path / "tmp").mkdir()
    with open(folder / "journal/1.journal", "r+b") as journal:
        fcntl.fcntl(journal, fcntl.F_OFD_SETLK, struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0))
        result = product.run(product.tool("report"), folder, env={"TMPDIR": tmp_path / "tmp"})
        assert "still running" in result.stderr
        assert [path.name for path in folder.iterdir()] == ["journal"]
        assert not list((tmp_path / "tmp").iterdir())
        assert "still running" in merge(folder, "--pack", status=1).stderr
        merge(folder)
        trace = Trace(folder)
        assert (trace.job["running"], trace.ranks[1]["end"]) == ("true", "running")
    exchange(run, 2, 2)
    run.finalize(50000)
    assert product.report(run.write())["matrix"][0]["messages"] == 4


@pytest.mark.parametrize("beating", [True, False])
def test_on_another_host_the_heartbeat_shows_whether_a_job_is_running(beating):
    run = Run(1, [Clock("elsewhere")])
    rank, = run.init()
    # The first heartbeat is ahead of this host's clock, so that a slow start does not outdate it.
    rank.heartbeat(time.time_ns() - EPOCH + (2 * 10 ** 9 if beating else -2 * 10 ** 9))
    folder = run.write()
    child = product.start(product.tool("merge"), folder)
    with open(folder / "journal/0.live", "r+b", buffering=0) as live:
        while beating and child.poll() is None:
            time.sleep(0.1)
            rank.heartbeat(time.time_ns() - EPOCH + 2 * 10 ** 9)
            live.seek(0)
            live.write(b"".join(stream.slot() for stream in rank.streams.values()))
    product.finish(child)
    assert Trace(folder).ranks[0]["end"] == ("running" if beating else "killed")
