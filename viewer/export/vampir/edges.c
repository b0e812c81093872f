/* Decides which records are in the window, and opens and closes the regions at its edges. */
#include "trace/base/order.h"
#include "viewer/export/vampir/passage.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* How far down the stack a Leave looks for its Enter, as in the reader. */
enum { UNBALANCED_REACH = 64 };

void passage_wrote(struct passage *passage, OTF2_ErrorCode code)
{
    struct plan *plan = passage->plan;
    if (code != OTF2_SUCCESS)
        passage->status = archive_check(code);
    if (plan->written++ == 0)
        plan->first_event = passage->time;
    plan->last_event = passage->time;
}

static uint32_t depth_of(const struct passage *passage, OTF2_CallingContextRef id)
{
    const struct cut *cut = passage->cut;
    uint32_t depth = 0;
    for (uint32_t at = global_defs_index(&cut->globals, DEF_CONTEXT, id); at != NONE; depth++)
        at = cut->model.defs.contexts.items[at].parent;
    return depth;
}

/* To a reader, every frame of the first calling context in the cut is new. */
static uint32_t unwind_distance(struct passage *passage, OTF2_CallingContextRef id,
                                uint32_t distance)
{
    bool is_first = !passage->has_context && passage->has_past;
    passage->has_context = true;
    return is_first ? depth_of(passage, id) + 1 : distance;
}

static void write_enter(struct passage *passage, const struct frame *frame, uint32_t distance)
{
    if (frame->is_context)
        PASSAGE_WRITE(passage, CallingContextEnter, frame->id,
                      unwind_distance(passage, frame->id, distance));
    else
        PASSAGE_WRITE(passage, Enter, frame->id);
}

static void write_leave(struct passage *passage, const struct frame *frame)
{
    if (frame->is_context)
        PASSAGE_WRITE(passage, CallingContextLeave, frame->id);
    else
        PASSAGE_WRITE(passage, Leave, frame->id);
}

/* Restores the state in which the window finds the location. */
static void open_window(struct passage *passage, bool is_empty)
{
    passage->phase = IN_WINDOW;
    passage->time = passage->cut->model.from;
    /* A thread that only computes in the window must not look as if it never ran. */
    if (passage->has_past && (passage->paused || is_empty))
        PASSAGE_WRITE(passage, MeasurementOnOff,
                      passage->paused ? OTF2_MEASUREMENT_OFF : OTF2_MEASUREMENT_ON);
    for (size_t i = 0, outer_depth = 0; i < passage->stack.count; i++) {
        const struct frame *frame = &passage->stack.items[i];
        uint32_t depth = frame->is_context ? depth_of(passage, frame->id) : outer_depth;
        write_enter(passage, frame, depth - earlier(outer_depth, depth) + 1);
        outer_depth = depth;
    }
    for (size_t i = 0; i < passage->files.count; i++) {
        const struct open_file *file = &passage->files.items[i];
        if (file->handle != NONE)
            PASSAGE_WRITE(passage, IoCreateHandle, file->handle, file->mode, file->creation,
                          file->flags);
    }
}

static void close_window(struct passage *passage)
{
    passage->phase = AFTER_WINDOW;
    passage->time = passage->cut->model.to;
    while (passage->stack.count)
        write_leave(passage, &passage->stack.items[--passage->stack.count]);
}

/* The peer and root of an unfinished call are ranks in its communicator. */
static bool renumber_attribute(const struct passage *passage, const OTF2_AttributeList *list,
                               uint32_t id, OTF2_Type type, OTF2_AttributeValue *value)
{
    const struct cut *cut = passage->cut;
    const uint32_t *ours = cut->globals.attributes;
    OTF2_CommRef comm;
    if ((id != ours[ATTRIBUTE_SOURCE] && id != ours[ATTRIBUTE_ROOT]) || value->uint32 == NONE)
        return layout_value(&cut->layout, type, value);
    return OTF2_AttributeList_TestAttributeByID(list, ours[ATTRIBUTE_COMM]) &&
           OTF2_AttributeList_GetCommRef(list, ours[ATTRIBUTE_COMM], &comm) == OTF2_SUCCESS &&
           layout_root(cut, passage->rank, comm, &value->uint32);
}

static void take_attributes(struct passage *passage, const OTF2_AttributeList *list)
{
    uint32_t count = list ? OTF2_AttributeList_GetNumberOfElements(list) : 0, id;
    OTF2_AttributeValue value;
    OTF2_Type type;
    for (uint32_t i = 0; i < count; i++)
        if (OTF2_AttributeList_GetAttributeByIndex(list, i, &id, &type, &value) == OTF2_SUCCESS &&
            renumber_attribute(passage, list, id, type, &value))
            OTF2_AttributeList_AddAttribute(passage->attributes, id, type, value);
}

bool passage_admit(struct passage *passage, uint64_t time, uint64_t position,
                   const OTF2_AttributeList *attributes)
{
    const struct model *model = &passage->cut->model;
    struct plan *plan = passage->plan;
    passage->now = later(passage->now, time);
    if (!passage->writer) {
        plan->first_event = earlier(plan->first_event, passage->now);
        plan->last_event = passage->now;
        return false;
    }
    if (passage->now < model->from && position < plan->first) {
        passage->has_past = true;
        return false;
    }
    bool is_beyond = passage->now >= model->to && position > plan->last;
    OTF2_AttributeList_RemoveAllAttributes(passage->attributes);
    if (passage->phase == BEFORE_WINDOW)
        open_window(passage, is_beyond);
    if (is_beyond) {
        close_window(passage);
        return false;
    }
    passage->time = clamped(passage->now, model->from, model->to);
    take_attributes(passage, attributes);
    return true;
}

