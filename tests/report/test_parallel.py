"""--parallel prints every section as one process does."""
import json
import random

import _otf2 as otf2
import pytest

from harness import file_io, profiles
from harness.openmp import Team
from harness.profiles import MIB
from harness.synthetic_devices import DeviceTrace

RANKS, STEPS, ON, OFF = 6, 8, 1, 2


class Program:
    """Steps of a second, in which the ranks are late by turns. Each part takes a tenth."""

    def __init__(self):
        self.trace = profiles.Trace(RANKS, end=STEPS + 1, hosts="aabbcc")
        self.random = random.Random(3)
        self.halves = [range(0, RANKS, 2), range(1, RANKS, 2)]
        self.inter = self.trace.comm(*self.halves, name="halves")
        self.window = self.trace.window()
        self.helpers = [self.trace.thread(rank) for rank in range(RANKS)]
        for step in range(1, STEPS + 1):
            for rank in range(RANKS):
                self.profile(rank, step)
                for number, part in enumerate([self.blocking, self.requests, self.probes,
                                               self.collectives, self.epochs, self.files]):
                    part(self.trace[rank], step, step + 0.4 + number / 10)

    def late(self, start):
        return start + self.random.randrange(1, 40) / 1000

    def profile(self, rank, step):
        thread, busy = self.trace[rank], 0.35 if rank == 4 else self.random.randrange(1, 3) / 10
        thread.enter(step, "step", "LOOP")
        thread.enter(step, "solve", "COMPILER")
        self.trace.sample(thread, step, step + busy, f"main@a.c:1 > solve@a.c:{10 + step % 3}"
                          + " > dgemm_@/usr/lib/libblas.so+0x1" * (step % 2))
        thread.leave(step + busy, "solve", "COMPILER")
        self.trace.counters(thread, step, cycles=step * (rank + 9), instructions=step * 7)
        self.trace.resources(rank, step, memory=step * 90 * MIB, cpu_time=step * 9e8)
        thread.collective("MPI_Barrier", step + busy, step + 0.4, site="main@a.c:2 > sync@a.c:20")
        thread.leave(step + 0.9999, "step", "LOOP")

    def blocking(self, thread, step, start):
        other, begin = (thread.rank + 3) % RANKS, self.late(start)
        if (thread.rank < 3) == step % 2:
            thread.send(begin, start + 0.05, other, 1 << step, name="MPI_Ssend", site="a.c:30")
        else:
            thread.recv(begin, start + 0.05, other, 1 << step, site="a.c:31")

    def requests(self, thread, step, start):
        """Another thread completes them, and takes the later message first."""
        ahead, behind = (thread.rank + 1) % RANKS, (thread.rank - 1) % RANKS
        receives = [thread.irecv(start, start, behind, tag=tag) for tag in (1, 2)]
        for tag in 1, 2:
            begin = self.late(start) / 2 + start / 2 + 0.02 * (tag - 1)
            thread.send(begin, begin, ahead, tag=tag, site="a.c:40")
        for number, request in enumerate(reversed(receives)):
            self.helpers[thread.rank].wait(start + 0.05 * number, start + 0.05, request)

    def probes(self, thread, step, start):
        other = (thread.rank + 3) % RANKS
        if thread.rank < 3:
            thread.send(begin := self.late(start), begin, other, tag=3)
        else:
            thread.call("MPI_Probe" if step % 2 else "MPI_Iprobe", start, start + 0.045)
            thread.recv(start + 0.05, start + 0.06, other, tag=3)

    def collectives(self, thread, step, start):
        times = self.late(start), start + 0.05
        if step == 1:
            thread.wait(start + 0.05, start + 0.06, thread.icollective("MPI_Iallreduce", *times))
        elif step == 2:
            thread.collective("MPI_Allreduce", *times, comm=self.inter)
        elif step == 3:
            thread.collective("MPI_Neighbor_allgather", *times, sources=[(thread.rank + 3) % RANKS])
        else:
            name = ["MPI_Scan", "MPI_Bcast", "MPI_Reduce", "MPI_Alltoallv"][step % 4]
            thread.collective(name, *times, root=5 if step % 4 in (1, 2) else None)

    def epochs(self, thread, step, start):
        other, begin = (thread.rank + 3) % RANKS, self.late(start)
        sync = ("RmaGroupSync", otf2.RMA_SYNC_LEVEL_PROCESS, self.window, self.trace.group([other]))
        if thread.rank < 3:
            thread.call("MPI_Win_start", begin, start + 0.045, (), [sync])
            thread.call("MPI_Put", start + 0.05, start + 0.05,
                        [("RmaPut", self.window, other, 64, step)])
            thread.call("MPI_Win_complete", start + 0.07, start + 0.08, (), [sync])
        else:
            thread.call("MPI_Win_post", begin, begin, (), [sync])
            thread.call("MPI_Win_wait", start + 0.06, start + 0.09, (), [sync])

    def files(self, thread, step, start):
        thread.io("MPI_File_write" if step % 2 else "MPI_File_read", start, self.late(start),
                  f"part{thread.rank % 2}.dat", 1000 * step)

    def finished(self):
        self.trace.property("command", "./solver")
        for rank in 0, 5:
            self.trace[rank].isend(STEPS + 0.95, STEPS + 0.95, 5 - rank, tag=9, site="a.c:50")
        return self.trace.write("finished")

    def paused(self):
        for rank, begin, end in (0, 2.36, 2.39), (3, 4.96, 5.2), (5, 5.1, 5.3):
            self.trace[rank].record(begin, "MeasurementOnOff", OFF)
            self.trace[rank].record(end, "MeasurementOnOff", ON)
        return self.trace.write("paused")

    def uncertain(self):
        self.trace.property("clock_uncertainty_ns", 3 * 10 ** 8)
        return self.trace.write("uncertain")

    def hung(self):
        """Ranks 1 and 4 wait for each other, rank 5 has stopped recording, and the rest meet."""
        self.trace.property("complete", "false")
        for rank in range(RANKS):
            self.trace.property("end", "stopped" if rank == 5 else "killed", rank)
            waits = ({"source": 5 - rank, "tag": 0} if rank in (1, 4) else
                     {"operation": otf2.COLLECTIVE_OP_BARRIER.value})
            threads = [self.trace[rank]] + [self.helpers[rank]] * (rank in (1, 4))
            for thread in threads if rank != 5 else []:
                thread.call("MPI_Recv" if rank in (1, 4) else "MPI_Barrier", STEPS + 1, STEPS + 3,
                            unfinished=1, comm=0, **waits)
        for thread in self.trace.threads:
            thread.records.sort(key=lambda record: record[0])
        return super(profiles.Trace, self.trace).write("hung")


