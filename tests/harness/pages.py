"""Writes the pages that the browser tests open."""
from pathlib import Path

from harness import product


def write_page(trace, *options, page="page.html"):
    """The sanitized command must write the main build's page, so no browser need open it again."""
    arguments = trace, "-o", page, *options
    product.run(product.tool("view"), *arguments)
    if product.IS_SANITIZED:
        sanitized = Path(page).read_bytes()
        product.run(product.PREFIX / "bin/mpitrace-view", *arguments)
        assert sanitized == Path(page).read_bytes()
    return page
