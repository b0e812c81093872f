/* Makes each own rank's nodes, and an endpoint for each of its messages and collectives. */
#include "trace/base/order.h"
#include "trace/merge/causality/pass.h"
#include "trace/rules/collectives.h"

/* In the map of open requests, a value below these is the index of an endpoint. */
#define OPEN_SEND (UINT64_C(1) << 62) /* plus its index in `sends` */
#define OPEN_OTHER (UINT64_C(1) << 63)

struct open_send {
    uint64_t node; /* or, in one that is unused, the next such index plus one */
    uint32_t local_comm, peer;
};

struct graph_builder {
    struct causality_pass *pass;
    struct batch_stream *stream;
    struct recorded_rank *rank;
    struct rank_graph *graph;
    struct map collective_counts;
    uint64_t *comm_resumed; /* by communicator: `resumed` as it was at its last collective */
    struct map requests;
    ARRAY(struct open_send) sends;
    uint64_t unused_send; /* an index plus one, or zero */
    uint64_t resumed;     /* when the last gap ended */
    uint32_t pauses;
    bool after_loss;
    uint64_t unseen_receives;    /* that are open or abandoned */
    struct event_node last_call; /* its LEAVE */
    /* The current item. */
    struct walker *walker;
    size_t thread_index;
};

static struct event_node node_of_item(const struct graph_builder *builder, bool unmatched)
{
    const struct walker *walker = builder->walker;
    return (struct event_node){walker->time,    walker->time,          NODE_NONE,
                               walker->ordinal, builder->thread_index, unmatched};
}

static uint64_t append_node(struct graph_builder *builder, struct event_node node)
{
    struct paged_array *nodes = &builder->pass->result->nodes;
    *(struct event_node *)paged_append(nodes) = node;
    return node_address(builder->pass->team->member, nodes->count - 1);
}

static uint64_t add_node(struct graph_builder *builder, bool unmatched)
{
    builder->pass->result->has_unmatched |= unmatched;
    return append_node(builder, node_of_item(builder, unmatched));
}

static struct endpoint start_endpoint(const struct graph_builder *builder, uint64_t begin_node)
{
    const struct recorded_rank *rank = builder->rank;
    uint32_t comm = builder->walker->handle;
    return (struct endpoint){.comm = rank->defs.comms.items[comm].key,
                             .begin = builder->walker->time,
                             .begin_node = begin_node,
                             .end_node = NODE_NONE,
                             .link = NODE_NONE,
                             .resumed = builder->resumed,
                             .rank = rank->number,
                             .domain = rank->domain,
                             .local_comm = comm,
                             .pauses = builder->pauses,
                             .thread_index = builder->thread_index,
                             .flags = builder->after_loss ? ENDPOINT_AFTER_LOSS : 0};
}

static uint64_t keep_endpoint(struct graph_builder *builder, const struct endpoint *endpoint)
{
    struct paged_array *own = &builder->pass->own;
    *(struct endpoint *)paged_append(own) = *endpoint;
    return own->count - 1;
}

/* `fields` are a communicator, a peer, a tag and a size. */
static void set_message(const struct graph_builder *builder, struct endpoint *endpoint,
                        const uint64_t *fields)
{
    const struct local_comm *comm = &builder->rank->defs.comms.items[builder->walker->handle];
    endpoint->comm = comm->key;
    endpoint->peer = comm->peers ? group_rank_at(comm->peers, fields[1]) : builder->rank->number;
    endpoint->tag = fields[2];
    endpoint->bytes = fields[3];
}

static void pass_to_receiver(struct graph_builder *builder, const struct endpoint *send)
{
    batch_stream_send(builder->stream,
                      team_owner(builder->pass->team, builder->rank->defs.ranks, send->peer), send);
}

static struct open_send add_send(struct graph_builder *builder)
{
    struct endpoint send = start_endpoint(builder, add_node(builder, false));
    send.end = builder->walker->frame->left;
    set_message(builder, &send, builder->walker->record->fields);
    pass_to_receiver(builder, &send);
    return (struct open_send){send.begin_node, send.local_comm, send.peer};
}

static trace_status post_send(struct graph_builder *builder)
{
    if (!builder->unused_send) {
        TRACE_TRY(array_push(&builder->sends, (struct open_send){0}));
        builder->unused_send = builder->sends.count;
    }
    uint64_t index = builder->unused_send - 1;
    builder->unused_send = builder->sends.items[index].node;
    builder->sends.items[index] = add_send(builder);
    return map_put(&builder->requests, builder->walker->request, OPEN_SEND + index);
}

