/*
 * Writes the events of one thread, which OTF2 calls a location. location.c runs the walker and
 * writes calls and messages, location_fast.c is its fast path, location_streams.c shifts times and
 * interleaves the other streams, and location_rma_io.c writes one-sided and file operations.
 * location_openmp.c and location_totals.c write OpenMP's constructs, and location_files.c file I/O
 * outside MPI. location_resources.c writes the further location that holds a rank's resources.
 * location_stretches.c marks totalled stretches, location_rows.c writes the rows of their totals,
 * and location_edges.c takes what crosses their edges.
 */
#ifndef MPITRACE_MERGE_OUTPUT_LOCATION_H
#define MPITRACE_MERGE_OUTPUT_LOCATION_H

#include "trace/base/order.h"
#include "trace/journal/totals/state.h"
#include "trace/merge/openmp/teams.h"
#include "trace/merge/output/output.h"
#include "trace/otf2/event_writer.h"
#include "trace/otf2/totals.h"

/* The rank's journal is open. Sets the thread's count of `events`, and `totals`. */
trace_status location_write(const struct merge_output *output, struct rank_teams *teams,
                            size_t thread_index, struct event_totals *totals);

/* The same for the rank's `resources`. */
trace_status location_write_resources(const struct merge_output *output, struct recorded_rank *rank,
                                      struct event_totals *totals);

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

/* A team that the thread has forked, or works in. */
struct open_team {
    struct entered_code code;
    uint32_t barrier, comm, slack;
    uint64_t outer_until;
    size_t
        inner_depth; /* in a worker's barrier: the walker's, once it had entered something there */
    bool is_worker, is_in_barrier, is_unfinished;
};

struct location_openmp {
    bool is_started; /* the thread has had a construct, so that each item needs a look */
    bool skips_totals;
    uint64_t until; /* the innermost team's join, which nothing may outlast */
    struct rank_teams *teams;
    size_t thread_index;
    struct team_logs_place next;
    ARRAY(struct open_team) open;
    uint32_t totalled_parameter;
};

/* A FILE_CALL, which is written once the next item has shown what became of it. */
struct file_operation {
    struct entered_code code;
    uint64_t time, file, kind;
    bool is_open;
};

/* The thread's open requests whose start has no record. */
struct location_edges {
    ARRAY(struct totals_request) requests;
    struct map indexes; /* by request */
    bool has_forgotten; /* some, for want of room in a stretch's state */
    bool has_ended;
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
    struct location_openmp openmp;
    struct file_operation file_call;
    uint64_t stretch_begin;  /* of the last totalled stretch */
    struct totals *left_out; /* what was left out of calls that are kept, or NULL */
    struct location_edges edges;

    struct {
        uint64_t end; /* if it lasts beyond the thread's last event */
        uint32_t region;
        bool is_open, is_left_out, has_readings;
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

static inline void location_reach(struct location_writer *writer, uint64_t time)
{
    if (__builtin_expect(time >= writer->next_catch_up, 0))
        location_catch_up(writer, time);
    else
        writer->now = later(writer->now, time);
}

/* Returns whether that has dealt with the item. Tasks and waits are left to be written as regions.
 */
bool location_write_openmp(struct location_writer *writer, unsigned kind);
void location_write_totals(struct location_writer *writer);
void location_finish_openmp(struct location_writer *writer);

/* For totals: a sum of ticks, up to `most` ns; and how long before `now` a time of the record's
 * was. */
uint64_t location_ns_in(const struct location_writer *writer, uint64_t ticks, uint64_t most);
uint64_t location_ns_since(const struct location_writer *writer, uint64_t ticks_ago, uint64_t now);

/* The second is for any other item that follows an open `file_call`, and for the end. */
void location_write_file_io(struct location_writer *writer, unsigned kind);
void location_end_file_call(struct location_writer *writer);

/* These write the two MeasurementOnOff records of a totalled stretch, at `now`. */
void location_begin_stretch(struct location_writer *writer);
void location_end_stretch(struct location_writer *writer, const struct totals_stretch *stretch,
                          const struct totals_state *state);

/*
 * Totals the walker's record, in place of writing it. `call` is the site of the open call, and
 * `posted` the request that the record ends, or NULL.
 */
void location_total_record(struct location_writer *writer, unsigned kind,
                           const struct totals_site *call, const struct totals_request *posted);

void location_finish_totals(struct location_writer *writer);

/* `tick` is one at which the row's addresses meant what they did. */
void location_write_row(struct location_writer *writer, enum totals_kind kind, const uint64_t *key,
                        size_t keys, const uint64_t *values, uint64_t tick);

void location_write_parameter(struct location_writer *writer, enum totals_parameter parameter,
                              uint64_t value);

/*
 * These add an attribute, unless it is zero or undefined. The third adds ticks as at most `most`
 * ns, and the fourth how long before `now` a tick was. Both return those ns.
 */
void location_add_number(struct location_writer *writer, enum attribute attribute, uint64_t value);
void location_add_local(struct location_writer *writer, enum attribute attribute, uint32_t local);
uint64_t location_add_ticks(struct location_writer *writer, enum attribute attribute,
                            uint64_t ticks, uint64_t most);
uint64_t location_add_time(struct location_writer *writer, enum attribute attribute, uint64_t tick);

void location_finish_streams(struct location_writer *writer);

void location_write_reading(struct location_writer *writer, uint32_t set, struct span values,
                            bool asynchronous);

/* For the walker's items from WALKER_STRETCH on. */
void location_write_edge(struct location_writer *writer, unsigned kind);

/* At the thread's end, or in its first unfinished call. Further calls do nothing. */
void location_write_open_ends(struct location_writer *writer);

/* Describes a request whose start has no record, as far as is known. False if it is not one. */
bool location_find_awaited(const struct location_writer *writer, uint64_t id,
                           struct awaited_request *awaited);

/*
 * Whether the unfinished call's receive may have been sent its message, though the trace lists
 * none. `is_sole` says that the call waits for no other peer.
 */
bool location_may_have_message(const struct location_writer *writer, uint32_t comm, uint32_t peer,
                               bool is_sole);

/* Completes the operations on a window, as its collectives do. */
void location_complete_window(struct location_writer *writer, uint32_t window);

void location_write_rma_or_io(struct location_writer *writer, unsigned kind);
void location_end_rma_collective(struct location_writer *writer, const struct walker_frame *frame);

/* Returns whether the walker's request was one of a file or a window, and then ends it. */
bool location_cancel_rma_or_io(struct location_writer *writer);

#endif
