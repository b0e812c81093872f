"""Writes journals by docs/journal.md, sharing no code with the tracer or the merger.

Times are true nanoseconds since the run began. Each rank's Clock turns them into what it would
have read.
"""
import functools
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

ANY = 0xffffffff
SLOT_SIZE = 65536
BLOCK_MAGIC = 0xb10c4d50
HEADER_SIZE, BLOCK_HEADER_SIZE = 120, 64
BOOT = 10 ** 12  # rank 0's monotonic clock when the run begins
EPOCH = 1_700_000_000 * 10 ** 9

DEFINITIONS, CALLS, SAMPLES, MONITOR = range(1, 5)
KINDS = {name: first + i for first, names in [
    (1, "enter region_enter function_enter sample clock pause resume module end "
        "fork team_begin task_begin wait_begin lock_release totals"),
    (26, "file_call file_return file_totals"),
    (32, "frame reading usage"),
    (40, "send isend irecv expect collective icollective rma_put rma_get rma_atomic rma_lock "
         "rma_collective io_begin failed"),
    (64, "recv isend_done irecv_done icollective_done cancelled abandoned comm_create "
         "comm_destroy collective_on rma_done rma_complete rma_unlock rma_group_sync rma_sync "
         "io_done io_open io_close io_seek io_delete polls next_isend_done next_irecv_done"),
    (96, "function group comm comm_name cartesian neighbours window window_name file sync "
         "property region metric throttled comm_join open_receives path script_function"),
] for i, name in enumerate(names.split())}
CONSTRUCTS = "fork", "team_begin", "task_begin", "wait_begin"
FINALIZED, EXITED, ABORTED, STOPPED = range(4)
BARRIER, BCAST, GATHER, ALLGATHER, ALLREDUCE, REDUCE, SCAN = 0, 1, 2, 6, 11, 12, 14
CREATE_HANDLE, DESTROY_HANDLE = 17, 18
WORLD, SELF = 0, 1
PROGRAM_MODULE, MPI_MODULE, TRACER_MODULE = 1, 2, 4
USER, OPENMP = 1, 3  # paradigms
LOOP_ROLE, CODE_ROLE, PARALLEL_ROLE = 3, 4, 5


@functools.lru_cache(maxsize=1 << 16)
def varint(value):
    value &= 2 ** 64 - 1
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


def varints(values):
    return b"".join(map(varint, values))


@dataclass(frozen=True)
class Clock:
    """A host whose counter ticks twice a nanosecond. `drift` is a fraction, `offset` in ns.

    `wander` gives the nanoseconds that the counter has gained besides at a time. With `ntp`, the
    monotonic clock and the time of day do not share those.
    """
    host: str = "node0"
    offset: int = 0
    drift: float = 0
    true_time_of_day: bool = False
    wander: Callable[[int], float] = None
    ntp: bool = False

    def gain(self, time):
        wander = self.wander(time) if self.wander and not self.ntp else 0
        return round(time * self.drift + wander)

    def monotonic(self, time):
        return BOOT + self.offset + time + self.gain(time)

    def ticks(self, time):
        wander = round(self.wander(time)) if self.wander and self.ntp else 0
        return 2 * (self.monotonic(time) + wander) + 12345

    def realtime(self, time):
        return EPOCH + time + (0 if self.true_time_of_day else self.gain(time))


