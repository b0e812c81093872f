"""How OpenMP's constructs are recorded and totalled, against what the programs measure."""
import re
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import otf2
import pytest

from harness import checks, mpis, product, records, sources

PROGRAMS = product.SOURCE / "tests/sources/programs"
RUNTIMES = {"libgomp": (), "libomp": ("-cc=clang",)}
QUIET = {"OMP_WAIT_POLICY": "passive"}
SPAN, LONGEST_TINY = 0.010, 0.0016
MARGIN = 1.01  # for the conversion of the tracer's clock


def program(runtime, name, *libraries):
    return sources.program(mpis.get("mpich"), name, "-O2", "-fopenmp", "-rdynamic",
                           "-D_GNU_SOURCE", *RUNTIMES[runtime], *libraries)


def line_of(name, label):
    lines = (PROGRAMS / name).read_text().splitlines()
    number, = (number for number, line in enumerate(lines, 1) if f"/* {label} */" in line)
    return number


def frames(context):
    return [] if context is None else [
        (context.region.name, getattr(context.source_code_location, "line_number", 0)),
        *frames(context.parent)]


class Trace:
    """The visits and totals of a run of one rank, with times in seconds."""

    def __init__(self, runtime, name, scenario, folder="out", killed=False, partial=False,
                 libraries=(), **env):
        self.name = name
        run = mpis.get("mpich").trace(1, program(runtime, name, *libraries), scenario,
                                      folder=folder,
                                      env={**QUIET, "MPITRACE_MERGE": "later", **env},
                                      status=None if killed else 0, timeout=60)
        assert killed == (run.returncode != 0)
        self.measured = {name: float(value) for name, value in
                         re.findall(r"(?m)^(\w+) ([\d.]+)$", run.stdout)}
        self.said, self.anchor = records.said(run), run.anchor
        self.journal_size = (run.folder / "journal/0.journal").stat().st_size
        assert "damaged" not in product.run(product.tool("merge"), run.folder).stderr
        checks.audit(run.anchor, partial=killed or partial)
        self.visits, self.totals = [], []
        with otf2.reader.open(str(run.anchor)) as archive:
            self.threads = [location for location in archive.definitions.locations
                            if location.type == otf2.LocationType.CPU_THREAD]
            self.properties = {each.name.removeprefix("mpitrace::"): each.value
                               for each in archive.definitions.location_group_properties}
            self.read(archive.events)

    def read(self, events):
        stacks = defaultdict(list)
        for location, event in events:
            stack, time = stacks[location], event.time / 1e9
            said = {key.name.removeprefix("mpitrace::"): value
                    for key, value in (event.attributes or {}).items()}
            if isinstance(event, otf2.events.Enter):
                stack.append(SimpleNamespace(
                    region=event.region, name=event.region.name, begin=time,
                    thread=self.threads.index(location), frames=frames(said.get("site")),
                    around=[visit for visit in stack if visit.name != "(run)"]))
                self.visits.append(stack[-1])
            elif isinstance(event, otf2.events.Leave):
                visit = stack.pop()
                visit.end, visit.seconds = time, time - visit.begin
                visit.unfinished, visit.calls = "unfinished" in said, said.get("calls", 1)
            elif isinstance(event, otf2.events.ParameterUnsignedInt) and "duration_ns" in said:
                self.totals.append(SimpleNamespace(
                    region=said["region"], count=event.value, seconds=said["duration_ns"] / 1e9,
                    begin=time - said["first_ns"] / 1e9, end=time - said["last_ns"] / 1e9,
                    frames=frames(said.get("site")),
                    longest=said.get("longest_work_ns", 0) / 1e9, around=list(stack),
                    member=self.threads.index(said["thread"]) if "thread" in said else None))

    def at(self, items, kind, label):
        """Compilers give some constructs the line after their pragma's."""
        line = line_of(self.name, label)
        return [item for item in items if re.match(rf"(!\$omp )?{kind}", item.region.name) and
                (item.frames[0][1] if kind == "omp_set_lock" else item.region.begin_line_number)
                in (line, line + 1)]

    def recorded(self, kind, label):
        return self.at(self.visits, kind, label)

    def totalled(self, kind, label, member=None):
        return [total for total in self.at(self.totals, kind, label) if total.member == member]

    def count(self, kind, label, team=1):
        return (len(self.recorded(kind, label)) / team +
                sum(total.count for total in self.totalled(kind, label)))

    def seconds(self, kind, label):
        return sum(item.seconds for item in self.recorded(kind, label) + self.totalled(kind, label))

    def named(self, name):
        return [visit for visit in self.visits if visit.name == name]

    def works(self, label):
        """{thread: [the work of each recorded part]} of a region without waits or tasks."""
        works = defaultdict(list)
        for barrier in self.recorded("implicit barrier", label):
            works[barrier.thread].append(barrier.begin - barrier.around[-1].begin)
        return works


