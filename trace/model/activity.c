#include "trace/model/activity.h"

/* So many totals are looked at for a name. More overlap only in a damaged trace. */
enum { MOST_TOTALS = 64 };

static enum activity_kind kind_of_visit(const struct model *model, const struct visit *visit,
                                        bool on_stream)
{
    enum region_kind kind = model->defs.regions.items[visit->region].kind;
    if (!on_stream)
        return kind == REGION_DEVICE_WAIT ? ACTIVITY_DEVICE_WAIT : ACTIVITY_WORK;
    return kind == REGION_KERNEL ? ACTIVITY_KERNEL
           : kind == REGION_COPY ? ACTIVITY_COPY
                                 : ACTIVITY_WORK;
}

bool location_has_only_metrics(const struct model *model, uint32_t location)
{
    const struct timeline *line = model_timeline(model, location);
    return !model->defs.locations.items[location].is_thread &&
           !location_is_stream(model, location) && !line->visits.count && !line->calls;
}

bool location_has_activities(const struct model *model, uint32_t location)
{
    const struct timeline *line = model_timeline(model, location);
    bool found = line->spans.count || line->file_calls.count || location_is_stream(model, location);
    for (size_t i = 0; i < line->visits.count && !found; i++)
        found = kind_of_visit(model, &line->visits.items[i], false) != ACTIVITY_WORK;
    return found;
}

bool location_life(const struct model *model, uint32_t location, uint64_t *begin, uint64_t *end)
{
    const struct timeline *line = model_timeline(model, location);
    const struct rank *rank = model_rank(model, model->defs.locations.items[location].rank);
    *begin = timeline_exists(line) ? line->first_event : UINT64_MAX;
    *end = timeline_exists(line) ? line->last_event : 0;
    if (line->spans.count) {
        *begin = earlier(*begin, line->spans.items[0].begin);
        *end = later(*end, line->spans.items[line->spans.count - 1].end);
    } else if (location_is_stream(model, location) && rank->first_event < rank->last_event) {
        *begin = earlier(*begin, rank->first_event);
        *end = later(*end, rank->last_event);
    }
    return *begin <= *end;
}

static int compare_visits(const void *index, const void *detail)
{
    uint32_t left = *(const uint32_t *)index, right = ((const struct device_detail *)detail)->visit;
    return (left > right) - (left < right);
}

const struct device_detail *visit_detail(const struct timeline *line, const struct visit *visit)
{
    uint32_t index = visit - line->visits.items;
    return line->device_details.count
               ? bsearch(&index, line->device_details.items, line->device_details.count,
                         sizeof(struct device_detail), compare_visits)
               : NULL;
}

static int compare_total(const void *total, const void *location)
{
    return compare_indexes(&((const struct construct_total *)total)->location, location);
}

uint32_t location_first_total(const struct rank *rank, uint32_t location)
{
    return lower_bound(&location, rank->totals.items, rank->totals.count,
                       sizeof *rank->totals.items, compare_total);
}

/* The first thread of a location's rank that forks teams outside any other. */
static uint32_t primary_of(const struct model *model, uint32_t location)
{
    RANK_EACH_LOCATION (other, &model->defs, model->defs.locations.items[location].rank) {
        const struct timeline *line = model_timeline(model, other);
        if (line->spans.count && line->role != THREAD_WORKER)
            return other;
    }
    return location;
}

struct activity_cursor activity_cursor(const struct model *model, uint32_t location)
{
    const struct rank *rank = model_rank(model, model->defs.locations.items[location].rank);
    uint32_t primary =
        rank->totals.count || model->is_totalled ? primary_of(model, location) : location;
    return (struct activity_cursor){model,
                                    rank,
                                    model_timeline(model, location),
                                    location,
                                    .pause = rank_leader(rank)->first_call,
                                    .own_total = location_first_total(rank, location),
                                    .team_total = location_first_total(rank, primary),
                                    .primary = primary};
}

