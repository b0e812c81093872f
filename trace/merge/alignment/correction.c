/*
 * Moves the clocks at each knot so that no slack is negative, and otherwise as little as it can:
 *
 * 1. The links to the reference give each clock a range. One that lies outside it moves inside.
 * 2. Links between the other domains may still be broken. Both the least moves that mend them
 *    going only forward, and those going only back, are solutions, and so is their mean.
 * 3. A clock that was wrong at two knots was hardly right between them. So the first moves, and
 *    any large ones, are interpolated, and that is mended in the same way.
 */
#include <math.h>
#include <string.h>

#include "trace/merge/alignment/pass.h"

/* In nanoseconds: what rounding may cost, and the most that a message is taken to need. */
static const float ROUNDING = 3, LATENCY = 10000;

/* After a move of more than this, or than a piece, the links' slacks are too imprecise to keep. */
enum { LARGEST_KEPT_MOVE = 1 << 23 };

static float least(float a, float b)
{
    return a < b ? a : b;
}

static float within(float value, float low, float high)
{
    return value < low ? low : value > high ? high : value;
}

/*
 * A knot must meet the slack of both its pieces. If a clock drifts within those by more than a
 * round trip, they contradict each other, and the middle is the best guess.
 */
static void offer_bounds(const struct alignment_pass *pass, const struct domain_link *link,
                         const float *other)
{
    float(*slack)[ROWS] = link->slack;
    float *offered = pass->led.items[link->led].offered;
    for (size_t slot = 0; slot < link_knots(pass, link); slot++) {
        size_t forward = link->first + slot, back = pass->knots + forward;
        float out = least(slack[slot][ROW_FORWARD], slack[slot + 1][ROW_FORWARD]) - ROUNDING;
        float in = least(slack[slot][ROW_BACK], slack[slot + 1][ROW_BACK]) - ROUNDING;
        float excess = least(out + in, 0) / 2;
        offered[forward] = least(offered[forward], other[forward] + (out - excess));
        offered[back] = least(offered[back], other[back] + (in - excess));
    }
}

/* Bounds that cross meet in their middle, and stay there. */
static void settle_range(const struct alignment_pass *pass, const struct led_domain *domain)
{
    const float *before = domain->bounds->values;
    for (size_t forward = 0, back = pass->knots; forward < pass->knots; forward++, back++) {
        float *offered = domain->offered;
        if (offered[forward] + offered[back] >= 0)
            continue;
        offered[forward] =
            within((offered[forward] - offered[back]) / 2, -before[back], before[forward]);
        offered[back] = -offered[forward];
    }
}

/* Leaves each domain's range in its `own`. */
static trace_status find_ranges(struct alignment_pass *pass)
{
    for (size_t i = 0; i < pass->led.count; i++)
        for (size_t knot = 0; knot < ROWS * pass->knots; knot++)
            pass->led.items[i].bounds->values[knot] = pass->led.items[i].number ? INFINITY : 0;
    TRACE_TRY(links_spread_bounds(pass, offer_bounds, settle_range));
    for (size_t i = 0; i < pass->led.count; i++)
        memcpy(pass->led.items[i].own, pass->led.items[i].bounds->values,
               ROWS * pass->knots * sizeof(float));
    return TRACE_OK;
}

static void settle_in_range(const struct alignment_pass *pass, const struct led_domain *domain)
{
    for (size_t forward = 0, back = pass->knots; forward < pass->knots; forward++, back++) {
        domain->offered[forward] = -least(-domain->offered[forward], domain->own[back]);
        domain->offered[back] = -least(-domain->offered[back], domain->own[forward]);
    }
}

/* At the very end of its range, a clock would make some message take no time at all. */
static float move_into_range(float move, float low, float high)
{
    float inside = within(move, low, high), distance = fabsf(inside - move);
    float margin = least(least(distance, LATENCY), (high - low) / 2);
    return inside > move ? inside + margin : inside - margin;
}

/* Replaces the wished moves, in the first row of the bounds, by the nearest that break no link. */
static trace_status mend_moves(struct alignment_pass *pass)
{
    size_t knots = pass->knots;
    for (size_t i = 0; i < pass->led.count; i++) {
        float *moves = pass->led.items[i].bounds->values, *range = pass->led.items[i].own;
        for (size_t knot = 0; knot < knots; knot++) {
            moves[knot] = move_into_range(moves[knot], -range[knots + knot], range[knot]);
            moves[knots + knot] = -moves[knot];
        }
    }
    TRACE_TRY(links_spread_bounds(pass, offer_bounds, settle_in_range));
    for (size_t i = 0; i < pass->led.count; i++) {
        float *moves = pass->led.items[i].bounds->values;
        for (size_t knot = 0; knot < knots; knot++)
            moves[knot] = (moves[knot] - moves[knots + knot]) / 2;
    }
    return TRACE_OK;
}

