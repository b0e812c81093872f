/*
 * Makes a domain's clock follow its host's time of day. A counter's rate wanders with the
 * temperature, while NTP keeps the hosts' times of day at one rate. Only changes count: the offsets
 * are zero at the first heartbeat and, if the clock was synchronised again, at the last.
 */
#include <math.h>

#include "trace/merge/alignment/pass.h"

/* In nanoseconds. Less than this is the noise of reading one clock after another. */
static const double NOISE = 1000;
/* A time of day that gains more on the monotonic clock was set, and that is no drift. */
static const double LARGEST_SLEW = 2e-4;

struct heartbeat_reader {
    const struct alignment_pass *pass;
    const struct clock_domain *clock;
    int64_t *offsets;
    size_t next_knot;
    /* At the last heartbeat. */
    struct clock_record record;
    double time, offset;
};

static double difference(uint64_t later, uint64_t earlier)
{
    return (int64_t)(later - earlier);
}

static double since_origin(const struct heartbeat_reader *reader, uint64_t ticks)
{
    return difference(clock_to_ns(&reader->clock->conversion, ticks), reader->pass->pieces.origin);
}

static double knot_time(const struct heartbeat_reader *reader, size_t knot)
{
    return knot * clock_piece_length(&reader->pass->pieces);
}

static void set_next_knot(struct heartbeat_reader *reader, double offset)
{
    reader->offsets[reader->next_knot++] = fabs(offset) < CLOCK_LARGEST_OFFSET ? offset : 0;
}

static void take_heartbeat(struct heartbeat_reader *reader, struct clock_record record)
{
    double time = since_origin(reader, record.ticks);
    if (time <= reader->time || record.ticks > reader->clock->measured.last.ticks)
        return;
    double elapsed = difference(record.monotonic, reader->record.monotonic);
    double gain = difference(record.realtime, reader->record.realtime) - elapsed;
    gain = fabs(gain) < NOISE + LARGEST_SLEW * elapsed ? gain : 0;
    double growth = elapsed + gain - (time - reader->time);
    for (double at; reader->next_knot < reader->pass->knots &&
                    (at = knot_time(reader, reader->next_knot)) <= time;)
        set_next_knot(reader, at <= reader->time ? reader->offset
                                                 : reader->offset + growth * (at - reader->time) /
                                                                        (time - reader->time));
    reader->record = record;
    reader->time = time;
    reader->offset += growth;
}

/* The two synchronisations have measured the mean rate better. */
static void remove_mean_rate(const struct heartbeat_reader *reader, double first_time)
{
    for (size_t knot = 0; knot < reader->pass->knots && reader->time > first_time; knot++) {
        double part = (knot_time(reader, knot) - first_time) / (reader->time - first_time);
        double mean = reader->offset * (part < 0 ? 0 : part > 1 ? 1 : part);
        reader->offsets[knot] -= fabs(mean) < CLOCK_LARGEST_OFFSET ? (int64_t)mean : 0;
    }
}

static void drop_noise(const struct heartbeat_reader *reader)
{
    for (size_t knot = 0; knot < reader->pass->knots; knot++)
        if (llabs(reader->offsets[knot]) >= NOISE)
            return;
    for (size_t knot = 0; knot < reader->pass->knots; knot++)
        reader->offsets[knot] = 0;
}

trace_status heartbeats_follow(struct alignment_pass *pass, const struct led_domain *domain,
                               struct recorded_rank *rank)
{
    const struct clock_domain *clock = &pass->clocks->domains.items[domain->number];
    if (!clock->measured.has_records)
        return TRACE_OK;
    struct heartbeat_reader reader = {pass, clock, clock->offsets, 0, clock->measured.first, 0, 0};
    double first_time = reader.time = since_origin(&reader, reader.record.ticks);
    struct journal_cursor cursor;
    struct journal_record *record;
    journal_cursor_start(&cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_MONITOR, 0));
    for (enum journal_step step; (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD && record->kind == JOURNAL_CLOCK)
            take_heartbeat(&reader, (struct clock_record){cursor.position.time, record->fields[0],
                                                          record->fields[1]});
    take_heartbeat(&reader, clock->measured.last);
    while (reader.next_knot < pass->knots)
        set_next_knot(&reader, reader.offset);
    if (clock->drift_is_known)
        remove_mean_rate(&reader, first_time);
    drop_noise(&reader);
    return journal_cursor_finish(&cursor);
}
