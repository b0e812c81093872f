/*
 * How far the times of different hosts can be compared. Times within one host, and durations on one
 * rank, are exact, except where the merger shifted events to restore causality.
 */
#ifndef MPITRACE_MODEL_CLOCK_ERROR_H
#define MPITRACE_MODEL_CLOCK_ERROR_H

#include "trace/model/definitions.h"

/* Bounds in ticks, against the clock of rank 0's host. They are 0 if the trace gives none. */
struct clock_error {
    bool known;                 /* the trace states its uncertainty, or has one host */
    uint64_t most;              /* of any one call */
    uint64_t total;             /* of all the trace's calls together, whatever the window */
    uint64_t shift, all_shifts; /* of any one event, and of all together */
};

/* `calls` counts those of the whole trace. */
struct clock_error clock_error_find(const struct definitions *defs, uint64_t calls);

/* The most by which the times of two ranks can be off against each other. */
static inline uint64_t clock_error_between(const struct clock_error *error,
                                           const struct definitions *defs, uint32_t a, uint32_t b)
{
    const struct process *ranks = defs->ranks.items;
    if (!error->most || ranks[a].host == ranks[b].host)
        return 0;
    return ranks[a].host == ranks[0].host || ranks[b].host == ranks[0].host ? error->most
                                                                            : 2 * error->most;
}

/* The same for a rank and any other. */
static inline uint64_t clock_error_around(const struct clock_error *error,
                                          const struct definitions *defs, uint32_t rank)
{
    const struct process *ranks = defs->ranks.items;
    return defs->hosts.count > 2 && ranks[rank].host != ranks[0].host ? 2 * error->most
                                                                      : error->most;
}

/* The most by which `count` spans, each between two calls of any hosts, can be off together. */
uint64_t clock_error_of_spans(const struct clock_error *error, uint64_t count);

#endif
