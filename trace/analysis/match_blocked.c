/*
 * Finds the calls that never returned because a partner never came. They wait throughout, but get
 * no wait state, which needs a cause. Where all partners have come, the time is MPI's own.
 *
 * A call names all its requests, also those that are done, and a neighbour may be a step ahead with
 * the same tags. So messages are counted: those not yet received, and the receives that await them.
 */
#include "trace/analysis/matching.h"

struct keyed_count {
    uint64_t key, count;
};

struct blocked_matching {
    const struct model *model;
    ARRAY(struct keyed_count) listed; /* unreceived sends, and awaited receives and collectives */
    struct map counts;                /* the same of all members, summed by key */
};

static uint64_t collective_key(const struct model *model, const struct pending *what)
{
    bool has_sides = model->defs.comms.items[what->comm].remote_group != NONE;
    return hash_combine((uint64_t)what->comm << 32 | what->operation,
                        has_sides ? NONE : what->root);
}

struct message_envelope {
    uint32_t from, to, comm, tag;
};

static struct message_envelope envelope_of(uint32_t rank, const struct pending *what)
{
    return what->kind == PENDING_SEND
               ? (struct message_envelope){rank, what->peer, what->comm, what->tag}
               : (struct message_envelope){what->peer, rank, what->comm, what->tag};
}

/* The receives that could take a send are those with a wildcard in either place. */
enum wildcards { EXACT, ANY_SOURCE, ANY_TAG, WILDCARD_FORMS = 4 };

static uint64_t message_key(enum pending_kind kind, struct message_envelope envelope,
                            enum wildcards form)
{
    uint64_t from = form & ANY_SOURCE ? NONE : envelope.from;
    return hash_combine(hash_combine(kind, from << 32 | envelope.to),
                        (uint64_t)envelope.comm << 32 | (form & ANY_TAG ? NONE : envelope.tag));
}

static trace_status list_key(struct blocked_matching *matching, uint64_t key, uint64_t count)
{
    return array_push(&matching->listed, (struct keyed_count){key, count});
}

static trace_status list_sends(struct blocked_matching *matching, uint32_t rank,
                               const struct unreceived_total *sent)
{
    struct message_envelope envelope = {rank, sent->peer, sent->comm, sent->tag};
    for (enum wildcards form = EXACT; form < WILDCARD_FORMS; form++)
        TRACE_TRY(list_key(matching, message_key(PENDING_SEND, envelope, form), sent->count));
    return TRACE_OK;
}

static trace_status list_rank(struct blocked_matching *matching, const struct study *study,
                              uint32_t rank)
{
    ARRAY_EACH (sent, matches_of(study, rank)->unreceived)
        TRACE_TRY(list_sends(matching, rank, sent));
    ARRAY_EACH (sent, model_rank(study->model, rank)->unreceived)
        TRACE_TRY(list_sends(matching, rank, sent));
    ARRAY_EACH (what, model_rank(study->model, rank)->pending) {
        if (!what->awaited || what->comm == NONE)
            continue;
        if (what->kind == PENDING_COLLECTIVE)
            TRACE_TRY(list_key(matching, collective_key(study->model, what), 1));
        if (what->kind == PENDING_RECEIVE)
            TRACE_TRY(
                list_key(matching, message_key(what->kind, envelope_of(rank, what), EXACT), 1));
    }
    return TRACE_OK;
}

static trace_status pack_listed(void *context, byte_array *packed)
{
    struct blocked_matching *matching = context;
    return bytes_append(packed, matching->listed.items,
                        matching->listed.count * sizeof *matching->listed.items);
}

static trace_status absorb_listed(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    struct blocked_matching *matching = context;
    for (size_t i = 0; i < size / sizeof(struct keyed_count); i++)
        TRACE_TRY(array_push(&matching->listed, ((const struct keyed_count *)data)[i]));
    return TRACE_OK;
}

