/*
 * The shortest way through a parallel region, for the thread that forks it. Most frequent regions
 * lie in a loop, and follow themselves. The last execution has then left its entry on the nesting
 * stack, its total and its handout as the next one needs them, and little but the records remains.
 *
 * A join that finds it so sets the entry's `repeat.path`. Any construct inside, beside or around it
 * clears that, and so does writing the totals. Each step here keeps the entry whole, so that where
 * one returns false, having done nothing, that of constructs.h can take over.
 */
#ifndef MPITRACE_SOURCES_OPENMP_REPEAT_H
#define MPITRACE_SOURCES_OPENMP_REPEAT_H

#include "pmpi/sources/openmp/constructs.h"
#include "pmpi/sources/openmp/openmp_thread.h"

STREAM_INLINE bool repeat_fork(struct open_construct *open, const void *body,
                               struct call_origin origin, unsigned requested)
{
    struct thread *thread = thread_current();
    struct openmp_thread *own = openmp_thread_of(thread);
    if (unlikely(!own))
        return false;
    struct nesting *nesting = &own->nesting;
    struct construct *fork = nesting->top + 1;
    const struct known_path *known = fork->repeat.path;
    if (unlikely(!known) || unlikely(fork->region->body != body) ||
        !openmp_thread_is_ready(thread) ||
        unlikely(known !=
                 path_cache_find(&thread->paths, path_key_of_fork(body, origin, requested))) ||
        unlikely(fork->generation != thread->calls.generation))
        return false;
    uint64_t now = clock_counter();
    if (nesting_has_due_totals(nesting, now))
        return false;
    nesting->top = fork;
    nesting->forks++;
    fork->status.part = PART_NONE;
    thread->region_floor = thread->region_depth;
    tentative_begin_again(&fork->records, thread);
    fork->entered = nesting_repeat(thread, fork, &known->enter, now, true);
    *open = (struct open_construct){fork, own};
    return true;
}

/* Whether nothing has been recorded since the last step, and the next record can follow. */
STREAM_INLINE bool repeat_goes_on(const struct construct *fork, const struct thread *thread)
{
    const struct stream *stream = &thread->calls;
    return likely(fork->repeat.path) && likely(!recorder.modes) &&
           likely(stream->cursor == fork->records.end) && likely(stream->cursor <= stream->limit);
}

STREAM_INLINE bool repeat_begin_part(const struct team_fork *handed, unsigned size)
{
    struct construct *fork = handed->open.construct;
    if (unlikely(!fork))
        return false;
    struct thread *thread = handed->open.own->nesting.thread;
    if (!repeat_goes_on(fork, thread) || unlikely(size != fork->size))
        return false;
    fork->status.part = PART_RUNNING;
    thread->body = address_in_body(handed->body);
    const struct stream_reference *record = &fork->region->team_begin;
    fork->part_entered = size == 1 ? nesting_repeat(thread, fork, record, thread->calls.time, true)
                                   : nesting_repeat(thread, fork, record, clock_counter(), true);
    return true;
}

/* Only after repeat_begin_part(). */
STREAM_INLINE bool repeat_end_part(struct open_construct part)
{
    struct construct *fork = part.construct;
    struct thread *thread = part.own->nesting.thread;
    /* A body may have written a whole block. */
    if (!repeat_goes_on(fork, thread) || unlikely(thread->calls.generation != fork->generation) ||
        unlikely(thread->region_depth != thread->region_floor))
        return false;
    uint64_t now = nesting_leave(&thread->calls, clock_counter());
    fork->status.part = PART_ARRIVED;
    fork->last_active = now;
    fork->records.end = thread->calls.cursor;
    struct share share = fork->share = (struct share){.work = now - fork->part_entered};
    if (fork->shared)
        *fork->shared = share;
    return true;
}

STREAM_INLINE void repeat_expect(struct construct *fork, struct team_execution execution)
{
    fork->execution = execution;
    fork->shared = &fork->team->members[0].ring[execution.position];
}

STREAM_INLINE bool repeat_take_back(struct nesting *nesting, struct thread *thread,
                                    struct construct *fork, uint64_t now, bool is_serial)
{
    struct openmp_team *team = fork->team;
    struct total *total = fork->total;
    if (unlikely(!thresholds_is_tiny(now - fork->entered)) ||
        (!is_serial && (unlikely(atomic_load_explicit(&team->kept, memory_order_relaxed) ==
                                 fork->execution.number) ||
                        unlikely(atomic_load_explicit(&team->has_skew, memory_order_relaxed)))))
        return false;
    nesting->rate.tiny_constructs++;
    total_add(total, &fork[-1].totals, now - fork->entered, now);
    tentative_take_back(&fork->records, thread);
    if (is_serial)
        total->share.work += fork->share.work;
    else
        repeat_expect(fork, team_go_on(team, fork->execution, total->sums));
    return true;
}

/* A region that is recorded repeats until it becomes one to total, or a clock proves skewed. */
STREAM_INLINE bool repeat_may_record(const struct nesting *nesting, const struct openmp_team *level)
{
    return !nesting->rate.is_frequent &&
           !atomic_load_explicit(&level->has_skew, memory_order_relaxed);
}

STREAM_INLINE bool repeat_join_at(struct open_construct open, struct thread *thread, uint64_t now,
                                  bool is_serial)
{
    struct construct *fork = open.construct;
    struct nesting *nesting = &open.own->nesting;
    if (rate_is_old(&nesting->rate, now) || unlikely(now < fork->last_active))
        return false;
    if (fork->team) {
        if (!repeat_take_back(nesting, thread, fork, now, is_serial))
            return false;
    } else {
        rate_count(&nesting->rate, now - fork->entered);
        nesting->rate.bytes += 2 * NESTING_USUAL_SIZE;
        nesting_leave(&thread->calls, now);
        if (unlikely(!repeat_may_record(nesting, &open.own->teams[nesting->forks - 1])))
            fork->repeat.path = NULL;
    }
    nesting->forks--;
    nesting_pop_unchanged(nesting, thread, fork, now);
    return true;
}

STREAM_INLINE bool repeat_join(struct open_construct open)
{
    struct construct *fork = open.construct;
    struct thread *thread = open.own->nesting.thread;
    if (!repeat_goes_on(fork, thread) || unlikely(fork->status.part != PART_ARRIVED))
        return false;
    return fork->size == 1 ? repeat_join_at(open, thread, fork->last_active, true)
                           : repeat_join_at(open, thread, clock_counter(), false);
}

#endif
