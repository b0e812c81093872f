"""Journals of OpenMP programs, and the visits that their trace must show."""
import random
import re
from collections import defaultdict

from harness.journals import BOOT, CALLS, KINDS, varints

BARRIER, IMPLICIT_BARRIER, TASKWAIT, CRITICAL, LOCK = range(5)
WAITS = ["barrier", "implicit barrier", "taskwait", "critical"]
RETURN = 0x9001  # the address after every fork


class Threads:
    """A rank's. No module holds their addresses, so those are in the names of the regions."""

    def __init__(self, rank):
        self.rank = rank
        self.visits = []  # (thread, begin, end, name)
        self.teams = []  # (begin, members)

    def __getitem__(self, thread):
        return self.rank.stream(CALLS, thread)

    def fork(self, thread, time, body, asked=0):
        self[thread].put("fork", body, RETURN, 0, asked, time=time)

    def begin_part(self, team, index, time, body, depth=0):
        self[team[index]].put("team_begin", body, team[0], depth, index, len(team), time=time)

    def parallel(self, team, begin, arrivals, join, body=0x1000, depth=0, starts=None):
        """A region in which the threads only work."""
        self.fork(team[0], begin, body)
        for index, arrival in enumerate(arrivals):
            start = starts[index] if starts else begin + 10
            self.begin_part(team, index, start, body, depth)
            self[team[index]].leave(arrival)
            self.expect_part(team[index], start, arrival, join, body)
        self[team[0]].leave(join)

    def expect_part(self, thread, start, arrival, join, body):
        self.visits += [(thread, start, join, f"!$omp parallel @{body:#x}"),
                        (thread, arrival, join, f"!$omp implicit barrier @{body:#x}")]

    def wait(self, thread, begin, end, kind=BARRIER, lock=0, call=0x2000):
        self[thread].put("wait_begin", kind, call + 1, lock, time=begin)
        self[thread].leave(end)
        self.visits.append((thread, begin, end,
                            "omp_set_lock" if kind == LOCK else f"!$omp {WAITS[kind]} @{call:#x}"))

    def totals(self, thread, time, kind, fields, count, *spans, data=None):
        """`spans` are the duration, and how long ago the first began and the last ended."""
        self[thread].put("totals", KINDS[kind], *fields, count, *(2 * ns for ns in spans),
                         data=data, time=time)

    def total_forks(self, time, count, span, duration, works, body=0x1800):
        """`works` maps the members to their work and their waiting for locks."""
        longest = max(work for work, _ in works.values())
        members = [number for thread, (work, waiting) in works.items()
                   for number in (thread, 2 * work, 2 * waiting)]
        self.totals(next(iter(works)), time, "fork", (body, RETURN, 0), count, duration, span, 0,
                    data=varints([2 * longest, *members]))


class RandomThreads(Threads):
    """Nested teams of changing sizes, with tasks, waits, locks and calls in them."""

    def __init__(self, rank, seed):
        super().__init__(rank)
        self.choose = random.Random(seed)

    def step(self, time):
        return time + self.choose.choice([1, 40, 3000, 200_000])

    def work(self, thread, time, spare, depth, budget):
        for _ in range(self.choose.randrange(budget + 1)):
            begin = self.step(time)
            time, kind = self.step(begin), self.choose.randrange(6)
            if kind == 0:
                self.wait(thread, begin, time, self.choose.randrange(3))
            elif kind == 1:
                lock = 8 * self.choose.randint(1, 3)
                self.wait(thread, begin, time, self.choose.choice([CRITICAL, LOCK]), lock)
                self[thread].put("lock_release", lock, time=time)
            elif kind == 2:
                self[thread].call("MPI_Wtick", begin, time, site=0x3001)
                self.visits.append((thread, begin, time, "MPI_Wtick"))
            elif kind == 3:
                time = self.task(thread, begin, spare, depth, budget - 1)
            else:
                time = self.region(thread, begin, spare, depth, budget - 1)
        return self.step(time)

    def task(self, thread, begin, spare, depth, budget):
        self[thread].put("task_begin", 0x4000, time=begin)
        end = self.work(thread, begin, spare, depth, budget)
        self[thread].leave(end)
        self.visits.append((thread, begin, end, "!$omp task @0x4000"))
        return end

    def region(self, forker, begin, spare, depth=0, budget=3):
        """Returns its join. The threads that it leaves spare are dealt out to its members."""
        spare = self.choose.sample(spare, len(spare))
        size = 1 + self.choose.randint(0, min(len(spare), 3))
        team, body = [forker, *spare[:size - 1]], 0x1000 + 16 * self.choose.randrange(2)
        self.fork(forker, begin, body)
        self.teams.append((begin, team))
        parts, join = [], begin
        for index, thread in enumerate(team):
            within = spare[size - 1 + index::size], 0 if index else depth + 1, budget
            start = self.step(begin)
            self.begin_part(team, index, start, body, depth)
            end = arrival = self.work(thread, start, *within)
            self[thread].leave(arrival)
            while self.choose.random() < 0.2:
                end = self.task(thread, self.step(end), *within[:2], max(budget - 1, 0))
            parts.append((thread, start, arrival))
            join = max(join, self.step(end))
        self[forker].leave(join)
        for part in parts:
            self.expect_part(*part, join, body)
        return join

    def regions(self, count, time=10_000, forker=0, spare=range(1, 9)):
        for _ in range(count):
            time = self.step(self.region(forker, time, list(spare)))
        return time


def thread_numbers(trace):
    """{location: the journal's number for its thread}."""
    found = (re.match(r'LOCATION +(\d+) +Name: "(?:Thread (\d+)|Master thread)"', line)
             for line in trace.defined("LOCATION"))
    return {int(match[1]): int(match[2] or 0) for match in found if match}


def visits(trace):
    """Those of a trace of one rank, less MPI's start and end, in the form of Threads.visits."""
    numbers, stacks, found = thread_numbers(trace), defaultdict(list), []
    for event in trace.events:
        if event.kind == "ENTER":
            stacks[event.location].append(event.time - BOOT)
        elif event.kind == "LEAVE":
            found.append((numbers[event.location], stacks[event.location].pop(), event.time - BOOT,
                          re.match('Region: "(.*?)"', event.text)[1]))
    return sorted(visit for visit in found if visit[3] not in ("MPI_Init", "MPI_Finalize"))
