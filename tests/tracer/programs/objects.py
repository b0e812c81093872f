"""mpi4py loads MPI with RTLD_LOCAL, and receives objects through matched probes."""
import pickle
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
greeting = {"from": 0, "numbers": list(range(100))}
if world.rank == 0:
    world.send(greeting, dest=1)
    sys.stdout.write(f"sent 0 1 1 {len(pickle.dumps(greeting, MPI.pickle.PROTOCOL))}\n")
else:
    assert world.recv(source=0) == greeting
assert world.bcast(world.rank, root=1) == 1
