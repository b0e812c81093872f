"""Seeded random MPI runs in true time, written as journals, with what causality demands of them."""
import random

from harness.journals import ALLREDUCE, ANY, BARRIER, BCAST, CALLS, REDUCE, SCAN, WORLD

EVENS = 2


class Program:
    """`orders` holds ((rank, time), (rank, time)) for each cause and effect."""

    def __init__(self, run, seed):
        self.random, self.ranks = random.Random(seed), run.ranks
        self.now = [2000] * run.size
        self.orders, self.messages_sent, self.sizes = [], [], []
        self.comms = {WORLD: list(range(run.size)), EVENS: list(range(0, run.size, 2))[::-1]}
        for member in self.comms[EVENS]:
            self.ranks[member].comm(EVENS, 77, self.comms[EVENS])

    def call(self, rank, function, *records, after=0):
        begin = self.now[rank] + self.random.randrange(10, 400)
        self.now[rank] = max(begin, after) + self.random.randrange(10, 200)
        request = self.ranks[rank].calls.call(function, begin, self.now[rank], *records)
        return begin, request

    def messages(self, comm, members):
        """A few on one channel, each of a size of its own, completed in any order."""
        source, target = self.random.sample(range(len(members)), 2)
        sender, receiver, tag = members[source], members[target], self.random.randrange(2)
        posted = []
        for _ in range(self.random.randrange(1, 4)):
            self.sizes.append(size := len(self.sizes) + 1)
            sent, _ = self.call(sender, "MPI_Send", ("send", comm, target, tag, size))
            _, request = self.call(receiver, "MPI_Irecv", ("irecv", comm, source, tag))
            posted.append((sent, request, size))
        self.random.shuffle(posted)
        for sent, request, size in posted:
            self.call(receiver, "MPI_Wait", ("irecv_done", request, comm, source, tag, size),
                      after=sent)
            self.orders.append(((sender, sent), (receiver, self.now[receiver])))
            self.messages_sent.append(self.orders[-1])

    def collective(self, comm, members):
        operation = self.random.choice([BARRIER, BCAST, REDUCE, ALLREDUCE, SCAN])
        everyone = range(len(members))
        root = self.random.choice(everyone) if operation in (BCAST, REDUCE) else ANY
        begins = [self.now[rank] + self.random.randrange(10, 400) for rank in members]
        for place, rank in enumerate(members):
            causes = {BCAST: [root], REDUCE: everyone if place == root else [],
                      SCAN: range(place + 1)}.get(operation, everyone)
            sent = 8 * (operation != BARRIER and (operation != BCAST or place == root))
            received = 8 * (operation != BARRIER and bool(causes))
            end = self.now[rank] = max(begins[i] for i in [place, *causes]) + 50
            self.ranks[rank].calls.call("MPI_Collective", begins[place], end,
                                        ("collective", operation, comm, root, sent, received))
            self.orders += [((members[i], begins[i]), (rank, end)) for i in causes]

    def steps(self, count):
        for _ in range(count):
            comm = self.random.choice([WORLD, WORLD, EVENS])
            step = self.messages if self.random.random() < 0.7 else self.collective
            step(comm, self.comms[comm])
        return self

    @property
    def end(self):
        return max(self.now) + 1000


def share_a_channel(run, seed, sizes, threads=3, receiver=1):
    """Rank 0's threads send to the receiver's. Each call takes its turn at some moment within it.

    Returns when the last call ends.
    """
    chance = random.Random(seed)
    free = {(rank, thread): 2000 for rank in (0, 1) for thread in range(threads)}
    last_turn = [0, 0]

    def take_turn(rank):
        thread = chance.randrange(threads)
        begin = max(free[rank, thread], last_turn[rank] - 900) + chance.randrange(10, 300)
        last_turn[rank] = max(begin, last_turn[rank]) + chance.randrange(10, 50)
        end = free[rank, thread] = last_turn[rank] + chance.randrange(10, 900)
        return run.ranks[rank and receiver].stream(CALLS, thread), begin, end

    for size in sizes:
        sender, begin, end = take_turn(0)
        sender.send(begin, end, receiver, size)
        taker, begin, end = take_turn(1)
        done = free[1, taker.thread] = max(end + 20, last_turn[0] + chance.randrange(10, 200))
        if chance.random() < 0.5:
            taker.recv(begin, done, 0, size)
        else:
            request = taker.call("MPI_Irecv", begin, end, ("irecv", WORLD, 0, 0))
            taker.call("MPI_Wait", end + 10, done, ("irecv_done", request, WORLD, 0, 0, size))
    return max(free.values()) + 1000
