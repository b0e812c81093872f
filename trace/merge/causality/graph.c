/* Makes an endpoint for each own rank's messages and collectives, and their nodes if wanted. */
#include "trace/merge/causality/open_endpoints.h"

/* In the map of open requests, a value below these is the number of an open endpoint. */
#define OPEN_SEND (UINT64_C(1) << 62) /* plus its index in `sends` */
#define OPEN_OTHER (UINT64_C(1) << 63)

/* A frame's mark is the ordinal of its ENTER, or this plus the number of its open collective. */
#define MARK_COLLECTIVE (UINT64_C(1) << 63)

struct open_send {
    uint64_t item; /* or, in one that is unused, the next such index plus one */
    uint32_t local_comm, peer;
};

struct graph_builder {
    struct causality_pass *pass;
    struct recorded_rank *rank;
    struct rank_graph *graph;
    struct rank_walker walk;
    struct open_endpoints open;
    uint64_t *comm_resumed; /* by communicator: `resumed` as it was at its last collective */
    struct map requests;
    ARRAY(struct open_send) sends;
    uint64_t unused_send; /* an index plus one, or zero */
    uint64_t resumed;     /* when the last gap ended */
    uint32_t pauses;
    bool after_loss;
    uint64_t unseen_receives;    /* that are open or abandoned */
    struct item_place last_call; /* its LEAVE */
};

static struct item_place place_of_item(const struct graph_builder *builder)
{
    return (struct item_place){builder->walk.thread_index, builder->walk.walker->ordinal};
}

/* While the rank is walked, `first_bits` holds after each thread how many bits that needs. */
static uint64_t name_item(struct graph_builder *builder)
{
    struct item_place place = place_of_item(builder);
    builder->graph->first_bits[place.thread_index + 1] = place.ordinal + 1;
    return pass_name_item(builder->pass, builder->rank->number, place, builder->walk.walker->time);
}

static struct endpoint start_endpoint(const struct graph_builder *builder, uint64_t begin_item)
{
    const struct recorded_rank *rank = builder->rank;
    uint32_t comm = builder->walk.walker->handle;
    return (struct endpoint){.comm = rank->defs.comms.items[comm].key,
                             .begin = builder->walk.walker->time,
                             .begin_item = begin_item,
                             .end_item = ITEM_NONE,
                             .resumed = builder->resumed,
                             .rank = rank->number,
                             .domain = rank->domain,
                             .local_comm = comm,
                             .pauses = builder->pauses,
                             .thread_index = builder->walk.thread_index,
                             .flags = builder->after_loss ? ENDPOINT_AFTER_LOSS : 0};
}

/* `fields` are a communicator, a peer, a tag and a size. */
static void set_message(const struct graph_builder *builder, struct endpoint *endpoint,
                        const uint64_t *fields)
{
    const struct local_comm *comm = &builder->rank->defs.comms.items[builder->walk.walker->handle];
    endpoint->comm = comm->key;
    endpoint->peer = comm->peers ? group_rank_at(comm->peers, fields[1]) : builder->rank->number;
    endpoint->tag = fields[2];
    endpoint->bytes = fields[3];
}

static void pass_to_receiver(struct graph_builder *builder, enum rank_group group,
                             const struct endpoint *send)
{
    struct causality_pass *pass = builder->pass;
    store_add(&pass->store, team_owner(pass->team, pass->survey->ranks, send->peer),
              rank_group_key(group, send->peer), send->rank, send);
}

static struct open_send add_send(struct graph_builder *builder)
{
    struct endpoint send = start_endpoint(builder, name_item(builder));
    send.end = builder->pass->orders_threads ? builder->walk.walker->frame->left : 0;
    set_message(builder, &send, builder->walk.walker->record->fields);
    pass_to_receiver(builder, GROUP_SENDS, &send);
    return (struct open_send){send.begin_item, send.local_comm, send.peer};
}

static trace_status post_send(struct graph_builder *builder)
{
    if (!builder->unused_send) {
        TRACE_TRY(array_push(&builder->sends, (struct open_send){0}));
        builder->unused_send = builder->sends.count;
    }
    uint64_t index = builder->unused_send - 1;
    builder->unused_send = builder->sends.items[index].item;
    builder->sends.items[index] = add_send(builder);
    return map_put(&builder->requests, builder->walk.walker->request, OPEN_SEND + index);
}

