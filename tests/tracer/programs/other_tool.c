/* A PMPI tool that counts exchanges, and makes a call of its own to sum them. */
#include <mpi.h>
#include <stdio.h>

static int exchanges;

int MPI_Sendrecv_replace(void *buf, int count, MPI_Datatype datatype, int dest, int sendtag,
                         int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    exchanges++;
    return PMPI_Sendrecv_replace(buf, count, datatype, dest, sendtag, source, recvtag, comm,
                                 status);
}

int MPI_Finalize(void)
{
    PMPI_Allreduce(MPI_IN_PLACE, &exchanges, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("tool saw %d\n", exchanges);
    return PMPI_Finalize();
}
