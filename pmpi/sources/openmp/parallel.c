/*
 * Records parallel regions: the fork, each thread's part, and the join. Each step has a fast path
 * for a region that the block already names, which leaves all else to a function of its own.
 * A region that follows itself takes that of repeat.h instead.
 */
#include "pmpi/record/paths.h"
#include "pmpi/sources/openmp/repeat.h"

enum {
    KEPT_IN_A_ROW = 2,
    OUTRIGHT_EXECUTIONS = 8,
    /* In a part that is kept in any case, totals would take more room than a few records do. */
    OUTRIGHT_CONSTRUCTS = 8,
};

/* A place is the fields of a TEAM_BEGIN after the body, in one word. The thread counts from 1. */
enum { PLACE_INDEX = 18, PLACE_FORKS = 36, PLACE_THREAD = 44 };

STREAM_INLINE struct known_region *find_region(struct openmp_thread *own, const void *body)
{
    return &own->regions[(uint32_t)(uintptr_t)body * 0x9e3779b1 >> (32 - OPENMP_REGION_BITS)];
}

static struct known_region *take_region(struct openmp_thread *own, const void *body)
{
    struct known_region *region = find_region(own, body);
    if (region->body != body)
        *region = (struct known_region){.body = body};
    return region;
}

/* A region that was kept twice in a row is recorded outright for a few executions. */
static void note_kept(struct known_region *region)
{
    if (region->kept < KEPT_IN_A_ROW)
        region->kept++;
    if (region->kept == KEPT_IN_A_ROW)
        region->outright = OUTRIGHT_EXECUTIONS;
}

/* NULL if the fork cannot be tentative. */
STREAM_INLINE struct openmp_team *find_team(struct openmp_thread *own)
{
    uint32_t level = own->nesting.forks;
    return likely(level < OPENMP_TEAM_LEVELS) && likely(own->teams) ? &own->teams[level] : NULL;
}

STREAM_INLINE bool may_be_totalled(const struct nesting *nesting, struct known_region *region)
{
    if (!nesting->rate.is_frequent)
        return false;
    if (likely(!region->outright))
        return true;
    region->outright--;
    return false;
}

/* Its record is written next. */
STREAM_INLINE struct construct *open_fork(struct team_fork *fork, struct openmp_thread *own,
                                          struct known_region *region, struct openmp_team *team,
                                          const struct call_path *path)
{
    struct nesting *nesting = &own->nesting;
    struct thread *thread = nesting->thread;
    struct construct *construct = nesting_push(nesting, thread, JOURNAL_FORK, team);
    construct->region = region;
    construct->team = fork->team = team;
    fork->level = find_team(own);
    fork->open = (struct open_construct){construct, own};
    fork->place = (uint64_t)(thread->number + 1) << PLACE_THREAD | (uint64_t)nesting->forks++
                                                                       << PLACE_FORKS;
    fork->is_paused = false;
    if (team) {
        construct->fields[0] = (uintptr_t)fork->body;
        construct->fields[1] = path->site;
        construct->fields[2] = path->callers;
    }
    return construct;
}

STREAM_INLINE void set_time_of_fork(struct team_fork *fork, struct construct *construct,
                                    uint64_t time)
{
    struct openmp_team *level = fork->level;
    fork->time = construct->entered = time;
    fork->streak = 0;
    if (construct->team) {
        team_note_fork(level, time);
        fork->streak = level->streak;
        fork->time = level->streak_time;
    } else if (likely(level) && likely(time - level->recorded_time < thresholds.span) &&
               likely(!atomic_load_explicit(&level->has_skew, memory_order_relaxed))) {
        fork->time = level->recorded_time;
    } else if (level) {
        level->recorded_time = time;
    }
}

static void map_teams(void *argument)
{
    struct openmp_thread *own = argument;
    own->teams = guest_map(OPENMP_TEAM_LEVELS * sizeof *own->teams);
}

