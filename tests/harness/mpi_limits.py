"""The tests that an MPI of `make check-newer-mpis` cannot pass, for reasons of its own."""
import os
import re

import pytest

LIMITS = {
    "intel": {
        "test_every_function_of_the_library_is_wrapped":
            "built with MPICH's mpi.h, which lacks some of Intel's functions",
        r"test_fortran\[.*F08|test_array_sections_":
            "Intel's mpi_f08 crashes on gfortran's arrays, untraced too",
        "test_random_program":
            "Intel MPI mixes up persistent collectives started in different orders, untraced too",
        "test_spawned_": "Intel MPI crashes in a spawn over shared memory, untraced too"},
    "mvapich": {
        "test_every_constructor": "MVAPICH hangs in its MPI_Dist_graph_create, untraced too"},
    "ucx": {
        r"test_what_mpi_4_added\[.*session|test_sessions_are_recorded_.*-3-unused"
        r"|test_no_constructor_or_epoch_":
            "over UCX, Open MPI makes no communicator from a session, untraced too",
        "test_spawned_": "UCX cannot reach a spawned world over shared memory, untraced too"}}


def skip_if_beyond_the_mpi(test):
    for pattern, reason in LIMITS.get(os.getenv("MPITRACE_TEST_NEWER_MPI"), {}).items():
        if re.match(pattern, test):
            pytest.skip(reason)
