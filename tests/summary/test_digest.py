"""The digest that a job leaves in its pack, by which --jobs ranks it without an analysis."""
import os
import shutil
import struct
import zlib
from pathlib import Path

import pytest

from harness import mpis, product, records
from shared_fs.faulty_fs import steps

SUMMARY = {"MPITRACE_MODE": "summary"}
NESTED = "tests/summary/programs/nested.c"
TEAMS = "tests/summary/programs/teams.c"
OF_ANALYSIS = dict.fromkeys(["finding", "finding_kind", "finding_seconds", "verdict"])
# The end of a digest, as docs/journal.md has it.
TAIL = struct.Struct("<QQQIIIIQQ8sI")
FIELDS = "run useful cores ranks nodes threads text_size id pack_size magic version".split()


def rows(path, *words):
    return product.report(path, "--jobs", *words)["jobs"]


def digest_and_analysis(folder):
    (quick,), (full,) = rows(folder, "--findings", 0), rows(folder)
    assert (quick.pop("analysed"), full.pop("analysed")) == (False, True)
    return quick, full | OF_ANALYSIS


@pytest.mark.parametrize("text, env", [
    ("init 7 ring sh:true barrier finalize", {"SLURM_JOB_ID": "17", "SLURM_STEP_ID": "2"}),
    ("init 7 ring 40000 exchange finalize", {"MPITRACE_MAX_SIZE": "128K", "MPITRACE_SAMPLE": 1000}),
    ("init 7 ring barrier finalize", {"MPITRACE_START": "1h", "MPITRACE_IO": "on"})])
def test_a_digest_gives_the_very_row_of_the_analysis(any_mpi, text, env):
    run = any_mpi.trace(2, *steps(any_mpi, text), env=SUMMARY | env)
    quick, full = digest_and_analysis(run.folder)
    assert quick == full and quick["program"] and quick["start_time"]


@pytest.mark.parametrize("source", ["examples/polling.c", NESTED])
@pytest.mark.only_once
def test_folded_polls_and_nested_calls_count_as_in_the_report(any_mpi, source):
    run = any_mpi.trace(2, any_mpi.compile(source), env=SUMMARY)
    quick, full = digest_and_analysis(run.folder)
    assert quick == full


@pytest.mark.only_once
def test_on_several_hosts_it_differs_by_no_more_than_their_clocks(any_mpi):
    product.need_root()
    run = any_mpi.trace(2, *steps(any_mpi, "init 50 ring sh:true barrier finalize"), env=SUMMARY,
                        wrapper=[product.TOOLS / "as-node"])
    quick, full = digest_and_analysis(run.folder)
    error = 4 * product.report(run.folder)["run"]["clock_uncertainty_seconds"] + 1e-6
    assert quick.pop("seconds") == pytest.approx(full["seconds"], abs=error)
    assert quick.pop("efficiency") == pytest.approx(full["efficiency"], abs=error / full["seconds"])
    for key in "core_hours", "lost_core_hours":
        assert quick.pop(key) == pytest.approx(full[key], abs=2 * error / 3600)
    assert quick.items() < full.items() and quick["nodes"] == 2


@pytest.mark.parametrize("steps_and_work, env, error", [
    ((3, 2000), {}, 0.001), ((40, 300), {"MPITRACE_START": "0.03"}, 0.01)])
def test_a_hybrid_jobs_digest_counts_its_threads(any_mpi, steps_and_work, env, error):
    run = any_mpi.trace(2, any_mpi.compile(TEAMS, "-fopenmp"), *steps_and_work,
                        env=SUMMARY | env | {"OMP_WAIT_POLICY": "passive"})
    quick, full = digest_and_analysis(run.folder)
    assert quick.pop("efficiency") == pytest.approx(full["efficiency"], abs=error)
    assert quick.pop("lost_core_hours") == pytest.approx(
        full["lost_core_hours"], abs=error * full["core_hours"])
    assert quick.items() < full.items() and (quick["threads"], quick["cores"]) == (3, 5)


@pytest.mark.parametrize("case", [
    "thread", "pause", "nested openmp", "totalled openmp", "programs"])
@pytest.mark.only_once
def test_a_job_whose_figures_take_more_than_sums_is_always_analysed(any_mpi, case):
    env = {"OMP_WAIT_POLICY": "passive", "MPITRACE_START": "1h" if "totalled" in case else 0}
    if "openmp" in case:
        command = any_mpi.compile(TEAMS, "-fopenmp"), 2, 100, *["nest"] * ("nested" in case)
    elif case == "pause":
        command = any_mpi.compile(NESTED), "pause"
    else:
        command = steps(any_mpi, "init thread exchange join finalize" if case == "thread" else
                        "init finalize")
    if case == "programs":
        for rank in 0, 1:
            shutil.copy(command[0], f"app{rank}")
        command = "sh", "-c", 'exec ./app$PMI_RANK$OMPI_COMM_WORLD_RANK "$@"', "sh", *command[1:]
    row, = rows(any_mpi.trace(2, *command, env=SUMMARY | env).folder, "--findings", 0)
    assert row["analysed"] and row["state"] == "finished"


