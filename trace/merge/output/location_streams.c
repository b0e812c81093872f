/*
 * What the writer does between a thread's calls when it is due: it applies the shifts of the
 * causality pass, and interleaves the samples and the journal's flushes. It also puts the region of
 * the run around all of a thread's events.
 */
#include <string.h>

#include "trace/base/order.h"
#include "trace/merge/output/globals.h"
#include "trace/merge/output/location.h"
#include "trace/otf2/conventions.h"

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

static trace_status find_run_region(struct local_defs *defs, uint32_t *region)
{
    const struct unified_def head = {
        UNIFIED_REGION, strlen(RUN_REGION_NAME), {OTF2_PARADIGM_USER, OTF2_REGION_ROLE_ARTIFICIAL}};
    struct unified_reference added;
    TRACE_TRY(local_define(defs, &head, RUN_REGION_NAME, &added));
    return local_list(defs, TABLE_REGIONS, added.index, region);
}

/* The counters' class promises a reading at every Enter and Leave. These repeat the nearest. */
static void write_run_reading(struct location_writer *writer)
{
    const struct walker *walker = &writer->walker;
    if (writer->run.has_readings && walker->reading.count)
        location_write_reading(writer, walker->reading_set, span_of(&walker->reading), false);
}

static void enter_run(struct location_writer *writer)
{
    writer->run.is_open = true;
    writer->run.has_readings = writer->walker.has_reading;
    location_check(writer, find_run_region(&writer->rank->defs, &writer->run.region));
    write_run_reading(writer);
    LOCATION_WRITE(writer, Enter, writer->run.region);
}

static void leave_run(struct location_writer *writer)
{
    writer->now = later(writer->now, writer->run.end);
    write_run_reading(writer);
    LOCATION_WRITE(writer, Leave, writer->run.region);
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
    if (!writer->run.is_open && !writer->run.is_left_out)
        enter_run(writer);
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

/* OTF2 allows no CallingContextSample in a trace with Enter and Leave. */
static void write_sample(struct location_writer *writer)
{
    struct timed_stream *stream = &writer->samples;
    const struct journal_stream *calls = writer->walker.cursor.stream;
    uint32_t site;
    location_check(writer, sites_find(writer->sites, stream->record, &stream->callers,
                                      stream->cursor.position.time, &site));
    if (site != LOCAL_UNDEFINED && writer->status == TRACE_OK) {
        move_to(writer, stream->time);
        event_add_attribute(&writer->file, ATTRIBUTE_SITE, site);
        if (calls && calls->stretches.count)
            location_add_number(writer, ATTRIBUTE_IN_MPI, stream->record->fields[1] != 0);
        LOCATION_WRITE(writer, ParameterString, GLOBALS_SAMPLE_PARAMETER, GLOBALS_EMPTY_STRING);
    }
    find_sample(writer);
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
        uint64_t next = earlier(flush, writer->samples.time);
        if (next >= time)
            return next;
        if (next == flush)
            write_flush(writer, flush);
        else
            write_sample(writer);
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
    const struct recorded_rank *rank = writer->rank;
    journal_cursor_start(&writer->samples.cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_SAMPLES, thread));
    find_sample(writer);
    /* Of the other threads, nobody knows how long they lived. MPI_Finalize may fall into a pause.
     */
    if (thread == 0 && (rank->end != RANK_FINALIZED || rank->paused))
        writer->run.end = clock_to_ns(&rank->clock, rank->last_tick);
}

void location_finish_streams(struct location_writer *writer)
{
    write_streams_before(writer, UINT64_MAX);
    location_finish_totals(writer);
    if (writer->run.is_open)
        leave_run(writer);
    writer->totals.latest = later(writer->totals.latest, writer->now);
    location_check(writer, journal_cursor_finish(&writer->samples.cursor));
}
