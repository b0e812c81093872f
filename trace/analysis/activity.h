/*
 * What a location did in a span of time. An activity is the computation in a segment, or the MPI
 * call that ends the segment.
 */
#ifndef MPITRACE_ANALYSIS_ACTIVITY_H
#define MPITRACE_ANALYSIS_ACTIVITY_H

#include "trace/analysis/study.h"

static inline uint32_t activity_of(uint32_t segment, bool in_call)
{
    return 2 * segment + in_call;
}

/* A call and the computation before it, cut to a span. */
struct stretch {
    uint32_t segment, call_segment; /* of the computation, and of the call */
    uint64_t compute;
    uint64_t in_call, waiting; /* they do not overlap */
};

struct walk {
    const struct rank *rank;
    const struct timeline *line;
    uint64_t now, to;
    uint32_t call; /* the first that ends after `now` */
};

static inline struct walk walk_start(const struct rank *rank, const struct timeline *line,
                                     uint64_t from, uint64_t to, uint32_t hint)
{
    return (struct walk){rank, line, from, to, timeline_find(rank, line, from, hint)};
}

/* Returns false at the end of the span. */
static inline bool walk_next(struct walk *walk, struct stretch *stretch)
{
    if (walk->now >= walk->to)
        return false;
    if (walk->call == walk->line->end_call) {
        *stretch = (struct stretch){walk->line->last_segment, walk->line->last_segment,
                                    walk->to - walk->now, 0, 0};
        walk->now = walk->to;
        return true;
    }
    const struct call *call = &walk->rank->calls.items[walk->call++];
    uint64_t enter = call->enter, leave = call->leave;
    if (__builtin_expect(enter < walk->now || leave > walk->to, 0)) {
        enter = clamped(enter, walk->now, walk->to);
        leave = earlier(leave, walk->to);
    }
    uint64_t ready = call->wait == NONE
                         ? (call->pattern == PATTERN_NEVER_RETURNED ? leave : enter)
                         : clamped(walk->rank->waits.items[call->wait].until, enter, leave);
    const struct site_pair *pair = &walk->rank->pairs[call->pair];
    *stretch = (struct stretch){pair->segment, pair->call_segment, enter - walk->now, leave - ready,
                                ready - enter};
    walk->now = leave;
    return true;
}

/* Ticks by activity, for one thread to fill and empty at a cost that depends on what it touched. */
struct activities {
    _Alignas(64) int64_t *ticks;
    bool *is_touched;
    uint32_t *touched, count;
};

/* One for each thread, or NULL on every member. Collective. */
struct activities *activities_create(const struct study *study);
void activities_destroy(const struct study *study, struct activities *each);

static inline void activities_add(struct activities *activities, uint32_t activity, int64_t ticks)
{
    if (!activities->is_touched[activity]) {
        activities->is_touched[activity] = true;
        activities->touched[activities->count++] = activity;
    }
    activities->ticks[activity] += ticks;
}

static inline void activities_clear(struct activities *activities)
{
    for (uint32_t i = 0; i < activities->count; i++) {
        activities->ticks[activities->touched[i]] = 0;
        activities->is_touched[activities->touched[i]] = false;
    }
    activities->count = 0;
}

#endif
