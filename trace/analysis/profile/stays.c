#include "trace/analysis/profile/stays.h"

struct open_visit {
    uint64_t leave;
    uint32_t stay, depth;
};

struct tour {
    struct stays *stays;
    stay_gauge *gauge;
    void *context;
    ARRAY(struct open_visit) stack;
    uint64_t figures[STAY_FIGURES];
};

static struct stay *innermost(const struct tour *tour)
{
    return tour->stack.count
               ? &tour->stays->list.items[tour->stack.items[tour->stack.count - 1].stay]
               : NULL;
}

static void advance(struct tour *tour, uint64_t time)
{
    uint64_t figures[STAY_FIGURES] = {0};
    struct stay *stay = innermost(tour);
    tour->gauge(tour->context, time, figures);
    for (int i = 0; i < STAY_FIGURES; i++) {
        if (stay)
            stay->self[i] += figures[i] - tour->figures[i];
        tour->figures[i] = figures[i];
    }
}

static void leave_down_to(struct tour *tour, uint32_t depth)
{
    for (; tour->stack.count && tour->stack.items[tour->stack.count - 1].depth >= depth;
         tour->stack.count--) {
        advance(tour, tour->stack.items[tour->stack.count - 1].leave);
        struct stay *stay = innermost(tour);
        stay->open--;
        for (int i = 0; i < STAY_FIGURES && !stay->open; i++)
            stay->total[i] += tour->figures[i];
    }
}

static trace_status enter(struct tour *tour, const struct visit *visit)
{
    struct stays *stays = tour->stays;
    advance(tour, visit->enter);
    uint32_t parent = tour->stack.count ? innermost(tour)->region : NONE;
    uint64_t at = map_get(&stays->places, visit->region);
    if (at == MAP_ABSENT) {
        at = stays->list.count;
        TRACE_TRY(
            array_push(&stays->list, (struct stay){.region = visit->region, .parent = parent}));
        TRACE_TRY(map_put(&stays->places, visit->region, at));
    }
    struct stay *stay = &stays->list.items[at];
    if (!stay->open && stay->parent != parent)
        stay->parent = NONE;
    for (int i = 0; i < STAY_FIGURES && !stay->open; i++)
        stay->total[i] -= tour->figures[i];
    stay->open++;
    stay->visits++;
    return array_push(&tour->stack, (struct open_visit){visit->leave, at, visit->depth});
}

trace_status stays_measure(struct stays *stays, const struct model *model,
                           const struct timeline *line, stay_gauge *gauge, void *context)
{
    struct tour tour = {.stays = stays, .gauge = gauge, .context = context};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < line->visits.count && status == TRACE_OK; i++) {
        const struct visit *visit = &line->visits.items[i];
        leave_down_to(&tour, visit->depth);
        if (visit_counts(model, visit))
            status = enter(&tour, visit);
    }
    leave_down_to(&tour, 0);
    array_free(&tour.stack);
    return status;
}

void stays_free(struct stays *stays)
{
    array_free(&stays->list);
    map_free(&stays->places);
}
