#include "viewer/export/paraver/records.h"

#include <math.h>

#include "trace/base/order.h"
#include "viewer/export/pen.h"

/* Returns where to put up to 64 bytes, or NULL without memory. */
static inline char *room(struct sheet *sheet)
{
    if (array_reserve(&sheet->text, sheet->text.count + 64) == TRACE_OK)
        return (char *)sheet->text.items + sheet->text.count;
    sheet->status = TRACE_NO_MEMORY;
    return NULL;
}

static inline void put_char(struct sheet *sheet, char character)
{
    char *at = room(sheet);
    if (!at)
        return;
    *at = character;
    sheet->text.count++;
}

static void put_number(struct sheet *sheet, char before, uint64_t number)
{
    char *at = room(sheet);
    if (!at)
        return;
    *at = before;
    sheet->text.count += pen_digits(at + 1, number) - at;
}

static void put_address(struct sheet *sheet, const struct thread *thread)
{
    char *at = room(sheet);
    if (!at)
        return;
    memcpy(at, thread->address, sizeof thread->address);
    sheet->text.count += thread->address_size;
}

static void put_time(struct sheet *sheet, uint64_t time)
{
    put_number(sheet, ':', excerpt_nanoseconds(&sheet->paraver->excerpt, time));
}

static void begin_record(struct sheet *sheet, char kind, const struct thread *thread, uint64_t time)
{
    put_char(sheet, kind);
    put_address(sheet, thread);
    put_time(sheet, time);
}

static void put_pair(struct sheet *sheet, uint64_t type, uint64_t value)
{
    put_number(sheet, ':', type);
    put_number(sheet, ':', value);
}

static void end_record(struct sheet *sheet)
{
    put_char(sheet, '\n');
}

/* Workers share the marks, so one that is set is left alone. */
static void mark_used(atomic_bool *mark)
{
    if (!atomic_load_explicit(mark, memory_order_relaxed))
        atomic_store_explicit(mark, true, memory_order_relaxed);
}

static void write_event(struct sheet *sheet, const struct thread *thread, uint64_t time,
                        uint32_t type, uint64_t value)
{
    begin_record(sheet, '2', thread, time);
    put_pair(sheet, type, value);
    end_record(sheet);
}

static void write_state(struct sheet *sheet, const struct thread *thread, uint64_t begin,
                        uint64_t end, enum state state)
{
    if (begin >= end)
        return;
    begin_record(sheet, '1', thread, begin);
    put_pair(sheet, excerpt_nanoseconds(&sheet->paraver->excerpt, end), state);
    end_record(sheet);
}

static void write_running(struct sheet *sheet, const struct thread *thread, uint64_t now)
{
    bool more = thread->call < thread->line->end_call;
    write_state(sheet, thread, now,
                more ? thread->rank->calls.items[thread->call].enter : thread->end, STATE_RUNNING);
}

/* Returns the number of frames. */
static unsigned put_stack(struct sheet *sheet, uint32_t context, uint32_t function_type,
                          uint32_t line_type)
{
    struct paraver *paraver = sheet->paraver;
    unsigned depth = 0;
    for (; context != NONE && depth < MOST_FRAMES; depth++) {
        const struct context *frame = &paraver->defs->contexts.items[context];
        if (frame->region != NONE) {
            mark_used(&paraver->used_regions[frame->region]);
            put_pair(sheet, function_type + depth, FIRST_CODE_VALUE + frame->region);
        }
        mark_used(&paraver->used_contexts[context]);
        put_pair(sheet, line_type + depth, FIRST_CODE_VALUE + context);
        context = frame->parent;
    }
    return depth;
}

static void put_collective(struct sheet *sheet, const struct thread *thread,
                           const struct collective *collective)
{
    const struct definitions *defs = sheet->paraver->defs;
    const struct communicator *comm = &defs->comms.items[collective->comm];
    put_pair(sheet, TYPE_COLLECTIVE_SENT, collective->sent);
    put_pair(sheet, TYPE_COLLECTIVE_RECEIVED, collective->received);
    put_pair(sheet, TYPE_COLLECTIVE_COMM,
             sheet->paraver->comm_ids[collective->comm] +
                 (defs->groups.items[comm->group].is_self ? thread->task : 0));
    if (!collective->neighbourhood &&
        collective->root == defs->locations.items[thread->location].rank)
        put_pair(sheet, TYPE_COLLECTIVE_IS_ROOT, 1);
}

