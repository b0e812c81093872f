/*
 * Every message with both its ends, by sender and in the order of posting. In a team the receivers'
 * members first tell the senders' what they know. Then the members take turns to hand their
 * messages to member 0 in batches, so that none holds more than its own.
 */
#include "viewer/report/sections/section.h"

enum { BATCH_MESSAGES = 1 << 14 };

static const struct table table = {
    "messages", "From",
    TABLE_COLUMNS({"from", "", COLUMN_ID}, {"to", "to", COLUMN_ID}, {"tag", "tag", COLUMN_ID},
                  {"communicator", NULL, COLUMN_TEXT}, {"bytes", "bytes", COLUMN_BYTES},
                  {"sent", "sent", COLUMN_MOMENT}, {"received", "received", COLUMN_MOMENT},
                  {"wait_seconds", "waiting", COLUMN_SECONDS}, {"send_function", "by", COLUMN_TEXT},
                  {"send_file", NULL, COLUMN_TEXT}, {"send_line", "line", COLUMN_ID},
                  {"receive_function", "in", COLUMN_TEXT}, {"receive_file", NULL, COLUMN_TEXT},
                  {"receive_line", "line", COLUMN_ID})};

/* The receiving end of a message, for the member that owns its sender. */
struct receipt {
    uint32_t sender, end, location, site;
    uint64_t received, waiting;
};

typedef ARRAY(struct receipt) receipts;

struct listing {
    const struct report *report;
    struct printer *printer;
    receipts inbox;
    size_t next_receipt;
    uint32_t rank, end; /* the next to list */
};

static int by_sender(const void *a, const void *b)
{
    const struct receipt *first = a, *second = b;
    if (first->sender != second->sender)
        return first->sender < second->sender ? -1 : 1;
    return COMPARE(first->end, second->end);
}

static trace_status write_receipts(const struct model *model, receipts *outbox)
{
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        const struct traffic *traffic = &model_rank(model, rank)->messages;
        for (uint32_t i = 0; i < traffic->ends.count; i++) {
            const struct message_end *end = &traffic->ends.items[i];
            const struct channel *channel = &traffic->channels.items[end->channel];
            if (channel->sends || end->partner == NONE || model_owns(model, channel->peer))
                continue;
            struct message message;
            model_message(model, rank, i, &message);
            TRACE_TRY(array_push(
                outbox, (struct receipt){channel->peer, end->partner, message.receive_location,
                                         message.receive_site, message.received, message.waiting}));
        }
    }
    array_sort(outbox, by_sender);
    return TRACE_OK;
}

static trace_status take_receipts(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    receipts *inbox = context;
    for (size_t i = 0; i < size / sizeof(struct receipt); i++)
        TRACE_TRY(array_push(inbox, ((const struct receipt *)data)[i]));
    return TRACE_OK;
}

static trace_status exchange_receipts(const struct report *report, receipts *inbox)
{
    receipts outbox = {0};
    ARRAY(struct team_parcel) parcels = {0};
    trace_status status = write_receipts(&report->model, &outbox);
    for (size_t i = 0; i < outbox.count && status == TRACE_OK; i++) {
        uint32_t member =
            team_owner(report->team, report->model.defs.ranks.count, outbox.items[i].sender);
        if (parcels.count && parcels.items[parcels.count - 1].member == member)
            parcels.items[parcels.count - 1].size += sizeof(struct receipt);
        else
            status = array_push(
                &parcels, (struct team_parcel){member, &outbox.items[i], sizeof(struct receipt)});
    }
    status = team_agree(report->team, status);
    if (status == TRACE_OK)
        status = team_exchange(report->team, parcels.items, parcels.count, take_receipts, inbox);
    array_sort(inbox, by_sender);
    array_free(&parcels);
    array_free(&outbox);
    return status;
}

static void add_receipt(struct listing *listing, struct message *message)
{
    struct receipt wanted = {.sender = listing->rank, .end = listing->end};
    for (; listing->next_receipt < listing->inbox.count; listing->next_receipt++) {
        const struct receipt *receipt = &listing->inbox.items[listing->next_receipt];
        int order = by_sender(receipt, &wanted);
        if (order == 0) {
            message->receive_location = receipt->location;
            message->receive_site = receipt->site;
            message->received = receipt->received;
            message->waiting = receipt->waiting;
        }
        if (order >= 0)
            return;
    }
}

static size_t fill_batch(struct listing *listing, struct message *batch)
{
    const struct model *model = &listing->report->model;
    size_t count = 0;
    for (; listing->rank < model->end_rank; listing->rank++, listing->end = 0)
        for (; listing->end < model_rank(model, listing->rank)->messages.ends.count;
             listing->end++) {
            if (count == BATCH_MESSAGES)
                return count;
            if (model_message(model, listing->rank, listing->end, &batch[count]))
                add_receipt(listing, &batch[count++]);
        }
    return count;
}

static trace_status print_batch(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    const struct listing *listing = context;
    const struct report *report = listing->report;
    for (size_t i = 0; i < size / sizeof(struct message); i++) {
        const struct message *message = (const struct message *)data + i;
        struct place send = place_of_site(&report->model, message->send_site);
        struct place receive = place_of_site(&report->model, message->receive_site);
        bool received = message->receive_location != NONE;
        printer_row(listing->printer, value_id(message->from), value_id(message->to),
                    value_id(message->tag), value_communicator(report, message->comm),
                    value_integer(message->bytes), value_moment(report, message->sent),
                    value_if(received, value_moment(report, message->received)),
                    value_if(received, value_ticks(report, message->waiting)), SITE_VALUES(send),
                    SITE_VALUES(receive));
    }
    return listing->printer->status;
}

static trace_status list_in_turn(struct listing *listing)
{
    const struct team *team = listing->report->team;
    struct message *batch = calloc(BATCH_MESSAGES, sizeof *batch);
    trace_status status = team_agree(team, batch ? TRACE_OK : trace_no_memory());
    for (uint32_t turn = 0; turn < team->size && batch && status == TRACE_OK;) {
        uint64_t count = turn == team->member ? fill_batch(listing, batch) : 0;
        struct team_parcel parcel = {0, batch, count * sizeof *batch};
        status = team_exchange(team, &parcel, count > 0, print_batch, listing);
        team_reduce(team, &count, 1, TEAM_MAX);
        turn += count < BATCH_MESSAGES;
    }
    free(batch);
    return status;
}

static void print(const struct report *report, struct printer *printer)
{
    struct listing listing = {report, printer, .rank = report->model.first_rank};
    if (report->team->member == 0)
        printer_begin(printer, &table);
    trace_status status = exchange_receipts(report, &listing.inbox);
    printer_check(printer, status == TRACE_OK ? list_in_turn(&listing) : status);
    if (report->team->member == 0)
        printer_end(printer);
    array_free(&listing.inbox);
}

const struct section section_messages = {"messages",         "every message, with both its ends",
                                         ANALYSE_WAITS,      .on_request = true,
                                         .collective = true, .print = print};
