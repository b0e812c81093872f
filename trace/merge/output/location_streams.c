/*
 * What the writer does between a thread's calls when it is due: it applies the shifts of the
 * causality pass, and interleaves the samples, the monitor's readings and the journal's flushes.
 */
#include "trace/base/order.h"
#include "trace/merge/output/location.h"

void location_write_reading(struct location_writer *writer, uint32_t set, struct span values,
                            bool asynchronous)
{
    struct local_defs *defs = &writer->rank->defs;
    uint32_t known = local_find(defs, JOURNAL_METRIC, set), class;
    if (known == LOCAL_UNDEFINED)
        return;
    uint8_t count = defs->metric_sets.items[known].items[0];
    uint64_t numbers[UNIFIED_MAX_METRICS];
    for (unsigned i = 0; i < count; i++)
        if (!varint_read(&values, &numbers[i]))
            return;
    location_check(writer, local_find_metric_class(defs, known, asynchronous, &class));
    event_write_metric(&writer->file, writer->now, class, count, numbers);
}

/* Sets `now` for an event with that uncorrected time. */
static void move_to(struct location_writer *writer, uint64_t time)
{
    struct corrections *corrections = &writer->corrections;
    while (corrections->next_shift <= time)
        corrections_pass_shift(corrections);
    struct event_totals *totals = &writer->totals;
    if (corrections->earliest > time) {
        totals->shifted++;
        totals->largest_shift = later(totals->largest_shift, corrections->earliest - time);
        time = corrections->earliest;
    }
    writer->now = later(writer->now, time);
    totals->inverse_earliest = later(totals->inverse_earliest, ~writer->now);
}

static void find_sample(struct location_writer *writer)
{
    struct timed_stream *stream = &writer->samples;
    stream->callers.count = 0;
    stream->time = UINT64_MAX;
    for (enum journal_step step;
         (step = journal_next(&stream->cursor, &stream->record)) != JOURNAL_STEP_END;) {
        unsigned kind = step == JOURNAL_STEP_RECORD ? stream->record->kind : 0;
        if (kind == JOURNAL_SAMPLE) {
            stream->time = clock_to_ns(&writer->rank->clock, stream->cursor.position.time);
            return;
        }
        if (kind == JOURNAL_FRAME)
            site_frames_add(&stream->callers, stream->record->fields[0]);
        else if (kind < JOURNAL_FIRST_UNTIMED)
            stream->callers.count = 0;
    }
}

static void write_sample(struct location_writer *writer)
{
    struct timed_stream *stream = &writer->samples;
    struct local_defs *defs = &writer->rank->defs;
    const number_array *depths = &defs->unified->numbers; /* see source_lines_measure_depths() */
    uint32_t site;
    location_check(writer, sites_find(defs, stream->record, &stream->callers,
                                      stream->cursor.position.time, &site));
    if (site != LOCAL_UNDEFINED && writer->status == TRACE_OK) {
        move_to(writer, stream->time);
        /* Nothing is known of what happened between samples, so the whole path counts as new. */
        uint32_t index = defs->tables[TABLE_SITES].items[site];
        uint32_t depth = index < depths->count ? depths->items[index] : 0;
        LOCATION_WRITE(writer, CallingContextSample, site, depth + 1, 0);
    }
    find_sample(writer);
}

/* Stops at a READING, with the time of the timed record that follows it. */
static void find_reading(struct location_writer *writer)
{
    struct timed_stream *stream = &writer->monitor;
    struct journal_cursor *cursor = &stream->cursor;
    enum journal_step step;
    stream->time = UINT64_MAX;
    while ((step = journal_next(cursor, &stream->record)) != JOURNAL_STEP_END) {
        if (step != JOURNAL_STEP_RECORD || stream->record->kind != JOURNAL_READING)
            continue;
        const struct journal_position start = cursor->position;
        size_t literal = stream->record - cursor->literals.items;
        while ((step = journal_next(cursor, &stream->record)) == JOURNAL_STEP_RECORD &&
               stream->record->kind >= JOURNAL_FIRST_UNTIMED)
            continue;
        if (step != JOURNAL_STEP_RECORD)
            continue;
        uint64_t tick = cursor->position.time;
        journal_cursor_rewind(cursor, &start);
        if (cursor->status == TRACE_OK) {
            stream->record = &cursor->literals.items[literal];
            stream->time = clock_to_ns(&writer->rank->clock, tick);
        }
        return;
    }
}

static void write_monitor_reading(struct location_writer *writer)
{
    const struct journal_record *record = writer->monitor.record;
    move_to(writer, writer->monitor.time);
    location_write_reading(writer, record->fields[0], record->data, true);
    find_reading(writer);
}

static uint64_t flush_time(struct location_writer *writer)
{
    const struct journal_stream *stream = writer->walker.cursor.stream;
    for (; stream && writer->next_flush < stream->blocks.count; writer->next_flush++) {
        const struct journal_extent *extent = &stream->blocks.items[writer->next_flush];
        if (extent->flush_begin && extent->flush_end >= extent->flush_begin)
            return clock_to_ns(&writer->rank->clock, extent->flush_begin);
    }
    return UINT64_MAX;
}

static void write_flush(struct location_writer *writer, uint64_t begin)
{
    const struct journal_stream *stream = writer->walker.cursor.stream;
    uint64_t end =
        clock_to_ns(&writer->rank->clock, stream->blocks.items[writer->next_flush++].flush_end);
    move_to(writer, begin);
    end = later(end, writer->now);
    LOCATION_WRITE(writer, BufferFlush, end);
    writer->totals.latest = later(writer->totals.latest, end);
}

/* Returns the time of the first of their events that is left. */
static uint64_t write_streams_before(struct location_writer *writer, uint64_t time)
{
    while (!writer->file.chunks.error && writer->status == TRACE_OK) {
        uint64_t flush = flush_time(writer);
        uint64_t next = earlier(flush, earlier(writer->samples.time, writer->monitor.time));
        if (next >= time)
            return next;
        if (next == flush)
            write_flush(writer, flush);
        else if (next == writer->samples.time)
            write_sample(writer);
        else
            write_monitor_reading(writer);
    }
    return UINT64_MAX;
}

void location_catch_up(struct location_writer *writer, uint64_t time)
{
    uint64_t next_other = write_streams_before(writer, time);
    move_to(writer, time);
    writer->next_catch_up =
        writer->now > time ? 0 : earlier(next_other, writer->corrections.next_shift);
}

void location_start_streams(struct location_writer *writer, uint32_t thread)
{
    const struct journal *journal = &writer->rank->journal;
    journal_cursor_start(&writer->samples.cursor, journal,
                         journal_find_stream(journal, JOURNAL_STREAM_SAMPLES, thread));
    journal_cursor_start(&writer->monitor.cursor, journal,
                         thread ? NULL : journal_find_stream(journal, JOURNAL_STREAM_MONITOR, 0));
    find_sample(writer);
    find_reading(writer);
}

void location_finish_streams(struct location_writer *writer)
{
    write_streams_before(writer, UINT64_MAX);
    writer->totals.latest = later(writer->totals.latest, writer->now);
    location_check(writer, journal_cursor_finish(&writer->samples.cursor));
    location_check(writer, journal_cursor_finish(&writer->monitor.cursor));
}
