#include "pmpi/sources/openmp/constructs.h"

#include "pmpi/record/callers.h"
#include "pmpi/record/paths.h"
#include "pmpi/record/range.h"
#include "pmpi/record/source.h"
#include "pmpi/sources/openmp/affinity.h"
#include "pmpi/sources/openmp/known_code.h"
#include "pmpi/sources/openmp/nesting.h"

enum {
    /* Stands for an MPI function in the key of a call path. */
    FORK_FUNCTION = 1 << 20,
    /* Forks that one thread nests deeper are never totalled. */
    TEAM_LEVELS = 4,
    MOST_HELD = 64,
    /* A region that was kept twice in a row is recorded outright for a few executions. */
    REGION_BITS = 6,
    KEPT_IN_A_ROW = 2,
    OUTRIGHT_EXECUTIONS = 8,
    /* In those, a total would take more room than the first few waits and tasks do. */
    OUTRIGHT_CONSTRUCTS = 8,
    /* A flush is done before the time of a begin is read. */
    USUAL_SIZE = 256,
};

struct recent_region {
    const void *body;
    uint8_t kept, outright;
};

struct held_lock {
    const void *lock;
    bool is_recorded;
};

/* What this source keeps for each thread. Only what is used takes memory. */
struct openmp_thread {
    uint32_t outright_constructs;
    uint32_t held_count;
    uint64_t affinity; /* 0 until it has been in a team of two or more */
    struct openmp_team *teams;
    struct known_code code;
    struct recent_region regions[1 << REGION_BITS];
    struct held_lock held[MOST_HELD]; /* those whose acquisition is recorded, and their repeats */
    struct nesting nesting;
};

extern struct source constructs_source;

/* NULL if the thread has recorded no construct, or recording is over. */
STREAM_INLINE struct openmp_thread *find_own(void)
{
    const struct thread *thread = thread_current();
    return likely(thread) && likely(!(recorder.modes & RECORDER_OFF))
               ? source_find_state(&constructs_source, thread)
               : NULL;
}

static void create_own(void *thread)
{
    struct openmp_thread *own = source_state(&constructs_source, thread);
    if (own)
        own->nesting.thread = thread;
}

static OUT_OF_LINE struct openmp_thread *prepare_slowly(uintptr_t stack_pointer)
{
    if (recorder.modes & (RECORDER_WAITING | RECORDER_OFF) || section_is_open())
        return NULL;
    struct thread *thread = thread_register_lightly();
    if (!thread || call_is_under_way(thread, stack_pointer))
        return NULL;
    if (!source_find_state(&constructs_source, thread))
        section_run(create_own, thread);
    if (thread->must_check_stream)
        thread_check_stream(thread);
    if (thread->has_stale_sites)
        callers_forget_sites(thread);
    ranges_catch_up(thread);
    recorder_notice_stop();
    if (recorder.modes & RECORDER_STOPPED)
        return NULL;
    if (thread->calls.cursor + USUAL_SIZE > thread->calls.limit)
        stream_make_room(&thread->calls, USUAL_SIZE);
    return source_find_state(&constructs_source, thread);
}

/*
 * The state of a thread that may begin a construct, with `inner` more inside it; or NULL. What is
 * nested too deeply counts as the innermost's time, so that must be no wait.
 */
STREAM_INLINE struct openmp_thread *prepare(uintptr_t stack_pointer, uint32_t inner)
{
    struct openmp_thread *own = find_own();
    const struct thread *thread = thread_current();
    if (unlikely(!own) ||
        unlikely(thread->open_calls | thread->has_requests | (recorder.modes & RECORDER_STOPPED)) ||
        unlikely(guest_thread()->section) ||
        unlikely(thread->calls.cursor + USUAL_SIZE > thread->calls.limit))
        own = prepare_slowly(stack_pointer);
    return likely(own) && likely(own->nesting.depth + inner + 1 < NESTING_DEEPEST) ? own : NULL;
}

/* The state of a thread on which the construct is still open, or NULL. */
STREAM_INLINE struct openmp_thread *find_open(const struct open_construct *open)
{
    struct openmp_thread *own = likely(open->depth) ? find_own() : NULL;
    return likely(own) && likely(own->nesting.depth >= open->depth) ? own : NULL;
}

/* A pause can end while a construct is open, which is then wanted after all. */
STREAM_INLINE void note_pause(struct construct *construct, bool is_paused)
{
    construct->is_paused = is_paused;
    if (unlikely(is_paused))
        construct->resumptions = recorder.resumptions;
}

