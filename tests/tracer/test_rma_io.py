"""One-sided communication and MPI-IO."""
from collections import Counter

import otf2
import pytest

from harness import checks, records


def of_rank_0(anchor, prefix):
    return [(call, event) for rank, call, event in records.read(anchor)[1]
            if rank == 0 and records.kind(event).startswith(prefix)]


def test_one_sided_accesses_and_their_synchronisation(mpi):
    run = mpi.trace(2, records.program(mpi, "rma_io.c"), "one_sided")
    checks.audit(run.anchor)
    events = of_rank_0(run.anchor, "Rma")
    assert {event.win.name for _, event in events if hasattr(event, "win")} == {"the window"}
    assert [(call, e.remote, e.bytes) for call, e in events if hasattr(e, "bytes")] == [
        ("MPI_Put", 1, 4), ("MPI_Get", 1, 8), ("MPI_Rput", 1, 16), ("MPI_Rget", 1, 20)]
    assert [(e.bytes_sent, e.bytes_received) for _, e in events
            if records.kind(e) == "RmaAtomic"] == [(12, 0), (12, 0), (4, 4), (8, 4), (0, 24)]
    kinds = Counter(records.kind(event) for _, event in events)
    assert [kinds[kind] for kind in ("RmaWinCreate", "RmaWinDestroy", "RmaCollectiveEnd",
                                     "RmaGroupSync", "RmaRequestLock", "RmaReleaseLock",
                                     "RmaSync")] == [1, 1, 4, 8, 2, 2, 1]
    begun = {e.matching_id for _, e in events if hasattr(e, "remote") and hasattr(e, "matching_id")}
    assert begun == {e.matching_id for _, e in events if "OpComplete" in records.kind(e)}


@pytest.mark.parametrize("component", ["default", "romio"])
def test_file_operations_without_the_mpis_inner_calls(mpi, component):
    if component == "romio" and mpi.name != "openmpi":
        pytest.skip("ROMIO is the default")
    run = mpi.trace(2, records.program(mpi, "rma_io.c"), "files",
                    env={"OMPI_MCA_io": "^ompio"} if component == "romio" else {})
    totals = checks.audit(run.anchor)
    assert {name for name in checks.calls(totals) if not name.startswith("MPI_File_")} == {
        "MPI_Init", "MPI_Comm_rank", "MPI_Comm_size", "MPI_Wait", "MPI_Barrier", "MPI_Finalize"}
    assert checks.calls(totals)["MPI_Barrier"] == checks.calls(totals)["MPI_Comm_size"] == 2
    events = of_rank_0(run.anchor, "Io")
    assert [(call, e.bytes_result) for call, e in events if hasattr(e, "bytes_result")] == [
        ("MPI_File_write_at_all", 400), ("MPI_File_write", 40), ("MPI_Wait", 80),
        ("MPI_File_sync", 0), ("MPI_File_read_at_all_end", 120), ("MPI_File_read_at", 40)]
    mode, flag = otf2.IoOperationMode, otf2.IoOperationFlag
    collective, nonblocking = flag.COLLECTIVE.value, flag.NON_BLOCKING.value
    assert [(call, e.mode, e.operation_flags.value) for call, e in events
            if records.kind(e) == "IoOperationBegin"] == [
        ("MPI_File_write_at_all", mode.WRITE, collective), ("MPI_File_write", mode.WRITE, 0),
        ("MPI_File_iwrite_at", mode.WRITE, nonblocking), ("MPI_File_sync", mode.FLUSH, collective),
        ("MPI_File_read_at_all_begin", mode.READ, collective | nonblocking),
        ("MPI_File_read_at", mode.READ, 0)]
    assert {e.handle.file.name for _, e in events if hasattr(e, "handle")} == {"data.bin"}
    assert [records.kind(e) for _, e in events if "Operation" not in records.kind(e)] == [
        "IoCreateHandle", "IoSeek", "IoDestroyHandle", "IoDeleteFile"]


def test_transfers_have_their_offsets_in_bytes(mpi):
    run = mpi.trace(2, records.program(mpi, "rma_io.c"), "offsets")
    expected = [int(line.removeprefix("offset ")) for line in run.stdout.splitlines()]
    begun = [event for _, event in of_rank_0(run.anchor, "IoOperationBegin")]
    assert [records.attribute(event, "Offset") for event in begun] == [
        None if offset < 0 else offset for offset in expected]
    assert [key.type for key in begun[0].attributes] == [otf2.Type.UINT64]


def test_open_mpi_is_not_made_to_search_a_long_view_for_every_transfer(mpi):
    """Each query goes through all the blocks before its own."""
    run = mpi.trace(1, records.program(mpi, "rma_io.c"), "many_blocks")
    offsets = [records.attribute(event, "Offset")
               for _, event in of_rank_0(run.anchor, "IoOperationBegin")]
    known = [block for block, offset in enumerate(offsets) if offset is not None]
    assert all(offsets[block] == 8 * block for block in known)
    assert known[:1000] == list(range(1000)) and known[-1] > 19000
    assert sum(known) < 1200 * 20000 if mpi.name == "openmpi" else len(known) == 20000