enum verdict passage_admit_mark(struct passage *passage, uint64_t time, uint64_t position,
                                const OTF2_AttributeList *attributes, struct mark mark)
{
    const struct plan *plan = passage->plan;
    bool inside = passage_admit(passage, time, position, attributes);
    if (!passage->writer) {
        mark.inside = passage_is_punctual(passage) ||
                      (passage->open_calls && passage->call_start.time < passage->cut->model.to &&
                       passage->now >= passage->cut->model.from);
        mark.location = passage->location;
        mark.time = passage->now;
        mark.position = position;
        passage->status = array_push(passage->marks, mark);
    }
    if (!inside)
        return DROP;
    size_t *next = &passage->next_ruling;
    while (*next < plan->rulings.count && plan->rulings.items[*next].position < position)
        ++*next;
    bool ruled = *next < plan->rulings.count && plan->rulings.items[*next].position == position;
    enum verdict verdict = ruled ? survey_verdict(passage->cut, &plan->rulings.items[*next]) : DROP;
    if (verdict == DROP && mark.role != ROLE_NONE)
        passage->cut->lacks_messages = true;
    return verdict;
}

static void post_carried(struct passage *passage)
{
    const struct plan *plan = passage->plan;
    passage->has_carried = true;
    for (size_t i = 0; i < plan->carried.count; i++) {
        const struct carried *carried = &plan->carried.items[i];
        if (survey_verdict(passage->cut, &carried->ruling) == DROP)
            continue;
        if (carried->is_collective)
            PASSAGE_WRITE(passage, NonBlockingCollectiveRequest, carried->request);
        else
            PASSAGE_WRITE(passage, MpiIrecvRequest, carried->request);
    }
}

static OTF2_CallbackCode enter(struct passage *passage, uint64_t time, uint64_t position,
                               const OTF2_AttributeList *attributes, struct frame frame,
                               uint32_t distance)
{
    if (frame.region == NONE)
        return OTF2_CALLBACK_SUCCESS;
    frame.is_call = passage->cut->model.defs.regions.items[frame.region].kind == REGION_MPI;
    if (passage_admit(passage, RECORD)) {
        write_enter(passage, &frame, distance);
        if (frame.is_call && !passage->has_carried)
            post_carried(passage);
    }
    if (frame.is_call && passage->open_calls++ == 0) {
        passage->call_start.time = passage->now;
        passage->call_start.position = position;
        passage->call_start.marks = passage->marks->count;
    }
    if (passage->stack.count == LIMIT_NESTING)
        passage->status =
            trace_fail("regions on rank %u nest more than %d deep, which is the limit",
                       passage->rank, LIMIT_NESTING);
    if (passage->status == TRACE_OK)
        passage->status = array_push(&passage->stack, frame);
    return passage_proceed(passage);
}

void passage_survey_call(struct passage *passage, uint64_t position)
{
    const struct model *model = &passage->cut->model;
    if (passage->call_start.time < model->from && passage->now >= model->from) {
        passage->plan->first = passage->call_start.position;
        for (size_t i = passage->call_start.marks; i < passage->marks->count; i++)
            passage->marks->items[i].inside = true;
    }
    if (passage->call_start.time < model->to && passage->now >= model->to)
        passage->plan->last = position;
}

/* Regions that were entered since, and not left, end here too. */
static OTF2_CallbackCode leave(struct passage *passage, uint64_t time, uint64_t position,
                               const OTF2_AttributeList *attributes, uint32_t region)
{
    bool admitted = passage_admit(passage, RECORD);
    size_t count = passage->stack.count, reach = earlier(count, UNBALANCED_REACH), above = 0;
    while (above < reach && passage->stack.items[count - 1 - above].region != region)
        above++;
    for (size_t i = 0; above < reach && i <= above; i++) {
        const struct frame *frame = &passage->stack.items[--passage->stack.count];
        if (admitted)
            write_leave(passage, frame);
        if (frame->is_call && --passage->open_calls == 0 && !passage->writer)
            passage_survey_call(passage, position);
    }
    return passage_proceed(passage);
}

static uint32_t region_of(const struct passage *passage, OTF2_RegionRef id)
{
    return global_defs_index(&passage->cut->globals, DEF_REGION, id);
}

static uint32_t region_of_context(const struct passage *passage, OTF2_CallingContextRef id)
{
    uint32_t index = global_defs_index(&passage->cut->globals, DEF_CONTEXT, id);
    return index == NONE ? NONE : passage->cut->model.defs.contexts.items[index].region;
}

static OTF2_CallbackCode on_Enter(RECORD_PARAMETERS, OTF2_RegionRef id)
{
    return enter(context, RECORD, (struct frame){id, .region = region_of(context, id)}, 0);
}

static OTF2_CallbackCode on_Leave(RECORD_PARAMETERS, OTF2_RegionRef id)
{
    return leave(context, RECORD, region_of(context, id));
}

static OTF2_CallbackCode on_CallingContextEnter(RECORD_PARAMETERS, OTF2_CallingContextRef id,
                                                uint32_t distance)
{
    struct frame frame = {id, region_of_context(context, id), .is_context = true};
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
    struct passage *passage = context;
    if (passage_admit(passage, RECORD) && passage_is_punctual(passage))
        PASSAGE_WRITE(passage, CallingContextSample, id, unwind_distance(passage, id, distance),
                      generator);
    return passage_proceed(passage);
}

void passage_register_regions(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(Enter);
    ON_RECORD(Leave);
    ON_RECORD(CallingContextEnter);
    ON_RECORD(CallingContextLeave);
    ON_RECORD(CallingContextSample);
}
