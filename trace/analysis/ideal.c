/*
 * Replays the run on a network that takes no time. A location's ideal time is the work that it has
 * done, plus a lag that grows whenever it must wait for a partner. Only dependencies that held in
 * the measured run are kept, so the replay can follow the measured order, slice by slice. Gaps in
 * the recording take no time on any rank. Neither do totalled stretches, for which the detail
 * around them takes longer.
 *
 * An error of the clocks can make up a dependency, or hide one. So two bounds are replayed along:
 * the least ignores doubtful dependencies, and the most takes hidden waiting for work.
 *
 * Where much waiting remains, a run with even computation is replayed along too, to tell why: see
 * variation.h.
 */
#include "trace/analysis/matching.h"
#include "trace/analysis/sweep.h"
#include "trace/analysis/transposition.h"
#include "trace/analysis/variation.h"
#include "trace/base/run_map.h"
#include "trace/base/spill/spill.h"
#include "trace/model/scaling.h"

/* For what runs once a step in several loops, which the compiler would leave out of line. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A step names a point at which a location posts something, or awaits it: a source and an index. */
enum step_source { FROM_MESSAGE, FROM_EPOCH, FROM_COLLECTIVE, FROM_LINK };
enum { SOURCE_SHIFT = 62 };

struct __attribute__((packed)) step {
    uint32_t index;
    uint8_t source : 2;
    uint8_t awaits : 1;
};

/* A step as member 0 gets it. */
struct packed_step {
    uint64_t work, key;
    float hidden;   /* the unreplayed waiting that the location may have had since its last step */
    float even;     /* its work since then, if computation were even */
    uint32_t posts; /* that the key will get; 0 if this awaits without having to wait */
    uint32_t uses : 30; /* posts and awaits together */
    bool awaits : 1, doubtful : 1;
};

/* A time or a lag in the replay, with its two bounds. */
struct bounded {
    uint64_t ticks, least, most;
    uint64_t even; /* the time with even computation, also in a lag */
};

/* One location's steps, and how far they have been packed. */
struct location_steps {
    _Alignas(64) struct step *steps;
    uint32_t count;
    uint32_t call; /* `work` is what precedes its start */
    uint64_t work, now;
    const struct possible_wait *possible; /* the rank's */
    uint32_t even_call; /* `even_work` is what precedes the end of the call before it */
    uint64_t even_work;
};

/* Where the steps of one message or collective come together, while some are outstanding. */
struct sync_point {
    struct bounded time;
    uint32_t posts, uses;
    uint32_t waiter; /* the first of a list of cursors, or NONE; once free, the next free one */
};

/* How far a location has come in the current slice. */
struct cursor {
    const struct packed_step *next, *end;
    struct bounded *lag;
    uint32_t next_waiter;
    bool blocked, released;
};

/*
 * In scratch, points for all pairs of ranks cannot be reached at random. So the post of a message
 * that nobody awaits yet is put by, in one list for each block of awaiting ranks.
 */
enum { INBOXES = 128 };

struct early_post {
    uint64_t key;
    struct bounded time;
};

typedef ARRAY(struct early_post) inbox;

struct replay {
    struct study *study;
    struct location_steps *locations; /* for this member's locations */
    struct bounded *lags;             /* for all locations */
    struct run_map open;              /* an all-to-all has a point open for each pair of ranks */
    ARRAY(struct sync_point) points;
    uint32_t first_free;
    bool uses_inboxes;
    inbox inboxes[INBOXES];
    ARRAY(struct cursor) cursors;
    ARRAY(uint32_t) ready;
    const uint64_t *means;              /* by pair, in place of the measured computation; or NULL */
    struct bounded end;                 /* on member 0 */
    uint64_t most_work, most_even_work; /* likewise */
};

/* Calls are numbered by location, so sorting a rank's steps by call sorts them by location too. */
struct step_sorter {
    uint32_t *starts;   /* by call */
    struct step *steps; /* NULL while counting */
};

static inline void sort_step(struct step_sorter *sorter, uint32_t call, struct step step)
{
    if (sorter->steps)
        sorter->steps[sorter->starts[call]++] = step;
    else
        sorter->starts[call + 1]++;
}

