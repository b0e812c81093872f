/*
 * How the time between two calls varies from visit to visit and from rank to rank. Ranks wait on
 * an ideal network either because one's work depends on another's, or because equal work takes
 * unequal time. A replay in which every visit takes the mean time leaves only the first.
 */
#ifndef MPITRACE_ANALYSIS_VARIATION_H
#define MPITRACE_ANALYSIS_VARIATION_H

#include "trace/analysis/study.h"

/* Whether the time from `since`, the end of the call before it, to a call is a whole visit in the
 * judged time. */
static inline bool visit_is_whole(const struct model *model, const struct rank *rank,
                                  uint64_t since, const struct call *call)
{
    return since >= rank->begin && since <= call->enter && call->enter <= rank->end &&
           gaps_outside(&model->gaps, since, call->enter) == call->enter - since &&
           !call_is_totalled(model, call) && !call_is_totalled(model, call - 1);
}

/*
 * Gives every member the mean ticks of each pair of sites, to be freed whatever the status, and
 * fills the results' table of variation. Collective, with an agreed status.
 */
trace_status variation_measure(const struct study *study, uint64_t **means);

#endif
