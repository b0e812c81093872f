#include "trace/analysis/over_time.h"
#include "trace/analysis/threads/account.h"

/* Moves a part's share of the span's mix out of the span's own state. */
static void apply_mix(struct thread_time *time, const struct thread_span *span,
                      const struct thread_mix *mix)
{
    const uint64_t *ticks = mix->ticks;
    uint64_t whole = ticks[THREAD_WORKING] + ticks[THREAD_WAITING] + ticks[THREAD_IDLE];
    uint64_t part = thread_time_all(time) - time->mpi;
    uint64_t *from = span->state == THREAD_WORKING ? &time->useful
                     : span->fork == NONE          ? &time->serial
                                                   : &time->imbalance;
    uint64_t useful = take_ticks(from, ticks_share(ticks[THREAD_WORKING], part, whole));
    uint64_t waiting = take_ticks(from, ticks_share(ticks[THREAD_WAITING], part, whole));
    time->useful += useful;
    time->imbalance += waiting;
    if (span->state == THREAD_WAITING)
        take_ticks(&time->waiting, useful);
    else
        time->waiting += waiting;
}

void bins_add_spans(struct account *account, const struct timeline *line, const span_array *spans,
                    struct thread_bin *bins, uint64_t count)
{
    uint32_t first = 0;
    for (uint64_t bin = 0; bin < count; bin++) {
        uint64_t begin = over_time_edge(account->model, bin, count);
        uint64_t end = over_time_edge(account->model, bin + 1, count);
        first = spans_find(spans, begin, first);
        for (uint32_t i = first; i < spans->count && spans->items[i].begin < end; i++) {
            const struct thread_span *span = &spans->items[i];
            struct thread_time time =
                account_span(account, span, later(span->begin, begin), earlier(span->end, end));
            if (span->mix != NONE)
                apply_mix(&time, span, &line->mixes.items[span->mix]);
            thread_time_add(&bins[bin].time, &time);
        }
    }
}

void bins_add_outside(const struct account *account, struct thread_bin *bins, uint64_t count)
{
    for (uint64_t bin = 0; bin < count; bin++)
        bins[bin].time.mpi_idle +=
            account_outside(account, over_time_edge(account->model, bin, count),
                            over_time_edge(account->model, bin + 1, count));
}
