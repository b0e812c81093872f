#include "pmpi/sources/regions/regions.h"

#include <stdlib.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/region.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/source.h"
#include "pmpi/sources/regions/filter.h"
#include "trace/base/keyed_array.h"

_Static_assert((int)MARK_LONGEST_NAME == REGION_LONGEST_NAME, "the front keeps whole names");

enum { CALLS_PER_CHECK = 10000 };

/* What one thread knows of one function. Only that thread writes to it. */
struct function_use {
    bool is_filtered, is_throttled;
    uint32_t open_unrecorded;
    unsigned checked_at; /* modules_unloaded, when it was last looked up */
    uint64_t unrecorded;
    struct function_totals recorded; /* since the last check for throttling */
    struct function_use *next;       /* another thread's */
};

struct instrumented {
    uintptr_t address;
    uint64_t defined_unrecorded;
    struct function_use *uses;
};

extern struct source regions_source;
static atomic_bool may_warn;
static struct section_lock lock;
static KEYED_ARRAY(struct instrumented) instrumented; /* by address */
static double throttle_seconds;                       /* zero when off */

static void prepare(void)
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
    struct instrumented *function =
        keyed_item(&instrumented, address, (struct instrumented){.address = address});
    if (!function)
        return false;
    use->next = function->uses;
    function->uses = use;
    return true;
}

/* A function that proves tiny and frequent is throttled: its later calls are only counted. */
static void check_throttle(void *argument)
{
    struct function_use *use = argument;
    use->is_throttled |=
        use->recorded.ticks < use->recorded.calls * throttle_seconds * clock_ticks_per_second();
    use->recorded = (struct function_totals){0};
}

/* Writes a THROTTLED record for each function whose count has grown. */
static void define_unrecorded(void)
{
    section_lock(&lock);
    for (size_t i = 0; i < instrumented.count; i++) {
        struct instrumented *function = &instrumented.items[i];
        uint64_t calls = 0;
        for (const struct function_use *use = function->uses; use; use = use->next)
            calls += __atomic_load_n(&use->unrecorded, __ATOMIC_RELAXED);
        if (calls > function->defined_unrecorded)
            define(JOURNAL_THROTTLED, FIELDS(function->address, calls));
        function->defined_unrecorded = calls;
    }
    section_unlock(&lock);
}

struct function_lookup {
    struct map *uses;
    const void *function;
    struct function_use *use; /* NULL without memory */
};

static struct function_use *add_use(struct map *uses, const void *function)
{
    /* A cache line of its own, since other threads count calls of the same function. */
    struct function_use *use =
        map_reserve(uses, uses->count + 1) == TRACE_OK ? aligned_alloc(64, 64) : NULL;
    _Static_assert(sizeof *use <= 64, "a use fits in a cache line");
    if (!use)
        return NULL;
    *use = (struct function_use){0};
    section_lock(&lock);
    bool is_linked = link_use((uintptr_t)function, use);
    section_unlock(&lock);
    if (!is_linked) {
        free(use);
        return NULL;
    }
    map_put(uses, (uintptr_t)function, (uintptr_t)use);
    return use;
}

/* For a function that is new to this thread, or whose address another library may have taken. */
static void look_up_function(void *argument)
{
    struct function_lookup *lookup = argument;
    struct function_use *use = lookup->use ? lookup->use : add_use(lookup->uses, lookup->function);
    if (!use)
        return;
    use->checked_at = modules_unloaded;
    /* While calls are open it is still the same function, and their ends must be treated alike. */
    if (lookup->use && use->open_unrecorded)
        return;
    if (use->unrecorded)
        define_unrecorded(); /* the counts so far are the old library's */
    use->is_throttled = false;
    use->is_filtered = filter_drops(lookup->function);
    modules_classify((uintptr_t)lookup->function);
    lookup->use = use;
}

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    (void)warnings;
    may_warn = rank == 0;
}

static void monitor(struct stream *stream)
{
    (void)stream;
    define_unrecorded();
}

static void end_thread(struct thread *thread)
{
    const struct map *uses = source_find_state(&regions_source, thread);
    for (size_t i = 0; uses && i < uses->capacity; i++)
        if (uses->cells[i].value != MAP_ABSENT)
            ((struct function_use *)uses->cells[i].value)->open_unrecorded = 0;
}

/* A thread's state maps a function's address to its function_use. */
struct source regions_source = {.prepare = prepare,
                                .start = start,
                                .monitor = monitor,
                                .end_thread = end_thread,
                                .finish = define_unrecorded,
                                .state_size = sizeof(struct map)};

void regions_connect(const struct front_services *front)
{
    regions_source.begin_thread = front->replay_marks;
}

struct region_fault {
    enum region_result result;
    const char *name;
};

static void print_fault(void *argument)
{
    const struct region_fault *fault = argument;
    static const char *const faults[] = {
        [REGION_TOO_DEEP] = "is not recorded, since 256 others are open: is one never ended?",
        [REGION_NOT_OPEN] = "was ended while it was not open, which is ignored",
        [REGION_ENDED_INNER] = "was ended before a region inside it, which ends with it"};
    guest_print("region \"%.*s\" %s; further such faults are not named", REGION_LONGEST_NAME,
                fault->name, faults[fault->result]);
}

static void check(enum region_result result, const char *name)
{
    if (result != REGION_OK && may_warn && atomic_exchange(&may_warn, false))
        section_run(print_fault, &(struct region_fault){result, name});
}

static void begin_function(struct thread *thread, struct map *uses, const void *function)
{
    uint64_t known = map_get(uses, (uintptr_t)function);
    struct function_use *use = likely(known != MAP_ABSENT) ? (void *)known : NULL;
    if (unlikely(!use || use->checked_at != modules_unloaded)) {
        struct function_lookup lookup = {uses, function, use};
        section_run(look_up_function, &lookup);
        if (!(use = lookup.use))
            return;
    }
    if (unlikely(use->recorded.calls >= CALLS_PER_CHECK))
        section_run(check_throttle, use);
    if (!use->is_filtered && !use->is_throttled &&
        region_begin_function(thread, function, &use->recorded))
        return;
    use->open_unrecorded++;
    if (!use->is_filtered && region_is_recorded(thread))
        __atomic_store_n(&use->unrecorded, use->unrecorded + 1, __ATOMIC_RELAXED);
}

static void end_function(struct thread *thread, const struct map *uses, const void *function)
{
    uint64_t known = map_get(uses, (uintptr_t)function);
    if (known == MAP_ABSENT)
        return;
    struct function_use *use = (void *)known;
    if (use->open_unrecorded)
        use->open_unrecorded--;
    else
        region_end_function(thread, &use->recorded);
}

static void mark_function(enum mark_kind kind, const void *function)
{
    struct thread *thread = region_thread();
    struct map *uses = thread ? source_state(&regions_source, thread) : NULL;
    if (uses && kind == MARK_FUNCTION)
        begin_function(thread, uses, function);
    else if (uses)
        end_function(thread, uses, function);
}

void regions_mark(enum mark_kind kind, const void *subject)
{
    OTF2_RegionRole role = kind == MARK_STEP ? OTF2_REGION_ROLE_LOOP : OTF2_REGION_ROLE_CODE;
    if (kind == MARK_FUNCTION || kind == MARK_FUNCTION_END)
        mark_function(kind, subject);
    else if (kind == MARK_REGION_END)
        check(region_end(subject, OTF2_PARADIGM_USER), subject);
    else
        check(region_begin(subject, OTF2_PARADIGM_USER, role), subject);
}
