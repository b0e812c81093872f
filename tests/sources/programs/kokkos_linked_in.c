/*
 * Stands in for a program with a static Kokkos, which no distribution has: functions with Kokkos's
 * symbols that are not exported, and its way to find a tool.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

#include "pmpi/front/kokkos_abi.h"

static struct kokkos_events events;

void set_callbacks(struct kokkos_events given) __asm__(
    "_ZN6Kokkos5Tools12Experimental13set_callbacksE25Kokkos_Profiling_EventSet");
void set_callbacks(struct kokkos_events given)
{
    events = given;
}

bool has_tool(void) __asm__("_ZN6Kokkos5Tools20profileLibraryLoadedEv");
bool has_tool(void)
{
    return events.push_region;
}

void set_help(void) __asm__("_ZN6Kokkos5Tools12Experimental23set_print_help_callbackEPFvPcE");
void set_help(void)
{
}

int main(int argc, char **argv)
{
    const char *path = getenv("KOKKOS_TOOLS_LIBS");
    void *tool = path ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (tool && dlsym(tool, "kokkosp_init_library"))
        events.push_region = dlsym(tool, "kokkosp_push_profile_region");
    if (argc > 1)
        return 0;
    MPI_Init(&argc, &argv);
    if (events.push_region)
        events.push_region("linked in");
    return MPI_Finalize();
}
