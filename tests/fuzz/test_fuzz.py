"""Short seeded runs of libFuzzer. FUZZ_RUNS=1000000 makes them long ones."""
import os
import re
import shutil
from pathlib import Path

import _otf2 as otf2
import pytest

from harness import product
from harness.journals import (ANY, BARRIER, CALLS, CREATE_HANDLE, KINDS, MONITOR, SAMPLES, WORLD,
                              Clock, Run, varints)
from harness.openmp_runs import RandomThreads
from harness.random_runs import Program
from harness.random_streams import RandomStream
from harness.synthetic import ATTRIBUTES, Trace

pytestmark = pytest.mark.only_sanitized

MERGE_FOLDERS = "base team rules journal symbols otf2 merge folder".split()
DECODER = "otf2/decode.c otf2/chunk_reader.c otf2/local_definitions.c otf2/newer_events.c".split()
FILE_BREAK = b"\n--\n"
BUILD_TIMEOUT = 5 * product.TIMEOUT  # the merger's 140 files take 40 s of one core


def sources_in(*patterns):
    return {path for pattern in patterns for path in (product.SOURCE / "trace").glob(pattern)}


def fuzz(target, sources, seeds, runs):
    """Builds a target with some sources of trace/, and runs it. Returns libFuzzer's log."""
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    libraries = product.run("pkg-config", "--cflags", "--libs", "otf2", "libdw", "zlib").stdout
    product.run("clang", "-g1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize=function",
                "-fno-sanitize-recover=all", "-D_GNU_SOURCE", f"-I{product.SOURCE}",
                f"-I{product.BUILD}", "-o", "fuzz", Path(__file__).with_name(target),
                *sorted(sources), *libraries.split(), timeout=BUILD_TIMEOUT)
    Path("corpus").mkdir()
    for number, seed in enumerate(seeds):
        Path(f"corpus/seed-{number}").write_bytes(seed)
    # Weighing the inputs by how rare their coverage is pays only in a long run.
    schedule = [] if "FUZZ_RUNS" in os.environ else ["-entropic=0"]
    runs = int(os.environ.get("FUZZ_RUNS", runs))
    log = product.run("./fuzz", "corpus", "-seed=1", f"-runs={runs}", "-timeout=60", *schedule,
                      timeout=2 * product.TIMEOUT + runs / 20).stderr
    assert f"Done {runs} runs" in log
    return log


def literal(kind, fields, *numbers):
    data = varints(numbers)
    return bytes([0, kind, 2 * len(fields) + 1]) + varints([*fields, len(data)]) + data


def add_totalled_thread(rank, thread, time):
    """Its manifest lists totals with a row of each kind, and one stretch with a state."""
    tick, pieces, manifest = rank.clock.ticks(time), CALLS + 16, CALLS + 32
    rows = [number for kind, keys in enumerate([3, 6, 3, 2, 3, 3, 3, 5, 7, 4, 8, 4, 7, 3])
            for number in (kind, keys, *[1 + (kind == 9)] * keys, 10, *range(1, 11))]
    for kind, records in [
            (pieces, literal(129, [1], *rows) + literal(130, [16, tick >> 16], 100, 5)),
            (pieces, literal(131, [], 3, tick + 900, 4, 1, 0, 0, 0, 0) +
             literal(132, [], 3, 2, 0, 9) + literal(133, [], 7, 41, 1, 5, 1, 2, 0, 0) +
             literal(128, [tick, tick + 900, 3, 100])),
            (manifest, varints([3, 0, 1, 2, 1, 1, tick, 900, 5, 9, 0]))]:
        stream = rank.stream(kind, thread)
        stream.records += records
        stream.flush()
    del rank.streams[pieces, thread], rank.streams[manifest, thread]


def seed_run(hosts, is_bounded=False):
    """Ranks 0 and 2 finish, and rank 1 is killed. Each has records of nearly every kind."""
    run = Run(3, [Clock(f"node{rank % hosts}") for rank in range(3)], block_size=300)
    run.init()
    end = Program(run, hosts).steps(6).end
    teams = RandomThreads(run.ranks[0], 5)
    end = teams.regions(2, end, spare=[2, 3, 4]) + 1000
    teams.total_forks(end, 9, 900, 500, {0: (400, 0), 2: (300, 50)})
    for rank in run.ranks:
        rank.module("/nowhere/app", 0x1000, b"id", time=1000)
        rank.define("window", 0, 5, WORLD)
        rank.define("metric", 0, 0, 0, 0, data=b"a\0b\0c")
        rank.define("throttled", 0x1100, 5)
        for name in "region comm_name window_name file property cartesian neighbours".split():
            rank.define(name, 0, 0, 0, data=varints([3, 1]))
        thread = rank.stream(CALLS, 1)
        thread.put("function_enter", 0x1100, time=end)
        thread.put("reading", 0, data=b"\1")
        script = rank.script_frame("step", "run.py", 3)
        rank.define("path", 9, 9, 0x1100)
        for path in rank.path(0x1300, script, 0x1500), 9, 2 ** 40:
            thread.call("MPI_Test", end, end, site=0x1200, path=path)
        thread.enter("MPI_Win_create", end, 0x1200, callers=[0x1300])
        thread.put("rma_collective", CREATE_HANDLE, 0, 1, WORLD)
        for name, kind in KINDS.items():
            if 40 <= kind < 96 and name not in ("failed", "rma_group_sync", "collective"):
                thread.put(name, 0, 0, 0, kind % 2)
        thread.put("rma_group_sync", 0, 1, rank.group([0]))
        thread.leave(end)
        rank.define("file", 1, 0, ANY, 1, data=b"/data")
        for operation in range(6):
            place = 0, 0x1200, 9, 2, operation
            thread.put("file_call", *place, time=end)
            thread.put("file_return", 2, operation, 8, 1, time=end)
            thread.put("file_totals", *place, data=varints([7, 80, 5, 10, 9, 60, 20]), time=end)
        thread.put("file_call", *place, time=end)
        rank.stream(SAMPLES).sample(end, 0x1400, [script])
        rank.stream(MONITOR).put("reading", 0, data=b"\2")
        rank.heartbeat(end)
        if is_bounded:
            add_totalled_thread(rank, 7, end - 1000)
    for rank in run.ranks[::2]:
        rank.calls.put("pause", time=end)
        rank.calls.put("resume", time=end)
        rank.finalize(end)
    killed = run.ranks[1]
    request = killed.calls.call("MPI_Ibarrier", end, end, ("icollective", BARRIER, 0, ANY, 0, 0))
    killed.calls.wait_for_ever("MPI_Wait", end, [request])
    for stream in killed.streams.values():
        if stream is not killed.calls:
            stream.flush()
    files = [run.ranks[0].journal, killed.journal, killed.calls.slot()[:1100], run.ranks[2].journal]
    return b"\0" + FILE_BREAK.join(files)


