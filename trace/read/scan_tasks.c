/*
 * In Score-P's traces each task has a stack of regions of its own, and a thread switches between
 * them. Tied tasks nest, so one stack serves. A thread may also go back to an outer task while an
 * inner one has regions open: those are then left, and entered again when it resumes that task.
 */
#include "trace/read/scan.h"

/* Bounds the work for each switch. */
enum { MOST_SUSPENDED = 1024 };

/* A thread's implicit task has the generation 0. Nested teams number their tasks afresh. */
static uint64_t task_key(uint32_t team, uint32_t creator, uint32_t generation)
{
    return generation ? hash_combine(team, (uint64_t)creator << 32 | generation) : 0;
}

static trace_status suspend(struct scan *scan, uint64_t task, uint32_t depth)
{
    struct team_scan *teams = &scan->teams;
    for (size_t i = depth; i < scan->stack.count && teams->frames.count < MOST_SUSPENDED; i++)
        TRACE_TRY(
            array_push(&teams->frames, (struct suspended_frame){task, scan->stack.items[i].id}));
    return scan_leave_down_to(scan, depth);
}

static trace_status resume(struct scan *scan, uint64_t task)
{
    struct team_scan *teams = &scan->teams;
    size_t kept = 0;
    for (size_t i = 0; i < teams->frames.count; i++) {
        struct suspended_frame frame = teams->frames.items[i];
        if (frame.task == task)
            TRACE_TRY(scan_enter(scan, frame.id));
        else
            teams->frames.items[kept++] = frame;
    }
    teams->frames.count = kept;
    return TRACE_OK;
}

/* Whether a task that was set aside has regions on the stack, which it lacks once it has ended. */
static bool is_open(const struct scan *scan)
{
    const struct team_scan *teams = &scan->teams;
    return !teams->tasks.count ||
           teams->tasks.items[teams->tasks.count - 1].depth < scan->stack.count;
}

static trace_status switch_to(struct scan *scan, uint64_t task)
{
    struct team_scan *teams = &scan->teams;
    while (!is_open(scan))
        teams->task = teams->tasks.items[--teams->tasks.count].task;
    /* The way back ends at the parallel region, since an implicit task belongs to that. */
    size_t part = scan->stack.count, back = teams->tasks.count;
    while (part > 0 && scan->stack.count - part < MOST_SUSPENDED &&
           scan->model->defs.regions.items[scan->stack.items[part - 1].region].kind !=
               REGION_PARALLEL)
        part--;
    while (back > 0 && teams->tasks.items[back - 1].depth >= part &&
           teams->tasks.items[back - 1].task != task)
        back--;
    if (back > 0 && teams->tasks.items[back - 1].depth >= part) {
        while (teams->tasks.count >= back) {
            struct suspended_task outer = teams->tasks.items[--teams->tasks.count];
            TRACE_TRY(suspend(scan, teams->task, outer.depth));
            teams->task = outer.task;
        }
        return TRACE_OK;
    }
    if (task == teams->task || task == 0)
        return TRACE_OK;
    TRACE_TRY(array_push(&teams->tasks, (struct suspended_task){teams->task, scan->stack.count}));
    teams->task = task;
    return resume(scan, task);
}

static OTF2_CallbackCode on_switch(EVENT_PARAMETERS, OTF2_CommRef team, uint32_t creator,
                                   uint32_t generation)
{
    scan_clock(context, time);
    return scan_proceed(context, switch_to(context, task_key(team, creator, generation)));
}

void scan_register_tasks(struct event_callbacks *callbacks)
{
    callbacks->ThreadTaskSwitch = on_switch;
}
