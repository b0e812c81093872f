/*
 * Converts ticks to nanoseconds on rank 0's monotonic clock. A domain is the ranks that read the
 * same clock, usually a host. Each domain has one linear conversion, fitted to the measurements of
 * all its ranks, so their events keep their order exactly.
 */
#ifndef MPITRACE_MERGE_RANKS_CLOCKS_H
#define MPITRACE_MERGE_RANKS_CLOCKS_H

#include "trace/base/keyed_array.h"
#include "trace/team/team.h"

#define CLOCK_LATEST_NS (UINT64_C(1) << 62)

/* A JOURNAL_CLOCK: three clocks, read at the same moment. */
struct clock_record {
    uint64_t ticks, monotonic, realtime;
};

/* A JOURNAL_SYNC: the offset to rank 0's clock, as it was at a moment. */
struct clock_sync {
    uint64_t monotonic, offset, uncertainty;
};

/* What a rank, or all ranks of a domain, recorded about their clock. */
struct clock_measurements {
    uint64_t domain, ticks_per_second;
    bool has_records, has_first_sync, has_last_sync;
    struct clock_record first, last;
    struct clock_sync first_sync, last_sync;
};

struct clock_conversion {
    uint64_t ticks; /* a moment, before and after conversion */
    int64_t ns;
    int64_t slope; /* nanoseconds a tick, in units of 2^-CLOCK_SLOPE_BITS */
};

enum { CLOCK_SLOPE_BITS = 48 };

struct clock_domain {
    struct clock_measurements measured;
    struct clock_conversion conversion;
    uint64_t uncertainty; /* of its offset, in ns */
    uint64_t synced_at;   /* when that was first measured, on rank 0's clock */
    bool drift_is_known;
};

struct clocks {
    /* By a journal's clock_domain. After clocks_agree(), every member has all, by lowest rank. */
    KEYED_ARRAY(struct clock_domain) domains;
    uint64_t uncertainty;    /* the largest */
    bool may_break_order;    /* a message between domains may seem to end before it began */
    bool guessed_offsets;    /* some domain never synchronised, and is aligned by the time of day */
    int64_t realtime_offset; /* the time of day minus the trace's time, or 0 if that is unknown */
};

void clock_add_record(struct clock_measurements *measured, struct clock_record record);
void clock_add_sync(struct clock_measurements *measured, struct clock_sync sync);

/* Takes one rank's measurements. Ranks must come in ascending order. */
trace_status clocks_add(struct clocks *clocks, const struct clock_measurements *measured);

/* Collective: shares the measurements and fits the conversions. */
trace_status clocks_agree(struct clocks *clocks, const struct team *team);

/* How far apart two domains' mapped clocks can be at a time. */
uint64_t clocks_tolerance(const struct clocks *clocks, uint32_t a, uint32_t b, uint64_t time);

/* Makes a domain's clock run faster by a fraction, from the moment that it synchronised. */
void clock_adjust_rate(struct clock_domain *domain, double fraction);

void clocks_free(struct clocks *clocks);

static inline uint64_t clock_to_ns(const struct clock_conversion *clock, uint64_t ticks)
{
    __int128 ns =
        clock->ns + ((__int128)(int64_t)(ticks - clock->ticks) * clock->slope >> CLOCK_SLOPE_BITS);
    return (unsigned __int128)ns < CLOCK_LATEST_NS ? (uint64_t)ns : ns < 0 ? 0 : CLOCK_LATEST_NS;
}

#endif
