/* Comparing times and indexes. */
#ifndef MPITRACE_BASE_ORDER_H
#define MPITRACE_BASE_ORDER_H

#include <stdint.h>
#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* qsort() may not be given the NULL items of an empty array. */
#define array_sort(array, compare)                                                                 \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)       \
                    : (void)0)

/* For qsort(). They also order structures by a first field of that type. */
int compare_indexes(const void *left, const void *right); /* uint32_t */
int compare_keys(const void *left, const void *right);    /* uint64_t */
int compare_doubles(const void *left, const void *right);

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t clamped(uint64_t time, uint64_t from, uint64_t to)
{
    return earlier(later(time, from), to);
}

/* The length of the part of [begin, end] that lies in [from, to]. */
static inline uint64_t overlap(uint64_t begin, uint64_t end, uint64_t from, uint64_t to)
{
    begin = later(begin, from);
    end = earlier(end, to);
    return end > begin ? end - begin : 0;
}

/* The index of the first sorted row that is not below the key. `compare` gets a row and the key. */
static inline size_t lower_bound(const void *key, const void *rows, size_t count, size_t row_size,
                                 int (*compare)(const void *, const void *))
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare((const char *)rows + middle * row_size, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * The first index in [first, end) whose value is above `key`, or `end`. The values ascend, and lie
 * `stride` bytes apart. It is quick when the answer is near `hint`.
 */
static inline uint32_t gallop(const uint64_t *values, size_t stride, uint32_t first, uint32_t end,
                              uint64_t key, uint32_t hint)
{
    size_t step = stride / sizeof *values;
    uint32_t low = clamped(hint, first, end), high = low;
    for (uint32_t jump = 1; low > first && values[(low - 1) * step] > key; jump *= 2) {
        high = low - 1;
        low -= earlier(jump, low - first);
    }
    for (uint32_t jump = 1; high < end && values[high * step] <= key; jump *= 2) {
        low = high + 1;
        high += earlier(jump, end - high);
    }
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (values[middle * step] > key)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

#endif
