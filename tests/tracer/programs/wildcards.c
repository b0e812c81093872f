/* Would receive any message of the tracer's, and match any of its collectives. */
#include "program.h"

int main(void)
{
    start();
    int sum = 0, value = 42, is_stray;
    MPI_Status status;
    for (int peer = 0; peer < size; peer++) {
        if (peer != rank) {
            MPI_Request request;
            MPI_Isend(&value, 1, MPI_INT, peer, 7, MPI_COMM_WORLD, &request);
            MPI_Waitall(1, &request, &status);
            sent(peer, sizeof value);
        }
    }
    for (int left = size - 1; left; left--) {
        int data[4] = {0};
        MPI_Recv(data, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        CHECK(data[0] == 42 && status.MPI_TAG == 7);
    }
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &is_stray, &status);
    CHECK(sum == 42 * size && !is_stray);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
