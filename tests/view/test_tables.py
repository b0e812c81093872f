"""The page's tables, and a page of a window. The assertions are in the scripts beside this file."""
import random
from pathlib import Path

import pytest

from harness import bounded, product
from harness.pages import write_page
from harness.synthetic import Trace

LONG_PATH = ("sum_the_residuals_of_all_the_patches@residuals_of_the_patches.c:30 > "
             "VecStrideNormAllOfTheGhostedVectors@/usr/lib/libpetsc.so+0x12")


def stepped_trace():
    """
    In each of six steps of 1 s from 1 s on, rank r solves for 0.2 (r + 1) s, of which 0.1 s is a
    recursive visit, and then all reduce inside "sum". Rank 0 sends to rank 1 from 7.1 to 7.2 s,
    which receives from 7.5 to 7.9 s. Ranks leave MPI_Init and enter MPI_Finalize at times of their
    own, all inside "main". A second thread of rank 0 solves for longer than the first, and then
    calls "tiny", of which nine more calls are throttled.
    """
    trace = Trace(3)
    for rank, thread in enumerate(trace.threads[:3]):
        thread.enter(0, "main")
        thread.init(0.1, 0.8 + rank / 10)
        for step in range(1, 7):
            solved = step + 0.2 * (rank + 1)
            thread.enter(step, "step", "LOOP")
            thread.enter(step, "solve")
            thread.enter(step + 0.05, "solve")
            thread.leave(step + 0.15, "solve")
            thread.leave(solved, "solve")
            thread.enter(solved, "sum")
            thread.collective("MPI_Allreduce", solved, step + 0.9, site=LONG_PATH)
            thread.leave(step + 0.95, "sum")
            thread.leave(step + 1, "step", "LOOP")
    trace[0].send(7.1, 7.2, 1, site="app.c:40")
    trace[1].recv(7.5, 7.9, 0, site="app.c:41")
    for rank in range(3):
        trace[rank].finalize(8 + rank / 10, 9)
        trace[rank].leave(10, "main")
    worker = trace.thread(0)
    worker.enter(1, "solve")
    worker.leave(3, "solve")
    worker.enter(3, "tiny", "COMPILER")
    worker.leave(3.5, "tiny", "COMPILER")
    trace.property(f"unrecorded_calls::{trace.region('tiny', 'COMPILER')}", 9, 0)
    return trace.write()


def totalled_trace():
    """A region is entered at 2 s, and ends in a totalled stretch from 4 to 6 s."""
    trace = Trace(1)
    bounded.allow_totals(trace)
    trace[0].init(0, 1)
    trace[0].enter(2, "solve")
    trace[0].leave(4, "solve")
    bounded.add_stretch(trace[0], 4, 6)
    trace[0].finalize(7, 8)
    return trace.write("totalled")


def address_of(trace, name, *options):
    return Path(write_page(trace, *options, page=f"{name}.html")).absolute().as_uri()


def cut_short(page):
    """A copy of a page that ends before its trace begins."""
    text, copy = Path(page).read_text(), Path("short.html")
    copy.write_text(text[:text.index("</script>") + len("</script>")])
    return copy.absolute().as_uri()


def test_regions_steps_and_windows(browse):
    trace, seeded = stepped_trace(), random.Random(1)
    ranges = [sorted(round(seeded.uniform(0, 10), 4) for _ in "ab") for _ in range(5)]
    windows = {"early": (2.3, 7.3), "late": (1.5, 7.7), "wide": (0, 20)}
    page = write_page(trace)
    browse("tables.mjs", page, short=cut_short(page), report=product.report(trace),
           steps=product.report(trace, "--section", "steps")["steps"],
           ranges=[product.report(trace, "--section", "run,regions", "--from", begin, "--to", end)
                   for begin, end in ranges],
           totalled=address_of(totalled_trace(), "totalled"),
           **{name: address_of(trace, name, "--from", begin, "--to", end)
              for name, (begin, end) in windows.items()})


@pytest.mark.only_once
def test_a_line_inlined_twice_and_one_without_debug_information(browse, any_mpi):
    if not product.LIBRARY.exists():
        pytest.skip("configured without MPI")
    source = "tests/view/programs/inlined.c"
    inlined, bare = (any_mpi.trace(1, any_mpi.compile(source, "-O2", flag), folder=flag[1:]).anchor
                     for flag in ("-g", "-g0"))
    copies = [row for row in product.report(bare)["lines"] if row["function"] == "MPI_Barrier"]
    assert len(copies) >= 2
    text = product.run(product.tool("report"), "--section", "lines", bare).stdout
    lines = (product.SOURCE / source).read_text().splitlines()
    browse("inlined.mjs", write_page(inlined), report=" ".join(text.split()),
           line=1 + next(i for i, line in enumerate(lines) if "/* the line */" in line),
           bare=address_of(bare, "bare"))
