"""Messages whose records alone would be paired wrongly, and intercommunicators made at once."""
import random

import pytest

from harness import checks, product
from harness.journals import ANY, CALLS, WORLD, Clock, Run
from harness.printed import files, merge, merged
from harness.random_runs import share_a_channel

FREED, DOUBTFUL, COMPLETE = range(3)


def messages(trace):
    """{bytes: nanoseconds that its receiver waited, or None if no call received it}."""
    rows = product.report(trace.anchor, "--section", "messages")["messages"]
    return {row["bytes"]: row["wait_seconds"] and round(row["wait_seconds"] * 1e9) for row in rows}


def abandon(rank, time, source, how=FREED):
    request = rank.calls.call("MPI_Irecv", time, time + 10, ("irecv", WORLD, source, 0))
    rank.calls.call("MPI_Request_free", time + 20, time + 30, ("abandoned", request, how))


def pause(run, time):
    for rank in run.ranks:
        rank.calls.put("pause", time=time)
        rank.calls.put("resume", time=time + 100)


def warns(trace, words):
    return any(words in note for note in trace.notes)


@pytest.mark.parametrize("kinds", [1, 3, 1000])
@pytest.mark.parametrize("hosts", [1, 2])
def test_threads_on_one_channel(kinds, hosts):
    """otf2-audit pairs by the order of records, and requires equal sizes and causality."""
    run = Run(2, [Clock(), Clock("far", 10 ** 9) if hosts == 2 else Clock()])
    run.init()
    run.finalize(share_a_channel(run, kinds, [1 + i * i % kinds for i in range(200)]))
    trace = merged(run)
    checks.audit(trace.anchor)
    assert trace.notes == [] and trace.job.get("shifted_events", "0") == "0"


@pytest.mark.parametrize("paused_first", [False, True])
def test_a_shared_channel_is_paired_up_to_a_pause(paused_first):
    run = Run(2)
    run.init()
    if paused_first:
        pause(run, 1500)
    end = share_a_channel(run, 1, range(1, 200))
    pause(run, end)
    run.finalize(end + 1000)
    trace = merged(run)
    assert warns(trace, "after a pause or a loss may be paired wrongly") == paused_first
    if not paused_first:
        checks.audit(trace.anchor)
        assert None not in messages(trace).values()


def test_a_shared_channel_that_fits_no_order_is_noted_in_a_killed_run():
    run = Run(2)
    first, second = run.init()
    for thread in (0, 1):
        first.stream(CALLS, thread).send(2000, 3000, 1, size=1 + thread)
        second.stream(CALLS, thread).recv(2000, 4000, 0, size=3 + thread)
    assert warns(merged(run), "no order of their messages")


def test_a_shared_channel_is_found_among_very_many():
    run = Run(2)
    for rank in run.init():
        rank.calls.call("MPI_Startall", 1500, 1600,
                        *((kind, WORLD, rank.number, tag, 0) for kind in ("send", "recv")
                          for tag in range(1, 66000)))
    run.finalize(share_a_channel(run, 1, range(1, 200)))
    folder = run.write()
    merge(folder)
    checks.audit(folder / "trace.otf2")


def test_many_amendments_reach_their_records():
    run = Run(2)
    run.init()
    run.finalize(share_a_channel(run, 1, range(1, 16000)))
    checks.audit(merged(run).anchor)


@pytest.mark.parametrize("source", [1, ANY])
@pytest.mark.parametrize("finalized", [True, False])
def test_a_freed_receive_takes_the_first_message(source, finalized):
    run = Run(2)
    first, second = run.init()
    abandon(first, 2000, source)
    second.calls.send(3000, 3100, 0, size=1)
    first.calls.recv(4000, 9200, 1, size=2)
    second.calls.send(9000, 9100, 0, size=2)
    if finalized:
        run.finalize(10000)
    trace = merged(run)
    checks.audit(trace.anchor)
    assert messages(trace) == {1: None, 2: 5000}
    assert product.report(trace.anchor)["never_received"] == []


