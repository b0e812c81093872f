"""Findings name the user's line, add up its paths, and advise what its author can do."""
import re

import pytest

from harness import profiles
from harness.synthetic import Trace

LIBRARIES = {
    "H5Dwrite": "/usr/lib/libhdf5_openmpi.so.103", "H5Acreate2": "/usr/lib/libhdf5_openmpi.so.103",
    "nc_put_vara": "/usr/lib/libnetcdf.so.19", "ncmpi_put_vara": "/usr/lib/libpnetcdf.so.0",
    "VecNorm": "/usr/lib/libpetsc_real.so.3.18", "KSPSolve": "/usr/lib/libpetsc_real.so.3.18",
    "PetscInitialize": "/usr/lib/libpetsc_real.so.3.18",
    "boost::mpi::communicator::send": "/usr/lib/libboost_mpi.so.1.74.0",
    "boost::mpi::all_reduce": "/usr/lib/libboost_mpi.so.1.74.0",
    "std::thread::run": "/usr/lib/libstdc++.so.6",
    "_gfortran_caf_co_sum": "/usr/lib/libcaf_openmpi.so.3", "other_call": "/opt/libother.so",
    "": "/usr/lib/python3/dist-packages/mpi4py/MPI.cpython-311-x86_64-linux-gnu.so"}


def through(function, inner=0, caller="main@app.c:20"):
    """A path on which the user calls a library. `inner` picks one of its ways to MPI."""
    if function is None:
        return caller
    module = LIBRARIES[function]
    return f"{caller} > {function}@{module}+0x10 > @{module}+0x{0x100 + inner:x}"


def run_of(step, count):
    """Two ranks, and a run of one second in equal steps."""
    trace = Trace(2)
    for thread in trace.threads:
        thread.init(0, 0.001)
    for number in range(count):
        step(trace, number, 0.001 + number / count, 0.001 + (number + 1) / count)
    for thread in trace.threads:
        thread.finalize(1.001, 1.002)
    return trace.write()


def small_writes(site, name="MPI_File_write_at"):
    def step(trace, number, begin, end):
        for thread in trace.threads:
            thread.io(name, begin, end, "out.dat", 64, site=site(number))
    return run_of(step, 10)


def late_receivers(site):
    def step(trace, number, begin, end):
        sender = number % 2
        trace[sender].send(begin, end, 1 - sender, size=1 << 20, site=site(number))
        trace[1 - sender].recv(end - 1e-4, end, sender, size=1 << 20, site="app.c:90")
    return run_of(step, 10)


def small_reductions(site):
    def step(trace, number, begin, end):
        for thread in trace.threads:
            thread.collective("MPI_Allreduce", begin + 0.01, end, site=site(number))
    return run_of(step, 10)


def tiny_messages(site):
    def step(trace, number, begin, end):
        trace[0].send(begin, end, 1, site=site(number))
        trace[1].recv(begin, end, 0, site="app.c:90")
    return run_of(step, 1000)


def polling(site):
    def step(trace, number, begin, end):
        for thread in trace.threads:
            thread.call("MPI_Iprobe", begin, end, site=site(number), calls=200)
    return run_of(step, 10)


def turns(site):
    def step(trace, number, begin, end):
        for rank, thread in enumerate(trace.threads):
            thread.collective("MPI_Barrier", end if rank == number % 2 else begin, end,
                              site=site(number))
    return run_of(step, 10)


KINDS = {"slow_io": small_writes, "late_receiver": late_receivers, "transfer": small_reductions,
         "tiny_messages": tiny_messages, "heavy_polling": polling, "serialization": turns}