static void put_operation(struct sheet *sheet, const struct thread *thread,
                          const struct operation *operation, enum event_type type)
{
    const struct rank *rank = thread->rank;
    if (operation->kind == OPERATION_COLLECTIVE && type == TYPE_COLLECTIVE) {
        put_collective(sheet, thread, &rank->collectives.items[operation->index]);
    } else if (operation->kind == OPERATION_ONE_SIDED) {
        const struct one_sided *access = &rank->one_sided.items[operation->index];
        uint32_t target = sheet->paraver->excerpt.selection.number[access->target];
        put_pair(sheet, TYPE_ONE_SIDED_SIZE, access->sent + access->received);
        if (target != NONE)
            put_pair(sheet, TYPE_ONE_SIDED_TARGET, target);
    } else if (operation->kind == OPERATION_IO &&
               rank->io.items[operation->index].kind != IO_OTHER) {
        put_pair(sheet, TYPE_IO_SIZE, rank->io.items[operation->index].bytes);
    }
}

/* A message leaves when its call starts, so it is in order by its logical and its physical time. */
static void write_message(struct sheet *sheet, const struct thread *thread, uint32_t end)
{
    struct message message;
    if (!excerpt_message(&sheet->paraver->excerpt,
                         sheet->paraver->excerpt.selection.ranks[thread->task], end, &message))
        return;
    const struct thread *peer = &sheet->threads[message.receive_location];
    uint32_t partner = thread->rank->messages.ends.items[end].partner;
    begin_record(sheet, '3', thread, message.sent);
    put_time(sheet, message.sent);
    put_address(sheet, peer);
    put_time(sheet, peer->rank->calls.items[peer->rank->messages.ends.items[partner].done].enter);
    put_time(sheet, message.received);
    put_pair(sheet, message.bytes, message.tag);
    end_record(sheet);
}

static void put_findings(struct sheet *sheet, const struct thread *thread, const struct call *call)
{
    if (call->folded || call->continued)
        put_pair(sheet, TYPE_CALLS, call_count(thread->rank, thread->call));
    if (call->wait != NONE) {
        put_pair(sheet, TYPE_WAITING,
                 excerpt_nanoseconds(&sheet->paraver->excerpt,
                                     call->enter + call_waiting(thread->rank, call)) -
                     excerpt_nanoseconds(&sheet->paraver->excerpt, call->enter));
        put_pair(sheet, TYPE_PATTERN, call->pattern);
    }
    if (call->unfinished)
        put_pair(sheet, TYPE_UNFINISHED, 1);
}

static const struct site *site_of(const struct sheet *sheet, const struct call *call)
{
    return &sheet->paraver->excerpt.model.sites
                .items[call_site(&sheet->paraver->excerpt.model, call)];
}

static void enter_call(struct sheet *sheet, struct thread *thread)
{
    struct paraver *paraver = sheet->paraver;
    const struct call *call = &thread->rank->calls.items[thread->call];
    const struct site *site = site_of(sheet, call);
    const struct call_number *number = &paraver->calls[site->region];
    const struct operation *operations = thread->operations->items;
    uint32_t first = thread->operation;
    while (thread->operation < thread->operations->count &&
           operations[thread->operation].call == thread->call)
        thread->operation++;
    thread->in_call = true;
    write_state(sheet, thread, call->enter, call->leave, number->state);
    if (!number->type)
        return;
    mark_used(&paraver->used_regions[site->region]);
    begin_record(sheet, '2', thread, call->enter);
    put_pair(sheet, number->type, number->value);
    for (uint32_t i = first; i < thread->operation; i++)
        put_operation(sheet, thread, &operations[i], number->type);
    put_findings(sheet, thread, call);
    unsigned frames = put_stack(sheet, site->context, TYPE_CALLER, TYPE_CALLER_LINE);
    sheet->caller_frames = later(sheet->caller_frames, frames);
    end_record(sheet);
    for (uint32_t i = first; i < thread->operation && operations[i].kind == OPERATION_MESSAGE; i++)
        write_message(sheet, thread, operations[i].index);
}

static void leave_call(struct sheet *sheet, struct thread *thread)
{
    const struct call *call = &thread->rank->calls.items[thread->call++];
    enum event_type type = sheet->paraver->calls[site_of(sheet, call)->region].type;
    thread->in_call = false;
    write_running(sheet, thread, call->leave);
    if (type)
        write_event(sheet, thread, call->leave, type, 0);
}

