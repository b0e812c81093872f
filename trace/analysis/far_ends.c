/*
 * Gives each end of a message a copy of what its partner knows, if the model is in scratch files
 * and ranks have many peers. Whoever then lists a rank's messages touches no other rank.
 */
#include "trace/analysis/transposition.h"
#include "trace/model/message.h"

struct far_item {
    union far_end facts;
    uint32_t rank, end; /* that it is for */
};

static trace_status send_ends(void *context, uint32_t rank, unsigned worker)
{
    const struct transposition *transposition = context;
    const struct model *model = transposition->study->model;
    const struct traffic *traffic = &model_rank(model, rank)->messages;
    for (uint32_t i = 0; i < traffic->ends.count; i++) {
        const struct message_end *end = &traffic->ends.items[i];
        if (end->partner == NONE)
            continue;
        const struct channel *channel = &traffic->channels.items[end->channel];
        struct far_item item = {.rank = channel->peer, .end = end->partner};
        if (channel->sends)
            item.facts.dispatch = message_dispatch(model, rank, i);
        else
            item.facts.receipt = message_receipt(model, rank, i);
        TRACE_TRY(transposition_send(transposition, worker, item.rank, &item));
    }
    return TRACE_OK;
}

static trace_status make_room(void *context, uint32_t number, unsigned worker)
{
    (void)worker;
    const struct transposition *transposition = context;
    struct rank *rank = model_rank(transposition->study->model, number);
    return allocate_items(rank->far_ends, rank->messages.ends.count);
}

static trace_status take_end(void *context, const void *data)
{
    const struct transposition *transposition = context;
    const struct far_item *item = data;
    model_rank(transposition->study->model, item->rank)->far_ends[item->end] = item->facts;
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    struct transposition transposition;
    if (!transposition_plan(&transposition, study, transposition_measure(study, false)))
        return TRACE_OK;
    return transposition_run(
        &transposition, (struct transposed_work){&transposition, send_ends, make_room, take_end,
                                                 .item_size = sizeof(struct far_item)});
}

const struct analysis far_ends_analysis = {ANALYSE_MESSAGES, ANALYSE_WAITS, run, NULL};