ALWAYS_INLINE void list_steps(const struct study *study, uint32_t number, bool awaits,
                              struct step_sorter *sorter)
{
    const struct rank *rank = model_rank(study->model, number);
    for (enum step_source source = FROM_MESSAGE; source <= FROM_EPOCH; source++) {
        const struct traffic *traffic = source == FROM_MESSAGE ? &rank->messages : &rank->epochs;
        const struct message_end *end = traffic->ends.items;
        for (uint32_t i = 0, count = traffic->ends.count; i < count; i++, end++) {
            if (awaits ? end->awaits : end->awaited)
                sort_step(sorter, awaits ? end->done : end->post, (struct step){i, source, awaits});
        }
    }
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        struct wait_role role = matches_of(study, number)->roles[i];
        uint32_t call = awaits ? collective->done : collective->post;
        if (call != NONE && (awaits ? role.takes : role.gives))
            sort_step(sorter, call, (struct step){i, FROM_COLLECTIVE, awaits});
    }
    const struct rank_matches *matches = matches_of(study, number);
    for (uint32_t i = 0; i < matches->links.count; i++)
        if (matches->links.items[i].awaits == awaits)
            sort_step(sorter, matches->links.items[i].call, (struct step){i, FROM_LINK, awaits});
}

static struct location_steps *steps_of(const struct replay *replay, uint32_t location)
{
    return &replay->locations[location - replay->study->first_location];
}

/* The rank's first location owns the steps of all. */
static trace_status plan_steps(void *context, uint32_t number, unsigned worker)
{
    (void)worker;
    const struct replay *replay = context;
    const struct rank *rank = model_rank(replay->study->model, number);
    const struct process *process = &replay->study->model->defs.ranks.items[number];
    struct step_sorter sorter = {calloc(rank->calls.count + 1, sizeof(uint32_t)), NULL};
    if (!sorter.starts)
        return trace_no_memory();
    list_steps(replay->study, number, false, &sorter);
    list_steps(replay->study, number, true, &sorter);
    uint64_t steps = 0;
    for (size_t call = 0; call < rank->calls.count; call++)
        sorter.starts[call + 1] = steps += sorter.starts[call + 1];
    if (steps > LIMIT_RECORDS) {
        free(sorter.starts);
        return trace_fail("rank %u waits or is waited for more than %u times, which is the limit; "
                          "take a window with --from and --to",
                          number, LIMIT_RECORDS);
    }
    sorter.steps = calloc(sorter.starts[rank->calls.count] + 1, sizeof *sorter.steps);
    steps_of(replay, process->first_location)->steps = sorter.steps;
    for (uint32_t i = 0; sorter.steps && i < process->locations; i++) {
        const struct timeline *line = &rank->timelines[i];
        uint32_t first = sorter.starts[line->first_call];
        *steps_of(replay, process->first_location + i) = (struct location_steps){
            sorter.steps + first,
            sorter.starts[line->end_call] - first,
            line->first_call,
            model_judged(replay->study->model, replay->study->model->begin, rank->begin),
            rank->begin,
            matches_of(replay->study, number)->possible,
            line->first_call,
            0};
    }
    if (sorter.steps) {
        list_steps(replay->study, number, false, &sorter);
        list_steps(replay->study, number, true, &sorter);
    }
    free(sorter.starts);
    return sorter.steps ? TRACE_OK : trace_no_memory();
}

static inline const struct traffic *step_traffic(const struct rank *rank, struct step step)
{
    return step.source == FROM_MESSAGE ? &rank->messages : &rank->epochs;
}

static inline uint32_t step_call(const struct study *study, uint32_t number,
                                 const struct rank *rank, struct step step)
{
    if (step.source == FROM_LINK)
        return matches_of(study, number)->links.items[step.index].call;
    if (step.source == FROM_COLLECTIVE)
        return step.awaits ? rank->collectives.items[step.index].done
                           : rank->collectives.items[step.index].post;
    const struct message_end *end = &step_traffic(rank, step)->ends.items[step.index];
    return step.awaits ? end->done : end->post;
}

static void step_range(const struct study *study, void *context, uint32_t location, uint32_t *first,
                       uint32_t *end)
{
    (void)study;
    *first = 0;
    *end = steps_of(context, location)->count;
}

