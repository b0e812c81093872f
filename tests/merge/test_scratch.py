"""How much the merger reads and writes, by the kernel's counts of bytes."""
import random

import pytest

from harness import product
from harness.journals import WORLD, Clock, Run
from harness.printed import files

JOB_MERGE = product.OFFLINE_BUILD / "tests/merge/job_merge"
ROUND = 100000  # nanoseconds


def read_and_written(*command):
    """A shell's counts include those of the children that it has waited for."""
    lines = product.run("sh", "-c", '"$@" >&2 && cat /proc/$$/io', "sh", *command).stdout
    counts = dict(line.split(": ") for line in lines.splitlines())
    return int(counts["rchar"]), int(counts["wchar"])


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def repeat_block(stream, times):
    """Ends the block, and adds copies of it that follow at once. Only version 1 allows that."""
    records, (tick, requests, *_) = stream.records, stream.before
    ticks, posted = stream.tick - tick, stream.requests - requests
    for _ in range(times - 1):
        stream.flush()
        stream.records = records
        stream.tick += ticks
        stream.requests += posted
    stream.flush()


def exchange(run, start, distances, rounds, blocks):
    """In each round, each rank posts receives, then sends, then waits for all. Returns the end."""
    chance = random.Random(1)
    for rank in run.ranks:
        calls = rank.calls
        calls.call("MPI_Wtime", start, start)
        calls.flush()
        for begin in range(start, start + rounds * ROUND, ROUND):
            time, done = begin + chance.randrange(20000), []
            for kind, sign in ("irecv", -1), ("isend", 1):
                for tag, distance in enumerate(distances):
                    fields = (WORLD, (rank.number + sign * distance) % run.size, tag,
                              1000 * (1 + tag % 3))
                    time += chance.randrange(100, 200)
                    request = calls.call(f"MPI_{kind.title()}", time, time + 50,
                                         (kind, *fields[:3 if kind == "irecv" else 4]))
                    done.append((f"{kind}_done", request, *(fields if kind == "irecv" else ())))
            calls.call("MPI_Waitall", time + 100, begin + ROUND, *done)
        repeat_block(calls, blocks)
    return start + blocks * rounds * ROUND


def long_run(case, size, distances, rounds, blocks):
    """A killed run of two exchanges, with what the case names between them."""
    run = Run(size, block_size=65000, version=1)
    first, second, *_ = run.init()
    time = exchange(run, 2000, distances, rounds, blocks)
    if case == "freed":
        request = second.calls.call("MPI_Irecv", time, time + 10, ("irecv", WORLD, 0, 0))
        second.calls.call("MPI_Request_free", time + 20, time + 30, ("abandoned", request, 0))
        first.calls.send(time, time + 10, 1)
    elif case == "paused":
        first.calls.send(time + 10, time + 20, 1)
        second.calls.put("pause", time=time)
        second.calls.put("resume", time=time + 100)
    exchange(run, time + 1000, distances, rounds, blocks)
    return run.write()


@pytest.mark.parametrize("case, size, distances, rounds, blocks", [
    ("killed", 4, [1, 2, 3], 500, 40), ("freed", 4, [1, 2, 3], 500, 40),
    ("paused", 4, [1, 2, 3], 500, 40), ("killed", 64, range(1, 64), 1, 40)])
def test_a_message_takes_16_bytes_of_scratch(case, size, distances, rounds, blocks, tmp_path):
    folder = long_run(case, size, distances, rounds, blocks)
    messages = 2 * size * len(distances) * rounds * blocks
    read, written = read_and_written(product.tool("merge"), folder, "-o", "out")
    assert written - size_of(tmp_path / "out") < 16 * messages
    assert read < 4 * size_of(folder) + 2 * 16 * messages
    # Sizes and times are checked in a killed run, so a message that was stored wrongly is left out.
    assert "left out" not in product.run("otf2-print", "-G", "out/trace.otf2").stdout


@pytest.mark.parametrize("hosts, most", [([0, 1, 2, 3], 16), ([0, 1, 0, 1], 0)])
def test_a_finished_run_keeps_only_the_messages_that_cross_hosts(hosts, most, tmp_path):
    run = Run(4, [Clock(f"node{host}") for host in hosts], block_size=65000, version=1)
    run.init()
    run.finalize(exchange(run, 2000, [2, 2, 2], 500, 160))
    _, written = read_and_written(product.tool("merge"), "--threads", 1, run.write(), "-o", "out")
    scratch = (written - size_of(tmp_path / "out")) // (4 * 3 * 500 * 160)
    assert 0 < scratch <= most if most else scratch == 0


@pytest.mark.only_once
@pytest.mark.parametrize("paused", [False, True])
def test_barriers_of_a_killed_run_on_many_members(paused, tmp_path):
    size, barriers = 512, 200
    run = Run(size, [Clock(f"node{rank // 64}") for rank in range(size)], version=1)
    for rank in run.init():
        if paused:
            rank.calls.put("pause", time=2000)
            rank.calls.put("resume", time=3000)
        rank.calls.barrier(4000, 5000)
        rank.calls.flush()
        rank.calls.barrier(10000, 15000)
        rank.calls.records *= barriers
        rank.calls.flush()
    for members in 2, size:
        folder = run.write(str(members))
        assert sum(read_and_written(JOB_MERGE, members, folder)) < 10 * size_of(folder)
    assert files(tmp_path / "2") == files(folder)