def test_journals_and_packs():
    pack = (product.SOURCE / "tests/merge/data/pack-1.pack").read_bytes()
    unused = sources_in("team/team_mpi.c", "otf2/archive_reader.c", *DECODER)
    sources = sources_in(*(f"{folder}/**/*.c" for folder in MERGE_FOLDERS)) - unused
    log = fuzz("fuzz_merge.c", sources, [seed_run(1), seed_run(3), seed_run(1, True), pack],
               runs=500)
    assert int(re.findall(r"cov: (\d+)", log)[-1]) > 2000, "the seeds reach the writer"


def seed_totals(seed):
    """Rows, bins and a state as literals, and then blocks."""
    stream = RandomStream(seed, 400, variety=10 ** seed, counters=seed == 1)
    files = [literal(129, [1], 0, 3, 1, 9, 2, 3, 5, 6, 7, 13, 3, 1, 8, 4, 1, 2) +
             literal(130, [20, 5], 100, 0, 7, 7) + literal(128, [1, 9, 3]) +
             literal(131, [], 2, stream.now, 4, 0, 0, 0, 2, 1, 7) +
             literal(132, [], 5, 2, 0, 9, 0, 1) + literal(133, [], 7, 41, 1, 5, 1, 2, 3, 0)]
    for _ in range(4):
        stream.steps(4).samples(1).stream.put("usage", seed, 2, 3)
        stream.stream.put("totals", KINDS["fork"], 1, 2, 3, 4, 5, time=stream.now, data=b"\1\2\3\4")
        files.append(stream.stream.block(sealed=False))
        stream.stream.flush()
    return FILE_BREAK.join(files)


def test_totals():
    log = fuzz("fuzz_totals.c", sources_in("journal/totals/*.c", "base/*.c"),
               map(seed_totals, range(6)), runs=1000)
    assert int(re.findall(r"cov: (\d+)", log)[-1]) > 1000, "the seeds reach the fold"


def listed_in(header, pattern):
    return re.findall(pattern, (product.SOURCE / "trace/otf2" / header).read_text())


def seed_location(mapping_mode):
    """The definitions and events that the OTF2 library writes for one record of each kind."""
    trace = Trace(1)
    thread = trace[0]
    records = {kind: [1] * len(fields)
               for kind, fields in listed_in("format.h", r'X\((\w+), \d+, "(\w*)"\)')}
    records.update(ProgramBegin=[0, list(range(100))], OmpFork=[2],
                   Metric=[0, [otf2.TYPE_UINT64] * 2, [otf2.MetricValue(unsigned_int=7)] * 2])
    for time, (kind, arguments) in enumerate(records.items()):
        thread.record(time, kind, *arguments)
    thread.record(100, "Enter", 1, site=1)
    thread.record(101, "Leave", 1, **dict.fromkeys(ATTRIBUTES, 1))
    if mapping_mode is not None:
        table = otf2.IdMap_Create(mapping_mode, 2)
        for local in range(2):
            otf2.IdMap_AddIdPair(table, local, 300 + local)
        thread.definitions += [("MappingTable", kind, table)
                               for kind in (otf2.MAPPING_REGION, otf2.MAPPING_COMM)]
        thread.definitions += [("ClockOffset", time * 10 ** 9, -time, 0) for time in (5, 20, 40)]
    folder = trace.write(f"seed-{mapping_mode}").with_suffix("")
    return [(folder / name).read_bytes() for name in ("0.def", "0.evt")]


def test_otf2_decoder():
    chunk_size, end_marks = 2048, 2
    locations = [seed_location(mode) for mode in (None, otf2.ID_MAP_DENSE, otf2.ID_MAP_SPARSE)]
    # Zeros end a chunk, so this is a location with two chunks in each file.
    locations.append([first[:-end_marks].ljust(chunk_size, b"\0") + second
                      for first, second in zip(*locations[:2])])
    log = fuzz("fuzz_decode.c", sources_in(*DECODER, "base/*.c"),
               [chunk_size.to_bytes(2, "little") + FILE_BREAK.join(files) for files in locations],
               runs=20_000)
    assert set(re.findall(r"^decoded (\w+)", log.partition("INITED")[0], re.M)) == {
        *listed_in("decode.h", r"X\((\w+), f\["), "Metric", "EnterAt"}, "the seeds reach every kind"