static void clear_listed(void *context)
{
    ((struct blocked_matching *)context)->listed.count = 0;
}

static trace_status sum_listed(struct blocked_matching *matching)
{
    ARRAY_EACH (item, matching->listed)
        TRACE_TRY(map_put(&matching->counts, item->key,
                          map_count(&matching->counts, item->key) + item->count));
    return TRACE_OK;
}

static bool has_partners(const struct blocked_matching *matching, uint32_t rank,
                         const struct pending *what)
{
    const struct definitions *defs = &matching->model->defs;
    const struct map *counts = &matching->counts;
    if (what->kind == PENDING_IO)
        return true;
    if (what->comm == NONE || what->kind == PENDING_UNKNOWN)
        return false;
    if (what->kind == PENDING_COLLECTIVE) {
        const struct communicator *comm = &defs->comms.items[what->comm];
        uint32_t remote =
            comm->remote_group == NONE ? 0 : defs->groups.items[comm->remote_group].size;
        return map_count(counts, collective_key(matching->model, what)) >=
               defs->groups.items[comm->group].size + remote;
    }
    struct message_envelope envelope = envelope_of(rank, what);
    uint64_t sends = map_count(counts, message_key(PENDING_SEND, envelope, EXACT)), receives = 0;
    if (what->kind == PENDING_RECEIVE)
        return sends >= map_count(counts, message_key(PENDING_RECEIVE, envelope, EXACT));
    for (enum wildcards form = EXACT; form < WILDCARD_FORMS; form++)
        receives += map_count(counts, message_key(PENDING_RECEIVE, envelope, form));
    return receives >= sends;
}

/* Polling and I/O have figures of their own. Without its records, a call goes by its function. */
static bool lacks_partner(const struct blocked_matching *matching, uint32_t rank, uint32_t location,
                          const struct region *function)
{
    if (function->traits & TRAIT_MAKES_REQUEST || function->group == GROUP_TEST ||
        function->group == GROUP_IPROBE || function->group == GROUP_FILE)
        return false;
    bool is_described = false;
    ARRAY_EACH (what, model_rank(matching->model, rank)->pending) {
        if (!what->awaited || what->location != location)
            continue;
        if (!has_partners(matching, rank, what))
            return true;
        is_described = true;
    }
    return !is_described && function->group >= GROUP_POINT_TO_POINT;
}

static void mark_rank(const struct blocked_matching *matching, uint32_t number)
{
    const struct model *model = matching->model;
    struct rank *rank = model_rank(model, number);
    RANK_EACH_LOCATION (location, &model->defs, number) {
        const struct timeline *line = model_timeline(model, location);
        if (line->first_call == line->end_call)
            continue;
        struct call *last = &rank->calls.items[line->end_call - 1];
        if (last->unfinished && last->enter < last->leave && last->enter >= rank->begin &&
            last->leave <= rank->end &&
            lacks_partner(matching, number, location, call_region(model, last))) {
            last->pattern = PATTERN_NEVER_RETURNED;
            last->wait = NONE;
        }
    }
}

trace_status match_blocked(const struct study *study)
{
    const struct model *model = study->model;
    if (model->finished)
        return TRACE_OK;
    struct blocked_matching matching = {.model = model};
    trace_status status = TRACE_OK;
    for (uint32_t rank = model->first_rank; rank < model->end_rank && status == TRACE_OK; rank++)
        status = list_rank(&matching, study, rank);
    status = team_agree(study->team, status);
    if (status == TRACE_OK)
        status = team_share(study->team, pack_listed, absorb_listed, clear_listed, &matching);
    if (status == TRACE_OK)
        status = team_agree(study->team, sum_listed(&matching));
    for (uint32_t rank = model->first_rank; rank < model->end_rank && status == TRACE_OK; rank++)
        mark_rank(&matching, rank);
    array_free(&matching.listed);
    map_free(&matching.counts);
    return status;
}
