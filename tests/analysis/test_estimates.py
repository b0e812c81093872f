"""A trace with totalled stretches gives exact tables, and estimates that are marked as such."""
import csv
import functools
import io

import pytest
from pytest import approx

from analysis import lockstep
from analysis.figures import column, pick
from harness import product, profiles
from harness.bounded import add_row, add_stretch, allow_totals, bounded, grid
from harness.synthetic import Trace

S = 10 ** 9
EXACT = {"functions": ("name", "calls", "seconds", "bytes", "most_seconds"),
         "lines": ("function", "line", "calls", "seconds", "bytes"),
         "segments": ("from_line", "to_line", "visits", "seconds"),
         "ranks": ("rank", "calls", "compute_seconds", "mpi_seconds", "unrecorded_seconds"),
         "matrix": ("from", "to", "messages", "bytes"), "sizes": ("min_bytes", "messages", "bytes"),
         "collectives": ("function", "calls", "bytes_sent", "bytes_received"),
         "call_tree": ("function", "seconds", "mpi_seconds")}


@functools.cache
def simulated(name, steps=600):
    return lockstep.simulate(getattr(lockstep, name), steps)


def both(trace, spans=None):
    return trace.write("full"), bounded(trace, spans or grid(trace, 0.2, 10)).write("bounded")


def prose(*arguments):
    return " ".join(profiles.text(*arguments).split())


def total(rows, key):
    return sum(column(rows, key))


@pytest.mark.parametrize("name", ["healthy", "load_imbalance", "moving_imbalance", "serialization",
                                  "transfer", "tiny_messages", "late_receiver"])
def test_the_same_run_with_and_without_a_budget(name):
    full, kept = map(product.report, both(simulated(name)))
    assert (full["run"]["detail_share"], kept["run"]["detail_share"]) == (1, approx(0.2, abs=0.03))
    for section, keys in EXACT.items():
        assert pick(kept[section], *keys) == pick(full[section], *keys), section
    for key in "parallel", "load_balance", "communication":
        assert kept["efficiency"][key] == full["efficiency"][key]
    for key in "serialization", "transfer":
        assert kept["efficiency"][key] == approx(full["efficiency"][key], abs=0.02)
    assert column(full["findings"], "kind")[:1] == [name] * (name != "healthy")
    assert pick(kept["findings"], "kind", "line") == pick(full["findings"], "kind", "line")
    slight = 0.03 * full["run"]["seconds"]
    for key in "wait_seconds", "delay_cost_seconds":
        assert column(kept["ranks"], key) == approx(column(full["ranks"], key), abs=2 * slight)
    assert total(kept["waits"], "count") == approx(total(full["waits"], "count"), rel=0.1)
    assert kept["critical_path"]["seconds"] == approx(full["run"]["seconds"])
    assert column(kept["over_time"], "parallel") == approx(column(full["over_time"], "parallel"),
                                                           abs=0.03)
    assert kept["warnings"] == []
