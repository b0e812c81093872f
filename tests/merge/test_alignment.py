"""Clocks of several hosts over hours, against the true times from which the journals were made."""
import math
import random

import pytest

from harness import checks, product
from harness.journals import ALLREDUCE, ANY, BOOT, CALLS, EPOCH, MONITOR, WORLD, Clock, Run
from harness.printed import Trace, files, merge, merged
from harness.random_runs import Program

SECOND = 10 ** 9
HOUR = 3600 * SECOND


def errors(run, trace, rank):
    """Of each Enter and Leave of the rank's first thread."""
    true_times = run.ranks[rank].calls.times
    times = [event.time - BOOT for event in trace.of(rank, "ENTER", "LEAVE")]
    assert len(times) == len(true_times)
    return [abs(time - true) for time, true in zip(times, true_times)]


def check_uncertainty(run, trace):
    """Requires that the stated ones are true. Returns the largest error, and the stated."""
    found = [error for rank in range(run.size) for error in errors(run, trace, rank)]
    stated = int(trace.job["clock_uncertainty_ns"])
    assert max(found) <= stated
    assert sum(found) / len(found) <= int(trace.job["clock_mean_uncertainty_ns"]) <= stated
    return max(found), stated


def check_order(run, trace, program):
    moved = [dict(zip(rank.calls.times, (event.time for event in trace.of(rank.number, "ENTER",
                                                                          "LEAVE"))))
             for rank in run.ranks]
    messages = set(program.messages_sent)
    for order in program.orders:
        (cause, began), (effect, ended) = order
        assert moved[cause][began] + (order in messages) <= moved[effect][ended]


def up_and_down(time):
    return 0.25e-6 * min(time, HOUR - time)


def pause(rank, begin, end):
    rank.calls.put("pause", time=begin)
    rank.calls.put("resume", time=end)
    del rank.calls.times[-2:]


def balanced_hour(far, every=5, barriers=True, pauses=False):
    run = Run(2, [Clock(), far])
    for rank in run.init():
        if pauses:
            pause(rank, 2000, 3000)
        for time in range(every * SECOND, HOUR, every * SECOND):
            rank.heartbeat(time)
            if barriers:
                rank.calls.barrier(time, time + 5000)
            else:
                rank.calls.call("MPI_Wait", time, time + 5000)
    run.finalize(HOUR - 2000)
    return run


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("ntp, error", [(True, 1000), (False, 5000)])
def test_an_oscillator_that_wanders_makes_no_waiting(sign, ntp, error):
    """One straight line would be off by 450 us."""
    run = balanced_hour(Clock("far", wander=lambda time: sign * up_and_down(time), ntp=ntp))
    trace = merged(run)
    largest, stated = check_uncertainty(run, trace)
    assert largest <= error and stated < 15000
    assert trace.job["shifted_events"] == "0"
    assert product.report(trace.anchor)["findings"] == []


def test_collectives_after_a_pause_of_all_ranks_correct_the_clocks():
    run = balanced_hour(Clock("far", wander=up_and_down), pauses=True)
    trace = merged(run)
    assert check_uncertainty(run, trace)[1] < 15000 and trace.job["shifted_events"] == "0"


def test_ranks_that_resume_at_different_points_do_not_move_a_right_clock():
    run = Run(2, [Clock(), Clock("far")])
    for rank in run.init():
        pause(rank, 2000, (1 + rank.number) * SECOND - 1000)
        for time in range((1 + rank.number) * SECOND, 10 * SECOND, SECOND):
            rank.calls.barrier(time, time + 5000)
    run.finalize(10 * SECOND)
    assert max(errors(run, merged(run), 1)) == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_a_steady_counter_does_not_follow_a_slew_of_the_time_of_day(sign):
    class Slewed(Clock):
        def ticks(self, time):
            return Clock().ticks(time)

    far = Slewed("far", wander=lambda time: sign * 1e-4 * min(max(time - HOUR / 4, 0), 40 * SECOND))
    run = balanced_hour(far, barriers=False)
    assert check_uncertainty(run, merged(run))[0] < 1000


