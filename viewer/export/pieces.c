#include "viewer/export/pieces.h"

typedef ARRAY(uint64_t) leave_stack;

static uint32_t task_at(struct activity_cursor *cursor, uint64_t now)
{
    if (!cursor->line->spans.count)
        return NONE;
    struct activity activity = activity_at(cursor, now, now + 1);
    bool in_task = activity_is_work(activity.kind) && activity.region != NONE &&
                   cursor->model->defs.regions.items[activity.region].kind == REGION_TASK;
    return in_task ? activity.region : NONE;
}

static trace_status walk(const struct exported_trace *trace, uint32_t location,
                         struct piece_visitor visitor, leave_stack *open)
{
    struct activity_cursor cursor = activity_cursor(&trace->model, location);
    const struct timeline *line = cursor.line;
    const struct call *calls = cursor.rank->calls.items;
    bool has_activities = location_has_activities(&trace->model, location);
    uint64_t now, end;
    if (!export_thread_span(trace, location, &now, &end))
        return TRACE_OK;
    TRACE_TRY(array_push(open, end));
    for (uint32_t call = line->first_call, visit = 0; now < end;) {
        while (open->items[open->count - 1] <= now)
            open->count--;
        uint64_t next = open->items[open->count - 1];
        if (visit < line->visits.count && line->visits.items[visit].enter <= now) {
            const struct visit *entered = &line->visits.items[visit++];
            if (visitor.enter)
                TRACE_TRY(visitor.enter(visitor.context, entered, open->count - 1,
                                        task_at(&cursor, now)));
            TRACE_TRY(array_push(open, entered->leave));
            continue;
        }
        if (visit < line->visits.count)
            next = earlier(next, line->visits.items[visit].enter);
        while (call < line->end_call && calls[call].leave <= now)
            call++;
        bool in_call = call < line->end_call && calls[call].enter <= now;
        if (call < line->end_call)
            next = earlier(next, in_call ? calls[call].leave : calls[call].enter);
        struct piece piece = {location, open->count - 1, in_call ? &calls[call] : NULL,
                              has_activities && !in_call ? activity_at(&cursor, now, next)
                                                         : activity_of_work(now, next)};
        TRACE_TRY(visitor.piece(visitor.context, &piece));
        now = piece.activity.end;
    }
    return TRACE_OK;
}

trace_status pieces_visit(const struct exported_trace *trace, uint32_t location,
                          struct piece_visitor visitor)
{
    leave_stack open = {0};
    trace_status status = walk(trace, location, visitor, &open);
    array_free(&open);
    return status;
}
