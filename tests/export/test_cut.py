"""The OTF2 cut is valid wherever it cuts, and holds what lies inside it."""
import json
import random
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from harness import checks, product, records
from harness.synthetic import SELF, WORLD, Trace
from export.readers import Paraver, export


def cut(trace, *options, name="cut", partial=False):
    """Returns the audit's totals, which the report must share."""
    export("vampir", trace, name, *options)
    totals = checks.audit(Path(name, "trace.otf2"), partial)
    assert checks.matrix(product.report(name)) == checks.matrix(totals)
    return totals


def events(anchor):
    return product.run("otf2-print", anchor).stdout


def test_a_cut_of_everything_is_a_copy(small):
    export("vampir", small, "copy.otf2")
    assert events("copy.otf2") == events(small)


def test_calls_at_the_edges_are_shortened(small):
    window = ["--from", "3.5", "--to", "7.5"]
    totals = cut(small, *window)
    assert checks.matrix(totals) == {(0, 1): (1, 100)}
    report = product.report("cut")
    assert {row["name"]: (row["calls"], row["seconds"]) for row in report["functions"]} == {
        "MPI_Send": (1, 0.5), "MPI_Recv": (2, 2), "MPI_Test": (50, 0.5), "MPI_Wait": (1, 0.5),
        "MPI_Bcast": (3, 1.5)}
    assert report["run"]["seconds"] == 4
    assert [site["line"] for site in report["sites"] if site["function"] == "MPI_Send"] == [41]
    assert "a cut (mpitrace-export --from 3.5 --to 7.5)" in json.dumps(report)


def test_ranks_and_roots_are_renumbered(small):
    assert checks.matrix(cut(small, "--ranks", "1-2")) == {(1, 0): (1, 20)}
    assert re.findall(r"BCAST.*Root: (\d+)", events("cut/trace.otf2")) == ["1", "1"]
    assert [rank["host"] for rank in product.report("cut")["ranks"]] == ["b", "a"]
    assert "MPI_COLLECTIVE_END" not in cut(small, "--ranks", "0,1", name="rootless")["records"]


def test_samples_and_readings(profiled):
    totals = cut(profiled, "--from", "1.5", "--to", "3.5", "--ranks", "1")
    assert totals["records"] == {"METRIC": 2, "CALLING_CONTEXT_SAMPLE": 2}
    assert re.findall(r"Unwind Distance: (\d+)", events("cut/trace.otf2")) == ["3", "2"]
    assert export("folded", "cut", "-").stdout == "main;sort 2\n"


