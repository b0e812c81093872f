"""Random MPI programs, run on a simulated network, with the figures that they must give.

Each rank has two clocks, in microseconds: the measured one, and that of an ideal network.
"""
import random
from collections import Counter

from harness.synthetic import Trace, WORLD

US = 1e-6
COLLECTIVES = {"MPI_Barrier": "wait_at_barrier", "MPI_Allreduce": "wait_at_nxn",
               "MPI_Bcast": "late_broadcast", "MPI_Reduce": "early_reduce",
               "MPI_Scan": "early_scan", "MPI_Neighbor_allgather": "wait_at_neighbourhood"}


class Simulation:
    def __init__(self, seed, ranks=5, steps=60):
        self.random = random.Random(seed)
        self.trace = Trace(ranks, [f"node{rank // 2}" for rank in range(ranks)])
        self.now, self.ideal, self.compute = [10] * ranks, [0] * ranks, [0] * ranks
        self.waits, self.matrix = Counter(), Counter()
        self.comms = {WORLD: list(range(ranks))}
        for _ in range(3):
            members = self.random.sample(range(ranks), self.random.randint(2, ranks))
            self.comms[self.trace.comm(members)] = members
        for rank in range(ranks):
            self.trace[rank].init(0, 10 * US)
        for _ in range(steps):
            comm = self.random.choice(list(self.comms))
            for rank in self.comms[comm]:
                self.work(rank)
            self.random.choice([self.message, self.exchange, self.collective])(comm)
        for rank in range(ranks):
            self.work(rank)
            self.trace[rank].finalize(self.now[rank] * US, (self.now[rank] + 1) * US)

    def work(self, rank):
        ticks = self.random.choice([1, 5, 50, 500]) + self.random.randrange(20)
        for clock in self.now, self.ideal, self.compute:
            clock[rank] += ticks

    def call(self, rank, pattern=None, until=0, ideal=0):
        """Moves a rank through a call that waits for `until`. Returns its enter and leave."""
        enter = self.now[rank]
        if until > enter:
            self.waits[pattern, rank] += until - enter
        self.now[rank] = max(enter, until) + self.random.randint(1, 9)
        self.ideal[rank] = max(self.ideal[rank], ideal)
        return enter * US, self.now[rank] * US

    def message(self, comm):
        """A synchronous send: whichever end comes first waits for the other."""
        sender, receiver = self.random.sample(self.comms[comm], 2)
        until = max(self.now[sender], self.now[receiver])
        ideal = max(self.ideal[sender], self.ideal[receiver])
        options = {"comm": comm, "tag": self.random.randrange(2), "size": 100}
        self.trace[sender].send(*self.call(sender, "late_receiver", until, ideal), receiver,
                                name="MPI_Ssend", site="a.c:1", **options)
        self.trace[receiver].recv(*self.call(receiver, "late_sender", until, ideal), sender,
                                  site="a.c:2", **options)
        self.matrix[sender, receiver] += 1

    def exchange(self, comm):
        """Buffered sends, and a wait for several receives in any order."""
        members, sent = self.comms[comm], {}
        for sender in members:
            for receiver in self.random.choices(members, k=2):
                sent.setdefault(receiver, []).append((sender, self.now[sender], self.ideal[sender]))
                enter = self.now[sender] * US
                self.trace[sender].send(enter, enter, receiver, 100, 7, comm, "MPI_Bsend")
                self.now[sender] += 1
                self.ideal[sender] += 1
                self.compute[sender] += 1
                self.matrix[sender, receiver] += 1
        for rank, messages in sent.items():
            requests = [self.trace[rank].irecv(*self.call(rank), sender, 100, 7, comm)
                        for sender, _, _ in messages]
            self.random.shuffle(requests)
            times = self.call(rank, "late_sender", *(max(m[i] for m in messages) for i in (1, 2)))
            self.trace[rank].wait(*times, *requests, site="a.c:3")

    def collective(self, comm):
        members, name = self.comms[comm], self.random.choice(list(COLLECTIVES))
        root = self.random.choice(members) if name in ("MPI_Bcast", "MPI_Reduce") else None
        now, ideal = self.now[:], self.ideal[:]
        for place, rank in enumerate(members):
            sources = [members[place - 1]] if "Neighbor" in name else None
            awaited = {"MPI_Bcast": [root], "MPI_Reduce": members if rank == root else [],
                       "MPI_Scan": members[:place]}.get(name, sources or members)
            last = max(awaited, key=now.__getitem__, default=rank)
            # In a scan the replay follows only the partner that came last.
            partners = [last] if name == "MPI_Scan" else awaited
            times = self.call(rank, COLLECTIVES[name], now[last],
                              max((ideal[partner] for partner in partners), default=0))
            self.trace[rank].collective(name, *times, root, comm, sources=sources, site="a.c:4")
