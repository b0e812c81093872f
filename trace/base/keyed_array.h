/*
 * An array whose items can also be found by a 64-bit key. They stay in the order in which they were
 * added, and the macros of array.h that only read apply to it too. A zeroed one is empty. The
 * macros here evaluate their arguments more than once.
 */
#ifndef MPITRACE_BASE_KEYED_ARRAY_H
#define MPITRACE_BASE_KEYED_ARRAY_H

#include "trace/base/array.h"
#include "trace/base/map.h"

#define KEYED_ARRAY(type)                                                                          \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
        struct map indexes;                                                                        \
    }

/* Points to the key's item, which is added with the given value if it is new. NULL without memory.
 */
#define keyed_item(array, key, ...)                                                                \
    ({                                                                                             \
        uint64_t index_ = map_get(&(array)->indexes, key);                                         \
        if (index_ == MAP_ABSENT && array_push(array, __VA_ARGS__) == TRACE_OK &&                  \
            map_put(&(array)->indexes, key, (array)->count - 1) == TRACE_OK)                       \
            index_ = (array)->count - 1;                                                           \
        index_ == MAP_ABSENT ? NULL : &(array)->items[index_];                                     \
    })

/* Sets `item` to the same, or returns from the calling function as TRACE_TRY() does. */
#define TRY_KEYED_ITEM(item, array, key, ...)                                                      \
    TRACE_TRY(((item) = keyed_item(array, key, __VA_ARGS__)) ? TRACE_OK : TRACE_NO_MEMORY)

#define keyed_free(array) (array_free(array), map_free(&(array)->indexes))

#endif
