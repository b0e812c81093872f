#include "trace/model/model.h"

uint32_t spans_find(const span_array *spans, uint64_t time, uint32_t hint)
{
    return spans->count
               ? gallop(&spans->items->end, sizeof *spans->items, 0, spans->count, time, hint)
               : 0;
}

uint64_t timeline_inactive(const struct timeline *line, uint64_t begin, uint64_t end,
                           uint32_t *hint)
{
    uint64_t inactive = 0;
    *hint = spans_find(&line->spans, begin, *hint);
    for (uint32_t i = *hint; i < line->spans.count && line->spans.items[i].begin < end; i++) {
        const struct thread_span *span = &line->spans.items[i];
        uint64_t ticks = overlap(span->begin, span->end, begin, end);
        if (span->mix != NONE) {
            const uint64_t *mix = line->mixes.items[span->mix].ticks;
            uint64_t others = mix[THREAD_WAITING] + mix[THREAD_IDLE];
            inactive += ticks_share(ticks, others, others + mix[THREAD_WORKING]);
        } else if (span->state != THREAD_WORKING) {
            inactive += ticks;
        }
    }
    return inactive;
}

uint64_t total_share(const struct construct_total *total, uint64_t ticks, uint64_t begin,
                     uint64_t end)
{
    uint64_t length = total->end - total->begin;
    if (end <= begin || length == 0)
        return begin <= total->begin && total->begin < end ? ticks : 0;
    return ticks_share(ticks, clamped(end, total->begin, total->end) - total->begin, length) -
           ticks_share(ticks, clamped(begin, total->begin, total->end) - total->begin, length);
}
