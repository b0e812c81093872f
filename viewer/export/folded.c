/*
 * Folded stacks: a line for each call stack, outermost frame first, and its weight. The weight is
 * a number of samples or, in a trace without samples, nanoseconds.
 */
#include "trace/base/order.h"
#include "trace/model/call_tree.h"
#include "viewer/cli/cli.h"
#include "viewer/cli/text.h"
#include "viewer/export/pieces.h"

/* Frames of our own, which are numbered after the trace's regions. */
enum frame_mark {
    MARK_WAIT,
    MARK_LOCK_WAIT,
    MARK_IDLE,
    MARK_SPIN,
    MARK_DEVICE_WAIT,
    MARK_DEVICE,
    MARK_TOTALLED,
    MARK_MPI,
    MARK_OUTSIDE_MPI,
    MARK_UNRECORDED,
    MARK_UNKNOWN
};
static const char *const mark_names[] = {
    "[OpenMP waiting]", "[lock waiting]", "[idle]",     "[OpenMP waiting or idle]",
    "[device waiting]", "[device]",       "[totalled]", "[MPI]",
    "[outside MPI]",    "(not recorded)", "[unknown]"};

struct open_stack {
    uint32_t node;
    uint32_t task; /* the innermost among its frames, or NONE */
};

struct stack_tree {
    const struct exported_trace *trace;
    struct call_tree stacks;
    ARRAY(uint64_t) weights; /* of the empty stack, and then by node */
    struct map calls;        /* their nodes, by the node of the open regions and the site */
    ARRAY(uint32_t) path;
    ARRAY(struct open_stack) open; /* of each open region, after that of none */
};

static inline trace_status add_weight(struct stack_tree *tree, uint32_t node, uint64_t weight)
{
    uint32_t index = node + 1; /* 0 for NONE */
    while (tree->weights.count <= index)
        TRACE_TRY(array_push(&tree->weights, 0));
    tree->weights.items[index] += weight;
    return TRACE_OK;
}

static trace_status descend_to_mark(struct stack_tree *tree, enum frame_mark mark, uint32_t *node)
{
    return call_tree_descend(&tree->stacks, tree->trace->model.defs.regions.count + mark, node);
}

static trace_status add_marked(struct stack_tree *tree, uint32_t node, enum frame_mark mark,
                               uint64_t weight)
{
    if (!weight)
        return TRACE_OK;
    TRACE_TRY(descend_to_mark(tree, mark, &node));
    return add_weight(tree, node, weight);
}

static trace_status add_samples(struct stack_tree *tree, uint32_t location)
{
    const struct timeline *line = model_timeline(&tree->trace->model, location);
    for (size_t i = 0; i < line->samples.count; i++) {
        uint32_t node;
        TRACE_TRY(call_tree_add_context(&tree->stacks, &tree->trace->model.defs,
                                        line->samples.items[i].context, &node));
        TRACE_TRY(add_weight(tree, node, 1));
    }
    ARRAY_EACH (total, line->totals.samples) {
        uint32_t node;
        TRACE_TRY(
            call_tree_add_context(&tree->stacks, &tree->trace->model.defs, total->context, &node));
        TRACE_TRY(node == NONE ? add_marked(tree, NONE, MARK_UNKNOWN, total->count)
                               : add_weight(tree, node, total->count));
    }
    return add_marked(tree, NONE, MARK_SPIN, line->inactive_samples);
}

/* The name of the innermost instrumented function among the open regions, or NULL. */
static const char *open_function(const struct stack_tree *tree, uint32_t node)
{
    const struct definitions *defs = &tree->trace->model.defs;
    for (; node != NONE; node = tree->stacks.nodes.items[node].parent) {
        uint32_t region = tree->stacks.nodes.items[node].region;
        if (region < defs->regions.count && defs->regions.items[region].kind == REGION_FUNCTION)
            return defs->regions.items[region].name;
    }
    return NULL;
}

/* Adds a path beneath the open regions, but for the functions that those show already. */
static trace_status descend_along(struct stack_tree *tree, uint32_t context, uint32_t *node)
{
    const struct model *model = &tree->trace->model;
    const char *open = open_function(tree, *node);
    for (; context != NONE; context = model->defs.contexts.items[context].parent) {
        uint32_t region = model->defs.contexts.items[context].region;
        /* Equal texts have equal addresses. */
        if (region != NONE && model->defs.regions.items[region].name == open)
            break;
        if (!context_is_startup(model, context))
            TRACE_TRY(array_push(&tree->path, region));
    }
    while (tree->path.count)
        TRACE_TRY(call_tree_descend(&tree->stacks, tree->path.items[--tree->path.count], node));
    return TRACE_OK;
}

