"""Long synthetic runs with one fault each, for comparing a run with and without a budget."""
import random

from harness.synthetic import Trace

US = 1e-6


class Lockstep:
    """Times are microseconds."""

    def __init__(self, ranks=3, hosts=None):
        self.trace, self.now, self.ranks = Trace(ranks, hosts), [10] * ranks, range(ranks)
        self.random = random.Random(1)
        for rank in self.ranks:
            self.trace[rank].init(0, 10 * US)

    def work(self, rank, ticks):
        self.now[rank] += round(ticks * self.random.uniform(0.98, 1.02), 3)

    def call(self, rank, takes, until=0):
        enter, self.now[rank] = self.now[rank], max(self.now[rank], until) + takes
        return enter * US, self.now[rank] * US

    def collective(self, takes=2, name="MPI_Allreduce", site="step.c:30"):
        last = max(self.now)
        for rank in self.ranks:
            self.trace[rank].collective(name, *self.call(rank, takes, last), site=site)

    def message(self, sender, receiver, takes=2, size=1000, name="MPI_Send"):
        sent, posted = self.now[sender], self.now[receiver]
        self.trace[sender].send(*self.call(sender, takes, posted if name == "MPI_Ssend" else 0),
                                receiver, size, name=name, site="step.c:10")
        self.trace[receiver].recv(*self.call(receiver, takes, sent), sender, size, site="step.c:11")

    def halo(self, takes, size):
        sent, last = self.now[:], len(self.ranks) - 1
        for rank in self.ranks:
            thread = self.trace[rank]
            receive = thread.irecv(*self.call(rank, 0), (rank + last) % (last + 1), size,
                                   site="step.c:20")
            send = thread.isend(*self.call(rank, 0), (rank + 1) % (last + 1), size,
                                site="step.c:21")
            thread.wait(*self.call(rank, takes, max(sent)), receive, send, site="step.c:22")

    def finish(self):
        for rank in self.ranks:
            self.trace[rank].finalize(self.now[rank] * US, (max(self.now) + 1) * US)
        return self.trace


def step_of(run, work, takes=2):
    for rank in run.ranks:
        run.work(rank, work(rank))
    run.collective(takes)


def healthy(run, _):
    step_of(run, lambda rank: 100)


def load_imbalance(run, _):
    step_of(run, lambda rank: 200 if rank == 1 else 100)


def moving_imbalance(run, step):
    step_of(run, lambda rank: 200 if rank == step % len(run.ranks) else 100)


def noise(run, _):
    step_of(run, lambda rank: 500 if run.random.random() < 0.05 else 100)


def serialization(run, _):
    for rank in run.ranks:
        if rank:
            run.message(rank - 1, rank)
        run.work(rank, 100)
    run.collective()


def transfer(run, _):
    for rank in run.ranks:
        run.work(rank, 100)
    run.halo(60, 1 << 20)


def tiny_messages(run, _):
    run.work(0, 2)
    run.work(1, 2)
    run.work(2, 2)
    run.halo(20, 8)


def late_receiver(run, _):
    run.work(1, 100)
    run.message(0, 1, name="MPI_Ssend")
    run.work(0, 100)
    run.work(2, 100)
    run.collective()


def simulate(program, steps, ranks=3, hosts=None):
    run = Lockstep(ranks, hosts)
    for step in range(steps):
        program(run, step)
    return run.finish()
