/* The steps of a parallel region that are not inline: a worker's begin, and the slow ones. */
#include "pmpi/sources/openmp/parallel.h"

#include "pmpi/record/paths.h"

enum { KEPT_IN_A_ROW = 2, OUTRIGHT_EXECUTIONS = 8 };

/* A place is the fields of a TEAM_BEGIN after the body, in one word. The thread counts from 1. */
enum { PLACE_INDEX = 18, PLACE_FORKS = 36, PLACE_THREAD = 44 };

_Static_assert((int)KNOWN_FORKS > (int)NESTING_DEEPEST, "one is always closed");

/* A region that was kept twice in a row is recorded outright for a few executions. */
static void note_kept(struct known_fork *known)
{
    known->total_serial = NO_SERIAL; /* so the next to be totalled ends the row, in find_total() */
    if (known->kept < KEPT_IN_A_ROW)
        known->kept++;
    if (known->kept == KEPT_IN_A_ROW)
        known->outright = OUTRIGHT_EXECUTIONS;
}

static void map_teams(void *argument)
{
    struct openmp_thread *own = argument;
    own->teams = guest_map(OPENMP_TEAM_LEVELS * sizeof *own->teams);
}

/* NULL if the fork cannot be tentative. */
static struct openmp_team *find_level(struct openmp_thread *own)
{
    if (!own->teams)
        section_run(map_teams, own);
    uint32_t level = own->nesting.forks;
    return level < OPENMP_TEAM_LEVELS && own->teams ? &own->teams[level] : NULL;
}

static bool is_open(const struct nesting *nesting, const struct known_fork *known)
{
    const struct construct *fork = known->region.fork.open.construct;
    return fork && fork <= nesting->top && fork->status.kind == JOURNAL_FORK &&
           fork->known == known;
}

/* For the fork that is pushed next. */
static struct known_fork *find_known_fork(struct openmp_thread *own, struct known_path *path,
                                          const void *body)
{
    struct nesting *nesting = &own->nesting;
    struct openmp_team *level = find_level(own);
    struct known_fork *known = &own->known_forks[path->fork];
    const struct team_fork *told = &known->region.fork;
    if (known->path == path && known->site == path->path.site &&
        known->callers == path->path.callers && known->outer_forks == nesting->forks &&
        told->body == body && told->level == level && told->open.construct == nesting->top + 1)
        return known;
    do {
        path->fork = own->taken_forks++ % KNOWN_FORKS;
        known = &own->known_forks[path->fork];
    } while (is_open(nesting, known));
    *known = (struct known_fork){
        .region.fork = {.body = body,
                        .place = (uint64_t)(nesting->thread->number + 1) << PLACE_THREAD |
                                 (uint64_t)nesting->forks << PLACE_FORKS,
                        .level = level,
                        .thread = nesting->thread,
                        .number = path->fork,
                        .open = {nesting->top + 1, own}},
        .path = path,
        .site = path->path.site,
        .callers = path->path.callers,
        .outer_forks = nesting->forks,
        .total = nesting->totals.items,
        .total_serial = NO_SERIAL};
    return known;
}

