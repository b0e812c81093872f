#include "trace/base/spool.h"

#include <errno.h>

#include "trace/base/files.h"
#include "trace/base/scratch.h"

enum { MEMORY_PER_LOG = 256, WRITE_SIZE = 256 << 10, LINK_SIZE = 2 * VARINT_MAX_SIZE };

/* So that a record which the disk has garbled is not read beyond the buffer. */
enum { SPARE_BYTES = 4 * VARINT_MAX_SIZE };

void spool_start(struct spool *spool, size_t memory, const char *folder)
{
    *spool = (struct spool){.memory = memory, .folder = folder, .file = -1};
}

void spool_free(struct spool *spool)
{
    for (size_t i = 0; i < spool->logs.count; i++)
        array_free(&spool->logs.items[i].tail);
    keyed_free(&spool->logs);
    if (spool->folder && spool->file >= 0)
        scratch_close(spool->file);
    *spool = (struct spool){0};
}

static trace_status write_out(struct spool *spool, byte_array *bytes)
{
    if (!file_write_at(spool->file, bytes->items, bytes->count, spool->file_size))
        return scratch_fail(spool->folder);
    spool->file_size += bytes->count;
    bytes->count = 0;
    return TRACE_OK;
}

/* `pending` holds what is about to be written. A long tail bypasses it. */
static trace_status save_tail(struct spool *spool, struct spool_log *log, byte_array *pending)
{
    uint64_t offset = spool->file_size + pending->count;
    TRACE_TRY(varint_append(pending, log->last.size ? offset - log->last.offset : 0));
    TRACE_TRY(varint_append(pending, log->last.size));
    if (pending->count + log->tail.count > WRITE_SIZE)
        TRACE_TRY(write_out(spool, pending));
    TRACE_TRY(log->tail.count > WRITE_SIZE
                  ? write_out(spool, &log->tail)
                  : bytes_append(pending, log->tail.items, log->tail.count));
    log->last = (struct spool_segment){offset, spool->file_size + pending->count - offset};
    array_free(&log->tail);
    return TRACE_OK;
}

static trace_status save_tails(struct spool *spool)
{
    if (spool->file < 0 && (spool->file = scratch_open(spool->folder)) < 0)
        return scratch_fail(spool->folder);
    byte_array pending = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < spool->logs.count && status == TRACE_OK; i++)
        if (spool->logs.items[i].tail.count)
            status = save_tail(spool, &spool->logs.items[i], &pending);
    status = status == TRACE_OK ? write_out(spool, &pending) : status;
    array_free(&pending);
    spool->held = 0;
    return status;
}

struct spool_log *spool_append(struct spool *spool, uint64_t key, const void *records, size_t size)
{
    if (spool->status == TRACE_OK && spool->held > spool->memory &&
        spool->held > spool->logs.count * MEMORY_PER_LOG)
        spool->status = save_tails(spool);
    if (spool->status != TRACE_OK)
        return NULL;
    struct spool_log *log = keyed_item(&spool->logs, key, (struct spool_log){.key = key});
    spool->status = log ? bytes_append(&log->tail, records, size) : TRACE_NO_MEMORY;
    spool->held += size;
    return spool->status == TRACE_OK ? log : NULL;
}

/* Reads the start of a segment into `records`, and takes from it the place of the one before. */
static trace_status load(struct spool_reader *reader, struct spool_segment *segment, size_t size)
{
    struct spool *spool = reader->spool;
    TRACE_TRY(array_reserve(&reader->buffer, size + SPARE_BYTES));
    errno = EIO; /* for a file that is too short */
    if (file_read_at(spool->file, reader->buffer.items, size, segment->offset) != (ssize_t)size)
        return scratch_fail(spool->folder);
    uint64_t distance;
    reader->records = (struct span){reader->buffer.items, reader->buffer.items + size};
    if (!varint_read(&reader->records, &distance) ||
        !varint_read(&reader->records, &segment->size) || segment->size > distance)
        return scratch_fail(spool->folder);
    segment->offset -= distance;
    return TRACE_OK;
}

static trace_status list_segments(struct spool_reader *reader)
{
    for (struct spool_segment segment = reader->log->last; segment.size;) {
        TRACE_TRY(array_push(&reader->segments, segment));
        TRACE_TRY(load(reader, &segment, segment.size < LINK_SIZE ? segment.size : LINK_SIZE));
    }
    return TRACE_OK;
}

void spool_read_start(struct spool_reader *reader, struct spool *spool, uint64_t key)
{
    uint64_t index = map_get(&spool->logs.indexes, key);
    reader->spool = spool;
    reader->log = index == MAP_ABSENT ? NULL : &spool->logs.items[index];
    reader->segments.count = 0;
    if (reader->log && spool->status == TRACE_OK)
        spool->status = list_segments(reader);
    reader->records = (struct span){0};
}

bool spool_read_segment(struct spool_reader *reader)
{
    struct spool *spool = reader->spool;
    if (spool->status == TRACE_OK && reader->segments.count) {
        struct spool_segment segment = reader->segments.items[--reader->segments.count];
        spool->status = load(reader, &segment, segment.size);
    } else if (reader->log) {
        reader->records = span_of(&reader->log->tail);
        reader->log = NULL;
    }
    if (spool->status != TRACE_OK)
        reader->records = (struct span){0};
    return reader->records.at != reader->records.end;
}

void spool_read_finish(struct spool_reader *reader)
{
    array_free(&reader->segments);
    array_free(&reader->buffer);
}
