"""Runs a file of browser tests on a page, with the JSON reports to compare it with."""
import json
import shutil
from pathlib import Path

import pytest

from harness import product

# The first is the same engine without the browser around it, and starts sooner.
CHROMIUMS = "chromium-headless-shell", "chromium", "chromium-browser"


@pytest.fixture
def browse():
    if product.IS_SANITIZED:  # write_page() has compared the pages with the main build's
        return lambda *_, **__: None
    node = shutil.which("node")
    chromium = next(filter(None, map(shutil.which, CHROMIUMS)), None)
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
