#include "trace/diagnosis/hang/graph.h"

#include "trace/rules/collectives.h"

/* Every MPI buffers a message this small, so its send does not wait for the receiver. */
enum { SURELY_BUFFERED = 1024 };

/* A message that is on its way arrives within this many seconds. */
static const double LONGEST_TRANSFER = 1;

enum set_kind { SET_WILDCARD, SET_COLLECTIVE, SET_SCAN, SET_FINALIZE };

static uint32_t rank_count(const struct wait_graph *graph)
{
    return graph->evidence->stops.count;
}

static const struct stop *stop_of(const struct wait_graph *graph, uint32_t rank)
{
    return &graph->evidence->stops.items[rank];
}

/* Finds the set with this key, or else adds an empty one and gives it as `fresh`. */
static trace_status share_set(struct wait_graph *graph, uint64_t key, uint32_t *set,
                              struct rank_set **fresh)
{
    size_t known = graph->sets.count;
    struct rank_set *found;
    TRY_KEYED_ITEM(found, &graph->sets, key, (struct rank_set){0});
    *set = found - graph->sets.items;
    *fresh = *set == known ? found : NULL;
    return TRACE_OK;
}

static trace_status add_group(const struct wait_graph *graph, const struct group *group,
                              struct rank_set *set)
{
    for (uint32_t i = 0; group && !group->is_self && i < group->size; i++)
        if (group->ranks[i] < rank_count(graph))
            TRACE_TRY(array_push(&set->ranks, group->ranks[i]));
    array_sort(&set->ranks, compare_indexes);
    return TRACE_OK;
}

static trace_status need_set(struct wait_graph *graph, uint32_t set,
                             const struct blocked_operation *blocked)
{
    return graph->sets.items[set].ranks.count
               ? array_push(&graph->needs, (struct need){set, blocked})
               : TRACE_OK;
}

static trace_status need_rank(struct wait_graph *graph, uint32_t rank,
                              const struct blocked_operation *blocked)
{
    TRACE_TRY(array_push(&graph->sets, (struct rank_set){0}));
    TRACE_TRY(array_push(&graph->sets.items[graph->sets.count - 1].ranks, rank));
    return need_set(graph, graph->sets.count - 1, blocked);
}

static trace_status need_sender(struct wait_graph *graph, const struct blocked_operation *blocked)
{
    if (blocked->what.peer != NONE)
        return need_rank(graph, blocked->what.peer, blocked);
    const struct group *peers =
        definitions_peers(&graph->model->defs, blocked->what.comm, blocked->rank);
    if (!peers || peers->is_self || (peers->size == 1 && peers->ranks[0] == blocked->rank))
        return need_rank(graph, blocked->rank, blocked);
    uint32_t set;
    struct rank_set *fresh;
    TRACE_TRY(share_set(graph, hash_combine(SET_WILDCARD, (uintptr_t)peers), &set, &fresh));
    if (fresh) {
        fresh->wildcard = true;
        TRACE_TRY(add_group(graph, peers, fresh));
    }
    return need_set(graph, set, blocked);
}

/* Gives a waiting receive a message that was sent to it, if there is one. */
static bool match_unreceived(struct evidence *evidence, const struct blocked_operation *blocked)
{
    const struct pending *wanted = &blocked->what;
    for (size_t i = evidence_first_unreceived(evidence, blocked->rank, wanted->comm,
                                              wanted->peer == NONE ? 0 : wanted->peer, 0);
         i < evidence->unreceived.count; i++) {
        struct unreceived *sent = &evidence->unreceived.items[i];
        if (sent->to != blocked->rank || sent->comm != wanted->comm ||
            (wanted->peer != NONE && sent->from != wanted->peer))
            break;
        if (sent->count && (wanted->tag == NONE || sent->tag == wanted->tag)) {
            sent->count--;
            return true;
        }
    }
    return false;
}

static bool has_waited_long(const struct wait_graph *graph, uint32_t rank)
{
    uint64_t end = graph->model->last_event, since = stop_of(graph, rank)->since;
    since += clock_error_around(&graph->model->clock_error, &graph->model->defs, rank);
    return end > since && model_seconds(graph->model, end - since) > LONGEST_TRANSFER;
}

static bool send_is_stuck(const struct wait_graph *graph, const struct blocked_operation *blocked)
{
    const struct evidence *evidence = graph->evidence;
    const struct pending *send = &blocked->what;
    size_t at =
        evidence_first_unreceived(evidence, send->peer, send->comm, blocked->rank, send->tag);
    const struct unreceived *sent =
        at < evidence->unreceived.count ? &evidence->unreceived.items[at] : NULL;
    if (!sent || sent->to != send->peer || sent->comm != send->comm ||
        sent->from != blocked->rank || sent->tag != send->tag || sent->count == 0)
        return false;
    return !stop_of(graph, send->peer)->open_receives || has_waited_long(graph, blocked->rank);
}

static bool is_buffered_send(const struct model *model, const struct pending *send)
{
    return send->kind == PENDING_SEND && send->bytes <= SURELY_BUFFERED &&
           !(send->site != NONE && site_region(model, send->site)->traits & TRAIT_SYNCHRONOUS);
}

