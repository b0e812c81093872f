"""Draws random ranges and sets of ranks, and says what the report gives for each.

The report has no filter of ranks, so those figures are added up from its calls and messages.
"""
import random
import re
from collections import defaultdict

from harness import product

TICKS = 10 ** 9
SECTIONS = "run,efficiency,ranks,functions,lines,regions,matrix,sizes"
COSTS = "calls", "seconds", "wait_seconds", "bytes"
EFFICIENCIES = "parallel", "load_balance", "communication"


def sums(rows, name, keys):
    table = defaultdict(lambda: dict.fromkeys(keys, 0))
    for row in rows:
        for key in keys:
            table[name(row)][key] += row[key] or 0
    return table


def line_name(row):
    return f"{row['function']} {row['via'] or ''} {row['file'] or ''}:{row['line'] or 0}"


def with_shares(functions):
    in_run = [row for name, row in functions.items() if name not in (
        "MPI_Init", "MPI_Init_thread", "MPI_Finalize")]
    whole = sum(row["seconds"] for row in in_run)
    for row in in_run:
        row["share"] = row["seconds"] / (whole or 1)
    return functions


def balance(rows):
    return sums(rows, lambda row: row["rank"],
                ("compute_seconds", "mpi_seconds", "wait_seconds", "unrecorded_seconds"))


def matrix(rows):
    return sums(rows, lambda row: f"{row['from']} to {row['to']}", ("messages", "bytes"))


def of_all_ranks(report):
    keys = "calls", "seconds", "self_seconds", "mpi_seconds", "wait_seconds", *EFFICIENCIES
    return {
        "run": {"": {"seconds": report["run"]["seconds"]}},
        "efficiency": {"": {key: report["efficiency"][key] for key in (*EFFICIENCIES, "hybrid")}},
        "balance": balance(report["ranks"]),
        "functions": with_shares(sums(report["functions"], lambda row: row["name"], COSTS)),
        "lines": sums(report["lines"], line_name, COSTS),
        "regions": sums(report["regions"], lambda row: row["name"], keys),
        "matrix": matrix(report["matrix"]),
        "sizes": sums(report["sizes"], lambda row: row["min_bytes"].bit_length(),
                      ("messages", "bytes"))}


def of_some_ranks(report, ranks):
    rows = [report["ranks"][rank] for rank in ranks]
    figures = {"balance": balance(rows),
               "matrix": matrix(row for row in report["matrix"]
                                if {row["from"], row["to"]} <= ranks)}
    if "calls" in report:
        calls = [call for call in report["calls"] if call["rank"] in ranks]
        messages = [{**message, "messages": 1} for message in report["messages"]
                    if {message["from"], message["to"]} <= ranks]
        figures.update(
            functions=with_shares(sums(calls, lambda call: call["function"], COSTS)),
            lines=sums(calls, line_name, COSTS),
            sizes=sums(messages, lambda row: row["bytes"].bit_length(), ("messages", "bytes")))
    seconds, compute = report["run"]["seconds"], [row["compute_seconds"] for row in rows]
    is_judged = report["run"]["recorded_seconds"] == seconds and report["efficiency"]["parallel"]
    if is_judged and max(compute):
        mean, most = sum(compute) / len(compute), max(compute)
        figures["efficiency"] = {"": dict(zip(EFFICIENCIES,
                                              (mean / seconds, mean / most, most / seconds)))}
    return figures


def extent(trace):
    """The report names it, to the microsecond, when it refuses a window."""
    refusal = product.run(product.tool("report"), "--from", 10 ** 9, trace, status=1).stderr
    first, last = re.search(r"from (\S+) s to (\S+) s", refusal).groups()
    return round(float(first) * TICKS), round(float(last) * TICKS) - 1000


def draw_range(chance, first, last, grain):
    """Of any order of length. Some reach the trace's ends, and all lie on multiples of `grain`."""
    length = max(10, (last - first) * 10 ** chance.uniform(-2.5, 0))
    begin = chance.uniform(first - length / 4, last - 3 * length / 4)
    begin, end = (round(time / grain) * grain for time in (begin, begin + length))
    begin = min(max(begin, first), last - grain)
    return begin, min(max(end, begin + grain), last + 2000)


def cases(trace, seed, count, grain=1, most_calls=3000):
    """The first range is the whole trace. Every other comes again with a filter."""
    chance = random.Random(seed)
    whole = product.report(trace, "--section", SECTIONS)
    ranks, (first, last) = range(whole["run"]["ranks"]), extent(trace)
    for number in range(count):
        span = draw_range(chance, first, last, grain) if number else None
        window = ("--from", f"{span[0]}ns", "--to", f"{span[1]}ns") if span else ()
        report = product.report(trace, "--section", SECTIONS, *window) if span else whole
        yield {"span": span, "ranks": "", "figures": of_all_ranks(report)}
        if number % 2:
            continue
        if sum(row["calls"] for row in report["functions"]) <= most_calls:
            report = {**report, **product.report(trace, "--section", "calls,messages", *window)}
        chosen = chance.sample(ranks, chance.randint(1, max(1, len(ranks) - 1)))
        yield {"span": span, "ranks": " ".join(map(str, chosen)),
               "figures": of_some_ranks(report, set(chosen))}
