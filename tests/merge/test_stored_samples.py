"""Every released format stays readable. The files in data/ are never made again.

Those in data/released are a run of programs/sample.c on two hosts: journal-1 from the tracer of
commit f3c477d, and the others from that of 1fc713a. The rest come from harness/journals.py.
That release also merged released/otf2-1-profiled, which like otf2-2 is harness/profiled_run.py.
"""
import shutil
from pathlib import Path

import pytest

from harness import checks, product, profiled_run
from harness.printed import Trace, attributes

DATA = Path(__file__).parent / "data"


def report_on(sample):
    """Works on a copy, since a report merges a folder in place."""
    copy = shutil.copytree if (DATA / sample).is_dir() else shutil.copy
    return product.report(copy(DATA / sample, "sample"))


@pytest.mark.parametrize("sample", ["journal-1", "journal-2", "pack-1.pack", "otf2-1"])
def test_what_a_release_wrote(sample):
    report = report_on(f"released/{sample}")
    assert checks.matrix(report) == {(0, 1): (10, 80), (1, 0): (10, 120)}
    once = ["MPI_Init", "MPI_Comm_rank", "MPI_Comm_split", "MPI_Comm_free", "MPI_Finalize"]
    each_round = ["MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce"]
    assert checks.calls(report) == dict.fromkeys(once, 2) | dict.fromkeys(each_round, 20)
    assert [rank["host"] for rank in report["ranks"]] == ["node0", "node1"]
    assert report["run"]["complete"]
    assert report["never_received"] == report["never_completed"] == []
    if not sample.startswith("journal"):  # a journal's source lines are in the program
        site, = (site for site in report["sites"] if site["function"] == "MPI_Isend")
        assert (site["caller"], site["file"], site["line"]) == ("main", "/opt/app/sample.c", 15)


@pytest.mark.parametrize("sample", ["journals-1", "pack-1.pack", "otf2-1"])
def test_a_killed_run(sample):
    """Rank 0 sent 3 messages of 8 bytes to rank 1, which was killed waiting for a fourth."""
    report = report_on(sample)
    assert checks.matrix(report) == {(0, 1): (3, 24)}
    assert checks.calls(report) == {"MPI_Init": 2, "MPI_Send": 3, "MPI_Recv": 4, "MPI_Finalize": 1}
    assert not report["run"]["complete"]


@pytest.mark.parametrize("sample", ["released/otf2-1-profiled", "otf2-2"])
def test_samples_counters_and_resources(sample):
    report = profiled_run.check(DATA / sample)
    assert report["counters"] and report["warnings"] == []


def test_requests_completed_in_reverse_in_version_2():
    """Rank 0 sent 8, 16 and 24 bytes to rank 1."""
    report = report_on("journals-2")
    assert checks.matrix(report) == {(0, 1): (3, 48)}
    assert report["never_received"] == report["never_completed"] == []
    assert report["run"]["complete"]


def test_what_version_3_added():
    """A run of tracer/programs/random_program.c with MPICH: seed 3, two rounds, two threads."""
    report = report_on("journals-3")
    assert checks.matrix(report) == {  # as the program announced it
        (0, 0): (10, 33519), (0, 1): (62, 35829), (1, 0): (57, 51480), (1, 1): (11, 82882)}
    assert report["never_received"] == report["never_completed"] == report["warnings"] == []
    assert report["run"]["complete"]


@pytest.mark.parametrize("sample", ["journals-3-paths", "otf2-2-paths"])
def test_paths_and_a_script(sample):
    """Line 9 of a script calls its `step`, whose line 4 enters a barrier through a library."""
    assert checks.calls(report_on(sample))["MPI_Barrier"] == 2
    trace = Trace(Path("sample"))
    for rank in 0, 1:
        sampled, call = (trace.path(str(attributes(event)["site"]))
                         for event in trace.of(rank) if "site" in attributes(event))
        assert call == [("libsolver.so+0x10", None, None), ("step", "run.py", 4),
                        ("<module>", "run.py", 9)]
        assert sampled == [("step", "run.py", 3), ("<module>", "run.py", 9)]


@pytest.mark.parametrize("sample", ["journals-3-openmp", "otf2-2-openmp"])
def test_openmp(sample):
    """Two ranks of staged_run() in export/test_cut_threads.py. Each has three threads."""
    report = report_on(sample)
    assert sorted((row["calls"], round(row["seconds"] * 1000))
                  for row in report["parallel_regions"]) == [(2, 20), (2000, 16)]
    assert [round(row["lock_wait_seconds"] * 1000) for row in report["threads"]] == [0, 2, 3] * 2
    assert report["run"]["complete"] and report["warnings"] == []


def test_a_real_run_with_openmp():
    """Two ranks of programs/hybrid_sample.c, with MPICH and GCC's runtime."""
    report = report_on("pack-1-openmp.pack")
    regions = {row["line"]: row for row in report["parallel_regions"]}
    assert {line: (row["calls"], row["tasks"], row["nested"], row["totalled_calls"] > 0)
            for line, row in regions.items()} == {
        16: (2, 4, False, False), 24: (2, 0, True, False), 30: (4000, 0, False, True)}
    assert regions[16]["lock_wait_seconds"] == pytest.approx(2 * 0.01, rel=0.05)
    assert regions[24]["useful_seconds"] == pytest.approx(4 * 0.02, rel=0.05)
    assert [rank["host"] for rank in report["ranks"]] == ["node0", "node1"]
    assert report["run"]["complete"] and report["warnings"] == []


@pytest.mark.parametrize("sample", ["journals-3-files", "otf2-2-files"])
def test_file_io(sample):
    """Two ranks each sync 4,096 bytes, and have a total of ten WRITEs with 300 ns of formatting."""
    report = report_on(sample)
    assert {row["interface"]: (row["name"], row["writes"], row["bytes_written"], row["syncs"],
                               round(row["format_seconds"] * 1e9)) for row in report["files"]} == {
        "POSIX": ("/data", 2, 8192, 2, 0), "Fortran": ("/data", 20, 160, 0, 600)}
    assert report["run"]["complete"] and report["warnings"] == []


@pytest.mark.parametrize("sample", ["pack-1-summary.pack", "otf2-2-totals"])
def test_totalled_stretches(sample):
    """The long run of programs/sample.c: in summary mode within 128K, and with a start and stop."""
    report, rounds = report_on(sample), 20000
    assert checks.matrix(report) == {(0, 1): (rounds, 8 * rounds), (1, 0): (rounds, 12 * rounds)}
    each_round = ["MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce"]
    assert dict.fromkeys(each_round, 2 * rounds).items() <= checks.calls(report).items()
    site, = (site for site in report["sites"] if site["function"] == "MPI_Isend")
    assert (site["file"], site["line"]) == ("/opt/app/sample.c", 15)
    assert report["run"]["complete"] and 0 < report["run"]["detail_share"] < 1
