/* On two ranks: rank 1 sends late, and then both exchange a message without blocking. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, values[2] = {0};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1) {
        sleep(1);
        MPI_Send(values, 2, MPI_INT, 0, 1, MPI_COMM_WORLD);
    } else {
        MPI_Recv(values, 2, MPI_INT, 1, 1, MPI_COMM_WORLD, statuses);
    }
    MPI_Irecv(&values[0], 1, MPI_INT, 1 - rank, 2, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&values[1], 1, MPI_INT, 1 - rank, 2, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, statuses);
    return MPI_Finalize();
}
