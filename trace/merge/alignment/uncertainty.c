/*
 * Bounds how far each clock may still be from the reference in each piece. Near a synchronisation
 * that is the error of the measurement, and from there it grows by what a clock can drift. Each
 * message cuts it back: its receiver cannot be further ahead of its sender than its slack.
 */
#include <math.h>

#include "trace/base/order.h"
#include "trace/merge/alignment/pass.h"

/* For the drift during a message, and the rounding of large sums. */
static const float SLACK_ALLOWANCE = 1.001F;

/* What the reference's leader tells the others of a knot. */
struct reference_knot {
    double offset, doubt;
};

/* How far a clock has been bent against the reference. It may as well have gone the other way. */
static double bend(const struct alignment_pass *pass, uint32_t domain,
                   const struct reference_knot *reference, size_t knot)
{
    return (double)pass_offsets(pass, domain)[knot] - reference[knot].offset;
}

static double distance_from_sync(const struct alignment_pass *pass,
                                 const struct clock_domain *clock, size_t piece)
{
    double length = clock_piece_length(&pass->pieces), first = (int64_t)clock->synced_at;
    double begin = pass->pieces.origin + piece * length;
    double end =
        begin + length < pass->survey->last_time ? begin + length : pass->survey->last_time;
    double last = (int64_t)(clock->measured.last_sync.monotonic + clock->measured.last_sync.offset);
    double distance = end - first > first - begin ? end - first : first - begin;
    double to_last = end - last > last - begin ? end - last : last - begin;
    return clock->drift_is_known && to_last < distance ? to_last : distance;
}

/* Sets the bounds from the synchronisations, and `own` to the most that each piece can add. */
static void start_bounds(const struct alignment_pass *pass, const struct led_domain *domain,
                         const struct reference_knot *reference)
{
    struct clock_domain *clock = &pass->clocks->domains.items[domain->number];
    float *bounds = domain->bounds->values;
    double drift = clock_possible_drift(clock), tilt = clock_possible_slope_error(clock);
    for (size_t piece = 0; piece < pass->knots; piece++) {
        size_t next = earlier(piece + 1, pass->knots - 1);
        double begin = bend(pass, domain->number, reference, piece);
        double end = bend(pass, domain->number, reference, next);
        double doubt = domain->doubt[piece] - reference[piece].doubt;
        double change =
            fabs(end - begin) + fabs(domain->doubt[next] - reference[next].doubt - doubt);
        double bound = clock->uncertainty + drift * distance_from_sync(pass, clock, piece) +
                       2 * fabs(begin) + fabs(doubt) + change;
        double growth = (drift + tilt) * clock_piece_length(&pass->pieces) + change;
        bounds[piece] = bounds[pass->knots + piece] = domain->number ? bound : 0;
        domain->own[piece] = domain->number ? growth : 0;
        clock->bend = later(clock->bend, fabs(begin));
    }
}

static void offer_bounds(const struct alignment_pass *pass, const struct domain_link *link,
                         const float *other)
{
    const struct led_domain *domain = &pass->led.items[link->led];
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t slot = 1; slot <= link_knots(pass, link); slot++) {
            size_t piece = link->first + slot - 1, i = row * pass->knots + piece;
            float slack = link->slack[slot][row] > 0 ? link->slack[slot][row] * SLACK_ALLOWANCE : 0;
            float bound = other[i] + slack + domain->own[piece];
            domain->offered[i] = bound < domain->offered[i] ? bound : domain->offered[i];
        }
    }
}

static void settle_over_time(const struct alignment_pass *pass, const struct led_domain *domain)
{
    const float *growth = domain->own;
    for (size_t row = 0; row < ROWS; row++) {
        float *bounds = pass_row(pass, domain->offered, row);
        for (size_t piece = 1; piece < pass->knots; piece++)
            if (bounds[piece] > bounds[piece - 1] + growth[piece])
                bounds[piece] = bounds[piece - 1] + growth[piece];
        for (size_t piece = pass->knots - 1; piece-- > 0;)
            if (bounds[piece] > bounds[piece + 1] + growth[piece])
                bounds[piece] = bounds[piece + 1] + growth[piece];
    }
}

