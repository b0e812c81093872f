"""`make bench`: every figure is a ratio, or stands beside its peers from the same run."""
import argparse
import os
import tempfile

from bench import (budget, design, file_io, in_job, lammps, members, memory, metadata, off_cpu,
                   offline, openmp, summary)

BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (
    in_job.calls, in_job.many, in_job.job, in_job.hosts, members.members, lammps.lammps,
    openmp.openmp, openmp.hybrid, off_cpu.off_cpu, file_io.io, metadata.metadata,
    offline.report, offline.parallel, offline.scaling, offline.many_offline, offline.pack,
    offline.view, memory.memory, budget.budget, summary.summary, design.design)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=[[], *BENCHMARKS])
    for name in parser.parse_args().names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            BENCHMARKS[name]()


if __name__ == "__main__":
    main()
