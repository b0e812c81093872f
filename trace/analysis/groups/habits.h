/* How a rank communicates, in the few figures from which partition.h tells its role. */
#ifndef MPITRACE_ANALYSIS_GROUPS_HABITS_H
#define MPITRACE_ANALYSIS_GROUPS_HABITS_H

#include "trace/analysis/study.h"

enum { MAIN_SITES = 4 };

/*
 * An operation is a collective, or a call that starts messages. A part is the group of a
 * communicator that is smaller than the world, and a rank's home is the part that it uses most.
 */
struct habits {
    uint32_t home; /* in the definitions' groups, or NONE */
    /* Those with a tenth of its operations or more, the most used first, and then NONE. */
    uint32_t home_sites[MAIN_SITES], other_sites[MAIN_SITES];
    uint64_t operations, in_parts, at_home, collectives;
    uint64_t fences;         /* and the other collectives on a window, which are no operations */
    uint64_t deals, gathers; /* of those: it is the root, and data flows from it or to it */
    uint64_t sends, receives, bytes_sent, bytes_received;
    uint64_t in_rows; /* of those messages: on a communicator of all ranks that is not the world */
    /* The rest is measured only in a star: a hub, and clients that have no other peer. */
    uint64_t after_messages; /* its judged computation after the last */
    uint64_t longest_task;
    bool is_dismissed; /* its last message is one that brings no task, unlike those before */
    uint64_t fetches;  /* one-sided accesses that bring a client data; of a hub, its clients' */
    struct service_wait for_hub;
    struct longest_wait longest_wait;
    uint64_t requests, answers; /* of a hub; an answer goes to the client that was last heard */
    uint64_t between_requests;  /* its judged computation there, less that before an answer */
    bool is_even;               /* that is spread over the requests, not done once a round */
};

/* Setting up and summing up takes a few collectives. More are a part of the work. */
enum { FEW_COLLECTIVES = 4 };

/* `hub` is the rank's hub, the rank itself if it is one, or NONE. */
trace_status habits_measure(const struct model *model, uint32_t rank, uint32_t hub,
                            struct habits *habits);

static inline void longest_wait_offer(struct longest_wait *kept, struct longest_wait offered)
{
    if (instance_offer(&kept->instance, offered.instance))
        kept->site = offered.site;
}

/* Whether a communicator's group is a part. */
static inline bool comm_is_part(const struct definitions *defs, uint32_t comm)
{
    const struct communicator *found = &defs->comms.items[comm];
    const struct group *group = &defs->groups.items[found->group];
    return found->remote_group == NONE && !found->is_window && !group->is_self && group->size &&
           group->size < defs->ranks.count;
}

#endif
