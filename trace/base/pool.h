/*
 * A pool gives each distinct string, or run of bytes, a dense number in order of first appearance.
 * A zeroed pool is empty. Items stay where they are until the pool is freed, are aligned for any
 * type, and are followed by a zero byte.
 */
#ifndef MPITRACE_BASE_POOL_H
#define MPITRACE_BASE_POOL_H

#include "trace/base/array.h"
#include "trace/base/map.h"

struct pool_item {
    void *data;
    size_t size;
};

struct pool {
    ARRAY(struct pool_item) list;
    struct map by_hash;
};

trace_status pool_intern(struct pool *pool, const void *data, size_t size, uint32_t *number);
trace_status pool_intern_text(struct pool *pool, const char *text, uint32_t *number);
void pool_free(struct pool *pool);

static inline const char *pool_text(const struct pool *pool, uint32_t number)
{
    return pool->list.items[number].data;
}

#endif
