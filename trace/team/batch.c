#include "trace/team/batch.h"

#include <string.h>

enum { STREAM_BYTES = 1 << 19 };

/* In a buffer, each item follows its size, and is padded to a multiple of that field's. */
static size_t padded(size_t size)
{
    return (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
}

static void *queue_write(struct batch_queue *queue, uint32_t member, size_t size)
{
    struct batch_buffer *buffer =
        keyed_item(&queue->buffers, member, (struct batch_buffer){.member = member});
    if (!buffer)
        return NULL;
    byte_array *bytes = &buffer->bytes;
    size_t end = bytes->count + sizeof(uint64_t) + padded(size);
    if (array_reserve(bytes, end) != TRACE_OK)
        return NULL;
    uint64_t *header = (void *)(bytes->items + bytes->count);
    *header = size;
    bytes->count = end;
    return header + 1;
}

static trace_status queue_send(struct batch_queue *queue, uint32_t member, const void *item,
                               size_t size)
{
    void *room = queue_write(queue, member, size);
    if (!room)
        return TRACE_NO_MEMORY;
    memcpy(room, item, size);
    return TRACE_OK;
}

static void queue_free(struct batch_queue *queue)
{
    for (size_t i = 0; i < queue->buffers.count; i++)
        array_free(&queue->buffers.items[i].bytes);
    keyed_free(&queue->buffers);
}

trace_status batch_open(struct batch *batch, const struct team *team, unsigned threads)
{
    struct batch_queue *queues = array_allocate_aligned(threads, sizeof *queues);
    *batch = (struct batch){.queues = queues, .team = team, .threads = queues ? threads : 0};
    return queues ? TRACE_OK : trace_no_memory();
}

void batch_clear(struct batch *batch)
{
    for (unsigned i = 0; i < batch->threads; i++)
        queue_free(&batch->queues[i]);
    queue_free(&batch->spare);
}

void batch_close(struct batch *batch)
{
    batch_clear(batch);
    free(batch->queues);
}

void *batch_write(struct batch *batch, unsigned thread, uint32_t member, size_t size)
{
    return queue_write(&batch->queues[thread], member, size);
}

trace_status batch_send(struct batch *batch, unsigned thread, uint32_t member, const void *item,
                        size_t size)
{
    return queue_send(&batch->queues[thread], member, item, size);
}

struct delivery {
    struct batch *batch;
    batch_handler *handle;
    void *context;
    ARRAY(struct team_packet) packets;
};

/* The buffers count as empty from here on, but keep their bytes until the next item is written. */
static trace_status list_packets(struct delivery *delivery, struct batch_queue *queue)
{
    for (size_t i = 0; i < queue->buffers.count; i++) {
        struct batch_buffer *buffer = &queue->buffers.items[i];
        if (buffer->bytes.count)
            TRACE_TRY(array_push(
                &delivery->packets,
                (struct team_packet){buffer->member, buffer->bytes.items, buffer->bytes.count}));
        buffer->bytes.count = 0;
    }
    return TRACE_OK;
}

static trace_status unpack_packet(void *context, uint32_t from, const void *data, size_t size)
{
    const struct delivery *delivery = context;
    delivery->batch->sender = from;
    for (size_t at = 0; at < size;) {
        const uint64_t *header = (const void *)((const uint8_t *)data + at);
        delivery->batch->item_size = *header;
        TRACE_TRY(delivery->handle(delivery->context, header + 1));
        at += sizeof *header + padded(*header);
    }
    return TRACE_OK;
}

trace_status batch_deliver(struct batch *batch, batch_handler *handle, void *context)
{
    struct delivery delivery = {batch, handle, .context = context};
    trace_status status = TRACE_OK;
    for (unsigned i = 0; i < batch->threads && status == TRACE_OK; i++)
        status = list_packets(&delivery, &batch->queues[i]);
    struct batch_queue delivered = batch->queues[0];
    batch->queues[0] = batch->spare;
    batch->spare = delivered;
    status = team_exchange(batch->team, status, delivery.packets.items, delivery.packets.count,
                           unpack_packet, &delivery);
    array_free(&delivery.packets);
    return status;
}

/* A failure waits for the stream's end, so that the other members can finish. */
static trace_status handle_streamed(void *context, const void *item)
{
    struct batch_stream *stream = context;
    if (stream->status == TRACE_OK)
        stream->status = stream->handle(stream->context, item);
    return TRACE_OK;
}

/* Returns whether another delivery is needed. */
static bool deliver_stream(struct batch_stream *stream, bool finished)
{
    struct batch batch = {.queues = &stream->queue, .team = stream->team, .threads = 1};
    trace_status status = batch_deliver(&batch, handle_streamed, stream);
    batch_clear(&batch);
    stream->queued = 0;
    if (status != TRACE_OK) {
        stream->status = status;
        stream->is_broken = true;
        return false;
    }
    uint64_t unfinished = !finished;
    team_reduce(stream->team, &unfinished, 1, TEAM_MAX);
    return unfinished;
}

void batch_stream_send(struct batch_stream *stream, uint32_t member, const void *item)
{
    if (stream->status != TRACE_OK)
        return;
    if (member == stream->team->member) {
        stream->status = stream->handle(stream->context, item);
        return;
    }
    stream->status = queue_send(&stream->queue, member, item, stream->item_size);
    stream->queued += stream->item_size;
    if (stream->queued >= STREAM_BYTES)
        deliver_stream(stream, false);
}

trace_status batch_stream_finish(struct batch_stream *stream, trace_status status)
{
    while (!stream->is_broken && stream->team->size > 1 && deliver_stream(stream, true))
        continue;
    return team_agree(stream->team, status == TRACE_OK ? stream->status : status);
}
