/*
 * A tile's counter readings, with one more on each side so that lines go on. A leaf has them all.
 * A summary keeps two in each bin: of a running total the first and the last, which give its true
 * mean rate, and of a level the lowest and the highest, so that no peak is lost.
 */
#include "trace/analysis/study.h"
#include "viewer/view/sheet.h"
#include "viewer/view/tiles.h"

enum { BINS_OF_ALL_LANES = 1 << 14, FEWEST_BINS = 2 };

static void put_point(const struct point *point, struct sheet *sheet)
{
    sheet_row(sheet, point->time, sheet_real(point->value));
}

/* Writes the points that stand for those from `first` until `limit`. Returns the next one. */
static const struct point *put_bin(const struct point *first, const struct point *end,
                                   uint64_t limit, bool accumulated, struct sheet *sheet)
{
    const struct point *low = first, *high = first, *at = first + 1;
    for (; at < end && at->time < limit; at++) {
        low = !accumulated && at->value < low->value ? at : low;
        high = accumulated || at->value >= high->value ? at : high;
    }
    put_point(low < high ? low : high, sheet);
    if (low != high)
        put_point(low < high ? high : low, sheet);
    return at;
}

/* A `bin` of 0 ticks keeps every point. */
static void put_series(const struct series *series, struct time_span span, uint64_t bin,
                       bool accumulated, struct sheet *sheet)
{
    struct index_range range = lanes_timed(&series->points, span);
    const struct point *points = series->points.items, *end = points + range.end;
    if (range.first > 0)
        put_point(&points[range.first - 1], sheet);
    for (const struct point *at = points + range.first; at < end;)
        at = put_bin(at, end, at->time + bin, accumulated, sheet);
    if (range.end < series->points.count)
        put_point(end, sheet);
}

trace_status tile_series(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    const struct definitions *defs = &lanes->model->defs;
    uint32_t first = lanes_first(lanes, tile->first_rank), end = lanes_first(lanes, tile->end_rank);
    uint64_t bins = earlier(SUMMARY_BINS, FEWEST_BINS + BINS_OF_ALL_LANES / (end - first + 1.0));
    uint64_t bin = tile->children ? (tile->span.to - tile->span.from) / bins : 0;
    struct sheet points =
        SHEET("readings", {"time", SHEET_64 + SHEET_DELTA}, {"value", SHEET_REAL});
    struct sheet list = SHEET("series", {"location", SHEET_32 + SHEET_DELTA}, {"counter", SHEET_32},
                              {"end", SHEET_32 + SHEET_DELTA});
    for (uint32_t number = first; number < end; number++) {
        const struct lane *lane = &lanes->items[number];
        uint32_t leader = lanes_first(lanes, lanes_rank(lanes, number));
        /* A source of metrics is shown with its rank. */
        uint32_t row = defs->locations.items[lane->location].is_thread ? number : leader;
        for (size_t i = 0; i < lane->series.count && (tile->threads || row == leader); i++) {
            const struct series *series = &lane->series.items[i];
            if (!series->points.count)
                continue;
            uint32_t metric = lanes->glossary.counters.defined.items[series->counter];
            put_series(series, tile->span, bin, defs->metrics.items[metric].accumulated, &points);
            sheet_row(&list, row, series->counter, points.rows);
        }
    }
    return sheet_close(&list, sheet_close(&points, TRACE_OK, out), out);
}
