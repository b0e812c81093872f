#include "trace/model/detail.h"

#include "trace/model/threads.h"

/* A stretch this many times shorter than the usual one is only a hole in a window. */
enum { HOLE_PARTS = 8 };

/* Spans that lie close together, from `first` to before `end`. */
struct cluster {
    uint32_t first, end;
    uint64_t own;            /* their ticks */
    uint64_t holes, leading; /* the totalled ticks among them, and before them */
};

typedef ARRAY(struct cluster) cluster_array;

static trace_status list_spans(struct run_detail *detail, const gap_array *gaps, uint64_t begin,
                               uint64_t end)
{
    TRACE_TRY(array_push(&detail->spans, (struct detail_span){0, begin, .ticks = begin}));
    for (size_t i = 0; i <= gaps->count; i++) {
        uint64_t from = i ? gaps->items[i - 1].end : begin,
                 to = i < gaps->count ? gaps->items[i].begin : end;
        if (from >= to)
            continue;
        TRACE_TRY(array_push(&detail->spans, (struct detail_span){from, to, .ticks = to - from}));
        detail->ticks += to - from;
    }
    return array_push(&detail->spans,
                      (struct detail_span){end, UINT64_MAX, .ticks = UINT64_MAX - end});
}

static uint64_t totalled_before(const struct run_detail *detail, const gap_array *unrecorded,
                                size_t span)
{
    return gaps_outside(unrecorded, detail->spans.items[span - 1].end,
                        detail->spans.items[span].begin);
}

/* The length of the stretch that a random totalled moment lies in. */
static double usual_stretch(const struct run_detail *detail, const gap_array *unrecorded)
{
    double sum = 1, squares = 0;
    for (size_t i = 1; i < detail->spans.count; i++) {
        double ticks = totalled_before(detail, unrecorded, i);
        sum += ticks;
        squares += ticks * ticks;
    }
    return squares / sum;
}

static trace_status find_clusters(const struct run_detail *detail, const gap_array *unrecorded,
                                  cluster_array *clusters)
{
    double longest_hole = usual_stretch(detail, unrecorded) / HOLE_PARTS;
    for (uint32_t i = 1; i + 1 < detail->spans.count; i++) {
        uint64_t totalled = totalled_before(detail, unrecorded, i);
        if (i == 1 || totalled > longest_hole)
            TRACE_TRY(array_push(clusters, (struct cluster){i, .leading = totalled}));
        else
            clusters->items[clusters->count - 1].holes += totalled;
        clusters->items[clusters->count - 1].end = i + 1;
        clusters->items[clusters->count - 1].own += detail->spans.items[i].ticks;
    }
    return TRACE_OK;
}

static void share_out(struct run_detail *detail, const struct cluster *cluster, uint64_t totalled)
{
    uint64_t passed = 0;
    for (uint32_t i = cluster->first; i < cluster->end; i++) {
        struct detail_span *span = &detail->spans.items[i];
        uint64_t before = ticks_share(totalled, passed, cluster->own);
        passed += span->end - span->begin;
        span->ticks += ticks_share(totalled, passed, cluster->own) - before;
    }
}

/*
 * Whether a window is far longer than those beside it. Then its moment fell into one rare long call
 * or computation, which is nearly all of it, and says nothing of the time around.
 */
static bool is_stall(const struct cluster *all, size_t i, size_t first, size_t end)
{
    enum { FEWEST_WINDOWS = 4, LONGER = 8 };
    if (end - first < FEWEST_WINDOWS)
        return false;
    /* At either end, the two next to it are taken. */
    size_t one = i > first ? i - 1 : i + 2, other = i + 1 < end ? i + 1 : i - 2;
    return all[i].own / LONGER > later(all[one].own, all[other].own);
}

/*
 * A stretch goes in halves to the windows on its two sides. The start and the latest calls are kept
 * whatever they are like, so they stand for a stretch only if no window does. Nor does a stall.
 */
static void weigh_clusters(struct run_detail *detail, const cluster_array *clusters,
                           uint64_t trailing)
{
    const struct cluster *all = clusters->items;
    size_t first = all->leading == 0, end = clusters->count - (trailing == 0);
    detail->windows = first < end ? end - first : 0;
    if (!detail->windows) {
        first = 0;
        end = clusters->count;
    }
    const struct cluster *last = NULL; /* that stands for stretches */
    uint64_t between = 0;
    for (size_t i = 0; i < clusters->count; i++) {
        between += all[i].leading;
        share_out(detail, &all[i], all[i].holes);
        if (i < first || i >= end || is_stall(all, i, first, end))
            continue;
        if (last)
            share_out(detail, last, between - between / 2);
        share_out(detail, &all[i], last ? between / 2 : between);
        last = &all[i];
        between = 0;
    }
    if (last)
        share_out(detail, last, between + trailing);
}

trace_status detail_weigh(struct run_detail *detail, const gap_array *gaps,
                          const gap_array *unrecorded, uint64_t begin, uint64_t end)
{
    cluster_array clusters = {0};
    TRACE_TRY(list_spans(detail, gaps, begin, end));
    trace_status status = find_clusters(detail, unrecorded, &clusters);
    if (status == TRACE_OK && clusters.count)
        weigh_clusters(detail, &clusters,
                       totalled_before(detail, unrecorded, detail->spans.count - 1));
    array_free(&clusters);
    struct detail_span *spans = detail->spans.items;
    for (size_t i = 1; i < detail->spans.count; i++) {
        uint64_t own = spans[i].end - spans[i].begin;
        spans[i].before = spans[i - 1].before + spans[i - 1].ticks;
        spans[i].rate = (double)(spans[i].ticks - own) / later(own, 1);
    }
    return status;
}

uint64_t detail_clock(const struct run_detail *detail, uint64_t time)
{
    const struct detail_span *spans = detail->spans.items;
    static _Thread_local uint32_t hint; /* questions mostly come in order of time */
    if (hint == 0 || hint >= detail->spans.count || time < spans[hint - 1].begin ||
        time >= spans[hint].begin)
        hint = gallop(&spans->begin, sizeof *spans, 1, detail->spans.count, time, hint);
    const struct detail_span *span = &spans[hint - 1];
    uint64_t own = span->end - span->begin, passed = time - span->begin,
             further = span->ticks - own;
    if (passed >= own)
        return span->before + span->ticks;
    /* A division of 128 bits would take most of a report's time. */
    return span->before + passed +
           earlier(further, (int64_t)(span->rate * (double)(int64_t)passed));
}
