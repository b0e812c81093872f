/*
 * A receive that is freed, or never completed, still takes a message, and so moves every later one
 * of that channel on to the next receive. This finds its channel. One with a wildcard can only have
 * taken a message from a channel with a surplus: with more sends than its own receives explain.
 * Where several channels qualify, their later receives have no certain partner, and are left out.
 */
#include "trace/merge/causality/balances.h"

enum { MOST_GROUPS = 1 << 13, MOST_CHANNELS = 1 << 13, MEMORY_FOR_MEMBERS = 256 << 10 };

/* The unseen receives that were posted with one envelope. */
struct unseen_group {
    struct envelope envelope;
    bool is_doubtful;
    uint64_t count, head, tail; /* a list in `members` */
    uint64_t first, last;       /* positions */
};

struct group_member {
    uint64_t position, next;
};

struct assigner {
    struct balances balances;
    struct causality_pass *pass;
    KEYED_ARRAY(struct unseen_group) groups;
    struct paged_array members;
    ARRAY(struct channel_balance *) fitting, candidates; /* the latter have a surplus */
    bool lacks_channels;                                 /* MOST_CHANNELS were too few */
    bool has_uncertain;
    /* What to warn of. */
    bool is_ambiguous, is_over_limit, has_cancels_after_gap;
};

static bool has_wildcard(struct envelope envelope)
{
    return envelope.sender == JOURNAL_ANY || envelope.tag == JOURNAL_ANY;
}

static const struct endpoint *receive_at(const struct assigner *assigner, uint64_t position)
{
    return paged_read(&assigner->pass->held, held_index_at(position));
}

static struct endpoint *address_receive(struct assigner *assigner, uint64_t position,
                                        struct envelope envelope)
{
    struct endpoint *receive = paged_change(&assigner->pass->held, held_index_at(position));
    receive->peer = envelope.sender;
    receive->tag = envelope.tag;
    return receive;
}

/* Returns the position of a member, and moves on to the next. */
static uint64_t take_member(struct assigner *assigner, uint64_t *index)
{
    const struct group_member *member = paged_read(&assigner->members, *index);
    *index = member->next;
    return assigner->members.status == TRACE_OK
               ? member->position
               : position_of_held(assigner->balances.receiver->graph->first_held);
}

static trace_status note_unseen(struct assigner *assigner, const struct endpoint *receive,
                                uint64_t position)
{
    const struct unified_def *peers =
        assigner->balances.receiver->rank->defs.comms.items[receive->local_comm].peers;
    struct envelope envelope = {receive->comm, receive->peer, receive->tag};
    if (!peers)
        envelope.sender = receive->rank;
    else if (receive->peer < peers->fields[0])
        envelope.sender = group_rank_at(peers, receive->peer);
    else if (receive->peer != JOURNAL_ANY)
        return TRACE_OK;
    bool is_abandoned = receive->flags & ENDPOINT_ABANDONED;
    bool is_doubtful = is_abandoned && receive->abandoned == JOURNAL_ABANDONED_DOUBTFUL;
    uint64_t key = envelope_key(envelope) + is_doubtful, member = assigner->members.count;
    if (assigner->groups.count == MOST_GROUPS &&
        map_get(&assigner->groups.indexes, key) == MAP_ABSENT) {
        if (is_abandoned && !is_doubtful && !has_wildcard(envelope))
            receive_assign(address_receive(assigner, position, envelope), true);
        else
            assigner->is_over_limit = true;
        return TRACE_OK;
    }
    struct unseen_group *group;
    TRY_KEYED_ITEM(group, &assigner->groups, key,
                   (struct unseen_group){envelope, is_doubtful, .head = member, .first = position});
    *(struct group_member *)paged_append(&assigner->members) = (struct group_member){position, 0};
    if (group->count++)
        ((struct group_member *)paged_change(&assigner->members, group->tail))->next = member;
    group->tail = member;
    group->last = position;
    return assigner->members.status;
}

static trace_status find_groups(struct assigner *assigner)
{
    const struct rank_graph *graph = assigner->balances.receiver->graph;
    for (uint64_t i = graph->first_held; i < graph->end_held; i++) {
        uint64_t position = position_of_held(i);
        const struct endpoint *receive = receive_at(assigner, position);
        TRACE_TRY(assigner->pass->held.status);
        if (!(receive->flags & (ENDPOINT_COLLECTIVE | ENDPOINT_CANCELLED | ENDPOINT_COMPLETE)))
            TRACE_TRY(note_unseen(assigner, receive, position));
    }
    return TRACE_OK;
}

