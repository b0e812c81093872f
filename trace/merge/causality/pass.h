/*
 * What the steps of the causality pass share. They run in this order:
 *
 *   graph.c            walks each rank, and stores its endpoints: each send with its receiver
 *   messages.c         matches receives with sends, for one receiver at a time, and first calls:
 *     unseen_receives.c  finds the channels from which freed and open receives took messages
 *     late_cancels.c     finds which of those that were also cancelled took one
 *     shared_channels.c  orders the sends and receives of threads that use one channel at once
 *   collectives.c      gathers the ranks' parts of each collective on one member, and matches them
 *   updates.c          takes what those steps have found to the ranks that it concerns
 *   amendments.c       sorts the changes to records
 *   shifts.c           shifts the nodes that are earlier than their causes
 *
 * Few runs need a shift, so the pass first runs without nodes, and again with them only if it has
 * found an effect before its cause.
 *
 * What grows with the run's length is in endpoint stores and paged arrays, except the cancelled
 * sends and the index of an open group.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_PASS_H
#define MPITRACE_MERGE_CAUSALITY_PASS_H

#include "trace/base/spool.h"
#include "trace/merge/causality/endpoint_store.h"
#include "trace/merge/causality/graph.h"

/* The groups of endpoints that the pass keeps for each own rank. */
enum rank_group {
    GROUP_SENDS,           /* to the rank, with a list for each sender */
    GROUP_CANCELLED_SENDS, /* the same */
    GROUP_PARTS,           /* its collectives, as they were started */
    GROUP_RECEIVES,        /* as they were posted; changed copies take the numbers after this */
};

static inline uint64_t rank_group_key(unsigned group, uint32_t rank)
{
    return (uint64_t)group << 32 | rank;
}

/* A node is to be no earlier than a time. */
struct time_bound {
    uint64_t address, time;
};

struct causality_pass {
    struct causality *result;
    const struct team *team;
    struct run_survey *survey;
    const struct clocks *clocks;
    const char *folder; /* for scratch files */
    bool has_nodes;
    bool orders_threads; /* and so keeps when each call that posts a message began and ended */
    struct endpoint_store store;
    /* The receives and parts that never completed, or stayed open for long. They can be changed. */
    struct paged_array held;
    struct batch_stream updates;
    struct spool node_updates;        /* by ranges of nodes */
    struct paged_array bounds;        /* those that the nodes do not meet yet */
    uint64_t *first_gaps;             /* by rank: pass_first_gap() plus one; NULL without any */
    uint64_t early_effects, left_out; /* found by this member */
};

/* The time after which a rank may have done something unrecorded, or NO_GAP. */
static inline uint64_t pass_first_gap(const struct causality_pass *pass, uint32_t rank)
{
    return pass->first_gaps ? pass->first_gaps[rank] - 1 : NO_GAP;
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

/* Whether what is left of this run of the pass is in vain. */
static inline bool pass_lacks_nodes(const struct causality_pass *pass)
{
    return pass->early_effects && !pass->has_nodes;
}

static inline trace_status pass_status(const struct causality_pass *pass)
{
    TRACE_TRY(pass->store.status);
    TRACE_TRY(pass->held.status);
    TRACE_TRY(pass->bounds.status);
    TRACE_TRY(pass->result->unmatched.status);
    return pass->result->nodes.status;
}

static inline struct recorded_rank *pass_rank(const struct causality_pass *pass, uint32_t rank)
{
    return &pass->survey->own.items[survey_index_of(pass->survey, rank)];
}

static inline struct rank_graph *pass_graph_of(const struct causality_pass *pass, uint32_t rank)
{
    return &pass->result->ranks[survey_index_of(pass->survey, rank)];
}

/* One of a walker's items. */
struct item_place {
    size_t thread_index;
    uint64_t ordinal;
};

/*
 * Gives an own rank's item the name by which endpoints know it: the address of a new node, or
 * without nodes a number that is unique in its rank.
 */
uint64_t pass_name_item(struct causality_pass *pass, uint32_t rank, struct item_place place,
                        uint64_t time);
struct item_place pass_find_item(struct causality_pass *pass, uint32_t rank, uint64_t item);

/* Keeps an own receive or part, in the group of that number. */
void pass_store_own(struct causality_pass *pass, unsigned group, const struct endpoint *endpoint);

/* The same for one whose place in `held` is `index`. */
void pass_hold(struct causality_pass *pass, unsigned group, const struct endpoint *endpoint,
               uint64_t index);

/* Reads one of either kind. A held one sets `index`. */
bool pass_read_own(struct causality_pass *pass, struct endpoint_reader *reader,
                   struct endpoint *endpoint, uint64_t *index);

/* Notes that `effect` ends no earlier than `cause` begins. */
void pass_add_dependency(struct causality_pass *pass, const struct endpoint *cause,
                         const struct endpoint *effect);

/* A warning for the report. The run has each text once, however many ranks add it. */
trace_status pass_add_note(struct causality_pass *pass, uint32_t rank, const char *text);

/* Adds an amendment for an own rank's item. */
trace_status amendments_add(struct causality_pass *pass, uint32_t rank, struct item_place place,
                            struct amendment amendment);
trace_status amendments_sort(struct paged_array *amendments);

enum update_kind {
    UPDATE_UNMATCHED, /* its partner was not recorded */
    UPDATE_LINK,      /* to the node with the address `value` */
    UPDATE_DELAY,     /* to the time `value` */
};

/* Updates are a batch_stream. They have all been made only after updates_apply(). */
void updates_start(struct causality_pass *pass);
trace_status updates_apply(struct causality_pass *pass);

/* Changes an item of any rank, unless it is ITEM_NONE. */
void updates_send(struct causality_pass *pass, enum update_kind kind, uint32_t rank, uint64_t item,
                  uint64_t value);

/* Marks both items of an endpoint. */
void updates_send_unmatched(struct causality_pass *pass, const struct endpoint *endpoint);

/* These are collective, with an agreed status. */
trace_status event_graph_build(struct causality_pass *pass);
trace_status messages_match(struct causality_pass *pass);
trace_status collectives_match(struct causality_pass *pass);

/* Shifts nodes, and all that follow from them, until every bound is met. */
trace_status shifts_propagate(struct causality_pass *pass);

#endif
