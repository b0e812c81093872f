/* The driver behind --parallel, built once for each MPI. */
#include "trace/team/team_mpi.h"
#include "viewer/cli/parallel.h"

static const struct team *join(void)
{
    static MPI_Comm world;
    static struct team team;
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    world = MPI_COMM_WORLD;
    team = team_over_mpi(&world);
    return &team;
}

static void leave(void)
{
    MPI_Finalize();
}

__attribute__((visibility("default")))
const struct parallel_driver mpitrace_parallel_driver = {join, leave};
