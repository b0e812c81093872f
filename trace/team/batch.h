/*
 * Many small items between the members of a team, sent in few large messages. Threads queue items
 * without locks. A collective delivery then hands each item to a handler on the member that it is
 * for. Memory and time depend on the members that are written to, and not on the team's size.
 */
#ifndef MPITRACE_TEAM_BATCH_H
#define MPITRACE_TEAM_BATCH_H

#include "trace/base/keyed_array.h"
#include "trace/team/team.h"

/* Takes an item, which is aligned for 64-bit fields and valid during the call. */
typedef trace_status batch_handler(void *context, const void *item);

struct batch_buffer {
    uint32_t member;
    byte_array bytes;
};

/* What one thread has queued. It shares no cache line with another thread's. */
struct batch_queue {
    _Alignas(64) KEYED_ARRAY(struct batch_buffer) buffers; /* by member */
};

struct batch {
    struct batch_queue spare;   /* stands in for thread 0's while that is delivered */
    struct batch_queue *queues; /* by thread */
    const struct team *team;
    unsigned threads;
    /* For a handler: where its item came from, and how large it is. */
    uint32_t sender;
    size_t item_size;
};

/* Not collective. Call batch_close() whatever the status. */
trace_status batch_open(struct batch *batch, const struct team *team, unsigned threads);
void batch_close(struct batch *batch);

/* Frees the buffers, which are otherwise kept from one delivery to the next. */
void batch_clear(struct batch *batch);

/* Room for an item, valid until the thread's next. NULL if memory ran out. */
void *batch_write(struct batch *batch, unsigned thread, uint32_t member, size_t size);

trace_status batch_send(struct batch *batch, unsigned thread, uint32_t member, const void *item,
                        size_t size);

/*
 * Collective, with an agreed status. One thread's items arrive in order. The handler runs on the
 * caller's thread, and may queue items for the next delivery as thread 0.
 */
trace_status batch_deliver(struct batch *batch, batch_handler *handle, void *context);

/*
 * A stream sends items of one size from one thread, in bounded memory: a member joins a delivery
 * whenever it has queued enough, and then until all have finished. So it must use the team for
 * nothing else from its first item until batch_stream_finish(). The handler must not send.
 */
struct batch_stream {
    struct batch_queue queue;
    const struct team *team;
    size_t item_size;
    batch_handler *handle;
    void *context;
    size_t queued;       /* bytes */
    bool is_broken;      /* a delivery has failed, on all members */
    trace_status status; /* the first failure here; later items are dropped */
};

static inline struct batch_stream batch_stream_start(const struct team *team, size_t item_size,
                                                     batch_handler *handle, void *context)
{
    return (struct batch_stream){
        .team = team, .item_size = item_size, .handle = handle, .context = context};
}

/* An item for oneself is handled at once. */
void batch_stream_send(struct batch_stream *stream, uint32_t member, const void *item);

/* Collective. Delivers the rest, and agrees on `status` and the stream's. More items may follow. */
trace_status batch_stream_finish(struct batch_stream *stream, trace_status status);

#endif
