#include "trace/merge/ranks/clocks.h"

#include <math.h>

#include "trace/base/order.h"

/* Records closer than this say less about the rate of ticks than the tracer's estimate. */
static const double SHORTEST_BASELINE_NS = 1e5;
/* What is allowed for when the drift was not measured, and for its wandering when it was. */
static const double UNKNOWN_DRIFT = 1e-4, RESIDUAL_DRIFT = 1e-6;
static const uint64_t TIME_OF_DAY_UNCERTAINTY_NS = 10000000;
static const double SLOPE_UNIT = UINT64_C(1) << CLOCK_SLOPE_BITS;
static const double LARGEST_NS_PER_TICK = 1e4;
enum { STEEPEST_BITS = 6 };

static uint64_t advance(uint64_t value, double by)
{
    return by > -(double)CLOCK_LATEST_NS && by < (double)CLOCK_LATEST_NS ? value + (int64_t)by
                                                                         : value;
}

void clock_add_record(struct clock_measurements *measured, struct clock_record record)
{
    if (!measured->has_records || record.ticks < measured->first.ticks)
        measured->first = record;
    if (!measured->has_records || record.ticks > measured->last.ticks)
        measured->last = record;
    measured->has_records = true;
}

void clock_add_sync(struct clock_measurements *measured, struct clock_sync sync)
{
    measured->has_last_sync = measured->has_first_sync;
    *(measured->has_first_sync ? &measured->last_sync : &measured->first_sync) = sync;
    measured->has_first_sync = true;
}

static void keep_better_sync(bool *has, struct clock_sync *kept, bool offered,
                             const struct clock_sync *sync)
{
    if (offered && (!*has || sync->uncertainty < kept->uncertainty))
        *kept = *sync;
    *has |= offered;
}

trace_status clocks_add(struct clocks *clocks, const struct clock_measurements *measured)
{
    struct clock_domain *domain;
    TRY_KEYED_ITEM(domain, &clocks->domains, measured->domain,
                   (struct clock_domain){.measured = *measured});
    struct clock_measurements *all = &domain->measured;
    if (measured->has_records) {
        clock_add_record(all, measured->first);
        clock_add_record(all, measured->last);
    }
    keep_better_sync(&all->has_first_sync, &all->first_sync, measured->has_first_sync,
                     &measured->first_sync);
    keep_better_sync(&all->has_last_sync, &all->last_sync, measured->has_last_sync,
                     &measured->last_sync);
    return TRACE_OK;
}

static trace_status pack_measurements(void *context, byte_array *packed)
{
    const struct clocks *clocks = context;
    for (size_t i = 0; i < clocks->domains.count; i++)
        TRACE_TRY(bytes_append(packed, &clocks->domains.items[i].measured,
                               sizeof(struct clock_measurements)));
    return TRACE_OK;
}

static trace_status absorb_measurements(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    const struct clock_measurements *measured = data;
    for (size_t i = 0; i < size / sizeof *measured; i++)
        TRACE_TRY(clocks_add(context, &measured[i]));
    return TRACE_OK;
}

static double ns_per_tick(const struct clock_measurements *measured)
{
    double ns = clock_difference(measured->last.monotonic, measured->first.monotonic);
    double ticks = clock_difference(measured->last.ticks, measured->first.ticks);
    double rate = ns >= SHORTEST_BASELINE_NS && ticks > 0 ? ns / ticks
                  : measured->ticks_per_second            ? 1e9 / measured->ticks_per_second
                                                          : 1;
    return rate < LARGEST_NS_PER_TICK ? rate : LARGEST_NS_PER_TICK;
}

static uint64_t realtime_offset(const struct clock_record *record)
{
    return record->realtime - record->monotonic;
}

/* Finds a domain's offset from the reference, and by what fraction that grows. */
static struct clock_sync measure_offset(struct clocks *clocks, struct clock_domain *domain,
                                        double *drift)
{
    const struct clock_measurements *own = &domain->measured;
    const struct clock_measurements *reference = &clocks->domains.items[0].measured;
    struct clock_sync sync = own->first_sync;
    *drift = 0;
    if (own->has_last_sync) {
        double span = clock_difference(own->last_sync.monotonic, sync.monotonic);
        double change = clock_difference(own->last_sync.offset, sync.offset);
        domain->drift_is_known = fabs(change) < CLOCK_LARGEST_DRIFT * span || own == reference;
        if (domain->drift_is_known) {
            *drift = fabs(change) < CLOCK_LARGEST_DRIFT * span ? change / span : 0;
            sync.uncertainty = later(sync.uncertainty, own->last_sync.uncertainty);
        } else {
            /* The better one is taken, but the clock may have jumped between them. */
            uint64_t uncertainty = later(sync.uncertainty, own->last_sync.uncertainty);
            sync = own->last_sync.uncertainty < sync.uncertainty ? own->last_sync : sync;
            sync.uncertainty = advance(uncertainty, fabs(change));
        }
    } else if (!own->has_first_sync) {
        uint64_t offset = realtime_offset(&own->first) - realtime_offset(&reference->first) +
                          reference->first_sync.offset;
        bool is_reference = own == reference;
        sync = (struct clock_sync){own->first.monotonic, offset,
                                   is_reference ? 0 : TIME_OF_DAY_UNCERTAINTY_NS};
        clocks->guessed_offsets |= !is_reference;
    }
    return sync;
}

