"""Time off the CPU in real runs, against the program's own account of it."""
import pytest
from pytest import approx

from harness import checks
from harness.profiles import findings, section

pytestmark = pytest.mark.only_once


def trace(mpi, ranks, steps, actions, **options):
    """The anchor, and by rank the report's row and (seconds off the CPU, in sleeps, bytes)."""
    job = mpi.trace(ranks, mpi.compile("tests/report/programs/off_cpu.c"), steps, *actions.split(),
                    **options)
    own = sorted(tuple(map(float, line.split())) for line in job.stdout.splitlines())
    return job.anchor, section(job.anchor, "ranks"), [row[1:] for row in own]


def off_cpu(row):
    return row["blocked_seconds"] + row["preempted_seconds"]


def test_a_late_rank_that_sleeps_and_writes(mpi):
    anchor, rows, own = trace(mpi, 2, 4, "work=5000 barrier 0:sleep=60000 0:write=100000 reduce")
    checks.audit(anchor)
    assert 0.95 * 0.24 <= rows[0]["blocked_seconds"] <= 1.05 * own[0][1]
    assert rows[1]["blocked_seconds"] < 0.01
    assert [row["bytes_written"] for row in rows] == approx([400_000, 0], rel=0.05)
    finding = findings(anchor)["load_imbalance"]
    assert finding["ranks"] == [0] and "It is doing I/O, not computing" in finding["text"]


@pytest.mark.parametrize("actions, sleeps", [
    ("sleep=50 barrier work=100 reduce", True), ("work=100 inside=50", False),
    ("sleep=50 inside=50", True)])
def test_short_spells_count_where_they_are(any_mpi, actions, sleeps):
    anchor, (row,), ((_, slept, _),) = trace(any_mpi, 1, 1500, actions)
    # A sleep of 50 us lasts up to 50 more, and then may have to wait for a CPU.
    # On a loaded machine some of that waiting is misplaced, but far less than the sleep inside MPI.
    asked = 1500 * 50e-6
    least, most = (0.8 * asked, 1.1 * slept) if sleeps else (0, asked / 3)
    assert least <= row["blocked_seconds"] <= most
    assert ("blocked" in findings(anchor)) == sleeps


def test_buffered_writes_between_frequent_calls_are_io(any_mpi):
    anchor, (row,), ((_, _, written),) = trace(any_mpi, 1, 4000, "write=262144 barrier")
    assert row["bytes_written"] == approx(written, rel=0.02) and row["bytes_read"] == 0
    assert findings(anchor)["slow_io"]["text"].startswith("I/O outside MPI costs")


def test_the_tracers_own_writing_is_not_the_programs(any_mpi):
    anchor, (row,), _ = trace(any_mpi, 1, 300_000, "barrier")
    assert (row["bytes_read"], row["bytes_written"]) == (0, 0)
    assert not {"slow_io", "blocked"} & set(findings(anchor))


def test_sleep_in_a_pause_is_left_out(any_mpi):
    _, (row,), _ = trace(any_mpi, 1, 3, "work=20000 pause sleep=40000 resume work=20000 barrier")
    assert row["blocked_seconds"] < 0.005


def test_without_the_kernels_files_only_unmixed_time_is_told(any_mpi):
    rivals = {"RIVALS": 1}
    _, (row,), (own,) = trace(any_mpi, 1, 1, "close work=60000 barrier", env=rivals)
    assert (row["blocked_seconds"], row["bytes_written"]) == (0, None)
    assert row["preempted_seconds"] == approx(own[0], rel=0.2, abs=0.02)
    _, (row,), _ = trace(any_mpi, 1, 1, "close work=30000 sleep=30000 barrier", folder="mixed",
                         env=rivals)
    assert (row["blocked_seconds"], row["preempted_seconds"]) == (None, None)


def test_joining_a_thread_that_computes_is_no_sleep(any_mpi):
    anchor, (row,), _ = trace(any_mpi, 1, 2, "thread=80000 barrier")
    assert row["blocked_seconds"] > 0.1 and "blocked" not in findings(anchor)


def test_waiting_for_a_child_that_computes_is_no_sleep(any_mpi):
    anchor, (row,), _ = trace(any_mpi, 1, 2, "child=80000 barrier")
    assert row["blocked_seconds"] > 0.1 and "blocked" not in findings(anchor)


def test_page_faults_beside_a_log_are_no_io(any_mpi):
    anchor, (row,), _ = trace(any_mpi, 1, 10, "touch=64000000 write=8192 barrier")
    assert row["system_seconds"] > 0.01 and "slow_io" not in findings(anchor)


def test_ranks_that_share_their_cores_with_other_processes(mpi):
    anchor, rows, own = trace(mpi, 2, 3, "work=10000 0:work=30000 reduce", env={"RIVALS": 2})
    assert [off_cpu(row) for row in rows] == approx([row[0] for row in own], rel=0.15, abs=0.02)
    found = findings(anchor)
    (lost,) = (row for row in found.values() if row["text"].startswith("Lost CPU time costs"))
    assert lost["seconds"] >= 0.8 * own[0][0]
    assert found["load_imbalance"]["seconds"] == approx(0.045, rel=0.3)
    assert not {"transfer", "serialization", "moving_imbalance", "noise"} & set(found)
