/* How the front reaches this back end, and how the back end reaches the MPI. */
#include "pmpi/front/backend.h"

#include <dlfcn.h>

#include "pmpi/front/stubs.h"
#include "pmpi/guest/imports.h"
#include "pmpi/guest/isolated.h"
#include "pmpi/record/functions.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/recorder.h"
#include "pmpi/sources/list.h"
#include "pmpi/sources/regions/ranges.h"
#include "pmpi/sources/regions/regions.h"

static void *(*find_real)(const char *name);

static void resolve(void *argument)
{
    struct stub_slot *slot = argument;
    slot->target = find_real(slot->name);
}

void *stub_resolve(struct stub_slot *slot)
{
    section_run(resolve, slot);
    return slot->target;
}

static const char *attach(const struct front_services *front)
{
    imports_bind_to_glibc();
    find_real = front->find_real;
    guest_offsets = front->offsets;
    const char *cause = isolated_load(front->folder);
    if (cause)
        return cause;
    regions_connect(front);
    modules_mark((void *)attach, MODULE_TRACER);
    modules_mark((void *)find_real, MODULE_TRACER);
    recorder_prepare(all_sources);
    return NULL;
}

static void *bind(const char *name, void *real, void *next)
{
    struct function *function = functions_find(name);
    if (!function)
        return NULL;
    function->real = real;
    function->next = next;
    function->is_abort = strcmp(name, "MPI_Abort") == 0;
    modules_mark(real, MODULE_MPI);
    if (next != real)
        modules_mark(next, MODULE_TOOL);
    /* If that is not the front's, it belongs to a tool that was preloaded before us. */
    modules_mark(dlsym(RTLD_DEFAULT, name), MODULE_TOOL);
    return function->wrapper;
}

__attribute__((visibility("default")))
const struct backend mpitrace_backend = {attach, bind, regions_mark, ranges_begin, ranges_end};
