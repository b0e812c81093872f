"""mpitrace-report --jobs, on jobs whose losses are known."""
import csv
import io
import json
import os
import shutil
from pathlib import Path

import pytest

from harness import journals, product

HOUR = 3600 * 10 ** 9
# A user, a program, and the hours for which each rank computes before they all meet.
JOBS = {"a/one": ("ann", "ocean", [4, 1]), "a/two": ("bob", "ocean", [2, 1, 1, 2]),
        "b/three": ("bob", "=ice\x1b", [3, 1]), "b/even": ("cat", "wave", [5, 5])}


def write_job(folder, user, program, hours, paused=0):
    run = journals.Run(len(hours), version=3)
    end = 2000 + max(hours) * HOUR
    for rank, own in zip(run.init(), hours):
        if paused:
            rank.calls.put("pause", time=2000)
            rank.calls.put("resume", time=2000 + paused * HOUR)
        rank.calls.barrier(2000 + own * HOUR, end + 100)
    for name, value in ("user", user), ("command", f"/opt/{program} -v"), ("start_time", "86400"):
        run.ranks[0].define("property", 1, data=f"{name}\0{value}".encode())
    run.finalize(end + 200)
    return run.write(folder)


@pytest.fixture(scope="module")
def packs(tmp_path_factory):
    top = tmp_path_factory.mktemp("packs")
    for name, job in JOBS.items():
        product.run(product.tool("merge"), "--pack", write_job(top / name, *job))
        shutil.rmtree(top / name)
    return top


@pytest.fixture(autouse=True)
def store(packs, in_scratch_folder):
    shutil.copytree(packs, "store")


def rank(*words, **options):
    return product.run(product.tool("report"), "--jobs", *words, **options)


def tables(*words):
    return json.loads(rank("--format", "json", *words).stdout)


def hours(rows, key):
    return [(row[key], round(row["core_hours"], 3), round(row["lost_core_hours"], 3))
            for row in rows]


def test_jobs_programs_and_users_are_ranked_by_the_core_hours_lost():
    found = tables("store", "./store/a/one.pack", "store/b/")
    assert hours(found["jobs"], "user")[::3] == [("ann", 8, 3), ("cat", 10, 0)]
    assert sorted(hours(found["jobs"], "program")[1:3]) == [("=ice\x1b", 6, 2), ("ocean", 8, 2)]
    assert hours(found["programs"], "program") == [("ocean", 16, 5), ("=ice\x1b", 6, 2),
                                                   ("wave", 10, 0)]
    assert hours(found["users"], "user") == [("bob", 14, 4), ("ann", 8, 3), ("cat", 10, 0)]
    assert found["users"][0]["efficiency"] == pytest.approx(10 / 14)
    assert found["programs"][0]["worst_job"] == "store/a/one.pack"
    assert found["jobs"][0]["start_time"] == "1970-01-02T00:00:00Z"
    assert [job["finding_kind"] for job in found["jobs"]] == [*["load_imbalance"] * 3, None]
    for job in found["jobs"][:3]:
        assert job["finding"] == product.report(job["path"])["findings"][0]["text"]


def test_text_and_csv_keep_a_users_text_as_text():
    text = rank("store").stdout
    assert text.startswith("4 jobs: 32.00 core-hours, of which 7.00 were lost (22%)")
    assert "Load imbalance costs" in text and "\x1b" not in text
    jobs = list(csv.DictReader(io.StringIO(rank("--format", "csv", "store").stdout)))
    assert len(jobs) == 4 and any(job["program"].startswith("'=ice") for job in jobs)
    users = rank("--format", "csv", "--section", "users", "store").stdout.splitlines()
    assert [line.split(",")[:2] for line in users] == [["user", "jobs"], ["bob", "2"], ["ann", "1"],
                                                       ["cat", "1"]]


def test_a_loss_that_is_known_for_a_part_of_a_job_is_a_lower_bound():
    write_job("paused", "ann", "ocean", [4, 2], paused=1)
    assert rank("paused").stdout.startswith("1 job: 8.00 core-hours, of which at least 2.00 were")


def test_a_job_of_seconds_has_hours_too():
    run = journals.Run(2, version=3)
    for rank, seconds in zip(run.init(), (9, 0)):
        rank.calls.barrier(2000 + seconds * 10 ** 9, 2100 + 9 * 10 ** 9)
    run.finalize(2200 + 9 * 10 ** 9)
    text = product.run(product.tool("report"), "--jobs", run.write("short")).stdout
    assert text.startswith("1 job: 0.0050 core-hours, of which 0.0025 were lost (50%)")
    assert text.count("0.0050  0.0025") == 3


