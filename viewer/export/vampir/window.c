/* Decides which records are in the window, and opens and closes the regions at its edges. */
#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

void pass_count_write(struct event_pass *pass, OTF2_ErrorCode code)
{
    struct location_plan *plan = pass->plan;
    if (code != OTF2_SUCCESS)
        pass->status = archive_check(code);
    if (plan->written++ == 0)
        plan->first_event = pass->time;
    plan->last_event = pass->time;
}

static uint32_t depth_of(const struct event_pass *pass, OTF2_CallingContextRef id)
{
    const struct cut *cut = pass->cut;
    uint32_t depth = 0;
    for (uint32_t at = global_defs_index(&cut->globals, DEF_CONTEXT, id); at != NONE; depth++)
        at = cut->model.defs.contexts.items[at].parent;
    return depth;
}

/* To a reader, every frame of the first calling context in the cut is new. */
static uint32_t unwind_distance(struct event_pass *pass, OTF2_CallingContextRef id,
                                uint32_t distance)
{
    bool is_first = !pass->has_context && pass->has_earlier_events;
    pass->has_context = true;
    return is_first ? depth_of(pass, id) + 1 : distance;
}

static void write_enter(struct event_pass *pass, const struct open_frame *frame, uint32_t distance)
{
    if (frame->is_context)
        PASS_WRITE(pass, CallingContextEnter, frame->id,
                   unwind_distance(pass, frame->id, distance));
    else
        PASS_WRITE(pass, Enter, frame->id);
}

static void write_leave(struct event_pass *pass, const struct open_frame *frame)
{
    if (frame->is_context)
        PASS_WRITE(pass, CallingContextLeave, frame->id);
    else
        PASS_WRITE(pass, Leave, frame->id);
}

/* Restores the state in which the window finds the location. */
static void open_window(struct event_pass *pass, bool is_empty)
{
    pass->phase = IN_WINDOW;
    pass->time = pass->cut->model.from;
    /* A thread that only computes in the window must not look as if it never ran. */
    if (pass->has_earlier_events && (pass->paused || is_empty))
        PASS_WRITE(pass, MeasurementOnOff,
                   pass->paused ? OTF2_MEASUREMENT_OFF : OTF2_MEASUREMENT_ON);
    for (size_t i = 0, outer_depth = 0; i < pass->stack.count; i++) {
        const struct open_frame *frame = &pass->stack.items[i];
        uint32_t depth = frame->is_context ? depth_of(pass, frame->id) : outer_depth;
        write_enter(pass, frame, depth - earlier(outer_depth, depth) + 1);
        outer_depth = depth;
    }
    for (size_t i = 0; i < pass->files.count; i++) {
        const struct open_file *file = &pass->files.items[i];
        if (file->handle != NONE)
            PASS_WRITE(pass, IoCreateHandle, file->handle, file->mode, file->creation, file->flags);
    }
}

static void close_window(struct event_pass *pass)
{
    pass->phase = AFTER_WINDOW;
    pass->time = pass->cut->model.to;
    while (pass->stack.count)
        write_leave(pass, &pass->stack.items[--pass->stack.count]);
}

/* The peer and root of an unfinished call are ranks in its communicator. */
static bool renumber_attribute(const struct event_pass *pass, const OTF2_AttributeList *list,
                               uint32_t id, OTF2_Type type, OTF2_AttributeValue *value)
{
    const struct cut *cut = pass->cut;
    const uint32_t *ours = cut->globals.attributes;
    OTF2_CommRef comm;
    if ((id != ours[ATTRIBUTE_SOURCE] && id != ours[ATTRIBUTE_ROOT]) || value->uint32 == NONE)
        return layout_value(&cut->layout, type, value);
    return OTF2_AttributeList_TestAttributeByID(list, ours[ATTRIBUTE_COMM]) &&
           OTF2_AttributeList_GetCommRef(list, ours[ATTRIBUTE_COMM], &comm) == OTF2_SUCCESS &&
           layout_root(cut, pass->rank, comm, &value->uint32);
}

