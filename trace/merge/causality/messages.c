/*
 * Matches each own rank's receives, in the order in which they were posted, with the sends on their
 * channel: the same sender, communicator and tag.
 *
 * After a gap in the receiver's records, it is unknown how many messages it took meanwhile.
 * Skipping too few sends would pair the rest of a channel wrongly. Skipping too many is corrected
 * at the first receive whose candidate had not been sent yet. So all that it could have taken are
 * skipped.
 */
#include "trace/merge/causality/pass.h"

enum { SIZE_SEARCH_LENGTH = 64 };

struct message_matcher {
    struct causality_pass *pass;
    /* Sends that are queued and not matched: a circular list for each channel, by its last. */
    struct map channels;
    struct endpoint receive;
    uint64_t channel;
    uint64_t member_channel; /* for which member_of() last found `member` */
    uint32_t member;
    bool near_gaps;
    trace_status status;
};

static struct endpoint *send_at(const struct message_matcher *matcher, uint64_t index, bool change)
{
    return paged_at(&matcher->pass->arrivals, index, change);
}

static bool sent_too_late(const struct message_matcher *matcher, const struct endpoint *send)
{
    const struct endpoint *receive = &matcher->receive;
    return (matcher->near_gaps || receive->flags & ENDPOINT_ASSIGNED) &&
           send->begin > receive->end + clocks_tolerance(matcher->pass->clocks, send->domain,
                                                         receive->domain, receive->end);
}

/* A sender that has paused as often as the receiver is taken to have paused with it. */
static bool received_in_gap(const struct message_matcher *matcher, const struct endpoint *send)
{
    const struct endpoint *receive = &matcher->receive;
    return receive->resumed && send->begin <= receive->resumed &&
           (receive->flags & ENDPOINT_AFTER_LOSS || send->pauses != receive->pauses);
}

/* Moves the sender's next message to its channel. Returns false if there is none to be had. */
static bool queue_next_send(struct message_matcher *matcher)
{
    struct causality_pass *pass = matcher->pass;
    uint64_t number =
        map_get(&pass->lists.indexes, messages_key(matcher->receive.rank, matcher->receive.peer));
    uint64_t index = number == MAP_ABSENT ? NODE_NONE : pass->lists.items[number].head;
    if (index == NODE_NONE || pass->arrivals.status != TRACE_OK || matcher->status != TRACE_OK)
        return false;
    struct endpoint *send = send_at(matcher, index, true);
    if (matcher->near_gaps && sent_too_late(matcher, send))
        return false;
    pass->lists.items[number].head = send->next;
    if (received_in_gap(matcher, send)) {
        send->flags |= ENDPOINT_UNMATCHED;
        return true;
    }
    uint64_t channel = channel_key(send->comm, send->rank, send->tag);
    uint64_t last = map_get(&matcher->channels, channel), first = index;
    if (last != MAP_ABSENT) {
        struct endpoint *before = send_at(matcher, last, true);
        first = before->next;
        before->next = index;
    }
    send_at(matcher, index, true)->next = first;
    matcher->status = map_put(&matcher->channels, channel, index);
    return true;
}

/* The channel's send after `previous`, or its first if that is NODE_NONE. */
static uint64_t next_candidate(struct message_matcher *matcher, uint64_t previous)
{
    uint64_t last;
    while ((last = map_get(&matcher->channels, matcher->channel)) == MAP_ABSENT || last == previous)
        if (!queue_next_send(matcher))
            return NODE_NONE;
    return send_at(matcher, previous == NODE_NONE ? last : previous, false)->next;
}

static uint64_t remove_first(struct message_matcher *matcher, bool unmatched)
{
    uint64_t last = map_get(&matcher->channels, matcher->channel);
    uint64_t first = send_at(matcher, last, false)->next;
    struct endpoint *send = send_at(matcher, first, true);
    uint64_t second = send->next;
    send->flags |= unmatched ? ENDPOINT_UNMATCHED : 0;
    if (first == last)
        map_take(&matcher->channels, matcher->channel);
    else
        send_at(matcher, last, true)->next = second;
    return first;
}

/* Returns the send of the current receive, or NODE_NONE. */
static uint64_t take_send(struct message_matcher *matcher)
{
    const struct run_survey *survey = matcher->pass->survey;
    uint64_t index;
    while ((index = next_candidate(matcher, NODE_NONE)) != NODE_NONE &&
           received_in_gap(matcher, send_at(matcher, index, false)))
        remove_first(matcher, true);
    /* In a run that ended early, an earlier receive may have taken a message and not completed. */
    bool checks_size = (matcher->near_gaps || survey->totals.finalized < survey->ranks) &&
                       !(matcher->receive.flags & (ENDPOINT_UNSIZED | ENDPOINT_SHARED));
    for (int skipped = 0; index != NODE_NONE && skipped < SIZE_SEARCH_LENGTH; skipped++) {
        const struct endpoint *send = send_at(matcher, index, false);
        if (sent_too_late(matcher, send))
            break;
        if (!checks_size || send->bytes == matcher->receive.bytes) {
            while (skipped--)
                remove_first(matcher, true);
            return remove_first(matcher, matcher->receive.flags & ENDPOINT_UNMATCHED);
        }
        index = next_candidate(matcher, index);
    }
    return NODE_NONE;
}