class Stream:
    def __init__(self, rank, kind, thread):
        self.rank, self.kind, self.thread = rank, kind, thread
        self.tick = self.requests = self.depth = self.sequence = 0
        self.polls, self.awaited = (0, 0, 0), (0, [])
        self.times = []
        self.start_block()

    def start_block(self, flush=(0, 0)):
        self.records, self.literals, self.completed = bytearray(), {}, {}
        self.before = (self.tick, self.requests, self.depth, 0, *flush)

    def block(self, sealed):
        rest = struct.pack("<IIIIQQIIQQ", len(self.records), self.kind, self.thread,
                           self.sequence, *self.before) + self.records
        return struct.pack("<II", BLOCK_MAGIC, zlib.crc32(rest) if sealed else 0) + rest

    def flush(self, begin=None, end=None):
        """Ends the block. Returns where it is in the journal."""
        offset = len(self.rank.journal)
        self.rank.journal += self.block(sealed=True) * (2 if self.kind == DEFINITIONS else 1)
        self.sequence += 1
        ticks = self.rank.clock.ticks
        self.start_block((0, 0) if begin is None else (ticks(begin), ticks(end)))
        return offset

    def slot(self):
        entered, requests = self.awaited
        head = struct.pack("<5Q64Q", *self.polls, entered, len(requests),
                           *(requests + [0] * 64)[:64])
        return (head + self.block(sealed=False)).ljust(SLOT_SIZE, b"\0")

    def elapsed(self, time):
        before, self.tick = self.tick, self.rank.clock.ticks(time)
        assert self.tick >= before
        self.times.append(time)
        return self.tick - before

    def make_room(self, size):
        if self.records and len(self.records) + size > self.rank.run.block_size:
            self.flush()

    def put(self, name, *fields, data=None, time=None):
        """Returns the request that the record posts, if it does."""
        literal = bytes([KINDS[name], 2 * len(fields) + (data is not None)]) + varints(fields)
        if data is not None:
            literal += varint(len(data)) + data
        self.make_room(len(literal))
        if literal in self.literals:
            self.records += varint(2 * self.literals[literal])
        else:
            self.literals[literal] = len(self.literals) + 1
            self.records += b"\0" + literal
        if time is not None:
            self.records += varint(self.elapsed(time))
        self.depth += name.endswith("enter") or name in CONSTRUCTS
        if name in ("isend", "irecv", "icollective", "io_begin") or (
                name in ("rma_put", "rma_get", "rma_atomic") and fields[3]):
            self.requests += 1
            return self.thread << 40 | self.requests

    def done(self, name, request, *fields):
        if self.rank.run.version > 1 and f"next_{name}" in KINDS:
            self.make_room(2 + len(varints([-1, *fields])))
            step, self.completed[name] = request - self.completed.get(name, 0), request
            self.put(f"next_{name}", 2 * step if step >= 0 else -2 * step - 1, *fields)
            return
        own = request >> 40 == self.thread
        self.put(name, 2 * (self.requests - request % 2 ** 40) if own else 2 * request + 1, *fields)

    def enter(self, function, time, site=0, callers=(), path=0):
        """`callers` become FRAME records, as in old journals. `path` is from Rank.path()."""
        for address in callers:
            self.put("frame", address)
        self.put("enter", self.rank.function(function), site, *[path] * bool(path), time=time)

    def sample(self, time, address, callers=()):
        for caller in callers:
            self.put("frame", caller)
        self.put("sample", address, time=time)

    def leave(self, time):
        self.make_room(1)
        self.records += varint(2 * self.elapsed(time) + 1)
        self.depth -= 1

    def call(self, function, begin, end, *records, site=0, path=0):
        """Records are tuples of a name and fields. Returns the last request that they post."""
        self.enter(function, begin, site, path=path)
        posted = None
        for name, *fields in records:
            completes = name.endswith("_done") or name in ("cancelled", "abandoned")
            posted = (self.done if completes else self.put)(name, *fields) or posted
        self.leave(end)
        return posted

    def send(self, begin, end, to, size=8, tag=0, comm=WORLD):
        self.call("MPI_Send", begin, end, ("send", comm, to, tag, size))

    def recv(self, begin, end, source, size=8, tag=0, comm=WORLD):
        self.call("MPI_Recv", begin, end, ("expect", comm, source, tag),
                  ("recv", comm, source, tag, size))

    def barrier(self, begin, end, comm=WORLD):
        self.call("MPI_Barrier", begin, end, ("collective", BARRIER, comm, ANY, 0, 0))

    def wait_for_ever(self, function, time, requests):
        self.enter(function, time)
        self.awaited = (self.tick, list(requests))