static OUT_OF_LINE void fork_slowly(struct team_fork *fork, struct call_origin origin,
                                    unsigned requested)
{
    struct openmp_thread *own = openmp_thread_prepare(origin.stack_pointer);
    *fork = (struct team_fork){.body = fork->body};
    if (!own || !nesting_has_room(&own->nesting, 0))
        return;
    struct nesting *nesting = &own->nesting;
    struct stream *stream = &nesting->thread->calls;
    struct known_path *known =
        paths_find(nesting->thread, function_of_fork(fork->body, requested), origin);
    known_code_define(&own->code, (uintptr_t)fork->body);
    struct known_region *region = take_region(own, fork->body);
    bool is_paused = recorder.modes & RECORDER_PAUSED;
    if (!own->teams)
        section_run(map_teams, own);
    struct openmp_team *team =
        is_paused || may_be_totalled(nesting, region) ? find_team(own) : NULL;
    if (nesting_has_due_totals(nesting, clock_now()))
        nesting_write_totals(nesting);
    if (team)
        team->streak_goes_on = false;
    struct construct *construct = open_fork(fork, own, region, team, &known->path);
    if (is_paused)
        nesting_note_pause(nesting);
    fork->is_paused = is_paused;
    const uint64_t fields[] = {(uintptr_t)fork->body, known->path.site, known->path.callers,
                               requested};
    set_time_of_fork(
        fork, construct,
        nesting_put(nesting, JOURNAL_FORK, clock_now(), team, fields, COUNT_OF(fields)));
    const struct stream_recent *recent =
        stream_find(stream, JOURNAL_FORK, fields, COUNT_OF(fields));
    if (recent) {
        known->enter = recent->reference;
        known->generation = stream->generation;
    }
}

