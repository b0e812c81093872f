"""Findings about file I/O in real runs, against the program's own count and source."""
import re

import pytest

from harness import product
from harness.profiles import findings, section, text

pytestmark = pytest.mark.only_once

SOURCE = "tests/report/programs/checkpoint.c"


@pytest.mark.parametrize("who, how, words", [
    ("root", "text", "formatting numbers"), ("all", "tiny", "many tiny operations"),
    ("root", "binary", None)])
def test_planted_and_mended(any_mpi, who, how, words):
    job = any_mpi.trace(2, any_mpi.compile(SOURCE), who, how, env={"MPITRACE_IO": "on"})
    assert sum(row["bytes_written"] for row in section(job.anchor, "files")) == sum(
        map(int, job.stdout.split()))
    found = findings(job.anchor)
    if not words:
        assert "slow_io" not in found
        return
    lines = (product.SOURCE / SOURCE).read_text().splitlines()
    assert f"/* {how} */" in lines[found["slow_io"]["line"] - 1]
    assert words in found["slow_io"]["text"] and "load_imbalance" not in found


@pytest.mark.parametrize("function", ["fopen", "openat"])
def test_a_hung_open_names_its_file(any_mpi, function):
    job = any_mpi.trace(1, any_mpi.compile("tests/report/programs/open_fifo.c"), function,
                        env={"MPITRACE_IO": "on"}, status=None)
    product.run(product.tool("merge"), job.folder)
    assert re.search(rf"in {function} at open_fifo.c:\d+, on silent\b",
                     " ".join(text(job.anchor).split()))
