/* How the front reaches this back end, and how the back end reaches the MPI. */
#include "pmpi/front/backend.h"

#include <dlfcn.h>

#include "pmpi/front/stubs.h"
#include "pmpi/record/functions.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/recorder.h"
#include "pmpi/sources/list.h"
#include "pmpi/sources/regions/regions.h"

static void *(*find_real)(const char *name);

void *stub_resolve(struct stub_slot *slot)
{
    KEEP_ERRNO;
    void *real = find_real(slot->name);
    slot->target = real;
    return real;
}

static void attach(const struct front_services *front)
{
    find_real = front->find_real;
    thread_word = (char *)front->thread_word - thread_pointer();
    regions_connect(front);
    modules_mark((void *)attach, MODULE_TRACER);
    modules_mark((void *)find_real, MODULE_TRACER);
    recorder_prepare(all_sources);
}

static void *bind(const char *name, void *real, void *next)
{
    struct function *function = functions_find(name);
    if (!function)
        return NULL;
    function->real = real;
    function->next = next;
    modules_mark(real, MODULE_MPI);
    if (next != real)
        modules_mark(next, MODULE_TOOL);
    /* If that is not the front's, it belongs to a tool that was preloaded before us. */
    modules_mark(dlsym(RTLD_DEFAULT, name), MODULE_TOOL);
    return function->wrapper;
}

__attribute__((visibility("default")))
const struct backend mpitrace_backend = {attach, bind, regions_mark};
