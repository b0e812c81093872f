/* Runs OpenMP's constructs, and prints for how long its threads worked and how long it ran. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

enum { STEPS = 4, TASKS = 5, MILLISECOND = 1000 };

static _Atomic long worked_ns;

static __attribute__((noinline)) void work(int milliseconds)
{
    double begin = omp_get_wtime();
    usleep(milliseconds * MILLISECOND);
    worked_ns += (long)((omp_get_wtime() - begin) * 1e9);
}

static void step(void)
{
    work(10);
#pragma omp parallel num_threads(4) /* all */
    {
        work(5 * (1 + omp_get_thread_num()));
#pragma omp critical
        work(5);
#pragma omp single
        for (int i = 0; i < TASKS; i++) {
#pragma omp task
            work(5);
        }
        if (omp_get_thread_num() == 1)
            MPI_Barrier(MPI_COMM_SELF);
        work(1);
    }
#pragma omp parallel num_threads(2) /* outer */
    {
#pragma omp parallel num_threads(2) /* inner */
        work(10);
        work(5);
    }
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    omp_set_max_active_levels(2);
    double begin = omp_get_wtime();
    for (int i = 0; i < STEPS; i++)
        step();
    printf("%f %f\n", (double)worked_ns / 1e9, omp_get_wtime() - begin);
    MPI_Finalize();
    return 0;
}
