"""The solver and the deadlock among the examples, really run. test_verdicts.py has the others."""

# The other kinds, such as start-up, speak of the machine that the test runs on.
OF_THE_PROGRAM = {"load_imbalance", "serialization", "late_receiver", "tiny_messages",
                  "heavy_polling", "transfer", "slow_io", "moving_imbalance"}


def of_the_program(report, job):
    return [finding for finding in report.json(job.anchor)["findings"]
            if finding["kind"] in OF_THE_PROGRAM]


def test_the_solver_shows_its_imbalance_and_gives_the_same_result_without(any_mpi, report, line_of):
    halo = any_mpi.compile("examples/halo.c")
    uneven = any_mpi.trace(2, halo, 50, 8)
    assert uneven.stdout == any_mpi.run(3, halo, 1, 8).stdout.replace("3 ranks", "2 ranks")
    finding = of_the_program(report, uneven)[0]
    assert (finding["kind"], finding["ranks"]) == ("load_imbalance", [0])
    assert (finding["function"], finding["line"]) == (
        "MPI_Allreduce", line_of("examples/halo.c", "MPI_Allreduce"))


def test_the_mended_deadlock_finishes(any_mpi, report):
    job = any_mpi.trace(3, any_mpi.compile("examples/deadlock.c"), "--fixed")
    result = report.json(job.anchor)
    assert (result["run"]["complete"], result["deadlock"], result["last_calls"]) == (True, [], [])


def test_code_without_lines_gets_its_function_and_a_hint(any_mpi, report):
    job = any_mpi.trace(2, any_mpi.compile("examples/halo.c", "-g0"), 1, 1)
    assert "halo has no debug information. For source lines, add -g" in report.prose(job.anchor)
    site = next(site for site in report.json(job.anchor)["sites"] if site["function"] == "MPI_Init")
    assert (site["caller"], site["file"], site["line"]) == ("main", None, None)
    assert site["module"].endswith("/halo") and site["offset"].startswith("0x")


def test_deeper_stacks_show_as_call_paths(any_mpi, report):
    job = any_mpi.trace(2, any_mpi.compile("examples/halo.c", "-O0"), 1, 2,
                        env={"MPITRACE_CALLERS": 3})
    (row,) = [row for row in report.json(job.anchor)["paths"] if row["function"] == "MPI_Waitall"]
    assert [frame.split()[0] for frame in row["path"].split(" < ")] == [
        "exchange_halo", "solve", "main"]
    assert "Call path" in report.text(job.anchor)
    assert "MPITRACE_CALLERS=3 kept" in report.text(job.anchor)
