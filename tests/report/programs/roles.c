/*
 * roles farm: rank 0 hands out tasks. roles model US: one of several coupled executables.
 * roles counter: the others take the numbers of their tasks from rank 0's window.
 * roles pair: two parts of one executable, with a rank each. roles grid: the two ends of a grid.
 * roles spawn COMMAND...: spawns a worker, and waits for its result.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TASKS_EACH = 4, STEPS = 4 };

static void farm(int rank, int size)
{
    int task = 0;
    MPI_Status status;
    for (int left = TASKS_EACH * (size - 1), workers = size - 1; rank == 0 && workers; left--) {
        MPI_Recv(&task, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        task = left > 0;
        workers -= !task;
        MPI_Send(&task, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    }
    while (rank) {
        MPI_Sendrecv_replace(&task, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_WORLD, &status);
        if (!task)
            return;
        usleep(50000);
    }
}

static void counter(int rank, int size)
{
    int *next, one = 1, task;
    MPI_Win window;
    MPI_Win_allocate(16, sizeof *next, MPI_INFO_NULL, MPI_COMM_WORLD, &next, &window);
    *next = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    while (rank) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Fetch_and_op(&one, &task, MPI_INT, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        if (task >= TASKS_EACH * (size - 1))
            break;
        usleep(50000);
    }
    MPI_Win_free(&window);
}

static void model(int rank, int size, int microseconds)
{
    int value = 0, partner = (rank + size / 2) % size;
    MPI_Comm own;
    MPI_Comm_split(MPI_COMM_WORLD, microseconds, rank, &own);
    for (int step = 0; step < STEPS; step++) {
        usleep(microseconds);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, own);
        MPI_Sendrecv_replace(&value, 1, MPI_INT, partner, 0, partner, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&own);
}

static __attribute__((noinline)) void particles(int *value, MPI_Comm comm)
{
    for (int step = 0; step < STEPS; step++) {
        MPI_Send(value, 1, MPI_INT, 1, 0, comm);
        usleep(60000);
        MPI_Recv(value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    }
}

static __attribute__((noinline)) void mesh(int *value, MPI_Comm comm)
{
    for (int step = 0; step < STEPS; step++) {
        MPI_Recv(value, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        usleep(15000);
        MPI_Send(value, 1, MPI_INT, 0, 0, comm);
    }
}

static void pair(int rank, MPI_Comm comm)
{
    int value = 0;
    MPI_Comm own;
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &own);
    (rank ? mesh : particles)(&value, comm);
    MPI_Comm_free(&own);
}

static void grid(int rank)
{
    MPI_Comm row;
    MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &row);
    pair(rank, row);
    MPI_Comm_free(&row);
}

static void spawn(char **command)
{
    int value = 0;
    MPI_Comm link;
    MPI_Comm_get_parent(&link);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (link != MPI_COMM_NULL) {
        usleep(100000);
        MPI_Send(&value, 1, MPI_INT, 0, 0, link);
    } else if (MPI_Comm_spawn(*command, command + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link,
                              MPI_ERRCODES_IGNORE) == MPI_SUCCESS) {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
    } else {
        puts("unsupported");
        return;
    }
    MPI_Comm_disconnect(&link);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(argv[1], "farm") == 0)
        farm(rank, size);
    else if (strcmp(argv[1], "counter") == 0)
        counter(rank, size);
    else if (strcmp(argv[1], "grid") == 0)
        grid(rank);
    else if (strcmp(argv[1], "model") == 0)
        model(rank, size, strtol(argv[2], NULL, 10));
    else if (strcmp(argv[1], "pair") == 0)
        pair(rank, MPI_COMM_WORLD);
    else
        spawn(argv + 2);
    return MPI_Finalize();
}
