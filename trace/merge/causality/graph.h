/*
 * The event graph says what happened before what. A rank has one node for each moment at which a
 * message or collective begins or ends, over all its threads and in order of time. Each node
 * precedes the next, up to a sentinel, and may be linked to one more, such as a send to its
 * receive. The writer puts no event before the shifted time of the last node that preceded it.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_GRAPH_H
#define MPITRACE_MERGE_CAUSALITY_GRAPH_H

#include "trace/merge/causality/causality.h"
#include "trace/merge/ranks/rank_walker.h"

#define NODE_SENTINEL UINT64_MAX /* as a time */
#define NODE_NONE UINT64_MAX     /* as an address */

enum { NODE_ADDRESS_BITS = 40, ORDINAL_BITS = 46, WORD_BITS = 64 };

struct event_node {
    uint64_t original, time; /* before and after its shift */
    uint64_t link; /* the address of a node that cannot be earlier than this one, or NODE_NONE */
    uint64_t item; /* the number of the walker's item in its rank */
};

#define SENTINEL_NODE ((struct event_node){NODE_SENTINEL, NODE_SENTINEL, NODE_NONE, 0})

static inline void nodes_add_sentinel(struct paged_array *nodes)
{
    *(struct event_node *)paged_append(nodes) = SENTINEL_NODE;
}

struct rank_graph {
    uint64_t first_node;
    ARRAY(struct awaited_request) awaited;
    uint64_t first_gap;   /* the last time before the first that it is known to have, or NO_GAP */
    uint64_t *first_bits; /* by thread, and one more: where its items start in `unmatched` */
    uint64_t first_held, end_held;      /* its endpoints in the pass's `held` */
    uint64_t last_call, last_call_time; /* the item that ends that, if it has unseen receives */
    bool has_unseen_receives, has_unmatched;
};

static inline uint64_t amendment_place(size_t thread_index, uint64_t ordinal)
{
    return (uint64_t)thread_index << ORDINAL_BITS | ordinal;
}

enum { AMENDMENTS_MEMORY = 256 << 10 };

/* It works on a copy of a page, so that several can share the array. Only `amendments` is set. */
struct amendment_reader {
    struct paged_array *amendments;
    trace_status status;
    uint64_t page; /* plus one */
    struct amendment items[PAGED_PAGE_ITEMS];
};

const struct amendment *amendments_read(struct amendment_reader *reader, uint64_t index);

/* The writer's order: by rank, then by place. */
int amendments_compare(const void *first, const void *second);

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
