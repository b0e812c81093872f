/* Writes the readings of a rank's resources, which belong to no thread, as a location. */
#include "trace/base/order.h"
#include "trace/merge/output/location.h"

/* Stops at a READING, with the time of the timed record that follows it. */
static void find_reading(struct location_writer *writer, struct timed_stream *stream)
{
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

static trace_status write_readings(struct location_writer *writer, struct timed_stream *monitor,
                                   const char *folder)
{
    find_reading(writer, monitor);
    if (monitor->time == UINT64_MAX)
        return TRACE_OK;
    TRACE_TRY(event_file_open(&writer->file, folder, writer->rank->resources.location));
    writer->totals.inverse_earliest = ~monitor->time;
    while (monitor->time != UINT64_MAX && !writer->file.chunks.error &&
           writer->status == TRACE_OK) {
        writer->totals.latest = writer->now = later(writer->now, monitor->time);
        location_write_reading(writer, monitor->record->fields[0], monitor->record->data, true);
        find_reading(writer, monitor);
    }
    /* Readings that lack their definition leave no location. */
    if (writer->file.chunks.events == 0)
        writer->totals = (struct event_totals){0};
    TRACE_TRY(chunk_file_close(&writer->file.chunks));
    return writer->status;
}

trace_status location_write_resources(const struct merge_output *output, struct recorded_rank *rank,
                                      struct event_totals *totals)
{
    struct location_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return trace_no_memory();
    writer->rank = rank;
    struct timed_stream monitor = {0};
    journal_cursor_start(&monitor.cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_MONITOR, 0));
    trace_status status = write_readings(writer, &monitor, output->archive.folder);
    trace_status reading = journal_cursor_finish(&monitor.cursor);
    rank->resources.events = writer->file.chunks.events;
    *totals = writer->totals;
    free(writer);
    return status == TRACE_OK ? reading : status;
}
