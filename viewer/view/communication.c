/* Prepares a rank's communication for the page: messages, collectives and each call's bytes. */
#include "trace/model/message.h"
#include "trace/model/operation.h"
#include "viewer/view/lanes.h"

static uint16_t function_of(const struct lanes *lanes, const struct rank *rank, uint32_t call)
{
    if (call == NONE)
        return 0;
    uint32_t function = lanes_function(lanes, call_site(lanes->model, &rank->calls.items[call]));
    return function < UINT16_MAX ? function + 1 : 0;
}

/* Leaves both as they are if the message lacks this end. */
static void describe_end(const struct lanes *lanes, uint32_t number, uint32_t index,
                         struct end_functions *functions, uint32_t *calls_under_way)
{
    if (index == NONE)
        return;
    const struct rank *rank = model_rank(lanes->model, number);
    const struct message_end *end = &rank->messages.ends.items[index];
    functions->post = function_of(lanes, rank, end->post);
    functions->done = function_of(lanes, rank, end->done);
    *calls_under_way = end->post == NONE ? 0 : end->done - end->post;
}

bool communication_message(const struct lanes *lanes, uint32_t rank, uint32_t end,
                           struct lane_message *message)
{
    struct message both;
    model_message(lanes->model, rank, end, &both);
    if (both.send_site == NONE)
        return false;
    const struct traffic *traffic = &model_rank(lanes->model, rank)->messages;
    bool sends = traffic->channels.items[traffic->ends.items[end].channel].sends;
    uint32_t partner = traffic->ends.items[end].partner;
    *message = (struct lane_message){.sent = lanes_time(lanes, both.sent),
                                     .size = both.bytes,
                                     .from = lanes_swap(lanes, both.send_location),
                                     .to = lanes_first(lanes, both.to),
                                     .comm = lanes->names.comms.number_of[both.comm],
                                     .tag = both.tag};
    describe_end(lanes, both.from, sends ? end : partner, &message->send, &message->send_calls);
    describe_end(lanes, both.to, sends ? partner : end, &message->receive, &message->receive_calls);
    if (both.receive_site != NONE) {
        message->flight = later(both.received, both.sent) - both.sent + 1;
        message->wait = both.receiver_waiting + both.sender_waiting;
        message->to = lanes_swap(lanes, both.receive_location);
    }
    return true;
}

/* The items begin with their time. Most programs complete messages in the order of posting. */
static void sort_by_time(void *items, size_t count, size_t size)
{
    for (size_t i = 1; i < count; i++) {
        if (*(uint64_t *)((char *)items + (i - 1) * size) >
            *(uint64_t *)((char *)items + i * size)) {
            qsort(items, count, size, compare_keys);
            return;
        }
    }
}

static trace_status add_messages(const struct lanes *lanes, uint32_t number)
{
    const struct rank *rank = model_rank(lanes->model, number);
    struct rank_communication *own = &lanes->communication[number];
    for (uint32_t i = 0; i < rank->messages.ends.count; i++) {
        const struct message_end *end = &rank->messages.ends.items[i];
        struct lane_message message;
        if (rank->messages.channels.items[end->channel].sends) {
            if (communication_message(lanes, number, i, &message))
                TRACE_TRY(array_push(&own->sent, message));
        } else if (end->done != NONE) {
            uint64_t time = lanes_time(lanes, rank->calls.items[end->done].leave);
            TRACE_TRY(array_push(&own->received, (struct receive_time){time, i}));
        }
    }
    sort_by_time(own->sent.items, own->sent.count, sizeof *own->sent.items);
    sort_by_time(own->received.items, own->received.count, sizeof *own->received.items);
    return TRACE_OK;
}

static trace_status add_requests(const struct lanes *lanes, uint32_t number)
{
    const struct rank *rank = model_rank(lanes->model, number);
    struct rank_communication *own = &lanes->communication[number];
    TRACE_TRY(allocate_items(own->first_request, rank->calls.count));
    TRACE_TRY(allocate_items(own->next_request, rank->messages.ends.count));
    for (uint32_t i = rank->messages.ends.count; i-- > 0;) {
        const struct message_end *end = &rank->messages.ends.items[i];
        uint32_t call = rank->messages.channels.items[end->channel].sends ? end->done : end->post;
        if (call != NONE && end->post != end->done) {
            own->next_request[i] = own->first_request[call];
            own->first_request[call] = i + 1;
        }
    }
    return TRACE_OK;
}

static trace_status add_collectives(const struct lanes *lanes, uint32_t number)
{
    const struct definitions *defs = &lanes->model->defs;
    const struct rank *rank = model_rank(lanes->model, number);
    struct rank_communication *own = &lanes->communication[number];
    TRACE_TRY(allocate_items(own->collectives, rank->calls.count));
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        bool alone = defs->groups.items[defs->comms.items[collective->comm].group].is_self;
        if (collective->done != NONE && !alone && !collective_is_on_file(collective))
            own->collectives[collective->done] =
                (struct call_collective){i, collective_number(rank, i) + 1};
    }
    return TRACE_OK;
}

struct rank_lanes {
    const struct lanes *lanes;
    uint32_t rank;
};

static inline trace_status add_bytes(void *context, const struct rank *rank,
                                     struct operation operation)
{
    const struct rank_lanes *own = context;
    const struct lanes *lanes = own->lanes;
    if (call_began_before(lanes->model, own->rank, operation.call))
        return TRACE_OK;
    uint32_t location = call_location(lanes->model, own->rank, operation.call);
    struct track_interval *calls =
        lanes->items[lanes_swap(lanes, location)].tracks[TRACK_MPI].items;
    calls[operation.call - calls[0].source].bytes += operation_bytes(rank, operation);
    return TRACE_OK;
}

trace_status communication_build(const struct lanes *lanes, uint32_t rank)
{
    TRACE_TRY(rank_visit_operations(model_rank(lanes->model, rank), add_bytes,
                                    &(struct rank_lanes){lanes, rank}));
    TRACE_TRY(add_messages(lanes, rank));
    TRACE_TRY(add_requests(lanes, rank));
    return add_collectives(lanes, rank);
}
