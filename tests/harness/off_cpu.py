"""Synthetic runs in which the kernel's counts are known for every call and computation."""
from collections import Counter

from harness import profiles, synthetic

TIMES = "off_cpu", "blocked", "preempted", "system", "children"


class Rank:
    """Goes through one rank's time from 1 s on. Amounts are seconds, `written` or `io_calls`."""

    def __init__(self, thread, has_bytes):
        self.thread, self.now, self.totals, self.has_bytes = thread, 1, Counter(), has_bytes
        self.read()

    def read(self):
        """Gives the last Enter or Leave a reading."""
        attributes = self.thread.records[-1][3]
        attributes.update({f"{name}_ns": round(self.totals[name] * synthetic.TICKS)
                           for name in TIMES})
        if self.has_bytes:
            attributes.update(bytes_read=0, bytes_written=self.totals["written"],
                              io_calls=self.totals["io_calls"])

    def spend(self, seconds, **amounts):
        self.now += seconds
        self.totals.update(amounts)
        self.totals.update(off_cpu=amounts.get("blocked", 0) + amounts.get("preempted", 0))

    def barrier(self, until, site="a.c:9", reads=True, **amounts):
        self.thread.enter(self.now, "MPI_Barrier", site=site)
        if reads:
            self.read()
        self.thread.record(self.now, "MpiCollectiveBegin")
        self.spend(until - self.now, **amounts)
        self.thread.record(until, "MpiCollectiveEnd",
                           *self.thread.meeting("MPI_Barrier", synthetic.WORLD, None, 0, 0))
        self.thread.leave(until, "MPI_Barrier")
        if reads:
            self.read()


class Run:
    def __init__(self, ranks, hosts=None, has_bytes=True, trace=None):
        self.trace = trace or profiles.Trace(ranks, None, hosts)
        self.ranks = [Rank(thread, has_bytes) for thread in self.trace.threads]

    def step(self, *computations, transfer=0, in_call=None, **options):
        """Each rank computes, given as seconds or as (seconds, amounts), and joins a barrier."""
        for rank, computation in zip(self.ranks, computations):
            seconds, amounts = computation if isinstance(computation, tuple) else (computation, {})
            rank.spend(seconds, **amounts)
        end = max(rank.now for rank in self.ranks) + transfer
        for number, rank in enumerate(self.ranks):
            rank.barrier(end, **options, **(in_call[number] if in_call else {}))
        return self

    def write(self, folder="synthetic"):
        self.trace.end = self.ranks[0].now
        return self.trace.write(folder)
