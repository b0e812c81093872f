"""Writes OpenMP into a synthetic trace, as mpitrace records it or as Score-P does.

    trace = Trace(2)
    team = Team(trace, rank=0, size=2)
    with team.parallel(1, 5, "solve.c:31") as (primary, worker):
        primary.end(2)                      # when it reaches the closing barrier; else the join
        worker.wait("critical", 2, 3, "solve.c:35")
        worker.thread.send(3, 4, to=1)
    team.totalled(6, 7, "solve.c:50", count=1000, duration=0.9, work=[0.5, 0.4])

Places are paths as for Trace.site(). Add each thread's records in order of time.
"""
from contextlib import contextmanager

import _otf2 as otf2

from harness.synthetic import TICKS, UNDEFINED

HYBRID = ("hybrid", "openmp", "openmp_serialization", "openmp_load_balance", "openmp_scheduling")
NO_OPENMP = dict.fromkeys(HYBRID)  # those efficiencies of a trace without it
OPENMP = otf2.PARADIGM_OPENMP
ROLES = {"parallel": "PARALLEL", "barrier": "BARRIER", "implicit barrier": "IMPLICIT_BARRIER",
         "taskwait": "TASK_WAIT", "critical": "CRITICAL", "critical sblock": "CRITICAL_SBLOCK",
         "atomic": "ATOMIC", "ordered": "ORDERED", "task": "TASK", "for": "LOOP",
         "taskgroup": "BARRIER", "single": "SINGLE", "lock": "WRAPPER"}
LOCKS = ("critical", "lock", "ordered")


def region(trace, kind, place):
    frame = place.split(" > ")[-1]
    where = frame.split("@")[1] if "@" in frame else frame
    file, _, line = where.rpartition(":") if ":" in where else ("", "", 0)
    name = "omp_set_lock" if kind == "lock" else f"!$omp {kind} @{where.rpartition('/')[2]}"
    return trace.once(("openmp", kind, where), lambda: trace.define(
        "Region", trace.text(name), trace.text(name), trace.text(""),
        getattr(otf2, "REGION_ROLE_" + ROLES[kind]), OPENMP, otf2.REGION_FLAG_NONE,
        trace.text(file), int(line), 0))


def nanoseconds(seconds):
    return round(seconds * TICKS)


class Member:
    """One thread in one execution of a parallel region. `thread` is for its MPI calls."""

    def __init__(self, team, thread, place):
        self.team, self.thread, self.place, self.ended = team, thread, place, False

    def enter(self, time, kind, place):
        trace = self.team.trace
        self.thread.record(time, "Enter", region(trace, kind, place),
                           **({} if trace.foreign else {"site": trace.site(place)}))

    def leave(self, time, kind, place, **attributes):
        self.thread.record(time, "Leave", region(self.team.trace, kind, place), **attributes)

    @contextmanager
    def inside(self, kind, begin, end, place):
        """A construct with others in it, such as a taskwait that runs tasks."""
        self.enter(begin, kind, place)
        yield
        self.leave(end, kind, place)

    def wait(self, kind, begin, end, place, held_until=None, lock=0):
        """`kind` is one of ROLES. A lock is held from `end` until `held_until`."""
        held_until = end if held_until is None else held_until
        has_block = self.team.trace.foreign and kind == "critical"
        self.enter(begin, kind, place)
        if kind in LOCKS:
            order = self.team.trace.number("lock")
            self.thread.record(end, "ThreadAcquireLock", OPENMP, lock, order)
        if has_block:
            self.enter(end, "critical sblock", place)
            self.leave(held_until, "critical sblock", place)
        self.leave(held_until if has_block else end, kind, place)
        if kind in LOCKS:
            self.thread.record(held_until, "ThreadReleaseLock", OPENMP, lock, 0)

    def task(self, begin, end, place):
        self.enter(begin, "task", place)
        self.leave(end, "task", place)

    def end(self, time):
        """Reaches the closing barrier, where tasks may follow."""
        self.ended = True
        self.enter(time, "implicit barrier", self.place.split(" > ")[-1])

    def totalled(self, kind, first, last, place, count, duration, written=None):
        """Waits or tasks between two times that take `duration` together."""
        self.team.total(self.thread, kind, first, last, place, count, duration, written)


