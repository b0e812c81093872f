/*
 * The totals in a summary: the cost of each site, region and frame for each group of ranks, and
 * each thread's MPI time and the losses of its team. Time is cut to the tile; calls and bytes count
 * in the tile where they begin. Calls count under the site that stands for their line, so that many
 * paths cost nothing here.
 */
#include <math.h>

#include "viewer/view/tile_table.h"
#include "viewer/view/tiles.h"

struct cost {
    bool listed;
    uint64_t calls, time, wait, bytes;
};

struct cost_sums {
    struct cost *costs; /* by site, region or frame */
    ARRAY(uint32_t) listed;
};

static void add_cost(struct cost *cost, const struct track_interval *interval,
                     struct time_span span)
{
    cost->time += overlap(interval->begin, interval->end, span.from, span.to);
    cost->wait += overlap(interval->begin, interval->begin + interval->wait, span.from, span.to);
    if (interval->begin >= span.from) {
        cost->calls += interval->calls;
        cost->bytes += interval->bytes;
    }
}

static struct time_span common_span(struct time_span span, uint64_t begin, uint64_t end)
{
    uint64_t from = later(span.from, begin);
    return (struct time_span){from, clamped(end, from, later(from, span.to))};
}

/* The ticks of a span in which all ranks were recorded. */
static uint64_t judged_ticks(const struct model *model, struct time_span span)
{
    return model_recorded(model, model->defs.origin + span.from, model->defs.origin + span.to);
}

/* The ticks in which a thread of a team waits for the others or idles: all, or the judged ones. */
static uint64_t inactive_ticks(const struct model *model, const struct view_lane *lane,
                               struct time_span span, bool judged)
{
    struct index_range range = lanes_intervals(lane, TRACK_ACTIVITIES, span);
    uint64_t sum = 0;
    for (size_t i = range.first; i < range.end; i++) {
        const struct track_interval *activity = &lane->tracks[TRACK_ACTIVITIES].items[i];
        struct time_span part = common_span(span, activity->begin, activity->end);
        uint64_t length = activity->end - activity->begin;
        if (activity->kind >= ACTIVITY_WAIT && activity->kind <= ACTIVITY_TOTALLED)
            sum += ticks_share(length - activity->work,
                               judged ? judged_ticks(model, part) : part.to - part.from, length);
    }
    return sum;
}

/* A region's time lacks pauses, as in the report. Its `wait` is the thread's inactive time. */
static void adjust_region_cost(struct cost *cost, const struct model *model,
                               const struct view_lane *lane, struct time_span piece)
{
    if (lane->role == LANE_MEMBER)
        cost->wait += inactive_ticks(model, lane, piece, false);
    if (!model_timeline(model, lane->location)->unrecorded_until)
        return;
    struct index_range range = lanes_intervals(lane, TRACK_MPI, piece);
    for (size_t i = range.first; i < range.end; i++) {
        const struct track_interval *call = &lane->tracks[TRACK_MPI].items[i];
        if (site_region(model, call->what)->kind == REGION_PAUSE)
            cost->time -= overlap(call->begin, call->end, piece.from, piece.to);
    }
}

static trace_status add_lane_costs(struct cost_sums *sums, const struct model *model,
                                   const struct view_lane *lane, enum track track,
                                   struct time_span span)
{
    struct index_range range = lanes_intervals(lane, track, span);
    for (size_t i = range.first; i < range.end; i++) {
        const struct track_interval *interval = &lane->tracks[track].items[i];
        uint32_t what = track == TRACK_MPI ? site_of_line(model, interval->what) : interval->what;
        struct cost *cost = &sums->costs[what];
        if (!cost->listed)
            TRACE_TRY(array_push(&sums->listed, what));
        cost->listed = true;
        add_cost(cost, interval, span);
        if (track == TRACK_REGIONS)
            adjust_region_cost(cost, model, lane,
                               common_span(span, interval->begin, interval->end));
    }
    return TRACE_OK;
}

static trace_status put_costs(struct cost_sums *sums, const struct lanes *lanes,
                              const struct tile *tile, enum track track, struct tile_table *table)
{
    uint64_t period = track == TRACK_SAMPLES ? lanes->model->defs.sample_period : 0;
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank += tile->group) {
        uint32_t end = lanes_first(lanes, earlier(rank + tile->group, tile->end_rank));
        for (uint32_t lane = lanes_first(lanes, rank); lane < end; lane++)
            TRACE_TRY(add_lane_costs(sums, lanes->model, &lanes->items[lane], track, tile->span));
        for (size_t i = 0; i < sums->listed.count; i++) {
            struct cost *cost = &sums->costs[sums->listed.items[i]];
            table_row(table, (rank - tile->first_rank) / tile->group, sums->listed.items[i],
                      cost->calls, cost->time + cost->calls * period, cost->wait, cost->bytes);
            *cost = (struct cost){0};
        }
        sums->listed.count = 0;
    }
    return TRACE_OK;
}

