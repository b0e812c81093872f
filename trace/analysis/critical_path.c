/*
 * Follows causality backward from the last rank to finish. The path stays on a location until it
 * meets the end of a wait, and goes on from there on the location that was waited for.
 */
#include <string.h>

#include "trace/analysis/activity.h"
#include "trace/analysis/sweep.h"
#include "trace/analysis/tally.h"

struct path {
    struct study *study;
    struct tally tally;
    uint32_t *hints; /* for this member's locations */
    /* On member 0: how far back the path has come. */
    uint32_t location;
    uint64_t time;
    struct slice_part **part_of; /* by location, in the current slice */
};

static trace_status add_ticks(struct path *path, uint32_t rank, uint32_t segment, bool in_call,
                              uint64_t ticks)
{
    if (ticks == 0)
        return TRACE_OK;
    struct critical_row *row =
        tally_row(&path->tally, 0, tally_key(rank, activity_of(segment, in_call)));
    if (!row)
        return TRACE_NO_MEMORY;
    *row = (struct critical_row){rank, segment, in_call, row->ticks + ticks};
    return TRACE_OK;
}

static trace_status take_interval(void *context, const void *item)
{
    struct path *path = context;
    const struct critical_interval *interval = item;
    const struct model *model = path->study->model;
    uint32_t rank = model->defs.locations.items[interval->location].rank;
    uint32_t *hint = &path->hints[interval->location - path->study->first_location];
    struct walk walk =
        walk_start(model_rank(model, rank), model_timeline(model, interval->location),
                   interval->begin, interval->end, *hint);
    *hint = walk.call;
    for (struct stretch stretch; walk_next(&walk, &stretch);) {
        uint64_t enter = walk.now - stretch.in_call - stretch.waiting;
        TRACE_TRY(add_ticks(path, rank, stretch.segment, false,
                            model_judged(model, enter - stretch.compute, enter)));
        TRACE_TRY(add_ticks(path, rank, stretch.call_segment, true,
                            model_judged(model, enter, walk.now)));
    }
    return TRACE_OK;
}

static trace_status add_interval(struct path *path, const struct critical_interval *interval)
{
    struct results *results = path->study->results;
    uint32_t rank = path->study->model->defs.locations.items[interval->location].rank;
    if (results->analysed & ANALYSE_CRITICAL_INTERVALS)
        TRACE_TRY(array_push(&results->critical_intervals, *interval));
    return model_owns(path->study->model, rank)
               ? take_interval(path, interval)
               : study_send(path->study, 0, rank, interval, sizeof *interval);
}

/* Where the path runs in a gap of the recording is unknown, so that part is left out. */
static trace_status go_back_to(struct path *path, uint64_t time)
{
    struct critical_interval interval = {.location = path->location};
    const gap_array *gaps = &path->study->model->gaps;
    if (gaps->count == 0 && time < path->time)
        TRACE_TRY(
            add_interval(path, &(struct critical_interval){time, path->time, path->location}));
    while (gaps->count &&
           gaps_take_last_part(gaps, time, &path->time, &interval.begin, &interval.end))
        TRACE_TRY(add_interval(path, &interval));
    path->time = time;
    return TRACE_OK;
}

static void pack_waits(void *context, const struct slice_part *part)
{
    const struct rank *rank = study_rank_at(((struct path *)context)->study, part->location);
    memcpy(part->items, rank->waits.items + part->first,
           (part->end - part->first) * sizeof(struct wait_state));
}

/* Each wait is passed once, so this ends even where waits form a circle. */
static trace_status follow(void *context, struct slice_part *parts, size_t count)
{
    struct path *path = context;
    for (size_t i = 0; i < count; i++)
        path->part_of[parts[i].location] = &parts[i];
    for (struct slice_part *part; (part = path->part_of[path->location]) && part->left;) {
        const struct wait_state *wait = (const struct wait_state *)part->items + --part->left;
        if (wait->until <= path->time) {
            TRACE_TRY(go_back_to(path, wait->until));
            path->location = wait->cause;
        }
    }
    for (size_t i = 0; i < count; i++)
        path->part_of[parts[i].location] = NULL;
    return TRACE_OK;
}

static uint64_t finish_of(const struct rank *rank)
{
    return rank->missing ? 0 : rank->finalized ? rank->end : earlier(rank->end, rank->last_event);
}

static uint32_t last_to_finish(const struct study *study)
{
    const struct model *model = study->model;
    uint64_t finish = 0, location = UINT64_MAX;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++)
        finish = later(finish, finish_of(model_rank(model, rank)));
    team_reduce(study->team, &finish, 1, TEAM_MAX);
    for (uint32_t rank = model->end_rank; rank-- > model->first_rank;)
        if (finish_of(model_rank(model, rank)) == finish)
            location =
                model->defs.ranks.items[rank].first_location + model_rank(model, rank)->leader;
    team_reduce(study->team, &location, 1, TEAM_MIN);
    return location;
}

static void sum_up(struct results *results)
{
    for (size_t i = 0; i < results->critical.count; i++) {
        results->ranks.items[results->critical.items[i].rank].critical +=
            results->critical.items[i].ticks;
        results->critical_ticks += results->critical.items[i].ticks;
    }
    struct critical_interval *intervals = results->critical_intervals.items;
    for (size_t i = 0, j = results->critical_intervals.count; i + 1 < j; i++) {
        struct critical_interval first = intervals[i];
        intervals[i] = intervals[--j];
        intervals[j] = first;
    }
}

static trace_status find_path(struct path *path)
{
    struct study *study = path->study;
    path->hints = study_allocate(study, study->locations, sizeof *path->hints);
    path->part_of =
        study_allocate(study, study->model->defs.locations.count, sizeof *path->part_of);
    if (!path->hints || !path->part_of)
        return TRACE_NO_MEMORY;
    TRACE_TRY(tally_open(&path->tally, study));
    path->location = last_to_finish(study);
    path->time = study->model->end;
    TRACE_TRY(sweep_waits(study, (struct sweep){path, .item_size = sizeof(struct wait_state),
                                                .pack = pack_waits, .process = follow,
                                                .answer = take_interval}));
    TRACE_TRY(team_agree(study->team,
                         study->team->member ? TRACE_OK : go_back_to(path, study->model->begin)));
    TRACE_TRY(batch_deliver(study->batch, take_interval, path));
    TRACE_TRY(tally_gather(&path->tally));
    sum_up(study->results);
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    struct path path = {study, .tally = TALLY(&study->results->critical, NULL)};
    trace_status status = find_path(&path);
    tally_close(&path.tally);
    free(path.hints);
    free(path.part_of);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->critical);
    array_free(&results->critical_intervals);
}

const struct analysis critical_path_analysis = {ANALYSE_CRITICAL_PATH | ANALYSE_CRITICAL_INTERVALS,
                                                ANALYSE_SUMMARY | ANALYSE_WAITS, run, release};
