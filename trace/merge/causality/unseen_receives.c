/*
 * A receive that is freed, or never completed, still takes a message, and so moves every later one
 * of that channel on to the next receive. This finds its channel. One with a wildcard can only have
 * taken a message from a channel with a surplus: with more sends than its own receives explain.
 * Where several channels qualify, their later receives have no certain partner, and are left out.
 */
#include "trace/base/order.h"
#include "trace/merge/causality/pass.h"

/* A wildcard is JOURNAL_ANY. */
struct envelope {
    uint64_t comm;
    uint32_t sender, tag;
};

/* Positions are indexes in the pass's `own`. */
struct channel_balance {
    struct envelope envelope;
    int64_t surplus;
    uint64_t last_completed;                  /* its position, or zero */
    uint64_t uncertain_from, uncertain_until; /* the receives between these */
};

/* The unseen receives that were posted with one envelope. */
struct unseen_group {
    struct envelope envelope;
    bool is_doubtful;
    ARRAY(uint64_t) positions;
};

struct assigner {
    struct causality_pass *pass;
    struct recorded_rank *rank;
    uint64_t first, end; /* its positions */
    KEYED_ARRAY(struct channel_balance) channels;
    KEYED_ARRAY(struct unseen_group) groups;
    ARRAY(struct channel_balance *) with_surplus, candidates;
    uint64_t ambiguous; /* receives */
};

static uint64_t key_of(struct envelope envelope)
{
    return channel_key(envelope.comm, envelope.sender, envelope.tag);
}

static bool has_wildcard(struct envelope envelope)
{
    return envelope.sender == JOURNAL_ANY || envelope.tag == JOURNAL_ANY;
}

static struct channel_balance *find_channel(const struct assigner *assigner,
                                            struct envelope envelope)
{
    uint64_t index = map_get(&assigner->channels.indexes, key_of(envelope));
    return index == MAP_ABSENT ? NULL : &assigner->channels.items[index];
}

static trace_status count_sends(struct assigner *assigner, uint64_t index)
{
    struct paged_array *arrivals = &assigner->pass->arrivals;
    while (index != NODE_NONE && arrivals->status == TRACE_OK) {
        const struct endpoint *send = paged_read(arrivals, index);
        struct envelope envelope = {send->comm, send->rank, send->tag};
        struct channel_balance *channel;
        TRY_KEYED_ITEM(channel, &assigner->channels, key_of(envelope),
                       (struct channel_balance){envelope, .uncertain_from = UINT64_MAX});
        channel->surplus++;
        index = send->next;
    }
    return arrivals->status;
}

static trace_status note_unseen(struct assigner *assigner, const struct endpoint *receive,
                                uint64_t position)
{
    const struct unified_def *peers = assigner->rank->defs.comms.items[receive->local_comm].peers;
    struct envelope envelope = {receive->comm, receive->peer, receive->tag};
    if (!peers)
        envelope.sender = receive->rank;
    else if (receive->peer < peers->fields[0])
        envelope.sender = group_rank_at(peers, receive->peer);
    else if (receive->peer != JOURNAL_ANY)
        return TRACE_OK;
    bool is_doubtful =
        receive->flags & ENDPOINT_ABANDONED && receive->abandoned == JOURNAL_ABANDONED_DOUBTFUL;
    struct unseen_group *group;
    TRY_KEYED_ITEM(group, &assigner->groups, key_of(envelope) + is_doubtful,
                   (struct unseen_group){envelope, is_doubtful, {0}});
    return array_push(&group->positions, position);
}

static trace_status count_receives(struct assigner *assigner)
{
    for (uint64_t position = assigner->first; position < assigner->end; position++) {
        const struct endpoint *receive = paged_read(&assigner->pass->own, position);
        if (receive->flags & (ENDPOINT_COLLECTIVE | ENDPOINT_CANCELLED))
            continue;
        if (!(receive->flags & ENDPOINT_COMPLETE)) {
            TRACE_TRY(note_unseen(assigner, receive, position));
            continue;
        }
        struct channel_balance *channel =
            find_channel(assigner, (struct envelope){receive->comm, receive->peer, receive->tag});
        if (channel) {
            channel->surplus--;
            channel->last_completed = position;
        }
    }
    return assigner->pass->own.status;
}

