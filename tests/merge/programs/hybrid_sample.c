/*
 * The stored sample of a run with OpenMP. Each rank has an uneven region with a critical section,
 * tasks and a nested team, and then 2000 tiny regions. With an argument, those go on for ever.
 */
#include <mpi.h>
#include <omp.h>
#include <unistd.h>

static volatile int counts[2];

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
#pragma omp critical
        usleep(10000);
#pragma omp task
        usleep(1000);
#pragma omp barrier
        if (omp_get_thread_num() == 1) {
#pragma omp parallel num_threads(2)
            usleep(20000);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (long i = 0; i < 2000 || argc > 1; i++) {
#pragma omp parallel num_threads(2)
        {
#pragma omp critical
            counts[omp_get_thread_num()] = 1;
        }
    }
    return MPI_Finalize();
}
