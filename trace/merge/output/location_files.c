/* Writes the operations of file I/O outside MPI, and their totals. */
#include "trace/merge/output/location.h"

enum { CALL_FILE = 3, CALL_OPERATION }; /* fields of a FILE_CALL and a FILE_TOTALS */

struct file_result {
    uint64_t flags, bytes, format_ticks;
};

/* `field` is the file's number + 1. */
static uint32_t find_handle(struct location_writer *writer, uint64_t field)
{
    const struct local_defs *defs = &writer->rank->defs;
    uint32_t local = field ? local_find(defs, JOURNAL_FILE, field - 1) : LOCAL_UNDEFINED;
    bool is_defined =
        local < LOCAL_FOREIGN_COMM && defs->tables[TABLE_FILES].items[local] != UNIFIED_NONE;
    writer->rank->malformed |= field && !is_defined;
    return is_defined ? local : LOCAL_UNDEFINED;
}

static struct file_operation read_operation(struct location_writer *writer)
{
    struct walker *walker = &writer->walker;
    const uint64_t *fields = walker->record->fields;
    struct file_operation operation = {.time = walker->time,
                                       .file = fields[CALL_FILE],
                                       .kind = fields[CALL_OPERATION],
                                       .is_open = fields[CALL_OPERATION] <= JOURNAL_FILE_SEEK};
    location_check(writer, sites_find_code(writer->sites, walker->record, &walker->callers,
                                           &walker->cursor, &operation.code));
    return operation;
}

static void begin_transfer(struct location_writer *writer, uint32_t handle,
                           OTF2_IoOperationMode mode, uint64_t bytes)
{
    LOCATION_WRITE(writer, IoOperationBegin, handle, mode, OTF2_IO_OPERATION_FLAG_NONE, bytes,
                   writer->walker.thread_bits);
}

static void write_enter(struct location_writer *writer, const struct file_operation *operation,
                        uint32_t handle, const struct file_result *result)
{
    location_reach(writer, operation->time);
    if (operation->code.site != LOCAL_UNDEFINED)
        event_add_attribute(&writer->file, ATTRIBUTE_SITE, operation->code.site);
    LOCATION_WRITE(writer, Enter, operation->code.region);
    if (handle == LOCAL_UNDEFINED)
        return;
    bool reads = operation->kind == JOURNAL_FILE_READ || result->flags & JOURNAL_FILE_BYTES_READ;
    if (operation->kind <= JOURNAL_FILE_WRITE || result->bytes)
        begin_transfer(writer, handle,
                       reads ? OTF2_IO_OPERATION_MODE_READ : OTF2_IO_OPERATION_MODE_WRITE,
                       result->bytes);
    if (operation->kind > JOURNAL_FILE_WRITE && result->bytes)
        LOCATION_WRITE(writer, IoOperationComplete, handle, result->bytes,
                       writer->walker.thread_bits);
    if (operation->kind == JOURNAL_FILE_FLUSH)
        begin_transfer(writer, handle, OTF2_IO_OPERATION_MODE_FLUSH, 0);
}

/* Leaves the attributes of the Leave added. `duration` bounds the time of formatting. */
static void write_result(struct location_writer *writer, const struct file_operation *operation,
                         uint32_t handle, const struct file_result *result, uint64_t duration)
{
    if (operation->kind <= JOURNAL_FILE_FLUSH)
        LOCATION_WRITE(writer, IoOperationComplete, handle,
                       operation->kind == JOURNAL_FILE_FLUSH ? 0 : result->bytes,
                       writer->walker.thread_bits);
    else if (operation->kind == JOURNAL_FILE_OPEN)
        LOCATION_WRITE(writer, IoCreateHandle, handle,
                       result->flags >> JOURNAL_FILE_ACCESS_SHIFT & 3, OTF2_IO_CREATION_FLAG_NONE,
                       OTF2_IO_STATUS_FLAG_NONE);
    else if (operation->kind == JOURNAL_FILE_CLOSE)
        LOCATION_WRITE(writer, IoDestroyHandle, handle);
    else
        LOCATION_WRITE(writer, IoSeek, handle, 0, OTF2_IO_SEEK_FROM_CURRENT, OTF2_UNDEFINED_UINT64);
    if (result->flags & JOURNAL_FILE_BUFFERED)
        event_add_attribute(&writer->file, ATTRIBUTE_BUFFERED, 1);
    if (result->flags & JOURNAL_FILE_SYNCED)
        event_add_attribute(&writer->file, ATTRIBUTE_SYNC, 1);
    if (result->format_ticks)
        event_add_attribute(&writer->file, ATTRIBUTE_FORMAT,
                            location_ns_in(writer, result->format_ticks, duration));
}