/* The position of the first unseen receive that fits a channel, or UINT64_MAX. */
static uint64_t first_that_fits(const struct assigner *assigner, struct envelope sent)
{
    enum { DOUBTFUL = 1, ANY_SENDER = 2, ANY_TAG = 4, FORMS = 8 };
    uint64_t first = UINT64_MAX;
    for (unsigned form = 0; form < FORMS; form++) {
        struct envelope posted = {sent.comm, form & ANY_SENDER ? JOURNAL_ANY : sent.sender,
                                  form & ANY_TAG ? JOURNAL_ANY : sent.tag};
        uint64_t index =
            map_get(&assigner->groups.indexes, envelope_key(posted) + (form & DOUBTFUL));
        if (index != MAP_ABSENT)
            first = earlier(first, assigner->groups.items[index].first);
    }
    return first;
}

static void note_thread(struct channel_balance *channel, const struct endpoint *end, bool receives)
{
    uint32_t *thread = &channel->threads[receives];
    channel->is_shared |= *thread && *thread != end->thread_index + 1;
    *thread = end->thread_index + 1;
}

static trace_status count_send(void *context, const struct endpoint *send)
{
    struct assigner *assigner = context;
    struct envelope envelope = envelope_of_send(send);
    uint64_t key = envelope_key(envelope);
    if (map_get(&assigner->balances.channels.indexes, key) == MAP_ABSENT) {
        if (assigner->lacks_channels || first_that_fits(assigner, envelope) == UINT64_MAX)
            return TRACE_OK;
        assigner->lacks_channels = assigner->balances.channels.count == MOST_CHANNELS;
        if (assigner->lacks_channels)
            return TRACE_OK;
    }
    struct channel_balance *channel;
    TRY_KEYED_ITEM(channel, &assigner->balances.channels, key,
                   (struct channel_balance){envelope, .uncertain_from = UINT64_MAX});
    note_thread(channel, send, false);
    channel->sends += pass_precedes_gaps(assigner->pass, send);
    channel->surplus = (int64_t)channel->sends;
    return TRACE_OK;
}

static trace_status count_receive(void *context, struct endpoint *receive, uint64_t position)
{
    struct assigner *assigner = context;
    if (!endpoint_takes_message(receive))
        return TRACE_OK;
    struct envelope envelope = envelope_of_receive(receive);
    struct channel_balance *channel = balances_find(&assigner->balances, envelope);
    if (channel) {
        note_thread(channel, receive, true);
        channel->surplus -= pass_precedes_gaps(assigner->pass, receive);
        if (receive->flags & ENDPOINT_COMPLETE)
            channel->last_completed = position;
    } else if (assigner->lacks_channels && first_that_fits(assigner, envelope) < position) {
        assigner->is_over_limit = true;
    }
    return TRACE_OK;
}

static bool has_gaps(const struct assigner *assigner, const struct channel_balance *channel)
{
    return balances_first_gap(&assigner->balances, channel) != NO_GAP;
}

/* One that is still open may still be waiting, unless a later one has been served. */
static bool has_taken(const struct assigner *assigner, const struct channel_balance *channel,
                      uint64_t position)
{
    return receive_at(assigner, position)->flags & ENDPOINT_ABANDONED ||
           channel->last_completed > position;
}

static void assign(struct assigner *assigner, struct channel_balance *channel, uint64_t position,
                   bool is_certain)
{
    struct endpoint *receive = address_receive(assigner, position, channel->envelope);
    receive_assign(receive, is_certain);
    note_thread(channel, receive, true);
    channel->surplus -= pass_precedes_gaps(assigner->pass, receive);
}

/* Whether it took a message is for late_cancels_assign() to say. */
static void place_doubtful(struct assigner *assigner, struct channel_balance *channel,
                           uint64_t position)
{
    if (receive_at(assigner, position)->end > balances_first_gap(&assigner->balances, channel)) {
        assigner->has_cancels_after_gap |= channel->last_completed > position;
    } else if (channel->surplus > 0) {
        struct endpoint *receive = address_receive(assigner, position, channel->envelope);
        receive->flags |= ENDPOINT_DOUBTFUL;
        note_thread(channel, receive, true);
        channel->has_doubtful = true;
    }
}