static uint64_t step_time(const struct study *study, void *context, uint32_t location,
                          uint32_t index)
{
    uint32_t number = study->model->defs.locations.items[location].rank;
    const struct rank *rank = model_rank(study->model, number);
    struct step step = steps_of(context, location)->steps[index];
    const struct call *call = &rank->calls.items[step_call(study, number, rank, step)];
    return step.awaits ? call->leave : call->enter;
}

/*
 * A visit counts whole if it or its call has detail. Otherwise the edge of a window would cut a
 * step off one rank and not off another, and that would pass for a chain.
 */
static uint64_t scaled_mean(const struct model *model, uint64_t mean, const struct call *call)
{
    uint64_t since = call[-1].leave, until = later(call->leave, since + 1);
    return scale_figure(mean, model_judged(model, since, until),
                        gaps_outside(&model->gaps, since, until));
}

/*
 * The work from the location's last step until a call starts, or until the end, with each whole
 * visit at its mean and without I/O.
 */
static inline float even_work_until(const struct replay *replay, const struct rank *rank,
                                    const struct timeline *line, struct location_steps *own,
                                    uint32_t call)
{
    const struct model *model = replay->study->model;
    uint64_t ticks = 0;
    for (; own->even_call <= call; own->even_call++) {
        const struct call *next = &rank->calls.items[own->even_call];
        bool is_last = own->even_call == line->end_call;
        uint64_t until = is_last ? rank->end : next->enter;
        if (own->even_call == line->first_call)
            ticks += model_judged(model, model->begin, rank->begin) +
                     rank_judged(model, rank, rank->begin, until);
        else if (!is_last && model->is_totalled && replay->means[next->pair])
            ticks += scaled_mean(model, replay->means[next->pair], next);
        else if (!is_last && visit_is_whole(model, rank, next[-1].leave, next))
            ticks += replay->means[next->pair];
        else
            ticks += rank_judged(model, rank, next[-1].leave, until);
    }
    float rounded = (float)(int64_t)ticks;
    own->even_work += (int64_t)rounded;
    return rounded;
}

/* File I/O is work: no network speeds it up. Out of line, since most ranks have none. */
__attribute__((noinline)) static uint64_t io_work(const struct model *model,
                                                  const struct rank *rank, const struct call *call)
{
    return call_is_io(model, rank, call)
               ? rank_judged(model, rank, call->enter + call_waiting(rank, call), call->leave)
               : 0;
}

/* The work before a call starts, or before the end. */
static inline uint64_t work_before(const struct model *model, const struct rank *rank,
                                   struct location_steps *own, uint32_t call, uint64_t time)
{
    for (; own->call < call; own->call++) {
        const struct call *passed = &rank->calls.items[own->call];
        own->work += rank_judged(model, rank, own->now, passed->enter);
        if (rank->io.count)
            own->work += io_work(model, rank, passed);
        own->now = passed->leave;
    }
    return own->work + rank_judged(model, rank, own->now, time);
}

/* In the calls that work_before() is about to pass. */
static inline float hidden_before(const struct model *model, const struct rank *rank,
                                  const struct location_steps *own, uint32_t call)
{
    float hidden = 0;
    for (uint32_t i = own->call; own->possible && i < call; i++) {
        uint64_t ticks = own->possible[i].unreplayed, enter = rank->calls.items[i].enter;
        hidden += ticks ? rank_judged(model, rank, enter, enter + ticks) : 0;
    }
    return hidden;
}

