/*
 * How much of a thread's time has gone into computation, MPI and waiting. A cursor runs forward
 * along a timeline, and the difference of two of its readings describes the span between them.
 */
#ifndef MPITRACE_ANALYSIS_USAGE_H
#define MPITRACE_ANALYSIS_USAGE_H

#include "trace/analysis/study.h"
#include "trace/model/scaling.h"

struct usage {
    uint64_t compute, mpi, wait; /* the last is a part of the second; pauses are in none */
    uint64_t inactive; /* the part of `compute` in which it waits for other threads, or idles */
};

static inline struct usage usage_between(struct usage before, struct usage after)
{
    return (struct usage){after.compute - before.compute, after.mpi - before.mpi,
                          after.wait - before.wait, after.inactive - before.inactive};
}

struct usage_cursor {
    const struct model *model;
    const struct rank *rank;
    uint32_t call, end_call;
    uint64_t in_calls, mpi, wait; /* of the calls before `call` */
    const struct timeline *line;
    uint64_t inactive, inactive_until;
    uint32_t span;
    bool scales; /* it gives what the detail stands for, in place of the events themselves */
};

static inline struct usage_cursor usage_start(const struct model *model, const struct rank *rank,
                                              const struct timeline *line)
{
    return (struct usage_cursor){model,          rank,         line->first_call,
                                 line->end_call, .line = line, .scales = model->cuts_totals};
}

static inline uint64_t usage_ticks(const struct usage_cursor *cursor, uint64_t begin,
                                   uint64_t ticks)
{
    return cursor->scales ? model_judged(cursor->model, begin, begin + ticks) : ticks;
}

static inline void usage_add_call(struct usage_cursor *cursor, uint64_t until)
{
    const struct call *call = &cursor->rank->calls.items[cursor->call++];
    uint64_t own = overlap(call->enter, call->leave, 0, until),
             ticks = usage_ticks(cursor, call->enter, own);
    cursor->in_calls += ticks;
    cursor->mpi += call_region(cursor->model, call)->kind == REGION_MPI ? ticks : 0;
    cursor->wait +=
        usage_ticks(cursor, call->enter, earlier(call_waiting(cursor->rank, call), own));
}

static inline void usage_add_inactive(struct usage_cursor *cursor, uint64_t time)
{
    const struct call *calls = cursor->rank->calls.items;
    for (uint32_t i = cursor->call; cursor->inactive_until < time; i++) {
        bool is_cut = i < cursor->end_call && calls[i].enter < time;
        uint64_t begin = cursor->inactive_until, end = is_cut ? calls[i].enter : time;
        uint64_t inactive = timeline_inactive(cursor->line, begin, end, &cursor->span);
        cursor->inactive +=
            cursor->scales
                ? scale_figure(inactive, model_judged(cursor->model, begin, end), end - begin)
                : inactive;
        cursor->inactive_until = is_cut ? calls[i].leave : time;
    }
}

/* `time` may not be earlier than the last. */
static inline struct usage usage_read(struct usage_cursor *cursor, uint64_t time)
{
    if (cursor->line->spans.count)
        usage_add_inactive(cursor, time);
    while (cursor->call < cursor->end_call && cursor->rank->calls.items[cursor->call].leave <= time)
        usage_add_call(cursor, time);
    struct usage_cursor now = *cursor;
    if (now.call < now.end_call)
        usage_add_call(&now, time);
    return (struct usage){usage_ticks(cursor, 0, time) - now.in_calls, now.mpi, now.wait,
                          now.inactive};
}

/* What the detail says of a thread's part of the run, in a trace with totals. */
static inline struct usage usage_of_sample(const struct model *model, const struct rank *rank,
                                           const struct timeline *line)
{
    struct usage_cursor cursor = usage_start(model, rank, line);
    cursor.scales = true;
    struct usage before = usage_read(&cursor, rank->begin);
    return usage_between(before, usage_read(&cursor, rank->end));
}

#endif
