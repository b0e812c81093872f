/*
 * teams STEPS MICROSECONDS [nest]: each step has an uneven region with a lock, tasks, a call of MPI
 * and a region inside it, and then tiny regions. Rank 0 has two threads, and each further rank one
 * more.
 */
#include <mpi.h>
#include <omp.h>
#include <stdlib.h>

static double unit;

static void work(double units)
{
    for (double end = omp_get_wtime() + units * unit; omp_get_wtime() < end;)
        continue;
}

static void step(void)
{
    work(1);
#pragma omp parallel
    {
        work(1 + omp_get_thread_num());
#pragma omp critical
        work(1);
#pragma omp master
        MPI_Barrier(MPI_COMM_SELF);
#pragma omp parallel num_threads(2)
        work(1);
#pragma omp barrier
#pragma omp task
        work(1);
    }
    for (int i = 0; i < 20; i++) {
#pragma omp parallel num_threads(2)
        work(0.01);
    }
}

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    omp_set_num_threads(2 + rank);
    omp_set_max_active_levels(argc > 3 ? 2 : 1);
    unit = 1e-6 * strtod(argv[2], NULL);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        step();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
