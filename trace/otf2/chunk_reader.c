#include "trace/otf2/chunk_reader.h"

#include <errno.h>
#include <unistd.h>

#include "trace/base/order.h"

/* Longer than any record of fixed shape. */
enum { PADDING = 128 };

static trace_status truncated(const struct chunk_reader *reader)
{
    return trace_fail("%s is truncated", reader->path);
}

trace_status chunk_reader_damaged(const struct chunk_reader *reader)
{
    /* A file that was cut ends in the middle of a record. */
    bool has_end_mark = memmem(reader->end - 4, 4, (uint8_t[]){END_OF_FILE, END_OF_BUFFER}, 2);
    return reader->offset >= reader->opened.size && !has_end_mark
               ? truncated(reader)
               : trace_fail("%s is damaged: a record makes no sense", reader->path);
}

trace_status chunk_reader_next(struct chunk_reader *reader)
{
    if (reader->offset >= reader->opened.size)
        return truncated(reader);
    size_t wanted = earlier(reader->chunk_size, reader->opened.size - reader->offset);
    TRACE_TRY(array_reserve(&reader->buffer, wanted + PADDING));
    uint8_t *chunk = reader->buffer.items;
    ssize_t size = file_read_at(reader->opened.descriptor, chunk, wanted, reader->offset);
    if (size < 0)
        return trace_fail("cannot read %s: %s", reader->path, strerror(errno));
    if (size < CHUNK_HEADER_SIZE)
        return truncated(reader);
    memset(chunk + size, 0, PADDING);
    reader->begin = chunk + CHUNK_HEADER_SIZE;
    reader->end = chunk + size;
    reader->is_big_endian = reader->offset == 0 && chunk[1] == CHUNK_BIG_ENDIAN;
    reader->offset += wanted;
    if (chunk[0] != CHUNK_HEADER || (chunk[1] != CHUNK_LITTLE_ENDIAN && !reader->is_big_endian))
        return trace_fail("%s is damaged: a chunk has no header", reader->path);
    return TRACE_OK;
}

trace_status chunk_reader_open(struct chunk_reader *reader, uint64_t chunk_size)
{
    reader->is_big_endian = false;
    TRACE_TRY(file_open_regular(reader->path, &reader->opened));
    reader->chunk_size = chunk_size;
    reader->offset = 0;
    return chunk_reader_next(reader);
}

void chunk_reader_close(struct chunk_reader *reader)
{
    if (reader->opened.descriptor >= 0)
        close(reader->opened.descriptor);
}
