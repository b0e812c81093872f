/* Loads kokkos.cpp as a library once MPI is initialised, as Python would. */
#include <dlfcn.h>
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    void *library = dlopen(argv[2], RTLD_LAZY);
    int status = ((int (*)(int, char **))dlsym(library, "run"))(argc, argv);
    dlclose(library);
    return status;
}
