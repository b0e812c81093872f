/*
 * Serialization. To number its particles, each rank waits for the running total from the rank
 * before it, and only then counts its own. The work is even, but one rank works at a time.
 * --fixed counts first, and gets the total from MPI_Exscan.
 */
#include "example.h"

enum { STEPS = 3 };

static int count_particles(void)
{
    work(0.1);
    return 1000;
}

static void number_in_turn(struct example job)
{
    int total = 0;
    if (job.rank > 0)
        MPI_Recv(&total, 1, MPI_INT, job.rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    total += count_particles();
    if (job.rank < job.ranks - 1)
        MPI_Send(&total, 1, MPI_INT, job.rank + 1, 0, MPI_COMM_WORLD);
}

static void number_together(void)
{
    int own = count_particles(), before = 0;
    MPI_Exscan(&own, &before, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    for (int step = 0; step < STEPS; step++) {
        if (job.fixed)
            number_together();
        else
            number_in_turn(job);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