/* Like Extrae, gives a running total as its growth since the last reading. Values are unscaled. */
static trace_status write_reading(struct sheet *sheet, struct thread *thread)
{
    const struct reading *reading = &thread->line->readings.items[thread->reading++];
    const struct metric *metric = &sheet->paraver->defs->metrics.items[reading->metric];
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
    begin_record(sheet, '2', thread, reading->time);
    put_number(sheet, ':', sheet->paraver->metric_types[reading->metric]);
    if (negative)
        put_char(sheet, ':');
    put_number(sheet, negative ? '-' : ':', negative ? -value : value);
    end_record(sheet);
    return TRACE_OK;
}

static trace_status enter_region(struct sheet *sheet, struct thread *thread)
{
    const struct visit *visit = &thread->line->visits.items[thread->visit++];
    mark_used(&sheet->paraver->used_regions[visit->region]);
    write_event(sheet, thread, visit->enter, TYPE_USER_FUNCTION, FIRST_CODE_VALUE + visit->region);
    return array_push(&thread->leaves, visit->leave);
}

static void write_sample(struct sheet *sheet, struct thread *thread)
{
    const struct sample *sample = &thread->line->samples.items[thread->sample++];
    begin_record(sheet, '2', thread, sample->time);
    unsigned frames = put_stack(sheet, sample->context, TYPE_SAMPLED_FUNCTION, TYPE_SAMPLED_LINE);
    sheet->sample_frames = later(sheet->sample_frames, frames);
    end_record(sheet);
}

static trace_status write_step(struct sheet *sheet, struct thread *thread, uint64_t now)
{
    switch (thread->step) {
    case BEGIN:
        thread->begun = true;
        write_running(sheet, thread, now);
        write_event(sheet, thread, now, TYPE_APPLICATION, 1);
        return TRACE_OK;
    case READING:
        return write_reading(sheet, thread);
    case LEAVE_CALL:
        leave_call(sheet, thread);
        return TRACE_OK;
    case LEAVE_REGION:
        thread->leaves.count--;
        write_event(sheet, thread, now, TYPE_USER_FUNCTION, 0);
        return TRACE_OK;
    case ENTER_REGION:
        return enter_region(sheet, thread);
    case ENTER_CALL:
        enter_call(sheet, thread);
        return TRACE_OK;
    case SAMPLE:
        write_sample(sheet, thread);
        return TRACE_OK;
    default:
        thread->has_step = false;
        write_event(sheet, thread, now, TYPE_APPLICATION, 0);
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

void records_take_step(struct sheet *sheet, struct thread *thread)
{
    trace_status status = write_step(sheet, thread, thread->due);
    if (status != TRACE_OK)
        sheet->status = status;
    thread->due = later(thread->due, plan_step(thread));
}

void records_start_task(struct sheet *sheet, uint32_t task, operation_array *operations)
{
    const struct excerpt *excerpt = &sheet->paraver->excerpt;
    const struct model *model = &excerpt->model;
    uint32_t rank = excerpt->selection.ranks[task], operation = 0;
    const struct process *process = &model->defs.ranks.items[rank];
    if (rank_list_operations(model_rank(model, rank), operations) != TRACE_OK)
        sheet->status = TRACE_NO_MEMORY;
    for (uint32_t i = 0, location = process->first_location; i < process->locations;
         i++, location++) {
        struct thread *thread = &sheet->threads[location];
        const struct timeline *line = model_timeline(model, location);
        while (operation < operations->count &&
               operations->items[operation].call < line->first_call)
            operation++;
        *thread = (struct thread){.rank = model_rank(model, rank),
                                  line,
                                  operations,
                                  location,
                                  task,
                                  .call = line->first_call,
                                  .operation = operation};
        thread->address_size = snprintf(thread->address, sizeof thread->address, ":%u:1:%u:%u",
                                        sheet->paraver->cpus[location], task + 1, i + 1);
        thread->has_step = excerpt_span(excerpt, location, &thread->begin, &thread->end);
        if (!thread->has_step)
            continue;
        write_state(sheet, thread, excerpt->zero, thread->begin, STATE_NOT_CREATED);
        thread->due = plan_step(thread);
    }
}
