/*
 * Reads a location's file of an OTF2 archive, a chunk at a time. Zeros follow the chunk in memory,
 * so a record of fixed shape can be taken first, and checked against `end` afterwards.
 */
#ifndef MPITRACE_OTF2_CHUNK_READER_H
#define MPITRACE_OTF2_CHUNK_READER_H

#include <limits.h>
#include <stdbool.h>
#include <string.h>

#include "trace/base/files.h"
#include "trace/otf2/format.h"

struct chunk_reader {
    const uint8_t *begin, *end; /* of the chunk's records */
    bool is_big_endian;         /* and so cannot be read here */
    struct opened_file opened;
    uint64_t chunk_size, offset;
    byte_array buffer; /* kept from one file to the next */
    char path[PATH_MAX];
};

/* Opens `path`, and reads its first chunk. Close it whatever the status. */
trace_status chunk_reader_open(struct chunk_reader *reader, uint64_t chunk_size);
trace_status chunk_reader_next(struct chunk_reader *reader);
void chunk_reader_close(struct chunk_reader *reader);

trace_status chunk_reader_damaged(const struct chunk_reader *reader);

/* Whether the last file failed to open for being absent or of no bytes. */
static inline bool chunk_reader_is_empty(const struct chunk_reader *reader)
{
    return reader->opened.is_absent || (reader->opened.descriptor >= 0 && !reader->opened.size);
}

/* A position in a chunk. */
struct chunk_cursor {
    const uint8_t *at;
    bool is_damaged;
};

CHUNK_INLINE uint64_t chunk_take_word(struct chunk_cursor *cursor)
{
    uint64_t word;
    memcpy(&word, cursor->at, sizeof word);
    cursor->at += sizeof word;
    return word;
}

/* A number of `width` bytes at most. "Undefined" has all its bits set. */
CHUNK_INLINE uint64_t chunk_take_number(struct chunk_cursor *cursor, unsigned width)
{
    static const uint64_t masks[] = {0,          0xff,         0xffff,         0xffffff,
                                     0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                     UINT64_MAX};
    unsigned size = *cursor->at++;
    if (__builtin_expect(size > width, 0)) {
        cursor->is_damaged |= size != UINT8_MAX;
        return masks[width];
    }
    uint64_t word;
    memcpy(&word, cursor->at, sizeof word);
    cursor->at += size;
    return word & masks[size];
}

/* Takes a record's length, and returns where the record ends. That is never beyond `chunk_end`. */
CHUNK_INLINE const uint8_t *chunk_take_length(struct chunk_cursor *cursor, const uint8_t *chunk_end)
{
    uint64_t length = *cursor->at++;
    if (__builtin_expect(length == UINT8_MAX, 0))
        length = chunk_take_word(cursor);
    if (__builtin_expect(cursor->at <= chunk_end && length <= (uint64_t)(chunk_end - cursor->at),
                         1))
        return cursor->at + length;
    cursor->is_damaged = true;
    return chunk_end;
}

/* A newer OTF2 may have added fields to a record. */
CHUNK_INLINE void chunk_skip_to(struct chunk_cursor *cursor, const uint8_t *record_end)
{
    cursor->is_damaged |= cursor->at > record_end;
    cursor->at = record_end;
}

#endif
