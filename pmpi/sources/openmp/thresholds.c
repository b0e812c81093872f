#include "pmpi/sources/openmp/thresholds.h"

#include "pmpi/record/clock.h"

enum {
    TINY_US = 100,
    SPAN_US = 10000,
    GAP_US = 1000,
    MOST_RAISE = 16,
    /* A raised threshold is halved once no thread has come near the limit for so many spans. */
    QUIET_SPANS = 20,
};

struct thresholds thresholds;
static uint64_t least_tiny;
static _Atomic uint64_t needed_at;

void thresholds_start(void)
{
    uint64_t millisecond = clock_ticks_per_second() / 1000;
    thresholds.span = millisecond * SPAN_US / 1000;
    thresholds.gap = millisecond * GAP_US / 1000;
    thresholds.tiny = least_tiny = millisecond * TINY_US / 1000;
}

/* Returns whether it is raised. Threads that race here at worst take a step too many or too few. */
static bool adapt_tiny(uint32_t bytes, uint64_t elapsed, uint64_t now)
{
    uint64_t tiny = thresholds.tiny, wanted = tiny;
    if (bytes > MOST_BYTES_IN_SPAN && elapsed <= thresholds.span)
        wanted = tiny < MOST_RAISE * least_tiny ? 2 * tiny : tiny;
    else if (tiny == least_tiny)
        return false;
    else if (bytes < MOST_BYTES_IN_SPAN / 4 && now < needed_at + QUIET_SPANS * thresholds.span)
        return true;
    else if (bytes < MOST_BYTES_IN_SPAN / 4)
        wanted = tiny / 2;
    needed_at = now;
    if (wanted != tiny)
        atomic_compare_exchange_strong(&thresholds.tiny, &tiny, wanted);
    return wanted > least_tiny;
}

void rate_begin_span(struct construct_rate *rate, uint64_t now)
{
    uint64_t elapsed = now - rate->since;
    bool is_raised = adapt_tiny(rate->bytes, elapsed, now);
    bool was_frequent = rate->tiny_constructs > FREQUENT_IN_SPAN && elapsed < 2 * thresholds.span;
    *rate = (struct construct_rate){.since = now, .is_frequent = is_raised || was_frequent};
}
