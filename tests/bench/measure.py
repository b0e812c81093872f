"""What the benchmarks share: timing a command, and printing a table."""
import os
import shutil
import subprocess
import time
from typing import NamedTuple

from harness import product


class Usage(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


def timed(*command, env=None):
    began = time.perf_counter()
    with product.start(*command, env=env, stderr=subprocess.DEVNULL) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0, f"{command} gave status {child.returncode}"
    return Usage(time.perf_counter() - began, usage.ru_maxrss * 1024, output)


def quickest(repeats, *command, env=None):
    return min(timed(*command, env=env) for _ in range(repeats))


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def clear_scratch():
    for entry in os.scandir():
        (shutil.rmtree if entry.is_dir() else os.unlink)(entry.path)


def table(title, *rows):
    print(f"\n{title}")
    widths = [max(len(str(row[column])) for row in rows) for column in range(len(rows[0]))]
    for first, *rest in rows:
        print(f"  {first:<{widths[0]}}" + "".join(
            f"  {cell:>{width}}" for cell, width in zip(rest, widths[1:])), flush=True)
