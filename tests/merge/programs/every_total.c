/*
 * every_total STEPS: two ranks do a little of everything in each step, and meet only now and then,
 * so that a loaded machine does not slow them much. The test knows what a step holds.
 */
#include <fcntl.h>
#include <mpi.h>
#include <mpitrace.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCH = 200 };

static char sent[1000], received[BATCH][1000];
static MPI_Status statuses[2 * BATCH];

static void exchange(MPI_Comm reversed, int rank)
{
    MPI_Request requests[2 * BATCH];
    for (int i = 0; i < BATCH; i++) {
        MPI_Irecv(received[i], 1000, MPI_BYTE, rank, i, reversed, &requests[i]);
        MPI_Isend(sent, 100 + 500 * rank, MPI_BYTE, rank, i, reversed, &requests[BATCH + i]);
    }
    MPI_Waitall(2 * BATCH, requests, statuses);
    MPI_Allreduce(sent, received, 3, MPI_INT, MPI_SUM, reversed);
}

static void compute(void)
{
    for (volatile int i = 0; i < 3000; i++)
        continue;
}

static void step(MPI_Win window, MPI_File file, int descriptor)
{
    MPI_Comm made;
    int flag;
    mpitrace_region_begin("outer");
    MPI_Comm_dup(MPI_COMM_SELF, &made);
    MPI_Sendrecv(sent, 7, MPI_BYTE, 0, 0, received, 7, MPI_BYTE, 0, 0, made, statuses);
    MPI_Comm_free(&made);
    mpitrace_region_begin("inner");
    compute();
    MPI_Put(sent, 16, MPI_BYTE, 0, 0, 16, MPI_BYTE, window);
    MPI_Win_flush(0, window);
    mpitrace_region_end("inner");
    for (int i = 0; i < 3; i++)
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, statuses);
    MPI_File_write_at(file, 0, sent, 40, MPI_BYTE, statuses);
    if (pwrite(descriptor, sent, 9, 0) != 9)
        abort();
    mpitrace_region_end("outer");
}

int main(int count, char **arguments)
{
    MPI_Comm reversed;
    MPI_Win window;
    MPI_File file;
    int rank, steps = count > 1 ? atoi(arguments[1]) : 0;
    void *base;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &window);
    MPI_Win_lock_all(0, window);
    MPI_File_open(MPI_COMM_SELF, rank ? "mpi1" : "mpi0", MPI_MODE_CREATE | MPI_MODE_WRONLY,
                  MPI_INFO_NULL, &file);
    int descriptor = open("posix", O_CREAT | O_WRONLY, 0600);
    for (int i = 1; i <= steps; i++) {
        step(window, file, descriptor);
        if (i % BATCH)
            continue;
        exchange(reversed, rank);
#pragma omp parallel num_threads(1)
        compute();
    }
    MPI_File_close(&file);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