/* Ends the activity where an interval next begins or ends. Returns whether it lies within that. */
static bool cut_at(struct activity *activity, uint64_t begin, uint64_t end)
{
    bool within = begin <= activity->begin;
    activity->end = earlier(activity->end, within ? end : begin);
    return within;
}

static const struct thread_span *follow_spans(struct activity_cursor *cursor,
                                              struct activity *activity)
{
    for (; cursor->span < cursor->line->spans.count; cursor->span++) {
        const struct thread_span *span = &cursor->line->spans.items[cursor->span];
        if (span->end > activity->begin)
            return cut_at(activity, span->begin, span->end) ? span : NULL;
    }
    return NULL;
}

static const struct visit *follow_device(struct activity_cursor *cursor, bool on_stream,
                                         struct activity *activity)
{
    for (; cursor->visit < cursor->line->visits.count; cursor->visit++) {
        const struct visit *visit = &cursor->line->visits.items[cursor->visit];
        if (visit->leave > later(activity->begin, visit->enter) &&
            kind_of_visit(cursor->model, visit, on_stream) != ACTIVITY_WORK)
            return cut_at(activity, visit->enter, visit->leave) ? visit : NULL;
    }
    return NULL;
}

static bool follow_gaps(const gap_array *gaps, uint32_t *next, struct activity *activity)
{
    for (; *next < gaps->count; ++*next) {
        const struct gap *gap = &gaps->items[*next];
        if (gap->end > activity->begin)
            return cut_at(activity, gap->begin, gap->end);
    }
    return false;
}

/* A stream has no records of pauses, so those of its rank speak for it. */
static bool follow_pauses(struct activity_cursor *cursor, struct activity *activity)
{
    const struct model *model = cursor->model;
    uint32_t rank = model->defs.locations.items[cursor->location].rank;
    if (model_recorded_from(model, rank, activity->begin))
        return false;
    for (; cursor->pause < rank_leader(cursor->rank)->end_call; cursor->pause++) {
        const struct call *call = &cursor->rank->calls.items[cursor->pause];
        if (call->leave > activity->begin && call_region(model, call)->kind == REGION_PAUSE &&
            !call_is_totalled(model, call))
            return cut_at(activity, call->enter, call->leave);
    }
    return false;
}

/* A worker's part in tiny regions is among its primary's events. Without those it would seem idle.
 */
static bool follow_primary(struct activity_cursor *cursor, struct activity *activity)
{
    return cursor->model->is_totalled && cursor->line->spans.count &&
           cursor->line->role == THREAD_WORKER &&
           follow_gaps(&model_timeline(cursor->model, cursor->primary)->totals.stretches,
                       &cursor->stretch, activity);
}

/* Of a stream that has no kernel or copy to show. */
static enum activity_kind kind_of_rest(struct activity_cursor *cursor, struct activity *activity)
{
    if (follow_gaps(&cursor->line->totals.stretches, &cursor->stretch, activity))
        return ACTIVITY_STRETCH;
    return follow_gaps(&cursor->line->stream_losses, &cursor->loss, activity) ||
                   follow_pauses(cursor, activity)
               ? ACTIVITY_UNRECORDED
               : ACTIVITY_IDLE;
}

static enum activity_kind kind_of_span(const struct model *model, const struct thread_span *span)
{
    if (span->mix != NONE)
        return ACTIVITY_TOTALLED;
    if (span->state != THREAD_WAITING)
        return span->state == THREAD_IDLE ? ACTIVITY_IDLE : ACTIVITY_WORK;
    bool for_lock =
        span->region != NONE && model->defs.regions.items[span->region].kind == REGION_LOCK_WAIT;
    return for_lock ? ACTIVITY_LOCK_WAIT : ACTIVITY_WAIT;
}

/* A piece of a totalled span has the proportions of the whole. */
static void share_out(const struct thread_mix *mix, struct activity *activity)
{
    unsigned __int128 all = 0;
    uint64_t left = activity->end - activity->begin;
    for (enum thread_state state = 0; state < THREAD_STATES; state++)
        all += mix->ticks[state];
    for (enum thread_state state = THREAD_STATES - 1; state > THREAD_WORKING && all; state--) {
        activity->ticks[state] = (unsigned __int128)left * mix->ticks[state] / all;
        left -= activity->ticks[state];
        all -= mix->ticks[state];
    }
    activity->ticks[THREAD_WORKING] = left;
}

