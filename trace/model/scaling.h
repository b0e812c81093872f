/*
 * What a call that was kept says about the totalled ones. Their time at each site is known, but not
 * how it divides, as into waiting and the rest. It is taken to divide as that of the thread's kept
 * calls at that site does, each weighed by what its time stands for.
 */
#ifndef MPITRACE_MODEL_SCALING_H
#define MPITRACE_MODEL_SCALING_H

#include "trace/model/model.h"

/* Of the whole run, and the part of that in the judged time. */
struct scaled_ticks {
    uint64_t all, judged;
};

/* Whether a call was kept without all of its records, so that its waiting is not known. */
__attribute__((pure)) bool call_is_unmatched(const struct rank *rank, const struct timeline *line,
                                             const struct call *call);

__attribute__((pure, cold)) struct scaled_ticks
call_scale_slowly(const struct model *model, const struct rank *rank, const struct timeline *line,
                  const struct call *call, uint64_t ticks);

/* What the first `ticks` of one of a timeline's calls stand for. Without totals, themselves. */
static inline struct scaled_ticks call_scale(const struct model *model, const struct rank *rank,
                                             const struct timeline *line, const struct call *call,
                                             uint64_t ticks)
{
    if (model->is_totalled && ticks)
        return call_scale_slowly(model, rank, line, call, ticks);
    return (struct scaled_ticks){ticks, model_recorded(model, call->enter, call->enter + ticks)};
}

static inline struct scaled_ticks call_scale_waiting(const struct model *model,
                                                     const struct rank *rank,
                                                     const struct timeline *line,
                                                     const struct call *call)
{
    return call_scale(model, rank, line, call, call_waiting(rank, call));
}

/* How many calls at its site a call stands for. It is rounded up or down, so that sums are right.
 */
__attribute__((pure, cold)) uint64_t call_scale_count(const struct model *model,
                                                      const struct rank *rank,
                                                      const struct timeline *line,
                                                      const struct call *call);

/* The ticks between two times that their detail stands for besides itself. */
static inline uint64_t model_further(const struct model *model, uint64_t begin, uint64_t end)
{
    return model_judged(model, begin, end) - gaps_outside(&model->gaps, begin, end);
}

/*
 * How many events one at this time stands for, itself included. It varies from tick to tick, so
 * that sums come out right. With totals it is 0 outside the detail.
 */
static inline uint64_t model_copies(const struct model *model, uint64_t time)
{
    return model->is_totalled ? model_judged(model, time, time + 1) : 1;
}

/* A figure times `part` over `whole`, where the part may be the larger. 0 if the whole is. */
static inline uint64_t scale_figure(uint64_t figure, uint64_t part, uint64_t whole)
{
    unsigned __int128 scaled = whole ? (unsigned __int128)figure * part / whole : 0;
    return scaled < UINT64_C(1) << 62 ? (uint64_t)scaled : UINT64_C(1) << 62;
}

/* Sets the scales of a thread's sites, once the model has its detail. */
trace_status timeline_find_scales(const struct model *model, const struct rank *rank,
                                  struct timeline *line);

/* Its ticks, if the site has no call to go by, and otherwise 0. */
uint64_t site_total_unsampled(const struct model *model, const struct site_total *total);

/* The sum of those, and the site with the most. */
uint64_t timeline_unsampled(const struct model *model, const struct timeline *line, uint32_t *site);

#endif
