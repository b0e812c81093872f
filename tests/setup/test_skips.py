"""CI fails on a skip that it does not expect. A user's `make check` only reports it."""
import shutil
import sys
from pathlib import Path

import pytest

from harness import product

pytestmark = pytest.mark.only_once

TESTS = '''
import pytest

@pytest.fixture
def browser():
    pytest.skip("needs a browser")

def test_in_body():
    pytest.skip("needs Slurm")

def test_in_fixture(browser):
    pass

@pytest.mark.skipif(True, reason="needs ViTE")
def test_by_mark():
    pass

@pytest.mark.parametrize("compiler", [])
def test_no_parameters(compiler):
    pass

def test_each_mpi(mpi):
    pass
'''
SKIPS = ["test_some.py::test_in_body: needs Slurm",
         "test_some.py::test_in_fixture: needs a browser",
         "test_some.py::test_by_mark: needs ViTE",
         "test_some.py::test_no_parameters[compiler0]: got empty parameter set",
         "test_some.py::test_each_mpi[openmpi]: configured without openmpi",
         "test_module.py: needs cmocka"]


def run_tests(workers, status, expected=None):
    """Runs the tests above with the project's own set-up, as if only MPICH had been found."""
    for name in "conftest.py", "pytest.ini":
        shutil.copy(product.SOURCE / "tests" / name, name)
    Path("harness").symlink_to(product.SOURCE / "tests/harness")
    Path("test_some.py").write_text(TESTS)
    Path("test_module.py").write_text(
        'import pytest\npytest.skip("needs cmocka", allow_module_level=True)')
    env = {"MPITRACE_TEST_MPICC": "mpich=mpicc openmpi="}
    if expected is not None:
        Path("expected").write_text(expected)
        env["MPITRACE_TEST_EXPECTED_SKIPS"] = Path("expected").absolute()
    return product.run(sys.executable, "-m", "pytest", "-n", workers, "--basetemp=scratch",
                       "--continue-on-collection-errors", env=env, status=status).stdout


def test_a_user_sees_skips():
    assert " 1 passed, 6 skipped in " in run_tests(0, status=0)


@pytest.mark.parametrize("workers", [0, 2])
def test_ci_fails_and_names_each_test_and_reason(workers):
    output = run_tests(workers, status=1, expected="# none\n\n")
    assert [skip for skip in SKIPS if f"unexpected skip of {skip}" not in output] == []


def test_ci_passes_if_all_are_expected():
    output = run_tests(2, status=0, expected="test_module.py: needs cmocka\ntest_some.py::.*\n")
    assert " 1 passed, " in output and " skipped in " in output


def test_an_expected_skip_needs_both_its_test_and_its_reason():
    output = run_tests(0, status=1, expected="\n".join([
        ".*::test_in_body: needs Slurm", ".*::test_in_fixture: needs", ".*::other: needs ViTE"]))
    assert [skip for skip in SKIPS if f"unexpected skip of {skip}" not in output] == SKIPS[:1]
