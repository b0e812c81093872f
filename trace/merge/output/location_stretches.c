/*
 * Marks a thread's totalled stretches, and at its end writes its totals: those of its streams, and
 * those of the records that were left out of calls which are kept.
 */
#include <string.h>

#include "trace/journal/totals/edge.h"
#include "trace/merge/definitions/totalled_code.h"
#include "trace/merge/output/location.h"

enum { LEFT_OUT_MEMORY = 1 << 20 };

void location_begin_stretch(struct location_writer *writer)
{
    writer->totals.has_stretches = true;
    event_add_attribute(&writer->file, ATTRIBUTE_TOTALLED, 1);
    LOCATION_WRITE(writer, MeasurementOnOff, OTF2_MEASUREMENT_OFF);
    writer->stretch_begin = writer->now;
}

static void write_steps(void *context, struct edge_row row)
{
    struct location_writer *writer = context;
    if (row.kind != EDGE_STEPS)
        return;
    const uint64_t key[] = {JOURNAL_REGION_ENTER, row.peer + UINT64_C(1), 0, 0},
                   none[TOTALS_MAX_VALUES] = {0};
    struct totalled_code code;
    location_check(writer, totalled_find_code(writer->sites, TOTALS_REGION, key, COUNT_OF(key),
                                              none, 0, &code));
    if (writer->status != TRACE_OK)
        return;
    location_add_local(writer, ATTRIBUTE_REGION, code.own.region);
    location_write_parameter(writer, PARAMETER_STEPS, row.count);
}

void location_end_stretch(struct location_writer *writer, const struct totals_stretch *stretch,
                          const struct totals_state *state)
{
    struct entered_code code;
    location_check(writer,
                   totalled_find_call(writer->sites, &state->last_call, state->last_left, &code));
    event_add_attribute(&writer->file, ATTRIBUTE_TOTALLED, 1);
    location_add_number(writer, ATTRIBUTE_CALLS, stretch->calls);
    uint64_t length = writer->now - writer->stretch_begin;
    uint64_t left = length - location_add_ticks(writer, ATTRIBUTE_DURATION, stretch->mpi, length);
    location_add_ticks(writer, ATTRIBUTE_UNRECORDED, stretch->unrecorded, left);
    location_add_ticks(writer, ATTRIBUTE_FLUSH, stretch->flushing, length);
    location_add_local(writer, ATTRIBUTE_REGION, code.region);
    location_add_local(writer, ATTRIBUTE_SITE, code.site);
    if (state->last_left)
        location_add_time(writer, ATTRIBUTE_LAST, state->last_left);
    LOCATION_WRITE(writer, MeasurementOnOff, OTF2_MEASUREMENT_ON);
    edge_read(span_of(&writer->walker.stretch->bytes), &(unsigned){0}, write_steps, writer);
}

/* Returns NULL without memory. */
static struct totals *left_out_totals(struct location_writer *writer)
{
    if (!writer->left_out) {
        void *memory = malloc(LEFT_OUT_MEMORY);
        location_check(writer, memory ? TRACE_OK : trace_no_memory());
        writer->left_out = memory ? totals_create(memory, LEFT_OUT_MEMORY) : NULL;
    }
    return writer->left_out;
}

/* From a tick to the end of the walker's call. */
static uint64_t ticks_since(const struct location_writer *writer, uint64_t tick)
{
    const struct recorded_rank *rank = writer->rank;
    uint64_t now = writer->walker.time, ns = now - earlier(now, clock_to_ns(&rank->clock, tick));
    return ((unsigned __int128)ns << CLOCK_SLOPE_BITS) / later(rank->clock.slope, 1);
}

void location_total_record(struct location_writer *writer, unsigned kind,
                           const struct totals_site *call, const struct totals_request *posted)
{
    const struct walker_frame *frame = writer->walker.frame;
    const struct totals_site *site = posted ? &posted->site : call;
    struct totals *totals = left_out_totals(writer);
    if (!totals)
        return;
    uint64_t fields[JOURNAL_MAX_FIELDS];
    memcpy(fields, writer->walker.record->fields, sizeof fields);
    if (kind == JOURNAL_COLLECTIVE && frame->other_comm != JOURNAL_ANY)
        fields[1] = frame->other_comm;
    if (kind == JOURNAL_CANCELLED && posted && posted->kind == JOURNAL_ISEND)
        totals_add_operation(totals, site, JOURNAL_ISEND, posted->fields, true);
    else
        totals_add_operation(totals, site, kind, fields, false);
    if (kind >= JOURNAL_IO_DONE && kind <= JOURNAL_IO_SEEK) {
        const struct io_transfer transfer = totals_transfer_of(kind, fields, site, posted);
        totals_add_transfer(totals, &transfer,
                            ticks_since(writer, posted ? posted->posted : frame->enter_tick));
    }
}

