/*
 * Growable arrays of any type. A zeroed ARRAY(type) is empty. The macros take a pointer to the
 * array, and evaluate it more than once.
 */
#ifndef MPITRACE_BASE_ARRAY_H
#define MPITRACE_BASE_ARRAY_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "trace/base/status.h"

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* Points `item` to each in turn. The array may not grow meanwhile. */
#define ARRAY_EACH(item, array)                                                                    \
    for (__typeof__(*(array).items) *(item) = (array).items;                                       \
         (item) && (item) < (array).items + (array).count; (item)++)

typedef ARRAY(uint8_t) byte_array;
typedef ARRAY(char *) text_array; /* owns its texts */

/* Returns the items with room for `wanted`, or unmoved and with less room if memory ran out. */
void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. */
#define array_reserve(array, wanted)                                                               \
    ((wanted) <= (array)->capacity ? TRACE_OK                                                      \
     : ((array)->items =                                                                           \
            array_grow((array)->items, &(array)->capacity, (wanted), sizeof *(array)->items),      \
        (wanted) <= (array)->capacity)                                                             \
         ? TRACE_OK                                                                                \
         : TRACE_NO_MEMORY)

#define array_push(array, ...)                                                                     \
    (array_reserve(array, (array)->count + 1) == TRACE_OK                                          \
         ? ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, TRACE_OK)            \
         : TRACE_NO_MEMORY)

/* Returns the items with no more room than they need, or as they were. */
void *array_fit(void *items, size_t *capacity, size_t count, size_t item_size);

#define array_shrink(array)                                                                        \
    ((array)->items =                                                                              \
         array_fit((array)->items, &(array)->capacity, (array)->count, sizeof *(array)->items))

#define array_free(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* Points `items` to `count` zeroed items and one more, so that it is not NULL even for none. */
#define allocate_items(items, count)                                                               \
    (((items) = calloc((size_t)(count) + 1, sizeof *(items))) ? TRACE_OK : trace_no_memory())

/* Zeroed memory that shares no cache line with any other, or NULL. */
void *array_allocate_aligned(size_t count, size_t item_size);

trace_status bytes_append(byte_array *bytes, const void *data, size_t size);

/* Appends a text, made as by printf(). */
trace_status texts_append(text_array *texts, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void texts_free(text_array *texts);

#endif
