/* barrier [CALLS]: the least that gives a trace. It ends with status 1 if the tracer has set a
 * signal handler. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    struct sigaction before, after;
    MPI_Init(&argc, &argv);
    for (long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 1; calls > 0; calls--)
        MPI_Barrier(MPI_COMM_WORLD);
    sigaction(SIGTERM, NULL, &before);
    MPI_Finalize();
    sigaction(SIGTERM, NULL, &after);
    return before.sa_handler != SIG_DFL || after.sa_handler != SIG_DFL;
}