struct parallel_region *parallel_fork_slowly(struct parallel_region *spare, const void *body,
                                             struct call_origin origin, unsigned requested)
{
    struct openmp_thread *own = openmp_thread_prepare(origin.stack_pointer);
    if (!own || !nesting_has_room(&own->nesting, 0)) {
        *spare = (struct parallel_region){.fork.body = body};
        return spare;
    }
    struct nesting *nesting = &own->nesting;
    struct thread *thread = nesting->thread;
    struct known_path *path = paths_find(thread, function_of_fork(body, requested), origin);
    known_code_define(&own->code, (uintptr_t)body);
    struct known_fork *known = find_known_fork(own, path, body);
    struct team_fork *told = &known->region.fork;
    bool is_paused = recorder.modes & RECORDER_PAUSED;
    struct openmp_team *team =
        is_paused || fork_may_be_totalled(nesting, known) ? told->level : NULL;
    if (nesting_has_due_totals(nesting, clock_now()))
        nesting_write_totals(nesting);
    struct construct *fork = nesting_push(nesting, thread, JOURNAL_FORK, team);
    fork->known = known;
    fork_open(own, fork, team);
    if (is_paused)
        nesting_note_pause(nesting);
    const uint64_t fields[] = {(uintptr_t)body, known->site, known->callers, requested};
    fork->entered = nesting_put(nesting, JOURNAL_FORK, clock_now(), team, fields, COUNT_OF(fields));
    if (team) {
        team->streak_goes_on = false;
        fork_tell_tentative(told, fork);
        told->is_paused = is_paused;
    } else if (told->level) {
        fork_tell_recorded(told, fork->entered);
    } else {
        told->time = fork->entered;
    }
    const struct stream_recent *recent =
        told->level ? stream_find(&thread->calls, JOURNAL_FORK, fields, COUNT_OF(fields)) : NULL;
    path->generation = recent ? thread->calls.generation : 0;
    if (recent)
        path->enter = recent->reference;
    return &known->region;
}

/* A worker's counter may be behind the forking thread's. The first fork of a streak shows that. */
STREAM_INLINE uint64_t not_before_fork(const struct team_fork *fork, uint64_t now)
{
    if (likely(now >= fork->time))
        return now;
    if (fork->level)
        fork->level->has_skew = true;
    return fork->time;
}

/* NULL unless the fork may be taken back. */
STREAM_INLINE struct openmp_team *team_of(const struct team_fork *fork)
{
    return fork->is_tentative ? fork->level : NULL;
}

STREAM_INLINE struct team_execution execution_of(const struct team_fork *fork)
{
    return fork->is_tentative ? team_execution(fork->level) : (struct team_execution){0};
}

STREAM_INLINE uint64_t place_in(const struct team_fork *fork, unsigned index, unsigned size)
{
    return fork->place | (uint64_t)index << PLACE_INDEX | size;
}

/* For the construct that has just been pushed. Its record is written next. */
STREAM_INLINE void open_workers_part(struct openmp_thread *own, struct construct *part,
                                     const struct team_fork *fork, struct team_execution execution,
                                     unsigned index, unsigned size)
{
    struct nesting *nesting = &own->nesting;
    struct openmp_team *team = part->team = team_of(fork);
    part_open(nesting->thread, part, fork->body);
    own->outright_constructs = team ? 0 : OUTRIGHT_CONSTRUCTS;
    if (!team)
        return;
    part->shared = NULL;
    part->execution = execution;
    part->streak = fork->streak;
    if (unlikely(fork->is_paused) || unlikely(size > TEAM_MOST_MEMBERS))
        return;
    nesting->rate.is_frequent = true;
    part->shared = team_find_share(team, execution, index, nesting->thread->number);
}

/* Writes the TEAM_BEGIN of the innermost construct. Returns NULL unless the next can repeat it. */
static const struct stream_recent *put_team_begin(struct openmp_thread *own,
                                                  const struct team_fork *fork, unsigned index,
                                                  unsigned size, bool is_tentative)
{
    struct nesting *nesting = &own->nesting;
    if (size > 1)
        openmp_thread_join_team(own);
    const uint64_t fields[] = {(uintptr_t)fork->body, (fork->place >> PLACE_THREAD) - 1,
                               (uint8_t)(fork->place >> PLACE_FORKS), index, size};
    nesting->top->part_entered =
        nesting_put(nesting, JOURNAL_TEAM_BEGIN, size == 1 ? 0 : not_before_fork(fork, clock_now()),
                    is_tentative, fields, COUNT_OF(fields));
    return stream_find(&nesting->thread->calls, JOURNAL_TEAM_BEGIN, fields, COUNT_OF(fields));
}

