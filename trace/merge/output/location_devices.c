/* Writes a rank's lanes of kernels and copies, each as a location of its own. */
#include <string.h>

#include "trace/base/order.h"
#include "trace/merge/output/location.h"

/* Of what a DEVICE_STREAM says of its device. */
enum { LONGEST_DESCRIPTION = 256 };

struct lane_writer {
    struct event_file file;
    struct journal_cursor cursor;
    struct recorded_rank *rank;
    struct recorded_lane *lane;
    uint64_t first, now;
};

static void put_loss(struct lane_writer *writer, OTF2_MeasurementMode mode)
{
    event_add_attribute(&writer->file, ATTRIBUTE_LOST, 1);
    writer->file.chunks.at =
        EVENT_PUT(event_begin(&writer->file, writer->now, 0), MeasurementOnOff, mode);
}

static void reach(struct lane_writer *writer, uint64_t tick)
{
    writer->now = later(writer->now, clock_to_ns(&writer->rank->clock, tick));
    writer->first = earlier(writer->first, writer->now);
}

/* Work is written only with its end, so a record that is cut off leaves nothing open. */
static trace_status put_work(struct lane_writer *writer, struct journal_record *work,
                             uint64_t start)
{
    uint32_t region = work->memo[0] - 1;
    if (!work->memo[0])
        TRACE_TRY(local_find_region(&writer->rank->defs, JOURNAL_REGION, work->fields[0], &region));
    work->memo[0] = region + 1;
    reach(writer, start);
    uint8_t *at = event_begin(&writer->file, writer->now, 0);
    if (work->fields[1])
        at = event_put_only_attribute(at, ATTRIBUTE_BYTES, work->fields[2]);
    writer->file.chunks.at = EVENT_PUT(at, Enter, region);
    reach(writer, writer->cursor.position.time);
    writer->file.chunks.at = EVENT_PUT(event_begin(&writer->file, writer->now, 0), Leave, region);
    return TRACE_OK;
}

static trace_status take_description(struct lane_writer *writer,
                                     const struct journal_record *record)
{
    struct recorded_rank *rank = writer->rank;
    struct recorded_lane *lane = writer->lane;
    struct unified_def head = {UNIFIED_DEVICE,
                               earlier(record->data.end - record->data.at, LONGEST_DESCRIPTION),
                               {rank->number, record->fields[0]}};
    struct unified_reference added;
    TRACE_TRY(local_define(&rank->defs, &head, record->data.at, &added));
    lane->device = added.hash;
    lane->stream = record->fields[1];
    lane->place = record->fields[2];
    return TRACE_OK;
}

/* A loss before the first record starts with the rank's first reading of its clock. */
static void put_gap(struct lane_writer *writer)
{
    if (!writer->file.chunks.events)
        reach(writer, earlier(writer->rank->measured.first.ticks, writer->cursor.position.time));
    put_loss(writer, OTF2_MEASUREMENT_OFF);
    reach(writer, writer->cursor.position.time);
    put_loss(writer, OTF2_MEASUREMENT_ON);
}

/* A lane that does not say whose it is gets no location. */
static trace_status find_description(struct lane_writer *writer)
{
    struct journal_record *record;
    for (enum journal_step step;
         (step = journal_next(&writer->cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD && record->kind == JOURNAL_DEVICE_STREAM)
            return take_description(writer, record);
    return TRACE_OK;
}

static trace_status put_events(struct lane_writer *writer)
{
    struct journal_cursor *cursor = &writer->cursor;
    struct journal_record *record, *work = NULL;
    uint64_t start = 0;
    size_t block = 0;
    for (enum journal_step step; !writer->file.chunks.error &&
                                 (step = journal_next(cursor, &record)) != JOURNAL_STEP_END;) {
        if (step == JOURNAL_STEP_GAP)
            put_gap(writer);
        else if (step == JOURNAL_STEP_LEAVE && work && block == cursor->position.next_block)
            TRACE_TRY(put_work(writer, work, start));
        work = step == JOURNAL_STEP_RECORD && record->kind == JOURNAL_DEVICE_WORK ? record : NULL;
        start = cursor->position.time;
        block = cursor->position.next_block;
    }
    /* CUPTI reports late, so a rank that did not finish may lack its last work. */
    if (writer->file.chunks.events && (writer->rank->end != RANK_FINALIZED || cursor->broken ||
                                       rank_lost_tail(writer->rank, cursor->stream)))
        put_loss(writer, OTF2_MEASUREMENT_OFF);
    return TRACE_OK;
}

static trace_status write_lane(struct lane_writer *writer, const struct merge_output *output)
{
    struct recorded_rank *rank = writer->rank;
    const struct journal_stream *stream =
        journal_find_stream(&rank->journal, JOURNAL_STREAM_DEVICE, writer->lane->number);
    journal_cursor_start(&writer->cursor, &rank->journal, stream);
    TRACE_TRY(find_description(writer));
    if (!writer->lane->device)
        return TRACE_OK;
    TRACE_TRY(journal_cursor_finish(&writer->cursor));
    journal_cursor_start(&writer->cursor, &rank->journal, stream);
    TRACE_TRY(event_file_open(&writer->file, output->archive.folder, writer->lane->location));
    writer->file.chunks.will_be_synced = output->survey->will_sync;
    trace_status status = put_events(writer);
    TRACE_TRY(chunk_file_close(&writer->file.chunks));
    return status;
}

trace_status location_write_lane(const struct merge_output *output, struct recorded_rank *rank,
                                 struct recorded_lane *lane, struct event_totals *totals)
{
    struct lane_writer writer = {.rank = rank, .lane = lane, .first = UINT64_MAX};
    lane->device = 0;
    trace_status status = write_lane(&writer, output);
    rank->malformed |= writer.cursor.malformed;
    trace_status reading = journal_cursor_finish(&writer.cursor);
    lane->events = writer.file.chunks.events;
    *totals = (struct event_totals){0};
    totals->inverse_earliest = ~writer.first;
    totals->latest = writer.now;
    return status == TRACE_OK ? reading : status;
}
