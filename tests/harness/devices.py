"""Reads what a trace says of devices, with python3-otf2."""
from collections import Counter, defaultdict
from types import SimpleNamespace

import otf2

from harness import checks, product, records


def lines_of(context):
    """The (file's name, line) of each frame that has one, innermost first."""
    if not context:
        return []
    place = context.source_code_location
    own = [(place.file.rpartition("/")[2], place.line_number)] if place else []
    return own + lines_of(context.parent)


def read(anchor):
    """
    For each rank: its `work` on devices, its host's `visits`, its `losses` on devices and its
    `properties`. Work and visits are in the order of their starts.
    """
    ranks = defaultdict(lambda: SimpleNamespace(work=[], visits=[], losses=[], properties={}))
    stacks = defaultdict(list)
    with otf2.reader.open(str(anchor)) as trace:
        numbers = {group: rank for rank, group in enumerate(trace.definitions.location_groups)}
        for each in trace.definitions.location_group_properties:
            ranks[numbers[each.location_group]].properties[each.name[10:]] = each.value
        nodes = defaultdict(dict)
        for each in trace.definitions.system_tree_node_properties:
            nodes[each.system_tree_node][each.name] = each.value
        for location, event in trace.events:
            on_device = location.type == otf2.LocationType.ACCELERATOR_STREAM
            group = location.group
            rank = ranks[numbers[group.creating_location_group if on_device else group]]
            if isinstance(event, otf2.events.Enter):
                assert not (on_device and stacks[location]), "work on a stream overlaps"
                visit = SimpleNamespace(
                    name=event.region.name, region=event.region, start=event.time,
                    lane=location.name, node=group.system_tree_parent,
                    device=nodes[group.system_tree_parent],
                    bytes=records.attribute(event, "mpitrace::bytes"),
                    lines=lines_of(records.attribute(event, "mpitrace::site")))
                stacks[location].append(visit)
                (rank.work if on_device else rank.visits).append(visit)
            elif isinstance(event, otf2.events.Leave):
                visit = stacks[location].pop()
                visit.end, visit.length = event.time, event.time - visit.start
                visit.unfinished = bool(records.attribute(event, "mpitrace::unfinished"))
            elif on_device:
                assert records.attribute(event, "mpitrace::lost")
                rank.losses.append((location.name, event.measurement_mode, event.time))
    for rank in ranks.values():
        rank.counts = Counter(work.name for work in rank.work)
        rank.waits = [visit for visit in rank.visits if visit.region.paradigm == otf2.Paradigm.CUDA]
        rank.unrecorded = rank.properties.get("gpu_unrecorded")
    return [ranks[number] for number in sorted(ranks)]


def said(run):
    """A program's lines `RANK KEY VALUE`, as {rank: {key: value}}."""
    values = defaultdict(dict)
    for rank, key, value in (line.split(maxsplit=2) for line in run.stdout.splitlines()
                             if line[:1].isdigit()):
        values[int(rank)][key] = value if key in ("name", "uuid") else float(value)
    return values


def trace(mpi, ranks, *command, finishes=True, **options):
    """The ranks of an audited trace, each with what it `said`."""
    run = mpi.trace(ranks, *command, **{"status": 0 if finishes else None, **options})
    if not finishes:
        product.run(product.tool("merge"), run.folder)
    checks.audit(run.anchor, partial=not finishes)
    found = read(run.anchor)
    for number, rank in enumerate(found):
        rank.said = said(run)[number]
    return found


def named(visits, name):
    return [visit for visit in visits if visit.name == name]


def check_order(rank):
    """Each kernel follows an MPI_Barrier, and is followed by one wait for it."""
    barriers, kernels = named(rank.visits, "MPI_Barrier"), named(rank.work, "brief")
    assert len(barriers) == len(kernels) == len(rank.waits) == rank.said["brief"]
    assert [(barrier.end - kernel.start, kernel.end - wait.end)
            for barrier, kernel, wait in zip(barriers, kernels, rank.waits)
            if not barrier.end <= kernel.start <= kernel.end <= wait.end] == []
