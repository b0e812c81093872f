"""Findings about threads, on traces with exact times."""
import pytest
from pytest import approx

from harness.bounded import add_row, add_stretch, allow_totals
from harness.openmp import Team, nanoseconds, region
from harness.profiles import Trace, findings, pick, text

LOOP, OTHER_LOOP, CRITICAL = "solve@a.c:31", "update@a.c:50", "solve@a.c:35"
DGEMM = "solve@a.c:60 > dgemm_@/usr/lib/libopenblas.so+0x10 > inner@/usr/lib/libopenblas.so+0x99"


def loop(*works, place=LOOP):
    """A phase is a function from a team and a time to the time at which it ends."""
    def run(team, now):
        with team.parallel(now, now + max(works), place, size=len(works)) as members:
            for member, work in zip(members, works):
                member.end(now + work)
        return now + max(works)
    return run


def alone(seconds):
    return lambda team, now: now + seconds


def in_turn(*works, hold):
    """After its work, each thread holds a critical section."""
    def run(team, now):
        free, turns = now, {}
        for index in sorted(range(len(works)), key=works.__getitem__):
            turns[index] = max(free, now + works[index])
            free = turns[index] + hold
        with team.parallel(now, free, LOOP) as members:
            for index, member in enumerate(members):
                member.wait("critical", now + works[index], turns[index], CRITICAL,
                            turns[index] + hold)
                member.end(turns[index] + hold)
        return free
    return run


def by_turns(team, now):
    """Two loops in a region, each of which is one thread's."""
    with team.parallel(now, now + 2.001, LOOP) as (first, second):
        first.wait("implicit barrier", now + 1, now + 1, "solve@a.c:40")
        second.wait("implicit barrier", now, now + 1, "solve@a.c:40")
        first.wait("implicit barrier", now + 1, now + 2, "solve@a.c:40")
        second.wait("implicit barrier", now + 2, now + 2, "solve@a.c:40")
        first.end(now + 2)
        second.end(now + 2)
    return now + 2.001


def phases_in_one_region(*phases):
    """Each is the line of a barrier, and every thread's work before that."""
    def run(team, now):
        members = team.fork(now, LOOP)
        for line, works in phases:
            for member, work in zip(members, works):
                member.wait("barrier", now + work, now + max(works), f"solve@a.c:{line}")
            now += max(works)
        team.join(now, members)
        return now
    return run


def two_locks(team, now):
    """The second thread waits for 3 s and then for 2 s."""
    with team.parallel(now, now + 10, LOOP) as (first, second):
        for begin, hold, place in (now, 3, CRITICAL), (now + 6, 2, "solve@a.c:38"):
            first.wait("critical", begin, begin, place, begin + hold)
            second.wait("critical", begin, begin + hold, place, begin + 2 * hold)
            first.wait("barrier", begin + hold, begin + 2 * hold, "solve@a.c:39")
    return now + 10


def tasks(*lengths, count=1):
    def run(team, now):
        with team.parallel(now, now + 2, LOOP) as members:
            for member, length in zip(members, lengths):
                member.end(now)
                member.totalled("task", now, now + 2, "solve@a.c:33", count, length)
        return now + 2
    return run


def totalled(count, *work, lock_waits=None):
    def run(team, now):
        team.totalled(now, now + 2, LOOP, count, 2, work, lock_waits)
        return now + 2
    return run


def job(*ranks, threads=2, steps=1, hosts=None, foreign=False):
    """Each rank has a list of phases, or a function from the step to one. A barrier ends a step."""
    trace = Trace(len(ranks), end=None, hosts=hosts)
    trace.foreign, trace.end = foreign, 1
    sizes = threads if isinstance(threads, list) else [threads] * len(ranks)
    teams = [Team(trace, rank, size) for rank, size in enumerate(sizes)]
    for step in range(steps):
        arrivals = []
        for team, phases in zip(teams, ranks):
            arrivals.append(trace.end)
            for phase in phases(step) if callable(phases) else phases:
                arrivals[-1] = phase(team, arrivals[-1])
        trace.end = max(arrivals)
        for rank, arrival in enumerate(arrivals):
            trace[rank].collective("MPI_Barrier", arrival, trace.end,
                                   site=None if foreign else "a.c:90")
    return trace


def prose(trace):
    return " ".join(text(trace).split())


