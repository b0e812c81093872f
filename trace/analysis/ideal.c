/*
 * Replays the run on a network that takes no time. A location's ideal time is the work that it has
 * done, plus a lag that grows whenever it must wait for a partner. Only dependencies that held in
 * the measured run are kept, so the replay can follow the measured order, slice by slice.
 */
#include "trace/analysis/meetings.h"
#include "trace/analysis/relay.h"

/* A step names a point at which a location posts something, or awaits it: a source and an index. */
enum source { FROM_MESSAGE, FROM_EPOCH, FROM_COLLECTIVE, FROM_LINK };
enum { INDEX_BITS = 29, SOURCE_SHIFT = 62 };

struct step {
    uint32_t index : INDEX_BITS;
    uint32_t source : 2;
    uint32_t awaits : 1;
};

/* A step as member 0 gets it. */
struct move {
    uint64_t work, key;
    uint32_t posts;     /* that the key will get; 0 if this awaits without having to wait */
    uint32_t uses : 31; /* posts and awaits together */
    uint32_t awaits : 1;
};

struct course {
    _Alignas(64) struct step *steps;
    uint32_t count;
    uint32_t call; /* `work` is what precedes its start */
    uint64_t work, now;
};

struct rendezvous {
    uint64_t time;
    uint32_t posts, uses;
    uint32_t waiter; /* the first of a list of runs, or NONE; once free, the next free one */
};

struct runner {
    const struct move *next, *end;
    uint64_t *lag;
    uint32_t next_waiter;
    bool blocked, released;
};

