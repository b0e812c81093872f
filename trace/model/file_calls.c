#include "trace/model/file_calls.h"

#include <math.h>

#include "trace/base/order.h"

static int compare_calls(const void *left, const void *right)
{
    const struct file_call *a = left, *b = right;
    return a->begin != b->begin ? COMPARE(a->begin, b->begin)
           : a->end != b->end   ? COMPARE(a->end, b->end)
           : a->file != b->file ? COMPARE(a->file, b->file)
                                : COMPARE(a->ticks, b->ticks);
}

trace_status file_calls_finish(file_call_array *calls)
{
    bool has_totals = false;
    for (size_t i = 0; i < calls->count; i++)
        has_totals |= calls->items[i].is_total;
    array_shrink(calls);
    if (!has_totals)
        return TRACE_OK;
    array_sort(calls, compare_calls);
    uint64_t *before; /* by call: the ticks of the single calls before it */
    TRACE_TRY(allocate_items(before, calls->count + 1));
    for (size_t i = 0; i < calls->count; i++)
        before[i + 1] = before[i] + (calls->items[i].is_total ? 0 : calls->items[i].ticks);
    for (size_t i = 0; i < calls->count; i++) {
        struct file_call *total = &calls->items[i];
        if (!total->is_total || total->end == total->begin)
            continue;
        size_t after =
            gallop(&calls->items->begin, sizeof *total, i, calls->count, total->end - 1, i);
        uint64_t length = total->end - total->begin;
        total->room = later(length - earlier(length, before[after] - before[i]), total->ticks);
    }
    free(before);
    return TRACE_OK;
}

static void advance(const file_call_array *calls, struct file_cursor *cursor, uint64_t now)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < cursor->total_count; i++)
        if (calls->items[cursor->totals[i]].end > now)
            cursor->totals[kept++] = cursor->totals[i];
    for (; cursor->next < calls->count && calls->items[cursor->next].begin <= now; cursor->next++) {
        const struct file_call *call = &calls->items[cursor->next];
        if (call->end <= now || !call->ticks)
            continue;
        if (!call->is_total)
            cursor->single = cursor->next + 1;
        else if (kept < MOST_OPEN_TOTALS)
            cursor->totals[kept++] = cursor->next;
    }
    cursor->total_count = kept;
}

struct file_piece file_piece_at(const file_call_array *calls, struct file_cursor *cursor,
                                uint64_t now, uint64_t limit)
{
    advance(calls, cursor, now);
    if (cursor->single && calls->items[cursor->single - 1].end > now) {
        uint64_t end = earlier(limit, calls->items[cursor->single - 1].end);
        return (struct file_piece){end, end - now, cursor->single - 1};
    }
    struct file_piece piece = {limit, 0, NONE};
    if (cursor->next < calls->count)
        piece.end = earlier(piece.end, calls->items[cursor->next].begin);
    double share = 0, densest = 0;
    for (uint32_t i = 0; i < cursor->total_count; i++) {
        const struct file_call *total = &calls->items[cursor->totals[i]];
        double density = (double)total->ticks / total->room;
        piece.end = earlier(piece.end, total->end);
        share += density;
        if (density > densest) {
            densest = density;
            piece.call = cursor->totals[i];
        }
    }
    piece.ticks = share < 1 ? (uint64_t)round(share * (piece.end - now)) : piece.end - now;
    piece.ticks = earlier(piece.ticks, piece.end - now);
    return piece;
}