/* The part of a tile between a rank's MPI_Init and its MPI_Finalize. */
static struct time_span rank_part(const struct lanes *lanes, const struct tile *tile,
                                  uint32_t number)
{
    const struct rank *rank = model_rank(lanes->model, number);
    return common_span(tile->span, lanes_time(lanes, rank->begin), lanes_time(lanes, rank->end));
}

/* viewer/web/src/loads.js describes the fields. */
static void put_load(const struct lanes *lanes, uint32_t number, struct time_span span,
                     struct tile_table *table)
{
    const struct model *model = lanes->model;
    const struct view_lane *lane = &lanes->items[number];
    struct index_range range = lanes_intervals(lane, TRACK_MPI, span);
    struct cost mpi = {0}, paused = {0};
    uint64_t judged_mpi = 0, in_calls = 0, useful = 0;
    for (size_t i = range.first; i < range.end; i++) {
        const struct track_interval *call = &lane->tracks[TRACK_MPI].items[i];
        bool pause = site_region(model, call->what)->kind == REGION_PAUSE;
        uint64_t judged = judged_ticks(model, common_span(span, call->begin, call->end));
        in_calls += judged;
        judged_mpi += pause ? 0 : judged;
        if (!site_is_totalled(model, call->what))
            add_cost(pause ? &paused : &mpi, call, span);
    }
    if (lane->role == LANE_MEMBER) {
        uint64_t life = judged_ticks(model, common_span(span, lane->first_event, lane->last_event));
        useful = life - earlier(life, in_calls + inactive_ticks(model, lane, span, true));
    }
    const struct thread_totals *totals = &model_timeline(model, lane->location)->totals;
    uint64_t from = model->defs.origin + span.from, to = model->defs.origin + span.to;
    struct stretch_time totalled = thread_totals_between(totals, from, to);
    judged_mpi += thread_totals_outside(totals, &model->unrecorded, from, to).mpi;
    mpi.time += totalled.mpi;
    table_row(table, number, mpi.time, mpi.wait, paused.time + totalled.unrecorded,
              totalled.compute + totalled.mpi, totalled.mpi, mpi.time - judged_mpi, useful);
}

static trace_status put_loads(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    struct tile_table table =
        TILE_TABLE("loads", {"location", CODING_32 + CODING_DELTA}, {"mpi", CODING_64},
                   {"wait", CODING_64}, {"unrecorded", CODING_64}, {"totalled", CODING_64},
                   {"totalledMpi", CODING_64}, {"unjudgedMpi", CODING_64}, {"useful", CODING_64});
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++)
        RANK_EACH_LOCATION (lane, &lanes->model->defs, rank)
            put_load(lanes, lane, rank_part(lanes, tile, rank), &table);
    return table_close(&table, TRACE_OK, out);
}

static trace_status put_team_loads(const struct lanes *lanes, const struct tile *tile,
                                   byte_array *out)
{
    struct tile_table table =
        TILE_TABLE("teamLoads", {"mpi", CODING_64}, {"wait", CODING_64}, {"paused", CODING_64},
                   {"waiting", CODING_64}, {"idle", CODING_64});
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++) {
        struct team_load load = teams_load(lanes, rank, rank_part(lanes, tile, rank));
        table_row(&table, llround(load.mpi), llround(load.wait), llround(load.paused),
                  llround(load.waiting), llround(load.idle));
    }
    return table_close(&table, TRACE_OK, out);
}

trace_status summary_totals(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    const struct {
        const char *name;
        enum track track;
        size_t count;
    } tables[] = {{"mpiTotals", TRACK_MPI, lanes->model->sites.count},
                  {"regionsTotals", TRACK_REGIONS, lanes->names.regions.nodes.count},
                  {"samplesTotals", TRACK_SAMPLES, lanes->names.frames.nodes.count}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct cost_sums sums = {.costs = calloc(tables[i].count + 1, sizeof(struct cost))};
        struct tile_table table = TILE_TABLE(
            tables[i].name, {"lane", CODING_32 + CODING_DELTA}, {"what", CODING_32},
            {"calls", CODING_64}, {"time", CODING_64}, {"wait", CODING_64}, {"bytes", CODING_64});
        trace_status status =
            sums.costs ? put_costs(&sums, lanes, tile, tables[i].track, &table) : trace_no_memory();
        free(sums.costs);
        array_free(&sums.listed);
        TRACE_TRY(table_close(&table, status, out));
    }
    if (lanes->has_teams)
        TRACE_TRY(put_team_loads(lanes, tile, out));
    return put_loads(lanes, tile, out);
}
