#include "pmpi/job/provenance.h"

#include <mpi.h>
#include <pwd.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "config.h"
#include "pmpi/record/cost.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/proc_file.h"
#include "pmpi/record/settings.h"
#include "trace/base/map.h"

bool provenance_slurm_step(char *text, size_t size)
{
    const char *job = getenv("SLURM_JOB_ID"), *step = getenv("SLURM_STEP_ID");
    if (job && step)
        snprintf(text, size, "%.20s.%.20s", job, step);
    return job && step;
}

/* Not from the environment, which is the user's to set. */
const char *provenance_user(void)
{
    static char name[256];
    char texts[4096];
    struct passwd entry, *found = NULL;
    if (*name)
        return name;
    if (getpwuid_r(geteuid(), &entry, texts, sizeof texts, &found) == 0 && found)
        snprintf(name, sizeof name, "%s", found->pw_name);
    else
        snprintf(name, sizeof name, "%u", geteuid());
    return name;
}

static void define_command(const struct team *team)
{
    char command[2048];
    size_t size = proc_read_once("/proc/self/cmdline", command, sizeof command);
    for (size_t i = 0; i + 1 < size; i++)
        command[i] = command[i] ? command[i] : ' ';
    uint64_t own = hash_bytes(0, command, size), first = own;
    if (team->size > 1)
        team->broadcast(team, 0, &first, sizeof first);
    if (team->member == 0 || own != first)
        define_property(team->member == 0, PROPERTY_COMMAND, "%s", command);
}

static void define_mpi(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    PMPI_Get_library_version(version, &length);
    /* MPICH goes on for lines, and pads with tabs; Open MPI goes on after a comma. */
    char *end = version;
    for (const char *at = version; *at && *at != '\n' && *at != ','; at++)
        if (!strchr(" \t", *at) || (end > version && end[-1] != ' '))
            *end++ = *at == '\t' ? ' ' : *at;
    define_property(true, PROPERTY_MPI, "%.*s", (int)(end - version), version);
}

void provenance_define(const struct team *team)
{
    define_command(team);
    if (team->member != 0)
        return;
    char step[64];
    const char *job = provenance_slurm_step(step, sizeof step) ? step : getenv("SLURM_JOB_ID");
    if (job)
        define_property(true, PROPERTY_SLURM_JOB, "%s", job);
    define_property(true, PROPERTY_USER, "%s", provenance_user());
    define_property(true, PROPERTY_START_TIME, "%lld", (long long)time(NULL));
    define_mpi();
    define_property(true, PROPERTY_VERSION, PACKAGE_VERSION);
    define_property(true, PROPERTY_SETTINGS, "%s", settings_summary());
    define_property(true, PROPERTY_CALLERS, "%u", settings.callers);
    define_property(true, PROPERTY_CALL_COST, "%u", cost_estimate_call());
}
