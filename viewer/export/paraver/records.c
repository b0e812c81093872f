/* The body of the .prv: each thread's records in order of time, merged through a heap. */
#include <math.h>

#include "trace/read/order.h"
#include "viewer/cli/cli.h"
#include "viewer/export/paraver/paraver.h"
#include "viewer/export/pen.h"

enum { STEPS_PER_PROGRESS = 1 << 14 };

/* What a thread can do next. Of those that are due at one time, the first listed goes first. */
enum step {
    BEGIN,
    READING,
    LEAVE_CALL,
    LEAVE_REGION,
    ENTER_REGION,
    ENTER_CALL,
    SAMPLE,
    END,
    STEPS
};

struct thread {
    const struct rank *rank;
    const struct timeline *line;
    const deed_array *deeds;
    uint32_t location, task;
    char address[40]; /* ":cpu:1:task:thread" */
    uint64_t begin, end;
    uint32_t call, deed, visit, sample, reading;
    bool begun, in_call, ended;
    enum step step;
    ARRAY(uint64_t) leaves; /* of the open regions */
    struct map totals;      /* the last reading of each running total, by metric */
};

struct due {
    uint64_t time;
    uint32_t location;
};

struct body {
    struct paraver *paraver;
    const struct excerpt *excerpt;
    FILE *stream;
    struct thread *threads; /* by location */
    deed_array *deeds;      /* by task */
    ARRAY(struct due) heap;
};

static void put_time(const struct body *body, uint64_t time)
{
    pen_number(body->stream, ":", excerpt_nanoseconds(body->excerpt, time));
}

static void begin_record(const struct body *body, char kind, const struct thread *thread,
                         uint64_t time)
{
    putc_unlocked(kind, body->stream);
    pen_text(body->stream, thread->address);
    put_time(body, time);
}

static void put_pair(const struct body *body, uint64_t type, uint64_t value)
{
    pen_number(body->stream, ":", type);
    pen_number(body->stream, ":", value);
}

static void end_record(const struct body *body)
{
    putc_unlocked('\n', body->stream);
}

static void write_event(const struct body *body, const struct thread *thread, uint64_t time,
                        uint32_t type, uint64_t value)
{
    begin_record(body, '2', thread, time);
    put_pair(body, type, value);
    end_record(body);
}

static void write_state(const struct body *body, const struct thread *thread, uint64_t begin,
                        uint64_t end, enum state state)
{
    if (begin >= end)
        return;
    begin_record(body, '1', thread, begin);
    put_pair(body, excerpt_nanoseconds(body->excerpt, end), state);
    end_record(body);
}

static void write_running(const struct body *body, const struct thread *thread, uint64_t now)
{
    bool more = thread->call < thread->line->end_call;
    write_state(body, thread, now,
                more ? thread->rank->calls.items[thread->call].enter : thread->end, STATE_RUNNING);
}

/* Returns the number of frames. */
static unsigned put_stack(const struct body *body, uint32_t context, uint32_t function_type,
                          uint32_t line_type)
{
    struct paraver *paraver = body->paraver;
    unsigned depth = 0;
    for (; context != NONE && depth < MOST_FRAMES; depth++) {
        const struct context *frame = &paraver->defs->contexts.items[context];
        if (frame->region != NONE) {
            paraver->used_regions[frame->region] = true;
            put_pair(body, function_type + depth, FIRST_CODE_VALUE + frame->region);
        }
        paraver->used_contexts[context] = true;
        put_pair(body, line_type + depth, FIRST_CODE_VALUE + context);
        context = frame->parent;
    }
    return depth;
}

static void put_collective(const struct body *body, const struct thread *thread,
                           const struct collective *collective)
{
    const struct definitions *defs = body->paraver->defs;
    const struct communicator *comm = &defs->comms.items[collective->comm];
    put_pair(body, TYPE_COLLECTIVE_SENT, collective->sent);
    put_pair(body, TYPE_COLLECTIVE_RECEIVED, collective->received);
    put_pair(body, TYPE_COLLECTIVE_COMM,
             body->paraver->comm_ids[collective->comm] +
                 (defs->groups.items[comm->group].is_self ? thread->task : 0));
    if (!collective->neighbourhood &&
        collective->root == defs->locations.items[thread->location].rank)
        put_pair(body, TYPE_COLLECTIVE_IS_ROOT, 1);
}

