/*
 * How a trace holds the totals of calls that have no events: docs/otf2.md, "Totalled stretches". A
 * row is a ParameterUnsignedInt record, whose parameter gives its kind and whose value is its
 * count. The attributes of each kind are listed here without their prefix. A number that is 0 is
 * left out, and so is a part of the key that is unknown. Stored traces hold the names, so none may
 * change.
 *
 * Both MeasurementOnOff records of a stretch have TOTALLED. The second also has CALLS, DURATION (in
 * MPI), UNRECORDED and FLUSH, and the REGION, SITE and LAST (its end) of the last call.
 */
#ifndef MPITRACE_OTF2_TOTALS_H
#define MPITRACE_OTF2_TOTALS_H

#include "trace/rules/properties.h"

#define TOTALS_PARAMETER_PREFIX PROPERTY_PREFIX "totals::"

/* LONGEST goes with LAST, which says how long before the record that one ended. */
enum totals_parameter {
    /* REGION, SITE; DURATION, BYTES, TINY, COMPLETING, IO_WAIT, LONGEST */
    PARAMETER_CALLS,
    /* FROM_REGION, FROM_SITE, REGION, SITE; DURATION */
    PARAMETER_SEGMENTS,
    /* Sends. Those with CANCELLED are to be taken off the others, or off the kept ones. */
    PARAMETER_PEERS, /* PEER, CANCELLED; BYTES */
    PARAMETER_SIZES, /* SIZE_CLASS, CANCELLED; BYTES */
    /* REGION, OPERATION, COMM; BYTES (sent), RECEIVED */
    PARAMETER_COLLECTIVES,
    /* PEER, OPERATION (totals_access); BYTES (sent), RECEIVED */
    PARAMETER_ONE_SIDED,
    /* HANDLE, OPERATION (totals_transfer), SIZE_CLASS; BYTES, DURATION */
    PARAMETER_MPI_IO,
    /* REGION, SITE, OPERATION (totals_object), FREED */
    PARAMETER_HANDLES,
    /*
     * REGION, SITE, HANDLE, OPERATION (totals_file_operation), SIZE_CLASS, BUFFERED, SYNC;
     * DURATION, FORMAT, and BYTES (written) or RECEIVED (read)
     */
    PARAMETER_FILE_CALLS,
    /* REGION, FROM_REGION (around it); DURATION, MPI, WAITING, the three SELF ones, LONGEST */
    PARAMETER_REGIONS,
    /*
     * A thread's tasks, waits, and parts in parallel regions up to the closing barrier: REGION,
     * SITE, FROM_REGION (the parallel region around it), for a part INDEX and TEAM_SIZE, and THREAD
     * if it is another thread's part; DURATION, SELF (without calls and inner constructs), MPI,
     * LOCK_WAIT, TINY (how many the tracer had totalled already), TINY_DURATION, LONGEST
     */
    PARAMETER_CONSTRUCTS,
    /* The same from fork to join, with TEAM_SIZE, and LONGEST_WORK of the TINY ones */
    PARAMETER_FORKS,
    /*
     * The value is what was counted outside MPI: METRIC, INDEX (in that class), and REGION with
     * SELF_COUNT (without inner regions), or for the whole thread MPI_COUNT
     */
    PARAMETER_COUNTERS,
    /*
     * The value is a totals_piece: FROM_REGION, FROM_SITE, REGION, SITE; the growth of OFF_CPU to
     * IO_CALLS, DURATION (between the readings), MPI
     */
    PARAMETER_USAGE,
    PARAMETER_SAMPLES, /* SITE, IN_MPI */
    /* A stretch of the thread's samples, which need not be one of its calls: FIRST, LAST */
    PARAMETER_SAMPLE_STRETCHES,
    /* The value is 0: FIRST, LAST; DURATION (in MPI), UNRECORDED */
    PARAMETER_BINS,
    /* Right after a stretch, the steps that began in it, which `regions` counts too: REGION */
    PARAMETER_STEPS,
    /*
     * The rest count nothing, and say how the thread ended. First a request without records that
     * was still open. The value is its id: OPERATION (totals_open), REGION, SITE, FIRST, and of a
     * send COMM, PEER, TAG, BYTES
     */
    PARAMETER_OPEN_REQUEST,
    PARAMETER_UNRECEIVED, /* sends without records: COMM, PEER, TAG */
    /* Collectives without records, from the first that some rank waits in or lacks on: COMM */
    PARAMETER_AHEAD,
    TOTALS_PARAMETERS,
};

static const char *const totals_parameter_names[TOTALS_PARAMETERS] = {
    "calls",   "segments",         "peers",   "sizes",      "collectives",  "one_sided",  "mpi_io",
    "handles", "file_calls",       "regions", "constructs", "forks",        "counters",   "usage",
    "samples", "sample_stretches", "bins",    "steps",      "open_request", "unreceived", "ahead"};

enum totals_open { TOTALS_OPEN_SEND, TOTALS_OPEN_RECEIVE, TOTALS_OPEN_COLLECTIVE, TOTALS_OPEN_IO };
enum totals_access { TOTALS_PUT, TOTALS_GET, TOTALS_ATOMIC };
enum totals_transfer { TOTALS_READ, TOTALS_WRITE, TOTALS_NO_TRANSFER };
enum totals_object { TOTALS_COMM, TOTALS_WINDOW, TOTALS_FILE };

/* What nearly all the time between two readings went to: a segment, a call, or no one thing. */
enum totals_piece { TOTALS_BETWEEN_CALLS, TOTALS_WITHIN_CALL, TOTALS_MIXED };

enum totals_file_operation {
    TOTALS_FILE_READ,
    TOTALS_FILE_WRITE,
    TOTALS_FILE_FLUSH,
    TOTALS_FILE_OPEN,
    TOTALS_FILE_CLOSE,
    TOTALS_FILE_SEEK,
};

#endif
