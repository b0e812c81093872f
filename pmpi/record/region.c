#include "pmpi/record/region.h"

#include "pmpi/budget/steps.h"
#include "pmpi/record/call.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/range.h"
#include "pmpi/record/source.h"

static struct section_lock lock;
static struct map numbers; /* a region's key plus its role, to its number in the journal */

static uint64_t key_of(const char *name, OTF2_Paradigm paradigm)
{
    return hash_bytes(paradigm, name, strnlen(name, REGION_LONGEST_NAME));
}

static void write_definition(uint64_t number, const char *name, size_t longest,
                             OTF2_Paradigm paradigm, OTF2_RegionRole role)
{
    bool is_step = paradigm == OTF2_PARADIGM_USER && role == OTF2_REGION_ROLE_LOOP;
    if (is_step)
        steps_add(number);
    define_data(JOURNAL_REGION, FIELDS(number, is_step, paradigm, role), name,
                strnlen(name, longest));
}

struct new_region {
    uint64_t key; /* with its role */
    const char *name;
    OTF2_Paradigm paradigm;
    OTF2_RegionRole role;
    uint64_t number;
};

/* Those past the limit share one number. */
static uint64_t number_of(const struct new_region *region, size_t longest_name)
{
    static bool has_others;
    section_lock(&lock);
    uint64_t number = map_get(&numbers, region->key);
    if (number == MAP_ABSENT && numbers.count < REGION_MOST_NAMES &&
        map_put(&numbers, region->key, numbers.count) == TRACE_OK) {
        number = numbers.count - 1;
        write_definition(number, *region->name ? region->name : "(unnamed)", longest_name,
                         region->paradigm, region->role);
    } else if (number == MAP_ABSENT) {
        number = REGION_MOST_NAMES;
        if (!has_others)
            write_definition(number, "(other regions)", longest_name, OTF2_PARADIGM_USER,
                             OTF2_REGION_ROLE_CODE);
        has_others = true;
    }
    section_unlock(&lock);
    return number;
}

uint64_t region_define(const char *name, OTF2_Paradigm paradigm, OTF2_RegionRole role)
{
    uint64_t key = hash_bytes(paradigm, name, strlen(name)) + role;
    return number_of(&(struct new_region){key, name, paradigm, role, 0}, STREAM_MAX_DATA);
}

/* For a region that is new to this thread. */
static void find_number(void *argument)
{
    struct new_region *region = argument;
    region->number = number_of(region, REGION_LONGEST_NAME);
    if (region->number < REGION_MOST_NAMES)
        map_put(&thread_current()->region_numbers, region->key, region->number);
}

static void prepare_record(struct thread *thread)
{
    if (unlikely(thread->must_check_stream))
        thread_check_stream(thread);
    call_close_polls(thread);
    if (unlikely(recorder.modes & RECORDER_DETAILED)) {
        sources_read_metrics(thread);
        sources_put_metrics(thread);
    }
}

STREAM_INLINE uint64_t enter(struct thread *thread, enum journal_kind kind, uint64_t field)
{
    prepare_record(thread);
    uint64_t now = clock_now();
    stream_put_at(&thread->calls, kind, now, FIELDS(field));
    thread->calls.depth++;
    return now;
}

/* A `time` of zero is now. */
static void leave_at(struct thread *thread, struct open_region *region, uint64_t time)
{
    if (!region->entered)
        return;
    prepare_record(thread);
    stream_leave(&thread->calls, time ? time : clock_now());
    struct function_totals *totals = region->function ? region->function : region->range_totals;
    if (totals) {
        totals->calls++;
        totals->ticks += thread->calls.time - region->entered;
    }
    region->entered = 0;
}

static void leave(struct thread *thread, struct open_region *region)
{
    leave_at(thread, region, 0);
}

static void leave_returned(struct thread *thread)
{
    while (thread->region_depth > thread->region_floor &&
           thread->regions[thread->region_depth - 1].has_returned)
        leave(thread, &thread->regions[--thread->region_depth]);
}

enum region_result region_begin(const char *name, OTF2_Paradigm paradigm, OTF2_RegionRole role)
{
    struct thread *thread = region_thread();
    if (!thread || thread->open_calls)
        return REGION_OK;
    ranges_catch_up(thread);
    if (thread->region_depth == THREAD_MOST_REGIONS)
        return REGION_TOO_DEEP;
    struct open_region region = {.key = key_of(name, paradigm)};
    if (region_is_recorded(thread)) {
        uint64_t number = map_get(&thread->region_numbers, region.key + role);
        if (unlikely(number == MAP_ABSENT)) {
            struct new_region first_use = {region.key + role, name, paradigm, role, 0};
            section_run(find_number, &first_use);
            number = first_use.number;
        }
        region.number = number;
        region.entered = enter(thread, JOURNAL_REGION_ENTER, number);
    }
    thread->regions[thread->region_depth++] = region;
    return REGION_OK;
}

