#include "viewer/view/lanes.h"

#include <math.h>

#include "trace/base/workers.h"

const char *const track_names[TRACK_COUNT] = {"mpi",      "regions",    "path", "samples",
                                              "totalled", "activities", "team"};

uint32_t lanes_swap(const struct lanes *lanes, uint32_t location)
{
    uint32_t rank = lanes_rank(lanes, location), first = lanes_first(lanes, rank);
    uint32_t leader = first + model_rank(lanes->model, rank)->leader;
    return location == first ? leader : location == leader ? first : location;
}

/* How many of some items, `size` bytes apart and sorted by their first word, are before `time`. */
static size_t count_before(const void *items, size_t count, size_t size, uint64_t time)
{
    return time ? gallop(items, size, 0, count, time - 1, count / 2) : 0;
}

struct index_range lanes_find_timed(const void *items, size_t count, size_t size,
                                    struct time_span span)
{
    return (struct index_range){count_before(items, count, size, span.from),
                                count_before(items, count, size, span.to)};
}

struct index_range lanes_intervals(const struct view_lane *lane, enum track track,
                                   struct time_span span)
{
    struct index_range range = lanes_timed(&lane->tracks[track], span);
    if (range.first > 0 && lane->tracks[track].items[range.first - 1].end >= span.from)
        range.first--;
    return range;
}

static trace_status add_calls(const struct lanes *lanes, const struct rank *rank,
                              const struct timeline *timeline, struct view_lane *lane)
{
    __typeof__(lane->tracks[0]) *track = &lane->tracks[TRACK_MPI];
    TRACE_TRY(array_reserve(track, timeline->end_call - timeline->first_call));
    for (uint32_t i = timeline->first_call; i < timeline->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        track->items[track->count++] =
            (struct track_interval){.begin = lanes_time(lanes, call->enter),
                                    .end = lanes_time(lanes, call->leave),
                                    .what = call_site(lanes->model, call),
                                    .source = i,
                                    .calls = call_count(rank, i),
                                    .wait = call_waiting(rank, call)};
    }
    return TRACE_OK;
}

static trace_status add_totalled_parts(const struct lanes *lanes, const struct timeline *timeline,
                                       struct view_lane *lane)
{
    ARRAY_EACH (part, timeline->totals.parts) {
        uint64_t begin = later(part->begin, lanes->model->from),
                 end = earlier(part->end, lanes->model->to);
        struct track_interval interval = {
            lanes_time(lanes, begin), lanes_time(lanes, end), part->is_unrecorded,
            .mpi = thread_totals_between(&timeline->totals, begin, end).mpi};
        if (interval.begin < interval.end)
            TRACE_TRY(array_push(&lane->tracks[TRACK_TOTALLED], interval));
    }
    return TRACE_OK;
}

/* Adds the pieces of an interval that lie outside some gaps. The first keeps its calls. */
static trace_status add_outside(const struct lanes *lanes, const gap_array *gaps,
                                struct track_interval rest, struct view_lane *lane,
                                enum track track)
{
    uint64_t origin = lanes->model->defs.origin;
    size_t next = gaps->count ? gallop(&gaps->items->end, sizeof *gaps->items, 0, gaps->count,
                                       origin + rest.begin, 0)
                              : 0;
    for (; next < gaps->count && gaps->items[next].begin < origin + rest.end; next++) {
        struct track_interval piece = rest;
        piece.end = later(rest.begin, lanes_time(lanes, gaps->items[next].begin));
        if (piece.calls || piece.end > piece.begin)
            TRACE_TRY(array_push(&lane->tracks[track], piece));
        rest.begin = earlier(rest.end, lanes_time(lanes, gaps->items[next].end));
        rest.calls = 0;
    }
    return rest.calls || rest.end > rest.begin ? array_push(&lane->tracks[track], rest) : TRACE_OK;
}

typedef ARRAY(struct track_interval) interval_stack;

