/*
 * A rank's skeleton is its communication in order of time: one node for each moment at which a
 * message or collective begins or ends, over all its threads. The causality pass raises the times
 * of nodes and passes verdicts on them. The writer then moves no event before the last node that
 * preceded it. Each skeleton lies between two fences in the run's store of nodes.
 */
#ifndef MPITRACE_MERGE_SKELETON_H
#define MPITRACE_MERGE_SKELETON_H

#include <stdint.h>

#define NODE_FENCE UINT64_MAX /* as a time */
#define NODE_NONE UINT64_MAX  /* as an address */

enum { NODE_ADDRESS_BITS = 40, NODE_ORDINAL_BITS = 46 };

struct node {
    uint64_t original, time;
    uint64_t link; /* the address of a node that cannot be earlier than this one, or NODE_NONE */
    uint64_t ordinal : NODE_ORDINAL_BITS; /* of the walker's item */
    uint64_t thread_index : 17;
    uint64_t unmatched : 1; /* the verdict: its other end was not recorded */
};

/* An address names a node of any member of the team. */
static inline uint64_t node_address(uint32_t member, uint64_t index)
{
    return (uint64_t)member << NODE_ADDRESS_BITS | index;
}

static inline uint32_t node_member(uint64_t address)
{
    return address >> NODE_ADDRESS_BITS;
}

static inline uint64_t node_index(uint64_t address)
{
    return address & ((UINT64_C(1) << NODE_ADDRESS_BITS) - 1);
}

#endif