@pytest.mark.parametrize("sent, cancelled", [(1500, 0), (3000, 1), (None, 1)])
def test_a_cancel_has_failed_only_if_an_earlier_message_is_left_over(sent, cancelled):
    run = Run(2)
    first, second = run.init()
    abandon(first, 2000, 1, DOUBTFUL)
    if sent:
        second.calls.send(sent, sent + 100, 0)
    run.finalize(10000)
    trace = merged(run)
    assert len(trace.of(0, "MPI_REQUEST_CANCELLED")) == cancelled
    assert len(trace.of(0, "MPI_IRECV")) == 1 - cancelled


@pytest.mark.parametrize("source", [1, ANY])
@pytest.mark.parametrize("ending", ["finalized", "paused", "killed"])
def test_a_cancel_that_succeeds_does_not_hide_a_late_one(source, ending):
    run = Run(2)
    first, second = run.init()
    abandon(first, 2000, source, DOUBTFUL)
    second.calls.send(3000, 3100, 0, size=1)
    abandon(first, 3500, source, DOUBTFUL)
    first.calls.recv(4000, 9200, 1, size=2)
    second.calls.send(9000, 9100, 0, size=2)
    if ending == "paused":
        pause(run, 9500)
    if ending != "killed":
        run.finalize(10000)
    trace = merged(run)
    checks.audit(trace.anchor)
    assert messages(trace) == {1: None, 2: 5000} and not warns(trace, "cancelled")


@pytest.mark.parametrize("seed", range(6))
def test_random_cancels_give_the_right_partner_or_none(seed):
    """Messages take a while to arrive, so a cancel may succeed although one has been sent."""
    choose, run, sent, partners = random.Random(seed), Run(2), [], {}
    first, second = run.init()
    sizes = 1000 if seed % 2 else 2
    for time in range(2000, 62000, 1000):
        sent.append((time, 1 + choose.randrange(sizes)))
        second.calls.send(time, time + 10, 0, sent[-1][1])
        fate = choose.choice(["received", "late cancel", "cancel, then received"])
        if fate != "received":
            abandon(first, time + 100, 1, DOUBTFUL)
        if fate != "late cancel":
            first.calls.recv(time + 200, time + 300, 1, sent[-1][1])
            partners[time] = time + 300
    run.finalize(70000)
    trace = merged(run)
    rows = product.report(trace.anchor, "--section", "messages")["messages"]
    found = {round(row["sent"] * 1e9): round(row["received"] * 1e9)
             for row in rows if row["received"]}
    assert found and found.items() <= partners.items()
    assert (found != partners) == warns(trace, "which of them took a message is unknown")
    assert found == partners or sizes == 2


@pytest.mark.parametrize("paused_first", [False, True])
def test_a_late_cancel_that_only_counts_could_show_is_noted_near_a_pause(paused_first):
    run = Run(2)
    first, second = run.init()
    if paused_first:
        pause(run, 1500)
    second.calls.send(3000, 3100, 0)
    abandon(first, 3500, 1, DOUBTFUL)
    first.calls.recv(4000, 9200, 1)
    second.calls.send(9000, 9100, 0)
    pause(run, 9500)
    run.finalize(10000)
    trace = merged(run)
    assert warns(trace, "cancelled and freed")
    assert paused_first or messages(trace) == {8: 5000}


@pytest.mark.parametrize("source, freed", [(1, False), (ANY, False), (ANY, True)])
@pytest.mark.parametrize("paused_first", [False, True])
def test_an_unseen_receive_near_a_pause_shifts_nothing(source, freed, paused_first):
    run = Run(2)
    first, second = run.init()
    if paused_first:
        pause(run, 1500)
    if freed:
        abandon(first, 2000, source)
    else:
        first.calls.call("MPI_Irecv", 2000, 2010, ("irecv", WORLD, source, 0))
    second.calls.send(3000, 3100, 0)
    first.calls.recv(4000, 9200, 1)
    second.calls.send(9000, 9100, 0)
    pause(run, 9500)
    run.finalize(10000)
    trace = merged(run)
    rows = product.report(trace.anchor, "--section", "messages")["messages"]
    is_unknown = paused_first and source == ANY
    assert [round(row["wait_seconds"] * 1e9) for row in rows if row["received"]] == (
        [] if is_unknown else [5000])
    assert warns(trace, "wildcard") == is_unknown


