"""The formats, the sections and the command line."""
import json
import os
import pty
import random
import re
from pathlib import Path

import pytest
from pytest import approx

from harness import product
from harness.openmp import NO_OPENMP
from harness.synthetic import Trace

DESIGNED_KEYS = {
    "run": "ranks seconds complete",
    "ranks": "rank host compute_seconds mpi_seconds wait_seconds",
    "efficiency": "parallel load_balance communication serialization transfer",
    "functions": "name calls seconds bytes",
    "matrix": "from to messages bytes",
    "sites": "function caller file line calls seconds wait_seconds",
    "waits": "pattern rank seconds",
    "critical_path": "seconds ranks",
    "findings": "kind text seconds ranks",
}
COLLECTIVES = ["MPI_Allreduce", "MPI_Barrier", "MPI_Allgather", "MPI_Alltoall"]
HOSTILE = '=cmd|"a,b"\x1b[31m\n\r\u009b\u202eé'


def busy_trace(ranks, name="solve", folder="synthetic"):
    """Rings of messages of many sizes, collectives and files, with rank 0 the slowest."""
    trace = Trace(ranks, hosts=[f"{name}{rank // 4}" for rank in range(ranks)])
    for rank, thread in enumerate(trace.threads):
        thread.init(0, 1)
        for step in range(6):
            start, size = 1 + step, 4 ** step * (1 + rank % 3)
            send = thread.isend(start + (0.5 if rank == 0 else 0.1), start + 0.5,
                                (rank + 1) % ranks, size, step, site=f"{name}@{name}.c:{10 + step}")
            receive = thread.irecv(start + 0.5, start + 0.5, (rank - 1) % ranks,
                                   4 ** step * (1 + (rank - 1) % ranks % 3), tag=step)
            thread.wait(start + 0.5, start + 0.6, send, receive, site=f"{name}@{name}.c:20")
            thread.io("MPI_File_write", start + 0.6, start + 0.7, f"{name}{step}", 100)
            thread.collective(COLLECTIVES[step % 4], start + (0.9 if rank == 0 else 0.7), start + 1)
        thread.finalize(7, 8)
    trace.property("command", name)
    trace.property("note", name)
    return trace.write(folder)


def section_names(report):
    return re.findall(r"^  (\w+)", report.text("--help").split("sections:")[1], re.MULTILINE)


def test_json_has_the_promised_keys_and_figures(report, stepped):
    result = report.json(stepped([[3, 1]], barrier=1))
    assert (result["schema"], result["last_calls"], result["deadlock"]) == (1, [], [])
    assert (result["run"]["ranks"], result["run"]["seconds"]) == (2, approx(4))
    assert [[row[key] for key in DESIGNED_KEYS["ranks"].split()] for row in result["ranks"]] == [
        [0, "node", approx(3), approx(1), 0], [1, "node", approx(1), approx(3), approx(2)]]
    assert result["efficiency"] == approx({
        "parallel": 0.5, "load_balance": 2 / 3, "transfer": 0.75,
        "communication": 0.75, "serialization": 1, **NO_OPENMP})
    result = report.json(busy_trace(2, folder="busy"))
    for name, keys in DESIGNED_KEYS.items():
        row = result[name][0] if isinstance(result[name], list) else result[name]
        assert set(keys.split()) <= set(row), name


def test_what_a_trace_cannot_give_is_null(report):
    trace = Trace(2)
    trace[0].init(0, 1)
    trace[0].finalize(1, 2)
    anchor = trace.write()
    result = report.json(anchor)
    assert set(result["efficiency"].values()) == {None}
    assert [row["mpi_seconds"] for row in result["ranks"]] == [0, None]
    assert result["run"]["tracer_share"] is None
    assert report.csv(anchor, "efficiency")[0]["parallel"] == ""
    assert "healthy" not in report.text(anchor)


def test_a_trace_without_mpi_is_not_called_healthy(report):
    trace = product.shared_trace("fastotf2-mi300-nompi")
    assert "healthy" not in report.text(trace) and "holds no MPI" in report.text(trace)
    assert {row["wait_seconds"] for row in report.json(trace)["ranks"]} == {None}