bool graph_arrival_agrees(const struct wait_graph *graph, const struct blocked_operation *blocked,
                          const struct hang_arrival *arrival)
{
    /* A collective on an unnamed communicator may have shifted either's count. */
    if (arrival->operation == NONE || blocked->what.operation == NONE ||
        blocked->what.operation == COLLECTIVE_ON_FILE ||
        stop_of(graph, blocked->rank)->open_collectives ||
        stop_of(graph, arrival->rank)->open_collectives)
        return true;
    bool inter = graph->model->defs.comms.items[blocked->what.comm].remote_group != NONE;
    return arrival->operation == blocked->what.operation &&
           arrival->nonblocking == blocked->what.is_request &&
           (inter || arrival->root == blocked->what.root);
}

/* Keeps those of the communicator's ranks that have not joined the blocked collective. */
static void keep_absent(struct wait_graph *graph, const struct blocked_operation *blocked,
                        struct rank_set *set)
{
    const struct evidence *evidence = graph->evidence;
    size_t at = evidence_first_arrival(evidence, blocked->series, blocked->sequence), kept = 0;
    size_t end = evidence_first_arrival(evidence, blocked->series, blocked->sequence + 1);
    bool root_absent = false;
    for (size_t i = 0; i < set->ranks.count; i++) {
        uint32_t rank = set->ranks.items[i];
        while (at < end && evidence->arrivals.items[at].rank < rank)
            at++;
        bool arrived = at < end && evidence->arrivals.items[at].rank == rank;
        if (arrived ? graph_arrival_agrees(graph, blocked, &evidence->arrivals.items[at])
                    : blocked->what.is_request && stop_of(graph, rank)->open_collectives)
            continue;
        if (arrived && !graph->mismatch)
            graph->mismatch = blocked;
        root_absent |= rank == blocked->what.root;
        set->ranks.items[kept++] = rank;
    }
    set->ranks.count = kept;
    if (root_absent && collective_flow(blocked->what.operation) == FLOW_ONE_TO_ALL) {
        set->ranks.items[0] = blocked->what.root;
        set->ranks.count = 1;
    }
}

/* The counts are capped, or the sets that follow from them could take the square of the ranks. */
static trace_status count_absent_before(const struct group *group, struct rank_set *absent)
{
    for (uint32_t i = 0, count = 0; i < group->size; i++) {
        TRACE_TRY(
            map_put(&absent->absent_before, group->ranks[i], earlier(count, HANG_MAX_LISTED)));
        count += rank_set_has(absent, group->ranks[i]);
    }
    return TRACE_OK;
}

/* Turns the set of all ranks that are absent from a scan into that of the first `count`. */
static trace_status share_first_absent(struct wait_graph *graph, const struct group *group,
                                       uint64_t count, uint32_t *set)
{
    uint32_t all = *set;
    struct rank_set *fresh;
    TRACE_TRY(share_set(graph, hash_combine(SET_SCAN, count << 32 | all), set, &fresh));
    if (!fresh)
        return TRACE_OK;
    for (uint32_t i = 0; fresh->ranks.count < count; i++)
        if (rank_set_has(&graph->sets.items[all], group->ranks[i]))
            TRACE_TRY(array_push(&fresh->ranks, group->ranks[i]));
    array_sort(&fresh->ranks, compare_indexes);
    return TRACE_OK;
}

/*
 * Any collective may synchronise, so any absent rank may hold it up. But if it takes data from
 * absent ranks, as from a root or from those before it in a scan, only they are named.
 */
static trace_status need_absent(struct wait_graph *graph, const struct blocked_operation *blocked)
{
    const struct pending *what = &blocked->what;
    uint64_t parts[] = {blocked->series, blocked->sequence, what->operation, what->root,
                        what->is_request};
    const struct definitions *defs = &graph->model->defs;
    const struct communicator *comm = &defs->comms.items[what->comm];
    uint32_t set;
    struct rank_set *fresh;
    TRACE_TRY(share_set(graph, hash_bytes(SET_COLLECTIVE, parts, sizeof parts), &set, &fresh));
    if (fresh) {
        if (comm->group != NONE)
            TRACE_TRY(add_group(graph, &defs->groups.items[comm->group], fresh));
        if (comm->remote_group != NONE)
            TRACE_TRY(add_group(graph, &defs->groups.items[comm->remote_group], fresh));
        keep_absent(graph, blocked, fresh);
        if (collective_flow(what->operation) == FLOW_PREFIX)
            TRACE_TRY(count_absent_before(&defs->groups.items[comm->group], fresh));
    }
    uint64_t before = map_count(&graph->sets.items[set].absent_before, blocked->rank);
    if (before)
        TRACE_TRY(share_first_absent(graph, &defs->groups.items[comm->group], before, &set));
    return need_set(graph, set, blocked);
}

