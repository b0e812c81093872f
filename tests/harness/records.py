"""A trace's records as python3-otf2 reads them, and what a test program says that it sent."""
from collections import defaultdict

import otf2

from harness import checks


def program(mpi, name, *flags):
    return mpi.compile(f"tests/tracer/programs/{name}", *flags)


def read(anchor):
    """Returns the definitions, and (rank, innermost call, record) for each event in the run."""
    events, stacks = [], defaultdict(list)
    with otf2.reader.open(str(anchor)) as trace:
        ranks = {group: rank for rank, group in enumerate(trace.definitions.location_groups)}
        for location, event in trace.events:
            if hasattr(event, "region") and event.region.name == "(run)":
                continue
            stack = stacks[location]
            if isinstance(event, otf2.events.Enter):
                stack.append(event.region.name)
            events.append((ranks[location.group], stack[-1] if stack else None, event))
            if isinstance(event, otf2.events.Leave):
                stack.pop()
        return trace.definitions, events


def kind(event):
    return type(event).__name__


def attribute(event, name):
    return next((value for key, value in (event.attributes or {}).items() if key.name == name),
                None)


def announced_matrix(output):
    """Totals a program's lines `sent FROM TO MESSAGES BYTES`."""
    cells = defaultdict(lambda: (0, 0))
    for line in output.splitlines():
        if line.startswith("sent "):
            source, target, messages, size = map(int, line.split()[1:])
            cells[source, target] = (cells[source, target][0] + messages,
                                     cells[source, target][1] + size)
    return dict(cells)


def audit_against_program(run):
    """Requires a faultless trace whose matrix is the program's own. Returns the audit's totals."""
    totals = checks.audit(run.anchor)
    assert checks.matrix(totals) == announced_matrix(run.stdout)
    return totals


def said(run):
    """The tracer's lines on standard error."""
    return [line for line in run.stderr.splitlines() if line.startswith("mpitrace: ")]
