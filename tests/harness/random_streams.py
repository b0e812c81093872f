"""A seeded stream with records of every kind, and the totals that docs/journal.md gives it.

The totals are counted as the program is made up, not from its records. All times are in ticks.
"""
import random
from collections import Counter, defaultdict
from dataclasses import dataclass

from harness.journals import ANY, CALLS, CREATE_HANDLE, DESTROY_HANDLE, KINDS, Run, varints

(CALL_ROWS, SEGMENTS, PEERS, SIZES, COLLECTIVES, ONE_SIDED, IO, HANDLES, FILE_CALLS, REGIONS,
 CONSTRUCTS, COUNTERS, USAGE, SAMPLE_ROWS) = range(14)
VALUES = [6, 2, 2, 2, 3, 3, 3, 1, 4, 7, 8, 3, 10, 1]  # of each kind, without the longest
USUAL_CALL = 256  # the bytes for which the tracer makes room before a call
REVERSED_COMMS = 100  # see fold_stream.c


class TickClock:
    host = "node"

    @staticmethod
    def ticks(time):
        return time


@dataclass
class Frame:
    name: str
    key: tuple
    entered: int
    completes: bool = False
    waits_for_io: bool = False
    communicates: bool = False


@dataclass
class Request:
    name: str
    fields: tuple
    site: tuple
    posted: int


