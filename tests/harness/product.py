"""The installed copy under test, and how to run a command with a timeout."""
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
TOOLS = SOURCE / "tests/tools"
BUILD = Path(os.environ.get("MPITRACE_TEST_BUILD", SOURCE / "build"))
PREFIX = BUILD / "stage"
LIBRARY = PREFIX / "lib/libmpitrace.so"
# A second build can stand in for the offline commands and unit tests: the one with sanitizers.
OFFLINE_BUILD = Path(os.environ.get("MPITRACE_TEST_OFFLINE_BUILD", BUILD))
IS_SANITIZED = OFFLINE_BUILD != BUILD
LEAKS = Path(__file__).with_name("leaks.supp")
TIMEOUT = 120
QUICK_PRINT = BUILD / "tests/tools/quick_print.so"
OTF2_PRINT = ["env", *[f"LD_PRELOAD={QUICK_PRINT}"] * QUICK_PRINT.exists(), "otf2-print"]


def environment(extra=None):
    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith("MPITRACE_")}
    # A sanitizer's usual status, 1, would pass for a refusal of bad input. Where UBSan traps, with
    # SIGILL, ASan prints the stack. A smaller quarantine spares page faults on the large traces.
    sanitizers = {"ASAN_OPTIONS": "exitcode=99:handle_sigill=1:quarantine_size_mb=32",
                  "UBSAN_OPTIONS": "halt_on_error=1:exitcode=99",
                  "LSAN_OPTIONS": f"suppressions={LEAKS}:print_suppressions=0"}
    # In search of graphics cards and PCI devices, hwloc takes half of a small MPI job's time.
    quick_start = {"HWLOC_PLUGINS_PATH": "/nonexistent", "HWLOC_COMPONENTS": "-linuxio"}
    return {**inherited, **sanitizers, **quick_start,
            **{name: str(value) for name, value in (extra or {}).items()}}


def start(*command, env=None, **options):
    """Starts a command in a process group of its own, for finish() to collect."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               **options}
    return subprocess.Popen([str(word) for word in command], env=environment(env), text=True,
                            errors="replace", start_new_session=True, **options)


def finish(child, status=0, timeout=TIMEOUT):
    """Waits for a command, and requires its exit status unless that is None."""
    try:
        stdout, stderr = child.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGTERM)  # lets a launcher end its ranks
        try:
            child.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
        pytest.fail(f"timed out after {timeout} s: {child.args}")
    assert status in (None, child.returncode), \
        f"{child.args} gave status {child.returncode}\n{stdout}\n{stderr}"
    return subprocess.CompletedProcess(child.args, child.returncode, stdout, stderr)


def run(*command, status=0, timeout=TIMEOUT, **options):
    return finish(start(*command, **options), status, timeout)


def tool(name):
    """The path of an offline command, such as tool("report")."""
    return OFFLINE_BUILD / "stage/bin" / f"mpitrace-{name}"


def report(trace, *options):
    return json.loads(run(tool("report"), "--format", "json", *options, trace).stdout)


def shared_trace(name):
    """A trace that another tool wrote. These are not part of the project."""
    traces = SOURCE.parent / "shared/traces"
    if not traces.exists():
        pytest.skip("../shared/traces is absent")
    if not (traces / name).exists():
        pytest.skip(f"../shared/traces lacks {name}")
    return traces / name


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, for private namespaces")


def with_slurm(*command, **options):
    """Runs a command beside a private Slurm cluster, with the nodes n1 and n2."""
    need_root()
    if not shutil.which("slurmctld"):
        pytest.skip("needs slurmctld, slurmd and slurm-client")
    return run(TOOLS / "with-slurm", *command, **options)