# The phases, the only finding's kind, what mending saves, its line, and some of its words.
CAUSES = {
    "uneven": ([loop(1, 1, 9, 1)], "thread_imbalance", 6, 31, "thread 2 works 9.0x as long"),
    "few sections": ([loop(4, 4, 0, 0)], "thread_imbalance", 2, 31,
                     "3.0x as long as the others on average, and the idlest hardly at all"),
    "single": ([loop(4, 0, 0, 0)], "thread_imbalance", 3, 31, "thread 0 does nearly all"),
    "two places": ([loop(1, 1, 9, 1), loop(5, 1, 1, 1, place=OTHER_LOOP)], "thread_imbalance", 9,
                   31, "has 67% of the cost; another 33% is in the parallel region at a.c:50."),
    "small team": ([loop(4, 4), loop(1, 1, 1, 1, place=OTHER_LOOP)], "thread_imbalance", 2, 31,
                   "only 2 of the 4 threads take part"),
    "few tasks": ([tasks(2, 1, 0.5, 0.5)], "thread_imbalance", 1, 31, "Split the longest tasks"),
    "library": ([loop(1, 1, 9, 1, place=DGEMM)], "thread_imbalance", 6, 60,
                "in dgemm_ at a.c:60. The library divides that work"),
    "serial": ([alone(4), loop(1, 1, 1, 1)], "serial_section", 3, 31, "one thread of 4 works"),
    "critical": ([in_turn(1, 1, 1, 1, hold=1)], "thread_contention", 3, 35,
                 "for the critical section at a.c:35, for 30% of their time in the parallel region "
                 "at a.c:31, and then at a barrier"),
    "totalled lock": ([totalled(1000, *[1] * 4, lock_waits=[1] * 4)], "thread_contention", 1, 31,
                      "a lock or critical section in the parallel region at a.c:31"),
    "tiny regions": ([totalled(100000, *[0.5] * 4)], "thread_overhead", 1.5, 31,
                     "runs 100,000 times. It takes 20.0 us each time, of which a thread works for "
                     "5.00 us"),
    "slow forks": ([totalled(200, *[0.01] * 4)], "thread_overhead", 1.99, 31,
                   "check their binding first"),
    "tiny tasks": ([tasks(*[0.5] * 4, count=500000)], "thread_overhead", 1.5, 31,
                   "Make the tasks larger"),
}
ONLY_TOTALLED = {"totalled lock", "tiny regions", "slow forks"}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_cause_is_found_once_with_its_cost_and_line(cause):
    phases, kind, seconds, line, words = CAUSES[cause]
    (finding,) = findings(job(phases, phases, threads=4).write()).values()
    assert pick(finding, "kind", "seconds", "ranks", "file", "line") == (
        kind, approx(seconds), [0, 1], "a.c", line)
    assert words in finding["text"]
    assert finding["worst_rank"] is not None or cause in ONLY_TOTALLED


@pytest.mark.parametrize("cause", ["uneven", "serial", "critical"])
def test_another_tools_trace_gets_the_same_finding(cause):
    phases, kind, seconds, line, _ = CAUSES[cause]
    (finding,) = findings(job(phases, phases, threads=4, foreign=True).write()).values()
    assert pick(finding, "kind", "seconds", "line") == (kind, approx(seconds), line)
    assert "--sample" not in finding["text"]


def test_threads_with_even_sums_that_work_by_turns_are_uneven():
    finding = findings(job([by_turns]).write())["thread_imbalance"]
    assert finding["seconds"] == approx(1, rel=0.01) and "barrier at a.c:40" in finding["text"]


def test_each_lock_of_a_region_has_its_own_share():
    (finding,) = findings(job([two_locks]).write()).values()
    assert pick(finding, "kind", "seconds", "line") == ("thread_contention", approx(5), 35)
    assert "a.c:35, for 15% of their time" in finding["text"]
    assert "60% of the cost; another 40% is for the critical section at a.c:38" in finding["text"]


def test_one_barrier_of_many_is_given_only_its_own_waiting():
    phases = phases_in_one_region((40, (5, 1)), (41, (4, 1)), (42, (4, 1)))
    words = findings(job([phases]).write())["thread_imbalance"]["text"]
    assert "40% of the waiting is at the barrier at a.c:40" in words


