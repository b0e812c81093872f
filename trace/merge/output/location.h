/*
 * Writes the events of one thread, which OTF2 calls a location. location.c runs the walker and
 * writes calls and messages, location_fast.c is its fast path, location_streams.c shifts times and
 * interleaves the other streams, and location_rma_io.c writes one-sided and file operations.
 * location_resources.c writes the further location that holds a rank's resources.
 */
#ifndef MPITRACE_MERGE_OUTPUT_LOCATION_H
#define MPITRACE_MERGE_OUTPUT_LOCATION_H

#include "trace/merge/output/output.h"
#include "trace/merge/ranks/walker.h"
#include "trace/otf2/event_writer.h"

/* The rank's journal is open. Sets the thread's count of `events`, and `totals`. */
trace_status location_write(const struct merge_output *output, struct recorded_rank *rank,
                            struct site_finder *sites, size_t thread_index,
                            struct event_totals *totals);

/* The same for the rank's `resources`. */
trace_status location_write_resources(const struct merge_output *output, struct recorded_rank *rank,
                                      struct event_totals *totals);

/* The same for one of its `lanes`, in location_devices.c. */
trace_status location_write_lane(const struct merge_output *output, struct recorded_rank *rank,
                                 struct recorded_lane *lane, struct event_totals *totals);

/* The rest is shared by those files only. */

/* A stream of samples or readings, stopped at its next timed record. */
struct timed_stream {
    struct journal_cursor cursor;
    struct journal_record *record;
    uint64_t time; /* UINT64_MAX at its end */
    struct site_frames callers;
};

/* One-sided operations without a request share an id for each window and target. */
struct rma_operations {
    uint32_t window, target;
    uint64_t id;
    bool locally_complete;
};

struct encoded_literal;

struct location_writer {
    struct event_file file;
    uint64_t now;           /* the time of the last event */
    uint64_t next_catch_up; /* when location_catch_up() is due */
    struct corrections corrections;
    trace_status status;

    struct recorded_rank *rank;
    struct site_finder *sites;
    struct event_totals totals;
    struct walker walker;
    ARRAY(struct encoded_literal) encoded; /* for the fast path, by literal of `encoded_block` */
    size_t encoded_block;
    bool ends_in_call; /* the stream does, and so lacks that call's end */

    struct {
        uint64_t end; /* if it lasts beyond the thread's last event */
        uint32_t region;
        bool is_open, has_readings;
    } run;
    struct timed_stream samples;
    size_t next_flush; /* a block of the calls' stream */

    ARRAY(struct rma_operations) rma_open;
    struct map rma_indexes;    /* window << 32 | target, to its index in rma_open */
    struct map other_requests; /* of files and windows: journal_kind << 32 | handle */
    uint64_t rma_count;
};

/* Writes a record at the time of the last event, with the attributes that have been added. */
#define LOCATION_WRITE(writer, ...)                                                                \
    ((writer)->file.chunks.at =                                                                    \
         EVENT_PUT(event_begin(&(writer)->file, (writer)->now, 0), __VA_ARGS__))

static inline bool location_is_message(unsigned kind)
{
    return (kind >= JOURNAL_SEND && kind <= JOURNAL_IRECV) ||
           (kind >= JOURNAL_RECV && kind <= JOURNAL_IRECV_DONE);
}

CHUNK_INLINE uint8_t *location_put_message(uint8_t *at, unsigned kind, const uint64_t *fields,
                                           uint32_t comm, uint64_t request)
{
    switch (kind) {
    case JOURNAL_SEND:
        return EVENT_PUT(at, MpiSend, fields[1], comm, fields[2], fields[3]);
    case JOURNAL_ISEND:
        return EVENT_PUT(at, MpiIsend, fields[1], comm, fields[2], fields[3], request);
    case JOURNAL_IRECV:
        return EVENT_PUT(at, MpiIrecvRequest, request);
    case JOURNAL_RECV:
        return EVENT_PUT(at, MpiRecv, fields[1], comm, fields[2], fields[3]);
    case JOURNAL_ISEND_DONE:
        return EVENT_PUT(at, MpiIsendComplete, request);
    default:
        return EVENT_PUT(at, MpiIrecv, fields[2], comm, fields[3], fields[4], request);
    }
}

/* Keeps the first failure, and ends the walk. */
static inline void location_check(struct location_writer *writer, trace_status status)
{
    if (status != TRACE_OK && writer->status == TRACE_OK) {
        writer->status = status;
        writer->walker.phase = WALKER_CLOSING;
    }
}

/* The fast path. Call it after the walker has yielded a LEAVE. */
void location_write_repeated_calls(struct location_writer *writer);

void location_start_streams(struct location_writer *writer, uint32_t thread);

/* Writes what the other streams hold before `time`, and sets `now` to `time` after its shift. */
void location_catch_up(struct location_writer *writer, uint64_t time);

void location_finish_streams(struct location_writer *writer);

void location_write_reading(struct location_writer *writer, uint32_t set, struct span values,
                            bool asynchronous);

void location_write_rma_or_io(struct location_writer *writer, unsigned kind);
void location_end_rma_collective(struct location_writer *writer, const struct walker_frame *frame);

/* Returns whether the walker's request was one of a file or a window, and then ends it. */
bool location_cancel_rma_or_io(struct location_writer *writer);

#endif