def kinds(visits):
    return [re.sub(r"!\$omp | @.*", "", visit.name) for visit in visits]


@pytest.fixture(scope="module", params=RUNTIMES)
def tiny(request, tmp_path_factory):
    return Trace(request.param, "totals.c", "all", tmp_path_factory.mktemp("tiny") / "out")


@pytest.fixture(scope="module", params=RUNTIMES)
def mixed(request, tmp_path_factory):
    return Trace(request.param, "constructs.c", "interleaved",
                 tmp_path_factory.mktemp("mixed") / "out", partial=True)


def test_every_construct_is_either_recorded_or_totalled(tiny):
    for kind, label, team, count in [
            ("parallel", "TINY", 2, tiny.measured["regions"]), ("parallel", "SERIAL", 1, 20000),
            ("parallel", "INACTIVE", 1, 20000), ("omp_set_lock", "LOCK", 1, 10000),
            ("critical", "CRITICAL", 1, 10000), ("barrier", "BARRIER", 1, 600),
            ("task ", "TASK", 1, 5000), ("critical", "POLL", 1, 50000)]:
        assert tiny.count(kind, label, team) == count, label
    for kind, label in [("parallel", "SERIAL"), ("parallel", "INACTIVE"), ("critical", "POLL")]:
        assert len(tiny.recorded(kind, label)) < 2000, label
    # A busy machine may take too long over every execution of a team.
    assert tiny.totalled("parallel", "TINY") or tiny.measured["quick"] < 200
    assert tiny.count("parallel", "NESTED", 2) == 100
    assert tiny.count("parallel", "SPAWNS", 2) == 300


def test_a_totalled_region_is_recorded_when_it_is_long_or_calls_mpi(tiny):
    long = [work for work in tiny.works("TINY")[1] if work > 0.003 / MARGIN]
    assert len(long) >= tiny.measured["long"] > 0
    calls = [call for call in tiny.named("MPI_Barrier") if call.thread == 1]
    assert [kinds(call.around) for call in calls] == [["parallel"]] * int(tiny.measured["with_mpi"])


def test_totals_have_each_threads_work_and_the_longest_of_each_execution(tiny):
    works, measured = tiny.works("TINY"), tiny.measured
    forks = tiny.totalled("parallel", "TINY")
    whole = sum(total.seconds for total in forks) + sum(
        part.seconds for part in tiny.recorded("parallel", "TINY") if part.thread == 0)
    longest = sum(total.longest for total in forks) + sum(map(max, zip(works[0], works[1])))
    assert whole <= measured["inside"] * MARGIN
    assert measured["longest"] / MARGIN <= longest <= measured["inside"] * MARGIN
    for thread in 0, 1:
        shares = tiny.totalled("parallel", "TINY", thread)
        work = sum(total.seconds for total in shares) + sum(works[thread])
        assert measured[f"work{thread}"] / MARGIN <= work <= longest
        assert all(share.seconds <= fork.longest <= fork.seconds * MARGIN
                   for share, fork in zip(shares, forks))
    # Each thread works for 10 us in every second execution, so its own sum is half of this.
    assert sum(fork.longest for fork in forks) >= 10e-6 / MARGIN * sum(fork.count for fork in forks)


