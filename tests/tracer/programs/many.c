/* many WHAT ROUNDS, on one rank: a step that is repeated. Prints the peak memory in kB. */
#include <sys/resource.h>

#include "program.h"

#if defined(OPEN_MPI) && !defined(HAS_SESSIONS_AND_PERSISTENT_COLLECTIVES)
#include <mpi-ext.h>
#define MPI_Barrier_init MPIX_Barrier_init
#endif

static int rounds, unseen[2];

/* Each message has a tag of its own. One receive is never completed. */
static void send_with_tags(int open_tag)
{
    MPI_Request request;
    for (int tag = 1; tag <= rounds; tag++)
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, tag, NULL, 0, MPI_INT, 0, tag, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    MPI_Irecv(unseen, 1, MPI_INT, 0, open_tag, MPI_COMM_WORLD, &request);
}

static void tags(void)
{
    send_with_tags(0);
}

static void any_tag(void)
{
    send_with_tags(MPI_ANY_TAG);
}

static void freed(void)
{
    for (int round = 0; round < rounds; round++) {
        MPI_Request request;
        MPI_Irecv(unseen, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
        MPI_Ssend(&round, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}

static void persistent(void)
{
    for (int round = 0; round < rounds; round++) {
        MPI_Request request;
        MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
}

static void one_kept(void)
{
    MPI_Request kept;
    MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &kept);
    persistent();
    MPI_Request_free(&kept);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    rounds = strtol(argv[2], NULL, 10);
    start();
    run_scenario(argv, (struct scenario[]){SCENARIO(tags),
                                           SCENARIO(any_tag),
                                           SCENARIO(freed),
                                           SCENARIO(persistent),
                                           SCENARIO(one_kept),
                                           {0}});
    MPI_Finalize();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
    return 0;
}
