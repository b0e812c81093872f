"""Resources by rank, and the findings about them, on traces with exact readings."""
import pytest

from harness.profiles import MIB, Trace, findings, pick, section, text


def run_with(ranks=4, memory=lambda rank, time: 100, written=lambda rank, time: 0, cpu=1,
             switches=3, cpus=None, hosts=None):
    """A balanced run from 1 s to 11 s. Memory and I/O are MiB, and `cpu` is a part of the time."""
    trace = Trace(ranks, end=11, hosts=hosts)
    for rank in range(ranks):
        trace.property("cpus", cpus[rank] if cpus else rank, rank)
        peak = 0
        for time in range(1, 12):
            peak = max(peak, memory(rank, time))
            trace.resources(rank, time, memory=memory(rank, time) * MIB, peak_memory=peak * MIB,
                            cpu_time=cpu * time * 1e9, involuntary_switches=switches * time,
                            bytes_read=30 * MIB, bytes_written=written(rank, time) * MIB)
    return trace


def test_each_rank_has_its_figures_also_in_a_window():
    trace = run_with(memory=lambda rank, time: 900 if time == 2 else 100 + rank - time,
                     written=lambda rank, time: time).write()
    assert section(trace, "resources")[2] == {
        "rank": 2, "host": "node", "memory_bytes": 91 * MIB, "peak_memory_bytes": 900 * MIB,
        "cpu_seconds": 11, "involuntary_switches": 33, "bytes_read": 30 * MIB,
        "bytes_written": 11 * MIB, "cpus": "2"}
    assert pick(section(trace, "resources", "--from", 4.5, "--to", 7.5)[2], "memory_bytes",
                "peak_memory_bytes", "cpu_seconds", "bytes_read", "bytes_written") == (
                    95 * MIB, 98 * MIB, 3, 0, 3 * MIB)
    assert "Memory peaks at 900 MiB on rank 0" in text(trace)


@pytest.mark.parametrize("cpu, switches, noted",
                         [(0.4, 100, True), (0.4, 3, False), (1, 100, False)])
def test_ranks_that_lose_their_cores_to_others_get_a_note(cpu, switches, noted):
    shown = text(run_with(cpu=cpu, switches=switches).write())
    assert ("% of the run, and is preempted 100 times" in shown) == noted


def test_a_reading_that_the_trace_lacks_is_null():
    trace = Trace(1, end=2)
    trace.resources(0, 1, memory=5)
    assert pick(section(trace.write(), "resources")[0], "memory_bytes", "bytes_read", "cpus") == (
        5, None, None)


HEALTHY = {
    "plain": {},
    "a somewhat larger root": {"memory": lambda rank, time: 1000 + 300 * (rank == 0)},
    "a small program": {"memory": lambda rank, time: 10 + 30 * (rank == 0)},
    "allocation at the start": {"memory": lambda rank, time: 200 * min(time, 5)},
    "one jump": {"memory": lambda rank, time: 100 if time < 6 else 900},
    "a slow creep": {"memory": lambda rank, time: 1000 + 3 * time},
    "a log": {"written": lambda rank, time: time * (rank == 0)},
    "a file for each rank": {"written": lambda rank, time: 100 * time},
    "one rank": {"ranks": 1, "written": lambda rank, time: 100 * time},
    "unbound": {"cpus": ["0-3"] * 4},
    "bound to sockets": {"cpus": ["0,2", "1,3"] * 2},
    "the same CPUs of different nodes": {"cpus": "0101", "hosts": list("aabb")},
    "sleepers": {"cpus": ["0-1"] * 4, "cpu": 0.02},
    "senseless affinities": {"cpus": ["", "9-1", "0-99999999999999999999", "x"]},
}


@pytest.mark.parametrize("case", HEALTHY)
def test_no_finding_on_a_healthy_run(case):
    assert findings(run_with(**HEALTHY[case]).write()) == {}


@pytest.mark.parametrize("kind, ranks, words, planted", [
    ("memory_imbalance", [2], "Rank 2 needs up to 400 MiB, 4.0x the 100 MiB",
     {"memory": lambda rank, time: 400 if rank == 2 and time == 3 else 100}),
    ("memory_growth", [0, 1, 2, 3], "600 MiB a minute: from 120 MiB to 200 MiB in 8.00 s",
     {"memory": lambda rank, time: 100 + 10 * time}),
    ("single_rank_io", [1], "rank 1 reads 0 B and writes 500 MiB",
     {"written": lambda rank, time: 50 * time * (rank == 1)}),
    ("shared_core", [1, 2], "2 ranks take turns on 1 CPU (5)", {"cpus": "4557"}),
    ("shared_core", [0, 1, 2], "3 ranks take turns on 2 CPUs (0-1)",
     {"cpus": ["0-1", "0", "1", "2-7"]}),
    ("oversubscription", [0, 1, 2, 3], "4 ranks take turns on 2 CPUs", {"cpus": ["0,2"] * 4}),
    ("oversubscription", [0, 1, 2, 3], "4 ranks take turns on 3 CPUs",
     {"cpus": ["0-1", "0-1", "1-2", "1-2"]}),
    ("shared_core", [0, 1, 2, 3], "2 nodes", {"cpus": "0000", "hosts": list("abab")})])
def test_a_planted_trouble_is_the_only_finding(kind, ranks, words, planted):
    (finding,) = findings(run_with(**planted).write()).values()
    assert pick(finding, "kind", "ranks") == (kind, ranks)
    assert words in finding["text"]


def findings_with_threads(**readings):
    trace = run_with(2, **readings)
    for thread in trace[0], trace[1], trace.thread(1), trace.thread(1):
        trace.sample(thread, 1, 2, "f@a.c:1")
    trace.sample(trace.thread(0), 1, 1.05, "helper@a.c:2")
    return findings(trace.write())


def test_sampled_threads_count_against_the_cpus():
    finding = findings_with_threads(switches=200)["oversubscription"]
    assert finding["ranks"] == [1] and "3 threads of 1 rank take turns on 1 CPU" in finding["text"]


@pytest.mark.parametrize("readings", [{"switches": 3}, {"switches": 200, "cpu": 3}])
def test_threads_that_alternate_or_run_elsewhere_do_not(readings):
    assert findings_with_threads(**readings) == {}


def test_a_cause_of_lost_time_stays_first():
    trace = run_with(2, cpus="00", memory=lambda rank, time: 100 * time * (rank + 1))
    trace[0].collective("MPI_Barrier", 11, 11)
    trace[1].collective("MPI_Barrier", 8, 11)
    assert list(findings(trace.write())) == [
        "load_imbalance", "shared_core", "memory_growth", "memory_imbalance"]
