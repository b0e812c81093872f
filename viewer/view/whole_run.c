/*
 * What the root tile holds of a run with totalled stretches. Their rows do not say when, so no
 * other tile can have a part of them, and only the figures of the whole run include them. Of any
 * run it holds the heaviest pairs of ranks, which totals that join neighbouring ranks would hide,
 * and the gaps in the recording.
 */
#include "trace/model/scaling.h"
#include "viewer/sections/section.h"
#include "viewer/view/tile_table.h"
#include "viewer/view/tiles.h"

/* A larger matrix joins neighbouring ranks, until it has at most so many rows and columns. */
enum { MATRIX_SIDE = 512 };
enum { HEAVIEST_PAIRS = 128 };

struct line_cost {
    uint32_t site;
    uint64_t calls, time, wait, bytes;
    uint64_t unsampled; /* of `time`, whose waiting is not known */
};

typedef KEYED_ARRAY(struct line_cost) line_costs;

static trace_status add_to_line(line_costs *lines, const struct model *model, struct line_cost cost)
{
    struct line_cost *sum;
    uint32_t site = site_of_line(model, cost.site);
    TRY_KEYED_ITEM(sum, lines, site, (struct line_cost){.site = site});
    *sum = (struct line_cost){site,
                              sum->calls + cost.calls,
                              sum->time + cost.time,
                              sum->wait + cost.wait,
                              sum->bytes + cost.bytes,
                              sum->unsampled + cost.unsampled};
    return TRACE_OK;
}

static trace_status add_lane_calls(line_costs *lines, const struct model *model,
                                   const struct rank *rank, const struct view_lane *lane)
{
    const struct timeline *line = model_timeline(model, lane->location);
    ARRAY_EACH (kept, lane->tracks[TRACK_MPI]) {
        uint64_t wait = call_scale_waiting(model, rank, line, &rank->calls.items[kept->source]).all;
        TRACE_TRY(add_to_line(lines, model,
                              (struct line_cost){kept->what, kept->calls, kept->end - kept->begin,
                                                 wait, kept->bytes, 0}));
    }
    ARRAY_EACH (total, line->totals.sites)
        TRACE_TRY(
            add_to_line(lines, model,
                        (struct line_cost){total->site, total->calls, total->ticks, 0, total->bytes,
                                           site_total_unsampled(model, total)}));
    return TRACE_OK;
}

/* Each rank's kept and totalled calls together, with the waiting that the report estimates. */
static trace_status put_calls(const struct lanes *lanes, byte_array *out)
{
    const struct model *model = lanes->model;
    struct tile_table table = TILE_TABLE(
        "runCalls", {"rank", CODING_32 + CODING_DELTA}, {"what", CODING_32}, {"calls", CODING_64},
        {"time", CODING_64}, {"wait", CODING_64}, {"bytes", CODING_64}, {"unsampled", CODING_64});
    trace_status status = TRACE_OK;
    for (uint32_t rank = 0; rank < model->defs.ranks.count && status == TRACE_OK; rank++) {
        line_costs lines = {0};
        RANK_EACH_LOCATION (lane, &model->defs, rank)
            if (status == TRACE_OK)
                status =
                    add_lane_calls(&lines, model, model_rank(model, rank), &lanes->items[lane]);
        ARRAY_EACH (line, lines)
            table_row(&table, rank, line->site, line->calls, line->time,
                      earlier(line->wait, line->time), line->bytes, line->unsampled);
        keyed_free(&lines);
    }
    return table_close(&table, status, out);
}

static trace_status put_blocks(const struct results *results, uint32_t block,
                               struct tile_table *table)
{
    struct volume *cells;
    TRACE_TRY(allocate_items(cells, MATRIX_SIDE * MATRIX_SIDE));
    ARRAY_EACH (row, results->matrix) {
        struct volume *cell = &cells[row->from / block * MATRIX_SIDE + row->to / block];
        cell->messages += row->messages;
        cell->bytes += row->bytes;
    }
    for (uint64_t i = 0; i < MATRIX_SIDE * MATRIX_SIDE; i++)
        if (cells[i].messages)
            table_row(table, i / MATRIX_SIDE * block, i % MATRIX_SIDE * block, cells[i].messages,
                      cells[i].bytes);
    free(cells);
    return TRACE_OK;
}

