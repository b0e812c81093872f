"""Runs the programs of tests/sources, and reads what was recorded between their MPI calls."""
from collections import Counter, defaultdict
from types import SimpleNamespace

import otf2
import pytest

from harness import checks, product

either_ending = pytest.mark.parametrize("killed", [False, True], ids=["finalized", "killed"])


def program(mpi, name, *flags):
    return mpi.compile(f"tests/sources/programs/{name}", f"-I{product.PREFIX}/include", *flags)


def trace(mpi, *command, ranks=1, killed=False, wrapper=(), **settings):
    """A run with its audited trace read. `measured` holds the program's lines `NAME NUMBER`."""
    env = {f"MPITRACE_{name.upper()}": value for name, value in settings.items()}
    run = mpi.trace(ranks, *command, env={**env, **({"KILL": 1} if killed else {})},
                    wrapper=wrapper, status=None if killed else 0)
    if killed:
        assert run.returncode != 0 and not run.anchor.exists()
        product.run(product.tool("merge"), run.folder)
    checks.audit(run.anchor, partial=killed)
    lines = [line.split() for line in run.stdout.splitlines()]
    run.measured = {words[0]: float(words[1]) for words in lines
                    if len(words) == 2 and words[1].lstrip(".")[:1].isdigit()}
    vars(run).update(vars(read(run.anchor)))
    return run


def stack_of(context):
    return (stack_of(context.parent) if context.parent else ()) + (context.region.name,)


def read(anchor):
    """
    `visits` has every interval inside the run with its `path` of names and its counters `before`
    and `after`, `samples` the seconds of each (location, stack), and `resources` the readings.
    """
    visits, samples, resources = [], Counter(), []
    stacks, readings = defaultdict(list), {}
    with otf2.reader.open(str(anchor)) as archive:
        run, = (region for region in archive.definitions.regions if region.name == "(run)")
        for location, event in archive.events:
            stack = stacks[location]
            if isinstance(event, otf2.events.Metric):
                values = dict(zip((member.name for member in event.metric.members), event.values))
                if "memory" in values:
                    resources.append(values)
                else:
                    readings[location] = values
            elif getattr(event, "region", None) is run:
                readings.pop(location, None)
            elif isinstance(event, otf2.events.Enter):
                path = (stack[-1].path if stack else ()) + (event.region.name,)
                stack.append(SimpleNamespace(path=path, name=path[-1], region=event.region,
                                             location=location,
                                             before=readings.pop(location, None)))
                visits.append(stack[-1])
            elif isinstance(event, otf2.events.Leave):
                visit = stack.pop()
                assert visit.region == event.region
                visit.after = readings.pop(location, None)
            elif isinstance(event, otf2.events.ParameterString):
                timer, = archive.definitions.interrupt_generators
                context, = event.attributes.values()
                samples[location, stack_of(context)] += timer.period * 10.0**timer.exponent
        assert not any(stacks.values())
        properties = {each.name.removeprefix("mpitrace::"): each.value
                      for each in archive.definitions.location_group_properties}
        return SimpleNamespace(visits=visits, samples=samples, resources=resources,
                               paths=Counter("/".join(visit.path) for visit in visits),
                               properties=properties, regions=list(archive.definitions.regions))
