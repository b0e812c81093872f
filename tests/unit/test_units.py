"""Runs each cmocka program in this folder."""
from pathlib import Path

import pytest

from harness import product


@pytest.mark.parametrize("name", sorted(c.stem for c in Path(__file__).parent.glob("test_*.c")))
def test_unit(name):
    if "HAVE_CMOCKA 1" not in (product.OFFLINE_BUILD / "config.h").read_text():
        pytest.skip("configured without cmocka")
    product.run(product.OFFLINE_BUILD / "tests/unit" / name)
