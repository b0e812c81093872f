"""What tracing adds to a real program.

A shared machine's speed wanders by far more than that. So the jobs run at the same time and take
turns on the cores, a moment each, and each is charged its own turns, from its start to its exit.
"""
import os
import random
import re
import select
import signal
import statistics
import time
from pathlib import Path

from bench import measure
from harness import mpis, product

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
RANKS, SECONDS, TURN, ROUNDS = 2, 10, 0.03, 9
PRELOAD = f"LD_PRELOAD={product.LIBRARY}"
VARIANTS = {"untraced": [], "untraced again": [], "mpitrace": [PRELOAD],
            "sampled at 200 Hz": [PRELOAD, "MPITRACE_SAMPLE=200"]}


def melt(steps):
    script = product.BUILD / "test-programs/in.melt"
    script.parent.mkdir(exist_ok=True)
    script.write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text()))
    return ["lmp", "-in", script, "-log", "none"]


class Job:
    """Its ranks are stopped except during its turns. Several get a core each."""

    def __init__(self, mpi, ranks, variables, command):
        self.launcher = product.start(*mpi.launcher(ranks), "sh", "-c",
                                      'echo $$; kill -STOP $$; exec env "$@"', "sh", *variables,
                                      *command)
        self.seconds, self.ranks = 0, []
        cores = sorted(os.sched_getaffinity(0))
        for number in range(ranks):
            process = int(self.launcher.stdout.readline())
            while Path(f"/proc/{process}/stat").read_text().split()[2] != "T":
                time.sleep(TURN)
            if ranks > 1:
                os.sched_setaffinity(process, [cores[number % len(cores)]])
            self.ranks.append(os.pidfd_open(process))

    def signal(self, number):
        for rank in self.ranks:
            try:
                signal.pidfd_send_signal(rank, number)
            except ProcessLookupError:
                pass

    def take_turn(self):
        began = time.perf_counter()
        self.signal(signal.SIGCONT)
        ended = select.select(self.ranks, [], [], TURN)[0]
        self.signal(signal.SIGSTOP)
        self.seconds += time.perf_counter() - began
        for rank in ended:
            self.ranks.remove(rank)
            os.close(rank)


def take_turns(mpi, ranks, command, names, chance):
    """{variant: its seconds}"""
    jobs = {name: Job(mpi, ranks, VARIANTS[name], command)
            for name in chance.sample(names, len(names))}
    while unfinished := [job for job in jobs.values() if job.ranks]:
        for job in chance.sample(unfinished, len(unfinished)):
            job.take_turn()
    for job in jobs.values():
        product.finish(job.launcher)
    assert len(list(Path().glob("*/trace.otf2"))) == sum(bool(VARIANTS[name]) for name in names)
    measure.clear_scratch()
    return {name: job.seconds for name, job in jobs.items()}


def compare(title, mpi, ranks, command, names):
    rounds = [take_turns(mpi, ranks, command, names, random.Random(seed))
              for seed in range(ROUNDS)]
    untraced = [(its["untraced"] + its["untraced again"]) / 2 for its in rounds]
    rows = []
    for name in names[1:]:
        added = [its[name] / (base if VARIANTS[name] else its["untraced"]) - 1
                 for its, base in zip(rounds, untraced)]
        rows.append([name, f"{statistics.mean(added):+.2%}",
                     f"{statistics.stdev(added) / ROUNDS ** 0.5:.2%}"])
    measure.table(f"Added to {title} in {statistics.mean(untraced):.1f} s, merge included",
                  ["", "mean", "its standard error"], *rows)


def lammps():
    mpi = mpis.get("openmpi")
    trial = mpi.run(RANKS, *melt(500)).stdout
    steps = round(500 * SECONDS / float(re.search(r"Loop time of ([\d.]+)", trial).group(1)))
    compare(f"LAMMPS melt, {steps} steps on {RANKS} ranks", mpi, RANKS, melt(steps), list(VARIANTS))
