/*
 * A deadlock. Every rank sends to the next before it receives. That works while MPI buffers the
 * messages, and hangs for ever once they have grown too large. --fixed uses MPI_Sendrecv.
 */
#include "example.h"

enum { LARGEST = 1 << 20 };

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    struct example job = example_start(argc, argv);
    int next = (job.rank + 1) % job.ranks, previous = (job.rank + job.ranks - 1) % job.ranks;
    double *out = new_doubles(LARGEST), *in = new_doubles(LARGEST);
    for (int count = 1; count <= LARGEST; count *= 4) {
        if (job.fixed) {
            MPI_Sendrecv(out, count, MPI_DOUBLE, next, 0, in, count, MPI_DOUBLE, previous, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Send(out, count, MPI_DOUBLE, next, 0, MPI_COMM_WORLD);
            MPI_Recv(in, count, MPI_DOUBLE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    free(out);
    free(in);
    MPI_Finalize();
    return 0;
}
