#include "viewer/view/mail.h"

#include "trace/model/message.h"
#include "trace/model/operation.h"

bool mail_letter(const struct lanes *lanes, uint32_t rank, uint32_t end, struct letter *letter)
{
    struct message message;
    model_message(lanes->model, rank, end, &message);
    if (message.send_site == NONE)
        return false;
    *letter = (struct letter){.sent = lanes_time(lanes, message.sent),
                              .size = message.bytes,
                              .from = lanes_swap(lanes, message.send_location),
                              .to = lanes_first(lanes, message.to),
                              .comm = lanes->glossary.comms.number_of[message.comm],
                              .tag = message.tag,
                              .sender = lanes_function(lanes, message.send_site) + 1};
    if (message.receive_site != NONE) {
        letter->flight = later(message.received, message.sent) - message.sent + 1;
        letter->wait = message.receiver_waiting + message.sender_waiting;
        letter->to = lanes_swap(lanes, message.receive_location);
        letter->receiver = lanes_function(lanes, message.receive_site) + 1;
    }
    return true;
}

static int compare_times(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Most programs complete their messages in the order of posting. */
static void sort_by_time(void *items, size_t count, size_t size)
{
    for (size_t i = 1; i < count; i++) {
        if (compare_times((char *)items + (i - 1) * size, (char *)items + i * size) > 0) {
            qsort(items, count, size, compare_times);
            return;
        }
    }
}

static trace_status add_messages(const struct lanes *lanes, uint32_t number)
{
    const struct rank *rank = model_rank(lanes->model, number);
    struct mailbox *box = &lanes->mailboxes[number];
    for (uint32_t i = 0; i < rank->messages.ends.count; i++) {
        const struct message_end *end = &rank->messages.ends.items[i];
        struct letter letter;
        if (rank->messages.channels.items[end->channel].sends) {
            if (mail_letter(lanes, number, i, &letter))
                TRACE_TRY(array_push(&box->sent, letter));
        } else if (end->done != NONE) {
            uint64_t time = lanes_time(lanes, rank->calls.items[end->done].leave);
            TRACE_TRY(array_push(&box->received, (struct arrival){time, i}));
        }
    }
    sort_by_time(box->sent.items, box->sent.count, sizeof *box->sent.items);
    sort_by_time(box->received.items, box->received.count, sizeof *box->received.items);
    return TRACE_OK;
}

static trace_status add_meetings(const struct lanes *lanes, uint32_t number)
{
    const struct definitions *defs = &lanes->model->defs;
    const struct rank *rank = model_rank(lanes->model, number);
    struct meeting_part *meetings = calloc(rank->calls.count + 1, sizeof *meetings);
    if (!(lanes->mailboxes[number].meetings = meetings))
        return trace_no_memory();
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        bool alone = defs->groups.items[defs->comms.items[collective->comm].group].is_self;
        if (collective->done != NONE && !alone)
            meetings[collective->done] = (struct meeting_part){i, collective_number(rank, i) + 1};
    }
    return TRACE_OK;
}

struct byte_count {
    const struct lanes *lanes;
    uint32_t rank;
};

static inline trace_status add_bytes(void *context, const struct rank *rank,
                                     struct operation operation)
{
    const struct byte_count *count = context;
    const struct lanes *lanes = count->lanes;
    uint32_t location = call_location(lanes->model, count->rank, operation.call);
    struct stretch *calls = lanes->items[lanes_swap(lanes, location)].tracks[TRACK_MPI].items;
    calls[operation.call - calls[0].source].bytes += operation_bytes(rank, operation);
    return TRACE_OK;
}

trace_status mail_sort(const struct lanes *lanes, uint32_t rank)
{
    TRACE_TRY(rank_visit_operations(model_rank(lanes->model, rank), add_bytes,
                                    &(struct byte_count){lanes, rank}));
    TRACE_TRY(add_messages(lanes, rank));
    return add_meetings(lanes, rank);
}
