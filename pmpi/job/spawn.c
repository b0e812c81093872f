/*
 * Spawned processes get their environment from the launcher's daemon, not from their parent. So a
 * preload that `mpitrace` added in front of the parent misses them. Open MPI 5 also withholds what
 * `mpirun -x` sets, which Open MPI 4 and MPICH's `-genv` pass on.
 */
#include "pmpi/job/spawn.h"

#include <stdatomic.h>
#include <string.h>

#include "pmpi/job/local_ranks.h"
#include "pmpi/launcher/launch.h"
#include "pmpi/mpi/comm.h"
#include "pmpi/record/definitions.h"

#define ADVICE                                                                                     \
    "Spawned processes of %.100s lack the preload, and run untraced. To give them a trace of "     \
    "their own, spawn mpitrace with that program as its first argument or, on one node, put "      \
    "mpitrace in front of mpirun."

static bool passes_preload_on(void)
{
    if (getenv(LAUNCH_RANK_ONLY_VARIABLE))
        return false;
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
    return !local_ranks_daemon_lacks_preload(comm_world.rank);
#else
    return true;
#endif
}

static void explain(void *command)
{
    if (passes_preload_on())
        return;
    guest_print(ADVICE, (const char *)command);
    define_property(true, PROPERTY_NOTE "::spawn", ADVICE, (const char *)command);
}

static bool is_our_launcher(const char *command)
{
    const char *slash = strrchr(command, '/');
    return strcmp(slash ? slash + 1 : command, "mpitrace") == 0;
}

void spawn_explain(MPI_Comm comm, int root, int count, const char *const *commands)
{
    static atomic_flag has_explained = ATOMIC_FLAG_INIT;
    const struct comm *parent = comm_find(comm);
    for (int i = 0; parent && parent->rank == (uint32_t)root && i < count; i++)
        if (!is_our_launcher(commands[i]) && !atomic_flag_test_and_set(&has_explained))
            section_run(explain, (void *)commands[i]);
}
