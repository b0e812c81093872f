"""The message matrix and the graph of waits. The assertions are in the scripts beside this file."""
import re
from pathlib import Path

import pytest

from harness import product
from harness.pages import write_page
from harness.synthetic import UNDEFINED, Trace

pytestmark = pytest.mark.only_once  # the browser does not run again


def ring():
    """Each of 1,024 ranks sends 1,000 bytes to the next at 1 s, and 300 sends 5,000 to 700 at 3 s.
    The ranks take turns on four nodes."""
    trace = Trace(1024, [f"{hall}-compute-node-01.example.org" for hall in "abcd"] * 256)
    for rank in range(1024):
        trace[rank].send(1, 1, (rank + 1) % 1024, 1000)
        trace[rank].recv(1, 2, (rank - 1) % 1024, 1000)
    trace[300].send(3, 3, 700, 5000, tag=7)
    trace[700].recv(2.5, 4, 300, 5000, tag=7)
    return trace.write("ring")


def test_the_matrix_of_many_ranks(browse):
    # Too many pairs for the root tile, which joins ranks two by two.
    product.run(product.OFFLINE_BUILD / "tests/bench/synthetic_trace", "dense", 364, 1, "alltoall",
                101, 7)
    dense = write_page("dense", page="dense.html")
    only_root = re.sub(rb'<script [^>]* id="tile-[1-9].*', b"", Path(dense).read_bytes())
    Path("alone.html").write_bytes(only_root)
    browse("matrix.mjs", write_page(ring()), dense=dense, alone="alone.html")


def deadlock(name, cycle, behind=()):
    """Each rank of the cycle waits for the next, and the further ranks for those in `behind`."""
    sources = [(rank + 1) % cycle for rank in range(cycle)] + list(behind)
    trace = Trace(len(sources))
    trace.property("complete", "false")
    for rank, source in enumerate(sources):
        trace[rank].call("MPI_Recv", 2, 9, unfinished=1, comm=0, source=source, tag=UNDEFINED)
        trace.property("end", "killed", rank)
    return write_page(trace.write(name), page=f"{name}.html")


def test_a_deadlock_is_a_closed_cycle(browse):
    browse("cycles.mjs", deadlock("fourteen", 14, [0, 1, 15, 18, 17]),
           fifty=deadlock("fifty", 50, [0, 25]))