@pytest.mark.parametrize("seconds", [0.3, 4])
def test_the_uncertainty_covers_a_counter_that_stood_still(seconds):
    far = Clock("far", true_time_of_day=True,
                wander=lambda time: -min(max(time - 1000.5 * SECOND, 0), seconds * SECOND))
    run = balanced_hour(far, barriers=False)
    assert check_uncertainty(run, merged(run))[0] > SECOND // 10


def test_the_uncertainty_covers_a_line_that_a_poor_synchronisation_has_tilted():
    run = Run(2, [Clock(), Clock("far")])
    for rank in run.init():
        rank.calls.barrier(100_000, 103_000)
        rank.calls.call("MPI_Wait", SECOND, SECOND + 3000)
        rank.finalize(2 * SECOND, error=rank.number * 200_000, uncertainty=250_000)
    assert check_uncertainty(run, merged(run))[0] > 190_000


@pytest.mark.only_once
def test_messages_between_all_hosts_need_memory_only_where_they_are():
    hosts = 100
    run = Run(hosts, [Clock(f"node{host}") for host in range(hosts)])
    for rank in run.init():
        for start, call in (SECOND, rank.calls.send), (2 * SECOND, rank.calls.recv):
            for peer in set(range(hosts)) - {rank.number}:
                call(start, start, peer)
    run.finalize(HOUR)
    # Slacks for each piece of the hour would take 260 MB.
    product.run("prlimit", f"--data={100 << 20}", product.PREFIX / "bin/mpitrace-merge",
                "--threads", 1, run.write())


@pytest.mark.parametrize("ntp", [True, False])
def test_without_messages_the_uncertainty_covers_the_wander(ntp):
    run = balanced_hour(Clock("far", wander=up_and_down, ntp=ntp), barriers=False)
    largest, _ = check_uncertainty(run, merged(run))
    assert largest <= 1000 if ntp else largest > 400_000


def test_messages_overrule_a_time_of_day_that_wanders():
    class BadNtp(Clock):
        def ticks(self, time):
            return Clock().ticks(time)

    run = balanced_hour(BadNtp("far", wander=lambda time: 300_000 * math.sin(time / HOUR * 9)))
    trace = merged(run)
    assert check_uncertainty(run, trace)[0] <= 5000
    assert trace.job["shifted_events"] == "0"


