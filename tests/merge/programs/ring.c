/* Passes messages round a ring, and prints by how many kB MPI_Finalize raised its peak memory. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { BURST = 1000 };

static long peak_kilobytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(int argc, char **argv)
{
    int rank, size, received[BURST];
    MPI_Request requests[2 * BURST];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left -= BURST) {
        for (int i = 0; i < BURST; i++) {
            MPI_Irecv(&received[i], 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
                      &requests[i]);
            MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD,
                      &requests[BURST + i]);
        }
        MPI_Status statuses[2 * BURST];
        MPI_Waitall(2 * BURST, requests, statuses);
    }
    long before = peak_kilobytes();
    MPI_Finalize();
    printf("%ld\n", peak_kilobytes() - before);
    return 0;
}
