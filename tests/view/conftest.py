"""Runs a file of browser tests on a page, with the JSON reports to compare it with."""
import json
import shutil
from pathlib import Path

import pytest

from harness import product


@pytest.fixture
def browse():
    node = shutil.which("node")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not node or not chromium:
        pytest.skip("the browser tests need Node.js and Chromium")
    if not (product.SOURCE / "viewer/web/node_modules/playwright-core").exists():
        pytest.skip("the browser tests need `npm ci` in viewer/web")

    def run(script, page, **expected):
        given = Path("given.json").absolute()
        given.write_text(json.dumps({"chromium": chromium, "page": Path(page).absolute().as_uri(),
                                     **expected}))
        return product.run(node, Path(__file__).parent / script, env={"GIVEN": given}, timeout=300)
    return run


@pytest.fixture
def halo():
    """Writes a trace of 22 events a rank and step, in steps of 100 µs."""
    def write(ranks, steps):
        product.run(product.OFFLINE_BUILD / "tests/bench/synthetic_trace", "halo", ranks, steps)
        return Path("halo/trace.otf2").absolute()
    return write
