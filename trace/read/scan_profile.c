#include "trace/read/scan_profile.h"

#include <string.h>

static bool in_window(const struct scan *scan)
{
    return scan->now >= scan->model->from && scan->now < scan->model->to;
}

/* Drops the older half whenever the newer one is enough. */
static trace_status keep_latest(struct scan *scan, struct sample sample)
{
    sample_array *latest = &scan->line->latest_samples;
    size_t half = latest->count / 2;
    if (half && latest->count == latest->capacity &&
        model_seconds(scan->model, sample.time - latest->items[half].time) >
            LATEST_SAMPLE_SECONDS) {
        latest->count -= half;
        memmove(latest->items, latest->items + half, latest->count * sizeof sample);
    }
    return array_push(latest, sample);
}

static OTF2_CallbackCode keep_sample(struct scan *scan, uint64_t time, uint32_t context,
                                     const OTF2_AttributeList *attributes)
{
    struct sample sample = {
        scan_clock(scan, time), global_defs_index(scan->globals, DEF_CONTEXT, context),
        scan->open_call != NONE || scan_has(scan, attributes, ATTRIBUTE_IN_MPI)};
    scan->flaws[FLAW_UNDEFINED] += sample.context == NONE;
    if (sample.context != NONE &&
        scan->model->defs.ranks.items[scan->rank_number].end != RANK_FINALIZED &&
        keep_latest(scan, sample) != TRACE_OK)
        return scan_proceed(scan, TRACE_NO_MEMORY);
    if (sample.context == NONE || !in_window(scan))
        return OTF2_CALLBACK_SUCCESS;
    return scan_proceed(scan, array_push(&scan->line->samples, sample));
}

/* In a cut, the record's own context includes the open regions, and the site is what was sampled.
 */
static OTF2_CallbackCode on_sample(EVENT_PARAMETERS, OTF2_CallingContextRef id, uint32_t distance,
                                   OTF2_InterruptGeneratorRef generator)
{
    (void)distance, (void)generator;
    OTF2_AttributeValue site;
    bool has_site = scan_attribute(context, attributes, ATTRIBUTE_SITE, &site);
    return keep_sample(context, time, has_site ? site.callingContextRef : id, attributes);
}

static OTF2_CallbackCode on_parameter(EVENT_PARAMETERS, OTF2_ParameterRef id, OTF2_StringRef value)
{
    (void)value;
    struct scan *scan = context;
    OTF2_AttributeValue site;
    if (id != scan->globals->sample_parameter ||
        !scan_attribute(scan, attributes, ATTRIBUTE_SITE, &site))
        return OTF2_CALLBACK_SUCCESS;
    return keep_sample(scan, time, site.callingContextRef, attributes);
}

static trace_status keep_reading(struct scan *scan, struct reading reading)
{
    if (in_window(scan))
        return array_push(&scan->line->readings, reading);
    bool before = scan->now < scan->model->from;
    reading_array *nearest = before ? &scan->line->readings_before : &scan->line->readings_after;
    for (size_t i = 0; i < nearest->count; i++) {
        struct reading *kept = &nearest->items[i];
        if (kept->metric == reading.metric) {
            *kept = before ? reading : *kept;
            return TRACE_OK;
        }
    }
    return array_push(nearest, reading);
}

static OTF2_CallbackCode on_metric(EVENT_PARAMETERS, OTF2_MetricRef id, uint8_t count,
                                   const OTF2_Type *types, const OTF2_MetricValue *values)
{
    (void)types;
    struct scan *scan = context;
    const struct global_def *instance = global_defs_find(scan->globals, DEF_METRIC_INSTANCE, id);
    const struct global_def *class =
        global_defs_find(scan->globals, DEF_METRIC_CLASS, instance ? instance->refers.first : id);
    scan_clock(scan, time);
    scan->flaws[FLAW_UNDEFINED] += !class;
    if (!class)
        return OTF2_CALLBACK_SUCCESS;
    trace_status status = TRACE_OK;
    for (unsigned i = 0; i < count && i < class->list.size && status == TRACE_OK; i++)
        if (class->list.members[i] != NONE)
            status = keep_reading(
                scan,
                (struct reading){scan->now, {values[i].unsigned_int}, class->list.members[i]});
    return scan_proceed(scan, status);
}

struct resources_start scan_begin_resources(struct scan *scan, uint32_t location)
{
    struct timeline *line = scan->line = model_timeline(scan->model, location);
    if (line->events == 0)
        line->first_event = UINT64_MAX;
    scan->location = location;
    scan->now = 0;
    scan->pair = NONE;
    scan->paused = false;
    return (struct resources_start){line->readings.count, scan->rank->calls.count,
                                    line->visits.count, line->samples.count};
}

/* Both the first `count` readings and the rest are in order of time. */
static trace_status interleave_readings(reading_array *readings, size_t count)
{
    struct reading *items = readings->items, *added;
    size_t left = readings->count - count;
    if (count == 0 || left == 0)
        return TRACE_OK;
    TRACE_TRY(allocate_items(added, left));
    memcpy(added, items + count, left * sizeof *added);
    for (size_t at = readings->count; left > 0;)
        items[--at] =
            count && items[count - 1].time > added[left - 1].time ? items[--count] : added[--left];
    free(added);
    return TRACE_OK;
}

trace_status scan_end_resources(struct scan *scan, const struct resources_start *start)
{
    struct timeline *line = scan->line;
    if (scan->stack.count || scan->rank->calls.count != start->calls ||
        line->visits.count != start->visits || line->samples.count != start->samples)
        return trace_fail("%s is damaged: the resources of rank %u hold more than readings",
                          scan->model->anchor, scan->rank_number);
    line->last_event = later(line->last_event, scan->now);
    line->first_event = earlier(line->first_event, line->last_event);
    return interleave_readings(&line->readings, start->readings);
}

void scan_register_profile(struct event_callbacks *callbacks)
{
    callbacks->CallingContextSample = on_sample;
    callbacks->ParameterString = on_parameter;
    callbacks->Metric = on_metric;
}
