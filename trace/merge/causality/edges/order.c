/*
 * Sends a rank's operations to the members that match them. On the way it leaves out the messages
 * whose numbers are in doubt. A receive takes its number when it is posted, but a stretch counts it
 * when it completes. Those that were posted in between, and could be on its channel, are such.
 */
#include "trace/merge/causality/edges/pairing.h"

struct operation_sender {
    struct edge_pairing *pairing;
    struct rank_operations *listed;
    struct map misplaced; /* by pattern(): until when */
    uint64_t misplaced_until, blind_until;
    size_t next_stretch;
};

static uint64_t pattern(const struct endpoint *message, uint32_t peer, uint32_t tag)
{
    return channel_key(message->comm + !(message->flags & OPERATION_SEND), peer, tag);
}

static trace_status note_misplaced(struct operation_sender *sender, const struct endpoint *message)
{
    uint64_t key = pattern(message, message->peer, message->tag);
    uint64_t until = earlier(message->end, CLOCK_LATEST_NS);
    if (message->begin >= sender->misplaced_until)
        map_free(&sender->misplaced);
    sender->misplaced_until = later(sender->misplaced_until, until);
    return map_put(&sender->misplaced, key, later(until, map_count(&sender->misplaced, key)));
}

static bool has_doubtful_number(struct operation_sender *sender, const struct endpoint *message)
{
    const struct listed_stretch *stretches = sender->listed->stretches.items;
    for (; sender->next_stretch < sender->listed->stretches.count &&
           stretches[sender->next_stretch].begin <= message->begin;
         sender->next_stretch++)
        sender->blind_until =
            later(sender->blind_until, stretches[sender->next_stretch].blind_until);
    if (!(message->flags & OPERATION_SEND) && message->begin < sender->blind_until)
        return true;
    for (unsigned wild = 0; wild < 4 && message->begin < sender->misplaced_until; wild++)
        if (message->begin <
            map_count(&sender->misplaced, pattern(message, wild & 1 ? JOURNAL_ANY : message->peer,
                                                  wild & 2 ? JOURNAL_ANY : message->tag)))
            return true;
    return false;
}

/* An open receive has no record of a channel, so it cannot be paired wrongly. */
static trace_status check_order(struct operation_sender *sender, struct endpoint *message)
{
    bool is_open_receive = (message->flags & (OPERATION_SEND | OPERATION_OPEN)) == OPERATION_OPEN;
    if (!(message->flags & OPERATION_COUNTED) && !is_open_receive &&
        !operation_must_stay(message) && (!message->count || has_doubtful_number(sender, message)))
        message->flags |= OPERATION_COUNTED;
    if (!(message->flags & OPERATION_MISPLACED))
        return TRACE_OK;
    TRACE_TRY(note_misplaced(sender, message));
    message->end = 0;
    return TRACE_OK;
}

static trace_status send_operation(struct operation_sender *sender, struct endpoint *operation)
{
    struct edge_pairing *pairing = sender->pairing;
    const struct team *team = pairing->team;
    uint32_t flags = operation->flags;
    if (!(flags & (OPERATION_ALONE | ENDPOINT_COLLECTIVE)))
        TRACE_TRY(check_order(sender, operation));
    /* One that is waited in is known to the reader by its call. */
    bool stays = flags & ENDPOINT_COLLECTIVE && flags & OPERATION_AWAITED;
    if (operation->flags & OPERATION_COUNTED && !stays)
        pairing_leave_out(pairing, operation);
    if (flags & OPERATION_ALONE ||
        !(operation->count || flags & OPERATION_COARSE || operation_is_open_send(operation)))
        return TRACE_OK;
    if (flags & ENDPOINT_COLLECTIVE)
        store_add(&pairing->store, operation->comm % team->size,
                  operation->comm | GROUP_OF_COLLECTIVES, operation->rank, operation);
    else if (flags & OPERATION_SEND)
        store_add(&pairing->store, team_owner(team, pairing->survey->ranks, operation->peer),
                  rank_group_key(GROUP_SENDS, operation->peer), operation->rank, operation);
    else
        store_add(&pairing->store, team->member, rank_group_key(GROUP_RECEIVES, operation->rank),
                  operation->peer, operation);
    return pairing->store.status;
}

static trace_status send_group(struct operation_sender *sender, uint64_t key)
{
    struct causality_pass *queued = &sender->listed->queued;
    struct endpoint_group group = {0};
    trace_status status = group_open(&group, &queued->store, key);
    struct endpoint_reader reader = group_read_all(&group);
    struct endpoint operation;
    for (uint64_t held; status == TRACE_OK && pass_read_own(queued, &reader, &operation, &held);)
        status = send_operation(sender, &operation);
    endpoint_reader_free(&reader);
    group_close(&group);
    TRACE_TRY(status);
    TRACE_TRY(queued->held.status);
    return queued->store.status;
}

trace_status operations_distribute(struct edge_pairing *pairing, struct recorded_rank *rank,
                                   struct rank_operations *operations)
{
    struct operation_sender sender = {.pairing = pairing, .listed = operations};
    trace_status status = send_group(&sender, rank_group_key(GROUP_RECEIVES, rank->number));
    map_free(&sender.misplaced);
    TRACE_TRY(status);
    TRACE_TRY(send_group(&sender, rank_group_key(GROUP_PARTS, rank->number)));
    return store_flush(&pairing->store);
}