class HybridTrace(profiles.Trace, DeviceTrace):
    pass


def hybrid():
    """Each rank forks from a line of its own, so no member meets all the workers' paths."""
    trace, worker_start = HybridTrace(RANKS, end=9), "/usr/lib/libgomp.so.1+0x50"
    for rank in range(RANKS):
        team, stream = Team(trace, rank, 2 + rank % 2), trace.stream(rank, rank % 2)
        with team.parallel(2, 5, f"main@a.c:{rank + 1} > solve@a.c:30") as (first, worker, *_):
            first.wait("critical", 2, 2.5 + rank / 10, "a.c:33")
            trace.sample(worker.thread, 2, 2.1, f"{worker_start} > solve (OpenMP)@a.c:32")
            worker.thread.call("MPI_Comm_rank", 3, 3.1,
                               site=f"{worker_start} > solve (OpenMP)@a.c:34")
            worker.end(4)
        team.totalled(6, 7, "a.c:40", 100, 0.5, [0.4, 0.1 * (1 + rank % 3)])
        stream.kernel(7, 7.5 + rank / 20)
        trace.wait(trace[rank], 7.1, 8, site="a.c:50")
    return trace.write("hybrid")


@pytest.mark.only_once
def test_every_section_is_the_serial_one(any_mpi, report, in_team):
    sections = [line.split()[0]
                for line in report.text("--help").partition("sections:\n")[2].splitlines()]
    finished, filled = Program().finished(), set()
    for members, *arguments in [(3, finished), (4, "--from", 2.52, "--to", 6.73, finished),
                                (2, Program().paused()), (3, Program().hung()),
                                (3, "--from", 1.5, Program().uncertain()), (3, hybrid()),
                                (2, "--from", 2.5, file_io.mixed().write("files"))]:
        arguments = "--format", "json", "--section", ",".join(sections), *arguments
        serial = json.loads(report.text("--threads", 1, *arguments))
        shared = json.loads(in_team(any_mpi, members, *arguments))
        for name in sections:
            assert shared[name] == serial[name], name
        filled |= {name for name in sections if serial[name]}
    assert filled == set(sections) > {"run", "warnings"}
