#include "trace/journal/totals/literals.h"

#include <string.h>

/* Returns the bytes of one literal with as many items as fit: 0 if none does. */
static size_t encode_literal(const struct literal_items *items, uint64_t *position, uint8_t *out,
                             size_t size)
{
    uint8_t head[LITERAL_ROOM], item[LITERAL_MOST_ITEM];
    size_t head_size = items->begin(items, *position, head) - head, data_size = 0;
    for (uint64_t context = 0; *position < items->end;) {
        uint64_t next = *position;
        const uint8_t *end = items->put(items, &next, !data_size, &context, item);
        size_t grown = end ? data_size + (end - item) : 0;
        if (!end || grown > LITERAL_MOST_DATA || head_size + grown > size)
            break;
        if (out)
            memcpy(out + head_size + data_size, item, end - item);
        data_size = grown;
        *position = next;
    }
    if (out && data_size) {
        memcpy(out, head, head_size - 2);
        literal_end(out + head_size, out + head_size + data_size);
    }
    return data_size ? head_size + data_size : 0;
}

size_t literals_encode(const struct literal_items *items, uint64_t *position, uint8_t *out,
                       size_t size)
{
    size_t used = 0, added = 1;
    while (*position < items->end && added) {
        added = encode_literal(items, position, out ? out + used : NULL, size - used);
        used += added;
    }
    return used;
}

/*
 * Each further piece costs a head and an address in full. Any two in a row hold more than
 * LITERAL_MOST_ITEM bytes.
 */
size_t literals_size(const struct literal_items *items, uint64_t position)
{
    size_t size = literals_encode(items, &position, NULL, SIZE_MAX);
    return size + size / (LITERAL_MOST_ITEM / 2) * (LITERAL_ROOM + VARINT_MAX_SIZE);
}
