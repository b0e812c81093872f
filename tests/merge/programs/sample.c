/* The run in the stored samples of the released formats. The tests know its line numbers. */
#include <mpi.h>

int main(int argc, char **argv)
{
    int rank, out[3] = {0}, in[3], sum;
    MPI_Comm reversed;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    for (int round = 0; round < (argc > 1 ? 20000 : 10); round++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, 3, MPI_INT, rank, 7, reversed, &requests[0]);
        MPI_Isend(out, 2 + rank, MPI_INT, rank, 7, reversed, &requests[1]);
        MPI_Waitall(2, requests, statuses);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Comm_free(&reversed);
    MPI_Finalize();
    return 0;
}