static void close_send(struct graph_builder *builder, uint64_t index, bool is_cancelled)
{
    struct open_send *send = &builder->sends.items[index];
    if (is_cancelled)
        pass_to_receiver(builder, GROUP_CANCELLED_SENDS,
                         &(struct endpoint){.begin_item = send->item,
                                            .rank = builder->rank->number,
                                            .peer = send->peer});
    send->item = builder->unused_send;
    builder->unused_send = index + 1;
}

static struct endpoint start_receive(struct graph_builder *builder, uint64_t begin_item)
{
    const struct walker *walker = builder->walk.walker;
    struct endpoint receive = start_endpoint(builder, begin_item);
    receive.peer = walker->record->fields[1];
    receive.tag = walker->record->fields[2];
    receive.request = walker->request;
    receive.posted = walker->frame->left;
    if (walker->record->kind == JOURNAL_RECV) {
        receive.begin = clock_to_ns(&builder->rank->clock, walker->frame->enter_tick);
        receive.enter_ordinal = walker->frame->mark;
        receive.flags |= ENDPOINT_BLOCKING;
    }
    builder->unseen_receives++;
    return receive;
}

static trace_status post_request(struct graph_builder *builder, struct endpoint endpoint)
{
    uint64_t number;
    TRACE_TRY(open_endpoints_add(&builder->open, &endpoint, &number));
    return map_put(&builder->requests, builder->walk.walker->request, number);
}

static trace_status add_ended(struct graph_builder *builder, const struct endpoint *endpoint)
{
    uint64_t number;
    return open_endpoints_add(&builder->open, endpoint, &number);
}

static void end_endpoint(struct graph_builder *builder, struct endpoint *endpoint, uint32_t flags)
{
    endpoint->end = builder->walk.walker->time;
    endpoint->end_item = name_item(builder);
    endpoint->flags |= flags;
}

/* Drops what no step will ask of a complete receive, as that would double its size in the store. */
static void trim_receive(const struct graph_builder *builder, struct endpoint *receive)
{
    const struct causality_pass *pass = builder->pass;
    receive->request = 0;
    if (pass->orders_threads)
        return;
    receive->posted = 0;
    /* Only pass_precedes_gaps() reads it, and an earlier gap would have been found by now. */
    bool follows_gap = receive->begin > earlier(builder->walk.first_gap, pass->survey->last_time);
    receive->begin = follows_gap ? CLOCK_LATEST_NS : earlier(receive->begin, 1);
}

/* `fields` are a JOURNAL_RECV's. */
static void complete_receive(struct graph_builder *builder, struct endpoint *receive,
                             const uint64_t *fields)
{
    end_endpoint(builder, receive, ENDPOINT_COMPLETE | (fields[4] ? ENDPOINT_UNSIZED : 0));
    set_message(builder, receive, fields);
    trim_receive(builder, receive);
    builder->unseen_receives--;
}

static trace_status add_blocking_receive(struct graph_builder *builder)
{
    struct endpoint receive = start_receive(builder, ITEM_NONE);
    complete_receive(builder, &receive, builder->walk.walker->record->fields);
    receive.begin_item = receive.end_item;
    return add_ended(builder, &receive);
}

/* A receive whose start was lost is left out, but still takes its message out of the matching. */
static trace_status add_lost_receive(struct graph_builder *builder)
{
    struct endpoint receive = start_receive(builder, ITEM_NONE);
    receive.flags |= ENDPOINT_UNMATCHED;
    complete_receive(builder, &receive, builder->walk.walker->record->fields + 1);
    return add_ended(builder, &receive);
}

static struct endpoint start_collective(struct graph_builder *builder)
{
    const uint64_t *fields = builder->walk.walker->record->fields;
    const struct local_comm *comm = &builder->rank->defs.comms.items[builder->walk.walker->handle];
    uint64_t *resumed = &builder->comm_resumed[builder->walk.walker->handle];
    struct endpoint part = start_endpoint(builder, name_item(builder));
    part.operation = fields[0];
    part.root = fields[2];
    part.index_in_group = comm->own;
    part.flags = ENDPOINT_COLLECTIVE | collective_part_flags(comm, fields);
    /* Only the first collective after a gap is marked. */
    part.resumed = *resumed == builder->resumed ? 0 : builder->resumed;
    *resumed = builder->resumed;
    return part;
}

