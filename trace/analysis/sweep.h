/*
 * A sweep goes through the items of all locations in order of time, on member 0. It is for work
 * that is sequential by nature, where each step may depend on another rank's last. The items travel
 * one slice of time after another, so it takes one exchange a slice, however often the dependencies
 * cross between members, and member 0 holds one slice at a time. The slices depend on the trace
 * alone. If the model is in scratch files, several travel at once.
 */
#ifndef MPITRACE_ANALYSIS_SWEEP_H
#define MPITRACE_ANALYSIS_SWEEP_H

#include "trace/analysis/study.h"

/* One location's items in a slice: `items` holds those from `first` to before `end`. */
struct slice_part {
    uint32_t location, first, end;
    uint32_t left; /* for `process` to count down from their number */
    void *items;
};

struct sweep {
    void *context;
    bool backward;
    size_t item_size;
    /* A location's items have the indexes from `*first` to before `*end`, and ascending times. */
    void (*range)(const struct study *study, void *context, uint32_t location, uint32_t *first,
                  uint32_t *end);
    uint64_t (*time)(const struct study *study, void *context, uint32_t location, uint32_t index);
    /* Fills in the items of a part. On threads. */
    void (*pack)(void *context, const struct slice_part *part);
    /* On member 0, with a slice's parts in order of location. It may send items, as worker 0. */
    trace_status (*process)(void *context, struct slice_part *parts, size_t count);
    batch_handler *answer; /* takes those items; or NULL */
};

/* Collective, with an agreed status. */
trace_status sweep_run(const struct study *study, const struct sweep *sweep);

/* The same for items that stand for the wait states, backward by their ends. */
trace_status sweep_waits(const struct study *study, struct sweep sweep);

#endif
