#include <string.h>

#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { MOST_HELD_LOCKS = 256 };

static struct open_team_record *innermost(const struct event_pass *pass)
{
    size_t count = pass->threads.open.count;
    return count ? &pass->threads.open.items[count - 1] : NULL;
}

void pass_note_member(struct event_pass *pass, uint32_t location, uint32_t index, uint64_t begin,
                      uint64_t end)
{
    struct team_life *life = &pass->cut->lives[location];
    if (pass->writer)
        return;
    if (!life->is_member || begin < life->first) {
        life->first = begin;
        life->index = index;
    }
    life->is_member = true;
    life->last = later(life->last, end);
}

void pass_note_fork(struct event_pass *pass, uint32_t size)
{
    struct team_life *life = &pass->cut->lives[pass->location];
    const struct open_team_record *open = pass->threads.open.items;
    uint32_t helpers = later(size, 1) - 1;
    if (pass->writer)
        return;
    for (size_t i = 1; i < pass->threads.open.count; i++)
        if (open[i - 1].is_fork && !open[i].is_fork)
            helpers += later(global_defs_team_size(&pass->cut->globals, open[i].value), 1) - 1;
    life->most_helpers = later(life->most_helpers, helpers);
}

static void write_begin(struct event_pass *pass, const struct open_team_record *record)
{
    uint32_t team = renumbered(&pass->cut->layout.comms, record->value);
    if (record->is_fork)
        PASS_WRITE(pass, ThreadFork, record->model, record->value);
    else if (team != NONE)
        PASS_WRITE(pass, ThreadTeamBegin, team);
}

static void write_end(struct event_pass *pass, const struct open_team_record *record)
{
    uint32_t team = renumbered(&pass->cut->layout.comms, record->value);
    if (record->is_fork)
        PASS_WRITE(pass, ThreadJoin, record->model);
    else if (team != NONE)
        PASS_WRITE(pass, ThreadTeamEnd, team);
}

void pass_begin_teams(struct event_pass *pass, size_t depth, size_t *next)
{
    const struct pass_threads *threads = &pass->threads;
    while (*next < threads->open.count &&
           earlier(threads->open.items[*next].depth, pass->stack.count) <= depth)
        write_begin(pass, &threads->open.items[(*next)++]);
}

void pass_end_teams(struct event_pass *pass, size_t depth)
{
    for (; innermost(pass) && innermost(pass)->depth >= depth; pass->threads.open.count--)
        write_end(pass, innermost(pass));
}

/* A fork keeps the start of its own part, even from beyond the window, as others may have begun. */
void pass_survey_enter(struct event_pass *pass, uint64_t position)
{
    const struct open_team_record *record = innermost(pass);
    if (!record || record->is_fork || record->depth != pass->stack.count)
        return;
    if (pass->threads.open.count > 1 && record[-1].is_fork && record[-1].depth == record->depth)
        record--;
    if (record->time < pass->cut->model.to && pass->now >= pass->cut->model.to)
        pass->plan->last = position;
    else if (record->time >= pass->cut->model.to && !record->is_fork &&
             !pass->plan->late_part.position)
        pass->plan->late_part = (struct late_team_record){record->value, record->time, position};
}

trace_status survey_late_members(struct cut *cut, uint32_t rank)
{
    const struct process *process = &cut->model.defs.ranks.items[rank];
    struct location_plan *plans = &cut->plans[process->first_location];
    struct map joins = {0};
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < process->locations; i++)
        for (size_t at = 0; at < plans[i].late_joins.count && status == TRACE_OK; at++)
            status = map_put(&joins, plans[i].late_joins.items[at].team,
                             earlier(plans[i].late_joins.items[at].time, MAP_ABSENT - 1));
    for (uint32_t i = 0; i < process->locations; i++)
        if (plans[i].late_part.time < map_count(&joins, plans[i].late_part.team))
            plans[i].last = later(plans[i].last, plans[i].late_part.position);
    map_free(&joins);
    return status;
}

static OTF2_CallbackCode begin(struct event_pass *pass, uint64_t time, uint64_t position,
                               const OTF2_AttributeList *attributes, struct open_team_record record)
{
    if (pass_accept(pass, RECORD))
        write_begin(pass, &record);
    record.depth = pass->stack.count;
    record.time = pass->now;
    if (!record.is_fork) {
        uint32_t index = global_defs_team_index(&pass->cut->globals, record.value, pass->location);
        bool forks = pass->threads.open.count && innermost(pass)->is_fork;
        if (index != NONE)
            pass_note_member(pass, pass->location, index, forks ? innermost(pass)->time : pass->now,
                             pass->now);
        if (forks || index == 0)
            pass_note_fork(pass, global_defs_team_size(&pass->cut->globals, record.value));
    } else if (!pass->writer && !pass->threads.open.count) {
        pass->cut->lives[pass->location].is_primary = true;
    }
    if (pass->threads.open.count == (size_t)2 * LIMIT_NESTING)
        pass->status = trace_fail("teams on rank %u nest more than %d deep, which is the limit",
                                  pass->rank, LIMIT_NESTING);
    if (pass->status == TRACE_OK)
        pass->status = array_push(&pass->threads.open, record);
    return pass_callback_code(pass);
}

