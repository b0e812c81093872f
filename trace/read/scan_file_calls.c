/* Builds the calls of file I/O outside MPI from their regions and records. See docs/otf2.md. */
#include <string.h>

#include "trace/read/scan.h"

/* Score-P does not mark these. */
static bool is_sync(const char *function)
{
    return !strcmp(function, "fsync") || !strcmp(function, "fdatasync") ||
           !strcmp(function, "sync") || !strcmp(function, "syncfs");
}

bool scan_visits_file_calls(const struct scan *scan)
{
    return scan->globals->attributes[ATTRIBUTE_SITE] == NONE;
}

trace_status scan_enter_file_call(struct scan *scan, uint32_t context)
{
    const struct frame *frame = &scan->stack.items[scan->stack.count - 1];
    if (scan->open_call != NONE || scan->files.frame != NONE)
        return TRACE_OK;
    scan->files = (struct file_scan){scan->stack.count - 1, scan->line->calls, .call.file = NONE};
    uint64_t key = site_table_key(frame->region, context, frame->caller);
    if (scan->teams.stack.count)
        TRACE_TRY(site_table_key_in_team(scan->site_table, scan->globals,
                                         team_scan_part(&scan->teams), &key));
    return site_table_find(scan->site_table, scan->globals, key, &scan->files.call.site);
}

bool scan_note_file_record(struct scan *scan, uint32_t file, enum file_action action,
                           uint64_t bytes)
{
    struct file_scan *files = &scan->files;
    struct file_call *call = &files->call;
    if (scan->open_call != NONE)
        return file != NONE && !scan->model->defs.files.items[file].is_of_mpi;
    if (files->frame == NONE)
        return false;
    if (file == NONE)
        return true;
    call->file = call->file == NONE ? file : call->file;
    /* The transfer of a flush, a close or a seek comes first, and is no call of its own. */
    call->action = action;
    files->is_transferring = action == FILE_READ || action == FILE_WRITE;
    if (files->is_transferring) {
        call->reads = action == FILE_READ;
        files->requested = bytes == OTF2_UNDEFINED_UINT64 ? 0 : bytes;
        call->bytes += files->requested;
    }
    return true;
}

/* An asynchronous transfer ends in another call, and counts with the bytes that it asked for. */
bool scan_note_file_result(struct scan *scan, uint32_t file, uint64_t bytes)
{
    struct file_scan *files = &scan->files;
    if (scan->open_call != NONE || files->frame == NONE)
        return scan_note_file_record(scan, file, FILE_OTHER, 0);
    if (file == NONE)
        return true;
    files->call.file = files->call.file == NONE ? file : files->call.file;
    if (files->is_transferring)
        files->call.bytes += bytes - files->requested;
    files->is_transferring = false;
    return true;
}

static bool is_marked(const struct scan *scan, const OTF2_AttributeList *attributes,
                      enum attribute which)
{
    return scan_attribute(scan, attributes, which, &(OTF2_AttributeValue){0});
}

static void read_total(const struct scan *scan, const OTF2_AttributeList *attributes,
                       struct file_call *call)
{
    uint64_t first = scan_number(scan, attributes, ATTRIBUTE_FIRST, scan->now);
    call->begin = scan->now - first;
    call->end = scan->now - scan_number(scan, attributes, ATTRIBUTE_LAST, first);
    call->count = scan_number(scan, attributes, ATTRIBUTE_CALLS, UINT64_C(1) << 48);
    call->ticks = scan_number(scan, attributes, ATTRIBUTE_DURATION, call->end - call->begin);
}

static void cut_to_window(const struct model *model, struct file_call *call)
{
    const struct construct_total span = {.begin = call->begin, .end = call->end};
    const struct construct_total start = {.begin = call->begin, .end = call->begin};
    const struct construct_total *counted = call->is_total ? &span : &start;
    call->count = total_share(counted, call->count, model->from, model->to);
    call->bytes = total_share(counted, call->bytes, model->from, model->to);
    call->ticks = total_share(&span, call->ticks, model->from, model->to);
    call->format_ticks =
        earlier(total_share(&span, call->format_ticks, model->from, model->to), call->ticks);
    call->begin = clamped(call->begin, model->from, model->to);
    call->end = clamped(call->end, model->from, model->to);
}

trace_status scan_leave_file_call(struct scan *scan, const OTF2_AttributeList *attributes,
                                  bool cut_off)
{
    const struct frame *frame = &scan->stack.items[scan->stack.count - 1];
    struct file_call call = scan->files.call;
    if (scan->files.frame != scan->stack.count - 1)
        return TRACE_OK;
    scan->files.frame = NONE;
    /* A library's call that goes through MPI is accounted for by its MPI calls. */
    if (scan->line->calls != scan->files.mpi_calls)
        return TRACE_OK;
    call.begin = frame->enter;
    call.end = scan->now;
    call.count = 1;
    call.ticks = call.end - call.begin;
    call.is_total = is_marked(scan, attributes, ATTRIBUTE_CALLS);
    call.is_visit = scan_visits_file_calls(scan);
    if (call.is_total)
        read_total(scan, attributes, &call);
    call.format_ticks = scan_number(scan, attributes, ATTRIBUTE_FORMAT, call.ticks);
    call.is_buffered = is_marked(scan, attributes, ATTRIBUTE_BUFFERED);
    call.syncs = is_marked(scan, attributes, ATTRIBUTE_SYNC) ||
                 is_sync(scan->model->defs.regions.items[frame->region].name);
    if (cut_off || is_marked(scan, attributes, ATTRIBUTE_UNFINISHED))
        scan->line->file_stop = (struct file_stop){true, call.site, call.file, call.begin};
    if (scan->model->windowed)
        cut_to_window(scan->model, &call);
    if (scan->line->file_calls.count == LIMIT_RECORDS)
        return trace_fail("a thread of rank %u has more than %u file operations, which is the "
                          "limit; take a window with --from and --to",
                          scan->rank_number, LIMIT_RECORDS);
    return call.count || call.ticks || call.bytes ? array_push(&scan->line->file_calls, call)
                                                  : TRACE_OK;
}
