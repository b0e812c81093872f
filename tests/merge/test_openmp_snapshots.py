"""A job that totals its constructs replaces its last records while they are being read."""
from harness import checks, hung_jobs
from harness.printed import merge


def test_every_snapshot_is_whole(any_mpi, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    program = any_mpi.compile("tests/merge/programs/hybrid_sample.c", "-fopenmp")
    with hung_jobs.running(any_mpi, 1, program, "for ever"):
        hung_jobs.wait_for_report(lambda report: any(
            row["calls"] > 2000 for row in report["parallel_regions"] or []))
        notes = [merge(hung_jobs.FOLDER, "-o", f"snapshot{i}").stderr for i in range(30)]
    assert not [note for note in notes if "lost" in note]
    checks.audit("snapshot0/trace.otf2", partial=True)