static void close_send(struct graph_builder *builder, uint64_t index, bool is_cancelled)
{
    struct open_send *send = &builder->sends.items[index];
    if (is_cancelled)
        pass_to_receiver(builder, &(struct endpoint){.begin_node = send->node,
                                                     .peer = send->peer,
                                                     .flags = ENDPOINT_CANCELLED});
    send->node = builder->unused_send;
    builder->unused_send = index + 1;
}

static uint64_t post_receive(struct graph_builder *builder, uint64_t begin_node)
{
    const struct walker *walker = builder->walker;
    struct endpoint receive = start_endpoint(builder, begin_node);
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
    return keep_endpoint(builder, &receive);
}

static struct endpoint *end_endpoint(struct graph_builder *builder, uint64_t index, bool unmatched)
{
    uint64_t node = add_node(builder, unmatched);
    struct endpoint *endpoint = paged_change(&builder->pass->own, index);
    endpoint->end = builder->walker->time;
    endpoint->end_node = node;
    endpoint->flags |= ENDPOINT_COMPLETE | (unmatched ? ENDPOINT_UNMATCHED : 0);
    return endpoint;
}

/* `fields` are a JOURNAL_RECV's. */
static void complete_receive(struct graph_builder *builder, uint64_t index, bool unmatched,
                             const uint64_t *fields)
{
    struct endpoint *receive = end_endpoint(builder, index, unmatched);
    set_message(builder, receive, fields);
    receive->flags |= fields[4] ? ENDPOINT_UNSIZED : 0;
    builder->unseen_receives--;
}

static void abandon_receive(struct graph_builder *builder, uint64_t index)
{
    struct endpoint *receive = end_endpoint(builder, index, false);
    receive->flags ^= ENDPOINT_COMPLETE | ENDPOINT_ABANDONED;
    receive->abandoned = builder->walker->record->fields[1];
}

static uint64_t begin_collective(struct graph_builder *builder)
{
    const uint64_t *fields = builder->walker->record->fields;
    const struct local_comm *comm = &builder->rank->defs.comms.items[builder->walker->handle];
    uint64_t *resumed = &builder->comm_resumed[builder->walker->handle];
    struct endpoint part = start_endpoint(builder, add_node(builder, false));
    part.operation = fields[0];
    part.root = fields[2];
    part.index_in_group = comm->own;
    if (collective_take_number(&builder->collective_counts, builder->walker->handle,
                               &part.sequence) != TRACE_OK)
        builder->stream->status = TRACE_NO_MEMORY;
    part.flags = ENDPOINT_COLLECTIVE | collective_part_flags(comm, fields);
    /* Only the first collective after a gap is marked. */
    part.resumed = *resumed == builder->resumed ? 0 : builder->resumed;
    *resumed = builder->resumed;
    return keep_endpoint(builder, &part);
}

static bool is_endpoint_of_kind(struct graph_builder *builder, uint64_t open, bool collective)
{
    return open < OPEN_SEND &&
           !(((const struct endpoint *)paged_read(&builder->pass->own, open))->flags &
             ENDPOINT_COLLECTIVE) != collective;
}

/* A receive whose start was lost is left out, but still takes its message out of the matching. */
static void complete_request(struct graph_builder *builder, unsigned kind)
{
    uint64_t open = map_take(&builder->requests, builder->walker->request);
    if (open >= OPEN_SEND && open < OPEN_OTHER)
        close_send(builder, open - OPEN_SEND, kind == JOURNAL_CANCELLED);
    if (kind == JOURNAL_IRECV_DONE) {
        bool lost = !is_endpoint_of_kind(builder, open, false);
        complete_receive(builder, lost ? post_receive(builder, NODE_NONE) : open, lost,
                         builder->walker->record->fields + 1);
    } else if (kind == JOURNAL_ABANDONED && is_endpoint_of_kind(builder, open, false)) {
        abandon_receive(builder, open);
    } else if (kind == JOURNAL_CANCELLED && is_endpoint_of_kind(builder, open, false)) {
        ((struct endpoint *)paged_change(&builder->pass->own, open))->flags |= ENDPOINT_CANCELLED;
        builder->unseen_receives--;
    } else if (kind == JOURNAL_ICOLLECTIVE_DONE && is_endpoint_of_kind(builder, open, true)) {
        end_endpoint(builder, open, false);
    } else if (open == MAP_ABSENT || kind == JOURNAL_ICOLLECTIVE_DONE) {
        add_node(builder, true);
    }
}