@pytest.mark.parametrize("kind", KINDS)
def test_the_paths_of_a_line_add_up_and_a_library_is_not_rewritten(kind):
    """Line 30 has 40% of the calls on one path, and line 20 has 60% on three."""
    def site(number):
        return "app.c:30" if number % 10 > 5 else through("other_call", number % 10 // 2)
    finding = profiles.findings(KINDS[kind](site))[kind]
    assert profiles.pick(finding, "file", "line", "via", "library") == (
        "app.c", 20, "other_call", "other")
    assert "other_call at app.c:20" in finding["text"]
    remedy = finding["text"].rpartition(". ")[2]
    assert not re.search("MPI_|blocking|Pack |[Oo]verlap|synchronise", remedy), remedy


@pytest.mark.parametrize("kind, function, advice", [
    ("slow_io", None, "MPI_File_write_at_all"),
    ("slow_io", "H5Dwrite", "H5Pset_dxpl_mpio"),
    ("slow_io", "H5Acreate2", "H5Pset_coll_metadata_write"),
    ("slow_io", "nc_put_vara", "nc_var_par_access"),
    ("slow_io", "ncmpi_put_vara", "ncmpi_wait_all"),
    ("slow_io", "", "File.Write_at_all"),
    ("late_receiver", "", "comm.Irecv"),
    ("late_receiver", "boost::mpi::communicator::send", "communicator::irecv"),
    ("late_receiver", "boost::mpi::all_reduce", "The library posts it"),
    ("tiny_messages", "", "pickle"),
    ("tiny_messages", "std::thread::run", "Pack those"),
    ("transfer", "VecNorm", "VecNormBegin"),
    ("transfer", "PetscInitialize", "only in a short run"),
    ("transfer", "KSPSolve", "-ksp_type pipecg"),
    ("transfer", "_gfortran_caf_co_sum", "sync images"),
])
def test_a_known_library_has_its_own_remedy(kind, function, advice):
    text = profiles.findings(KINDS[kind](lambda _: through(function)))[kind]["text"]
    assert advice in text
    assert ("MPI_File_write_at_all" in text or "MPI_Irecv" in text) == (function is None)


def test_tiny_messages_are_counted_among_a_lines_large_ones():
    def step(trace, number, begin, end):
        size = 1 << 20 if number == 1 else 8
        trace[0].send(begin, end, 1, size=size, site="app.c:30" if number % 10 == 0 else "app.c:20")
        trace[1].recv(begin, end, 0, size=size, site="app.c:90")
    assert profiles.findings(run_of(step, 2000))["tiny_messages"]["line"] == 20


def test_time_in_tests_is_not_to_be_overlapped():
    def step(trace, number, begin, end):
        for thread in trace.threads:
            requests = [post(begin + 0.01, begin + 0.01, 1 - thread.rank, size=1 << 20)
                        for post in (thread.irecv, thread.isend)]
            thread.wait(begin + 0.01, end, *requests, name="MPI_Testall", site="app.c:20")
    assert "Poll less often" in profiles.findings(run_of(step, 10))["transfer"]["text"]


def test_transfers_that_are_collective_are_not_to_be_made_so():
    trace = small_writes(lambda _: through("H5Dwrite"), "MPI_File_write_at_all")
    text = profiles.findings(trace)["slow_io"]["text"]
    assert "collective already" in text and "H5Pset_dxpl_mpio" not in text


@pytest.mark.parametrize("function, advice, place", [
    (None, "MPI_File_write_at_all", "The call of MPI_File_write_at is at io.c:7, in save."),
    ("", "File.Write_at_all", "The call of mpi4py is at io.c:7, in save."),
    ("H5Dwrite", "H5Pset_dxpl_mpio", "The call of H5Dwrite is at io.c:7, in save.")])
def test_behind_a_wrapper_the_advice_says_where_the_call_is(function, advice, place):
    trace = small_writes(
        lambda number: through(function, caller=f"main@app.c:{20 + number // 8} > save@io.c:7"))
    finding = profiles.findings(trace, "--skip", "save")["slow_io"]
    assert profiles.pick(finding, "line", "via", "library") == (20, "save", None)
    assert advice in finding["text"] and finding["text"].endswith(place)


def test_counts_are_of_mpi_calls_and_say_so():
    text = profiles.findings(polling(lambda _: through("KSPSolve")))["heavy_polling"]["text"]
    assert "call MPI_Iprobe 4,000 times, in KSPSolve at app.c:20" in text


@pytest.mark.parametrize("sampled, words", [
    (None, "inside KSPSolve at app.c:20.*or in your code that it calls back.*--sample tells which. "
     "If it is the library's, .*MatPartitioning.$"),
    (f" > MatMult@{LIBRARIES['KSPSolve']}+0x50",
     "in KSPSolve, called from main at app.c:20, above all in MatMult. That is the distribution"),
    (" > my_operator@app.c:70",
     "in my_operator, called from main through KSPSolve. Spread that work evenly")])
def test_only_samples_show_that_uneven_time_is_the_librarys(sampled, words):
    trace = profiles.Trace(2, end=2)
    for rank, thread in enumerate(trace.threads):
        thread.collective("MPI_Allreduce", 1, 1, site=through("KSPSolve", 1))
        thread.collective("MPI_Allreduce", 2 - 0.9 * rank, 2, site=through("KSPSolve", 2))
    if sampled:
        trace.sample(trace[0], 1, 2, through("KSPSolve").rpartition(" > ")[0] + sampled)
    assert re.search(words, profiles.findings(trace.write())["load_imbalance"]["text"])


@pytest.mark.parametrize("module, hint", [
    ("/home/me/libmodel.so", True), ("/usr/lib/libmodel.so", False),
    ("/home/me/libpetsc.so", False)])
def test_a_library_without_lines_may_be_the_users(module, hint):
    trace = profiles.Trace(2, end=2)
    for rank, thread in enumerate(trace.threads):
        thread.collective("MPI_Barrier", 1, 1, site=f"app.c:4 > step@{module}+0x1")
        thread.collective("MPI_Allreduce", 2 - 0.9 * rank, 2, site=f"app.c:4 > step@{module}+0x2")
    text = profiles.findings(trace.write())["load_imbalance"]["text"]
    assert ("If libmodel.so is yours, build it with -g" in text, "-g" in text) == (hint, hint)


@pytest.mark.parametrize("reduces", [True, False])
def test_the_messages_of_a_reduction_of_objects_are_mpi4pys(reduces):
    def step(trace, number, begin, end):
        for thread in trace.threads if reduces else ():
            thread.call("MPI_Comm_test_inter", begin, begin, site=through("", 1, "f@q.py:5"))
        trace[0].send(begin + 0.01, end, 1, 1 << 20, site=through("", 2, "f@q.py:5"))
        trace[1].recv(begin + 0.01, end, 0, 1 << 20, site=through("", 3, "f@q.py:5"))
    text = profiles.findings(run_of(step, 10))["transfer"]["text"]
    assert re.search(r"is mpi4py \(MPI_(Send|Recv)\) at q.py:5", text)
    assert ("comm.Allreduce" in text, "Isend" in text) == (reduces, not reduces)


@pytest.mark.parametrize("between, place", [
    ("", "mpi4py (at exit)"), ("_PyEval_EvalFrameDefault@/usr/bin/python3.11+0x2 > ", "MPI.cpy")])
def test_what_mpi4py_does_after_the_script_is_one_place(report, between, place):
    """The second path is of an interpreter whose script could not be read."""
    path = f"Py_RunMain@/usr/bin/python3.11+0x1 > {between}@{LIBRARIES['']}+0x3"
    trace = small_reductions(lambda _: path)
    assert f" {place}" in profiles.findings(trace)["transfer"]["text"]
    assert report.json(trace)["lines"][0]["offset"] == "0x3"


@pytest.mark.parametrize("first, second, words", [
    ("pack", "unpack", "between MPI_Barrier in pack and MPI_Barrier in unpack, and they wait for "
     "it in MPI_Barrier in unpack."),
    ("pack", "pack", "between MPI_Barrier in pack (app+0x1) and MPI_Barrier in pack (app+0x2)"),
    ("", "", "between MPI_Barrier at app+0x1 and MPI_Barrier at app+0x2")])
def test_an_offset_is_kept_only_to_tell_places_apart(first, second, words):
    trace = profiles.Trace(2, end=2)
    for rank, thread in enumerate(trace.threads):
        thread.collective("MPI_Barrier", 1, 1, site=f"{first}@/home/me/app+0x1")
        thread.collective("MPI_Barrier", 2 - 0.9 * rank, 2, site=f"{second}@/home/me/app+0x2")
    assert words in profiles.findings(trace.write())["load_imbalance"]["text"]


@pytest.mark.parametrize("file, words", [
    ("end.py", "end.py:5"),
    ("/usr/lib/python3/dist-packages/mpi4py/futures/_lib.py", "mpi4py.futures (_lib.py:5)")])
def test_work_after_a_scripts_last_call_is_placed(file, words):
    trace = Trace(2)
    for rank, thread in enumerate(trace.threads):
        thread.init(0, 0)
        thread.collective("MPI_Barrier", 1, 1, site=through("", caller=f"<module>@{file}:5"))
        thread.call("MPI_Finalize", 2 - rank, 2, site="Py_RunMain@/usr/bin/python3.11+0x1")
    text = profiles.findings(trace.write())["load_imbalance"]["text"]
    assert f"between {words} and the end of the script" in text


def test_start_up_names_the_line_with_all_its_paths():
    trace = Trace(3)
    for rank, thread in enumerate(trace.threads):
        thread.call("MPI_Init", 0, 3 + (rank == 2),
                    site=through("PetscInitialize", rank) if rank < 2 else "other.c:5")
        thread.call("MPI_Finalize", 4.1, 4.2, site="app.c:99")
    finding = profiles.findings(trace.write())["startup"]
    assert "MPI_Init returns (in PetscInitialize at app.c:20)" in finding["text"]


@pytest.mark.parametrize("writers, name, seconds, advice", [
    (2, "MPI_File_write_at_all", 0.5, "aggregator for H5Dwrite at app.c:20. To use more, set cb_"),
    (1, "MPI_File_write_at", 0.5, "H5Sselect_hyperslab"),
    (1, "MPI_File_write_at", 0.01, "its MPI-IO takes only 10.0 ms")])
def test_io_on_one_rank_through_a_library(writers, name, seconds, advice):
    trace, size = profiles.Trace(2, end=3), 100 * profiles.MIB
    for rank in range(2):
        trace.resources(rank, 1, bytes_read=0, bytes_written=0)
        trace.resources(rank, 3, bytes_read=0, bytes_written=size * (rank == 0))
    for rank in range(writers):
        trace[rank].io(name, 2, 2 + seconds, "out.h5", size // writers,
                       site=through("H5Dwrite"))
    text = profiles.findings(trace.write())["single_rank_io"]["text"]
    assert advice in text and "a parallel library" not in text
