/*
 * Threads that post on one channel at once take their turns in an order that the tracer cannot see:
 * each at some moment of its call. This finds an order of the sends and one of the receives that
 * those calls allow, in which partners have the same size and no message arrives before it is sent.
 * It is the true one if the sizes differ.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_CHANNEL_ORDER_H
#define MPITRACE_MERGE_CAUSALITY_CHANNEL_ORDER_H

#include "trace/merge/causality/pass.h"

enum { SENDS, RECEIVES, SIDES };

/* When the call that posts a send or a receive ends. */
static inline uint64_t endpoint_posted_by(const struct endpoint *end, unsigned side)
{
    return later(end->begin,
                 side == SENDS || end->flags & ENDPOINT_BLOCKING ? end->end : end->posted);
}

/* When its record would be written. */
static inline uint64_t endpoint_usual_time(const struct endpoint *end)
{
    return end->flags & ENDPOINT_BLOCKING ? later(end->begin, end->end) : end->begin;
}

/* A send or a receive. It took its place in the order between `begin` and `posted`. */
struct turn {
    uint64_t begin, posted;
    uint64_t deadline; /* by when a receive's message, and so all before it, had been sent */
    uint64_t bytes;
    uint32_t domain, flags;
};

/* One thread's sends or receives. */
struct thread_turns {
    uint64_t next, end; /* in `turns` */
    struct turn turn;   /* the next */
    uint64_t last_time; /* the usual time of the last */
    uint32_t thread_index;
};

/* A place in the order, which goes to the next turn of a thread. */
struct placed_turn {
    uint64_t time;   /* its usual time */
    uint64_t thread; /* an index in `threads` */
};

struct channel_side {
    ARRAY(struct thread_turns) threads;
    struct paged_array order; /* of placed_turn */
    uint64_t count;
    uint64_t before_gap; /* how many turns precede the first gap of their rank */
};

struct channel_order {
    struct causality_pass *pass;
    struct channel_side sides[SIDES];
    struct paged_array turns;
    struct map dead_ends;
};

/* It serves for one channel after another. */
void channel_order_start(struct channel_order *order, struct causality_pass *pass);
void channel_order_free(struct channel_order *order);

/* Sets `sides`. The groups have a list for each thread. Doubts become notes of the receiver. */
trace_status channel_order_find(struct channel_order *order,
                                const struct endpoint_group groups[SIDES], uint32_t receiver);

#endif
