"""File I/O outside MPI: figures, findings and exports, on traces with exact times."""
import json
from pathlib import Path

import pytest
from pytest import approx

from harness import off_cpu, openmp, product, synthetic
from harness.file_io import Trace, mixed
from harness.profiles import MIB, findings, pick, section, text

SIZES = "under_512_b", "under_4_kib", "under_64_kib", "under_1_mib", "from_1_mib"


def by_line(trace, *options):
    return {line: pick(row, "calls", "seconds", "bytes_read", "bytes_written", "format_seconds")
            for line, row in section(trace, "file_lines", *options, key="line").items()}


def test_by_file_by_line_and_by_rank():
    trace = mixed().write()
    files = section(trace, "files", key="name")
    keys = "interface", "seconds", "writes", "bytes_written", "opens", "open_seconds", "syncs"
    assert pick(files["/run/out.dat"], *keys) == ("POSIX", 2.25, 1, MIB, 1, 0.75, 1)
    assert pick(files["/run/log.txt"], *keys) == ("stdio", 2.75, 1101, 28_496, 0, 0, 0)
    assert [pick(files[f"/run/{name}"], *SIZES) for name in ("out.dat", "log.txt", "in.dat")] == [
        (0, 0, 0, 0, 1), (1100, 0, 1, 0, 0), (0, 0, 0, 1, 0)]
    lines = section(trace, "file_lines", key="line")
    assert pick(lines[30], "function", "via", "path", "bytes_read", "most_rank") == (
        "read", "H5Dread", "/run/in.dat", 70_000, 1)
    assert pick(lines[20], "calls", "seconds", "format_seconds") == (1000, 1.5, 1.5)
    assert lines[6]["sync_seconds"] == 0.5
    assert [pick(row, "compute_seconds", "file_seconds") for row in section(trace, "ranks")] == [
        (10, 5), (6, 2)]
    assert not section(trace, "regions")
    assert {row["function"] for row in section(trace, "lines")} == {
        "MPI_Init", "MPI_Barrier", "MPI_Finalize"}
    assert product.report(trace, "--threads", 1) == product.report(trace, "--threads", 2)


def test_a_trace_without_the_option_gives_null(stepped):
    trace = stepped([[1]])
    assert section(trace, "ranks")[0]["file_seconds"] is None
    assert "--io" in text("--section", "file_lines", trace)


WINDOW = "--from", 2.5, "--to", 7.5
IN_WINDOW = {5: (0, 0.5, 0, 0, 0), 6: (1, 0.5, 0, 0, 0), 7: (1, 0.25, 0, 0, 0),
             20: (875, 1.3125, 0, 21_000, 1.3125), 21: (50, 0.125, 0, 200, 0),
             22: (1, 1, 0, 4096, 0), 30: (0, 1.5, 0, 0, 0)}


def test_a_window_has_its_share_of_totals_and_the_bytes_that_start_in_it():
    assert by_line(mixed().write(), *WINDOW) == IN_WINDOW


@pytest.mark.parametrize("kind", ["vampir", "scalasca"])
def test_cuts_keep_it(kind):
    trace = mixed().write()

    def cut(folder, *options):
        product.run(product.tool("export"), "--format", kind, "-o", folder, *options, trace)
        return next(Path(folder).glob("*.otf2"))
    assert by_line(cut("whole")) == by_line(trace)
    # A cut keeps a call at its edge with all its records, as it does MPI's.
    assert by_line(cut("window", *WINDOW)) == {
        **IN_WINDOW, 5: (1, 0.5, 0, MIB, 0), 30: (1, 1.5, 70_000, 0, 0)}
    assert by_line(cut("end", "--from", 7.5))[20] == (125, 0.1875, 0, 3000, 0.1875)


def test_exports_have_all_its_time():
    trace = mixed().write()
    for kind, name in ("perfetto", "out.json"), ("folded", "out.txt"), ("paraver", "out.prv"):
        product.run(product.tool("export"), "--format", kind, "-o", name, trace)
    slices = [event for event in json.loads(Path("out.json").read_text())["traceEvents"]
              if event.get("cat", "").startswith("file")]
    assert sum(event["args"]["io_us"] for event in slices) == approx(7e6)
    assert [pick(event["args"], "bytes", "path", "line") for event in slices
            if event["name"] == "write"] == [(MIB, "/run/out.dat", 5)]
    weights = dict(line.rsplit(" ", 1) for line in Path("out.txt").read_text().splitlines())
    assert int(weights["main;H5Dread;read"]) == 2 * int(weights["main;write"]) > 0
    states = [line.split(":") for line in Path("out.prv").read_text().splitlines()]
    assert sum(int(row[6]) - int(row[5]) for row in states
               if row[0] == "1" and row[7] == "12") == approx(7e9)


