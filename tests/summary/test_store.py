"""MPITRACE_STORE, shared by unprivileged users who try to get at each other's files."""
import os
import pwd
import re
import shlex
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from harness import mpis, product
from shared_fs.faulty_fs import steps
from summary.runs import exchanges

pytestmark = pytest.mark.only_once

ALICE, MALLORY, STAFF, COLLEAGUE = range(61001, 61005)
USERS, SUPPORT = 61100, 61101  # everyone's first group, and the store's
SETUP, PROLOG = re.findall(r"```sh\n((?:mkdir|#!).*?)```",
                           (product.SOURCE / "docs/summary-mode.md").read_text(), re.DOTALL)


def as_user(user):
    groups = f"--groups={SUPPORT}" if user in (STAFF, COLLEAGUE) else "--clear-groups"
    return ["setpriv", f"--reuid={user}", f"--regid={USERS}", groups]


def can(user, *command):
    return product.run(*as_user(user), *command, status=None).returncode == 0


@pytest.fixture(scope="module")
def install():
    """The build may lie where other users cannot read it."""
    product.need_root()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(product.PREFIX / "lib", f"{folder}/lib")
        shutil.copy(product.PREFIX / "bin/mpitrace-report", folder)
        for name in mpis.NAMES:
            os.mkdir(f"{folder}/{name}")
            shutil.copy(steps(mpis.get(name), "")[0], f"{folder}/{name}/app")
        product.run("chmod", "-R", "a+rX", folder)
        yield Path(folder)


