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
    ARRAY(struct queued_receive) receives; /* in the order of posting, from `first` */
    size_t first, limit;
};

/* Logs and removes the completed ones that need not wait or, with `all`, every one. */
trace_status receives_release(struct receive_queue *queue, bool all);

/* The open one with that request, or NULL. */
struct queued_receive *receives_search(struct receive_queue *queue, uint64_t request);

static inline struct queued_receive *receives_find(struct receive_queue *queue, uint64_t request)
{
    struct queued_receive *receives = queue->receives.items;
    return queue->first < queue->receives.count && receives[queue->first].request == request
               ? &receives[queue->first]
               : receives_search(queue, request);
}

static inline void receives_log(const struct receive_queue *queue,
                                const struct queued_receive *receive)
{
    const struct recorded_rank *rank = queue->rank;
    if (receive->sender != RECEIVE_IGNORED)
        messages_log(queue->pass, LOG_RECEIVES, receive->sender, rank->number,
                     message_channel(&rank->defs.comms.items[receive->comm], receive->tag),
                     receive->time);
}

/* Call it after a receive has ceased to be open. The first in the queue is always open. */
static inline void receives_advance(struct receive_queue *queue)
{
    const struct queued_receive *receives = queue->receives.items;
    while (queue->first < queue->receives.count && receives[queue->first].sender != RECEIVE_OPEN)
        receives_log(queue, &receives[queue->first++]);
    if (queue->first == queue->receives.count)
        queue->first = queue->receives.count = 0;
}

/* One that is open, or a blocking one. */
static inline trace_status receives_add(struct receive_queue *queue, struct queued_receive receive)
{
    if (queue->receives.count > queue->limit)
        TRACE_TRY(receives_release(queue, false));
    if (receive.sender == RECEIVE_OPEN || queue->receives.count)
        return array_push(&queue->receives, receive);
    receives_log(queue, &receive);
    return TRACE_OK;
}

#endif
