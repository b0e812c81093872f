"""The installed modulefile, under Lmod and Environment Modules. The tested install has moved."""
import os
import shutil
from pathlib import Path

import pytest

from harness import checks, product

pytestmark = pytest.mark.only_once

MODULEFILES = product.PREFIX / "share/modulefiles"
# Debian cannot install both, so ./bootstrap unpacks the second.
UNPACKED = product.SOURCE / "build/environment-modules"
PLACES = {"Lmod": ["/usr/share/lmod/lmod/libexec/lmod"],
          "Environment Modules": [path for root in (Path("/"), UNPACKED)
                                  for path in root.glob("usr/lib/*/modulecmd.tcl")]}


@pytest.fixture(params=PLACES)
def shell(request):
    """Runs a script in a bash that has `module`, and little else in its environment."""
    command = next(filter(os.path.exists, PLACES[request.param]), None)
    if not command:
        pytest.skip(f"needs {request.param}")

    def run(script, modulepath=MODULEFILES, **options):
        return product.run(
            "env", "-i", f"HOME={Path.cwd()}", "PATH=/usr/bin:/bin", f"MODULEPATH={modulepath}",
            "bash", "-ec", f'module() {{ eval "$("{command}" bash "$@")"; }}\n{script}', **options)
    return run


def variables(listing):
    pairs = (line.partition("=") for line in listing.splitlines())
    return {name: value for name, _, value in pairs
            if not any(part in name for part in ("MODULE", "LMOD", "Module", "_LMFILES"))}


def test_loading_sets_only_search_paths_and_unloading_takes_them_back(shell):
    before, loaded, after = map(variables, shell("""export MANPATH=/m XDG_DATA_DIRS=/x
        env; echo ---; module load mpitrace; env; echo ---; module unload mpitrace; env
        """).stdout.split("---\n"))
    prefix = product.PREFIX.resolve()
    assert dict(loaded.items() - before.items()) == {
        "PATH": f"{prefix}/bin:/usr/bin:/bin", "CPATH": f"{prefix}/include",
        "MANPATH": f"{prefix}/share/man:/m", "XDG_DATA_DIRS": f"{prefix}/share:/x"}
    assert after == before


def test_the_systems_manuals_and_completions_stay_visible(shell):
    loaded = variables(shell("module load mpitrace; env").stdout)
    assert "MANPATH" not in loaded
    assert loaded["XDG_DATA_DIRS"].split(":")[1:] == ["/usr/local/share", "/usr/share"]


def test_a_job_is_traced_through_a_link_in_the_sites_tree(shell, any_mpi):
    modulefile, = MODULEFILES.glob("mpitrace/*")
    Path("site/mpitrace").mkdir(parents=True)
    Path("site/mpitrace", modulefile.name).symlink_to(modulefile)
    launcher = " ".join(map(str, any_mpi.launcher(2)))
    run = shell(f"""module help mpitrace; module load mpitrace/{modulefile.name}
        {launcher} mpitrace --dir out {any_mpi.compile("examples/late_receiver.c")}""",
                Path("site").absolute())
    assert "srun mpitrace ./app" in run.stderr
    assert checks.calls(product.report("out"))["MPI_Finalize"] == 2


def test_a_copy_finds_the_install_until_that_moves(shell):
    prefix = Path("installed").absolute()
    product.run("make", "-s", "-C", product.BUILD, "install-data-local", f"prefix={prefix}",
                env={"MAKEFLAGS": ""})
    (prefix / "bin").symlink_to(product.PREFIX / "bin")
    shutil.copytree(prefix / "share/modulefiles", "site")
    script = "module load mpitrace; command -v mpitrace-report", Path("site").absolute()
    assert os.path.samefile(shell(*script).stdout.strip(), product.tool("report"))
    prefix.rename("moved")
    assert "mpitrace has moved away" in shell(*script, status=1).stderr