/* A thread's counter may be behind its last record's, if it has moved to another core. */
STREAM_INLINE uint64_t time_of_end(const struct nesting *nesting)
{
    uint64_t now = clock_now(), last = nesting->thread->calls.time;
    return likely(now >= last) ? now : last;
}

/* Like a return address, it is one past the code that it stands for. */
STREAM_INLINE uintptr_t address_in(const void *body)
{
    return (uintptr_t)body + 1;
}

static void map_teams(void *argument)
{
    struct openmp_thread *own = argument;
    own->teams = guest_map(TEAM_LEVELS * sizeof *own->teams);
}

STREAM_INLINE struct recent_region *find_region(struct openmp_thread *own, const void *body)
{
    return &own->regions[path_key(0, (uintptr_t)body) >> (64 - REGION_BITS)];
}

STREAM_INLINE bool is_fork_tentative(struct openmp_thread *own, const void *body)
{
    if (!own->nesting.rate.is_frequent)
        return false;
    struct recent_region *region = find_region(own, body);
    if (likely(!region->outright) || region->body != body)
        return true;
    region->outright--;
    return false;
}

static void note_kept_region(struct openmp_thread *own, const void *body)
{
    struct recent_region *region = find_region(own, body);
    if (region->body != body)
        *region = (struct recent_region){.body = body};
    if (region->kept < KEPT_IN_A_ROW)
        region->kept++;
    if (region->kept == KEPT_IN_A_ROW)
        region->outright = OUTRIGHT_EXECUTIONS;
}

void construct_fork(struct team_fork *fork, const void *body, struct call_origin origin,
                    unsigned requested)
{
    struct openmp_thread *own = prepare(origin.stack_pointer, 1);
    fork->body = body;
    fork->open.depth = 0;
    if (unlikely(!own))
        return;
    struct nesting *nesting = &own->nesting;
    struct thread *thread = nesting->thread;
    struct call_path path = paths_find(thread, FORK_FUNCTION, origin)->path;
    known_code_define(&own->code, (uintptr_t)body);
    uint32_t forks = nesting_top(nesting)->forks;
    bool is_paused = recorder.modes & RECORDER_PAUSED;
    bool is_tentative = (is_paused || is_fork_tentative(own, body)) && forks < TEAM_LEVELS;
    if (is_tentative && unlikely(!own->teams))
        section_run(map_teams, own);
    struct openmp_team *team = is_tentative && own->teams ? &own->teams[forks] : NULL;
    struct construct *construct =
        nesting_begin(nesting, team, JOURNAL_FORK, clock_now(),
                      FIELDS((uintptr_t)body, path.site, path.callers, requested));
    note_pause(construct, is_paused);
    construct->team = fork->team = team;
    fork->time = construct->entered;
    fork->open.depth = nesting->depth;
    fork->thread = thread->number;
    fork->forks_before = forks;
    fork->is_paused = is_paused;
    if (team) {
        fork->position = team->position;
        fork->outcomes = atomic_load_explicit(&team->outcomes, memory_order_relaxed);
    }
}

/* Returns false if there is no room. */
STREAM_INLINE bool total_fork(struct nesting *nesting, struct construct *fork,
                              const struct construct *part, uint64_t now)
{
    struct totals *totals = &nesting->totals;
    struct construct *outer = fork - 1;
    uint32_t size = part->fields[TEAM_SIZE_FIELD];
    if (unlikely(!totals_have_room(totals, size)))
        return false;
    totals_drop(totals, &fork->totals);
    struct total_key key = {{fork->fields[0], fork->fields[1], fork->fields[2]},
                            JOURNAL_FORK,
                            size > 1 ? fork->team->membership * TEAM_MOST_MEMBERS + size : 0};
    struct total *total =
        totals_add(totals, &outer->totals, key, now - fork->entered, fork->entered, now);
    if (size == 1) {
        total->share.work += part->share.work;
        total->share.lock_wait += part->share.lock_wait;
        return true;
    }
    if (unlikely(!total->team))
        totals_start_team(totals, total, fork->team, size);
    team_add_later(fork->team, total->sums);
    outer->records.end = NULL; /* its total could not tell of the other threads */
    return true;
}

/* The forking thread's part is innermost. */
STREAM_INLINE bool take_back_fork(struct nesting *nesting, struct construct *fork, bool is_tiny,
                                  uint64_t now)
{
    const struct construct *part = fork + 1;
    if (!fork->team || part->records.start != fork->records.end ||
        part->records.generation != fork->records.generation ||
        !tentative_is_last(&part->records, nesting->thread) || !team_may_take_back(fork->team))
        return false;
    if (unlikely(fork->is_paused) ? !construct_is_in_pause(fork)
                                  : !is_tiny || !total_fork(nesting, fork, part, now))
        return false;
    tentative_take_back(&fork->records, nesting->thread);
    return true;
}

