/*
 * The totals in a summary: the cost of each site, region and frame for each group of ranks, and
 * each rank's MPI time and the losses of its team. Time is cut to the tile; calls and bytes count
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

static struct stretch_time totalled_load(const struct lanes *lanes, const struct view_lane *lane,
                                         struct time_span span)
{
    const struct model *model = lanes->model;
    return thread_totals_between(&model_timeline(model, lane->location)->totals,
                                 later(model->defs.origin + span.from, model->from),
                                 earlier(model->defs.origin + span.to, model->to));
}

static trace_status put_loads(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    struct tile_table table =
        TILE_TABLE("loads", {"mpi", CODING_64}, {"wait", CODING_64}, {"paused", CODING_64},
                   {"totalled", CODING_64}, {"totalledMpi", CODING_64});
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++) {
        const struct view_lane *lane = &lanes->items[lanes_first(lanes, rank)];
        struct index_range range = lanes_intervals(lane, TRACK_MPI, tile->span);
        struct cost mpi = {0}, paused = {0};
        for (size_t i = range.first; i < range.end; i++) {
            const struct track_interval *call = &lane->tracks[TRACK_MPI].items[i];
            bool pause = site_region(lanes->model, call->what)->kind == REGION_PAUSE;
            if (!site_is_totalled(lanes->model, call->what))
                add_cost(pause ? &paused : &mpi, call, tile->span);
        }
        struct stretch_time totalled = totalled_load(lanes, lane, tile->span);
        table_row(&table, mpi.time, mpi.wait, paused.time + totalled.unrecorded,
                  totalled.compute + totalled.mpi, totalled.mpi);
    }
    return table_close(&table, TRACE_OK, out);
}

static trace_status put_team_loads(const struct lanes *lanes, const struct tile *tile,
                                   byte_array *out)
{
    struct tile_table table =
        TILE_TABLE("teamLoads", {"mpi", CODING_64}, {"wait", CODING_64}, {"paused", CODING_64},
                   {"waiting", CODING_64}, {"idle", CODING_64});
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++) {
        struct team_load load = teams_load(lanes, rank, tile->span);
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
