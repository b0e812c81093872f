"""OpenMP's records, from journals whose every visit is known."""
import random
import re
from pathlib import Path

import pytest

from harness import checks, job_merges, product
from harness.journals import BOOT, CALLS, EXITED, SAMPLES, STOPPED, Clock, Run
from harness.openmp_runs import CRITICAL, LOCK, RandomThreads, Threads, thread_numbers, visits
from harness.printed import Trace, attributes, files, last_id, merge, merged

MS = 10 ** 6
PART = ["THREAD_TEAM_BEGIN", "ENTER", "ENTER", "LEAVE", "LEAVE", "THREAD_TEAM_END"]


def start(kind=Threads, *arguments, **options):
    run = Run(1, version=3, **options)
    return run, kind(run.init()[0], *arguments)


def audited(run, partial=False):
    trace = merged(run)
    checks.audit(trace.anchor, partial)
    return trace


def promises(trace):
    printed = product.run("otf2-print", "-I", trace.anchor).stdout
    return set(re.findall(r"THREAD_(\w+)_EVENT_COMPLETE\s+Property value\s+true", printed))


def teams(trace):
    """{communicator: (threads, the communicator around it)}."""
    numbers, found = thread_numbers(trace), {}
    groups = {line.split()[1]: re.findall(r"<(\d+)>", line.partition(" Member")[2])
              for line in trace.defined("GROUP")}
    for line in trace.defined("COMM"):
        if match := re.search(r'"Thread team.*Group: "" <(\d+)>, Parent: (.*), Flags', line):
            found[line.split()[1]] = ([numbers[int(member)] for member in groups[match[1]]],
                                      None if match[2] == "UNDEFINED" else last_id(match[2]))
    return found


def unfinished(trace, location):
    return [re.match(r'Region: "(.*?)( @|")', event.text)[1]
            for event in trace.of(location, "LEAVE") if "unfinished" in attributes(event)]


def test_a_region_has_the_records_of_score_p():
    run, threads = start()
    threads.parallel([0, 2, 1], MS, [2 * MS, 4 * MS, 3 * MS], 4 * MS + 100)
    run.finalize(5 * MS)
    trace = audited(run)
    assert visits(trace) == sorted(threads.visits)
    forker = trace.kinds(0)[trace.kinds(0).index("THREAD_FORK"):][:8]
    assert forker == ["THREAD_FORK", *PART, "THREAD_JOIN"]
    assert trace.kinds(1) == trace.kinds(2) == PART
    assert "# Requested Threads: 3" in trace.of(0, "THREAD_FORK")[0].text
    assert list(teams(trace).values()) == [([0, 2, 1], None)]
    assert {event.location for event in trace.runs} == {0}
    assert len({attributes(event)["site"] for event in trace.events if "!$omp" in event.text
                and event.kind == "ENTER"}) == 1
    assert re.search('OPENMP, Name: "OpenMP" <\\d+>, Class: THREAD_FORK_JOIN', trace.definitions)
    assert promises(trace) == {"FORK_JOIN", "LOCK"}


@pytest.mark.parametrize("seed", range(3))
def test_random_nested_programs(seed):
    """Two threads fork, each with workers of its own."""
    run, threads = start(RandomThreads, seed, block_size=200)
    run.finalize(max(threads.regions(25), threads.regions(8, forker=9, spare=range(10, 13))))
    trace = audited(run)
    assert visits(trace) == sorted(threads.visits)
    known = teams(trace)
    forked = [(fork.time - BOOT, known[last_id(begin.text)][0])
              for location in thread_numbers(trace)
              for fork, begin in zip(trace.of(location), trace.of(location)[1:])
              if fork.kind == "THREAD_FORK"]
    assert sorted(forked) == sorted(threads.teams)
    assert any(parent for _, parent in known.values())
    assert all(members[0] in known[parent][0] for members, parent in known.values() if parent)
    assert promises(trace) == {"FORK_JOIN", "LOCK"} and trace.notes == []


def test_locks_are_numbered_in_the_order_of_their_acquisition():
    run, threads = start()
    for time, thread, lock in [(1, 1, 80), (2, 0, 80), (3, 2, 88), (4, 1, 80), (5, 0, 88)]:
        threads.wait(thread, time * MS, time * MS + 10, LOCK, lock)
        threads[thread].put("lock_release", lock, time=time * MS + 20)
    threads[1].put("lock_release", 96, time=6 * MS)  # its wait was totalled
    threads.wait(2, 6 * MS, 7 * MS, CRITICAL, 96)  # and this one's release is missing
    run.finalize(8 * MS)
    trace = audited(run)
    assert [(event.time - BOOT, *map(int, re.findall(r": (\d+)", event.text)))
            for event in trace.events if event.kind.endswith("_LOCK")] == [
        (time * MS + after, lock, order)
        for time, (lock, order) in enumerate([(0, 1), (0, 2), (1, 1), (0, 3), (1, 2)], 1)
        for after in (10, 20)]
    assert promises(trace) == {"FORK_JOIN"}