static OUT_OF_LINE struct open_construct begin_own_part_slowly(const struct team_fork *fork,
                                                               unsigned size)
{
    struct openmp_thread *own = fork->open.own;
    struct construct *part = fork->open.construct;
    if (!own || recorder.modes & RECORDER_OFF || own->nesting.top != part)
        return (struct open_construct){0};
    struct known_fork *known = part->known;
    part_open(fork->thread, part, fork->body);
    part->status.is_plain = false;
    const struct stream_recent *recent = put_team_begin(
        own, fork, 0, size, part->team && tentative_is_last(&part->records, fork->thread));
    if (known->size != size)
        known->total_serial = NO_SERIAL;
    known->size = size;
    known->generation = recent ? fork->thread->calls.generation : 0;
    if (recent)
        known->team_begin = recent->reference;
    return fork->open;
}

static OUT_OF_LINE struct open_construct begin_workers_part_slowly(const struct team_fork *fork,
                                                                   unsigned index, unsigned size)
{
    struct openmp_team *team = team_of(fork);
    struct openmp_thread *own = openmp_thread_of(thread_current());
    if (own && !(recorder.modes & RECORDER_OFF) && nesting_is_idle_worker(&own->nesting))
        nesting_retire_part(&own->nesting);
    own = fork->place ? openmp_thread_prepare((uintptr_t)__builtin_dwarf_cfa()) : NULL;
    if (!own || !nesting_has_room(&own->nesting, 0)) {
        if (team)
            team_keep(team, team_execution(team).number);
        return (struct open_construct){0};
    }
    struct nesting *nesting = &own->nesting;
    uint64_t now = clock_now();
    if (rate_is_old(&nesting->rate, now))
        rate_begin_span(&nesting->rate, now);
    nesting_write_totals(nesting);
    struct construct *part = nesting_push(nesting, nesting->thread, JOURNAL_TEAM_BEGIN, team);
    if (fork->is_paused)
        nesting_note_pause(nesting);
    if (recorder.modes & RECORDER_OFF)
        return (struct open_construct){0};
    open_workers_part(own, part, fork, execution_of(fork), index, size);
    const struct stream_recent *recent = put_team_begin(own, fork, index, size, team);
    if (recent)
        own->known_parts[fork->number] =
            (struct known_part){fork->body, place_in(fork, index, size),
                                nesting->thread->calls.generation, recent->reference};
    return (struct open_construct){part, own};
}

/* Removes the worker's last part, if that was of the same team and needs no records. It then
 * sets the present execution. */
STREAM_INLINE bool retire_quickly(struct nesting *nesting, const struct team_fork *fork,
                                  struct team_execution *execution)
{
    const struct construct *last = nesting->top;
    if (unlikely(last != nesting->open + 1) || unlikely(!nesting_is_idle_worker(nesting)) ||
        unlikely(nesting->totals.count))
        return false;
    bool is_same_team = last->team && last->team == team_of(fork);
    bool is_in_streak = is_same_team && last->streak == fork->streak;
    *execution = likely(is_in_streak)
                     ? (struct team_execution){last->execution.number + 1,
                                               team_next_position(last->execution.position)}
                     : execution_of(fork);
    if (!last->team) {
        nesting->rate.bytes += NESTING_USUAL_SIZE + last->totals_size;
    } else if (likely(is_same_team) &&
               (likely(is_in_streak) || team_has_taken_back(last->team, last->execution.number)) &&
               likely(tentative_is_last(&last->records, nesting->thread))) {
        tentative_take_back(&last->records, nesting->thread);
    } else {
        return false;
    }
    nesting->top = nesting->open;
    return true;
}

struct open_construct parallel_begin_part(const struct team_fork *fork, unsigned index,
                                          unsigned size)
{
    if (unlikely(index == 0))
        return begin_own_part_slowly(fork, size);
    struct thread *thread = thread_current();
    struct openmp_thread *own = openmp_thread_of(thread);
    if (likely(own) && openmp_thread_is_ready(thread)) {
        struct nesting *nesting = &own->nesting;
        const struct known_part *known = &own->known_parts[fork->number];
        uint64_t now = not_before_fork(fork, clock_counter());
        struct team_execution execution;
        if (likely(known->body == fork->body) &&
            likely(known->place == place_in(fork, index, size)) &&
            likely(known->generation == thread->calls.generation) &&
            !rate_is_old(&nesting->rate, now) && retire_quickly(nesting, fork, &execution) &&
            nesting_is_quiet(thread)) {
            struct construct *part = nesting_prepare(nesting, thread, JOURNAL_TEAM_BEGIN);
            tentative_begin_outside_polls(&part->records, thread);
            nesting_enter(nesting, thread, part);
            part->status.is_plain = true;
            open_workers_part(own, part, fork, execution, index, size);
            part->part_entered = nesting_repeat(thread, part, &known->team_begin, now, true);
            return (struct open_construct){part, own};
        }
    }
    return begin_workers_part_slowly(fork, index, size);
}