def tangle(seed):
    """Requests that complete late and out of order, on few channels and four kinds of communicator.

    Returns the trace, and (sender, receiver, size, time posted, time received) of each message.
    """
    chance, trace, messages, open_requests = random.Random(seed), Trace(4), [], []
    comms = [WORLD, SELF, trace.comm([3, 1, 0]), trace.comm([0, 2], remote=[1, 3])]
    for second in range(1, 100):
        comm = chance.choice(comms)
        members = sum(trace.sides.get(comm, [[chance.randrange(4)]]), [])
        action = chance.random()
        if action < 0.5:
            sender = chance.choice(members)
            receiver = chance.choice(trace.peers(comm, sender))
            message = [sender, receiver, second, second]
            messages.append(message)
            open_requests += [
                (sender, trace[sender].isend(second, second + .1, receiver, second, 0, comm), []),
                (receiver, trace[receiver].irecv(second + .2, second + .3, sender, second, 0, comm),
                 message)]
        elif action < 0.65:
            name = chance.choice(["MPI_Ibarrier", "MPI_Iallreduce", "MPI_Ialltoall"])
            open_requests += [
                (rank, trace[rank].icollective(name, second, second + .1, comm=comm), [])
                for rank in members]
        elif action < 0.8:
            root = chance.choice(members)
            for rank in members:
                trace[rank].collective("MPI_Bcast", second + rank / 20, second + .3, root, comm)
        chance.shuffle(open_requests)
        for turn in range(len(open_requests) if second == 99 else min(2, len(open_requests) // 8)):
            rank, request, message = open_requests.pop()
            message.append(second + .4 + turn / 100)
            trace[rank].wait(message[-1], message[-1] + .005, request)
    return trace.write(), messages


@pytest.mark.parametrize("seed", range(8))
def test_any_cut_keeps_exactly_the_messages_inside(seed):
    anchor, messages = tangle(seed)
    chance = random.Random(seed)
    begin, end = chance.randrange(40) + .12, chance.randrange(60, 99) + .12
    ranks = sorted(chance.sample(range(4), 4 - seed % 3))
    totals = cut(anchor, "--from", begin, "--to", end, "--ranks", ",".join(map(str, ranks)))
    expected = "".join(f"sent {ranks.index(sender)} {ranks.index(receiver)} 1 {size}\n"
                       for sender, receiver, size, posted, received in messages
                       if {sender, receiver} <= set(ranks) and begin < posted and received < end)
    assert checks.matrix(totals) == records.announced_matrix(expected) != {}


def middle_of(trace):
    """A window from the first to the last third of the events."""
    printed = product.run("otf2-print", "-A", trace).stdout
    rate, origin = map(int, re.search(r"Seconds: (\d+), Global Offset: (\d+)", printed).groups())
    times = re.findall(r"^(?:ENTER|LEAVE) +\d+ +(\d+)", printed, re.MULTILINE)
    begin, end = ((int(times[len(times) * third // 3]) - origin) / rate for third in (1, 2))
    return ["--from", begin, "--to", end]


def test_real_runs(real_run):
    anchor, ranks = real_run
    assert cut(anchor, name="whole") == checks.audit(anchor)
    assert cut(anchor, "--ranks", f"1-{ranks - 1}", name="fewer")["ranks"] == ranks - 1
    window = middle_of(anchor)
    cut(anchor, *window)
    assert checks.calls(product.report("cut")) == checks.calls(product.report(anchor, *window))


def test_a_request_that_another_thread_completes():
    trace = Trace(2)
    request = trace[0].irecv(1, 2, source=1, size=5)
    trace[0].call("MPI_Comm_rank", 8, 9)
    trace.thread(0).wait(4, 7, request)
    trace.thread(1).send(5, 6, to=0, size=5)
    totals = cut(trace.write(), "--from", "3")
    assert checks.matrix(totals) == {(1, 0): (1, 5)} and totals["records"]["MPI_IRECV"] == 1
    export("paraver", "cut", "run")
    assert [(message[2:4], message[8:10]) for message in Paraver("run.prv").messages] == [
        ([2, 2], [1, 2])]


def test_one_sided_and_files():
    trace = Trace(3)
    window, file = trace.window(trace.comm([2, 0, 1])), trace.file("data")
    trace[2].call("MPI_File_open", 0, 1, (), [("IoCreateHandle", file, 2, 0, 0)])
    for second, target in ((2, 2), (4, 2), (6, 1), (8, 2)):
        trace[2].call("MPI_Put", second, second + .2, [("RmaPut", window, target, second, 1)])
        trace[2].io("MPI_File_write", second + .3, second + .4, "data", second)
        trace[2].call("MPI_Win_flush", second + 1, second + 1.2, (),
                      [("RmaOpCompleteNonBlocking", window, 1)])
    totals = cut(trace.write(), "--from", "2.5", "--to", "8.5", "--ranks", "1,2")
    assert re.findall(r"RMA_PUT.*Remote: (\d+).*Bytes: (\d+)", events("cut/trace.otf2")) == [
        ("1", "4")]
    assert [totals["records"][kind] for kind in (
        "RMA_OP_COMPLETE_NON_BLOCKING", "IO_CREATE_HANDLE", "IO_OPERATION_COMPLETE")] == [1, 1, 3]


def test_a_deadlock_survives_the_cut():
    trace = Trace(3)
    trace.property("complete", "false")
    for rank, source in enumerate((1, 2, 1)):
        trace.property("end", "killed", rank)
        trace[rank].init(0, 1)
        trace[rank].call("MPI_Recv", 2, 9, unfinished=1, comm=WORLD, source=source, tag=0)
    cut(trace.write(), "--from", "5", "--ranks", "1,2", partial=True)
    assert sorted(product.report("cut")["deadlock"]) == [0, 1]


def faults(anchor):
    return json.loads(product.run(sys.executable, product.TOOLS / "otf2-audit", "--json", anchor,
                                  status=None).stdout)["faults"]


@pytest.mark.parametrize("name", ["sstmacro-10rank", "tracer-stencil4d-32", "pipit-pingpong-papi",
                                  "sst-ember", "fastotf2-mi300-nompi"])
def test_other_tools_traces(name):
    anchor = next(product.shared_trace(name).rglob("*.otf2"))
    original = product.report(anchor)
    export("vampir", anchor, "whole")
    copy = product.report("whole")
    assert (copy["functions"], copy["matrix"]) == (original["functions"], original["matrix"])
    ranks = len(original["ranks"])
    export("vampir", anchor, "cut", *middle_of(anchor), "--ranks", f"{ranks // 3}-{ranks - 1}")
    product.run("otf2-print", "-Werror", "--silent", "cut/trace.otf2")
    assert faults("cut/trace.otf2").keys() <= faults(anchor).keys()
    assert len(product.report("cut")["ranks"]) == ranks - ranks // 3


def test_a_compressed_cut_is_a_tar_file(small):
    export("vampir", small, "cut.tar.gz", "--ranks", "0,1")
    assert sorted(path.name for path in Path().iterdir()) == ["cut.tar.gz", "small"]
    with tarfile.open("cut.tar.gz", "r:gz") as archive:
        assert "cut/trace/1.evt" in archive.getnames()
    product.run("tar", "xzf", "cut.tar.gz")
    assert checks.matrix(checks.audit("cut/trace.otf2")) == {(0, 1): (1, 100)}


@pytest.mark.only_once
@pytest.mark.skipif(not shutil.which("vite"), reason="needs ViTE")
def test_vite_draws_every_message():
    trace = Trace(4)
    comm = trace.comm([3, 2, 1])
    sent = [(1, 2, WORLD), (3, 1, WORLD), (3, 2, comm), (2, 1, comm), (0, 1, WORLD), (1, 3, WORLD)]
    for second, (sender, receiver, on) in enumerate(sent):
        trace[sender].send(second, second + .2, receiver, comm=on)
        trace[receiver].recv(second + .3, second + .5, sender, comm=on)
    totals = cut(trace.write(), "--world-peers", "--ranks", "1-3", "--from", "0.25", "--to", "5.25")
    assert checks.matrix(totals) == {(2, 0): (1, 8), (2, 1): (1, 8), (1, 0): (1, 8)}
    product.run("vite", "cut/trace.otf2", "-e", "cut.svg", env={"QT_QPA_PLATFORM": "offscreen"})
    assert Path("cut.svg").read_text().count("<polygon") == 3