class Site:
    def __init__(self, install, folder):
        self.install, self.store, self.home = install, folder / "store", folder / "home"
        self.mpi = mpis.of_the_system("mpich")
        folder.chmod(0o755)
        self.home.mkdir()
        self.home.chmod(0o1777)
        # The jobs' time zone, in which midnight is hours away.
        hour = int(product.run("date", "-u", "+%H").stdout)
        self.env = {"TZ": f"NOON{hour - 12:+}", "HOME": self.home, "XDG_CACHE_HOME": "/nonexistent"}
        self.day = self.store / product.run("date", "+%Y/%m/%d", env=self.env).stdout.strip()

    def set_up_as_documented(self):
        product.run("sh", "-c", SETUP, env={**self.env, "STORE": self.store, "GROUP": SUPPORT})

    def open_to_all(self, mode=0o3773):
        self.store.mkdir()
        os.chown(self.store, 0, SUPPORT)
        self.store.chmod(mode)

    def command(self, user, text):
        return [*as_user(user), *self.mpi.launcher(2), "env",
                f"LD_PRELOAD={self.install}/lib/libmpitrace.so", self.install / "mpich/app",
                *shlex.split(text)]

    def run(self, user, text="init ring finalize", umask=0o022, env=None, status=0, before=()):
        run = product.run(*before, *self.command(user, text), cwd=self.home, umask=umask,
                          status=status, env={**self.env, "MPITRACE_STORE": self.store, "USER": "x",
                                              "SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, **(env or {})})
        assert "mpitrace" not in run.stdout + run.stderr and not any(self.home.iterdir())

    def files(self, user):
        return [path for path in self.store.rglob("*")
                if path.is_file() and path.lstat().st_uid == user]

    def can_report(self, user, path):
        return can(user, self.install / "mpitrace-report", path)


@pytest.fixture
def site(install):
    with tempfile.TemporaryDirectory() as folder:
        yield Site(install, Path(folder))


@pytest.mark.parametrize("prepared, umask", [(True, 0o000), (True, 0o077), (False, 0o077)])
def test_only_the_owner_and_the_stores_group_get_at_a_job(site, prepared, umask):
    site.set_up_as_documented() if prepared else site.open_to_all()
    site.run(MALLORY, umask=umask, env={"MPITRACE_SAMPLE": "nonsense"})
    assert site.files(MALLORY) == [site.day / f"{MALLORY}-app-7.0.pack"]
    site.run(ALICE, umask=umask)
    site.run(ALICE, "init ring barrier die", umask, status=None)
    place = site.day if prepared else site.store
    pack, killed = place / f"{ALICE}-app-7.0.pack", place / f"{ALICE}-app-7.0-2"
    assert sorted(site.files(ALICE)) == [killed / "journal/0.node", pack]
    for job in pack, killed, *site.files(MALLORY):
        assert site.can_report(STAFF, job)
    assert site.can_report(ALICE, pack) and site.can_report(ALICE, killed)
    for path in site.files(ALICE):
        assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o640, SUPPORT)
        assert not can(MALLORY, "cat", path) and not can(MALLORY, "rm", "-f", path)
        for part in (path, *path.parents)[:len(path.relative_to(site.store).parts)]:
            assert not can(MALLORY, "mv", part, f"{part}.moved")
    ranking = product.run(*as_user(STAFF), site.install / "mpitrace-report", "--jobs", site.store,
                          env=site.env)
    assert ranking.stdout.startswith("3 jobs") and not ranking.stderr
    if prepared:  # without a temporary folder, a colleague can only get the rows that were kept
        again = product.run(*as_user(COLLEAGUE), site.install / "mpitrace-report", "--jobs",
                            site.store, env={**site.env, "TMPDIR": "/nonexistent"})
        assert again.stdout == ranking.stdout and not can(MALLORY, "ls", site.store / ".jobs")
    product.run(product.tool("merge"), "--pack", killed)
    assert not can(MALLORY, "cat", f"{killed}.pack")


def test_a_store_that_cannot_pass_its_group_on_keeps_jobs_private(site):
    site.open_to_all(0o1777)
    site.run(ALICE, umask=0)
    pack, = site.files(ALICE)
    assert stat.S_IMODE(pack.stat().st_mode) == 0o600


def test_names_and_links_made_in_advance_neither_block_nor_redirect(site):
    site.set_up_as_documented()
    bait = site.home.with_name("bait")
    bait.mkdir()
    bait.chmod(0o777)
    for number in "", *(f"-{number}" for number in range(2, 30)):
        name = f"{site.day}/{ALICE}-app-7.0{number}"
        link = [bait, name] if len(number) % 2 else [bait / "pack", f"{name}.pack"]
        assert can(MALLORY, "ln", "-s", *link)
    site.run(ALICE)
    pack, = site.files(ALICE)
    assert pack.parent == site.day and exchanges(product.report(pack)) == 200
    assert not any(bait.iterdir())


def test_the_packs_name_may_be_taken_while_the_job_runs(site):
    site.set_up_as_documented()
    taken = site.day / f"{ALICE}-app-7.0.pack"
    site.run(ALICE, f"init ring 'sh:[ $RANK = 1 ] || ln -s {site.home}/bait {taken}' finalize")
    assert taken.is_symlink() and site.files(ALICE) == [site.day / f"{ALICE}-app-7.0-2.pack"]


@pytest.mark.parametrize("obstacle", [["touch"], ["ln", "-s", "../home"], ["mkdir", "-m", "700"]])
def test_a_year_made_in_advance_is_not_entered(site, obstacle):
    site.open_to_all()
    assert can(MALLORY, *obstacle, site.day.parents[1])
    site.run(ALICE)
    assert site.files(ALICE) == [site.store / f"{ALICE}-app-7.0.pack"]


def test_a_jobs_name_cannot_leave_the_days_folder(site):
    site.set_up_as_documented()
    site.run(ALICE, env={"SLURM_JOB_ID": "/../../x"})
    assert [path.parent for path in site.files(ALICE)] == [site.day]


def test_a_store_that_is_missing_closed_or_full_leaves_no_mark(site):
    site.run(ALICE)
    assert not site.store.exists()
    site.open_to_all(0o755)
    site.run(ALICE)
    assert not any(site.store.iterdir())
    for options, leaves_files in ("size=4k", False), ("nr_inodes=6", False), ("size=160k", True):
        site.run(ALICE, "init 50000 exchange finalize", before=[
            "unshare", "-m", "sh", "-ec",
            f"mount -t tmpfs -o {options} tmpfs {site.store}; head -c 1 /dev/zero >{site.store}/x; "
            f'"$@"; [ {"-n" if leaves_files else "-z"} "$(find {site.store} -name "*app*")" ]',
            "sh"])


def test_the_front_and_the_launcher_are_silent_too():
    launcher = product.PREFIX / "bin/mpitrace"
    assert "never called MPI" in product.run(launcher, "true").stderr
    assert product.run(launcher, "--store", "store", "true").stderr == ""


def test_the_documented_prolog_under_slurm(site, mpi):
    mpis.of_the_system(mpi.name)
    site.set_up_as_documented()
    # PMIx admits no other user than the one who called srun.
    user = pwd.getpwnam("root" if mpi.slurm_plugin == "pmix" else "daemon")
    name = user.pw_name
    prolog = site.home.with_name("prolog")
    prolog.write_text(re.sub(r"\bSTORE\b", str(site.store), PROLOG)
                      .replace("PREFIX", str(site.install)))
    prolog.chmod(0o755)
    ready = site.home.with_name("ready")
    ready.mkdir()
    ready.chmod(0o777)
    on_its_node = 'hostname "$SLURMD_NODENAME" && exec "$@"'
    app = shlex.join(["unshare", "--uts", "sh", "-c", on_its_node, "sh",
                      *(as_user(user.pw_uid) if user.pw_uid else []),
                      str(site.install / mpi.name / "app")])
    srun = f"srun --mpi={mpi.slurm_plugin} -N2 -n3 -m cyclic"
    run = product.with_slurm("sh", "-ec", f"""
        {srun} {app} init 7 ring finalize
        {srun} {app} init 7 ring barrier 'sh:touch {ready}/$RANK' hang &
        until [ $(ls {ready} | wc -l) = 3 ]; do sleep 0.1; done
        scancel --signal=KILL 2; wait
        {srun} true""", cwd=site.home, env={**site.env, "WITH_SLURM_CONF": f"TaskProlog={prolog}"})
    assert "mpitrace" not in run.stdout + run.stderr and not any(site.home.iterdir())
    assert sorted(str(path.relative_to(site.day)) for path in site.files(user.pw_uid)) == [
        f"{name}-app-1.0.pack", f"{name}-app-2.0/journal/0.node", f"{name}-app-2.0/journal/1.node"]
    jobs = product.report(site.store, "--jobs")["jobs"]
    assert {(job["user"], job["slurm_job"], job["state"], job["nodes"]) for job in jobs} == {
        (name, "1.0", "finished", 2), (name, "2.0", "unfinished", 2)}
    assert [exchanges(product.report(job["path"])) for job in jobs] == [21, 21]
