/*
 * Decides which ranks form a group. A wrong split would hide an imbalance, so ranks stay together
 * unless they run another executable, only serve, or run other code on a communicator of their own.
 * Calls that only some ranks make are no reason: roots, boundaries and pipelines have those.
 */
#ifndef MPITRACE_ANALYSIS_GROUPS_PARTITION_H
#define MPITRACE_ANALYSIS_GROUPS_PARTITION_H

#include "trace/analysis/groups/habits.h"

/* Of one rank. Groups are named by their first ranks. */
struct assignment {
    uint32_t group;
    uint32_t like; /* the first group that runs the same code */
    enum group_basis basis;
    const char *comm_name; /* of its home, or NULL */
};

/* `hubs` holds only stars that serve. Missing ranks get nothing. */
trace_status partition_ranks(const struct model *model, const struct results *results,
                             const struct habits *habits, const uint32_t *hubs,
                             struct assignment *by_rank);

/* Whether a rank takes in far more than it sends. */
static inline bool habits_only_receive(const struct habits *habits)
{
    return habits->receives > habits->collectives &&
           habits->bytes_received / 10 > habits->bytes_sent;
}

#endif
