/*
 * What the steps of the causality pass share. They are collective, and run in this order:
 *
 *   graph.c            walks each rank, makes its nodes, and sends each send to its receiver
 *   unseen_receives.c  finds the channels from which freed and open receives took messages
 *   late_cancels.c     finds which of those that were also cancelled took one
 *   shared_channels.c  orders the sends and receives of threads that use one channel at once
 *   messages.c         matches receives with sends
 *   amendments.c       sorts the changes to records that those steps have made
 *   collectives.c      gathers the ranks' parts of each collective on one member, and matches them
 *   shifts.c           links the matched nodes, and shifts those that are earlier than their causes
 *
 * All that grows with the run's length is in paged arrays, except the cancelled sends.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_PASS_H
#define MPITRACE_MERGE_CAUSALITY_PASS_H

#include "trace/merge/causality/graph.h"
#include "trace/merge/ranks/collective_parts.h"
#include "trace/team/batch.h"

/* The lowest bits are a collective's part_flags. */
enum endpoint_flags {
    ENDPOINT_COMPLETE = 1 << 16, /* its end was recorded */
    ENDPOINT_COLLECTIVE = 32,    /* or else it is a send or a receive */
    ENDPOINT_UNMATCHED = 64,     /* its partner was not recorded */
    ENDPOINT_AFTER_LOSS = 128,   /* the gap before it was not a pause */
    ENDPOINT_OVERTAKEN = 256,    /* a collective that did not complete, though a later one did */
    /* Of receives, but a send too may be cancelled. */
    ENDPOINT_BLOCKING = 1 << 9,
    ENDPOINT_UNSIZED = 1 << 10, /* its size need not be its message's */
    ENDPOINT_SHARED = 1 << 11,  /* several threads use its channel */
    ENDPOINT_CANCELLED = 1 << 12,
    ENDPOINT_ABANDONED = 1 << 13, /* its end is its ABANDONED record */
    ENDPOINT_ASSIGNED = 1 << 14,  /* it is not complete, but takes a message of `peer` and `tag` */
    ENDPOINT_DOUBTFUL = 1 << 15,  /* it took one of those if its cancel came too late */
};

/* One rank's part in a message or a collective. */
struct endpoint {
    uint64_t comm;                 /* its key */
    uint64_t begin, end;           /* times; a send ends with the call that posts it */
    uint64_t begin_node, end_node; /* addresses, or NODE_NONE */
    union {
        uint64_t link;    /* what its begin_node is to be linked to */
        uint64_t request; /* of a receive */
    };
    union {
        uint64_t next;          /* in a list of arrivals */
        uint64_t posted;        /* when the call that posts a nonblocking receive ends */
        uint64_t enter_ordinal; /* of a blocking receive's call */
    };
    uint64_t resumed; /* when the last gap before it ended, or zero */
    union {
        uint64_t bytes;
        uint64_t sequence;  /* of a collective, on its communicator */
        uint64_t abandoned; /* a journal_abandoned */
    };
    uint32_t rank, domain, local_comm, pauses;
    union {
        uint32_t peer; /* a world rank, once the endpoint is complete or assigned */
        uint32_t root;
    };
    union {
        uint32_t tag;
        uint32_t operation;
    };
    union {
        uint32_t index_in_group; /* of a collective's rank */
        uint32_t thread_index;   /* that posts a message */
    };
    uint32_t flags;
};

/* Endpoints that have arrived, in the order in which one rank sent them. */
struct endpoint_list {
    uint64_t head, tail;
};

/* A node is to be no earlier than a time. */
struct time_bound {
    uint64_t address, time;
};

struct causality_pass {
    struct causality *result;
    const struct team *team;
    struct run_survey *survey;
    const struct clocks *clocks;
    struct paged_array own;      /* the own ranks' receives and collectives, as they were started */
    struct paged_array arrivals; /* sends to own ranks, then the collectives to match here */
    struct paged_array bounds;   /* those that the nodes do not meet yet */
    KEYED_ARRAY(struct endpoint_list) lists; /* through `arrivals` */
    struct map cancelled_sends;              /* of `arrivals`, by their nodes */
    uint64_t *first_gaps;                    /* by rank: pass_first_gap() plus one */
    uint64_t left_out;                       /* by this member */
};

