/*
 * Late receivers. Even ranks send a large message and then work; odd ranks work and then receive.
 * MPI does not buffer a large message, so the sender stands still until the receive is posted.
 * --fixed starts both without blocking, and waits for them after the work.
 */
#include "example.h"

enum { STEPS = 3, COUNT = 1 << 16 };

static void produce(const double *field, int to)
{
    MPI_Send(field, COUNT, MPI_DOUBLE, to, 0, MPI_COMM_WORLD);
    work(0.1);
}

static void consume(double *field, int from)
{
    work(0.1);
    MPI_Recv(field, COUNT, MPI_DOUBLE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void overlap(double *field, int partner, bool produces)
{
    MPI_Request request;
    if (produces)
        MPI_Isend(field, COUNT, MPI_DOUBLE, partner, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(field, COUNT, MPI_DOUBLE, partner, 0, MPI_COMM_WORLD, &request);
    work(0.1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    int partner = (job.rank ^ 1) < job.ranks ? job.rank ^ 1 : MPI_PROC_NULL;
    double *field = new_doubles(COUNT);
    for (int step = 0; step < STEPS; step++) {
        if (job.fixed)
            overlap(field, partner, job.rank % 2 == 0);
        else if (job.rank % 2 == 0)
            produce(field, partner);
        else
            consume(field, partner);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    free(field);
    MPI_Finalize();
    return 0;
}
