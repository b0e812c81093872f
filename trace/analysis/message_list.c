#include "trace/analysis/message_list.h"

struct remote_receipt {
    uint64_t send; /* see send_key() */
    struct receipt receipt;
};

typedef ARRAY(struct remote_receipt) receipt_array;

static uint64_t send_key(uint32_t rank, uint32_t end)
{
    return (uint64_t)rank << 32 | end;
}

static trace_status keep_receipt(void *context, const void *item)
{
    return array_push((receipt_array *)context, *(const struct remote_receipt *)item);
}

static trace_status exchange_receipts(const struct team *team, const struct model *model,
                                      receipt_array *receipts)
{
    struct batch_stream stream =
        batch_stream_start(team, sizeof *receipts->items, keep_receipt, receipts);
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        const struct traffic *traffic = &model_rank(model, rank)->messages;
        for (uint32_t i = 0; i < traffic->ends.count; i++) {
            const struct message_end *end = &traffic->ends.items[i];
            const struct channel *channel = &traffic->channels.items[end->channel];
            if (channel->sends || end->partner == NONE || model_owns(model, channel->peer))
                continue;
            struct remote_receipt item = {send_key(channel->peer, end->partner),
                                          message_receipt(model, rank, i)};
            batch_stream_send(&stream, team_owner(team, model->defs.ranks.count, channel->peer),
                              &item);
        }
    }
    TRACE_TRY(batch_stream_finish(&stream, TRACE_OK));
    array_sort(receipts, compare_keys);
    return TRACE_OK;
}

static void send_messages(const struct model *model, const receipt_array *receipts,
                          struct batch_stream *stream)
{
    size_t next = 0;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        size_t ends = model_rank(model, rank)->messages.ends.count;
        for (uint32_t end = 0; end < ends && stream->status == TRACE_OK; end++) {
            struct message message;
            bool is_listed = model_message(model, rank, end, &message);
            if (next < receipts->count && receipts->items[next].send == send_key(rank, end))
                message_add_receipt(model, end, &receipts->items[next++].receipt, &message);
            if (is_listed)
                batch_stream_send(stream, 0, &message);
        }
    }
}

trace_status message_list(const struct team *team, const struct model *model, batch_handler *visit,
                          void *context)
{
    receipt_array receipts = {0};
    struct batch_stream stream = batch_stream_start(team, sizeof(struct message), visit, context);
    trace_status status = exchange_receipts(team, model, &receipts);
    for (uint32_t member = 0; member < team->size && status == TRACE_OK; member++) {
        if (member == team->member)
            send_messages(model, &receipts, &stream);
        status = batch_stream_finish(&stream, TRACE_OK);
    }
    array_free(&receipts);
    return status;
}
