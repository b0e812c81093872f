/*
 * Matches each own rank's receives, in the order in which they were posted, with the sends on their
 * channel: the same sender, communicator and tag.
 *
 * After a gap in the receiver's records, it is unknown how many messages it took meanwhile.
 * Skipping too few sends would pair the rest of a channel wrongly. Skipping too many is corrected
 * at the first receive whose candidate had not been sent yet. So all that it could have taken are
 * skipped.
 */
#include "trace/merge/causality/shared_channels.h"

enum { SIZE_SEARCH_LENGTH = 64, MEMORY_FOR_QUEUE = 2 << 20 };

#define NO_SEND UINT64_MAX

struct sender {
    struct endpoint_reader reader;
    struct endpoint next;
    bool has_next;
};

/* A send that has been read, and waits on its channel. Its sender is the channel's. */
struct queued_send {
    uint64_t begin, item, bytes;
    uint64_t next; /* on its channel, or among the unused */
    uint32_t domain, pauses;
};

struct message_matcher {
    struct shared_channels shared;
    struct causality_pass *pass;
    struct receiver receiver;
    KEYED_ARRAY(struct sender) senders; /* by rank */
    struct paged_array *queue;          /* of queued_send */
    uint64_t unused;                    /* the first such place in it, or NO_SEND */
    struct map channels;                /* a circular list in `queue` for each, by its last */
    struct endpoint receive;
    struct sender *sender;
    uint64_t channel;
    uint64_t member_channel; /* for which member_of() last found `member` */
    uint32_t member;
    bool near_gaps;
    trace_status status;
};

static struct queued_send *send_at(const struct message_matcher *matcher, uint64_t index,
                                   bool change)
{
    return paged_at(matcher->queue, index, change);
}

static bool sent_too_late(const struct message_matcher *matcher, const struct queued_send *send)
{
    const struct endpoint *receive = &matcher->receive;
    return (matcher->near_gaps || receive->flags & ENDPOINT_ASSIGNED) &&
           send->begin > receive->end + clocks_tolerance(matcher->pass->clocks, send->domain,
                                                         receive->domain, receive->end);
}

/* A sender that has paused as often as the receiver is taken to have paused with it. */
static bool received_in_gap(const struct message_matcher *matcher, const struct queued_send *send)
{
    const struct endpoint *receive = &matcher->receive;
    return receive->resumed && send->begin <= receive->resumed &&
           (receive->flags & ENDPOINT_AFTER_LOSS || send->pauses != receive->pauses);
}

static trace_status read_next_send(struct message_matcher *matcher)
{
    struct sender *sender = matcher->sender;
    sender->has_next = receiver_read_send(&matcher->receiver, &sender->reader, &sender->next);
    return sender->has_next ? shared_channels_reorder(&matcher->shared, SENDS, &sender->next)
                            : TRACE_OK;
}

static trace_status find_sender(struct message_matcher *matcher)
{
    uint32_t rank = matcher->receive.peer;
    size_t known = matcher->senders.count;
    TRY_KEYED_ITEM(matcher->sender, &matcher->senders, rank,
                   (struct sender){.reader = group_read_list(&matcher->receiver.sends, rank)});
    return matcher->senders.count == known ? TRACE_OK : read_next_send(matcher);
}

static void mark_unmatched(const struct message_matcher *matcher, const struct queued_send *send)
{
    updates_send(matcher->pass, UPDATE_UNMATCHED, matcher->receive.peer, send->item, 0);
}

static trace_status append_send(struct message_matcher *matcher, uint64_t channel,
                                struct queued_send send)
{
    uint64_t index = matcher->unused, last = map_get(&matcher->channels, channel);
    if (index == NO_SEND)
        index = matcher->queue->count++;
    else
        matcher->unused = send_at(matcher, index, false)->next;
    send.next = index;
    if (last != MAP_ABSENT) {
        struct queued_send *before = send_at(matcher, last, true);
        send.next = before->next;
        before->next = index;
    }
    *send_at(matcher, index, true) = send;
    TRACE_TRY(matcher->queue->status);
    return map_put(&matcher->channels, channel, index);
}

