"""Hooks for CI, where a skip means that something was not installed or not built.

If MPITRACE_TEST_EXPECTED_SKIPS names a file, every skip fails unless a line of that file, a regular
expression, matches "TEST: REASON". Without the variable, skips are left alone.
"""
import os
import re
from pathlib import Path

import pytest

LIST = os.environ.get("MPITRACE_TEST_EXPECTED_SKIPS")
EXPECTED = [re.compile(line) for line in (Path(LIST).read_text() if LIST else "").splitlines()
            if line and not line.startswith("#")]


def fail_if_unexpected(report):
    # pytest also reports an expected failure as skipped.
    if not LIST or not report.skipped or hasattr(report, "wasxfail"):
        return
    _, _, reason = report.longrepr
    skip = f"{report.nodeid}: {reason.removeprefix('Skipped: ')}"
    if not any(pattern.fullmatch(skip) for pattern in EXPECTED):
        report.outcome, report.longrepr = "failed", f"unexpected skip of {skip}"


# Both hooks run where the report is made, which under pytest-xdist is in the worker.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_if_unexpected((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_if_unexpected((yield).get_result())