static void assign_to_one(struct assigner *assigner, const struct unseen_group *group,
                          struct channel_balance *channel)
{
    for (uint64_t i = 0, member = group->head; i < group->count; i++) {
        uint64_t position = take_member(assigner, &member);
        if (group->is_doubtful)
            place_doubtful(assigner, channel, position);
        else if ((channel->surplus > 0 || has_gaps(assigner, channel)) &&
                 has_taken(assigner, channel, position))
            assign(assigner, channel, position, true);
    }
}

static void mark_uncertain(struct assigner *assigner, struct channel_balance *channel,
                           const struct unseen_group *group, uint64_t until)
{
    channel->uncertain_from = earlier(channel->uncertain_from, group->first);
    channel->uncertain_until = later(channel->uncertain_until, until);
    channel->uncertain_since =
        later(channel->uncertain_since, receive_at(assigner, group->last)->begin);
    assigner->has_uncertain = true;
}

/* If the group explains the candidates' whole surplus, they are in step again after its last. */
static void assign_to_several(struct assigner *assigner, const struct unseen_group *group)
{
    int64_t surplus = 0;
    bool matters = false;
    for (size_t i = 0; i < assigner->candidates.count; i++) {
        surplus += assigner->candidates.items[i]->surplus;
        matters |= has_taken(assigner, assigner->candidates.items[i], group->first);
    }
    if (!matters)
        return;
    assigner->is_ambiguous = true;
    bool explains_all = surplus == (int64_t)group->count && !group->is_doubtful &&
                        survey_is_complete(assigner->pass->survey);
    uint64_t member = group->head;
    for (size_t i = 0; i < assigner->candidates.count; i++) {
        struct channel_balance *channel = assigner->candidates.items[i];
        mark_uncertain(assigner, channel, group, explains_all ? group->last : UINT64_MAX);
        for (int64_t left = explains_all ? channel->surplus : 0; left > 0; left--)
            assign(assigner, channel, take_member(assigner, &member), false);
    }
}

/* Unless the counts before the gap explain them all, they may have taken any message that fits. */
static void assign_near_gap(struct assigner *assigner, const struct unseen_group *group,
                            uint64_t first_gap)
{
    struct channel_balance *only =
        assigner->candidates.count == 1 ? assigner->candidates.items[0] : NULL;
    if (only && only->surplus >= (int64_t)group->count &&
        receive_at(assigner, group->last)->begin <= first_gap) {
        assign_to_one(assigner, group, only);
        return;
    }
    assigner->is_ambiguous |= receive_at(assigner, group->first)->flags & ENDPOINT_ABANDONED;
    for (size_t i = 0; i < assigner->fitting.count; i++)
        mark_uncertain(assigner, assigner->fitting.items[i], group, UINT64_MAX);
}

static bool fits(struct envelope posted, struct envelope sent)
{
    return posted.comm == sent.comm &&
           (posted.sender == JOURNAL_ANY || posted.sender == sent.sender) &&
           (posted.tag == JOURNAL_ANY || posted.tag == sent.tag);
}

static trace_status assign_wildcards(struct assigner *assigner, const struct unseen_group *group)
{
    const struct endpoint last = *receive_at(assigner, group->last);
    uint64_t first_gap = NO_GAP;
    assigner->fitting.count = assigner->candidates.count = 0;
    for (size_t i = 0; i < assigner->balances.channels.count; i++) {
        struct channel_balance *channel = &assigner->balances.channels.items[i];
        if (!fits(group->envelope, channel->envelope))
            continue;
        uint64_t gap = balances_first_gap(&assigner->balances, channel);
        first_gap = earlier(first_gap, gap);
        assigner->has_cancels_after_gap |=
            group->is_doubtful && last.end > gap && channel->last_completed > group->first;
        TRACE_TRY(array_push(&assigner->fitting, channel));
        if (channel->surplus > 0)
            TRACE_TRY(array_push(&assigner->candidates, channel));
    }
    if (first_gap != NO_GAP && !group->is_doubtful)
        assign_near_gap(assigner, group, first_gap);
    else if (assigner->candidates.count == 1)
        assign_to_one(assigner, group, assigner->candidates.items[0]);
    else
        assign_to_several(assigner, group);
    return TRACE_OK;
}

