"""The flat profile, the call graph and the hot lines, on traces with exact times."""
import os
import re
from pathlib import Path

import pytest
from pytest import approx

from harness.profiles import Trace, findings, pick, section, text

SOLVE = "main@app.c:5 > solve@app.c:20"


def solver():
    """Rank 0 has three seconds of force(), and rank 1 has one and then waits."""
    trace = Trace(2, end=5)
    for thread, busy in zip(trace.threads, (3, 1)):
        trace.sample(thread, 1, 1.5, "main@app.c:4 > setup@app.c:40")
        trace.sample(thread, 1.5, 2, f"{SOLVE} > force@app.c:30")
        trace.sample(thread, 2, 1.5 + busy, f"{SOLVE} > force@app.c:31")
        thread.collective("MPI_Barrier", 1.5 + busy, 5, site="solve@app.c:21")
        trace.sample(thread, 1.5 + busy, 5,
                     "main@app.c:5 > solve@app.c:21 > PMPI_Barrier@mpi.c:1 > spin@mpi.c:2")
    return trace.write()


def test_the_flat_profile_keeps_mpi_apart():
    rows = section(solver(), "hotspots")
    assert [pick(row, "function", "self_seconds", "total_seconds", "mpi_seconds")
            for row in rows] == [("force", 4, 4, 0), ("setup", 1, 1, 0), ("main", 0, 5, 3),
                                 ("solve", 0, 4, 3)]
    assert pick(rows[0], "share", "samples", "least_seconds", "most_seconds", "most_rank",
                "load_balance") == approx((0.8, 400, 1, 3, 0, 2 / 3))
    assert pick(rows[2], "most_rank", "load_balance") == (None, None)


def test_a_window_counts_only_its_samples():
    rows = section(solver(), "hotspots", "--from", 2.25, "--to", 3, key="function")
    assert pick(rows["force"], "self_seconds", "least_seconds") == (1, 0.25)
    assert "setup" not in rows and rows["solve"]["mpi_seconds"] == 0.5


def test_each_rank_has_its_share():
    rows = section(solver(), "hotspot_ranks", key=("function", "rank"))
    assert [pick(rows["force", rank], "self_seconds", "total_seconds") for rank in (0, 1)] == [
        (3, 3), (1, 1)]
    assert rows["main", 1]["total_seconds"] == 1.5


def test_the_call_graph_has_callers_and_callees():
    trace = solver()
    assert {tuple(row.values()) for row in section(trace, "call_graph")} == {
        ("main", "solve", 0, 4, 3), ("solve", "force", 4, 4, 0), ("main", "setup", 1, 1, 0)}
    blocks = [" ".join(block.split())
              for block in text("--section", "call_graph", trace).split("\n\n")]
    assert blocks[1] == "4.00 s 3.00 s from main 80% 4.00 s 3.00 s solve 4.00 s 4.00 s calls force"


def test_recursion_counts_once():
    trace = Trace(1, end=3)
    trace.sample(trace[0], 1, 2, "main@a.c:1" + " > odd@a.c:2 > even@a.c:3" * 3)
    trace.sample(trace[0], 2, 3, "main@a.c:1" + " > odd@a.c:2" * 4)
    anchor = trace.write()
    assert {row["function"]: pick(row, "self_seconds", "total_seconds")
            for row in section(anchor, "hotspots")} == {
                "main": (0, 2), "odd": (1, 2), "even": (1, 1)}
    assert {pick(row, "caller", "callee"): row["total_seconds"]
            for row in section(anchor, "call_graph")} == {
                ("main", "odd"): 2, ("odd", "even"): 1, ("even", "odd"): 1, ("odd", "odd"): 1}


def test_a_worker_computes_while_its_rank_is_in_mpi():
    trace = Trace(1, end=2)
    trace[0].collective("MPI_Barrier", 1, 2)
    trace.sample(trace.thread(0), 1, 2, "work@a.c:1")
    assert section(trace.write(), "hotspots")[0]["self_seconds"] == 1


