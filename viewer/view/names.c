#include "viewer/view/names.h"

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

static trace_status use(struct dense_numbers *numbering, uint32_t definition)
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

uint32_t names_region_node(const struct page_names *names, uint32_t parent, uint32_t region)
{
    return map_get(&names->regions.children, child_key(&names->regions, parent, region));
}

static trace_status add_visits(struct page_names *names, const struct timeline *timeline,
                               number_stack *open)
{
    open->count = 0;
    for (size_t i = 0; i < timeline->visits.count; i++) {
        const struct visit *visit = &timeline->visits.items[i];
        if (open->count > visit->depth)
            open->count = visit->depth;
        uint32_t node = open->count ? open->items[open->count - 1] : NONE;
        TRACE_TRY(descend(&names->regions, visit->region, &node));
        TRACE_TRY(array_push(open, node));
    }
    return TRACE_OK;
}

/* Contexts that differ only in their lines share a frame. */
static trace_status add_context(struct page_names *names, const struct definitions *defs,
                                uint32_t context, number_stack *unknown)
{
    unknown->count = 0;
    for (; context != NONE && names->frame_of[context] == NONE;
         context = defs->contexts.items[context].parent)
        TRACE_TRY(array_push(unknown, context));
    uint32_t frame = context == NONE ? NONE : names->frame_of[context];
    while (unknown->count) {
        context = unknown->items[--unknown->count];
        TRACE_TRY(descend(&names->frames, defs->contexts.items[context].region, &frame));
        names->frame_of[context] = frame;
    }
    return TRACE_OK;
}

static trace_status add_used(struct page_names *names, const struct model *model,
                             number_stack *stack)
{
    const struct definitions *defs = &model->defs;
    for (size_t site = 0; site < model->sites.count; site++)
        TRACE_TRY(use(&names->functions, model->sites.items[site].region));
    for (uint32_t number = 0; number < defs->ranks.count; number++) {
        const struct rank *rank = model_rank(model, number);
        for (size_t i = 0; i < rank->collectives.count; i++)
            TRACE_TRY(use(&names->comms, rank->collectives.items[i].comm));
        for (size_t i = 0; i < rank->messages.channels.count; i++)
            TRACE_TRY(use(&names->comms, rank->messages.channels.items[i].comm));
    }
    for (uint32_t location = 0; location < defs->locations.count; location++) {
        const struct timeline *timeline = model_timeline(model, location);
        TRACE_TRY(add_visits(names, timeline, stack));
        for (size_t i = 0; i < timeline->samples.count && defs->sample_period; i++)
            TRACE_TRY(add_context(names, defs, timeline->samples.items[i].context, stack));
        for (size_t i = 0; i < timeline->readings.count; i++)
            TRACE_TRY(use(&names->counters, timeline->readings.items[i].metric));
    }
    return TRACE_OK;
}

trace_status names_build(const struct model *model, struct page_names *names)
{
    const struct definitions *defs = &model->defs;
    *names = (struct page_names){0};
    TRACE_TRY(allocate_unused(&names->functions.number_of, defs->regions.count));
    TRACE_TRY(allocate_unused(&names->comms.number_of, defs->comms.count));
    TRACE_TRY(allocate_unused(&names->counters.number_of, defs->metrics.count));
    TRACE_TRY(allocate_unused(&names->frame_of, defs->contexts.count));
    number_stack stack = {0};
    trace_status status = add_used(names, model, &stack);
    array_free(&stack);
    return status;
}

void names_free(struct page_names *names)
{
    struct dense_numbers *numberings[] = {&names->functions, &names->comms, &names->counters};
    for (size_t i = 0; i < COUNT_OF(numberings); i++) {
        free(numberings[i]->number_of);
        array_free(&numberings[i]->defined);
    }
    struct call_tree *trees[] = {&names->regions, &names->frames};
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        array_free(&trees[i]->nodes);
        map_free(&trees[i]->children);
    }
    free(names->frame_of);
}