static void fit_conversion(struct clocks *clocks, struct clock_domain *domain)
{
    const struct clock_measurements *own = &domain->measured;
    double drift;
    struct clock_sync sync = measure_offset(clocks, domain, &drift);
    uint64_t ns = advance(own->first.monotonic + sync.offset,
                          drift * clock_difference(own->first.monotonic, sync.monotonic));
    domain->conversion =
        (struct clock_conversion){.ticks = own->first.ticks,
                                  .ns = (int64_t)ns,
                                  .slope = (int64_t)(ns_per_tick(own) * (1 + drift) * SLOPE_UNIT)};
    domain->synced_at = sync.monotonic + sync.offset;
    domain->uncertainty = sync.uncertainty < CLOCK_LATEST_NS / 4 ? sync.uncertainty : 0;
}

static void clear_measurements(void *clocks)
{
    clocks_free(clocks);
}

trace_status clocks_agree(struct clocks *clocks, const struct team *team)
{
    TRACE_TRY(team_share(team, pack_measurements, absorb_measurements, clear_measurements, clocks));
    for (size_t i = 0; i < clocks->domains.count; i++) {
        struct clock_domain *domain = &clocks->domains.items[i];
        fit_conversion(clocks, domain);
        if (clocks->realtime_offset == 0 && domain->measured.has_records)
            clocks->realtime_offset = domain->measured.first.realtime - domain->conversion.ns;
    }
    return TRACE_OK;
}

double clock_possible_drift(const struct clock_domain *domain)
{
    return domain->drift_is_known ? RESIDUAL_DRIFT : UNKNOWN_DRIFT;
}

double clock_possible_slope_error(const struct clock_domain *domain)
{
    double span = clock_difference(domain->measured.last_sync.monotonic,
                                   domain->measured.first_sync.monotonic);
    return domain->drift_is_known && span > 0 ? 2 * (double)domain->uncertainty / span : 0;
}

uint64_t clocks_tolerance(const struct clocks *clocks, uint32_t a, uint32_t b, uint64_t time)
{
    if (a == b)
        return 0;
    const struct clock_domain *one = &clocks->domains.items[a], *other = &clocks->domains.items[b];
    double drift = (a == 0 || one->drift_is_known) && (b == 0 || other->drift_is_known)
                       ? RESIDUAL_DRIFT
                       : UNKNOWN_DRIFT;
    double elapsed = clock_difference(time, one->synced_at);
    return advance(one->uncertainty + other->uncertainty + one->bend + other->bend,
                   elapsed > 0 ? drift * elapsed : 0);
}

/* Time must never run backward, and no interval may change by much. */
void clock_use_offsets(struct clock_domain *domain, const struct clock_pieces *pieces)
{
    int64_t *offsets = domain->offsets, steepest = INT64_C(1) << (pieces->bits - STEEPEST_BITS);
    bool is_bent = offsets[0] != 0;
    for (size_t knot = 1; knot <= pieces->count; knot++) {
        int64_t step = offsets[knot] - offsets[knot - 1];
        if (llabs(step) > steepest)
            offsets[knot] = offsets[knot - 1] + (step > 0 ? steepest : -steepest);
        is_bent |= step != 0;
    }
    domain->conversion.offsets = is_bent ? offsets : NULL;
    domain->conversion.pieces = *pieces;
}

uint64_t clock_ticks_within(const struct clock_conversion *clock, uint64_t ns)
{
    enum { ROUNDING = 2 };
    if (clock->slope <= 0 || ns <= ROUNDING)
        return 0;
    double ticks = (ns - ROUNDING) * (1 - 1.0 / (1 << STEEPEST_BITS)) * SLOPE_UNIT / clock->slope;
    return ticks < (double)CLOCK_LATEST_NS ? (uint64_t)ticks : CLOCK_LATEST_NS;
}

void clocks_free(struct clocks *clocks)
{
    for (size_t i = 0; i < clocks->domains.count; i++)
        free(clocks->domains.items[i].offsets);
    keyed_free(&clocks->domains);
}