static trace_status descend_to_call(struct stack_tree *tree, uint32_t site, uint32_t *node)
{
    const struct model *model = &tree->trace->model;
    uint64_t key = call_tree_key(*node, site), known = map_get(&tree->calls, key);
    if (known != MAP_ABSENT) {
        *node = known;
        return TRACE_OK;
    }
    TRACE_TRY(descend_along(tree, model->sites.items[site].context, node));
    TRACE_TRY(call_tree_descend(&tree->stacks, model->sites.items[site].region, node));
    return map_put(&tree->calls, key, *node);
}

/* A task is no visit, so its frame goes in before that of a region which begins within it. */
static trace_status enter_region(void *context, const struct visit *visit, uint32_t depth,
                                 uint32_t task)
{
    struct stack_tree *tree = context;
    struct open_stack stack = tree->open.items[depth];
    tree->open.count = depth + 1;
    if (task != NONE && task != stack.task) {
        stack.task = task;
        TRACE_TRY(call_tree_descend(&tree->stacks, task, &stack.node));
    }
    TRACE_TRY(call_tree_descend(&tree->stacks, visit->region, &stack.node));
    return array_push(&tree->open, stack);
}

/* Parallel regions and waits for devices are visits, and so have their frames already. */
static bool needs_frame(const struct stack_tree *tree, struct open_stack stack, uint32_t region)
{
    if (region == NONE || region == stack.task)
        return false;
    enum region_kind kind = tree->trace->model.defs.regions.items[region].kind;
    return kind != REGION_PARALLEL && kind != REGION_DEVICE_WAIT;
}

/* The ticks of each state go under a frame that says what they are. Work needs none. */
static trace_status add_activity(struct stack_tree *tree, struct open_stack stack,
                                 const struct piece *piece)
{
    const struct activity *activity = &piece->activity;
    uint32_t node = stack.node;
    if (activity->kind == ACTIVITY_STRETCH) {
        node = NONE;
        TRACE_TRY(call_tree_descend(&tree->stacks, tree->trace->model.defs.totalled_region, &node));
        return add_marked(
            tree, node, MARK_OUTSIDE_MPI,
            export_duration(tree->trace, activity->begin, activity->end - activity->begin));
    }
    if (activity->kind == ACTIVITY_TOTALLED)
        TRACE_TRY(descend_to_mark(tree, MARK_TOTALLED, &node));
    else if (needs_frame(tree, stack, activity->region))
        TRACE_TRY(call_tree_descend(&tree->stacks, activity->region, &node));
    uint64_t begin = activity->begin, weights[THREAD_STATES];
    for (enum thread_state state = 0; state < THREAD_STATES; begin += activity->ticks[state++])
        weights[state] = export_duration(tree->trace, begin, activity->ticks[state]);
    if (activity->kind == ACTIVITY_DEVICE_WAIT)
        return add_marked(tree, node, MARK_DEVICE_WAIT, weights[THREAD_WORKING]);
    if (activity->kind == ACTIVITY_FILE_IO) {
        const struct timeline *line = model_timeline(&tree->trace->model, piece->location);
        const struct file_call *call = &line->file_calls.items[activity->file_call];
        uint32_t called = node;
        uint64_t weight = export_duration(tree->trace, activity->begin, activity->file_ticks);
        if (!call->is_visit)
            TRACE_TRY(descend_to_call(tree, call->site, &called));
        TRACE_TRY(add_weight(tree, called, weight));
        weights[THREAD_WORKING] -= weight;
    }
    TRACE_TRY(add_weight(tree, node, weights[THREAD_WORKING]));
    TRACE_TRY(add_marked(tree, node,
                         activity->kind == ACTIVITY_LOCK_WAIT ? MARK_LOCK_WAIT : MARK_WAIT,
                         weights[THREAD_WAITING]));
    return add_marked(tree, NONE, MARK_IDLE, weights[THREAD_IDLE]);
}

static trace_status add_piece(void *context, const struct piece *piece)
{
    struct stack_tree *tree = context;
    const struct activity *activity = &piece->activity;
    struct open_stack stack = tree->open.items[piece->depth];
    uint32_t node = stack.node;
    bool is_plain = (activity->kind == ACTIVITY_WORK && activity->region == NONE) ||
                    activity->kind == ACTIVITY_KERNEL || activity->kind == ACTIVITY_COPY;
    if (piece->call && call_is_totalled(&tree->trace->model, piece->call))
        return TRACE_OK;
    if (piece->call)
        TRACE_TRY(descend_to_call(tree, call_site(&tree->trace->model, piece->call), &node));
    else if (!is_plain)
        return location_is_stream(&tree->trace->model, piece->location)
                   ? TRACE_OK
                   : add_activity(tree, stack, piece);
    return add_weight(
        tree, node, export_duration(tree->trace, activity->begin, activity->end - activity->begin));
}

/* Takes some of the ticks that are left for a node. */
static trace_status take_ticks(struct stack_tree *tree, uint32_t node, uint64_t ticks,
                               uint64_t *left)
{
    ticks = earlier(ticks, *left);
    *left -= ticks;
    return add_weight(tree, node, export_duration(tree->trace, tree->trace->zero, ticks));
}