/* The report's matrix and sizes. */
static trace_status put_messages(const struct lanes *lanes, byte_array *out)
{
    const struct results *results = lanes->results;
    uint32_t block = 1;
    while (results->matrix.count > MATRIX_SIDE * MATRIX_SIDE &&
           (uint64_t)block * MATRIX_SIDE < lanes->model->defs.ranks.count)
        block *= 2;
    struct tile_table matrix =
        TILE_TABLE("runMatrix", {"from", CODING_32 + CODING_DELTA},
                   {"to", CODING_32 + CODING_DELTA}, {"count", CODING_64}, {"bytes", CODING_64});
    if (block == 1)
        ARRAY_EACH (row, results->matrix)
            table_row(&matrix, row->from, row->to, row->messages, row->bytes);
    TRACE_TRY(
        table_close(&matrix, block > 1 ? put_blocks(results, block, &matrix) : TRACE_OK, out));
    struct tile_table grain = TILE_TABLE("runGrain", {"block", CODING_32});
    table_row(&grain, block);
    TRACE_TRY(table_close(&grain, TRACE_OK, out));
    struct tile_table sizes = TILE_TABLE("runSizes", {"count", CODING_64}, {"bytes", CODING_64});
    for (int i = 0; i < SIZE_BINS; i++)
        table_row(&sizes, results->sizes[i].messages, results->sizes[i].bytes);
    return table_close(&sizes, TRACE_OK, out);
}

static uint64_t pair_bytes(const void *row)
{
    return ((const struct matrix_row *)row)->bytes;
}

static uint64_t pair_messages(const void *row)
{
    return ((const struct matrix_row *)row)->messages;
}

static trace_status put_heaviest(const struct lanes *lanes, const char *name, row_weight *weight,
                                 byte_array *out)
{
    const struct matrix_row *rows = lanes->results->matrix.items;
    size_t count = lanes->results->matrix.count, most = earlier(count, HEAVIEST_PAIRS);
    struct weighed_row *order = find_heaviest(rows, count, sizeof *rows, weight, most);
    if (!order)
        return trace_no_memory();
    struct tile_table table = TILE_TABLE(name, {"from", CODING_32}, {"to", CODING_32},
                                         {"count", CODING_64}, {"bytes", CODING_64});
    for (size_t i = 0; i < most; i++) {
        const struct matrix_row *row = &rows[order[i].index];
        table_row(&table, row->from, row->to, row->messages, row->bytes);
    }
    free(order);
    return table_close(&table, TRACE_OK, out);
}

/* These are only the ones that were not kept. */
static trace_status put_samples(const struct lanes *lanes, byte_array *out)
{
    const struct model *model = lanes->model;
    struct tile_table table =
        TILE_TABLE("totalledSamples", {"rank", CODING_32 + CODING_DELTA}, {"what", CODING_32},
                   {"calls", CODING_64}, {"time", CODING_64});
    for (uint32_t location = 0; location < model->defs.locations.count; location++) {
        ARRAY_EACH (total, model_timeline(model, location)->totals.samples) {
            uint32_t frame = call_tree_context(&lanes->names.frames, total->context);
            if (frame != NONE && !total->in_mpi)
                table_row(&table, lanes_rank(lanes, location), frame, total->count,
                          total->count * model->defs.sample_period);
        }
    }
    return table_close(&table, TRACE_OK, out);
}

/* The time that cannot be judged, since some rank was not recorded. */
static trace_status put_unrecorded(const struct lanes *lanes, byte_array *out)
{
    struct tile_table table =
        TILE_TABLE("unrecorded", {"start", CODING_64 + CODING_DELTA}, {"length", CODING_64},
                   {"before", CODING_64 + CODING_DELTA});
    ARRAY_EACH (gap, lanes->model->unrecorded)
        table_row(&table, lanes_time(lanes, gap->begin), gap->end - gap->begin, gap->before);
    return table_close(&table, TRACE_OK, out);
}

trace_status root_whole_run(const struct lanes *lanes, byte_array *out)
{
    TRACE_TRY(put_unrecorded(lanes, out));
    TRACE_TRY(put_samples(lanes, out));
    /* Fewer ranks are never joined. */
    if (lanes->model->defs.ranks.count > SUMMARY_LANES) {
        TRACE_TRY(put_heaviest(lanes, "mostBytes", pair_bytes, out));
        TRACE_TRY(put_heaviest(lanes, "mostMessages", pair_messages, out));
    }
    if (!lanes->model->is_totalled)
        return TRACE_OK;
    TRACE_TRY(put_calls(lanes, out));
    return put_messages(lanes, out);
}
