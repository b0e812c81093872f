/* Keeps when a thread's events were given up for totals, and its time in MPI meanwhile. */
#include "trace/read/scan.h"

/* The part of a bin that lies in one stretch. */
struct slice {
    uint64_t begin, end;
    double mpi, unrecorded; /* as the bin has them */
};

typedef ARRAY(struct slice) slice_array;

trace_status scan_site_of(struct scan *scan, const OTF2_AttributeList *attributes,
                          enum attribute of_region, enum attribute of_site, uint32_t *site)
{
    OTF2_AttributeValue context;
    uint32_t region = scan_reference(scan, attributes, of_region, DEF_REGION);
    if (region >= RUN_REGION || scan->model->defs.regions.items[region].kind != REGION_MPI)
        region = scan->globals->unknown_region;
    if (!scan_attribute(scan, attributes, of_site, &context))
        context.callingContextRef = NONE;
    return site_table_find(scan->site_table, scan->globals,
                           site_table_key(region, context.callingContextRef, NONE), site);
}

/* The next call follows the stretch's last or, if that has none, the one before it. */
static trace_status resume_segment(struct scan *scan, const OTF2_AttributeList *attributes,
                                   const struct stretch_record *stretch)
{
    struct timeline *line = scan->line;
    uint32_t site;
    if (!scan_has(scan, attributes, ATTRIBUTE_REGION))
        return site_table_go_to(scan->site_table, line->last_site, &scan->pair);
    TRACE_TRY(scan_site_of(scan, attributes, ATTRIBUTE_REGION, ATTRIBUTE_SITE, &site));
    line->last_site = site;
    line->last_enter = line->last_leave =
        stretch->end - scan_number(scan, attributes, ATTRIBUTE_LAST, stretch->end - stretch->begin);
    return site_table_go_to(scan->site_table, site, &scan->pair);
}

trace_status scan_end_stretch(struct scan *scan, const OTF2_AttributeList *attributes)
{
    struct stretch_record stretch = {scan->stretches.since, .end = scan->now};
    uint64_t length = stretch.end - stretch.begin;
    stretch.mpi = scan_number(scan, attributes, ATTRIBUTE_DURATION, length);
    stretch.unrecorded = scan_number(scan, attributes, ATTRIBUTE_UNRECORDED, length - stretch.mpi);
    scan->stretches.calls += scan_number(scan, attributes, ATTRIBUTE_CALLS, MOST_TOTALLED);
    scan->flaws[FLAW_PAUSED] += stretch.unrecorded > 0;
    scan->line->flush_ticks += ticks_share(
        scan_number(scan, attributes, ATTRIBUTE_FLUSH, length),
        overlap(stretch.begin, stretch.end, scan->model->from, scan->model->to), length);
    TRACE_TRY(resume_segment(scan, attributes, &stretch));
    stretch.tail = stretch.end - later(scan->line->last_leave, scan->line->first_event);
    stretch.next_call = scan->rank->calls.count;
    return array_push(&scan->stretches.records, stretch);
}

trace_status scan_add_bin(struct scan *scan, const OTF2_AttributeList *attributes)
{
    uint64_t first = scan_number(scan, attributes, ATTRIBUTE_FIRST, scan->now);
    struct stretch_record bin = {
        scan->now - first, .end = scan->now - scan_number(scan, attributes, ATTRIBUTE_LAST, first)};
    bin.mpi = scan_number(scan, attributes, ATTRIBUTE_DURATION, MOST_TOTALLED);
    bin.unrecorded = scan_number(scan, attributes, ATTRIBUTE_UNRECORDED, MOST_TOTALLED);
    return bin.begin < bin.end ? array_push(&scan->stretches.bins, bin) : TRACE_OK;
}

trace_status scan_add_sample_stretch(struct scan *scan, uint64_t count,
                                     const OTF2_AttributeList *attributes)
{
    uint64_t first = scan_number(scan, attributes, ATTRIBUTE_FIRST, scan->now);
    struct construct_total span = {
        scan->now - first, .end = scan->now - scan_number(scan, attributes, ATTRIBUTE_LAST, first)};
    scan->stretches.samples += count;
    scan->stretches.samples_inside += total_share(&span, count, scan->model->from, scan->model->to);
    return TRACE_OK;
}

/* In a window that lacks some totalled samples, its own stand for those that it has. */
static trace_status fit_samples(struct scan *scan)
{
    struct timeline *line = scan->line;
    uint64_t inside = scan->stretches.samples_inside, kept = line->samples.count;
    if (inside == scan->stretches.samples && line->totals.samples.count) /* a cut has no rows */
        return TRACE_OK;
    line->totals.samples.count = 0;
    line->totals.cuts_samples = inside > 0;
    for (size_t i = 0; inside && i < kept; i++)
        TRACE_TRY(array_push(&line->totals.samples,
                             (struct sample_total){
                                 line->samples.items[i].context, line->samples.items[i].in_mpi,
                                 ticks_share(inside, i + 1, kept) - ticks_share(inside, i, kept)}));
    return TRACE_OK;
}

