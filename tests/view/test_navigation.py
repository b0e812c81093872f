"""Back, jumps past the filters, and the search. The assertions are in navigation.mjs."""
import pytest

from harness.pages import write_page
from harness.synthetic import Trace


@pytest.mark.only_once
def test_back_jumps_and_search(browse):
    """In each of five seconds, even ranks send late to odd ones, rank 0 polls, and all meet."""
    trace, main = Trace(4, hosts=["alpha", "beta"] * 2), "/work/src/main.c:5 > "
    for rank, thread in enumerate(trace.threads):
        thread.init(0, 1)
        for second in range(1, 6):
            if rank % 2:
                thread.recv(second + 0.1, second + 0.6, rank - 1, tag=rank,
                            site=main + "pull@/work/src/air/util.c:20")
            else:
                thread.send(second + 0.5, second + 0.6, rank + 1, tag=rank + 1,
                            site=main + "push@/work/build/../src/ocean/util.c:20")
            if rank == 0:
                thread.call("MPI_Test", second + 0.6, second + 0.7, calls=7,
                            site="drive@/work/my scripts/drive.py:8")
                thread.call("MPI_Wtick", second + 0.7, second + 0.75,
                            site="drive@/work/my scripts/drive.py:8")
            caller = f"/work/src/main.c:{6 + second % 2} > step@/work/src/main.c:40 > "
            thread.collective("MPI_Allreduce", second + 0.8, second + 1,
                              site=caller + "solve@/work/src/solve.c:200")
        thread.finalize(6, 7)
    browse("navigation.mjs", write_page(trace.write()))