def test_the_work_between_frequent_barriers_counts_them_all():
    def run(team, now):
        with team.parallel(now, now + 2, LOOP) as members:
            for member in members:
                for line, waiting in (40, 0.6), (41, 0.4):
                    member.totalled("barrier", now, now + 2, f"solve@a.c:{line}", 25000, waiting)
        return now + 2
    words = findings(job([run]).write())["thread_overhead"]["text"]
    assert "50,000 times at the barrier at a.c:40 and others, with only 20.0 us of work" in words


def test_one_threads_work_is_not_too_small_because_its_team_is_large():
    (finding,) = findings(job([totalled(4000, 1.99, *[0] * 63)], threads=64).write()).values()
    assert finding["kind"] == "thread_imbalance" and "does nearly all the work" in finding["text"]


def test_a_single_block_that_a_large_team_runs_by_turns_is_not_too_small():
    steps = [(40, [0.002 * (thread == step) for thread in range(32)]) for step in range(32)]
    found = findings(job([phases_in_one_region(*steps)], threads=32).write())
    finding = found["thread_imbalance"]
    assert "thread_overhead" not in found
    assert finding["seconds"] == approx(0.062)
    assert "barrier at a.c:40" in finding["text"] and "single" in finding["text"]


def test_a_loop_is_not_taken_for_tasks_because_its_region_has_a_short_one():
    def run(team, now):
        with team.parallel(now, now + 9, LOOP) as (first, second):
            first.task(now, now + 0.1, "solve@a.c:33")
            first.end(now + 1)
        return now + 9
    words = findings(job([run]).write())["thread_imbalance"]["text"]
    assert "thread 1 works 9.0x as long" in words and "task" not in words


def test_the_figures_of_a_finding_are_given_as_one_ranks():
    words = findings(job([loop(8.5, 1)], [loop(1, 9)]).write())["thread_imbalance"]["text"]
    assert "On rank 1, the worst of ranks 0-1, thread 1 works 9.0x" in words


def test_several_causes_share_the_loss():
    found = findings(job([alone(4), in_turn(1, 1, hold=4), loop(1, 7, place=OTHER_LOOP)]).write())
    assert [pick(row, "kind", "seconds") for row in found.values()] == [
        ("thread_contention", approx(4)), ("thread_imbalance", approx(3)),
        ("serial_section", approx(2))]


def test_a_lock_that_nobody_queues_for_does_not_take_the_blame():
    assert list(findings(job([in_turn(1, 9, hold=0.5)]).write())) == ["thread_imbalance"]


def test_samples_name_the_function_of_a_serial_section():
    trace = job([alone(4), loop(1, 1)])
    trace.sample(trace[0], 1, 4, "main@a.c:20 > sort_cells@cells.c:7")
    trace.sample(trace[0], 4, 5, "main@a.c:21")
    assert "75% of its samples there are in sort_cells (cells.c)" in prose(trace.write())


@pytest.mark.parametrize("serial, expected", [(0, {}), (7, {"serial_section": approx(3.5)})])
def test_tiny_regions_whose_total_was_given_up_are_no_serial_section(serial, expected):
    """Of 20 s, two windows hold a loop each, and then 1 s that shows no region."""
    trace = allow_totals(Trace(1, end=21))
    team = Team(trace, 0, 2)
    for start in 1, 11:
        loop(1, 1)(team, start)
        trace[0].collective("MPI_Barrier", start + 2, start + 2, site="a.c:90")
        for thread in team.threads:
            add_stretch(thread, start + 2, start + 10)
    ticks = nanoseconds(18 - serial)
    place = {"region": region(trace, "parallel", OTHER_LOOP), "site": trace.site(OTHER_LOOP),
             "team_size": 2, "duration_ns": ticks}
    add_row(trace[0], 21, "forks", 10 ** 6, **place)
    for thread in team.threads:
        add_row(thread, 21, "constructs", 10 ** 6, self_ns=ticks, **place)
    found = findings(trace.write())
    assert {kind: row["seconds"] for kind, row in found.items()} == expected


def test_a_window_has_its_own_findings():
    trace = job(lambda step: [loop(1, 9) if step else loop(9, 9)], steps=2).write()
    assert findings(trace, "--to", 10) == {}
    assert findings(trace, "--from", 10)["thread_imbalance"]["seconds"] == approx(4)


