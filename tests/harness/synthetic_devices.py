"""Synthetic traces with accelerators, in our conventions or in Score-P's.

    trace = DeviceTrace(2)
    stream = trace.stream(0, device=0)
    stream.kernel(1, 2, "dgemm")
    stream.copy(2, 3, 4096)
    trace.wait(trace[0], 1, 3, site="solve.cu:41")
"""
import _otf2 as otf2

from harness.synthetic import ATTRIBUTES, UNDEFINED, Thread, Trace

KERNEL = otf2.RegionRole(40)  # since OTF2 3.1


class Stream(Thread):
    def __init__(self, trace, rank, device, name):
        super().__init__(trace, rank)
        self.device, self.name = device, name

    def visit(self, begin, end, name, role, **attributes):
        region = self.trace.device_region(name, role)
        self.record(begin, "Enter", region, **attributes)
        self.record(end, "Leave", region)

    def kernel(self, begin, end, name="kernel"):
        self.visit(begin, end, name,
                   KERNEL if self.trace.style == "Score-P 8" else otf2.REGION_ROLE_FUNCTION)

    def copy(self, begin, end, size, to_host=False):
        if self.trace.style == "ours":
            self.visit(begin, end, "copy device to host" if to_host else "copy host to device",
                       otf2.REGION_ROLE_DATA_TRANSFER, bytes=size)
            return
        window = self.trace.once("window", self.trace.window)
        self.record(begin, "RmaPut" if to_host else "RmaGet", window, 0, size, 42)
        self.record(end, "RmaOpCompleteBlocking", window, 42)

    def lose(self, begin, end=None):
        self.record(begin, "MeasurementOnOff", otf2.MEASUREMENT_OFF, lost=1)
        if end is not None:
            self.record(end, "MeasurementOnOff", otf2.MEASUREMENT_ON, lost=1)


class DeviceTrace(Trace):
    attributes = {**ATTRIBUTES, "lost": "UINT8", "bytes": "UINT64"}

    def __init__(self, ranks, hosts=None, style="ours"):
        """The `style` "Score-P 7" has streams in their processes, and no nodes for devices."""
        super().__init__(ranks, hosts)
        self.style, self.foreign = style, style != "ours"

    def stream(self, rank, device=0, name=None):
        self.threads.append(Stream(self, rank, device,
                                   name or f"CUDA[{device}:{len(self.threads)}]"))
        return self.threads[-1]

    def device_region(self, name, role, paradigm=otf2.PARADIGM_CUDA):
        return self.once(("device region", name), lambda: self.define(
            "Region", self.text(name), self.text(name), self.text(""), role, paradigm,
            otf2.REGION_FLAG_NONE, UNDEFINED, 0, 0))

    def wait(self, thread, begin, end, name="cudaDeviceSynchronize", site=None):
        region = self.device_region(name, otf2.REGION_ROLE_WRAPPER)
        thread.record(begin, "Enter", region, **({"site": self.site(site)} if site else {}))
        thread.record(end, "Leave", region)

    def system(self):
        hosts, nodes, groups = list(dict.fromkeys(self.hosts)), {}, {}
        for row in super().system():
            stream = self.threads[row[1]] if row[0] == "Location" else None
            if not isinstance(stream, Stream):
                yield row
                continue
            group, host = stream.rank, hosts.index(self.hosts[stream.rank])
            if self.style != "Score-P 7":
                if (host, stream.device) not in nodes:
                    node = nodes[host, stream.device] = 1 + len(hosts) + len(nodes)
                    yield ("SystemTreeNode", node, self.text(str(stream.device)),
                           self.text("CUDA Device"), host + 1)
                    yield ("SystemTreeNodeProperty", node, self.text("Device name"),
                           otf2.TYPE_STRING, otf2.AttributeValue(stringRef=self.text("Model X")))
                if (stream.rank, stream.device) not in groups:
                    groups[stream.rank, stream.device] = self.ranks + len(groups)
                    yield ("LocationGroup", groups[stream.rank, stream.device],
                           self.text("CUDA Context"), otf2.LOCATION_GROUP_TYPE_ACCELERATOR,
                           nodes[host, stream.device], stream.rank)
                group = groups[stream.rank, stream.device]
            yield ("Location", row[1], self.text(stream.name),
                   otf2.LOCATION_TYPE_ACCELERATOR_STREAM, len(stream.records), group)