/* `*next` is the first bin that may still matter. */
static trace_status slice_stretch(const struct scan *scan, const struct stretch_record *stretch,
                                  size_t *next, slice_array *slices)
{
    const struct stretch_record *bins = scan->stretches.bins.items;
    size_t count = scan->stretches.bins.count;
    slices->count = 0;
    for (uint64_t now = stretch->begin; now < stretch->end;) {
        while (*next < count && bins[*next].end <= now)
            ++*next;
        const struct stretch_record *bin = *next < count ? &bins[*next] : NULL;
        struct slice slice = {now, bin ? earlier(bin->begin, stretch->end) : stretch->end, 0, 0};
        if (bin && bin->begin <= now) {
            slice.end = earlier(bin->end, stretch->end);
            double share = (double)(slice.end - now) /
                           gaps_inside(&scan->line->totals.stretches, bin->begin, bin->end);
            slice.mpi = share * bin->mpi;
            slice.unrecorded = share * bin->unrecorded;
        }
        TRACE_TRY(array_push(slices, slice));
        now = slice.end;
    }
    return TRACE_OK;
}

/* What is left to share among the slices that are left. */
struct undivided {
    uint64_t ticks, room;
    double weight;
};

/* A slice's share by its weight, but no more than it holds, and what the later ones cannot. */
static uint64_t take_share(struct undivided *left, double weight, uint64_t room)
{
    double part = left->weight >= 1 ? weight / left->weight : (double)room / later(left->room, 1);
    uint64_t share = part < 1 ? (uint64_t)(part * left->ticks) : left->ticks;
    left->room -= room;
    left->weight -= weight;
    share =
        clamped(share, left->ticks - earlier(left->ticks, left->room), earlier(room, left->ticks));
    left->ticks -= share;
    return share;
}

static trace_status add_part(struct timeline *line, struct totalled_part part)
{
    if (part.is_unrecorded && part.begin < part.end)
        line->unrecorded_until = later(line->unrecorded_until, part.end);
    return part.begin < part.end ? array_push(&line->totals.parts, part) : TRACE_OK;
}

/* The stretch has the exact sums, and the bins say how they are spread. */
static trace_status add_parts(struct timeline *line, const struct stretch_record *stretch,
                              const slice_array *slices)
{
    uint64_t length = stretch->end - stretch->begin;
    struct undivided unrecorded = {stretch->unrecorded, length, 0},
                     mpi = {stretch->mpi, length - stretch->unrecorded, 0};
    ARRAY_EACH (slice, *slices) {
        unrecorded.weight += slice->unrecorded;
        mpi.weight += slice->mpi;
    }
    bool was_off = false;
    ARRAY_EACH (slice, *slices) {
        uint64_t ticks = slice->end - slice->begin;
        uint64_t off = take_share(&unrecorded, slice->unrecorded, ticks);
        uint64_t in_mpi = take_share(&mpi, slice->mpi, ticks - off);
        /* A long pause goes on from the slice before. */
        uint64_t begin = slice->begin + (was_off ? off : 0), end = begin + ticks - off;
        TRACE_TRY(add_part(line, (struct totalled_part){slice->begin, begin, 0, true}));
        TRACE_TRY(add_part(line, (struct totalled_part){begin, end, in_mpi, false}));
        TRACE_TRY(add_part(line, (struct totalled_part){end, slice->end, 0, true}));
        was_off = off && (off == ticks || !was_off);
    }
    return TRACE_OK;
}

static trace_status find_parts(struct scan *scan, slice_array *slices)
{
    struct thread_totals *totals = &scan->line->totals;
    ARRAY_EACH (stretch, scan->stretches.records)
        if (stretch->begin < stretch->end)
            TRACE_TRY(
                array_push(&totals->stretches, (struct gap){stretch->begin, stretch->end, 0}));
    gaps_unite(&totals->stretches);
    array_sort(&scan->stretches.bins, compare_keys);
    size_t next = 0;
    ARRAY_EACH (stretch, scan->stretches.records) {
        TRACE_TRY(slice_stretch(scan, stretch, &next, slices));
        TRACE_TRY(add_parts(scan->line, stretch, slices));
    }
    return TRACE_OK;
}

/* A segment counts with the call that ends it, so its part before the end of a stretch does too. */
static trace_status add_tails(struct scan *scan)
{
    struct timeline *line = scan->line;
    const struct site_table *table = scan->site_table;
    ARRAY_EACH (stretch, scan->stretches.records) {
        uint32_t pair = stretch->next_call < line->end_call
                            ? scan->rank->calls.items[stretch->next_call].pair
                            : line->last_pair;
        uint32_t site = table->pairs.items[pair].to;
        if (site == NONE || table->sites.items[site].region != scan->model->defs.totalled_region)
            TRACE_TRY(array_push(&line->totals.pairs, (struct pair_total){pair, 0, stretch->tail}));
    }
    return TRACE_OK;
}

/* A stretch may have had no room for its count, which then leaves the sum short of the visits. */
static trace_status drop_uncertain_steps(struct thread_totals *totals, size_t regions)
{
    uint64_t *uncounted; /* by region */
    size_t kept = 0;
    if (!totals->steps.count)
        return TRACE_OK;
    TRACE_TRY(allocate_items(uncounted, regions));
    ARRAY_EACH (row, totals->visits)
        uncounted[row->region] += row->visits;
    ARRAY_EACH (row, totals->steps)
        uncounted[row->region] -= row->count;
    ARRAY_EACH (row, totals->steps)
        if (!uncounted[row->region])
            totals->steps.items[kept++] = *row;
    totals->steps.count = kept;
    free(uncounted);
    return TRACE_OK;
}

trace_status scan_finish_stretches(struct scan *scan)
{
    slice_array slices = {0};
    trace_status status = find_parts(scan, &slices);
    array_free(&slices);
    scan->line->calls += scan->stretches.calls;
    TRACE_TRY(status);
    TRACE_TRY(drop_uncertain_steps(&scan->line->totals, scan->model->defs.regions.count));
    TRACE_TRY(fit_samples(scan));
    return add_tails(scan);
}
