"""Runs with totalled stretches: which records are paired, and what explains a late hang."""
import random
import re
from collections import Counter, defaultdict

import pytest

from harness import checks, product
from harness.folded import Budget
from harness.job_merges import JOB_MERGE, clock_error
from harness.journals import (ALLREDUCE, ANY, BARRIER, BCAST, BOOT, CALLS, CREATE_HANDLE,
                              DESTROY_HANDLE, WORLD, Clock, Run)
from harness.printed import attributes, files, merge, merged

EVENS = 2


class Message:
    def __init__(self, channel, size):
        self.channel, self.size = channel, size
        self.sent = self.posted = self.received = None
        self.kept = []  # for each of its calls
        self.is_in_doubt = False


class Traffic:
    """A random program in which messages and requests stay open for long, and end in any order.

    Each message and collective has a size of its own. `tags` is how many there are, or None if they
    never repeat.
    """

    def __init__(self, run, budget, seed, tags=2, threads=1):
        self.run, self.budget, self.random = run, budget, random.Random(seed)
        self.tags, self.threads = tags, threads
        self.now, self.calls = 2000, Counter()
        self.messages, self.collectives = [], {}
        self.unsent, self.unposted = defaultdict(list), defaultdict(list)
        self.requests, self.receives = [], defaultdict(list)
        self.comms = {WORLD: list(range(run.size))}
        self.next_comm, self.regions = EVENS, Counter()
        self.make_comm(list(range(0, run.size, 2))[::-1])
        for rank in run.ranks:
            rank.define("region", 1, 0, data=b"phase")

    def call(self, rank, function, *records, thread=0, begin=None):
        """Returns the request that it posts, and whether it is kept."""
        stream = self.run.ranks[rank].stream(CALLS, thread)
        self.now += self.random.randrange(20, 200)
        request = stream.call(function, begin or self.now, self.now + 10, *records)
        self.now += 10
        self.calls[function] += 1
        return request, self.budget.is_kept(stream)

    def message_on(self, channel, own, other):
        if own[channel]:
            return own[channel].pop(0)
        self.messages.append(message := Message(channel, len(self.messages) + 1))
        other[channel].append(message)
        return message

    def fields(self, message, side):
        comm, *ranks, tag = message.channel
        return comm, self.comms[comm].index(ranks[1 - side]), tag, message.size

    def thread_of(self, channel):
        return channel[3] % self.threads

    def send(self, channel):
        message = self.message_on(channel, self.unsent, self.unposted)
        name = self.random.choice(["send", "isend"])
        request, kept = self.call(channel[1], f"MPI_{name.title()}",
                                  (name, *self.fields(message, 0)), thread=self.thread_of(channel))
        message.sent = self.now
        message.kept.append(kept)
        if request:
            self.requests.append((channel[1], message, ("isend_done", request)))

    def post(self, channel):
        message = self.message_on(channel, self.unposted, self.unsent)
        fields, thread = self.fields(message, 1), self.thread_of(channel)
        earlier = self.receives[channel[2]]
        message.after = [other for other in earlier if other.received is None and all(
            wanted in (ANY, has) for wanted, has in zip(other.pattern, fields))]
        if message.sent and self.random.random() < 0.3:
            _, kept = self.call(channel[2], "MPI_Recv", ("expect", *fields[:3]), ("recv", *fields),
                                thread=thread)
            message.received = self.now
        else:
            wild = self.random.random() < 0.1 and self.threads == 1
            message.pattern = fields[0], ANY if wild else fields[1], fields[2]
            request, kept = self.call(channel[2], "MPI_Irecv", ("irecv", *message.pattern),
                                      thread=thread)
            self.requests.append((channel[2], message, ("irecv_done", request, *fields)))
            self.receives[channel[2]] = [*(one for one in earlier if not one.received), message]
        message.kept.append(kept)

    def wait(self):
        ready = [one for one in self.requests if one[1].sent]
        if not ready:
            return
        rank, what, record = one = self.random.choice(ready)
        self.requests.remove(one)
        thread = record[1] >> 40 if self.random.random() < 0.9 else 0
        _, kept = self.call(rank, "MPI_Wait", record, thread=thread)
        what.kept.append(kept)
        if record[0] == "irecv_done":
            what.received, what.ends_kept = self.now, kept

    def collective(self, comm, operation=ALLREDUCE, more=lambda rank: []):
        whole = Message(None, len(self.collectives) + 1)
        self.collectives[whole.size] = whole
        fields, begin = (operation, comm, ANY, whole.size, whole.size), self.now + 1
        is_blocking = operation != ALLREDUCE or self.random.random() < 0.7
        for rank in self.comms[comm]:
            if is_blocking:
                _, kept = self.call(rank, "MPI_Allreduce", ("collective", *fields), *more(rank),
                                    begin=begin)
            else:
                request, kept = self.call(rank, "MPI_Iallreduce", ("icollective", *fields))
                self.requests.append((rank, whole, ("icollective_done", request, *fields)))
            whole.kept.append(kept)
        whole.sent = self.now

    def make_comm(self, members):
        number, self.next_comm = self.next_comm, self.next_comm + 1
        for member in members:
            self.run.ranks[member].comm(number, 1000 + number, members)
        self.collective(WORLD, CREATE_HANDLE,
                        lambda rank: [("comm_create", number)] * (rank in members))
        self.comms[number] = members
        return number

    def use_new_comm(self):
        comm = self.make_comm(self.comms[WORLD])
        self.send((comm, 0, 1, 0))
        self.post((comm, 0, 1, 0))
        self.collective(comm, DESTROY_HANDLE, lambda rank: [("comm_destroy", comm)])

    def choose_channel(self, pending):
        waiting = [channel for channel, messages in pending.items() if messages]
        if waiting and self.random.random() < min(0.4 + len(waiting) / 10, 0.95):
            return self.random.choice(waiting)
        comm = self.random.choice([WORLD, WORLD, EVENS])
        tag = self.random.randrange(self.tags) if self.tags else len(self.messages)
        return comm, *self.random.sample(self.comms[comm], 2), tag

    def change_region(self, rank, enters):
        self.now += 10
        calls = self.run.ranks[rank].calls
        calls.put("region_enter", 1, time=self.now) if enters else calls.leave(self.now)
        self.regions[rank] += 1 if enters else -1
        self.calls["phase"] += enters

    def step(self):
        chance, rank = self.random.random(), self.random.randrange(self.run.size)
        if chance < 0.45 or len(self.requests) > 12:
            self.wait()
        if chance < 0.45:
            return
        if chance < 0.68:
            self.send(self.choose_channel(self.unsent))
        elif chance < 0.91:
            self.post(self.choose_channel(self.unposted))
        elif chance < 0.95:
            self.collective(self.random.choice([WORLD, EVENS]))
        elif chance < 0.955:
            self.use_new_comm()
        else:
            self.change_region(rank, self.random.random() < 1 / (1 + self.regions[rank]))

    def until(self, time):
        while self.now < time:
            self.step()
        return self

    def finish(self):
        for pending, act in (self.unsent, self.send), (self.unposted, self.post):
            for channel in list(pending):
                while pending[channel]:
                    act(channel)
        while self.requests:
            self.wait()
        for rank in list(self.regions.elements()):
            self.change_region(rank, False)
        for rank in self.run.ranks:
            rank.finalize(self.now + 1000, error=clock_error(rank))

    def matrix(self):
        cells = defaultdict(lambda: (0, 0))
        for message in self.messages:
            count, size = cells[message.channel[1:3]]
            if message.sent:
                cells[message.channel[1:3]] = count + 1, size + message.size
        return {cell: sums for cell, sums in cells.items() if sums[0]}

    def surely_paired(self):
        """All its calls are kept, and no receive that could precede it ended in a stretch."""
        return {message.size for message in self.messages
                if message.received and message.sent and all(message.kept) and all(
                    other.received and other.ends_kept for other in message.after)}

    def possibly_paired(self):
        return {message.size for message in self.messages if all(message.kept)}


