/* Runs of two ranks that are recorded only in part. The argument says how. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

static int rank;

/* Several times what a journal of 64 KiB holds. */
static void fill_journal(void)
{
    for (int i = 0, size; i < 200000; i++)
        MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static void uneven_steps(void)
{
    for (int step = 0; step < 3; step++) {
        usleep(rank ? 150000 : 1000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void deadlock(void)
{
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "capped") == 0) {
        uneven_steps();
        if (rank == 0)
            fill_journal();
        uneven_steps();
    } else {
        usleep(50000);
        if (strcmp(argv[1], "paused_hang") == 0)
            MPI_Pcontrol(0);
        else
            fill_journal();
        deadlock();
    }
    return MPI_Finalize();
}