static trace_status pack_bounds(struct alignment_pass *pass, const struct led_domain *domain,
                                byte_array *packed)
{
    return bytes_append(packed, domain->bounds,
                        sizeof *domain->bounds + ROWS * pass->knots * sizeof(float));
}

/* Sums of whole numbers come out the same on any team. */
static trace_status add_up_bounds(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from, (void)size;
    struct alignment_pass *pass = context;
    const struct domain_values *bounds = data;
    const uint64_t *counts = pass->call_counts[bounds->domain];
    for (size_t piece = 0; piece < pass->pieces.count; piece++) {
        float forward = bounds->values[piece], back = bounds->values[pass->knots + piece];
        float larger = forward > back ? forward : back;
        uint64_t bound = larger < CLOCK_LARGEST_OFFSET ? larger : CLOCK_LARGEST_OFFSET;
        bound += bounds->domain ? 1 + pass->worst : 0;
        pass->errors.events += counts[piece];
        pass->errors.sum += (unsigned __int128)counts[piece] * bound;
        pass->errors.largest = later(pass->errors.largest, counts[piece] ? bound : 0);
    }
    return TRACE_OK;
}

static void agree_on_totals(struct alignment_pass *pass)
{
    uint64_t sums[] = {pass->errors.events, pass->errors.sum >> 32, (uint32_t)pass->errors.sum};
    team_reduce(pass->team, sums, COUNT_OF(sums), TEAM_SUM);
    team_reduce(pass->team, &pass->errors.largest, 1, TEAM_MAX);
    unsigned __int128 sum = ((unsigned __int128)sums[1] << 32) + sums[2];
    pass->clocks->uncertainty = pass->errors.largest;
    pass->clocks->mean_uncertainty = sums[0] ? (sum + sums[0] - 1) / sums[0] : 0;
}

static trace_status pack_reference(const struct alignment_pass *pass, byte_array *packed)
{
    for (size_t knot = 0; pass->team->member == pass->leader_of[0] && knot < pass->knots; knot++)
        TRACE_TRY(bytes_append(
            packed,
            &(struct reference_knot){pass_offsets(pass, 0)[knot], pass->led.items[0].doubt[knot]},
            sizeof(struct reference_knot)));
    return TRACE_OK;
}

/* The causality pass allows for them, wherever it matches a domain's messages. */
static trace_status share_bends(const struct alignment_pass *pass)
{
    struct clock_domain *domains = pass->clocks->domains.items;
    size_t count = pass->clocks->domains.count;
    uint64_t *bends;
    trace_status status = team_agree(pass->team, allocate_items(bends, count));
    if (status == TRACE_OK && bends) {
        for (size_t i = 0; i < count; i++)
            bends[i] = domains[i].bend;
        team_reduce(pass->team, bends, count, TEAM_MAX);
        for (size_t i = 0; i < count; i++)
            domains[i].bend = bends[i];
    }
    free(bends);
    return status;
}

trace_status uncertainty_estimate(struct alignment_pass *pass)
{
    byte_array reference = {0};
    trace_status status = team_agree(pass->team, pack_reference(pass, &reference));
    if (status == TRACE_OK)
        status = team_broadcast(pass->team, pass->leader_of[0], &reference);
    for (size_t i = 0; i < pass->led.count && status == TRACE_OK; i++)
        start_bounds(pass, &pass->led.items[i], (const void *)reference.items);
    array_free(&reference);
    TRACE_TRY(status);
    TRACE_TRY(links_spread_bounds(pass, offer_bounds, settle_over_time));
    TRACE_TRY(pass_share(pass, TRACE_OK, pack_bounds, add_up_bounds));
    agree_on_totals(pass);
    return share_bends(pass);
}
