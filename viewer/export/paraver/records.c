#include "viewer/export/paraver/records.h"

#include <math.h>

#include "trace/base/order.h"
#include "viewer/export/paraver/line.h"

/* Begins the time until the thread's next call. */
static void write_running(struct prv_buffer *buffer, struct prv_thread *thread, uint64_t now)
{
    bool more = thread->call < thread->line->end_call;
    uint64_t end = more ? thread->rank->calls.items[thread->call].enter : thread->end;
    if (thread->activities) {
        thread->activities->state_time = now;
        thread->activities->state_limit = end;
    } else if (!thread->has_only_metrics) {
        write_state(buffer, thread, now, end, STATE_RUNNING);
    }
}

/* Returns the number of frames. */
static unsigned put_stack(struct prv_buffer *buffer, uint32_t context, unsigned most,
                          uint32_t function_type, uint32_t line_type)
{
    struct paraver *paraver = buffer->paraver;
    unsigned depth = 0;
    for (; context != NONE && depth < most; depth++) {
        const struct context *frame = &paraver->defs->contexts.items[context];
        if (frame->region != NONE) {
            mark_used(&paraver->used_regions[frame->region]);
            put_pair(buffer, function_type + depth, FIRST_CODE_VALUE + frame->region);
        }
        mark_used(&paraver->used_contexts[paraver->line_contexts[context]]);
        put_pair(buffer, line_type + depth, FIRST_CODE_VALUE + paraver->line_contexts[context]);
        context = frame->parent;
    }
    return depth;
}

static void put_collective(struct prv_buffer *buffer, const struct prv_thread *thread,
                           const struct collective *collective)
{
    const struct definitions *defs = buffer->paraver->defs;
    const struct communicator *comm = &defs->comms.items[collective->comm];
    uint32_t rank = defs->locations.items[thread->location].rank;
    bool begins = !call_began_before(&buffer->paraver->trace.model, rank, collective->post);
    put_pair(buffer, TYPE_COLLECTIVE_SENT, begins * collective->sent);
    put_pair(buffer, TYPE_COLLECTIVE_RECEIVED, begins * collective->received);
    put_pair(buffer, TYPE_COLLECTIVE_COMM,
             buffer->paraver->comm_ids[collective->comm] +
                 (defs->groups.items[comm->group].is_self ? thread->task : 0));
    if (collective_root(collective) == rank)
        put_pair(buffer, TYPE_COLLECTIVE_IS_ROOT, 1);
}

static void put_operation(struct prv_buffer *buffer, const struct prv_thread *thread,
                          const struct operation *operation, enum prv_event_type type)
{
    const struct rank *rank = thread->rank;
    if (operation->kind == OPERATION_COLLECTIVE && type == TYPE_COLLECTIVE) {
        put_collective(buffer, thread, &rank->collectives.items[operation->index]);
    } else if (operation->kind == OPERATION_ONE_SIDED) {
        const struct one_sided *access = &rank->one_sided.items[operation->index];
        uint32_t target = buffer->paraver->trace.selection.number[access->target];
        put_pair(buffer, TYPE_ONE_SIDED_SIZE, operation_bytes(rank, *operation));
        if (target != NONE)
            put_pair(buffer, TYPE_ONE_SIDED_TARGET, target);
    } else if (operation->kind == OPERATION_IO &&
               rank->io.items[operation->index].kind != IO_OTHER) {
        put_pair(buffer, TYPE_IO_SIZE, operation_bytes(rank, *operation));
    }
}

/* A message leaves when its call starts, so it is in order by its logical and its physical time. */
static void write_message(struct prv_buffer *buffer, const struct prv_thread *thread, uint32_t end)
{
    struct message message;
    const struct exported_trace *trace = &buffer->paraver->trace;
    if (!export_message(trace, trace->selection.ranks[thread->task], end, &message))
        return;
    begin_record(buffer, '3', thread, message.sent);
    put_time(buffer, message.sent);
    put_address(buffer, &buffer->threads[message.receive_location]);
    put_time(buffer, message.receiving);
    put_time(buffer, message.received);
    put_pair(buffer, message.bytes, message.tag);
    end_record(buffer);
}