bool region_begin_range(struct thread *thread, uint64_t key, uint32_t number,
                        struct function_totals *totals)
{
    if (thread->region_depth == THREAD_MOST_REGIONS)
        return false;
    struct open_region region = {
        .key = key, .range_totals = totals, .number = number, .is_range = true};
    if (totals && region_is_recorded(thread))
        region.entered = enter(thread, JOURNAL_REGION_ENTER, number);
    thread->regions[thread->region_depth++] = region;
    return true;
}

/* The innermost marker or range with that key which has not ended, or NULL. */
static struct open_region *find_open(struct thread *thread, uint64_t key)
{
    for (struct open_region *region = thread->regions + thread->region_depth;
         region > thread->regions;) {
        region--;
        if (!region->function && region->key == key && !region->has_returned)
            return region;
    }
    return NULL;
}

/* At the time of the last record, so that the region has no gap. */
static void enter_again(struct thread *thread, struct open_region *region)
{
    prepare_record(thread);
    region->entered = thread->calls.time;
    stream_put_at(&thread->calls, JOURNAL_REGION_ENTER, region->entered,
                  FIELDS(region->number, 0, 0));
    thread->calls.depth++;
}

/*
 * All that is inside it must be left first. Functions are kept for their returns. Markers in a
 * marker end with it. Ranges may overlap anything, so the rest is entered again.
 */
static OUT_OF_LINE enum region_result end_outer(struct thread *thread, struct open_region *ended,
                                                uint64_t time)
{
    struct open_region *top = thread->regions + thread->region_depth, *kept = ended;
    for (struct open_region *region = top; region > ended;) {
        region--;
        region->was_entered = region->entered;
        leave_at(thread, region, time);
    }
    enum region_result result = REGION_OK;
    bool is_range = ended->is_range;
    for (const struct open_region *inner = ended + 1; inner < top; inner++) {
        if (inner->has_returned)
            continue;
        if (inner->function || inner->is_range || is_range)
            *kept++ = *inner;
        else
            result = REGION_ENDED_INNER;
    }
    thread->region_depth = kept - thread->regions;
    for (struct open_region *region = ended; region < kept; region++)
        if (region->was_entered && !region->function && region_is_recorded(thread))
            enter_again(thread, region);
    leave_returned(thread);
    return result;
}

static inline enum region_result end_region(struct thread *thread, struct open_region *ended,
                                            uint64_t time)
{
    if (ended < thread->regions + thread->region_floor) {
        ended->has_returned = true;
        return REGION_OK;
    }
    if (unlikely(ended + 1 < thread->regions + thread->region_depth))
        return end_outer(thread, ended, time);
    thread->region_depth--;
    leave_at(thread, ended, time);
    leave_returned(thread);
    return REGION_OK;
}

enum region_result region_end(const char *name, OTF2_Paradigm paradigm)
{
    struct thread *thread = region_thread();
    if (!thread || thread->open_calls)
        return REGION_OK;
    ranges_catch_up(thread);
    struct open_region *region = find_open(thread, key_of(name, paradigm));
    return region ? end_region(thread, region, 0) : REGION_NOT_OPEN;
}

void region_end_range(struct thread *thread, uint64_t key, uint64_t time)
{
    struct open_region *region = find_open(thread, key);
    if (region)
        end_region(thread, region, time);
}

bool region_begin_function(struct thread *thread, const void *address,
                           struct function_totals *totals)
{
    if (thread->open_calls || thread->region_depth == THREAD_MOST_REGIONS)
        return false;
    struct open_region region = {.function = totals};
    if (region_is_recorded(thread))
        region.entered = enter(thread, JOURNAL_FUNCTION_ENTER, (uintptr_t)address);
    thread->regions[thread->region_depth++] = region;
    return true;
}

/* Functions that it called and that are still open were left by longjmp or an exception. */
void region_end_function(struct thread *thread, const struct function_totals *totals)
{
    struct open_region *end = thread->regions + thread->region_depth, *after = end;
    while (after > thread->regions && (after[-1].function != totals || after[-1].has_returned))
        after--;
    if (after == thread->regions || thread->open_calls)
        return;
    for (struct open_region *region = after - 1; region < end; region++)
        region->has_returned |= region->function != NULL;
    leave_returned(thread);
}

void regions_leave_scope(struct thread *thread)
{
    for (uint32_t depth = thread->region_depth; depth > thread->region_floor; depth--) {
        struct open_region *region = &thread->regions[depth - 1];
        leave(thread, region);
        region->has_returned |= region->function != NULL;
    }
}

/* Those that were left with the scope are only names now, and keep nothing open. */
void regions_end_returned(struct thread *thread)
{
    struct open_region *floor = thread->regions + thread->region_floor;
    struct open_region *end = thread->regions + thread->region_depth, *kept = end;
    while (kept > floor && (kept[-1].has_returned || !kept[-1].entered))
        leave(thread, --kept);
    for (const struct open_region *region = kept; region < end; region++)
        if (!region->has_returned)
            *kept++ = *region;
    thread->region_depth = kept - thread->regions;
}
