#include "viewer/view/names.h"

#include <string.h>

/* Of the trees, so that runaway recursion stays cheap to show. */
enum { DEEPEST = 257 };

/* The page holds all its names at once. Calls on further files show none. */
enum { MOST_FILES = 20000 };

typedef ARRAY(uint32_t) number_stack;

static trace_status allocate_unused(uint32_t **numbers, size_t count)
{
    TRACE_TRY(allocate_items(*numbers, count));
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

static trace_status use_construct(struct page_names *names, uint32_t region, uint32_t context)
{
    struct named_construct *construct;
    if (region != NONE)
        TRY_KEYED_ITEM(construct, &names->constructs, call_tree_key(context, region),
                       (struct named_construct){region, context});
    return TRACE_OK;
}

static trace_status add_visits(struct page_names *names, const struct definitions *defs,
                               const struct timeline *timeline, number_stack *open)
{
    open->count = 0;
    for (size_t i = 0; i < timeline->visits.count; i++) {
        const struct visit *visit = &timeline->visits.items[i];
        if (open->count > visit->depth)
            open->count = visit->depth;
        uint32_t node = open->count ? open->items[open->count - 1] : NONE;
        TRACE_TRY(call_tree_descend(&names->regions, visit->region, &node));
        TRACE_TRY(array_push(open, node));
        enum region_kind kind = defs->regions.items[visit->region].kind;
        if (kind == REGION_KERNEL || kind == REGION_COPY || kind == REGION_DEVICE_WAIT)
            TRACE_TRY(use_construct(names, visit->region, NONE));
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
            if (!collective_is_on_file(&rank->collectives.items[i]))
                TRACE_TRY(use(&names->comms, rank->collectives.items[i].comm));
        for (size_t i = 0; i < rank->messages.channels.count; i++)
            TRACE_TRY(use(&names->comms, rank->messages.channels.items[i].comm));
        for (size_t i = 0; i < rank->forks.count; i++)
            TRACE_TRY(
                use_construct(names, rank->forks.items[i].region, rank->forks.items[i].context));
        for (size_t i = 0; i < rank->totals.count; i++)
            TRACE_TRY(
                use_construct(names, rank->totals.items[i].region, rank->totals.items[i].context));
    }
    for (uint32_t location = 0; location < defs->locations.count; location++) {
        const struct timeline *timeline = model_timeline(model, location);
        TRACE_TRY(add_visits(names, defs, timeline, stack));
        for (size_t i = 0; i < timeline->spans.count; i++)
            TRACE_TRY(use_construct(names, timeline->spans.items[i].region,
                                    timeline->spans.items[i].context));
        for (size_t i = 0; i < timeline->device_details.count; i++) {
            const struct device_detail *detail = &timeline->device_details.items[i];
            TRACE_TRY(use_construct(names, timeline->visits.items[detail->visit].region,
                                    detail->context));
        }
        for (size_t i = 0; i < timeline->file_calls.count; i++) {
            const struct file_call *call = &timeline->file_calls.items[i];
            const struct site *site = &model->sites.items[call->site];
            TRACE_TRY(use_construct(names, site->region, site->own));
            if (names->files.defined.count < MOST_FILES)
                TRACE_TRY(use(&names->files, call->file));
        }
        uint32_t frame;
        for (size_t i = 0; i < timeline->samples.count && defs->sample_period; i++)
            TRACE_TRY(call_tree_add_context(&names->frames, defs,
                                            timeline->samples.items[i].context, &frame));
        for (size_t i = 0; i < timeline->totals.samples.count && defs->sample_period; i++)
            TRACE_TRY(call_tree_add_context(&names->frames, defs,
                                            timeline->totals.samples.items[i].context, &frame));
        for (size_t i = 0; i < timeline->readings.count; i++)
            TRACE_TRY(use(&names->counters, timeline->readings.items[i].metric));
    }
    return TRACE_OK;
}

trace_status names_build(const struct model *model, struct page_names *names)
{
    const struct definitions *defs = &model->defs;
    *names = (struct page_names){.regions.deepest = DEEPEST, .frames.deepest = DEEPEST};
    TRACE_TRY(allocate_unused(&names->functions.number_of, defs->regions.count));
    TRACE_TRY(allocate_unused(&names->comms.number_of, defs->comms.count));
    TRACE_TRY(allocate_unused(&names->counters.number_of, defs->metrics.count));
    TRACE_TRY(allocate_unused(&names->files.number_of, defs->files.count));
    number_stack stack = {0};
    trace_status status = add_used(names, model, &stack);
    array_free(&stack);
    return status;
}

void names_free(struct page_names *names)
{
    struct dense_numbers *numberings[] = {&names->functions, &names->comms, &names->counters,
                                          &names->files};
    for (size_t i = 0; i < COUNT_OF(numberings); i++) {
        free(numberings[i]->number_of);
        array_free(&numberings[i]->defined);
    }
    keyed_free(&names->constructs);
    call_tree_free(&names->regions);
    call_tree_free(&names->frames);
}
