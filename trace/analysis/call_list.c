#include "trace/analysis/call_list.h"

#include "trace/model/operation.h"

static struct listed_call describe(const struct model *model, const struct rank *rank,
                                   uint32_t location, uint32_t index)
{
    const struct call *call = &rank->calls.items[index];
    uint64_t waiting = call_waiting(rank, call);
    return (struct listed_call){.enter = call->enter,
                                .leave = call->leave,
                                .waiting = waiting,
                                .count = call_count(rank, index),
                                .location = location,
                                .site = call_site(model, call),
                                .cause =
                                    call->wait != NONE ? rank->waits.items[call->wait].cause : NONE,
                                .pattern = waiting ? call->pattern : PATTERN_NONE,
                                .unfinished = call->unfinished};
}

static trace_status send_rank(const struct model *model, uint32_t number,
                              operation_array *operations, struct batch_stream *stream)
{
    const struct rank *rank = model_rank(model, number);
    TRACE_TRY(rank_list_operations(rank, operations));
    size_t next = 0;
    RANK_EACH_LOCATION (at, &model->defs, number) {
        const struct timeline *line = model_timeline(model, at);
        for (uint32_t i = line->first_call; i < line->end_call && stream->status == TRACE_OK; i++) {
            struct listed_call call = describe(model, rank, at, i);
            for (; next < operations->count && operations->items[next].call == i; next++)
                call.bytes += operation_bytes(rank, operations->items[next]);
            if (call_began_before(model, number, i))
                call.bytes = 0;
            if (site_region(model, call.site)->kind == REGION_MPI)
                batch_stream_send(stream, 0, &call);
        }
    }
    return TRACE_OK;
}

static trace_status send_calls(const struct model *model, struct batch_stream *stream)
{
    operation_array operations = {0};
    trace_status status = TRACE_OK;
    for (uint32_t rank = model->first_rank; rank < model->end_rank && status == TRACE_OK; rank++)
        status = send_rank(model, rank, &operations, stream);
    array_free(&operations);
    return status;
}

trace_status call_list(const struct team *team, const struct model *model, batch_handler *visit,
                       void *context)
{
    struct batch_stream stream =
        batch_stream_start(team, sizeof(struct listed_call), visit, context);
    for (uint32_t member = 0; member < team->size; member++)
        TRACE_TRY(batch_stream_finish(&stream, member == team->member ? send_calls(model, &stream)
                                                                      : TRACE_OK));
    return TRACE_OK;
}
