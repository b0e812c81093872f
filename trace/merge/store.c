#include "trace/merge/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"

enum { LARGEST_ITEM = 128 };

void store_start(struct store *store, size_t item_size, size_t memory, const char *folder)
{
    size_t pages = 1;
    while (2 * pages * STORE_PAGE_ITEMS * item_size <= memory)
        pages *= 2;
    *store = (struct store){.item_size = item_size,
                            .cache = calloc(pages, sizeof *store->cache),
                            .cache_mask = pages - 1,
                            .folder = folder,
                            .file = -1,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!store->cache)
        store->status = trace_no_memory();
}

void store_free(struct store *store)
{
    for (size_t i = 0; store->cache && i <= store->cache_mask; i++)
        free(store->cache[i].items);
    free(store->cache);
    if (store->item_size && store->file >= 0)
        close(store->file);
    *store = (struct store){0};
}

static bool open_file(struct store *store)
{
    char path[PATH_MAX];
    file_join(path, store->folder, "scratch-XXXXXX");
    store->file = mkostemp(path, O_CLOEXEC);
    return store->file >= 0 && unlink(path) == 0;
}

static trace_status swap_page(struct store *store, struct store_page *page, uint64_t number)
{
    size_t size = STORE_PAGE_ITEMS * store->item_size;
    if (!page->items && !(page->items = calloc(1, size)))
        return trace_no_memory();
    if (page->dirty && page->number >= store->pages_in_file)
        store->pages_in_file = page->number + 1;
    if ((page->dirty && ((store->file < 0 && !open_file(store)) ||
                         !file_write_at(store->file, page->items, size, page->number * size))) ||
        (number < store->pages_in_file &&
         file_read_at(store->file, page->items, size, number * size) < 0))
        return trace_fail("cannot use a scratch file in %s: %s", store->folder, strerror(errno));
    page->number = number;
    page->dirty = false;
    return TRACE_OK;
}

uint8_t *store_load_page(struct store *store, uint64_t number, bool dirty)
{
    static _Alignas(uint64_t) uint8_t nothing[STORE_PAGE_ITEMS * LARGEST_ITEM];
    if (store->cache && store->status == TRACE_OK) {
        struct store_page *page = &store->cache[number & store->cache_mask];
        store->status = swap_page(store, page, number);
        page->dirty |= dirty;
        if (store->status == TRACE_OK)
            return page->items;
    }
    return memset(nothing, 0, sizeof nothing);
}

trace_status store_copy_page(struct store *store, uint64_t index, void *items)
{
    pthread_mutex_lock(&store->lock);
    memcpy(items, store_read(store, index - index % STORE_PAGE_ITEMS),
           STORE_PAGE_ITEMS * store->item_size);
    trace_status status = store->status;
    pthread_mutex_unlock(&store->lock);
    return status == TRACE_OK ? status : trace_fail("cannot read the merger's scratch file");
}