static void put_deed(const struct body *body, const struct thread *thread, const struct deed *deed,
                     enum event_type type)
{
    const struct rank *rank = thread->rank;
    if (deed->kind == DEED_COLLECTIVE && type == TYPE_COLLECTIVE) {
        put_collective(body, thread, &rank->collectives.items[deed->index]);
    } else if (deed->kind == DEED_ACCESS) {
        const struct one_sided *access = &rank->one_sided.items[deed->index];
        uint32_t target = body->excerpt->selection.number[access->target];
        put_pair(body, TYPE_ONE_SIDED_SIZE, access->sent + access->received);
        if (target != NONE)
            put_pair(body, TYPE_ONE_SIDED_TARGET, target);
    } else if (deed->kind == DEED_IO && rank->io.items[deed->index].kind != IO_OTHER) {
        put_pair(body, TYPE_IO_SIZE, rank->io.items[deed->index].bytes);
    }
}

/* A message leaves when its call starts, so it is in order by its logical and its physical time. */
static void write_message(const struct body *body, const struct thread *thread, uint32_t end)
{
    struct message message;
    if (!excerpt_message(body->excerpt, body->excerpt->selection.ranks[thread->task], end,
                         &message))
        return;
    const struct thread *peer = &body->threads[message.receive_location];
    uint32_t partner = thread->rank->messages.ends.items[end].partner;
    begin_record(body, '3', thread, message.sent);
    put_time(body, message.sent);
    pen_text(body->stream, peer->address);
    put_time(body, peer->rank->calls.items[peer->rank->messages.ends.items[partner].done].enter);
    put_time(body, message.received);
    put_pair(body, message.bytes, message.tag);
    end_record(body);
}

static void put_findings(const struct body *body, const struct thread *thread,
                         const struct call *call)
{
    if (call->folded || call->continued)
        put_pair(body, TYPE_CALLS, call_count(thread->rank, thread->call));
    if (call->wait != NONE) {
        put_pair(
            body, TYPE_WAITING,
            excerpt_nanoseconds(body->excerpt, call->enter + call_waiting(thread->rank, call)) -
                excerpt_nanoseconds(body->excerpt, call->enter));
        put_pair(body, TYPE_PATTERN, call->pattern);
    }
    if (call->unfinished)
        put_pair(body, TYPE_UNFINISHED, 1);
}

static const struct site *site_of(const struct body *body, const struct call *call)
{
    return &body->excerpt->model.sites.items[call_site(&body->excerpt->model, call)];
}

static void enter_call(const struct body *body, struct thread *thread)
{
    struct paraver *paraver = body->paraver;
    const struct call *call = &thread->rank->calls.items[thread->call];
    const struct site *site = site_of(body, call);
    const struct call_number *number = &paraver->calls[site->region];
    const struct deed *deeds = thread->deeds->items;
    uint32_t first = thread->deed;
    while (thread->deed < thread->deeds->count && deeds[thread->deed].call == thread->call)
        thread->deed++;
    thread->in_call = true;
    write_state(body, thread, call->enter, call->leave, number->state);
    if (!number->type)
        return;
    paraver->used_regions[site->region] = true;
    begin_record(body, '2', thread, call->enter);
    put_pair(body, number->type, number->value);
    for (uint32_t i = first; i < thread->deed; i++)
        put_deed(body, thread, &deeds[i], number->type);
    put_findings(body, thread, call);
    unsigned frames = put_stack(body, site->context, TYPE_CALLER, TYPE_CALLER_LINE);
    paraver->caller_frames = later(paraver->caller_frames, frames);
    end_record(body);
    for (uint32_t i = first; i < thread->deed && deeds[i].kind == DEED_MESSAGE; i++)
        write_message(body, thread, deeds[i].index);
}