/* Adds the piece of the innermost open visit from `*now` to `until`. In a stretch it is unknown. */
static trace_status advance(const struct lanes *lanes, struct view_lane *lane,
                            struct track_interval *open, uint64_t *now, uint64_t until)
{
    struct track_interval piece = *open;
    piece.begin = *now;
    piece.end = *now = later(*now, until);
    open->calls = 0;
    return add_outside(lanes, &model_timeline(lanes->model, lane->location)->totals.stretches,
                       piece, lane, TRACK_REGIONS);
}

static trace_status flatten_visits(const struct lanes *lanes, const struct timeline *timeline,
                                   struct view_lane *lane, interval_stack *open)
{
    uint64_t now = 0;
    for (size_t i = 0; i <= timeline->visits.count; i++) {
        const struct visit *visit = i < timeline->visits.count ? &timeline->visits.items[i] : NULL;
        for (; open->count > (visit ? visit->depth : 0); open->count--) {
            struct track_interval *closing = &open->items[open->count - 1];
            TRACE_TRY(advance(lanes, lane, closing, &now, closing->end));
        }
        if (!visit)
            break;
        struct track_interval *outer = open->count ? &open->items[open->count - 1] : NULL;
        if (outer)
            TRACE_TRY(advance(lanes, lane, outer, &now, lanes_time(lanes, visit->enter)));
        now = later(now, lanes_time(lanes, visit->enter));
        uint32_t node =
            call_tree_child(&lanes->names.regions, outer ? outer->what : NONE, visit->region);
        struct track_interval opened = {
            .end = lanes_time(lanes, visit->leave), .what = node, .source = i, .calls = 1};
        TRACE_TRY(array_push(open, opened));
    }
    return TRACE_OK;
}

/* Like the report's hot spots, these are the samples of the computation alone. */
static trace_status add_samples(const struct lanes *lanes, const struct rank *rank,
                                const struct timeline *timeline, struct view_lane *lane)
{
    uint32_t hint = 0;
    for (size_t i = 0; i < timeline->samples.count; i++) {
        const struct sample *sample = &timeline->samples.items[i];
        uint64_t time = lanes_time(lanes, sample->time);
        uint32_t frame = call_tree_context(&lanes->names.frames, sample->context);
        const struct call *call = sample_call(rank, timeline, sample, &hint);
        if (frame != NONE && (!call || (call_is_totalled(lanes->model, call) && !sample->in_mpi)))
            TRACE_TRY(array_push(&lane->tracks[TRACK_SAMPLES],
                                 (struct track_interval){time, time, frame, .calls = 1}));
    }
    return TRACE_OK;
}

static trace_status add_readings(const struct lanes *lanes, const struct timeline *timeline,
                                 struct view_lane *lane)
{
    for (size_t i = 0; i < timeline->readings.count; i++) {
        const struct reading *reading = &timeline->readings.items[i];
        uint32_t counter = lanes->names.counters.number_of[reading->metric];
        struct series *series;
        TRY_KEYED_ITEM(series, &lane->series, counter, (struct series){.counter = counter});
        double value = reading_value(lanes->model, reading);
        if (isfinite(value))
            TRACE_TRY(array_push(&series->points,
                                 (struct series_point){lanes_time(lanes, reading->time), value}));
    }
    return TRACE_OK;
}

static enum lane_role role_of(const struct model *model, const struct rank *rank, uint32_t location)
{
    const struct timeline *timeline = model_timeline(model, location);
    if (timeline->spans.count || (rank->team_threads && timeline == rank_leader(rank)))
        return LANE_MEMBER;
    return location_is_stream(model, location)          ? LANE_STREAM
           : location_has_only_metrics(model, location) ? LANE_METRICS
                                                        : LANE_THREAD;
}

