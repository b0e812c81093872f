/*
 * Logs a thread's receives in the order in which they match. That is the order of posting, but a
 * receive's channel is known only when it completes. So one that has completed is held back while
 * an earlier one is open that could be of the same channel.
 */
#ifndef MPITRACE_MERGE_ALIGNMENT_RECEIVES_H
#define MPITRACE_MERGE_ALIGNMENT_RECEIVES_H

#include "trace/merge/alignment/messages.h"

struct queued_receive {
    uint64_t request; /* for a blocking one, that of the thread's last request */
    uint64_t time;    /* of its completion */
    uint32_t comm, peer, tag;
    uint32_t sender; /* a world rank, or one of these: */
};

/* It has not completed; it needs no logging. */
enum { RECEIVE_OPEN = INT32_MAX - 1, RECEIVE_IGNORED };

/* The owner sets the first two members, and zeroes the rest. */
struct receive_queue {
    struct alignment_pass *pass;
    const struct recorded_rank *rank;
    ARRAY(struct queued_receive) receives; /* in the order of posting; `first` is open */
    size_t first, limit;
};

/* Logs and removes the completed ones that need not wait or, with `all`, every one. */
trace_status receives_release(struct receive_queue *queue, bool all);

/* The slow path of receives_end(). */
bool receives_end_out_of_order(struct receive_queue *queue, const struct queued_receive *receive);

static inline __attribute__((always_inline)) void receives_log(const struct receive_queue *queue,
                                                               const struct queued_receive *receive)
{
    const struct recorded_rank *rank = queue->rank;
    if (receive->sender != RECEIVE_IGNORED)
        messages_log(queue->pass, LOG_RECEIVES, receive->sender, rank->number,
                     message_channel(&rank->defs.comms.items[receive->comm], receive->tag),
                     receive->time);
}

/* Replaces the open one with the same request, or returns false if there is none. */
static inline __attribute__((always_inline)) bool receives_end(struct receive_queue *queue,
                                                               const struct queued_receive *receive)
{
    const struct queued_receive *receives = queue->receives.items;
    size_t next = queue->first + 1, count = queue->receives.count;
    if (count == 0 || receives[queue->first].request != receive->request ||
        (next < count && receives[next].sender != RECEIVE_OPEN))
        return receives_end_out_of_order(queue, receive);
    if ((queue->first = next) == count)
        queue->first = queue->receives.count = 0;
    receives_log(queue, receive);
    return true;
}

/* One that is open, or a blocking one that comes after an open one. */
static inline __attribute__((always_inline)) trace_status
receives_add(struct receive_queue *queue, struct queued_receive receive)
{
    if (queue->receives.count > queue->limit)
        TRACE_TRY(receives_release(queue, false));
    return array_push(&queue->receives, receive);
}

#endif
