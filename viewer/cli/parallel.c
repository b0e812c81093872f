#include "viewer/cli/parallel.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const struct parallel_driver *driver;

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
    const struct team *joined = driver->join();
    if (joined->size < processes_launched())
        return trace_fail("the launcher started %ld processes, but MPI joined only %u; with srun, "
                          "give --mpi=pmi2 for MPICH or --mpi=pmix for Open MPI",
                          processes_launched(), joined->size);
    *team = joined;
    return TRACE_OK;
}

void parallel_leave(void)
{
    if (driver)
        driver->leave();
    driver = NULL;
}
