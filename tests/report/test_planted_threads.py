"""Faults of threads, really run with both OpenMP runtimes, against what the programs measure."""
import os
import re

import pytest
from pytest import approx

from harness import mpis, product
from harness.hung_jobs import running, wait_for_report

PROGRAM, STUCK = "tests/report/programs/threads", "tests/report/programs/stuck_threads.c"
RUNTIMES = ["gcc", "llvm"]

# The first finding's kind, and some of its words.
PLANTED = {
    "uneven": ("thread_imbalance", "thread 1 works"),
    "serial": ("serial_section", "one thread of 4 works alone between"),
    "critical": ("thread_contention", "the critical section at"),
    "lock": ("thread_contention", "Hold it more briefly"),
    "single": ("thread_imbalance", "single or master block"),
    "team": ("thread_imbalance", "only 2 of the 4 threads take part"),
    "tasks": ("thread_imbalance", "Split the longest tasks"),
    "nested": ("thread_imbalance", "thread 1 works"),
    "tiny": ("thread_overhead", "Put one region around the outer loop"),
}
# The suffix of a source, its cases, and their threads. Those of "tiny" need a CPU each.
JOBS = {"c": (".c", [case for case in PLANTED if case != "tiny"], 4), "tiny": (".c", ["tiny"], 2),
        "c++": (".cpp", ["uneven", "critical"], 4),
        "fortran": (".f90", ["uneven", "serial", "critical"], 4)}


@pytest.fixture
def mpich():
    """Its wrappers take another compiler as an option."""
    return mpis.get("mpich")


def build(mpi, source, runtime):
    """Fortran for LLVM's runtime is gfortran's, through the entry points that both have."""
    if runtime == "gcc":
        return mpi.compile(source, "-fopenmp")
    if source.endswith(".f90"):
        return mpi.compile(source, "-fopenmp", "-l:libomp.so.5")
    return mpi.compile(source, "-fopenmp", "-cc=clang" if source.endswith(".c") else "-cxx=clang++")


def runs_of(mpi, program, cases, threads, ranks=1, env=None, **options):
    """The true efficiency and the report of each case, and then of its mended version."""
    job = mpi.trace(ranks, program, *cases, **options,
                    env={"OMP_NUM_THREADS": threads, "OMP_WAIT_POLICY": "passive", **(env or {})})
    barriers = [call for call in product.report(job.anchor, "--section", "calls")["calls"]
                if (call["rank"], call["function"]) == (0, "MPI_Barrier")]
    runs = [(float(truth), product.report(job.anchor, "--from", before["start"] + before["seconds"],
                                          "--to", after["start"]))
            for truth, before, after in zip(job.stdout.split(), barriers, barriers[1:])]
    assert len(runs) == 2 * len(cases)
    return runs


def findings_in_the_code(result, threads):
    """With more threads than CPUs, and other tests on those, crowding can be true as well."""
    crowded = threads > len(os.sched_getaffinity(0))
    return [finding for finding in result["findings"]
            if not (crowded and finding["kind"] == "oversubscription")]


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("job", JOBS)
def test_a_planted_fault_is_measured_and_named_and_its_mended_version_is_not(
        mpich, line_of, job, runtime):
    suffix, cases, threads = JOBS[job]
    runs = runs_of(mpich, build(mpich, PROGRAM + suffix, runtime), cases, threads)
    for case, planted, mended in zip(cases, runs[::2], runs[1::2]):
        for truth, result in planted, mended:
            assert result["efficiency"]["hybrid"] == approx(truth, abs=0.03), case
        found = findings_in_the_code(planted[1], threads)
        assert found, case
        first, (kind, words) = found[0], PLANTED[case]
        line = line_of(PROGRAM + suffix, f"/* {case} */")
        assert (first["kind"], first["line"]) == (kind, line), first["text"]
        assert words in first["text"] and f"threads{suffix}:{line}" in first["text"]
        assert findings_in_the_code(mended[1], threads) == [], case


