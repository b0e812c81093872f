#include "trace/base/paged_array.h"

#include <string.h>

#include "trace/base/files.h"
#include "trace/base/scratch.h"

/* Most use is in order, so neighbouring pages move to and from the file together. */
enum { PAGES_AT_ONCE = 32, PAGES_TO_READ_AHEAD = 3 };

void paged_start(struct paged_array *array, size_t item_size, size_t memory, const char *folder)
{
    size_t pages = 1;
    while (2 * pages * PAGED_PAGE_ITEMS * item_size <= memory)
        pages *= 2;
    *array = (struct paged_array){.item_size = item_size,
                                  .cache_mask = pages - 1,
                                  .folder = folder,
                                  .file = -1,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
}

void paged_free(struct paged_array *array)
{
    free(array->items);
    free(array->cache);
    if (array->item_size && array->file >= 0)
        scratch_close(array->file);
    *array = (struct paged_array){0};
}

static size_t page_size(const struct paged_array *array)
{
    return PAGED_PAGE_ITEMS * array->item_size;
}

static bool holds(const struct paged_array *array, uint64_t number)
{
    return array->cache[number & array->cache_mask].number == number + 1;
}

/* How many pages can move together with the one in that slot. */
static size_t longest_run(const struct paged_array *array, size_t slot)
{
    size_t to_end = array->cache_mask + 1 - slot, to_edge = PAGES_AT_ONCE - slot % PAGES_AT_ONCE;
    return to_end < to_edge ? to_end : to_edge;
}

static bool save_pages(struct paged_array *array, size_t slot)
{
    struct cached_page *pages = &array->cache[slot];
    uint64_t first = pages->number - 1;
    size_t count = 0, most = longest_run(array, slot);
    for (; count < most && pages[count].dirty && holds(array, first + count); count++)
        pages[count].dirty = false;
    if (count == 0)
        return true;
    if (first + count > array->pages_in_file)
        array->pages_in_file = first + count;
    return (array->file >= 0 || (array->file = scratch_open(array->folder)) >= 0) &&
           file_write_at(array->file, array->items + slot * page_size(array),
                         count * page_size(array), first * page_size(array));
}

static size_t pages_to_load(const struct paged_array *array, uint64_t number)
{
    for (uint64_t back = 1; back <= PAGES_TO_READ_AHEAD; back++)
        if (number < back || !holds(array, number - back))
            return 1;
    size_t count = 1, most = longest_run(array, number & array->cache_mask);
    while (count < most && number + count < array->pages_in_file && !holds(array, number + count))
        count++;
    return count;
}

static bool load_pages(struct paged_array *array, uint64_t number)
{
    size_t slot = number & array->cache_mask, count = pages_to_load(array, number);
    for (size_t i = 0; i < count; i++)
        if (!save_pages(array, slot + i))
            return false;
    uint8_t *items = array->items + slot * page_size(array);
    if (number >= array->pages_in_file)
        memset(items, 0, page_size(array));
    else if (file_read_at(array->file, items, count * page_size(array), number * page_size(array)) <
             0)
        return false;
    for (size_t i = 0; i < count; i++)
        array->cache[slot + i].number = number + i + 1;
    return true;
}

static trace_status allocate_cache(struct paged_array *array)
{
    array->items = calloc(array->cache_mask + 1, page_size(array));
    array->cache = array->items ? calloc(array->cache_mask + 1, sizeof *array->cache) : NULL;
    return array->cache ? TRACE_OK : trace_no_memory();
}

uint8_t *paged_load_page(struct paged_array *array, uint64_t number, bool dirty)
{
    if (array->status == TRACE_OK && !array->cache)
        array->status = allocate_cache(array);
    if (array->status == TRACE_OK && array->cache && !load_pages(array, number))
        array->status = scratch_fail(array->folder);
    if (array->status != TRACE_OK || !array->cache)
        return memset(array->zeros, 0, sizeof array->zeros);
    array->cache[number & array->cache_mask].dirty = dirty;
    return array->items + (number & array->cache_mask) * page_size(array);
}

trace_status paged_copy_page(struct paged_array *array, uint64_t index, void *items)
{
    pthread_mutex_lock(&array->lock);
    memcpy(items, paged_read(array, index - index % PAGED_PAGE_ITEMS),
           PAGED_PAGE_ITEMS * array->item_size);
    trace_status status = array->status;
    pthread_mutex_unlock(&array->lock);
    return status == TRACE_OK ? status : trace_fail("cannot read the merger's scratch file");
}