def test_totals_keep_regions_apart_that_take_turns_on_a_changing_team(tiny):
    # libgomp ends a thread when the team shrinks, so the third member may be several.
    members = [[0], [1], range(2, len(tiny.threads))]

    def shares(label, threads):
        return [share for thread in threads for share in tiny.totalled("parallel", label, thread)]

    for label in "BUSY", "IDLE":
        assert [sum(part.thread in threads for part in tiny.recorded("parallel", label)) +
                sum(share.count for share in shares(label, threads))
                for threads in members] == [600, 600, 120]
    for index, threads in enumerate(members):
        work = sum(sum(tiny.works("BUSY")[thread]) for thread in threads)
        work += sum(share.seconds for share in shares("BUSY", threads))
        assert work >= tiny.measured[f"busy{index}"] / MARGIN
    assert len([work for work in tiny.works("IDLE")[1] if work > 0.002 / MARGIN]) >= 4


def test_totals_of_tasks_and_locks_have_their_time(tiny):
    available = tiny.seconds("parallel", "AROUND_TASKS")
    assert tiny.measured["task_work"] / MARGIN <= tiny.seconds("task ", "TASK") <= available
    assert 0 < tiny.seconds("critical", "CRITICAL") + tiny.seconds("omp_set_lock", "LOCK") <= (
        tiny.measured["most_lock_wait"] * MARGIN)


def test_tasks_at_the_closing_barrier_of_a_totalled_region_are_work(tiny):
    work = sum(total.seconds for thread in (0, 1)
               for total in tiny.totalled("parallel", "SPAWNS", thread))
    region = (tiny.recorded("parallel", "SPAWNS") + tiny.totalled("parallel", "SPAWNS"))[0].region
    work += sum(item.seconds for item in tiny.visits + tiny.totals
                if "task" in item.region.name and
                any(each.region is region for each in item.around))
    assert work >= tiny.measured["spawned_work"] / MARGIN


def test_totals_are_placed_in_time(tiny):
    for total in tiny.totals:
        assert total.seconds / MARGIN - 1e-6 <= total.end - total.begin
        assert total.end - total.begin <= (SPAN + LONGEST_TINY) * MARGIN
        if len(total.around) > 1:
            assert total.around[-1].begin - 1e-6 <= total.begin
            assert total.end <= total.around[-1].end + 1e-6


def test_polls_stay_folded_between_locks(tiny):
    polls = tiny.named("MPI_Test")
    assert sum(poll.calls for poll in polls) == 50000 and len(polls) < 5000


def test_the_journal_stays_small(tiny):
    run, = (visit for visit in tiny.named("(run)") if visit.thread == 0)
    assert tiny.journal_size < 30_000 + 2 * 400_000 * run.seconds


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_region_that_follows_itself_is_counted_whatever_interrupts_that(runtime):
    trace = Trace(runtime, "totals.c", "repeats", partial=True)
    measured, parts = trace.measured, trace.recorded("parallel", "REPEATED")
    assert measured["sum"] == measured["of_one"] + 2 * measured["of_two"]
    forks = [part for part in parts if part.thread == 0]
    totals = trace.totalled("parallel", "REPEATED")
    assert len(forks) < sum(total.count for total in totals)
    callers = Counter()
    for item in forks + totals:
        callers[item.frames[1][1]] += getattr(item, "count", 1)
    assert callers == {line_of("totals.c", "FIRST_CALLER"): measured["first"],
                       line_of("totals.c", "OTHER_CALLER"): measured["other"]}
    assert measured["of_two"] == len(parts) - len(forks) + sum(
        share.count for thread in range(1, len(trace.threads))
        for share in trace.totalled("parallel", "REPEATED", thread))
    assert sum(bool(call.around) for call in trace.named("MPI_Barrier")) == measured["calls"]
    assert sum(part.seconds > 0.002 / MARGIN for part in forks) >= measured["long"] > 0
    assert sum(item.seconds for item in forks + totals) <= measured["seconds"] * MARGIN


