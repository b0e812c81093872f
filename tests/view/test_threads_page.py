"""Threads and devices on the page. The assertions are in threads.mjs."""
import pytest

from harness import hybrid_run, product
from harness.openmp import Team
from harness.pages import write_page
from harness.synthetic import Trace


def uneven_threads():
    """From 2 to 6 s one thread of rank 1 works alone. Rank 0 is done at 4 s, and until then
    one of its workers is in MPI while the others work."""
    trace = Trace(2)
    for rank in range(2):
        trace[rank].init(0, 2)
        with Team(trace, rank, 4).parallel(2, 4 + 2 * rank, "solve.c:31") as members:
            for member in members[1:] * rank:
                member.end(2.1)
            if rank == 0:
                members[2].thread.call("MPI_Comm_size", 2, 4)
        trace[rank].collective("MPI_Barrier", 4 + 2 * rank, 6)
        trace[rank].finalize(6, 10)
    return trace.write("uneven")


def blocked_worker():
    """The run is killed at 10 s, when a worker has been in MPI_Recv since 8 s."""
    trace = Trace(1)
    trace.property("complete", "false")
    trace.property("end", "killed", 0)
    trace[0].init(0, 1)
    trace[0].collective("MPI_Barrier", 1, 4)
    with Team(trace, 0, 2).parallel(4, 10, "solve.c:31", unfinished=True) as (primary, worker):
        primary.end(5)
        worker.thread.call("MPI_Recv", 8, 10, unfinished=1, comm=0, source=0, tag=0)
    return trace.write("blocked")


def nested_teams():
    """Threads 1 and 2 both have the number 1 in OpenMP. A marked region brings up the legend."""
    trace = Trace(1)
    outer = Team(trace, 0, 2)
    inner = Team(trace, 0, threads=[outer.threads[1], trace.thread(0)])
    trace[0].init(0, 1)
    with outer.parallel(1, 8, "solve.c:31"), inner.parallel(3, 5, "solve.c:33"):
        pass
    trace[0].enter(8, "output")
    trace[0].leave(9, "output")
    trace[0].finalize(9, 10)
    return trace.write("nested")


def many_threads():
    """Enough lanes and records for summaries with threads and without them."""
    writer = product.OFFLINE_BUILD / "tests/bench/synthetic_trace"
    product.run(writer, "many", 4, 800, "hybrid", 100)
    return "many/trace.otf2"


@pytest.mark.only_once
def test_threads_and_devices(browse):
    threads = [{"rank": rank, "thread": thread, **states}
               for (rank, thread), states in hybrid_run.STATES.items()]
    browse("threads.mjs", write_page(hybrid_run.write()), threads=threads,
           uneven=write_page(uneven_threads(), page="uneven.html"),
           blocked=write_page(blocked_worker(), page="blocked.html"),
           nested=write_page(nested_teams(), page="nested.html"),
           many=write_page(many_threads(), page="many.html"))
