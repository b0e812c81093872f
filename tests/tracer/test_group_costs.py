"""Finding the members of a group takes a constant number of Open MPI's steps for each."""
from collections import defaultdict

from harness import mpis, product, records

RANKS = 11
# A member is copied into a group of eight at most, and found halfway through it on average.
STEPS_PER_MEMBER = 1 + 4.5


def announced(output, word):
    return [(name, *map(int, numbers)) for first, name, *numbers in
            map(str.split, output.splitlines()) if first == word]


def check_members(run):
    definitions, events = records.read(run.anchor)
    ranks = {location: rank for rank, location in enumerate(definitions.locations)}

    def members(group):
        return [ranks[member] for member in group.members]

    expected = defaultdict(list)
    for name, _, rank in sorted(announced(run.stdout, "member")):
        expected[name].append(rank)
    found = {comm.name: members(comm.group) for comm in definitions.comms if comm.name in expected}
    assert found == expected and len(found) >= 12
    epochs = {(rank, call): members(event.group) for rank, call, event in events
              if call in ("MPI_Win_post", "MPI_Win_start") and hasattr(event, "group")}
    assert epochs == {(rank, call): [(rank + 1) % RANKS, (rank - 1) % RANKS]
                      for rank in range(RANKS) for call in ("MPI_Win_post", "MPI_Win_start")}


def test_no_constructor_or_epoch_searches_the_world():
    mpi = mpis.get("openmpi")
    layer = records.program(mpi, "counting_mpi.c", "-shared", "-fPIC", "-Wl,--no-as-needed")
    run = mpi.trace(RANKS, "env", f"LD_PRELOAD={product.LIBRARY}:{layer}",
                    records.program(mpi, "members.c"), "spawn", timeout=120)
    check_members(run)
    costs = announced(run.stdout, "cost")
    assert {"split", "inter", "post", "names", "misleading", "foreign"} <= {
        name for name, *_ in costs}
    for name, members, steps, long_searches in costs:
        if name == "misleading":
            assert long_searches == members
        elif name == "foreign":  # only until the first member outside the world is certain
            assert long_searches == 8
        else:
            assert long_searches == 0 and steps <= STEPS_PER_MEMBER * members, name
            assert (steps == 0) == (name == "dup")
