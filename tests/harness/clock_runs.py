"""Runs on several hosts, with their true times, to be written as clocks that are off record them.

Times are whole microseconds.
"""
from harness.synthetic import Trace

US, START, LARGE = 1e-6, 10 ** 6, 1 << 20


class Run:
    def __init__(self, hosts):
        """`hosts` has a letter for each rank."""
        self.hosts, self.ranks = hosts, range(len(hosts))
        self.now, self.calls = [START] * len(hosts), []
        self.waiting = [0] * len(hosts)

    def work(self, *amounts):
        self.now = [now + amount for now, amount in zip(self.now, amounts)]

    def call(self, rank, until, transfer, method, *leading, **options):
        """Adds a call of a Thread's method that waits for `until`."""
        enter = self.now[rank]
        self.waiting[rank] += max(until - enter, 0)
        self.now[rank] = max(enter, until) + transfer
        self.calls.append((rank, enter, self.now[rank], method, leading, options))

    def collective(self, name, transfer, line=10):
        last = max(self.now)
        for rank in self.ranks:
            self.call(rank, last, transfer, "collective", name, site=f"a.c:{line}")

    def message(self, sender, receiver, transfer, size=8, waits=False):
        """A large send waits for its receiver. A small one does so only if it is told to."""
        sent, posted, waits = self.now[sender], self.now[receiver], waits or size >= LARGE
        self.call(sender, posted if waits else 0, transfer if waits else 1, "send", to=receiver,
                  size=size, site="a.c:20")
        self.call(receiver, sent, transfer, "recv", source=sender, size=size, site="a.c:30")

    def write(self, folder, error=None, **properties):
        """`error(host, time)` is what a clock adds. The properties are in microseconds."""
        trace = Trace(len(self.hosts), list(self.hosts))
        calls = [*((rank, START - 5, START, "init", (), {}) for rank in self.ranks), *self.calls,
                 *((rank, now, now + 5, "finalize", (), {}) for rank, now in enumerate(self.now))]
        for rank, enter, leave, method, leading, options in calls:
            off = error(self.hosts[rank], enter) if error else 0
            getattr(trace[rank], method)(*leading, (enter + off) * US, (leave + off) * US,
                                         **options)
        for name, value in properties.items():
            trace.property(f"{name}_ns", round(value * 1000))
        return trace.write(folder)


def offsets(**by_host):
    return lambda host, time: by_host.get(host, 0)


def repeated(step, hosts="aabb", steps=100):
    run = Run(hosts)
    for number in range(steps):
        step(run, number)
    return run


def random_run(chance):
    """A few kinds of step, each with amounts of its own, in turn."""
    run = Run(chance.choice(["ab", "aab", "abc", "aabb", "aabbcc"]))

    def amount():
        return round(10 ** chance.uniform(0.5, 3))

    def make_step():
        base, extra, transfer = amount(), amount() * chance.randrange(2), amount()
        heavy, turns = chance.choice(run.ranks), chance.randrange(2)
        kind = chance.choice(["MPI_Barrier", "MPI_Allreduce", "MPI_Alltoallv", 8, LARGE])
        pair = chance.sample(run.ranks, 2)

        def step(number):
            late = (heavy + turns * number) % len(run.ranks)
            run.work(*(base + extra * (rank == late) + chance.randrange(4) for rank in run.ranks))
            if isinstance(kind, str):
                run.collective(kind, transfer)
            else:
                run.message(*pair, transfer, kind)
        return step

    steps = [make_step() for _ in range(chance.randint(1, 3))]
    for number in range(30):
        for step in steps:
            step(number)
    run.collective("MPI_Barrier", 1)
    return run
