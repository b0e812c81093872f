#include "pmpi/sources/cuda/device_clock.h"

#include "pmpi/record/clock.h"
#include "pmpi/sources/cuda/library.h"

enum { READINGS = 1024, ATTEMPTS = 4 };

static struct reading {
    uint64_t nanoseconds, ticks;
} readings[READINGS];
static uint64_t first, count; /* those from `first` on are kept, and ascend */

static struct reading *reading_at(uint64_t index)
{
    return &readings[index % READINGS];
}

void device_clock_read(void)
{
    struct reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t nanoseconds = 0, before = clock_now();
        cuda.cuptiGetTimestamp(&nanoseconds);
        uint64_t width = clock_now() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct reading){nanoseconds, before + width / 2};
        }
    }
    /* The time of day was set back. */
    while (count > first && reading_at(count - 1)->nanoseconds >= best.nanoseconds)
        count--;
    *reading_at(count++) = best;
    first += count - first > READINGS;
}

uint64_t device_clock_to_ticks(uint64_t nanoseconds)
{
    uint64_t low = first, high = count - 1;
    if (nanoseconds >= reading_at(high)->nanoseconds)
        return reading_at(high)->ticks;
    if (low == high)
        return reading_at(low)->ticks;
    /* A time before all readings follows the line through the first and the last. */
    while (high - low > 1 && nanoseconds >= reading_at(first)->nanoseconds) {
        uint64_t middle = low + (high - low) / 2;
        *(reading_at(middle)->nanoseconds <= nanoseconds ? &low : &high) = middle;
    }
    const struct reading *from = reading_at(low), *to = reading_at(high);
    __int128 ticks = from->ticks + ((__int128)nanoseconds - from->nanoseconds) *
                                       (to->ticks - from->ticks) /
                                       (to->nanoseconds - from->nanoseconds);
    return ticks < 0 ? 0 : (uint64_t)ticks;
}
