"""Packs, and the stored samples of each format, which every later version must read."""
import random
import shutil
import struct
import zlib
from pathlib import Path

import pytest

from harness import checks, product
from harness.journals import Run
from harness.printed import files, merge
from harness.random_runs import Program


def random_run(finalize=True):
    run = Run(3, block_size=500)
    run.init()
    program = Program(run, 1).steps(100)
    if finalize:
        run.finalize(program.end)
    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_pack_gives_back_every_byte_and_the_same_trace(tmp_path):
    run = random_run(finalize=False)
    run.ranks[1].journal[1000] ^= 1
    noise = random.Random(1)
    for _ in range(75):  # more than one piece, of intact blocks of nonsense in an unknown stream
        stream = run.ranks[2].stream(9)
        stream.records = bytearray(noise.randbytes(60000))
        stream.flush()
    folder = run.write()
    assert merge(f"{folder}/", "--pack").stdout == f"{folder}.pack\n"
    merge("run.pack", "-o", "again")
    restored = contents(tmp_path / "again/journal")
    assert restored.pop("places") and restored == contents(folder / "journal")
    merge(folder)
    assert files(folder) == files(tmp_path / "again")
    assert "holds a run already" in merge("run.pack", status=1).stderr


@pytest.mark.parametrize("merged_first", [False, True])
def test_every_command_takes_a_pack(tmp_path, merged_first):
    folder = random_run().write()
    if merged_first:
        merge(folder)
    assert ("MPITRACE_MERGE=later" in merge(folder, "--pack").stderr) == merged_first
    expected = product.report(folder)
    shutil.rmtree(folder)
    (tmp_path / "tmp").mkdir()
    for key in "matrix", "functions":
        assert product.report("run.pack")[key] == expected[key]
    product.run(product.tool("view"), "run.pack", "-o", "page.html", env={"TMPDIR": "tmp"})
    assert not list((tmp_path / "tmp").iterdir())
    assert merge("run.pack").stdout == "run/trace.otf2\n"
    checks.audit(folder / "trace.otf2")


def renamed_piece(pack, name):
    size, = struct.unpack_from("<I", pack, 28)
    rest = pack[28:48] + name.ljust(40, b"\0") + pack[88:88 + size]
    return pack[:24] + struct.pack("<I", zlib.crc32(rest)) + rest + pack[88 + size:]


@pytest.mark.parametrize("damage, message", [
    (lambda pack: pack[:-70], "its end is missing"),
    (lambda pack: pack[:200] + bytes([pack[200] ^ 1]) + pack[201:], "a checksum is wrong"),
    (lambda pack: pack[:8] + b"\2" + pack[9:], "format version 2"),
    (lambda pack: renamed_piece(pack, b"../escaped"), "senseless header")])
def test_a_damaged_or_newer_pack_is_refused(tmp_path, damage, message):
    merge(random_run().write(), "--pack")
    Path("bad.pack").write_bytes(damage(Path("run.pack").read_bytes()))
    assert message in merge("bad.pack", status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.pack", "run", "run.pack"]


def test_a_pack_never_overwrites_another_file():
    Path("run.pack").write_text("mine")
    assert "is not this run's" in merge(random_run().write(), "--pack", status=1).stderr
    assert Path("run.pack").read_text() == "mine"


@pytest.mark.alone
def test_a_pack_of_lammps_is_an_eighth_of_its_trace(any_mpi):
    """A run that other tests draw out has more readings and longer times for the same calls."""
    melt = Path("/usr/share/lammps/examples/melt/in.melt")
    if not melt.exists() or not shutil.which("lmp") or any_mpi.name != "openmpi":
        pytest.skip("needs Debian's lammps and lammps-examples")
    folder = any_mpi.trace(4, "lmp", "-in", melt, "-log", "none",
                           env={"MPITRACE_MERGE": "later"}).folder
    merge(folder, "--pack")
    merge(folder)
    assert sum(map(len, files(folder).values())) >= 8 * Path("out.pack").stat().st_size
