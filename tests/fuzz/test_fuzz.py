"""A short seeded run of libFuzzer. FUZZ_RUNS=1000000 makes it a long one."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import product
from harness.journals import (ANY, BARRIER, CALLS, CREATE_HANDLE, KINDS, MONITOR, SAMPLES, WORLD,
                              Clock, Run, varints)
from harness.random_runs import Program

MERGE_FOLDERS = "base team rules journal symbols otf2 merge folder".split()
RUNS = int(os.environ.get("FUZZ_RUNS", 500))


def seed_run(hosts):
    """Ranks 0 and 2 finish, and rank 1 is killed. Each has records of nearly every kind."""
    run = Run(3, [Clock(f"node{rank % hosts}") for rank in range(3)], block_size=300)
    run.init()
    end = Program(run, hosts).steps(6).end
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
        thread.enter("MPI_Win_create", end, 0x1200, callers=[0x1300])
        thread.put("rma_collective", CREATE_HANDLE, 0, 1, WORLD)
        for name, kind in KINDS.items():
            if 40 <= kind < 96 and name not in ("failed", "rma_group_sync", "collective"):
                thread.put(name, 0, 0, 0, kind % 2)
        thread.put("rma_group_sync", 0, 1, rank.group([0]))
        thread.leave(end)
        rank.stream(SAMPLES).put("sample", 0x1400, time=end)
        rank.stream(MONITOR).put("reading", 0, data=b"\2")
        rank.heartbeat(end)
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
    return b"\0" + b"\n--\n".join(files)


@pytest.mark.only_once
def test_journals_and_packs():
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    sources = [path for folder in MERGE_FOLDERS
               for path in (product.SOURCE / "trace" / folder).rglob("*.c")
               if path.name != "team_mpi.c"]
    libraries = product.run("pkg-config", "--cflags", "--libs", "otf2", "libdw", "zlib").stdout
    product.run("clang", "-g1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all",
                "-D_GNU_SOURCE", f"-I{product.SOURCE}", f"-I{product.BUILD}", "-o", "fuzz",
                Path(__file__).with_name("fuzz_merge.c"), *sources, *libraries.split())
    corpus = Path("corpus")
    corpus.mkdir()
    for hosts in 1, 3:
        (corpus / f"journals-{hosts}").write_bytes(seed_run(hosts))
    shutil.copy(product.SOURCE / "tests/merge/data/pack-1.pack", corpus)
    result = product.run("./fuzz", corpus, "-seed=1", f"-runs={RUNS}", "-timeout=60",
                         timeout=product.TIMEOUT + RUNS / 20)
    assert f"Done {RUNS} runs" in result.stderr
    assert int(re.findall(r"cov: (\d+)", result.stderr)[-1]) > 2000, "the seeds reach the writer"
