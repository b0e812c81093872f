/*
 * Converts ticks to nanoseconds on rank 0's monotonic clock. A domain is the ranks that read the
 * same clock, usually a host. Each domain has one conversion, so the events of its ranks keep their
 * order exactly. It is a straight line, fitted here to the measurements of all those ranks, plus
 * the offsets by which trace/merge/alignment bends that.
 */
#ifndef MPITRACE_MERGE_RANKS_CLOCKS_H
#define MPITRACE_MERGE_RANKS_CLOCKS_H

#include "trace/base/keyed_array.h"
#include "trace/team/team.h"

#define CLOCK_LATEST_NS (UINT64_C(1) << 62)
#define CLOCK_LARGEST_OFFSET 0x1p50F /* in ns, two weeks */

/* No oscillator is this far off: more comes from a bad measurement or a clock that was set. */
#define CLOCK_LARGEST_DRIFT 1e-3F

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

/* The run, cut into `count` pieces of 2^bits ns. The first and the last go on for ever. */
struct clock_pieces {
    uint64_t origin;
    uint32_t count, bits;
};

struct clock_conversion {
    uint64_t ticks; /* a moment, before and after conversion */
    int64_t ns;
    int64_t slope;          /* nanoseconds a tick, in units of 2^-CLOCK_SLOPE_BITS */
    const int64_t *offsets; /* at the ends of the pieces, or NULL if all are zero */
    struct clock_pieces pieces;
};

enum { CLOCK_SLOPE_BITS = 48 };

struct clock_domain {
    struct clock_measurements measured;
    struct clock_conversion conversion;
    int64_t *offsets;     /* for the conversion, if this member owns a rank of the domain */
    uint64_t uncertainty; /* of its synchronisations, in ns */
    uint64_t bend;        /* the most by which its offsets differ from domain 0's */
    uint64_t synced_at;   /* when that was first measured, on rank 0's clock */
    bool drift_is_known;
};

struct clocks {
    /* By a journal's clock_domain. After clocks_agree(), every member has all, by lowest rank. */
    KEYED_ARRAY(struct clock_domain) domains;
    /* How far from rank 0's clock the time of a call can be: at most, and in the mean. */
    uint64_t uncertainty, mean_uncertainty;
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

/* By what fraction a domain's clock is taken to drift unseen. */
double clock_possible_drift(const struct clock_domain *domain);

/* By what fraction the errors of its two synchronisations can have tilted its straight line. */
double clock_possible_slope_error(const struct clock_domain *domain);

/* Puts a domain's changed `offsets` into its conversion, and evens out any that are too steep. */
void clock_use_offsets(struct clock_domain *domain, const struct clock_pieces *pieces);

/* A number of ticks that take less than `ns`, however the clock is bent. */
uint64_t clock_ticks_within(const struct clock_conversion *clock, uint64_t ns);

void clocks_free(struct clocks *clocks);

/* Negative if they are the other way round. */
static inline double clock_difference(uint64_t later, uint64_t earlier)
{
    return (int64_t)(later - earlier);
}

/* The length of so many ticks, or `most` if that is less. */
static inline uint64_t clock_ns_in(const struct clock_conversion *clock, uint64_t ticks,
                                   uint64_t most)
{
    unsigned __int128 ns = (unsigned __int128)ticks * clock->slope >> CLOCK_SLOPE_BITS;
    return ns < most ? ns : most;
}

static inline double clock_piece_length(const struct clock_pieces *pieces)
{
    return UINT64_C(1) << pieces->bits;
}

static inline uint64_t clock_piece_at(const struct clock_pieces *pieces, uint64_t time)
{
    uint64_t piece = (time - pieces->origin) >> pieces->bits;
    return time < pieces->origin ? 0 : piece < pieces->count ? piece : pieces->count - 1;
}

static inline uint64_t clock_piece_end(const struct clock_pieces *pieces, uint64_t piece)
{
    return piece + 1 < pieces->count ? pieces->origin + ((piece + 1) << pieces->bits)
                                     : CLOCK_LATEST_NS;
}

static inline int64_t clock_offset_at(const struct clock_conversion *clock, __int128 ns)
{
    const struct clock_pieces *pieces = &clock->pieces;
    __int128 since = ns - pieces->origin;
    if ((unsigned __int128)since >= (uint64_t)pieces->count << pieces->bits)
        return clock->offsets[since < 0 ? 0 : pieces->count];
    const int64_t *ends = &clock->offsets[(uint64_t)since >> pieces->bits];
    int64_t part = (uint64_t)since << (64 - pieces->bits) >> 1; /* in units of 2^-63 */
    return ends[0] + (int64_t)((__int128)(ends[1] - ends[0]) * part >> 63);
}

static inline __attribute__((always_inline)) uint64_t
clock_to_ns(const struct clock_conversion *clock, uint64_t ticks)
{
    __int128 ns =
        clock->ns + ((__int128)(int64_t)(ticks - clock->ticks) * clock->slope >> CLOCK_SLOPE_BITS);
    if (clock->offsets)
        ns += clock_offset_at(clock, ns);
    return (unsigned __int128)ns < CLOCK_LATEST_NS ? (uint64_t)ns : ns < 0 ? 0 : CLOCK_LATEST_NS;
}

#endif