def test_totals():
    run, threads = start()
    threads.total_forks(3 * MS, 50, MS, 600_000, {0: (500_000, 0), 5: (200_000, 30_000)})
    # The last of those parts, which a worker takes back only at its next.
    threads.begin_part([0, 5], 1, 3 * MS - 900, 0x1800)
    threads.totals(5, 3 * MS - 800, "wait_begin", (CRITICAL, 0x2001, 0), 2, 40, 90, 10)
    threads[5].leave(3 * MS - 700)
    threads.totals(0, 5 * MS, "wait_begin", (CRITICAL, 0x2001, 0), 7, 900, 4000, 1000)
    run.finalize(6 * MS)
    trace = audited(run)
    assert trace.of(1) == []
    found = [{**attributes(event), "count": int(re.search(r"Value: (\d+)", event.text)[1]),
              "region": re.search(r'REGION; "(.*?)"', event.text)[1], "site": None}
             for event in trace.of(0, "PARAMETER_UINT64")]
    forks = dict(count=50, region="!$omp parallel @0x1800", site=None, first_ns=MS, last_ns=0)
    assert found == [dict(forks, duration_ns=600_000, longest_work_ns=500_000),
                     dict(forks, duration_ns=500_000, thread=0, lock_wait_ns=0),
                     dict(forks, duration_ns=200_000, thread=1, lock_wait_ns=30_000),
                     dict(count=7, region="!$omp critical @0x2000", site=None, duration_ns=900,
                          first_ns=4000, last_ns=1000)]
    assert promises(trace) == set()


def test_parts_on_skewed_cores_move_into_their_forks():
    run, threads = start()
    for begin in range(MS, MS + 90_000, 30_000):
        threads.parallel([0, 1, 2], begin, [begin + 9000, begin + 9000, begin + 21_000],
                         begin + 20_000, starts=[begin, begin - 2000, begin + 3000])
    run.finalize(2 * MS)
    trace = audited(run)
    assert [visit[:3] for visit in visits(trace) if "parallel" in visit[3]] == [
        (thread, begin + delay, begin + 20_000) for thread, delay in enumerate([0, 0, 3000])
        for begin in range(MS, MS + 90_000, 30_000)]
    assert promises(trace) == {"FORK_JOIN", "LOCK"}


@pytest.mark.parametrize("begin", [MS - 10_000, MS + 30_000], ids=["before", "after"])
def test_a_totalled_part_does_not_join_a_full_team_nearby(begin):
    """libgomp starts new threads for each nested team, and one that ends leaves its last part."""
    run, threads = start()
    threads.parallel([0, 2], MS, [MS + 9000] * 2, MS + 20_000)
    threads.begin_part([0, 1], 1, begin, 0x1000)
    threads[1].leave(begin + 100)
    run.finalize(2 * MS)
    trace = audited(run)
    assert list(teams(trace).values()) == [([0, 2], None)]
    assert visits(trace) == sorted(threads.visits)


def test_a_thread_is_taken_elsewhere_before_its_join_is_recorded():
    run, threads = start()
    threads.parallel([0, 1, 3], MS, [2 * MS] * 3, 9 * MS)
    threads.parallel([2, 1], 3 * MS, [4 * MS] * 2, 5 * MS, body=0x1100)
    threads[3].call("MPI_Wtick", 2 * MS + 10, 2 * MS + 20)  # by a task that was totalled
    threads[3].call("MPI_Wtime", 8 * MS, 12 * MS)  # by the next owner of the stream
    run.finalize(13 * MS)
    found = visits(audited(run))
    assert (1, 2 * MS, 3 * MS + 10, "!$omp implicit barrier @0x1000") in found
    assert (1, 4 * MS, 5 * MS, "!$omp implicit barrier @0x1100") in found
    assert (3, 2 * MS, 8 * MS, "!$omp implicit barrier @0x1000") in found
    assert (3, 8 * MS, 12 * MS, "MPI_Wtime") in found


def stuck_region(threads):
    """Threads 0 and 3 have arrived, 1 holds a lock, and 2 wants it."""
    threads.fork(0, MS, 0x1000)
    for index in range(4):
        threads.begin_part(range(4), index, MS + 10, 0x1000)
    threads[0].leave(2 * MS)
    threads.wait(1, 2 * MS, 2 * MS, CRITICAL, 8)
    threads[2].put("wait_begin", CRITICAL, 0x2001, 8, time=3 * MS)
    threads[3].leave(4 * MS)