ALWAYS_INLINE void describe_step(const struct study *study, uint32_t number,
                                 const struct rank *rank, struct step step, const struct call *call,
                                 struct packed_step *packed)
{
    uint64_t key;
    uint32_t posts = 1, uses = 2;
    bool doubtful;
    if (step.source == FROM_LINK) {
        const struct pairwise_link *link = &matches_of(study, number)->links.items[step.index];
        key = link->key;
        doubtful = link->doubtful;
        posts = later(link->ranks, 1);
        uses = 2 * posts;
    } else if (step.source == FROM_COLLECTIVE) {
        const struct slot *slot = collective_slot(study, number, step.index, step.awaits, &key);
        posts = !step.awaits || earlier(slot->latest, study->model->to) <= call->leave ? slot->posts
                                                                                       : 0;
        uses = slot->posts + slot->awaits;
        doubtful = matches_of(study, number)->roles[step.index].doubtful;
    } else {
        const struct traffic *traffic = step_traffic(rank, step);
        const struct message_end *end = &traffic->ends.items[step.index];
        key = step.awaits
                  ? (uint64_t)number << 32 | step.index
                  : (uint64_t)traffic->channels.items[end->channel].peer << 32 | end->partner;
        doubtful = end->doubtful;
    }
    *packed = (struct packed_step){.key = key | (uint64_t)step.source << SOURCE_SHIFT,
                                   .posts = posts,
                                   .uses = uses,
                                   .awaits = step.awaits,
                                   .doubtful = doubtful};
}

/*
 * What work_before() and even_work_until() do, where nothing is cut from the time between the calls
 * and none of them is I/O. `before` is the call of the last step, and `call` that of this one.
 */
static inline void pass_plain_calls(const uint64_t *means, const struct call *before,
                                    const struct call *call, uint64_t *work, uint64_t *even)
{
    for (const struct call *next = before + 1; next <= call; next++) {
        *work += next->enter - next[-1].leave;
        *even += means ? means[next->pair] : 0;
    }
}

/* Packs the steps after one that lies in the run, as far as they do too. Returns how many. */
static uint32_t pack_plain_steps(const struct replay *replay, uint32_t number,
                                 struct location_steps *own, const struct step *steps,
                                 uint32_t count, struct packed_step *packed)
{
    const struct study *study = replay->study;
    const struct rank *rank = model_rank(study->model, number);
    const struct call *calls = rank->calls.items, *before = &calls[own->call];
    const uint64_t *means = replay->means, end = rank->end;
    uint64_t work = packed[-1].work, even_work = 0;
    uint32_t done = 0;
    for (; done < count; done++, packed++) {
        struct step step = steps[done];
        const struct call *call = &calls[step_call(study, number, rank, step)];
        if (call->enter > end)
            break;
        describe_step(study, number, rank, step, call, packed);
        uint64_t even = 0;
        pass_plain_calls(means, before, call, &work, &even);
        before = call;
        packed->work = work;
        if (even) {
            packed->even = (float)(int64_t)even;
            even_work += (int64_t)packed->even;
        }
    }
    if (before != &calls[own->call]) {
        own->call = before - calls;
        own->now = before[-1].leave;
        own->work = work - (before->enter - own->now);
        own->even_call = own->call + 1;
        own->even_work += even_work;
    }
    return done;
}

static void pack_steps(void *context, const struct slice_part *part)
{
    const struct replay *replay = context;
    const struct study *study = replay->study;
    const struct timeline *line = model_timeline(study->model, part->location);
    uint32_t number = study->model->defs.locations.items[part->location].rank;
    const struct rank *rank = model_rank(study->model, number);
    struct location_steps *own = steps_of(context, part->location);
    struct packed_step *packed = part->items;
    bool is_plain = !study->model->gaps.count && !rank->io.count && !own->possible;
    for (uint32_t i = part->first; i < part->end; i++, packed++) {
        uint32_t call = step_call(study, number, rank, own->steps[i]);
        describe_step(study, number, rank, own->steps[i], &rank->calls.items[call], packed);
        packed->hidden = hidden_before(study->model, rank, own, call);
        packed->work = work_before(study->model, rank, own, call, rank->calls.items[call].enter);
        if (replay->means && call >= own->even_call)
            packed->even = even_work_until(replay, rank, line, own, call);
        if (is_plain && rank->calls.items[call].enter >= rank->begin) {
            uint32_t more = pack_plain_steps(replay, number, own, &own->steps[i + 1],
                                             part->end - i - 1, packed + 1);
            i += more;
            packed += more;
        }
    }
}

