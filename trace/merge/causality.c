#include "trace/merge/causality.h"

/* For a store. A process with many ranks works on a few pages of each rank at once. */
enum { LEAST_MEMORY = 1 << 20, MEMORY_PER_RANK = 8 << 10, MOST_MEMORY = 128 << 20 };

struct reply {
    uint64_t address, link; /* without a link, it is the verdict "unmatched" */
};

trace_status causality_file(struct causality *pass, uint64_t key, const struct endpoint *endpoint)
{
    uint64_t index = pass->arrivals.count, number = map_get(&pass->list_numbers, key);
    struct endpoint *filed = store_append(&pass->arrivals);
    *filed = *endpoint;
    filed->next = NODE_NONE;
    if (number == MAP_ABSENT) {
        TRACE_TRY(array_push(&pass->lists, (struct endpoint_list){index, index}));
        return map_put(&pass->list_numbers, key, pass->lists.count - 1);
    }
    struct endpoint_list *list = &pass->lists.items[number];
    ((struct endpoint *)store_change(&pass->arrivals, list->tail))->next = index;
    list->tail = index;
    return pass->arrivals.status;
}

trace_status causality_order(struct causality *pass, const struct endpoint *cause,
                             const struct endpoint *effect)
{
    /* At the same nanosecond a reader may see the receive first, and ViTE then aborts. */
    bool is_message = !(cause->flags & ENDPOINT_COLLECTIVE) && cause->rank != effect->rank;
    uint64_t earliest = cause->begin + is_message;
    if (earliest > effect->end)
        *(struct raise *)store_append(&pass->raises) = (struct raise){effect->end_node, earliest};
    return pass->estimates_drift ? drift_observe(pass, cause, effect) : TRACE_OK;
}

void causality_reject(struct causality *pass, uint64_t address)
{
    if (address == NODE_NONE)
        return;
    ((struct node *)store_change(&pass->run->nodes, node_index(address)))->unmatched = true;
    pass->run->has_verdicts = true;
}

static trace_status check_stores(const struct causality *pass)
{
    TRACE_TRY(pass->own.status);
    TRACE_TRY(pass->arrivals.status);
    TRACE_TRY(pass->raises.status);
    return pass->run->nodes.status;
}

static trace_status take_reply(void *context, const void *item)
{
    struct causality *pass = context;
    const struct reply *reply = item;
    if (reply->link == NODE_NONE)
        causality_reject(pass, reply->address);
    else
        ((struct node *)store_change(&pass->run->nodes, node_index(reply->address)))->link =
            reply->link;
    return TRACE_OK;
}

static void reply(struct batch_stream *stream, uint64_t address, uint64_t link)
{
    if (address != NODE_NONE)
        batch_stream_send(stream, node_member(address), &(struct reply){address, link});
}

/* Tells the senders the verdicts and, if anything has to move, what their nodes are linked to. */
static trace_status send_replies(struct causality *pass, bool with_links)
{
    struct batch_stream stream =
        batch_stream_start(pass->team, sizeof(struct reply), take_reply, pass);
    for (uint64_t i = 0; i < pass->arrivals.count; i++) {
        const struct endpoint *endpoint = store_read(&pass->arrivals, i);
        if (endpoint->flags & ENDPOINT_UNMATCHED) {
            reply(&stream, endpoint->begin_node, NODE_NONE);
            reply(&stream, endpoint->end_node, NODE_NONE);
        } else if (with_links && endpoint->link != NODE_NONE && pass->arrivals.status == TRACE_OK) {
            reply(&stream, endpoint->begin_node, endpoint->link);
        }
    }
    return batch_stream_finish(&stream, check_stores(pass));
}

static trace_status queue_raise(void *context, const void *item)
{
    struct causality *pass = context;
    const struct raise *raise = item;
    const struct node *node = store_read(&pass->run->nodes, node_index(raise->address));
    if (node->time < raise->time)
        *(struct raise *)store_append(&pass->raises) = *raise;
    return check_stores(pass);
}

/* The writer cannot tell events of the same time apart, so their nodes move together. */
static void raise_nodes(struct causality *pass, struct batch_stream *stream, struct raise raise)
{
    struct store *nodes = &pass->run->nodes;
    uint64_t index = node_index(raise.address);
    struct node node = *(const struct node *)store_read(nodes, index);
    while (node.time < raise.time && index > 0 &&
           ((const struct node *)store_read(nodes, index - 1))->original == node.original)
        index--;
    for (; index < nodes->count; index++) {
        node = *(const struct node *)store_read(nodes, index);
        if (node.time >= raise.time || nodes->status != TRACE_OK)
            return;
        ((struct node *)store_change(nodes, index))->time = raise.time;
        if (node.link != NODE_NONE)
            batch_stream_send(stream, node_member(node.link),
                              &(struct raise){node.link, raise.time});
    }
}

