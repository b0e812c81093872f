#include "trace/base/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CACHE_LINE = 64 };

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t room = *capacity + *capacity / 2 + 4;
    if (room < wanted)
        room = wanted;
    void *grown = reallocarray(items, room, item_size);
    if (!grown) {
        (void)trace_no_memory();
        return items;
    }
    *capacity = room;
    return grown;
}

void *array_fit(void *items, size_t *capacity, size_t count, size_t item_size)
{
    void *shrunk = count && count < *capacity ? reallocarray(items, count, item_size) : NULL;
    if (shrunk)
        *capacity = count;
    return shrunk ? shrunk : items;
}

void *array_allocate_aligned(size_t count, size_t item_size)
{
    size_t bytes = (count * item_size / CACHE_LINE + 1) * CACHE_LINE;
    void *memory = aligned_alloc(CACHE_LINE, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

trace_status bytes_append(byte_array *bytes, const void *data, size_t size)
{
    if (size == 0)
        return TRACE_OK;
    TRACE_TRY(array_reserve(bytes, bytes->count + size));
    memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
    return TRACE_OK;
}

trace_status texts_append(text_array *texts, const char *format, ...)
{
    TRACE_TRY(array_reserve(texts, texts->count + 1));
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&texts->items[texts->count], format, arguments);
    va_end(arguments);
    texts->count += length >= 0;
    return length >= 0 ? TRACE_OK : trace_no_memory();
}

void texts_free(text_array *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        free(texts->items[i]);
    array_free(texts);
}