def test_the_text_stays_short_for_many_jobs():
    for number in range(30):
        shutil.copy("store/a/two.pack", f"store/{number}.pack")
    assert "--section jobs has the other 24 jobs" in rank("store").stdout
    assert rank("--section", "jobs", "store").stdout.count(".pack") == 34


def test_whatever_is_damaged_or_planted_costs_one_row():
    good = tables("store")
    whole = Path("store/a/one.pack").read_bytes()
    Path("store/a/cut.pack").write_bytes(whole[:len(whole) // 2])
    Path("store/a/garbled.pack").write_bytes(whole[:200] + bytes([whole[200] ^ 1]) + whole[201:])
    Path("store/a/empty.pack").touch()
    os.makedirs("store/a/stuck")
    os.mkfifo("store/a/stuck/trace.otf2")
    os.mkfifo("store/a/fifo.pack")
    os.mkdir("store/b/journal")  # makes a day's folder look like a run's
    os.symlink("..", "store/a/loop")
    os.symlink("one.pack", "store/a/again.pack")
    run = rank("--format", "json", "store")
    found = json.loads(run.stdout)
    assert {**found, "jobs": found["jobs"][:4]} == good
    bad = ["store/a/cut.pack", "store/a/empty.pack", "store/a/garbled.pack", "store/a/stuck",
           "store/b"]
    assert [job["path"] for job in found["jobs"][4:]] == bad
    for job in found["jobs"][4:]:
        assert job["state"] == "unreadable" and job["error"] and job["core_hours"] is None
        assert job["path"] in run.stderr


@pytest.mark.only_once
def test_a_job_that_kills_its_process_costs_one_row():
    write_job("store/a/fatal", *JOBS["a/one"])
    killer = ["strace", "-f", "-o", "calls", "-e", "inject=pread64:signal=KILL",
              "-P", "store/a/fatal/journal/1.journal"]
    run = product.run(*killer, product.tool("report"), "--jobs", "--threads", 1, "--format", "json",
                      "store", env={"TMPDIR": os.getcwd()})
    assert [job["error"] for job in json.loads(run.stdout)["jobs"]] == [
        *[None] * 4, "its analysis ended early: Killed"]


def test_journals_and_old_packs_count_too_and_stay_as_they_are():
    folder = write_job("more/run", *JOBS["a/one"])
    shutil.copy(product.SOURCE / "tests/merge/data/released/pack-1.pack", "more")
    run, old = tables("more")["jobs"]
    assert round(run["lost_core_hours"], 3) == 3 and os.listdir(folder) == ["journal"]
    assert old["ranks"] == product.report(old["path"])["run"]["ranks"] and not old["start_time"]


def test_rows_are_kept_until_their_job_or_the_options_change(own_cache):
    def analysed(*words):
        """Without a temporary folder, only rows that were kept can be given."""
        run = rank("--format", "json", *words, "store", env={"TMPDIR": "/nonexistent"})
        return sorted(job["path"] for job in json.loads(run.stdout)["jobs"] if job["error"])

    assert len(analysed()) == 4
    first = tables("store")
    assert analysed() == [] and tables("store") == first
    assert len(analysed("--skip", "main")) == 4
    shutil.copy("store/b/even.pack", "store/a/one.pack")
    assert analysed() == ["store/a/one.pack"]
    changed = tables("store")
    assert [user["user"] for user in changed["users"]] == ["bob", "cat"]
    for file in own_cache.iterdir():
        assert file.stat().st_mode & 0o077 == 0
        file.write_bytes(file.read_bytes().replace(b"bob", b"eve"))
    assert tables("store") == changed


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "takes a store"), (["--compare", "store"], 2, "--compare"),
    (["--from", "1", "store"], 2, "--from"), (["--section", "waits", "store"], 2, "no section"),
    (["--format", "csv", "--section", "all", "store"], 2, "one section"),
    (["--findings", "-1", "store"], 2, "a number of jobs"),
    (["absent"], 1, "absent: No such file")])
def test_wrong_usage_is_named(words, status, message):
    assert message in rank(*words, status=status).stderr


def test_a_report_of_a_folder_of_jobs_points_to_the_ranking():
    assert "--jobs" in product.run(product.tool("report"), "store/a", status=1).stderr
