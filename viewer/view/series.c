/*
 * A tile's counter readings, with one more on each side so that lines go on. A leaf has them all.
 * A summary keeps two in each bin: of a running total the first and the last, which give its true
 * mean rate, and of a level the lowest and the highest, so that no peak is lost.
 */
#include "viewer/view/tile_table.h"
#include "viewer/view/tiles.h"

enum { BINS_OF_ALL_LANES = 1 << 14, FEWEST_BINS = 2 };

static void put_point(const struct series_point *point, struct tile_table *table)
{
    table_row(table, point->time, table_real(point->value));
}

/* Writes the points that stand for those from `first` until `limit`. Returns the next one. */
static const struct series_point *put_bin(const struct series_point *first,
                                          const struct series_point *end, uint64_t limit,
                                          bool accumulated, struct tile_table *table)
{
    const struct series_point *low = first, *high = first, *at = first + 1;
    for (; at < end && at->time < limit; at++) {
        low = !accumulated && at->value < low->value ? at : low;
        high = accumulated || at->value >= high->value ? at : high;
    }
    put_point(low < high ? low : high, table);
    if (low != high)
        put_point(low < high ? high : low, table);
    return at;
}

/* A `bin` of 0 ticks keeps every point. */
static void put_series(const struct series *series, struct time_span span, uint64_t bin,
                       bool accumulated, struct tile_table *table)
{
    struct index_range range = lanes_timed(&series->points, span);
    const struct series_point *points = series->points.items, *end = points + range.end;
    if (range.first > 0)
        put_point(&points[range.first - 1], table);
    for (const struct series_point *at = points + range.first; at < end;)
        at = put_bin(at, end, at->time + bin, accumulated, table);
    if (range.end < series->points.count)
        put_point(end, table);
}

trace_status tile_series(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    const struct definitions *defs = &lanes->model->defs;
    uint32_t first = lanes_first(lanes, tile->first_rank), end = lanes_first(lanes, tile->end_rank);
    uint64_t bins = earlier(SUMMARY_BINS, FEWEST_BINS + BINS_OF_ALL_LANES / (end - first + 1.0));
    uint64_t bin = tile->children ? (tile->span.to - tile->span.from) / bins : 0;
    struct tile_table points =
        TILE_TABLE("readings", {"time", CODING_64 + CODING_DELTA}, {"value", CODING_REAL});
    struct tile_table list = TILE_TABLE("series", {"location", CODING_32 + CODING_DELTA},
                                        {"counter", CODING_32}, {"end", CODING_32 + CODING_DELTA});
    for (uint32_t number = first; number < end; number++) {
        const struct view_lane *lane = &lanes->items[number];
        uint32_t leader = lanes_first(lanes, lanes_rank(lanes, number));
        /* A source of metrics is shown with its rank. */
        uint32_t row = defs->locations.items[lane->location].is_thread ? number : leader;
        for (size_t i = 0; i < lane->series.count && (tile->threads || row == leader); i++) {
            const struct series *series = &lane->series.items[i];
            if (!series->points.count)
                continue;
            uint32_t metric = lanes->names.counters.defined.items[series->counter];
            put_series(series, tile->span, bin, defs->metrics.items[metric].accumulated, &points);
            table_row(&list, row, series->counter, points.rows);
        }
    }
    return table_close(&list, table_close(&points, TRACE_OK, out), out);
}
