#include "trace/folder/thread_sums.h"

#include "trace/base/order.h"
#include "trace/journal/totals/totals.h"
#include "trace/rules/functions.h"

enum call_role { ROLE_UNKNOWN, ROLE_INIT, ROLE_FINALIZE, ROLE_SESSION, ROLE_OTHER };

enum { TEAM_FORKER = 1, TEAM_DEPTH, TEAM_SIZE = 4 }; /* fields of a TEAM_BEGIN */
enum { TINY_TICKS = 5 };                             /* of a TOTALS */

struct thread_walk {
    struct thread_sums sums;
    struct recorded_rank *rank;
    struct journal_cursor cursor;
    uint32_t thread;
    enum { BEFORE_INIT, IN_INIT, IN_RUN, AFTER_RUN } stage;
    uint64_t entered;      /* the outermost call */
    uint32_t depth;        /* that call, and all that is open in it */
    byte_array constructs; /* for each frame outside calls, the innermost one's kind or 0 */
    uint64_t since;        /* when the thread last left a call, or entered or left a construct */
    uint64_t totalled;     /* the part of `of_constructs` that comes from totals, in ticks */
};

static enum call_role find_role(struct local_defs *defs, uint32_t function)
{
    uint32_t region;
    if (local_find_region(defs, JOURNAL_FUNCTION, function, &region) != TRACE_OK)
        return ROLE_UNKNOWN;
    struct function_traits found =
        function_traits(unified_at(defs->unified, defs->tables[TABLE_REGIONS].items[region])->data);
    return found.traits & TRAIT_SESSION    ? ROLE_SESSION
           : found.group == GROUP_INIT     ? ROLE_INIT
           : found.group == GROUP_FINALIZE ? ROLE_FINALIZE
                                           : ROLE_OTHER;
}

static uint64_t now(const struct thread_walk *walk)
{
    return clock_to_ns(&walk->rank->clock, walk->cursor.position.time);
}

static unsigned innermost_construct(const struct thread_walk *walk)
{
    return walk->constructs.count ? walk->constructs.items[walk->constructs.count - 1] : 0;
}

/*
 * What time in a construct of that kind adds to the useful time. Outside all, the first thread
 * works and the others idle. In a FORK but not in its own part, a thread waits for its team.
 */
static uint64_t gain_in(const struct thread_walk *walk, uint64_t kind, uint64_t time)
{
    bool works = kind == JOURNAL_TEAM_BEGIN || kind == JOURNAL_TASK_BEGIN;
    if (walk->thread)
        return works ? time : 0;
    return kind && !works ? -time : 0;
}

/* The thread was outside MPI until `time`. */
static void pass_time(struct thread_walk *walk, uint64_t time)
{
    struct thread_sums *sums = &walk->sums;
    sums->of_constructs += gain_in(walk, innermost_construct(walk),
                                   overlap(walk->since, time, sums->begin, sums->end));
    walk->since = time;
}

static void enter_call(struct thread_walk *walk, struct journal_record *record)
{
    if (!record->memo[0])
        record->memo[0] = find_role(&walk->rank->defs, record->fields[0]);
    enum call_role role = record->memo[0];
    if (!walk->depth)
        pass_time(walk, walk->entered = now(walk));
    if (role == ROLE_INIT && walk->stage == BEFORE_INIT && !walk->depth) {
        walk->stage = IN_INIT;
    } else if (role == ROLE_FINALIZE && walk->stage == IN_RUN && !walk->depth) {
        walk->stage = AFTER_RUN;
        walk->sums.end = walk->entered;
    } else if (role != ROLE_OTHER) {
        walk->sums.needs_analysis = true;
    }
    walk->depth++;
    walk->sums.has_calls = true;
}

static void leave_outermost_call(struct thread_walk *walk)
{
    walk->since = now(walk);
    if (walk->stage == IN_RUN) {
        walk->sums.mpi += walk->since - walk->entered;
    } else if (walk->stage == IN_INIT) {
        walk->stage = IN_RUN;
        walk->sums.begin = walk->since;
    }
}

