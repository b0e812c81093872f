#include "pmpi/budget/space.h"

#include <string.h>
#include <sys/mman.h>

#include "pmpi/guest/guest.h"
#include "trace/base/order.h"

enum { FIRST_CAPACITY = 256 };

/* By offset. No two touch. */
static struct free_range {
    uint64_t offset, size;
} * ranges;
static size_t count, capacity;
static uint64_t total, taken_end;

static bool make_room(void)
{
    if (count < capacity)
        return true;
    size_t doubled = later(2 * capacity, FIRST_CAPACITY);
    struct free_range *grown = guest_map(doubled * sizeof *ranges);
    if (!grown)
        return false;
    if (ranges) {
        memcpy(grown, ranges, count * sizeof *ranges);
        munmap(ranges, capacity * sizeof *ranges);
    }
    ranges = grown;
    capacity = doubled;
    return true;
}

static void remove_range(size_t index)
{
    memmove(&ranges[index], &ranges[index + 1], (--count - index) * sizeof *ranges);
}

static int compare_offset(const void *range, const void *offset)
{
    return COMPARE(((const struct free_range *)range)->offset, *(const uint64_t *)offset);
}

void space_give(uint64_t offset, uint64_t size)
{
    if (!size || !make_room())
        return;
    size_t index = lower_bound(&offset, ranges, count, sizeof *ranges, compare_offset);
    total += size;
    if (index && ranges[index - 1].offset + ranges[index - 1].size == offset) {
        ranges[--index].size += size;
    } else {
        memmove(&ranges[index + 1], &ranges[index], (count++ - index) * sizeof *ranges);
        ranges[index] = (struct free_range){offset, size};
    }
    if (index + 1 < count && offset + size == ranges[index + 1].offset) {
        ranges[index].size += ranges[index + 1].size;
        remove_range(index + 1);
    }
}

bool space_take(uint64_t size, uint64_t *offset)
{
    size_t best = count;
    for (size_t i = 0; i < count; i++)
        if (ranges[i].size >= size && (best == count || ranges[i].size < ranges[best].size))
            best = i;
    if (best == count)
        return false;
    *offset = ranges[best].offset;
    ranges[best].offset += size;
    ranges[best].size -= size;
    total -= size;
    taken_end = later(taken_end, *offset + size);
    if (!ranges[best].size)
        remove_range(best);
    return true;
}

uint64_t space_next_stale(uint64_t *offset)
{
    size_t index = lower_bound(offset, ranges, count, sizeof *ranges, compare_offset);
    if (index == count)
        return 0;
    *offset = ranges[index].offset;
    return overlap(*offset, *offset + ranges[index].size, 0, taken_end);
}

uint64_t space_total(void)
{
    return total;
}

uint64_t space_largest(void)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = later(largest, ranges[i].size);
    return largest;
}