def test_a_region_that_follows_itself_is_counted_when_its_join_writes_the_totals():
    """It does if it ends a marked region after a heartbeat."""
    library = sources.program(mpis.get("mpich"), "lingering.c", "-D_GNU_SOURCE", "-shared", "-fPIC")
    trace = Trace("libgomp", "totals.c", "ends_marker", libraries=[library])
    assert trace.totalled("parallel", "ENDS_MARKER")
    assert trace.count("parallel", "ENDS_MARKER") == trace.measured["regions"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_regions_that_take_turns_keep_their_own_counts_paths_and_work(runtime):
    trace = Trace(runtime, "totals.c", "turns")
    measured = trace.measured
    for label in "WORKS_IN_TURN", "READS_IN_TURN":
        parts, totals = trace.recorded("parallel", label), trace.totalled("parallel", label)
        forks = [part for part in parts if part.thread == 0]
        assert len(forks) < sum(total.count for total in totals)
        depths = Counter()
        for item in forks + totals:
            depths[len(item.frames)] += getattr(item, "count", 1)
        assert [*depths.values()] == [measured["laps"]] * int(measured["depths"])
        assert measured["of_two"] == len(parts) - len(forks) + sum(
            share.count for share in trace.totalled("parallel", label, 1))
    for thread in 0, 1:
        work = sum(share.seconds for share in trace.totalled("parallel", "WORKS_IN_TURN", thread))
        work += sum(part.seconds for part in trace.recorded("parallel", "WORKS_IN_TURN")
                    if part.thread == thread)
        assert work >= measured[f"work{thread}"] / MARGIN
    assert trace.count("parallel", "AROUND_MOVES", 2) == measured["laps"]
    assert trace.count("parallel", "MOVES") == measured["places"]


def test_regions_are_totalled_sooner_if_their_waits_take_much_room():
    trace = Trace("libgomp", "totals.c", "dense")
    assert trace.count("parallel", "DENSE") == trace.measured["regions"]
    assert trace.journal_size < 30_000 + 600_000 * trace.measured["seconds"]


@pytest.mark.parametrize("runtime, live", [("libgomp", "map"), ("libomp", "copy")])
def test_threads_that_are_stuck_in_a_totalled_region_show_where(runtime, live):
    trace = Trace(runtime, "totals.c", "stuck", killed=True, MPITRACE_LIVE=live)
    assert trace.totals
    waits = [visit for visit in trace.visits if visit.unfinished and visit.around]
    assert sorted(kinds([*wait.around, wait]) for wait in waits) == [
        ["parallel", "barrier"], ["parallel", "barrier"], ["parallel", "omp_set_lock"]]
    assert all(wait.seconds > 1 for wait in waits)
    # Only the last total is lost, and each execution takes 20 us.
    assert 0 <= trace.measured["regions"] - trace.count("parallel", "STUCK", 3) <= (
        SPAN + LONGEST_TINY) / 20e-6


def test_markers_never_end_a_construct(mixed):
    outer, = mixed.named("ended inside")
    barriers = mixed.recorded("barrier", "AFTER_MARKERS")
    assert sorted(kinds(barrier.around) for barrier in barriers) == [
        ["ended inside", "parallel", "begun inside"], ["parallel", "begun inside"]]
    assert all(barrier.around[-2].end <= outer.end for barrier in barriers)
    assert [visit.around for visit in mixed.named("after")] == [[]]
    assert Counter(map(tuple, (kinds(visit.around) for visit in mixed.named("handed on")))) == {
        ("parallel",): 600}
    assert not [line for line in mixed.said if "region" in line]


def test_a_region_inside_an_mpi_call_is_that_calls_time(mixed):
    assert mixed.named("MPI_Reduce_local") and not mixed.count("parallel", "IN_CALLBACK")


def test_a_call_in_a_critical_section_in_a_task(mixed):
    call, = mixed.named("MPI_Comm_test_inter")
    assert kinds(call.around) == ["parallel", "task"]


def test_a_pause_leaves_out_only_what_lies_wholly_in_it(mixed):
    assert not mixed.count("parallel", "PAUSED")
    parts = mixed.recorded("parallel", "RESUMED")
    assert sorted(part.thread for part in parts) == [0, 1]
    # The first thread's barrier begins after the pause, and may be totalled.
    assert [item for item in mixed.visits + mixed.totals if "omp barrier" in item.region.name and
            any(part in item.around for part in parts)]


def test_a_region_may_finalise_mpi(mixed):
    assert kinds(mixed.named("MPI_Finalize")[0].around) == ["parallel"]
    assert len(mixed.recorded("parallel", "FINALIZES")) == 2


def test_calls_in_a_body_have_their_lines_on_every_thread(mixed):
    calls = mixed.named("MPI_Is_thread_main")
    assert sorted(call.thread for call in calls) == [0, 1]
    for call in calls:
        assert [line for _, line in call.frames[:2]] == [
            line_of("constructs.c", "ASK"), line_of("constructs.c", "CALL_OF_ASK")]
        assert ("calls_in_body" in dict(call.frames)) == (call.thread == 0)
    assert not [name for visit in mixed.visits for name, _ in visit.frames
                if re.search("thunk|construct_|gomp_part|kmp_part", name)]


def test_a_body_may_end_with_a_jump_to_mpi(mixed):
    first, second = (line_of("constructs.c", label) for label in ("FIRST_JUMP", "SECOND_JUMP"))
    lines = sorted(call.frames[0][1] for call in mixed.named("MPI_Query_thread"))
    assert len(lines) == 4 and {*lines[:2]} <= {first, first + 1}
    assert {*lines[2:]} <= {second, second + 1}


def test_each_threads_cpus_are_recorded(mixed):
    for thread in 0, 1:
        assert mixed.properties[f"thread_cpus::{thread}"] == f"{mixed.measured[f'cpu{thread}']:.0f}"


def test_a_call_that_longjmp_has_left_ends_with_its_part():
    trace = Trace("libgomp", "constructs.c", "jumps")
    call, = trace.named("MPI_Comm_call_errhandler")
    assert kinds(call.around) == ["parallel"]
    assert [part.around for part in trace.recorded("parallel", "CALLS")] == [[], []]


@pytest.mark.parametrize("runtime, env", [
    ("libgomp", {"MPITRACE_COUNTERS": "task-clock"}), ("libomp", {"KILL": 1}),
    ("libgomp", {"MPITRACE_MAX_SIZE": "24K"})], ids=["counters", "killed", "capped"])
def test_any_mix_of_constructs_markers_and_calls_nests(runtime, env):
    trace = Trace(runtime, "constructs.c", "chaos", killed="KILL" in env, partial=True, **env)
    assert {"parallel", "task", "taskwait", "critical", "a", "MPI_Iprobe"} <= {*kinds(trace.visits)}
    assert not any(name.startswith("MPI_") or name == "critical"
                   for visit in trace.visits for name in kinds(visit.around))
    if "MPITRACE_MAX_SIZE" in env:
        assert trace.journal_size <= 24 * 1024
    elif "KILL" not in env:
        assert not any(visit.unfinished for visit in trace.visits)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_samples_in_a_body_are_the_programs_on_the_threads_of_the_team(runtime):
    run = sources.trace(mpis.get("mpich"), program(runtime, "constructs.c"), "sampled", sample=200,
                        wrapper=["env", "OMP_WAIT_POLICY=passive"])
    team = [visit.location for visit in run.visits if visit.name.startswith("!$omp parallel")]
    assert len(team) == 2
    for index, location in enumerate(sorted(team, key=lambda each: each._ref)):
        sampled = sum(seconds for (where, stack), seconds in run.samples.items()
                      if where is location and "compute" in stack)
        assert sampled == pytest.approx(run.measured[f"work{index}"], rel=0.3)
    assert not any("thunk" in name for _, stack in run.samples for name in stack)


def test_samples_of_the_forking_thread_that_spins_in_libgomp_are_the_programs():
    run = sources.trace(mpis.get("mpich"), program("libgomp", "constructs.c"), "spins", sample=200,
                        wrapper=["env", "OMP_WAIT_POLICY=active", "GOMP_SPINCOUNT=infinite"])
    sampled = sum(seconds for (_, stack), seconds in run.samples.items() if "main" in stack)
    assert sampled == pytest.approx(run.measured["spun"], rel=0.3)


def test_a_librarys_constructor_may_start_the_first_team():
    Path("library.c").write_text("void run_region(void);\n"
                                 "__attribute__((constructor)) void load(void) { run_region(); }\n")
    product.run("cc", "-shared", "-fPIC", "-o", "library.so", "library.c")
    trace = Trace("libgomp", "constructs.c", "loading", LIBRARY=Path("library.so").absolute())
    assert len(trace.recorded("parallel", "IN_CONSTRUCTOR")) == 2
