/*
 * A thread's open constructs, and their records. While a thread has many tiny constructs, it writes
 * each begin tentatively. At the end the construct is either kept, or taken back and added to the
 * totals of the one around it. It can be taken back only if all inside it was too.
 *
 * A part stays on this stack past its LEAVE, since its thread may run tasks at the closing barrier.
 * The forking thread's shares an entry with its fork, and so lasts until the join. A worker has no
 * call then, and removes its part when it begins the next.
 */
#ifndef MPITRACE_SOURCES_OPENMP_NESTING_H
#define MPITRACE_SOURCES_OPENMP_NESTING_H

#include "pmpi/record/region.h"
#include "pmpi/record/tentative.h"
#include "pmpi/sources/openmp/totals.h"

enum {
    NESTING_DEEPEST = 256,
    NESTING_USUAL_SIZE = 7, /* of a begin that is a repeat, and its LEAVE */
    NESTING_ROOM = 256,     /* a flush is done before the time of a begin is read */
};

/* Running sums of the ticks that a thread has waited. */
struct waited {
    uint64_t all, for_locks;
};

enum part_state { PART_NONE, PART_RUNNING, PART_ARRIVED };

struct construct {
    struct construct_status {
        uint8_t kind;   /* of its first record */
        uint8_t part;   /* a part_state */
        bool is_plain;  /* of a fork or a part: see parallel.h */
        uint32_t pause; /* in which it began, counted from 1; or 0 */
    } status;
    uint32_t outer_floor;
    uintptr_t outer_body;
    uint64_t entered, nested; /* the second: the ticks of the constructs directly inside it */
    struct waited waited_before;
    struct total_list totals;
    struct tentative records; /* of a fork or a part without a `team`: only where they end */
    uint64_t fields[3];       /* of a wait's or a task's record */

    /* The rest is for forks and parts. */
    struct openmp_team *team; /* NULL unless the fork is tentative */
    struct known_fork *known; /* of a fork */
    uint64_t part_entered, last_active;
    struct share share;
    uint32_t totals_size; /* of those that its LEAVE has written */

    /* And this for a worker's tentative part. */
    uint32_t streak;
    struct team_execution execution;
    struct share *shared; /* its place in the team, or NULL */
};

struct nesting {
    struct thread *thread;
    struct construct *top; /* the first in `open` stands for being in none */
    uint32_t forks;        /* how many are open */
    /* The begins that were kept for later ones to refer to, in the block of that generation. */
    uint32_t team_literals, other_literals;
    uint64_t generation;
    struct waited waited;
    struct construct_rate rate;
    struct construct open[NESTING_DEEPEST];
    struct tiny_totals totals;
};

/* Whether the thread has nothing to see to before a record, and reads the processor's counter. */
STREAM_INLINE bool nesting_is_quiet(const struct thread *thread)
{
    return likely(!(thread->open_calls | thread->polled_function | recorder.modes));
}

/* Whether a construct fits, with `inner` more in it. */
STREAM_INLINE bool nesting_has_room(const struct nesting *nesting, uint32_t inner)
{
    return likely(nesting->top < &nesting->open[NESTING_DEEPEST - 1 - inner]);
}

/* The two halves of nesting_push(). The first only fills in the next entry of the stack. */
STREAM_INLINE struct construct *nesting_prepare(struct nesting *nesting,
                                                const struct thread *thread, enum journal_kind kind)
{
    struct construct *construct = nesting->top + 1;
    construct->status = (struct construct_status){.kind = kind};
    construct->waited_before = nesting->waited;
    construct->outer_body = thread->body;
    construct->outer_floor = thread->region_floor;
    totals_open_list(&nesting->totals, &construct->totals);
    return construct;
}

STREAM_INLINE void nesting_enter(struct nesting *nesting, struct thread *thread,
                                 struct construct *construct)
{
    construct[-1].status.is_plain = false;
    nesting->top = construct;
    thread->region_floor = thread->region_depth;
}

/* Opens a construct. Its begin is written next, and its `entered` and `records.end` set. */
STREAM_INLINE struct construct *nesting_push(struct nesting *nesting, struct thread *thread,
                                             enum journal_kind kind, bool is_tentative)
{
    struct construct *construct = nesting_prepare(nesting, thread, kind);
    if (is_tentative)
        tentative_begin(&construct->records, thread);
    nesting_enter(nesting, thread, construct);
    return construct;
}