@pytest.mark.only_once
def test_a_job_of_sessions_is_always_analysed():
    mpi = mpis.get("mpich")
    run = mpi.trace(2, records.program(mpi, "sessions.c"), "once", env=SUMMARY)
    assert rows(run.folder, "--findings", 0)[0]["analysed"]


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    mpi = mpis.get(mpis.NAMES[0])
    run = mpi.trace(2, *steps(mpi, "init 7 ring finalize"), env=SUMMARY,
                    folder=tmp_path_factory.mktemp("job"))
    return next(run.folder.iterdir()).read_bytes()


def forged(pack, texts=None, **changes):
    tail = dict(zip(FIELDS, TAIL.unpack(pack[-TAIL.size - 4:-4]))) | changes
    body, texts = pack[:tail["pack_size"]], texts or pack[tail["pack_size"]:-TAIL.size - 4]
    digest = texts + TAIL.pack(*(tail | {"text_size": len(texts)} | changes).values())
    return body + digest + struct.pack("<I", zlib.crc32(digest))


def make_store(packs):
    os.mkdir("store")
    for name, content in packs.items():
        Path(f"store/{name}.pack").write_bytes(content)


def test_only_the_jobs_whose_findings_are_printed_are_analysed(pack):
    make_store({f"{number:02}": pack for number in range(12)})

    def rank(*words):
        return product.run(product.tool("report"), "--jobs", *words, "store").stdout

    assert "Not analysed: 12 jobs" in rank("--section", "users")
    assert [row["analysed"] for row in rows("store", "--findings", 3)] == [True] * 3 + [False] * 9
    assert rank("--findings", 3).count("not analysed") == 2 * 7
    text = rank()
    assert "Not analysed: 2 jobs" in text and "not analysed" not in text
    assert all(row["analysed"] for row in rows("store"))
    assert rank() == "".join(line for line in text.splitlines(True) if "Not analysed" not in line)


@pytest.mark.only_once
def test_a_long_wait_for_findings_is_announced(pack):
    padded = pack + os.urandom(21 << 20)
    make_store({"large": forged(padded + pack[-TAIL.size - 4:], b"\0" * 4, pack_size=len(padded))})
    assert "--findings 0" in product.run(product.tool("report"), "--jobs", "store").stderr


def test_a_digest_that_is_damaged_senseless_or_of_another_version_is_not_used(pack):
    bad = [pack[:-1], pack + b"\0", pack[:-60] + bytes([pack[-60] ^ 1]) + pack[-59:],
           forged(pack, version=2), forged(pack, id=1), forged(pack, useful=2 ** 63),
           forged(pack, cores=1), forged(pack, cores=3),
           forged(pack, cores=2 ** 32, threads=2 ** 31),
           forged(pack, ranks=0), forged(pack, run=0), forged(pack, text_size=2 ** 31),
           forged(pack, texts=b"no end"), forged(pack, texts=b"x" * 5000 + b"\0" * 4)]
    make_store({"sound": forged(pack), **dict(enumerate(bad))})
    found = rows("store", "--findings", 0)
    assert [row["path"] for row in found if not row["analysed"]] == ["store/sound.pack"]
    assert len({(row["user"], row["lost_core_hours"]) for row in found}) == 1


def test_the_rows_that_are_shown_are_in_the_order_of_their_analysed_losses(pack):
    """Each digest is off by too little to cost its job a place among those."""
    run, useful, *_ = TAIL.unpack(pack[-TAIL.size - 4:-4])
    make_store({"a": pack, "b": forged(pack, useful=useful - run // 20000),
                "c": forged(pack, useful=useful + run // 20000)})
    assert [row["path"] for row in rows("store", "--findings", 2)] == [
        f"store/{name}.pack" for name in "abc"]


def test_the_analysis_overrules_a_digest_and_the_next_job_moves_up(pack):
    boast = forged(pack, b"eve\x1b\0=x\x1b\0\0\0", run=3600 * 10 ** 9, useful=0)
    make_store({"a": pack, "b": boast, "c": boast[:200] + bytes([boast[200] ^ 1]) + boast[201:]})
    text = product.run(product.tool("report"), "--jobs", "--findings", 0, "store").stdout
    assert text.startswith("3 jobs: 4.00 core-hours") and "eve" in text and "\x1b" not in text
    honest, corrected, damaged = rows("store", "--findings", 1)
    assert honest["analysed"] and corrected == honest | {"path": "store/b.pack"}
    assert damaged["state"] == "unreadable"
