#include "pmpi/record/callers.h"

#include <dlfcn.h>

#include "pmpi/guest/thunk.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/paths.h"

/* A value of a thread's `callers` map is the module kind, and two flags. */
enum { KIND_MASK = 7, IS_BINDINGS_OWN_CALL = 8, IS_CALLBACK = 16 };

enum { SPARE_ENTRIES = 8 };

/* A callback that ends in `return MPI_Barrier(comm)` leaves only the MPI's return address. */
static bool follows_indirect_call(uintptr_t return_address)
{
    const uint8_t *next = (const uint8_t *)return_address;
#if defined(__x86_64__)
    return next[-5] != 0xe8 && !(next[-6] == 0xff && next[-5] == 0x15);
#else
    return next[-1] == 0xd6; /* BLR */
#endif
}

/* For example MPI_Comm_size, called by the Fortran binding of MPI_Allgatherv. */
static bool is_bindings_own_call(const struct function *function, uintptr_t return_address)
{
    Dl_info caller;
    if (!function->is_used_by_bindings || !dladdr((void *)(return_address - 1), &caller))
        return false;
    /* The program enters a binding through an exported symbol; those of C++ are named otherwise. */
    const char *symbol = caller.dli_sname ? caller.dli_sname : "";
    return strncmp(symbol, "_Z", 2) != 0 && !strcasestr(symbol, function->name + strlen("MPI_"));
}

struct new_caller {
    struct thread *thread;
    const struct function *function;
    uintptr_t address;
    uint64_t known;
};

static void describe_new(void *argument)
{
    USE_C_LOCALE;
    struct new_caller *caller = argument;
    struct map *callers = &caller->thread->callers;
    caller->known = modules_classify(caller->address - 1);
    if (caller->known == MODULE_BINDING && is_bindings_own_call(caller->function, caller->address))
        caller->known |= IS_BINDINGS_OWN_CALL;
    else if (caller->known == MODULE_MPI && follows_indirect_call(caller->address))
        caller->known |= IS_CALLBACK;
    map_put(callers, caller->address, caller->known);
    /* So MPI_Abort allocates nothing: its signal handler may have interrupted malloc(). */
    if (!caller->function->is_abort)
        map_reserve(callers, callers->count + SPARE_ENTRIES);
}

static uint64_t describe(struct thread *thread, const struct function *function, uintptr_t address)
{
    uint64_t known = map_get(&thread->callers, address);
    if (likely(known != MAP_ABSENT))
        return known;
    struct new_caller caller = {thread, function, address, 0};
    section_run(describe_new, &caller);
    return caller.known;
}

void callers_forget_sites(struct thread *thread)
{
    thread->has_stale_sites = false;
    for (size_t i = 0; i < thread->callers.capacity; i++)
        thread->callers.cells[i].value = MAP_ABSENT;
    thread->callers.count = 0;
    paths_forget(thread);
    stream_forget_recent(&thread->calls);
}

bool callers_is_program(struct thread *thread, const struct function *function,
                        uintptr_t return_address)
{
    uint64_t known = describe(thread, function, return_address);
    switch (known & KIND_MASK) {
    case MODULE_USER:
        return true;
    case MODULE_MPI:
        /* Inside MPI-IO an indirect call is the MPI's own, and no callback of the program. */
        return known & IS_CALLBACK && thread->open_calls &&
               strcmp(functions[thread->outer_function].group, "io") != 0;
    case MODULE_TOOL:
        return !thread->open_calls;
    case MODULE_BINDING:
        return !(known & IS_BINDINGS_OWN_CALL);
    default: /* this is all that a body's tail call leaves */
        return return_address == (uintptr_t)thunk_invoke_return;
    }
}
