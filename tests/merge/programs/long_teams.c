/*
 * Many parallel regions with locks and tasks, and then one that lasts for as many barriers.
 *
 * usage: long_teams STEPS [hang]
 *
 * With "hang", one thread never comes to that region's last barrier.
 */
#include <mpi.h>
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

static long sum;

static void work(void)
{
    for (double end = omp_get_wtime() + 3e-5; omp_get_wtime() < end;)
        continue;
}

static void communicate(void)
{
    char byte = 0;
    for (int i = 0; i < 20; i++)
        MPI_Sendrecv_replace(&byte, 1, MPI_BYTE, 0, i, 0, i, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

int main(int count, char **arguments)
{
    int provided, steps = atoi(arguments[1]);
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
    for (int step = 0; step < steps; step++) {
#pragma omp parallel num_threads(2)
        {
            /* With a call of MPI in it, a region is recorded in full however short it is. */
#pragma omp master
            MPI_Barrier(MPI_COMM_SELF);
            work();
#pragma omp critical
            sum++;
#pragma omp task
            work();
        }
        communicate();
    }
#pragma omp parallel num_threads(2)
    {
        for (int step = 0; step < steps; step++) {
            work();
#pragma omp master
            communicate();
#pragma omp barrier
        }
        while (count > 2 && omp_get_thread_num() == 1)
            pause();
#pragma omp barrier
        work();
    }
    MPI_Finalize();
    return 0;
}
