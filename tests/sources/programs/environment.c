/* It is linked to an MPI, but only prints its environment, as it lists it and as it asks for it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

extern char **environ;

int main(int argc, char **argv)
{
    if (argc > 1)
        return MPI_Init(&argc, &argv);
    for (char **entry = environ; *entry; entry++)
        puts(*entry);
    const char *tool = getenv("NVTX_INJECTION64_PATH");
    printf("NVTX's tool: %s\n", tool ? tool : "none");
    return 0;
}
