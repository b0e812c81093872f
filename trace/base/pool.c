#include "trace/base/pool.h"

#include <string.h>

trace_status pool_intern(struct pool *pool, const void *data, size_t size, uint32_t *number)
{
    uint64_t hash = hash_bytes(0, data, size), found;
    for (; (found = map_get(&pool->by_hash, hash)) != MAP_ABSENT; hash++) {
        const struct pool_item *item = &pool->list.items[found];
        if (item->size == size && (size == 0 || memcmp(item->data, data, size) == 0)) {
            *number = found;
            return TRACE_OK;
        }
    }
    TRACE_TRY(array_reserve(&pool->list, pool->list.count + 1));
    char *copy = calloc(size + 1, 1);
    if (!copy || map_put(&pool->by_hash, hash, pool->list.count) != TRACE_OK) {
        free(copy);
        return trace_no_memory();
    }
    if (size)
        memcpy(copy, data, size);
    *number = pool->list.count;
    pool->list.items[pool->list.count++] = (struct pool_item){copy, size};
    return TRACE_OK;
}

trace_status pool_intern_text(struct pool *pool, const char *text, uint32_t *number)
{
    return pool_intern(pool, text, strlen(text), number);
}

void pool_free(struct pool *pool)
{
    for (size_t i = 0; i < pool->list.count; i++)
        free(pool->list.items[i].data);
    array_free(&pool->list);
    map_free(&pool->by_hash);
}
