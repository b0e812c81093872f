"""Folding a stream's records into totals, against counts that are made without the records."""
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import product
from harness.journals import KINDS, SAMPLES, varints
from harness.random_streams import (CALL_ROWS, COLLECTIVES, CONSTRUCTS, PEERS, REGIONS,
                                    SAMPLE_ROWS, SEGMENTS, SIZES, USAGE, VALUES, RandomStream)

AMPLE = 1 << 23
LEAST_MEMORY = 32768


def fold(blocks, memory=AMPLE, size=AMPLE, seed=0):
    """The values by key, for each kind of row and for the other lines of fold_stream."""
    Path("blocks").write_bytes(blocks)
    found = defaultdict(dict, counted=Counter())
    printed = product.run(product.OFFLINE_BUILD / "tests/merge/fold_stream", "blocks", str(memory),
                          str(size), str(seed)).stdout
    for line in printed.splitlines():
        (name, *key), values = (part.split() for part in line.split(":"))
        key, values = tuple(map(int, key)), list(map(int, values))
        if name == "counted":
            found[name][key] += values[0]
        else:
            table = found[int(name) if name.isdigit() else name]
            assert key not in table
            table[key] = values
    return found


def expected_rows(stream, kind):
    has_longest = kind in (CALL_ROWS, REGIONS, CONSTRUCTS)
    return {key: values + stream.longest[kind].get(key, [0, 0]) * has_longest
            for key, values in stream.rows[kind].items() if any(values)}


def sums(rows, kind):
    return [sum(values[index] for values in rows.values()) % 2 ** 64
            for index in range(VALUES[kind])]


def within(spans, begin, end):
    return sum(max(0, min(end, last) - max(begin, first)) for first, last in spans)


def check_time(stream, found):
    everything = 0, 2 ** 64
    mpi, paused = within(stream.in_mpi, *everything), within(stream.paused, *everything)
    calls = sums(stream.rows[CALL_ROWS], CALL_ROWS)[0]
    assert found["stretch"][()] == [stream.begin, stream.now, calls, mpi, paused, 0]
    assert [sum(column) for column in zip(*found["bin"].values())] == [mpi, paused]
    for (time, shift), values in list(found["bin"].items())[::7]:
        assert values == [within(spans, time, time + 2 ** shift)
                          for spans in (stream.in_mpi, stream.paused)]


def check_totals(stream, seed):
    blocks = stream.blocks()
    for order in 0, seed:
        found = fold(blocks, seed=order)
        for kind in range(USAGE):
            assert found[kind] == expected_rows(stream, kind), kind
        check_time(stream, found)
        assert 256 <= len(found["bin"]) <= 512 and found["encoded"][()][1] == 0
        assert found["counted"] == stream.counted
        assert found["request"] == {
            (number % 2 ** 40,): [KINDS[request.name], request.site[1], request.posted]
            for number, request in stream.requests.items()}
        assert [(kind, entered) for kind, _, entered in found["frame"].values()] == [
            (KINDS[frame.name], frame.entered) for frame in stream.frames]


@pytest.mark.parametrize("seed, block_size",
                         [(1, 60000), (2, 60000), (3, 2000), (4, 400), (5, 400)])
def test_totals_are_exact_in_whichever_order_blocks_are_folded(seed, block_size):
    stream = RandomStream(seed, block_size, counters=seed == 5).steps(1200)
    stream.enter_region()
    stream.enter_call(4)
    check_totals(stream, seed)
    assert all(stream.rows[kind] for kind in range(CONSTRUCTS + 1))


@pytest.mark.parametrize("seed, block_size", [(1, 60000), (2, 60000), (3, 9000)])
def test_totals_of_loops_are_exact(seed, block_size):
    stream = RandomStream(seed, block_size)
    for _ in range(20):
        stream.steps(3).loop(200)
    check_totals(stream, seed)