void construct_fork(struct team_fork *fork, const void *body, struct call_origin origin,
                    unsigned requested)
{
    struct thread *thread = thread_current();
    struct openmp_thread *own = openmp_thread_of(thread);
    fork->body = body;
    if (likely(own) && openmp_thread_is_ready(thread) && nesting_has_room(&own->nesting, 0)) {
        struct nesting *nesting = &own->nesting;
        const struct known_path *known =
            path_cache_find(&thread->paths, path_key_of_fork(body, origin, requested));
        struct known_region *region = find_region(own, body);
        uint64_t now = clock_counter();
        if (likely(known) && likely(known->generation == thread->calls.generation) &&
            likely(region->body == body) && !nesting_has_due_totals(nesting, now)) {
            struct openmp_team *team = may_be_totalled(nesting, region) ? find_team(own) : NULL;
            struct construct *construct = open_fork(fork, own, region, team, &known->path);
            set_time_of_fork(fork, construct,
                             nesting_repeat(thread, construct, &known->enter, now, team));
            construct->repeat.candidate = known;
            construct->handout = NULL;
            construct->generation = known->generation;
            return;
        }
    }
    fork_slowly(fork, origin, requested);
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

STREAM_INLINE struct team_execution execution_of(const struct team_fork *fork)
{
    return fork->team ? team_execution(fork->team) : (struct team_execution){0};
}

/* All but its record. */
STREAM_INLINE void open_part(struct open_construct *part, struct openmp_thread *own,
                             struct construct *construct, const struct team_fork *fork,
                             struct team_execution execution, unsigned index, unsigned size)
{
    struct nesting *nesting = &own->nesting;
    struct openmp_team *team = fork->team;
    *part = (struct open_construct){construct, own};
    nesting->thread->body = address_in_body(fork->body);
    construct->status.part = PART_RUNNING;
    construct->size = size;
    own->outright_constructs = team ? 0 : OUTRIGHT_CONSTRUCTS;
    if (!team || size == 1)
        return;
    construct->shared = NULL;
    construct->execution = execution;
    construct->streak = fork->streak;
    if (unlikely(fork->is_paused) || unlikely(size > TEAM_MOST_MEMBERS))
        return;
    nesting->rate.is_frequent = true;
    construct->shared = team_find_share(team, execution, index, nesting->thread->number);
}

STREAM_INLINE uint64_t place_in(const struct team_fork *fork, unsigned index, unsigned size)
{
    return fork->place | (uint64_t)index << PLACE_INDEX | size;
}

/* Returns NULL if the part is passed over. */
static struct openmp_thread *prepare_worker(const struct team_fork *fork)
{
    struct openmp_thread *own = openmp_thread_of(thread_current());
    if (own && !(recorder.modes & RECORDER_OFF) && nesting_is_idle_worker(&own->nesting))
        nesting_retire_part(&own->nesting);
    own = fork->place ? openmp_thread_prepare((uintptr_t)__builtin_dwarf_cfa()) : NULL;
    if (!own || !nesting_has_room(&own->nesting, 0)) {
        if (fork->team)
            team_keep(fork->team, team_execution(fork->team).number);
        return NULL;
    }
    struct nesting *nesting = &own->nesting;
    uint64_t now = clock_now();
    if (rate_is_old(&nesting->rate, now))
        rate_begin_span(&nesting->rate, now);
    nesting_write_totals(nesting);
    nesting_push(nesting, nesting->thread, JOURNAL_TEAM_BEGIN, fork->team)->team = fork->team;
    if (fork->team && fork->is_paused)
        nesting_note_pause(nesting);
    return own;
}

static OUT_OF_LINE void begin_part_slowly(struct open_construct *part, const struct team_fork *fork,
                                          unsigned index, unsigned size)
{
    struct openmp_thread *own = index ? prepare_worker(fork) : fork->open.own;
    part->construct = NULL;
    if (!own || recorder.modes & RECORDER_OFF ||
        (index == 0 && own->nesting.top != fork->open.construct))
        return;
    struct nesting *nesting = &own->nesting;
    struct construct *construct = nesting->top;
    struct stream *stream = &nesting->thread->calls;
    bool is_tentative =
        index ? fork->team != NULL : tentative_is_last(&construct->records, nesting->thread);
    construct->repeat = (struct construct_repeat){0};
    if (size > 1)
        openmp_thread_join_team(own);
    open_part(part, own, construct, fork, execution_of(fork), index, size);
    const uint64_t fields[] = {(uintptr_t)fork->body, (fork->place >> PLACE_THREAD) - 1,
                               (uint8_t)(fork->place >> PLACE_FORKS), index, size};
    construct->part_entered =
        nesting_put(nesting, JOURNAL_TEAM_BEGIN, size == 1 ? 0 : not_before_fork(fork, clock_now()),
                    is_tentative, fields, COUNT_OF(fields));
    const struct stream_recent *recent =
        stream_find(stream, JOURNAL_TEAM_BEGIN, fields, COUNT_OF(fields));
    if (recent) {
        struct known_region *region = take_region(own, fork->body);
        region->place = place_in(fork, index, size);
        region->generation = stream->generation;
        region->team_begin = recent->reference;
    }
}

STREAM_INLINE bool knows_part(const struct known_region *region, const struct thread *thread,
                              uint64_t place)
{
    return likely(region->place == place) && likely(region->generation == thread->calls.generation);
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
    bool is_in_streak = last->team && last->team == fork->team && last->streak == fork->streak;
    *execution = likely(is_in_streak)
                     ? (struct team_execution){last->execution.number + 1,
                                               team_next_position(last->execution.position)}
                     : execution_of(fork);
    if (!last->team) {
        nesting->rate.bytes += NESTING_USUAL_SIZE + last->totals_size;
    } else if (likely(last->team == fork->team) &&
               (likely(is_in_streak) ||
                team_outcome_of(last->team->outcomes, last->execution.number) == TEAM_TAKEN_BACK) &&
               likely(tentative_is_last(&last->records, nesting->thread))) {
        tentative_take_back(&last->records, nesting->thread);
    } else {
        return false;
    }
    nesting->top = nesting->open;
    return true;
}

static OUT_OF_LINE void begin_workers_part(struct open_construct *part,
                                           const struct team_fork *fork, unsigned index,
                                           unsigned size)
{
    struct thread *thread = thread_current();
    struct openmp_thread *own = openmp_thread_of(thread);
    if (likely(own) && openmp_thread_is_ready(thread)) {
        struct nesting *nesting = &own->nesting;
        const struct known_region *region = find_region(own, fork->body);
        uint64_t now = not_before_fork(fork, clock_counter());
        struct team_execution execution;
        if (likely(region->body == fork->body) &&
            knows_part(region, thread, place_in(fork, index, size)) &&
            !rate_is_old(&nesting->rate, now) && retire_quickly(nesting, fork, &execution) &&
            nesting_is_quiet(thread)) {
            struct construct *construct =
                nesting_push(nesting, thread, JOURNAL_TEAM_BEGIN, fork->team);
            construct->team = fork->team;
            open_part(part, own, construct, fork, execution, index, size);
            construct->part_entered =
                nesting_repeat(thread, construct, &region->team_begin, now, construct->team);
            return;
        }
    }
    begin_part_slowly(part, fork, index, size);
}

/* A team of one has nothing to set up, so its part begins with the fork, and spares the clock. */
STREAM_INLINE void begin_own_part(struct open_construct *part, const struct team_fork *fork,
                                  unsigned size)
{
    struct openmp_thread *own = fork->open.own;
    struct construct *construct = fork->open.construct;
    if (likely(own) && likely(own->nesting.top == construct)) {
        struct thread *thread = own->nesting.thread;
        struct stream *stream = &thread->calls;
        const struct known_region *region = construct->region;
        if (nesting_is_quiet(thread) && likely(stream->cursor <= stream->limit) &&
            knows_part(region, thread, place_in(fork, 0, size))) {
            bool is_tentative = construct->records.end == stream->cursor;
            construct->repeat.path = NULL;
            open_part(part, own, construct, fork, execution_of(fork), 0, size);
            construct->part_entered =
                nesting_repeat(thread, construct, &region->team_begin,
                               size == 1 ? stream->time : clock_counter(), is_tentative);
            return;
        }
    }
    begin_part_slowly(part, fork, 0, size);
}

void construct_begin_part(struct open_construct *part, const struct team_fork *fork, unsigned index,
                          unsigned size)
{
    if (index)
        begin_workers_part(part, fork, index, size);
    else if (size == 1)
        begin_own_part(part, fork, 1);
    else
        begin_own_part(part, fork, size);
}

/* After its LEAVE. The forking thread stays in the scope until the join. */
STREAM_INLINE void arrive(struct nesting *nesting, struct construct *part, bool was_last)
{
    struct thread *thread = nesting->thread;
    part->status.part = PART_ARRIVED;
    part->last_active = thread->calls.time;
    if (part->team) {
        part->records.end = was_last ? thread->calls.cursor : NULL;
        part->share = (struct share){0};
        nesting_add_to_share(nesting, part, part->last_active - part->part_entered,
                             &part->waited_before);
    }
    if (part->status.kind == JOURNAL_TEAM_BEGIN)
        nesting_leave_scope(thread, part);
}

static OUT_OF_LINE void end_part_slowly(struct nesting *nesting, struct construct *part)
{
    if (!nesting_prepare_end(nesting, part))
        return;
    bool is_last = tentative_is_last(&part->records, nesting->thread);
    part->totals_size = nesting_write_leave(nesting, clock_now());
    arrive(nesting, part, is_last);
}

void construct_end_part(const struct open_construct *part)
{
    struct construct *construct = part->construct;
    if (unlikely(!construct))
        return;
    struct nesting *nesting = &part->own->nesting;
    struct stream *stream = &nesting->thread->calls;
    construct->repeat.path = NULL;
    if (!nesting_may_end(nesting, construct) || unlikely(stream->cursor > stream->limit) ||
        unlikely(totals_has_any(&nesting->totals, &construct->totals))) {
        end_part_slowly(nesting, construct);
        return;
    }
    bool is_last = stream->cursor == construct->records.end;
    construct->totals_size = 0;
    nesting_leave(stream, clock_counter());
    arrive(nesting, construct, is_last);
}

STREAM_INLINE bool may_take_back(const struct nesting *nesting, const struct construct *fork)
{
    return likely(tentative_is_last(&fork->records, nesting->thread)) &&
           (fork->size == 1 || likely(team_may_take_back(fork->team)));
}

STREAM_INLINE struct total_key key_of_fork(const struct construct *fork)
{
    uint32_t team = fork->size > 1 ? fork->team->membership * TEAM_MOST_MEMBERS + fork->size : 0;
    return (struct total_key){
        {fork->fields[0], fork->fields[1], fork->fields[2]}, JOURNAL_FORK, team};
}

STREAM_INLINE void take_back(struct nesting *nesting, struct construct *fork)
{
    tentative_take_back(&fork->records, nesting->thread);
    if (fork->size > 1)
        team_announce(fork->team, true);
}

STREAM_INLINE void add_to_total(struct construct *fork, struct total *total, uint64_t now)
{
    struct construct *outer = fork - 1;
    total_add(total, &outer->totals, now - fork->entered, now);
    fork->region->kept = 0;
    if (fork->size == 1) {
        total->share.work += fork->share.work;
        total->share.lock_wait += fork->share.lock_wait;
    } else {
        outer->records.end = NULL; /* its own total could not tell of the other threads */
        team_add_later(fork->team, total->sums);
    }
}

/* Returns false if it must be kept. */
static bool take_back_slowly(struct nesting *nesting, struct construct *fork, bool is_tiny,
                             uint64_t now)
{
    struct tiny_totals *totals = &nesting->totals;
    if (!fork->team || fork->status.part != PART_ARRIVED || !may_take_back(nesting, fork) ||
        (fork->status.pause ? !construct_is_in_pause(fork)
                            : !is_tiny || !totals_have_room(totals, fork->size)))
        return false;
    take_back(nesting, fork);
    totals_drop(totals, &fork->totals);
    if (fork->status.pause)
        return true;
    struct total_key key = key_of_fork(fork);
    struct total *total = totals_search(totals, &fork[-1].totals, &key, fork->entered);
    if (fork->size > 1 && !total->team)
        totals_start_team(totals, total, fork->team, fork->size);
    fork->region->total = total - totals->items;
    add_to_total(fork, total, now);
    return true;
}

static OUT_OF_LINE void join_slowly(struct nesting *nesting, struct construct *fork)
{
    if (!nesting_prepare_end(nesting, fork))
        return;
    bool has_arrived = fork->status.part == PART_ARRIVED,
         is_serial = has_arrived && fork->size == 1;
    uint64_t now = nesting_not_before_last(nesting, is_serial ? fork->last_active : clock_now());
    if (rate_is_old(&nesting->rate, now))
        rate_begin_span(&nesting->rate, now);
    if (!take_back_slowly(nesting, fork, rate_count(&nesting->rate, now - fork->entered), now)) {
        if (fork->status.part == PART_RUNNING)
            nesting_write_leave(nesting, now);
        nesting->rate.bytes += 2 * NESTING_USUAL_SIZE + (has_arrived ? fork->totals_size : 0) +
                               nesting_write_leave(nesting, now);
        if (fork->team)
            note_kept(fork->region);
        if (fork->team && !is_serial)
            team_announce(fork->team, false);
    }
    nesting->forks--;
    nesting_pop(nesting, fork, now);
}

/* After the join. If only the part of its own thread lay in it, the next execution can repeat it.
 */
STREAM_INLINE void allow_repeat(struct openmp_thread *own, struct construct *fork)
{
    if (!fork->repeat.candidate || !fork->handout)
        return;
    fork->repeat.path = fork->repeat.candidate;
    fork->totals_size = 0;
    if (fork->team && fork->size > 1) {
        repeat_expect(fork, team_execution(fork->team));
        if (!fork->team->streak_goes_on)
            fork->repeat.path = NULL;
        return;
    }
    fork->shared = NULL;
    if (fork->team)
        return;
    fork->records.generation = ~fork->generation; /* so that its records are not tentative */
    if (!repeat_may_record(&own->nesting, find_team(own)))
        fork->repeat.path = NULL;
}

/* Returns false if it has done nothing. */
STREAM_INLINE bool join_quickly(struct nesting *nesting, struct construct *fork)
{
    struct stream *stream = &nesting->thread->calls;
    uint64_t now =
        fork->size == 1 ? fork->last_active : nesting_not_before_last(nesting, clock_counter());
    if (rate_is_old(&nesting->rate, now))
        return false;
    if (fork->team) {
        struct total_key key = key_of_fork(fork);
        struct total *total =
            totals_guess(&nesting->totals, &fork[-1].totals, fork->region->total, &key);
        if (unlikely(!total) || unlikely(fork->status.pause) ||
            unlikely(!thresholds_is_tiny(now - fork->entered)) || !may_take_back(nesting, fork))
            return false;
        nesting->rate.tiny_constructs++;
        take_back(nesting, fork);
        add_to_total(fork, total, now);
        fork->total = total;
    } else {
        if (unlikely(stream->cursor > stream->limit))
            return false;
        rate_count(&nesting->rate, now - fork->entered);
        nesting->rate.bytes += 2 * NESTING_USUAL_SIZE + fork->totals_size;
        nesting_leave(stream, now);
    }
    nesting->forks--;
    nesting_pop(nesting, fork, now);
    return true;
}

void construct_join(struct open_construct fork)
{
    struct construct *construct = fork.construct;
    if (unlikely(!construct))
        return;
    struct nesting *nesting = &fork.own->nesting;
    if (nesting_may_end(nesting, construct) && likely(construct->status.part == PART_ARRIVED) &&
        likely(!totals_has_any(&nesting->totals, &construct->totals)) &&
        join_quickly(nesting, construct))
        allow_repeat(fork.own, construct);
    else
        join_slowly(nesting, construct);
}