/* The costliest of a thread's totals in the activity's time, or NULL. */
static const struct construct_total *follow_totals(const struct rank *rank, uint32_t location,
                                                   uint32_t *next, const struct activity *activity)
{
    const struct construct_total *costliest = NULL;
    uint64_t most = 0;
    for (uint32_t i = *next; i < rank->totals.count && i < *next + MOST_TOTALS; i++) {
        const struct construct_total *total = &rank->totals.items[i];
        if (total->location != location || total->begin >= activity->end)
            break;
        *next += i == *next && total->end <= activity->begin;
        uint64_t ticks = total_share(total, total->ticks, activity->begin, activity->end);
        if (ticks > most) {
            most = ticks;
            costliest = total;
        }
    }
    return costliest;
}

/* A worker has no totals of the regions that it is a member of: the thread that forks does. */
static void name_totals(struct activity_cursor *cursor, struct activity *activity)
{
    const struct construct_total *total =
        follow_totals(cursor->rank, cursor->location, &cursor->own_total, activity);
    if (!total && activity->fork == NONE)
        total = follow_totals(cursor->rank, cursor->primary, &cursor->team_total, activity);
    if (total) {
        activity->region = total->region;
        activity->context = total->context;
    }
}

/* A total's calls lie somewhere in the thread's work, and so not where it waits. */
static bool follow_files(struct activity_cursor *cursor, struct activity *activity)
{
    const file_call_array *calls = &cursor->line->file_calls;
    struct file_piece piece = file_piece_at(calls, &cursor->files, activity->begin, activity->end);
    bool is_total = piece.call != NONE && calls->items[piece.call].is_total;
    activity->end = piece.end;
    if (piece.call == NONE || (is_total && activity->kind != ACTIVITY_WORK))
        return false;
    activity->kind = ACTIVITY_FILE_IO;
    activity->file_call = piece.call;
    activity->file_ticks = piece.ticks;
    return true;
}

struct activity activity_at(struct activity_cursor *cursor, uint64_t now, uint64_t limit)
{
    struct activity activity = {now, limit, ACTIVITY_WORK, NONE, NONE, NONE, NONE, .ticks = {0}};
    if (follow_primary(cursor, &activity)) {
        activity.kind = ACTIVITY_STRETCH;
        activity.ticks[THREAD_IDLE] = activity.end - activity.begin;
        return activity;
    }
    bool on_stream = location_is_stream(cursor->model, cursor->location);
    const struct visit *visit = follow_device(cursor, on_stream, &activity);
    const struct thread_span *span = visit || on_stream ? NULL : follow_spans(cursor, &activity);
    enum thread_state state = THREAD_WORKING;
    if (visit) {
        activity.kind = kind_of_visit(cursor->model, visit, on_stream);
        activity.region = visit->region;
        const struct device_detail *detail = visit_detail(cursor->line, visit);
        activity.context = detail ? detail->context : NONE;
        activity.detail = detail ? detail - cursor->line->device_details.items : NONE;
    } else if (on_stream) {
        activity.kind = kind_of_rest(cursor, &activity);
        state = THREAD_IDLE;
    } else if (span) {
        activity.kind = kind_of_span(cursor->model, span);
        activity.region = span->region;
        activity.context = span->context;
        activity.fork = span->fork;
        state = span->state;
    }
    if (cursor->line->file_calls.count && follow_files(cursor, &activity)) {
        activity.ticks[THREAD_WORKING] = activity.end - activity.begin;
    } else if (span && span->mix != NONE) {
        share_out(&cursor->line->mixes.items[span->mix], &activity);
        name_totals(cursor, &activity);
    } else {
        activity.ticks[state] = activity.end - activity.begin;
    }
    return activity;
}