static void leave_call(const struct body *body, struct thread *thread)
{
    const struct call *call = &thread->rank->calls.items[thread->call++];
    enum event_type type = body->paraver->calls[site_of(body, call)->region].type;
    thread->in_call = false;
    write_running(body, thread, call->leave);
    if (type)
        write_event(body, thread, call->leave, type, 0);
}

/* Like Extrae, gives a running total as its growth since the last reading. Values are unscaled. */
static trace_status write_reading(const struct body *body, struct thread *thread)
{
    const struct reading *reading = &thread->line->readings.items[thread->reading++];
    const struct metric *metric = &body->paraver->defs->metrics.items[reading->metric];
    if (metric->type == METRIC_REAL && !(fabs(reading->real_value) < 0x1p62))
        return TRACE_OK;
    uint64_t value = metric->type == METRIC_REAL ? (uint64_t)llround(reading->real_value)
                                                 : reading->unsigned_value;
    if (metric->accumulated) {
        uint64_t last = map_get(&thread->totals, reading->metric);
        if (value != MAP_ABSENT)
            TRACE_TRY(map_put(&thread->totals, reading->metric, value));
        value = last == MAP_ABSENT ? 0 : value - last;
    }
    bool negative = (int64_t)value < 0;
    begin_record(body, '2', thread, reading->time);
    pen_number(body->stream, ":", body->paraver->metric_types[reading->metric]);
    pen_number(body->stream, negative ? ":-" : ":", negative ? -value : value);
    end_record(body);
    return TRACE_OK;
}

static trace_status enter_region(const struct body *body, struct thread *thread)
{
    const struct visit *visit = &thread->line->visits.items[thread->visit++];
    body->paraver->used_regions[visit->region] = true;
    write_event(body, thread, visit->enter, TYPE_USER_FUNCTION, FIRST_CODE_VALUE + visit->region);
    return array_push(&thread->leaves, visit->leave);
}

static void write_sample(const struct body *body, struct thread *thread)
{
    const struct sample *sample = &thread->line->samples.items[thread->sample++];
    begin_record(body, '2', thread, sample->time);
    unsigned frames = put_stack(body, sample->context, TYPE_SAMPLED_FUNCTION, TYPE_SAMPLED_LINE);
    body->paraver->sample_frames = later(body->paraver->sample_frames, frames);
    end_record(body);
}

static trace_status take_step(const struct body *body, struct thread *thread, uint64_t now)
{
    switch (thread->step) {
    case BEGIN:
        thread->begun = true;
        write_running(body, thread, now);
        write_event(body, thread, now, TYPE_APPLICATION, 1);
        return TRACE_OK;
    case READING:
        return write_reading(body, thread);
    case LEAVE_CALL:
        leave_call(body, thread);
        return TRACE_OK;
    case LEAVE_REGION:
        thread->leaves.count--;
        write_event(body, thread, now, TYPE_USER_FUNCTION, 0);
        return TRACE_OK;
    case ENTER_REGION:
        return enter_region(body, thread);
    case ENTER_CALL:
        enter_call(body, thread);
        return TRACE_OK;
    case SAMPLE:
        write_sample(body, thread);
        return TRACE_OK;
    default:
        thread->ended = true;
        write_event(body, thread, now, TYPE_APPLICATION, 0);
        return TRACE_OK;
    }
}

/* Chooses the thread's next step, and returns its time. */
static uint64_t plan_step(struct thread *thread)
{
    const struct timeline *line = thread->line;
    uint64_t times[STEPS], soonest = UINT64_MAX;
    memset(times, 0xff, sizeof times);
    times[thread->begun ? END : BEGIN] = thread->begun ? thread->end : thread->begin;
    if (thread->reading < line->readings.count)
        times[READING] = line->readings.items[thread->reading].time;
    if (thread->in_call)
        times[LEAVE_CALL] = thread->rank->calls.items[thread->call].leave;
    else if (thread->call < line->end_call)
        times[ENTER_CALL] = thread->rank->calls.items[thread->call].enter;
    const struct visit *visit =
        thread->visit < line->visits.count ? &line->visits.items[thread->visit] : NULL;
    if (thread->leaves.count > (visit ? visit->depth : 0))
        times[LEAVE_REGION] = thread->leaves.items[thread->leaves.count - 1];
    else if (visit)
        times[ENTER_REGION] = visit->enter;
    if (thread->sample < line->samples.count)
        times[SAMPLE] = line->samples.items[thread->sample].time;
    for (int step = STEPS; step-- > 0;) {
        if (times[step] <= soonest && (times[step] != UINT64_MAX || step == END)) {
            soonest = times[step];
            thread->step = step;
        }
    }
    return soonest;
}

