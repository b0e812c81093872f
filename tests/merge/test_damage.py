"""Damage to a journal or a live file costs what it covers, and little more."""
import random
import shutil

import pytest

from harness import checks, product
from harness.journals import (ANY, BLOCK_HEADER_SIZE, CREATE_HANDLE, HEADER_SIZE, SELF, SLOT_SIZE,
                              WORLD, Clock, Run)
from harness.printed import Trace, files, merge, merged

ROUNDS, BLOCK = 300, 200
SLOT_HEAD = 69 * 8 + BLOCK_HEADER_SIZE


def ring(finished, size=3, block_size=BLOCK, clocks=None):
    """Each message's size is its round. As in the first release, definitions are written last."""
    run = Run(size, clocks, block_size=block_size)
    for rank in run.ranks:
        rank.definitions.make_room = lambda size: None
    for rank in run.init():
        for number in range(ROUNDS):
            start = 2000 + 1000 * number
            rank.calls.send(start, start + 50, (rank.number + 1) % size, size=number)
            rank.calls.recv(start + 60, start + 100, (rank.number - 1) % size, size=number)
    if finished:
        run.finalize(2000 + 1000 * ROUNDS)
    return run


def entered(trace, rank):
    return [(event.time, event.text.split('"')[1]) for event in trace.of(rank, "ENTER")]


def expected_calls(finished):
    rounds = [[(2000 + 1000 * number, "MPI_Send"), (2060 + 1000 * number, "MPI_Recv")]
              for number in range(ROUNDS)]
    last = [(2000 + 1000 * ROUNDS, "MPI_Finalize")] if finished else []
    return {(10 ** 12 + time, name) for time, name in sum(rounds, [(0, "MPI_Init")]) + last}


