/*
 * Yields the items of all a rank's threads in order of time, and finds the rank's first gap. It
 * passes over OpenMP's, file I/O's and stretches without calls, so a worker that never calls MPI is
 * done with at the start.
 */
#ifndef MPITRACE_MERGE_RANKS_RANK_WALKER_H
#define MPITRACE_MERGE_RANKS_RANK_WALKER_H

#include "trace/base/order.h"
#include "trace/merge/ranks/walker.h"

#define NO_GAP UINT64_MAX /* as a time */

struct walked_thread {
    struct walker walker;
    unsigned kind; /* of its next item, unless it is the current thread */
};

struct rank_walker {
    /*
     * The current item's thread. It stays the earliest at all times before `until`, so the user may
     * itself move its walker past whole calls that end before then.
     */
    struct walker *walker;
    size_t thread_index;
    uint64_t until;
    /* After this time the rank may have done something unrecorded. It is final at WALKER_END. */
    uint64_t first_gap;
    /* The rest is private. */
    struct walked_thread *threads;
    size_t count;
};

/* The rank's journal is open. Call rank_walker_finish() whatever the status. */
trace_status rank_walker_start(struct rank_walker *walk, struct recorded_rank *rank,
                               uint64_t job_end);

/* Frees the walkers and returns their status. */
trace_status rank_walker_finish(struct rank_walker *walk);

/* The two steps of rank_walker_next(). */
unsigned rank_walker_choose(struct rank_walker *walk);

static inline bool rank_walker_passes_over(const struct walker *walker, unsigned kind)
{
    if (kind == WALKER_STRETCH) {
        const struct totals_stretch *sums = &walker->stretch->sums;
        return !(sums->calls || sums->pauses || sums->losses);
    }
    return journal_is_openmp(kind == WALKER_LEAVE ? walker->frame->kind : kind) ||
           journal_is_file_io(kind) || kind == WALKER_DETAIL;
}

static inline unsigned rank_walker_advance(struct rank_walker *walk, struct walker *walker)
{
    uint64_t time_before;
    unsigned kind;
    do {
        time_before = walker->time;
        kind = walker_next(walker);
    } while (rank_walker_passes_over(walker, kind));
    if (kind == WALKER_GAP || (kind == WALKER_END && walker_lacks_end(walker)))
        walk->first_gap = earlier(walk->first_gap, time_before);
    else if (kind == JOURNAL_PAUSE)
        walk->first_gap = earlier(walk->first_gap, walker->time);
    return kind;
}

/* Returns the kind of the next item, or WALKER_END once all threads have ended. */
static inline unsigned rank_walker_next(struct rank_walker *walk)
{
    if (walk->walker) {
        unsigned kind = rank_walker_advance(walk, walk->walker);
        if (kind != WALKER_END && walk->walker->time < walk->until)
            return kind;
        walk->threads[walk->thread_index].kind = kind;
    }
    return rank_walker_choose(walk);
}

#endif
