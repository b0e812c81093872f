#include "viewer/view/mail.h"

#include "trace/analysis/study.h"

/* How long a message's sender waited, if it was for this message's receive to be posted. */
static uint64_t sender_waiting(const struct model *model, uint32_t rank, uint32_t index,
                               const struct message *message)
{
    const struct rank *sender = model_rank(model, message->from);
    const struct rank *receiver = model_rank(model, message->to);
    const struct traffic *own = &model_rank(model, rank)->messages;
    const struct message_end *end = &own->ends.items[index];
    bool sends = own->channels.items[end->channel].sends;
    uint32_t done = sender->messages.ends.items[sends ? index : end->partner].done;
    if (done == NONE || sender->calls.items[done].pattern != PATTERN_LATE_RECEIVER)
        return 0;
    const struct call *call = &sender->calls.items[done];
    uint32_t post = receiver->messages.ends.items[sends ? end->partner : index].post;
    bool awaited =
        post != NONE && receiver->calls.items[post].enter == sender->waits.items[call->wait].until;
    return awaited ? call_waiting(sender, call) : 0;
}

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
        letter->wait = message.waiting + sender_waiting(lanes->model, rank, end, &message);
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

static trace_status add_meetings(const struct lanes *lanes, uint32_t number, struct map *counts)
{
    const struct definitions *defs = &lanes->model->defs;
    const struct rank *rank = model_rank(lanes->model, number);
    struct meeting_part *meetings = calloc(rank->calls.count + 1, sizeof *meetings);
    if (!(lanes->mailboxes[number].meetings = meetings))
        return trace_no_memory();
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        uint64_t before = map_get(counts, collective->comm);
        if (before == MAP_ABSENT)
            before = map_get(&rank->collectives_before, collective->comm);
        uint32_t instance = before == MAP_ABSENT ? 1 : before + 1;
        TRACE_TRY(map_put(counts, collective->comm, instance));
        bool alone = defs->groups.items[defs->comms.items[collective->comm].group].is_self;
        if (collective->done != NONE && !alone)
            meetings[collective->done] = (struct meeting_part){i, instance};
    }
    return TRACE_OK;
}

static void charge(const struct lanes *lanes, uint32_t rank, uint32_t call, uint64_t bytes)
{
    if (call == NONE)
        return;
    uint32_t location = call_location(lanes->model, rank, call);
    struct stretch *calls = lanes->items[lanes_swap(lanes, location)].tracks[TRACK_MPI].items;
    calls[call - calls[0].source].bytes += bytes;
}

/* As in the report, bytes belong to the call that starts their transfer. */
static void add_bytes(const struct lanes *lanes, uint32_t number)
{
    const struct rank *rank = model_rank(lanes->model, number);
    for (size_t i = 0; i < rank->messages.ends.count; i++) {
        const struct message_end *end = &rank->messages.ends.items[i];
        charge(lanes, number, end->post, end->bytes);
    }
    for (size_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        charge(lanes, number, collective->post, collective->sent);
    }
    for (size_t i = 0; i < rank->one_sided.count; i++) {
        const struct one_sided *access = &rank->one_sided.items[i];
        charge(lanes, number, access->call, access->sent + access->received);
    }
    for (size_t i = 0; i < rank->io.count; i++)
        charge(lanes, number, rank->io.items[i].call, rank->io.items[i].bytes);
}

trace_status mail_sort(const struct lanes *lanes, uint32_t rank)
{
    add_bytes(lanes, rank);
    TRACE_TRY(add_messages(lanes, rank));
    struct map counts = {0};
    trace_status status = add_meetings(lanes, rank, &counts);
    map_free(&counts);
    return status;
}