def test_skip_goes_past_a_wrapper_and_threads_and_odd_names_count():
    trace, name = Trace(1, 5), '/run/a "b",\n\x1b[31m.dat'
    for thread, line in (trace[0], 8), (trace.thread(0), 9):
        trace.io(thread, 2, 3, size=100, path=name, site=f"a.c:{line} > put@util.c:40")
    trace = trace.write()
    assert set(by_line(trace)) == {40} and set(by_line(trace, "--skip", "put")) == {8, 9}
    row, = section(trace, "files")
    assert pick(row, "name", "ranks", "seconds", "bytes_per_second") == (name, 1, 2, 200)
    assert section(trace, "ranks")[0]["file_seconds"] == 1
    assert "\x1b" not in text(trace)


def test_a_long_name_is_cut_between_characters():
    trace = Trace(1, 5)
    trace.io(trace[0], 2, 4, size=MIB, path="/run/x" + "é" * 100)
    assert f"to x{'é' * 39}...," in findings(trace.write())["slow_io"]["text"]


def test_another_tools_trace_and_the_inner_calls_of_mpi_io():
    trace = Trace(1, 10, foreign=True)
    trace[0].io("MPI_File_write", 2, 5, "/run/shared", 1000)
    trace.io(trace[0], 3, 3.5, size=600, path="/run/shared", parent=trace.file("/run/shared"))
    trace.io(trace[0], 4, 4.5, size=400, path="/run/shared")
    trace[0].enter(5.5, "dump", "COMPILER")
    trace.io(trace[0], 6, 7, size=50, name="fwrite", interface="ISOC")
    trace.io(trace[0], 7, 9, "flush", name="fsync")
    trace[0].leave(9.5, "dump", "COMPILER")
    trace = trace.write()
    assert {key: pick(row, "bytes_written", "seconds", "syncs", "format_seconds")
            for key, row in section(trace, "files", key=("name", "interface")).items()} == {
        ("/run/shared", "MPI-IO"): (1000, 3, None, None),
        ("/run/out.dat", "stdio"): (50, 1, 0, None),
        ("/run/out.dat", "POSIX"): (0, 2, 1, None)}
    assert set(section(trace, "file_lines", key=("function", "caller"))) == {
        ("fwrite", "dump"), ("fsync", "dump")}
    assert {name: pick(row, "seconds", "self_seconds", "kind")
            for name, row in section(trace, "regions", key="name").items() if name != "write"} == {
        "dump": (4, 1, "function"), "fwrite": (1, 1, "other"), "fsync": (2, 2, "other")}
    product.run(product.tool("export"), "--format", "folded", "-o", "out.txt", trace)
    assert {line.split()[0] for line in Path("out.txt").read_text().splitlines()
            if "dump" in line} == {"dump", "dump;fwrite", "dump;fsync"}


def costs(trace):
    return {kind: approx(row["seconds"]) for kind, row in findings(trace).items()}


@pytest.mark.parametrize("call, words", [
    ({"size": 400 * MIB}, ["moving the data", "Write less"]),
    ({"size": 8000, "total": (1000, 4)}, ["many tiny operations", "8 B each", "in a buffer"]),
    ({"size": 8}, ["a few small operations", "slow by itself"]),
    ({"size": 8000, "total": (1000, 4), "sync": 1}, ["to sync", "O_SYNC"]),
    ({"action": "flush", "name": "fsync", "sync": 1}, ["to sync", "Sync less often"]),
    ({"action": "flush", "size": 8000, "total": (1000, 4), "interface": "C++"}, ["std::endl"]),
    ({"action": "open"}, ["Rank 0 works on files", "a large file is replaced"]),
    ({"action": "open", "total": (1000, 4)}, ["opening and closing", "Keep the file open"]),
    ({"total": (1000, 4), "formats": 4, "interface": "Fortran"}, ["formatting", "unformatted"]),
    ({"action": "read", "size": 8000, "total": (1000, 4), "formats": 4, "interface": "ISOC"},
     ["Rank 0 reads", "parsing", "fread"]),
    ({"size": 8000, "total": (1000, 4), "site": "a.c:5 > H5Dwrite@/usr/lib/libhdf5.so+0x10"},
     ["H5Dwrite at a.c:5", "larger selections", "H5Pset_fapl_mpio"]),
    ({"action": "read", "size": MIB, "site": "a.c:5 > H5Dwrite@/usr/lib/libhdf5.so+0x10"},
     ["Rank 0 writes", "reads in order to write"])])