LATE = {
    "uneven": ([loop(0.5, 0.5, 6.5, 0.5)], 4, "thread 2 works 13x as long"),
    "serial": ([alone(4), loop(1, 1, 1, 1)], 4, "one thread of 4 works alone"),
    "critical": ([in_turn(0, 0, 0, 0, hold=2)], 4, "the critical section at a.c:35"),
    "fewer": ([loop(4, 4)], 2, "it has 2, and the others 4"),
    "one": ([loop(8)], 1, "it has 1, and the others 4"),
}


@pytest.mark.parametrize("cause", LATE)
def test_a_rank_is_late_because_of_its_threads(cause):
    phases, threads, words = LATE[cause]
    trace = job(*[[loop(2, 2, 2, 2)]] * 15, phases, threads=[4] * 15 + [threads])
    (finding,) = findings(trace.write()).values()
    assert pick(finding, "kind", "ranks") == ("load_imbalance", [15])
    assert "It is late because of its threads: " in finding["text"] and words in finding["text"]
    assert "Spread that work" not in finding["text"]


def test_the_findings_of_a_late_rank_add_up_to_what_mending_it_saves():
    found = findings(job([loop(4, 4)], [loop(8, 0)]).write())
    assert {kind: row["seconds"] for kind, row in found.items()} == approx(
        {"load_imbalance": 2, "thread_imbalance": 2})
    assert found["thread_imbalance"]["ranks"] == [1]


def test_a_loss_is_not_split_until_neither_part_matters():
    (finding,) = findings(job([loop(8.5, 8.5)], [loop(10, 7)]).write()).values()
    assert pick(finding, "kind", "seconds", "ranks") == ("thread_imbalance", approx(1.5), [1])


def test_more_work_is_not_blamed_on_threads_that_are_as_uneven_as_the_others():
    found = findings(job([loop(1, 3)], [loop(3, 9)]).write())
    assert "Spread that work evenly" in found["load_imbalance"]["text"]
    assert "threads" not in found["load_imbalance"]["text"]


def test_a_loss_of_only_the_rank_with_most_work_is_still_told():
    (finding,) = findings(job(*[[loop(0.01, 0.03)]] * 15, [loop(3, 9)]).write()).values()
    assert "Spread that work evenly. Of its time, 3.00 s could also be saved" in finding["text"]


def test_a_late_rank_with_a_gpu_may_be_waiting_for_that():
    trace = job([loop(1, 1)], [loop(3, 3)])
    trace.property("gpu_runtime", "CUDA", 1)
    assert "any waiting for a GPU." in findings(trace.write())["load_imbalance"]["text"]


def test_a_node_is_slow_because_of_its_threads():
    trace = job(*[[loop(2, 2)]] * 4, *[[loop(4)]] * 2, threads=[2] * 4 + [1] * 2, hosts="aabbcc")
    words = findings(trace.write())["slow_node"]["text"]
    assert "because of their threads: they have 1" in words and "--exclude" not in words


@pytest.mark.parametrize("late, usual", [((4, 0), (2, 2)), ((4, 3.5), (2, 1.5))])
def test_ranks_that_are_late_in_turn_are_not_surely_so_for_a_loss_that_all_have(late, usual):
    """The sums are alike, though only in the first case are the threads why."""
    ranks = [lambda step, rank=rank: [loop(*(late if step == rank else usual))]
             for rank in range(8)]
    words = findings(job(*ranks, steps=8).write())["moving_imbalance"]["text"]
    assert "Its threads may be why" in words and "thread 0 works" in words
    assert "because of" not in words and "Balance each step" in words


def test_a_rank_keeps_another_waiting_in_turn_because_of_its_threads():
    trace = job(lambda step: [loop(2, 2) if step else loop(8, 0)],
                lambda step: [loop(3, 3) if step else loop(4, 4)], steps=4)
    words = findings(trace.write())["moving_imbalance"]["text"]
    assert "rank 0" in words and "It is late because of its threads: thread 0 works" in words


def test_a_loss_on_a_rank_that_is_no_slower_for_it_saves_nothing():
    trace = job([loop(9, 9)], [loop(9, 1)]).write()
    assert findings(trace) == {}
    assert "for only 78% of their time. They idle above all on ranks" in prose(trace)