@pytest.mark.parametrize("memory, size", [(LEAST_MEMORY, AMPLE), (AMPLE, 16384), (65536, 3000)])
def test_totals_without_room_lose_names_but_no_count_tick_or_byte(memory, size):
    stream = RandomStream(6, 20000, variety=10 ** 6).steps(1500)
    found = fold(stream.blocks(), memory, size, seed=1)
    encoded, coarsened = found["encoded"][()]
    assert encoded <= min(size, memory) and coarsened & 1 << CALL_ROWS
    for kind in range(USAGE):
        assert sums(found[kind], kind) == sums(stream.rows[kind], kind), kind
    check_time(stream, found)
    for kind in PEERS, SIZES:
        assert found[kind] == expected_rows(stream, kind)
    for function in range(1, 8):
        assert len({tuple(sums({key: values for key, values in rows.items() if key[0] == function},
                               CALL_ROWS))
                    for rows in (found[CALL_ROWS], stream.rows[CALL_ROWS])}) == 1


def test_the_rows_that_take_most_time_keep_their_paths():
    stream = RandomStream(7, 20000)
    for path in range(1, 5001):
        ticks = 10 ** 6 if path % 500 == 0 else 100
        stream.stream.put("enter", 1, 0x1000, path, time=stream.now)
        stream.now += ticks
        stream.stream.leave(stream.now)
    rows = fold(stream.blocks(), LEAST_MEMORY, 2000)[CALL_ROWS]
    assert all(rows[2, 0x1000, path][:2] == [1, 10 ** 6] for path in range(500, 5001, 500))
    assert rows[2, 0x1000, 0][0] > 4800


def test_communicators_that_never_repeat_take_few_rows():
    stream = RandomStream(13, 20000)
    for comm in range(3, 3003):
        for used in comm, 2:
            stream.stream.put("enter", 1, 0x1000, time=stream.now)
            stream.stream.put("collective", 11, used, 0, 8, 8)
            stream.stream.leave(stream.now)
    rows = fold(stream.blocks())[COLLECTIVES]
    assert len(rows) <= 257 and rows[2, 12, 3] == [3000, 24000, 24000]
    assert sums(rows, COLLECTIVES) == [6000, 48000, 48000]


def test_samples_count_by_stack_across_blocks():
    stream = RandomStream(8, 300, variety=3, kind=SAMPLES).samples(1500)
    blocks, expected = stream.blocks(), expected_rows(stream, SAMPLE_ROWS)
    assert fold(blocks, seed=1)[SAMPLE_ROWS] == expected
    found = fold(blocks, LEAST_MEMORY, 2000)
    assert found["stretch"][()][2] == 1500 and len(found[SAMPLE_ROWS]) < len(expected) / 2

    def by_interrupted(rows):
        return Counter(key[:2] for key, (count,) in rows.items() for _ in range(count))
    assert by_interrupted(found[SAMPLE_ROWS]) == by_interrupted(expected)


def test_a_lost_block_is_unrecorded_time():
    stream = RandomStream(9, 60000)
    calls, start = stream.stream, stream.now
    calls.put("region_enter", 5, time=start)
    calls.put("enter", 1, 0x1000, time=start + 10)
    calls.put("irecv", 0, 1, 2)
    calls.leave(start + 30)
    first = stream.blocks()
    calls.put("enter", 2, 0x2000, time=start + 100)
    stream.blocks()
    stream.start = len(stream.rank.journal)
    calls.put("send", 0, 1, 2, 8)  # of a call that is not known
    calls.leave(start + 200)
    calls.put("enter", 1, 0x1000, time=start + 250)
    calls.leave(start + 260)
    calls.leave(start + 300)
    found = fold(first + stream.blocks())
    assert found["stretch"][()] == [start, start + 300, 2, 30, 70, 1]
    assert found[REGIONS][2, 6, 0, 0][:3] == [1, 230, 30] and not found[PEERS]
    assert not found["frame"] and not found["request"] and found["forgotten"][()] == [1]


