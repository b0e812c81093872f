"""A merged trace as otf2-print shows it, for tests of the merger."""
import re
from collections import namedtuple

from harness import product

Event = namedtuple("Event", "kind location time text")
EVENT = re.compile(r"([A-Z][A-Z_0-9]+) +(\d+) +(\d+) *(.*)")
RUN = 'Region: "(run)"'
PROPERTY = re.compile(r'(?:SYSTEM_TREE_NODE|LOCATION_GROUP)_PROPERTY .*?<(\d+)>, '
                      r'Name: "mpitrace::(.*?)" <\d+>, Type: STRING, Value: "(.*)" <\d+>')


def merge(folder, *options, **how):
    return product.run(product.tool("merge"), *options, folder, **how)


class Trace:
    """`events` leaves out the Enter and Leave around each thread's run, which are in `runs`."""

    def __init__(self, folder):
        self.anchor = folder / "trace.otf2"
        self.definitions = product.run("otf2-print", "-G", self.anchor).stdout
        self.job, self.ranks, self.notes, self.events = {}, {}, [], []
        for line in self.definitions.splitlines():
            if found := PROPERTY.match(line):
                owner, name, value = found.groups()
                if name.startswith("note"):
                    self.notes.append(value)
                elif line.startswith("SYSTEM"):
                    self.job[name] = value
                else:
                    self.ranks.setdefault(int(owner), {})[name] = value
        for line in product.run(*product.OTF2_PRINT, self.anchor).stdout.splitlines():
            if found := EVENT.match(line):
                kind, location, time, text = found.groups()
                self.events.append(Event(kind, int(location), int(time), text))
            elif "ADDITIONAL ATTRIBUTES" in line:
                last = self.events.pop()
                self.events.append(last._replace(text=f"{last.text} {line.strip()}"))
        self.runs = [event for event in self.events if event.text.startswith(RUN)]
        self.events = [event for event in self.events if not event.text.startswith(RUN)]

    def of(self, location, *kinds):
        return [event for event in self.events
                if event.location == location and (not kinds or event.kind in kinds)]

    def kinds(self, location):
        return [event.kind for event in self.of(location)]

    def defined(self, kind):
        return [line for line in self.definitions.splitlines() if line.startswith(kind + " ")]

    def path(self, context):
        """(function, file name, line) of a calling context and its callers, innermost first."""
        line = next(line for line in self.defined("CALLING_CONTEXT") if line.split()[1] == context)
        function, place, parent = re.search(
            r'Region: "(.*)" <\d+>, Source code location: (.*), Parent: (.*)', line).groups()
        found = re.search(r'([^/"]*):(\d+)"', place)
        here = (function, found.group(1), int(found.group(2))) if found else (function, None, None)
        return [here] + ([] if parent == "UNDEFINED" else self.path(last_id(parent)))


def last_id(text):
    return re.findall(r"<(\d+)>", text)[-1]


def attributes(event):
    """{name: value} of mpitrace's attributes. A reference is given by its number."""
    found = re.findall(r'\("mpitrace::(\w+)" <\d+>; \w+; (?:".*?" <(\d+)>|(\d+))\)', event.text)
    return {name: int(reference or number) for name, reference, number in found}


def merged(run, *options, folder="run"):
    """Writes a run's journals and merges them."""
    folder = run.write(folder)
    result = merge(folder, *options)
    trace = Trace(folder)
    trace.stderr = result.stderr
    return trace


def files(folder):
    """The bytes of an archive, less the anchor, which holds a random number."""
    paths = [folder / "trace.def", *(folder / "trace").iterdir()]
    return {path.relative_to(folder): path.read_bytes() for path in paths}
