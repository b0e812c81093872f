"""The private Slurm cluster that other tests run in."""
import os
import tempfile

from harness.product import with_slurm


def test_a_cluster_shares_no_memory_with_other_tests():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as outside:
        run = with_slurm("srun", "-n1", "ls", "/dev/shm")
    assert os.path.basename(outside.name) not in run.stdout.split()
