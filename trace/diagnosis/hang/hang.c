#include "trace/diagnosis/hang/graph.h"

const char *rank_state_name(enum rank_state state)
{
    static const char *const names[] = {[STATE_BLOCKED] = "blocked",
                                        [STATE_POLLING] = "polling",
                                        [STATE_FINALIZING] = "finalizing",
                                        [STATE_IN_CALL] = "in_call",
                                        [STATE_IN_OPENMP] = "blocked_in_openmp",
                                        [STATE_OUTSIDE_MPI] = "outside_mpi",
                                        [STATE_DIED] = "died",
                                        [STATE_ABORTED] = "aborted",
                                        [STATE_EXITED] = "exited",
                                        [STATE_FINISHED] = "finished",
                                        [STATE_UNRECORDED] = "unrecorded"};
    return names[state];
}

/* All the ranks of several needs, ascending and each once. */
static trace_status unite_needs(const struct wait_graph *graph, uint32_t rank, struct rank_set *all)
{
    const struct waiter *waiter = &graph->waiters.items[rank];
    all->ranks.count = 0;
    for (uint32_t i = waiter->first_need; i < waiter->end_need; i++) {
        const struct rank_set *set = &graph->sets.items[graph->needs.items[i].set];
        for (size_t at = 0; at < set->ranks.count; at++)
            if (set->ranks.items[at] != rank || !set->wildcard)
                TRACE_TRY(array_push(&all->ranks, set->ranks.items[at]));
    }
    array_sort(&all->ranks, compare_indexes);
    size_t kept = 0;
    for (size_t at = 0; at < all->ranks.count; at++)
        if (kept == 0 || all->ranks.items[at] != all->ranks.items[kept - 1])
            all->ranks.items[kept++] = all->ranks.items[at];
    all->ranks.count = kept;
    return TRACE_OK;
}

/* The set that holds all that the rank waits for, if one does: it spares uniting large sets. */
static const struct rank_set *covering_set(const struct wait_graph *graph,
                                           const struct waiter *waiter)
{
    const struct need *needs = graph->needs.items;
    bool one_set = true;
    for (uint32_t i = waiter->first_need; i < waiter->end_need; i++) {
        if (graph->sets.items[needs[i].set].ranks.count == graph->waiters.count)
            return &graph->sets.items[needs[i].set];
        one_set &= needs[i].set == needs[waiter->first_need].set;
    }
    return one_set ? &graph->sets.items[needs[waiter->first_need].set] : NULL;
}

static trace_status list_awaited(const struct rank_set *set, uint32_t rank, struct hang *hang,
                                 struct last_call *call)
{
    uint32_t listed[HANG_MAX_LISTED], number;
    bool has_self = set->wildcard && rank_set_has(set, rank);
    call->awaited = set->ranks.count - has_self;
    for (size_t at = 0; at < set->ranks.count && call->listed < HANG_MAX_LISTED; at++)
        if (set->ranks.items[at] != rank || !has_self)
            listed[call->listed++] = set->ranks.items[at];
    TRACE_TRY(pool_intern(&hang->lists, listed, call->listed * sizeof *listed, &number));
    call->waits_for = hang->lists.list.items[number].data;
    return TRACE_OK;
}

static trace_status add_last_call(const struct wait_graph *graph, uint32_t rank,
                                  struct rank_set *scratch, struct hang *hang)
{
    const struct stop *stop = &graph->evidence->stops.items[rank];
    const struct waiter *waiter = &graph->waiters.items[rank];
    bool waits = waiter->end_need > waiter->first_need;
    struct last_call call = {.state = stop->state,
                             .ending = stop->ending,
                             .site = stop->site,
                             .since = stop->since,
                             .samples = stop->samples,
                             .threads = stop->threads,
                             .device_wait = stop->device_wait,
                             .file_stop = stop->file_stop,
                             .blocked = stop->state <= STATE_FINALIZING,
                             .known = waits || !waiter->unknown,
                             .first = {.comm = NONE, .peer = NONE, .tag = NONE}};
    if (waits) {
        const struct rank_set *set = covering_set(graph, waiter);
        TRACE_TRY(set ? TRACE_OK : unite_needs(graph, rank, scratch));
        TRACE_TRY(list_awaited(set ? set : scratch, rank, hang, &call));
        const struct need *first = &graph->needs.items[waiter->first_need];
        call.any_of = waiter->any_of || (waiter->end_need == waiter->first_need + 1 &&
                                         graph->sets.items[first->set].wildcard);
        if (first->blocked)
            call.first = first->blocked->what;
    }
    return array_push(&hang->last_calls, call);
}

static uint64_t standstill_start(const struct hang *hang)
{
    uint64_t latest = 0;
    bool waits = false;
    for (size_t rank = 0; rank < hang->last_calls.count; rank++) {
        const struct last_call *call = &hang->last_calls.items[rank];
        latest = later(latest, later(call->since, call->threads.stuck_since));
        waits |= call->awaited || !call->known || call->stuck || call->state == STATE_IN_OPENMP;
    }
    return waits ? latest : 0;
}

static trace_status conclude(const struct model *model, struct evidence *evidence,
                             struct hang *hang)
{
    struct wait_graph graph;
    struct rank_set scratch = {0};
    hang->unfinished = true;
    hang->running = model->defs.is_running;
    hang->uncertain = !hang->running;
    for (size_t rank = 0; rank < evidence->stops.count; rank++)
        hang->uncertain &= evidence->stops.items[rank].ending == RANK_STOPPED ||
                           evidence->stops.items[rank].ending == RANK_MISSING;
    trace_status status = graph_build(model, evidence, &graph);
    for (uint32_t rank = 0; rank < evidence->stops.count && status == TRACE_OK; rank++)
        status = add_last_call(&graph, rank, &scratch, hang);
    if (status == TRACE_OK)
        graph_find_stuck(&graph, hang);
    hang->since = standstill_start(hang);
    if (status == TRACE_OK)
        status = graph_find_deadlock(&graph, hang);
    if (status == TRACE_OK)
        status = graph_group_ranks(&graph, hang);
    if (status == TRACE_OK)
        status = graph_explain(&graph, hang);
    if (status == TRACE_OK)
        status = graph_list_paths(&graph, hang);
    array_free(&scratch.ranks);
    graph_free(&graph);
    return status;
}

trace_status hang_explain(const struct team *team, const struct model *model, struct hang *hang)
{
    *hang = (struct hang){0};
    if (!model->defs.has_mpi || model->to < model->last_event || !evidence_exists(team, model))
        return TRACE_OK;
    struct evidence evidence;
    trace_status status = evidence_gather(team, model, &evidence);
    if (status == TRACE_OK && team->member == 0)
        status = conclude(model, &evidence, hang);
    evidence_free(&evidence);
    return team_agree(team, status);
}

const char *hang_headline(const struct hang *hang)
{
    return hang->running     ? "The job is still running"
           : hang->uncertain ? "The trace does not say how the run ended"
                             : "The run did not finish";
}

void hang_free(struct hang *hang)
{
    for (size_t i = 0; i < hang->groups.count; i++)
        array_free(&hang->groups.items[i].ranks);
    array_free(&hang->groups);
    texts_free(&hang->explanation);
    texts_free(&hang->paths);
    array_free(&hang->last_calls);
    array_free(&hang->deadlock);
    pool_free(&hang->lists);
}
