"""A random hybrid program. It notes what each thread does in each millisecond as it writes the
trace, and finds the figures of docs/analysis.md by counting those."""
import random
from collections import Counter, defaultdict

import _otf2 as otf2

from harness.openmp import Team
from harness.synthetic import Trace

MS = 1e-3
BEGIN = 10  # when MPI_Init returns
PARTS = ("useful", "mpi", "mpi_idle", "serial", "imbalance", "scheduling")


class RankProgram:
    def __init__(self, trace, rank, chance, threads):
        self.trace, self.rank, self.random = trace, rank, chance
        self.threads = [trace[rank], *(trace.thread(rank) for _ in range(max(threads - 1, 0)))]
        self.helpers = {}  # the thread that each takes into its nested teams
        self.doing = defaultdict(dict)  # {thread: {tick: (activity, execution)}}
        self.executions = []  # their lines
        self.lives = {}
        self.forked, self.most_forked = Counter(), Counter()  # further threads, by who forks them
        trace[rank].init(0, BEGIN * MS)
        now = BEGIN
        for step in range(12):
            now = self.do(trace[rank], now, self.length(), "work", None)
            if threads and (step == 5 or chance.random() < 0.6):
                size = threads if step == 5 else chance.randint(1, threads)
                now = self.parallel(self.threads[:size], now, 100 * chance.randint(1, 3))
            elif chance.random() < 0.8:
                now = self.call(trace[rank], now, None)
        self.end = now
        trace[rank].finalize(now * MS, (now + 1) * MS)

    def length(self):
        return self.random.randint(1, 6)

    def do(self, thread, now, ticks, activity, execution):
        self.doing[thread].update(dict.fromkeys(range(now, now + ticks), (activity, execution)))
        return now + ticks

    def call(self, thread, now, execution):
        end = self.do(thread, now, self.length(), "mpi", execution)
        thread.call("MPI_Allreduce", now * MS, end * MS,
                    site=None if self.trace.foreign else "a.c:9")
        return end

    def task(self, member, now, execution):
        end = self.do(member.thread, now, self.length(), "work", execution)
        member.task(now * MS, end * MS, "a.c:8")
        return end

    def construct(self, member, now, execution, may_nest):
        thread, kind = member.thread, self.random.choice(
            ["barrier", "critical", "lock", "taskwait", "mpi", "nest"])
        if kind == "mpi":
            return self.call(thread, now, execution)
        if kind == "nest":
            if thread not in self.helpers and may_nest:
                self.helpers[thread] = self.trace.thread(self.rank)
            return self.parallel([thread, self.helpers[thread]], now, 900) if may_nest else now
        activity = "lock" if kind in ("critical", "lock") else "wait"
        end = self.do(thread, now, self.length(), activity, execution)
        if kind == "taskwait":
            member.enter(now * MS, kind, "a.c:7")
            end = self.do(thread, self.task(member, end, execution), 1, "wait", execution)
            member.leave(end * MS, kind, "a.c:7")
            return end
        held = self.do(thread, end, self.length(), "work", execution)
        member.wait(kind, now * MS, end * MS, "a.c:6", held_until=held * MS)
        return held

    def parallel(self, threads, fork, line):
        execution = len(self.executions)
        self.executions.append(line)
        self.forked[threads[0]] += len(threads) - 1
        self.most_forked |= self.forked
        starts = [self.do(thread, fork, self.random.randint(0, 2), "idle", execution)
                  for thread in threads]
        team, ends = Team(self.trace, self.rank, threads=threads), []
        members = team.fork(fork * MS, f"a.c:{line}", starts=[start * MS for start in starts])
        for member, now in zip(members, starts):
            for _ in range(self.random.randint(0, 3)):
                now = self.do(member.thread, now, self.length(), "work", execution)
                now = self.construct(member, now, execution, may_nest=line != 900)
            now = self.do(member.thread, now, 2 * self.length(), "work", execution)
            member.end(now * MS)
            ends.append(self.task(member, now, execution) if self.random.random() < 0.3 else now)
        join = max(ends) + self.random.randint(0, 2)
        team.join(join * MS, members)
        self.forked[threads[0]] -= len(threads) - 1
        for thread, start, end in zip(threads, starts, ends):
            self.do(thread, end, join - end, "wait", execution)
            self.lives[thread] = self.lives.get(thread, (start,))[0], join
        return join

    def count_threads(self):
        """The most that are alive at once, if teams can hold them. The first is for all the run."""
        others = [life for thread, life in self.lives.items() if thread is not self.threads[0]]
        alive = max((sum(begin <= time < end for begin, end in others) for time, _ in others),
                    default=0)
        return 1 + min(alive, sum(self.most_forked.values()))

    def count(self, ticks):
        """The rank's time, and that by a region's line."""
        time, by_line, idle = Counter(), defaultdict(Counter), defaultdict(Counter)
        threads = self.count_threads()
        for tick in ticks:
            doing = {thread: own[tick] for thread, own in self.doing.items() if tick in own}
            in_mpi = tick >= self.end or any(activity == "mpi" for activity, _ in doing.values())
            time["mpi_idle" if in_mpi else "serial"] += threads - len(doing)
            for thread, (activity, execution) in doing.items():
                part = {"work": "useful", "mpi": "mpi"}.get(activity, "mpi_idle" if in_mpi else "")
                own = Counter({part or "imbalance": 1, "lock_wait": activity == "lock",
                               "openmp_wait": activity in ("lock", "wait")})
                time.update(own)
                if execution is not None:
                    by_line[self.executions[execution]].update(own)
                    idle[execution][thread] += not part
        for execution, team in idle.items():
            shared = min(team.values()) * len(team)
            for counter in time, by_line[self.executions[execution]]:
                counter.update(scheduling=shared, imbalance=-shared)
        return time, by_line


class TeamSimulation:
    def __init__(self, seed, foreign=False, ranks=3):
        self.random, self.trace = random.Random(seed), Trace(ranks, foreign=foreign)
        sizes = [4, *(self.random.randint(0, 3) for _ in range(ranks - 1))]
        self.ranks = [RankProgram(self.trace, rank, self.random, size)
                      for rank, size in enumerate(sizes)]
        self.end, self.unjudged = max(rank.end for rank in self.ranks), set()

    def pause(self):
        """Pauses the first rank in its first serial code, during which the others go on."""
        thread = self.trace[0]
        thread.record(BEGIN * MS, "MeasurementOnOff", otf2.MEASUREMENT_OFF)
        thread.record((BEGIN + 1) * MS, "MeasurementOnOff", otf2.MEASUREMENT_ON)
        thread.records[2:2] = [thread.records.pop(-2), thread.records.pop()]
        self.unjudged = {BEGIN}

    def count(self, begin=0, end=None):
        ticks = [tick for tick in range(max(begin, BEGIN), min(end or self.end, self.end))
                 if tick not in self.unjudged]
        time, by_line = Counter(), defaultdict(Counter)
        for rank in self.ranks:
            own, lines = rank.count(ticks)
            time.update(own)
            for line, counter in lines.items():
                by_line[line].update(counter)
        return time, by_line


def efficiencies(time):
    total = sum(time[part] for part in PARTS)
    in_teams = total - time["serial"]
    balanced = in_teams - time["imbalance"]
    return {"hybrid": time["useful"] / total, "openmp": (balanced - time["scheduling"]) / total,
            "openmp_serialization": in_teams / total, "openmp_load_balance": balanced / in_teams,
            "openmp_scheduling": (balanced - time["scheduling"]) / balanced}
