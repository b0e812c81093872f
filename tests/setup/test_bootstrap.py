"""./bootstrap notices whatever changes the configuration, and otherwise builds nothing again.

It runs on a miniature project, with stand-ins for the package managers and for MPI.
"""
import os
import shutil
from pathlib import Path

import pytest

from harness import product

pytestmark = pytest.mark.only_once

PROJECT = {
    "configure.ac": """AC_INIT([miniature], [1])
AC_ARG_VAR([CFLAGS], [])
AC_ARG_WITH([mpi])
AC_SUBST([with_mpi])
AC_CHECK_PROG([MPI], [miniature-mpich], [mpich])
AC_CHECK_PROG([cmocka], [miniature-libcmocka-dev], [yes])
AS_IF([test -n "$cmocka"], [AC_DEFINE([HAVE_CMOCKA])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
""",
    # As in the real project, an object depends on no flags, and the wrappers on config.status.
    "Makefile.in": """stage: object wrappers
\tmkdir -p stage/bin && ln -sf /bin/true stage/bin/mpitrace-report
object:
\techo 'cflags=@CFLAGS@; mpi=@MPI@; with_mpi=@with_mpi@;' @DEFS@ >$@
wrappers: config.status
\ttouch $@
clean:
\trm -f object wrappers
test-programs: stage
check check-sanitized:
\ttouch ../tested
.PHONY: stage
""",
    "viewer/web/package-lock.json": "1"}
COMMANDS = {
    "dpkg-query": 'command -v "miniature-$4" >/dev/null && echo "install ok installed"',
    "apt-get": 'for word; do ln -sf /bin/true "${0%/*}/miniature-$word"; done',
    "npm": "rm -rf node_modules && mkdir node_modules && cp package-lock.json node_modules/seen",
    "autoreconf": "[ -f configure ] || autoconf",  # the real one takes a second each time
    "sudo": 'exec "$@"', "mpicc": "", "mpirun": ""}


@pytest.fixture(autouse=True)
def miniature(in_scratch_folder, monkeypatch):
    scripts = {f"bin/{name}": f"#!/bin/sh\n{body}\n" for name, body in COMMANDS.items()}
    for name, text in {**PROJECT, **scripts}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    shutil.copy(product.SOURCE / "bootstrap", "bootstrap")
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=os.pathsep)
    for name in "CFLAGS", "MAKEFLAGS":
        monkeypatch.delenv(name, raising=False)


def bootstrap(command, status=0, **env):
    return product.run("./bootstrap", command, env=env, status=status)


def built(folder="build"):
    return Path(folder, "object").read_text()


def times_of_building():
    return [Path(folder, name).stat().st_mtime_ns
            for folder in ("build", "build/sanitize") for name in ("object", "wrappers")]


def test_check_after_demo_uses_what_it_installs_and_a_repeat_builds_nothing():
    bootstrap("demo")
    assert "mpi=;" in built() and "HAVE_CMOCKA" not in built()
    bootstrap("check")
    assert "mpi=mpich;" in built() and "HAVE_CMOCKA" in built() and Path("tested").exists()
    bootstrap("check-sanitized")
    before = times_of_building()
    bootstrap("check-sanitized")
    assert times_of_building() == before


def test_a_package_that_is_installed_in_between_reaches_both_builds():
    Path("bin/apt-get").write_text("#!/bin/sh\n")
    bootstrap("check-sanitized")
    assert "HAVE_CMOCKA" not in built() + built("build/sanitize")
    Path("bin/miniature-libcmocka-dev").symlink_to("/bin/true")
    bootstrap("check-sanitized")
    assert "HAVE_CMOCKA" in built() and "HAVE_CMOCKA" in built("build/sanitize")


def test_cflags_hold_for_as_long_as_they_are_set():
    for env in {"CFLAGS": "-O1 -g"}, {"CFLAGS": "-O3"}, {}:
        bootstrap("demo", **env)
        assert f"cflags={env.get('CFLAGS', '')};" in built()


def test_options_given_by_hand_are_kept():
    bootstrap("demo")
    product.run("../configure", "--with-mpi=mine", "CFLAGS=-O0 -g", cwd="build")
    bootstrap("demo")
    assert "cflags=-O0 -g; mpi=; with_mpi=mine;" in built()
    bootstrap("check-sanitized", CFLAGS="-O3")
    assert "cflags=-O3; mpi=mpich; with_mpi=mine;" in built()
    assert "-fsanitize" in built("build/sanitize") and "with_mpi=no;" in built("build/sanitize")
    bootstrap("demo")
    assert "cflags=-O0 -g; mpi=mpich; with_mpi=mine;" in built()


def test_a_stale_configure_is_made_again_and_its_failure_stops_the_build():
    Path("bin/autoreconf").unlink()
    bootstrap("demo")
    Path("configure.ac").write_text(
        PROJECT["configure.ac"].replace("AC_OUTPUT", "AC_MSG_ERROR([no OTF2])"))
    for path in Path("configure"), *Path("autom4te.cache").iterdir():
        os.utime(path, (0, 0))  # Autoconf compares whole seconds
    assert "no OTF2" in bootstrap("demo", status=1).stderr


@pytest.mark.parametrize("command, failing", [
    ("apt-get", "*chromium*"), ("make", "*build\\ -j*"), ("make", "*build/sanitize\\ -j*")],
    ids=["packages", "build", "sanitized"])
def test_no_test_runs_if_a_step_before_it_fails(command, failing):
    otherwise = COMMANDS.get(command) or f'exec {shutil.which(command)} "$@"'
    Path("bin", command).write_text(
        f'#!/bin/sh\ncase "$*" in {failing}) echo planted >&2; exit 1 ;; esac\n{otherwise}\n')
    Path("bin", command).chmod(0o755)
    assert "planted" in bootstrap("check-sanitized", status=1).stderr
    assert not Path("tested").exists()


def test_node_modules_follow_the_lock_file():
    seen = Path("viewer/web/node_modules/seen")
    bootstrap("deps")
    seen.unlink()
    bootstrap("deps")
    assert not seen.exists()
    Path("viewer/web/package-lock.json").write_text("2")
    bootstrap("deps")
    assert seen.read_text() == "2"
