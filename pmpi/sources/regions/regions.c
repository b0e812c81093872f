#include "pmpi/sources/regions/regions.h"

#include "pmpi/record/modules.h"
#include "pmpi/record/region.h"
#include "pmpi/record/settings.h"
#include "pmpi/sources/regions/filter.h"
#include "pmpi/sources/regions/ranges.h"
#include "pmpi/sources/regions/throttle.h"

_Static_assert((int)MARK_LONGEST_NAME == REGION_LONGEST_NAME, "the front keeps whole names");

static atomic_bool may_warn;

static void prepare(void)
{
    filter_prepare(settings_read_list("MPITRACE_FUNCTIONS", NULL, "-*"));
    throttle_prepare();
    ranges_prepare();
}

struct function_lookup {
    struct map *uses;
    const void *function;
    struct code_use *use; /* NULL without memory */
};

/* For a function that is new to this thread, or whose address another library may have taken. */
static void look_up_function(void *argument)
{
    struct function_lookup *lookup = argument;
    uintptr_t address = (uintptr_t)lookup->function;
    struct code_use *use =
        lookup->use ? lookup->use : throttle_add_use(lookup->uses, address, address, false);
    if (!use)
        return;
    use->checked_at = modules_unloaded;
    /* While calls are open it is still the same function, and their ends must be treated alike. */
    if (lookup->use && use->open_unrecorded)
        return;
    if (use->unrecorded)
        throttle_define_counts(); /* the counts so far are the old library's */
    use->is_throttled = false;
    use->is_filtered = filter_drops(lookup->function);
    modules_classify(address);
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
    throttle_define_counts();
}

static void end_thread(struct thread *thread)
{
    const struct map *uses = source_find_state(&regions_source, thread);
    for (size_t i = 0; uses && i < uses->capacity; i++)
        if (uses->cells[i].value != MAP_ABSENT)
            ((struct code_use *)uses->cells[i].value)->open_unrecorded = 0;
}

struct source regions_source = {.prepare = prepare,
                                .start = start,
                                .monitor = monitor,
                                .end_thread = end_thread,
                                .finish = throttle_define_counts,
                                .state_size = sizeof(struct map)};

void regions_connect(const struct front_services *front)
{
    regions_source.begin_thread = front->replay_marks;
    ranges_connect(front);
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
    struct code_use *use = likely(known != MAP_ABSENT) ? (void *)known : NULL;
    if (unlikely(!use || use->checked_at != modules_unloaded)) {
        struct function_lookup lookup = {uses, function, use};
        section_run(look_up_function, &lookup);
        if (!(use = lookup.use))
            return;
    }
    if (!use->is_filtered && throttle_allows(use) &&
        region_begin_function(thread, function, &use->recorded))
        return;
    use->open_unrecorded++;
    if (!use->is_filtered)
        throttle_count(use, thread);
}

static void end_function(struct thread *thread, const struct map *uses, const void *function)
{
    uint64_t known = map_get(uses, (uintptr_t)function);
    if (known == MAP_ABSENT)
        return;
    struct code_use *use = (void *)known;
    if (use->open_unrecorded)
        use->open_unrecorded--;
    else
        region_end_function(thread, &use->recorded);
}

static void mark_function(enum mark_kind kind, const void *function)
{
    struct thread *thread = region_thread();
    struct map *uses = thread ? regions_uses(thread) : NULL;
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