static void push_frame(struct thread_walk *walk, unsigned kind)
{
    uint8_t construct = journal_opens_construct(kind) ? kind : innermost_construct(walk);
    walk->sums.needs_analysis |= array_push(&walk->constructs, construct) != TRACE_OK;
}

static void leave_frame(struct thread_walk *walk)
{
    if (walk->depth) {
        if (--walk->depth == 0)
            leave_outermost_call(walk);
    } else if (walk->constructs.count) {
        pass_time(walk, now(walk));
        walk->constructs.count--;
    }
}

/*
 * A rank has as many cores as its largest team only if the first thread forks them all, one at a
 * time. A nested team of one is how runtimes decline to nest.
 */
static void note_fork(struct thread_walk *walk, uint64_t size, bool is_nested)
{
    walk->sums.largest_team = later(walk->sums.largest_team, size);
    walk->sums.needs_analysis |= is_nested ? size > 1 : walk->thread != 0;
}

static void enter_construct(struct thread_walk *walk, const struct journal_record *record)
{
    const uint64_t *fields = record->fields;
    pass_time(walk, now(walk));
    if (record->kind == JOURNAL_FORK) {
        note_fork(walk, 0, innermost_construct(walk));
        walk->sums.has_kept_fork = true;
    } else if (record->kind == JOURNAL_TEAM_BEGIN) {
        walk->sums.largest_team = later(walk->sums.largest_team, fields[TEAM_SIZE]);
        walk->sums.needs_analysis |=
            fields[TEAM_SIZE] > 1 && (fields[TEAM_FORKER] || fields[TEAM_DEPTH]);
    }
    push_frame(walk, record->kind);
}

/* Their ticks have passed as those of the construct around them. */
static void take_tiny_constructs(struct thread_walk *walk, const struct journal_record *record)
{
    uint64_t kind = record->fields[0], ticks = record->fields[TINY_TICKS];
    uint64_t longest, thread, work, waiting, size = 0;
    struct span list = record->data;
    walk->totalled += gain_in(walk, kind, ticks) - gain_in(walk, innermost_construct(walk), ticks);
    if (kind != JOURNAL_FORK || !varint_read(&list, &longest))
        return;
    for (; varint_read(&list, &thread) && varint_read(&list, &work) && varint_read(&list, &waiting);
         size++)
        walk->totalled += work;
    note_fork(walk, size, innermost_construct(walk));
    walk->sums.has_kept_fork = true;
}

static void take_record(struct thread_walk *walk, struct journal_record *record)
{
    if (record->kind == JOURNAL_ENTER)
        enter_call(walk, record);
    else if (record->kind == JOURNAL_PAUSE)
        walk->sums.needs_analysis = true;
    else if (walk->depth)
        walk->depth += journal_opens_frame(record->kind);
    else if (journal_opens_construct(record->kind))
        enter_construct(walk, record);
    else if (record->kind == JOURNAL_TOTALS)
        take_tiny_constructs(walk, record);
    else if (journal_opens_frame(record->kind))
        push_frame(walk, record->kind);
}

static void reopen_frames(struct thread_walk *walk, const struct totals_state *state)
{
    walk->constructs.count = 0;
    for (size_t i = 0; i < state->depth; i++) {
        push_frame(walk, state->frames[i].kind);
        for (uint32_t deeper = 0; deeper < state->frames[i].deeper; deeper++)
            push_frame(walk, 0);
    }
}

static void take_stretch(struct thread_walk *walk)
{
    const struct clock_conversion *clock = &walk->rank->clock;
    struct thread_sums *sums = &walk->sums;
    struct passed_stretch *passed = NULL;
    if (stretch_read(&walk->cursor, &passed) == TRACE_OK) {
        const struct totals_stretch *stretch = &passed->sums;
        uint64_t begin = clock_to_ns(clock, stretch->begin), end = clock_to_ns(clock, stretch->end);
        pass_time(walk, begin);
        walk->since = end;
        reopen_frames(walk, &passed->state);
        sums->mpi += walk->stage == IN_RUN ? clock_ns_in(clock, stretch->mpi, end - begin) : 0;
        sums->has_calls |= stretch->calls || stretch->mpi;
        sums->needs_analysis |=
            walk->depth || stretch->unrecorded || stretch->pauses || stretch->losses;
    } else {
        sums->needs_analysis = true;
    }
    stretch_free(passed);
}