/* Moves the sender's next message to its channel. Returns false if there is none to be had. */
static bool queue_next_send(struct message_matcher *matcher)
{
    const struct endpoint *next = &matcher->sender->next;
    if (!matcher->sender->has_next || matcher->status != TRACE_OK)
        return false;
    struct queued_send send = {next->begin, next->begin_item, next->bytes, .domain = next->domain,
                               .pauses = next->pauses};
    if (matcher->near_gaps && sent_too_late(matcher, &send))
        return false;
    if (received_in_gap(matcher, &send))
        mark_unmatched(matcher, &send);
    else
        matcher->status =
            append_send(matcher, channel_key(next->comm, next->rank, next->tag), send);
    if (matcher->status == TRACE_OK)
        matcher->status = read_next_send(matcher);
    return true;
}

/* The channel's send after `previous`, or its first if that is NO_SEND. */
static uint64_t next_candidate(struct message_matcher *matcher, uint64_t previous)
{
    uint64_t last;
    while ((last = map_get(&matcher->channels, matcher->channel)) == MAP_ABSENT || last == previous)
        if (!queue_next_send(matcher))
            return NO_SEND;
    return send_at(matcher, previous == NO_SEND ? last : previous, false)->next;
}

static struct queued_send remove_first(struct message_matcher *matcher, bool unmatched)
{
    uint64_t last = map_get(&matcher->channels, matcher->channel);
    uint64_t first = send_at(matcher, last, false)->next;
    struct queued_send send = *send_at(matcher, first, false);
    send_at(matcher, first, true)->next = matcher->unused;
    matcher->unused = first;
    if (unmatched)
        mark_unmatched(matcher, &send);
    if (first == last)
        map_take(&matcher->channels, matcher->channel);
    else
        send_at(matcher, last, true)->next = send.next;
    return send;
}

/* Takes the send of the current receive. Returns whether there is one, and they are partners. */
static bool take_send(struct message_matcher *matcher, struct endpoint *partner)
{
    const struct run_survey *survey = matcher->pass->survey;
    uint64_t index;
    while ((index = next_candidate(matcher, NO_SEND)) != NO_SEND &&
           matcher->queue->status == TRACE_OK &&
           received_in_gap(matcher, send_at(matcher, index, false)))
        remove_first(matcher, true);
    /* In a run that ended early, an earlier receive may have taken a message and not completed. */
    bool checks_size = (matcher->near_gaps || survey->totals.finalized < survey->ranks) &&
                       !(matcher->receive.flags & (ENDPOINT_UNSIZED | ENDPOINT_SHARED));
    for (int skipped = 0; index != NO_SEND && skipped < SIZE_SEARCH_LENGTH; skipped++) {
        const struct queued_send *send = send_at(matcher, index, false);
        if (sent_too_late(matcher, send))
            break;
        if (!checks_size || send->bytes == matcher->receive.bytes) {
            while (skipped--)
                remove_first(matcher, true);
            bool is_unmatched = matcher->receive.flags & ENDPOINT_UNMATCHED;
            struct queued_send taken = remove_first(matcher, is_unmatched);
            *partner = (struct endpoint){.begin = taken.begin,
                                         .begin_item = taken.item,
                                         .bytes = taken.bytes,
                                         .rank = matcher->receive.peer};
            return !is_unmatched && matcher->queue->status == TRACE_OK;
        }
        index = next_candidate(matcher, index);
    }
    return false;
}

/* The rank of a receive's sender in its communicator. */
static uint32_t member_of(struct message_matcher *matcher)
{
    const struct endpoint *receive = &matcher->receive;
    const struct local_defs *defs = &matcher->receiver.rank->defs;
    const struct unified_def *peers = defs->comms.items[receive->local_comm].peers;
    if (matcher->member_channel != matcher->channel)
        for (matcher->member = 0; peers && matcher->member + 1 < peers->fields[0] &&
                                  group_rank_at(peers, matcher->member) != receive->peer;)
            matcher->member++;
    matcher->member_channel = matcher->channel;
    return matcher->member;
}

static trace_status amend_end(const struct message_matcher *matcher, struct amendment amendment)
{
    const struct endpoint *receive = &matcher->receive;
    return amendments_add(matcher->pass, receive->rank,
                          pass_find_item(matcher->pass, receive->rank, receive->end_item),
                          amendment);
}

static void link_partners(const struct message_matcher *matcher, const struct endpoint *send)
{
    updates_send(matcher->pass, UPDATE_LINK, send->rank, send->begin_item,
                 matcher->receive.end_item);
    pass_add_dependency(matcher->pass, send, &matcher->receive);
}

