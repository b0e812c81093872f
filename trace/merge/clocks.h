/*
 * Maps each clock domain's ticks to nanoseconds on rank 0's monotonic clock. The mapping is one
 * straight line for each domain, drawn from the readings of all its ranks, so ranks that share a
 * clock keep their order exactly.
 */
#ifndef MPITRACE_MERGE_CLOCKS_H
#define MPITRACE_MERGE_CLOCKS_H

#include "trace/base/map.h"
#include "trace/team/team.h"

#define CLOCK_LATEST_NS (UINT64_C(1) << 62)

struct clock_reading {
    uint64_t ticks, monotonic, realtime;
};

struct clock_sync {
    uint64_t monotonic, offset, uncertainty;
};

/* What a rank, or all ranks of a domain, recorded about their clock. */
struct clock_evidence {
    uint64_t domain, ticks_per_second;
    bool has_readings, has_first_sync, has_last_sync;
    struct clock_reading first, last;
    struct clock_sync first_sync, last_sync;
};

struct clock_line {
    uint64_t ticks; /* a point on the line */
    int64_t ns;
    int64_t slope; /* nanoseconds a tick, in units of 2^-CLOCK_SLOPE_BITS */
};

enum { CLOCK_SLOPE_BITS = 48 };

struct clock_domain {
    struct clock_evidence evidence;
    struct clock_line line;
    uint64_t uncertainty; /* of its offset, in ns */
    uint64_t synced_at;   /* when that was first measured, on rank 0's clock */
    bool drift_is_known;
};

struct clocks {
    ARRAY(struct clock_domain) domains; /* after clocks_agree(): by lowest rank, on every member */
    struct map numbers;
    uint64_t uncertainty;  /* the largest */
    bool guessed_offsets;  /* some domain never synchronised, and was placed by the time of day */
    int64_t realtime_lead; /* the time of day minus the trace's time, or 0 if that is unknown */
};

void clock_add_reading(struct clock_evidence *evidence, struct clock_reading reading);
void clock_add_sync(struct clock_evidence *evidence, struct clock_sync sync);

/* Takes one rank's evidence. Ranks must come in ascending order. */
trace_status clocks_add(struct clocks *clocks, const struct clock_evidence *evidence);

/* Collective: shares the evidence and draws the lines. */
trace_status clocks_agree(struct clocks *clocks, const struct team *team);

/* How far apart two domains' mapped clocks can be at a time. */
uint64_t clocks_tolerance(const struct clocks *clocks, uint32_t a, uint32_t b, uint64_t time);

/* Makes a domain's clock run faster by a fraction, from the moment that it synchronised. */
void clock_adjust_rate(struct clock_domain *domain, double fraction);

void clocks_free(struct clocks *clocks);

static inline uint64_t clock_to_ns(const struct clock_line *line, uint64_t ticks)
{
    __int128 ns =
        line->ns + ((__int128)(int64_t)(ticks - line->ticks) * line->slope >> CLOCK_SLOPE_BITS);
    return (unsigned __int128)ns < CLOCK_LATEST_NS ? (uint64_t)ns : ns < 0 ? 0 : CLOCK_LATEST_NS;
}

#endif
