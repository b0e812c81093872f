from pathlib import Path

import pytest

# These hand the merger and the report their hardest real input, so they also run with sanitizers.
ALSO_SANITIZED = {"test_bad_endings.py", "test_hosts.py"}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent and item.path.name not in ALSO_SANITIZED:
            item.add_marker(pytest.mark.only_once)
