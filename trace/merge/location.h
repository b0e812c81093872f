/*
 * Writes the events of one thread. location.c runs the walker and writes calls and messages,
 * location_plain.c is its fast path, location_side.c keeps the time and slips in the other streams,
 * and location_rma_io.c writes one-sided communication and file operations.
 */
#ifndef MPITRACE_MERGE_LOCATION_H
#define MPITRACE_MERGE_LOCATION_H

#include "trace/merge/run.h"
#include "trace/merge/skeleton.h"
#include "trace/merge/walker.h"
#include "trace/otf2/archive_writer.h"
#include "trace/otf2/event_writer.h"

/* What the locations of a run add up to. */
struct location_totals {
    uint64_t shifted;
    union {
        struct {
            uint64_t largest_shift, latest, inverse_earliest;
        };
        uint64_t maxima[3];
    };
};

void location_totals_add(struct location_totals *totals, const struct location_totals *more);

/* Writes a thread of a rank whose journal is open, and adds to `totals`. */
trace_status location_write(struct run *run, struct rank *rank, size_t thread_index,
                            const char *folder, struct location_totals *totals);

/* The rest is shared by those files only. */

struct node_scanner {
    uint64_t index;
    struct node page[STORE_PAGE_ITEMS];
};

/* A stream of samples or readings, stopped at its next timed record. */
struct side_stream {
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

struct location {
    struct event_file file;
    uint64_t now;       /* the time of the last event */
    uint64_t next_duty; /* when location_catch_up() is due */
    uint64_t floor, next_verdict;
    trace_status status;

    struct run *run;
    struct rank *rank;
    size_t thread_index;
    struct location_totals totals;
    struct walker walker;

    struct side_stream samples, monitor;
    size_t next_flush; /* a block of the calls' stream */
    struct node_scanner floors, verdicts;

    ARRAY(struct rma_operations) rma_open;
    struct map rma_places;     /* window << 32 | target, to its place in rma_open */
    struct map other_requests; /* of files and windows: journal_kind << 32 | handle */
    uint64_t rma_count;
};

/* Writes a record at the time of the last event, with the attributes that have been added. */
#define LOCATION_WRITE(location, ...)                                                              \
    ((location)->file.chunks.at =                                                                  \
         EVENT_PUT(event_begin(&(location)->file, (location)->now, 0), __VA_ARGS__))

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

static inline void location_note(struct location *location, trace_status status)
{
    if (status != TRACE_OK && location->status == TRACE_OK) {
        location->status = status;
        location->walker.phase = WALKER_CLOSING;
    }
}

/* Call it after the walker has yielded a LEAVE. */
void location_write_plain_calls(struct location *location);

void location_start_sides(struct location *location);

/* Writes what the other streams hold before `time`, and sets `now` to `time` after its shift. */
void location_catch_up(struct location *location, uint64_t time);

void location_finish_sides(struct location *location);

/* Call it when the walker has reached `next_verdict`. */
void location_find_verdict(struct location *location);

void location_write_reading(struct location *location, uint32_t set, struct span values,
                            bool asynchronous);

void location_write_rma_or_io(struct location *location, unsigned kind);
void location_end_rma_collective(struct location *location, const struct walker_frame *frame);

/* Returns whether the walker's request was one of a file or a window, and then ends it. */
bool location_cancel_rma_or_io(struct location *location);

#endif
