/* Decides which records are in the window, and restores at its edges what was open. */
#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

void pass_count_write(struct event_pass *pass, OTF2_ErrorCode code)
{
    struct location_plan *plan = pass->plan;
    if (code != OTF2_SUCCESS)
        pass->status = archive_check(code);
    if (plan->written++ == 0)
        plan->first_event = pass->time;
    plan->last_event = pass->time;
}

bool pass_attribute(const struct event_pass *pass, const OTF2_AttributeList *attributes,
                    enum attribute which, OTF2_AttributeValue *value)
{
    uint32_t id = pass->cut->globals.attributes[which];
    OTF2_Type type;
    return attributes && id != NONE && OTF2_AttributeList_TestAttributeByID(attributes, id) &&
           OTF2_AttributeList_GetAttributeByID(attributes, id, &type, value) == OTF2_SUCCESS &&
           type == attribute_definitions[which].type;
}

/* A smaller number shares its first bytes with the larger. */
void pass_add_attribute(struct event_pass *pass, enum attribute which, uint64_t value)
{
    OTF2_AttributeList_AddAttribute(pass->attributes, pass->cut->globals.attributes[which],
                                    attribute_definitions[which].type,
                                    (OTF2_AttributeValue){.uint64 = value});
}

static void write_off(struct event_pass *pass, bool is_lost)
{
    if (is_lost)
        pass_add_attribute(pass, ATTRIBUTE_LOST, 1);
    PASS_WRITE(pass, MeasurementOnOff, OTF2_MEASUREMENT_OFF);
}

/* Restores the state in which the window finds the location. */
static void open_window(struct event_pass *pass, bool is_empty)
{
    pass->phase = IN_WINDOW;
    pass->time = pass->cut->model.from;
    /* A thread that only computes in the window must not look as if it never ran. */
    const struct team_life *life = &pass->cut->lives[pass->location];
    bool is_worker = life->is_member && !life->is_primary;
    if (pass->has_earlier_events && is_empty && !is_worker && !pass->stack.count &&
        !pass->plan->starts_paused && !pass->lost && !pass->stretches.is_open &&
        pass->cut->model.defs.locations.items[pass->location].is_thread)
        PASS_WRITE(pass, MeasurementOnOff, OTF2_MEASUREMENT_ON);
    pass_enter_open_regions(pass);
    pass_acquire_locks(pass);
    if (pass->plan->starts_paused)
        write_off(pass, false);
    if (pass->lost)
        write_off(pass, true);
    for (size_t i = 0; i < pass->files.count; i++) {
        const struct open_file *file = &pass->files.items[i];
        if (file->handle != NONE)
            PASS_WRITE(pass, IoCreateHandle, file->handle, file->mode, file->creation, file->flags);
    }
    pass_reopen_stretch(pass);
}

static void close_window(struct event_pass *pass)
{
    pass->phase = AFTER_WINDOW;
    pass->time = pass->cut->model.to;
    pass_name_stretch(pass);
    pass_close_stretch(pass);
    pass_write_late_file_totals(pass);
    pass_release_locks(pass);
    pass_leave_open_regions(pass);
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
    pass_name_stretch(pass);
    if (pass_replaces_file_total(pass, position))
        return false;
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

void pass_repost_requests(struct event_pass *pass)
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