static trace_status assign_groups(struct assigner *assigner, bool doubtful, bool wildcards)
{
    for (size_t i = 0; i < assigner->groups.count; i++) {
        const struct unseen_group *group = &assigner->groups.items[i];
        if (group->is_doubtful != doubtful || has_wildcard(group->envelope) != wildcards)
            continue;
        uint64_t index =
            map_get(&assigner->balances.channels.indexes, envelope_key(group->envelope));
        assigner->is_over_limit |= index == MAP_ABSENT && assigner->lacks_channels &&
                                   receive_at(assigner, group->first)->flags & ENDPOINT_ABANDONED;
        if (wildcards)
            TRACE_TRY(assign_wildcards(assigner, group));
        else if (index != MAP_ABSENT)
            assign_to_one(assigner, group, &assigner->balances.channels.items[index]);
    }
    return assigner->members.status;
}

static trace_status leave_out_if_uncertain(void *context, struct endpoint *receive,
                                           uint64_t position)
{
    struct assigner *assigner = context;
    const struct channel_balance *channel =
        balances_find(&assigner->balances, envelope_of_receive(receive));
    if (!endpoint_takes_message(receive) || !channel || position <= channel->uncertain_from ||
        position >= channel->uncertain_until)
        return TRACE_OK;
    /* After a loss, messages.c finds its place in each channel anew. */
    if (receive->flags & ENDPOINT_AFTER_LOSS && receive->resumed > channel->uncertain_since)
        return TRACE_OK;
    receive->flags |= ENDPOINT_UNMATCHED;
    assigner->is_ambiguous = true;
    return TRACE_OK;
}

static trace_status warn(const struct assigner *assigner)
{
    const struct {
        bool applies;
        const char *text;
    } notes[] = {
        {assigner->is_ambiguous,
         "some wildcard receives were freed or never completed, and which messages they took is "
         "unknown: those are listed as never received, and later receives whose partner is in "
         "doubt are left out, with their waiting"},
        {assigner->has_cancels_after_gap,
         "after a pause or a loss, some receives were cancelled and freed, and whether they took a "
         "message is unknown: later messages may be paired wrongly"},
        {assigner->is_over_limit,
         "receives that were freed or never completed fit too many peers and tags to follow: "
         "later messages may be paired wrongly, or listed as never received"}};
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (notes[i].applies)
            TRACE_TRY(pass_add_note(assigner->pass, assigner->balances.receiver->rank->number,
                                    notes[i].text));
    return TRACE_OK;
}

static trace_status assign_rank(struct assigner *assigner)
{
    struct balances *balances = &assigner->balances;
    TRACE_TRY(find_groups(assigner));
    TRACE_TRY(receiver_visit_sends(balances->receiver, JOURNAL_ANY, count_send, assigner));
    if (balances->channels.count == 0)
        return warn(assigner);
    TRACE_TRY(receiver_visit_receives(balances->receiver, count_receive, assigner));
    TRACE_TRY(assign_groups(assigner, false, false));
    TRACE_TRY(assign_groups(assigner, false, true));
    TRACE_TRY(assign_groups(assigner, true, false));
    TRACE_TRY(assign_groups(assigner, true, true));
    TRACE_TRY(late_cancels_assign(balances));
    if (assigner->has_uncertain)
        TRACE_TRY(receiver_change_receives(balances->receiver, leave_out_if_uncertain, assigner));
    return warn(assigner);
}

static void assigner_free(struct assigner *assigner)
{
    keyed_free(&assigner->groups);
    keyed_free(&assigner->balances.channels);
    paged_free(&assigner->members);
    array_free(&assigner->fitting);
    array_free(&assigner->candidates);
}

trace_status unseen_receives_assign(struct receiver *receiver)
{
    struct causality_pass *pass = receiver->pass;
    if (!receiver->graph->has_unseen_receives || receiver->sends.pieces.count == 0)
        return TRACE_OK;
    struct assigner assigner = {.balances = {.pass = pass, .receiver = receiver}, .pass = pass};
    paged_start(&assigner.members, sizeof(struct group_member), MEMORY_FOR_MEMBERS, pass->folder);
    trace_status status = assign_rank(&assigner);
    assigner_free(&assigner);
    return status;
}
