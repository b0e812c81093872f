#include "pmpi/sources/regions/regions.h"

#include "pmpi/record/source.h"
#include "pmpi/sources/regions/instrumented.h"

_Static_assert((int)MARK_LONGEST_NAME == REGION_LONGEST_NAME, "the front keeps whole names");

extern struct source regions_source;
static atomic_bool may_warn;

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    (void)warnings;
    may_warn = rank == 0;
}

static void monitor(struct stream *stream)
{
    (void)stream;
    instrumented_define_unrecorded();
}

static void end_thread(struct thread *thread)
{
    const struct map *uses = source_find_state(&regions_source, thread);
    for (size_t i = 0; uses && i < uses->capacity; i++)
        if (uses->cells[i].value != MAP_ABSENT)
            ((struct function_use *)uses->cells[i].value)->open_unrecorded = 0;
}

/* A thread's state maps a function's address to its function_use. */
struct source regions_source = {.prepare = instrumented_prepare,
                                .start = start,
                                .monitor = monitor,
                                .end_thread = end_thread,
                                .finish = instrumented_define_unrecorded,
                                .state_size = sizeof(struct map)};

void regions_connect(const struct front_services *front)
{
    regions_source.begin_thread = front->replay_marks;
}

static void check(enum region_result result, const char *name)
{
    static const char *const faults[] = {
        [REGION_TOO_DEEP] = "is not recorded, since 256 others are open: is one never ended?",
        [REGION_NOT_OPEN] = "was ended while it was not open, which is ignored",
        [REGION_ENDED_INNER] = "was ended before a region inside it, which ends with it"};
    if (result != REGION_OK && may_warn && atomic_exchange(&may_warn, false))
        guest_print("region \"%.*s\" %s; further such faults are not named", REGION_LONGEST_NAME,
                    name, faults[result]);
}

static void begin_function(struct thread *thread, struct map *uses, const void *function)
{
    uint64_t known = map_get(uses, (uintptr_t)function);
    struct function_use *use =
        likely(known != MAP_ABSENT) ? (void *)known : instrumented_add_use(uses, function);
    if (!use)
        return;
    if (unlikely(use->recorded.calls >= INSTRUMENTED_CALLS_PER_CHECK))
        instrumented_check_throttle(use);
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
