/*
 * An array of fixed-size items that may outgrow memory. A cache of pages holds what is in use, and
 * the rest goes to a scratch file, which is created only when it is needed. The first error stays
 * in `status`, and from then on items read as zeros, so callers need check only now and then.
 * An item that was never written reads as zeros too.
 */
#ifndef MPITRACE_BASE_PAGED_ARRAY_H
#define MPITRACE_BASE_PAGED_ARRAY_H

#include <pthread.h>
#include <stdbool.h>

#include "trace/base/array.h"

enum { PAGED_PAGE_ITEMS = 64, PAGED_LARGEST_ITEM = 128 };

struct cached_page {
    uint64_t number; /* plus one; zero in a slot that is unused */
    bool dirty;
};

struct paged_array {
    size_t item_size;
    uint64_t count;
    struct cached_page *cache;
    uint8_t *items; /* of all the pages in the cache */
    size_t cache_mask;
    const char *folder;
    int file;
    uint64_t pages_in_file;
    pthread_mutex_t lock;
    trace_status status;
    _Alignas(uint64_t) uint8_t zeros[PAGED_PAGE_ITEMS * PAGED_LARGEST_ITEM]; /* after an error */
};

/* Uses up to about `memory` bytes, from its first use on. */
void paged_start(struct paged_array *array, size_t item_size, size_t memory, const char *folder);

/* A zeroed one may be freed too. */
void paged_free(struct paged_array *array);

uint8_t *paged_load_page(struct paged_array *array, uint64_t number, bool dirty);

/* The item stays where it is until the next use of the array. */
static inline void *paged_at(struct paged_array *array, uint64_t index, bool dirty)
{
    uint64_t number = index / PAGED_PAGE_ITEMS;
    struct cached_page *page = array->cache ? &array->cache[number & array->cache_mask] : NULL;
    if (!page || page->number != number + 1)
        return paged_load_page(array, number, dirty) + index % PAGED_PAGE_ITEMS * array->item_size;
    page->dirty |= dirty;
    return array->items +
           (index & ((array->cache_mask + 1) * PAGED_PAGE_ITEMS - 1)) * array->item_size;
}

static inline const void *paged_read(struct paged_array *array, uint64_t index)
{
    return paged_at(array, index, false);
}

static inline void *paged_change(struct paged_array *array, uint64_t index)
{
    return paged_at(array, index, true);
}

/* Room for one more item, whose index is `count` before the call. */
static inline void *paged_append(struct paged_array *array)
{
    return paged_at(array, array->count++, true);
}

/* Copies the page that holds an item. Alone among these, it may be called by several threads. */
trace_status paged_copy_page(struct paged_array *array, uint64_t index, void *items);

#endif
