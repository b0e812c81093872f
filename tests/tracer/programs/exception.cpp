// An error handler throws through the MPI, and a static object's destructor finalises it.
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

static struct Environment {
    Environment()
    {
        MPI_Init(nullptr, nullptr);
    }
    ~Environment()
    {
        MPI_Finalize();
    }
} environment;

static void throw_error(MPI_Comm *, int *, ...)
{
    throw std::runtime_error("thrown");
}

int main()
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(nullptr, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    return MPI_Barrier(MPI_COMM_WORLD);
}
