/*
 * Walks a thread's stream of calls and yields what really happened, in order and with its time in
 * nanoseconds. It hides what the journal's format leaves to its reader: failed calls, records that
 * name nothing, lost blocks and calls that never returned. Entries and exits always balance. The
 * causality pass and the writer walk alike, so an item's ordinal identifies it to both.
 */
#ifndef MPITRACE_MERGE_WALKER_H
#define MPITRACE_MERGE_WALKER_H

#include "trace/merge/sites.h"

enum { WALKER_MAX_DEPTH = 1 << 16 };

/* An item's kind is one of these or the journal_kind of its record. */
enum { WALKER_END = 0, WALKER_LEAVE = 256, WALKER_GAP };

enum call_outcome {
    CALL_UNKNOWN,    /* not looked up, as nothing has needed it */
    CALL_RETURNED,   /* from a folded run of polls too */
    CALL_FAILED,     /* it returned an error */
    CALL_CUT,        /* its end was not recorded */
    CALL_UNFINISHED, /* it never returned */
};

struct walker_frame {
    uint8_t kind; /* of the record that opened it, or zero if that was lost */
    uint8_t outcome;
    uint8_t collective; /* the kind of the call's collective record, or zero */
    bool expects;
    uint32_t region;
    uint32_t handle;           /* the collective's communicator or window */
    uint32_t other_comm;       /* of a COLLECTIVE_ON, or JOURNAL_ANY */
    uint32_t comm, peer, tag;  /* what it sends or expects; `comm` may be RANK_UNDEFINED */
    uint64_t fields[5];        /* the collective's */
    uint64_t enter_tick, left; /* `left` is in nanoseconds, and known with the outcome */
    uint64_t polls;
    uint64_t mark; /* the consumer's */
};

struct walker {
    /* The current item. */
    uint64_t time, ordinal;
    struct journal_record *record;
    struct walker_frame *frame;
    uint32_t handle;  /* the local number of the comm, window or file that the record names */
    uint64_t request; /* that it posts or completes */
    struct site_frames callers;
    byte_array reading; /* the list of values that came with it */
    uint32_t reading_set;
    bool has_reading, attachments_used;

    struct rank *rank;
    struct journal_cursor cursor;
    uint64_t thread_bits, job_end;
    ARRAY(struct walker_frame) stack;
    struct map failed_requests;
    enum { WALKER_READING, WALKER_BRIDGING, WALKER_CLOSING } phase;
    size_t kept_depth; /* what a gap leaves open */
    trace_status status;
};

/* `job_end` is when unfinished calls are closed. */
void walker_start(struct walker *walker, struct rank *rank, uint32_t thread, uint64_t job_end);

/* Returns the kind of the next item; WALKER_END also after an error. */
unsigned walker_next(struct walker *walker);

/* Frees the walker and returns its status. */
trace_status walker_finish(struct walker *walker);

/* The requests that an unfinished call waits for. Returns how many. */
size_t walker_awaited(const struct walker *walker, const uint64_t **requests);

#endif