/* The move at an end of the run, given the nearest one. A synchronisation there was right. */
static float move_at_end(const struct alignment_pass *pass, float nearest, size_t pieces,
                         bool is_synchronised)
{
    float most =
        is_synchronised ? CLOCK_LARGEST_DRIFT * pieces * clock_piece_length(&pass->pieces) : 0;
    return nearest - within(nearest, -most, most);
}

static void interpolate(float *moves, size_t from, size_t to)
{
    for (size_t knot = from + 1; knot < to; knot++)
        moves[knot] = moves[from] + (moves[to] - moves[from]) * (knot - from) / (to - from);
}

static void interpolate_moves(const struct alignment_pass *pass, const struct led_domain *domain)
{
    const struct clock_domain *clock = &pass->clocks->domains.items[domain->number];
    float *moves = domain->bounds->values;
    size_t moved = 0, last = pass->knots - 1;
    for (size_t knot = 1; knot <= last; knot++) {
        if (moves[knot] == 0)
            continue;
        if (moved == 0 && moves[0] == 0)
            moves[0] = move_at_end(pass, moves[knot], knot, clock->measured.has_first_sync);
        interpolate(moves, moved, knot);
        moved = knot;
    }
    moves[last] = move_at_end(pass, moves[moved], last - moved, clock->drift_is_known);
    interpolate(moves, moved, last);
}

/* The moves are by corrected time, and the offsets by the time before any correction. */
static void add_moves(const struct alignment_pass *pass, const struct led_domain *domain)
{
    const float *moves = domain->bounds->values;
    int64_t *offsets = pass_offsets(pass, domain->number);
    double last = pass->knots - 1;
    for (size_t knot = 0; knot < pass->knots; knot++) {
        double place = knot + (double)offsets[knot] / clock_piece_length(&pass->pieces);
        place = place < 0 ? 0 : place > last ? last : place;
        size_t piece = place < last ? (size_t)place : pass->knots - 2;
        float move = moves[piece] + (moves[piece + 1] - moves[piece]) * (float)(place - piece);
        offsets[knot] += (int64_t)within(move, -CLOCK_LARGEST_OFFSET, CLOCK_LARGEST_OFFSET);
    }
}

/*
 * The next scan notes some slacks only if they are negative. So the links keep theirs, as large as
 * the moves can have made them. Otherwise corrections would undo each other.
 */
static void move_slack(const struct alignment_pass *pass, const struct domain_link *link,
                       const float *other)
{
    const float *own = pass->led.items[link->led].bounds->values;
    for (size_t slot = link->first == 0; slot <= LINK_KNOTS && link->first + slot < pass->knots;
         slot++) {
        size_t knot = link->first + slot;
        float begin = own[knot - 1] - other[knot - 1], end = own[knot] - other[knot];
        link->slack[slot][ROW_FORWARD] -= least(begin, end);
        link->slack[slot][ROW_BACK] -= least(-begin, -end);
    }
}

trace_status correction_apply(struct alignment_pass *pass, bool is_first)
{
    TRACE_TRY(find_ranges(pass));
    for (size_t i = 0; i < pass->led.count; i++)
        memset(pass->led.items[i].bounds->values, 0, pass->knots * sizeof(float));
    TRACE_TRY(mend_moves(pass));
    if (is_first || pass->worst > CLOCK_LARGEST_DRIFT * clock_piece_length(&pass->pieces)) {
        for (size_t i = 0; i < pass->led.count; i++)
            interpolate_moves(pass, &pass->led.items[i]);
        TRACE_TRY(mend_moves(pass));
    }
    for (size_t i = 0; i < pass->led.count; i++) {
        add_moves(pass, &pass->led.items[i]);
        pass->led.items[i].has_changed = true;
    }
    if (pass->worst > LARGEST_KEPT_MOVE || pass->worst > clock_piece_length(&pass->pieces))
        links_free(pass);
    return pass_share_offsets(pass, links_exchange(pass, move_slack));
}