class Team:
    def __init__(self, trace, rank, size=None, threads=None):
        """Of the rank's first thread and new ones, or of `threads`, of which the first forks."""
        self.trace = trace
        self.threads = threads or [trace[rank], *(trace.thread(rank) for _ in range(size - 1))]
        self.everyone = trace.once("openmp threads", self.list_threads)

    def list_threads(self):
        everyone = []
        self.trace.define("Group", self.trace.text(""), otf2.GROUP_TYPE_COMM_LOCATIONS, OPENMP,
                          otf2.GROUP_FLAG_NONE, everyone)
        return everyone

    def comm(self, threads):
        trace, locations = self.trace, [self.trace.threads.index(thread) for thread in threads]
        self.everyone += [location for location in locations if location not in self.everyone]
        return trace.once(("team", *locations), lambda: trace.define(
            "Comm", trace.text("team"),
            trace.define("Group", trace.text(""), otf2.GROUP_TYPE_COMM_GROUP, OPENMP,
                         otf2.GROUP_FLAG_NONE, list(map(self.everyone.index, locations))),
            UNDEFINED, otf2.COMM_FLAG_NONE))

    def fork(self, fork, place, size=None, starts=None):
        """Gives the members. `starts` has the time at which each begins its part."""
        threads = self.threads[:size]
        comm, members = self.comm(threads), [Member(self, thread, place) for thread in threads]
        threads[0].record(fork, "ThreadFork", OPENMP, len(threads))
        for member, start in zip(members, starts or [fork] * len(members)):
            member.thread.record(start, "ThreadTeamBegin", comm)
            member.enter(start, "parallel", place)
        return members

    def join(self, join, members, unfinished=False):
        threads, place = [member.thread for member in members], members[0].place
        mark = {"unfinished": 1} if unfinished else {}
        for member in members:
            if not member.ended and not unfinished:
                member.end(join)
            if member.ended:
                member.leave(join, "implicit barrier", place.split(" > ")[-1], **mark)
            member.leave(join, "parallel", place, **mark)
            member.thread.record(join, "ThreadTeamEnd", self.comm(threads))
        threads[0].record(join, "ThreadJoin", OPENMP)

    @contextmanager
    def parallel(self, fork, join, place, size=None, starts=None, unfinished=False):
        members = self.fork(fork, place, size, starts)
        yield members
        self.join(join, members, unfinished)

    def total(self, writer, kind, first, last, place, count, duration, written=None, **more):
        trace, written = self.trace, last if written is None else written
        parameter = trace.once("totalled", lambda: trace.define(
            "Parameter", trace.text("mpitrace::totalled"), otf2.PARAMETER_TYPE_UINT64))
        writer.record(written, "ParameterUnsignedInt", parameter, count,
                      region=region(trace, kind, place), site=trace.site(place),
                      duration_ns=nanoseconds(duration), first_ns=nanoseconds(written - first),
                      last_ns=nanoseconds(written - last), **more)

    def totalled(self, first, last, place, count, duration, work, lock_waits=None, longest=None,
                 written=None):
        """Executions between two times. `work` and `lock_waits` have a sum for each member, and
        `longest` is the sum of each execution's longest work."""
        common = self.threads[0], "parallel", first, last, place, count
        self.total(*common, duration, written,
                   longest_work_ns=nanoseconds(max(work) if longest is None else longest))
        for thread, own, waited in zip(self.threads, work, lock_waits or [0] * len(work)):
            self.total(*common, own, written, thread=self.trace.threads.index(thread),
                       lock_wait_ns=nanoseconds(waited))