/* Where the index of the key's point is kept. NULL without memory. */
ALWAYS_INLINE uint32_t *find_point(struct replay *replay, uint64_t key)
{
    uint32_t *index = run_map_value(&replay->open, key);
    if (!index || *index != RUN_MAP_ABSENT)
        return index;
    *index = replay->first_free;
    if (*index == NONE) {
        *index = replay->points.count;
        if (array_push(&replay->points, (struct sync_point){.waiter = NONE}) != TRACE_OK)
            return NULL;
    }
    replay->first_free = replay->points.items[*index].waiter;
    replay->points.items[*index] = (struct sync_point){.waiter = NONE};
    return index;
}

static inline void wake_waiters(struct replay *replay, struct sync_point *point)
{
    for (uint32_t at = point->waiter; at != NONE; at = replay->cursors.items[at].next_waiter) {
        replay->cursors.items[at].blocked = false;
        replay->ready.items[replay->ready.count++] = at;
    }
    point->waiter = NONE;
}

static inline void take_step(const struct packed_step *packed, bool waits, uint64_t *time,
                             uint64_t *lag)
{
    if (!packed->awaits)
        *time = later(*time, packed->work + *lag);
    else if (waits)
        *lag = later(*time, packed->work + *lag) - packed->work;
}

ALWAYS_INLINE void take_steps(const struct packed_step *packed, bool waits, struct bounded *time,
                              struct bounded *lag, bool has_bounds, bool is_even)
{
    take_step(packed, waits, &time->ticks, &lag->ticks);
    if (has_bounds) {
        lag->most += (int64_t)packed->hidden;
        take_step(packed, waits, &time->most, &lag->most);
        take_step(packed, waits && !packed->doubtful, &time->least, &lag->least);
    }
    if (is_even) {
        lag->even += (int64_t)packed->even;
        if (!packed->awaits)
            time->even = later(time->even, lag->even);
        else if (waits)
            lag->even = later(time->even, lag->even);
    }
}

/* A message's key has the rank that awaits it. */
static inbox *inbox_of(struct replay *replay, uint64_t key)
{
    return &replay->inboxes[(key >> 32) * INBOXES / replay->study->model->defs.ranks.count];
}

static trace_status put_by(struct replay *replay, const struct cursor *cursor)
{
    struct early_post post = {.key = cursor->next->key};
    take_steps(cursor->next, false, &post.time, cursor->lag, replay->study->model->clock_error.most,
               replay->means);
    inbox *posts = inbox_of(replay, post.key);
    return array_push(posts, post);
}

static trace_status open_inbox(struct replay *replay, inbox *posts)
{
    ARRAY_EACH (post, *posts) {
        const uint32_t *index = find_point(replay, post->key);
        if (!index)
            return TRACE_NO_MEMORY;
        replay->points.items[*index] = (struct sync_point){post->time, 1, 1, NONE};
    }
    posts->count = 0;
    return TRACE_OK;
}

/* Inlined, so that each kind of replay gets a loop without the others' tests. */
ALWAYS_INLINE trace_status advance_with(struct replay *replay, uint32_t who, bool has_bounds,
                                        bool is_even)
{
    struct cursor *cursor = &replay->cursors.items[who];
    for (; cursor->next < cursor->end; cursor->next++) {
        const struct packed_step *packed = cursor->next;
        if (replay->uses_inboxes && packed->key >> SOURCE_SHIFT == FROM_MESSAGE) {
            if (packed->awaits) {
                TRACE_TRY(open_inbox(replay, inbox_of(replay, packed->key)));
            } else if (run_map_get(&replay->open, packed->key) == RUN_MAP_ABSENT) {
                TRACE_TRY(put_by(replay, cursor));
                continue;
            }
        }
        uint32_t *index = find_point(replay, packed->key);
        if (!index)
            return TRACE_NO_MEMORY;
        struct sync_point *point = &replay->points.items[*index];
        if (packed->awaits && point->posts < packed->posts && !cursor->released) {
            cursor->blocked = true;
            cursor->next_waiter = point->waiter;
            point->waiter = who;
            return TRACE_OK;
        }
        take_steps(packed, packed->posts && !cursor->released, &point->time, cursor->lag,
                   has_bounds, is_even);
        if (!packed->awaits && ++point->posts == packed->posts)
            wake_waiters(replay, point);
        cursor->released = false;
        if (++point->uses == packed->uses) {
            point->waiter = replay->first_free;
            replay->first_free = *index;
            run_map_remove(&replay->open, packed->key, index);
        }
    }
    return TRACE_OK;
}

