"""Synthetic journals past their budget, in which the test chooses which calls are kept.

    run = Run(2, version=3)
    budget = Budget(run, lambda rank, thread, time: time < 5000 or time > 90000)
    ...
    budget.fold()

The tracer's own library folds the other calls. The manifests are written here.
"""
import struct
import subprocess
import zlib

from harness import product
from harness.journals import (BLOCK_HEADER_SIZE, BLOCK_MAGIC, CALLS, CONSTRUCTS, HEADER_SIZE,
                              varints)

FOLD_BLOCKS = product.OFFLINE_BUILD / "tests/merge/fold_blocks"
PIECE_OF, MANIFEST_OF = 16, 32
BLOCKS, STRETCH, TOTALS, REST = 0, 2, 3, 5
PIECE_SIZE = 30000


def blocks_of(journal):
    """(stream's kind, thread, bytes) of each."""
    at = HEADER_SIZE
    while at < len(journal):
        size, kind, thread = struct.unpack_from("<3I", journal, at + 8)
        yield kind, thread, bytes(journal[at:at + BLOCK_HEADER_SIZE + size])
        at += BLOCK_HEADER_SIZE + size


def sealed(kind, thread, sequence, data):
    rest = struct.pack("<4I40x", len(data), kind, thread, sequence) + data
    return struct.pack("<II", BLOCK_MAGIC, zlib.crc32(rest)) + rest


class Budget:
    """`keeps` is asked at each entry, and must hold for a thread's first and last call."""

    def __init__(self, run, keeps, threads=1, edge_room=16384, state_room=65536):
        self.run, self.keeps, self.rooms = run, keeps, [edge_room, state_room]
        self.comms = {rank: [] for rank in run.ranks}
        self.changes = {}  # by stream: (block, tick) where keeping stops and starts
        for rank in run.ranks:
            self.watch_comms(rank)
            for thread in range(threads):
                self.watch(rank.stream(CALLS, thread))

    def watch_comms(self, rank):
        define = rank.comm

        def comm(number, key, members, remote=None, **more):
            self.comms[rank].append(",".join(map(str, [number, key, *(remote or members)])))
            define(number, key, members, remote, **more)

        rank.comm = comm

    def watch(self, stream):
        put, changes = stream.put, self.changes.setdefault(stream, [])

        def put_in_block(name, *fields, time=None, **more):
            if (name.endswith("enter") or name in CONSTRUCTS) and self.is_kept(stream) != bool(
                    self.keeps(stream.rank.number, stream.thread, time)):
                if stream.records:
                    stream.flush()
                changes.append((stream.sequence, stream.tick))
            return put(name, *fields, time=time, **more)

        stream.put = put_in_block

    def is_kept(self, stream):
        """Whether its last call is."""
        return len(self.changes[stream]) % 2 == 0

    def fold_stream(self, stream, blocks):
        changes = self.changes[stream]
        assert self.is_kept(stream)
        kept = [sum(first <= i for first, _ in changes) % 2 == 0 for i in range(len(blocks))]
        output = subprocess.run(
            [FOLD_BLOCKS, *map(str, self.rooms), *self.comms[stream.rank]], check=True, timeout=60,
            input=b"".join(bytes([keep]) + block for keep, block in zip(kept, blocks)),
            stdout=subprocess.PIPE, env=product.environment()).stdout
        pieces, places = [], []
        while output:
            size, = struct.unpack_from("<I", output)
            first = len(pieces)
            pieces += [output[4:4 + size][at:at + PIECE_SIZE] for at in range(0, size, PIECE_SIZE)]
            places.append((first, len(pieces) - first))
            output = output[4 + size:]
        entries, resumed = [TOTALS, *places.pop()], 0
        for place, (first, begin), (end, last) in zip(places, changes[::2], changes[1::2]):
            entries += [BLOCKS, resumed, first - resumed, STRETCH, *place, begin, last - begin]
            resumed = end
        return b"".join([
            *(block for keep, block in zip(kept, blocks) if keep),
            *(sealed(CALLS + PIECE_OF, stream.thread, i, piece) for i, piece in enumerate(pieces)),
            sealed(CALLS + MANIFEST_OF, stream.thread, 0, varints([*entries, REST, resumed, 0]))])

    def fold(self):
        """Call it once the run has ended. Returns the run."""
        for rank in self.run.ranks:
            blocks = list(blocks_of(rank.journal))
            folded = [stream for stream, changes in self.changes.items()
                      if stream.rank is rank and changes]
            threads = {(CALLS, stream.thread) for stream in folded}
            rank.journal[HEADER_SIZE:] = b"".join([
                *(block for *owner, block in blocks if tuple(owner) not in threads),
                *(self.fold_stream(stream, [block for *owner, block in blocks
                                            if owner == [CALLS, stream.thread]])
                  for stream in folded)])
        return self.run
