"""A finding about threads names the marked or annotated region that it lies in."""
import contextlib

import pytest

from harness.openmp import Team
from harness.profiles import Trace, findings


def run_with(*names):
    """Four serial seconds are followed by an uneven loop of nine."""
    trace = Trace(1, end=14)
    first = trace[0]

    @contextlib.contextmanager
    def region(name, begin, end):
        if name in names:
            first.enter(begin, name)
        yield
        if name in names:
            first.leave(end, name)

    with region("all", 1, 14), region("step", 1.1, 14):
        with region("output", 1.5, 4.5), region("header", 2.5, 3.5):
            pass
        with region("forces", 5, 14), Team(trace, 0, 2).parallel(5, 14, "solve@a.c:31") as members:
            members[0].end(14)
            members[1].end(6)
    return trace.write()


@pytest.mark.parametrize("names, serial, uneven", [
    (("all", "step", "output", "header", "forces"), "output", "forces"),
    (("all", "step", "header"), "step", "step"),
    (("all", "header"), None, None)])
def test_the_innermost_region_that_holds_most_of_it_is_named(names, serial, uneven):
    found = findings(run_with(*names))
    for kind, name in ("serial_section", serial), ("thread_imbalance", uneven):
        text = found[kind]["text"]
        assert f"in the region {name}." in text if name else "in the region" not in text
