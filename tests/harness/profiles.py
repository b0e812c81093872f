"""Synthetic traces with samples, regions, counters and resources, and how to read their reports."""
import _otf2 as otf2

from harness import product, synthetic

PERIOD = 0.01
MIB = 1 << 20
LEVELS = {"memory", "peak_memory"}


class Trace(synthetic.Trace):
    """Records may be added in any order of time. Those at one time keep theirs."""

    def __init__(self, ranks, end, hosts=None):
        """The run lasts from 1 s to `end`."""
        super().__init__(ranks, hosts)
        self.end = end
        for thread in self.threads:
            thread.init(0, 1)

    def sample(self, thread, begin, end, stack):
        """Fills a span with samples of a stack such as "main@a.c:1 > f@a.c:9", or of a context."""
        self.once("timer", lambda: self.define(
            "InterruptGenerator", self.text("timer"), otf2.INTERRUPT_GENERATOR_MODE_TIME,
            otf2.BASE_DECIMAL, -9, round(PERIOD * synthetic.TICKS)))
        context = self.site(stack) if isinstance(stack, str) else stack
        for index in range(round((end - begin) / PERIOD)):
            thread.record(begin + (index + 0.5) * PERIOD, "CallingContextSample", context, 1, 0)

    def read(self, thread, time, occurrence, values):
        def define():
            members = [self.define(
                "MetricMember", self.text(name), self.text(""), otf2.METRIC_TYPE_OTHER,
                otf2.METRIC_ABSOLUTE_POINT if name in LEVELS else otf2.METRIC_ACCUMULATED_START,
                otf2.TYPE_UINT64, otf2.BASE_DECIMAL, 0, self.text("#")) for name in values]
            return self.define("MetricClass", members, occurrence, otf2.RECORDER_KIND_CPU)
        thread.record(time, "Metric", self.once(("metrics", *values), define),
                      [otf2.TYPE_UINT64] * len(values),
                      [otf2.MetricValue(unsigned_int=round(value)) for value in values.values()])

    def counters(self, thread, time, **values):
        self.read(thread, time, otf2.METRIC_SYNCHRONOUS_STRICT, values)

    def resources(self, rank, time, **values):
        self.read(self[rank], time, otf2.METRIC_ASYNCHRONOUS, values)

    def write(self, folder="synthetic"):
        for thread in self.threads[:self.ranks]:
            thread.finalize(self.end, self.end + 0.5)
        for thread in self.threads:
            thread.records.sort(key=lambda record: record[0])
        return super().write(folder)


def section(trace, name, *options, key=None):
    """The rows of a section; with `key`, by the values of that key or those keys."""
    rows = product.report(trace, "--section", name, *options)[name]
    if isinstance(key, tuple):
        return {tuple(row[part] for part in key): row for row in rows}
    return {row[key]: row for row in rows} if key else rows


def pick(row, *keys):
    return tuple(row[key] for key in keys)


def text(*arguments):
    return product.run(product.tool("report"), *arguments).stdout


def findings(trace, *options):
    return section(trace, "findings", *options, key="kind")
