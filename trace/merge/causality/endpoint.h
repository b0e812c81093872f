/* An endpoint is one rank's part in a message or a collective. */
#ifndef MPITRACE_MERGE_CAUSALITY_ENDPOINT_H
#define MPITRACE_MERGE_CAUSALITY_ENDPOINT_H

#include "trace/merge/ranks/collective_parts.h"

#define ITEM_NONE UINT64_MAX

/* The lowest bits are a collective's part_flags. */
enum endpoint_flags {
    ENDPOINT_BLOCKING = 1 << 5,   /* of a receive */
    ENDPOINT_COMPLETE = 1 << 6,   /* its end was recorded */
    ENDPOINT_COLLECTIVE = 1 << 7, /* or else it is a send or a receive */
    ENDPOINT_UNMATCHED = 1 << 8,  /* its partner was not recorded */
    ENDPOINT_AFTER_LOSS = 1 << 9, /* the gap before it was not a pause */
    ENDPOINT_OVERTAKEN = 1 << 10, /* a collective that did not complete, though a later one did */
    ENDPOINT_HELD = 1 << 11,      /* it is kept in the pass's `held` */
    ENDPOINT_STRAY = 1 << 12,     /* only the completion of a request whose start was lost */
    /* Of receives. */
    ENDPOINT_UNSIZED = 1 << 13, /* its size need not be its message's */
    ENDPOINT_SHARED = 1 << 14,  /* several threads use its channel */
    ENDPOINT_CANCELLED = 1 << 15,
    ENDPOINT_ABANDONED = 1 << 16, /* its end is its ABANDONED record */
    ENDPOINT_ASSIGNED = 1 << 17,  /* it is not complete, but takes a message of `peer` and `tag` */
    ENDPOINT_DOUBTFUL = 1 << 18,  /* it took one of those if its cancel came too late */
    ENDPOINT_FIRST_UNUSED = 1 << 19,
};

/* A field takes room in an endpoint_store only where it changes, so unused ones stay constant. */
struct endpoint {
    uint64_t comm;                 /* its key */
    uint64_t begin, end;           /* times; a send ends with the call that posts it */
    uint64_t begin_item, end_item; /* see pass_name_item(); or ITEM_NONE */
    union {
        uint64_t request;      /* of a receive that is not complete */
        uint64_t held_index;   /* where a stored one with ENDPOINT_HELD really is */
        uint64_t created_item; /* in edges/: the COMM_CREATE of a nonblocking constructor */
    };
    union {
        uint64_t posted;        /* when the call that posts a nonblocking receive ends */
        uint64_t enter_ordinal; /* of a blocking receive's call */
        uint64_t sum;           /* in edges/ */
    };
    union {
        uint64_t resumed; /* when the last gap before it ended, or zero */
        uint64_t count;   /* in edges/ */
    };
    union {
        uint64_t bytes;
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

static inline uint64_t channel_key(uint64_t comm, uint32_t sender, uint32_t tag)
{
    return hash_combine(comm, (uint64_t)sender << 32 | tag);
}

/* Of a receive. */
static inline bool endpoint_takes_message(const struct endpoint *receive)
{
    return receive->flags & (ENDPOINT_COMPLETE | ENDPOINT_ASSIGNED);
}

#endif
