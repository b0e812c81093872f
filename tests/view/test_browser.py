"""The page in Chromium. The assertions are in the scripts beside this file."""
import re
import shutil

import _otf2 as otf2
import pytest

from analysis import lockstep
from harness import clock_runs, file_io, off_cpu, product, profiles, simulated
from harness.bounded import bounded, grid
from harness.pages import write_page
from harness.synthetic import UNDEFINED, Trace

HOSTILE = "</script><img src=x onerror=\"document.title='taken'\">"


def define_metric(trace, name, unit, mode):
    member = trace.define("MetricMember", trace.text(name), trace.text(""), otf2.METRIC_TYPE_OTHER,
                          mode, otf2.TYPE_UINT64, otf2.BASE_DECIMAL, 0, trace.text(unit))
    return trace.define("MetricClass", [member], otf2.METRIC_ASYNCHRONOUS, otf2.RECORDER_KIND_CPU)


def add_step(trace, rank, start, pair):
    """Rank 0 computes 0.6 s and the others 0.2 s. Even ranks send to odd ones, and all meet."""
    thread, busy = trace[rank], 0.6 if rank == 0 else 0.2
    thread.enter(start, HOSTILE)
    for tenth in range(round(busy * 10)):
        stack = "main@app.c:5 > " + ("force@app.c:90" if tenth else "setup@app.c:70")
        thread.record(start + tenth / 10 + 0.05, "CallingContextSample", trace.site(stack), 1, 0)
    thread.leave(start + busy, HOSTILE)
    message = {"size": 4096, "tag": 7} if rank < 2 else {"size": 8, "tag": 9, "comm": pair}
    if rank % 2 == 0:
        thread.send(start + busy, start + busy + 0.05, rank + 1, site="app.c:20", **message)
    else:
        thread.recv(start + busy, start + (0.7 if rank == 1 else 0.3), rank - 1, site="app.c:22",
                    **message)
    thread.collective("MPI_Allreduce", start + 0.8 - 0.4 * (rank > 1), start + 1, site="app.c:30")


def planted_trace():
    """Ten seconds: MPI_Init, eight steps of one second from 1 s on, and MPI_Finalize."""
    trace = Trace(4, hosts=["a", "b", "a", "b"])
    pair = trace.comm([2, 3], name="pair")
    trace.define("InterruptGenerator", trace.text("timer"), otf2.INTERRUPT_GENERATOR_MODE_TIME,
                 otf2.BASE_DECIMAL, -3, 100)
    memory = define_metric(trace, "memory", "bytes", otf2.METRIC_ABSOLUTE_POINT)
    faults = define_metric(trace, "faults", "#", otf2.METRIC_ACCUMULATED_START)
    for rank in range(4):
        trace[rank].init(0, 1)
        for step in range(1, 9):
            for metric, value in ((memory, (rank + 1) << 20), (faults, 500 * step)):
                trace[rank].record(step, "Metric", metric, [otf2.TYPE_UINT64],
                                   [otf2.MetricValue(unsigned_int=value)])
            add_step(trace, rank, step, pair)
        trace[rank].finalize(9, 10)
    worker = trace.thread(3)
    worker.enter(2, "worker")
    worker.leave(8, "worker")
    return trace.write()


@pytest.mark.only_once
def test_views_and_controls(browse):
    trace = planted_trace()
    browse("controls.mjs", write_page(trace), hostile=HOSTILE, report=product.report(trace),
           window=product.report(trace, "--from", 2.5, "--to", 4.62))


@pytest.mark.only_once
def test_summaries_and_tiles(browse, halo, tmp_path):
    trace = halo(600, 100)
    page = write_page(trace, "--max-size", "1M", page="big run #1.html")
    (tmp_path / "alone").mkdir()
    browse("tiles.mjs", page, alone=(tmp_path / shutil.copy(page, "alone")).as_uri(),
           report=product.report(trace),
           window=product.report(trace, "--from", 0.0023456, "--to", 0.0098765))


def test_summaries_of_regions_samples_and_counters(browse, tmp_path):
    """In each of 52,000 ms, "inner" takes half, and holds two samples. Memory peaks once.
    One call of MPI takes 0.3 ms."""
    trace = Trace(1)
    trace.define("InterruptGenerator", trace.text("timer"), otf2.INTERRUPT_GENERATOR_MODE_TIME,
                 otf2.BASE_DECIMAL, -3, 1)
    memory = define_metric(trace, "memory", "bytes", otf2.METRIC_ABSOLUTE_POINT)
    thread = trace[0]
    thread.enter(0, "outer")
    for step in range(52000):
        value = otf2.MetricValue(unsigned_int=900 if step == 26007 else 100)
        thread.record(step / 1000, "Metric", memory, [otf2.TYPE_UINT64], [value])
        thread.enter(step / 1000, "inner")
        for _ in range(2):
            thread.record(step / 1000, "CallingContextSample", trace.site("work@app.c:1"), 1, 0)
        thread.leave((step + 0.5) / 1000, "inner")
        if step == 30000:
            thread.collective("MPI_Barrier", 30.0006, 30.0009)
    thread.leave(52, "outer")
    page, summary = write_page(trace.write()), tmp_path / "summary.html"
    summary.write_bytes(re.sub(rb'id="tile-[1-9]', b'id="lost-', (tmp_path / page).read_bytes()))
    browse("tracks.mjs", page, summary=summary.as_uri())


