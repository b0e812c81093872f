/*
 * Numbers of variable length, as journals, packs and the page store them: seven bits a byte, lowest
 * first, with the top bit set where more follow.
 */
#ifndef MPITRACE_BASE_VARINT_H
#define MPITRACE_BASE_VARINT_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

/* A signed number is stored as 0, -1, 1, -2 and so on, so that a small one stays short. */
static inline uint64_t zigzag_decode(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static inline uint64_t zigzag_encode(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

/* Bytes that are being read. */
struct span {
    const uint8_t *at, *end;
};

static inline struct span span_of(const byte_array *bytes)
{
    return (struct span){bytes->items, bytes->count ? bytes->items + bytes->count : bytes->items};
}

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

/* Writes a number into VARINT_MAX_SIZE bytes at most, and returns its end. */
static inline __attribute__((always_inline)) uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    return at;
}

/* The same without a loop, for a number from 2^14 to below 2^28. It overwrites four bytes. */
static inline uint8_t *varint_put_three_or_four(uint8_t *at, uint32_t value)
{
    uint32_t halves = value + 3 * (value & ~0x3fffU), groups = halves + (halves & 0x3f803f80);
    bool has_four = value >= 1 << 21;
    uint32_t bytes = htole32(groups | (has_four ? 0x808080 : 0x8080));
    memcpy(at, &bytes, sizeof bytes);
    return at + 3 + has_four;
}

static inline trace_status varint_append(byte_array *bytes, uint64_t value)
{
    TRACE_TRY(array_reserve(bytes, bytes->count + VARINT_MAX_SIZE));
    bytes->count = varint_put(bytes->items + bytes->count, value) - bytes->items;
    return TRACE_OK;
}

#endif
