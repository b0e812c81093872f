/*
 * A thread's open constructs, and their records. While a thread has many tiny constructs, it writes
 * each begin tentatively. At the end the construct is either kept, or taken back and added to the
 * totals of the one around it. It can be taken back only if all inside it was too.
 *
 * A part stays on this stack past its LEAVE, since its thread may run tasks at the closing barrier.
 * The forking thread removes its own at the join. A worker has no call then, and does it later.
 */
#ifndef MPITRACE_SOURCES_OPENMP_NESTING_H
#define MPITRACE_SOURCES_OPENMP_NESTING_H

#include "pmpi/record/region.h"
#include "pmpi/record/tentative.h"
#include "pmpi/sources/openmp/totals.h"

enum { NESTING_DEEPEST = 256 };

/* Among the fields of a TEAM_BEGIN. */
enum { TEAM_INDEX_FIELD = 3, TEAM_SIZE_FIELD };

/* Running sums of the ticks that a thread has waited. */
struct waited {
    uint64_t all, for_locks;
};

struct construct {
    enum journal_kind kind;
    bool is_paused;   /* it began in a pause */
    bool has_arrived; /* a part whose LEAVE is written */
    uint32_t resumptions;
    uint32_t literal; /* its number, if its begin is one that nothing refers to yet; or 0 */
    uint32_t forks;   /* how many are open, itself included */
    uint32_t outer_floor;
    uintptr_t outer_body;
    uint64_t entered, nested; /* the second: the ticks of the constructs directly inside it */
    struct waited waited_before;
    struct total_list totals;
    struct tentative records;
    uint64_t fields[STREAM_RECENT_FIELDS];
    /* Of a part. A fork has the team too. */
    struct openmp_team *team;
    uint32_t execution, bytes;
    struct share share, *shared; /* the second is in the team, or NULL */
    uint64_t last_active;
};

/* Zeroed at first. */
struct nesting {
    struct thread *thread;
    uint32_t depth; /* of the innermost in `open`, whose first stands for being in none */
    struct waited waited;
    struct construct_rate rate;
    struct construct open[NESTING_DEEPEST];
    struct totals totals;
};

static inline struct construct *nesting_top(struct nesting *nesting)
{
    return &nesting->open[nesting->depth];
}

/* Of the innermost construct. */
static inline void nesting_write_totals(struct nesting *nesting)
{
    const struct total_list *list = &nesting_top(nesting)->totals;
    if (totals_has_any(&nesting->totals, list))
        nesting->rate.bytes += totals_write(&nesting->totals, list, nesting->thread);
}

/* Opens a construct and writes its begin. There must be room on the stack. */
STREAM_INLINE struct construct *nesting_begin(struct nesting *nesting, bool is_tentative,
                                              enum journal_kind kind, uint64_t now,
                                              const uint64_t *fields, size_t count)
{
    struct thread *thread = nesting->thread;
    struct stream *stream = &thread->calls;
    struct construct *outer = nesting_top(nesting), *construct = outer + 1;
    if (totals_are_due(&nesting->totals, &outer->totals, now))
        nesting_write_totals(nesting);
    if (is_tentative) {
        tentative_begin(&construct->records, thread);
    } else if (unlikely(thread->polled_function)) {
        call_close_polls(thread);
    }
    uint32_t literals = stream->literals;
    stream_put_at(stream, kind, now, fields, count);
    stream->depth++;
    construct->literal = is_tentative && stream->literals != literals ? stream->literals : 0;
    if (is_tentative)
        tentative_end(&construct->records, thread);
    else
        construct->records.end = NULL;
#pragma GCC unroll 6
    for (size_t i = 0; i < STREAM_RECENT_FIELDS; i++)
        construct->fields[i] = i < count ? fields[i] : 0;
    construct->kind = kind;
    construct->forks = outer->forks + (kind == JOURNAL_FORK);
    construct->is_paused = construct->has_arrived = false;
    construct->entered = stream->time;
    construct->nested = 0;
    construct->waited_before = nesting->waited;
    construct->outer_body = thread->body;
    construct->outer_floor = thread->region_floor;
    thread->region_floor = thread->region_depth;
    totals_open_list(&nesting->totals, &construct->totals);
    nesting->depth++;
    return construct;
}

/* Ends what longjmp has left open inside the construct at that depth, and the regions there. */
void nesting_end_inner(struct nesting *nesting, uint32_t depth);

/* Call before the time of a construct's end is read. */
STREAM_INLINE struct construct *nesting_prepare_end(struct nesting *nesting, uint32_t depth)
{
    const struct thread *thread = nesting->thread;
    if (unlikely((nesting->depth ^ depth) | thread->open_calls |
                 (thread->region_depth ^ thread->region_floor)))
        nesting_end_inner(nesting, depth);
    return nesting_top(nesting);
}

/* After its LEAVE, or when it has been taken back. */
STREAM_INLINE void nesting_leave_scope(struct nesting *nesting, const struct construct *construct)
{
    struct thread *thread = nesting->thread;
    thread->body = construct->outer_body;
    thread->region_floor = construct->outer_floor;
    if (unlikely(thread->region_depth > thread->region_floor))
        regions_end_returned(thread);
}

/* Removes a construct that is no part, and what is above it. */
STREAM_INLINE void nesting_end(struct nesting *nesting, struct construct *construct, uint64_t now)
{
    construct[-1].nested += now - construct->entered;
    nesting->depth = construct - 1 - nesting->open;
    nesting_leave_scope(nesting, construct);
}

/* Whether it has lain in one pause so far, and so needs neither a record nor a total. */
static inline bool construct_is_in_pause(const struct construct *construct)
{
    return unlikely(construct->is_paused) && recorder.modes & RECORDER_PAUSED &&
           construct->resumptions == recorder.resumptions;
}

/* Writes the totals and the LEAVE of the innermost construct. Returns about how many bytes. */
uint32_t nesting_write_leave(struct nesting *nesting, uint64_t now);

/* For a construct whose records stay, of so many bytes after its begin. */
void nesting_keep(struct nesting *nesting, struct construct *construct, uint32_t bytes);

/* Removes the innermost construct, a part that has arrived and whose records stay. */
void nesting_keep_part(struct nesting *nesting);

/* The same for a worker's, which may be taken back. The team of its next part may be NULL. */
void nesting_retire_part(struct nesting *nesting, const struct openmp_team *next_team,
                         uint64_t its_outcomes);

#endif
