/*
 * The states and events of OpenMP's threads and of devices, as Extrae writes them. Paraver's views
 * stack these events, so each value other than 0 is followed by one 0 of its type.
 */
#include "viewer/export/paraver/line.h"

trace_status activities_start(const struct model *model, struct prv_thread *thread)
{
    if (!location_has_activities(model, thread->location))
        return TRACE_OK;
    TRACE_TRY(allocate_items(thread->activities, 1));
    struct activity_cursor cursor = activity_cursor(model, thread->location);
    *thread->activities = (struct prv_activities){cursor, cursor, .current.end = thread->begin};
    return TRACE_OK;
}

void activities_find_steps(const struct prv_thread *thread, uint64_t times[STEPS])
{
    const struct prv_activities *own = thread->activities;
    if (own->state_time < own->state_limit)
        times[NEXT_STATE] = own->state_time;
    if (own->is_open)
        times[LEAVE_ACTIVITY] = own->current.end;
    else if (own->current.end < thread->end && thread->line->spans.count)
        times[ENTER_ACTIVITY] = own->current.end;
}

static enum prv_state state_of(const struct paraver *paraver, const struct activity *activity,
                               enum thread_state state)
{
    switch (activity->kind) {
    case ACTIVITY_UNRECORDED:
        return STATE_TRACING_OFF;
    case ACTIVITY_STRETCH:
        return STATE_TOTALLED;
    case ACTIVITY_COPY:
        return STATE_TRANSFER;
    case ACTIVITY_DEVICE_WAIT:
        return paraver->calls[activity->region].state;
    default:
        return state == THREAD_WORKING   ? STATE_RUNNING
               : state == THREAD_WAITING ? STATE_SYNCHRONIZATION
               : activity->fork != NONE  ? STATE_FORK_JOIN
                                         : STATE_IDLE;
    }
}

/* Totalled time becomes one state after another, so that tables of states are right. */
void activities_write_state(struct prv_buffer *buffer, struct prv_thread *thread)
{
    struct prv_activities *own = thread->activities;
    if (own->unwritten.end <= own->state_time)
        own->unwritten = activity_at(&own->of_states, own->state_time, own->state_limit);
    if (own->unwritten.file_ticks) {
        own->state_time += own->unwritten.file_ticks;
        write_state(buffer, thread, own->state_time - own->unwritten.file_ticks, own->state_time,
                    STATE_IO);
        own->unwritten.ticks[THREAD_WORKING] -= own->unwritten.file_ticks;
        own->unwritten.file_ticks = 0;
        return;
    }
    enum thread_state state = THREAD_WORKING;
    while (state < THREAD_IDLE && !own->unwritten.ticks[state])
        state++;
    uint64_t begin = own->state_time;
    own->state_time += own->unwritten.ticks[state];
    own->unwritten.ticks[state] = 0;
    write_state(buffer, thread, begin, own->state_time,
                state_of(buffer->paraver, &own->unwritten, state));
}

static void put_wait(struct prv_buffer *buffer, const struct activity *wait, bool enters)
{
    struct paraver *paraver = buffer->paraver;
    uint32_t frame = construct_frame(&paraver->trace.model, wait->context);
    put_pair(buffer, numbering_of_wait(&paraver->defs->regions.items[wait->region]),
             enters * (wait->kind == ACTIVITY_LOCK_WAIT ? VALUE_LOCK : VALUE_BEGIN));
    put_pair(buffer, TYPE_THREAD_WAIT, enters * (FIRST_CODE_VALUE + wait->region));
    if (frame == NONE)
        return;
    mark_used(&paraver->used_contexts[paraver->line_contexts[frame]]);
    put_pair(buffer, TYPE_THREAD_WAIT_LINE,
             enters * (FIRST_CODE_VALUE + paraver->line_contexts[frame]));
}

