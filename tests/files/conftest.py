"""Runs in each of their forms, for the tests of what the commands do to the user's files."""
import shutil
from pathlib import Path

import pytest

from files.folders import write_run
from harness.printed import merge


@pytest.fixture
def runs():
    """The folders `merged` and `journals`, `packed.pack`, and an empty `tmp`."""
    merge(write_run("merged", 1))
    write_run("journals", 2)
    merge(write_run("packed", 3), "--pack")
    shutil.rmtree("packed")
    Path("tmp").mkdir()
