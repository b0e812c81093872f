/*
 * Matches the sends of one rank with the receives of another. Both lists are read side by side, so
 * that they have passed equally many messages, and what has no partner yet waits on its channel.
 *
 * Counts that name no channel leave the numbers on their side unknown. They are known again where
 * both sides have passed the same count and the same sum of hashes, and so the same messages.
 */
#include "trace/merge/causality/edges/remainder.h"

enum { SENDS, RECEIVES, SIDES };
enum { MEMORY_FOR_QUEUE = 1 << 20 };

#define NO_PLACE UINT64_MAX

struct message_side {
    struct endpoint_reader reader;
    uint64_t count, sum;
    uint64_t busy_until; /* a stretch with messages lasts until then, perhaps another thread's */
    bool is_coarse;
    bool is_broken; /* some of its messages were never counted */
};

struct waiting_messages {
    struct endpoint operation;
    uint64_t next; /* on its channel, or among the unused */
};

struct peer_matcher {
    struct edge_pairing *pairing;
    struct recorded_rank *receiver;
    struct message_side sides[SIDES];
    struct paged_array queue; /* of waiting_messages */
    uint64_t unused;
    struct map channels; /* a circular list in `queue` for each, by its last. It is of one side */
    KEYED_ARRAY(struct edge_finding) unreceived; /* by channel */
    struct remainder_search remainder;
};

static struct waiting_messages *waiting_at(struct peer_matcher *matcher, uint64_t index)
{
    return paged_change(&matcher->queue, index);
}

static bool is_unknown(const struct message_side *side)
{
    return side->is_coarse || side->is_broken;
}

static void pass_messages(struct message_side *side, const struct endpoint *operation)
{
    side->count += operation->count;
    side->sum += operation->flags & OPERATION_COARSE
                     ? operation->sum
                     : operation->count * edge_hash(operation->comm, operation->tag);
}

static trace_status append(struct peer_matcher *matcher, uint64_t channel,
                           const struct endpoint *operation)
{
    uint64_t index = matcher->unused, last = map_get(&matcher->channels, channel), next;
    if (index == NO_PLACE)
        index = matcher->queue.count++;
    else
        matcher->unused = waiting_at(matcher, index)->next;
    next = last == MAP_ABSENT ? index : waiting_at(matcher, last)->next;
    if (last != MAP_ABSENT)
        waiting_at(matcher, last)->next = index;
    *waiting_at(matcher, index) = (struct waiting_messages){*operation, next};
    return map_put(&matcher->channels, channel, index);
}

static void remove_first(struct peer_matcher *matcher, uint64_t channel, uint64_t last)
{
    uint64_t first = waiting_at(matcher, last)->next, second = waiting_at(matcher, first)->next;
    waiting_at(matcher, last)->next = second;
    waiting_at(matcher, first)->next = matcher->unused;
    matcher->unused = first;
    if (first == last)
        map_take(&matcher->channels, channel);
}

/* For one whose partner is not known. */
static trace_status give_up(struct peer_matcher *matcher, struct endpoint *operation)
{
    if (operation_must_stay(operation))
        return TRACE_OK;
    pairing_leave_out(matcher->pairing, operation);
    if (!operation_is_open_send(operation))
        return TRACE_OK;
    operation->flags &= ~(uint32_t)OPERATION_OPEN; /* it may be given up again */
    return remainder_note_open(&matcher->remainder, operation);
}

static trace_status count_unreceived(struct peer_matcher *matcher, const struct endpoint *send,
                                     uint64_t count)
{
    struct edge_finding *messages;
    TRY_KEYED_ITEM(messages, &matcher->unreceived, hash_combine(send->comm, send->tag),
                   (struct edge_finding){FINDING_UNRECEIVED, send->peer, send->tag, send->comm, 0});
    messages->count += count;
    return TRACE_OK;
}

/* As in any trace, the message of a receive that is still open counts as not received. */
static trace_status settle(struct peer_matcher *matcher, struct endpoint *send,
                           struct endpoint *receive, uint64_t count)
{
    uint32_t either = send->flags | receive->flags;
    bool is_open = receive->flags & OPERATION_OPEN;
    if (is_open)
        pass_messages(&matcher->sides[RECEIVES], receive);
    if (!(either & OPERATION_COUNTED)) {
        /* Ranks that have paused equally often are taken to have paused together. */
        if (is_open || (send->pauses == receive->pauses &&
                        (either & ENDPOINT_UNSIZED || send->bytes == receive->bytes)))
            return TRACE_OK;
        matcher->sides[SENDS].is_broken = matcher->sides[RECEIVES].is_broken = true;
    }
    pairing_leave_out(matcher->pairing, receive);
    if (is_open && operation_must_stay(send))
        return TRACE_OK;
    pairing_leave_out(matcher->pairing, send);
    return is_open ? count_unreceived(matcher, send, count) : TRACE_OK;
}