def test_imbalance_names_the_function():
    assert "Of the extra time, 2.00 s a rank is in force, called from solve." in findings(solver())[
        "load_imbalance"]["text"]


def uneven(extra_stacks):
    """Both ranks have two seconds in common(), and rank 0 two more in the stacks."""
    trace = Trace(2, end=5)
    for thread, done in zip(trace.threads, (5, 3)):
        trace.sample(thread, 1, 3, "main@a.c:1 > common@a.c:2 > sin@m.c:1")
        thread.collective("MPI_Barrier", done, 5)
    for index, stack in enumerate(extra_stacks):
        part = 2 / len(extra_stacks)
        trace.sample(trace[0], 3 + index * part, 3 + (index + 1) * part, f"main@a.c:1 > {stack}")
    return findings(trace.write())["load_imbalance"]["text"]


@pytest.mark.parametrize("stacks, blamed", [
    (["refine@a.c:3 > sin@m.c:1"], "sin, called from refine."),
    ([f"refine@a.c:3 > part{index}@a.c:4" for index in range(5)], "refine, called from main."),
    ([], None)])
def test_the_culprit_is_what_differs_and_not_what_is_hottest(stacks, blamed):
    assert re.findall(r"is in (.*?\.)", uneven(stacks)) == ([blamed] if blamed else [])


def write_source(path="app.c", lines=45):
    Path(path).write_text("".join(f"\tline({number});\r\n" for number in range(1, lines + 1)))


def test_hot_lines_are_annotated_source():
    write_source()
    trace = solver()
    assert [pick(row, "function", "line", "self_seconds", "source", "source_state")
            for row in section(trace, "hot_lines")] == [
                ("force", 31, 3, "\tline(31);", "found"), ("force", 30, 1, "\tline(30);", "found"),
                ("setup", 40, 1, "\tline(40);", "found")]
    listing = [" ".join(line.split()) for line in text("--section", "hot_lines", trace).split("\n")]
    start = listing.index("27 line(27);")
    assert listing[start + 2:start + 10] == [
        "29 line(29);", "30 1.00 s 20% line(30);", "31 3.00 s 60% line(31);", "32 line(32);",
        "33 line(33);", "34 line(34);", "...", "37 line(37);"]
    assert re.search(r"app.c:31 +3.00 s +60% +line\(31\);", text(trace))


def test_a_missing_or_shortened_source_is_said_to_be():
    trace = solver()
    assert pick(section(trace, "hot_lines")[0], "source", "source_state") == (None, "missing")
    assert "cannot be read here" in text("--section", "hot_lines", trace)
    write_source(lines=35)
    assert section(trace, "hot_lines")[0]["source_state"] == "changed"
    assert "has changed since the run" in text("--section", "hot_lines", trace)
    assert "line(31)" not in text(trace)


def one_line_of(path):
    trace = Trace(1, end=2)
    trace.sample(trace[0], 1, 2, f"f@{path}:1")
    return trace.write()


def test_source_from_another_machine_is_found_in_the_current_folder():
    Path("src").mkdir()
    write_source("src/app.F90")
    assert section(one_line_of("/cluster/home/src/app.F90"), "hot_lines")[0]["source"]


@pytest.mark.parametrize("name, make", [("notes.txt", write_source), ("pipe.c", os.mkfifo),
                                        ("folder.c", os.mkdir)])
def test_only_source_files_are_read(name, make):
    make(name)
    assert section(one_line_of(name), "hot_lines")[0]["source_state"] == "missing"


def test_source_stays_text():
    Path("app.c").write_bytes(b"=cmd|\x1b[2J\xff %s%n\n")
    trace = one_line_of("app.c")
    for shown in text(trace), text("--section", "hot_lines", trace):
        assert r"=cmd|\x1b[2J\xff %s%n" in shown and "\x1b" not in shown
    assert ",'=cmd|" in text("--format", "csv", "--section", "hot_lines", trace)
