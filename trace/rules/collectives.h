/*
 * MPI's rules for collectives: which calls of different ranks are the same collective, and who
 * depends on whom in it. The merger, the analyses and the diagnosis of hangs each match calls in
 * their own way, and all take the rules from here. Operations are values of OTF2_CollectiveOp.
 */
#ifndef MPITRACE_RULES_COLLECTIVES_H
#define MPITRACE_RULES_COLLECTIVES_H

#include "trace/base/map.h"

/* How data flows between the participants. */
enum collective_flow {
    FLOW_NONE, /* an unknown operation, or one that only manages memory */
    FLOW_BARRIER,
    FLOW_ALL_TO_ALL,
    FLOW_PAIRS, /* all to all, with a count for each pair of ranks */
    FLOW_ONE_TO_ALL,
    FLOW_ALL_TO_ONE,
    FLOW_PREFIX,        /* from the lower ranks to the higher */
    FLOW_NEIGHBOURHOOD, /* along the edges of a topology */
    FLOW_CREATE,        /* of a communicator or a window */
    FLOW_FREE,
    FLOW_FILE, /* whatever MPI-IO chooses, which may be nothing */
    FLOW_COUNT,
};

/* OTF2 has no operation for a collective call on a file, so the reader gives it this one. */
enum { COLLECTIVE_ON_FILE = 62 };

enum collective_flow collective_flow(unsigned operation);

/* Whether it carries the program's data or synchronises, as opposed to serving a handle or a file.
 */
bool collective_communicates(unsigned operation);

/* One rank's part in a collective. */
struct collective_part {
    unsigned operation;
    bool is_neighbourhood;
    bool is_nonblocking; /* or persistent */
    bool is_root;
    bool is_bystander; /* in the root's group of an intercommunicator, and not the root */
    bool lacks_sizes;  /* the tool recorded none, so that a size of zero means nothing */
    uint64_t sent, received;
};

enum dependency {
    DEPENDENCY_NONE,
    DEPENDENCY_POSSIBLE, /* MPI may synchronise here, so waiting is real but proves no order */
    DEPENDENCY_CERTAIN,  /* the taker cannot end before the giver has begun */
};

/*
 * A rank that takes depends on those that give: on all of them, on those of the other group of an
 * intercommunicator, on the lower ranks in FLOW_PREFIX, or on its sources in FLOW_NEIGHBOURHOOD.
 */
struct collective_role {
    enum collective_flow flow;
    enum dependency gives, takes;
};

struct collective_role collective_role(struct collective_part part);

/*
 * All ranks start the collectives of a communicator in the same order, so the n-th of one rank is
 * the n-th of every other. Gives a rank's next collective its number, counted from 0. `counts` is
 * that rank's own, and holds how many it has started, by communicator.
 */
static inline trace_status collective_take_number(struct map *counts, uint64_t comm,
                                                  uint64_t *number)
{
    return map_increment(counts, comm, number);
}

#endif
