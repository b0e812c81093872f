#include "trace/analysis/profile/region_totals.h"

#include "trace/model/scaling.h"

struct open_visit {
    uint64_t leave;
    uint32_t total, depth;
};

struct visit_walk {
    region_totals *totals;
    totals_reader *read;
    void *context;
    ARRAY(struct open_visit) stack;
    uint64_t figures[TOTAL_FIGURES];
};

static struct region_total *innermost(const struct visit_walk *walk)
{
    return walk->stack.count ? &walk->totals->items[walk->stack.items[walk->stack.count - 1].total]
                             : NULL;
}

static void advance(struct visit_walk *walk, uint64_t time)
{
    uint64_t figures[TOTAL_FIGURES] = {0};
    struct region_total *total = innermost(walk);
    walk->read(walk->context, time, figures);
    for (int i = 0; i < TOTAL_FIGURES; i++) {
        if (total)
            total->self[i] += figures[i] - walk->figures[i];
        walk->figures[i] = figures[i];
    }
}

static void leave_down_to(struct visit_walk *walk, uint32_t depth)
{
    for (; walk->stack.count && walk->stack.items[walk->stack.count - 1].depth >= depth;
         walk->stack.count--) {
        advance(walk, walk->stack.items[walk->stack.count - 1].leave);
        struct region_total *total = innermost(walk);
        total->open--;
        for (int i = 0; i < TOTAL_FIGURES && !total->open; i++)
            total->total[i] += walk->figures[i];
    }
}

static trace_status enter(struct visit_walk *walk, const struct visit *visit, uint64_t count)
{
    advance(walk, visit->enter);
    uint32_t parent = walk->stack.count ? innermost(walk)->region : NONE;
    struct region_total *total;
    TRY_KEYED_ITEM(total, walk->totals, visit->region,
                   (struct region_total){.region = visit->region, .parent = parent});
    if (!total->open && total->parent != parent)
        total->parent = NONE;
    for (int i = 0; i < TOTAL_FIGURES && !total->open; i++)
        total->total[i] -= walk->figures[i];
    total->open++;
    total->visits += count;
    return array_push(&walk->stack,
                      (struct open_visit){visit->leave, total - walk->totals->items, visit->depth});
}

trace_status region_totals_measure(region_totals *totals, const struct model *model,
                                   const struct timeline *line, totals_reader *read, void *context)
{
    struct visit_walk walk = {.totals = totals, .read = read, .context = context};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < line->visits.count && status == TRACE_OK; i++) {
        const struct visit *visit = &line->visits.items[i];
        leave_down_to(&walk, visit->depth);
        if (visit_counts(model, visit))
            status = enter(&walk, visit,
                           !model->cuts_totals           ? !visit->continued
                           : visit->enter == model->from ? 1
                                                         : model_copies(model, visit->enter));
    }
    leave_down_to(&walk, 0);
    array_free(&walk.stack);
    return status;
}