/* Near a gap the counts say nothing. */
static bool is_counted(const struct assigner *assigner, const struct channel_balance *channel)
{
    return !pass_rank_has_gaps(assigner->pass, assigner->rank->number) &&
           !pass_rank_has_gaps(assigner->pass, channel->envelope.sender);
}

/* One that is still open may still be waiting, unless a later one has been served. */
static bool has_taken(const struct assigner *assigner, const struct channel_balance *channel,
                      uint64_t position)
{
    const struct endpoint *receive = paged_read(&assigner->pass->own, position);
    return receive->flags & ENDPOINT_ABANDONED || channel->last_completed > position;
}

static void assign(struct assigner *assigner, struct channel_balance *channel, uint64_t position,
                   bool is_certain)
{
    struct endpoint *receive = paged_change(&assigner->pass->own, position);
    receive->peer = channel->envelope.sender;
    receive->tag = channel->envelope.tag;
    receive->flags |= ENDPOINT_ASSIGNED | ENDPOINT_UNSIZED | (is_certain ? 0 : ENDPOINT_UNMATCHED);
    channel->surplus--;
}

static void assign_to_one(struct assigner *assigner, const struct unseen_group *group,
                          struct channel_balance *channel)
{
    for (size_t i = 0; i < group->positions.count; i++) {
        uint64_t position = group->positions.items[i];
        const struct endpoint *receive = paged_read(&assigner->pass->own, position);
        if (is_counted(assigner, channel)
                ? channel->surplus > 0 && has_taken(assigner, channel, position)
                : receive->flags & ENDPOINT_ABANDONED)
            assign(assigner, channel, position, true);
    }
}

/* If the group explains the candidates' whole surplus, they are in step again after its last. */
static void assign_to_several(struct assigner *assigner, const struct unseen_group *group)
{
    const uint64_t *positions = group->positions.items;
    size_t count = group->positions.count, next = 0;
    int64_t surplus = 0;
    bool matters = false;
    for (size_t i = 0; i < assigner->candidates.count; i++) {
        surplus += assigner->candidates.items[i]->surplus;
        matters |= has_taken(assigner, assigner->candidates.items[i], positions[0]);
    }
    if (!matters)
        return;
    assigner->ambiguous += count;
    bool explains_all = surplus == (int64_t)count && survey_is_complete(assigner->pass->survey);
    for (size_t i = 0; i < assigner->candidates.count; i++) {
        struct channel_balance *channel = assigner->candidates.items[i];
        channel->uncertain_from = earlier(channel->uncertain_from, positions[0]);
        channel->uncertain_until =
            later(channel->uncertain_until, explains_all ? positions[count - 1] : UINT64_MAX);
        while (explains_all && channel->surplus > 0)
            assign(assigner, channel, positions[next++], false);
    }
}

static bool fits(struct envelope posted, struct envelope sent)
{
    return posted.comm == sent.comm &&
           (posted.sender == JOURNAL_ANY || posted.sender == sent.sender) &&
           (posted.tag == JOURNAL_ANY || posted.tag == sent.tag);
}

static trace_status assign_wildcards(struct assigner *assigner, const struct unseen_group *group)
{
    assigner->candidates.count = 0;
    for (size_t i = 0; i < assigner->with_surplus.count; i++) {
        struct channel_balance *channel = assigner->with_surplus.items[i];
        if (channel->surplus > 0 && fits(group->envelope, channel->envelope))
            TRACE_TRY(array_push(&assigner->candidates, channel));
    }
    bool all_counted = true;
    for (size_t i = 0; i < assigner->candidates.count; i++)
        all_counted &= is_counted(assigner, assigner->candidates.items[i]);
    const struct endpoint *first = paged_read(&assigner->pass->own, group->positions.items[0]);
    if (!all_counted)
        assigner->ambiguous += first->flags & ENDPOINT_ABANDONED ? group->positions.count : 0;
    else if (assigner->candidates.count == 1)
        assign_to_one(assigner, group, assigner->candidates.items[0]);
    else if (!group->is_doubtful)
        assign_to_several(assigner, group);
    return TRACE_OK;
}

