"""Traces for the tests of every format."""
import _otf2 as otf2
import pytest

from harness import records
from harness.synthetic import TICKS, Trace


@pytest.fixture
def small():
    """Three ranks on two hosts, for ten seconds."""
    trace = Trace(3, hosts=["a", "b", "a"])
    for rank in range(3):
        trace[rank].init(0, 1)
        trace[rank].enter(1, "solve")
    trace[0].send(3, 4, to=1, size=100, tag=7, site="main@app.c:9 > halo@halo.c:41")
    trace[1].recv(2, 5, source=0, size=100, tag=7)
    request = trace[2].isend(2, 2.5, to=1, size=20)
    trace[2].call("MPI_Test", 3, 4, calls=50)
    trace[2].wait(4.5, 5, request, name="MPI_Wait")
    trace[1].recv(5.5, 6, source=2, size=20)
    for rank in range(3):
        trace[rank].collective("MPI_Bcast", 7, 8, root=2, sent=24 * (rank == 2), received=8)
        trace[rank].leave(8.5, "solve")
        trace[rank].finalize(9, 10)
    return trace.write("small")


@pytest.fixture
def profiled():
    """Two ranks with a sample and a reading each second: rank 0 in `force`, rank 1 in `sort`."""
    trace, text = Trace(2), lambda words: trace.text(words)
    timer = trace.define("InterruptGenerator", text("timer"), otf2.INTERRUPT_GENERATOR_MODE_TIME,
                         otf2.BASE_DECIMAL, -9, TICKS)
    member = trace.define("MetricMember", text("PAPI_TOT_INS"), text(""), otf2.METRIC_TYPE_PAPI,
                          otf2.METRIC_ACCUMULATED_START, otf2.TYPE_UINT64, otf2.BASE_DECIMAL, 0,
                          text("#"))
    metric = trace.define("MetricClass", [member], otf2.METRIC_SYNCHRONOUS_STRICT,
                          otf2.RECORDER_KIND_CPU)
    for rank, function in enumerate(("force", "sort")):
        trace[rank].init(0, 0.5)
        for second in range(1, 5):
            stack = trace.site(f"main@app.c:9 > {function}@app.c:{20 + second}")
            trace[rank].record(second, "Metric", metric, [otf2.TYPE_UINT64],
                               [otf2.MetricValue(unsigned_int=100 * second ** 2)])
            trace[rank].record(second, "CallingContextSample", stack, 1, timer)
        trace[rank].finalize(5, 6)
    return trace.write("profiled")


@pytest.fixture(params=["4 comms.c", "2 rma_io.c one_sided"])
def real_run(request, any_mpi):
    """The anchor of a traced job, and its number of ranks."""
    ranks, program, *arguments = request.param.split()
    return any_mpi.trace(ranks, records.program(any_mpi, program), *arguments).anchor, int(ranks)