static struct raise raise_at(struct causality *pass, uint64_t index)
{
    return *(const struct raise *)store_read(&pass->raises, index);
}

/* Late raises go first, so that an earlier one stops where they begin. */
static trace_status propagate(struct causality *pass)
{
    struct batch_stream stream =
        batch_stream_start(pass->team, sizeof(struct raise), queue_raise, pass);
    uint64_t done = pass->raises.count;
    for (uint64_t i = done; i-- > 0;) {
        struct raise raise = raise_at(pass, i);
        batch_stream_send(&stream, node_member(raise.address), &raise);
    }
    for (;;) {
        TRACE_TRY(batch_stream_finish(&stream, check_stores(pass)));
        uint64_t waiting = pass->raises.count - done;
        team_reduce(pass->team, &waiting, 1, TEAM_MAX);
        if (waiting == 0)
            return TRACE_OK;
        while (done < pass->raises.count && stream.status == TRACE_OK)
            raise_nodes(pass, &stream, raise_at(pass, done++));
    }
}

static trace_status share_holes(struct causality *pass)
{
    struct run *run = pass->run;
    size_t words = run->ranks / 64 + 1;
    pass->holed = calloc(words, sizeof *pass->holed);
    TRACE_TRY(team_agree(pass->team, pass->holed ? check_stores(pass) : trace_no_memory()));
    run_total(run);
    for (size_t i = 0; i < run->own.count && pass->holed; i++) {
        const struct rank *rank = &run->own.items[i];
        bool holed = rank_has_holes(rank) || rank->end == RANK_STOPPED || rank->end == RANK_RUNNING;
        pass->holed[rank->number / 64] |= (uint64_t)holed << rank->number % 64;
    }
    team_reduce(pass->team, pass->holed, words, TEAM_SUM);
    return TRACE_OK;
}

static bool drift_is_unknown(const struct clocks *clocks)
{
    for (size_t i = 1; i < clocks->domains.count; i++)
        if (!clocks->domains.items[i].drift_is_known)
            return true;
    return false;
}

/* Stops early, with `again` set, if it has changed the clocks. */
static trace_status run_steps(struct causality *pass, bool first_time, bool *again)
{
    struct run *run = pass->run;
    *again = false;
    TRACE_TRY(skeleton_build(pass));
    TRACE_TRY(share_holes(pass));
    /* Near holes a match may be wrong, and would suggest a drift that is not there. */
    pass->estimates_drift = first_time && drift_is_unknown(&run->clocks) && !run->totals.with_holes;
    TRACE_TRY(team_agree(pass->team, messages_match(pass)));
    TRACE_TRY(collectives_match(pass));
    if (pass->estimates_drift)
        TRACE_TRY(drift_correct(pass, again));
    if (*again) {
        run_total(run);
        return TRACE_OK;
    }
    uint64_t counts[] = {pass->raises.count, pass->left_out};
    team_reduce(pass->team, counts, COUNT_OF(counts), TEAM_SUM);
    run->has_shifts = counts[0] > 0;
    run->left_out = counts[1];
    if (run->has_shifts || !run_is_complete(run) || run->totals.with_holes)
        TRACE_TRY(send_replies(pass, run->has_shifts));
    return run->has_shifts ? propagate(pass) : team_agree(pass->team, check_stores(pass));
}

trace_status run_restore_causality(struct run *run, const char *scratch_folder)
{
    size_t memory = LEAST_MEMORY + run->own.count * MEMORY_PER_RANK;
    memory = memory < MOST_MEMORY ? memory : MOST_MEMORY;
    trace_status status = TRACE_OK;
    for (bool again = true, first_time = true; again && status == TRACE_OK; first_time = false) {
        struct causality pass = {.run = run, .team = run->driver.team};
        store_free(&run->nodes);
        run->has_verdicts = false;
        store_start(&run->nodes, sizeof(struct node), memory, scratch_folder);
        store_start(&pass.own, sizeof(struct endpoint), LEAST_MEMORY, scratch_folder);
        store_start(&pass.arrivals, sizeof(struct endpoint), 2 * memory, scratch_folder);
        store_start(&pass.raises, sizeof(struct raise), LEAST_MEMORY / 4, scratch_folder);
        status = run_steps(&pass, first_time, &again);
        store_free(&pass.own);
        store_free(&pass.arrivals);
        store_free(&pass.raises);
        array_free(&pass.lists);
        map_free(&pass.list_numbers);
        map_free(&pass.drift_bounds);
        free(pass.holed);
    }
    return status;
}
