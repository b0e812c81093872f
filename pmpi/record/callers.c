#include "pmpi/record/callers.h"

#include <dlfcn.h>
#include <unwind.h>

#include "pmpi/record/modules.h"

/*
 * A value of a thread's `callers` map: the module kind, two flags, and for a binding the number of
 * words from where its return address was found to where its own caller's is.
 */
enum {
    KIND_MASK = 7,
    IS_BINDINGS_OWN_CALL = 8,
    IS_CALLBACK = 16,
    STEP_SHIFT = 8,
    LONGEST_STEP = 256, /* a guess that reaches further might leave the stack */
    SPARE_ENTRIES = 8,
};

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
    if (!function || !function->is_used_by_bindings ||
        !dladdr((void *)(return_address - 1), &caller))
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
    /* A program that has changed its handling of SIGBUS usually goes on at a new call site. */
    live_check_protection(&caller->thread->calls.live);
    caller->known = modules_classify(caller->address - 1);
    if (caller->known == MODULE_BINDING && is_bindings_own_call(caller->function, caller->address))
        caller->known |= IS_BINDINGS_OWN_CALL;
    else if (caller->known == MODULE_MPI && follows_indirect_call(caller->address))
        caller->known |= IS_CALLBACK;
    map_put(callers, caller->address, caller->known);
    /* So MPI_Abort allocates nothing: its signal handler may have interrupted malloc(). */
    if (caller->function && !caller->function->is_abort)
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
    stream_forget_recent(&thread->calls);
}

static bool is_passed_through(uint64_t known)
{
    return (known & KIND_MASK) == MODULE_BINDING || (known & KIND_MASK) == MODULE_TOOL;
}

struct binding_walk {
    struct thread *thread;
    uintptr_t address;     /* the last return address reached */
    const uintptr_t *slot; /* where on the stack it was found */
    bool has_reached_it;
};

/* Steps to the caller by the unwind tables, and caches the frame's size. */
static _Unwind_Reason_Code unwind_one_frame(struct _Unwind_Context *context, void *argument)
{
    struct binding_walk *walk = argument;
    uintptr_t address = _Unwind_GetIP(context);
    if (!walk->has_reached_it) {
        walk->has_reached_it = address == walk->address;
        return _URC_NO_REASON;
    }
    if (!address)
        return _URC_END_OF_STACK;
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(context) - 1;
    while (slot > walk->slot && *slot != address)
        slot--;
    uint64_t step = slot > walk->slot && slot - walk->slot <= LONGEST_STEP ? slot - walk->slot : 0;
    uint64_t flags = describe(walk->thread, NULL, walk->address) & ((1 << STEP_SHIFT) - 1);
    map_put(&walk->thread->callers, walk->address, flags | step << STEP_SHIFT);
    walk->address = address;
    walk->slot = slot;
    return is_passed_through(describe(walk->thread, NULL, address)) ? _URC_NO_REASON
                                                                    : _URC_END_OF_STACK;
}

static void walk_binding(void *walk)
{
    _Unwind_Backtrace(unwind_one_frame, walk);
}

/* Unwinding takes microseconds, so cached frame sizes are used if they lead to a known caller. */
static uintptr_t find_caller_of_binding(struct thread *thread, uintptr_t return_address,
                                        uint64_t known, const void *frame)
{
    const uintptr_t *slot = frame;
    while (known != MAP_ABSENT && known >> STEP_SHIFT) {
        slot += known >> STEP_SHIFT;
        known = map_get(&thread->callers, *slot);
        if (known != MAP_ABSENT && !is_passed_through(known))
            return *slot;
    }
    struct binding_walk walk = {thread, return_address, frame, false};
    section_run(walk_binding, &walk);
    return walk.address;
}

uintptr_t callers_find_site(struct thread *thread, const struct function *function,
                            uintptr_t return_address, const void *frame)
{
    uint64_t known = describe(thread, function, return_address);
    switch (known & KIND_MASK) {
    case MODULE_USER:
        return return_address;
    case MODULE_MPI:
        /* Inside MPI-IO an indirect call is the MPI's own, and no callback of the program. */
        return known & IS_CALLBACK && thread->open_calls &&
                       strcmp(functions[thread->outer_function].group, "io") != 0
                   ? return_address
                   : 0;
    case MODULE_TOOL:
        return thread->open_calls ? 0
                                  : find_caller_of_binding(thread, return_address, known, frame);
    case MODULE_BINDING:
        return known & IS_BINDINGS_OWN_CALL
                   ? 0
                   : find_caller_of_binding(thread, return_address, known, frame);
    default:
        return 0;
    }
}

struct stack_walk {
    struct thread *thread;
    uintptr_t site; /* 0 once it has been passed */
    unsigned left;
};

static _Unwind_Reason_Code record_frame(struct _Unwind_Context *context, void *argument)
{
    struct stack_walk *walk = argument;
    uintptr_t address = _Unwind_GetIP(context);
    if (walk->site) {
        walk->site = address == walk->site ? 0 : walk->site;
        return _URC_NO_REASON;
    }
    if (!address)
        return _URC_END_OF_STACK;
    describe(walk->thread, NULL, address);
    stream_put(&walk->thread->calls, JOURNAL_FRAME, FIELDS(address));
    return --walk->left ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void walk_stack(void *walk)
{
    _Unwind_Backtrace(record_frame, walk);
}

void callers_record_stack(struct thread *thread, uintptr_t site, unsigned count)
{
    section_run(walk_stack, &(struct stack_walk){thread, site, count});
}
