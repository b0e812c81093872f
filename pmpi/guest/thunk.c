#include "pmpi/guest/thunk.h"

enum { MOST_PROBES = 128 };

/* A hash table, which thunk_code.S reads too. An entry's handler is set last. */
struct thunk thunks[THUNK_COUNT];
_Static_assert(sizeof(struct thunk) == 32, "thunk_code.S shifts an index by five bits");

extern __attribute__((visibility("hidden"))) char thunk_code[];

void *thunk_get(const struct thunk *wanted)
{
    uint64_t key = (uintptr_t)wanted->target + (uintptr_t)wanted->function;
    size_t first = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - THUNK_BITS);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        size_t index = (first + probe) % THUNK_COUNT;
        struct thunk *thunk = &thunks[index];
        thunk_handler *handler = __atomic_load_n(&thunk->handler, __ATOMIC_ACQUIRE);
        const void *none = NULL;
        if (handler == wanted->handler && thunk->target == wanted->target &&
            thunk->function == wanted->function && thunk->context == wanted->context)
            return thunk_code + index * THUNK_CODE_SIZE;
        /* Two threads that ask at once may get one each, so that neither waits. */
        if (!handler && __atomic_compare_exchange_n(&thunk->target, &none, wanted->target, false,
                                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            thunk->function = wanted->function;
            thunk->context = wanted->context;
            __atomic_store_n(&thunk->handler, wanted->handler, __ATOMIC_RELEASE);
            return thunk_code + index * THUNK_CODE_SIZE;
        }
    }
    return NULL;
}

const struct thunk *thunk_at(const void *address)
{
    size_t index = ((uintptr_t)address - (uintptr_t)thunk_code) / THUNK_CODE_SIZE;
    return index < THUNK_COUNT ? &thunks[index] : NULL;
}
