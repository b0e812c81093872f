"""Traces that are far larger than --memory. These need about 20 GB of disk, and 8 GB to compare."""
import os
import shutil
import subprocess
import time
import zlib
from pathlib import Path
from typing import NamedTuple

from bench import measure
from harness import product

CAP = 512_000_000
EVENTS_PER_STEP = {"halo": 22, "pingpong": 6}
COMMANDS = {
    "report": ["report", "--format", "json"],
    "brief report": ["report"],
    "view": ["view", "-o", "out/page.html"],
    "Vampir": ["export", "--format", "vampir", "-o", "out/cut"],
    "Paraver": ["export", "--format", "paraver", "-o", "out/run"],
    "Perfetto": ["export", "--format", "perfetto", "-o", "-"]}
EXPORTS = ["Vampir", "Paraver", "Perfetto"]


class Case(NamedTuple):
    pattern: str
    ranks: int
    events: int
    compared: list[str]  # these commands are also run without the cap
    capped: list[str]


CASES = [Case("pingpong", 2, 200_000_000, ["report"], []),
         Case("halo", 1024, 200_000_000, ["report"], []),
         Case("halo", 64, 100_000_000, ["view"], EXPORTS),
         Case("alltoall", 4096, 8 * 4096 * 4095, ["brief report"], ["view", *EXPORTS])]


class Outcome(NamedTuple):
    cpu_seconds: float
    seconds: float
    peak_bytes: int
    checksum: int

    def __str__(self):
        return f"{self.cpu_seconds:.0f} s, {self.seconds:.0f} s, {self.peak_bytes / 1e6:,.0f} MB"


def add_to_checksum(checksum, stream):
    while piece := stream.read(1 << 20):
        checksum = zlib.crc32(piece, checksum)
    return checksum


def run(command, *options):
    """On one thread, so that the CPU time is what an idle machine would take."""
    name, *words = COMMANDS[command]
    Path("out").mkdir()
    began = time.perf_counter()
    with subprocess.Popen([product.tool(name), *words, "--threads", "1", *options, "trace"],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        checksum = add_to_checksum(0, child.stdout)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - began
    assert child.returncode == 0, f"{command} gave status {child.returncode}"
    for path in sorted(Path("out").rglob("*.[hj]*")):  # the page and its tiles
        with path.open("rb") as file:
            checksum = add_to_checksum(checksum, file)
    shutil.rmtree("out")
    return Outcome(usage.ru_utime + usage.ru_stime, seconds, usage.ru_maxrss * 1024, checksum)


def rows_of(case):
    per_step = case.ranks * EVENTS_PER_STEP.get(case.pattern, 8 * (case.ranks - 1))
    product.run(product.BUILD / "tests/bench/synthetic_trace", "trace", case.ranks,
                round(case.events / per_step), case.pattern, timeout=900)
    for command in case.compared + case.capped:
        label = (f"{command}, {case.pattern}, {case.ranks:,} ranks", f"{case.events / 1e6:.0f}")
        capped = run(command, "--memory", str(CAP))
        assert capped.peak_bytes <= CAP, f"{label[0]}: {capped}"
        if command not in case.compared:
            yield [*label, "", str(capped), ""]
            continue
        whole = run(command)
        assert capped.checksum == whole.checksum, f"{label[0]}: the output differs"
        yield [*label, str(whole), str(capped), f"{capped.cpu_seconds / whole.cpu_seconds:.1f}"]
    measure.clear_scratch()


def memory():
    measure.table("Traces larger than the memory: CPU time, wall time and peak",
                  ["", "million events", "by default", f"--memory {CAP // 10**6}M", "CPU ratio"],
                  *(row for case in CASES for row in rows_of(case)))
