"""Runs a small MPI program on an ideal network, and writes its trace with exact times.

A program is a function of a rank that yields what the rank does:

    def program(rank):
        yield work(1.5)
        source = yield recv(ANY, "farm.c:12")
        yield send(source, "farm.c:13")
        yield allreduce("farm.c:20", ranks=[0, 1], name="ocean")

Sends never wait. A wildcard takes the message that was sent first.
"""
from collections import defaultdict

import _otf2 as otf2

from harness import synthetic

ANY = None
START = 0.01


def work(seconds):
    return "work", seconds


def send(to, site, size=8, tag=0):
    return "send", to, site, size, tag


def recv(source, site, takes=0.0):
    return "recv", source, site, takes


def allreduce(site, ranks=None, name=""):
    return "collective", site, ranks and tuple(ranks), name, "MPI_Allreduce", None


def rooted(function, site, root=0):
    """Such as MPI_Scatter on the world's communicator. All leave it together."""
    return "collective", site, None, "", function, root


def split(site, function="MPI_Comm_split"):
    """Gives each rank a communicator of its own."""
    return "split", site, function


def fetch(target, site):
    """An atomic access to a window of all ranks. It gives the number of earlier ones."""
    return "fetch", target, site


class Simulation:
    def __init__(self, ranks, program, hosts=None, foreign=False):
        self.trace = synthetic.Trace(ranks, hosts, foreign)
        self.programs = [program(rank) for rank in range(ranks)]
        self.now, self.next = [START] * ranks, [None] * ranks
        self.fetches = 0
        self.inboxes, self.arrived = defaultdict(list), defaultdict(list)
        for rank in range(ranks):
            self.trace[rank].init(0, START)
            self.resume(rank)
        while any(self.next):
            _, rank = min((time, rank) for rank in range(ranks)
                          if self.next[rank] and (time := self.ready(rank)) is not None)
            kind, *arguments = self.next[rank]
            getattr(self, kind)(rank, *arguments)
        self.seconds = max(self.now) - START
        for rank in range(ranks):
            self.trace[rank].finalize(self.now[rank], max(self.now))

    def resume(self, rank, result=None):
        try:
            self.next[rank] = self.programs[rank].send(result)
        except StopIteration:
            self.next[rank] = None

    def site(self, site):
        return None if self.trace.foreign else site

    def message_for(self, rank):
        return min((message for message in self.inboxes[rank]
                    if self.next[rank][1] in (ANY, message[1])), default=None, key=lambda m: m[0])

    def ready(self, rank):
        if self.next[rank][0] == "recv":
            message = self.message_for(rank)
            return message and max(self.now[rank], message[0])
        return None if self.next[rank][0] == "blocked" else self.now[rank]

    def work(self, rank, seconds):
        self.now[rank] += seconds
        self.resume(rank)

    def send(self, rank, to, site, size, tag):
        self.trace[rank].send(self.now[rank], self.now[rank], to, size, tag, site=self.site(site))
        self.inboxes[to].append((self.now[rank], rank, size, tag))
        self.resume(rank)

    def recv(self, rank, _, site, takes):
        message = sent, source, size, tag = self.message_for(rank)
        self.inboxes[rank].remove(message)
        end = max(self.now[rank], sent) + takes
        self.trace[rank].recv(self.now[rank], end, source, size, tag, site=self.site(site))
        self.now[rank] = end
        self.resume(rank, source)

    def fetch(self, rank, target, site):
        window = self.trace.once("window", self.trace.window)
        access = "RmaAtomic", window, target, otf2.RMA_ATOMIC_TYPE_FETCH_AND_ADD, 4, 4, self.fetches
        self.trace[rank].call("MPI_Fetch_and_op", self.now[rank], self.now[rank], [access],
                              site=self.site(site))
        self.fetches += 1
        self.resume(rank, self.fetches - 1)

    def split(self, rank, site, function):
        self.trace[rank].call(function, self.now[rank], self.now[rank], site=self.site(site))
        self.trace.comm([rank])
        self.resume(rank)

    def collective(self, rank, site, ranks, name, function, root):
        self.arrived[ranks].append((rank, site))
        self.next[rank] = ("blocked",)
        if len(self.arrived[ranks]) < len(ranks or self.now):
            return
        comm = self.trace.once(("comm", ranks), lambda: self.trace.comm(
            ranks, name=name)) if ranks else synthetic.WORLD
        members = self.arrived.pop(ranks)
        end = max(self.now[member] for member, _ in members)
        for member, its_site in members:
            self.trace[member].collective(function, self.now[member], end, root, comm,
                                          site=self.site(its_site))
            self.now[member] = end
            self.resume(member)

    def write(self, commands=(), folder="synthetic"):
        """`commands` has each rank's command line."""
        for rank, command in enumerate(commands):
            if rank == 0 or command != commands[0]:
                self.trace.property("command", command, rank or None)
        return self.trace.write(folder)