static trace_status begin_blocking_collective(struct graph_builder *builder)
{
    struct endpoint part = start_collective(builder);
    uint64_t number = 0;
    TRACE_TRY(open_endpoints_add(&builder->open, &part, &number));
    builder->walk.walker->frame->mark = MARK_COLLECTIVE + number;
    return TRACE_OK;
}

static trace_status complete_request(struct graph_builder *builder, unsigned kind)
{
    const uint64_t *fields = builder->walk.walker->record->fields;
    uint64_t open = map_take(&builder->requests, builder->walk.walker->request);
    if (open >= OPEN_SEND && open < OPEN_OTHER)
        close_send(builder, open - OPEN_SEND, kind == JOURNAL_CANCELLED);
    struct endpoint *endpoint =
        open < OPEN_SEND ? open_endpoints_close(&builder->open, open) : NULL;
    bool is_receive = endpoint && !(endpoint->flags & ENDPOINT_COLLECTIVE);
    if (kind == JOURNAL_IRECV_DONE && is_receive) {
        complete_receive(builder, endpoint, fields + 1);
    } else if (kind == JOURNAL_IRECV_DONE) {
        return add_lost_receive(builder);
    } else if (kind == JOURNAL_ABANDONED && is_receive) {
        end_endpoint(builder, endpoint, ENDPOINT_ABANDONED);
        endpoint->abandoned = fields[1];
    } else if (kind == JOURNAL_CANCELLED && is_receive) {
        endpoint->flags |= ENDPOINT_CANCELLED;
        builder->unseen_receives--;
    } else if (kind == JOURNAL_ICOLLECTIVE_DONE && endpoint && !is_receive) {
        end_endpoint(builder, endpoint, ENDPOINT_COMPLETE);
    } else if (open == MAP_ABSENT || kind == JOURNAL_ICOLLECTIVE_DONE) {
        return add_ended(builder, &(struct endpoint){.begin_item = ITEM_NONE,
                                                     .end_item = name_item(builder),
                                                     .rank = builder->rank->number,
                                                     .flags = ENDPOINT_STRAY});
    }
    return TRACE_OK;
}

static trace_status note_awaited(struct graph_builder *builder)
{
    const uint64_t *requests;
    size_t count = walker_awaited(builder->walk.walker, &requests);
    for (size_t i = 0; i < count; i++) {
        uint64_t open = map_get(&builder->requests, requests[i]);
        struct awaited_request wait = {requests[i], JOURNAL_ISEND, 0, 0, 0};
        if (open < OPEN_SEND) {
            const struct endpoint *endpoint = open_endpoints_at(&builder->open, open);
            wait = (struct awaited_request){
                requests[i],
                endpoint->flags & ENDPOINT_COLLECTIVE ? JOURNAL_ICOLLECTIVE : JOURNAL_IRECV,
                endpoint->local_comm, endpoint->peer, endpoint->tag};
        } else if (open < OPEN_OTHER) {
            wait.comm = builder->sends.items[open - OPEN_SEND].local_comm;
        }
        if (open < OPEN_OTHER)
            TRACE_TRY(array_push(&builder->graph->awaited, wait));
    }
    return TRACE_OK;
}