/*
 * Gives a receive that was abandoned the completion that readers need: where it was abandoned if
 * its message had been sent by then, or else in the rank's last call. One that is still open stays
 * so, and its send is unmatched.
 */
static trace_status match_unseen_receive(struct message_matcher *matcher)
{
    const struct rank_graph *graph = matcher->receiver.graph;
    struct endpoint *receive = &matcher->receive, send;
    bool is_open = !(receive->flags & ENDPOINT_ABANDONED);
    bool is_freed = is_open || receive->abandoned == JOURNAL_ABANDONED_FREED;
    uint64_t abandoned_at = receive->end;
    receive->end = is_freed ? graph->last_call_time : receive->end;
    receive->flags |= is_open ? ENDPOINT_UNMATCHED : 0;
    if (!take_send(matcher, &send))
        return TRACE_OK;
    if (is_freed && send.begin >= abandoned_at)
        receive->end_item = graph->last_call;
    else
        receive->end = abandoned_at;
    link_partners(matcher, &send);
    return amend_end(
        matcher, (struct amendment){.bytes = send.bytes,
                                    .request = receive->request,
                                    .comm = receive->local_comm,
                                    .peer = member_of(matcher),
                                    .tag = receive->tag,
                                    .kind = AMEND_COMPLETE,
                                    .is_freed = receive->abandoned != JOURNAL_ABANDONED_COMPLETE});
}

static trace_status match_complete_receive(struct message_matcher *matcher)
{
    const struct endpoint *receive = &matcher->receive;
    struct endpoint send;
    if (!take_send(matcher, &send)) {
        updates_send_unmatched(matcher->pass, receive);
        matcher->pass->left_out++;
        return TRACE_OK;
    }
    link_partners(matcher, &send);
    return receive->flags & ENDPOINT_UNSIZED && receive->bytes != send.bytes
               ? amend_end(matcher, (struct amendment){.bytes = send.bytes, .kind = AMEND_SIZE})
               : TRACE_OK;
}

static trace_status match_receive(void *context, struct endpoint *receive, uint64_t position)
{
    (void)position;
    struct message_matcher *matcher = context;
    struct causality_pass *pass = matcher->pass;
    if (receive->flags & ENDPOINT_STRAY)
        updates_send_unmatched(pass, receive);
    if (!endpoint_takes_message(receive) || pass_lacks_nodes(pass))
        return TRACE_OK;
    TRACE_TRY(shared_channels_reorder(&matcher->shared, RECEIVES, receive));
    matcher->receive = *receive;
    matcher->channel = channel_key(receive->comm, receive->peer, receive->tag);
    matcher->near_gaps =
        pass_rank_has_gaps(pass, receive->rank) || pass_rank_has_gaps(pass, receive->peer);
    TRACE_TRY(find_sender(matcher));
    TRACE_TRY(receive->flags & ENDPOINT_ASSIGNED ? match_unseen_receive(matcher)
                                                 : match_complete_receive(matcher));
    TRACE_TRY(matcher->status);
    return matcher->queue->status;
}

static trace_status match_rank(struct message_matcher *matcher, uint32_t rank)
{
    struct receiver *receiver = &matcher->receiver;
    TRACE_TRY(receiver_open(receiver, matcher->pass, rank));
    TRACE_TRY(unseen_receives_assign(receiver));
    if (matcher->pass->orders_threads)
        TRACE_TRY(shared_channels_order(&matcher->shared, receiver));
    return receiver_visit_receives(receiver, match_receive, matcher);
}

static void matcher_free(struct message_matcher *matcher)
{
    for (size_t i = 0; i < matcher->senders.count; i++)
        endpoint_reader_free(&matcher->senders.items[i].reader);
    keyed_free(&matcher->senders);
    map_free(&matcher->channels);
    shared_channels_free(&matcher->shared);
    receiver_close(&matcher->receiver);
}

trace_status messages_match(struct causality_pass *pass)
{
    struct paged_array queue;
    paged_start(&queue, sizeof(struct queued_send), MEMORY_FOR_QUEUE, pass->folder);
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < pass->survey->own.count && status == TRACE_OK && !pass_lacks_nodes(pass);
         i++) {
        struct message_matcher matcher = {.pass = pass, .queue = &queue, .unused = NO_SEND};
        queue.count = 0;
        status = match_rank(&matcher, pass->survey->own.items[i].number);
        matcher_free(&matcher);
    }
    paged_free(&queue);
    return batch_stream_finish(&pass->updates, status);
}
