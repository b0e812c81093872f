"""CUDA on a real GPU, which two ranks share. `make check-gpu` runs these, and allows no skip."""
import functools
import os
import shutil
import subprocess
from pathlib import Path

import otf2
import pytest

from harness import devices, mpis, product

pytestmark = pytest.mark.only_once
PROGRAMS = Path(__file__).with_name("programs")


@functools.cache
def compile_kernels():
    """With the static CUDA runtime, which is nvcc's default."""
    if not shutil.which("nvcc") or not Path("/dev/nvidiactl").exists():
        pytest.skip("needs an NVIDIA GPU and nvcc")
    mpi = mpis.get(mpis.NAMES[0])
    program = product.BUILD / "test-programs" / f"kernels-{os.getpid()}"
    program.parent.mkdir(exist_ok=True)
    product.run("nvcc", "-ccbin", mpi.command("mpicxx"), "-g", "-O1", "-arch=native", "-o", program,
                PROGRAMS / "kernels.cu")
    return mpi, program


def trace(ranks, *arguments, **options):
    mpi, program = compile_kernels()
    return devices.trace(mpi, ranks, program, *arguments, **options)


@pytest.mark.parametrize("start", [[], ["early"]], ids=["after MPI_Init", "before MPI_Init"])
def test_kernels_copies_and_waits_are_the_programs(start):
    mpi, program = compile_kernels()
    untraced = devices.said(mpi.run(2, program, "known", *start))
    ranks = trace(2, "known", *start)
    for number, rank in enumerate(ranks):
        said, size = rank.said, rank.said["bytes"]
        assert {**said, "events_ns": 0} == {**untraced[number], "events_ns": 0}
        assert said["met"] and said["error"] and rank.unrecorded is None and not rank.losses
        assert {work.name: rank.counts[work.name] for work in rank.work if work.bytes is None} == {
            "solver::scale<double>": said["scalings"], "timed": 1, "in_graph": said["in_graph"],
            "meet": 2}
        assert [(work.name, work.bytes) for work in rank.work if work.bytes is not None] == [
            ("memset", size), ("copy host to device", size), ("copy within device", size / 2),
            ("copy device to host", size / 4)]
        timed, = devices.named(rank.work, "timed")
        assert said["spun_ns"] * 0.999 <= timed.length <= said["events_ns"] * 1.001
        first, second = devices.named(rank.work, "meet")
        assert first.lane != second.lane and second.start < first.end
        assert timed.device["Device name"] == said["name"]
        assert timed.device["UUID"].replace("-", "") == "GPU" + said["uuid"]
        for name in "cudaStreamSynchronize cudaMemcpy cudaEventSynchronize".split():
            wait, = devices.named(rank.waits, name)
            assert wait.lines[0] == ("kernels.cu", said[name])
            assert wait.region.region_role == otf2.RegionRole.WRAPPER
        assert devices.named(rank.waits, "cudaEventSynchronize")[0].end >= timed.end
    assert len({work.node for rank in ranks for work in rank.work}) == 1


def test_a_kernel_lies_between_its_launch_and_the_wait_for_it():
    for rank in trace(2, "order"):
        devices.check_order(rank)
        for index, kernel in enumerate(devices.named(rank.work, "brief")):
            assert kernel.length >= index % 5 * 250_000 * 0.99


def test_a_rank_that_is_killed_while_it_waits_keeps_its_earlier_kernels():
    rank, = trace(1, "killed", finishes=False)
    assert rank.counts == {"brief": rank.said["brief"]}
    assert rank.waits[-1].name == "cudaDeviceSynchronize" and rank.waits[-1].unfinished
    assert [mode for _, mode, _ in rank.losses] == [otf2.MeasurementMode.OFF]


def test_fork_reset_many_streams_and_a_kernel_that_outlasts_mpi():
    rank, = trace(1, "endings", env={"MALLOC_PERTURB_": 165})
    assert rank.counts == {"brief": rank.said["brief"]}
    assert rank.unrecorded == "1 of the kernels and copies outlasted the recording"


def test_an_nvtx_range_holds_the_wait_and_the_kernels():
    mpi, program = compile_kernels()
    rank, = devices.trace(mpi, 1, product.PREFIX / "bin/mpitrace", program, "ranges")
    step, = devices.named(rank.visits, "step")
    assert len(rank.work) == rank.said["brief"] and len(rank.waits) == 1
    assert all(step.start < each.start and each.end < step.end for each in rank.work + rank.waits)


def test_exit_without_finalize():
    rank, = trace(1, "exits", finishes=False)
    assert rank.counts == {"brief": rank.said["brief"]}


def python_with(*modules):
    compile_kernels()
    python = shutil.which("python3")
    if subprocess.run([python, "-c", f"import {','.join(modules)}"], check=False).returncode:
        pytest.skip(f"needs {' and '.join(modules)}")
    return python


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_python(library):
    python = python_with("mpi4py", library)
    rank, = devices.trace(compile_kernels()[0], 1, python, PROGRAMS / "tensors.py", library)
    assert rank.said["total"] == 512 ** 3 and rank.unrecorded is None
    assert rank.counts["copy device to host"] == 5
    assert sum("gemm" in work.name for work in rank.work) == 5
    line = (PROGRAMS / "tensors.py").read_text().splitlines().index(
        "    total = (ones @ ones).sum().item()") + 1
    assert sum(("tensors.py", line) in wait.lines for wait in rank.waits) >= 5


def test_pytorchs_profiler_takes_over():
    python = python_with("mpi4py", "torch")
    rank, = devices.trace(compile_kernels()[0], 1, python, PROGRAMS / "tensors.py", "profiler")
    assert rank.said["profiled"] == 7
    assert rank.counts["copy device to host"] == 5 and "uses CUPTI itself" in rank.unrecorded
