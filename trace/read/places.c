#include "trace/read/places.h"

#include <string.h>

#include "trace/base/order.h"

static trace_status check_limits(size_t sites, size_t segments)
{
    if (sites > LIMIT_SITES)
        return trace_fail("the trace has more than %d call sites, which is the limit", LIMIT_SITES);
    if (segments > LIMIT_SEGMENTS)
        return trace_fail(
            "the trace has more than %d pairs of successive call sites, which is the limit",
            LIMIT_SEGMENTS);
    return TRACE_OK;
}

trace_status places_go_to(struct places *places, uint32_t site, uint32_t *segment)
{
    uint32_t from = *segment == NONE ? NONE : places->segments.items[*segment].segment.to;
    uint64_t key = (uint64_t)from << 32 | site, number = map_get(&places->segment_numbers, key);
    if (number == MAP_ABSENT) {
        number = places->segments.count;
        TRACE_TRY(check_limits(places->sites.count, number + 1));
        TRACE_TRY(
            array_push(&places->segments, (struct known_segment){{from, site}, UINT64_MAX, NONE}));
        TRACE_TRY(map_put(&places->segment_numbers, key, number));
    }
    *segment = number;
    return TRACE_OK;
}

static struct site site_of_key(const struct global_defs *globals, uint64_t key)
{
    struct site site = {key >> 33, NONE, (uint32_t)key};
    if (key >> 32 & 1)
        return site;
    site.context = global_defs_index(globals, DEF_CONTEXT, (uint32_t)key);
    site.caller = site.context == NONE ? NONE : globals->defs->contexts.items[site.context].region;
    return site;
}

trace_status places_learn(struct places *places, const struct global_defs *globals, uint64_t key,
                          uint32_t *segment)
{
    uint32_t previous = *segment;
    uint64_t site = map_get(&places->site_numbers, key);
    if (site == MAP_ABSENT) {
        site = places->sites.count;
        TRACE_TRY(array_push(&places->sites, site_of_key(globals, key)));
        TRACE_TRY(map_put(&places->site_numbers, key, site));
    }
    TRACE_TRY(places_go_to(places, site, segment));
    if (previous != NONE) {
        places->segments.items[previous].next_key = key;
        places->segments.items[previous].next = *segment;
    }
    return TRACE_OK;
}

/* A sorted set of sites or of segments. */
struct roll {
    byte_array bytes;
    size_t item_size;
    int (*compare)(const void *, const void *);
};

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return a->region != b->region     ? COMPARE(a->region, b->region)
           : a->context != b->context ? COMPARE(a->context, b->context)
                                      : COMPARE(a->caller, b->caller);
}

static int compare_segments(const void *left, const void *right)
{
    const struct segment *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

static void roll_settle(struct roll *roll)
{
    uint8_t *items = roll->bytes.items;
    size_t size = roll->item_size, kept = 0;
    if (items)
        qsort(items, roll->bytes.count / size, size, roll->compare);
    for (size_t at = 0; items && at < roll->bytes.count; at += size) {
        if (kept == 0 || roll->compare(items + kept - size, items + at)) {
            memmove(items + kept, items + at, size);
            kept += size;
        }
    }
    roll->bytes.count = kept;
}

static trace_status roll_pack(void *context, byte_array *packed)
{
    struct roll *roll = context;
    roll_settle(roll);
    return bytes_append(packed, roll->bytes.items, roll->bytes.count);
}

static trace_status roll_absorb(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    return bytes_append(&((struct roll *)context)->bytes, data, size);
}

static trace_status roll_share(struct roll *roll, const struct team *team, trace_status status)
{
    TRACE_TRY(team_agree(team, status));
    TRACE_TRY(team_gather(team, roll_pack, roll_absorb, roll));
    roll_settle(roll);
    return team_broadcast(team, 0, &roll->bytes);
}

static uint32_t roll_find(const struct roll *roll, const void *item)
{
    size_t size = roll->item_size;
    const uint8_t *found =
        bsearch(item, roll->bytes.items, roll->bytes.count / size, size, roll->compare);
    return (found - roll->bytes.items) / size;
}

static trace_status enrol_sites(struct places *places, struct roll *sites)
{
    places->final_sites = calloc(places->sites.count + 1, sizeof(uint32_t));
    places->final_segments = calloc(places->segments.count + 1, sizeof(uint32_t));
    if (!places->final_sites || !places->final_segments)
        return trace_no_memory();
    return bytes_append(&sites->bytes, places->sites.items,
                        places->sites.count * sizeof(struct site));
}

static uint32_t final_site(const struct places *places, uint32_t site)
{
    return site == NONE ? NONE : places->final_sites[site];
}

static trace_status enrol_segments(struct places *places, const struct roll *sites,
                                   struct roll *segments)
{
    for (size_t i = 0; i < places->sites.count; i++)
        places->final_sites[i] = roll_find(sites, &places->sites.items[i]);
    for (size_t i = 0; i < places->segments.count; i++) {
        struct segment *segment = &places->segments.items[i].segment;
        *segment =
            (struct segment){final_site(places, segment->from), final_site(places, segment->to)};
        TRACE_TRY(bytes_append(&segments->bytes, segment, sizeof *segment));
    }
    return TRACE_OK;
}

static trace_status fill_rolls(struct places *each, unsigned threads, const struct team *team,
                               struct roll *sites, struct roll *segments)
{
    trace_status status = TRACE_OK;
    for (unsigned i = 0; i < threads && status == TRACE_OK; i++)
        status = enrol_sites(&each[i], sites);
    TRACE_TRY(roll_share(sites, team, status));
    for (unsigned i = 0; i < threads && status == TRACE_OK; i++)
        status = enrol_segments(&each[i], sites, segments);
    TRACE_TRY(roll_share(segments, team, status));
    for (struct places *places = each; places < each + threads; places++)
        for (size_t i = 0; i < places->segments.count; i++)
            places->final_segments[i] = roll_find(segments, &places->segments.items[i].segment);
    return TRACE_OK;
}

trace_status places_unify(struct places *each, unsigned threads, const struct team *team,
                          struct model *model)
{
    struct roll sites = {.item_size = sizeof(struct site), .compare = compare_sites};
    struct roll segments = {.item_size = sizeof(struct segment), .compare = compare_segments};
    trace_status status = fill_rolls(each, threads, team, &sites, &segments);
    model->sites.items = (void *)sites.bytes.items;
    model->sites.count = model->sites.capacity = sites.bytes.count / sites.item_size;
    model->segments.items = (void *)segments.bytes.items;
    model->segments.count = model->segments.capacity = segments.bytes.count / segments.item_size;
    TRACE_TRY(status);
    return check_limits(model->sites.count, model->segments.count);
}

void places_renumber(const struct places *places, struct rank *rank, uint32_t timelines)
{
    for (size_t i = 0; i < rank->calls.count; i++)
        rank->calls.items[i].segment = places->final_segments[rank->calls.items[i].segment];
    for (size_t i = 0; i < rank->pending.count; i++)
        rank->pending.items[i].site = final_site(places, rank->pending.items[i].site);
    for (struct timeline *line = rank->timelines; line < rank->timelines + timelines; line++) {
        line->last_site = final_site(places, line->last_site);
        line->last_segment = places->final_segments[line->last_segment];
    }
}

void places_free(struct places *places)
{
    array_free(&places->sites);
    array_free(&places->segments);
    map_free(&places->site_numbers);
    map_free(&places->segment_numbers);
    free(places->final_sites);
    free(places->final_segments);
}
