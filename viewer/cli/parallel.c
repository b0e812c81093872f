#include "viewer/cli/parallel.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/spill/pager.h"

static const struct parallel_driver *driver;

/*
 * An MPI hands its buffers to the kernel or the network, which cannot see a spilled array. So the
 * command's team sends copies of those through the driver's.
 */
static const struct team *joined;
static struct team copying_team;

static trace_status exchange_copies(const struct team *team, const struct team_packet *packets,
                                    size_t count, team_receiver *receive, void *context)
{
    (void)team;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += pager_holds(packets[i].data) ? packets[i].size : 0;
    if (bytes == 0)
        return joined->exchange(joined, packets, count, receive, context);
    struct team_packet *copies = malloc(count * sizeof *copies + bytes);
    if (!copies) {
        (void)joined->exchange(joined, NULL, 0, receive, context);
        return trace_no_memory();
    }
    char *room = (char *)(copies + count);
    for (size_t i = 0; i < count; i++) {
        copies[i] = packets[i];
        if (pager_holds(packets[i].data)) {
            copies[i].data = memcpy(room, packets[i].data, packets[i].size);
            room += packets[i].size;
        }
    }
    trace_status status = joined->exchange(joined, copies, count, receive, context);
    free(copies);
    return status;
}

/* Open MPI starts under its own mpirun or PMIx; the MPICH family under Hydra, PMI-2 or PMIx. */
static const char *const *drivers_by_preference(void)
{
    static const char *const openmpi_first[] = {"openmpi", "mpich", "abi", NULL};
    static const char *const mpich_first[] = {"mpich", "abi", "openmpi", NULL};
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") ? openmpi_first : mpich_first;
}

static long processes_launched(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return strtol(value, NULL, 10);
    }
    return 1;
}

trace_status parallel_join(const struct team **team)
{
    char reason[TRACE_ERROR_SIZE] = "";
    for (const char *const *name = drivers_by_preference(); *name && !driver; name++) {
        char path[256];
        snprintf(path, sizeof path, "$ORIGIN/%s/parallel-%s.so", MODULES_FROM_BIN, *name);
        void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
        if (library)
            driver = dlsym(library, "mpitrace_parallel_driver");
        else if (!*reason)
            snprintf(reason, sizeof reason, "%s", dlerror());
    }
    if (!driver)
        return trace_fail("--parallel needs an MPI that mpitrace was built for: %s", reason);
    joined = driver->join();
    if (joined->size < processes_launched())
        return trace_fail("the launcher started %ld processes, but MPI joined only %u; with srun, "
                          "give --mpi=pmi2 for MPICH or --mpi=pmix for Open MPI",
                          processes_launched(), joined->size);
    copying_team = *joined;
    copying_team.exchange = exchange_copies;
    *team = &copying_team;
    return TRACE_OK;
}

void parallel_leave(void)
{
    if (driver)
        driver->leave();
    driver = NULL;
}