void construct_join(struct team_fork *fork)
{
    struct openmp_thread *own = find_open(&fork->open);
    if (unlikely(!own))
        return;
    struct nesting *nesting = &own->nesting;
    struct construct *construct = &nesting->open[fork->open.depth], *part = construct + 1;
    bool has_part = nesting->depth > fork->open.depth && part->has_arrived;
    nesting_prepare_end(nesting, fork->open.depth + has_part);
    bool is_serial = has_part && part->fields[TEAM_SIZE_FIELD] == 1;
    uint64_t now = is_serial ? part->last_active : time_of_end(nesting);
    bool is_tiny = rate_count(&nesting->rate, now - construct->entered, now);
    bool is_taken_back = has_part && take_back_fork(nesting, construct, is_tiny, now);
    if (is_taken_back) {
        find_region(own, fork->body)->kept = 0;
    } else {
        if (has_part)
            nesting_keep_part(nesting);
        nesting_keep(nesting, construct, nesting_write_leave(nesting, now));
        if (construct->team)
            note_kept_region(own, fork->body);
    }
    if (construct->team)
        team_announce(construct->team, is_taken_back);
    nesting_end(nesting, construct, now);
}

static void define_own_affinity(void *argument)
{
    struct openmp_thread *own = argument;
    affinity_define(own->nesting.thread, &own->affinity);
}

static bool is_idle_worker(struct nesting *nesting)
{
    return nesting_top(nesting)->has_arrived && nesting_top(nesting)->fields[TEAM_INDEX_FIELD];
}

/* The state of a thread that may begin its part, or NULL. */
STREAM_INLINE struct openmp_thread *prepare_part(const struct team_fork *fork, unsigned index)
{
    struct openmp_thread *own = index ? find_own() : find_open(&fork->open);
    if (index == 0)
        return likely(own) && likely(own->nesting.depth == fork->open.depth) ? own : NULL;
    if (likely(own) && likely(is_idle_worker(&own->nesting)))
        nesting_retire_part(&own->nesting, fork->open.depth ? fork->team : NULL, fork->outcomes);
    if (unlikely(!fork->open.depth))
        return NULL;
    own = prepare((uintptr_t)__builtin_dwarf_cfa(), 0);
    if (unlikely(!own) && fork->team)
        team_keep(fork->team, team_next_execution(fork->outcomes));
    return own;
}

void construct_begin_part(struct open_construct *part, const struct team_fork *fork, unsigned index,
                          unsigned size)
{
    struct openmp_thread *own = prepare_part(fork, index);
    part->depth = 0;
    if (unlikely(!own))
        return;
    struct nesting *nesting = &own->nesting;
    struct openmp_team *team = fork->team;
    if (size > 1 && unlikely(!own->affinity))
        section_run(define_own_affinity, own);
    /* A team of one has nothing to set up, and reading the clock would be most of its cost. */
    uint64_t now = size > 1 ? clock_now() : 0;
    now = now > fork->time ? now : fork->time;
    struct construct *construct =
        nesting_begin(nesting, team, JOURNAL_TEAM_BEGIN, now,
                      FIELDS((uintptr_t)fork->body, fork->thread, fork->forks_before, index, size));
    nesting->thread->body = address_in(fork->body);
    part->depth = nesting->depth;
    construct->team = team;
    construct->shared = NULL;
    own->outright_constructs = team ? 0 : OUTRIGHT_CONSTRUCTS;
    if (index)
        rate_update(&nesting->rate, now);
    if (!team)
        return;
    construct->execution = team_next_execution(fork->outcomes);
    if (fork->is_paused)
        return;
    nesting->rate.is_frequent = true;
    if (size > 1 && size <= TEAM_MOST_MEMBERS)
        construct->shared = team_find_share(team, construct->execution, fork->position, index,
                                            nesting->thread->number);
}

/* Adds what the thread did in its part, or in a task at the closing barrier. */
STREAM_INLINE void add_to_share(const struct nesting *nesting, struct construct *part,
                                const struct construct *done, uint64_t now)
{
    part->last_active = now;
    if (!part->team)
        return;
    part->share.work += now - done->entered - (nesting->waited.all - done->waited_before.all);
    part->share.lock_wait += nesting->waited.for_locks - done->waited_before.for_locks;
    if (part->shared)
        *part->shared = part->share;
    if (unlikely(!tentative_is_last(&part->records, nesting->thread)))
        team_keep(part->team, part->execution);
}

