/*
 * Records parallel regions: the fork, each thread's part, and the join. constructs.h says how these
 * are called. The steps here are inline, and leave all but the usual case to parallel.c.
 *
 * That case is a known fork whose records the block already has. Its entry on the nesting stack is
 * *plain* until another construct begins in it. While it is, and its records are the stream's last,
 * all is as the last step has left it, and the next need check little else. Each step keeps the
 * entry whole, so a slow one can take over at any point.
 */
#ifndef MPITRACE_SOURCES_OPENMP_PARALLEL_H
#define MPITRACE_SOURCES_OPENMP_PARALLEL_H

#include "pmpi/sources/openmp/openmp_thread.h"

/* In a part that is kept in any case, totals would take more room than a few records do. */
enum { OUTRIGHT_CONSTRUCTS = 8 };

struct parallel_region *parallel_fork_slowly(struct parallel_region *spare, const void *body,
                                             struct call_origin origin, unsigned requested);
void parallel_end_part_slowly(struct nesting *nesting, struct construct *part);
void parallel_join_slowly(struct nesting *nesting, struct construct *fork);

/* On any thread of the team, before it calls the body. */
struct open_construct parallel_begin_part(const struct team_fork *fork, unsigned index,
                                          unsigned size);

STREAM_INLINE bool fork_may_be_totalled(const struct nesting *nesting, struct known_fork *known)
{
    if (!nesting->rate.is_frequent)
        return false;
    if (likely(!known->outright))
        return true;
    known->outright--;
    return false;
}

/* For the construct that has just been pushed, and been given its `known`. */
STREAM_INLINE void fork_open(struct openmp_thread *own, struct construct *fork, bool is_tentative)
{
    fork->team = is_tentative ? fork->known->region.fork.level : NULL;
    own->nesting.forks++;
    own->outright_constructs = is_tentative ? 0 : OUTRIGHT_CONSTRUCTS;
}

/* These two bring what the team is told up to date. */
STREAM_INLINE void fork_tell_tentative(struct team_fork *fork, const struct construct *construct)
{
    struct openmp_team *team = construct->team;
    team_note_fork(team, construct->entered);
    if (likely(fork->streak == team->streak) && likely(fork->is_tentative))
        return;
    fork->time = team->streak_time;
    fork->streak = team->streak;
    fork->is_tentative = true;
    fork->is_paused = false;
}

STREAM_INLINE void fork_tell_recorded(struct team_fork *fork, uint64_t time)
{
    if (likely(time - fork->time < thresholds.span) && likely(!fork->is_tentative) &&
        likely(!atomic_load_explicit(&fork->level->has_skew, memory_order_relaxed)))
        return;
    fork->time = time;
    fork->is_tentative = fork->is_paused = false;
}

/* Returns NULL if it has done nothing. */
STREAM_INLINE struct parallel_region *fork_quickly(const void *body, struct call_origin origin,
                                                   unsigned requested)
{
    struct thread *thread = thread_current();
    struct openmp_thread *own = openmp_thread_of(thread);
    if (unlikely(!own) || !openmp_thread_is_ready(thread))
        return NULL;
    const struct known_path *path =
        path_cache_find(&thread->paths, path_key_of_fork(body, origin, requested));
    if (unlikely(!path) || unlikely(path->generation != thread->calls.generation))
        return NULL;
    struct nesting *nesting = &own->nesting;
    struct known_fork *known = &own->known_forks[path->fork];
    __asm__("" : "+r"(known)); /* or else GCC computes it anew for each use */
    struct team_fork *told = &known->region.fork;
    if (unlikely(known->path != path) || unlikely(told->open.construct != nesting->top + 1) ||
        unlikely(known->outer_forks != nesting->forks))
        return NULL;
    struct construct *fork = nesting_prepare(nesting, thread, JOURNAL_FORK);
    fork->known = known;
    tentative_begin_outside_polls(&fork->records, thread);
    uint64_t now = clock_counter();
    if (totals_are_due(&nesting->totals, &fork[-1].totals, now))
        return NULL;
    nesting_enter(nesting, thread, fork);
    fork->status.is_plain = true;
    fork->entered = nesting_repeat(thread, fork, &path->enter, now, true);
    if (fork_may_be_totalled(nesting, known)) {
        fork_open(own, fork, true);
        fork_tell_tentative(told, fork);
    } else {
        fork_open(own, fork, false);
        fork_tell_recorded(told, fork->entered);
    }
    return &known->region;
}

/*
 * Returns what the team is to be handed, which is `spare` if the fork is passed over. The wrapper
 * fills in all but its `fork`. `requested` is 0 if the runtime chooses the team's size.
 */
STREAM_INLINE struct parallel_region *parallel_fork(struct parallel_region *spare, const void *body,
                                                    struct call_origin origin, unsigned requested)
{
    /* The call path may depend on the caller's registers, so they must be on the stack. */
    __builtin_unwind_init();
    struct parallel_region *region = fork_quickly(body, origin, requested);
    return likely(region) ? region : parallel_fork_slowly(spare, body, origin, requested);
}

/* Whether it is plain, nothing has followed its records, and the next one can. */
STREAM_INLINE bool parallel_goes_on(const struct construct *construct, const struct stream *stream)
{
    return likely(construct->status.is_plain) && likely(!recorder.modes) &&
           likely(stream->cursor == construct->records.end) &&
           likely(stream->cursor <= stream->limit);
}

