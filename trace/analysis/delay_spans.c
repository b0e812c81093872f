/* Where the span that explains a wait starts, and what a location did in a span. */
#include <string.h>

#include "trace/analysis/delays.h"
#include "trace/analysis/matching.h"

/* Totals are kept rarely enough to take about one byte a call. The last of each is the waiting. */
enum { LEAST_CALLS_PER_TOTAL = 128, CALLS_PER_TOTALLED_VALUE = 8 };

static size_t total_width(const struct model *model)
{
    return activity_of(model->segments.count, false) + 1;
}

static size_t total_spacing(const struct model *model)
{
    return later(LEAST_CALLS_PER_TOTAL, CALLS_PER_TOTALLED_VALUE * total_width(model));
}

/* Total n covers what precedes the end of call n times the spacing. */
static trace_status keep_totals(const struct model *model, const struct rank *rank,
                                const struct timeline *line, uint64_t **kept)
{
    size_t width = total_width(model), spacing = total_spacing(model),
           calls = line->end_call - line->first_call;
    if (calls <= 2 * spacing)
        return TRACE_OK;
    uint64_t *total = *kept = calloc((calls - 1) / spacing + 1, width * sizeof *total);
    if (!total)
        return trace_no_memory();
    for (const struct call *call = &rank->calls.items[line->first_call + 1]; calls > spacing;
         calls -= spacing) {
        total = memcpy(total + width, total, width * sizeof *total);
        for (const struct call *end = call + spacing; call < end; call++) {
            uint64_t waiting = call_waiting(rank, call);
            const struct site_pair *pair = &model->pairs.items[call->pair];
            total[activity_of(pair->segment, false)] += call->enter - call[-1].leave;
            total[activity_of(pair->call_segment, true)] += call->leave - call->enter - waiting;
            total[width - 1] += waiting;
        }
    }
    return TRACE_OK;
}

/* Takes a walk that stands at a total as far as whole totals go. Returns the waiting that it
 * passed. */
static uint64_t skip_by_totals(const struct model *model, struct walk *walk, const uint64_t *totals,
                               int sign, struct activities *activities)
{
    size_t width = total_width(model), spacing = total_spacing(model);
    uint32_t first = walk->line->first_call,
             end = timeline_find(walk->rank, walk->line, walk->to, walk->call);
    size_t from = (walk->call - 1 - first) / spacing,
           to = (later(end, walk->call) - 1 - first) / spacing;
    if (to == from)
        return 0;
    const uint64_t *before = &totals[from * width], *after = &totals[to * width];
    for (size_t i = 0; i + 1 < width; i++)
        if (after[i] != before[i])
            activities_add(activities, i, sign * (int64_t)(after[i] - before[i]));
    walk->call = first + to * spacing + 1;
    walk->now = walk->rank->calls.items[walk->call - 1].leave;
    return after[width - 1] - before[width - 1];
}

uint64_t delay_measure(const struct study *study, uint32_t location, const uint64_t *totals,
                       uint64_t from, uint64_t to, int sign, uint32_t *hint,
                       struct activities *activities)
{
    const struct rank *rank = study_rank_at(study, location);
    struct walk walk = walk_start(rank, model_timeline(study->model, location), from, to, *hint);
    *hint = walk.call;
    uint64_t waiting = 0;
    unsigned steps = 0;
    for (struct stretch stretch; walk_next(&walk, &stretch);) {
        activities_add(activities, activity_of(stretch.segment, false),
                       sign * (int64_t)stretch.compute);
        activities_add(activities, activity_of(stretch.call_segment, true),
                       sign * (int64_t)stretch.in_call);
        uint32_t wait = stretch.waiting ? rank->calls.items[walk.call - 1].wait : NONE;
        if (wait != NONE && rank->waits.items[wait].until < to)
            waiting += stretch.waiting;
        if (++steps >= LEAST_CALLS_PER_TOTAL / 2 && totals &&
            (walk.call - 1 - walk.line->first_call) % total_spacing(study->model) == 0)
            waiting += skip_by_totals(study->model, &walk, totals, sign, activities);
    }
    return waiting;
}

/* When a location was last in step with everyone, with a communicator, and with a rank. */
struct last_syncs {
    uint64_t with_all;
    struct map with_comm, with_rank;
    uint32_t collective; /* the next to look at */
};

static uint64_t last_sync(const struct map *map, uint32_t key)
{
    uint64_t time = map_get(map, key);
    return time == MAP_ABSENT ? 0 : time;
}

/* Notes the collectives before a call. Returns the last step of the call's own communicator. */
static trace_status pass_collectives(const struct model *model, uint32_t number, uint32_t call,
                                     struct last_syncs *syncs, uint64_t *own)
{
    const struct rank *rank = model_rank(model, number);
    for (*own = 0; syncs->collective < rank->collectives.count; syncs->collective++) {
        const struct collective *collective = &rank->collectives.items[syncs->collective];
        if (collective->nonblocking || collective->done == NONE)
            continue;
        const struct call *done = &rank->calls.items[collective->done];
        if (collective->done == call)
            *own = last_sync(&syncs->with_comm, collective->comm);
        if (collective->done == call || done->leave > rank->calls.items[call].enter)
            break;
        struct wait_role role = collective_wait_role(model, number, collective);
        bool for_all = role.gives && (role.takes || role.pattern == PATTERN_LATE_BROADCAST);
        uint64_t time = done->enter + call_waiting(rank, done);
        uint32_t group = model->defs.comms.items[collective->comm].group;
        if (for_all && model->defs.groups.items[group].size == model->defs.ranks.count)
            syncs->with_all = later(syncs->with_all, time);
        else if (for_all)
            TRACE_TRY(map_put(&syncs->with_comm, collective->comm, time));
    }
    return TRACE_OK;
}

static trace_status find_starts(const struct model *model, uint32_t location,
                                struct last_syncs *syncs, struct wait_cost *cost)
{
    uint32_t number = model->defs.locations.items[location].rank;
    const struct timeline *line = model_timeline(model, location);
    for (uint32_t i = line->first_wait; i < line->end_wait; i++, cost++) {
        const struct wait_state *wait = &model_rank(model, number)->waits.items[i];
        uint32_t cause = model->defs.locations.items[wait->cause].rank;
        /* The polls of one loop share their end, and so their start. */
        if (i > line->first_wait && wait[-1].until == wait->until) {
            cost->since = cost[-1].since;
            continue;
        }
        uint64_t with_comm;
        TRACE_TRY(pass_collectives(model, number, wait->call, syncs, &with_comm));
        cost->since = later(later(syncs->with_all, with_comm), last_sync(&syncs->with_rank, cause));
        if (model->gaps.count)
            cost->since = later(cost->since, gaps_none_since(&model->gaps, wait->until));
        TRACE_TRY(map_put(&syncs->with_rank, cause, wait->until));
    }
    return TRACE_OK;
}

trace_status delay_prepare(const struct study *study, uint32_t location,
                           struct location_costs *prepared)
{
    const struct timeline *line = model_timeline(study->model, location);
    TRACE_TRY(allocate_items(prepared->costs, line->end_wait - line->first_wait));
    struct last_syncs syncs = {.with_all = study->model->begin};
    trace_status status = find_starts(study->model, location, &syncs, prepared->costs);
    map_free(&syncs.with_comm);
    map_free(&syncs.with_rank);
    TRACE_TRY(status);
    return keep_totals(study->model, study_rank_at(study, location), line, &prepared->totals);
}
