"""Seeded random programs far past their budget, which finish, are killed or hang."""
import random
from collections import Counter

import pytest

from harness import checks, hung_jobs, mpis, product
from harness.printed import files, merge

pytestmark = pytest.mark.only_once

PROGRAM = "tests/merge/programs/random_traffic.c"
BUDGET = {"MPITRACE_MAX_SIZE": "256K"}
WITHIN_BUDGET = "env", "MPITRACE_MAX_SIZE=256K", "OMP_WAIT_POLICY=passive"
ROUNDS = 200


def printed_matrix(output):
    rows = [line.split() for line in output.splitlines()]
    return {(int(row[0]), int(row[1])): (int(row[2]), int(row[3]))
            for row in rows if len(row) == 4 and "".join(row).isdigit()}


def check(folder, partial=False):
    """The audit pairs the records in order, and requires that their sizes agree."""
    records = checks.audit(folder / "trace.otf2", partial)["records"]
    report = product.report(folder)
    assert 0 < report["run"]["detail_share"] < 1
    assert records["MPI_IRECV"] > 200
    return report


@pytest.mark.parametrize("tags", [3, 0])
def test_a_random_program_is_counted_and_paired_exactly(mpi, tags):
    run = mpi.trace(2, mpi.compile(PROGRAM), tags + 1, ROUNDS, tags,
                    env={**BUDGET, **mpis.IN_LOCKSTEP})
    report = check(run.folder)
    assert checks.matrix(report) == printed_matrix(run.stdout)
    assert (report["never_received"], report["never_completed"]) == ([], [])


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_program_that_is_killed(any_mpi, seed):
    rounds = random.Random(seed).randrange(ROUNDS * 3 // 4, ROUNDS)
    run = any_mpi.trace(3, any_mpi.compile(PROGRAM), seed, rounds, [3, 0][seed % 2], "kill",
                        env=BUDGET, status=None)
    merge(run.folder, "--keep")
    any_mpi.run(2, product.tool("merge"), "--parallel", run.folder, "-o", "parallel")
    assert files(run.folder.with_name("parallel")) == files(run.folder)
    sent = printed_matrix(run.stdout)
    assert sent and sent.items() <= checks.matrix(check(run.folder, partial=True)).items()


def test_a_snapshot_explains_a_hang_on_an_old_receive(any_mpi):
    program = any_mpi.compile(PROGRAM)
    with hung_jobs.running(any_mpi, 2, *WITHIN_BUDGET, program, 5, ROUNDS, 3, "hang"):
        report = hung_jobs.wait_for_report(
            lambda report: report["deadlock"] and
            [row["tag"] for row in report["never_completed"]] == [32000] * 2)
    lines = (product.SOURCE / PROGRAM).read_text().splitlines()
    assert report["run"]["detail_share"] < 1
    assert all("NEVER_SENT" in lines[row["line"] - 1] for row in report["never_completed"])


def test_waits_and_teams_are_counted_exactly(any_mpi):
    steps = 500
    run = any_mpi.trace(1, any_mpi.compile("tests/merge/programs/long_teams.c", "-fopenmp"), steps,
                        env={"MPITRACE_MAX_SIZE": "128K", "OMP_WAIT_POLICY": "passive"})
    report, waits = product.report(run.folder), Counter()
    regions = report["parallel_regions"]
    assert report["run"]["detail_share"] < 1
    assert {(row["least_threads"], row["most_threads"]) for row in regions} == {(2, 2)}
    for row in report["thread_waits"]:
        waits[row["kind"]] += row["count"]
    assert waits == {"barrier": 2 * (steps + 1), "critical section": 2 * steps,
                     "end of region": 2 * (steps + 1)}


def test_a_thread_that_misses_a_barrier_of_an_old_team(any_mpi):
    source = "tests/merge/programs/long_teams.c"
    lines = (product.SOURCE / source).read_text().splitlines()
    last_barrier = len(lines) - lines[::-1].index("#pragma omp barrier")
    with hung_jobs.running(any_mpi, 1, *WITHIN_BUDGET, any_mpi.compile(source, "-fopenmp"), 2000,
                           "hang"):
        report = hung_jobs.wait_for_report(
            lambda report: [row["openmp_line"] for row in report["last_calls"]] == [last_barrier])
    assert report["run"]["detail_share"] < 1 and "Thread 1 has not come" in str(report["diagnosis"])
    merge(hung_jobs.FOLDER)
    records = checks.audit(f"{hung_jobs.FOLDER}/trace.otf2", partial=True)["records"]
    assert records["THREAD_FORK"] > 1
