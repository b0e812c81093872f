/*
 * Delay costs. A wait is explained by what its cause did since the two were last in step: the
 * activities in which the cause spent longer than the waiter, and the cause's own waiting. The
 * first part is charged to those activities; the second is propagated to those waits, to be
 * explained in turn. delays.c compares and charges, delay_spans.c measures, and delay_spread.c
 * propagates.
 */
#ifndef MPITRACE_ANALYSIS_DELAYS_H
#define MPITRACE_ANALYSIS_DELAYS_H

#include "trace/analysis/activity.h"
#include "trace/model/scaling.h"

/* One for each wait state. */
struct wait_cost {
    uint64_t since; /* when the waiter and the cause were last in step */
    union {
        uint64_t explained; /* the cause's excess and waiting together; 0 if it did not wait */
        uint64_t carried;   /* afterwards: the waiting of others that this wait caused */
    };
};

struct location_costs {
    struct wait_cost *costs; /* by the index of a wait, less the timeline's first_wait */
    uint64_t *totals; /* running totals by activity, at regular calls; NULL if calls are few */
};

/*
 * The part of a wait that has a cost. What led to it is known only back to the last gap. A
 * listener's holds nothing up.
 */
static inline struct instance delay_instance(const struct model *model, const struct call *call,
                                             uint64_t until, const struct timeline *line,
                                             uint32_t location)
{
    uint64_t end = earlier(until, call->leave);
    uint64_t since = model->gaps.count ? gaps_none_since(&model->gaps, until) : 0;
    if (line->is_listener)
        since = end;
    return (struct instance){clamped(since, call->enter, end), end, location};
}

/* The waiting for which that part stands. */
static inline uint64_t delay_ticks(const struct model *model, const struct call *call,
                                   struct instance part)
{
    if (!model->is_totalled)
        return part.end - part.begin;
    const struct rank *rank = model_rank(model, model->defs.locations.items[part.location].rank);
    uint64_t all =
        call_scale_waiting(model, rank, model_timeline(model, part.location), call).judged;
    return scale_figure(all, model_judged(model, part.begin, part.end),
                        model_judged(model, call->enter, call->enter + call_waiting(rank, call)));
}

/* Sets each cost's `since` from what the waiter knows, and the running totals. */
trace_status delay_prepare(const struct study *study, uint32_t location,
                           struct location_costs *prepared);

/* Adds a span's activities, times `sign`. Returns its waiting, in waits that were over before `to`.
 */
uint64_t delay_measure(const struct study *study, uint32_t location, const uint64_t *totals,
                       uint64_t from, uint64_t to, int sign, uint32_t *hint,
                       struct activities *activities);

/* Turns `explained` into `carried`. `each` is for this member's locations. Collective. */
trace_status delay_spread(const struct study *study, struct location_costs *each);

/* Turns the gathered charges into the table of delays. `activities` are each thread's. Collective.
 */
trace_status delay_finish_table(const struct study *study, const struct location_costs *each,
                                struct activities *activities);

/* Shares are rounded one by one, so that their sums do not depend on the order. */
static inline uint64_t delay_round(double ticks)
{
    return ticks < 0x1p61 ? (int64_t)(ticks + ticks + 1) / 2 : INT64_MAX / 2;
}

#endif