static bool is_sooner(struct due a, struct due b)
{
    return a.time != b.time ? a.time < b.time : a.location < b.location;
}

static void sift_down(struct body *body, size_t at)
{
    struct due *heap = body->heap.items, moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < body->heap.count; at = child) {
        child += child + 1 < body->heap.count && is_sooner(heap[child + 1], heap[child]);
        if (!is_sooner(heap[child], moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static trace_status add_task(struct body *body, uint32_t task)
{
    const struct model *model = &body->excerpt->model;
    uint32_t rank = body->excerpt->selection.ranks[task], deed = 0;
    const struct process *process = &model->defs.ranks.items[rank];
    deed_array *deeds = &body->deeds[task];
    TRACE_TRY(excerpt_deeds(model_rank(model, rank), deeds));
    for (uint32_t i = 0, location = process->first_location; i < process->locations;
         i++, location++) {
        struct thread *thread = &body->threads[location];
        const struct timeline *line = model_timeline(model, location);
        while (deed < deeds->count && deeds->items[deed].call < line->first_call)
            deed++;
        *thread = (struct thread){model_rank(model, rank),  line,        deeds, location, task,
                                  .call = line->first_call, .deed = deed};
        snprintf(thread->address, sizeof thread->address, ":%u:1:%u:%u",
                 body->paraver->cpus[location], task + 1, i + 1);
        if (!excerpt_span(body->excerpt, location, &thread->begin, &thread->end))
            continue;
        write_state(body, thread, body->excerpt->zero, thread->begin, STATE_NOT_CREATED);
        TRACE_TRY(array_push(&body->heap, (struct due){plan_step(thread), location}));
    }
    return TRACE_OK;
}

static trace_status merge_threads(struct body *body)
{
    const struct excerpt *excerpt = body->excerpt;
    uint64_t length = earlier(excerpt->model.last_event, excerpt->model.to) - excerpt->zero;
    for (uint32_t task = 0; task < excerpt->selection.count; task++)
        TRACE_TRY(add_task(body, task));
    for (size_t i = body->heap.count / 2; i-- > 0;)
        sift_down(body, i);
    for (uint64_t steps = 0; body->heap.count && !ferror_unlocked(body->stream); steps++) {
        struct due *first = body->heap.items;
        struct thread *thread = &body->threads[first->location];
        if (steps % STEPS_PER_PROGRESS == 0)
            cli_progress("writing", first->time - excerpt->zero, length);
        TRACE_TRY(take_step(body, thread, first->time));
        if (thread->ended)
            *first = body->heap.items[--body->heap.count];
        else
            first->time = plan_step(thread);
        sift_down(body, 0);
    }
    return TRACE_OK;
}

trace_status paraver_write_records(struct paraver *paraver, FILE *stream)
{
    size_t locations = paraver->defs->locations.count, tasks = paraver->excerpt.selection.count;
    struct body body = {paraver, &paraver->excerpt, stream,
                        .threads = calloc(locations + 1, sizeof *body.threads),
                        .deeds = calloc(tasks + 1, sizeof *body.deeds)};
    trace_status status = body.threads && body.deeds ? merge_threads(&body) : trace_no_memory();
    for (size_t i = 0; body.threads && i < locations; i++) {
        array_free(&body.threads[i].leaves);
        map_free(&body.threads[i].totals);
    }
    for (size_t i = 0; body.deeds && i < tasks; i++)
        array_free(&body.deeds[i]);
    free(body.threads);
    free(body.deeds);
    array_free(&body.heap);
    return status;
}
