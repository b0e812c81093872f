"""Small programs with one fault each, really run. The first finding is that fault, with its ranks,
its line and a remedy. With --fixed the program follows that remedy, and has no finding.
"""
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import mpis, product

pytestmark = pytest.mark.only_once

PROGRAMS = "tests/report/programs/verdicts/"
FLAGS = {"balance.c": ["-D_GNU_SOURCE"], "resources.c": ["-fopenmp"], "model.f90": ["-fopenmp"],
         "files.c": ["-fopenmp"], "streams.cpp": ["-DOMPI_SKIP_MPICXX"]}
IO = {"MPITRACE_IO": "on"}
TWO_THREADS = {"OMP_NUM_THREADS": 2, "OMP_WAIT_POLICY": "passive"}
BOUND = {"HYDRA_BINDING": "hwthread"}  # or else both ranks may start out on one CPU
MPICH, OPEN_MPI = "mpich", "openmpi"


class Case(NamedTuple):
    program: str  # a source and the name of a case in it, or one of the examples
    mpi: str
    ranks: int
    kind: str
    blamed: list  # None where any rank may come out worst
    words: list  # of the evidence and the remedy
    line: str = ""  # text of the line to be named; by default the case's mark; None for no line
    env: dict = {}
    alone: bool = False  # it is about CPUs, or its ranks must run at the same moment
    dies: bool = False


CASES = [
    # Waiting for each other
    Case("examples/imbalance.c", OPEN_MPI, 2, "load_imbalance", [0], ["Spread that work evenly"],
         "MPI_Barrier("),
    Case("balance.c triangle", MPICH, 2, "load_imbalance", [1], ["Spread that work evenly"]),
    Case("script.py samples", OPEN_MPI, 2, "load_imbalance", [1], ["Spread that work evenly"]),
    Case("balance.c front", MPICH, 2, "moving_imbalance", [0, 1], ["Balance each step"],
         env=BOUND, alone=True),
    Case("balance.c hiccups", MPICH, 2, "noise", [0, 1], ["Synchronise less often"], env=BOUND,
         alone=True),
    Case("examples/serialization.c", MPICH, 2, "serialization", None,
         ["Do what does not need the message first"], "MPI_Recv("),
    Case("balance.c in_order", MPICH, 2, "serialization", None, ["at the same time"]),
    Case("examples/late_receiver.c", MPICH, 2, "late_receiver", [1], ["MPI_Irecv"], "MPI_Send("),
    # Time in MPI
    Case("examples/tiny_messages.c", MPICH, 2, "tiny_messages", [0, 1], ["Pack those"],
         "MPI_Isend(", alone=True),
    Case("examples/polling.c", MPICH, 2, "heavy_polling", None, ["Poll less often"],
         "MPI_Iprobe("),
    Case("examples/transfer.c", OPEN_MPI, 2, "transfer", None, ["Send less"], "MPI_Sendrecv("),
    Case("resources.c bin_by_bin", MPICH, 2, "transfer", [0, 1], ["Combine these calls"],
         env=BOUND, alone=True),
    Case("resources.c own_neighbour", MPICH, 1, "mpi_overhead", [0], ["leave it out"]),
    Case("resources.c destructor", MPICH, 1, "slow_call", [0], ["that MPI calls back"]),
    Case("balance.c short_job", OPEN_MPI, 1, "startup", [0], ["Give each job more to do"], None),
    Case("balance.c late_start", MPICH, 2, "startup", [1], ["Move any work before that call"],
         None, env=BOUND, alone=True),
    # Off the CPU
    Case("balance.c nap", MPICH, 2, "load_imbalance", [1], ["sleeping or doing I/O", "a sleep"]),
    Case("resources.c fresh_memory", MPICH, 2, "load_imbalance", [1], ["as for fresh memory"]),
    Case("balance.c script", MPICH, 2, "blocked", [0, 1], ["another thread or process", "--io"]),
    Case("balance.c same_core", MPICH, 2, "shared_core", [0, 1], ["Check the binding"], None,
         alone=True),
    Case("balance.c runaway", MPICH, 2, "lost_cpu", [1], ["nothing else on it"], None, alone=True),
    # Files, without the option and with it
    Case("examples/slow_io.c", MPICH, 2, "slow_io", None, ["Move more at a time"],
         "MPI_File_write_at("),
    Case("files.c straggler", MPICH, 2, "load_imbalance", [1], ["Spread that work evenly"]),
    Case("files.c checkpoints", MPICH, 2, "load_imbalance", [0],
         ["doing I/O", "Write less", "--io"], "after the checkpoints"),
    Case("files.c checkpoints", MPICH, 2, "slow_io", [0], ["the others wait", "Write less"],
         env=IO),
    Case("files.c particles", MPICH, 1, "slow_io", [0], ["in larger pieces", "--io"],
         "after the particles"),
    Case("files.c particles", MPICH, 2, "slow_io", None, ["tiny operations", "in a buffer"],
         env=IO),
    Case("files.c synced_log", MPICH, 1, "slow_io", [0], ["Sync less often"], env=IO),
    Case("files.c lookups", MPICH, 1, "slow_io", [0], ["Keep the file open"], env=IO),
    Case("files.c text_field", MPICH, 1, "slow_io", [0], ["formatting", "fwrite"], env=IO),
    Case("model.f90 snapshot", MPICH, 2, "load_imbalance", [0], ["binary format", "--io"],
         "after the snapshot"),
    Case("model.f90 snapshot", OPEN_MPI, 2, "slow_io", [0], ["formatting", "unformatted"], env=IO),
    Case("streams.cpp line_ends", MPICH, 1, "slow_io", [0], ["not with std::endl"], env=IO),
    Case("script.py records", OPEN_MPI, 1, "slow_io", [0], ["Move more in each call"], env=IO),
    # Roles
    Case("balance.c busy_manager", OPEN_MPI, 3, "manager_bottleneck", [0],
         ["Move that work to the workers"]),
    Case("balance.c long_tail", OPEN_MPI, 3, "load_imbalance", None, ["the longest first"],
         alone=True),
    Case("balance.c coupled", OPEN_MPI, 4, "group_imbalance", [0, 1],
         ["Move 1 rank from ocean", "to atmosphere"]),
    # Leaks and memory
    Case("resources.c communicators", MPICH, 1, "leak", [0], ["MPI_Comm_free"], dies=True),
    Case("resources.c datatypes", MPICH, 1, "leak", [0], ["MPI_Type_free"]),
    Case("resources.c scratch", MPICH, 1, "memory_growth", [0], ["Look for a leak"], None),
    Case("resources.c whole_mesh", MPICH, 2, "memory_imbalance", [0], ["Spread the data"], None),
    # Threads
    Case("resources.c reacting_cells", MPICH, 1, "thread_imbalance", [0], ["schedule(static, 1)"],
         env=TWO_THREADS, alone=True),
    Case("resources.c assembly", MPICH, 1, "thread_contention", [0], ["only the update inside"],
         env=TWO_THREADS, alone=True),
    Case("resources.c threads_then_sleep", MPICH, 1, "serial_section", [0], ["Look for a sleep"],
         env=TWO_THREADS, alone=True),
    Case("files.c threads_then_dump", MPICH, 1, "slow_io", [0], ["Write less", "--io"],
         env=TWO_THREADS, alone=True),
    Case("model.f90 boundaries", MPICH, 1, "serial_section", [0], ["into a parallel region"],
         env=TWO_THREADS, alone=True),
]


