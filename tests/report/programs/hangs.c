/* Hangs or dies on three ranks, in the way that its argument names. */
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { RANKS = 3 };

static int rank, next, value, other;

static void receive_from(int source, int tag)
{
    MPI_Recv(&value, 1, MPI_INT, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void compute_for_ever(void)
{
    for (;;)
        pause();
}

static void receives(void)
{
    receive_from(next, 0);
}

static void synchronous(void)
{
    if (rank < 2)
        MPI_Ssend(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 1 sends what rank 0 waits for, and rank 2 does not. */
static void requests(void)
{
    MPI_Request pending[2];
    MPI_Status statuses[2];
    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &pending[0]);
        MPI_Irecv(&other, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &pending[1]);
        MPI_Waitall(2, pending, statuses);
    }
    if (rank == 1)
        MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    receive_from(0, 0);
}

/* Rank 2 could still release both the others. */
static void wildcard(void)
{
    if (rank == 2)
        compute_for_ever();
    receive_from(rank == 0 ? MPI_ANY_SOURCE : 0, MPI_ANY_TAG);
}

static void mismatch(void)
{
    if (rank == 1)
        MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    else
        MPI_Allreduce(&value, &other, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void fence(void)
{
    MPI_Win window;
    int *memory;
    MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    if (rank == 0)
        receive_from(2, 0);
    MPI_Win_fence(0, window);
}

static void polls(void)
{
    MPI_Request request;
    if (rank > 0)
        receive_from(next, 0);
    MPI_Irecv(&value, 1, MPI_INT, next, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void wrong_tag(void)
{
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 1, 7, MPI_COMM_WORLD);
    if (rank == 1)
        receive_from(0, 8);
}

static void crash(void)
{
    if (rank == 1) {
        usleep(500000);
        raise(SIGKILL);
    }
    MPI_Allreduce(&value, &other, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
}

static void aborts(void)
{
    if (rank == 2)
        MPI_Abort(MPI_COMM_WORLD, 5);
    receive_from(2, 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"receives", receives},   {"synchronous", synchronous},
                {"requests", requests},   {"wildcard", wildcard},
                {"mismatch", mismatch},   {"polls", polls},
                {"wrong_tag", wrong_tag}, {"crash", crash},
                {"aborts", aborts},       {"fence", fence}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    next = (rank + 1) % RANKS;
    MPI_Barrier(MPI_COMM_WORLD); /* all have started */
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    MPI_Finalize();
    return 0;
}