static trace_status take_item(struct graph_builder *builder, unsigned kind)
{
    struct walker *walker = builder->walk.walker;
    switch (kind) {
    case JOURNAL_ENTER:
        walker->frame->mark = walker->ordinal;
        return TRACE_OK;
    case JOURNAL_SEND:
        add_send(builder);
        return TRACE_OK;
    case JOURNAL_ISEND:
        return post_send(builder);
    case JOURNAL_IRECV:
        return post_request(builder, start_receive(builder, name_item(builder)));
    case JOURNAL_RECV:
        return add_blocking_receive(builder);
    case JOURNAL_COLLECTIVE:
        return begin_blocking_collective(builder);
    case JOURNAL_ICOLLECTIVE:
        return post_request(builder, start_collective(builder));
    case JOURNAL_RMA_PUT:
    case JOURNAL_RMA_GET:
    case JOURNAL_RMA_ATOMIC:
    case JOURNAL_IO_BEGIN:
        return walker->record->posts ? map_put(&builder->requests, walker->request, OPEN_OTHER)
                                     : TRACE_OK;
    case JOURNAL_ISEND_DONE:
    case JOURNAL_IRECV_DONE:
    case JOURNAL_ICOLLECTIVE_DONE:
    case JOURNAL_CANCELLED:
    case JOURNAL_ABANDONED:
    case JOURNAL_RMA_DONE:
    case JOURNAL_IO_DONE:
        return complete_request(builder, kind);
    case WALKER_LEAVE:
        if (builder->unseen_receives && walker->frame->kind == JOURNAL_ENTER) {
            builder->last_call = place_of_item(builder);
            builder->graph->last_call_time = walker->time;
        }
        if (walker->frame->kind == JOURNAL_ENTER && walker->frame->mark >= MARK_COLLECTIVE &&
            walker->frame->ending == ENDING_RETURNED)
            end_endpoint(
                builder,
                open_endpoints_close(&builder->open, walker->frame->mark - MARK_COLLECTIVE),
                ENDPOINT_COMPLETE);
        return walker->frame->ending == ENDING_UNFINISHED ? note_awaited(builder) : TRACE_OK;
    case WALKER_STRETCH:
        builder->pauses += walker->stretch->sums.pauses / 2;
        return TRACE_OK;
    case JOURNAL_RESUME:
    case WALKER_GAP:
        builder->resumed = walker->time;
        builder->after_loss = kind == WALKER_GAP;
        builder->pauses += kind == JOURNAL_RESUME;
        return TRACE_OK;
    default:
        return TRACE_OK;
    }
}

static trace_status take_items(struct graph_builder *builder)
{
    struct rank_walker *walk = &builder->walk;
    TRACE_TRY(rank_walker_start(walk, builder->rank, builder->pass->survey->last_time));
    TRACE_TRY(allocate_items(builder->comm_resumed, builder->rank->defs.comms.count));
    TRACE_TRY(allocate_items(builder->graph->first_bits, builder->rank->threads.count));
    for (unsigned kind; (kind = rank_walker_next(walk));)
        TRACE_TRY(take_item(builder, kind));
    return TRACE_OK;
}

static void finish_graph(struct graph_builder *builder)
{
    struct causality_pass *pass = builder->pass;
    struct rank_graph *graph = builder->graph;
    struct paged_array *unmatched = &pass->result->unmatched;
    size_t threads = builder->rank->threads.count;
    graph->first_gap = builder->walk.first_gap;
    graph->end_held = pass->held.count;
    graph->first_bits[0] = unmatched->count * WORD_BITS;
    for (size_t i = 0; i < threads; i++)
        graph->first_bits[i + 1] += graph->first_bits[i];
    unmatched->count = (graph->first_bits[threads] + WORD_BITS - 1) / WORD_BITS;
    graph->has_unseen_receives = builder->unseen_receives > 0;
    if (graph->has_unseen_receives)
        graph->last_call =
            pass_name_item(pass, builder->rank->number, builder->last_call, graph->last_call_time);
    if (pass->has_nodes)
        nodes_add_sentinel(&pass->result->nodes);
}

static trace_status build_rank(struct recorded_rank *rank, void *context)
{
    struct causality_pass *pass = context;
    struct graph_builder builder = {
        .pass = pass, .rank = rank, .graph = pass_graph_of(pass, rank->number), .open.pass = pass};
    builder.graph->first_node = pass->result->nodes.count;
    builder.graph->first_held = pass->held.count;
    trace_status status = take_items(&builder);
    trace_status walking = rank_walker_finish(&builder.walk);
    trace_status storing = open_endpoints_finish(&builder.open);
    map_free(&rank->channel_threads);
    free(builder.comm_resumed);
    map_free(&builder.requests);
    array_free(&builder.sends);
    TRACE_TRY(status);
    TRACE_TRY(walking);
    TRACE_TRY(storing);
    finish_graph(&builder);
    return store_flush(&pass->store);
}

trace_status event_graph_build(struct causality_pass *pass)
{
    struct causality *result = pass->result;
    if (pass->has_nodes)
        nodes_add_sentinel(&result->nodes);
    trace_status status = allocate_items(result->ranks, pass->survey->own.count);
    if (status == TRACE_OK) {
        result->rank_count = pass->survey->own.count;
        /* The paged arrays and the store are for one thread. */
        status = survey_for_each_rank(pass->survey, 1, "matching messages", build_rank, pass);
    }
    return store_deliver(&pass->store, status);
}