def as_csv_cell(value):
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def test_each_section_alone_equals_its_part_of_the_whole_in_json_and_csv(report):
    anchor = busy_trace(5)
    whole = report.json(anchor)
    assert set(section_names(report)) - set(whole) == {
        "messages", "calls", "steps", "hotspot_ranks", "parallel_region_ranks"}
    for name in set(whole) - {"schema"}:
        assert report.json(anchor, "--section", name) == {"schema": 1, name: whole[name]}
        rows = whole[name]["ranks"] if name == "critical_path" else whole[name]
        rows = rows if isinstance(rows, list) else [rows]
        for row, cells in zip(rows, report.csv(anchor, name), strict=True):
            values = row.values() if isinstance(row, dict) else [row]
            for value, cell in zip(values, cells.values(), strict=True):
                assert (float(cell) == approx(value, abs=1e-9) if isinstance(value, float)
                        else cell == as_csv_cell(value)), name


def test_the_manual_names_every_section_and_key(report):
    manual = (product.SOURCE / "docs").glob("*.md")
    words = set(re.findall(r"\w+", " ".join(
        " ".join(re.findall(r"`[^`\n]+`", page.read_text())) for page in manual)))
    anchor = busy_trace(2)
    for name in section_names(report):
        keys = report.text("--format", "csv", "--section", name, anchor).split()[0].split(",")
        assert {name, *keys} <= words, name


@pytest.mark.parametrize("ranks", [1, 8, 9, 150])
def test_the_default_text_fits_two_screens(report, ranks):
    lines = report.text(busy_trace(ranks, name="long_name_" * 9)).splitlines()
    assert len(lines) <= 110
    assert [line for line in lines if len(line) > 100 and "long_name_" * 9 not in line] == []
    assert [line for line in lines if line != line.rstrip()] == []


def test_the_heat_map_shows_who_sends_to_whom(report):
    trace = Trace(3)
    for source, target, size in [(0, 1, 4096), (1, 2, 1024), (2, 0, 1)]:
        trace[source].send(source, source, target, size)
        trace[target].recv(source, source + 0.5, source, size)
    text = report.text("--section", "matrix", trace.write(), env={"LC_ALL": "C"})
    assert re.findall(r"^ +\d (.{6})$", text, re.MULTILINE) == [" .## .", " . .++", ":: . ."]


