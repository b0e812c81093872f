"""Past its budget, a trace's events and rows add up to what the program did, by docs/otf2.md."""
from collections import Counter, defaultdict

import otf2
import pytest

from harness import product

pytestmark = pytest.mark.only_once

STEPS, BATCH = 6000, 200
BATCHES = STEPS // BATCH
PREFIX = "mpitrace::totals::"


def read(anchor):
    """For each rank, (kind, record, attributes). A row's kind is that of its parameter."""
    ranks = defaultdict(list)
    with otf2.reader.open(str(anchor)) as trace:
        groups = list(trace.definitions.location_groups)
        for location, event in trace.events:
            kind = type(event).__name__
            if kind.startswith("Parameter"):
                kind = event.parameter.name.removeprefix(PREFIX)
            attributes = {key.name.removeprefix("mpitrace::"): value
                          for key, value in (event.attributes or {}).items()}
            ranks[groups.index(location.group)].append((kind, event, attributes))
    return ranks


def add_events(found, records):
    stack = []
    for kind, event, attributes in records:
        if kind == "Enter":
            stack.append(event.region.name)
            found["visits", stack[-1]] += "totalled" not in attributes
        elif kind == "Leave":
            found["visits", stack.pop()] += attributes.get("calls", 1) - 1
        elif kind in ("MpiSend", "MpiIsend"):
            peer = event.communicator.location(event.receiver) if kind == "MpiIsend" else None
            found.update({("sends", peer and peer.group.name): 1, "sent": event.msg_length,
                          ("size", event.msg_length.bit_length()): 1})
        elif kind == "MpiCollectiveEnd" and stack[-1] == "MPI_Allreduce":
            found["reduced"] += event.size_sent
        elif kind == "RmaPut":
            found["put"] += event.bytes
        elif kind == "IoOperationComplete":
            found["written", event.handle.file.name.rpartition("/")[2]] += event.bytes_result
        elif kind in ("CommCreate", "CommDestroy") and stack[-1].startswith("MPI_Comm"):
            found["comms", kind == "CommDestroy"] += 1
        elif kind == "mpitrace::totalled" and "thread" not in attributes:
            found["visits", attributes["region"].name] += event.value


def add_rows(found, records, rank):
    for kind, event, attributes in records:
        size = attributes.get("bytes", 0)
        if kind in ("calls", "regions", "file_calls", "forks"):
            found["visits", attributes["region"].name] += event.value
        if kind == "peers":
            peer = None if attributes["peer"] == rank else f"MPI Rank {attributes['peer']}"
            found.update({("sends", peer): event.value, "sent": size})
        elif kind == "sizes":
            found["size", attributes["size_class"]] += event.value
        elif kind == "collectives" and attributes["region"].name == "MPI_Allreduce":
            found["reduced"] += size
        elif kind == "one_sided":
            assert (attributes["peer"], attributes["operation"]) == (rank, 0)
            found["put"] += size
        elif kind in ("mpi_io", "file_calls"):
            found["written", attributes["handle"].file.name.rpartition("/")[2]] += size
        elif kind == "handles" and attributes["operation"] == 0:
            found["comms", "freed" in attributes] += event.value


def rows(records, kind):
    return [(event.value, attributes) for name, event, attributes in records if name == kind]


def check_counts(records, rank):
    found, size = Counter(), 100 + 500 * rank
    add_events(found, records)
    add_rows(found, records, rank)
    each_step = "outer inner MPI_Comm_dup MPI_Sendrecv MPI_Put MPI_File_write_at pwrite MPI_Isend"
    parallel, = {key for key in found if "omp parallel" in str(key)}
    expected = {**{("visits", name): STEPS for name in each_step.split()}, parallel: BATCHES,
                ("visits", "MPI_Iprobe"): 3 * STEPS, ("visits", "MPI_Allreduce"): BATCHES,
                ("sends", None): STEPS, ("sends", f"MPI Rank {1 - rank}"): STEPS,
                "sent": (7 + size) * STEPS, ("size", 3): STEPS, ("size", size.bit_length()): STEPS,
                "reduced": 2 * 12 * BATCHES,  # as in Score-P, its bytes count for each receiver
                "put": 16 * STEPS, ("written", f"mpi{rank}"): 40 * STEPS,
                ("written", "posix"): 9 * STEPS,
                ("comms", False): STEPS + 1, ("comms", True): STEPS}
    assert {key: found[key] for key in expected} == expected


def check_times(records):
    def total(kind):
        return sum(attributes.get("duration_ns", 0) for _, attributes in rows(records, kind))
    switches = [record[1:] for record in records if record[0] == "MeasurementOnOff"]
    length = sum(on.time - off.time for (off, _), (on, _) in zip(switches[::2], switches[1::2]))
    mpi = sum(attributes.get("duration_ns", 0) for _, attributes in switches)
    assert all("totalled" in attributes for _, attributes in switches)
    assert total("calls") == pytest.approx(mpi, rel=1e-3) == total("bins")
    assert mpi + total("segments") == pytest.approx(length, rel=0.05)
    regions = {(row["region"].name, row.get("from_region")): row
               for _, row in rows(records, "regions")}
    outer = regions["outer", None]
    inner = regions["inner", outer["region"]]
    assert outer["self_ns"] + inner["duration_ns"] == pytest.approx(outer["duration_ns"], abs=3)
    assert 0 < inner["mpi_ns"] < outer["mpi_ns"] < mpi


def test_events_and_rows_add_up_to_the_program(mpi):
    program = mpi.compile("tests/merge/programs/every_total.c", "-fopenmp",
                          f"-I{product.PREFIX}/include")
    run = mpi.trace(2, program, STEPS, env={"MPITRACE_MAX_SIZE": "256K", "MPITRACE_IO": "on"})
    source = (product.SOURCE / "tests/merge/programs/every_total.c").read_text().splitlines()
    for rank, records in read(run.anchor).items():
        check_counts(records, rank)
        check_times(records)
        assert sum(count for count, _ in rows(records, "calls")) > 4 * STEPS, "most are totalled"
        for _, row in rows(records, "calls") + rows(records, "file_calls"):
            line = row["site"].source_code_location.line_number
            assert f"{row['region'].name}(" in source[line - 1]
        assert ("MPI_Put", "MPI_Win_flush") in {(row["from_region"].name, row["region"].name)
                                                for _, row in rows(records, "segments")}
