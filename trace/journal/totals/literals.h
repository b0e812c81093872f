/* Writes and reads literals of the journal's format. Only for the files of this folder. */
#ifndef MPITRACE_JOURNAL_TOTALS_LITERALS_H
#define MPITRACE_JOURNAL_TOTALS_LITERALS_H

#include "trace/journal/totals/totals.h"

enum {
    LITERAL_MOST_DATA = 16383, /* its size takes two bytes */
    LITERAL_ROOM =
        5 + 2 * VARINT_MAX_SIZE, /* for all but the data of those that are written here */
};

struct parsed_literal {
    unsigned kind;
    uint64_t fields[JOURNAL_MAX_FIELDS];
    struct span data;
};

/* Reads what follows the zero head, but no ticks. Returns false if that is cut off or of no kind.
 */
static inline bool literal_read(struct span *bytes, struct parsed_literal *literal)
{
    if (bytes->end - bytes->at < 2)
        return false;
    unsigned shape = bytes->at[1];
    uint64_t size = 0, ignored;
    literal->kind = bytes->at[0];
    bytes->at += 2;
    for (unsigned i = 0; i < JOURNAL_MAX_FIELDS; i++)
        literal->fields[i] = 0;
    for (unsigned i = 0; i < shape / 2; i++)
        if (!varint_read(bytes, i < JOURNAL_MAX_FIELDS ? &literal->fields[i] : &ignored))
            return false;
    if (shape & 1 && (!varint_read(bytes, &size) || size > (uint64_t)(bytes->end - bytes->at)))
        return false;
    literal->data = (struct span){bytes->at, bytes->at + size};
    bytes->at += size;
    return literal->kind != 0;
}

/* For bytes that hold only untimed literals. At anything else it stops before their end. */
static inline bool literal_next(struct span *bytes, struct parsed_literal *literal)
{
    if (bytes->at == bytes->end || *bytes->at)
        return false;
    struct span rest = {bytes->at + 1, bytes->end};
    if (!literal_read(&rest, literal))
        return false;
    *bytes = rest;
    return true;
}

/* Returns where its data goes. */
static inline uint8_t *literal_begin(uint8_t *at, unsigned kind, const uint64_t *fields,
                                     size_t count)
{
    *at++ = 0;
    *at++ = kind;
    *at++ = 2 * count + 1;
    for (size_t i = 0; i < count; i++)
        at = varint_put(at, fields[i]);
    return at + 2;
}

static inline void literal_end(uint8_t *data, const uint8_t *end)
{
    data[-2] = (end - data) | 0x80;
    data[-1] = (end - data) >> 7;
}

/* A list is its length and its numbers, both without the zeros at its end. */
static inline uint8_t *literal_put_list(uint8_t *at, const uint64_t *numbers, size_t count)
{
    while (count && !numbers[count - 1])
        count--;
    at = varint_put(at, count);
    for (size_t i = 0; i < count; i++)
        at = varint_put(at, numbers[i]);
    return at;
}

/* Numbers that are missing are zero, and further ones are skipped. */
static inline bool literal_read_list(struct span *bytes, uint64_t *numbers, size_t count)
{
    uint64_t given, ignored;
    if (!varint_read(bytes, &given))
        return false;
    for (uint64_t i = 0; i < given; i++)
        if (!varint_read(bytes, i < count ? &numbers[i] : &ignored))
            return false;
    for (uint64_t i = given; i < count; i++)
        numbers[i] = 0;
    return true;
}

/* A sequence of items that are written as the data of as many literals as it takes. */
struct literal_items {
    const void *owner;
    uint64_t end; /* the position after the last */
    /* Starts a literal with the item at `position`, and returns where its data goes. */
    uint8_t *(*begin)(const struct literal_items *items, uint64_t position, uint8_t *at);
    /*
     * Writes one item of up to LITERAL_MOST_ITEM bytes, and moves on. `*context` is zero at the
     * start of a literal. It returns NULL for an item that needs a literal of another kind.
     */
    uint8_t *(*put)(const struct literal_items *items, uint64_t *position, bool is_first,
                    uint64_t *context, uint8_t *at);
};

enum { LITERAL_MOST_ITEM = TOTALS_LEAST_PIECE - LITERAL_ROOM };

/* As totals_encode(). Without `out` it only counts. */
size_t literals_encode(const struct literal_items *items, uint64_t *position, uint8_t *out,
                       size_t size);

/* No less than the items from a position on take, in pieces of any size. */
size_t literals_size(const struct literal_items *items, uint64_t position);

#endif
