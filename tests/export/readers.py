"""Reads the exports back, checks their form, and totals them. Shares no code with mpitrace."""
import gzip
import json
import re
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

from harness import product

MPI_TYPES = range(50000001, 50000006)
CALLS_TYPE = 90000001
HEADER = re.compile(r"#Paraver \(\d\d/\d\d/\d{4} at \d\d:\d\d\):(\d+)_ns:(\d+)\(([\d,]+)\):1:"
                    r"(\d+)\(([\d:,]+)\),(\d+)")


def export(form, trace, output, *options, **how):
    return product.run(product.tool("export"), "--format", form, *options, trace, "-o", output,
                       **how)


def text(path):
    data = Path(path).read_bytes()
    return (gzip.decompress(data) if str(path).endswith(".gz") else data).decode()


class Totals:
    def __init__(self):
        self.calls, self.nanoseconds, self.matrix = Counter(), Counter(), {}

    def message(self, source, target, size):
        messages, total = self.matrix.get((source, target), (0, 0))
        self.matrix[source, target] = messages + 1, total + size


class Paraver(Totals):
    """`events` holds (task, thread, time, type, value); `states` and `messages` hold records."""

    def __init__(self, path, is_ours=True):
        super().__init__()
        self.unlabelled = set()
        stem = str(path).removesuffix(".gz").removesuffix(".prv")
        self.read_labels(text(stem + ".pcf"))
        header, *lines = text(path).splitlines()
        end, nodes, cpus, tasks, layout, comms = HEADER.fullmatch(header).groups()
        self.end, self.cpus = int(end), [int(count) for count in cpus.split(",")]
        self.tasks = [tuple(map(int, task.split(":"))) for task in layout.split(",")]
        assert (len(self.cpus), len(self.tasks)) == (int(nodes), int(tasks))
        self.comms = {}
        for line in lines[:int(comms)]:
            number, size, *members = map(int, line.removeprefix("c:1:").split(":"))
            assert len(members) == size and all(1 <= task <= len(self.tasks) for task in members)
            self.comms[number] = members
        assert len(self.comms) == int(comms)
        self.read_rows(text(stem + ".row"))
        self.read_records([list(map(int, line.split(":"))) for line in lines[int(comms):]])
        assert not (is_ours and self.unlabelled)  # Extrae leaves a few of its own unnamed

    def read_labels(self, labels):
        self.types, self.values = {}, {}
        for block in re.findall(r"^EVENT_TYPE\n((?:.+\n)+)", labels, re.MULTILINE):
            types, _, values = block.partition("VALUES\n")
            named = dict(line.split(None, 1) for line in values.splitlines())
            for _, number, name in (line.split(None, 2) for line in types.splitlines()):
                self.types[int(number)] = name
                self.values[int(number)] = {int(value): name.strip()
                                            for value, name in named.items()}

    def read_rows(self, rows):
        self.rows = {}
        for heading, *names in (block.splitlines() for block in rows.split("\n\n")):
            _, level, _, size = heading.split()
            assert len(names) == int(size)
            self.rows[level] = names
        assert [len(self.rows[level]) for level in ("CPU", "NODE", "THREAD")] == [
            sum(self.cpus), len(self.cpus), sum(threads for threads, _ in self.tasks)]

    def check_address(self, cpu, application, task, thread):
        threads, node = self.tasks[task - 1]
        assert application == 1 and task >= 1 and 1 <= thread <= threads
        assert sum(self.cpus[:node - 1]) < cpu <= sum(self.cpus[:node])

    def read_records(self, records):
        self.events, self.states, self.messages, self.open = [], [], [], {}
        times, reached = [record[5] for record in records], defaultdict(int)
        assert times == sorted(times) and max(times, default=0) <= self.end
        for kind, *record in records:
            self.check_address(*record[:4])
            _, _, task, thread, time, *rest = record
            if kind == 1:
                assert reached[task, thread] == time <= rest[0] <= self.end
                reached[task, thread] = rest[0]
                self.states.append((task, thread, time, *rest))
            elif kind == 2:
                self.read_event(task, thread, time, list(zip(rest[::2], rest[1::2], strict=True)))
            else:
                assert kind == 3 and len(record) == 14
                self.check_address(*record[6:10])
                self.messages.append(record)
                self.message(task - 1, record[8] - 1, record[12])
        assert not self.open

    def read_event(self, task, thread, time, pairs):
        for kind, value in pairs:
            if kind not in self.types or (self.values[kind] and value not in self.values[kind]):
                self.unlabelled.add(kind)
            self.events.append((task, thread, time, kind, value))
            if kind in MPI_TYPES and value:
                assert (task, thread) not in self.open
                self.open[task, thread] = kind, self.values[kind][value], time
                self.calls[self.values[kind][value]] += dict(pairs).get(CALLS_TYPE, 1)
            elif kind in MPI_TYPES:
                opened, name, begin = self.open.pop((task, thread))
                assert opened == kind
                self.nanoseconds[name] += time - begin

    def named(self, kind):
        """(time, label) of the events of one type."""
        return [(time, self.values[kind].get(value, value))
                for _, _, time, found, value in self.events if found == kind]


class Perfetto(Totals):
    """`events` lists the events by phase, with their times in nanoseconds."""

    def __init__(self, path):
        super().__init__()
        self.events, self.bytes, threads = defaultdict(list), Counter(), defaultdict(list)
        self.in_order = json.loads(text(path), parse_float=Decimal)["traceEvents"]
        for event in self.in_order:
            event.update({key: int(event[key] * 1000) for key in ("ts", "dur") if key in event})
            self.events[event["ph"]].append(event)
        for event in self.events["X"]:
            threads[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
            if event["cat"] == "mpi":
                self.calls[event["name"]] += event["args"]["calls"]
                self.nanoseconds[event["name"]] += event["dur"]
                self.bytes[event["name"]] += event["args"].get("bytes", 0)
        ends = {event["id"]: event for event in self.events["f"]}
        assert len(ends) == len(self.events["f"]) == len(self.events["s"])
        for start in self.events["s"]:
            self.message(start["pid"] - 1, ends.pop(start["id"])["pid"] - 1, start["args"]["bytes"])
        for end in self.events["s"][:100] + self.events["f"][:100]:
            assert any(begin <= end["ts"] < max(leave, begin + 1)
                       for begin, leave in threads[end["pid"], end["tid"]])

    def arrows(self):
        """The two slices of each flow, bound as Perfetto does: to the one that began last."""
        latest, starts, arrows = {}, {}, []
        for event in sorted(self.in_order, key=lambda event: event.get("ts", 0)):
            thread = event.get("pid"), event.get("tid")
            if event["ph"] in "Xi":
                latest[thread] = event
            elif event["ph"] == "s":
                starts[event["id"]] = latest[thread]
            elif event["ph"] == "f":
                arrows.append((starts.pop(event["id"]), latest[thread]))
        return arrows


def paraver_view(path):
    """The settings of a .cfg file, by their first word."""
    return dict(line.partition(" ")[::2] for line in text(path).splitlines())


def folded(path):
    stacks = Counter()
    for line in text(path).splitlines():
        stack, _, weight = line.rpartition(" ")
        stacks[stack] += int(weight)
    return stacks