/* Gives it what waits on its channel from the other side. Leaves in its `count` what remains. */
static trace_status take_partners(struct peer_matcher *matcher, uint64_t channel,
                                  struct endpoint *operation)
{
    bool sends = operation->flags & OPERATION_SEND;
    for (uint64_t last; operation->count && matcher->queue.status == TRACE_OK &&
                        (last = map_get(&matcher->channels, channel)) != MAP_ABSENT;) {
        struct endpoint *partner = &waiting_at(matcher, waiting_at(matcher, last)->next)->operation;
        if (!((partner->flags ^ operation->flags) & OPERATION_SEND))
            break;
        uint64_t count = earlier(partner->count, operation->count);
        TRACE_TRY(settle(matcher, sends ? operation : partner, sends ? partner : operation, count));
        operation->count -= count;
        if (!(partner->count -= count))
            remove_first(matcher, channel, last);
    }
    return matcher->queue.status;
}

/* With `sends_are_known`, the sends that wait have no receive anywhere. */
static trace_status empty_channels(struct peer_matcher *matcher, bool sends_are_known)
{
    for (size_t i = 0; i < matcher->channels.capacity; i++) {
        uint64_t last = matcher->channels.cells[i].value, index = last;
        if (last == MAP_ABSENT)
            continue;
        do {
            index = waiting_at(matcher, index)->next;
            struct endpoint *operation = &waiting_at(matcher, index)->operation;
            if (!(operation->flags & OPERATION_SEND)) {
                if (!(operation->flags & OPERATION_OPEN) || is_unknown(&matcher->sides[SENDS]))
                    TRACE_TRY(give_up(matcher, operation));
            } else if (!sends_are_known) {
                TRACE_TRY(give_up(matcher, operation));
            } else if (operation->flags & OPERATION_COUNTED) {
                TRACE_TRY(count_unreceived(matcher, operation, operation->count));
            }
        } while (index != last && matcher->queue.status == TRACE_OK);
    }
    map_free(&matcher->channels);
    matcher->queue.count = 0;
    matcher->unused = NO_PLACE;
    return matcher->queue.status;
}

static trace_status check_agreement(struct peer_matcher *matcher)
{
    struct message_side *sends = &matcher->sides[SENDS], *receives = &matcher->sides[RECEIVES];
    if (!(sends->is_coarse || receives->is_coarse) || sends->count != receives->count ||
        (sends->sum - receives->sum) & EDGE_SUM_MASK)
        return TRACE_OK;
    TRACE_TRY(empty_channels(matcher, false));
    sends->is_coarse = receives->is_coarse = false;
    return TRACE_OK;
}

static trace_status take_operation(struct peer_matcher *matcher, unsigned which,
                                   struct endpoint *operation)
{
    struct message_side *side = &matcher->sides[which];
    uint64_t channel = hash_combine(operation->comm, operation->tag);
    /* An open receive counts only once it has a message, or the sides would never agree again. */
    if (which == SENDS || !(operation->flags & OPERATION_OPEN))
        pass_messages(side, operation);
    TRACE_TRY(remainder_note(&matcher->remainder, operation));
    side->is_coarse |= (operation->flags & OPERATION_COARSE) != 0;
    side->is_broken |= (operation->flags & OPERATION_UNCOUNTED_BEFORE) != 0;
    if (is_unknown(side) || operation->begin < side->busy_until || !operation->count)
        TRACE_TRY(give_up(matcher, operation));
    side->busy_until = later(side->busy_until, operation->end);
    if (!is_unknown(side)) {
        TRACE_TRY(take_partners(matcher, channel, operation));
        if (operation->count && is_unknown(&matcher->sides[!which]))
            TRACE_TRY(give_up(matcher, operation));
        else if (operation->count)
            TRACE_TRY(append(matcher, channel, operation));
    }
    return check_agreement(matcher);
}

/* Where the numbers stay unknown, a hang may still lie in a send. One that stays tells so itself.
 */
