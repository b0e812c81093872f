/*
 * Streams items from every location to member 0, one slice of time after another. It serves the
 * sweeps that are sequential by nature, where each step may depend on another rank's last: they
 * take one exchange a slice, however often the dependencies cross between members, and member 0
 * holds one slice at a time. The slices depend on the trace alone.
 */
#ifndef MPITRACE_ANALYSIS_RELAY_H
#define MPITRACE_ANALYSIS_RELAY_H

#include "trace/analysis/study.h"

/* One location's items in a slice: `items` holds those from `first` to before `end`. */
struct run {
    uint32_t location, first, end;
    uint32_t left; /* for a sweep to count down from their number */
    void *items;
};

struct relay {
    void *context;
    bool backward;
    size_t item_size;
    /* A location's items have the indexes from `*first` to before `*end`, and ascending times. */
    void (*range)(const struct study *study, void *context, uint32_t location, uint32_t *first,
                  uint32_t *end);
    uint64_t (*time)(const struct study *study, void *context, uint32_t location, uint32_t index);
    /* Fills in the items of a run. On threads. */
    void (*pack)(void *context, const struct run *run);
    /* On member 0, with the runs in order of location. It may write letters, as worker 0. */
    trace_status (*sweep)(void *context, struct run *runs, size_t count);
    batch_handler *answer; /* takes those letters; or NULL */
};

/* Collective, with an agreed status. */
trace_status relay_run(const struct study *study, const struct relay *relay);

/* The same for items that stand for the wait states, backward by their ends. */
trace_status relay_waits(const struct study *study, struct relay relay);

#endif