static trace_status build_lane(const struct lanes *lanes, const struct rank *rank, uint32_t number)
{
    struct view_lane *lane = &lanes->items[number];
    lane->location = lanes_swap(lanes, number);
    const struct timeline *timeline = model_timeline(lanes->model, lane->location);
    lane->role = role_of(lanes->model, rank, lane->location);
    uint64_t begin, end;
    if (location_life(lanes->model, lane->location, &begin, &end)) {
        lane->first_event = lanes_time(lanes, begin);
        lane->last_event = lanes_time(lanes, end);
    }
    TRACE_TRY(activities_build(lanes, lane));
    TRACE_TRY(add_calls(lanes, rank, timeline, lane));
    TRACE_TRY(add_totalled_parts(lanes, timeline, lane));
    TRACE_TRY(add_samples(lanes, rank, timeline, lane));
    TRACE_TRY(add_readings(lanes, timeline, lane));
    interval_stack open = {0};
    trace_status status = flatten_visits(lanes, timeline, lane, &open);
    array_free(&open);
    return status;
}

static trace_status build_rank(void *context, size_t rank, unsigned worker)
{
    (void)worker;
    const struct lanes *lanes = context;
    for (uint32_t lane = lanes_first(lanes, rank); lane < lanes_first(lanes, rank + 1); lane++)
        TRACE_TRY(build_lane(lanes, model_rank(lanes->model, rank), lane));
    TRACE_TRY(teams_build(lanes, rank));
    return communication_build(lanes, rank);
}

static trace_status add_critical_path(const struct lanes *lanes)
{
    const struct results *results = lanes->results;
    const gap_array none = {0}, *unknown = lanes->model->is_totalled ? &lanes->model->gaps : &none;
    uint32_t previous = NONE;
    for (size_t i = 0; i < results->critical_intervals.count; i++) {
        const struct critical_interval *critical = &results->critical_intervals.items[i];
        uint32_t lane = lanes_swap(lanes, critical->location);
        struct track_interval interval = {.begin = lanes_time(lanes, critical->begin),
                                          .end = lanes_time(lanes, critical->end),
                                          .what = previous == NONE ? lane : previous};
        TRACE_TRY(add_outside(lanes, unknown, interval, &lanes->items[lane], TRACK_PATH));
        previous = lane;
    }
    return TRACE_OK;
}

trace_status lanes_build(const struct model *model, const struct results *results, unsigned threads,
                         struct lanes *lanes)
{
    *lanes = (struct lanes){.model = model, .results = results};
    TRACE_TRY(allocate_items(lanes->items, model->defs.locations.count));
    TRACE_TRY(allocate_items(lanes->communication, model->defs.ranks.count));
    TRACE_TRY(names_build(model, &lanes->names));
    TRACE_TRY(workers_run(threads, model->defs.ranks.count, build_rank, lanes));
    for (size_t i = 0; i < model->defs.locations.count; i++) {
        lanes->has_teams |= lanes->items[i].role == LANE_MEMBER;
        lanes->has_activities |= lanes->has_teams || lanes->items[i].tracks[TRACK_ACTIVITIES].count;
    }
    return add_critical_path(lanes);
}

void lanes_free(struct lanes *lanes)
{
    for (size_t i = 0; lanes->items && i < lanes->model->defs.locations.count; i++) {
        struct view_lane *lane = &lanes->items[i];
        for (enum track track = 0; track < TRACK_COUNT; track++)
            array_free(&lane->tracks[track]);
        for (size_t series = 0; series < lane->series.count; series++)
            array_free(&lane->series.items[series].points);
        keyed_free(&lane->series);
    }
    for (size_t rank = 0; lanes->communication && rank < lanes->model->defs.ranks.count; rank++) {
        array_free(&lanes->communication[rank].sent);
        array_free(&lanes->communication[rank].received);
        free(lanes->communication[rank].collectives);
        free(lanes->communication[rank].first_request);
        free(lanes->communication[rank].next_request);
    }
    free(lanes->items);
    free(lanes->communication);
    names_free(&lanes->names);
}
