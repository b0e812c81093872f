/* The readings of one metric on one timeline, with the nearest on either side of the window. */
#ifndef MPITRACE_PROFILE_CURVE_H
#define MPITRACE_PROFILE_CURVE_H

#include "trace/analysis/study.h"

struct curve_point {
    uint64_t time;
    double value; /* in the metric's unit */
};

typedef ARRAY(struct curve_point) curve_points;

/* Replaces the points by the readings of `metric`. */
trace_status curve_collect(curve_points *points, const struct model *model,
                           const struct timeline *line, uint32_t metric);

/* How many points are not later than `time`. Quick if that is near `hint`. */
static inline uint32_t curve_count_until(const curve_points *points, uint64_t time, uint32_t hint)
{
    return points->count
               ? gallop(&points->items->time, sizeof *points->items, 0, points->count, time, hint)
               : 0;
}

/* The value at a time, on a straight line between readings and level beyond them. NAN if empty. */
double curve_value(const curve_points *points, uint64_t time);

/* Adds the metrics that a timeline has readings of to a set, as keys. */
trace_status curve_list_metrics(const struct timeline *line, struct map *metrics);

#endif
