/* Keeps a location's samples and the readings of its metrics. */
#include "trace/read/scan.h"

static bool in_window(const struct scan *scan)
{
    return scan->now >= scan->model->from && scan->now < scan->model->to;
}

static OTF2_CallbackCode on_sample(EVENT_PARAMETERS, OTF2_CallingContextRef id, uint32_t distance,
                                   OTF2_InterruptGeneratorRef generator)
{
    (void)distance, (void)generator;
    struct scan *scan = context;
    struct sample sample = {scan_clock(scan, time),
                            global_defs_index(scan->globals, DEF_CONTEXT, id)};
    scan->flaws[FLAW_UNDEFINED] += sample.context == NONE;
    if (sample.context == NONE || !in_window(scan))
        return OTF2_CALLBACK_SUCCESS;
    return scan_proceed(scan, array_push(&scan->line->samples, sample));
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

void scan_register_profile(struct event_callbacks *callbacks)
{
    callbacks->CallingContextSample = on_sample;
    callbacks->Metric = on_metric;
}
