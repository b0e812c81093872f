/*
 * Finds the calls that never returned because a partner never came. They wait throughout, but get
 * no wait state, which needs a cause. Where all partners are in the same operation, the time is
 * MPI's own.
 */
#include "trace/analysis/matching.h"

struct blocked_matching {
    const struct model *model;
    ARRAY(uint64_t) keys; /* of what the ranks' unfinished calls wait for; sorted once shared */
};

static uint64_t collective_key(const struct model *model, const struct pending *what)
{
    bool has_sides = model->defs.comms.items[what->comm].remote_group != NONE;
    return hash_combine((uint64_t)what->comm << 32 | what->operation,
                        has_sides ? NONE : what->root);
}

/* The keys of the receives that could take a send are those with a wildcard in either place. */
enum { ANY_SOURCE = 1, ANY_TAG = 2, WILDCARD_FORMS = 4 };

static uint64_t message_key(enum pending_kind kind, uint32_t rank, const struct pending *what,
                            unsigned form)
{
    bool sends = what->kind == PENDING_SEND;
    uint64_t source = form & ANY_SOURCE ? NONE : sends ? rank : what->peer;
    uint64_t ends = source << 32 | (sends ? what->peer : rank);
    uint64_t envelope = (uint64_t)what->comm << 32 | (form & ANY_TAG ? NONE : what->tag);
    return hash_combine(hash_combine(kind, ends), envelope);
}

static unsigned forms_of(const struct pending *what)
{
    return what->kind == PENDING_SEND ? WILDCARD_FORMS : what->kind == PENDING_RECEIVE;
}

static trace_status add_keys(struct blocked_matching *matching, uint32_t rank)
{
    ARRAY_EACH (what, model_rank(matching->model, rank)->pending) {
        if (!what->awaited || what->comm == NONE)
            continue;
        if (what->kind == PENDING_COLLECTIVE)
            TRACE_TRY(array_push(&matching->keys, collective_key(matching->model, what)));
        for (unsigned form = 0; form < forms_of(what); form++)
            TRACE_TRY(array_push(&matching->keys, message_key(what->kind, rank, what, form)));
    }
    return TRACE_OK;
}

static trace_status pack_keys(void *context, byte_array *packed)
{
    struct blocked_matching *matching = context;
    return bytes_append(packed, matching->keys.items, matching->keys.count * sizeof(uint64_t));
}

static trace_status absorb_keys(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    struct blocked_matching *matching = context;
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        TRACE_TRY(array_push(&matching->keys, ((const uint64_t *)data)[i]));
    return TRACE_OK;
}

static void clear_keys(void *context)
{
    ((struct blocked_matching *)context)->keys.count = 0;
}

static uint32_t count_key(const struct blocked_matching *matching, uint64_t key)
{
    const uint64_t *keys = matching->keys.items;
    uint32_t count = matching->keys.count;
    return gallop(keys, sizeof key, 0, count, key, 0) -
           gallop(keys, sizeof key, 0, count, key - 1, 0);
}

static bool has_partners(const struct blocked_matching *matching, uint32_t rank,
                         const struct pending *what)
{
    const struct definitions *defs = &matching->model->defs;
    if (what->kind == PENDING_IO)
        return true;
    if (what->comm == NONE || matching->keys.count == 0)
        return false;
    if (what->kind == PENDING_COLLECTIVE) {
        const struct communicator *comm = &defs->comms.items[what->comm];
        uint32_t remote =
            comm->remote_group == NONE ? 0 : defs->groups.items[comm->remote_group].size;
        return count_key(matching, collective_key(matching->model, what)) >=
               defs->groups.items[comm->group].size + remote;
    }
    enum pending_kind other = what->kind == PENDING_SEND ? PENDING_RECEIVE : PENDING_SEND;
    for (unsigned form = 0; form < forms_of(what); form++)
        if (count_key(matching, message_key(other, rank, what, form)))
            return true;
    return false;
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
    struct blocked_matching matching = {.model = model};
    trace_status status = TRACE_OK;
    for (uint32_t rank = model->first_rank; rank < model->end_rank && status == TRACE_OK; rank++)
        status = add_keys(&matching, rank);
    status = team_agree(study->team, status);
    if (status == TRACE_OK)
        status = team_share(study->team, pack_keys, absorb_keys, clear_keys, &matching);
    array_sort(&matching.keys, compare_keys);
    for (uint32_t rank = model->first_rank; rank < model->end_rank && status == TRACE_OK; rank++)
        mark_rank(&matching, rank);
    array_free(&matching.keys);
    return status;
}
