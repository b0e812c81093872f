#include "pmpi/inside/instrumented.h"

#include <stdlib.h>

#include "pmpi/inside/filter.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/settings.h"
#include "trace/base/array.h"
#include "trace/base/map.h"

enum { CALLS_TO_JUDGE = 10000 };

struct instrumented {
    uintptr_t address;
    uint64_t defined_unrecorded;
    struct function_use *uses;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct instrumented) known;
static struct map places; /* an address to its place in `known` */

static bool link_use(uintptr_t address, struct function_use *use)
{
    uint64_t place = map_get(&places, address);
    if (place == MAP_ABSENT) {
        place = known.count;
        if (array_push(&known, (struct instrumented){.address = address}) != TRACE_OK ||
            map_put(&places, address, place) != TRACE_OK)
            return false;
    }
    use->next = known.items[place].uses;
    known.items[place].uses = use;
    return true;
}

struct function_use *instrumented_add_use(const void *function)
{
    /* A cache line of its own, since other threads count calls of the same function. */
    struct function_use *use = aligned_alloc(64, 64);
    _Static_assert(sizeof *use <= 64, "a use fits in a cache line");
    if (!use)
        return NULL;
    *use = (struct function_use){.is_filtered = filter_drops(function)};
    if (use->is_filtered)
        return use;
    modules_classify((uintptr_t)function);
    pthread_mutex_lock(&lock);
    use->is_filtered = !link_use((uintptr_t)function, use);
    pthread_mutex_unlock(&lock);
    return use;
}

void instrumented_count(struct function_use *use, uint64_t ticks)
{
    use->ticks += ticks;
    if (likely(++use->calls < CALLS_TO_JUDGE))
        return;
    use->is_throttled |= use->ticks < CALLS_TO_JUDGE * settings.throttle * clock_ticks_per_second();
    use->calls = use->ticks = 0;
}

void instrumented_define_unrecorded(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < known.count; i++) {
        struct instrumented *function = &known.items[i];
        uint64_t calls = 0;
        for (const struct function_use *use = function->uses; use; use = use->next)
            calls += __atomic_load_n(&use->unrecorded, __ATOMIC_RELAXED);
        if (calls > function->defined_unrecorded)
            define(JOURNAL_THROTTLED, FIELDS(function->address, calls));
        function->defined_unrecorded = calls;
    }
    pthread_mutex_unlock(&lock);
}
