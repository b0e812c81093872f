/*
 * An array of fixed-size items that may outgrow memory. A cache of pages holds what is in use, and
 * the rest goes to a nameless file, which is created only when it is needed. An error sticks in
 * `status`, and until someone looks, items read as zeros.
 */
#ifndef MPITRACE_MERGE_STORE_H
#define MPITRACE_MERGE_STORE_H

#include <pthread.h>
#include <stdbool.h>

#include "trace/base/array.h"

enum { STORE_PAGE_ITEMS = 64, STORE_LARGEST_ITEM = 128 };

struct store_page {
    uint64_t number; /* plus one; zero in a place that is unused */
    bool dirty;
};

struct store {
    size_t item_size;
    uint64_t count;
    struct store_page *cache;
    uint8_t *items; /* of all the pages in the cache */
    size_t cache_mask;
    const char *folder;
    int file;
    uint64_t pages_in_file;
    pthread_mutex_t lock;
    trace_status status;
    _Alignas(uint64_t) uint8_t nothing[STORE_PAGE_ITEMS * STORE_LARGEST_ITEM]; /* after an error */
};

/* Uses up to about `memory` bytes. */
void store_start(struct store *store, size_t item_size, size_t memory, const char *folder);

/* A zeroed store may be freed too. */
void store_free(struct store *store);

uint8_t *store_load_page(struct store *store, uint64_t number, bool dirty);

/* The item stays where it is until the next use of the store. */
static inline void *store_at(struct store *store, uint64_t index, bool dirty)
{
    uint64_t number = index / STORE_PAGE_ITEMS;
    struct store_page *page = store->cache ? &store->cache[number & store->cache_mask] : NULL;
    if (!page || page->number != number + 1)
        return store_load_page(store, number, dirty) + index % STORE_PAGE_ITEMS * store->item_size;
    page->dirty |= dirty;
    return store->items +
           (index & ((store->cache_mask + 1) * STORE_PAGE_ITEMS - 1)) * store->item_size;
}

static inline const void *store_read(struct store *store, uint64_t index)
{
    return store_at(store, index, false);
}

static inline void *store_change(struct store *store, uint64_t index)
{
    return store_at(store, index, true);
}

/* Room for one more item, whose index is `count` before the call. */
static inline void *store_append(struct store *store)
{
    return store_at(store, store->count++, true);
}

/* Copies the page that holds an item. Alone among these, it may be called by several threads. */
trace_status store_copy_page(struct store *store, uint64_t index, void *items);

#endif
