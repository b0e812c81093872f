"""Each kind of finding, on traces with exact times."""
import pytest
from pytest import approx

from harness.synthetic import Trace


def kinds(result):
    return [finding["kind"] for finding in result["findings"]]


def run_of(ranks, seconds, fill, start=0.01):
    trace = Trace(ranks)
    for thread in trace.threads:
        thread.init(0, start)
    fill(trace)
    for thread in trace.threads:
        thread.finalize(start + seconds, start + seconds + 0.01)
    return trace.write()


def test_load_imbalance_names_its_cost_rank_lines_and_worst_instance(report, stepped):
    trace = stepped([[0.3, 0.1], [0.7, 0.1]])
    (finding,) = report.json(trace)["findings"]
    assert finding["text"] == (
        "Load imbalance costs 0.40 s (40% of the run). Rank 0 computes 5.0x longer than the others "
        "between solver.c:41 and solver.c:88, and they wait for it in MPI_Barrier at solver.c:88. "
        "Spread that work evenly.")
    assert (finding["kind"], finding["seconds"], finding["ranks"]) == (
        "load_imbalance", approx(0.4), [0])
    assert (finding["worst_rank"], finding["worst_from"], finding["worst_to"]) == (
        1, approx(0.41), approx(1.01))


def test_several_heavy_ranks_are_all_named(report, stepped):
    (finding,) = report.json(stepped([[1, 3, 3, 1, 1, 3, 1, 1]]))["findings"]
    assert finding["ranks"] == [1, 2, 5]
    assert "Ranks 1-2, 5 compute 3.0x longer" in finding["text"]


def test_a_healthy_run_is_told_so(report, stepped):
    trace = stepped([[1, 1.02, 0.99]] * 3, barrier=0.01)
    assert report.json(trace)["findings"] == []
    assert "The run is healthy" in report.prose(trace)


def test_many_small_losses_are_not_called_healthy(report, stepped):
    trace = stepped([[1, 0.64], [0.82, 1]], barrier=0.1)
    assert report.json(trace)["findings"] == []
    assert "No single cause" in report.prose(trace)


def test_imbalance_that_moves_between_ranks_is_named_so(report, stepped):
    (finding,) = report.json(stepped([[3, 1], [1, 3]]))["findings"]
    assert (finding["kind"], finding["seconds"]) == ("moving_imbalance", approx(2))
    assert "Balance each step" in finding["text"]


def test_findings_are_ranked_by_the_time_at_stake(report, stepped):
    findings = report.json(stepped([[7, 1], [1, 4]], barrier=1))["findings"]
    assert [(finding["kind"], finding["seconds"]) for finding in findings] == [
        ("moving_imbalance", approx(3)), ("transfer", approx(2)), ("load_imbalance", approx(1.5))]


def test_a_slow_node_is_shown_as_such(report, stepped):
    trace = stepped([[1, 1, 1.5, 1.55, 1, 1.05]], hosts=["a", "a", "b", "b", "c", "c"])
    (finding,) = report.json(trace)["findings"]
    assert (finding["kind"], finding["seconds"], finding["ranks"]) == (
        "slow_node", approx(0.5), [2, 3])
    assert "--exclude=b " in finding["text"]


def test_one_heavy_rank_does_not_make_its_node_slow(report, stepped):
    trace = stepped([[1, 1, 2, 1]], hosts=["a", "a", "b", "b"])
    assert kinds(report.json(trace)) == ["load_imbalance"]


def test_a_heavy_rank_alone_on_its_node_casts_doubt_on_the_node(report, stepped):
    assert "suspect the node b" in report.prose(stepped([[1, 2, 1]], hosts=["a", "b", "c"]))


def test_a_late_receiver_is_blamed_and_not_counted_twice(report):
    def fill(trace):
        trace[0].send(0.01, 1.02, to=1, size=1 << 20, site="a.c:5")
        trace[1].recv(1.01, 1.02, source=0, size=1 << 20)
        trace[0].collective("MPI_Barrier", 2.02, 2.02)
        trace[1].collective("MPI_Barrier", 1.02, 2.02)
    (finding,) = report.json(run_of(2, 2.01, fill))["findings"]
    assert (finding["kind"], finding["seconds"], finding["ranks"], finding["line"]) == (
        "late_receiver", approx(1), [1], 5)


@pytest.mark.parametrize("size, kind", [(8, "tiny_messages"), (1 << 20, "transfer")])
def test_time_in_messages_is_told_apart_by_their_size(report, size, kind):
    def fill(trace):
        for i in range(1000):
            start = 0.01 + i * 0.001
            trace[0].send(start, start + 0.0008, to=1, size=size, site="a.c:7")
            trace[1].recv(start, start + 0.0008, source=0, size=size, site="a.c:9")
    (finding,) = report.json(run_of(2, 1, fill))["findings"]
    assert (finding["kind"], finding["seconds"]) == (kind, approx(0.8, rel=0.01))


def test_polling_gives_its_exact_count(report):
    def fill(trace):
        for thread in trace.threads:
            thread.call("MPI_Iprobe", 0.11, 0.91, site="a.c:3", calls=1_500_000)
    (finding,) = report.json(run_of(2, 1, fill))["findings"]
    assert (finding["kind"], finding["seconds"]) == ("heavy_polling", approx(0.8))
    assert "MPI_Iprobe at a.c:3 3,000,000 times" in finding["text"]


def test_polling_for_a_busy_rank_comes_after_the_imbalance(report):
    def fill(trace):
        request = trace[1].irecv(0.01, 0.01, source=0)
        trace[1].call("MPI_Test", 0.01, 1.009, site="a.c:3", calls=1_000_000)
        trace[0].send(1.009, 1.009, to=1)
        trace[1].wait(1.009, 1.01, request, name="MPI_Test", site="a.c:3")
    assert kinds(report.json(run_of(2, 1, fill))) == ["load_imbalance", "heavy_polling"]


def test_io_on_one_rank_names_the_file_and_its_bandwidth(report):
    def fill(trace):
        trace[0].io("MPI_File_write", 0.51, 1.01, "result.dat", 50 << 20, site="a.c:8")
        trace[0].collective("MPI_Barrier", 1.01, 1.01)
        trace[1].collective("MPI_Barrier", 0.51, 1.01)
    result = report.json(run_of(2, 1, fill))
    (finding,) = result["findings"]
    assert (finding["kind"], finding["seconds"], finding["ranks"]) == ("slow_io", approx(0.5), [0])
    assert "50 MiB of result.dat in 1 operation, at 100 MiB/s. One rank" in finding["text"]
    (file,) = result["files"]
    assert (file["bytes_written"], file["seconds"], file["bytes_per_second"]) == (
        50 << 20, approx(0.5), approx(100 << 20))


@pytest.mark.parametrize("start, seconds, expected", [
    (0.3, 0.01, ["startup"]), (0.3, 0.5, []), (20, 30, ["startup"]), (20, 300, [])])
def test_startup_counts_where_it_dominates(report, start, seconds, expected):
    assert kinds(report.json(run_of(2, seconds, lambda trace: None, start))) == expected


def test_a_window_has_findings_of_its_own(report, stepped):
    trace = stepped([[1, 1], [1, 3]])
    assert kinds(report.json(trace, "--to", "1.01")) == []
    (finding,) = report.json(trace, "--from", "1010ms")["findings"]
    assert (finding["seconds"], finding["ranks"]) == (approx(1), [1])
    assert "(33% of the window)" in finding["text"]
    assert "The window is healthy" in report.prose(trace, "--to", "1.01")
    assert "(25% of the run)" in report.prose(trace, "--from", 0, "--to", 9)
