"""Multiplies matrices with PyTorch or CuPy, and then under PyTorch's profiler if asked to."""
import sys

from mpi4py import MPI

if sys.argv[1] == "cupy":
    import cupy as library
    ones = library.ones((512, 512), dtype=library.float32)
else:
    import torch as library
    ones = library.ones((512, 512), device="cuda")
for _ in range(5):
    total = (ones @ ones).sum().item()
    total = MPI.COMM_WORLD.allreduce(total)
print(0, "total", total)
if sys.argv[1] == "profiler":
    with library.profiler.profile(activities=[library.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(7):
            ones.sin()
        library.cuda.synchronize()
    print(0, "profiled", sum("sin_kernel" in event.name for event in profile.events()))
