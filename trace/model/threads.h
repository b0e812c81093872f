/*
 * What the threads of a rank do besides calling MPI: the teams that they form, and when each works,
 * waits or idles. The reader derives it alike from our records and from other tools'.
 *
 * Of OpenMP's constructs only parallel regions are also visits, on each thread of the team.
 */
#ifndef MPITRACE_MODEL_THREADS_H
#define MPITRACE_MODEL_THREADS_H

#include "trace/base/array.h"
#include "trace/model/definitions.h"

enum thread_role {
    THREAD_PRIMARY, /* runs the rank's own code: it is a team of one between parallel regions */
    THREAD_WORKER,  /* runs only in teams that others fork */
};

/* One execution of a parallel region. */
struct fork {
    uint64_t begin, end;
    uint32_t region, context; /* the second is NONE in other tools' traces */
    uint32_t location;        /* that forked it */
    uint32_t parent;          /* the rank's fork around it, or NONE */
    uint32_t size;
    bool continued; /* it began before the window */
};

/* A thread of a team is idle from the fork until it starts its part, and from its end to the join.
 */
enum thread_state { THREAD_WORKING, THREAD_WAITING, THREAD_IDLE, THREAD_STATES };

/*
 * A thread that is ever in a team has spans. They follow each other without gaps, and cover at
 * least its rank's part of the run. Where a runtime ends threads and makes new ones, a thread's
 * spans end where those of the one that replaces it begin. Its MPI calls and unrecorded time lie
 * over them, and take precedence.
 */
struct thread_span {
    uint64_t begin, end;
    enum thread_state state;
    uint32_t fork;            /* the rank's innermost in whose team it is, or NONE */
    uint32_t region, context; /* the wait, task or parallel region; either may be NONE */
    /* Where constructs were only totalled, `state` is that around them, and this has the ticks. */
    uint32_t mix;           /* in the timeline's mixes, or NONE */
    uint32_t index : 31;    /* in the team */
    uint32_t continued : 1; /* a later piece of the same wait or task */
};

typedef ARRAY(struct thread_span) span_array;

/* They add up to the span's time outside the thread's calls, and are spread evenly over that. */
struct thread_mix {
    uint64_t ticks[THREAD_STATES];
};

/* Executions of one construct that have no spans of their own. A window has its share of them. */
struct construct_total {
    uint64_t begin, end; /* of the first and the last */
    uint64_t count, ticks;
    uint64_t longest_work; /* of a parallel region: the sum of each execution's longest, or 0 */
    uint32_t region, context;
    uint32_t location;           /* that ran them, or forked them */
    uint32_t around;             /* one of that thread's spans in which they lie */
    uint32_t first_member, size; /* of a parallel region: in the rank's totalled members */
};

struct totalled_member {
    uint64_t work, lock_waiting;
    uint32_t location;
};

/* Where a thread was when its records ended. */
struct thread_stop {
    bool in_construct;                          /* without that, the next five mean nothing */
    uint64_t since;                             /* when it entered the innermost */
    uint32_t region, context;                   /* of that if it is a wait, and else NONE */
    uint32_t parallel_region, parallel_context; /* or NONE */
    uint32_t locks;                             /* that it holds, critical sections included */
    uint32_t lock_region, lock_context;         /* the wait for the last of those, or NONE */
};

static inline bool region_is_construct(const struct region *region)
{
    return region->kind >= REGION_PARALLEL && region->kind <= REGION_CONSTRUCT;
}

/* A share of some ticks. Shares of adjacent parts add up if they are taken as differences. */
static inline uint64_t ticks_share(uint64_t ticks, uint64_t part, uint64_t whole)
{
    return part >= whole ? ticks : (uint64_t)((unsigned __int128)ticks * part / whole);
}

/* The first span that ends after `time`, or their count. Quick near `hint`. */
uint32_t spans_find(const span_array *spans, uint64_t time, uint32_t hint);

struct timeline;

/*
 * The ticks in which a thread waits for others or is idle, between two times with none of its calls
 * in between. `hint` starts as 0.
 */
uint64_t timeline_inactive(const struct timeline *line, uint64_t begin, uint64_t end,
                           uint32_t *hint);

/* The share of a total's `ticks` that lies between two times. */
uint64_t total_share(const struct construct_total *total, uint64_t ticks, uint64_t begin,
                     uint64_t end);

#endif