static void put_call_details(struct prv_buffer *buffer, const struct prv_thread *thread,
                             const struct call *call)
{
    if (call->folded || call->continued)
        put_pair(buffer, TYPE_CALLS, call_count(thread->rank, thread->call));
    if (call->pattern != PATTERN_NONE) {
        put_pair(buffer, TYPE_WAITING,
                 export_duration(&buffer->paraver->trace, call->enter,
                                 call_waiting(thread->rank, call)));
        put_pair(buffer, TYPE_PATTERN, call->pattern);
    }
    if (call->unfinished)
        put_pair(buffer, TYPE_UNFINISHED, 1);
}

static const struct site *site_of(const struct prv_buffer *buffer, const struct call *call)
{
    return &buffer->paraver->trace.model.sites
                .items[call_site(&buffer->paraver->trace.model, call)];
}

static void enter_call(struct prv_buffer *buffer, struct prv_thread *thread)
{
    struct paraver *paraver = buffer->paraver;
    const struct call *call = &thread->rank->calls.items[thread->call];
    const struct site *site = site_of(buffer, call);
    const struct call_number *number = &paraver->calls[site->region];
    const struct operation *operations = thread->operations->items;
    uint32_t first = thread->operation;
    while (thread->operation < thread->operations->count &&
           operations[thread->operation].call == thread->call)
        thread->operation++;
    thread->in_call = true;
    if (call_is_totalled(&paraver->trace.model, call)) {
        stretches_enter(buffer, thread, call);
        return;
    }
    write_state(buffer, thread, call->enter, call->leave, number->state);
    if (!number->type)
        return;
    mark_used(&paraver->used_regions[site->region]);
    begin_record(buffer, '2', thread, call->enter);
    put_pair(buffer, number->type, number->value);
    for (uint32_t i = first; i < thread->operation; i++)
        put_operation(buffer, thread, &operations[i], number->type);
    put_call_details(buffer, thread, call);
    uint32_t via = site->via == NONE ? NONE : paraver->defs->contexts.items[site->via].region;
    if (via != NONE) {
        mark_used(&paraver->used_regions[via]);
        put_pair(buffer, TYPE_VIA, FIRST_CODE_VALUE + via);
    }
    unsigned frames =
        put_stack(buffer, site->own, paraver->most_callers, TYPE_CALLER, TYPE_CALLER_LINE);
    buffer->caller_frames = later(buffer->caller_frames, frames);
    end_record(buffer);
    for (uint32_t i = first; i < thread->operation && operations[i].kind == OPERATION_MESSAGE; i++)
        write_message(buffer, thread, operations[i].index);
}

static void leave_call(struct prv_buffer *buffer, struct prv_thread *thread)
{
    const struct call *call = &thread->rank->calls.items[thread->call++];
    enum prv_event_type type = buffer->paraver->calls[site_of(buffer, call)->region].type;
    thread->in_call = false;
    if (call_is_totalled(&buffer->paraver->trace.model, call))
        stretches_leave(buffer, thread);
    write_running(buffer, thread, call->leave);
    if (type)
        write_event(buffer, thread, call->leave, type, 0);
}

/* Like Extrae, gives a running total as its growth since the last reading. Values are unscaled. */
static trace_status write_reading(struct prv_buffer *buffer, struct prv_thread *thread)
{
    const struct reading *reading = &thread->line->readings.items[thread->reading++];
    const struct metric *metric = &buffer->paraver->defs->metrics.items[reading->metric];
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
    begin_record(buffer, '2', thread, reading->time);
    put_number(buffer, ':', buffer->paraver->metric_types[reading->metric]);
    if (negative)
        put_char(buffer, ':');
    put_number(buffer, negative ? '-' : ':', negative ? -value : value);
    end_record(buffer);
    return TRACE_OK;
}

static trace_status enter_region(struct prv_buffer *buffer, struct prv_thread *thread)
{
    const struct visit *visit = &thread->line->visits.items[thread->visit++];
    mark_used(&buffer->paraver->used_regions[visit->region]);
    activities_write_visit(buffer, thread, visit, true);
    return array_push(&thread->open, visit);
}

static void write_sample(struct prv_buffer *buffer, struct prv_thread *thread)
{
    const struct sample *sample = &thread->line->samples.items[thread->sample++];
    begin_record(buffer, '2', thread, sample->time);
    unsigned frames =
        put_stack(buffer, sample->context, MOST_FRAMES, TYPE_SAMPLED_FUNCTION, TYPE_SAMPLED_LINE);
    buffer->sample_frames = later(buffer->sample_frames, frames);
    end_record(buffer);
}

