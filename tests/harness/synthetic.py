"""Builds small OTF2 traces with exact times, in the conventions of docs/otf2.md.

    trace = Trace(2)
    trace[0].send(3, 4, to=1, size=8, site="halo.c:41")
    trace[1].recv(1, 5, source=0, size=8)
    anchor = trace.write("late")

Times are seconds, and peers and roots are world ranks. Add each thread's calls in order of time.
Records that have no method here go through Thread.record(), and definitions through Trace.define().
"""
from collections import Counter
from pathlib import Path

import _otf2 as otf2

TICKS = 10 ** 9
UNDEFINED = 2 ** 32 - 1
WORLD, SELF = 0, 1
ATTRIBUTES = {"site": "CALLING_CONTEXT", "calls": "UINT64", "sources": "GROUP",
              "unfinished": "UINT8", "comm": "COMM", "source": "UINT32", "tag": "UINT32",
              "operation": "UINT32", "root": "UINT32", "region": "REGION", "duration_ns": "UINT64",
              "first_ns": "UINT64", "last_ns": "UINT64", "thread": "LOCATION",
              "lock_wait_ns": "UINT64", "longest_work_ns": "UINT64",
              "off_cpu_ns": "UINT64", "blocked_ns": "UINT64", "preempted_ns": "UINT64",
              "system_ns": "UINT64", "bytes_read": "UINT64", "bytes_written": "UINT64",
              "children_ns": "UINT64", "io_calls": "UINT64"}
ADDERS = {"CALLING_CONTEXT": "CallingContextRef", "GROUP": "GroupRef", "COMM": "CommRef",
          "REGION": "RegionRef", "LOCATION": "LocationRef"}


def operation(function):
    """The OTF2 operation of a function such as MPI_Iallreduce or MPI_Neighbor_allgather."""
    name = function[4:].upper().removeprefix("I").removeprefix("NEIGHBOR_")
    return getattr(otf2, f"COLLECTIVE_OP_{name}", otf2.COLLECTIVE_OP_CREATE_HANDLE)