/* Writes a begin that the block has. There must be room, and no open polls. Returns its time. */
STREAM_INLINE uint64_t nesting_repeat(struct thread *thread, struct construct *construct,
                                      const struct stream_reference *reference, uint64_t now,
                                      bool is_tentative)
{
    struct stream *stream = &thread->calls;
    stream->depth++;
    if (now - stream->time >= STREAM_TWO_BYTE_TICKS)
        now = stream_repeat_late(stream, reference, now);
    else
        stream_repeat_soon(stream, reference, now, &(uint64_t){STREAM_TWO_BYTE_TICKS});
    construct->records.end = is_tentative ? stream->cursor : NULL;
    return now;
}

/* Writes a LEAVE, for which there must be room. Returns its time. */
STREAM_INLINE uint64_t nesting_leave(struct stream *stream, uint64_t now)
{
    if (likely(stream_leave_soon(stream, now, &(uint64_t){STREAM_TWO_BYTE_TICKS})))
        return now;
    stream_leave_with_room(stream, now);
    return stream->time;
}

/*
 * The same for any begin of the innermost construct. The first few that a block lacks are not
 * tentative after all, so that later ones can be repeats.
 */
uint64_t nesting_put(struct nesting *nesting, enum journal_kind kind, uint64_t now,
                     bool is_tentative, const uint64_t *fields, size_t count);

/* For the innermost construct, which has just been opened. A pause can end before it does. */
static inline void nesting_note_pause(struct nesting *nesting)
{
    nesting->top->status.pause = recorder.resumptions + 1;
}

/* Whether it has lain in one pause so far, and so needs neither a record nor a total. */
static inline bool construct_is_in_pause(const struct construct *construct)
{
    return recorder.modes & RECORDER_PAUSED && construct->status.pause == recorder.resumptions + 1;
}

/* Of the innermost construct. */
void nesting_write_totals(struct nesting *nesting);

STREAM_INLINE bool nesting_has_due_totals(const struct nesting *nesting, uint64_t now)
{
    return totals_are_due(&nesting->totals, &nesting->top->totals, now);
}

/* Whether the construct is innermost, and nothing is open in it. */
STREAM_INLINE bool nesting_may_end(const struct nesting *nesting, const struct construct *construct)
{
    const struct thread *thread = nesting->thread;
    return likely(nesting->top == construct) && nesting_is_quiet(thread) &&
           likely(thread->region_depth == thread->region_floor);
}

/*
 * Otherwise this ends the regions in it, and whatever longjmp has left there. Returns false if it
 * is not open itself, or recording is over.
 */
bool nesting_prepare_end(struct nesting *nesting, const struct construct *construct);

/* A thread's counter may be behind its last record's, if it has moved to another core. */
STREAM_INLINE uint64_t nesting_not_before_last(const struct nesting *nesting, uint64_t now)
{
    uint64_t last = nesting->thread->calls.time;
    return now > last ? now : last;
}

/* Writes the totals and a LEAVE of the innermost construct. Returns the size of the former. */
uint32_t nesting_write_leave(struct nesting *nesting, uint64_t now);

/* After its LEAVE, or when it has been taken back. */
STREAM_INLINE void nesting_leave_scope(struct thread *thread, const struct construct *construct)
{
    thread->body = construct->outer_body;
    thread->region_floor = construct->outer_floor;
    if (unlikely(thread->region_depth > thread->region_floor))
        regions_end_returned(thread);
}

/* Removes the innermost construct, which has taken so long, unless it is a worker's part. */
STREAM_INLINE void nesting_pop(struct nesting *nesting, struct thread *thread,
                               struct construct *construct, uint64_t ticks)
{
    nesting->top = construct - 1;
    nesting->top->nested += ticks;
    nesting_leave_scope(thread, construct);
}

/* So many ticks, less the waiting since `before`: a part, or a task at its closing barrier. */
STREAM_INLINE struct share nesting_share_since(const struct nesting *nesting, uint64_t ticks,
                                               const struct waited *before)
{
    return (struct share){ticks - (nesting->waited.all - before->all),
                          nesting->waited.for_locks - before->for_locks};
}

/* Leaves a worker's share in the team, and says there if its part cannot be taken back. */
STREAM_INLINE void nesting_leave_share(const struct thread *thread, const struct construct *part)
{
    if (likely(part->shared))
        *part->shared = part->share;
    if (unlikely(!tentative_is_last(&part->records, thread)))
        team_keep(part->team, part->execution.number);
}

static inline bool nesting_is_idle_worker(const struct nesting *nesting)
{
    return nesting->top->status.kind == JOURNAL_TEAM_BEGIN &&
           nesting->top->status.part == PART_ARRIVED;
}

/* Removes the part of such a worker, and takes it back if the forking thread has done that. */
void nesting_retire_part(struct nesting *nesting);

#endif