def test_requests_and_frames_beyond_the_limits_still_count():
    stream = RandomStream(10, 60000)
    calls, now, count = stream.stream, stream.now, 20000
    for _ in range(1000):
        calls.put("function_enter", 0x3000, time=now)
    requests = []
    for _ in range(count):
        calls.put("enter", 1, 0x1000, time=now)
        requests.append(calls.put("irecv", 0, 1, 2))
        calls.leave(now)
    calls.flush()
    calls.put("enter", 2, 0x2000, time=now)
    for request in requests[1:]:
        calls.done("irecv_done", request, 0, 1, 2, 1000)
    for _ in range(1001):
        calls.leave(now + 7)
    found = fold(stream.blocks(), seed=3)
    assert sums(found[CALL_ROWS], CALL_ROWS)[:3] == [count + 1, 7, 1000 * (count - 1)]
    assert found[CALL_ROWS][2, 0x1000, 0][2] == 1000 * 16383
    assert list(found["request"]) == [(1,)] and found["forgotten"][()] == [count - 16384]
    assert sums(found[REGIONS], REGIONS)[:5] == [1000, 7, 7, 0, 7] and not found["frame"]


def test_tiny_constructs_are_taken_off_the_work_around_them():
    stream = RandomStream(11, 60000)
    calls, start = stream.stream, stream.now
    fork, part, wait = (KINDS[name] for name in ("fork", "team_begin", "wait_begin"))
    calls.put("region_enter", 0, time=start)
    calls.put("totals", fork, 0x4000, 0x5000, 2, 9, 900, 950, 10, time=start + 1000,
              data=varints([500, 3, 400, 0, 5, 300, 50]))
    calls.put("team_begin", 0x4100, 0, 0, 1, 2, time=start + 1000)
    calls.put("totals", wait, 4, 0x6000, 0, 20, 200, 800, 0, time=start + 2000)
    calls.leave(start + 2000)
    calls.leave(start + 2000)
    found = fold(stream.blocks())
    assert {key: values[:8] for key, values in found[CONSTRUCTS].items()} == {
        (fork, 0x4000, 0x5000, 2, 0, 0, 2, 0): [9, 900, 500, 0, 0, 9, 900, 500],
        (part, 0x4000, 0, 0, 0, 1, 2, 4): [9, 400, 400, 0, 0, 9, 400, 0],
        (part, 0x4000, 0, 0, 0, 2, 2, 6): [9, 350, 300, 0, 50, 9, 350, 0],
        (part, 0x4100, 0, 0, 0, 2, 2, 0): [1, 1000, 800, 0, 0, 0, 0, 0],
        (wait, 4, 0x6000, 0, 0x4100, 0, 0, 0): [20, 200, 200, 0, 0, 20, 200, 0]}
    assert found[REGIONS][2, 1, 0, 0][:4] == [1, 2000, 0, 500 + 200]


def test_the_kernels_counts_go_to_what_took_nearly_all_the_time():
    stream = RandomStream(12, 20)
    calls, start = stream.stream, stream.now

    def call(address, enter, leave, at_enter=None, at_leave=None):
        if at_enter is not None:
            calls.put("usage", at_enter, 0, 0, 0, 0, 10 * at_enter)
        calls.put("enter", 0, address, time=start + enter)
        if at_leave is not None:
            calls.put("usage", at_leave, 0, 0, 0, 0, 10 * at_leave)
        calls.leave(start + leave)
    call(1, 0, 10, at_leave=5)
    call(2, 1010, 2010, at_enter=105, at_leave=125)
    call(3, 2500, 3000)
    call(3, 3500, 4010, at_leave=128)
    found = fold(stream.blocks(), seed=1)
    assert found[USAGE] == {(1, 1, 0, 1, 2, 0, 0): [100, 0, 0, 0, 0, 1000, 0, 0, 1000, 0],
                            (0, 0, 0, 1, 2, 0, 1): [20, 0, 0, 0, 0, 200, 0, 0, 1000, 1000],
                            (0, 0, 0, 0, 0, 0, 2): [3, 0, 0, 0, 0, 30, 0, 0, 2000, 1010]}
    assert found[SEGMENTS][1, 1, 0, 1, 2, 0] == [1, 1000]