class Thread:
    def __init__(self, trace, rank):
        self.trace, self.rank, self.records = trace, rank, []
        self.definitions = []  # its own, as (kind in OTF2_DefWriter.h, arguments...)

    def record(self, time, kind, *arguments, **attributes):
        """Any record, named as in OTF2_EvtWriter.h, with mpitrace's attributes."""
        self.records.append((round(time * TICKS), kind, arguments, attributes))

    def enter(self, time, name, paradigm=None, site=None):
        self.record(time, "Enter", self.trace.region(name, paradigm),
                    **({"site": self.trace.site(site)} if site else {}))

    def leave(self, time, name, paradigm=None, **attributes):
        self.record(time, "Leave", self.trace.region(name, paradigm), **attributes)

    def call(self, name, enter, leave, opening=(), closing=(), site=None, **attributes):
        """`opening` and `closing` are records, as (kind, arguments...), at its two ends."""
        self.enter(enter, name, site=site)
        for time, records in ((enter, opening), (leave, closing)):
            for record in records:
                self.record(time, *record)
        self.leave(leave, name, **attributes)

    def init(self, enter, leave):
        self.call("MPI_Init", enter, leave)

    def finalize(self, enter, leave):
        self.call("MPI_Finalize", enter, leave)

    def envelope(self, peer, comm, tag, size):
        return self.trace.peers(comm, self.rank).index(peer), comm, tag, size

    def send(self, enter, leave, to, size=8, tag=0, comm=WORLD, name="MPI_Send", **options):
        self.call(name, enter, leave, [("MpiSend", *self.envelope(to, comm, tag, size))], **options)

    def recv(self, enter, leave, source, size=8, tag=0, comm=WORLD, name="MPI_Recv", **options):
        self.call(name, enter, leave, (), [("MpiRecv", *self.envelope(source, comm, tag, size))],
                  **options)

    def isend(self, enter, leave, to, size=8, tag=0, comm=WORLD, name="MPI_Isend", **options):
        """Like irecv() and icollective(), returns a request to pass to wait()."""
        request = self.trace.number("request")
        self.call(name, enter, leave, [("MpiIsend", *self.envelope(to, comm, tag, size), request)],
                  **options)
        return "MpiIsendComplete", request

    def irecv(self, enter, leave, source, size=8, tag=0, comm=WORLD, name="MPI_Irecv", **options):
        request = self.trace.number("request")
        self.call(name, enter, leave, (), [("MpiIrecvRequest", request)], **options)
        return "MpiIrecv", *self.envelope(source, comm, tag, size), request

    def wait(self, enter, leave, *requests, name="MPI_Waitall", **options):
        self.call(name, enter, leave, (), requests, **options)

    def meeting(self, name, comm, root, sent, received):
        peers = self.trace.peers(comm, self.rank)
        root = (UNDEFINED if root is None else peers.index(root) if root in peers
                else UNDEFINED - 1 if root == self.rank else UNDEFINED - 2)
        return operation(name), comm, root, sent, received

    def collective(self, name, enter, leave, root=None, comm=WORLD, sent=8, received=8,
                   sources=None, site=None):
        self.enter(enter, name, site=site)
        self.record(enter, "MpiCollectiveBegin")
        self.record(leave, "MpiCollectiveEnd", *self.meeting(name, comm, root, sent, received),
                    **({} if sources is None else {"sources": self.trace.group(sources, True)}))
        self.leave(leave, name)

    def icollective(self, name, enter, leave, root=None, comm=WORLD, sent=8, received=8, **options):
        request = self.trace.number("request")
        self.call(name, enter, leave, [("NonBlockingCollectiveRequest", request)], **options)
        return ("NonBlockingCollectiveComplete", *self.meeting(name, comm, root, sent, received),
                request)

    def io(self, name, enter, leave, file, size, **options):
        mode = otf2.IO_OPERATION_MODE_READ if "read" in name else otf2.IO_OPERATION_MODE_WRITE
        handle, number = self.trace.file(file), self.trace.number("request")
        self.call(name, enter, leave,
                  [("IoOperationBegin", handle, mode, otf2.IO_OPERATION_FLAG_NONE, size, number)],
                  [("IoOperationComplete", handle, size, number)], **options)


