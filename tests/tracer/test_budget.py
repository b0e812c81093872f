"""Real jobs that outgrow MPITRACE_MAX_SIZE, or have a start and a stop."""
import os
import re
import shlex
import signal
import struct
import time
from pathlib import Path

import otf2
import pytest

from harness import checks, journals, product, records

BUDGET = 256 << 10
SMALL = {"MPITRACE_MAX_SIZE": BUDGET}
LATER = {**SMALL, "MPITRACE_MERGE": "later"}
PIECE_OF_CALLS = 16 + journals.CALLS


def program(mpi):
    return records.program(mpi, "long_job.c")


def check_totals(folder, output):
    """The report has every call and byte that the program counted, and lost nothing."""
    assert all(path.stat().st_size <= BUDGET for path in Path(folder).glob("journal/*.journal"))
    report, sent = product.report(folder), records.announced_matrix(output)
    assert checks.matrix(report) == sent
    assert checks.calls(report)["MPI_Sendrecv"] == sum(count for count, _ in sent.values())
    assert not any(rank["unrecorded_seconds"] for rank in report["ranks"])
    assert " lost " not in " ".join(report["warnings"])
    return report


@pytest.mark.parametrize("scenario, steps", [("plain", 400_000), ("threads", 60_000),
                                             ("never_repeats", 15_000)])
def test_a_job_goes_on_within_its_budget(mpi, scenario, steps):
    run = mpi.trace(1, program(mpi), scenario, steps, env=LATER)
    line, = records.said(run)
    assert "1 of 1 ranks reached MPITRACE_MAX_SIZE" in line and "stopped" not in line
    assert check_totals(run.folder, run.stdout)["run"]["complete"]


def test_a_persistent_request_keeps_the_definition_of_its_freed_communicator(mpi):
    run = mpi.trace(1, program(mpi), "idle_requests", 10_000, env=SMALL)
    report = product.report(run.folder)
    assert checks.matrix(report) == records.announced_matrix(run.stdout)
    assert report["run"]["complete"] and report["run"]["detail_share"] < 1


def test_under_its_budget_a_job_keeps_every_call(any_mpi):
    run = any_mpi.trace(2, program(any_mpi), "plain", 10_000, env=SMALL)
    assert "MPITRACE_MAX_SIZE" not in run.stderr
    assert "MEASUREMENT_ON_OFF" not in records.audit_against_program(run)["records"]


def test_a_killed_job_keeps_its_totals(any_mpi):
    run = any_mpi.trace(1, program(any_mpi), "killed", 300_000, env=SMALL, status=None)
    assert not check_totals(run.folder, run.stdout)["run"]["complete"]


def test_ranks_on_two_hosts_have_detail_at_the_same_moments(any_mpi):
    product.need_root()
    run = any_mpi.trace(2, program(any_mpi), "uneven", 0, env=SMALL,
                        wrapper=[product.TOOLS / "as-node"])
    switches = re.findall(r"^MEASUREMENT_ON_OFF +(\d+) +(\d+) +Mode: (\w+)",
                          product.run(*product.OTF2_PRINT, run.anchor).stdout, re.M)
    first, second = ([int(time) for its, time, _ in switches if its == location]
                     for location in {location for location, _, _ in switches})

    def share_of_windows_in_stretches(own, other):
        windows = list(zip(own[1::2], own[2::2]))
        assert len(windows) >= 4
        return sum(any(off < begin and end < on for off, on in zip(other[::2], other[1::2]))
                   for begin, end in windows) / len(windows)

    # One rank may have more windows than the other. Unrelated ones would hardly ever meet.
    assert min(share_of_windows_in_stretches(first, second),
               share_of_windows_in_stretches(second, first)) <= 0.25


def test_a_disk_that_fills_past_the_start_stops_the_recording(any_mpi):
    product.need_root()
    os.mkdir("small")
    job = any_mpi.traced_command(1, program(any_mpi), "plain", 400_000)
    run = product.run("unshare", "-m", "sh", "-ec", "mount -t tmpfs -o size=512k tmpfs small; "
                      f"{shlex.join(map(str, job))}; cp -r small/out out",
                      env={"MPITRACE_DIR": "small/out", "MPITRACE_STOP": "1h"})
    assert "No space left on device" in records.said(run)[0]
    report = product.report("out")
    assert 1000 < checks.calls(report)["MPI_Sendrecv"] < 400_000
    assert "damaged" not in " ".join(report["warnings"])