void construct_end_part(struct open_construct *part)
{
    struct openmp_thread *own = find_open(part);
    if (unlikely(!own))
        return;
    struct nesting *nesting = &own->nesting;
    struct construct *construct = nesting_prepare_end(nesting, part->depth);
    uint64_t now = time_of_end(nesting);
    bool is_last = tentative_is_last(&construct->records, nesting->thread);
    construct->bytes = nesting_write_leave(nesting, now);
    construct->records.end = is_last ? nesting->thread->calls.cursor : NULL;
    construct->has_arrived = true;
    construct->share = (struct share){0};
    nesting_leave_scope(nesting, construct);
    add_to_share(nesting, construct, construct, now);
}

STREAM_INLINE void begin_task_or_wait(struct openmp_thread *own, struct open_construct *open,
                                      enum journal_kind kind, const uint64_t *fields, size_t count)
{
    struct nesting *nesting = &own->nesting;
    bool is_paused = recorder.modes & RECORDER_PAUSED, is_outright = own->outright_constructs;
    own->outright_constructs -= is_outright;
    bool is_tentative = is_paused || (nesting->rate.is_frequent && !is_outright);
    note_pause(nesting_begin(nesting, is_tentative, kind, clock_now(), fields, count), is_paused);
    open->depth = nesting->depth;
}

/* The innermost construct has taken `own_ticks` besides those in it. Returns whether it is kept. */
STREAM_INLINE bool end_task_or_wait(struct nesting *nesting, struct construct *construct,
                                    struct total_key key, uint64_t own_ticks, uint64_t now)
{
    struct totals *totals = &nesting->totals;
    struct construct *outer = construct - 1;
    uint64_t ticks = now - construct->entered;
    bool is_tiny = rate_count(&nesting->rate, ticks, now);
    bool is_kept = !tentative_is_last(&construct->records, nesting->thread) ||
                   (unlikely(construct->is_paused) ? !construct_is_in_pause(construct)
                                                   : !is_tiny || !totals_have_room(totals, 0));
    if (is_kept) {
        nesting_keep(nesting, construct, nesting_write_leave(nesting, now));
    } else {
        tentative_take_back(&construct->records, nesting->thread);
        if (totals_has_any(totals, &construct->totals))
            totals_move_out(totals, &construct->totals, &outer->totals, construct->entered);
        /* If the polls around it are folded into one call, its time is that call's. */
        if (unlikely(nesting->thread->polled_function) && ticks < recorder.fold_ticks)
            own_ticks = 0;
        if (likely(!construct->is_paused))
            totals_add(totals, &outer->totals, key, own_ticks, construct->entered, now);
    }
    nesting_end(nesting, construct, now);
    return is_kept;
}

void construct_begin_task(struct open_construct *task, const void *body)
{
    struct openmp_thread *own = prepare((uintptr_t)__builtin_dwarf_cfa(), 0);
    task->depth = 0;
    if (unlikely(!own))
        return;
    known_code_define(&own->code, (uintptr_t)body);
    begin_task_or_wait(own, task, JOURNAL_TASK_BEGIN, FIELDS((uintptr_t)body));
    own->nesting.thread->body = address_in(body);
}

void construct_end_task(struct open_construct *task)
{
    struct openmp_thread *own = find_open(task);
    if (unlikely(!own))
        return;
    struct nesting *nesting = &own->nesting;
    struct construct *construct = nesting_prepare_end(nesting, task->depth), *outer = construct - 1;
    uint64_t now = time_of_end(nesting);
    end_task_or_wait(
        nesting, construct,
        (struct total_key){.fields = {construct->fields[0]}, .kind = JOURNAL_TASK_BEGIN},
        now - construct->entered - construct->nested, now);
    if (outer->has_arrived)
        add_to_share(nesting, outer, construct, now);
}

void construct_begin_wait(struct open_construct *wait, enum journal_wait kind,
                          struct call_origin origin, const void *lock)
{
    struct openmp_thread *own = prepare(origin.stack_pointer, 1);
    wait->depth = 0;
    if (unlikely(!own))
        return;
    uintptr_t address = origin.return_address;
    known_code_define(&own->code, address - 1);
    begin_task_or_wait(own, wait, JOURNAL_WAIT_BEGIN, FIELDS(kind, address, (uintptr_t)lock));
}

/* The last acquisition of that lock, or NULL. */
STREAM_INLINE struct held_lock *find_held(struct openmp_thread *own, const void *lock)
{
    for (uint32_t i = own->held_count; unlikely(i); i--)
        if (own->held[i - 1].lock == lock)
            return &own->held[i - 1];
    return NULL;
}

