/*
 * Writes a location's file of an OTF2 archive, in the bytes that the OTF2 library would. That
 * library takes several times as long for an event, and clears a whole chunk for every file, which
 * grows with the number of ranks.
 *
 * After a failed write the file takes further records and drops them, so one check at the end does.
 */
#ifndef MPITRACE_OTF2_CHUNK_WRITER_H
#define MPITRACE_OTF2_CHUNK_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "trace/otf2/archive_files.h"
#include "trace/otf2/format.h"

enum {
    CHUNK_RECORD_ROOM = 256, /* for a record of fixed shape, its time and its attributes */
    CHUNK_NUMBER_ROOM = 9,
};

struct chunk_file {
    uint8_t *at;
    uint8_t *limit; /* CHUNK_RECORD_ROOM before the end of the chunk */
    uint64_t events;
    int error;
    int descriptor;
    uint8_t *chunk;
    uint64_t chunk_size, offset;
    bool will_be_synced; /* if set, the disk writes while the rest is encoded */
};

/* Creates a location's file in the archive in `folder`. Close it only if that succeeds. */
trace_status chunk_file_open(struct chunk_file *file, const char *folder, uint64_t location,
                             const char *suffix, uint64_t chunk_size);

trace_status chunk_file_close(struct chunk_file *file);

/* Writes the chunk out and starts the next. */
void chunk_file_flush(struct chunk_file *file);

/* Makes room for CHUNK_RECORD_ROOM and `more` bytes. Returns whether that started a chunk. */
CHUNK_INLINE bool chunk_file_reserve(struct chunk_file *file, size_t more)
{
    if (__builtin_expect(file->limit - file->at >= (ptrdiff_t)more, 1))
        return false;
    chunk_file_flush(file);
    return true;
}

/* The chunk_put functions return the end of what they wrote, and may overwrite bytes beyond it. */
CHUNK_INLINE uint8_t *chunk_put_word(uint8_t *at, uint64_t value)
{
    memcpy(at, &value, sizeof value);
    return at + sizeof value;
}

/* A count of bytes, and those bytes. The value is not zero. */
CHUNK_INLINE uint8_t *chunk_put_counted(uint8_t *at, uint64_t value)
{
    size_t size = (63U ^ __builtin_clzll(value)) / 8 + 1;
    *at = size;
    chunk_put_word(at + 1, value);
    return at + 1 + size;
}

/* The largest value of a type stands for "undefined", and has a code of one byte. */
CHUNK_INLINE uint8_t *chunk_put_unsigned(uint8_t *at, uint64_t value, uint64_t largest)
{
    if (__builtin_expect(value <= UINT8_MAX, 1)) {
        at[0] = value != 0;
        at[1] = value;
        return at + 1 + (value != 0);
    }
    if (value != largest)
        return chunk_put_counted(at, value);
    *at = UINT8_MAX;
    return at + 1;
}

CHUNK_INLINE uint8_t *chunk_put_32(uint8_t *at, uint32_t value)
{
    return chunk_put_unsigned(at, value, UINT32_MAX);
}

CHUNK_INLINE uint8_t *chunk_put_64(uint8_t *at, uint64_t value)
{
    return chunk_put_unsigned(at, value, UINT64_MAX);
}

/* A signed number has no code for "undefined". */
CHUNK_INLINE uint8_t *chunk_put_signed(uint8_t *at, uint64_t value)
{
    return value ? chunk_put_counted(at, value) : chunk_put_64(at, 0);
}

/*
 * A record is its type, its length and its fields. `most` bounds that length, and decides how many
 * bytes it takes. Pass what chunk_begin_record() returned to chunk_end_record() as `fields`.
 */
CHUNK_INLINE uint8_t *chunk_begin_record(uint8_t *at, uint8_t type, size_t most)
{
    at[0] = type;
    if (most < UINT8_MAX)
        return at + 2;
    at[1] = UINT8_MAX;
    return at + 2 + sizeof(uint64_t);
}

CHUNK_INLINE uint8_t *chunk_end_record(uint8_t *fields, uint8_t *end, size_t most)
{
    if (most < UINT8_MAX)
        fields[-1] = end - fields;
    else
        chunk_put_word(fields - sizeof(uint64_t), end - fields);
    return end;
}

#endif
