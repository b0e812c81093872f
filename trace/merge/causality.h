/*
 * The causality pass, for runs with several clocks or with losses. Its steps are collective:
 *
 *   skeleton.c     walks each rank, builds its skeleton, and sends every send to its receiver
 *   messages.c     matches receives with sends
 *   collectives.c  sends each part of a collective to a judge, which matches the parts
 *   drift.c        estimates the drift that was never measured from what has matched
 *   causality.c    links the nodes, and raises those that are earlier than their causes
 *
 * All that grows with the run's length is in stores. A node ends at the latest original time of
 * anything that precedes it, which is the smallest shift, and is the same in any order of work.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_H
#define MPITRACE_MERGE_CAUSALITY_H

#include "trace/merge/run.h"
#include "trace/merge/skeleton.h"
#include "trace/team/batch.h"

enum endpoint_flags {
    ENDPOINT_COMPLETE = 1,   /* its end was recorded */
    ENDPOINT_COLLECTIVE = 2, /* or else it is a send or a receive */
    ENDPOINT_UNMATCHED = 4,  /* the verdict on it */
    ENDPOINT_GIVES = 8,      /* a part of a collective that others wait for */
    ENDPOINT_TAKES = 16,     /* one that waits for those */
    ENDPOINT_SECOND_GROUP = 32,
    ENDPOINT_INTER = 64,
    ENDPOINT_AFTER_LOSS = 128, /* the hole before it was not a pause */
    ENDPOINT_OVERTAKEN = 256,  /* a collective that did not complete, though a later one did */
};

/* One rank's part in a message or a collective. */
struct endpoint {
    uint64_t comm;                 /* its key */
    uint64_t begin, end;           /* times */
    uint64_t begin_node, end_node; /* addresses, or NODE_NONE */
    uint64_t link;                 /* what its begin_node is to be linked to */
    uint64_t next;                 /* in a list */
    uint64_t resumed;              /* when the last hole before it ended, or zero */
    union {
        uint64_t bytes;
        uint64_t sequence; /* of a collective, on its communicator */
    };
    uint32_t rank, domain, local_comm, pauses;
    union {
        uint32_t peer; /* a world rank, once the endpoint is complete */
        uint32_t root;
    };
    union {
        uint32_t tag;
        uint32_t operation;
    };
    uint32_t place; /* in a collective's group */
    uint32_t flags;
};

/* Endpoints that have arrived, in the order in which one rank sent them. */
struct endpoint_list {
    uint64_t head, tail;
};

/* A node is to be no earlier than a time. */
struct raise {
    uint64_t address, time;
};

struct causality {
    struct run *run;
    const struct team *team;
    struct store own; /* the own ranks' receives and collectives, in the order of posting */
    struct store
        arrivals; /* the sends to own ranks, then the collectives that this member judges */
    struct store raises;
    ARRAY(struct endpoint_list) lists;
    struct map list_numbers;
    uint64_t *holed; /* a bit for each rank that may have done something unrecorded */
    struct map drift_bounds;
    bool estimates_drift;
    uint64_t left_out;
};

static inline bool causality_is_holed(const struct causality *pass, uint32_t rank)
{
    return pass->holed[rank / 64] >> rank % 64 & 1;
}

/* Appends an endpoint to `arrivals`, and to the list with that key. */
trace_status causality_file(struct causality *pass, uint64_t key, const struct endpoint *endpoint);

/* Notes that `effect` ends no earlier than `cause` begins. */
trace_status causality_order(struct causality *pass, const struct endpoint *cause,
                             const struct endpoint *effect);

/* Passes the verdict "unmatched" on a node of this member, unless the address is NODE_NONE. */
void causality_reject(struct causality *pass, uint64_t address);

static inline uint64_t messages_key(uint32_t receiver, uint32_t sender)
{
    return (uint64_t)receiver << 32 | sender;
}

trace_status skeleton_build(struct causality *pass);
trace_status messages_match(struct causality *pass);
trace_status collectives_match(struct causality *pass);

trace_status drift_observe(struct causality *pass, const struct endpoint *cause,
                           const struct endpoint *effect);

/* Changes the clocks' rates if the observations demand it, and says whether it did. */
trace_status drift_correct(struct causality *pass, bool *corrected);

#endif
