"""Turns a synthetic trace into what is left of it past the budget, as docs/otf2.md has that.

    bounded(trace, [(0, 1), (10, 11), (20, 21), (99, 100)]).write("bounded")

A call is kept if it, or the computation before it, overlaps one of those spans of seconds. Only MPI
calls with their messages and blocking collectives are known here.
"""
import copy
from collections import Counter, defaultdict

import _otf2 as otf2

from harness.synthetic import ATTRIBUTES, TICKS, Thread

MORE = {"totalled": "UINT8", "from_region": "REGION", "from_site": "CALLING_CONTEXT",
        "peer": "UINT32", "size_class": "UINT8", "bytes": "UINT64", "received": "UINT64",
        "tiny": "UINT64", "completing_ns": "UINT64", "longest_ns": "UINT64", "mpi_ns": "UINT64",
        "self_ns": "UINT64", "self_mpi_ns": "UINT64", "unrecorded_ns": "UINT64", "in_mpi": "UINT8",
        "cancelled": "UINT8", "freed": "UINT8", "lost": "UINT8", "team_size": "UINT32"}
OFF, ON = otf2.MEASUREMENT_OFF, otf2.MEASUREMENT_ON
BINS = 256


def allow_totals(trace):
    trace.attributes = {**ATTRIBUTES, **MORE}
    return trace


def add_row(thread, time, kind, count, **attributes):
    trace = thread.trace
    parameter = trace.once(("totals", kind), lambda: trace.define(
        "Parameter", trace.text(f"mpitrace::totals::{kind}"), otf2.PARAMETER_TYPE_UINT64))
    thread.record(time, "ParameterUnsignedInt", parameter, count, **attributes)


def add_stretch(thread, begin, end, **attributes):
    thread.record(begin, "MeasurementOnOff", OFF, totalled=1)
    thread.record(end, "MeasurementOnOff", ON, totalled=1, **attributes)


class Call:
    def __init__(self, enter, before):
        self.records, self.enter, self.before = [enter], enter[0], before
        self.place = {"region": enter[2][0], **enter[3]}
        self.operations = []


class Operation:
    """One end of a message, or one rank's part in a collective."""

    def __init__(self, post):
        self.post, self.calls, self.records, self.partners = post, [], [], [self]

    def add(self, call, record):
        self.calls.append(call)
        self.records.append(record)
        call.operations.append(self)
        if len(record[2]) > 1:
            self.kind, self.arguments = record[1:3]

    def is_kept(self):
        return all(call.kept for partner in self.partners for call in partner.calls)


def parse(thread):
    calls, operations, requests = [], [], {}
    for record in thread.records:
        time, kind, arguments, _ = record
        if kind == "Enter":
            calls.append(Call(record, calls[-1] if calls else None))
            continue
        call = calls[-1]
        call.records.append(record)
        if kind == "Leave":
            call.leave = time
        elif kind in ("MpiIsendComplete", "MpiIrecv"):
            requests.pop(arguments[-1]).add(call, record)
        elif kind == "MpiCollectiveEnd":
            operations[-1].add(call, record)
        else:
            operations.append(Operation(call))
            operations[-1].add(call, record)
            if kind in ("MpiIsend", "MpiIrecvRequest"):
                requests[arguments[-1]] = operations[-1]
    return calls, operations


def match(trace, parsed):
    seen, meetings = Counter(), defaultdict(list)
    for thread, (_, operations) in zip(trace.threads, parsed):
        for one in operations:
            if one.kind == "MpiCollectiveEnd":
                key = one.arguments[1],
            else:
                peer, comm, tag = one.arguments[:3]
                one.peer = trace.peers(comm, thread.rank)[peer]
                key = (comm, tag, *(thread.rank, one.peer)[::1 if "end" in one.kind else -1])
            one.partners = meetings[key, seen[thread.rank, key, "end" in one.kind]]
            seen[thread.rank, key, "end" in one.kind] += 1
            one.partners.append(one)


