/*
 * A thread waits for a message to stop, while the first works in steps. With an argument, rank 0
 * has four times the work of the others. Each rank prints its seconds of work.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { STOP = 9, STEPS = 4, WORK_US = 100000 };

static void *listen_for_stop(void *unused)
{
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, STOP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

int main(int argc, char **argv)
{
    int level, rank;
    double worked = 0;
    pthread_t listener;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    pthread_create(&listener, NULL, listen_for_stop, NULL);
    for (int step = 0; step < STEPS; step++) {
        double began = MPI_Wtime();
        usleep(argc > 1 && rank ? WORK_US / 4 : WORK_US);
        worked += MPI_Wtime() - began;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Send(NULL, 0, MPI_INT, rank, STOP, MPI_COMM_WORLD);
    pthread_join(listener, NULL);
    printf("%d %f\n", rank, worked);
    return MPI_Finalize();
}