static trace_status assign_groups(struct assigner *assigner, bool doubtful, bool wildcards)
{
    for (size_t i = 0; i < assigner->groups.count; i++) {
        const struct unseen_group *group = &assigner->groups.items[i];
        if (group->is_doubtful != doubtful || has_wildcard(group->envelope) != wildcards)
            continue;
        struct channel_balance *channel = find_channel(assigner, group->envelope);
        if (wildcards)
            TRACE_TRY(assign_wildcards(assigner, group));
        else if (channel)
            assign_to_one(assigner, group, channel);
    }
    return TRACE_OK;
}

static trace_status leave_out_uncertain(struct assigner *assigner)
{
    for (uint64_t position = assigner->first; position < assigner->end; position++) {
        const struct endpoint *receive = paged_read(&assigner->pass->own, position);
        const struct channel_balance *channel =
            find_channel(assigner, (struct envelope){receive->comm, receive->peer, receive->tag});
        if (endpoint_takes_message(receive) && channel && position > channel->uncertain_from &&
            position < channel->uncertain_until)
            ((struct endpoint *)paged_change(&assigner->pass->own, position))->flags |=
                ENDPOINT_UNMATCHED;
    }
    return pass_add_note(
        assigner->pass, assigner->rank->number,
        "some wildcard receives were freed or never completed, and which messages they took is "
        "unknown: those are listed as never received, and waiting for later ones may be missing");
}

static trace_status assign_rank(struct assigner *assigner, const uint64_t *lists, size_t count)
{
    const struct run_survey *survey = assigner->pass->survey;
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(count_sends(assigner, pass_first_arrival(assigner->pass, lists[i])));
    TRACE_TRY(count_receives(assigner));
    TRACE_TRY(assign_groups(assigner, false, false));
    for (size_t i = 0; i < assigner->channels.count; i++)
        if (assigner->channels.items[i].surplus > 0)
            TRACE_TRY(array_push(&assigner->with_surplus, &assigner->channels.items[i]));
    TRACE_TRY(assign_groups(assigner, false, true));
    /* In a run that ended early, a surplus may still have been on its way. */
    if (survey_is_complete(survey) && !survey->totals.with_gaps) {
        TRACE_TRY(assign_groups(assigner, true, false));
        TRACE_TRY(assign_groups(assigner, true, true));
    }
    return assigner->ambiguous ? leave_out_uncertain(assigner) : TRACE_OK;
}

static void assigner_free(struct assigner *assigner)
{
    for (size_t i = 0; i < assigner->groups.count; i++)
        array_free(&assigner->groups.items[i].positions);
    keyed_free(&assigner->groups);
    keyed_free(&assigner->channels);
    array_free(&assigner->with_surplus);
    array_free(&assigner->candidates);
}

typedef ARRAY(uint64_t) key_array;

/* The keys of the lists of sends to ranks with unseen receives, by receiver. */
static trace_status sort_lists(const struct causality_pass *pass, key_array *keys)
{
    const struct map *indexes = &pass->lists.indexes;
    for (size_t i = 0; i < indexes->capacity; i++)
        if (indexes->cells[i].value != MAP_ABSENT &&
            pass_graph_of(pass, indexes->cells[i].key >> 32)->has_unseen_receives)
            TRACE_TRY(array_push(keys, indexes->cells[i].key));
    array_sort(keys, compare_keys);
    return TRACE_OK;
}

trace_status unseen_receives_assign(struct causality_pass *pass)
{
    key_array lists = {0};
    trace_status status = sort_lists(pass, &lists);
    size_t next = 0;
    for (uint64_t first = 0, end;
         first < pass->own.count && next < lists.count && status == TRACE_OK; first = end) {
        uint32_t rank = ((const struct endpoint *)paged_read(&pass->own, first))->rank;
        end = pass_end_of_rank(pass, first);
        size_t start = next;
        while (next < lists.count && lists.items[next] >> 32 == rank)
            next++;
        if (next == start)
            continue;
        struct assigner assigner = {
            pass, &pass->survey->own.items[survey_index_of(pass->survey, rank)], first, .end = end};
        status = assign_rank(&assigner, lists.items + start, next - start);
        assigner_free(&assigner);
    }
    array_free(&lists);
    return status;
}