def test_a_wildcard_that_fits_too_many_channels_is_noted():
    run = Run(2)
    first, second = run.init()
    request = first.calls.call("MPI_Irecv", 1500, 1510, ("irecv", WORLD, 1, ANY))
    first.calls.call("MPI_Request_free", 1520, 1530, ("abandoned", request, FREED))
    for tag in range(9000):
        second.calls.send(2000 + 10 * tag, 2005 + 10 * tag, 0, tag=tag)
        if tag:
            first.calls.recv(2000 + 10 * tag, 2008 + 10 * tag, 1, tag=tag)
    run.finalize(100000)
    assert warns(merged(run), "too many peers and tags")


def test_a_freed_receive_does_not_take_a_cancelled_send():
    run = Run(2)
    first, second = run.init()
    request = second.calls.call("MPI_Isend", 1500, 1600, ("isend", WORLD, 0, 0, 7))
    second.calls.call("MPI_Wait", 1700, 1800, ("cancelled", request))
    abandon(first, 2000, 1)
    second.calls.send(3000, 3100, 0, size=1)
    run.finalize(10000)
    assert ["Length: 1," in event.text for event in merged(run).of(0, "MPI_IRECV")] == [True]


def test_a_wildcard_without_a_status_still_waits_for_its_sender():
    run = Run(2)
    first, second = run.init()
    request = first.calls.call("MPI_Isendrecv", 2000, 2100, ("irecv", WORLD, ANY, ANY))
    first.calls.call("MPI_Wait", 3000, 9200, ("abandoned", request, COMPLETE))
    second.calls.send(9000, 9100, 0, size=5, tag=7)
    run.finalize(10000)
    assert messages(merged(run)) == {5: 6000}


def test_no_partner_is_given_while_freed_wildcards_leave_it_open():
    """The first wildcard took message 1 or 11, so the next receive got either 1 or 2."""
    run = Run(3)
    first, second, third = run.init()
    abandon(first, 2000, ANY)
    first.calls.recv(3000, 5200, 1, size=2)
    abandon(first, 6000, ANY)
    first.calls.recv(7000, 9200, 1, size=3)
    for time, size in [(2500, 1), (5000, 2), (9000, 3)]:
        second.calls.send(time, time + 100, 0, size)
    third.calls.send(2500, 2600, 0, size=11)
    run.finalize(10000)
    trace = merged(run)
    checks.audit(trace.anchor, partial=True)
    assert messages(trace) == {1: None, 2: None, 3: 2000, 11: None}
    assert any("wildcard" in warning for warning in product.report(trace.anchor)["warnings"])


def join_at_once(run):
    """Two threads of each rank join {0, 1} and {2, 3}. Ranks 1 and 2 finish in the other order."""
    for rank in run.init():
        own, other = ([0, 1], [2, 3]) if rank.number < 2 else ([2, 3], [0, 1])
        for thread in (0, 1):
            rank.comm(2 + thread, 20 + thread, own)
        for count, thread in enumerate((1, 0) if rank.number in (1, 2) else (0, 1)):
            lineage, leads = 1000 * (count + 1), rank.number % 2 == 0
            rank.define("comm_join", 4 + thread, lineage, 2 + thread, 1, WORLD if leads else ANY,
                        (71 + thread) * leads, count)
            rank.comm(4 + thread, 40 + lineage, own, other, parent=ANY)
            rank.comm(6 + thread, 60 + lineage, [0, 1, 2, 3], parent=4 + thread)


def test_intercommunicators_made_at_once_are_told_apart():
    run = Run(4)
    join_at_once(run)
    for comm in range(4, 8):
        time, inter = 1000 * comm, comm < 6
        run.ranks[1].calls.send(time, time + 100, 1 if inter else 3, size=comm, comm=comm)
        run.ranks[3].calls.recv(time - comm, time + 200, 1, size=comm, comm=comm)
    run.finalize(10000)
    trace = merged(run)
    checks.audit(trace.anchor)
    assert messages(trace) == {comm: comm for comm in range(4, 8)}


def test_processes_that_share_the_merge_amend_alike(mpi, tmp_path):
    run = Run(4)
    join_at_once(run)
    abandon(run.ranks[3], 2000, ANY)
    run.ranks[0].calls.send(1500, 1600, 3)
    run.finalize(share_a_channel(run, 1, range(100), receiver=2))
    folder = run.write()
    merge(folder, "-o", "serial")
    mpi.run(2, product.PREFIX / "bin/mpitrace-merge", "--parallel", folder)
    assert files(tmp_path / "serial") == files(folder)
