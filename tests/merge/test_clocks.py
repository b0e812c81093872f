"""Offsets, drift and causality, against the true times from which the journals were made."""
import shutil

import pytest

from harness import checks, product
from harness.journals import ANY, BARRIER, BOOT, Clock, Run
from harness.printed import files, merge, merged
from harness.random_runs import Program

SECOND = 10 ** 9


def ping_pong(run, seconds):
    """Returns the true times of rank 1's Enter events."""
    first, second = run.init()
    times = [0]
    for time in range(SECOND, seconds * SECOND, SECOND):
        first.calls.send(time, time + 100, 1)
        second.calls.recv(time, time + 2000, 0)
        second.calls.send(time + 3000, time + 3100, 0)
        first.calls.recv(time + 3000, time + 5000, 1)
        times += [time, time + 3000]
        for rank in run.ranks:
            rank.heartbeat(time + 6000)
    return times


@pytest.mark.parametrize("drift", [50e-6, -50e-6])
@pytest.mark.parametrize("source, error", [("sync", 2), ("time of day", 300), ("messages", 4100)])
def test_offset_and_drift_are_corrected(drift, source, error):
    """Uncorrected, the error would grow to a millisecond."""
    far = Clock("far", 1000 * SECOND, drift, true_time_of_day=source == "time of day")
    run = Run(2, [Clock(), far])
    times = ping_pong(run, 20)
    if source == "sync":
        run.finalize(20 * SECOND)
    trace = merged(run)
    checks.audit(trace.anchor, partial=source != "sync")
    merged_times = [event.time - BOOT for event in trace.of(1, "ENTER")]
    assert merged_times[:len(times)] == pytest.approx(times, abs=error)
    worst = max(abs(time - true) for time, true in zip(merged_times, times))
    assert worst <= int(trace.job["clock_uncertainty_ns"]) < 5000
    assert trace.job["shifted_events"] == "0"


def test_ranks_of_one_host_get_the_same_mapping():
    run = Run(3, [Clock(), Clock("far", SECOND, 1e-5), Clock("far", SECOND, 1e-5)])
    for rank, error in zip(run.ranks, [0, 700, -900]):
        rank.init(error=error, uncertainty=abs(error))
        rank.calls.call("MPI_Wait", SECOND, 2 * SECOND)
    run.ranks[2].heartbeat(3 * SECOND)
    trace = merged(run)
    assert [event.time for event in trace.of(1)] == [event.time for event in trace.of(2)]


def test_a_host_that_never_synchronised_is_placed_by_the_time_of_day():
    run = Run(2, [Clock(), Clock("far", 1000 * SECOND)])
    for rank in run.ranks:
        rank.read_clock(0)
        rank.calls.call("MPI_Session_init", 100, 200)
    trace = merged(run)
    assert [event.time for event in trace.of(1)] == [BOOT + 100, BOOT + 200]
    assert "time of day" in trace.stderr


def pause(rank):
    """What follows does not correct the clocks, as no other rank has paused as often."""
    for _ in range(rank.number + 1):
        rank.calls.put("pause", time=1100)
        rank.calls.put("resume", time=1100)


def skewed_run(seed, errors, steps, pauses=False):
    """Each rank is on a host of its own, whose offset was measured wrongly."""
    run = Run(len(errors), [Clock(f"node{rank}", rank * SECOND) for rank in range(len(errors))])
    for rank, error in zip(run.ranks, errors):
        rank.init(error=error, uncertainty=abs(error))
        if pauses:
            pause(rank)
    program = Program(run, seed)
    program.now = [10000] * run.size  # after the pauses by every clock
    program.steps(steps)
    for rank, error in zip(run.ranks, errors):
        rank.finalize(program.end, error=error)
    return run, program