@pytest.mark.parametrize("seed", range(14))
def test_the_loss_is_proportional_to_the_damage(seed):
    choose = random.Random(seed)
    finished, victim = seed % 2, choose.randrange(3)
    run = ring(finished)
    folder = run.write()
    journal, live = (folder / f"journal/{victim}.{suffix}" for suffix in ("journal", "live"))
    content = run.ranks[victim].journal
    size = choose.randrange(1, len(content) // 4)
    where = ["tail", "head", "middle", "flip", "tail"][seed // 2 % 5]
    start = {"tail": len(content) - size, "head": 0}.get(
        where, choose.randrange(HEADER_SIZE, len(content) - size))
    if where == "flip":
        content[start], size = content[start] ^ 0x20, 1
    else:
        content[start:start + size] = b"" if where == "tail" else bytes(size)
    journal.write_bytes(content)
    if not finished and seed >= 8:
        live.write_bytes(live.read_bytes()[:choose.choice([0, SLOT_SIZE + SLOT_HEAD + 20])])
    shutil.copytree(folder, "again")
    merge(folder, "--threads", 1)
    trace, expected = Trace(folder), expected_calls(finished)
    checks.audit(trace.anchor, partial=True)
    for rank in range(3):
        found = set(entered(trace, rank))
        assert found <= expected
        # A call takes at least 11 bytes. The damage reaches into two blocks, and the slot is one.
        assert len(expected - found) <= ((size + 3 * BLOCK) / 11 if rank == victim else 0)
    assert trace.notes or set(entered(trace, victim)) == expected
    merge(folder.with_name("again"), "--threads", 3)
    assert files(folder.with_name("again")) == files(folder)


def test_a_block_that_is_cut_keeps_its_start():
    run = ring(True, block_size=60000)
    journal = run.ranks[1].journal
    del journal[len(journal) * 3 // 4:]
    trace = merged(run)
    assert set(entered(trace, 1)) <= expected_calls(True)
    assert len(entered(trace, 1)) > 0.7 * 2 * ROUNDS
    assert "rank 1 lost definitions, some of which were taken from other ranks" in trace.notes


@pytest.mark.parametrize("cut", range(1, 8))
def test_the_notes_on_a_cut_say_what_was_lost(cut):
    """The cut falls on each byte of a record in turn."""
    run = ring(False)
    calls = run.ranks[1].calls
    calls.flush()
    calls.send(10 ** 6, 10 ** 6 + 1, 2, size=2 ** 20)
    calls.flush()
    del run.ranks[1].journal[-cut:]
    notes = ["rank 1 lost what followed the cut in its 1.journal file, which is cut short"]
    assert merged(run).notes == notes
    folder = run.write("no live file")
    (folder / "journal/1.live").unlink()
    said = merge(folder).stderr
    assert "its 1.live file, which is missing" in said and "damaged" not in said


def test_names_are_not_borrowed_from_ranks_that_disagree():
    run = ring(False)
    run.ranks[2].define("function", run.functions["MPI_Send"], 1, data=b"MPI_Bsend")
    folder = run.write()
    (folder / "journal/1.live").unlink()
    merge(folder)
    assert {name for _, name in entered(Trace(folder), 1)} == {"MPI_(unknown)"}


def test_lost_communicators_come_from_their_other_members():
    """The victim numbers them otherwise than its partner, and the other half makes their like."""
    run, victim = Run(4), 3
    for rank in run.init():
        half = [rank.number | 1, rank.number & 2]
        own = [(SELF, 9, [victim])] if rank.number == victim else []
        first = 2 + len(own)
        for number, (parent, key, members) in enumerate(
                [*own, (WORLD, 10, half), (first, 11, half), (first, 12, half)], 2):
            rank.comm(number, key, members, parent=parent)
            rank.calls.call("MPI_Comm_split", 1000 + 50 * key, 1000 + 50 * key + 10,
                            ("collective", CREATE_HANDLE, parent, ANY, 0, 0),
                            ("comm_create", number))
        for turn in range(3):
            if rank.number % 2:
                rank.calls.send(2000 + turn, 2000 + turn, 1, size=turn, comm=first + turn)
            else:
                rank.calls.recv(3000 + turn, 3000 + turn, 0, size=2 - turn, comm=first + 2 - turn)
        rank.calls.flush()
    for threads in 1, 4:
        folder = run.write(str(threads))
        (folder / f"journal/{victim}.live").unlink()
        merge(folder, "--threads", threads)
    assert files(folder) == files(folder.with_name("1"))
    totals = checks.audit(folder / "trace.otf2", partial=True)
    assert checks.matrix(totals) == {(1, 0): (3, 3), (3, 2): (3, 3)}
    assert totals["records"]["MPI_RECV"] == 6


def test_a_call_whose_end_was_in_a_lost_live_file_is_no_hang():
    run = ring(False)
    calls = run.ranks[1].calls
    calls.enter("MPI_Barrier", 10 ** 6)
    calls.flush()
    calls.leave(10 ** 6 + 10)
    folder = run.write()
    live = folder / "journal/1.live"
    live.write_bytes(live.read_bytes()[:SLOT_SIZE])
    assert "its 1.live file is missing or damaged" in merge(folder).stderr
    assert "unfinished" not in Trace(folder).of(1, "LEAVE")[-1].text


@pytest.mark.parametrize("byte", [0, 9, 12, 16, 24, 28, 32, 40, 48])
def test_a_damaged_header_costs_no_call(byte):
    run = ring(True, clocks=[Clock(), Clock("far", offset=10 ** 9), Clock()])
    run.ranks[byte // 4 % 2].journal[byte] ^= 0x10
    trace = merged(run)
    for rank in range(3):
        assert set(entered(trace, rank)) == expected_calls(True)


def test_the_only_header_is_damaged():
    run = ring(True, size=1)
    run.ranks[0].journal[:HEADER_SIZE] = bytes(HEADER_SIZE)
    trace = merged(run)
    assert set(entered(trace, 0)) == expected_calls(True)
    assert "rank 0 has a damaged header, and is taken to be this run's" in trace.stderr


@pytest.mark.parametrize("killed", [False, True])
def test_the_tracer_defines_functions_before_the_blocks_that_use_them(any_mpi, killed):
    """On one rank, which has no other to take names from."""
    rounds = 100000
    program = any_mpi.compile("tests/merge/programs/endless.c")
    folder = any_mpi.trace(1, program, "killed" if killed else "barriers", rounds, status=None,
                           env={"MPITRACE_MERGE": "later"}).folder
    (folder / "journal/0.live").unlink(missing_ok=True)
    content = (folder / "journal/0.journal").read_bytes()
    (folder / "journal/0.journal").write_bytes(content[:len(content) * 99 // 100])
    calls = checks.calls(product.report(folder))
    assert "MPI_(unknown)" not in calls
    # A call takes at least four bytes.
    assert calls["MPI_Barrier"] > 0.98 * rounds - (SLOT_SIZE / 4 if killed else 0)