@pytest.mark.parametrize("finishes", [True, False])
def test_setting_the_time_of_day_is_no_drift(finishes):
    class Stepped(Clock):
        def realtime(self, time):
            return EPOCH + time + (SECOND // 2 if time > HOUR // 3 else 0)

    run = Run(2, [Clock(), Stepped("far")])
    for rank in run.init():
        for time in range(SECOND, HOUR // 2, SECOND):
            rank.heartbeat(time)
        rank.calls.call("MPI_Wait", HOUR // 4, HOUR // 2)
    if finishes:
        run.finalize(HOUR // 2)
    assert max(errors(run, merged(run), 1)) < 100


class LongProgram(Program):
    """Also with wildcards, nonblocking collectives, and idle times with heartbeats."""

    def wildcard(self, comm, members):
        source, target = self.random.sample(range(len(members)), 2)
        sender, receiver = members[source], members[target]
        envelopes = [(ANY, 7), (source, ANY), (source, 7)]
        self.random.shuffle(envelopes)
        posted = [self.call(receiver, "MPI_Irecv", ("irecv", comm, *envelope))[1]
                  for envelope in envelopes]
        sent = [self.call(sender, "MPI_Send", ("send", comm, target, 7, 8))[0] for _ in posted]
        for began, request in reversed(list(zip(sent, posted))):
            self.call(receiver, "MPI_Wait", ("irecv_done", request, comm, source, 7, 8),
                      after=began + 1)
            self.orders.append(((sender, began), (receiver, self.now[receiver])))
            self.messages_sent.append(self.orders[-1])

    def nonblocking(self, comm, members):
        fields = ALLREDUCE, comm, ANY, 8, 8
        starts = [self.call(rank, "MPI_Iallreduce", ("icollective", *fields)) for rank in members]
        for rank, (_, request) in zip(members, starts):
            self.call(rank, "MPI_Wait", ("icollective_done", request, *fields),
                      after=max(starts)[0])
            self.orders += [((other, began), (rank, self.now[rank]))
                            for other, (began, _) in zip(members, starts)]

    def phases(self, count, steps, longest_idle):
        for _ in range(count):
            for _ in range(steps):
                comm = self.random.choice(list(self.comms))
                self.random.choice([self.messages, self.collective, self.wildcard,
                                    self.nonblocking])(comm, self.comms[comm])
            self.now = [max(self.now) + self.random.randrange(longest_idle)] * len(self.now)
            for rank in self.ranks:
                rank.heartbeat(self.now[0])
        return self


def wandering_run(seed, ranks=7, hosts=4, phases=40, steps=5):
    """Hosts whose rates wander by up to 0.9 ppm, and whose synchronisations are off by 900 ns."""
    chance = random.Random(seed)
    idle = 10 ** chance.randrange(6, 12)

    def clock(host):
        period, size = phases * idle * chance.uniform(0.02, 0.3), chance.uniform(-4e-7, 4e-7)
        return Clock(f"node{host}", host * SECOND, chance.uniform(-5e-5, 5e-5),
                     wander=lambda time: size * period * math.sin(time / period),
                     ntp=chance.random() < 0.3)

    clocks = [Clock(), *map(clock, range(1, hosts))]
    run = Run(ranks, [clocks[rank % hosts] for rank in range(ranks)])
    for rank in run.ranks:
        rank.init(error=chance.randrange(-900, 900) if rank.clock != clocks[0] else 0)
    program = LongProgram(run, seed).phases(phases, steps, idle)
    for rank in run.ranks:
        rank.finalize(program.end,
                      error=chance.randrange(-900, 900) if rank.clock != clocks[0] else 0)
    return run, program


@pytest.mark.parametrize("seed", range(8))
def test_correcting_the_clocks_restores_every_order(seed):
    run, program = wandering_run(seed)
    trace = merged(run)
    check_order(run, trace, program)
    check_uncertainty(run, trace)
    assert trace.job["shifted_events"] == "0"


@pytest.mark.parametrize("seed", range(100, 112))
def test_short_runs_on_many_hosts_keep_their_order_and_their_uncertainty(seed):
    run, program = wandering_run(seed, ranks=12, hosts=12, phases=3, steps=2 + seed % 2 * 10)
    trace = merged(run)
    check_order(run, trace, program)
    check_uncertainty(run, trace)


def test_any_team_corrects_alike(tmp_path):
    folder = wandering_run(3, phases=100, steps=20)[0].write()
    for threads in 1, 3, 7:
        merge(folder, "--threads", threads, "-o", threads)
    assert files(tmp_path / "1") == files(tmp_path / "3") == files(tmp_path / "7")


def skewed_pair(error):
    """Rank 1's clock was measured wrongly by that much."""
    run = Run(2, [Clock(), Clock("far")])
    run.ranks[0].init()
    run.ranks[1].init(error=error, uncertainty=abs(error))
    return run


def finish_pair(run, time, error):
    run.ranks[0].finalize(time)
    run.ranks[1].finalize(time, error=error, uncertainty=abs(error))
    return run.write()


def shifted_events(folder):
    return product.report(folder)["run"]["shifted_events"]


def receive_past_a_listener(envelope, count):
    """Only the tenth message shows the error, and only if it is paired with its own send."""
    run = skewed_pair(-3000)
    sender, receiver = (rank.calls for rank in run.ranks)
    tag = 0 if envelope[1] == ANY else envelope[1]
    listener = receiver.call("MPI_Irecv", 5000, 5100, ("irecv", WORLD, *envelope))
    sender.send(6000, 6100, 1, tag=tag)
    for time in range(10000, 10000 * (count + 1), 10000):
        sender.send(time, time + 100, 1)
        receiver.recv(time, time + (1000 if time == 100000 else 9000), 0)
    receiver.call("MPI_Wait", time + 9100, time + 9200, ("irecv_done", listener, WORLD, 0, tag, 8))
    return finish_pair(run, time + 10000, -3000)


@pytest.mark.parametrize("envelope", [(0, 0), (0, 1), (ANY, ANY)])
def test_a_receive_that_stays_open_does_not_confuse_the_later_ones(envelope):
    folder = receive_past_a_listener(envelope, 600)
    assert shifted_events(folder) == 0
    checks.audit(folder / "trace.otf2")


def test_past_the_limit_on_held_receives_shifts_restore_the_order():
    assert shifted_events(receive_past_a_listener((0, 0), 33000)) > 0


def test_a_cancelled_send_hides_no_broken_order():
    run = skewed_pair(-3000)
    sender, receiver = (rank.calls for rank in run.ranks)
    request = sender.call("MPI_Isend", 5000, 5100, ("isend", WORLD, 1, 0, 8))
    sender.call("MPI_Wait", 5200, 5300, ("cancelled", request))
    sender.send(20000, 20100, 1)
    receiver.recv(20000, 21000, 0)
    merge(folder := finish_pair(run, 30000, -3000))
    trace = Trace(folder)
    assert trace.of(1, "MPI_RECV")[0].time > trace.of(0, "MPI_SEND")[0].time


def test_threads_that_take_turns_on_a_channel_correct_the_clock_too():
    run = skewed_pair(-3000)
    for turn, time in enumerate(range(10000, 200000, 10000)):
        run.ranks[0].stream(CALLS, turn % 3).send(time, time + 100, 1)
        run.ranks[1].stream(CALLS, turn % 2).recv(time, time + 1000, 0)
    folder = finish_pair(run, time + 10000, -3000)
    assert shifted_events(folder) == 0
    checks.audit(folder / "trace.otf2")


def test_messages_after_a_pause_do_not_move_a_right_clock():
    """Counted from the start, each receive would pair with a send of a second later."""
    run = Run(2, [Clock(), Clock("far")])
    sender, receiver = (rank.calls for rank in run.init())
    pause(run.ranks[0], SECOND // 2, SECOND + SECOND // 2)
    for time in range(SECOND, 10 * SECOND, SECOND):
        if time > SECOND:
            sender.send(time, time + 100, 1)
        receiver.recv(time, time + 2000, 0)
    run.finalize(10 * SECOND)
    assert max(errors(run, merged(run), 1)) == 0


def test_records_that_contradict_each_other_leave_the_clocks_alone():
    """Each message ends a millisecond before it begins."""
    run = Run(3, [Clock(), Clock("far"), Clock("far")])
    first, second, bystander = (rank.calls for rank in run.init())
    second.recv(10 ** 6, 2 * 10 ** 6, 0)
    first.send(3 * 10 ** 6, 3 * 10 ** 6 + 100, 1)
    first.recv(4 * 10 ** 6, 5 * 10 ** 6, 1)
    second.send(6 * 10 ** 6, 6 * 10 ** 6 + 100, 0)
    bystander.call("MPI_Wait", 10 ** 6, 7 * 10 ** 6)
    run.finalize(8 * 10 ** 6)
    trace = merged(run)
    checks.audit(trace.anchor)
    assert max(errors(run, trace, 2)) == 0
    assert int(trace.job["clock_uncertainty_ns"]) >= 10 ** 6


def test_a_host_whose_time_of_day_is_far_off_is_placed_by_its_messages():
    class WrongDay(Clock):
        def realtime(self, time):
            return EPOCH + time - 3 * SECOND

    run = Run(2, [Clock(), WrongDay("far")])
    first, second = run.ranks
    for rank in run.ranks:
        rank.read_clock(0)
    for time in range(SECOND // 10, 10 * SECOND, SECOND // 10):
        first.calls.send(time, time + 100, 1)
        second.calls.recv(time, time + 2000, 0)
        second.calls.send(time + 3000, time + 3100, 0)
        first.calls.recv(time + 3000, time + 5000, 1)
        second.read_clock(time, second.stream(MONITOR))
    trace = merged(run)
    assert check_uncertainty(run, trace)[0] <= 2000
    assert trace.job["shifted_events"] == "0"