static inline trace_status advance(struct replay *replay, uint32_t who)
{
    if (replay->study->model->clock_error.most)
        return advance_with(replay, who, true, replay->means);
    return replay->means ? advance_with(replay, who, false, true)
                         : advance_with(replay, who, false, false);
}

/* Calls of no length at one instant can wait for each other in a circle. It is cut here. */
static void release_waiters(struct replay *replay, const struct cursor *cursor)
{
    struct sync_point *point = &replay->points.items[run_map_get(&replay->open, cursor->next->key)];
    for (uint32_t at = point->waiter; at != NONE; at = replay->cursors.items[at].next_waiter)
        replay->cursors.items[at].released = true;
    wake_waiters(replay, point);
}

static trace_status replay_slice(void *context, struct slice_part *parts, size_t count)
{
    struct replay *replay = context;
    TRACE_TRY(array_reserve(&replay->cursors, count));
    TRACE_TRY(array_reserve(&replay->ready, count));
    for (uint32_t i = 0; i < count; i++) {
        const struct packed_step *packed = parts[i].items;
        replay->cursors.items[i] = (struct cursor){
            packed, packed + parts[i].left, &replay->lags[parts[i].location], NONE, false, false};
        replay->ready.items[replay->ready.count++] = count - 1 - i;
    }
    for (size_t unfinished = 0;;) {
        while (replay->ready.count)
            TRACE_TRY(advance(replay, replay->ready.items[--replay->ready.count]));
        while (unfinished < count && !replay->cursors.items[unfinished].blocked)
            unfinished++;
        if (unfinished == count)
            return TRACE_OK;
        release_waiters(replay, &replay->cursors.items[unfinished]);
    }
}

struct finish_item {
    uint64_t work, even_work;
    uint32_t location;
    float hidden, even;
};

static trace_status send_finish(struct replay *replay)
{
    const struct model *model = replay->study->model;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        struct finish_item item = {.location = model->defs.ranks.items[number].first_location +
                                               rank->leader};
        item.hidden = hidden_before(model, rank, steps_of(replay, item.location),
                                    rank_leader(rank)->end_call);
        item.work = work_before(model, rank, steps_of(replay, item.location),
                                rank_leader(rank)->end_call, rank->end);
        if (replay->means) {
            struct location_steps *own = steps_of(replay, item.location);
            item.even =
                even_work_until(replay, rank, rank_leader(rank), own, rank_leader(rank)->end_call);
            item.even_work = own->even_work;
        }
        TRACE_TRY(batch_send(replay->study->batch, 0, 0, &item, sizeof item));
    }
    return TRACE_OK;
}

static trace_status take_finish(void *context, const void *data)
{
    struct replay *replay = context;
    const struct finish_item *item = data;
    const struct bounded *lag = &replay->lags[item->location];
    struct bounded *end = &replay->end;
    replay->most_work = later(replay->most_work, item->work);
    replay->most_even_work = later(replay->most_even_work, item->even_work);
    end->even = later(end->even, lag->even + (int64_t)item->even);
    end->ticks = later(end->ticks, item->work + lag->ticks);
    end->least = later(end->least, item->work + lag->least);
    end->most = later(end->most, item->work + lag->most + (int64_t)item->hidden);
    return TRACE_OK;
}

/* The ranks' starts are compared across hosts too. Collective. */
static void store_results(const struct study *study, struct bounded end)
{
    const struct model *model = study->model;
    if (!model->clock_error.most)
        end.least = end.most = end.ticks;
    uint64_t overhang = 0, total = model->clock_error.total,
             starts = clock_error_of_spans(&model->clock_error, 1);
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++)
        overhang += matches_of(study, rank)->overhang;
    team_reduce(study->team, &overhang, 1, TEAM_SUM);
    uint64_t below = earlier(end.ticks - end.least + starts, total),
             above = earlier(end.most - end.ticks + starts, total + overhang);
    study->results->ideal_ticks = end.ticks;
    study->results->least_ideal_ticks = end.ticks - earlier(end.ticks, below);
    study->results->most_ideal_ticks = end.ticks + above;
}