class Trace:
    attributes = ATTRIBUTES

    def __init__(self, ranks, hosts=None, foreign=False):
        """`hosts` names each rank's host. A `foreign` trace lacks mpitrace's attributes."""
        self.foreign = foreign
        self.ranks, self.hosts = ranks, hosts or ["node"] * ranks
        self.threads = [Thread(self, rank) for rank in range(ranks)]
        self.counts, self.known, self.definitions, self.sides = Counter(), {}, [], {}
        self.properties = []
        self.group(range(ranks), kind="COMM_LOCATIONS")
        self.comm(range(ranks), name="MPI_COMM_WORLD")
        self.define("Comm", self.text("MPI_COMM_SELF"), self.group([], kind="COMM_SELF"), UNDEFINED,
                    otf2.COMM_FLAG_NONE)

    def __getitem__(self, rank):
        return self.threads[rank]

    def thread(self, rank):
        """Adds a thread to a rank."""
        self.threads.append(Thread(self, rank))
        return self.threads[-1]

    def number(self, kind):
        self.counts[kind] += 1
        return self.counts[kind] - 1

    def define(self, kind, *arguments, numbered_as=None):
        """Any definition that has an id, named as in OTF2_GlobalDefWriter.h. Returns the id."""
        number = self.number(numbered_as or kind)
        self.definitions.append((kind, number, *arguments))
        return number

    def once(self, key, make):
        if key not in self.known:
            self.known[key] = make()
        return self.known[key]

    def text(self, text):
        return self.once(("text", text), lambda: self.define("String", text))

    def region(self, name, paradigm=None):
        """`paradigm` is USER, COMPILER, SAMPLING or, for a step, LOOP."""
        paradigm = paradigm or ("MPI" if name.startswith("MPI_") else "USER")
        role = otf2.REGION_ROLE_LOOP if paradigm == "LOOP" else otf2.REGION_ROLE_FUNCTION
        function, mark, declared = name.rpartition("#")
        name, declared = (function, int(declared)) if mark and declared.isdigit() else (name, 0)
        return self.once(("region", name, paradigm), lambda: self.define(
            "Region", self.text(name), self.text(name), self.text(""), role,
            getattr(otf2, "PARADIGM_" + paradigm.replace("LOOP", "USER")), otf2.REGION_FLAG_NONE,
            UNDEFINED, declared, 0))

    def site(self, path):
        """The context of a frame, or of several joined by " > ", the outermost first. A frame is

            halo.c:41                             a line of main
            solve@halo.c:41                       a line of the executable, or of a script (.py)
            solve#38@halo.c:41                    the same, in a function declared on line 38
            solve@halo.c:41@/home/me/libhalo.so   a line of a shared library
            VecNorm@/usr/lib/libpetsc.so+0x12     code without lines; the name may be left out
            VecNorm@/usr/lib/libpetsc.so+tail     a function that left the stack by a tail call

        A module is a library if its name has ".so", and the MPI's if that starts with "libmpi".
        """
        parent = UNDEFINED
        for frame in path.split(" > "):
            parent = self.once(("site", parent, frame), lambda: self.frame(frame, parent))
        return parent

    def frame(self, frame, parent):
        function, place, module = (frame.split("@") + [""])[:3] if "@" in frame else ("", frame, "")
        properties = {}
        if place.endswith("+tail"):
            module, line = place.removesuffix("+tail"), UNDEFINED
            properties = {"no_line": "tail call", "module_kind": "library"}
        elif "+0x" in place:
            module, _, offset = place.rpartition("+")
            properties = {"offset": offset, "no_line": "no debug information"}
            function, line = function or f"{Path(module).name}+{offset}", UNDEFINED
        else:
            file, _, number = place.rpartition(":")
            line = self.define("SourceCodeLocation", self.text(file), int(number))
            if file.endswith(".py") or file.startswith("<"):
                properties = {"module_kind": "script"}
        if module:
            name = Path(module).name
            properties.update(module=module, module_kind="mpi" if name.startswith("libmpi")
                              else "library" if ".so" in name else "program")
        context = self.define("CallingContext", self.region(function or "main", "SAMPLING"), line,
                              parent)
        for name, value in properties.items():
            self.properties.append((
                "CallingContextProperty", context, self.text(f"mpitrace::{name}"), otf2.TYPE_STRING,
                otf2.AttributeValue(stringRef=self.text(value))))
        return context

    def group(self, ranks, of_locations=False, kind="COMM_GROUP"):
        kind = getattr(otf2, "GROUP_TYPE_" + ("LOCATIONS" if of_locations else kind))
        return self.once(("group", kind.value, *ranks), lambda: self.define(
            "Group", self.text(""), kind, otf2.PARADIGM_MPI, otf2.GROUP_FLAG_NONE, list(ranks)))

    def comm(self, ranks, remote=None, name=""):
        """A communicator of these world ranks, or an intercommunicator between two lists."""
        sides = [list(ranks)] + ([list(remote)] if remote else [])
        comm = self.define("InterComm" if remote else "Comm", self.text(name),
                           *map(self.group, sides), UNDEFINED, otf2.COMM_FLAG_NONE,
                           numbered_as="Comm")
        self.sides[comm] = sides
        return comm

    def peers(self, comm, rank):
        sides = self.sides.get(comm, [[rank]])
        return sides[-1] if rank in sides[0] else sides[0]

    def window(self, comm=WORLD):
        return self.define("RmaWin", self.text("window"), comm, otf2.RMA_WIN_FLAG_NONE)

    def file(self, name):
        """The handle of a file."""
        paradigm = self.once("io", lambda: self.define(
            "IoParadigm", self.text("MPI-IO"), self.text("MPI-IO"), otf2.IO_PARADIGM_CLASS_PARALLEL,
            otf2.IO_PARADIGM_FLAG_NONE, [], [], []))
        return self.once(("file", name), lambda: self.define(
            "IoHandle", self.text(name), self.define("IoRegularFile", self.text(name), 0),
            paradigm, otf2.IO_HANDLE_FLAG_NONE, WORLD, UNDEFINED))

    def property(self, name, value, rank=None):
        """Sets mpitrace::NAME on the job or on a rank."""
        self.properties.append((
            "SystemTreeNodeProperty" if rank is None else "LocationGroupProperty", rank or 0,
            self.text(f"mpitrace::{name}"), otf2.TYPE_STRING,
            otf2.AttributeValue(stringRef=self.text(str(value)))))

    def system(self):
        """The definitions of hosts, processes, locations and attributes."""
        hosts, text = list(dict.fromkeys(self.hosts)), self.text
        yield "SystemTreeNode", 0, text("machine"), text("machine"), UNDEFINED
        for number, host in enumerate(hosts):
            yield "SystemTreeNode", number + 1, text(host), text("node"), 0
        for rank, host in enumerate(self.hosts):
            yield ("LocationGroup", rank, text(f"rank {rank}"), otf2.LOCATION_GROUP_TYPE_PROCESS,
                   hosts.index(host) + 1, UNDEFINED)
        for number, thread in enumerate(self.threads):
            yield ("Location", number, text("thread"), otf2.LOCATION_TYPE_CPU_THREAD,
                   len(thread.records), thread.rank)
        for number, (name, kind) in enumerate({} if self.foreign else self.attributes.items()):
            yield ("Attribute", number, text(f"mpitrace::{name}"), text(""),
                   getattr(otf2, f"TYPE_{kind}"))

    def write_events(self, archive):
        otf2.Archive_OpenEvtFiles(archive)
        otf2.Archive_OpenDefFiles(archive)
        attached = otf2.AttributeList_New()
        for number, thread in enumerate(self.threads):
            writer = otf2.Archive_GetEvtWriter(archive, number)
            for time, kind, arguments, attributes in thread.records:
                for name, value in attributes.items():
                    adder = ADDERS.get(self.attributes[name], self.attributes[name].title())
                    getattr(otf2, f"AttributeList_Add{adder}")(
                        attached, list(self.attributes).index(name), value)
                getattr(otf2, f"EvtWriter_{kind}")(writer, attached, time, *arguments)
            otf2.Archive_CloseEvtWriter(archive, writer)
            writer = otf2.Archive_GetDefWriter(archive, number)
            for kind, *arguments in thread.definitions:
                getattr(otf2, f"DefWriter_Write{kind}")(writer, *arguments)
            otf2.Archive_CloseDefWriter(archive, writer)
        otf2.AttributeList_Delete(attached)
        otf2.Archive_CloseDefFiles(archive)
        otf2.Archive_CloseEvtFiles(archive)

    def write(self, folder="synthetic"):
        """Returns the anchor's path."""
        archive = otf2.Archive_Open(str(folder), "trace", otf2.FILEMODE_WRITE, 1 << 18, 1 << 18,
                                    otf2.SUBSTRATE_POSIX, otf2.COMPRESSION_NONE)
        flush = otf2.FlushCallbacks(pre_flush=lambda *_: otf2.FLUSH, post_flush=None)
        otf2.Archive_SetFlushCallbacks(archive, flush, None)
        otf2.Archive_SetSerialCollectiveCallbacks(archive)
        self.write_events(archive)
        writer = otf2.Archive_GetGlobalDefWriter(archive)
        end = max((record[0] for thread in self.threads for record in thread.records), default=0)
        otf2.GlobalDefWriter_WriteClockProperties(writer, TICKS, 0, end, otf2.UNDEFINED_TIMESTAMP)
        definitions = [*self.system(), *self.definitions, *self.properties]
        for kind, *arguments in sorted(definitions, key=lambda row: row[0] != "String"):
            getattr(otf2, f"GlobalDefWriter_Write{kind}")(writer, *arguments)
        otf2.Archive_Close(archive)
        return Path(folder).absolute() / "trace.otf2"
