/* The part of a program with little debug information. heavy_unit.c is the other. */
#include <mpi.h>
#include <stddef.h>

int heavy(void);

int main(void)
{
    int word = 0;
    MPI_Init(NULL, NULL);
    MPI_Bcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD);
    word = heavy();
    MPI_Finalize();
    return word;
}
