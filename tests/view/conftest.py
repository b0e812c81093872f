"""Runs a file of browser tests on a page, with the JSON reports to compare it with."""
import json
from pathlib import Path

import pytest

from harness import browsers, product


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browse" in item.fixturenames:
            item.add_marker("browser")


@pytest.fixture(scope="session")
def browser():
    if browsers.lacking():
        pytest.skip(f"the browser tests need {browsers.lacking()}")
    with browsers.running() as connection:
        yield connection


@pytest.fixture
def browse(request):
    if product.IS_SANITIZED:  # write_page() has compared the pages with the main build's
        return lambda *_, **__: None
    connection = request.getfixturevalue("browser")

    def run(script, page, **expected):
        given = Path("given.json").absolute()
        given.write_text(json.dumps({**connection, "page": Path(page).absolute().as_uri(),
                                     **expected}))
        return product.run("node", Path(__file__).parent / script, env={"GIVEN": given},
                           timeout=300)
    return run


@pytest.fixture
def halo():
    """Writes a trace of 22 events a rank and step, in steps of 100 µs."""
    def write(ranks, steps):
        product.run(product.OFFLINE_BUILD / "tests/bench/synthetic_trace", "halo", ranks, steps)
        return Path("halo/trace.otf2").absolute()
    return write
