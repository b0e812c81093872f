/*
 * Makes a domain's clock follow its host's time of day. A counter's rate wanders with the
 * temperature, while NTP keeps the hosts' times of day at one rate. Only changes count: the offsets
 * are zero at the first heartbeat and, if the clock was synchronised again, at the last.
 *
 * A change that is too quick for an oscillator is not followed, since the time of day was probably
 * set or slewed. But the counter may have stood still, so it counts as doubt.
 */
#include <math.h>

#include "trace/base/order.h"
#include "trace/merge/alignment/pass.h"

/* In nanoseconds. Less than this is the noise of reading one clock after another. */
static const double NOISE = 1000;
/* From its usual rate. */
static const double LARGEST_WANDER = 1e-5;

struct heartbeat_reader {
    const struct alignment_pass *pass;
    const struct clock_domain *clock;
    double *gains; /* of the time of day on the straight line, by knot */
    size_t next_knot;
    double first_time, time, gain; /* the last two at the last heartbeat */
};

static double since_origin(const struct heartbeat_reader *reader, uint64_t ticks)
{
    return clock_difference(clock_to_ns(&reader->clock->conversion, ticks),
                            reader->pass->pieces.origin);
}

static double knot_time(const struct heartbeat_reader *reader, size_t knot)
{
    return knot * clock_piece_length(&reader->pass->pieces);
}

static double part_between(double time, double from, double to)
{
    return time <= from ? 0 : time >= to ? 1 : (time - from) / (to - from);
}

static void take_heartbeat(struct heartbeat_reader *reader, uint64_t ticks, uint64_t realtime)
{
    const struct clock_measurements *measured = &reader->clock->measured;
    double time = since_origin(reader, ticks);
    if (time <= reader->time || ticks > measured->last.ticks)
        return;
    double gain =
        clock_difference(realtime, measured->first.realtime) - (time - reader->first_time);
    for (double at; reader->next_knot < reader->pass->knots &&
                    (at = knot_time(reader, reader->next_knot)) <= time;)
        reader->gains[reader->next_knot++] =
            reader->gain + (gain - reader->gain) * part_between(at, reader->time, time);
    reader->time = time;
    reader->gain = gain;
}

static trace_status read_gains(struct heartbeat_reader *reader, struct recorded_rank *rank)
{
    const struct clock_measurements *measured = &reader->clock->measured;
    struct journal_cursor cursor;
    struct journal_record *record;
    reader->first_time = reader->time = since_origin(reader, measured->first.ticks);
    journal_cursor_start(&cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_MONITOR, 0));
    for (enum journal_step step; (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD && record->kind == JOURNAL_CLOCK)
            take_heartbeat(reader, cursor.position.time, record->fields[1]);
    take_heartbeat(reader, measured->last.ticks, measured->last.realtime);
    while (reader->next_knot < reader->pass->knots)
        reader->gains[reader->next_knot++] = reader->gain;
    return journal_cursor_finish(&cursor);
}

/* How much of the time between the first heartbeat and the last lies before a knot. */
static double part_before(const struct heartbeat_reader *reader, size_t knot)
{
    return part_between(knot_time(reader, knot), reader->first_time, reader->time);
}

static double time_in_piece(const struct heartbeat_reader *reader, size_t piece)
{
    return (part_before(reader, piece + 1) - part_before(reader, piece)) *
           (reader->time - reader->first_time);
}

/* The median. `rates` is room to work in. No oscillator is off by a thousandth. */
static double find_usual_rate(const struct heartbeat_reader *reader, double *rates)
{
    size_t count = 0;
    for (size_t piece = 0; piece < reader->pass->pieces.count; piece++)
        if (time_in_piece(reader, piece) > 0)
            rates[count++] =
                (reader->gains[piece + 1] - reader->gains[piece]) / time_in_piece(reader, piece);
    qsort(rates, count, sizeof *rates, compare_doubles);
    return count && fabs(rates[count / 2]) < CLOCK_LARGEST_DRIFT ? rates[count / 2] : 0;
}

static void sum_plausible_gains(const struct heartbeat_reader *reader, double *followed)
{
    double rate = find_usual_rate(reader, followed);
    followed[0] = 0;
    for (size_t piece = 0; piece < reader->pass->pieces.count; piece++) {
        double time = time_in_piece(reader, piece);
        double gain = reader->gains[piece + 1] - reader->gains[piece];
        followed[piece + 1] =
            followed[piece] +
            (fabs(gain - rate * time) <= LARGEST_WANDER * time ? gain : rate * time);
    }
}

/* Returns the largest that remains. Two synchronisations have measured the mean rate better. */
static double remove_mean_rate(const struct heartbeat_reader *reader, double *gains)
{
    double total = reader->clock->drift_is_known ? gains[reader->pass->knots - 1] : 0, largest = 0;
    for (size_t knot = 0; knot < reader->pass->knots; knot++) {
        gains[knot] -= total * part_before(reader, knot);
        largest = fabs(gains[knot]) > largest ? fabs(gains[knot]) : largest;
    }
    return largest;
}

static trace_status follow(struct heartbeat_reader *reader, const struct led_domain *domain,
                           struct recorded_rank *rank, double *followed)
{
    TRACE_TRY(read_gains(reader, rank));
    sum_plausible_gains(reader, followed);
    remove_mean_rate(reader, reader->gains);
    double largest = remove_mean_rate(reader, followed);
    for (size_t knot = 0; knot < reader->pass->knots; knot++) {
        int64_t offset = largest >= NOISE && largest < CLOCK_LARGEST_OFFSET ? followed[knot] : 0;
        reader->clock->offsets[knot] = offset;
        domain->doubt[knot] = reader->gains[knot] - offset;
    }
    return TRACE_OK;
}

trace_status heartbeats_follow(struct alignment_pass *pass, const struct led_domain *domain,
                               struct recorded_rank *rank)
{
    struct heartbeat_reader reader = {pass, .clock = &pass->clocks->domains.items[domain->number]};
    if (!reader.clock->measured.has_records)
        return TRACE_OK;
    TRACE_TRY(allocate_items(reader.gains, 2 * pass->knots));
    trace_status status = follow(&reader, domain, rank, reader.gains + pass->knots);
    free(reader.gains);
    return status;
}