def parameter(case):
    name = Path(case.program).stem if " " not in case.program else case.program.split()[1]
    return pytest.param(case, id=f"{name}{'-io' * (case.env == IO)}-{case.mpi}",
                        marks=[pytest.mark.alone] * case.alone)


def kinds_of_the_machine(case):
    """What may be true of the machine: it has too few CPUs, or others take them. Even a test
    that runs alone loses some to the kernel and the hypervisor."""
    crowded = {"oversubscription"} if case.ranks > len(os.sched_getaffinity(0)) else set()
    return crowded | {"lost_cpu"} - {case.kind}


def source_of(case):
    name = case.program.split()[0]
    return name if "/" in name else PROGRAMS + name


def findings_of(case, fixed):
    name, *arguments = case.program.split()
    if name.endswith(".py"):
        mpi, command = mpis.of_the_system(case.mpi), [sys.executable,
                                                      product.SOURCE / source_of(case)]
    else:
        mpi = mpis.get(case.mpi)
        command = [mpi.compile(source_of(case), *FLAGS.get(name, []))]
    folder = Path("fixed" if fixed else "planted").absolute()
    folder.mkdir()
    dies = case.dies and not fixed
    job = mpi.trace(case.ranks, *command, *arguments, *["--fixed"] * fixed, cwd=folder,
                    folder=folder / "out", env=case.env, status=None if dies else 0)
    assert (job.returncode != 0) == dies
    result = product.report(job.folder, "--section", "run,findings")
    # Of a run that is very short or partly recorded, silence would prove nothing.
    assert not fixed or result["run"]["recorded_seconds"] == result["run"]["seconds"] > 0.04
    found = result["findings"]
    return [finding for finding in found if finding["kind"] not in kinds_of_the_machine(case)]


@pytest.mark.parametrize("case", map(parameter, CASES))
def test_the_planted_fault_comes_first_and_its_remedy_leaves_no_finding(case, line_of):
    found = findings_of(case, fixed=False)
    assert found
    first, text = found[0], found[0]["text"]
    assert first["kind"] == case.kind, text
    assert first["ranks"] and case.blamed in (None, first["ranks"]), text
    assert [words for words in case.words if words not in text] == [], text
    assert not [row["text"] for row in found[1:] if row["kind"] == "memory_imbalance"]
    if case.line is not None:
        line = line_of(source_of(case), case.line or f"/* {case.program.split()[1]} */")
        name = Path(source_of(case)).name
        assert (Path(first["file"] or "").name, first["line"]) == (name, line), text
        assert f"{name}:{line}" in text
    of_the_machine = first["seconds"] / 2  # the most lost CPU time that is not the planted one
    assert [row["text"] for row in findings_of(case, fixed=True)
            if row["kind"] != "lost_cpu" or row["seconds"] > of_the_machine] == []
