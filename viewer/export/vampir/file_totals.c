/*
 * A total of file operations has the records of one, all at one time after those that it covers.
 * Where it reaches over an edge of the window, those are left out, and the share that the analyses
 * would give the window is written in their stead.
 */
#include "trace/base/order.h"
#include "viewer/export/vampir/pass.h"

/* The attributes of its Leave. */
static const enum attribute kept[FILE_TOTAL_ATTRIBUTES] = {
    ATTRIBUTE_CALLS, ATTRIBUTE_DURATION, ATTRIBUTE_FORMAT, ATTRIBUTE_FIRST,
    ATTRIBUTE_LAST,  ATTRIBUTE_BUFFERED, ATTRIBUTE_SYNC};

enum { CALLS, DURATION, FORMAT, FIRST, LAST };

void pass_note_file_record(struct event_pass *pass, struct file_record record)
{
    struct file_total *total = &pass->file_total;
    if (!pass->writer && total->record_count < COUNT_OF(total->records))
        total->records[total->record_count++] = record;
}

void pass_survey_file_call(struct event_pass *pass, uint64_t position,
                           const OTF2_AttributeList *attributes)
{
    const struct model *model = &pass->cut->model;
    struct file_total total = pass->file_total;
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        OTF2_AttributeValue value;
        if (pass_attribute(pass, attributes, kept[i], &value))
            total.values[i] = i <= LAST ? value.uint64 : 1;
    }
    uint64_t first = earlier(total.values[FIRST], pass->now);
    total.begin = pass->now - first;
    total.end = pass->now - earlier(total.values[LAST], first);
    total.last_position = position;
    if (total.values[CALLS] && pass->now >= model->from && total.begin < model->to &&
        (total.begin < model->from || pass->now >= model->to) && pass->status == TRACE_OK)
        pass->status = array_push(&pass->plan->file_totals, total);
}

static void write_record(struct event_pass *pass, const struct file_record *record, uint64_t bytes)
{
    switch (record->kind) {
    case FILE_RECORD_TRANSFER:
        PASS_WRITE(pass, IoOperationBegin, record->handle, record->mode,
                   OTF2_IO_OPERATION_FLAG_NONE, bytes, record->id);
        PASS_WRITE(pass, IoOperationComplete, record->handle, bytes, record->id);
        break;
    case FILE_RECORD_OPEN:
        PASS_WRITE(pass, IoCreateHandle, record->handle, record->mode, OTF2_IO_CREATION_FLAG_NONE,
                   OTF2_IO_STATUS_FLAG_NONE);
        break;
    case FILE_RECORD_CLOSE:
        PASS_WRITE(pass, IoDestroyHandle, record->handle);
        break;
    default:
        PASS_WRITE(pass, IoSeek, record->handle, 0, OTF2_IO_SEEK_FROM_CURRENT,
                   OTF2_UNDEFINED_UINT64);
    }
}

static void write_share(struct event_pass *pass, struct file_total total)
{
    const struct model *model = &pass->cut->model;
    const struct construct_total span = {.begin = total.begin, .end = total.end};
    for (int i = CALLS; i <= FORMAT; i++)
        total.values[i] = total_share(&span, total.values[i], model->from, model->to);
    if (!total.values[CALLS] && !total.values[DURATION])
        return;
    uint64_t begin = clamped(total.begin, model->from, pass->time);
    total.values[FIRST] = pass->time - begin;
    total.values[LAST] = pass->time - clamped(total.end, begin, pass->time);
    OTF2_AttributeList_RemoveAllAttributes(pass->attributes);
    if (total.site != NONE)
        pass_add_attribute(pass, ATTRIBUTE_SITE, total.site);
    const struct open_frame frame = {total.id, .is_context = total.is_context, .path = total.path};
    pass_write_enter(pass, &frame);
    for (uint32_t i = 0; i < total.record_count; i++)
        write_record(pass, &total.records[i],
                     total_share(&span, total.records[i].bytes, model->from, model->to));
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (total.values[i] || i == CALLS)
            pass_add_attribute(pass, kept[i], total.values[i]);
    pass_write_leave(pass, &frame);
}

bool pass_replaces_file_total(struct event_pass *pass, uint64_t position)
{
    const struct location_plan *plan = pass->plan;
    if (pass->next_file_total == plan->file_totals.count)
        return false;
    const struct file_total *total = &plan->file_totals.items[pass->next_file_total];
    if (position == total->last_position)
        write_share(pass, plan->file_totals.items[pass->next_file_total++]);
    return position >= total->first_position;
}

void pass_write_late_file_totals(struct event_pass *pass)
{
    while (pass->next_file_total < pass->plan->file_totals.count)
        write_share(pass, pass->plan->file_totals.items[pass->next_file_total++]);
}
