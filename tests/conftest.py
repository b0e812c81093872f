"""Fixtures for every end-to-end test. `make check` sets the variables that the harness reads."""
import gc
import sys

import pytest

pytest.register_assert_rewrite("harness")

from harness import mpi_limits, mpis, product  # noqa: E402
from harness.schedule import (pytest_collection_modifyitems,  # noqa: E402, F401
                              pytest_xdist_make_scheduler)
from harness.skips import pytest_make_collect_report, pytest_runtest_makereport  # noqa: E402, F401


@pytest.hookimpl(hookwrapper=True)
def pytest_collection():
    """Compiling the tests takes each worker seconds, so the result is kept in the build folder."""
    usual = sys.pycache_prefix, sys.dont_write_bytecode
    sys.pycache_prefix, sys.dont_write_bytecode = str(product.BUILD / "test-programs/python"), False
    yield
    sys.pycache_prefix, sys.dont_write_bytecode = usual


def pytest_collection_finish():
    """Tests make millions of records without cycles, which Python would search again and again."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def within_the_mpis_limits(request):
    mpi_limits.skip_if_beyond_the_mpi(request.node.name)


@pytest.fixture(params=list(dict.fromkeys(["mpich", "openmpi", *mpis.NAMES])))
def mpi(request):
    """Runs the test once with each MPI. If one of the usual two is missing, a skip says so."""
    return mpis.get(request.param)


@pytest.fixture
def any_mpi():
    """For tests that do not depend on the MPI. Open MPI first: it yields when oversubscribed."""
    return mpis.get("openmpi" if "openmpi" in mpis.NAMES else mpis.NAMES[0])