@pytest.mark.parametrize("seed", range(4))
def test_what_the_clocks_leave_broken_is_mended_by_the_smallest_shifts(seed):
    errors = [0, 3000, -2000, 500, -400]
    run, program = skewed_run(seed, errors, 60, pauses=True)
    trace = merged(run)
    checks.audit(trace.anchor)
    shifts = [{} for _ in errors]

    def shifted(rank, time):
        return max([time + errors[rank], *(to for at, to in shifts[rank].items() if at <= time)])

    for (sender, sent), (receiver, received) in program.messages_sent:
        if sent + errors[sender] >= received + errors[receiver]:
            shifts[receiver][received] = sent + errors[sender] + 1
    while late := [(cause, effect) for cause, effect in program.orders
                   if shifted(*cause) > shifted(*effect)]:
        for cause, (rank, time) in late:
            shifts[rank][time] = max(shifted(*cause), shifted(rank, time))
    assert any(shifts)
    for rank in range(len(errors)):
        true_times = [time for time in run.ranks[rank].calls.times if time != 1100]
        assert [event.time - BOOT for event in trace.of(rank, "ENTER", "LEAVE")] == [
            shifted(rank, time) for time in true_times]
    assert int(trace.job["largest_shift_ns"]) == max(
        to - at - errors[rank] for rank, own in enumerate(shifts) for at, to in own.items())


def test_vite_reads_a_message_that_was_received_before_it_was_sent():
    if not shutil.which("vite"):
        pytest.skip("vite is not installed")
    run = Run(2, [Clock(), Clock("far")])
    first, second = run.init()
    second.calls.send(5000, 5100, 0)
    first.calls.recv(2000, 2100, 1)
    run.finalize(9000)
    product.run("vite", merged(run).anchor, "-e", "trace.svg", env={"QT_QPA_PLATFORM": "offscreen"})


def meet_on_an_intercommunicator(spans, pauses):
    """Rank 0 is one side. Returns when each rank begins and ends."""
    run = Run(3, [Clock(f"node{rank}") for rank in range(3)])
    for rank, (begin, end) in zip(run.init(uncertainty=5000), spans):
        if pauses:
            pause(rank)
        rank.comm(2, 5, *([[0], [1, 2]] if rank.number == 0 else [[1, 2], [0]]))
        rank.calls.call("MPI_Barrier", begin, end, ("collective", BARRIER, 2, ANY, 0, 0))
    run.finalize(9000)
    trace = merged(run)
    return [tuple(trace.of(rank, f"MPI_COLLECTIVE_{side}")[1].time - BOOT
                  for side in ("BEGIN", "END")) for rank in range(3)]


def test_shifts_order_only_the_two_sides_of_an_intercommunicator():
    spans = meet_on_an_intercommunicator([(3000, 3100), (2000, 2100), (5000, 5100)], pauses=True)
    assert spans == [(3000, 5000), (2000, 3000), (5000, 5100)]


def test_clocks_are_corrected_only_for_the_two_sides_of_an_intercommunicator():
    spans = [(2000, 6000), (2000, 2100), (5000, 5100)]
    assert meet_on_an_intercommunicator(spans, pauses=False) == spans


def test_a_barrier_on_an_intercommunicator_corrects_a_clock():
    first, second, _ = meet_on_an_intercommunicator([(3000, 6000), (2000, 2100), (5000, 5100)],
                                                    pauses=False)
    assert second[1] >= first[0] and second[1] - second[0] == 100


@pytest.mark.parametrize("damaged", [False, True])
def test_threads_and_processes_give_the_same_bytes(mpi, tmp_path, damaged):
    run, _ = skewed_run(1, [0, 3000, -2000, 500, -400], 400 if damaged else 6000)
    run.ranks[2].journal[200] ^= damaged
    folder = run.write()
    merge(folder, "--threads", 1, "-o", "serial")
    merge(folder, "--threads", 4, "-o", "threads")
    # The build with sanitizers has no MPI.
    mpi.run(2 if mpi.name == "mpich" else 3, product.PREFIX / "bin/mpitrace-merge", "--parallel",
            folder)
    assert files(tmp_path / "serial") == files(tmp_path / "threads") == files(folder)
