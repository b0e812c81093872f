"""Makes runs, takes stock of a folder, and runs a command under strace."""
import os
import shutil
from pathlib import Path

import pytest

from harness import product
from harness.journals import Run


def write_run(folder, run_id=1):
    run = Run(2, run_id=run_id)
    for rank in run.init():
        rank.calls.barrier(2000, 2010)
    run.finalize(3000)
    return run.write(folder)


def stock(folder="."):
    return {str(path): os.readlink(path) if path.is_symlink() else
            path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def command(words):
    name, *rest = words.split()
    return [product.tool(name), *rest]


def strace(*options):
    """The words before a command. The leak checker cannot work under strace."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    return ["strace", "-f", "-qq", "-E", "ASAN_OPTIONS=detect_leaks=0:exitcode=99", *options]