static bool has_events(const struct paraver *paraver, const struct activity *activity)
{
    if (activity->region != NONE && activity_is_work(activity->kind))
        return paraver->defs->regions.items[activity->region].kind == REGION_TASK;
    return activity->kind == ACTIVITY_TOTALLED ||
           (activity->region != NONE && activity->kind <= ACTIVITY_LOCK_WAIT);
}

static void write_events(struct prv_buffer *buffer, struct prv_thread *thread, bool enters)
{
    const struct activity *activity = &thread->activities->current;
    begin_record(buffer, '2', thread, enters ? activity->begin : activity->end);
    if (activity->kind == ACTIVITY_TOTALLED) {
        put_pair(buffer, TYPE_TOTALLED, enters * VALUE_BEGIN);
    } else if (activity_is_work(activity->kind)) {
        put_pair(buffer, TYPE_TASK_FUNCTION, enters * (FIRST_CODE_VALUE + activity->region));
        put_pair(buffer, TYPE_TASK_LINE, enters * (FIRST_CODE_VALUE + activity->region));
    } else {
        put_wait(buffer, activity, enters);
    }
    end_record(buffer);
    if (activity->kind != ACTIVITY_TOTALLED)
        mark_used(&buffer->paraver->used_regions[activity->region]);
    thread->activities->is_open = enters;
}

void activities_enter(struct prv_buffer *buffer, struct prv_thread *thread)
{
    struct prv_activities *own = thread->activities;
    own->current = activity_at(&own->of_events, own->current.end, thread->end);
    if (has_events(buffer->paraver, &own->current))
        write_events(buffer, thread, true);
}

void activities_leave(struct prv_buffer *buffer, struct prv_thread *thread)
{
    write_events(buffer, thread, false);
}

/* Whether a visit to a parallel region is that of the thread which forked it. */
static bool forks(const struct prv_thread *thread, const struct visit *visit)
{
    const span_array *spans = &thread->line->spans;
    uint32_t span = spans_find(spans, visit->enter, spans->count / 2);
    for (uint32_t i = span < spans->count ? spans->items[span].fork : NONE; i != NONE;) {
        const struct fork *fork = &thread->rank->forks.items[i];
        if (fork->region == visit->region || fork->location != thread->location)
            return fork->location == thread->location;
        i = fork->parent;
    }
    return thread->line->role != THREAD_WORKER;
}

void activities_write_visit(struct prv_buffer *buffer, const struct prv_thread *thread,
                            const struct visit *visit, bool enters)
{
    const struct paraver *paraver = buffer->paraver;
    const struct device_detail *detail = visit_detail(thread->line, visit);
    uint64_t value = enters * (FIRST_CODE_VALUE + visit->region);
    begin_record(buffer, '2', thread, enters ? visit->enter : thread->due);
    switch (paraver->defs->regions.items[visit->region].kind) {
    case REGION_PARALLEL:
        if (forks(thread, visit))
            put_pair(buffer, TYPE_PARALLEL, enters * VALUE_PARALLEL_REGION);
        put_pair(buffer, TYPE_PARALLEL_FUNCTION, value);
        put_pair(buffer, TYPE_PARALLEL_LINE, value);
        break;
    case REGION_KERNEL:
        put_pair(buffer, TYPE_KERNEL, value);
        break;
    case REGION_DEVICE_WAIT:
    case REGION_DEVICE_CALL:
        put_pair(buffer, TYPE_DEVICE_CALL, enters * paraver->calls[visit->region].value);
        break;
    case REGION_COPY:
        put_pair(buffer, TYPE_DEVICE_COPY, enters * VALUE_MEMCPY);
        if (enters && detail)
            put_pair(buffer, TYPE_DEVICE_BYTES, detail->bytes);
        put_pair(buffer, TYPE_USER_FUNCTION, value);
        break;
    default:
        put_pair(buffer, TYPE_USER_FUNCTION, value);
    }
    end_record(buffer);
}
