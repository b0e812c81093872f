"""The records and groups of OTF2 3.2, and those of a version still to come.

data/otf2-3.2 is probing(), written by that version's library and Python bindings.
"""
import json
import shutil
from pathlib import Path

import _otf2 as otf2
import pytest

from harness import checks, product
from harness.synthetic import UNDEFINED, WORLD, Trace

STORED = Path(__file__).parent / "data/otf2-3.2"
NO_MESSAGE = 2 ** 64 - 1
MAJOR_VERSION = 9  # its place in an anchor
MESSAGES = [(10, 3, 8), (20, 5, 6), (30, 11, 16), (2 ** 33, 18, 19)]  # bytes, sent, received


def probing():
    """Rank 1 receives four messages of one channel. Processes are not numbered like their ranks."""
    trace = Trace(2, hosts=["second", "first"])
    trace.definitions = [
        (*row[:3], otf2.GROUP_TYPE_COMM_LOCATION_GROUPS, *row[4:6], [1, 0])
        if row[:2] == ("Group", 0) else row for row in trace.definitions]
    receiver, sender, helper = trace[0], trace[1], trace.thread(0)
    for size, sent, _ in MESSAGES:
        sender.call("MPI_Send", sent, sent + .5, [("MpiSend", 1, WORLD, 7, size)])

    def call(thread, name, enter, leave, *record):
        thread.call(name, enter, leave, (), [record])

    call(receiver, "MPI_Mprobe", 1, 4, "MpiProbe", 0, WORLD, 7, 1)
    call(receiver, "MPI_Probe", 4.5, 5.5, "MpiProbe", 0, WORLD, 7, NO_MESSAGE)
    call(receiver, "MPI_Recv", 5.75, 6, "MpiRecv", 0, WORLD, 7, 20)
    call(receiver, "MPI_Mrecv", 7, 8, "MpiMrecv", 1, 10)
    # The threads hand messages to each other, under the same id.
    call(helper, "MPI_Improbe", 12, 13, "MpiProbe", 0, WORLD, 7, 1)
    call(receiver, "MPI_Imrecv", 14, 14.5, "MpiImrecvRequest", 1, 1)
    call(receiver, "MPI_Wait", 15, 16, "MpiImrecv", 1, 30)
    call(receiver, "MPI_Mprobe", 17, 18.25, "MpiProbe", 0, WORLD, 7, 1)
    call(helper, "MPI_Mrecv", 18.5, 19, "MpiMrecv", 1, 2 ** 33)
    table = otf2.IdMap_Create(otf2.ID_MAP_SPARSE, 1)
    otf2.IdMap_AddIdPair(table, 300, WORLD)
    helper.definitions.append(("MappingTable", otf2.MAPPING_COMM, table))
    helper.records[1] = (*helper.records[1][:2], (0, 300, 7, 1), {})
    return trace


def messages(trace, *options):
    rows = product.report(trace, "--section", "messages", *options)["messages"]
    assert {(row["from"], row["to"]) for row in rows} == {(0, 1)}
    return sorted((row["bytes"], row["sent"], row["received"]) for row in rows)


def warnings(trace):
    return json.dumps(product.report(trace)["warnings"])


def export(*arguments, **options):
    return product.run(product.tool("export"), "--format", "vampir", *arguments, **options)


def test_matched_probes_fix_the_order_of_matching():
    assert messages(STORED) == MESSAGES
    assert messages(STORED, "--from", 10) == MESSAGES[2:]
    assert "Some" not in warnings(STORED)
    assert product.report(STORED)["ranks"][1]["wait_seconds"] == 2 + 0.5 + 1, "in three probes"


def test_a_group_of_processes_gives_the_ranks():
    report = product.report(STORED)
    assert [rank["host"] for rank in report["ranks"]] == ["first", "second"]
    assert report["efficiency"]["parallel"] is not None


def test_a_cut_keeps_matched_probes_as_nonblocking_receives():
    export(STORED, "-o", "whole")
    assert checks.audit("whole/trace.otf2")["records"]["MPI_IRECV"] == 3
    assert messages("whole") == MESSAGES
    export(STORED, "-o", "late", "--from", 10)
    assert checks.matrix(checks.audit("late/trace.otf2")) == {(0, 1): (2, 30 + 2 ** 33)}
    export(STORED, "-o", "one", "--ranks", 1)
    assert [rank["host"] for rank in product.report("one")["ranks"]] == ["second"]


def replace_once(path, old, new):
    content = path.read_bytes()
    assert content.count(old) == 1
    path.write_bytes(content.replace(old, new))


def test_probes_that_only_the_library_could_read_are_not_skipped_silently():
    anchor = Path(shutil.copytree(STORED, "future")) / "trace.otf2"
    content = bytearray(anchor.read_bytes())
    content[MAJOR_VERSION] = 4
    anchor.write_bytes(content)
    assert "Some records are of a kind that this mpitrace does not know" in warnings(anchor)
    assert "cannot decode" in export(anchor, "-o", "cut", status=1).stderr
    assert not Path("cut").exists()


def test_a_receive_without_its_probe_gets_a_warning():
    folder = Path(shutil.copytree(STORED, "stray"))
    replace_once(folder / "trace/0.evt", bytes([90, 4, 1, 1, 1, 10]), bytes([90, 4, 1, 2, 1, 10]))
    assert "complete without having started" in warnings(folder)


@pytest.mark.parametrize("unknown", ["record", "definition", "group"])
def test_what_we_do_not_know_gets_a_warning(unknown):
    trace = Trace(1)
    trace[0].init(0, 1)
    trace[0].record(2, "ThreadFork", otf2.PARADIGM_OPENMP, 77)
    trace[0].finalize(3, 4)
    trace.define("Callpath", UNDEFINED, 1)
    trace.define("Group", trace.text(""), otf2.GROUP_TYPE_REGIONS, otf2.PARADIGM_MPI,
                 otf2.GROUP_FLAG_NONE, [1])
    anchor = trace.write()
    assert "does not know" not in warnings(anchor)
    file, old, new = {
        "record": ("trace/0.evt", [53, 3, 3, 1, 77], [200, 3, 3, 1, 77]),
        "definition": ("trace.def", [17, 4, 0, 255, 1, 1], [200, 4, 0, 255, 1, 1]),
        "group": ("trace.def", [1, 1, 1, 1, 2, 4, 0], [1, 1, 1, 1, 99, 4, 0])}[unknown]
    replace_once(anchor.parent / file, bytes(old), bytes(new))
    kind = "records" if unknown == "record" else "groups or other definitions"
    assert f"Some {kind} are of a kind that this mpitrace does not know" in warnings(anchor)
    assert "does not know" in export(anchor, "-o", "cut").stderr
