#include "viewer/view/glossary.h"

#include <string.h>

/* Deeper nodes become their caller's siblings, so that runaway recursion stays cheap to show. */
enum { DEEPEST = 256 };

typedef ARRAY(uint32_t) number_stack;

static trace_status allocate_unused(uint32_t **numbers, size_t count)
{
    *numbers = malloc((count + 1) * sizeof **numbers);
    if (!*numbers)
        return trace_no_memory();
    memset(*numbers, 0xff, (count + 1) * sizeof **numbers);
    return TRACE_OK;
}

static trace_status use(struct numbering *numbering, uint32_t definition)
{
    if (definition == NONE || numbering->number_of[definition] != NONE)
        return TRACE_OK;
    numbering->number_of[definition] = numbering->defined.count;
    return array_push(&numbering->defined, definition);
}

static uint64_t child_key(const struct call_tree *tree, uint32_t parent, uint32_t region)
{
    if (parent != NONE && tree->nodes.items[parent].depth == DEEPEST)
        parent = tree->nodes.items[parent].parent;
    return (uint64_t)parent << 32 | region;
}

static trace_status descend(struct call_tree *tree, uint32_t region, uint32_t *node)
{
    uint64_t key = child_key(tree, *node, region), child = map_get(&tree->children, key);
    if (child == MAP_ABSENT) {
        uint32_t parent = key >> 32;
        uint32_t depth = parent == NONE ? 0 : tree->nodes.items[parent].depth + 1;
        child = tree->nodes.count;
        TRACE_TRY(array_push(&tree->nodes, (struct call_node){region, parent, depth}));
        TRACE_TRY(map_put(&tree->children, key, child));
    }
    *node = child;
    return TRACE_OK;
}

uint32_t glossary_region(const struct glossary *glossary, uint32_t parent, uint32_t region)
{
    return map_get(&glossary->regions.children, child_key(&glossary->regions, parent, region));
}

static trace_status add_visits(struct glossary *glossary, const struct timeline *timeline,
                               number_stack *open)
{
    open->count = 0;
    for (size_t i = 0; i < timeline->visits.count; i++) {
        const struct visit *visit = &timeline->visits.items[i];
        if (open->count > visit->depth)
            open->count = visit->depth;
        uint32_t node = open->count ? open->items[open->count - 1] : NONE;
        TRACE_TRY(descend(&glossary->regions, visit->region, &node));
        TRACE_TRY(array_push(open, node));
    }
    return TRACE_OK;
}

/* Contexts that differ only in their lines share a frame. */
static trace_status add_context(struct glossary *glossary, const struct definitions *defs,
                                uint32_t context, number_stack *unknown)
{
    unknown->count = 0;
    for (; context != NONE && glossary->frame_of[context] == NONE;
         context = defs->contexts.items[context].parent)
        TRACE_TRY(array_push(unknown, context));
    uint32_t frame = context == NONE ? NONE : glossary->frame_of[context];
    while (unknown->count) {
        context = unknown->items[--unknown->count];
        TRACE_TRY(descend(&glossary->frames, defs->contexts.items[context].region, &frame));
        glossary->frame_of[context] = frame;
    }
    return TRACE_OK;
}

static trace_status add_used(struct glossary *glossary, const struct model *model,
                             number_stack *stack)
{
    const struct definitions *defs = &model->defs;
    for (size_t site = 0; site < model->sites.count; site++)
        TRACE_TRY(use(&glossary->functions, model->sites.items[site].region));
    for (uint32_t number = 0; number < defs->ranks.count; number++) {
        const struct rank *rank = model_rank(model, number);
        for (size_t i = 0; i < rank->collectives.count; i++)
            TRACE_TRY(use(&glossary->comms, rank->collectives.items[i].comm));
        for (size_t i = 0; i < rank->messages.channels.count; i++)
            TRACE_TRY(use(&glossary->comms, rank->messages.channels.items[i].comm));
    }
    for (uint32_t location = 0; location < defs->locations.count; location++) {
        const struct timeline *timeline = model_timeline(model, location);
        TRACE_TRY(add_visits(glossary, timeline, stack));
        for (size_t i = 0; i < timeline->samples.count && defs->sample_period; i++)
            TRACE_TRY(add_context(glossary, defs, timeline->samples.items[i].context, stack));
        for (size_t i = 0; i < timeline->readings.count; i++)
            TRACE_TRY(use(&glossary->counters, timeline->readings.items[i].metric));
    }
    return TRACE_OK;
}

trace_status glossary_build(const struct model *model, struct glossary *glossary)
{
    const struct definitions *defs = &model->defs;
    *glossary = (struct glossary){0};
    TRACE_TRY(allocate_unused(&glossary->functions.number_of, defs->regions.count));
    TRACE_TRY(allocate_unused(&glossary->comms.number_of, defs->comms.count));
    TRACE_TRY(allocate_unused(&glossary->counters.number_of, defs->metrics.count));
    TRACE_TRY(allocate_unused(&glossary->frame_of, defs->contexts.count));
    number_stack stack = {0};
    trace_status status = add_used(glossary, model, &stack);
    array_free(&stack);
    return status;
}

void glossary_free(struct glossary *glossary)
{
    struct numbering *numberings[] = {&glossary->functions, &glossary->comms, &glossary->counters};
    for (size_t i = 0; i < COUNT_OF(numberings); i++) {
        free(numberings[i]->number_of);
        array_free(&numberings[i]->defined);
    }
    struct call_tree *trees[] = {&glossary->regions, &glossary->frames};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        array_free(&trees[i]->nodes);
        map_free(&trees[i]->children);
    }
    free(glossary->frame_of);
}
