/* The numbers of journals and packs: seven bits a byte, lowest first, the top bit for "more". */
#ifndef MPITRACE_JOURNAL_VARINT_H
#define MPITRACE_JOURNAL_VARINT_H

#include <stdbool.h>
#include <stdint.h>

#include "trace/base/array.h"

enum { VARINT_MAX_SIZE = 10 };

/* Reads a number from a buffer that has VARINT_MAX_SIZE bytes to spare. */
static inline uint64_t varint_read_padded(const uint8_t **at)
{
    const uint8_t *byte = *at;
    if (__builtin_expect(*byte < 0x80, 1)) {
        *at = byte + 1;
        return *byte;
    }
    uint64_t value = *byte & 0x7f;
    if (__builtin_expect(byte[1] < 0x80, 1)) {
        *at = byte + 2;
        return value | (uint64_t)byte[1] << 7;
    }
    for (unsigned shift = 7; *byte++ & 0x80 && shift < 64; shift += 7)
        value |= (uint64_t)(*byte & 0x7f) << shift;
    *at = byte;
    return value;
}

/* Bytes that are being read. */
struct span {
    const uint8_t *at, *end;
};

/* Returns false if the bytes end before the number does. */
static inline bool varint_read(struct span *span, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; span->at < span->end && shift < 64; shift += 7) {
        *value |= (uint64_t)(*span->at & 0x7f) << shift;
        if (!(*span->at++ & 0x80))
            return true;
    }
    return false;
}

static inline trace_status varint_append(byte_array *bytes, uint64_t value)
{
    TRACE_TRY(array_reserve(bytes, bytes->count + VARINT_MAX_SIZE));
    for (; value >= 0x80; value >>= 7)
        bytes->items[bytes->count++] = value | 0x80;
    bytes->items[bytes->count++] = value;
    return TRACE_OK;
}

#endif
