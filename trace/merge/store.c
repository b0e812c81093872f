#include "trace/merge/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"

/* Most use is in order, so neighbouring pages move to and from the file together. */
enum { PAGES_AT_ONCE = 32, PAGES_TO_READ_AHEAD = 3 };

void store_start(struct store *store, size_t item_size, size_t memory, const char *folder)
{
    size_t pages = 1;
    while (2 * pages * STORE_PAGE_ITEMS * item_size <= memory)
        pages *= 2;
    *store = (struct store){.item_size = item_size,
                            .cache = calloc(pages, sizeof *store->cache),
                            .items = calloc(pages, STORE_PAGE_ITEMS * item_size),
                            .cache_mask = pages - 1,
                            .folder = folder,
                            .file = -1,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!store->cache || !store->items)
        store->status = trace_no_memory();
}

void store_free(struct store *store)
{
    free(store->items);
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

static size_t page_size(const struct store *store)
{
    return STORE_PAGE_ITEMS * store->item_size;
}

static bool holds(const struct store *store, uint64_t number)
{
    return store->cache[number & store->cache_mask].number == number + 1;
}

/* How many pages can move together with the one in that place. */
static size_t longest_run(const struct store *store, size_t place)
{
    size_t to_end = store->cache_mask + 1 - place, to_edge = PAGES_AT_ONCE - place % PAGES_AT_ONCE;
    return to_end < to_edge ? to_end : to_edge;
}

static bool save_pages(struct store *store, size_t place)
{
    struct store_page *pages = &store->cache[place];
    uint64_t first = pages->number - 1;
    size_t count = 0, most = longest_run(store, place);
    for (; count < most && pages[count].dirty && holds(store, first + count); count++)
        pages[count].dirty = false;
    if (count == 0)
        return true;
    if (first + count > store->pages_in_file)
        store->pages_in_file = first + count;
    return (store->file >= 0 || open_file(store)) &&
           file_write_at(store->file, store->items + place * page_size(store),
                         count * page_size(store), first * page_size(store));
}

static size_t pages_to_load(const struct store *store, uint64_t number)
{
    for (uint64_t back = 1; back <= PAGES_TO_READ_AHEAD; back++)
        if (number < back || !holds(store, number - back))
            return 1;
    size_t count = 1, most = longest_run(store, number & store->cache_mask);
    while (count < most && number + count < store->pages_in_file && !holds(store, number + count))
        count++;
    return count;
}

static bool load_pages(struct store *store, uint64_t number)
{
    size_t place = number & store->cache_mask, count = pages_to_load(store, number);
    for (size_t i = 0; i < count; i++)
        if (!save_pages(store, place + i))
            return false;
    if (number < store->pages_in_file &&
        file_read_at(store->file, store->items + place * page_size(store), count * page_size(store),
                     number * page_size(store)) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        store->cache[place + i].number = number + i + 1;
    return true;
}

uint8_t *store_load_page(struct store *store, uint64_t number, bool dirty)
{
    if (store->status == TRACE_OK && store->cache && !load_pages(store, number))
        store->status =
            trace_fail("cannot use a scratch file in %s: %s", store->folder, strerror(errno));
    if (store->status != TRACE_OK || !store->cache)
        return memset(store->nothing, 0, sizeof store->nothing);
    store->cache[number & store->cache_mask].dirty = dirty;
    return store->items + (number & store->cache_mask) * page_size(store);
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
