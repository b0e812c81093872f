"""Synthetic runs with file I/O outside MPI, in the conventions of docs/otf2.md."""
import _otf2 as otf2

from harness import profiles, synthetic
from harness.synthetic import TICKS, UNDEFINED

MODES = {"read": otf2.IO_OPERATION_MODE_READ, "write": otf2.IO_OPERATION_MODE_WRITE,
         "flush": otf2.IO_OPERATION_MODE_FLUSH}


class Trace(profiles.Trace):
    attributes = {**synthetic.ATTRIBUTES, "buffered": "UINT8", "sync": "UINT8",
                  "format_ns": "UINT64"}

    def __init__(self, ranks, end, foreign=False):
        super().__init__(ranks, end)
        self.foreign = foreign
        if not foreign:
            self.property("io", "on")

    def handle(self, path, interface, parent=UNDEFINED):
        self.once("io", lambda: self.file("(none)") and None)
        paradigm = self.once(("io", interface), lambda: self.define(
            "IoParadigm", self.text(interface), self.text(interface), otf2.IO_PARADIGM_CLASS_SERIAL,
            otf2.IO_PARADIGM_FLAG_NONE, [], [], []))
        return self.once(("handle", path, interface, parent), lambda: self.define(
            "IoHandle", self.text(path), self.define("IoRegularFile", self.text(path), 0), paradigm,
            otf2.IO_HANDLE_FLAG_NONE, UNDEFINED, parent))

    def io(self, thread, begin, end, action="write", size=0, name=None, path="/run/out.dat",
           interface="POSIX", site="a.c:5", parent=UNDEFINED, total=None, formats=0, **marks):
        """One call. With `total`, as (calls, seconds), their total, which is written at `end`."""
        name, handle = name or action, self.handle(path, interface, parent)
        role = otf2.REGION_ROLE_FILE_IO if action in MODES else otf2.REGION_ROLE_FILE_IO_METADATA
        region = self.once(("file region", name), lambda: self.define(
            "Region", self.text(name), self.text(name), self.text(""), role, otf2.PARADIGM_NONE,
            otf2.REGION_FLAG_NONE, UNDEFINED, 0, 0))
        if total:
            marks.update(calls=total[0], duration_ns=round(total[1] * TICKS),
                         first_ns=round((end - begin) * TICKS), last_ns=0)
            begin = end
        if formats:
            marks.update(format_ns=round(formats * TICKS))
        thread.record(begin, "Enter", region, **({} if self.foreign else {"site": self.site(site)}))
        if size and action not in ("read", "write"):
            thread.record(begin, "IoOperationBegin", handle, MODES["write"], 0, size, 0)
            thread.record(begin, "IoOperationComplete", handle, size, 0)
        if action in MODES:
            size *= action != "flush"
            thread.record(begin, "IoOperationBegin", handle, MODES[action], 0, size, 0)
            if "unfinished" not in marks:
                thread.record(end, "IoOperationComplete", handle, size, 0)
        elif "unfinished" in marks:
            pass
        elif action == "open":
            thread.record(end, "IoCreateHandle", handle, otf2.IO_ACCESS_MODE_READ_WRITE, 0, 0)
        else:
            thread.record(end, "IoDestroyHandle", handle)
        thread.record(end, "Leave", region, **marks)

    def barrier(self, arrivals, site="a.c:9"):
        for thread, arrival in zip(self.threads, arrivals):
            thread.collective("MPI_Barrier", arrival, max(arrivals), sent=0, received=0, site=site)


def mixed():
    """Two ranks from 1 s to 11 s. Rank 0's totals overlap each other and a single call."""
    trace = Trace(2, 11)
    first, second = trace.threads
    text = {"path": "/run/log.txt", "interface": "ISOC", "buffered": 1}
    trace.io(first, 1, 1.5, "open", site="a.c:3")
    trace.io(first, 2, 3, size=1 << 20)
    trace.io(first, 3, 3.5, "flush", name="fsync", site="a.c:6", sync=1)
    trace.io(first, 3.5, 3.75, "close", site="a.c:7")
    trace.io(first, 5, 6, size=4096, name="fwrite", site="a.c:22", path="/run/log.txt",
             interface="ISOC")
    trace.io(first, 4, 8, size=24_000, name="fprintf", site="a.c:20", total=(1000, 1.5),
             formats=1.5, **text)
    trace.io(first, 7, 8, size=400, name="fputs", site="a.c:21", total=(100, 0.25), **text)
    trace.io(second, 2, 4, "read", 70_000, path="/run/in.dat",
             site="a.c:30 > H5Dread@/usr/lib/libhdf5.so+0x10")
    trace.barrier([9, 5])
    return trace
