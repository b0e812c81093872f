/* Loads the library that is named, once MPI runs, and then spends its time outside MPI. */
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (argc < 2 || !dlopen(argv[1], RTLD_NOW))
        MPI_Abort(MPI_COMM_WORLD, 1);
    usleep(50000);
    return MPI_Finalize();
}
