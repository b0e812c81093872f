// left_receive throw|longjmp, on two ranks: how an error handler leaves a truncated receive.
#include <mpi.h>

#include <csetjmp>
#include <cstring>

static std::jmp_buf escape;
static bool throws;

static void leave(MPI_Comm *, int *code, ...)
{
    if (throws)
        throw int{*code};
    std::longjmp(escape, 1);
}

int main(int, char **argv)
{
    int rank, data[2] = {};
    MPI_Errhandler handler;
    throws = std::strcmp(argv[1], "throw") == 0;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_create_errhandler(leave, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        if (rank == 1)
            MPI_Send(data, 2, MPI_INT, 0, 0, MPI_COMM_WORLD);
        else if (!setjmp(escape))
            MPI_Recv(data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } catch (int) {
    }
    return MPI_Finalize();
}
