"""Which trace the commands read, given a pattern or nothing."""
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from harness import product
from harness.journals import Run
from harness.synthetic import Trace

OLD, NEW = "mpitrace-app-99.0", "mpitrace-app-100.0"  # a shell lists them the other way round


def shell(line, status=0, **options):
    path = f"{product.tool('report').parent}:{os.environ['PATH']}"
    return product.run("sh", "-c", line, env={"PATH": path}, status=status, **options)


def ranks_read(arguments, **options):
    done = shell(f"mpitrace-report --format json --section run {arguments}", **options)
    return json.loads(done.stdout)["run"]["ranks"], done.stderr


def leave_journals(folder, ranks, hours_ago):
    """The number of ranks tells the runs apart."""
    then = time.time() - 3600 * hours_ago
    run = Run(ranks, run_id=ranks)
    run.init()
    run.ranks[0].define("property", 1, data=f"start_time\0{then:.0f}".encode())
    for rank in run.ranks:
        rank.finalize(10 ** 6)
    run.write(folder)
    for path in [folder, *Path(folder).rglob("*")]:
        os.utime(path, (then, then))


@pytest.mark.only_once
def test_the_commands_of_the_readme_twice_over(any_mpi):
    shutil.copy(any_mpi.compile("examples/halo.c"), "app")
    for ranks in 1, 2:
        before = set(os.listdir())
        any_mpi.run(ranks, product.PREFIX / "bin/mpitrace", "./app", 2, 8)
        (folder,) = set(os.listdir()) - before
        assert f"wrote {folder}.html" in shell("mpitrace-view mpitrace-app-*").stderr
        assert f"wrote {folder}.html" in shell("mpitrace-view").stderr
        assert ranks_read("mpitrace-app-*")[0] == ranks_read("")[0] == ranks
        assert b"MPITRACE::START_TIME" in Path(folder, "trace.otf2").read_bytes()


def test_what_is_made_from_an_old_run_does_not_make_it_new():
    leave_journals(OLD, 1, hours_ago=2)
    leave_journals(NEW, 2, hours_ago=1)
    shell(f"mpitrace-merge --pack {OLD} && mpitrace-merge --keep {OLD} && mpitrace-view {OLD} && "
          f"mpitrace-export --format folded {OLD} -o {OLD}.folded && mkdir {OLD}.tiles && "
          f"mpitrace-export --format vampir {OLD} -o for-vampir")
    for arguments in "mpitrace-app-*", "mpitrace-app-*/", "./mpitrace-*", "$PWD/mpitrace-*", "":
        ranks, said = ranks_read(arguments)
        assert ranks == 2 and NEW in said and "the newest run" in said, arguments
    assert ranks_read("mpitrace-app-*/trace.otf2")[0] == 2
    assert ranks_read(f"{OLD}*") == (1, "")
    assert NEW in shell("mpitrace-export --format folded mpitrace-app-* -o -").stderr
    assert shell("mpitrace-merge mpitrace-app-*").stdout == f"{NEW}/trace.otf2\n"
    for mode, table in ("--compare", "runs"), ("--jobs", "jobs"):
        done = shell(f"mpitrace-report {mode} --format json mpitrace-app-*")
        assert sorted(row["ranks"] for row in json.loads(done.stdout)[table]) == [1, 2]


def test_a_run_keeps_its_age_in_a_pack_or_a_copy():
    leave_journals(OLD, 1, hours_ago=2)
    leave_journals(NEW, 2, hours_ago=1)
    for step in (f"mpitrace-merge {NEW} -o snapshot && mpitrace-merge {OLD} -o elsewhere",
                 f"mpitrace-merge --pack {OLD} && rm -r {OLD}",
                 f"mpitrace-merge {OLD}.pack && rm {OLD}.pack",
                 f"mpitrace-merge --pack {OLD} && rm -r {OLD} && cp -r elsewhere copy"):
        shell(step)
        assert f"reading {NEW}," in ranks_read("")[1], step
    leave_journals(OLD, 3, hours_ago=0)  # the pack of this name holds another run
    assert ranks_read("")[0] == ranks_read("mpitrace-app-*")[0] == 3


def test_a_newer_run_that_cannot_be_read_is_named():
    os.makedirs(f"{NEW}/journal")  # as a job leaves it that could not write
    assert f"{NEW} holds neither" in shell("mpitrace-report", status=1).stderr
    leave_journals(OLD, 1, hours_ago=2)
    for arguments in "", "mpitrace-app-*":
        ranks, said = ranks_read(arguments)
        assert ranks == 1 and f"{NEW} is newer, but" in said
    leave_journals("mpitrace-app-98.0", 2, hours_ago=3)
    assert NEW in shell("mpitrace-report --compare mpitrace-app-*", status=1).stderr


def test_names_of_the_users_own_are_not_chosen_among():
    leave_journals("before", 1, hours_ago=2)
    leave_journals("after", 2, hours_ago=1)
    shell("mpitrace-merge --keep before && mpitrace-view before && touch page.html")
    assert ranks_read("before*") == (1, "")
    assert "add --compare" in shell("mpitrace-report before after", status=2).stderr
    assert "with -o" in shell("mpitrace-view before page.html", status=2).stderr
    assert "2 traces" in shell("mpitrace-merge before after", status=2).stderr
    assert "2 traces" in shell("mpitrace-report before mpitrace-mistyped", status=2).stderr
    assert ranks_read("")[0] == 2
    assert ranks_read("", cwd="before")[0] == 1


def test_another_tools_trace_is_taken_if_there_is_no_run():
    Path("notes.txt").touch()
    os.mkfifo("pipe")
    for command in "report", "view", "merge", "export --format folded -o -":
        assert "this folder holds none" in shell(f"mpitrace-{command}", status=2).stderr
    anchor = Trace(3)
    anchor[0].init(0, 1)
    anchor.write("scorep")
    ranks, said = ranks_read("")
    assert ranks == 3 and "reading scorep\n" in said
    assert ranks_read("", cwd="scorep")[0] == 3


def test_a_page_is_no_trace():
    leave_journals(OLD, 1, hours_ago=0)
    shell(f"mpitrace-view {OLD} && rm -r {OLD}")
    assert "not an OTF2" in shell("mpitrace-report mpitrace-app-*", status=1).stderr
