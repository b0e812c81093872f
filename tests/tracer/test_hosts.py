"""Ranks on other hosts, with other clocks and with folders of their own."""
import os
import shutil
from pathlib import Path

import pytest

from harness import checks, product, records

AS_NODE = [product.TOOLS / "as-node"]


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
@pytest.mark.parametrize("merge", ["finalize", "later"])
def test_clocks_that_are_1000_seconds_apart(any_mpi, clock, merge):
    product.need_root()
    run = any_mpi.trace(4, records.program(any_mpi, "random_program.c"), 7, 20, wrapper=AS_NODE,
                        env={"MPITRACE_CLOCK": clock, "MPITRACE_MERGE": merge})
    report = product.report(run.folder)
    assert [rank["host"] for rank in report["ranks"]] == [f"node{rank}" for rank in range(4)]
    assert report["run"]["seconds"] < product.TIMEOUT
    records.audit_against_program(run)


def test_clocks_of_a_run_that_never_synchronised_again(mpi):
    product.need_root()
    run = mpi.trace(2, records.program(mpi, "dying.c"), "kill", 200, wrapper=AS_NODE, status=None)
    assert product.report(run.folder)["run"]["seconds"] < product.TIMEOUT
    checks.audit(run.anchor, partial=True)


def test_folders_local_to_each_node_are_gathered_and_merged(any_mpi):
    product.need_root()
    for folder in ("scratch", "node0", "node1"):
        os.mkdir(folder)
    own_scratch = [
        "unshare", "-m", "sh", "-c", 'mount --bind "$(hostname)" scratch; exec "$@"', "sh"]
    run = any_mpi.trace(2, records.program(any_mpi, "recording.c"), "ring", folder="scratch/out",
                        wrapper=AS_NODE + own_scratch)
    line, = records.said(run)
    assert "mpitrace-merge" in line
    for node in ("node0", "node1"):
        shutil.copytree(f"{node}/out", "gathered", dirs_exist_ok=True)
    product.run(product.tool("merge"), "gathered")
    run.anchor = Path("gathered/trace.otf2")
    records.audit_against_program(run)
    assert product.report(run.anchor)["run"]["complete"]
