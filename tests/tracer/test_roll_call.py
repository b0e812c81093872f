"""Ranks that are late, lack the library or lose the tracer's communicator harm no program."""
import re
import shutil
from pathlib import Path

import pytest

from files.folders import strace
from harness import checks, mpis, product, records

LAUNCHER = product.PREFIX / "bin/mpitrace"
# A rank that cannot see its launcher's daemon takes the others to be on other hosts.
HIDDEN = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs tmpfs /proc/$PPID && exec "$@"', "sh"]
SHORT = {"MPITRACE_INIT_TIMEOUT": 0.2}


def run_with_faults(mpi, ranks, env, wrapper=()):
    layer = records.program(mpi, "faulty_mpi.c", "-shared", "-fPIC", "-Wl,--no-as-needed")
    return mpi.trace(ranks, "env", f"LD_PRELOAD={product.LIBRARY}:{layer}",
                     records.program(mpi, "wildcards.c"), env=env, wrapper=wrapper, timeout=60)


@pytest.mark.parametrize("late", [0, 1, 2])
def test_a_late_rank_on_the_same_host_is_waited_for(mpi, late):
    records.audit_against_program(
        run_with_faults(mpi, 3, {"MPITRACE_INIT_TIMEOUT": 0.3, "FAULTY_RANK": late, "DELAY": 1}))


@pytest.mark.parametrize("late, delay",
                         [(0, 0.4), (0, 1.5), (1, 0.2), (1, 1.5), (2, 0.4), (3, 1.5)])
def test_no_delay_on_another_host_changes_what_the_program_receives(mpi, late, delay):
    product.need_root()
    run = run_with_faults(mpi, 4 if late > 1 else 2,
                          {**SHORT,   "FAULTY_RANK": late, "DELAY": delay}, HIDDEN)
    if run.anchor.exists():
        assert delay < 1
        records.audit_against_program(run)
    else:
        assert "answered too late" in records.said(run)[0]


def run_partly_traced(mpi, traced, program, *arguments, wrapper=(), **options):
    parts = [[":", "-n", 1, *wrapper, *([LAUNCHER] if has_it else []), program, *arguments]
             for has_it in traced]
    return mpi.run(1, *sum(parts, [])[3:], timeout=60, **options)


@pytest.mark.parametrize("traced", [(1, 0), (0, 1), (1, 1, 0, 1)])
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; exit', "sh"]], ids=["plain", "script"])
def test_ranks_without_the_library_get_no_message_on_one_host(mpi, traced, wrapper, tmp_path):
    run = run_partly_traced(mpi, traced, records.program(mpi, "wildcards.c"), wrapper=wrapper,
                            env={"MPITRACE_INIT_TIMEOUT": 1000})
    assert records.said(run)
    for line in records.said(run):
        assert f"rank {traced.index(0)} does not have libmpitrace.so. " in line
        assert "--export=ALL,LD_PRELOAD" in line
    assert list(tmp_path.iterdir()) == []


def test_later_hosts_without_the_library_get_no_message(mpi):
    product.need_root()
    run = run_partly_traced(mpi, (1, 1, 0, 0), records.program(mpi, "wildcards.c"), wrapper=HIDDEN,
                            env={"MPITRACE_INIT_TIMEOUT": 1})
    assert "rank 2 does not have libmpitrace.so, or" in records.said(run)[0]


@pytest.mark.parametrize("rank", [0, 1])
def test_a_failure_on_the_tracers_communicator_ends_its_work_and_not_the_job(mpi, rank):
    whole = run_with_faults(mpi, 2, {"FAULTY_RANK": rank})
    calls = int(re.search(r"calls (\d+)", whole.stderr)[1])
    for call in (1, 4, 9, calls // 4, calls // 2, calls - 8):
        run = run_with_faults(mpi, 2, {"FAULTY_RANK": rank, "FAILING_CALL": call})
        line, = records.said(run)
        assert "a call fails" in run.stderr and f"rank {rank} could not reach the others" in line
        if "running untraced" not in line:
            folder = line.rpartition(" ")[2]
            assert checks.matrix(product.report(folder)) == records.announced_matrix(run.stdout)


def test_a_send_that_a_failed_wait_frees_is_not_taken_for_cancelled(mpi):
    run = run_with_faults(mpi, 2, {"FAULTY_RANK": 1, "WAITS_FAIL": 1})
    assert "MPI_REQUEST_CANCELLED" not in records.audit_against_program(run)["records"]


def sessions(mpi, ranks, scenario):
    program = records.program(mpi, "sessions.c")
    untraced = mpi.run(ranks, program, scenario, status=None)
    if untraced.returncode or "unsupported" in untraced.stdout:
        pytest.skip("this MPI cannot do that untraced")
    return program


@pytest.mark.parametrize("ranks, scenario", [
    (1, "unused"), (3, "unused"), *((2, name) for name in (
        "once", "twice", "before_the_world", "after_the_world", "closed_at_exit",
        "main_thread_ends"))])
def test_sessions_are_recorded_until_the_last_is_closed(mpi, ranks, scenario):
    if scenario == "closed_at_exit":
        mpis.of_the_system(mpi.name)  # MPICH 5's launcher kills the others when the first has ended
    run = mpi.trace(ranks, sessions(mpi, ranks, scenario), scenario, timeout=60)
    line, = records.said(run)
    assert "trace written" in line
    records.audit_against_program(run)
    assert product.report(run.anchor)["run"]["complete"]
    assert {path.name for path in run.folder.iterdir()} == {"trace", "trace.def", "trace.otf2"}


@pytest.mark.parametrize("scenario, delay", [("once", 0), ("once", 1), ("unused", 0)])
def test_sessions_with_a_rank_that_lacks_the_library(mpi, scenario, delay):
    program = sessions(mpi, 2, scenario)
    run = mpi.run(1, LAUNCHER, "--init-timeout", 2, program, scenario, ":", "-n", 1, "sh", "-c",
                  f"sleep {delay}; exec {program} {scenario}", timeout=60)
    assert re.search("running untraced: (rank 1 does not have|a rank .* has ended)", run.stderr)


def test_a_rank_finds_its_parent_without_reading_the_other_ranks():
    mpi, last = mpis.get("openmpi"), 7
    words = " ".join(strace("-e", "trace=openat", "-o", "opens"))
    logging = ["sh", "-c", f'[ $PMIX_RANK != {last} ] || exec {words} "$@"; exec "$@"', "sh"]
    mpi.trace(last + 1, records.program(mpi, "recording.c"), "ring", wrapper=logging)
    # Itself, strace, the daemon, and its parent in the roll call. It has no children.
    assert len(set(re.findall(r'"/proc/(\d+)/environ"', Path("opens").read_text()))) == 4


def test_a_rank_whose_back_end_is_missing_gets_no_message(mpi):
    shutil.copy(product.LIBRARY, ".")
    program = records.program(mpi, "wildcards.c")
    run = mpi.run(1, "env", "LD_PRELOAD=./libmpitrace.so", program, ":", "-n", 1, LAUNCHER, program,
                  timeout=60)
    assert "rank 0 does not have libmpitrace.so. " in run.stderr