def test_a_kill_leaves_what_was_open_unfinished():
    run, threads = start()
    stuck_region(threads)
    threads[1].enter("MPI_Recv", 2 * MS)
    threads.rank.heartbeat(9 * MS)
    trace = audited(run, partial=True)
    barrier, region = "!$omp implicit barrier", "!$omp parallel"
    assert [unfinished(trace, location) for location in range(4)] == [
        [barrier, region], ["MPI_Recv", region], ["!$omp critical", region], [barrier, region]]
    assert {event.time - BOOT for event in trace.events if event.kind == "THREAD_TEAM_END"} == {
        9 * MS}
    assert [event.location for event in trace.events if event.kind.endswith("_LOCK")] == [1]


def test_a_team_lasts_until_recording_stops():
    run, threads = start()
    stuck_region(threads)
    threads.rank.define("end", STOPPED, 0, time=6 * MS)
    trace = audited(run, partial=True)
    for location in range(4):
        end, off = trace.of(location, "THREAD_TEAM_END", "MEASUREMENT_ON_OFF")
        assert end.time == off.time == BOOT + 6 * MS and unfinished(trace, location) == []


def damage(stream, offset):
    stream.rank.journal[offset + 70] ^= 1


@pytest.mark.parametrize("loser", [0, 1])
def test_a_lost_block_costs_only_its_own_regions(loser):
    run, threads = start()
    for number in range(1, 4):
        threads.parallel([0, 1], number * MS, [number * MS + 100_000] * 2, number * MS + 200_000)
        offset = threads[loser].flush()
        if number == 2:
            damage(threads[loser], offset)
    run.finalize(5 * MS)
    trace = audited(run, partial=True)
    # The worker may have run tasks at the end of a part that a loss follows, as any damage may.
    expected = [(thread, begin, begin // MS * MS + 100_000, name)
                if thread and begin // MS in (3, 2 - loser) else (thread, begin, end, name)
                for thread, begin, end, name in threads.visits
                if (thread, begin // MS) != (loser, 2)]
    if loser == 0:  # its part is known without the fork, but not its team
        expected.remove((1, 2 * MS + 100_000, 2 * MS + 100_000, "!$omp implicit barrier @0x1000"))
    assert visits(trace) == sorted(expected)
    assert promises(trace) == set()


@pytest.mark.parametrize("seed", range(4))
def test_random_losses_invent_nothing(seed):
    run, threads = start(RandomThreads, seed, block_size=100)
    end, choose = threads.regions(25), random.Random(seed)
    if seed % 2:
        run.finalize(end)
    journal = threads.rank.journal
    blocks = [match.start() for match in re.finditer(b"PM\x0c\xb1", journal)
              if journal[match.start() + 12] == CALLS]
    for offset in choose.sample(blocks, len(blocks) // 8):
        journal[offset + 4] ^= 1
    found = visits(audited(run, partial=True))
    true = {(thread, begin, name): end for thread, begin, end, name in threads.visits}
    assert len(found) > len(true) / 3
    assert all(end <= true[thread, begin, name] for thread, begin, end, name in found)


@pytest.mark.parametrize("seed", range(4))
def test_records_in_any_order_give_a_valid_trace(seed):
    run, threads = start(block_size=150)
    choose, time = random.Random(seed), 2000
    threads.rank.define("region", 0, data=b"mark")
    for _ in range(2500):
        time += choose.choice([0, 10, 30_000])
        stream, body = threads[choose.randrange(3)], choose.choice([16, 16, 16, 2 ** 64 - 1])
        small = [choose.choice([0, 1, 1, 2, 2, 2 ** 64 - 1]) for _ in range(8)]
        kind = choose.randrange(15)
        if kind < 2:
            threads.fork(stream.thread, time, body, small[0])
            if small[1] < 3:
                stream.put("team_begin", body, stream.thread, 0, 0, 2, time=time)
        elif kind < 4:
            stream.put("team_begin", body, choose.randrange(4), 0, 1, 2, time=time)
        elif kind == 4:
            name = choose.choice(["team_begin", "task_begin", "wait_begin", "lock_release"])
            stream.put(name, *small, time=time)
        elif kind == 5:
            stream.put("totals", choose.randrange(9, 15), *small[1:], data=choose.randbytes(9),
                       time=time)
        elif kind == 6:
            stream.put("region_enter", 0, time=time)
        elif kind == 7 and choose.random() < 0.1:
            stream.sequence += 1
        elif stream.depth:
            stream.leave(time)
    if seed % 2:
        run.finalize(time)
    assert audited(run, partial=True).kinds(1).count("THREAD_TEAM_BEGIN") > 10


def test_shifts_keep_teams_together_and_any_merge_gives_one_archive():
    """Rank 1's workers receive before rank 0 sends, by its clock."""
    run = Run(2, [Clock("node0"), Clock("node1", offset=MS, drift=1e-5)], version=3)
    sender, receiver = map(Threads, run.init())
    for begin in range(MS, 20 * MS, MS):
        sender[0].send(begin + 300_000, begin + 300_010, 1)
        receiver.fork(0, begin, 0x1000)
        for index in range(3):
            receiver.begin_part(range(3), index, begin + 10, 0x1000)
            if index == 1 + begin // MS % 2:
                receiver[index].recv(begin + 20, begin + (30 if begin % 3 else 400_000), 0)
            receiver.rank.stream(SAMPLES, index).sample(begin + 25, 0x5000)
            receiver[index].leave(begin + (50 if begin % 3 else 400_010))
        receiver[0].leave(begin + (90 if begin % 3 else 400_020))
        receiver[0].send(begin + 500_000, begin + 500_010, 0)
        sender[0].recv(begin + 400_000, begin + 500_020, 1)
    run.finalize(21 * MS)
    trace = audited(run)
    assert int(trace.job["shifted_events"]) and promises(trace) == {"FORK_JOIN", "LOCK"}
    merge(run.write("one"), "--threads", 1)
    product.run(job_merges.JOB_MERGE, 2, run.write("job"))
    assert files(Path("one")) == files(Path("job")) == files(Path("run"))


def test_too_many_teams_share_definitions():
    run, threads = start(RandomThreads, 1)
    run.finalize(threads.regions(300))
    product.run(product.OFFLINE_BUILD / "tests/merge/small_merge", run.write())
    trace = Trace(Path("run"))
    checks.audit(trace.anchor)
    assert visits(trace) == sorted(threads.visits)
    shared = [members for members, _ in teams(trace).values() if len(members) > 4]
    assert len(shared) == 9 and all(sorted(members) == list(range(9)) for members in shared)
    assert "FORK_JOIN" not in promises(trace)
    assert [note[:38] for note in trace.notes] == ["the run has too many teams of threads,"]


def test_a_property_of_a_thread_is_named_after_its_place():
    run, threads = start()
    threads.parallel([0, 4], MS, [2 * MS] * 2, 3 * MS)
    for number in 0, 2, 4:  # the second recorded nothing
        threads.rank.define("property", 0, data=f"thread_cpus::{number}\0{number}".encode())
    run.finalize(4 * MS)
    assert {name: value for name, value in merged(run).ranks[0].items() if "cpus" in name} == {
        "thread_cpus::0": "0", "thread_cpus::1": "4"}


def long_run(size, blocks, regions=20):
    """Each stream repeats one block, in each of whose regions every thread takes a lock."""
    run, threads = start()
    period = 1000 * regions
    for index in range(size):
        threads[index].put("lock_release", 8, time=2000)
        threads[index].flush()
    for begin in range(2000, 2000 + period, 1000):
        threads.fork(0, begin, 0x1000)
        for index in range(size):
            threads.begin_part(range(size), index, begin, 0x1000)
            threads.wait(index, begin, begin + 2 * index, LOCK, 8)
            threads[index].put("lock_release", 8, time=begin + 2 * index + 1)
            threads[index].leave(begin + 1000)
        threads[0].leave(begin + 1000)
    for stream in map(threads.__getitem__, range(size)):
        records = stream.records
        for _ in range(blocks - 1):
            stream.flush()
            stream.records = records
            stream.tick += 2 * period
    threads.rank.close(2000 + blocks * period, EXITED)
    return run


@pytest.mark.only_once
def test_a_long_run_of_128_threads_needs_little_memory_in_its_job():
    """Its logs take 16 MB, and a block for each thread would take 8."""
    counts = job_merges.measure(long_run(128, 50), "job")
    assert counts["otf2"] > 128 * 1000 * 50 and counts["held"]["largest"] < 6 * 2 ** 20
    assert counts["read"]["total"] < 4 * counts["otf2"]
    printed = product.run("otf2-print", "-L", 127, "job/trace.otf2").stdout
    assert printed.count("THREAD_TEAM_END") == 1000
    assert re.findall(r"ACQUIRE.*Order: (\d+)", printed) == list(map(str, range(128, 128001, 128)))
