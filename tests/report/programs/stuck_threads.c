/* Hangs on two ranks of three threads, in the way that its argument names. */
#include <mpi.h>
#include <omp.h>
#include <string.h>
#include <unistd.h>

static omp_lock_t first, second;

/* Threads 0 and 1 each hold the lock that the other wants. */
static void lock_in_two_orders(void)
{
#pragma omp parallel
    {
        int thread = omp_get_thread_num();
        if (thread == 0)
            omp_set_lock(&first);
        else if (thread == 1)
            omp_set_lock(&second);
#pragma omp barrier
        if (thread == 0)
            omp_set_lock(&second); /* wants the second */
        else if (thread == 1)
            omp_set_lock(&first); /* wants the first */
    }
}

/* Both ranks receive first. A thread that used MPI before then waits for the one that is in it. */
static void receive_in_a_critical_section(int rank)
{
#pragma omp parallel
    {
        int value;
        MPI_Comm_size(MPI_COMM_WORLD, &value);
#pragma omp barrier
#pragma omp critical /* around the receive */
        MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void never_reach_the_barrier(void)
{
#pragma omp parallel
    {
        while (omp_get_thread_num() == 2)
            pause();
#pragma omp barrier /* never reached by one */
        MPI_Wtime();
    }
}

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    omp_init_lock(&first);
    omp_init_lock(&second);
#pragma omp parallel
    usleep(1000);
    if (!strcmp(argv[1], "receive"))
        receive_in_a_critical_section(rank);
    else if (rank == 1 && !strcmp(argv[1], "locks"))
        lock_in_two_orders();
    else if (rank == 1)
        never_reach_the_barrier();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