END, PERIOD = 400_000, 50_000


def windows(seed, whole_rank=None):
    """Each thread's begin on a grid and have a length of their own."""
    def keeps(rank, thread, time):
        share = random.Random(f"{seed} {rank} {thread} {time // PERIOD}").uniform(0.3, 0.6)
        return rank == whole_rank or time > END - PERIOD or time % PERIOD < share * PERIOD
    return keeps


def traffic(seed, clocks=None, tags=2, threads=1, whole_rank=None, **rooms):
    run = Run(3, clocks, block_size=700, version=3)
    budget = Budget(run, windows(seed, whole_rank), threads, **rooms)
    for rank in run.ranks:
        rank.init(error=clock_error(rank))
    return Traffic(run, budget, seed, tags, threads).until(END)


def sizes(trace, kinds, field="Length"):
    return [int(re.search(rf"{field}: (\d+)", event.text)[1])
            for event in trace.events if event.kind in kinds]


def received(trace):
    return set(sizes(trace, ["MPI_RECV", "MPI_IRECV"]))


def check(program, finishes=True):
    """The audit pairs the records in order, and requires that their sizes agree."""
    if finishes:
        program.finish()
    trace = merged(program.budget.fold(), "--keep")
    checks.audit(trace.anchor, partial=not finishes)
    assert received(trace) <= program.possibly_paired()
    report = product.report(trace.anchor)
    assert checks.matrix(report) == program.matrix()
    calls = {**checks.calls(report), **{row["name"]: row["calls"] for row in report["regions"]}}
    assert {name: calls[name] for name in program.calls} == program.calls
    return trace


