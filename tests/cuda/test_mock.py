"""The recording of CUDA, with a mock driver and a mock CUPTI."""
import fcntl
import hashlib
import shutil
from pathlib import Path

import otf2
import pytest

from harness import devices, product

pytestmark = pytest.mark.only_once
PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="module")
def mocks():
    """A folder with the driver in driver/, and CUPTI and a library that uses it in lib64/."""
    sources = [*sorted(PROGRAMS.glob("*.[ch]")), product.SOURCE / "pmpi/sources/cuda/cupti.h"]
    key = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    folder = product.BUILD / "test-programs" / f"cuda-{key}"
    libraries = {"driver/libcuda.so.1": "mock_driver.c", "lib64/libcupti.so.13": "mock_cupti.c",
                 "lib64/libprofiler.so": "profiler.c"}
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        needed = []
        for name, source in libraries.items():
            library = folder / name
            library.parent.mkdir(exist_ok=True)
            if not library.exists():
                product.run("cc", "-g", "-shared", "-fPIC", f"-I{product.SOURCE}", "-pthread",
                            f"-Wl,-soname,{library.name}", "-o", library, PROGRAMS / source,
                            *needed)
            needed = [library]
    return folder


@pytest.fixture
def trace(any_mpi, mocks):
    def run(*arguments, ranks=1, mpi=any_mpi, path=("driver", "lib64"), env=None, **options):
        program = mpi.compile(PROGRAMS / "offload.c", f"-I{product.SOURCE}")
        env = {"LD_LIBRARY_PATH": ":".join(str(mocks / name) for name in path), "CUDA_HOME": "",
               "CUDA_PATH": "", "CUDA_ROOT": "", **(env or {})}
        found = devices.trace(mpi, ranks, program, *arguments, env=env, **options)
        return found if ranks > 1 else found[0]
    return run


def test_kernels_copies_and_waits(trace, mpi):
    # One MPI has the driver loaded before MPI_Init, and the other after.
    ranks = trace("known", *["early"] * (mpi.name == "mpich"), ranks=2, mpi=mpi)
    for number, rank in enumerate(ranks):
        assert rank.unrecorded is None and not rank.losses and not rank.said["was_initialised"]
        assert [(work.name, work.lane, work.bytes) for work in rank.work] == [
            *[("solver::scale<double>", "Stream 7", None)] * (3 + number),
            ("copy host to device", "Stream 7", 5_000_000_000),
            ("copy device to host", "Stream 7", 16), ("memset", "Stream 7", 0),
            ("copy between devices", "Stream 8", 32), ("first", "Stream 9", None),
            ("second", "Stream 9 (2)", None), ("third", "Stream 9", None)]
        assert rank.work[0].region.canonical_name == "_ZN6solver5scaleIdEEvPT_S1_"
        first, second, third = rank.work[-3:]
        assert [time - first.start for time in (first.end, second.start, second.end, third.end)
                ] == pytest.approx([20e6, 10e6, 25e6, 40e6], rel=0.01)
        assert first.device == {"UUID": "GPU-xxxx-xx-xx-xx-xxxxxx".replace("x", f"a{number}"),
                                "Device name": f"Mock {number}"}
        assert [wait.name for wait in rank.waits] == [
            "cuMemcpyHtoDAsync", "cuMemcpyDtoH", "cudaDeviceSynchronize"]
        assert rank.waits[-1].length >= 1e6
        assert rank.waits[-1].lines[:2] == [("offload.c", rank.said["line"]),
                                            ("offload.c", rank.said["caller"])]
    # The second rank sees the devices in the other order.
    assert ranks[0].work[0].node is devices.named(ranks[1].work, "copy between devices")[0].node
    assert len({work.node for rank in ranks for work in rank.work}) == 2


def test_a_kernel_lies_between_its_launch_and_the_wait_for_it(trace):
    rank = trace("order")
    devices.check_order(rank)
    assert [work.length for work in rank.work] == pytest.approx([20_000] * 100, rel=0.02)


