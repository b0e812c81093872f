#include "pmpi/front/annotations.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "pmpi/front/kokkos.h"
#include "pmpi/front/nvtx.h"
#include "pmpi/front/start.h"
#include "pmpi/guest/section.h"
#include "pmpi/launcher/launch.h"

static void offer(void *unused)
{
    (void)unused;
    start_bind_imports();
    if (!launch_wants_annotations())
        return;
    setenv(LAUNCH_NVTX_VARIABLE, start_annotations_library(), false);
    kokkos_watch();
}

/* Every MPI has it, and the front has no stub for it. */
extern __attribute__((weak, visibility("default"))) double PMPI_Wtick(void);

__attribute__((constructor)) static void offer_if_linked_to_mpi(void)
{
    start_front();
    if (PMPI_Wtick)
        section_run(offer, NULL);
}

void annotations_connect(void)
{
    offer(NULL);
    kokkos_allow_warning();
}

struct nvtx_choice {
    int (*attach)(nvtx_table_getter *get_table); /* NULL for no tool */
};

/* NVTX looks for a preloaded tool only if its variable is not set, so we look for it. */
static void choose_nvtx_tool(void *argument)
{
    struct nvtx_choice *choice = argument;
    start_bind_imports();
    choice->attach = dlsym(RTLD_DEFAULT, "InitializeInjectionNvtx2Preinject");
    while (dlerror())
        continue;
    if (!choice->attach && launch_wants_annotations())
        choice->attach = nvtx_attach;
}

static int attach_nvtx(nvtx_table_getter *get_table)
{
    struct nvtx_choice choice = {NULL};
    start_front();
    section_run(choose_nvtx_tool, &choice);
    return choice.attach ? choice.attach(get_table) : 0;
}

__attribute__((visibility("default")))
const struct annotation_tools mpitrace_annotations = {attach_nvtx, &kokkos_callbacks};