static trace_status write_step(struct prv_buffer *buffer, struct prv_thread *thread, uint64_t now)
{
    switch (thread->step) {
    case BEGIN:
        thread->begun = true;
        write_running(buffer, thread, now);
        write_event(buffer, thread, now, TYPE_APPLICATION, 1);
        return TRACE_OK;
    case READING:
        return write_reading(buffer, thread);
    case LEAVE_CALL:
        leave_call(buffer, thread);
        return TRACE_OK;
    case LEAVE_REGION:
        activities_write_visit(buffer, thread, thread->open.items[--thread->open.count], false);
        return TRACE_OK;
    case LEAVE_ACTIVITY:
        activities_leave(buffer, thread);
        return TRACE_OK;
    case ENTER_ACTIVITY:
        activities_enter(buffer, thread);
        return TRACE_OK;
    case NEXT_STATE:
        activities_write_state(buffer, thread);
        return TRACE_OK;
    case NEXT_TOTALLED_STATE:
        stretches_write_state(buffer, thread);
        return TRACE_OK;
    case ENTER_REGION:
        return enter_region(buffer, thread);
    case ENTER_CALL:
        enter_call(buffer, thread);
        return TRACE_OK;
    case SAMPLE:
        write_sample(buffer, thread);
        return TRACE_OK;
    default:
        thread->has_step = false;
        write_event(buffer, thread, now, TYPE_APPLICATION, 0);
        return TRACE_OK;
    }
}

/* Chooses the thread's next step, and returns its time. */
static uint64_t choose_step(struct prv_thread *thread)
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
    if (thread->open.count > (visit ? visit->depth : 0))
        times[LEAVE_REGION] = thread->open.items[thread->open.count - 1]->leave;
    else if (visit)
        times[ENTER_REGION] = visit->enter;
    if (thread->sample < line->samples.count)
        times[SAMPLE] = line->samples.items[thread->sample].time;
    if (thread->stretch.now < thread->stretch.end)
        times[NEXT_TOTALLED_STATE] = thread->stretch.now;
    if (thread->activities)
        activities_find_steps(thread, times);
    for (int step = STEPS; step-- > 0;) {
        if (times[step] <= soonest && (times[step] != UINT64_MAX || step == END)) {
            soonest = times[step];
            thread->step = step;
        }
    }
    return soonest;
}

void records_take_step(struct prv_buffer *buffer, struct prv_thread *thread)
{
    trace_status status = write_step(buffer, thread, thread->due);
    if (status != TRACE_OK)
        buffer->status = status;
    thread->due = later(thread->due, choose_step(thread));
}

void records_start_task(struct prv_buffer *buffer, uint32_t task, operation_array *operations)
{
    const struct exported_trace *trace = &buffer->paraver->trace;
    const struct model *model = &trace->model;
    uint32_t rank = trace->selection.ranks[task], operation = 0;
    const struct process *process = &model->defs.ranks.items[rank];
    if (rank_list_operations(model_rank(model, rank), operations) != TRACE_OK)
        buffer->status = TRACE_NO_MEMORY;
    for (uint32_t i = 0, location = process->first_location; i < process->locations;
         i++, location++) {
        struct prv_thread *thread = &buffer->threads[location];
        const struct timeline *line = model_timeline(model, location);
        while (operation < operations->count &&
               operations->items[operation].call < line->first_call)
            operation++;
        *thread = (struct prv_thread){.rank = model_rank(model, rank),
                                      line,
                                      operations,
                                      location,
                                      task,
                                      .call = line->first_call,
                                      .operation = operation};
        thread->address_size = snprintf(thread->address, sizeof thread->address, ":%u:1:%u:%u",
                                        buffer->paraver->cpus[location], task + 1, i + 1);
        thread->has_step = export_thread_span(trace, location, &thread->begin, &thread->end);
        if (!thread->has_step)
            continue;
        thread->has_only_metrics = location_has_only_metrics(model, location);
        if (activities_start(model, thread) != TRACE_OK)
            buffer->status = TRACE_NO_MEMORY;
        write_state(buffer, thread, trace->zero, thread->begin, STATE_NOT_CREATED);
        thread->due = choose_step(thread);
    }
}
