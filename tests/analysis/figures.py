"""Reads figures out of a JSON report, and makes big traces."""
from collections import Counter

from harness import product


def waits(report):
    """{(pattern, rank): seconds}"""
    return {(row["pattern"], row["rank"]): row["seconds"] for row in report["waits"]}


def pattern_totals(report):
    totals = Counter()
    for row in report["waits"]:
        totals[row["pattern"]] += row["seconds"]
    return totals


def column(rows, key):
    return [row[key] for row in rows]


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def generate(folder, ranks, steps, kind="halo"):
    product.run(product.BUILD / "tests/bench/synthetic_trace", folder, ranks, steps, kind)
    return folder
