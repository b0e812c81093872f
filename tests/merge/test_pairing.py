"""Messages whose records alone would be paired wrongly, and intercommunicators made at once."""
import pytest

from harness import checks, product
from harness.journals import ANY, WORLD, Clock, Run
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
