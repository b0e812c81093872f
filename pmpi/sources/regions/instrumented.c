#include "pmpi/sources/regions/instrumented.h"

#include <stdlib.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/settings.h"
#include "pmpi/sources/regions/filter.h"
#include "trace/base/array.h"
#include "trace/base/map.h"

struct instrumented {
    uintptr_t address;
    uint64_t defined_unrecorded;
    struct function_use *uses;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ARRAY(struct instrumented) known;
static struct map indexes;      /* an address to its index in `known` */
static double throttle_seconds; /* zero when off */

void instrumented_prepare(void)
{
    static const struct setting_unit microseconds[] = {
        {{"ns"}, 1e-3}, {{"us", "\u00b5s"}, 1}, {{"ms"}, 1e3}, {{"s"}, 1e6}, {{NULL}, 0}};
    filter_prepare(settings_read_list("MPITRACE_FUNCTIONS", NULL, "-*"));
    throttle_seconds = 1e-6 * settings_read_number(&(struct setting_number){
                                  "MPITRACE_THROTTLE", "on, off or a time such as 5us", "10us", 10,
                                  0, 1e9, microseconds, 10});
}

static bool link_use(uintptr_t address, struct function_use *use)
{
    uint64_t index = map_get(&indexes, address);
    if (index == MAP_ABSENT) {
        index = known.count;
        if (array_push(&known, (struct instrumented){.address = address}) != TRACE_OK ||
            map_put(&indexes, address, index) != TRACE_OK)
            return false;
    }
    use->next = known.items[index].uses;
    known.items[index].uses = use;
    return true;
}

struct function_use *instrumented_add_use(struct map *uses, const void *function)
{
    KEEP_ERRNO;
    if (map_reserve(uses, uses->count + 1) != TRACE_OK)
        return NULL;
    /* A cache line of its own, since other threads count calls of the same function. */
    struct function_use *use = aligned_alloc(64, 64);
    _Static_assert(sizeof *use <= 64, "a use fits in a cache line");
    if (!use)
        return NULL;
    *use = (struct function_use){.is_filtered = filter_drops(function)};
    map_put(uses, (uintptr_t)function, (uintptr_t)use);
    if (use->is_filtered)
        return use;
    modules_classify((uintptr_t)function);
    pthread_mutex_lock(&lock);
    use->is_filtered = !link_use((uintptr_t)function, use);
    pthread_mutex_unlock(&lock);
    return use;
}

void instrumented_check_throttle(struct function_use *use)
{
    use->is_throttled |=
        use->recorded.ticks < use->recorded.calls * throttle_seconds * clock_ticks_per_second();
    use->recorded = (struct function_totals){0};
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