/* The time after which a rank may have done something unrecorded, or NO_GAP. */
static inline uint64_t pass_first_gap(const struct causality_pass *pass, uint32_t rank)
{
    return pass->first_gaps[rank] - 1;
}

static inline bool pass_rank_has_gaps(const struct causality_pass *pass, uint32_t rank)
{
    return pass_first_gap(pass, rank) != NO_GAP;
}

/* Whether all that its rank posted before it is recorded. */
static inline bool pass_precedes_gaps(const struct causality_pass *pass, const struct endpoint *end)
{
    return end->begin <= pass_first_gap(pass, end->rank);
}

static inline trace_status pass_status(const struct causality_pass *pass)
{
    TRACE_TRY(pass->own.status);
    TRACE_TRY(pass->arrivals.status);
    TRACE_TRY(pass->bounds.status);
    return pass->result->nodes.status;
}

/* Appends an endpoint to `arrivals`, and to the list with that key. */
trace_status pass_add_arrival(struct causality_pass *pass, uint64_t key,
                              const struct endpoint *endpoint);

/* Notes that `effect` ends no earlier than `cause` begins. */
trace_status pass_add_dependency(struct causality_pass *pass, const struct endpoint *cause,
                                 const struct endpoint *effect);

/* Marks a node of this member, unless the address is NODE_NONE. */
void pass_mark_unmatched(struct causality_pass *pass, uint64_t address);

static inline uint64_t messages_key(uint32_t receiver, uint32_t sender)
{
    return (uint64_t)receiver << 32 | sender;
}

static inline uint64_t channel_key(uint64_t comm, uint32_t sender, uint32_t tag)
{
    return hash_combine(comm, (uint64_t)sender << 32 | tag);
}

/* The first of the list in `arrivals` with that key, or NODE_NONE. */
static inline uint64_t pass_first_arrival(const struct causality_pass *pass, uint64_t key)
{
    uint64_t number = map_get(&pass->lists.indexes, key);
    return number == MAP_ABSENT ? NODE_NONE : pass->lists.items[number].head;
}

static inline bool endpoint_takes_message(const struct endpoint *endpoint)
{
    return !(endpoint->flags & ENDPOINT_COLLECTIVE) &&
           endpoint->flags & (ENDPOINT_COMPLETE | ENDPOINT_ASSIGNED);
}

static inline struct rank_graph *pass_graph_of(const struct causality_pass *pass, uint32_t rank)
{
    return &pass->result->ranks[survey_index_of(pass->survey, rank)];
}

/* Where the endpoints of the rank that has the one at `first` end in `own`. */
uint64_t pass_end_of_rank(struct causality_pass *pass, uint64_t first);

/* Adds an amendment for an own rank: at its `place`, or for the item of a node. */
trace_status amendments_add(struct causality_pass *pass, uint32_t rank, struct amendment amendment);
trace_status amendments_add_at_node(struct causality_pass *pass, uint32_t rank, uint64_t address,
                                    struct amendment amendment);
trace_status amendments_sort(struct paged_array *amendments);

/* A warning for the report. The run has each text once, however many ranks add it. */
trace_status pass_add_note(struct causality_pass *pass, uint32_t rank, const char *text);

trace_status event_graph_build(struct causality_pass *pass);
trace_status unseen_receives_assign(struct causality_pass *pass);
trace_status shared_channels_order(struct causality_pass *pass);
trace_status messages_match(struct causality_pass *pass);
trace_status collectives_match(struct causality_pass *pass);

/* Tells the nodes of all arrivals that they are unmatched or, `with_links`, what they precede. */
trace_status shifts_link(struct causality_pass *pass, bool with_links);

/* Shifts nodes, and all that follow from them, until every bound is met. */
trace_status shifts_propagate(struct causality_pass *pass);

#endif