def test_waits_for_other_work_do_not_shorten_a_kernel(trace):
    assert trace("unrelated").work[0].length == pytest.approx(400_000, rel=0.02)


def test_streams_past_the_limit_share_lanes(trace):
    rank = trace("streams")
    assert rank.counts == {"brief": 200, "crowded": 32}
    assert len({work.lane for work in rank.work}) == 96
    assert {work.lane for work in rank.work[64:200]} == {"Other streams"}
    assert rank.unrecorded.startswith("8 of the kernels and copies found no room")


def test_work_that_finds_no_buffer_or_is_not_over_is_counted(trace):
    rank = trace("flood")
    dropped, unfinished = (int(reason.split()[0]) for reason in rank.unrecorded.split("; "))
    assert dropped > 0 and dropped + unfinished + rank.counts["brief"] == rank.said["endless"] + 1


def test_a_rank_that_is_killed_while_it_waits_keeps_its_earlier_kernels(trace):
    rank = trace("killed", finishes=False)
    assert rank.counts == {"brief": 100}
    assert rank.waits[-1].unfinished
    assert rank.losses == [("Stream 7", otf2.MeasurementMode.OFF, rank.work[-1].end)]


def test_exit_without_finalize(trace):
    assert trace("exits", finishes=False).counts == {"brief": 10}


@pytest.mark.parametrize("way", ["looks_up", "imports"])
def test_a_program_that_uses_cupti_takes_over(trace, way):
    rank = trace(way)
    assert rank.said["subscribed"] and rank.counts == {"brief": 10}
    assert rank.unrecorded == "the program uses CUPTI itself"


@pytest.mark.parametrize("arguments, env, reason, has_cupti", [
    (["none"], {}, None, False),
    (["brief"], {"MPITRACE_CUDA": "off"}, "MPITRACE_CUDA is off", False),
    (["brief"], {"CUDA_INJECTION64_PATH": "tool.so"}, "another tool is attached", False),
    (["brief"], {"MOCK_VERSION": 11000}, "no CUPTI was found for CUDA 11", False),
    (["brief"], {"MPITRACE_CUPTI": "/missing/libcupti.so"}, "/missing/libcupti.so", False),
    (["brief"], {"MPITRACE_CUPTI": "libm.so.6"}, "lacks cupti", False),
    (["brief", "subscribed"], {"MOCK_VERSION": 12040}, "libcupti.so.13 is too new", True),
    (["brief", "subscribed"], {}, "another tool is using CUPTI", True),
    (["brief"], {"MOCK_SILENT": 1}, "CUPTI reported no kernel", True),
    (["brief"], {"MOCK_STUCK": 1}, "did not hand over", True),
], ids=["no driver", "off", "injection", "old driver", "missing", "not CUPTI", "too new", "taken",
        "silent", "stuck"])
def test_the_trace_says_why_it_has_no_kernels(trace, arguments, env, reason, has_cupti):
    rank = trace(*arguments, env=env)
    assert not rank.work and rank.said["has_cupti"] == has_cupti
    assert reason in rank.unrecorded if reason else rank.unrecorded is None


@pytest.mark.parametrize("place, variable, value", [
    ("toolkit/extras/CUPTI/lib64", "CUDA_HOME", "toolkit"),
    ("anywhere", "MPITRACE_CUPTI", "anywhere/libcupti.so.13"),
    ("site-packages/nvidia/cu13/lib", "MOCK_LOAD", "site-packages/mpi4py/MPI.so"),
    ("toolkit/extras/CUPTI/lib64", "MOCK_LOAD", "toolkit/lib64/libcudart.so.13"),
], ids=["CUDA_HOME", "named", "pip", "beside the runtime"])
def test_cupti_is_found(trace, mocks, place, variable, value):
    Path(place).mkdir(parents=True)
    shutil.copy(mocks / "lib64/libcupti.so.13", place)
    value = Path(value).absolute()
    if variable == "MOCK_LOAD":
        value.parent.mkdir()
        product.run("cc", "-shared", "-o", value, "-x", "c", "/dev/null")
    assert trace("brief", path=["driver"], env={variable: value}).counts == {"brief": 10}