static void forget_held(struct openmp_thread *own, struct held_lock *held)
{
    for (own->held_count--; held < own->held + own->held_count; held++)
        held[0] = held[1];
}

/* The oldest makes room, since another thread may have released it. */
static void note_held(struct openmp_thread *own, const void *lock, bool is_recorded)
{
    if (own->held_count == MOST_HELD)
        forget_held(own, own->held);
    own->held[own->held_count++] = (struct held_lock){lock, is_recorded};
}

void construct_end_wait(struct open_construct *wait)
{
    struct openmp_thread *own = find_open(wait);
    if (unlikely(!own))
        return;
    struct nesting *nesting = &own->nesting;
    struct construct *construct = nesting_prepare_end(nesting, wait->depth);
    uint64_t now = time_of_end(nesting), ticks = now - construct->entered - construct->nested;
    struct total_key key = {.fields = {construct->fields[0], construct->fields[1]},
                            .kind = JOURNAL_WAIT_BEGIN};
    const void *lock = (const void *)construct->fields[2];
    nesting->waited.all += ticks;
    if (key.fields[0] >= JOURNAL_WAIT_CRITICAL)
        nesting->waited.for_locks += ticks;
    bool is_kept = end_task_or_wait(nesting, construct, key, ticks, now);
    if (lock && (is_kept || find_held(own, lock)))
        note_held(own, lock, is_kept);
}

void construct_release_lock(const void *lock)
{
    struct openmp_thread *own = find_own();
    struct held_lock *held = own ? find_held(own, lock) : NULL;
    if (likely(!held))
        return;
    struct thread *thread = own->nesting.thread;
    bool is_recorded = held->is_recorded;
    forget_held(own, held);
    if (!is_recorded || thread->open_calls)
        return;
    if (unlikely(thread->polled_function))
        call_close_polls(thread);
    stream_put_at(&thread->calls, JOURNAL_LOCK_RELEASE, clock_now(), FIELDS((uintptr_t)lock));
}

static void start(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS])
{
    (void)rank, (void)warnings;
    thresholds_start();
}

/* The thread that had this state ended as a worker, perhaps before the join. */
static void begin_thread(void)
{
    struct openmp_thread *own = find_own();
    if (own && is_idle_worker(&own->nesting))
        nesting_retire_part(&own->nesting, NULL, 0);
}

static void put_totals(struct thread *thread)
{
    struct openmp_thread *own = source_find_state(&constructs_source, thread);
    /* Those of a closing barrier go with their part, if that is taken back. */
    if (own && !(recorder.modes & RECORDER_OFF) && !nesting_top(&own->nesting)->has_arrived)
        nesting_write_totals(&own->nesting);
}

static void monitor(struct stream *stream)
{
    (void)stream;
    for (struct thread *thread = thread_first(); thread; thread = thread->next) {
        struct openmp_thread *own = source_find_state(&constructs_source, thread);
        if (own && own->affinity && !thread->has_ended)
            affinity_define(thread, &own->affinity);
    }
}

/* What it has open, as after pthread_exit() in a body, has got its LEAVE by now. */
static void end_thread(struct thread *thread)
{
    struct openmp_thread *own = source_find_state(&constructs_source, thread);
    if (!own)
        return;
    struct nesting *nesting = &own->nesting;
    own->held_count = 0;
    if (nesting->depth == 1 && is_idle_worker(nesting))
        return;
    for (uint32_t level = 0; own->teams && level < TEAM_LEVELS; level++)
        team_add_pending(&own->teams[level]);
    if (nesting->depth)
        totals_drop(&nesting->totals, &nesting->open[1].totals);
    nesting->depth = 0;
    put_totals(thread);
}

/* Only for threads that are known to stand still: the others may be writing a record. */
static void finish(void)
{
    for (struct thread *thread = thread_first(); thread; thread = thread->next) {
        struct openmp_thread *own = source_find_state(&constructs_source, thread);
        if (!own || thread->open_calls)
            continue;
        struct nesting *nesting = &own->nesting;
        if (nesting->depth == 1 && is_idle_worker(nesting))
            nesting_retire_part(nesting, NULL, 0);
        if (nesting->depth == 0 || thread == thread_current())
            nesting_write_totals(nesting);
    }
}

struct source constructs_source = {.start = start,
                                   .begin_thread = begin_thread,
                                   .put_totals = put_totals,
                                   .monitor = monitor,
                                   .end_thread = end_thread,
                                   .finish = finish,
                                   .state_size = sizeof(struct openmp_thread)};
