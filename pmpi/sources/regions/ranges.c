#include "pmpi/sources/regions/ranges.h"

#include "pmpi/guest/rebind.h"
#include "pmpi/record/range.h"
#include "pmpi/record/settings.h"
#include "pmpi/sources/regions/range_text.h"
#include "pmpi/sources/regions/regions.h"
#include "pmpi/sources/regions/throttle.h"

/*
 * A family is the names that differ only in their numbers, such as "step 17". Its later names are
 * one region, so that it leaves room for others and can be throttled.
 */
enum { MOST_IN_FAMILY = 100 };

/* A thread that has met more names than a rank can have takes the further ones for the rest. */
enum { MOST_REMEMBERED = 3 * REGION_MOST_NAMES };

static const struct {
    OTF2_Paradigm paradigm;
    OTF2_RegionRole role;
} kinds[] = {
    [RANGE_NVTX] = {OTF2_PARADIGM_USER, OTF2_REGION_ROLE_CODE},
    [RANGE_KOKKOS_REGION] = {OTF2_PARADIGM_KOKKOS, OTF2_REGION_ROLE_CODE},
    [RANGE_KOKKOS_KERNEL] = {OTF2_PARADIGM_KOKKOS, OTF2_REGION_ROLE_FUNCTION},
    [RANGE_KOKKOS_LAUNCH] = {OTF2_PARADIGM_KOKKOS, OTF2_REGION_ROLE_WRAPPER},
    [RANGE_KOKKOS_COPY] = {OTF2_PARADIGM_KOKKOS, OTF2_REGION_ROLE_DATA_TRANSFER},
    [RANGE_KOKKOS_FENCE] = {OTF2_PARADIGM_KOKKOS, OTF2_REGION_ROLE_WRAPPER},
};

static bool is_off;
static struct section_lock lock;
static struct map names;    /* the keys of those that have a region of their own */
static struct map families; /* a family's key, to how many of those it has */

static struct rebinder module_listener;

void ranges_connect(const struct front_services *front)
{
    module_listener.changed = front->notice_modules;
}

void ranges_prepare(void)
{
    is_off = settings_read_choice("MPITRACE_ANNOTATIONS", "on", "off", true);
    if (is_off)
        return;
    rebind_follow_loading();
    rebind_add(&module_listener);
}

/* A thread's map has three sorts of keys, whose hashes must start differently. */
enum key_sort { NAME_KEY, FAMILY_KEY, REGION_KEY };

static uint64_t seed_of(const struct mark_range *range, enum key_sort sort)
{
    return (uintptr_t)range->domain << 8 | range->kind << 2 | sort;
}

static uint64_t name_key(const struct mark_range *range)
{
    return hash_bytes(seed_of(range, NAME_KEY), range->name,
                      strnlen(range->name, RANGE_LONGEST_LABEL));
}

static uint64_t family_key(const struct mark_range *range)
{
    uint64_t key = seed_of(range, FAMILY_KEY);
    const char *end = range->name + strnlen(range->name, RANGE_LONGEST_LABEL);
    for (const char *at = range->name; at < end;) {
        const char *part = at;
        while (at < end && (*at < '0' || *at > '9'))
            at++;
        key = hash_bytes(key, part, at - part) + (at < end);
        while (at < end && *at >= '0' && *at <= '9')
            at++;
    }
    return key;
}

/* The key of the use that all names with this region share on a thread. */
static uint64_t region_key(uint64_t number)
{
    return hash_combine(REGION_KEY, number);
}

struct range_lookup {
    struct map *uses;
    const struct mark_range *range;
    uint64_t name, family;
    struct code_use *use; /* NULL without memory */
};

static bool gets_own_region(const struct range_lookup *lookup)
{
    section_lock(&lock);
    uint64_t size = map_count(&families, lookup->family);
    bool is_known = map_get(&names, lookup->name) != MAP_ABSENT;
    if (!is_known && size < MOST_IN_FAMILY && names.count < REGION_MOST_NAMES) {
        map_put(&names, lookup->name, 0);
        map_put(&families, lookup->family, size + 1);
    }
    section_unlock(&lock);
    return is_known || size < MOST_IN_FAMILY;
}

static struct code_use *known_use(const struct map *uses, uint64_t key)
{
    uint64_t known = map_get(uses, key);
    return likely(known != MAP_ABSENT) ? (void *)known : NULL;
}

static void add_use(void *argument)
{
    struct range_lookup *lookup = argument;
    bool is_own = gets_own_region(lookup);
    char text[MARK_LONGEST_NAME + 1];
    range_text(lookup->range, !is_own, text);
    enum range_kind kind = lookup->range->kind;
    uint64_t number = region_define(text, kinds[kind].paradigm, kinds[kind].role);
    lookup->use = known_use(lookup->uses, region_key(number));
    if (!lookup->use)
        lookup->use = throttle_add_use(lookup->uses, region_key(number), number, true);
    if (lookup->use)
        map_put(lookup->uses, is_own ? lookup->name : lookup->family, (uintptr_t)lookup->use);
}

static OUT_OF_LINE struct code_use *find_use(struct map *uses, const struct mark_range *range,
                                             uint64_t name)
{
    struct range_lookup lookup = {uses, range, name, family_key(range), NULL};
    lookup.use = known_use(uses, lookup.family);
    if (!lookup.use && uses->count > MOST_REMEMBERED)
        lookup.use = known_use(uses, region_key(REGION_MOST_NAMES));
    if (!lookup.use)
        section_run(add_use, &lookup);
    return lookup.use;
}

/* Inside an MPI call a range is the MPI's own, or could cross the call's end. */
static struct thread *recording_thread(void)
{
    struct thread *thread = is_off ? NULL : region_thread();
    return thread && !thread->open_calls ? thread : NULL;
}

void ranges_begin(const struct mark_range *range)
{
    struct thread *thread = recording_thread();
    if (!thread)
        return;
    struct map *uses = regions_uses(thread);
    uint64_t name = name_key(range);
    struct code_use *use = uses ? known_use(uses, name) : NULL;
    if (unlikely(!use) && uses)
        use = find_use(uses, range, name);
    bool is_timed = use && throttle_allows(use);
    bool has_begun = range_begin(thread, range->key, range->key & RANGE_KEY_STARTED,
                                 is_timed ? use->region : 0, is_timed ? &use->recorded : NULL);
    if (use && !(is_timed && has_begun))
        throttle_count(use, thread);
}

void ranges_end(uint64_t key)
{
    if (is_off)
        return;
    if (key & RANGE_KEY_STARTED) {
        range_end_started(key);
        return;
    }
    struct thread *thread = recording_thread();
    if (thread)
        range_pop(thread, key);
}
