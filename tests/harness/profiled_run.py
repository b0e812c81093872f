"""A journal with a region, samples, a counter, resources and a second thread, and its figures."""
from harness import checks, product
from harness.journals import MONITOR, SAMPLES, Run, varints

MS = 10 ** 6
MAIN, SOLVE, FORCE, POLL = 0x7000, 0x6000, 0x5000, 0x4000
MIB = 1 << 20


def counted_call(rank, function, begin, end, *records):
    """The counter is at 10 for each millisecond."""
    rank.calls.put("reading", 0, data=varints([10 * begin]))
    rank.calls.enter(function, begin * MS, site=MAIN + 1)
    for record in records:
        rank.calls.put(*record)
    rank.calls.put("reading", 0, data=varints([10 * end]))
    rank.calls.leave(end * MS)


def sample(stream, time, address, *callers):
    for caller in callers:
        stream.put("frame", caller + 1)
    stream.put("sample", address, time=round(time * MS))


def build():
    """In one step, rank 0 computes from 2 to 10 ms and sends. Rank 1 waits for that from 4 ms."""
    run = Run(2, version=2)
    for rank in run.ranks:
        rank.define("region", 0, 1, data=b"step")
        rank.define("metric", 0, 0, 0, 0, data=b"faults\0#\0Page faults")
        rank.define("metric", 1, 0, 4, 1, data=b"memory\0bytes\0Resident memory")
        rank.define("property", 1, data=b"sample_period_ns\0%d" % MS)
        counted_call(rank, "MPI_Init", 0, 1)
        rank.synchronise(MS)
        rank.calls.put("reading", 0, data=varints([20]))
        rank.calls.put("region_enter", 0, time=2 * MS)
        if rank.number == 0:
            counted_call(rank, "MPI_Send", 10, 11, ("send", 0, 1, 0, 8))
        else:
            counted_call(rank, "MPI_Recv", 4, 11, ("recv", 0, 0, 0, 8))
        rank.calls.put("reading", 0, data=varints([120]))
        rank.calls.leave(12 * MS)
        counted_call(rank, "MPI_Finalize", 14, 15)
        samples = rank.stream(SAMPLES)
        for time in range(2, 10):
            in_call = rank.number == 1 and time >= 4
            sample(samples, time + .5, *((POLL, MAIN) if in_call else (FORCE, SOLVE, MAIN)))
        sample(samples, 13, MAIN)
        for time in 3, 8, 13:
            rank.stream(MONITOR).put("reading", 1, data=varints([(time + rank.number) * MIB]))
            rank.heartbeat(time * MS)
    for time in 5, 6, 7:
        sample(run.ranks[0].stream(SAMPLES, 1), time, SOLVE)
    for rank in run.ranks:
        rank.synchronise(15 * MS)
        rank.close(15 * MS)
    return run


def check(trace):
    """Requires all that the run holds, and nothing else."""
    report = product.report(trace)
    assert checks.matrix(report) == {(0, 1): (1, 8)}
    assert [rank["wait_seconds"] for rank in report["ranks"]] == [0, 0.006]
    assert [(row["name"], row["seconds"]) for row in report["regions"]] == [("step", 0.02)]
    assert [row["memory_bytes"] for row in report["resources"]] == [13 * MIB, 14 * MIB]
    folded = product.run(product.tool("export"), "--format", "folded", trace, "-o", "-").stdout
    assert sorted(folded.splitlines()) == [
        "0x6000 3", "0x7000 2", "0x7000;0x4000 6", "0x7000;0x6000;0x5000 10"]
    return report
