/* A unit with over a megabyte of line table, as large C++ files have. See light_unit.c. */
#include <mpi.h>

int heavy(void)
{
    return MPI_Barrier(MPI_COMM_WORLD) != MPI_SUCCESS;
}

void many_lines(void)
{
    __asm__(".rept 80000\n .loc 1 5000000 1\n nop\n .loc 1 1 2\n nop\n .endr");
}