static void take_attributes(struct event_pass *pass, const OTF2_AttributeList *list)
{
    uint32_t count = list ? OTF2_AttributeList_GetNumberOfElements(list) : 0, id;
    OTF2_AttributeValue value;
    OTF2_Type type;
    for (uint32_t i = 0; i < count; i++)
        if (OTF2_AttributeList_GetAttributeByIndex(list, i, &id, &type, &value) == OTF2_SUCCESS &&
            renumber_attribute(pass, list, id, type, &value))
            OTF2_AttributeList_AddAttribute(pass->attributes, id, type, value);
}

bool pass_accept(struct event_pass *pass, uint64_t time, uint64_t position,
                 const OTF2_AttributeList *attributes)
{
    const struct model *model = &pass->cut->model;
    struct location_plan *plan = pass->plan;
    pass->now = later(pass->now, time);
    if (!pass->writer) {
        plan->first_event = earlier(plan->first_event, pass->now);
        plan->last_event = pass->now;
        return false;
    }
    if (pass->now < model->from && position < plan->first) {
        pass->has_earlier_events = true;
        return false;
    }
    bool is_beyond = pass->now >= model->to && position > plan->last;
    OTF2_AttributeList_RemoveAllAttributes(pass->attributes);
    if (pass->phase == BEFORE_WINDOW)
        open_window(pass, is_beyond);
    if (is_beyond) {
        close_window(pass);
        return false;
    }
    pass->time = clamped(pass->now, model->from, model->to);
    take_attributes(pass, attributes);
    return true;
}

enum record_action pass_accept_operation(struct event_pass *pass, uint64_t time, uint64_t position,
                                         const OTF2_AttributeList *attributes,
                                         struct operation_record record)
{
    const struct location_plan *plan = pass->plan;
    bool inside = pass_accept(pass, time, position, attributes);
    if (!pass->writer) {
        record.inside = pass_is_in_window(pass) ||
                        (pass->open_calls && pass->call_start.time < pass->cut->model.to &&
                         pass->now >= pass->cut->model.from);
        record.location = pass->location;
        record.time = pass->now;
        record.position = position;
        pass->status = array_push(pass->records, record);
    }
    if (!inside)
        return DROP;
    size_t *next = &pass->next_kept;
    while (*next < plan->kept.count && plan->kept.items[*next].position < position)
        ++*next;
    bool is_listed = *next < plan->kept.count && plan->kept.items[*next].position == position;
    enum record_action action =
        is_listed ? survey_action(pass->cut, &plan->kept.items[*next]) : DROP;
    if (action == DROP && record.role != ROLE_NONE)
        pass->cut->lacks_messages = true;
    return action;
}

static void repost_requests(struct event_pass *pass)
{
    const struct location_plan *plan = pass->plan;
    pass->has_reposted = true;
    for (size_t i = 0; i < plan->reposted.count; i++) {
        const struct reposted_request *reposted = &plan->reposted.items[i];
        if (survey_action(pass->cut, &reposted->record) == DROP)
            continue;
        if (reposted->is_collective)
            PASS_WRITE(pass, NonBlockingCollectiveRequest, reposted->request);
        else
            PASS_WRITE(pass, MpiIrecvRequest, reposted->request);
    }
}