def test_a_loss_saves_no_more_than_until_another_rank_is_the_slowest():
    assert findings(job([loop(8.5, 8.5)], [loop(10, 0)]).write())["thread_imbalance"][
        "seconds"] == approx(1.5)


@pytest.mark.parametrize("phases, unrecorded, words", [
    ([loop(9, 10)], None, "The run is healthy: its threads compute for 95% of their time"),
    ([alone(10), loop(9, 10)], "off", "threads may idle in it: OpenMP was not recorded (off)"),
    ([alone(1.8), in_turn(4, 4, hold=0.9), loop(0.6, 2.4, place=OTHER_LOOP)], None,
     "No single cause stands out, though the threads compute for only 73%"),
    ([alone(10), loop(0.01, 0.01, place=DGEMM)], None, "further threads run only for a moment")])
def test_the_verdict_fits_the_threads(phases, unrecorded, words):
    trace = job(phases)
    if unrecorded:
        trace.property("openmp_unrecorded", unrecorded, 0)
    shown = prose(trace.write())
    assert words in shown and ("healthy" in shown) == ("healthy" in words)


def test_a_librarys_large_team_for_a_moment_does_not_make_the_programs_small():
    trace = job([loop(*[0.01] * 16, place=DGEMM), loop(9, 9)], threads=16)
    assert findings(bind(trace, ["0-1"], cpu=2).write()) == {}


def bind(trace, cpus, of_threads=None, cpu=1, switches=0):
    """`of_threads` has a list for each rank. By default they have the rank's CPUs."""
    for rank, own in enumerate(cpus):
        trace.property("cpus", own, rank)
        count = sum(thread.rank == rank for thread in trace.threads)
        for number, thread_cpus in enumerate(of_threads[rank] if of_threads else [own] * count):
            trace.property(f"thread_cpus::{number}", thread_cpus, rank)
        for time in 1, trace.end:
            trace.resources(rank, time, cpu_time=cpu * time * 1e9,
                            involuntary_switches=switches * time)
    return trace


# Four equal shares of 2 s on each rank, of which one ends early by the luck of the scheduler.
@pytest.mark.parametrize("cpus, of_threads, longest, kind, words", [
    ("01", None, 8, "oversubscription", "4 threads of 1 rank take turns on 1 CPU (0)"),
    ("01", None, 8, "oversubscription", "mpirun --map-by slot:PE=4"),
    (["0-3", "0-3"], None, 4, "oversubscription", "set OMP_NUM_THREADS=2"),
    ("00", ["0123", "0123"], 4, "shared_core", "2 threads of 2 ranks take turns on 1 CPU"),
    ("04", ["0011", "4455"], 4, "oversubscription", "2 threads of 1 rank take turns on 1 CPU")])
def test_crowded_threads_are_not_blamed_on_the_code(cpus, of_threads, longest, kind, words):
    phases = [loop(longest, longest, longest, longest / 2)]
    trace = bind(job(phases, phases, threads=4), cpus, of_threads, cpu=8 / longest)
    (finding,) = findings(trace.write()).values()
    assert pick(finding, "kind", "seconds", "ranks", "line") == (
        kind, approx(longest - 2), [0, 1], 31)
    assert words in finding["text"]


@pytest.mark.parametrize("switches, kinds", [(300, ["oversubscription"]), (1, [])])
def test_crowded_threads_are_found_though_other_processes_have_most_of_the_cpus(switches, kinds):
    trace = bind(job([loop(8, 8, 8, 7)], threads=4), ["0-1"], cpu=0.4, switches=switches)
    assert list(findings(trace.write())) == kinds


def test_a_long_iteration_is_found_in_a_crowd_whichever_thread_gets_it():
    trace = job([loop(9, 1, 1, 1), loop(1, 9, 1, 1), loop(1, 1, 9, 1)], threads=4)
    first, *_ = findings(bind(trace, ["0-1"], cpu=2).write()).values()
    assert first["kind"] == "thread_imbalance" and "one is far the longest" in first["text"]


def test_threads_that_run_one_after_the_other_are_crowded_and_not_too_small():
    found = findings(bind(job([totalled(100000, 1, 1)]), "0").write())
    assert [pick(row, "kind", "seconds") for row in found.values()] == [
        ("oversubscription", approx(1))]