def test_a_signal_handler_may_jump_out_of_the_work_on_the_budget(any_mpi):
    run = any_mpi.trace(1, records.program(any_mpi, "interrupted.c"), "jump_out_in_handler",
                        env={"MPITRACE_MAX_SIZE": "128K"}, timeout=30)
    report = product.report(run.folder)
    assert checks.calls(report)["MPI_Comm_set_name"] > 0
    assert "damaged" not in " ".join(report["warnings"])


def test_damage_is_told_from_stale_bytes(any_mpi):
    run = any_mpi.trace(1, program(any_mpi), "plain", 200_000, env=LATER)
    path = run.folder / "journal/0.journal"
    data, magic = bytearray(path.read_bytes()), struct.pack("<I", journals.BLOCK_MAGIC)
    pieces = [at for at in range(len(data)) if data.startswith(magic, at)
              and struct.unpack_from("<I", data, at + 12) == (PIECE_OF_CALLS,)]
    for at in pieces:
        data[at + 4] ^= 1
    path.write_bytes(data)
    report = product.report(run.folder)
    assert report["ranks"][0]["unrecorded_seconds"] > 0
    assert "damaged" in " ".join(report["warnings"])
    assert 0 < checks.calls(report)["MPI_Sendrecv"] < 200_000


def test_a_job_is_read_while_it_overwrites_its_journal(any_mpi):
    job = product.start(*any_mpi.traced_command(1, program(any_mpi), "endless", 2000),
                        env={"MPITRACE_DIR": Path("out").absolute(), **LATER})
    try:
        deadline, counts = time.monotonic() + 60, [200_000]
        while not Path("running").exists():
            assert time.monotonic() < deadline and job.poll() is None
            time.sleep(0.05)
        for _ in range(3):
            report = product.report("out")
            assert "damaged" not in " ".join(report["warnings"])
            counts.append(checks.calls(report)["MPI_Sendrecv"])
        assert counts == sorted(counts)
    except BaseException:
        os.killpg(job.pid, signal.SIGTERM)
        raise
    finally:
        Path("stop").touch()
        output = product.finish(job, status=None).stdout
    check_totals("out", output)


def sends_in_detail(anchor):
    """(seconds after MPI_Init, tag) of each send that is an event."""
    definitions, events = records.read(anchor)
    resolution = definitions.clock_properties.timer_resolution
    init = max(event.time for _, call, event in events if call == "MPI_Init")
    return [((event.time - init) / resolution, event.msg_tag) for _, _, event in events
            if isinstance(event, otf2.events.MpiSend)]


def test_start_and_stop_keep_detail_between_them_and_totals_outside(any_mpi):
    run = any_mpi.run(1, product.PREFIX / "bin/mpitrace", "--dir", "out", "--start", "300ms",
                      "--stop=0.01min", program(any_mpi), "phases", 0)
    assert "MPITRACE_MAX_SIZE" not in run.stderr
    check_totals("out", run.stdout)
    times = [seconds for seconds, _ in sends_in_detail("out/trace.otf2")]
    # The calls that cover the two moments are kept too, and count from within MPI_Init.
    assert len(times) > 2 and 0.2 < times[1] and times[-2] < 0.6


def test_start_waits_for_pcontrol(any_mpi):
    run = any_mpi.trace(1, program(any_mpi), "phases", 0, env={"MPITRACE_START": "Pcontrol"})
    check_totals(run.folder, run.stdout)
    assert {tag for _, tag in sends_in_detail(run.anchor)} == {1, 2}


@pytest.mark.parametrize("env, warning", [
    ({"MPITRACE_START": "soon"}, "MPITRACE_START=soon is not pcontrol or a time"),
    ({"MPITRACE_START": "0.002ms", "MPITRACE_STOP": "0.001ms"}, "MPITRACE_STOP is before"),
    ({"MPITRACE_START": "1h", "MPITRACE_MAX_SIZE": "64K"}, "need an MPITRACE_MAX_SIZE of 128K")])
def test_a_start_or_stop_that_cannot_be_used_is_named(any_mpi, env, warning):
    run = any_mpi.trace(1, program(any_mpi), "plain", 100, env=env)
    assert warning in run.stderr
    records.audit_against_program(run)
