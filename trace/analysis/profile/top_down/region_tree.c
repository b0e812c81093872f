/* The call tree of a trace that records when functions are entered and left. */
#include "trace/analysis/profile/top_down/rows.h"
#include "trace/model/call_tree.h"

struct open_region {
    uint64_t leave;
    uint32_t node, depth;
};

/* One rank's tree, and the walk along one of its threads. */
struct region_tree {
    const struct model *model;
    const struct rank *rank;
    struct call_tree stacks;
    inclusive_table rows; /* by node */
    ARRAY(struct open_region) open;
    uint32_t *fork_nodes; /* by fork: one more than the node of its parallel region, or 0 */
    const struct timeline *line;
    uint32_t call, span;
    uint64_t now;
};

static uint32_t open_node(const struct region_tree *tree)
{
    return tree->open.count ? tree->open.items[tree->open.count - 1].node : NONE;
}

/* Ranks number their nodes differently, so rows are matched by a hash of the path. */
static trace_status find_child(struct region_tree *tree, uint32_t region, uint32_t *node)
{
    uint32_t parent = *node = open_node(tree);
    bool has_parent = parent < tree->rows.count;
    if (has_parent && tree->rows.items[parent].region == region)
        return TRACE_OK;
    TRACE_TRY(call_tree_descend(&tree->stacks, region, node));
    if (*node < tree->rows.count)
        return TRACE_OK;
    uint64_t above = has_parent ? tree->rows.items[parent].key : TREE_TOP;
    return array_push(&tree->rows, (struct inclusive_row){.key = hash_combine(above, region),
                                                          .parent_key = above,
                                                          .parent = parent,
                                                          .context = NONE,
                                                          .region = region});
}

/* Outside all regions, a thread that is in no team and never calls MPI is taken to be idle. */
static trace_status compute_until(struct region_tree *tree, uint64_t time)
{
    uint32_t node = open_node(tree);
    if (time <= tree->now)
        return TRACE_OK;
    uint64_t work = time - tree->now - timeline_inactive(tree->line, tree->now, time, &tree->span);
    if (tree->model->is_totalled)
        work = scale_figure(work, model_judged(tree->model, tree->now, time), time - tree->now);
    if (node == NONE && work && (tree->line->calls || tree->line->spans.count))
        TRACE_TRY(find_child(tree, NONE, &node));
    if (node != NONE)
        tree->rows.items[node].times.compute += work;
    tree->now = time;
    return TRACE_OK;
}

/* The totals of a region do not say along which path it was entered, so the detail is scaled. */
static void add_call(const struct region_tree *tree, const struct call *call, struct inclusive *sum)
{
    const struct model *model = tree->model;
    if (!model->is_totalled) {
        inclusive_add_call(sum, model, tree->rank, tree->line, tree->call);
        return;
    }
    sum->calls +=
        call_count(tree->rank, tree->call) * call_scale_count(model, tree->rank, tree->line, call);
    sum->mpi += call_scale(model, tree->rank, tree->line, call, call->leave - call->enter).all;
    sum->wait += call_scale_waiting(model, tree->rank, tree->line, call).all;
}

/* A call that takes no time at the very edge of a region lies inside it. */
static trace_status advance(struct region_tree *tree, uint64_t time, bool is_leave)
{
    for (; tree->call < tree->line->end_call; tree->call++) {
        const struct call *call = &tree->rank->calls.items[tree->call];
        if (call->enter >= time && !(is_leave && call->leave <= time))
            break;
        TRACE_TRY(compute_until(tree, call->enter));
        tree->now = later(tree->now, call->leave);
        const struct region *function = call_region(tree->model, call);
        if (function->kind != REGION_MPI)
            continue;
        uint32_t node;
        TRACE_TRY(find_child(tree, function - tree->model->defs.regions.items, &node));
        add_call(tree, call, &tree->rows.items[node].times);
    }
    return compute_until(tree, time);
}

static trace_status leave_down_to(struct region_tree *tree, uint32_t depth)
{
    for (; tree->open.count && tree->open.items[tree->open.count - 1].depth >= depth;
         tree->open.count--)
        TRACE_TRY(advance(tree, tree->open.items[tree->open.count - 1].leave, true));
    return TRACE_OK;
}

/* All the threads of a team have their parts under the node of the one that forked it. */
static trace_status find_node(struct region_tree *tree, uint32_t location,
                              const struct visit *visit, uint32_t *node)
{
    const span_array *spans = &tree->line->spans;
    tree->span = spans_find(spans, visit->enter, tree->span);
    uint32_t fork = tree->span < spans->count ? spans->items[tree->span].fork : NONE;
    if (fork == NONE || tree->rank->forks.items[fork].region != visit->region)
        return find_child(tree, visit->region, node);
    if (tree->rank->forks.items[fork].location != location && tree->fork_nodes[fork]) {
        *node = tree->fork_nodes[fork] - 1;
        return TRACE_OK;
    }
    TRACE_TRY(find_child(tree, visit->region, node));
    tree->fork_nodes[fork] = *node + 1;
    return TRACE_OK;
}

static trace_status walk_thread(struct region_tree *tree, uint32_t location)
{
    struct instance span = thread_span(tree->model, tree->rank, location);
    tree->line = model_timeline(tree->model, location);
    tree->call = tree->line->first_call;
    tree->now = span.begin;
    for (size_t i = 0; i < tree->line->visits.count; i++) {
        const struct visit *visit = &tree->line->visits.items[i];
        uint32_t node;
        TRACE_TRY(leave_down_to(tree, visit->depth));
        TRACE_TRY(advance(tree, visit->enter, false));
        TRACE_TRY(find_node(tree, location, visit, &node));
        TRACE_TRY(array_push(&tree->open, (struct open_region){visit->leave, node, visit->depth}));
    }
    TRACE_TRY(leave_down_to(tree, 0));
    return advance(tree, span.end, true);
}

static trace_status add_rank(struct region_tree *tree, struct tally *tally, unsigned worker,
                             uint32_t number)
{
    TRACE_TRY(allocate_items(tree->fork_nodes, tree->rank->forks.count));
    RANK_EACH_LOCATION (at, &tree->model->defs, number)
        if (tree->model->defs.locations.items[at].is_thread)
            TRACE_TRY(walk_thread(tree, at));
    struct inclusive_row *rows = tree->rows.items;
    for (size_t i = 0; i < tree->rows.count; i++)
        rows[i].times.self = rows[i].times.compute + rows[i].times.mpi;
    /* A node comes after its parent. */
    for (size_t i = tree->rows.count; i-- > 0;) {
        if (rows[i].parent != NONE)
            inclusive_add(&rows[rows[i].parent].times, &rows[i].times);
        TRACE_TRY(inclusive_rows_add(tally, worker, number, rows[i]));
    }
    return TRACE_OK;
}

trace_status region_tree_add_rank(void *context, uint32_t rank, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    struct region_tree tree = {.model = model, .rank = model_rank(model, rank)};
    trace_status status = add_rank(&tree, tally, worker, rank);
    call_tree_free(&tree.stacks);
    array_free(&tree.rows);
    array_free(&tree.open);
    free(tree.fork_nodes);
    return status;
}
