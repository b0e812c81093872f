"""Faults of Python scripts: script.py CASE [--fixed], as cases.h describes."""
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
fixed = len(sys.argv) > 2


def work(milliseconds):
    end = time.thread_time() + milliseconds / 1000
    while time.thread_time() < end:
        sum(range(5000))


def samples():
    """The samples are sorted by size, and each rank takes a slice."""
    sizes = [10] * 6 + [60] * 6
    for size in sizes[world.rank::2] if fixed else sizes[6 * world.rank:][:6]:
        work(size)
    world.allgather(0)  # /* samples */


def records():
    """A file without a buffer gets one record at a time."""
    work(250 if fixed else 100)
    with open("records", "wb", buffering=0) as file:
        for piece in [bytes(8 * 80_000)] if fixed else [bytes(8)] * 80_000:
            file.write(piece)  # /* records */


globals()[sys.argv[1]]()
