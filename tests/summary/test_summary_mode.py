"""MPITRACE_MODE=summary: a file for each node while the job runs, and a pack at its end."""
import getpass
import gzip
import os
import re
import shlex
import shutil
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness import checks, hung_jobs, mpis, product, records
from shared_fs.faulty_fs import steps
from summary.runs import exchanges, ring_messages

SUMMARY = {"MPITRACE_MODE": "summary"}
LIST_FILES = "barrier 'sh:find out -type f >files.$RANK' barrier"
# Ranks 0 and 2 are on one node, and rank 1 is on another.
IN_TURN = ["unshare", "--uts", "sh", "-c",
           'hostname node$((${PMI_RANK:-$OMPI_COMM_WORLD_RANK} % 2)) && exec "$@"', "sh"]


def trace(mpi, ranks, text, env=None, **options):
    return mpi.trace(ranks, *steps(mpi, text), env={**SUMMARY, **(env or {})}, **options)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_job_has_one_file_and_ends_as_one_pack_that_needs_no_program(mpi):
    program, *words = steps(mpi, f"init 7 ring {LIST_FILES} finalize")
    shutil.copy(program, "app")
    began = int(time.time())
    run = mpi.trace(3, "./app", *words, env=SUMMARY)
    os.unlink("app")
    pack, = run.folder.iterdir()
    assert records.said(run) == [f"mpitrace: summary written; next: mpitrace-report {pack}"]
    assert re.fullmatch(r"mpitrace-app-\d{8}-\d{6}\.pack", pack.name)
    assert Path("files.0").read_text().split() == [f"out/{pack.stem}/journal/0.node"]
    report = product.report(pack)
    assert report["run"]["complete"]
    assert ring_messages(report) == {(0, 1): 7, (1, 2): 7, (2, 0): 7}
    site, = (site for site in report["sites"] if site["function"] == "MPI_Sendrecv")
    assert site["file"].endswith("steps.c")
    provenance = report["provenance"]
    assert (provenance["user"], provenance["threads"]) == (getpass.getuser(), 1)
    started = datetime.strptime(provenance["start_time"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
    assert began - 1 <= started <= time.time()
    for other_name in run.folder, pack.with_suffix(""):
        assert product.report(other_name) == report


@pytest.mark.parametrize("compressed", [False, True])
def test_debug_information_that_would_hold_up_the_job_is_left_to_the_reader(any_mpi, compressed):
    product.run(any_mpi.command("mpicc"), "-g", "-O1", "-o", "app",
                *(Path(__file__).parent / "programs").glob("*_unit.c"))
    if compressed:
        Path("padding").write_bytes(bytes(5 << 20))
        product.run("objcopy", "--add-section", ".debug_macro=padding", "app")
        product.run("objcopy", "--compress-debug-sections", "app")
    run = any_mpi.trace(2, "./app", env=SUMMARY)

    def places():
        sites = {site["function"]: site for site in product.report(run.folder)["sites"]}
        return [(sites[name]["caller"], sites[name]["line"], sites[name]["no_line"])
                for name in ("MPI_Bcast", "MPI_Barrier")]

    light = "main", 11, None
    assert places() == [light, ("heavy", 6, None)]
    os.unlink("app")
    assert places() == [("main", None, "missing") if compressed else light,
                        ("heavy", None, "missing")]


def test_without_a_folder_the_pack_is_all_that_a_job_leaves(any_mpi):
    any_mpi.run(2, product.PREFIX / "bin/mpitrace", "--mode", "summary",
                *steps(any_mpi, "init ring finalize"))
    pack, = Path().iterdir()
    product.run(product.tool("merge"), pack)
    assert checks.calls(checks.audit(f"{pack.stem}/trace.otf2"))["MPI_Sendrecv"] == 200


@pytest.mark.parametrize("refusal", [[], ["-e", "inject=renameat2:error=EINVAL"]])
def test_the_pack_takes_a_free_name_and_replaces_a_file_only_where_it_must(any_mpi, refusal):
    """On ext4 that would wait for the disk."""
    watcher = ["strace", "-ff", "--seccomp-bpf", "-o", "calls", "-e", "trace=/^rename", *refusal]
    run = trace(any_mpi, 1, "init 'sh:cd out && echo taken >$(ls).pack' ring finalize",
                wrapper=watcher)
    pack, taken = sorted(run.folder.iterdir(), key=lambda path: -len(path.name))
    assert pack.name == f"{taken.stem}-2.pack" and taken.read_text() == "taken\n"
    assert exchanges(product.report(pack)) == 100
    renamed, = (line for path in Path().glob("calls.*") for line in path.read_text().splitlines()
                if "packing" in line and line.endswith("= 0"))
    assert ("RENAME_NOREPLACE" in renamed) != bool(refusal)


def test_a_journal_of_several_pieces_is_packed_whole(any_mpi):
    run = trace(any_mpi, 2, "init 400000 exchange finalize", {"MPITRACE_MAX_SIZE": "1G"})
    report = product.report(run.folder)
    assert exchanges(report) == 800_000 and report["run"]["complete"]


def test_every_command_opens_a_killed_job_on_two_nodes_and_leaves_it_alone(any_mpi):
    product.need_root()
    run = trace(any_mpi, 3, f"init 5 ring thread 9000 exchange {LIST_FILES} die",
                wrapper=IN_TURN, status=None)
    folder, = run.folder.iterdir()
    before = contents(folder)
    assert sorted(path.name for path in before) == ["0.node", "1.node"]
    report = product.report(folder)
    assert exchanges(report) == 3 * 9005 and not report["run"]["complete"]
    assert [rank["host"] for rank in report["ranks"]] == ["node0", "node1", "node0"]
    assert not re.search("damaged|lost|missing", " ".join(report["warnings"]))
    product.run(product.tool("view"), "-o", "page.html", f"{folder}.pack")
    product.run(product.tool("export"), "--format", "perfetto", "-o", "exported", folder)
    product.run(product.tool("merge"), "--pack", "-o", "killed.pack", folder)
    assert contents(folder) == before and product.report("killed.pack") == report
    product.run(product.tool("merge"), folder)
    checks.audit(folder / "trace.otf2", partial=True)
    (folder / "journal/0.node").unlink()
    shutil.copytree(folder / "journal", "rest/journal")
    assert exchanges(product.report("rest")) == 9005


def test_a_hang_is_explained_while_it_lasts_and_afterwards(any_mpi):
    command = any_mpi.traced_command(2, "nice", any_mpi.compile("examples/deadlock.c"))
    job = product.start(*command, env={**SUMMARY, "MPITRACE_DIR": Path("out").absolute()})
    try:
        running = hung_jobs.wait_for_report(lambda report: report["deadlock"])
        row, = product.report("out", "--jobs")["jobs"]
    finally:
        os.killpg(job.pid, signal.SIGTERM)
        product.finish(job, status=None)
    assert running["run"]["running"] and row["state"] == "running"
    ended = hung_jobs.wait_for_report(lambda report: not report["run"]["running"])
    row, = product.report("out", "--jobs")["jobs"]
    assert (row["state"], row["diagnosis"]) == ("unfinished", ended["diagnosis"][0])


def test_a_folder_that_is_local_to_each_node_still_gives_one_pack(any_mpi):
    product.need_root()
    os.mkdir("out")
    own_folder = ["unshare", "-m", "sh", "-c", '[ "$PMI_RANK$OMPI_COMM_WORLD_RANK" != 1 ] '
                  '|| mount -t tmpfs tmpfs out; exec "$@"', "sh"]
    run = trace(any_mpi, 3, "init 7 ring finalize", wrapper=[*IN_TURN, *own_folder])
    pack, = run.folder.iterdir()
    assert ring_messages(product.report(pack)) == {(0, 1): 7, (1, 2): 7, (2, 0): 7}


def test_ranks_that_share_two_nodes_unevenly_all_reach_the_pack(any_mpi):
    product.need_root()
    run = trace(any_mpi, 5, "init 2 ring 30000 exchange finalize", {"MPITRACE_MAX_SIZE": "128K"},
                wrapper=IN_TURN)
    pack, = run.folder.iterdir()
    report = product.report(pack)
    assert [rank["host"] for rank in report["ranks"]] == [f"node{n % 2}" for n in range(5)]
    assert report["run"]["detail_share"] < 1
    assert ring_messages(report) == {**{(n, (n + 1) % 5): 2 for n in range(5)},
                                     **{(n, n): 30000 for n in range(5)}}


def test_a_job_of_sessions_is_packed_by_its_last_rank():
    mpi = mpis.get("mpich")
    run = mpi.trace(2, records.program(mpi, "sessions.c"), "once", env=SUMMARY)
    pack, = run.folder.iterdir()
    assert pack.suffix == ".pack"
    assert checks.matrix(product.report(pack)) == records.announced_matrix(run.stdout) != {}


def test_a_job_whose_pack_finds_no_room_keeps_its_folder(any_mpi):
    product.need_root()
    os.mkdir("small")
    job = any_mpi.traced_command(2, *steps(
        any_mpi, "init 3000 exchange barrier 'sh:cat /dev/zero >small/$RANK || true' finalize"))
    run = product.run("unshare", "-m", "sh", "-ec", "mount -t tmpfs -o size=1m tmpfs small; "
                      f"{shlex.join(map(str, job))}; cp -r small/out out",
                      env={**SUMMARY, "MPITRACE_DIR": "small/out"})
    line, = records.said(run)
    assert "not packed" in line and "No space left on device" in line
    assert [path.name for path in contents("out")] == ["0.node"]
    assert exchanges(product.report("out")) == 6000


def test_a_node_file_that_is_truncated_does_not_end_the_job(any_mpi):
    run = trace(any_mpi, 2, "init exchange barrier 'sh:truncate -s 0 out/*/journal/0.node' "
                "barrier 20000 exchange finalize")
    assert "not packed" in records.said(run)[0]


def test_ranks_follow_the_mode_and_budget_of_rank_0(any_mpi):
    others = ["sh", "-c", '[ "$PMI_RANK$OMPI_COMM_WORLD_RANK" = 0 ] || unset MPITRACE_MODE; '
              'exec "$@"', "sh"]
    pack, = trace(any_mpi, 2, "init ring finalize", wrapper=others).folder.iterdir()
    assert exchanges(product.report(pack)) == 200


@pytest.fixture
def stored_node():
    """Two ranks that were killed after a ring of 7 messages each."""
    path = Path("stored/journal/0.node")
    path.parent.mkdir(parents=True)
    path.write_bytes(gzip.decompress((Path(__file__).parent / "data/node-1.gz").read_bytes()))
    return path


def test_a_stored_node_file_opens_and_a_newer_one_is_refused_by_name(stored_node):
    assert ring_messages(product.report("stored")) == {(0, 1): 7, (1, 0): 7}
    with stored_node.open("r+b") as file:
        file.seek(8)
        file.write(b"\2")
    assert "format version 2" in product.run(product.tool("report"), "stored", status=1).stderr


def test_a_damaged_node_file_gives_a_report_or_a_reason(stored_node):
    whole = stored_node.read_bytes()
    cuts = [whole[:size] for size in (0, 20, 36, 65_600, len(whole) // 2, len(whole) - 70_000)]
    garbled = [whole[:at] + b"\xff" + whole[at + 1:] for at in (12, 17, 21, 24, 27, 30, 32, 37)]
    for damaged in cuts + garbled:
        stored_node.write_bytes(damaged)
        run = product.run(product.tool("report"), "stored", status=None)
        assert (run.returncode, bool(run.stdout)) in [(0, True), (1, False)], run.stderr
    stored_node.write_bytes(cuts[4])
    assert product.report("stored", "--jobs")["jobs"][0]["state"] == "unknown"


@pytest.mark.parametrize("ending", ["finalize", "barrier die"])
def test_a_job_far_over_its_budget_keeps_its_counts_in_a_megabyte_a_rank(any_mpi, ending):
    run = trace(any_mpi, 2, f"init 7 ring 600000 exchange {ending}", status=None)
    file, = contents(run.folder)
    assert file.stat().st_blocks * 512 <= 2 * 2 ** 20 + 65536
    report = product.report(run.folder)
    assert ring_messages(report) == {(0, 1): 7, (1, 0): 7, (0, 0): 600_000, (1, 1): 600_000}
    row, = product.report(run.folder, "--jobs")["jobs"]
    assert row["finding"] == next((finding["text"] for finding in report["findings"]), None)
    assert row["efficiency"] == report["efficiency"]["parallel"]


def test_each_thread_of_a_hybrid_job_counts_as_a_core(any_mpi):
    run = any_mpi.trace(2, any_mpi.compile("examples/hybrid.c", "-fopenmp"), 3000, 10,
                        env={**SUMMARY, "OMP_NUM_THREADS": 3, "OMP_WAIT_POLICY": "passive",
                             "MPITRACE_SAMPLE": 1000})
    report = product.report(run.folder)
    row, = product.report(run.folder, "--jobs")["jobs"]
    assert (report["provenance"]["threads"], row["threads"], row["cores"]) == (3, 3, 6)
    assert row["lost_core_hours"] == pytest.approx(
        (1 - report["efficiency"]["hybrid"]) * 6 * report["run"]["seconds"] / 3600)
    assert row["finding"] == report["findings"][0]["text"]
    # The lines that the job stored are those that its files give.
    product.run(product.tool("merge"), "--keep", "-o", "unpacked", run.folder)
    shutil.copytree("unpacked/journal", "bare/journal", ignore=shutil.ignore_patterns("places"))
    assert product.report("bare") == report


def test_a_failure_of_the_tracers_own_messages_never_holds_the_job(any_mpi):
    layer = records.program(any_mpi, "faulty_mpi.c", "-shared", "-fPIC", "-Wl,--no-as-needed")

    def run_job(name, **env):
        return any_mpi.trace(2, "env", f"LD_PRELOAD={product.LIBRARY}:{layer}",
                             records.program(any_mpi, "wildcards.c"), folder=name, timeout=60,
                             env={**SUMMARY, "FAULTY_RANK": 1, **env})

    calls = int(re.search(r"calls (\d+)", run_job("whole").stderr)[1])
    for call in calls // 8, calls // 2, calls * 3 // 4:
        run = run_job(str(call), FAILING_CALL=call)
        line, = records.said(run)
        assert "could not reach the others" in line
        if "running untraced" not in line:
            assert checks.matrix(product.report(run.folder)) == records.announced_matrix(run.stdout)