struct replay {
    struct study *study;
    struct course *courses; /* for this member's locations */
    uint64_t *lags;         /* for all locations */
    struct map open;
    ARRAY(struct rendezvous) rendezvous;
    uint32_t first_free;
    ARRAY(struct runner) runners;
    ARRAY(uint32_t) ready;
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

static void list_steps(const struct study *study, uint32_t number, bool awaits,
                       struct step_sorter *sorter)
{
    const struct rank *rank = model_rank(study->model, number);
    for (enum source source = FROM_MESSAGE; source <= FROM_EPOCH; source++) {
        const struct traffic *traffic = source == FROM_MESSAGE ? &rank->messages : &rank->epochs;
        for (uint32_t i = 0; i < traffic->ends.count; i++) {
            const struct message_end *end = &traffic->ends.items[i];
            if (awaits ? end->awaits : end->awaited)
                sort_step(sorter, awaits ? end->done : end->post, (struct step){i, source, awaits});
        }
    }
    for (uint32_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        struct wait_role role = collective_wait_role(study->model, number, collective);
        uint32_t call = awaits ? collective->done : collective->post;
        if (call != NONE && (awaits ? role.takes : role.gives))
            sort_step(sorter, call, (struct step){i, FROM_COLLECTIVE, awaits});
    }
    const struct rank_meetings *meetings = meetings_of(study, number);
    for (uint32_t i = 0; i < meetings->links.count; i++)
        if (meetings->links.items[i].awaits == awaits)
            sort_step(sorter, meetings->links.items[i].call, (struct step){i, FROM_LINK, awaits});
}

static struct course *course_of(const struct replay *replay, uint32_t location)
{
    return &replay->courses[location - replay->study->first_location];
}

/* The rank's first course owns the steps of all. */
static trace_status plan_courses(void *context, uint32_t number, unsigned worker)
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
    for (size_t call = 0; call < rank->calls.count; call++)
        sorter.starts[call + 1] += sorter.starts[call];
    sorter.steps = calloc(sorter.starts[rank->calls.count] + 1, sizeof *sorter.steps);
    course_of(replay, process->first_location)->steps = sorter.steps;
    for (uint32_t i = 0; sorter.steps && i < process->locations; i++) {
        const struct timeline *line = &rank->timelines[i];
        uint32_t first = sorter.starts[line->first_call];
        *course_of(replay, process->first_location + i) = (struct course){
            sorter.steps + first, sorter.starts[line->end_call] - first, line->first_call,
            rank->begin - replay->study->model->begin, rank->begin};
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

static inline uint32_t step_call(const struct study *study, uint32_t number, struct step step)
{
    const struct rank *rank = model_rank(study->model, number);
    if (step.source == FROM_LINK)
        return meetings_of(study, number)->links.items[step.index].call;
    if (step.source == FROM_COLLECTIVE)
        return step.awaits ? rank->collectives.items[step.index].done
                           : rank->collectives.items[step.index].post;
    const struct message_end *end = &step_traffic(rank, step)->ends.items[step.index];
    return step.awaits ? end->done : end->post;
}

static void course_range(const struct study *study, void *context, uint32_t location,
                         uint32_t *first, uint32_t *end)
{
    (void)study;
    *first = 0;
    *end = course_of(context, location)->count;
}

static uint64_t step_time(const struct study *study, void *context, uint32_t location,
                          uint32_t index)
{
    uint32_t rank = study->model->defs.locations.items[location].rank;
    struct step step = course_of(context, location)->steps[index];
    const struct call *call =
        &model_rank(study->model, rank)->calls.items[step_call(study, rank, step)];
    return step.awaits ? call->leave : call->enter;
}

/* The work before a call starts, or before the end. File I/O is work: no network speeds it up. */
static inline uint64_t work_before(const struct model *model, const struct rank *rank,
                                   struct course *course, uint32_t call, uint64_t time)
{
    for (; course->call < call; course->call++) {
        const struct call *passed = &rank->calls.items[course->call];
        bool is_io = rank->io.count && call_region(model, passed)->group == GROUP_FILE;
        course->work +=
            overlap(course->now, is_io ? passed->leave : passed->enter, rank->begin, rank->end);
        course->now = passed->leave;
    }
    return course->work + overlap(course->now, time, rank->begin, rank->end);
}

static inline void describe_move(const struct study *study, uint32_t number, struct step step,
                                 const struct call *call, struct move *move)
{
    uint64_t key;
    uint32_t posts = 1, uses = 2;
    if (step.source == FROM_LINK) {
        key = meetings_of(study, number)->links.items[step.index].key;
    } else if (step.source == FROM_COLLECTIVE) {
        const struct slot *slot = collective_slot(study, number, step.index, step.awaits, &key);
        posts = !step.awaits || slot->latest <= call->leave ? slot->posts : 0;
        uses = slot->posts + slot->awaits;
    } else {
        const struct traffic *traffic = step_traffic(model_rank(study->model, number), step);
        const struct message_end *end = &traffic->ends.items[step.index];
        key = step.awaits
                  ? (uint64_t)traffic->channels.items[end->channel].peer << 32 | end->partner
                  : (uint64_t)number << 32 | step.index;
    }
    move->key = key | (uint64_t)step.source << SOURCE_SHIFT;
    move->posts = posts;
    move->uses = uses;
    move->awaits = step.awaits;
}

static void pack_moves(void *context, const struct run *run)
{
    const struct study *study = ((struct replay *)context)->study;
    uint32_t number = study->model->defs.locations.items[run->location].rank;
    const struct rank *rank = model_rank(study->model, number);
    struct course *course = course_of(context, run->location);
    struct move *move = run->items;
    for (uint32_t i = run->first; i < run->end; i++, move++) {
        uint32_t call = step_call(study, number, course->steps[i]);
        describe_move(study, number, course->steps[i], &rank->calls.items[call], move);
        move->work = work_before(study->model, rank, course, call, rank->calls.items[call].enter);
    }
}

static inline trace_status find_rendezvous(struct replay *replay, uint64_t key, uint32_t *index)
{
    uint64_t found = map_get(&replay->open, key);
    if (found != MAP_ABSENT) {
        *index = found;
        return TRACE_OK;
    }
    *index = replay->first_free;
    if (*index == NONE) {
        *index = replay->rendezvous.count;
        TRACE_TRY(array_push(&replay->rendezvous, (struct rendezvous){.waiter = NONE}));
    }
    replay->first_free = replay->rendezvous.items[*index].waiter;
    replay->rendezvous.items[*index] = (struct rendezvous){.waiter = NONE};
    return map_put(&replay->open, key, *index);
}

static inline void wake_waiters(struct replay *replay, struct rendezvous *rendezvous)
{
    for (uint32_t at = rendezvous->waiter; at != NONE; at = replay->runners.items[at].next_waiter) {
        replay->runners.items[at].blocked = false;
        replay->ready.items[replay->ready.count++] = at;
    }
    rendezvous->waiter = NONE;
}

static trace_status advance(struct replay *replay, uint32_t who)
{
    struct runner *runner = &replay->runners.items[who];
    for (; runner->next < runner->end; runner->next++) {
        const struct move *move = runner->next;
        uint32_t index;
        TRACE_TRY(find_rendezvous(replay, move->key, &index));
        struct rendezvous *rendezvous = &replay->rendezvous.items[index];
        if (!move->awaits) {
            rendezvous->time = later(rendezvous->time, move->work + *runner->lag);
            if (++rendezvous->posts == move->posts)
                wake_waiters(replay, rendezvous);
        } else if (rendezvous->posts < move->posts && !runner->released) {
            runner->blocked = true;
            runner->next_waiter = rendezvous->waiter;
            rendezvous->waiter = who;
            return TRACE_OK;
        } else if (move->posts && !runner->released) {
            *runner->lag = later(rendezvous->time, move->work + *runner->lag) - move->work;
        }
        runner->released = false;
        if (++rendezvous->uses == move->uses) {
            map_take(&replay->open, move->key);
            rendezvous->waiter = replay->first_free;
            replay->first_free = index;
        }
    }
    return TRACE_OK;
}

/* Calls of no length at one instant can wait for each other in a circle. It is cut here. */
static void release_waiters(struct replay *replay, const struct runner *runner)
{
    struct rendezvous *rendezvous =
        &replay->rendezvous.items[map_get(&replay->open, runner->next->key)];
    for (uint32_t at = rendezvous->waiter; at != NONE; at = replay->runners.items[at].next_waiter)
        replay->runners.items[at].released = true;
    wake_waiters(replay, rendezvous);
}

static trace_status replay_slice(void *context, struct run *runs, size_t count)
{
    struct replay *replay = context;
    TRACE_TRY(array_reserve(&replay->runners, count));
    TRACE_TRY(array_reserve(&replay->ready, count));
    for (uint32_t i = 0; i < count; i++) {
        const struct move *moves = runs[i].items;
        replay->runners.items[i] = (struct runner){
            moves, moves + runs[i].left, &replay->lags[runs[i].location], NONE, false, false};
        replay->ready.items[replay->ready.count++] = count - 1 - i;
    }
    for (size_t unfinished = 0;;) {
        while (replay->ready.count)
            TRACE_TRY(advance(replay, replay->ready.items[--replay->ready.count]));
        while (unfinished < count && !replay->runners.items[unfinished].blocked)
            unfinished++;
        if (unfinished == count)
            return TRACE_OK;
        release_waiters(replay, &replay->runners.items[unfinished]);
    }
}

struct finish_letter {
    uint64_t work;
    uint32_t location;
};

static trace_status send_finish(struct replay *replay)
{
    const struct model *model = replay->study->model;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        struct finish_letter letter = {0, model->defs.ranks.items[number].first_location +
                                              rank->leader};
        letter.work = work_before(model, rank, course_of(replay, letter.location),
                                  rank_leader(rank)->end_call, rank->end);
        TRACE_TRY(batch_send(replay->study->batch, 0, 0, &letter, sizeof letter));
    }
    return TRACE_OK;
}

static trace_status take_finish(void *context, const void *data)
{
    const struct replay *replay = context;
    const struct finish_letter *letter = data;
    uint64_t *ticks = &replay->study->results->ideal_ticks;
    *ticks = later(*ticks, letter->work + replay->lags[letter->location]);
    return TRACE_OK;
}

static trace_status replay_run(struct replay *replay)
{
    struct study *study = replay->study;
    replay->courses = study_allocate(study, study->locations, sizeof *replay->courses);
    replay->lags = study_allocate(study, study->model->defs.locations.count, sizeof *replay->lags);
    if (!replay->courses || !replay->lags)
        return TRACE_NO_MEMORY;
    TRACE_TRY(study_each_rank(study, plan_courses, replay));
    struct relay relay = {replay,    false,      sizeof(struct move), course_range,
                          step_time, pack_moves, replay_slice,        NULL};
    TRACE_TRY(relay_run(study, &relay));
    TRACE_TRY(team_agree(study->team, send_finish(replay)));
    return batch_deliver(study->batch, take_finish, replay);
}

static trace_status run(struct study *study)
{
    const struct model *model = study->model;
    struct replay replay = {.study = study, .first_free = NONE};
    trace_status status = replay_run(&replay);
    for (uint32_t rank = model->first_rank; replay.courses && rank < model->end_rank; rank++)
        free(course_of(&replay, model->defs.ranks.items[rank].first_location)->steps);
    free(replay.courses);
    free(replay.lags);
    map_free(&replay.open);
    array_free(&replay.rendezvous);
    array_free(&replay.runners);
    array_free(&replay.ready);
    meetings_free(study);
    return status;
}

const struct analysis ideal_analysis = {ANALYSE_IDEAL, ANALYSE_WAITS, run, NULL};