def test_one_rank_does_io_while_the_others_wait(call, words):
    trace = Trace(4, 7)
    trace.io(trace[0], 3, 7, **call)
    trace.barrier([7, 3, 3, 3])
    finding, = findings(trace.write()).values()
    assert pick(finding, "kind", "seconds", "ranks", "line") == ("slow_io", 4, [0], 5)
    for part in ["while the others wait in MPI_Barrier at a.c:9", "out.dat", *words]:
        assert part in finding["text"]


def test_a_few_slow_calls_are_not_many_for_quick_ones_elsewhere():
    trace = Trace(1, 6)
    trace.io(trace[0], 1, 5, size=80, total=(10, 4))
    trace.io(trace[0], 5, 6, size=8000, total=(1000, 0.1), site="a.c:6")
    assert "slow by itself" in findings(trace.write())["slow_io"]["text"]


def test_imbalance_beside_it_keeps_only_its_own_cost():
    trace = Trace(2, 11)
    trace.io(trace[0], 2, 6, size=MIB)
    trace.barrier([6, 2])
    trace.barrier([11, 7], site="a.c:30")
    trace = trace.write()
    assert costs(trace) == {"slow_io": 4, "load_imbalance": 2}
    assert "between a.c:9 and a.c:30" in findings(trace)["load_imbalance"]["text"]


def test_equal_io_on_all_ranks_leaves_the_imbalance_as_it_is():
    trace = Trace(2, 11)
    for thread in trace.threads:
        trace.io(thread, 1, 5, size=MIB)
    trace.barrier([7, 11])
    assert costs(trace.write()) == {"slow_io": 4, "load_imbalance": 2}


def test_io_that_others_compute_through_costs_nothing():
    trace = Trace(2, 11)
    trace.io(trace[0], 1, 11, size=MIB)
    trace.barrier([11, 10.8])
    assert costs(trace.write()) == {}


def test_ranks_that_write_in_turns():
    trace = Trace(4, 9)
    for rank, thread in enumerate(trace.threads):
        start = 1 + 2 * rank
        trace.io(thread, start, start + 2, size=MIB)
        trace.barrier([start + 2 * (other == rank) for other in range(4)])
    finding, = findings(trace.write()).values()
    assert pick(finding, "kind", "seconds") == ("slow_io", approx(8))
    assert "in turns" in finding["text"]


@pytest.mark.parametrize("seconds, kinds", [(0.1, {"single_rank_io"}),
                                            (5, {"slow_io", "single_rank_io"})])
def test_one_writer_gets_its_line_and_one_remedy(seconds, kinds):
    trace = Trace(2, 6 + seconds)
    trace.io(trace[0], 6, 6 + seconds, size=500 * MIB)
    trace.barrier([6 + seconds, 6])
    for rank in range(2):
        for time, written in (1, 0), (trace.end, 500 * MIB * (rank == 0)):
            trace.resources(rank, time, bytes_read=0, bytes_written=written)
    found = findings(trace.write())
    assert set(found) == kinds and all("write at a.c:5" in row["text"] for row in found.values())
    assert sum("MPI-IO" in row["text"] for row in found.values()) == (seconds > 1)
    assert ("take only 0.10 s" in found["single_rank_io"]["text"]) == (seconds < 1)


@pytest.mark.parametrize("size, call, sampled, words", [
    (100, {}, None, "it writes 100 MiB. If that is text"),
    (100, {"action": "read"}, None, "it reads 100 MiB. If that is text"),
    (100, {}, "__sprintf_chk", "text costs 2.45 s (41% of the run), in __sprintf_chk, called "),
    (100, {}, "print_forces", "is healthy"), (10, {}, None, "is healthy"),
    (100, {"interface": "Fortran"}, None, "is healthy"),
    (100, {"site": "a.c:5 > H5Dwrite@/usr/lib/libhdf5.so+0x10"}, None, "is healthy")])
