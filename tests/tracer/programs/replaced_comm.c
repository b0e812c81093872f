/*
 * On two ranks. With -DTOOL, a PMPI tool whose inner calls replace the program's communicator by
 * one in the opposite order. The MPI gives that the same handle.
 */
#ifdef TOOL
#include <mpi.h>

int MPI_Comm_get_parent(MPI_Comm *comm)
{
    int rank;
    PMPI_Comm_rank(*comm, &rank);
    PMPI_Comm_free(comm);
    return PMPI_Comm_split(MPI_COMM_WORLD, 0, -rank, comm);
}
#else
#include "program.h"

int main(void)
{
    MPI_Comm comm;
    int value = 0;
    start();
    MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &comm);
    MPI_Comm_get_parent(&comm);
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 0, 0, comm), sent(1, sizeof value);
    else
        MPI_Recv(&value, 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
#endif
