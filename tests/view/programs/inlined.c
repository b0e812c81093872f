/* A line that calls MPI, of which the compiler makes two copies. Each runs twice. */
#include <mpi.h>
#include <unistd.h>

/* With time between its calls it is no mere wrapper, so its lines stand for them. */
static inline __attribute__((always_inline)) void relax(int *value)
{
    MPI_Barrier(MPI_COMM_WORLD); /* the line */
    usleep(10000);
    MPI_Bcast(value, 1, MPI_INT, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int red = 0, black = 0;
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 2; step++) {
        relax(&red);
        relax(&black);
    }
    return MPI_Finalize();
}