def test_text_that_may_be_converted_in_memory(size, call, sampled, words):
    trace = Trace(2, 7)
    if sampled:
        for thread in trace.threads:
            trace.sample(thread, 1, 3.5, f"main@a.c:1 > {sampled}@b.c:2")
            trace.sample(thread, 3.5, 6, "main@a.c:2")
    trace.barrier([6, 6])
    trace.io(trace[0], 6, 6.1, size=size * MIB, **call)
    assert words in " ".join(text(trace.write()).split())


def test_text_that_is_written_after_a_call_without_the_option():
    run = off_cpu.Run(2).step(5, 5).step((0.1, {"written": 100 * MIB}), 0.1)
    assert "it writes 100 MiB. If that is text" in " ".join(text(run.write()).split())


def test_recorded_io_is_no_stall_and_a_sleep_beside_it_is_no_io():
    def run(io_seconds):
        run = off_cpu.Run(1, trace=Trace(1, None))
        run.trace.io(run.trace[0], 2, 2 + io_seconds, size=MIB)
        return findings(run.step((10, {"blocked": 8, "written": MIB})).write(f"io{io_seconds}"))
    assert set(run(8)) == {"slow_io"}
    found = run(3)
    assert {kind: row["seconds"] for kind, row in found.items()} == {"slow_io": 3, "blocked": 5}
    assert "--io" not in found["blocked"]["text"]


def test_io_is_no_serial_section():
    trace = Trace(1, 11)
    with openmp.Team(trace, 0, 4).parallel(1, 5, "a.c:2"):
        pass
    trace.io(trace[0], 5, 11, size=MIB)
    assert costs(trace.write()) == {"slow_io": 6}


def test_compare_follows_the_lines(stepped):
    before, after = Trace(2, 11), Trace(2, 5)
    before.io(before[0], 2, 10, size=8000, total=(1000, 8))
    after.io(after[0], 2, 4, size=8000, site="a.c:6")
    before = before.write("before")
    both = product.report(after.write("after"), "--compare", before)
    assert [pick(row, "reference_calls", "calls", "change_seconds", "match")
            for row in both["file_lines"]] in ([(1000, 1, -3, "moved")], [(1, 1000, 3, "moved")])
    assert sorted(row["file_seconds"] for row in both["runs"]) == [1, 4]
    row, = product.report(stepped([[1, 1]]), "--compare", before)["file_lines"]
    assert row["change_seconds"] is None


@pytest.mark.parametrize("other_waits", [True, False])
def test_a_rank_that_hangs_in_a_file(other_waits):
    trace = Trace(2, None)
    trace.io(trace[0], 2, 30, unfinished=1)
    if other_waits:
        trace[1].call("MPI_Recv", 2, 30, site="a.c:9", unfinished=1, comm=0, source=0, tag=0)
    for rank in range(2):
        trace.property("end", "killed", rank)
    said = " ".join(text(synthetic.Trace.write(trace)).split())
    assert "Rank 0 was in file I/O, in write at a.c:5, on /run/out.dat" in said
    assert "began 28.0 s before" in said and "--sample" not in said


@pytest.mark.parametrize("seen, is_named", [(30, True), (2.5, False)])
def test_the_path_of_an_open_is_named_only_if_a_heartbeat_fell_into_it(seen, is_named):
    trace = Trace(1, None)
    trace.io(trace[0], 2, 30, "open", unfinished=1)
    for name, value in ("end", "killed"), ("opening", "/mnt/dead"):
        trace.property(name, value, 0)
    trace.property("last_seen_ns", round(seen * synthetic.TICKS), 0)
    said = " ".join(text(synthetic.Trace.write(trace)).split())
    assert "in open at a.c:5" in said and ("on /mnt/dead" in said) == is_named


@pytest.mark.parametrize("in_call, is_told", [(0, True), (1 << 20, False)])
def test_bytes_that_may_be_mpis_own_are_not_called_missing(report, in_call, is_told):
    """Only the first barrier has readings. The others' bytes cannot be told from the segments'."""
    run = off_cpu.Run(1, trace=Trace(1, None))
    run.step(1, transfer=1e-6, in_call=[{"written": in_call}])
    for _ in range(100):
        run.step((1, {"written": 1 << 20}), transfer=0.001, reads=False)
    run.step(1)
    assert ("The kernel counts about" in report.prose(run.write())) == is_told