static trace_status take_rest(struct stack_tree *tree, uint32_t node, enum frame_mark mark,
                              uint64_t ticks)
{
    return add_marked(tree, node, mark, export_duration(tree->trace, tree->trace->zero, ticks));
}

/* The totals have a call's path and a region's own time, but not the regions around either. */
static trace_status add_stretches(struct stack_tree *tree, uint32_t location, uint32_t root)
{
    const struct model *model = &tree->trace->model;
    const struct thread_totals *totals = &model_timeline(model, location)->totals;
    struct stretch_time left = thread_totals_between(totals, model->from, model->to);
    TRACE_TRY(take_rest(tree, root, MARK_UNRECORDED, left.unrecorded));
    TRACE_TRY(call_tree_descend(&tree->stacks, model->defs.totalled_region, &root));
    ARRAY_EACH (total, totals->sites) {
        uint32_t node = root;
        TRACE_TRY(descend_to_call(tree, total->site, &node));
        TRACE_TRY(take_ticks(tree, node, total->ticks, &left.mpi));
    }
    ARRAY_EACH (total, totals->visits) {
        uint32_t node = root;
        TRACE_TRY(call_tree_descend(&tree->stacks, total->region, &node));
        TRACE_TRY(take_ticks(tree, node, total->self.ticks - total->self.mpi, &left.compute));
    }
    TRACE_TRY(take_rest(tree, root, MARK_MPI, left.mpi));
    return take_rest(tree, root, MARK_OUTSIDE_MPI, left.compute);
}

static trace_status add_time(struct stack_tree *tree, uint32_t location)
{
    const struct model *model = &tree->trace->model;
    uint32_t root = NONE;
    if (location_is_stream(model, location))
        TRACE_TRY(descend_to_mark(tree, MARK_DEVICE, &root));
    else if (!model->defs.locations.items[location].is_thread)
        return TRACE_OK;
    if (model->is_totalled)
        TRACE_TRY(add_stretches(tree, location, root));
    tree->open.count = 0;
    TRACE_TRY(array_push(&tree->open, (struct open_stack){root, NONE}));
    return pieces_visit(tree->trace, location,
                        (struct piece_visitor){enter_region, add_piece, tree});
}

static const char *frame_name(const struct definitions *defs, uint32_t region)
{
    return region == NONE                 ? ""
           : region < defs->regions.count ? defs->regions.items[region].name
                                          : mark_names[region - defs->regions.count];
}

static trace_status write_stack(struct stack_tree *tree, uint32_t node, uint64_t weight,
                                FILE *stream)
{
    for (uint32_t at = node; at != NONE; at = tree->stacks.nodes.items[at].parent)
        TRACE_TRY(array_push(&tree->path, tree->stacks.nodes.items[at].region));
    if (node == NONE)
        text_put(stream, "[compute]");
    while (tree->path.count) {
        uint32_t region = tree->path.items[--tree->path.count];
        TRACE_TRY(text_name(stream, frame_name(&tree->trace->model.defs, region), ";"));
        text_put(stream, tree->path.count ? ";" : "");
    }
    text_number(stream, " ", weight);
    text_put(stream, "\n");
    return TRACE_OK;
}

static bool has_samples(const struct model *model)
{
    bool found = model->defs.sample_period;
    for (size_t i = 0; i < model->defs.locations.count; i++)
        found |=
            model_timeline(model, i)->samples.count || model_timeline(model, i)->inactive_samples;
    return found;
}

static trace_status write_tree(struct stack_tree *tree, FILE *stream)
{
    const struct definitions *defs = &tree->trace->model.defs;
    bool sampled = has_samples(&tree->trace->model);
    if (!sampled)
        cli_note("the trace has no samples (mpitrace --sample), so the stacks are of regions and "
                 "MPI calls, in nanoseconds");
    for (size_t i = 0; i < defs->locations.count; i++) {
        if (tree->trace->selection.number[defs->locations.items[i].rank] != NONE)
            TRACE_TRY(sampled ? add_samples(tree, i) : add_time(tree, i));
        cli_progress("folding", i + 1, defs->locations.count);
    }
    for (size_t i = 0; i < tree->weights.count; i++)
        if (tree->weights.items[i])
            TRACE_TRY(write_stack(tree, i ? i - 1 : NONE, tree->weights.items[i], stream));
    return TRACE_OK;
}

static trace_status print(const struct exported_trace *trace, FILE *stream)
{
    struct stack_tree tree = {.trace = trace};
    trace_status status = write_tree(&tree, stream);
    call_tree_free(&tree.stacks);
    array_free(&tree.weights);
    map_free(&tree.calls);
    array_free(&tree.path);
    array_free(&tree.open);
    return status;
}

const struct export_format export_folded = {"folded", "call stacks for flame graph tools",
                                            .print = print};