def test_deadlock(browse):
    trace = Trace(3)
    trace.property("complete", "false")
    for rank in range(3):
        trace[rank].init(0, 1)
        trace[rank].call("MPI_Recv", 2 + rank, 9, site="ring.c:12", unfinished=1, comm=0,
                         source=(rank + 1) % 3, tag=UNDEFINED)
        trace.property("end", "killed", rank)
    browse("hang.mjs", write_page(trace.write()))


def test_a_rank_that_stops_recording(browse):
    trace, plain = Trace(2), Trace(2)
    trace.property("complete", "false")
    for rank, end in enumerate(["stopped", "finalized"]):
        trace[rank].init(0, 1)
        trace[rank].collective("MPI_Barrier", 2 + 3 * rank, 5)
        trace.property("end", end, rank)
        plain[rank].call("solve", 0, 5)
    trace[1].finalize(9, 10)
    trace = trace.write()
    browse("unrecorded.mjs", write_page(trace), report=product.report(trace),
           without_mpi=write_page(plain.write("plain"), page="plain.html"))


def test_a_run_past_its_budget(browse):
    def step(run, number):
        run.halo(5, 1000)
        lockstep.step_of(run, lambda rank: 300 if rank == 1 and number >= 500 else 100)
    trace, window = lockstep.simulate(step, 1000), ("--from", 0.08, "--to", 0.18)
    full, kept = trace.write("full"), bounded(trace, grid(trace, 0.02, 4)).write("kept")
    browse("totalled.mjs", write_page(kept), part=write_page(kept, *window, page="part.html"),
           full=product.report(full), window=product.report(full, *window),
           report=product.report(kept), estimates=product.report(kept, *window))


def test_time_off_the_cpu(browse):
    run = off_cpu.Run(2).step((4, {"blocked": 2.5, "preempted": 0.5}), 1)
    browse("off_cpu.mjs", write_page(run.write()))


def test_file_io(browse):
    browse("file_io.mjs", write_page(file_io.mixed().write()))


def test_groups_of_ranks(browse):
    def program(rank):
        yield simulated.work([1, 1, 2, 4][rank])
        yield simulated.allreduce(f"a.c:{1 + rank // 2}")
    trace = simulated.Simulation(4, program).write(["./ocean"] * 2 + ["./<b>air"] * 2)
    browse("groups.mjs", write_page(trace))


def test_uncertain_clocks(browse):
    def step(run, number):
        run.work(550, 550)
        run.message(0, 1, 100, clock_runs.LARGE)
    trace = clock_runs.repeated(step, "ab").write("off", clock_runs.offsets(b=90),
                                                  clock_uncertainty=90, clock_mean_uncertainty=45)
    browse("clocks.mjs", write_page(trace))


def assert_agree(browse, traces, **expected):
    pages = [write_page(trace, page=f"{number}.html") for number, trace in enumerate(traces)]
    browse("figures.mjs", pages[0], pages=pages, reports=list(map(product.report, traces)),
           **expected)


def test_waiting_at_both_ends_of_messages(browse):
    trace = Trace(2)
    trace[0].send(1, 4, 1, name="MPI_Ssend")
    trace[1].recv(3, 4, 0)
    trace[1].send(5, 6, 0)
    trace[0].recv(4.5, 6, 1)
    assert_agree(browse, [trace.write()], waiting="2.5 s")


def test_real_run(browse, any_mpi):
    if not product.LIBRARY.exists():
        pytest.skip("configured without MPI")
    assert_agree(browse, [any_mpi.trace(4, any_mpi.compile("examples/halo.c"), 3, 8).anchor])


def test_traces_of_other_tools(browse):
    assert_agree(browse, [product.shared_trace(name) for name in (
        "sstmacro-10rank", "tracer-stencil4d-32", "pipit-pingpong-papi", "sst-ember",
        "fastotf2-mi300-nompi")])


def test_hot_spots_leave_out_mpi_as_the_report_does(browse):
    trace = profiles.Trace(1, end=3)
    trace.sample(trace[0], 1, 3, "main@app.c:1 > solve@app.c:2 > solve@app.c:3")
    trace[0].collective("MPI_Barrier", 1.5, 2.75)
    assert_agree(browse, [trace.write()])


def test_a_program_without_lines(browse):
    trace, python = profiles.Trace(1, end=4), "/usr/bin/python3.11"
    trace[0].call("MPI_Wtick", 1, 2, site="LAMMPS_NS::CommBrick<std::pair<int, int> >::"
                                          "reverse_comm(Pair*)@/opt/lmp+0x1")
    trace.sample(trace[0], 2, 3, f"Py_BytesMain@{python}+0x1 > Py_RunMain@{python}+0x2")
    trace.sample(trace[0], 3, 4, "@/usr/lib/libgomp.so.1+0x1 > kernel@/opt/lmp+0x2")
    browse("names.mjs", write_page(trace.write()))


def test_own_lines_and_paths(browse):
    """Line 17 reaches MPI along two paths, and a name in each of them is hostile."""
    petsc, name = "/usr/lib/libpetsc_real.so.3.18", HOSTILE.replace("@", "")
    trace = profiles.Trace(2, end=5)
    for thread in trace.threads:
        for second in (1, 2):
            thread.collective("MPI_Allreduce", second + 0.1, second + 1, site=(
                f"app.c:5 > solve@pet.c:17 > VecNorm@{petsc}+0x1 > {name}{second}@{petsc}+0x9"))
        thread.collective("MPI_Allreduce", 4, 4.5, site=f"app.c:6 > VecDot@{petsc}+0x2")
        trace.sample(thread, 3, 4, f"app.c:5 > solve@pet.c:18 > MatMult@{petsc}+0x3")
    trace = trace.write()
    browse("lines.mjs", write_page(trace), hostile=name, report=product.report(trace))
