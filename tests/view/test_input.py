"""What the user gives the page: filters, keys, and the links on a call's card."""
import random
import re

import pytest

from harness import product
from harness.pages import write_page
from harness.synthetic import WORLD, Trace

LINES = 40


def add_matched_probes(trace):
    """Rank 2 takes the tags 11 and 12 one after the other, and 13 and 14 in an unknown order."""
    receiver, requests = trace[2], []
    for start, tag in (2, 11), (3, 12), (5, 13), (5.2, 14):
        comm = trace.comm([0, 2], name="pair") if tag == 12 else WORLD
        trace[0].send(tag / 100, tag / 100 + 0.005, 2, size=1, tag=tag, comm=comm, name="MPI_Bsend")
        requests.append(receiver.irecv(start, start + 0.1, 0, size=1, tag=tag, comm=comm,
                                       name="MPI_Mprobe"))
        for after in {13: [], 14: [0.3, 0.5]}.get(tag, [0.3]):
            receiver.call("MPI_Imrecv", start + after, start + after + 0.1)
    receiver.wait(6, 6.1, *requests, name="MPI_Testall")


def planted_trace():
    """Messages to rank 1, tagged 1 to 5, and to rank 2; then barriers, the last with imbalance."""
    trace = Trace(3)
    add_matched_probes(trace)
    sender, receiver, helper = trace[0], trace[1], trace.thread(1)
    sends = [sender.isend(1, 1.1, 1, size=64, tag=1), sender.isend(3, 3.1, 1, size=30700, tag=2)]
    sender.wait(4, 4.5, *sends)
    receives = [receiver.irecv(0.5, 0.6, 0, size=64, tag=1),
                receiver.irecv(1.5, 1.6, 0, size=30700, tag=2)]
    receiver.wait(2, 3.5, *receives)
    sender.wait(5.5, 5.6, sender.isend(5, 5.1, 1, size=128, tag=3, name="MPI_Start"),
                name="MPI_Test")
    receiver.wait(6, 6.1, receiver.irecv(4, 4.1, 0, size=128, tag=3, name="MPI_Start"),
                  name="MPI_Wait")
    sender.send(7, 7.1, 1, size=8192, tag=4, name="MPI_Sendrecv")
    helper.wait(8, 8.1, receiver.irecv(6.5, 6.6, 0, size=8192, tag=4), name="MPI_Wait")
    sender.send(8.5, 8.6, 1, size=10000, tag=5, name="MPI_Ssend")
    receiver.recv(8.5, 8.6, 0, size=10000, tag=5)
    for rank in range(3):
        for line in range(1, LINES + 1):
            start = 9 + line / 10
            trace[rank].collective("MPI_Barrier", start + (rank == 0) * line / 1000,
                                   start + line / 500, site=f"app.c:5 > solve@app.c:{100 + line}")
        trace[rank].collective("MPI_Barrier", 14 if rank else 24, 24.1,
                               site="app.c:5 > solve@app.c:200")
    return trace.write()


def printed_sizes():
    """The rows of the report's histogram, as text and as JSON, for one message of each length."""
    trace, choose = Trace(2), random.Random(1)
    for bits in range(36):
        size = choose.randrange(1 << bits >> 1, 1 << bits)
        trace[0].send(bits, bits + 0.5, 1, size=size)
        trace[1].recv(bits, bits + 0.5, 0, size=size)
    trace = trace.write("sizes")
    text = product.run(product.tool("report"), "--section", "sizes", trace).stdout
    size = r"[\d.]+ +\w*B"
    rows = re.findall(rf"({size}(?: to <{size})?) +1 +({size})", text)
    assert len(rows) == 36
    return [{"label": label, "size": size, **row}
            for (label, size), row in zip(rows, product.report(trace)["sizes"])]


@pytest.mark.only_once
def test_filters_cards_and_keys(browse):
    trace = planted_trace()
    browse("input.mjs", write_page(trace), printed=printed_sizes(),
           window=write_page(trace, "--to", 5.8, page="window.html"))


def test_requests_that_cross_tiles(browse):
    product.run(product.OFFLINE_BUILD / "tests/bench/synthetic_trace", "all", 48, 33, "alltoall")
    browse("requests.mjs", write_page("all/trace.otf2"), ranks=48)
