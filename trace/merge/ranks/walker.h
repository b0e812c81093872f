/*
 * Walks a thread's stream of calls and yields its items: entries, exits and the records between
 * them, in order and with their times in nanoseconds. It hides what the journal's format leaves to
 * its reader: failed calls, records that name nothing, lost blocks and calls that never returned.
 * Entries and exits always balance. The causality pass and the writer see the same items, so an
 * item's ordinal identifies it to both.
 *
 * At a totalled stretch it leaves the frames that ended in it, and yields WALKER_STRETCH, the
 * entries of the frames that began in it and outlast it, and WALKER_DETAIL.
 */
#ifndef MPITRACE_MERGE_RANKS_WALKER_H
#define MPITRACE_MERGE_RANKS_WALKER_H

#include "trace/merge/definitions/sites.h"
#include "trace/merge/ranks/rank.h"

enum { WALKER_MAX_DEPTH = 1 << 16 };

/* An item's kind is one of these or the journal_kind of its record. A GAP follows lost blocks. */
enum {
    WALKER_END = 0,
    WALKER_LEAVE = 256,
    WALKER_GAP,
    WALKER_STRETCH,
    WALKER_DETAIL,
    WALKER_LEFT_OUT, /* a record whose partner was totalled. It has a `record` like any other */
};

enum call_ending {
    ENDING_UNKNOWN,    /* not looked up, as nothing has needed it */
    ENDING_RETURNED,   /* from a folded run of polls too */
    ENDING_FAILED,     /* it returned an error */
    ENDING_CUT,        /* its end was not recorded */
    ENDING_UNFINISHED, /* it never returned */
};

/* A call, region or construct of OpenMP's that is open. */
struct walker_frame {
    uint8_t kind;       /* of the record that opened it, or zero if that was lost */
    uint8_t ending;     /* a call_ending */
    uint8_t collective; /* the kind of the call's collective record, or zero */
    bool expects;
    bool lacks_records;    /* of a call: some of its records are left out */
    bool lacks_collective; /* its collective's is among those */
    uint32_t region;
    uint32_t handle;           /* the collective's communicator or window */
    uint32_t other_comm;       /* of a COLLECTIVE_ON, or JOURNAL_ANY */
    uint32_t comm, peer, tag;  /* what it sends or expects; `comm` may be LOCAL_UNDEFINED */
    uint64_t fields[5];        /* the collective's; unless it is a call, its own record's */
    uint64_t enter_tick, left; /* `left` is in nanoseconds, and known with the ending */
    uint64_t polls;
    struct totals_site site; /* of a call, if the walker's user has set it */
    uint64_t mark;           /* for the walker's user to keep something from entry to exit */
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
    bool has_reading, has_usage;
    uint64_t usage[JOURNAL_USAGE_FIELDS];
    bool attachments_used; /* `callers`, `reading` and `usage` were the current item's */
    bool is_reissued;      /* it repeats the state at the end of a stretch, and is counted there */
    /* From WALKER_STRETCH to WALKER_DETAIL: the stretch, and the thread's last request before it.
     */
    struct passed_stretch *stretch;
    uint64_t posted_before;

    bool skips_call_records; /* for a user that wants only entries and exits, and no ordinals */

    struct recorded_rank *rank;
    struct journal_cursor cursor;
    uint64_t thread_bits; /* the thread's part of its requests' ids */
    uint64_t job_end;
    ARRAY(struct walker_frame) stack;
    struct map failed_requests;
    struct block_marks marks;
    enum {
        WALKER_READING,
        WALKER_AT_GAP,
        WALKER_BEFORE_STRETCH,
        WALKER_IN_STRETCH,
        WALKER_AFTER_STRETCH,
        WALKER_CLOSING
    } phase;
    size_t kept_depth;           /* what a gap or a stretch leaves open */
    uint32_t next_frame, deeper; /* of the stretch's state: what is still to be entered */
    struct journal_record entry; /* stands for the record of such a frame */
    bool is_paused;
    bool ends_in_call; /* the stream does, and so lacks that call's end */
    trace_status status;
};

/* `job_end` is when unfinished calls are closed. */
void walker_start(struct walker *walker, struct recorded_rank *rank, uint32_t thread,
                  uint64_t job_end);

/* Returns the kind of the next item; WALKER_END also after an error. */
unsigned walker_next(struct walker *walker);

static inline bool walker_ends_request(unsigned kind)
{
    return (kind >= JOURNAL_ISEND_DONE && kind <= JOURNAL_ABANDONED) || kind == JOURNAL_RMA_DONE ||
           kind == JOURNAL_IO_DONE;
}

/* The slow path of the next. */
bool walker_block_has_marks(struct walker *walker);

/* For the fast paths: whether the calls that follow in this block need nothing of the walker. */
static inline bool walker_may_be_bypassed(struct walker *walker)
{
    return walker->phase == WALKER_READING && !walker->failed_requests.count &&
           !(walker->rank->edges.marks && walker_block_has_marks(walker));
}

/* Frees the walker and returns its status. */
trace_status walker_finish(struct walker *walker);

/* After WALKER_END: whether the thread may have made further calls, whose records are lost. */
bool walker_lacks_end(const struct walker *walker);

/* After its last record: whether the thread did nothing more until its rank stopped recording. */
bool walker_lasts_until_stop(const struct walker *walker);

/* At an entry: when that is left, or UINT64_MAX if its end was not recorded. For one that is
 * reissued, its own time. */
uint64_t walker_find_end(struct walker *walker);

/* The requests that an unfinished call waits for. Returns how many. */
size_t walker_awaited(const struct walker *walker, const uint64_t **requests);

#endif