class Rank:
    def __init__(self, run, number, clock):
        self.run, self.number, self.clock = run, number, clock
        self.streams, self.functions, self.closed = {}, {}, False
        self.paths, self.path_count, self.script_functions = {}, 0, {}
        rest = struct.pack("<QIIQQ72s", run.id, number, run.size, zlib.crc32(clock.host.encode()),
                           2 * 10 ** 9, clock.host.encode())
        self.journal = bytearray(struct.pack("<8sII", b"mpitrace", run.version, zlib.crc32(rest)))
        self.journal += rest
        self.definitions, self.calls = self.stream(DEFINITIONS), self.stream(CALLS)
        self.define = self.definitions.put

    def stream(self, kind, thread=0):
        if (kind, thread) not in self.streams:
            self.streams[kind, thread] = Stream(self, kind, thread)
        return self.streams[kind, thread]

    def function(self, name):
        if name not in self.functions:
            # Ranks of one job share a back end, and so agree on a function's number.
            number = self.run.functions.setdefault(name, len(self.run.functions))
            self.functions[name] = number
            self.define("function", number, 1, data=name.encode())
        return self.functions[name]

    def path(self, *callers):
        """The number of the path with these return addresses, innermost first."""
        number = 0
        for address in reversed(callers):
            if (number, address) not in self.paths:
                self.path_count += 1
                self.paths[number, address] = self.path_count
                self.define("path", self.path_count, number, address)
            number = self.paths[number, address]
        return number

    def script_frame(self, name, file, line, first_line=1):
        """What stands for a line of a script, in place of an address."""
        key = name, file, first_line
        if key not in self.script_functions:
            self.script_functions[key] = len(self.script_functions) + 1
            self.define("script_function", self.script_functions[key], first_line,
                        data=f"{name}\0{file}".encode())
        return 1 << 63 | self.script_functions[key] << 24 | line

    def group(self, members):
        key = zlib.crc32(repr(members).encode())
        runs = [(members[0], len(members), 2 * members.step)] if isinstance(members, range) else [
            (member, 1, 0) for member in members]
        self.define("group", key, len(members), 0, data=b"".join(map(varints, runs)))
        return key

    def comm(self, number, key, members, remote=None, parent=WORLD):
        self.define("comm", number, key, 3 if remote else 2, parent, self.group(members),
                    self.group(remote) if remote else 0)

    def module(self, path, bias, build_id=b"", flags=0, time=0, size=2 ** 24):
        self.define("module", bias, bias, bias + size, flags, len(build_id),
                    data=build_id + str(path).encode(), time=time)

    def read_clock(self, time, stream=None):
        (stream or self.definitions).put("clock", self.clock.monotonic(time),
                                         self.clock.realtime(time), time=time)

    def heartbeat(self, time):
        self.read_clock(time, self.stream(MONITOR))

    def synchronise(self, time, error=0, uncertainty=1000):
        own = self.clock.monotonic(time)
        self.read_clock(time)
        self.define("sync", own, self.run.ranks[0].clock.monotonic(time) - own + error, uncertainty)

    def init(self, time=1000, **sync):
        self.calls.call("MPI_Init", 0, time, ("collective", CREATE_HANDLE, WORLD, ANY, 0, 0),
                        ("comm_create", WORLD), ("comm_create", SELF))
        self.synchronise(time, **sync)

    def finalize(self, time, **sync):
        self.calls.call("MPI_Finalize", time, time + 1000,
                        ("collective", DESTROY_HANDLE, WORLD, ANY, 0, 0),
                        ("comm_destroy", WORLD), ("comm_destroy", SELF))
        self.synchronise(time, **sync)
        self.close(time + 1000)

    def close(self, time, end=FINALIZED, code=0):
        self.define("end", end, code, time=time)
        for stream in sorted(self.streams.values(), key=lambda stream: -stream.kind):
            stream.flush()
        self.closed = True

    def write(self, folder):
        """A rank that has not closed its journal leaves a live file, as a killed one does."""
        (folder / f"{self.number}.journal").write_bytes(self.journal)
        live = folder / f"{self.number}.live"
        if self.closed:
            live.unlink(missing_ok=True)
        else:
            live.write_bytes(b"".join(stream.slot() for stream in self.streams.values()))


class Run:
    def __init__(self, size, clocks=None, block_size=60000, run_id=0x1234, version=2):
        self.version, self.functions = version, {}
        self.size, self.block_size, self.id = size, block_size, run_id
        self.ranks = [Rank(self, number, clocks[number] if clocks else Clock())
                      for number in range(size)]

    def init(self, **options):
        for rank in self.ranks:
            rank.init(**options)
        return self.ranks

    def finalize(self, time, **options):
        for rank in self.ranks:
            rank.finalize(time, **options)

    def write(self, folder="run"):
        folder = Path(folder).absolute()
        (folder / "journal").mkdir(parents=True, exist_ok=True)
        for rank in self.ranks:
            rank.write(folder / "journal")
        return folder
