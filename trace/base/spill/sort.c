#include "trace/base/spill/sort.h"

#include <stdlib.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/base/spill/spill.h"

enum { RUN_BYTES = 1 << 18 };

struct sorting {
    size_t size;
    sort_comparison *compare;
    void *context;
};

/* Merges two neighbours in place, through a copy of the first. Order that is there costs little. */
static void merge(const struct sorting *how, char *first, char *second, const char *end, char *copy)
{
    size_t size = how->size;
    if (how->compare(second - size, second, how->context) <= 0)
        return;
    const char *left = memcpy(copy, first, second - first), *left_end = left + (second - first);
    for (; left < left_end && second < end; first += size) {
        bool is_left = how->compare(left, second, how->context) <= 0;
        memcpy(first, is_left ? left : second, size);
        left += is_left ? size : 0;
        second += is_left ? 0 : size;
    }
    memcpy(first, left, left_end - left);
}

bool spill_sort(void *items, size_t count, size_t size, sort_comparison *compare, void *context)
{
    size_t total = count * size;
    if (size == 0 || total <= RUN_BYTES || !(pager_holds(items) || spill_is_due(total, 1, 0)))
        return false;
    char *first = items, *copy = spill_allocate(total);
    if (!pager_holds(copy)) {
        free(copy);
        return false;
    }
    size_t run = later(RUN_BYTES / size, 1) * size;
    for (size_t at = 0; at < total; at += run)
        qsort_r(first + at, earlier(run, total - at) / size, size, compare, context);
    struct sorting how = {size, compare, context};
    for (; run < total; run *= 2)
        for (size_t at = 0; at + run < total; at += 2 * run)
            merge(&how, first + at, first + at + run, first + earlier(at + 2 * run, total), copy);
    pager_free(copy);
    return true;
}
