/*
 * The totals in a summary: the cost of each site, region and frame for each group of ranks, and
 * each rank's load. Time is cut to the tile; calls and bytes count in the tile where they begin.
 */
#include "trace/analysis/study.h"
#include "viewer/view/sheet.h"
#include "viewer/view/tiles.h"

struct cost {
    bool listed;
    uint64_t calls, time, wait, bytes;
};

struct costing {
    struct cost *costs; /* by site, region or frame */
    ARRAY(uint32_t) listed;
};

static void charge(struct cost *cost, const struct stretch *stretch, struct time_span span)
{
    cost->time += overlap(stretch->begin, stretch->end, span.from, span.to);
    cost->wait += overlap(stretch->begin, stretch->begin + stretch->wait, span.from, span.to);
    if (stretch->begin >= span.from) {
        cost->calls += stretch->calls;
        cost->bytes += stretch->bytes;
    }
}

static trace_status charge_lane(struct costing *costing, const struct lane *lane, enum track track,
                                struct time_span span)
{
    struct index_range range = lanes_stretches(lane, track, span);
    for (size_t i = range.first; i < range.end; i++) {
        const struct stretch *stretch = &lane->tracks[track].items[i];
        struct cost *cost = &costing->costs[stretch->what];
        if (!cost->listed)
            TRACE_TRY(array_push(&costing->listed, stretch->what));
        cost->listed = true;
        charge(cost, stretch, span);
    }
    return TRACE_OK;
}

static trace_status put_costs(struct costing *costing, const struct lanes *lanes,
                              const struct tile *tile, enum track track, struct sheet *sheet)
{
    uint64_t period = track == TRACK_SAMPLES ? lanes->model->defs.sample_period : 0;
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank += tile->group) {
        uint32_t end = lanes_first(lanes, earlier(rank + tile->group, tile->end_rank));
        for (uint32_t lane = lanes_first(lanes, rank); lane < end; lane++)
            TRACE_TRY(charge_lane(costing, &lanes->items[lane], track, tile->span));
        for (size_t i = 0; i < costing->listed.count; i++) {
            struct cost *cost = &costing->costs[costing->listed.items[i]];
            sheet_row(sheet, (rank - tile->first_rank) / tile->group, costing->listed.items[i],
                      cost->calls, cost->time + cost->calls * period, cost->wait, cost->bytes);
            *cost = (struct cost){0};
        }
        costing->listed.count = 0;
    }
    return TRACE_OK;
}

static trace_status put_loads(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    struct sheet sheet =
        SHEET("loads", {"mpi", SHEET_64}, {"wait", SHEET_64}, {"paused", SHEET_64});
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++) {
        const struct lane *lane = &lanes->items[lanes_first(lanes, rank)];
        struct index_range range = lanes_stretches(lane, TRACK_MPI, tile->span);
        struct cost mpi = {0}, paused = {0};
        for (size_t i = range.first; i < range.end; i++) {
            const struct stretch *call = &lane->tracks[TRACK_MPI].items[i];
            bool pause = site_region(lanes->model, call->what)->kind == REGION_PAUSE;
            charge(pause ? &paused : &mpi, call, tile->span);
        }
        sheet_row(&sheet, mpi.time, mpi.wait, paused.time);
    }
    return sheet_close(&sheet, TRACE_OK, out);
}

trace_status summary_totals(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    const struct {
        const char *name;
        enum track track;
        size_t count;
    } tables[] = {{"mpiTotals", TRACK_MPI, lanes->model->sites.count},
                  {"regionsTotals", TRACK_REGIONS, lanes->glossary.regions.nodes.count},
                  {"samplesTotals", TRACK_SAMPLES, lanes->glossary.frames.nodes.count}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct costing costing = {.costs = calloc(tables[i].count + 1, sizeof(struct cost))};
        struct sheet sheet =
            SHEET(tables[i].name, {"lane", SHEET_32 + SHEET_DELTA}, {"what", SHEET_32},
                  {"calls", SHEET_64}, {"time", SHEET_64}, {"wait", SHEET_64}, {"bytes", SHEET_64});
        trace_status status = costing.costs
                                  ? put_costs(&costing, lanes, tile, tables[i].track, &sheet)
                                  : trace_no_memory();
        free(costing.costs);
        array_free(&costing.listed);
        TRACE_TRY(sheet_close(&sheet, status, out));
    }
    return put_loads(lanes, tile, out);
}
