#include "trace/analysis/profile/curve.h"

#include <math.h>

static trace_status collect(curve_points *points, const struct model *model,
                            const reading_array *readings, uint32_t metric)
{
    for (size_t i = 0; i < readings->count; i++) {
        const struct reading *reading = &readings->items[i];
        if (reading->metric != metric)
            continue;
        double value = reading_value(model, reading);
        if (isfinite(value))
            TRACE_TRY(array_push(points, (struct curve_point){reading->time, value}));
    }
    return TRACE_OK;
}

trace_status curve_collect(curve_points *points, const struct model *model,
                           const struct timeline *line, uint32_t metric)
{
    points->count = 0;
    TRACE_TRY(collect(points, model, &line->readings_before, metric));
    TRACE_TRY(collect(points, model, &line->readings, metric));
    return collect(points, model, &line->readings_after, metric);
}

double curve_value(const curve_points *points, uint64_t time)
{
    uint32_t next = curve_count_until(points, time, 0);
    if (next == 0 || next == points->count)
        return points->count ? points->items[next ? next - 1 : 0].value : NAN;
    const struct curve_point *before = &points->items[next - 1], *after = before + 1;
    return before->value + (after->value - before->value) * (double)(time - before->time) /
                               (double)(after->time - before->time);
}

trace_status curve_list_metrics(const struct timeline *line, struct map *metrics)
{
    const reading_array *parts[] = {&line->readings_before, &line->readings, &line->readings_after};
    for (size_t part = 0; part < COUNT_OF(parts); part++)
        for (size_t i = 0; i < parts[part]->count; i++)
            if (map_get(metrics, parts[part]->items[i].metric) == MAP_ABSENT)
                TRACE_TRY(map_put(metrics, parts[part]->items[i].metric, 0));
    return TRACE_OK;
}