void parallel_end_part_slowly(struct nesting *nesting, struct construct *part)
{
    if (!nesting_prepare_end(nesting, part))
        return;
    struct thread *thread = nesting->thread;
    bool is_last = tentative_is_last(&part->records, thread);
    part->totals_size = nesting_write_leave(nesting, clock_now());
    part->records.end = is_last ? thread->calls.cursor : NULL;
    part->status.is_plain = false;
    uint64_t now = thread->calls.time;
    part_arrive(thread, part, now,
                nesting_share_since(nesting, now - part->part_entered, &part->waited_before));
}

/* Adds one if there is none. */
static struct total *find_total(struct tiny_totals *totals, struct construct *fork)
{
    struct known_fork *known = fork->known;
    struct openmp_team *team = fork->team;
    uint32_t size = known->size;
    if (fork_knows_total(fork, size == 1))
        return known->total;
    struct total_key key = {{(uintptr_t)known->region.fork.body, known->site, known->callers},
                            JOURNAL_FORK,
                            size > 1 ? team->membership * TEAM_MOST_MEMBERS + size : 0};
    struct total *total = totals_search(totals, &fork[-1].totals, &key, fork->entered);
    if (size > 1 && !total->team) {
        team->members[0].thread = known->region.fork.thread->number + 1;
        totals_start_team(totals, total, team, size);
    }
    known->kept = 0;
    known->total = total;
    known->total_serial = total->serial;
    known->membership = team->membership;
    return total;
}

/* Returns false if it must be kept. */
static bool take_back_slowly(struct nesting *nesting, struct construct *fork, bool is_tiny,
                             uint64_t now)
{
    struct tiny_totals *totals = &nesting->totals;
    uint32_t size = fork->known->size;
    if (!fork->team || fork->status.part != PART_ARRIVED ||
        !tentative_is_last(&fork->records, nesting->thread) ||
        (fork->status.pause ? !construct_is_in_pause(fork)
                            : !is_tiny || !totals_have_room(totals, size)) ||
        (size > 1 && !team_try_take_back(fork->team)))
        return false;
    tentative_take_back(&fork->records, nesting->thread);
    totals_drop(totals, &fork->totals);
    if (fork->status.pause)
        return true;
    if (size == 1)
        team_note_serial(fork->team);
    struct total *total = find_total(totals, fork);
    fork_add_share(fork, total, size == 1);
    total_add(total, &fork[-1].totals, now - fork->entered, now);
    return true;
}

void parallel_join_slowly(struct nesting *nesting, struct construct *fork)
{
    if (!nesting_prepare_end(nesting, fork))
        return;
    bool has_arrived = fork->status.part == PART_ARRIVED,
         is_serial = has_arrived && fork->known->size == 1;
    uint64_t now = nesting_not_before_last(nesting, is_serial ? fork->last_active : clock_now());
    if (rate_is_old(&nesting->rate, now))
        rate_begin_span(&nesting->rate, now);
    if (!take_back_slowly(nesting, fork, rate_count(&nesting->rate, now - fork->entered), now)) {
        if (fork->status.part == PART_RUNNING)
            nesting_write_leave(nesting, now);
        nesting->rate.bytes += 2 * NESTING_USUAL_SIZE + (has_arrived ? fork->totals_size : 0) +
                               nesting_write_leave(nesting, now);
        if (fork->team)
            note_kept(fork->known);
        if (fork->team && !is_serial)
            team_announce_kept(fork->team);
    }
    nesting->forks--;
    nesting_pop(nesting, nesting->thread, fork, now - fork->entered);
}
