#include "pmpi/sources/regions/throttle.h"

#include <stdlib.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/settings.h"
#include "trace/base/keyed_array.h"

struct counted {
    uint64_t subject;
    bool is_region;
    uint64_t defined_unrecorded;
    struct code_use *uses;
};

static struct section_lock lock;
static KEYED_ARRAY(struct counted) counted;
static double throttle_seconds; /* zero when off */

void throttle_prepare(void)
{
    static const struct setting_unit microseconds[] = {
        {{"ns"}, 1e-3}, {{"us", "\u00b5s"}, 1}, {{"ms"}, 1e3}, {{"s"}, 1e6}, {{NULL}, 0}};
    throttle_seconds = 1e-6 * settings_read_number(&(struct setting_number){
                                  "MPITRACE_THROTTLE", "on, off or a time such as 5us", "10us", 10,
                                  0, 1e9, microseconds, 10});
}

static bool link_use(struct code_use *use, uint64_t subject, bool is_region)
{
    section_lock(&lock);
    struct counted *code = keyed_item(&counted, 2 * subject + is_region,
                                      (struct counted){.subject = subject, .is_region = is_region});
    if (code) {
        use->next = code->uses;
        code->uses = use;
    }
    section_unlock(&lock);
    return code != NULL;
}

struct code_use *throttle_add_use(struct map *uses, uint64_t key, uint64_t subject, bool is_region)
{
    /* A cache line of its own, since other threads count calls of the same code. */
    struct code_use *use =
        map_reserve(uses, uses->count + 1) == TRACE_OK ? aligned_alloc(64, 64) : NULL;
    _Static_assert(sizeof *use <= 64, "a use fits in a cache line");
    if (!use)
        return NULL;
    *use = (struct code_use){.region = is_region ? subject : 0};
    if (!link_use(use, subject, is_region)) {
        free(use);
        return NULL;
    }
    map_put(uses, key, (uintptr_t)use);
    return use;
}

void throttle_define_counts(void)
{
    section_lock(&lock);
    for (size_t i = 0; i < counted.count; i++) {
        struct counted *code = &counted.items[i];
        uint64_t calls = 0;
        for (const struct code_use *use = code->uses; use; use = use->next)
            calls += __atomic_load_n(&use->unrecorded, __ATOMIC_RELAXED);
        if (calls > code->defined_unrecorded)
            define(JOURNAL_THROTTLED, FIELDS(code->subject, calls, code->is_region));
        code->defined_unrecorded = calls;
    }
    section_unlock(&lock);
}

static void check(void *argument)
{
    struct code_use *use = argument;
    use->is_throttled |=
        use->recorded.ticks < use->recorded.calls * throttle_seconds * clock_ticks_per_second();
    use->recorded = (struct function_totals){0};
}

void throttle_check(struct code_use *use)
{
    section_run(check, use);
}