static trace_status count_remainder(struct peer_matcher *matcher, uint32_t sender)
{
    const struct message_side *sends = &matcher->sides[SENDS],
                              *receives = &matcher->sides[RECEIVES];
    const struct message_sum difference = {sends->count - receives->count,
                                           sends->sum - receives->sum};
    remaining_messages found = {0};
    size_t known = matcher->unreceived.count;
    bool is_whole;
    trace_status status = remainder_find(
        &matcher->remainder, sends->is_broken || receives->is_broken ? NULL : &difference, &found,
        &is_whole);
    if (status == TRACE_OK && !is_whole)
        status = map_put(&matcher->receiver->edges.unknown_senders, sender, 0);
    ARRAY_EACH (message, found) {
        const struct endpoint send = {.comm = message->comm,
                                      .flags = message->flags,
                                      .peer = matcher->receiver->number,
                                      .tag = message->tag};
        if (status == TRACE_OK && !operation_must_stay(&send) &&
            map_get(&matcher->unreceived.indexes, hash_combine(send.comm, send.tag)) >= known)
            status = count_unreceived(matcher, &send, message->count);
    }
    array_free(&found);
    return status;
}

static trace_status match_pair(struct peer_matcher *matcher, uint32_t sender)
{
    struct message_side *sides = matcher->sides;
    remainder_restart(&matcher->remainder);
    for (bool has_more[SIDES] = {true, true}; has_more[SENDS] || has_more[RECEIVES];) {
        bool sends_lag = (int64_t)(sides[SENDS].count - sides[RECEIVES].count) <= 0;
        unsigned which = has_more[SENDS] && (sends_lag || !has_more[RECEIVES]) ? SENDS : RECEIVES;
        struct endpoint operation;
        if ((has_more[which] = endpoint_read(&sides[which].reader, &operation)))
            TRACE_TRY(take_operation(matcher, which, &operation));
    }
    const struct edge_pairing *pairing = matcher->pairing;
    sides[RECEIVES].is_broken |=
        pairing->lacks_receives[survey_index_of(pairing->survey, matcher->receiver->number)];
    TRACE_TRY(empty_channels(matcher, !is_unknown(&sides[RECEIVES])));
    if (!is_unknown(&sides[SENDS]) && !is_unknown(&sides[RECEIVES]))
        return TRACE_OK;
    matcher->receiver->edges.is_in_doubt = true;
    return count_remainder(matcher, sender);
}

/* The list of the group's piece `*next`, once that has moved on to `lowest` or beyond. */
static uint64_t next_list(const struct endpoint_group *group, size_t *next, uint64_t lowest)
{
    while (*next < group->pieces.count && group->pieces.items[*next].list < lowest)
        ++*next;
    return *next < group->pieces.count ? group->pieces.items[*next].list : UINT64_MAX;
}

static trace_status match_senders(struct peer_matcher *matcher, struct endpoint_group *groups)
{
    struct endpoint_store *store = &matcher->pairing->store;
    uint32_t receiver = matcher->receiver->number;
    TRACE_TRY(group_open(&groups[SENDS], store, rank_group_key(GROUP_SENDS, receiver)));
    TRACE_TRY(group_open(&groups[RECEIVES], store, rank_group_key(GROUP_RECEIVES, receiver)));
    size_t next[SIDES] = {0};
    for (uint64_t sender = 0;; sender++) {
        sender = earlier(next_list(&groups[SENDS], &next[SENDS], sender),
                         next_list(&groups[RECEIVES], &next[RECEIVES], sender));
        if (sender == UINT64_MAX)
            return store->status;
        for (unsigned side = 0; side < SIDES; side++)
            matcher->sides[side] =
                (struct message_side){.reader = group_read_list(&groups[side], sender)};
        TRACE_TRY(match_pair(matcher, sender));
        for (size_t i = 0; i < matcher->unreceived.count; i++)
            pairing_report(matcher->pairing, sender, matcher->unreceived.items[i]);
        keyed_free(&matcher->unreceived);
    }
}

trace_status pair_messages(struct edge_pairing *pairing, struct recorded_rank *receiver)
{
    struct peer_matcher matcher = {.pairing = pairing, .receiver = receiver, .unused = NO_PLACE};
    struct endpoint_group groups[SIDES] = {0};
    paged_start(&matcher.queue, sizeof(struct waiting_messages), MEMORY_FOR_QUEUE, pairing->folder);
    trace_status status = match_senders(&matcher, groups);
    for (unsigned side = 0; side < SIDES; side++) {
        endpoint_reader_free(&matcher.sides[side].reader);
        group_close(&groups[side]);
    }
    paged_free(&matcher.queue);
    map_free(&matcher.channels);
    keyed_free(&matcher.unreceived);
    remainder_free(&matcher.remainder);
    return status;
}
