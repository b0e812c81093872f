/* Wraps the functions in which a thread waits for others, and those that release a lock. */
#include "pmpi/sources/openmp/runtimes/entry_points.h"
#include "pmpi/sources/openmp/runtimes/location.h"
#include "pmpi/sources/openmp/runtimes/runtime.h"

/* The most loops of any nest with dependences between iterations. */
static atomic_uint doacross_depth = THUNK_REGISTERS;

static inline const void *lock_of(const struct thunk_call *call, const struct thunk *thunk)
{
    const struct entry_point *entry = thunk->function;
    const struct runtime *runtime = thunk->context;
    if (entry->lock == LOCK_NONE)
        return NULL;
    if (entry->lock == LOCK_OF_RUNTIME)
        return entry->wait == JOURNAL_WAIT_ATOMIC ? &runtime->atomic_lock : &runtime->critical_lock;
    return (const void *)call->registers[entry->lock == LOCK_THIRD_ARGUMENT ? 2 : 0];
}

/* A body often ends with a jump to a barrier. The wait then gets the body's own line. */
static inline struct call_origin origin_of_wait(const struct thunk_call *call)
{
    return (struct call_origin){thunk_caller(call), (uintptr_t)call->stack};
}

/* `location` may be NULL. */
static inline struct thunk_result wait_in_target(struct thunk_call *call, const struct thunk *thunk,
                                                 enum journal_wait kind, unsigned arguments,
                                                 const struct kmp_location *location)
{
    struct open_construct wait;
    construct_begin_wait(&wait, kind, origin_of_wait(call), lock_of(call, thunk));
    /* After a body's jump, the address also stands for the body. */
    if (location_is_intels(location) && wait.construct &&
        thunk_caller(call) == call->return_address)
        location_define(location, call->return_address);
    struct thunk_result result = thunk_forward(call, thunk, arguments);
    construct_end_wait(&wait);
    return result;
}

struct thunk_result wrap_wait(struct thunk_call *call, const struct thunk *thunk)
{
    const struct entry_point *entry = thunk->function;
    return wait_in_target(call, thunk, entry->wait, entry->arguments, NULL);
}

struct thunk_result kmp_wait(struct thunk_call *call, const struct thunk *thunk)
{
    const struct entry_point *entry = thunk->function;
    return wait_in_target(call, thunk, entry->wait, entry->arguments,
                          (const void *)call->registers[0]);
}

/* A test that fails is not recorded: the program is free to work meanwhile. */
struct thunk_result wrap_test_lock(struct thunk_call *call, const struct thunk *thunk)
{
    const struct entry_point *entry = thunk->function;
    struct thunk_result result = thunk_forward(call, thunk, entry->arguments);
    if ((int)result.value) {
        struct open_construct wait;
        construct_begin_wait(&wait, entry->wait, origin_of_wait(call), lock_of(call, thunk));
        construct_end_wait(&wait);
    }
    return result;
}

/* It is recorded first, so that it precedes the next thread's acquisition. */
struct thunk_result wrap_release(struct thunk_call *call, const struct thunk *thunk)
{
    construct_release_lock(lock_of(call, thunk));
    return thunk_jump(thunk);
}

struct thunk_result kmp_barrier(struct thunk_call *call, const struct thunk *thunk)
{
    const struct entry_point *entry = thunk->function;
    const struct kmp_location *location = (const void *)call->registers[0];
    bool is_implicit = location_is_implicit_barrier(location);
    return wait_in_target(call, thunk,
                          is_implicit ? JOURNAL_WAIT_IMPLICIT_BARRIER : JOURNAL_WAIT_BARRIER,
                          entry->arguments, location);
}

struct thunk_result gomp_doacross_start(struct thunk_call *call, const struct thunk *thunk)
{
    unsigned depth = call->registers[0], deepest = doacross_depth;
    while (depth > deepest && !atomic_compare_exchange_weak(&doacross_depth, &deepest, depth))
        continue;
    return thunk_jump(thunk);
}

/* It has an argument for each loop of its nest. Passing on more words than that does no harm. */
struct thunk_result gomp_doacross_wait(struct thunk_call *call, const struct thunk *thunk)
{
    return wait_in_target(call, thunk, JOURNAL_WAIT_ORDERED, doacross_depth, NULL);
}
