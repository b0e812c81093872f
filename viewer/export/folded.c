/*
 * Folded stacks: a line for each call stack, outermost frame first, and its weight. The weight is
 * a number of samples or, in a trace without samples, nanoseconds.
 */
#include "trace/base/order.h"
#include "viewer/cli/cli.h"
#include "viewer/export/export.h"
#include "viewer/export/text.h"

enum { ROOT = 0 };

struct stack_node {
    uint32_t parent, region;
    uint64_t weight;
};

struct open_node {
    uint64_t leave;
    uint32_t node;
};

struct stack_tree {
    const struct exported_trace *trace;
    ARRAY(struct stack_node) nodes;
    struct map children; /* by parent and region */
    struct map contexts; /* their nodes */
    ARRAY(uint32_t) path;
    ARRAY(struct open_node) open;
};

static trace_status descend(struct stack_tree *tree, uint32_t region, uint32_t *node)
{
    uint64_t key = (uint64_t)*node << 32 | region, child = map_get(&tree->children, key);
    if (child == MAP_ABSENT) {
        child = tree->nodes.count;
        TRACE_TRY(array_push(&tree->nodes, (struct stack_node){*node, region, 0}));
        TRACE_TRY(map_put(&tree->children, key, child));
    }
    *node = child;
    return TRACE_OK;
}

static trace_status find_context(struct stack_tree *tree, uint32_t context, uint32_t *node)
{
    const struct context *contexts = tree->trace->model.defs.contexts.items;
    uint64_t known = MAP_ABSENT;
    tree->path.count = 0;
    for (; context != NONE && (known = map_get(&tree->contexts, context)) == MAP_ABSENT;
         context = contexts[context].parent)
        TRACE_TRY(array_push(&tree->path, context));
    *node = known == MAP_ABSENT ? ROOT : known;
    while (tree->path.count) {
        context = tree->path.items[--tree->path.count];
        TRACE_TRY(descend(tree, contexts[context].region, node));
        TRACE_TRY(map_put(&tree->contexts, context, *node));
    }
    return TRACE_OK;
}

static trace_status add_samples(struct stack_tree *tree, uint32_t location)
{
    const struct timeline *line = model_timeline(&tree->trace->model, location);
    for (size_t i = 0; i < line->samples.count; i++) {
        uint32_t node;
        TRACE_TRY(find_context(tree, line->samples.items[i].context, &node));
        tree->nodes.items[node].weight++;
    }
    return TRACE_OK;
}

/* A call goes under the open regions or, if there are none, under its callers. */
static trace_status descend_to_call(struct stack_tree *tree, const struct call *call,
                                    uint32_t *node)
{
    const struct model *model = &tree->trace->model;
    const struct site *site = &model->sites.items[call_site(model, call)];
    if (*node == ROOT)
        TRACE_TRY(find_context(tree, site->context, node));
    return descend(tree, site->region, node);
}

static trace_status add_time(struct stack_tree *tree, uint32_t location)
{
    const struct exported_trace *trace = tree->trace;
    const struct model *model = &trace->model;
    const struct timeline *line = model_timeline(model, location);
    const struct call *calls =
        model_rank(model, model->defs.locations.items[location].rank)->calls.items;
    uint64_t now, end;
    if (!model->defs.locations.items[location].is_thread ||
        !export_thread_span(trace, location, &now, &end))
        return TRACE_OK;
    tree->open.count = 0;
    TRACE_TRY(array_push(&tree->open, (struct open_node){end, ROOT}));
    for (uint32_t call = line->first_call, visit = 0; now < end;) {
        while (tree->open.items[tree->open.count - 1].leave <= now)
            tree->open.count--;
        uint64_t next = tree->open.items[tree->open.count - 1].leave;
        uint32_t node = tree->open.items[tree->open.count - 1].node;
        if (visit < line->visits.count && line->visits.items[visit].enter <= now) {
            const struct visit *entered = &line->visits.items[visit++];
            TRACE_TRY(descend(tree, entered->region, &node));
            TRACE_TRY(array_push(&tree->open, (struct open_node){entered->leave, node}));
            continue;
        }
        if (visit < line->visits.count)
            next = earlier(next, line->visits.items[visit].enter);
        while (call < line->end_call && calls[call].leave <= now)
            call++;
        if (call < line->end_call) {
            bool in_call = calls[call].enter <= now;
            next = earlier(next, in_call ? calls[call].leave : calls[call].enter);
            if (in_call)
                TRACE_TRY(descend_to_call(tree, &calls[call], &node));
        }
        tree->nodes.items[node].weight +=
            export_nanoseconds(trace, next) - export_nanoseconds(trace, now);
        now = next;
    }
    return TRACE_OK;
}

static trace_status write_stack(struct stack_tree *tree, uint32_t node, FILE *stream)
{
    const struct region *regions = tree->trace->model.defs.regions.items;
    for (uint32_t at = node; at != ROOT; at = tree->nodes.items[at].parent)
        TRACE_TRY(array_push(&tree->path, tree->nodes.items[at].region));
    if (node == ROOT)
        text_put(stream, "[compute]");
    while (tree->path.count) {
        uint32_t region = tree->path.items[--tree->path.count];
        TRACE_TRY(text_name(stream, region == NONE ? "" : regions[region].name, ";"));
        text_put(stream, tree->path.count ? ";" : "");
    }
    text_number(stream, " ", tree->nodes.items[node].weight);
    text_put(stream, "\n");
    return TRACE_OK;
}

static bool has_samples(const struct model *model)
{
    bool found = model->defs.sample_period;
    for (size_t i = 0; i < model->defs.locations.count; i++)
        found |= model_timeline(model, i)->samples.count > 0;
    return found;
}

static trace_status write_tree(struct stack_tree *tree, FILE *stream)
{
    const struct definitions *defs = &tree->trace->model.defs;
    bool sampled = has_samples(&tree->trace->model);
    if (!sampled)
        cli_note("the trace has no samples (mpitrace --sample), so the stacks are of regions and "
                 "MPI calls, in nanoseconds");
    TRACE_TRY(array_push(&tree->nodes, (struct stack_node){ROOT, NONE, 0}));
    for (size_t i = 0; i < defs->locations.count; i++) {
        if (tree->trace->selection.number[defs->locations.items[i].rank] != NONE)
            TRACE_TRY(sampled ? add_samples(tree, i) : add_time(tree, i));
        cli_progress("folding", i + 1, defs->locations.count);
    }
    for (size_t i = 0; i < tree->nodes.count; i++)
        if (tree->nodes.items[i].weight)
            TRACE_TRY(write_stack(tree, i, stream));
    return TRACE_OK;
}

static trace_status print(const struct exported_trace *trace, FILE *stream)
{
    struct stack_tree tree = {.trace = trace};
    trace_status status = write_tree(&tree, stream);
    array_free(&tree.nodes);
    array_free(&tree.path);
    array_free(&tree.open);
    map_free(&tree.children);
    map_free(&tree.contexts);
    return status;
}

const struct export_format export_folded = {"folded", "call stacks for flame graph tools",
                                            .print = print};
