/*
 * Time in transfer. Each rank passes its whole field to the next, which needs only the few values
 * at its edge. --fixed passes those.
 */
#include "example.h"

enum { STEPS = 3, FIELD = 1 << 23, EDGE = 8, SWEEPS = 16 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    int next = job.rank < job.ranks - 1 ? job.rank + 1 : MPI_PROC_NULL;
    int previous = job.rank > 0 ? job.rank - 1 : MPI_PROC_NULL;
    int count = job.fixed ? EDGE : FIELD;
    double *own = new_doubles(count), *neighbours = new_doubles(count);
    for (int i = 0; i < count; i++)
        own[i] = neighbours[i] = job.rank + 1;
    for (int step = 0; step < STEPS; step++) {
        work(0.1);
        for (int sweep = 0; sweep < SWEEPS; sweep++)
            MPI_Sendrecv(own, count, MPI_DOUBLE, next, 0, neighbours, count, MPI_DOUBLE, previous,
                         0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    free(own);
    free(neighbours);
    MPI_Finalize();
    return 0;
}
