#include "trace/model/gaps.h"

void gaps_unite(gap_array *gaps)
{
    size_t sorted = 1;
    while (sorted < gaps->count && gaps->items[sorted - 1].begin <= gaps->items[sorted].begin)
        sorted++;
    if (sorted < gaps->count)
        array_sort(gaps, compare_keys);
    size_t kept = 0;
    for (size_t i = 0; i < gaps->count; i++) {
        struct gap gap = gaps->items[i], *last = kept ? &gaps->items[kept - 1] : NULL;
        if (last && gap.begin <= last->end) {
            last->end = later(last->end, gap.end);
        } else {
            gap.before = last ? last->before + last->end - last->begin : 0;
            gaps->items[kept++] = gap;
        }
    }
    gaps->count = kept;
}

/* The last gap that begins before `time`, or NULL. */
static const struct gap *gap_before(const gap_array *gaps, uint64_t time)
{
    if (gaps->count == 0 || time == 0)
        return NULL;
    static _Thread_local uint32_t next; /* questions mostly come in order of time */
    next = gallop(&gaps->items->begin, sizeof(struct gap), 0, gaps->count, time - 1, next);
    return next ? &gaps->items[next - 1] : NULL;
}

static uint64_t gaps_until(const gap_array *gaps, uint64_t time)
{
    const struct gap *gap = gap_before(gaps, time);
    return gap ? gap->before + earlier(time, gap->end) - gap->begin : 0;
}

uint64_t gaps_inside(const gap_array *gaps, uint64_t begin, uint64_t end)
{
    const struct gap *last = gap_before(gaps, end);
    if (begin <= end && (!last || last->end <= begin))
        return 0;
    return gaps_until(gaps, end) - gaps_until(gaps, begin);
}

uint64_t gaps_none_since(const gap_array *gaps, uint64_t time)
{
    const struct gap *gap = gap_before(gaps, time);
    return gap ? earlier(time, gap->end) : 0;
}

bool gaps_take_last_part(const gap_array *gaps, uint64_t from, uint64_t *to, uint64_t *begin,
                         uint64_t *end)
{
    const struct gap *gap = gap_before(gaps, *to);
    *end = gap && gap->end >= *to ? gap->begin : *to;
    *begin = *to = later(from, gaps_none_since(gaps, *end));
    return *begin < *end;
}