static trace_status need_all_to_finalize(struct wait_graph *graph)
{
    uint32_t set;
    struct rank_set *fresh;
    TRACE_TRY(share_set(graph, SET_FINALIZE, &set, &fresh));
    for (uint32_t rank = 0; fresh && rank < rank_count(graph); rank++)
        if (stop_of(graph, rank)->state != STATE_FINALIZING &&
            stop_of(graph, rank)->state != STATE_FINISHED)
            TRACE_TRY(array_push(&fresh->ranks, rank));
    return need_set(graph, set, NULL);
}

/*
 * Not all of a communicator creates a group's, before --from windows are counted one by one, and
 * the merger does not make up for calls on a file that were not recorded.
 */
static bool has_known_members(const struct model *model, const struct region *collective)
{
    return !(collective->traits & TRAIT_SUBGROUP) &&
           !(collective->group == GROUP_FILE && model->unrecorded_until) &&
           !(collective->group == GROUP_ONE_SIDED && model->from > model->first_event);
}

static bool is_known(const struct wait_graph *graph, const struct pending *what)
{
    if (what->comm == NONE)
        return false;
    if (what->kind == PENDING_COLLECTIVE)
        return what->site == NONE ||
               has_known_members(graph->model, site_region(graph->model, what->site));
    return what->peer < rank_count(graph)
               ? what->kind == PENDING_SEND || what->kind == PENDING_RECEIVE
               : what->peer == NONE && what->kind == PENDING_RECEIVE;
}

static trace_status need_partner(struct wait_graph *graph, const struct blocked_operation *blocked,
                                 bool served)
{
    if (blocked->what.kind == PENDING_COLLECTIVE)
        return need_absent(graph, blocked);
    if (blocked->what.kind == PENDING_RECEIVE)
        return served ? TRACE_OK : need_sender(graph, blocked);
    return send_is_stuck(graph, blocked) ? need_rank(graph, blocked->what.peer, blocked) : TRACE_OK;
}

/* Small sends have long completed unless nothing else explains a long wait. */
static void drop_buffered_sends(struct wait_graph *graph, const struct waiter *waiter)
{
    struct need *needs = graph->needs.items;
    size_t kept = waiter->first_need;
    for (size_t i = kept; i < graph->needs.count; i++)
        if (!is_buffered_send(graph->model, &needs[i].blocked->what))
            needs[kept++] = needs[i];
    if (kept > waiter->first_need || !has_waited_long(graph, graph->waiters.count))
        graph->needs.count = kept;
}

static trace_status add_waiter(struct wait_graph *graph, const struct blocked_operation *blocked,
                               size_t count, const bool *served)
{
    const struct stop *stop = stop_of(graph, graph->waiters.count);
    struct waiter waiter = {.first_need = graph->needs.count};
    if (stop->state == STATE_FINALIZING) {
        TRACE_TRY(need_all_to_finalize(graph));
    } else if (stop->state == STATE_BLOCKED || stop->state == STATE_POLLING) {
        bool one_is_met = false;
        waiter.unknown = count == 0;
        waiter.any_of =
            count > 1 && site_region(graph->model, stop->site)->traits & TRAIT_ANY_REQUEST;
        for (size_t i = 0; i < count; i++) {
            size_t before = graph->needs.count;
            bool known = is_known(graph, &blocked[i].what);
            TRACE_TRY(known ? need_partner(graph, &blocked[i], served[i]) : TRACE_OK);
            waiter.unknown |= !known;
            one_is_met |= known && graph->needs.count == before;
            waiter.several_threads |= blocked[i].what.location != blocked[0].what.location;
        }
        if (!waiter.any_of)
            drop_buffered_sends(graph, &waiter);
        else if (one_is_met)
            graph->needs.count = waiter.first_need;
    }
    waiter.end_need = graph->needs.count;
    return array_push(&graph->waiters, waiter);
}

trace_status graph_build(const struct model *model, struct evidence *evidence,
                         struct wait_graph *graph)
{
    *graph = (struct wait_graph){.model = model, .evidence = evidence};
    const struct blocked_operation *blocked = evidence->blocked.items;
    bool *served;
    TRACE_TRY(allocate_items(served, evidence->blocked.count));
    for (size_t i = 0; i < evidence->blocked.count; i++)
        served[i] =
            blocked[i].what.kind == PENDING_RECEIVE && match_unreceived(evidence, &blocked[i]);
    trace_status status = TRACE_OK;
    for (size_t rank = 0, first = 0; rank < rank_count(graph) && status == TRACE_OK; rank++) {
        size_t end = first;
        while (end < evidence->blocked.count && blocked[end].rank == rank)
            end++;
        status =
            add_waiter(graph, end > first ? &blocked[first] : NULL, end - first, served + first);
        first = end;
    }
    free(served);
    return status;
}

void graph_free(struct wait_graph *graph)
{
    for (size_t i = 0; i < graph->sets.count; i++) {
        array_free(&graph->sets.items[i].ranks);
        map_free(&graph->sets.items[i].absent_before);
    }
    keyed_free(&graph->sets);
    array_free(&graph->needs);
    array_free(&graph->waiters);
}