/* The own time of a tiny FORK leaves out its thread's work, and each member has a row. */
static void take_row(void *context, enum totals_kind kind, const uint64_t *key, size_t keys,
                     const uint64_t *values)
{
    struct thread_walk *walk = context;
    if (kind != TOTALS_CONSTRUCT || keys < TOTALS_CONSTRUCT_KEYS)
        return;
    uint64_t self = values[TOTALS_CONSTRUCT_SELF], member = key[TOTALS_CONSTRUCT_THREAD];
    walk->totalled += member && member - 1 != walk->thread ? self : gain_in(walk, key[0], self);
    if (key[0] == JOURNAL_FORK)
        note_fork(walk, key[TOTALS_CONSTRUCT_SIZE], key[TOTALS_CONSTRUCT_AROUND]);
    walk->sums.largest_team = later(walk->sums.largest_team, key[TOTALS_CONSTRUCT_SIZE]);
}

static void take_totals(struct thread_walk *walk)
{
    const struct journal_stream *stream = walk->cursor.stream;
    byte_array bytes = {0};
    if (stream && stream->stretches.count &&
        (journal_read_bytes(&walk->rank->journal, stream, stream->totals, &bytes) != TRACE_OK ||
         !totals_read(&(struct totals_reader){.context = walk, .row = take_row}, span_of(&bytes))))
        walk->sums.needs_analysis = true;
    array_free(&bytes);
}

static int64_t signed_ns(const struct clock_conversion *clock, int64_t ticks)
{
    int64_t ns = clock_ns_in(clock, ticks < 0 ? -(uint64_t)ticks : (uint64_t)ticks, INT64_MAX);
    return ticks < 0 ? -ns : ns;
}

/* A walker would take three times as long, and only mends what rules out a digest anyway. */
static void add_up(struct thread_walk *walk)
{
    struct thread_sums *sums = &walk->sums;
    const struct journal *journal = &walk->rank->journal;
    struct journal_record *record;
    journal_cursor_start(&walk->cursor, journal,
                         journal_find_stream(journal, JOURNAL_STREAM_CALLS, walk->thread));
    take_totals(walk);
    for (enum journal_step step;
         !sums->needs_analysis &&
         (step = journal_next(&walk->cursor, &record)) != JOURNAL_STEP_END;) {
        if (step == JOURNAL_STEP_RECORD) {
            if (record->kind < JOURNAL_FIRST_UNTIMED)
                take_record(walk, record);
        } else if (step == JOURNAL_STEP_LEAVE) {
            leave_frame(walk);
        } else if (step == JOURNAL_STEP_TOTALLED) {
            take_stretch(walk);
        } else {
            sums->needs_analysis = true;
        }
    }
    sums->of_constructs += signed_ns(&walk->rank->clock, walk->totalled);
    sums->needs_analysis |= walk->depth || innermost_construct(walk) || walk->cursor.malformed;
    sums->needs_analysis |= journal_cursor_finish(&walk->cursor) != TRACE_OK;
    array_free(&walk->constructs);
}

struct thread_sums thread_sums_of_first(struct recorded_rank *rank)
{
    struct thread_walk walk = {.sums = {.begin = UINT64_MAX, .end = UINT64_MAX}, .rank = rank};
    add_up(&walk);
    walk.sums.needs_analysis |= walk.stage != AFTER_RUN;
    return walk.sums;
}

struct thread_sums thread_sums_of_further(struct recorded_rank *rank, uint32_t thread,
                                          const struct thread_sums *first)
{
    struct thread_walk walk = {
        .sums = {.begin = first->begin, .end = first->end}, .rank = rank, .thread = thread};
    add_up(&walk);
    walk.sums.needs_analysis |= walk.sums.has_calls;
    return walk.sums;
}
