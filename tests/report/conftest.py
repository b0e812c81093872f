"""What the report's tests share."""
import csv
import io

import pytest

from harness import product, synthetic


class Report:
    """Runs mpitrace-report."""

    json = staticmethod(product.report)

    @staticmethod
    def run(*arguments, **options):
        return product.run(product.tool("report"), *arguments, **options)

    def text(self, *arguments, **options):
        return self.run(*arguments, **options).stdout

    def prose(self, *arguments):
        """The text without its line breaks and padding."""
        return " ".join(self.text(*arguments).split())

    def csv(self, trace, section, *options):
        text = self.text("--format", "csv", "--section", section, *options, trace)
        return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def report():
    return Report()


@pytest.fixture
def stepped():
    """Builds a run of steps, in each of which every rank computes and then joins a barrier."""
    def build(steps, hosts=None, barrier=0.0, folder="synthetic"):
        trace = synthetic.Trace(len(steps[0]), hosts)
        now = 0.01
        for thread in trace.threads:
            thread.call("MPI_Init", 0, now, site="solver.c:10")
        for step in steps:
            end = now + max(step) + barrier
            for thread, work in zip(trace.threads, step):
                thread.call("MPI_Wtick", now, now, site="solver.c:41")
                thread.collective("MPI_Barrier", now + work, end, site="solver.c:88")
            now = end
        for thread in trace.threads:
            thread.call("MPI_Finalize", now, now + 0.01, site="solver.c:99")
        return trace.write(folder)
    return build


@pytest.fixture
def line_of():
    """The number of the one line of a source file that holds some text."""
    def find(source, text):
        lines = (product.SOURCE / source).read_text().splitlines()
        (number,) = [number for number, line in enumerate(lines, 1) if text in line]
        return number
    return find


@pytest.fixture
def in_team():
    """The output of --parallel. Only the main build has the drivers for MPI."""
    def run(mpi, members, *arguments, **options):
        return mpi.run(members, product.PREFIX / "bin/mpitrace-report", "--parallel", *arguments,
                       **options).stdout
    return run
