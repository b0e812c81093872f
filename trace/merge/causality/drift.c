/*
 * Estimates the drift of clocks that missed their last synchronisation. Every message says that its
 * receiver's clock must run at least so much faster than it seems to, relative to its sender's.
 * The smallest rates that satisfy all messages are found by relaxation.
 */
#include <string.h>

#include "trace/merge/causality/pass.h"

enum { MAX_ROUNDS = 1024 };

/* Rates are whole numbers of this unit. Bounds are kept above zero by adding LARGEST_RATE. */
static const double RATE_UNIT = 1e-12;
static const int64_t LARGEST_RATE = 1000000000;

/* Domains whose drift was measured keep rank 0's rate. */
static uint32_t rate_number(const struct clocks *clocks, uint32_t domain)
{
    return clocks->domains.items[domain].drift_is_known ? 0 : domain;
}

trace_status drift_observe(struct causality_pass *pass, const struct endpoint *cause,
                           const struct endpoint *effect)
{
    const struct clocks *clocks = pass->clocks;
    const struct clock_domain *from = &clocks->domains.items[cause->domain];
    const struct clock_domain *to = &clocks->domains.items[effect->domain];
    uint64_t sender = rate_number(clocks, cause->domain);
    uint64_t receiver = rate_number(clocks, effect->domain);
    double elapsed = (int64_t)(effect->end - to->synced_at);
    if (sender == receiver || elapsed <= 0)
        return TRACE_OK;
    double early = (int64_t)(cause->begin - effect->end - from->uncertainty - to->uncertainty);
    double rate = early / elapsed / RATE_UNIT;
    if (rate <= -(double)LARGEST_RATE || rate >= (double)LARGEST_RATE)
        return TRACE_OK;
    uint64_t key = sender << 32 | receiver, bound = (int64_t)rate + LARGEST_RATE;
    uint64_t known = map_get(&pass->drift_bounds, key);
    return known == MAP_ABSENT || bound > known ? map_put(&pass->drift_bounds, key, bound)
                                                : TRACE_OK;
}

/* Returns whether the rates have settled. They do not if the messages contradict each other. */
static bool relax(const struct causality_pass *pass, uint64_t *rates, uint64_t *before,
                  size_t count)
{
    for (size_t round = 0; round <= count && round < MAX_ROUNDS; round++) {
        memcpy(before, rates, count * sizeof *rates);
        for (size_t i = 0; i < pass->drift_bounds.capacity; i++) {
            struct map_cell bound = pass->drift_bounds.cells[i];
            if (bound.value == MAP_ABSENT)
                continue;
            int64_t needed = before[bound.key >> 32] + bound.value - LARGEST_RATE;
            if (needed > (int64_t)rates[(uint32_t)bound.key])
                rates[(uint32_t)bound.key] = needed;
        }
        team_reduce(pass->team, rates, count, TEAM_MAX);
        if (memcmp(before, rates, count * sizeof *rates) == 0)
            return true;
    }
    return false;
}

trace_status drift_correct(struct causality_pass *pass, bool *corrected)
{
    struct clocks *clocks = pass->clocks;
    size_t count = clocks->domains.count;
    uint64_t *rates = calloc(2 * count, sizeof *rates);
    trace_status status = team_agree(pass->team, rates ? TRACE_OK : trace_no_memory());
    *corrected = false;
    if (status == TRACE_OK && rates && relax(pass, rates, rates + count, count))
        for (size_t domain = 1; domain < count; domain++) {
            int64_t rate = rates[rate_number(clocks, domain)] - rates[0];
            clock_adjust_rate(&clocks->domains.items[domain], rate * RATE_UNIT);
            *corrected |= rate != 0;
        }
    free(rates);
    return status;
}