static trace_status note_awaited(struct graph_builder *builder)
{
    const uint64_t *requests;
    size_t count = walker_awaited(builder->walker, &requests);
    for (size_t i = 0; i < count; i++) {
        uint64_t open = map_get(&builder->requests, requests[i]);
        struct awaited_request wait = {requests[i], JOURNAL_ISEND, 0, 0, 0};
        if (open < OPEN_SEND) {
            const struct endpoint *endpoint = paged_read(&builder->pass->own, open);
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
    struct walker *walker = builder->walker;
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
        return map_put(&builder->requests, walker->request,
                       post_receive(builder, add_node(builder, false)));
    case JOURNAL_RECV:
        complete_receive(builder, post_receive(builder, NODE_NONE), false, walker->record->fields);
        return TRACE_OK;
    case JOURNAL_COLLECTIVE:
        walker->frame->mark = begin_collective(builder);
        return TRACE_OK;
    case JOURNAL_ICOLLECTIVE:
        return map_put(&builder->requests, walker->request, begin_collective(builder));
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
        complete_request(builder, kind);
        return TRACE_OK;
    case WALKER_LEAVE:
        if (builder->unseen_receives && walker->frame->kind == JOURNAL_ENTER)
            builder->last_call = node_of_item(builder, false);
        if (walker->frame->collective == JOURNAL_COLLECTIVE &&
            walker->frame->ending == ENDING_RETURNED)
            end_endpoint(builder, walker->frame->mark, false);
        return walker->frame->ending == ENDING_UNFINISHED ? note_awaited(builder) : TRACE_OK;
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
    struct rank_walker walk;
    trace_status status = rank_walker_start(&walk, builder->rank, builder->pass->survey->last_time);
    for (unsigned kind; status == TRACE_OK && (kind = rank_walker_next(&walk));) {
        builder->walker = walk.walker;
        builder->thread_index = walk.thread_index;
        status = take_item(builder, kind);
    }
    builder->graph->first_gap = walk.first_gap;
    trace_status walking = rank_walker_finish(&walk);
    return status == TRACE_OK ? walking : status;
}

static trace_status build_rank(struct recorded_rank *rank, void *context)
{
    struct batch_stream *stream = context;
    struct causality_pass *pass = stream->context;
    struct causality *result = pass->result;
    struct graph_builder builder = {
        .pass = pass,
        .stream = stream,
        .rank = rank,
        .graph = &result->ranks[survey_index_of(pass->survey, rank->number)],
        .comm_resumed = calloc(rank->defs.comms.count, sizeof *builder.comm_resumed)};
    builder.graph->first_node = result->nodes.count;
    trace_status status = builder.comm_resumed ? take_items(&builder) : trace_no_memory();
    builder.graph->has_unseen_receives = builder.unseen_receives > 0;
    if (builder.unseen_receives)
        builder.graph->last_call = append_node(&builder, builder.last_call);
    nodes_add_sentinel(&result->nodes);
    map_free(&rank->channel_threads);
    free(builder.comm_resumed);
    map_free(&builder.collective_counts);
    map_free(&builder.requests);
    array_free(&builder.sends);
    return status;
}

static trace_status receive_send(void *context, const void *item)
{
    struct causality_pass *pass = context;
    const struct endpoint *send = item;
    return send->flags & ENDPOINT_CANCELLED
               ? map_put(&pass->cancelled_sends, send->begin_node, 0)
               : pass_add_arrival(pass, messages_key(send->peer, send->rank), send);
}

static void unlink_cancelled_sends(struct causality_pass *pass, struct endpoint_list *list)
{
    for (uint64_t index = list->head, kept = NODE_NONE;
         index != NODE_NONE && pass->arrivals.status == TRACE_OK;) {
        const struct endpoint *send = paged_read(&pass->arrivals, index);
        uint64_t next = send->next;
        if (map_get(&pass->cancelled_sends, send->begin_node) == MAP_ABSENT)
            kept = index;
        else if (kept == NODE_NONE)
            list->head = next;
        else
            ((struct endpoint *)paged_change(&pass->arrivals, kept))->next = next;
        index = next;
    }
}

trace_status event_graph_build(struct causality_pass *pass)
{
    struct causality *result = pass->result;
    struct batch_stream stream =
        batch_stream_start(pass->team, sizeof(struct endpoint), receive_send, pass);
    nodes_add_sentinel(&result->nodes);
    result->ranks = calloc(pass->survey->own.count + 1, sizeof *result->ranks);
    if (!result->ranks)
        return batch_stream_finish(&stream, trace_no_memory());
    result->rank_count = pass->survey->own.count;
    /* The paged arrays and the stream are for one thread. */
    trace_status status =
        survey_for_each_rank(pass->survey, 1, "matching messages", build_rank, &stream);
    status = batch_stream_finish(&stream, status);
    for (size_t i = 0; i < pass->lists.count && pass->cancelled_sends.count; i++)
        unlink_cancelled_sends(pass, &pass->lists.items[i]);
    map_free(&pass->cancelled_sends);
    return status;
}
