"""File I/O outside MPI, from journals to OTF2."""
import otf2
import pytest

from harness import checks, product
from harness.journals import ANY, Run, varints
from harness.printed import Trace, attributes, merged

NO_PARADIGM, FILE_IO = otf2.Paradigm.NONE.value, otf2.RegionRole.FILE_IO.value
POSIX, FORTRAN = 1, 4
WRITE, CLOSE = 1, 4
BUFFERED, SYNCED = 1, 2
OPERATION = ["ENTER", "IO_OPERATION_BEGIN", "IO_OPERATION_COMPLETE", "LEAVE"]


def start(size=1):
    run = Run(size, version=3)
    for rank in run.init():
        rank.define("region", 0, 0, NO_PARADIGM, FILE_IO, data=b"write")
        rank.define("file", 0, 0, ANY, POSIX, data=b"/data")
        rank.define("file", 1, 0, ANY, FORTRAN, data=b"/data")
    return run


def begin(rank, time, operation=WRITE):
    rank.calls.put("file_call", 0, 0, 0, 1, operation, time=time)


def between_calls(trace):
    """The events of rank 0 after MPI_Init, up to its next MPI call."""
    events = trace.of(0)
    events = events[[event.kind for event in events].index("LEAVE") + 1:]
    return events[:next((i for i, event in enumerate(events) if '"MPI_' in event.text), None)]


def test_an_operation_may_span_blocks_and_ranks_share_its_handle():
    run = start(2)
    for rank in run.ranks:
        begin(rank, 2000)
        rank.calls.flush()
        rank.calls.put("file_return", 1, SYNCED, 4096, 200, time=5000)
    run.finalize(9000)
    trace = merged(run)
    checks.audit(trace.anchor)
    events = between_calls(trace)
    assert [event.kind for event in events] == OPERATION
    assert events[-1].time - events[0].time == 3000 and "Bytes Result: 4096" in events[2].text
    assert attributes(events[-1]) == {"sync": 1, "format_ns": 100}
    assert (len(trace.defined("IO_REGULAR_FILE")), len(trace.defined("IO_HANDLE"))) == (1, 2)


def test_a_total_has_the_records_of_one_operation():
    run = start()
    run.ranks[0].calls.put("file_totals", 0, 0, 0, 2, CLOSE, time=5000,
                           data=varints([BUFFERED, 80, 10 ** 9, 10, 1000, 6000, 2000]))
    run.finalize(9000)
    events = between_calls(merged(run))
    assert [event.kind for event in events] == [*OPERATION[:3], "IO_DESTROY_HANDLE", "LEAVE"]
    assert len({event.time for event in events}) == 1
    assert attributes(events[-1]) == {"buffered": 1, "calls": 10, "duration_ns": 500,
                                      "format_ns": 500, "first_ns": 3000, "last_ns": 1000}


def test_records_that_name_nothing_or_lack_their_partner_are_dropped():
    run = start()
    rank, = run.ranks
    rank.calls.put("file_return", 1, 0, 8, time=1500)
    for time, file, operation in (2000, 0, WRITE), (3000, 77, WRITE), (4000, 1, 99):
        begin(rank, time, operation)
        rank.calls.put("file_return", file, 0, 8, time=time + 1)
    rank.calls.put("file_totals", 0, 0, 0, 1, WRITE, data=varints([0, 8, 0, 1]), time=5000)
    rank.calls.put("file_totals", 0, 0, 0, 77, WRITE, data=varints([1] * 7), time=5000)
    begin(rank, 6000)
    run.finalize(9000)
    assert between_calls(merged(run)) == []


@pytest.mark.parametrize("went_on", [False, True])
def test_only_a_killed_threads_last_record_is_unfinished(went_on):
    run = start()
    rank, = run.ranks
    begin(rank, 2000)
    if went_on:
        rank.calls.barrier(3000, 4000)
    rank.heartbeat(8000)
    events = between_calls(merged(run))
    assert [event.kind for event in events] == ([] if went_on else [*OPERATION[:2], "LEAVE"])
    assert went_on or (attributes(events[-1]), events[-1].time - events[0].time) == (
        {"unfinished": 1}, 6000)


def test_too_many_files_lose_their_numbers_and_keep_their_operations():
    run = start(2)
    for rank in run.ranks:
        for number in range(2, 402):
            rank.define("file", number, 0, ANY, POSIX, data=f"/{rank.number}/out{number}".encode())
            begin(rank, 2000 + 10 * number)
            rank.calls.put("file_return", number + 1, 0, 8, time=2005 + 10 * number)
    run.finalize(9000)
    folder = run.write()
    product.run(product.OFFLINE_BUILD / "tests/merge/small_merge", folder)
    trace = Trace(folder)
    checks.audit(trace.anchor)
    assert ["too many files" in note for note in trace.notes] == [True]
    assert sum('"/#/out#"' in event.text for event in trace.of(1, "IO_OPERATION_COMPLETE")) == 400