static OTF2_CallbackCode end(struct event_pass *pass, uint64_t time, uint64_t position,
                             const OTF2_AttributeList *attributes, struct open_team_record record)
{
    struct pass_threads *threads = &pass->threads;
    struct team_life *life = &pass->cut->lives[pass->location];
    if (pass_accept(pass, RECORD))
        write_end(pass, &record);
    if (innermost(pass) && innermost(pass)->is_fork == record.is_fork)
        record = threads->open.items[--threads->open.count];
    else
        record.time = pass->now;
    if (pass->writer)
        return pass_callback_code(pass);
    life->last = later(life->last, pass->now);
    if (!record.is_fork)
        threads->last_team = record.value;
    else if (record.time < pass->cut->model.to && pass->now >= pass->cut->model.to)
        pass->status =
            array_push(&pass->plan->late_joins,
                       (struct late_team_record){threads->last_team, pass->now, position});
    /* A join keeps the end of its thread's own part, even from before the window. */
    if (threads->last_leave.position && threads->last_leave.time < pass->cut->model.from &&
        pass->now >= pass->cut->model.from)
        pass->plan->first = earlier(pass->plan->first, threads->last_leave.position);
    return pass_callback_code(pass);
}

static OTF2_CallbackCode on_ThreadFork(RECORD_PARAMETERS, OTF2_Paradigm model, uint32_t threads)
{
    return begin(context, RECORD,
                 (struct open_team_record){.is_fork = true, .model = model, .value = threads});
}

static OTF2_CallbackCode on_ThreadJoin(RECORD_PARAMETERS, OTF2_Paradigm model)
{
    return end(context, RECORD, (struct open_team_record){.is_fork = true, .model = model});
}

static OTF2_CallbackCode on_ThreadTeamBegin(RECORD_PARAMETERS, OTF2_CommRef team)
{
    return begin(context, RECORD, (struct open_team_record){.value = team});
}

static OTF2_CallbackCode on_ThreadTeamEnd(RECORD_PARAMETERS, OTF2_CommRef team)
{
    return end(context, RECORD, (struct open_team_record){.value = team});
}

void pass_acquire_locks(struct event_pass *pass)
{
    for (size_t i = 0; i < pass->threads.locks.count; i++) {
        const struct acquired_lock *lock = &pass->threads.locks.items[i];
        PASS_WRITE(pass, ThreadAcquireLock, lock->model, lock->id, lock->order);
    }
}

void pass_release_locks(struct event_pass *pass)
{
    while (pass->threads.locks.count) {
        const struct acquired_lock *lock = &pass->threads.locks.items[--pass->threads.locks.count];
        PASS_WRITE(pass, ThreadReleaseLock, lock->model, lock->id, lock->order);
    }
}

static OTF2_CallbackCode on_ThreadAcquireLock(RECORD_PARAMETERS, OTF2_Paradigm model, uint32_t id,
                                              uint32_t order)
{
    struct event_pass *pass = context;
    if (pass_accept(pass, RECORD))
        PASS_WRITE(pass, ThreadAcquireLock, model, id, order);
    if (pass->status == TRACE_OK && pass->threads.locks.count < MOST_HELD_LOCKS)
        pass->status = array_push(&pass->threads.locks, (struct acquired_lock){model, id, order});
    return pass_callback_code(pass);
}

static OTF2_CallbackCode on_ThreadReleaseLock(RECORD_PARAMETERS, OTF2_Paradigm model, uint32_t id,
                                              uint32_t order)
{
    struct event_pass *pass = context;
    if (pass_accept(pass, RECORD))
        PASS_WRITE(pass, ThreadReleaseLock, model, id, order);
    struct acquired_lock *locks = pass->threads.locks.items;
    size_t count = pass->threads.locks.count, after = count;
    while (after && (locks[after - 1].id != id || locks[after - 1].model != model))
        after--;
    if (after) {
        memmove(locks + after - 1, locks + after, (count - after) * sizeof *locks);
        pass->threads.locks.count--;
    }
    return pass_callback_code(pass);
}

void pass_register_threads(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(ThreadFork);
    ON_RECORD(ThreadJoin);
    ON_RECORD(ThreadTeamBegin);
    ON_RECORD(ThreadTeamEnd);
    ON_RECORD(ThreadAcquireLock);
    ON_RECORD(ThreadReleaseLock);
}