static OTF2_CallbackCode enter(struct event_pass *pass, uint64_t time, uint64_t position,
                               const OTF2_AttributeList *attributes, struct open_frame frame,
                               uint32_t distance)
{
    if (frame.region == NONE)
        return OTF2_CALLBACK_SUCCESS;
    frame.is_call = pass->cut->model.defs.regions.items[frame.region].kind == REGION_MPI;
    if (pass_accept(pass, RECORD)) {
        write_enter(pass, &frame, distance);
        if (frame.is_call && !pass->has_reposted)
            repost_requests(pass);
    }
    if (frame.is_call && pass->open_calls++ == 0) {
        pass->call_start.time = pass->now;
        pass->call_start.position = position;
        pass->call_start.records = pass->records->count;
    }
    if (pass->stack.count == LIMIT_NESTING)
        pass->status = trace_fail("regions on rank %u nest more than %d deep, which is the limit",
                                  pass->rank, LIMIT_NESTING);
    if (pass->status == TRACE_OK)
        pass->status = array_push(&pass->stack, frame);
    return pass_callback_code(pass);
}

void pass_survey_call(struct event_pass *pass, uint64_t position)
{
    const struct model *model = &pass->cut->model;
    if (pass->call_start.time < model->from && pass->now >= model->from) {
        pass->plan->first = pass->call_start.position;
        for (size_t i = pass->call_start.records; i < pass->records->count; i++)
            pass->records->items[i].inside = true;
    }
    if (pass->call_start.time < model->to && pass->now >= model->to)
        pass->plan->last = position;
}

/* Regions that were entered since, and not left, end here too. */
static OTF2_CallbackCode leave(struct event_pass *pass, uint64_t time, uint64_t position,
                               const OTF2_AttributeList *attributes, uint32_t region)
{
    bool accepted = pass_accept(pass, RECORD);
    size_t count = pass->stack.count, reach = earlier(count, LIMIT_UNBALANCED), above = 0;
    while (above < reach && pass->stack.items[count - 1 - above].region != region)
        above++;
    for (size_t i = 0; above < reach && i <= above; i++) {
        const struct open_frame *frame = &pass->stack.items[--pass->stack.count];
        if (accepted)
            write_leave(pass, frame);
        if (frame->is_call && --pass->open_calls == 0 && !pass->writer)
            pass_survey_call(pass, position);
    }
    return pass_callback_code(pass);
}

static uint32_t region_of(const struct event_pass *pass, OTF2_RegionRef id)
{
    return global_defs_index(&pass->cut->globals, DEF_REGION, id);
}

static uint32_t region_of_context(const struct event_pass *pass, OTF2_CallingContextRef id)
{
    uint32_t index = global_defs_index(&pass->cut->globals, DEF_CONTEXT, id);
    return index == NONE ? NONE : pass->cut->model.defs.contexts.items[index].region;
}

static OTF2_CallbackCode on_Enter(RECORD_PARAMETERS, OTF2_RegionRef id)
{
    return enter(context, RECORD, (struct open_frame){id, .region = region_of(context, id)}, 0);
}

static OTF2_CallbackCode on_Leave(RECORD_PARAMETERS, OTF2_RegionRef id)
{
    return leave(context, RECORD, region_of(context, id));
}

static OTF2_CallbackCode on_CallingContextEnter(RECORD_PARAMETERS, OTF2_CallingContextRef id,
                                                uint32_t distance)
{
    struct open_frame frame = {id, region_of_context(context, id), .is_context = true};
    return enter(context, RECORD, frame, distance);
}

static OTF2_CallbackCode on_CallingContextLeave(RECORD_PARAMETERS, OTF2_CallingContextRef id)
{
    return leave(context, RECORD, region_of_context(context, id));
}

static OTF2_CallbackCode on_CallingContextSample(RECORD_PARAMETERS, OTF2_CallingContextRef id,
                                                 uint32_t distance,
                                                 OTF2_InterruptGeneratorRef generator)
{
    struct event_pass *pass = context;
    if (pass_accept(pass, RECORD) && pass_is_in_window(pass))
        PASS_WRITE(pass, CallingContextSample, id, unwind_distance(pass, id, distance), generator);
    return pass_callback_code(pass);
}

void pass_register_regions(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(Enter);
    ON_RECORD(Leave);
    ON_RECORD(CallingContextEnter);
    ON_RECORD(CallingContextLeave);
    ON_RECORD(CallingContextSample);
}
