/* The scenario `steps` of regions.c, with scopes that an exception ends. */
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <cstdio>
#include <mpi.h>
#include <mpitrace.h>

int main()
{
    mpitrace_scope all("all");
    mpitrace_region_begin("set-up");
    MPI_Init(nullptr, nullptr);
    mpitrace_region_end("set-up");
    for (int step = 0; step < 5; step++) {
        mpitrace_step_begin("step");
        try {
            mpitrace_scope solve("solve");
            throw MPI_Barrier(MPI_COMM_WORLD);
        } catch (int) {
            mpitrace_step_end("step");
        }
    }
    std::puts("done");
    MPI_Finalize();
}