def test_a_rank_is_late_because_of_its_threads(mpich, line_of):
    (truth, late), (_, mended) = runs_of(mpich, build(mpich, PROGRAM + ".c", "gcc"), ["late"], 3, 2)
    assert late["efficiency"]["hybrid"] == approx(truth, abs=0.03)
    found = {finding["kind"]: finding for finding in late["findings"]}
    assert found["load_imbalance"]["ranks"] == found["thread_imbalance"]["ranks"] == [1]
    assert "It is late because of its threads: thread 0 " in found["load_imbalance"]["text"]
    assert f"threads.c:{line_of(PROGRAM + '.c', '/* late */')}" in found["load_imbalance"]["text"]
    assert not {finding["kind"] for finding in mended["findings"]} & set(found) - {
        "transfer", "lost_cpu"}


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_threads_on_one_cpu_are_noticed_and_those_bound_to_their_own_are_not(mpich, runtime):
    first, *others = sorted(os.sched_getaffinity(0))
    program = build(mpich, PROGRAM + ".c", runtime)
    _, result = runs_of(mpich, program, ["crowded"], 2, wrapper=["taskset", "-c", first])[0]
    (finding,) = result["findings"]
    assert finding["kind"] == "oversubscription" and finding["seconds"] > 0
    assert f"2 threads of 1 rank take turns on 1 CPU ({first})" in finding["text"]
    _, result = runs_of(mpich, program, ["crowded"], 2, folder="bound",
                        env={"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"})[0]
    assert ("oversubscription" in [row["kind"] for row in result["findings"]]) == (not others)


def test_the_example_has_uneven_threads_and_gives_the_same_result_without(mpich, line_of):
    """On one CPU, other processes slow all threads alike. Four of them end at 4:10:14:16."""
    program = build(mpich, "examples/hybrid.c", "gcc")
    options = {"env": {"OMP_NUM_THREADS": 4, "OMP_WAIT_POLICY": "passive"},
               "wrapper": ["taskset", "-c", max(os.sched_getaffinity(0))]}
    uneven = mpich.trace(1, program, 16000, 1, **options)
    fixed = mpich.trace(1, program, "--fixed", 16000, 1, folder="fixed", **options)
    assert uneven.stdout == fixed.stdout
    told, mended = (product.report(job.anchor)["findings"][0]["text"] for job in (uneven, fixed))
    line = line_of("examples/hybrid.c", "#pragma omp")
    assert re.search(f"thread 0 works .* in the parallel region at hybrid.c:{line}", told), told
    assert "4 threads of 1 rank take turns" in mended and "besides that" not in mended


# The runtime, the ranks' states, the cycle of ranks, and words with some text of their lines.
HANGS = {
    "locks": ("gcc", ["blocked", "blocked_in_openmp"], [],
              ["its threads are stuck in OpenMP", "for the lock at <wants the first>",
               "for the lock at <wants the second>", "in the same order"]),
    "receive": ("llvm", ["blocked", "blocked"], [0, 1],
                ["Deadlock: rank 0 waits in", "<MPI_Recv>", "Do not block in MPI while holding it",
                 "for the critical section at <around the receive>"]),
    "barrier": ("gcc", ["blocked", "outside_mpi"], [],
                ["at the barrier at <never reached by one>. Thread 2 has not come"]),
}


@pytest.mark.parametrize("way", HANGS)
def test_threads_that_hang_are_explained(any_mpi, line_of, way):
    runtime, states, cycle, phrases = HANGS[way]
    phrases = [re.sub("<(.*)>", lambda found: f"stuck_threads.c:{line_of(STUCK, found[1])}", phrase)
               for phrase in phrases]

    def explained(result):
        return ([row["state"] for row in result["last_calls"]] == states
                and all(phrase in " ".join(result["diagnosis"]) for phrase in phrases))

    program = any_mpi.compile(STUCK, "-fopenmp", *["-l:libomp.so.5"] * (runtime == "llvm"))
    with running(any_mpi, 2, "env", "OMP_NUM_THREADS=3", "OMP_WAIT_POLICY=passive", program, way):
        wait_for_report(explained)
    dead = wait_for_report(lambda result: not result["run"]["running"])
    assert explained(dead) and dead["deadlock"] == cycle, dead["diagnosis"]
