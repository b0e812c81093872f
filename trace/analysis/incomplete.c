/* Requests that never completed, and messages that nobody received. One that may have ended
 * while its rank was not recorded is neither. */
#include "trace/analysis/tally.h"
#include "trace/model/message.h"

/* `one` is mostly a single request or message. They come in order of time. */
static trace_status add_incomplete(struct tally *tally, unsigned worker, struct incomplete_row one)
{
    one.site = site_of_line(tally->study->model, one.site);
    uint32_t site = one.site == NONE ? LIMIT_SITES : one.site;
    struct incomplete_row *row =
        tally_row(tally, worker, tally_key(one.rank, site << 3 | one.kind));
    if (!row)
        return TRACE_NO_MEMORY;
    if (row->count == 0) {
        *row = one;
    } else {
        row->count += one.count;
        row->bytes = later(row->bytes, one.bytes) == UNKNOWN ? UNKNOWN : row->bytes + one.bytes;
        row->first_time =
            one.first_time == UNKNOWN ? UNKNOWN : earlier(row->first_time, one.first_time);
    }
    return TRACE_OK;
}

static trace_status find_requests(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    const struct rank *rank = model_rank(model, number);
    for (size_t i = 0; i < rank->pending.count; i++) {
        const struct pending *what = &rank->pending.items[i];
        if (what->is_request && what->time >= model->from && what->time < model->to &&
            model_recorded_from(model, number, what->time))
            TRACE_TRY(add_incomplete(tally, worker,
                                     (struct incomplete_row){number, what->site, what->kind,
                                                             what->peer, what->tag, what->comm,
                                                             what->time, 1, what->bytes}));
    }
    return TRACE_OK;
}

/* Of sends without records only the channel is known, unless their requests are still open. */
static trace_status add_totalled(struct tally *tally, unsigned worker, uint32_t number,
                                 struct unreceived_total sends)
{
    const struct rank *rank = model_rank(tally->study->model, number);
    struct incomplete_row row = {number,     NONE,      PENDING_SEND,
                                 sends.peer, sends.tag, .comm = sends.comm};
    for (size_t i = rank->pending.count; i-- > 0 && sends.count;) {
        const struct pending *open = &rank->pending.items[i];
        if (!open->is_totalled || open->kind != PENDING_SEND || open->peer != sends.peer ||
            open->comm != sends.comm || open->tag != sends.tag)
            continue;
        struct incomplete_row one = row;
        one.site = open->site;
        one.first_time = open->time;
        one.count = 1;
        one.bytes = open->bytes;
        TRACE_TRY(add_incomplete(tally, worker, one));
        sends.count--;
    }
    row.first_time = row.bytes = UNKNOWN;
    row.count = sends.count;
    return row.count ? add_incomplete(tally, worker, row) : TRACE_OK;
}

static trace_status find_messages(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    const struct traffic *traffic = &model_rank(model, number)->messages;
    for (size_t i = 0; i < traffic->ends.count; i++) {
        const struct message_end *end = &traffic->ends.items[i];
        struct message sent;
        if (end->partner == NONE && !end->partner_outside &&
            model_message(model, number, i, &sent) &&
            model_recorded_from(model, sent.to, sent.sent))
            TRACE_TRY(add_incomplete(tally, worker,
                                     (struct incomplete_row){number, sent.send_site, PENDING_SEND,
                                                             sent.to, sent.tag, sent.comm,
                                                             sent.sent, 1, sent.bytes}));
    }
    ARRAY_EACH (sends, model_rank(model, number)->unreceived)
        if (!model->windowed && model_recorded_from(model, sends->peer, 0))
            TRACE_TRY(add_totalled(tally, worker, number, *sends));
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    struct results *results = study->results;
    TRACE_TRY(tally_ranks(study, &results->never_completed, NULL, find_requests));
    if (!(results->analysed & ANALYSE_WAITS))
        return TRACE_OK;
    return tally_ranks(study, &results->never_received, NULL, find_messages);
}

static void release(struct results *results)
{
    array_free(&results->never_completed);
    array_free(&results->never_received);
}

const struct analysis incomplete_analysis = {ANALYSE_SUMMARY | ANALYSE_WAITS, 0, run, release};
