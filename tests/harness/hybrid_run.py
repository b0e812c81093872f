"""A synthetic hybrid run of ten seconds, for the page and the exports.

Rank 0 has four OpenMP threads and a listener. Rank 1 has two threads and a device's stream.
MPI_Init takes the first second, and MPI_Finalize the last.
"""
from harness.openmp import Team
from harness.synthetic_devices import DeviceTrace

SOLVE, UPDATE, TINY = (f"!$omp parallel @solve.c:{line}" for line in (31, 60, 50))
CRITICAL, TASK, BARRIER = "!$omp critical @solve.c:35", "!$omp task @solve.c:40", \
    "!$omp implicit barrier @solve.c:31"
KERNEL = "dgemm<</script><b>"

# Seconds between MPI_Init and MPI_Finalize, by rank and thread. Waiting includes that for locks.
STATES = {
    (0, 0): {"work": 5.6, "mpi": 2, "waiting": 0.4, "idle": 0},
    (0, 1): {"work": 1.8, "mpi": 0, "waiting": 1.8, "idle": 4.4},
    (0, 2): {"work": 1.8, "mpi": 0, "waiting": 1.8, "idle": 4.4},
    (0, 3): {"work": 1.8, "mpi": 0, "waiting": 1.8, "idle": 4.4},
    (1, 0): {"work": 7.4, "mpi": 0.6, "waiting": 0, "idle": 0},  # 2.5 s of it for the device
    (1, 1): {"work": 2, "mpi": 0, "waiting": 2, "idle": 4},
}


def write(folder="hybrid"):
    trace = DeviceTrace(2)
    four, two = Team(trace, 0, 4), Team(trace, 1, 2)
    listener, stream = trace.thread(0), trace.stream(1, name="CUDA[0:7]")
    for rank in range(2):
        trace[rank].init(0, 1)
    with four.parallel(2, 4, "app.c:9 > solve@solve.c:31") as (_, early, locking, helping):
        early.end(3)
        locking.wait("critical", 2.5, 3.5, "solve@solve.c:35")
        helping.end(2.5)
        helping.task(3, 3.5, "solve@solve.c:40")
    four.totalled(4, 6, "app.c:10 > smooth@solve.c:50", 1000, 1.6, work=[1.2, 0.8, 0.8, 0.8])
    trace[0].collective("MPI_Allreduce", 6, 8, site="app.c:11")
    listener.recv(1, 9, source=1, site="listen@app.c:80")
    with two.parallel(1, 5, "app.c:12 > update@solve.c:60") as (_, worker):
        worker.end(3)
    trace.wait(trace[1], 5, 7.5, site="app.c:13")
    stream.kernel(5, 7, KERNEL)
    stream.copy(7, 7.5, 4096, to_host=True)
    trace[1].collective("MPI_Allreduce", 7.5, 8, site="app.c:11")
    trace[1].send(8.9, 9, to=0, site="app.c:14")
    for rank in range(2):
        trace[rank].finalize(9, 10)
    return trace.write(folder)