@pytest.mark.parametrize("options, bin_size", [((), 16), (("--section", "matrix"), 4)])
def test_the_heat_map_is_darkest_at_the_heaviest_pair(report, options, bin_size):
    """The cells of the ring hold more bytes than the heavy pair's, which has nothing else."""
    trace = Trace(128)
    ring = [(rank, (rank + step) % 128, 1000) for rank in range(128) for step in (-2, -1, 1, 2)]
    for number, (source, target, size) in enumerate([*ring, (37, 100, 5000)]):
        trace[source].send(number, number, target, size)
        trace[target].recv(number, number + 0.5, source, size)
    text = report.text(*options, trace.write(), env={"LC_ALL": "C"})
    rows = re.findall(r"^ +\d+-\d+ ((?: \.|##|\+\+|--|::)+)$", text, re.MULTILINE)
    assert [(row, cell.start() // 2) for row, cells in enumerate(rows)
            for cell in re.finditer("##", cells)] == [(37 // bin_size, 100 // bin_size)]
    assert f"the heaviest of its {bin_size} by {bin_size} pairs" in text
    assert re.search(r"^Heaviest pairs.*\n  37 to 100 ", text, re.MULTILINE)


def test_the_text_never_shortens_a_host(report):
    hosts = [f"{'compute-' * 5}{rack}-{'node.example.org' * 2}" for rack in "ab"]
    anchor = Trace(2, hosts)
    for thread in anchor.threads:
        thread.collective("MPI_Barrier", 0, 1)
    anchor = anchor.write()
    for section in "hosts", "ranks":
        assert set(hosts) <= set(report.text("--section", section, anchor).split())


def test_one_sided_traffic_has_a_matrix_of_its_own(report):
    trace = Trace(3)
    window = trace.window()
    trace[0].call("MPI_Put", 1, 2, [("RmaPut", window, 2, 64, 1)])
    trace[0].call("MPI_Get", 3, 4, [("RmaGet", window, 2, 16, 2)])
    anchor = trace.write()
    result = report.json(anchor)
    assert (result["matrix"], result["one_sided"]) == ([], [{
        "origin": 0, "target": 2, "puts": 1, "gets": 1, "atomics": 0, "bytes_sent": 64,
        "bytes_received": 16}])
    assert "0 to 2 1 1 0 64 B 16 B" in report.prose(anchor)


def test_messages_are_listed_with_both_ends(report):
    trace = Trace(2)
    trace[1].send(3, 4, to=0, size=16, tag=9, site="a.c:5")
    trace[0].recv(1, 5, source=1, size=16, tag=9, site="b.c:6")
    trace[1].send(6, 7, to=0, size=1)
    received, lost = report.csv(trace.write(), "messages")
    assert received == {
        "from": "1", "to": "0", "tag": "9", "communicator": "MPI_COMM_WORLD", "bytes": "16",
        "sent": "3.000000000", "received": "5.000000000", "wait_seconds": "2.000000000",
        "send_function": "MPI_Send", "send_file": "a.c", "send_line": "5",
        "receive_function": "MPI_Recv", "receive_file": "b.c", "receive_line": "6"}
    assert (lost["bytes"], lost["received"], lost["receive_function"]) == ("1", "", "")


def test_sites_on_one_line_are_added_up(report):
    trace = Trace(1)
    trace[0].call("MPI_Wtick", 1, 2, site="main@a.c:1 > f@a.c:9")
    trace[0].call("MPI_Wtick", 3, 5, site="main@a.c:2 > f@a.c:9")
    result = report.json(trace.write())
    assert [(row["line"], row["calls"], row["seconds"]) for row in result["sites"]] == [(9, 2, 3)]
    assert [row["path"] for row in result["paths"]] == [
        "f (a.c:9) < main (a.c:2)", "f (a.c:9) < main (a.c:1)"]


def test_the_trust_in_the_times_and_the_provenance_are_stated(report):
    trace = Trace(1)
    trace[0].init(0, 1)
    trace[0].call("MPI_Wtick", 1, 1)
    trace[0].finalize(2, 3)
    for name, value in {"clock_uncertainty_ns": 2500, "shifted_events": 12, "call_cost_ns": 30,
                        "largest_shift_ns": 700, "command": "./app -n 3", "mpi": "SomeMPI 1.0",
                        "slurm_job": "77.0", "settings": "MPITRACE_SAMPLE=5"}.items():
        trace.property(name, value)
    anchor = trace.write()
    text = report.prose(anchor)
    assert text.startswith("app -n 3: 1 rank on 1 node, 1.00 s, Slurm job 77.0")
    for words in ("SomeMPI 1.0", "uncertainty is 2.50 us", "12 events by up to 700 ns",
                  "tracer's share"):
        assert words in text
    assert report.json(anchor)["provenance"]["settings"] == "MPITRACE_SAMPLE=5"


def test_names_stay_text(report):
    anchor = busy_trace(2, name=HOSTILE)
    for options in ((), ("--section", "all,messages"), ("--format", "json"), ("--compare", anchor)):
        result = report.run(*options, anchor, env={"LC_ALL": "C.UTF-8"})
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", result.stdout)
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", result.stderr)
    assert report.json(anchor)["provenance"]["command"] == HOSTILE
    assert report.csv(anchor, "provenance")[0]["command"] == (
        "'" + r'=cmd|"a,b"\x1b[31m\x0a\x0d\x9b\u202eé')


def test_any_bytes_in_names_give_valid_utf8(report):
    anchor = busy_trace(2, name="X" * 40)
    definitions = anchor.with_suffix(".def")
    chance = random.Random(1)
    definitions.write_bytes(re.sub(b"X{40}", lambda _: b"\xff\xed\xa0\x80\xc0\xaf" + bytes(
        chance.randrange(1, 256) for _ in range(34)), definitions.read_bytes()))
    for options in ((), ("--format", "csv", "--section", "sites"), ("--format", "json")):
        with open("output", "w") as output:
            report.run(*options, anchor, stdout=output)
        assert r"\xff" in Path("output").read_bytes().decode("utf-8")
    assert report.json(anchor)["provenance"]["command"].startswith(r"\xff\xed\xa0\x80\xc0\xaf")


def test_numbers_do_not_depend_on_the_locale(report, stepped):
    Path("comma").write_text('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\n'
                             'END LC_NUMERIC\n')
    product.run("localedef", "-c", "-i", "comma", "./xx_XX", status=None)
    comma = {"LOCPATH": Path.cwd(), "LC_NUMERIC": "xx_XX", "LC_ALL": "", "LANG": "C"}
    if product.run("printf", "%.1f", "1", env=comma).stdout != "1,0":
        pytest.skip("cannot make a locale with a decimal comma")
    anchor = stepped([[1.5, 1]])
    for options in (("--to", "1.25"), ("--format=json",), ("--format=csv", "--section=ranks")):
        assert report.text(*options, anchor, env=comma) == report.text(
            *options, anchor, env={**comma, "LC_NUMERIC": "C"})


@pytest.mark.parametrize("no_colour, coloured", [("", True), ("1", False)])
def test_colour_is_for_terminals_that_want_it(report, stepped, no_colour, coloured):
    anchor = stepped([[2, 1]])
    assert "\x1b" not in report.text(anchor)
    screen, terminal = pty.openpty()
    report.run("--section", "ranks", anchor, stdout=terminal,
               env={"NO_COLOR": no_colour, "TERM": "xterm"})
    assert (b"\x1b[" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("arguments, cause", [
    ("a b", "add --compare"), ("--compare a", "two traces"),
    ("--format xml a", "'xml'"), ("--format csv a", "one section"), ("--section x a", "'x'"),
    ("--section matrix --compare a b", "'matrix'"), ("--from 2 --to 1 a", "later than --from"),
    ("--from 1,5 a", "'1,5'"), ("--threads 0 a", "'0'"), ("--fail-under 0.8 a", "NAME=VALUE"),
    ("--fail-under parallel=80 a", "parallel=80%"), ("--fail-under speed=1 a", "'speed'"),
    ("--fail-under parallel=0,8 a", "NAME=VALUE"), ("--fail-under global=1 a", "--compare"),
    ("--scaling weak a", "--compare"), ("--frobnicate a", "--frobnicate"),
    ("-o x a", "unknown option -o")])
def test_wrong_usage_names_its_cause(report, arguments, cause):
    result = report.run(*arguments.split(), status=2)
    assert result.stdout == "" and cause in result.stderr and result.stderr.count("\n") == 1


def test_names_are_taken_as_people_type_them(report, stepped):
    anchor = stepped([[2, 1]])
    assert report.text("--format=JSON", "--section", "Critical-Path, ranks", anchor) == report.text(
        "--format", "json", "--section", "critical_path", "--section", "ranks", anchor)


@pytest.mark.parametrize("damage", ["missing", "empty folder", "not OTF2", "truncated"])
def test_unusable_input_gets_one_line(report, damage):
    trace = Path("input")
    if damage == "empty folder":
        trace.mkdir()
    elif damage == "not OTF2":
        trace.write_text("hello\n")
    elif damage == "truncated":
        events = busy_trace(2, folder=trace).parent / "trace/1.evt"
        events.write_bytes(events.read_bytes()[:200])
    result = report.run("--format", "json", trace, status=1)
    assert result.stdout == "" and "input" in result.stderr and result.stderr.count("\n") == 1


def test_a_full_disk_is_an_error(report, stepped):
    with open("/dev/full", "w") as full:
        assert "cannot write" in report.run(stepped([[1]]), stdout=full, status=1).stderr


def test_threads_and_teams_print_the_same(mpi, report, in_team):
    options = ("--format", "json", "--section", "all,messages", busy_trace(7))
    alone = report.text("--threads", 1, *options)
    assert len(json.loads(alone)["messages"]) == 7 * 6
    assert report.text("--threads", 3, *options) == alone
    assert in_team(mpi, 3, *options) == alone


def test_a_team_lists_more_messages_than_fit_one_batch(any_mpi, report, in_team):
    trace = Trace(2)
    for i in range(17000):
        trace[1].send(i, i, to=0, size=i)
        trace[0].recv(i, i + 0.5, source=1, size=i)
    options = ("--format", "csv", "--section", "messages", trace.write())
    rows = [line.split(",") for line in in_team(any_mpi, 3, *options).splitlines()[1:]]
    assert [(int(row[4]), float(row[6])) for row in rows] == [(i, i + 0.5) for i in range(17000)]


def test_a_team_knows_how_long_a_receiver_on_another_member_waited(any_mpi, in_team):
    trace = Trace(2)
    trace[1].recv(1, 5, source=0)
    trace[0].send(4, 4, to=1)
    listed = in_team(any_mpi, 2, "--format", "json", "--section", "messages", trace.write())
    assert [message["wait_seconds"] for message in json.loads(listed)["messages"]] == [3]