/* The rank of a receive's sender in its communicator. */
static uint32_t member_of(struct message_matcher *matcher)
{
    const struct run_survey *survey = matcher->pass->survey;
    const struct endpoint *receive = &matcher->receive;
    const struct local_defs *defs = &survey->own.items[survey_index_of(survey, receive->rank)].defs;
    const struct unified_def *peers = defs->comms.items[receive->local_comm].peers;
    if (matcher->member_channel != matcher->channel)
        for (matcher->member = 0; peers && matcher->member + 1 < peers->fields[0] &&
                                  group_rank_at(peers, matcher->member) != receive->peer;)
            matcher->member++;
    matcher->member_channel = matcher->channel;
    return matcher->member;
}

/*
 * Gives a receive that was abandoned the completion that readers need: where it was abandoned if
 * its message had been sent by then, or else in the rank's last call. One that is still open stays
 * so, and its send is unmatched.
 */
static trace_status match_unseen_receive(struct message_matcher *matcher)
{
    struct causality_pass *pass = matcher->pass;
    struct endpoint *receive = &matcher->receive;
    bool is_open = !(receive->flags & ENDPOINT_ABANDONED);
    bool is_freed = is_open || receive->abandoned == JOURNAL_ABANDONED_FREED;
    uint64_t abandoned_at = receive->end, last_call = pass_graph_of(pass, receive->rank)->last_call;
    uint64_t last_time =
        ((const struct event_node *)paged_read(&pass->result->nodes, node_index(last_call)))->time;
    receive->end = is_freed ? last_time : receive->end;
    receive->flags |= is_open ? ENDPOINT_UNMATCHED : 0;
    uint64_t index = take_send(matcher);
    if (index == NODE_NONE || receive->flags & ENDPOINT_UNMATCHED)
        return matcher->status;
    struct endpoint *send = send_at(matcher, index, true);
    if (is_freed && send->begin >= abandoned_at)
        receive->end_node = last_call;
    else
        receive->end = abandoned_at;
    send->link = receive->end_node;
    TRACE_TRY(amendments_add_at_node(
        pass, receive->rank, receive->end_node,
        (struct amendment){.bytes = send->bytes,
                           .request = receive->request,
                           .comm = receive->local_comm,
                           .peer = member_of(matcher),
                           .tag = receive->tag,
                           .kind = AMEND_COMPLETE,
                           .is_freed = receive->abandoned != JOURNAL_ABANDONED_COMPLETE}));
    return pass_add_dependency(pass, send, receive);
}

static trace_status match_receive(struct message_matcher *matcher)
{
    struct causality_pass *pass = matcher->pass;
    const struct endpoint *receive = &matcher->receive;
    matcher->channel = channel_key(receive->comm, receive->peer, receive->tag);
    matcher->near_gaps =
        pass_rank_has_gaps(pass, receive->rank) || pass_rank_has_gaps(pass, receive->peer);
    if (receive->flags & ENDPOINT_ASSIGNED)
        return match_unseen_receive(matcher);
    uint64_t index = take_send(matcher);
    TRACE_TRY(matcher->status);
    TRACE_TRY(pass->arrivals.status);
    if (index == NODE_NONE || receive->flags & ENDPOINT_UNMATCHED) {
        pass_mark_unmatched(pass, receive->begin_node);
        pass_mark_unmatched(pass, receive->end_node);
        pass->left_out++;
        return TRACE_OK;
    }
    struct endpoint *send = send_at(matcher, index, true);
    send->link = receive->end_node;
    if (receive->flags & ENDPOINT_UNSIZED && receive->bytes != send->bytes)
        TRACE_TRY(
            amendments_add_at_node(pass, receive->rank, receive->end_node,
                                   (struct amendment){.bytes = send->bytes, .kind = AMEND_SIZE}));
    return pass_add_dependency(pass, send, receive);
}

trace_status messages_match(struct causality_pass *pass)
{
    struct message_matcher matcher = {.pass = pass};
    trace_status status = TRACE_OK;
    for (uint64_t i = 0; i < pass->own.count && status == TRACE_OK; i++) {
        const struct endpoint *next = paged_read(&pass->own, i);
        if (!endpoint_takes_message(next))
            continue;
        if (next->rank != matcher.receive.rank)
            map_free(&matcher.channels);
        matcher.receive = *next;
        status = match_receive(&matcher);
    }
    map_free(&matcher.channels);
    keyed_free(&pass->lists);
    return status;
}
