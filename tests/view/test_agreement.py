"""Page and report give one answer for any range and set of ranks.

SEED in the environment chooses other programs and ranges, and RANGES how many.
"""
import os
import random
from pathlib import Path

import _otf2 as otf2
import pytest

from analysis.simulation import US, Simulation
from harness import hybrid_run, product
from harness.pages import write_page
from harness.synthetic import Trace
from view import agreement

SEED = int(os.environ.get("SEED", 1))
RANGES = int(os.environ.get("RANGES", 8))


class Program(Simulation):
    """Adds ends of MPI_Init that differ, nested regions, and calls that wait only sometimes."""

    def __init__(self, seed, pauses=False):
        self.open, self.pauses = {}, pauses
        super().__init__(seed, ranks=4, steps=40)

    def work(self, rank):
        thread = self.trace[rank]
        if rank not in self.open:
            self.open[rank], thread.records = [], []
            self.now[rank] = self.random.randrange(300, 1500)
            thread.init(0, self.now[rank] * US)
        stack = self.open[rank]
        for _ in range(self.random.randrange(3)):
            if stack and self.random.random() < 0.45:
                thread.leave(self.now[rank] * US, stack.pop())
            else:
                stack.append(self.random.choice(["solve", "halo", "force"]))
                thread.enter(self.now[rank] * US, stack[-1])
            self.now[rank] += self.random.randrange(30)
        if self.pauses and self.random.random() < 0.05:
            thread.record(self.now[rank] * US, "MeasurementOnOff", otf2.MEASUREMENT_OFF)
            self.now[rank] += self.random.randrange(1, 300)
            thread.record(self.now[rank] * US, "MeasurementOnOff", otf2.MEASUREMENT_ON)
        super().work(rank)

    def message(self, comm):
        """A small send that may block until its receive is posted, or need not."""
        sender, receiver = self.random.sample(self.comms[comm], 2)
        if self.random.random() < 0.3:
            return super().message(comm)
        sent, posted = self.now[sender], self.now[receiver]
        until = posted if self.random.random() < 0.7 else sent + 50
        self.trace[sender].send(*self.call(sender, until=until), receiver, 5000, 3, comm,
                                site="a.c:5")
        self.trace[receiver].recv(*self.call(receiver, until=sent), sender, 5000, 3, comm,
                                  site="a.c:6")

    def exchange(self, comm):
        """A receive after a probe or a polling loop, or a ring of blocking exchanges."""
        kind = self.random.choice(["MPI_Probe", "MPI_Mprobe", "MPI_Iprobe", "MPI_Test", "ring", ""])
        if kind in ("", "ring"):
            return (self.ring if kind else super().exchange)(comm)
        sender, receiver = self.random.sample(self.comms[comm], 2)
        thread, sent, envelope = self.trace[receiver], self.now[sender], (8, 5, comm)
        self.trace[sender].send(*self.call(sender), receiver, *envelope)
        if kind == "MPI_Test":
            request = thread.irecv(*self.call(receiver), sender, *envelope)
        while kind in ("MPI_Test", "MPI_Iprobe") and self.now[receiver] < sent - 100:
            thread.call(kind, *self.call(receiver, until=self.now[receiver] + 80))
        if kind == "MPI_Test":
            thread.wait(*self.call(receiver, until=sent), request, name=kind)
        elif kind == "MPI_Mprobe":
            number = self.trace.number("request")
            thread.call(kind, *self.call(receiver, until=sent), [("MpiIrecvRequest", number)])
            request = "MpiIrecv", *thread.envelope(sender, comm, 5, 8), number
            thread.wait(*self.call(receiver), request, name="MPI_Mrecv")
        else:
            thread.call(kind, *self.call(receiver, until=sent))
            thread.recv(*self.call(receiver), sender, *envelope)
        for _ in range(4):  # so that no other receive is taken for the probe's
            thread.call("MPI_Comm_rank", *self.call(receiver))

    def ring(self, comm):
        members, came = self.comms[comm], self.now[:]
        for place, rank in enumerate(members):
            thread = self.trace[rank]
            left, right = members[place - 1], members[(place + 1) % len(members)]
            thread.call("MPI_Sendrecv", *self.call(rank, until=max(came[left], came[right])),
                        [("MpiSend", *thread.envelope(right, comm, 9, 5000))],
                        [("MpiRecv", *thread.envelope(left, comm, 9, 5000))])

    def collective(self, comm):
        """An Alltoallv, which some ranks leave before the last has come."""
        if self.random.random() < 0.7:
            return super().collective(comm)
        last = max(self.now[rank] for rank in self.comms[comm])
        for rank in self.comms[comm]:
            until = self.random.choice([last, self.now[rank] + 100])
            self.trace[rank].collective("MPI_Alltoallv", *self.call(rank, until=until), comm=comm,
                                        site="a.c:7")