static trace_status replay_run(struct replay *replay)
{
    struct study *study = replay->study;
    replay->locations = study_allocate(study, study->locations, sizeof *replay->locations);
    replay->lags = study_allocate(study, study->model->defs.locations.count, sizeof *replay->lags);
    if (!replay->locations || !replay->lags)
        return TRACE_NO_MEMORY;
    TRACE_TRY(study_each_rank(study, plan_steps, replay));
    replay->uses_inboxes =
        spill_working_set() && transposition_measure(study, false).has_many_peers;
    struct sweep sweep = {replay,       false,     sizeof(struct packed_step),
                          step_range,   step_time, pack_steps,
                          replay_slice, NULL};
    TRACE_TRY(sweep_run(study, &sweep));
    TRACE_TRY(team_agree(study->team, send_finish(replay)));
    return batch_deliver(study->batch, take_finish, replay);
}

/* On member 0 it gives the end, and how much of that the busiest rank does not work. */
static trace_status replay_once(struct study *study, const uint64_t *means, struct bounded *end,
                                uint64_t *waiting)
{
    const struct model *model = study->model;
    struct replay replay = {.study = study, .first_free = NONE, .means = means};
    trace_status status = replay_run(&replay);
    for (uint32_t rank = model->first_rank; replay.locations && rank < model->end_rank; rank++)
        free(steps_of(&replay, model->defs.ranks.items[rank].first_location)->steps);
    free(replay.locations);
    free(replay.lags);
    run_map_free(&replay.open);
    for (inbox *posts = replay.inboxes; posts < replay.inboxes + INBOXES; posts++)
        array_free(posts);
    array_free(&replay.points);
    array_free(&replay.cursors);
    array_free(&replay.ready);
    study->results->variation.chain_ticks = replay.end.even - replay.most_even_work;
    *end = replay.end;
    *waiting = replay.end.ticks - replay.most_work;
    return team_agree(study->team, status);
}

static trace_status replay_with_even_steps(struct study *study, struct bounded *end)
{
    uint64_t *means, waiting;
    trace_status status = variation_measure(study, &means);
    if (status == TRACE_OK)
        status = replay_once(study, means, end, &waiting);
    free(means);
    return status;
}

/* Only waiting that comes near to a finding is worth explaining. Collective. */
static bool is_worth_explaining(const struct study *study, uint64_t ideal, uint64_t waiting)
{
    const struct model *model = study->model;
    uint64_t is_worth = study->results->analysed & ANALYSE_DELAYS && waiting > ideal / 20 &&
                        waiting > model_judged(model, model->begin, model->end) / 50;
    team_reduce(study->team, &is_worth, 1, TEAM_MAX);
    return is_worth;
}

/* The measured waiting of the rank that has least: a guess at what the replay leaves. Collective.
 */
static uint64_t least_waiting(const struct study *study)
{
    const struct model *model = study->model;
    uint64_t least = UINT64_MAX;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        uint64_t ticks = 0;
        for (size_t i = 0; i < rank->waits.count; i++)
            ticks += call_waiting(rank, &rank->calls.items[rank->waits.items[i].call]);
        least = earlier(least, ticks);
    }
    team_reduce(study->team, &least, 1, TEAM_MIN);
    return least;
}

/* Even steps cost little within a replay, and much in one of their own. So the need is guessed. */
static trace_status run(struct study *study)
{
    const struct model *model = study->model;
    struct bounded end;
    uint64_t waiting = least_waiting(study);
    if (is_worth_explaining(study, model_judged(model, model->begin, model->end), waiting)) {
        TRACE_TRY(replay_with_even_steps(study, &end));
    } else {
        TRACE_TRY(replay_once(study, NULL, &end, &waiting));
        if (is_worth_explaining(study, end.ticks, waiting))
            TRACE_TRY(replay_with_even_steps(study, &end));
    }
    store_results(study, end);
    matches_free(study);
    return TRACE_OK;
}

static void release(struct results *results)
{
    array_free(&results->variation.segments);
}

const struct analysis ideal_analysis = {ANALYSE_IDEAL, ANALYSE_WAITS, run, release};