@pytest.mark.parametrize("seed", range(4))
def test_just_the_records_with_partners_are_kept(seed):
    program = traffic(seed, whole_rank=[None, 1][seed % 2])
    trace = check(program)
    assert received(trace) == program.surely_paired() and len(received(trace)) > 100
    parts = sizes(trace, ["MPI_COLLECTIVE_END", "NON_BLOCKING_COLLECTIVE_COMPLETE"], "Sent")
    assert set(parts) - {0} == {one.size for one in program.collectives.values() if all(one.kept)}
    assert trace.notes == []


@pytest.mark.parametrize("seed", range(2))
def test_a_killed_run_is_paired_up_to_its_end(seed):
    program = traffic(seed)
    trace = check(program, finishes=False)
    assert len(received(trace) & program.surely_paired()) > 0.9 * len(program.surely_paired())


@pytest.mark.parametrize("seed", range(2))
def test_tags_that_never_repeat_are_matched_where_both_sides_agree(seed):
    program = traffic(seed, tags=None, edge_room=256)
    trace = check(program)
    assert 0.6 < len(received(trace)) / len(program.surely_paired()) < 1
    assert trace.notes == []


@pytest.mark.parametrize("seed", range(2))
def test_requests_for_which_the_state_has_no_room_mislead_nobody(seed):
    program = traffic(seed, state_room=0)
    trace = check(program)
    assert len(received(trace)) > 0.5 * len(program.surely_paired())
    assert len(trace.notes) == 1 and "never completed may not be listed" in trace.notes[0]


@pytest.mark.parametrize("seed", range(2))
def test_threads_with_stretches_of_their_own(seed):
    program = traffic(seed, threads=2)
    trace = check(program)
    assert len(received(trace)) > 0.5 * len(program.surely_paired())
    assert not [event for event in trace.events if "totals::" in event.text and
                re.search("open_request|unreceived", event.text)]


def test_several_hosts_and_any_team_give_the_same_trace():
    clocks = [Clock(f"node{rank}", offset=rank * 10 ** 6) for rank in range(3)]
    program = traffic(0, clocks)
    trace = check(program)
    assert received(trace) == program.surely_paired()
    threaded, in_job = program.run.write("threaded"), program.run.write("in_job")
    merge(threaded, "--threads", 3)
    product.run(JOB_MERGE, 3, in_job)
    assert files(threaded) == files(in_job) == files(trace.anchor.parent)


def test_a_pack_gives_the_same_trace():
    program = traffic(0)
    folder = check(program, finishes=False).anchor.parent
    merge(program.run.write("packed"), "--pack")
    merge("packed.pack", "-o", "unpacked")
    assert files(folder.with_name("unpacked")) == files(folder)