def test_a_fault_on_one_cpu_is_told_but_costs_nothing_yet():
    (finding,) = findings(bind(job([loop(2, 17)]), "0").write()).values()
    assert pick(finding, "kind", "seconds") == ("oversubscription", approx(1))
    assert "besides that thread 1 works 8.5x as long" in finding["text"]


@pytest.mark.parametrize("cpu, switches, words", [
    (0.5, 100, "lose their CPUs"), (0.5, 1, "Uneven threads cost"),
    (0.01, 100, "Uneven threads cost")])
def test_threads_that_other_processes_delay_by_turns_are_not_uneven(cpu, switches, words):
    trace = job([loop(1, 2), loop(2, 1)])
    assert words in prose(bind(trace, ["0-1"], cpu=cpu, switches=switches).write())


def test_a_few_preemptions_of_each_of_many_threads_hide_nothing():
    trace = job([loop(*[1] * 15, 1.9)], threads=16)
    assert "thread_imbalance" in findings(bind(trace, ["0-15"], cpu=5, switches=30).write())


def test_preempted_threads_have_their_whole_time_without_a_task_told():
    trace = bind(job([tasks(1, 0.25)]), ["0-1"], cpu=0.3, switches=100)
    assert "without a task for 69% of their time" in prose(trace.write())


@pytest.mark.parametrize("forks, words", [(500, "often lose their CPUs"), (50000, "too small")])
def test_threads_that_are_preempted_while_they_spin_do_not_make_a_region_too_small(forks, words):
    trace = bind(job([totalled(forks, 0.01, 0.01)]), ["0-1"], cpu=0.5, switches=100)
    assert words in prose(trace.write())


@pytest.mark.parametrize("phases, told", [([loop(9)], True), ([alone(9), loop(0.1)], False)])
def test_the_verdict_tells_of_parallel_regions_with_one_thread(phases, told):
    shown = prose(job(phases, threads=1).write())
    assert "healthy" in shown and ("have only one thread" in shown) == told


def test_threads_that_seem_to_work_while_they_have_no_cpu_are_not_healthy():
    shown = prose(bind(job([loop(4, 4)]), ["0-1"], cpu=1, switches=100).write())
    assert "often lose their CPUs" in shown and "healthy" not in shown


@pytest.mark.parametrize("works, words", [
    ((9, 0, 0), "late because of its threads: thread 0 does"), ((9, 9, 9), "Spread that work")])
def test_a_crowd_that_all_ranks_are_in_makes_none_of_them_late(works, words):
    trace = bind(job([loop(3, 3, 3)], [loop(*works)], threads=3), ["0-1"] * 2)
    assert words in findings(trace.write())["load_imbalance"]["text"]


def test_a_rank_is_late_because_it_has_fewer_cores():
    trace = bind(job([loop(2, 2)], [loop(2, 2)], [loop(4, 4)]), ["0-1", "2-3", "4"], cpu=1)
    found = findings(trace.write())
    assert list(found) == ["oversubscription", "load_imbalance"]
    assert "of its threads: 2 threads take turns on 1 CPU" in found["load_imbalance"]["text"]


@pytest.mark.parametrize("cpus, of_threads, cpu", [
    ("04", ["0123", "4567"], 4), (["0-3", "4-7"], None, 4), (["0-7"] * 2, None, 4),
    (["0-1"] * 2, None, 0.1)])
def test_threads_with_cpus_enough_or_asleep_are_not_crowded(cpus, of_threads, cpu):
    phases = [loop(2, 2, 2, 2)]
    assert findings(bind(job(phases, phases, threads=4), cpus, of_threads, cpu).write()) == {}


def test_one_of_many_ranks_with_many_threads_is_found_by_any_number_of_threads(report):
    ranks = [[loop(*[1] * 15, 9 if rank == 37 else 1)] for rank in range(48)]
    trace = bind(job(*ranks, threads=16, hosts=[f"n{rank // 4}" for rank in range(48)]),
                 [rank % 4 * 16 for rank in range(48)],
                 [range(rank % 4 * 16, rank % 4 * 16 + 16) for rank in range(48)]).write()
    (finding,) = report.json(trace, "--threads", 1)["findings"]
    assert finding["ranks"] == [37] and "thread 15 works 9.0x as long" in finding["text"]
    assert report.json(trace, "--threads", 3)["findings"] == [finding]
