/* A lane's track of activities: what its thread or stream does between its calls. */
#include "viewer/view/lanes.h"

static uint32_t state_of(const struct lanes *lanes, enum activity_kind kind)
{
    switch (kind) {
    case ACTIVITY_UNRECORDED:
        return STATE_ABSENT;
    case ACTIVITY_DEVICE_WAIT:
        return lanes_state(lanes, STATE_DEVICE_WAIT);
    case ACTIVITY_STRETCH:
        return lanes_state(lanes, STATE_TOTALLED);
    case ACTIVITY_KERNEL:
        return lanes_state(lanes, STATE_KERNEL);
    case ACTIVITY_COPY:
        return lanes_state(lanes, STATE_COPY);
    case ACTIVITY_FILE_IO:
        return lanes_state(lanes, STATE_FILE_IO);
    default:
        return lanes_state(lanes, STATE_IDLE);
    }
}

static trace_status add_activity(const struct lanes *lanes, const struct activity *activity,
                                 struct view_lane *lane)
{
    bool is_plain = activity->kind == ACTIVITY_WORK && activity->region == NONE;
    /* A stream's stretches have a track of their own. */
    if ((is_plain && activity->fork == NONE) ||
        (activity->kind == ACTIVITY_STRETCH && lane->role == LANE_STREAM))
        return TRACE_OK;
    bool has_states = activity->kind <= ACTIVITY_TOTALLED;
    struct track_interval interval = {
        .begin = lanes_time(lanes, activity->begin),
        .end = lanes_time(lanes, activity->end),
        .what = names_construct(&lanes->names, activity->region, activity->context),
        .source = lane->role == LANE_STREAM ? activity->detail : activity->fork,
        .work = has_states ? activity->ticks[THREAD_WORKING] : 0,
        .waiting = activity->ticks[THREAD_WAITING],
        .state = state_of(lanes, activity->kind),
        .kind = activity->kind};
    if (activity->kind == ACTIVITY_FILE_IO) {
        const struct model *model = lanes->model;
        const struct timeline *line = model_timeline(model, lane->location);
        const struct site *site =
            &model->sites.items[line->file_calls.items[activity->file_call].site];
        interval.what = names_construct(&lanes->names, site->region, site->own);
        interval.source = activity->file_call;
        interval.work = activity->end - activity->begin - activity->file_ticks;
    }
    return array_push(&lane->tracks[TRACK_ACTIVITIES], interval);
}

trace_status activities_build(const struct lanes *lanes, struct view_lane *lane)
{
    const struct model *model = lanes->model;
    uint64_t now, end;
    if (!location_has_activities(model, lane->location) ||
        !location_life(model, lane->location, &now, &end))
        return TRACE_OK;
    struct activity_cursor cursor = activity_cursor(model, lane->location);
    now = later(now, later(model->from, model->defs.origin));
    end = earlier(end, model->to);
    for (uint32_t next = cursor.line->first_call; now < end; next++) {
        const struct call *call =
            next < cursor.line->end_call ? &cursor.rank->calls.items[next] : NULL;
        for (uint64_t limit = call ? earlier(call->enter, end) : end; now < limit;) {
            struct activity activity = activity_at(&cursor, now, limit);
            TRACE_TRY(add_activity(lanes, &activity, lane));
            now = activity.end;
        }
        now = later(now, call ? call->leave : end);
    }
    return TRACE_OK;
}