struct stream_totals {
    struct location_writer *writer;
    uint64_t begin, end; /* of all its stretches, in ticks */
};

/* A send may have been left out of a call that is kept, and cancelled in a stretch. */
static void write_row(void *context, enum totals_kind kind, const uint64_t *key, size_t keys,
                      const uint64_t *values)
{
    const struct stream_totals *stream = context;
    struct location_writer *writer = stream->writer;
    if (kind == TOTALS_CALLS && writer->left_out &&
        (int64_t)(values[TOTALS_CALLS_BYTES] | values[TOTALS_CALLS_TINY]) < 0)
        totals_add_row(writer->left_out, kind, key, keys, values);
    else
        location_write_row(writer, kind, key, keys, values, stream->end);
}

static void write_bin(void *context, uint64_t time, unsigned shift, struct totals_bin bin)
{
    const struct stream_totals *stream = context;
    struct location_writer *writer = stream->writer;
    uint64_t begin = later(time, stream->begin);
    uint64_t end = earlier(time | ((UINT64_C(1) << shift) - 1), stream->end - 1) + 1;
    if (begin >= end || (!bin.mpi && !bin.unrecorded))
        return;
    uint64_t first = location_add_time(writer, ATTRIBUTE_FIRST, begin);
    uint64_t left = first - earlier(first, location_add_time(writer, ATTRIBUTE_LAST, end));
    left -= location_add_ticks(writer, ATTRIBUTE_DURATION, bin.mpi, left);
    location_add_ticks(writer, ATTRIBUTE_UNRECORDED, bin.unrecorded, left);
    location_write_parameter(writer, PARAMETER_BINS, 0);
}

static void note_coarsened(struct location_writer *writer, uint32_t kinds)
{
    static const char note[] = PROPERTY_NOTE
        "::totals\0the totals ran out of room, so the least of them are counted "
        "without their callers, or under no name; a larger MPITRACE_MAX_SIZE keeps more";
    const struct unified_def head = {UNIFIED_PROPERTY, sizeof note - 1, {UNIFIED_WHOLE_JOB}};
    if (kinds & ~(1U << TOTALS_COLLECTIVE)) /* those lose only communicators before others do */
        location_check(writer, local_define(&writer->rank->defs, &head, note, NULL));
}

static void write_sample_stretches(struct location_writer *writer,
                                   const struct journal_stream *stream, byte_array *bytes)
{
    for (size_t i = 0; i < stream->stretches.count && writer->status == TRACE_OK; i++) {
        const struct journal_stretch *stretch = &stream->stretches.items[i];
        struct totals_stretch sums = {0};
        location_check(writer,
                       journal_read_bytes(&writer->rank->journal, stream, stretch->edge, bytes));
        writer->rank->malformed |= !totals_stretch_decode(&sums, span_of(bytes));
        location_add_time(writer, ATTRIBUTE_FIRST, stretch->begin);
        location_add_time(writer, ATTRIBUTE_LAST, later(stretch->begin, stretch->end));
        location_write_parameter(writer, PARAMETER_SAMPLE_STRETCHES, sums.calls);
    }
}

static void write_stream_totals(struct location_writer *writer, const struct journal_stream *stream)
{
    if (!stream || !stream->stretches.count)
        return;
    const struct journal_stretch *stretches = stream->stretches.items;
    struct stream_totals totals = {writer, stretches[0].begin,
                                   stretches[stream->stretches.count - 1].end};
    struct totals_reader reader = {&totals, write_row, write_bin, 0};
    byte_array bytes = {0};
    location_reach(writer, clock_to_ns(&writer->rank->clock, totals.end));
    if (stream->kind == JOURNAL_STREAM_SAMPLES)
        write_sample_stretches(writer, stream, &bytes);
    location_check(writer,
                   journal_read_bytes(&writer->rank->journal, stream, stream->totals, &bytes));
    if (writer->status == TRACE_OK)
        writer->rank->malformed |= !totals_read(&reader, span_of(&bytes));
    note_coarsened(writer, reader.coarsened);
    array_free(&bytes);
}

void location_finish_totals(struct location_writer *writer)
{
    write_stream_totals(writer, writer->walker.cursor.stream);
    write_stream_totals(writer, writer->samples.cursor.stream);
    struct totals *totals = writer->left_out;
    if (!totals)
        return;
    for (const struct totals_row *row = NULL; (row = totals_next(totals, row));)
        location_write_row(writer, row->kind, row->fields, row->keys, totals_values(row),
                           writer->walker.cursor.position.time);
    note_coarsened(writer, totals->coarsened);
    free(totals);
    writer->left_out = NULL;
}