class RandomStream:
    """`variety` is how many addresses, sizes, regions and the like there are to choose from."""

    def __init__(self, seed, block_size, variety=4, kind=CALLS, counters=False):
        self.random, self.variety, self.has_counters = random.Random(seed), variety, counters
        self.timing, self.ticks = random.Random(-seed), [0, 1, 50, 3000, 10 ** 6]
        self.rank = Run(1, [TickClock()], block_size=block_size).ranks[0]
        self.stream = self.rank.stream(kind, 3)
        self.now = self.begin = self.stream.tick = 10 ** 15 + self.random.randrange(10 ** 9)
        self.stream.start_block()
        self.start = len(self.rank.journal)
        self.rows = [defaultdict(lambda size=size: [0] * size) for size in VALUES]
        self.longest = [{} for _ in VALUES]
        self.counted, self.frames, self.requests = Counter(), [], {}
        self.in_mpi, self.paused, self.is_paused = [], [], False
        self.last_call, self.since_call, self.last_io = (0, 0, 0), 0, (0, 0)
        self.counter = self.usage = None

    def blocks(self):
        self.stream.flush()
        return bytes(self.rank.journal[self.start:])

    def add(self, kind, key, *values, at=0):
        row = self.rows[kind][tuple(key)]
        for index, value in enumerate(values, at):
            row[index] += value

    def pick(self):
        return self.random.randrange(self.variety)

    def size(self):
        return self.random.choice([0, 8, 511, 512, 70000 + self.pick(), 2 ** 33])

    def comm(self):
        return self.random.choice([0, 2, REVERSED_COMMS + self.pick()])

    def of_kind(self, *names):
        return [frame for frame in self.frames if frame.name in names]

    def regions(self):
        return self.of_kind("region_enter", "function_enter")

    def constructs(self):
        return self.of_kind("fork", "team_begin", "task_begin", "wait_begin")

    def spend(self):
        ticks = self.timing.choice(self.ticks) + self.timing.randrange(3)
        calls, constructs, regions = self.of_kind("enter"), self.constructs(), self.regions()
        span = self.now, self.now + ticks
        self.now += ticks
        if self.is_paused and not calls:
            self.paused.append(span)
            return
        mpi = ticks if calls else 0
        waiting = ticks - mpi if constructs and constructs[-1].name in ("fork", "wait_begin") else 0
        self.since_call += ticks - mpi
        if calls:
            self.in_mpi.append(span)
            self.add(CALL_ROWS, calls[-1].key, ticks, at=1)
        for key in {frame.key[:2]: frame.key for frame in reversed(regions)}.values():
            self.add(REGIONS, key, ticks, mpi, waiting, at=1)
        for frame in regions[-1:]:
            self.add(REGIONS, frame.key, ticks, mpi, waiting, at=4)
        for frame in constructs:
            self.add(CONSTRUCTS, frame.key, ticks, (ticks - mpi) * (frame is constructs[-1]), mpi,
                     at=1)

    def read_counter(self):
        count, regions = self.random.randrange(1, 1000), self.regions()
        if self.counter is not None and self.of_kind("enter"):
            self.add(COUNTERS, (2, 0, 0, 0), 0, 0, count)
        elif self.counter is not None:
            for key in {frame.key[:2] for frame in regions} | {(0, 0)}:
                self.add(COUNTERS, (2, 0, *key), count,
                         count * bool(regions and regions[-1].key[:2] == key))
        self.counter = (self.counter or 0) + count
        self.stream.put("reading", 1, data=varints([self.counter]))

    def attach(self):
        if self.has_counters:
            self.read_counter()

    def row_kind(self, frame):
        kinds = {"enter": CALL_ROWS, "region_enter": REGIONS, "function_enter": REGIONS}
        return kinds.get(frame.name, CONSTRUCTS)

    def open(self, name, fields, key):
        self.spend()
        self.stream.make_room(USUAL_CALL)
        self.attach()
        self.stream.put(name, *fields, time=self.now)
        self.frames.append(Frame(name, tuple(key), self.now))
        self.add(self.row_kind(self.frames[-1]), key, 1)
        return self.frames[-1]

    def close(self):
        self.spend()
        self.attach()
        self.stream.leave(self.now)
        frame = self.frames.pop()
        ticks, longest = self.now - frame.entered, self.longest[self.row_kind(frame)]
        if ticks > longest.get(frame.key, [0])[0]:
            longest[frame.key] = [ticks, self.now]
        return frame, ticks

    def enter_call(self, function):
        address = 0x7f0000001000 + 16 * self.pick()
        site = function + 1, self.random.choice([address, address | 1 << 63]), self.pick()
        frame = self.open("enter", (function, *site[1:]), site)
        self.add(SEGMENTS, self.last_call + site, 1, self.since_call)
        self.last_call, self.since_call = site, 0
        return frame

    def leave_call(self):
        frame, ticks = self.close()
        self.add(CALL_ROWS, frame.key, ticks * frame.completes,
                 ticks * (frame.waits_for_io and not frame.communicates), at=4)
        self.last_call = [frame, *self.of_kind("enter")][-1].key

    def add_message(self, site, size, sign=1):
        self.add(CALL_ROWS, site, sign * size, sign * (size < 512), at=2)

    def add_send(self, comm, peer, size, cancelled=0):
        key = ((0, peer + 1) if comm == 0 else (0, 8 - peer) if comm >= REVERSED_COMMS else
               (comm + 1, peer + 1))
        self.add(PEERS, (*key, cancelled), 1, size)
        self.add(SIZES, (size.bit_length() + 1, cancelled), 1, size)

    def put_opening(self, site):
        """Writes a record, and returns what counts it unless the call fails."""
        name = self.random.choice("send isend isend irecv irecv collective icollective rma_put "
                                  "rma_get rma_atomic io_begin".split())
        comm, peer, size, other = self.comm(), self.random.randrange(8), self.size(), self.size()
        posts = self.random.randrange(2)
        fields = {"send": (comm, peer, self.pick(), size), "irecv": (comm, ANY, self.pick()),
                  "collective": (peer, comm, ANY, size, other), "rma_put": (1, peer, size, posts),
                  "rma_atomic": (1, peer, size, posts, other, 2),
                  "io_begin": (self.pick(), posts, 0, size)}
        fields.update(isend=fields["send"], icollective=fields["collective"],
                      rma_get=fields["rma_put"])
        request, entered = self.stream.put(name, *fields[name]), self.frames[-1].entered

        def count():
            if request:
                self.requests[request] = Request(name, fields[name], site, entered)
            if name.endswith("collective"):
                self.counted[KINDS["collective"], *fields[name][:2], 0] += 1
            if name.endswith("send"):
                self.counted[KINDS["send"], *fields[name][:3]] += 1
                self.add_send(comm, peer, size)
                self.add_message(site, size)
            elif name.endswith("collective"):
                self.add(COLLECTIVES, (site[0], peer + 1, comm + 1), 1, size, other)
                self.add(CALL_ROWS, site, size, at=2)
            elif name.startswith("rma"):
                moved = {"rma_put": (size, 0), "rma_get": (0, size)}.get(name, (size, other))
                self.add(ONE_SIDED, (2, peer + 1, KINDS[name]), 1, *moved)
                self.add(CALL_ROWS, site, sum(moved), at=2)
        return count

    def posting_call(self):
        frame = self.enter_call(self.random.randrange(3))
        counts = [self.put_opening(frame.key) for _ in range(self.random.randrange(4))]
        if self.random.random() < .1:
            self.stream.put("failed")
        else:
            for count in counts:
                count()
            if self.random.random() < .05 and len(self.frames) < 12:
                self.random.choice([self.posting_call, self.region])()  # in a callback
        self.leave_call()

    def receiving_call(self):
        site, size = self.enter_call(3).key, self.size()
        self.stream.put("expect", 0, ANY, ANY)
        self.stream.put("recv", 0, 1, 2, size)
        self.add_message(site, size)
        self.leave_call()

    def complete(self, frame, number):
        """Returns the request if it is a transfer, which lasts until the call ends."""
        request, size = self.requests.pop(number), self.size()
        frame.completes = True
        if request.name in ("isend", "irecv") and self.random.random() < .1:
            self.stream.done("cancelled", number)
            if request.name == "isend":
                self.add_send(*request.fields[:2], request.fields[3], cancelled=1)
                self.add_message(request.site, request.fields[3], -1)
        elif request.name == "io_begin":
            frame.waits_for_io |= request.posted < frame.entered
            self.stream.done("io_done", number, request.fields[0], request.fields[3])
            return request
        elif request.name.startswith("rma"):
            self.stream.done("rma_done", number, 1)
        else:
            frame.communicates = True
            fields = (0, 1, 2, size) if request.name == "irecv" else request.fields * (
                request.name == "icollective")
            self.stream.done(f"{request.name}_done", number, *fields)
            if request.name == "irecv":
                self.add_message(request.site, size)

    def waiting_call(self):
        frame = self.enter_call(4)
        chosen = self.random.sample(list(self.requests), min(len(self.requests),
                                                             self.random.randrange(7)))
        transfers = [self.complete(frame, number) for number in chosen]
        self.leave_call()
        for request in filter(None, transfers):
            file, mode, _, size = request.fields
            begin = max(request.posted, self.last_io[1] * (self.last_io[0] == file + 1))
            self.add(IO, (file + 1, mode, size.bit_length() + 1), 1, size, self.now - begin)
            self.add(CALL_ROWS, request.site, size, at=2)
            self.last_io = file + 1, self.now

    def polling_call(self):
        site, polls = self.enter_call(5).key, self.random.randrange(2, 2 + self.variety)
        self.stream.put("polls", polls)
        self.add(CALL_ROWS, site, polls - 1)
        self.leave_call()

    def handling_call(self):
        frame, frees, number = self.enter_call(6), self.random.randrange(2), self.pick()
        kind = self.random.choice(["comm", "window", "file"])
        operation = DESTROY_HANDLE if frees else CREATE_HANDLE
        self.add(HANDLES, (*frame.key, KINDS[kind], frees), 1)
        if kind == "comm":
            self.stream.put("collective", operation, ANY, ANY)
            self.stream.put("comm_destroy" if frees else "comm_create", number)
            self.stream.put("collective_on", number)
            self.counted[KINDS["collective"], operation, number, 0] += 1
            self.add(COLLECTIVES, (7, operation + 1, number + 1), 1)
        elif kind == "window":
            self.stream.put("rma_collective", operation, number)
        else:
            self.stream.put("io_close" if frees else "io_open", number)
        self.leave_call()
        if kind == "file":
            self.add(IO, (number + 1, 2, 1), 1, 0, self.now - frame.entered)

    def enter_region(self):
        name, number = self.random.choice(["region_enter", "function_enter"]), self.pick()
        around = [frame.key[:2] for frame in self.regions()[-1:]] or [(0, 0)]
        self.open(name, (number,), (KINDS[name], number + 1, *around[0]))

    def region(self):
        self.enter_region()
        if not self.of_kind("enter"):
            self.steps(self.random.randrange(5))
        self.close()

    def around(self):
        return [0, *(frame.key[1] for frame in self.of_kind("fork", "team_begin"))][-1]

    def parallel_region(self):
        body, size, index = 0x4000 + self.pick(), self.random.randrange(2, 4), self.pick()
        forks = self.random.randrange(2)
        if forks:
            self.open("fork", (body, 0x5000, 2, 0),
                      (KINDS["fork"], body, 0x5000, 2, self.around(), 0, size, 0))
            self.stream.make_room = lambda size: None  # the team's size must be in the same block
        self.open("team_begin", (body, 3, 0, index, size),
                  (KINDS["team_begin"], body, 0, 0, 0, index + 1, size, 0))
        vars(self.stream).pop("make_room", None)
        self.steps(self.random.randrange(3))
        self.open("wait_begin", (index, 0x6000, 99),
                  (KINDS["wait_begin"], index, 0x6000, 0, body, 0, 0, 0))
        if self.random.randrange(2):
            self.open("task_begin", (body + 64,),
                      (KINDS["task_begin"], body + 64, 0, 0, body, 0, 0, 0))
            self.steps(1)
            self.close()
        for _ in range(2 + forks):
            self.close()

    def file_call(self):
        place = self.pick(), 0x7000, self.pick(), 1 + self.pick(), self.random.randrange(6)
        flags, size, way = self.random.randrange(8), self.size(), self.random.randrange(4)
        key = place[0] + 1, *place[1:], flags, size.bit_length() + 1
        self.spend()
        if way == 0:
            self.stream.put("file_totals", *place, time=self.now,
                            data=varints([flags, 5 * size, 7, 5, 40, 90, 3]))
            self.add(FILE_CALLS, key, 5, 40, 5 * size, 7)
            return
        self.stream.put("file_call", *place, time=(began := self.now))
        if way > 1:  # or else it is withdrawn by the next record
            self.spend()
            self.stream.put("file_return", place[3], flags, size, 1, time=self.now)
            self.add(FILE_CALLS, key, 1, self.now - began, size, min(1, self.now - began))

    def pause(self):
        self.spend()
        self.is_paused = not self.is_paused
        self.stream.put("pause" if self.is_paused else "resume", time=self.now)

    def steps(self, count):
        steps = {self.posting_call: 10, self.receiving_call: 3, self.waiting_call: 6,
                 self.polling_call: 1, self.handling_call: 1, self.file_call: 2,
                 self.pause: 8 if self.is_paused else .3}
        if len(self.frames) < 8:
            steps.update({self.region: 3, self.parallel_region: 1})
        for step in self.random.choices(list(steps), list(steps.values()), k=count):
            step()
        return self

    def loop(self, rounds):
        """The same few calls in each round but one. Their times differ, and so may their sizes."""
        seed, has_new_sizes = self.random.random(), self.random.random() < .3
        odd_round, shape = self.random.randrange(rounds), self.random
        earlier = self.requests
        for number in range(rounds):
            self.random, self.requests = random.Random(seed), {}
            if has_new_sizes:
                self.size = lambda: shape.randrange(2 ** shape.randrange(1, 20))
            for _ in range(self.random.randrange(1, 5)):
                self.random.choice([self.posting_call, self.posting_call, self.receiving_call,
                                    self.polling_call])()
                if number == odd_round and shape.randrange(2):
                    self.polling_call()
            while self.requests and seed < .8:
                self.waiting_call()
            earlier.update(self.requests)
        vars(self).pop("size", None)
        self.random, self.requests = shape, earlier

    def samples(self, count):
        for _ in range(count):
            in_call = self.random.randrange(2)
            stack = [0x550000001000 + self.pick() for _ in range(self.random.choice([1, 2, 3, 30]))]
            self.now += 1000
            for address in stack[1:]:
                self.stream.put("frame", address)
            self.stream.put("sample", stack[0], in_call, time=self.now)
            self.add(SAMPLE_ROWS, (in_call, *stack), 1)
        return self