class Rows:
    def __init__(self):
        self.rows, self.longest = defaultdict(Counter), {}

    def add(self, kind, key, **values):
        self.rows[kind, tuple(key.items())].update(values)

    def add_operation(self, one):
        if one.kind == "MpiCollectiveEnd":
            operation, comm, _, size, received = one.arguments
            self.add("collectives", {"region": one.post.place["region"], "comm": comm,
                                     "operation": operation.value},
                     count=1, bytes=size, received=received)
            self.add("calls", one.post.place, bytes=size)
            return
        size = one.arguments[3]
        self.add("calls", one.post.place, bytes=size, tiny=int(size < 512))
        if "end" in one.kind:
            self.add("peers", {"peer": one.peer}, count=1, bytes=size)
            self.add("sizes", {"size_class": size.bit_length()}, count=1, bytes=size)

    def add_call(self, call, width):
        folded = call.records[-1][3].get("calls", 1)
        ticks = call.leave - call.enter
        self.add("calls", call.place, count=folded, duration_ns=ticks,
                 completing_ns=ticks if call.operations else 0)
        key = "calls", tuple(call.place.items())
        self.longest[key] = max(self.longest.get(key, ()), (ticks, call.leave))
        self.add("segments", {**call.place, **{f"from_{key}": value
                                               for key, value in call.before.place.items()}},
                 count=1, duration_ns=call.enter - call.before.leave)
        for start in range(call.enter - call.enter % width, call.leave, width):
            self.add("bins", {"start": start},
                     duration_ns=min(call.leave, start + width) - max(call.enter, start))

    def write(self, thread, time, width):
        for (kind, key), values in self.rows.items():
            attributes = {**dict(key), **{name: value for name, value in values.items() if value}}
            if kind == "bins":
                start = attributes.pop("start")
                attributes.update(first_ns=time - start, last_ns=max(time - start - width, 0))
            if (kind, key) in self.longest:
                ticks, end = self.longest[kind, key]
                attributes.update(longest_ns=ticks, last_ns=time - end)
            add_row(thread, time / TICKS, kind, attributes.pop("count", 0), **attributes)


def rewrite(thread, calls, operations):
    rows, width, stretch = Rows(), calls[-1].leave // BINS + 1, []
    lost = [one for one in operations if not one.is_kept()]
    left_out = {id(record) for one in lost for record in one.records}
    for one in lost:
        rows.add_operation(one)
    for call in calls:
        if not call.kept:
            stretch.append(call)
            rows.add_call(call, width)
            continue
        if stretch:
            add_stretch(thread, stretch[0].before.leave / TICKS, stretch[-1].leave / TICKS,
                        calls=len(stretch), **stretch[-1].place,
                        duration_ns=sum(one.leave - one.enter for one in stretch))
            stretch = []
        *records, leave = (record for record in call.records if id(record) not in left_out)
        mark = {} if len(records) + 1 == len(call.records) else {"totalled": 1}
        thread.records += [*records, (*leave[:3], {**leave[3], **mark})]
    rows.write(thread, calls[-1].leave, width)


def bounded(trace, spans):
    """`spans` may also be a function that gives each rank's."""
    parsed = [parse(thread) for thread in trace.threads]
    match(trace, parsed)
    for thread, (calls, _) in zip(trace.threads, parsed):
        own = [(begin * TICKS, end * TICKS)
               for begin, end in (spans(thread.rank) if callable(spans) else spans)]
        for call in calls:
            while own and call.before and own[0][1] <= call.before.leave:
                own.pop(0)
            call.kept = call in (calls[0], calls[-1]) or bool(own) and own[0][0] < call.leave
    result = allow_totals(copy.copy(trace))
    for name in "counts", "known", "definitions":
        setattr(result, name, copy.copy(getattr(trace, name)))
    result.threads = [Thread(result, thread.rank) for thread in trace.threads]
    for thread, parts in zip(result.threads, parsed):
        rewrite(thread, *parts)
    return result


def grid(trace, share, windows=32):
    """The start, the end and evenly spread windows, which together hold a share of the trace."""
    end = max(thread.records[-1][0] for thread in trace.threads) / TICKS
    length = end * share / 2
    return [(0, length / 2),
            *((start := end * i / (windows + 0.37), start + length / windows)
              for i in range(1, windows + 1)), (end - length / 2, end)]