def test_a_lost_block_costs_the_later_pairs_of_its_rank():
    program = traffic(0)
    program.finish()
    run = program.budget.fold()
    damaged = run.ranks[2].journal
    damaged[len(damaged) // 3] ^= 0xff
    trace = merged(run)
    checks.audit(trace.anchor, partial=True)
    others = {message.size for message in program.messages if 2 not in message.channel[1:3]}
    assert received(trace) & others == program.surely_paired() & others


SECOND = 10 ** 9
LATE = 100 * SECOND


def chat(run, begin, end, ranks=(0, 1)):
    """Two ranks exchange a message each second."""
    first, second = (run.ranks[rank].calls for rank in ranks)
    for time in range(begin, end, SECOND):
        first.send(time, time + 100, ranks[1], tag=99)
        second.recv(time, time + 200, ranks[0], tag=99)


def finished(scenario, **rooms):
    run = Run(2, version=3)
    budget = Budget(run, start_and_end, **rooms)
    run.init()
    scenario(run)
    run.finalize(LATE)
    return merged(budget.fold())


def test_communicators_without_room_cost_only_their_own_collectives():
    def scenario(run):
        for rank in run.ranks:
            for comm in range(2, 302):
                rank.comm(comm, 1000 + comm, [0, 1])
            for step in range(1, 99):
                comms = [WORLD, *random.Random(step).sample(range(2, 302), 10)]
                for place, comm in enumerate(comms):
                    time, size = step * SECOND + place * 1000, 100 * step + place
                    rank.calls.call("MPI_Allreduce", time, time + 100,
                                    ("collective", ALLREDUCE, comm, ANY, size, size))

    trace = finished(scenario, edge_room=256)
    checks.audit(trace.anchor)
    kept = Counter(size for size in sizes(trace, ["MPI_COLLECTIVE_END"], "Sent") if size)
    assert set(kept.values()) == {2} and {100, 101, 9800} <= set(kept)
    assert sum(size > 9500 for size in kept) < 4 * 11 - 1
    assert checks.calls(product.report(trace.anchor))["MPI_Allreduce"] == 2 * 98 * 11


@pytest.mark.parametrize("posted, cancelled", [(2, 20), (20, 30), (20, 97)])
def test_a_cancelled_send_takes_no_number(posted, cancelled):
    def scenario(run):
        sender, receiver = (rank.calls for rank in run.ranks)
        for step in range(1, 99):
            time = step * SECOND
            sender.send(time, time + 100, 1, size=step)
            receiver.recv(time, time + 200, 0, size=step)
            if step == posted:
                request = sender.call("MPI_Isend", time + 300, time + 400,
                                      ("isend", WORLD, 1, 0, 999))
            if step == cancelled:
                sender.call("MPI_Wait", time + 300, time + 400, ("cancelled", request))

    trace = finished(scenario)
    checks.audit(trace.anchor)
    assert {1, 2, 96, 97, 98} <= received(trace) and trace.notes == []
    assert checks.matrix(product.report(trace.anchor)) == {(0, 1): (98, sum(range(99)))}


def test_general_active_target_synchronisation_is_left_out_with_a_note():
    def scenario(run):
        for rank, function in zip(run.ranks, ["MPI_Win_post", "MPI_Win_start"]):
            rank.define("window", 0, 77, WORLD)
            group = rank.group([1 - rank.number])
            for time in range(SECOND, LATE, SECOND):
                rank.calls.call(function, time, time + 100, ("rma_group_sync", 0, 1, group))

    trace = finished(scenario)
    assert not trace.of(0, "RMA_GROUP_SYNC") and "MPI_Win_start" in trace.notes[0]


def old_receive(run):
    chat(run, SECOND, 20 * SECOND)
    requests = [rank.calls.call("MPI_Irecv", 20 * SECOND, 20 * SECOND + 50,
                                ("irecv", WORLD, 1 - rank.number, 7), site=0x1000)
                for rank in run.ranks]
    chat(run, 21 * SECOND, LATE)
    for rank, request in zip(run.ranks, requests):
        rank.calls.wait_for_ever("MPI_Wait", LATE, [request])


def old_send_with_another_tag(run):
    chat(run, SECOND, 20 * SECOND)
    request = run.ranks[0].calls.call("MPI_Isend", 20 * SECOND, 20 * SECOND + 50,
                                      ("isend", WORLD, 1, 5, 1 << 20), site=0x1000)
    chat(run, 21 * SECOND, LATE)
    run.ranks[0].calls.wait_for_ever("MPI_Wait", LATE, [request])
    run.ranks[1].calls.enter("MPI_Recv", LATE)
    run.ranks[1].calls.put("expect", WORLD, 0, 6)


def mismatched_collectives(run):
    for time in range(SECOND, LATE, SECOND):
        for rank in run.ranks:
            rank.calls.barrier(time, time + 100)
    for rank, name, operation in zip(run.ranks, ["MPI_Barrier", "MPI_Allreduce"],
                                     [BARRIER, ALLREDUCE]):
        rank.calls.enter(name, LATE)
        rank.calls.put("collective", operation, WORLD, ANY, 0, 0)


def root_that_ran_ahead(run):
    """It made a broadcast long ago that the other never did, which is now one collective behind."""
    chat(run, SECOND, 20 * SECOND)
    run.ranks[0].calls.call("MPI_Bcast", 20 * SECOND, 20 * SECOND + 50,
                            ("collective", BCAST, WORLD, 0, 8, 0))
    chat(run, 21 * SECOND, LATE)
    run.ranks[0].calls.enter("MPI_Barrier", LATE)
    run.ranks[0].calls.put("collective", BARRIER, WORLD, ANY, 0, 0)
    run.ranks[1].calls.enter("MPI_Recv", LATE)
    run.ranks[1].calls.put("expect", WORLD, 0, 6)


def root_that_is_one_collective_ahead(run):
    """So its barrier is no mismatch with the other's broadcast."""
    chat(run, SECOND, 20 * SECOND)
    root, other = (rank.calls for rank in run.ranks)
    root.call("MPI_Bcast", 20 * SECOND, 20 * SECOND + 50, ("collective", BCAST, WORLD, 0, 8, 0))
    chat(run, 21 * SECOND, LATE)
    root.enter("MPI_Barrier", LATE)
    root.put("collective", BARRIER, WORLD, ANY, 0, 0)
    other.enter("MPI_Bcast", LATE)
    other.put("collective", BCAST, WORLD, 0, 0, 8)


def old_barrier_that_one_rank_missed(run):
    chat(run, SECOND, 20 * SECOND)
    request = run.ranks[0].calls.call("MPI_Ibarrier", 20 * SECOND, 20 * SECOND + 50,
                                      ("icollective", BARRIER, WORLD, ANY, 0, 0), site=0x1000)
    chat(run, 21 * SECOND, LATE)
    run.ranks[0].calls.wait_for_ever("MPI_Wait", LATE, [request])
    run.ranks[1].calls.enter("MPI_Recv", LATE)
    run.ranks[1].calls.put("expect", WORLD, 0, 6)


def team_that_was_forked_long_ago(run):
    master, worker = (run.ranks[0].stream(CALLS, thread) for thread in range(2))
    run.ranks[0].define("region", 1, 0, data=b"solve")
    chat(run, SECOND, 20 * SECOND)
    master.put("region_enter", 1, time=20 * SECOND)
    master.put("fork", 0x2000, 0x1000, 0, 2, time=20 * SECOND + 10)
    for index, thread in enumerate([master, worker]):
        thread.put("team_begin", 0x2000, 0, 0, index, 2, time=20 * SECOND + 20)
    chat(run, 21 * SECOND, LATE)
    worker.put("wait_begin", 0, 0x2100, 0, time=LATE)
    for rank in run.ranks:
        rank.calls.enter("MPI_Recv", LATE)
        rank.calls.put("expect", WORLD, 1 - rank.number, 6)


def hung(scenario, folder, keeps, **rooms):
    run = Run(2, version=3)
    budget = Budget(run, keeps, 1 + (scenario is team_that_was_forked_long_ago), **rooms)
    run.init()
    scenario(run)
    for rank in run.ranks:
        rank.heartbeat(2 * LATE)
    trace = merged(budget.fold(), folder=folder)
    checks.audit(trace.anchor, partial=True)
    return trace


def start_and_end(rank, thread, time):
    return not (5 + rank) * SECOND < time < LATE - (5 + 3 * rank) * SECOND


@pytest.mark.parametrize("scenario", [
    old_receive, old_send_with_another_tag, mismatched_collectives, root_that_ran_ahead,
    root_that_is_one_collective_ahead, old_barrier_that_one_rank_missed,
    team_that_was_forked_long_ago])
def test_a_late_hang_is_explained_as_in_a_full_trace(scenario):
    full = product.report(hung(scenario, "full", lambda *_: True).anchor)
    bounded = product.report(hung(scenario, "bounded", start_and_end).anchor)
    assert bounded["run"]["detail_share"] < 1 and full["diagnosis"]
    for key in "last_calls", "deadlock", "diagnosis", "never_completed", "never_received":
        assert bounded[key] == full[key]


def test_a_totalled_send_that_nobody_received_is_known_by_its_channel():
    def scenario(run):
        chat(run, SECOND, 20 * SECOND)
        run.ranks[0].calls.send(20 * SECOND, 20 * SECOND + 50, 1, tag=5)
        chat(run, 21 * SECOND, LATE)
        for rank in run.ranks:
            rank.calls.enter("MPI_Recv", LATE)
            rank.calls.put("expect", WORLD, 1 - rank.number, 6)

    report = product.report(hung(scenario, "run", start_and_end).anchor)
    assert "Rank 0 did send to rank 1, but with tag 5 and not 6." in report["diagnosis"]
    assert [[row[key] for key in ("rank", "to", "tag", "count", "caller", "bytes", "first")]
            for row in report["never_received"]] == [[0, 1, 5, 1, None, None, None]]


@pytest.mark.parametrize("old_send, function, waited, unreceived", [
    ("MPI_Issend", "MPI_Wait", [], [5]),
    ("MPI_Issend", "MPI_Waitall", ["lost"], [5, 7]),
    ("MPI_Issend", "MPI_Waitall", ["received"], [5]),
    ("MPI_Send", "MPI_Wait", ["lost"], [7]),
    ("MPI_Issend", "MPI_Waitall", ["received", "lost"], [5, 7]),
    ("MPI_Issend", "MPI_Waitall", ["received", "lost", "unawaited"], [5, 7, 8]),
    ("MPI_Send", "MPI_Waitall", ["received", "lost"], []),
    ("MPI_Send", "MPI_Waitall", ["received", "expected long ago"], []),
    ("MPI_Send", "MPI_Waitall", ["received", "received long ago"], [])])
def test_a_hang_in_a_send_where_tags_never_repeat(old_send, function, waited, unreceived):
    """After a message that is never received, the two sides' sums never agree again. If that was
    totalled, nothing tells a lost send in an MPI_Waitall from one whose receive is old."""
    def scenario(run):
        sender, receiver = (rank.calls for rank in run.ranks)
        requests = []

        def post(time, tag):
            requests.append(sender.call("MPI_Issend", time, time + 50, ("isend", WORLD, 1, tag, 8),
                                        site=0x1000 * tag))

        for time in range(SECOND, LATE, SECOND // 10):
            sender.send(time, time + 50, 1, tag=time // 1000)
            receiver.call("MPI_Recv", time, time + 90, ("recv", WORLD, 0, time // 1000, 8))
            if time == 20 * SECOND and old_send == "MPI_Issend":
                post(time + 100, 5)
            elif time == 20 * SECOND:
                sender.send(time + 100, time + 150, 1, tag=5)
            if time == 21 * SECOND and "received long ago" in waited:
                post(time + 100, 9)
                receiver.call("MPI_Recv", time + 200, time + 290, ("recv", WORLD, 0, 9, 8))
            if time == 21 * SECOND and "expected long ago" in waited:
                sender.send(time + 100, time + 150, 1, tag=4)
                old = receiver.call("MPI_Irecv", time + 200, time + 290, ("irecv", WORLD, 0, 9))
        if "expected long ago" in waited:
            post(LATE - 2000, 9)
            receiver.call("MPI_Wait", LATE - 1900, LATE - 1800, ("irecv_done", old, WORLD, 0, 9, 8))
        if "received" in waited:
            post(LATE - 900, 6)
            receiver.call("MPI_Recv", LATE - 800, LATE - 700, ("recv", WORLD, 0, 6, 8))
        if "lost" in waited:
            post(LATE - 500, 7)
        if "unawaited" in waited:
            sender.send(LATE - 300, LATE - 250, 1, tag=8)
        sender.wait_for_ever(function, LATE, requests)
        receiver.enter("MPI_Barrier", LATE)
        receiver.put("collective", BARRIER, WORLD, ANY, 0, 0)

    trace = hung(scenario, "run", start_and_end, edge_room=256)
    report = product.report(trace.anchor)
    assert "counted, but not matched" in trace.notes[0]
    assert sorted(row["tag"] for row in report["never_received"]) == unreceived
    assert report["deadlock"] == ([0, 1] if unreceived else [])
    assert ("there may be one" in report["diagnosis"][0]) == (not unreceived)


@pytest.mark.parametrize("peers, is_sent, seconds, deadlock", [
    ([0, 2], True, 60, []), ([0], True, 0.1, []), (None, True, 0.1, []),
    ([0, 0], False, 60, [0, 1]), (None, False, 60, [0, 1])])
def test_a_receive_whose_message_may_have_been_sent_is_in_no_deadlock(peers, is_sent, seconds,
                                                                      deadlock):
    """Rank 1 waits for `peers`, or in MPI_Recv, when it is unknown what rank 0 has sent it."""
    run = Run(3, version=3)
    budget = Budget(run, start_and_end, 1, edge_room=256)
    run.init()
    sender, receiver, _ = (rank.calls for rank in run.ranks)
    for time in range(SECOND, LATE, SECOND // 10):
        sender.send(time, time + 50, 1, tag=time // 1000)
        receiver.call("MPI_Recv", time, time + 90, ("recv", WORLD, 0, time // 1000, 8))
        if time == 20 * SECOND:
            sender.send(time + 100, time + 150, 1, tag=5)
    if is_sent:
        sender.send(LATE, LATE + 50, 1, tag=7)
    sender.enter("MPI_Recv", LATE + 100)
    sender.put("expect", WORLD, 1, 8)
    if peers:
        receiver.wait_for_ever("MPI_Waitall", LATE + 200, [
            receiver.call("MPI_Irecv", LATE + 50 * i, LATE + 50 * i + 20, ("irecv", WORLD, peer, 7))
            for i, peer in enumerate(peers)])
    else:
        receiver.enter("MPI_Recv", LATE)
        receiver.put("expect", WORLD, 0, 7)
    for rank in run.ranks:
        rank.heartbeat(LATE + int(seconds * SECOND))
    assert product.report(merged(budget.fold(), folder="run").anchor)["deadlock"] == deadlock


def test_a_wait_for_a_forgotten_request_blames_nobody():
    trace = hung(old_receive, "run", start_and_end, state_room=0)
    assert [attributes(event) for event in trace.of(0, "MPI_REQUEST_TEST")] == [{}]
    report = product.report(trace.anchor)
    assert not report["deadlock"] and "every partner had arrived" not in str(report["diagnosis"])


def test_frames_that_began_in_a_stretch_are_entered_at_their_true_times():
    trace = hung(team_that_was_forked_long_ago, "run", start_and_end)
    reissued = [(event.location, event.kind, event.time - BOOT - 20 * SECOND)
                for event in trace.events
                if event.kind in ("ENTER", "THREAD_FORK") and "totalled" in attributes(event)]
    assert reissued == [(0, "ENTER", 0), (0, "THREAD_FORK", 10), (0, "ENTER", 20), (2, "ENTER", 20)]
    assert len([event for event in trace.events if event.kind == "THREAD_TEAM_BEGIN"]) == 2