/* All but its record. */
STREAM_INLINE void part_open(struct thread *thread, struct construct *part, const void *body)
{
    thread->body = address_in_body(body);
    part->status.part = PART_RUNNING;
}

/* Whether the calling thread has made the fork, and recorded it. */
STREAM_INLINE bool parallel_is_own(const struct team_fork *fork)
{
    return fork->thread == thread_current() && likely(fork->thread);
}

/*
 * parallel_begin_part() for that thread. A team of one has nothing to set up, so its part begins
 * with the fork, and spares the clock.
 */
STREAM_INLINE struct open_construct parallel_begin_own_part(const struct parallel_region *region,
                                                            unsigned size)
{
    const struct known_fork *known = (const struct known_fork *)region;
    struct open_construct open = region->fork.open;
    struct construct *part = open.construct;
    struct thread *thread = region->fork.thread;
    struct stream *stream = &thread->calls;
    if (!parallel_goes_on(part, stream) || unlikely(known->size != size) ||
        unlikely(known->generation != stream->generation))
        return parallel_begin_part(&region->fork, 0, size);
    part_open(thread, part, region->fork.body);
    part->part_entered =
        size == 1 ? nesting_repeat(thread, part, &known->team_begin, stream->time, true)
                  : nesting_repeat(thread, part, &known->team_begin, clock_counter(), true);
    return open;
}

/* After its LEAVE, which was at `now`. The forking thread stays in the scope until the join. */
STREAM_INLINE void part_arrive(struct thread *thread, struct construct *part, uint64_t now,
                               struct share share)
{
    part->status.part = PART_ARRIVED;
    part->last_active = now;
    part->share = share;
    if (likely(part->status.kind == JOURNAL_FORK))
        return;
    if (part->team)
        nesting_leave_share(thread, part);
    nesting_leave_scope(thread, part);
}

STREAM_INLINE void parallel_end_part(struct open_construct open)
{
    struct construct *part = open.construct;
    if (unlikely(!part))
        return;
    struct thread *thread = open.own->nesting.thread;
    struct stream *stream = &thread->calls;
    /* A body may have written a whole block, or have begun a region without a record. */
    if (!parallel_goes_on(part, stream) ||
        unlikely(stream->generation != part->records.generation) ||
        unlikely(thread->region_depth != thread->region_floor)) {
        parallel_end_part_slowly(&open.own->nesting, part);
        return;
    }
    uint64_t now = nesting_leave(stream, clock_counter());
    part->records.end = stream->cursor;
    part->totals_size = 0;
    part_arrive(thread, part, now, (struct share){.work = now - part->part_entered});
}

/* For a fork that is taken back. */
STREAM_INLINE void fork_add_share(struct construct *fork, struct total *total, bool is_serial)
{
    if (is_serial) {
        share_add(&total->share, fork->share);
    } else {
        team_add_later(fork->team, total->sums, fork->share);
        fork[-1].records.end = NULL; /* its own total could not tell of the other threads */
    }
}

/* Whether its `total` is still open, and the one for this execution. */
STREAM_INLINE bool fork_knows_total(const struct construct *fork, bool is_serial)
{
    const struct known_fork *known = fork->known;
    return likely(known->total->serial == known->total_serial) &&
           (is_serial || likely(known->membership == fork->team->membership));
}

/* Returns false if it has done nothing. */
STREAM_INLINE bool join_quickly(struct nesting *nesting, struct thread *thread,
                                struct construct *fork, uint64_t now, bool is_serial)
{
    struct stream *stream = &thread->calls;
    uint64_t ticks = now - fork->entered;
    if (rate_is_old(&nesting->rate, now) || (!is_serial && unlikely(now < stream->time)))
        return false;
    if (fork->team) {
        struct total *total = fork->known->total;
        if (!fork_knows_total(fork, is_serial) || unlikely(!thresholds_is_tiny(ticks)) ||
            (!is_serial && !team_try_take_back(fork->team)))
            return false;
        fork_add_share(fork, total, is_serial);
        total_add(total, &fork[-1].totals, ticks, now);
        nesting->rate.tiny_constructs++;
        tentative_take_back(&fork->records, thread);
    } else {
        rate_count(&nesting->rate, ticks);
        nesting->rate.bytes += 2 * NESTING_USUAL_SIZE;
        nesting_leave(stream, now);
    }
    nesting->forks--;
    nesting_pop(nesting, thread, fork, ticks);
    return true;
}

/* Takes the `open` that the region had at the fork. */
STREAM_INLINE void parallel_join(struct open_construct open)
{
    struct construct *fork = open.construct;
    if (unlikely(!fork))
        return;
    struct nesting *nesting = &open.own->nesting;
    struct thread *thread = nesting->thread;
    if (parallel_goes_on(fork, &thread->calls) && likely(fork->status.part == PART_ARRIVED) &&
        likely(fork->known->size == 1
                   ? join_quickly(nesting, thread, fork, fork->last_active, true)
                   : join_quickly(nesting, thread, fork, clock_counter(), false)))
        return;
    parallel_join_slowly(nesting, fork);
}

#endif