static void write_returned(struct location_writer *writer, const struct file_operation *operation)
{
    const uint64_t *fields = writer->walker.record->fields;
    const struct file_result result = {fields[1], fields[2], fields[3]};
    uint32_t handle = find_handle(writer, fields[0]);
    if (handle == LOCAL_UNDEFINED)
        return;
    write_enter(writer, operation, handle, &result);
    uint64_t entered = writer->now;
    location_reach(writer, writer->walker.time);
    write_result(writer, operation, handle, &result, writer->now - entered);
    LOCATION_WRITE(writer, Leave, operation->code.region);
}

static void write_totals(struct location_writer *writer)
{
    struct span list = writer->walker.record->data;
    struct file_result result;
    uint64_t count, ticks, first, last;
    uint64_t *const numbers[] = {&result.flags, &result.bytes, &result.format_ticks, &count, &ticks,
                                 &first,        &last};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (!varint_read(&list, numbers[i]))
            return;
    struct file_operation operation = read_operation(writer);
    uint32_t handle = find_handle(writer, operation.file);
    if (!operation.is_open || handle == LOCAL_UNDEFINED || !count || writer->status != TRACE_OK)
        return;
    first = location_ns_since(writer, first, operation.time);
    last = earlier(location_ns_since(writer, last, operation.time), first);
    uint64_t duration = location_ns_in(writer, ticks, first - last);
    write_enter(writer, &operation, handle, &result);
    write_result(writer, &operation, handle, &result, duration);
    event_add_attribute(&writer->file, ATTRIBUTE_CALLS, count);
    event_add_attribute(&writer->file, ATTRIBUTE_DURATION, duration);
    event_add_attribute(&writer->file, ATTRIBUTE_FIRST, first);
    event_add_attribute(&writer->file, ATTRIBUTE_LAST, last);
    LOCATION_WRITE(writer, Leave, operation.code.region);
}

void location_end_file_call(struct location_writer *writer)
{
    struct file_operation *operation = &writer->file_call;
    const struct walker *walker = &writer->walker;
    bool is_unfinished = operation->is_open && walker->phase == WALKER_CLOSING &&
                         writer->rank->end != RANK_FINALIZED && !walker_lacks_end(walker);
    operation->is_open = false;
    if (!is_unfinished || writer->status != TRACE_OK)
        return;
    write_enter(writer, operation, find_handle(writer, operation->file), &(struct file_result){0});
    location_reach(writer, later(operation->time, earlier(walker->job_end, writer->openmp.until)));
    event_add_attribute(&writer->file, ATTRIBUTE_UNFINISHED, 1);
    LOCATION_WRITE(writer, Leave, operation->code.region);
}

void location_write_file_io(struct location_writer *writer, unsigned kind)
{
    struct file_operation *operation = &writer->file_call;
    if (kind == JOURNAL_FILE_RETURN && operation->is_open)
        write_returned(writer, operation);
    operation->is_open = false;
    if (kind == JOURNAL_FILE_CALL)
        *operation = read_operation(writer);
    else if (kind == JOURNAL_FILE_TOTALS)
        write_totals(writer);
}