def with_threads(trace, seed):
    """Rank 0 gets a further thread that calls MPI, too briefly to pass for a listener."""
    chance, helper = random.Random(seed), trace.thread(0)
    for start in range(0, 9000, 50):
        helper.call("MPI_Pack", start * US, (start + chance.randrange(10)) * US, site="b.c:1")
    return trace


def deadlock():
    trace = Program(SEED).trace
    trace.property("complete", "false")
    end = max(thread.records[-1][0] for thread in trace.threads) * 1.5e-9
    for rank in range(trace.ranks):
        since = trace[rank].records.pop()[0] * 1e-9
        trace[rank].records.pop()
        trace[rank].call("MPI_Recv", since, end, site="ring.c:12", unfinished=1, comm=0,
                         source=(rank + 1) % trace.ranks, tag=99)
        trace.property("end", "killed", rank)
    return trace.write("deadlock")


def compare(browse, **traces):
    """Each trace comes with the grain of its ranges, in nanoseconds."""
    cases = {write_page(trace, page=f"{name}.html"):
             list(agreement.cases(trace, SEED, RANGES, grain))
             for name, (trace, grain) in traces.items()}
    browse("agreement.mjs", next(iter(cases)), cases=cases)


@pytest.mark.only_once
def test_synthetic_runs(browse, halo):
    compare(browse,
            plain=(Program(SEED).trace.write("plain"), 1),
            edges=(with_threads(Program(SEED + 1).trace, SEED).write("edges"), 1000),
            paused=(Program(SEED + 2, pauses=True).trace.write("paused"), 1000),
            deadlock=(deadlock(), 1),
            hybrid=(hybrid_run.write(), 10 ** 8),
            tiles=(halo(260, 110), 1))


@pytest.mark.only_once
def test_a_real_run(browse, any_mpi):
    if not product.LIBRARY.exists():
        pytest.skip("configured without MPI")
    compare(browse, real=(any_mpi.trace(4, any_mpi.compile("examples/halo.c"), 3, 8).anchor, 1))


@pytest.mark.only_once
def test_what_the_page_shows_of_a_range(browse, halo):
    trace = Trace(2)
    for thread, until in zip(trace.threads, (7, 3)):
        thread.init(0, 1)
        for name in "outer", "inner":
            thread.enter(1, name)
        thread.collective("MPI_Barrier", until, 9)
        for name in "inner", "outer":
            thread.leave(9, name)
        thread.finalize(9, 10)
    big = halo(260, 110)
    page, report = write_page(big, page="big.html"), product.report(big)
    whole = Path(page).read_bytes()
    Path("cut.html").write_bytes(whole[:whole.rindex(b"<", 0, whole.index(b'"tile-1"'))])
    browse("ranges.mjs", write_page(trace.write()), big=page, cut="cut.html",
           computing=[row["compute_seconds"] / report["run"]["seconds"]
                      for row in report["ranks"][:2]])
