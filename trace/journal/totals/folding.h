/*
 * The fold's working memory, and what its files share. fold.c decodes the records, and has the fast
 * path for calls. fold_frames.c follows time and frames, fold_operations.c what calls communicate,
 * and fold_readings.c all that lies between calls and opens no frame.
 *
 * Most records repeat a literal, so sums are kept with the block's literals, and go to the totals
 * when totals_fold_until() ends.
 */
#ifndef MPITRACE_JOURNAL_TOTALS_FOLDING_H
#define MPITRACE_JOURNAL_TOTALS_FOLDING_H

#include "trace/journal/totals/fold.h"

enum {
    /* Calls that began in an earlier block get entries too: one for each depth, and the last. */
    FOLD_LAST_CALL = TOTALS_MAX_DEPTH,
    FOLD_FIRST_LITERAL,
    FOLD_ENTRIES = FOLD_FIRST_LITERAL + JOURNAL_SLOT_SIZE / 3,
    FOLD_SEGMENT_BITS = 10,
    FOLD_MOST_TRANSFERS = 256,
};

/* What the fast path does with a record in a call. Each of the first four counts it. */
enum fold_action {
    ACTION_COUNT,
    ACTION_COUNT_BY_SITE,
    ACTION_COMPLETE,
    ACTION_COMPLETE_RECEIVE,
    ACTION_POLLS,
    ACTION_ENTER,
    ACTION_OTHER,
};

/* Counts of a call's records, each in 20 bits of one number. */
#define MARK_TINY UINT64_C(1)
#define MARK_COMPLETES (UINT64_C(1) << 20)
#define MARK_COMMUNICATES (UINT64_C(1) << 40) /* it completes a message or a collective */
#define MARK_WAITS_FOR_IO (UINT64_C(1) << 63)

/* A literal, and the sums of its records. */
struct fold_entry {
    uint8_t action, kind;
    bool posts, has_delta;
    uint16_t site;       /* the entry of the calls in which it was counted, if that matters */
    uint16_t begin, end; /* where it is in the records, without its ticks */
    uint16_t data_size;
    uint32_t count;
    union {
        /* What one record adds to its call, or for a receive to the one that posted it. */
        struct {
            uint64_t bytes, marks, step;
        } each;
        /* Of an ENTER. */
        struct {
            uint64_t polls, ticks, bytes, tiny, completing, io_wait, longest, longest_end;
        } calls;
    };
    uint64_t fields[JOURNAL_MAX_FIELDS];
};

struct fold_segment {
    uint32_t key; /* the two entries */
    uint32_t count;
    uint64_t ticks;
};

struct fold_post {
    uint64_t time;
    uint16_t entry, site; /* the first is zero once it has ended */
};

/* An operation of MPI-IO, which ends with the call that is open. */
struct fold_transfer {
    struct io_transfer what;
    uint64_t begin;
};

/* Ticks that a thread has had. The second and third are parts of the first. */
struct fold_times {
    uint64_t recorded, mpi, waiting;
};

/* What goes with a frame of the state's during one totals_fold_until(). */
struct fold_frame {
    struct fold_times since, self;
    const uint8_t *records; /* of a call: where its own begin */
    uint16_t site;          /* of a call: its entry */
    /* The innermost of each at this depth or outside, as depths from 1. Zero is none. */
    uint16_t call, region, construct;
    bool is_new, is_recursive;
};

struct totals_fold {
    struct totals_hooks hooks;
    struct totals_state *state;
    struct totals *totals; /* NULL while passing over records */
    struct totals_stretch stretch;

    const struct journal_block *block;
    const uint8_t *records, *at, *end;
    uint32_t entry_count;
    bool is_fresh, is_broken; /* nothing of the block has been read; or nothing more can be */
    uint64_t thread_bits;
    uint64_t completed[2]; /* as in a journal_position */

    uint32_t last_call;       /* an entry */
    uint64_t waiting;         /* with `stretch`, it gives the fold_times */
    struct fold_times shared; /* up to these, frames have been given their `self` */
    uint64_t usage_mpi;       /* stretch.mpi when the state's usage.mpi was right */
    uint64_t piece_begin;     /* of the present call, or of the segment */
    uint64_t bin_end, binned_mpi;
    uint64_t first_post; /* the number of posts[0] */
    uint32_t open_posts, ended_requests, transfer_count;

    struct fold_frame frames[TOTALS_MAX_DEPTH + 1]; /* by depth from 1 */
    struct fold_transfer transfers[FOLD_MOST_TRANSFERS];
    struct fold_segment segments[1 << FOLD_SEGMENT_BITS];
    struct fold_entry entries[FOLD_ENTRIES];
    struct fold_post posts[JOURNAL_SLOT_SIZE];
};

#define FOLD_LIST(...) ((const uint64_t[]){__VA_ARGS__})

/* `values` has TOTALS_MAX_VALUES, or as many as the kind. */
static inline void fold_add(struct totals *totals, enum totals_kind kind, const uint64_t *key,
                            const uint64_t *values)
{
    if (totals)
        totals_add_row(totals, kind, key, totals_shapes[kind].keys, values);
}

static inline uint64_t fold_excess(uint64_t more, uint64_t less)
{
    return more > less ? more - less : 0;
}

static inline struct totals_site fold_site_of(const struct totals_fold *fold, uint32_t entry)
{
    const uint64_t *fields = fold->entries[entry].fields;
    return (struct totals_site){fields[0] + 1, fields[1], fields[2]};
}

static inline struct fold_frame *fold_top(struct totals_fold *fold)
{
    return &fold->frames[fold->state->depth];
}

static inline struct totals_frame *fold_frame_at(struct totals_fold *fold, size_t depth)
{
    return &fold->state->frames[depth - 1];
}

static inline struct span fold_data_of(const struct totals_fold *fold,
                                       const struct fold_entry *entry)
{
    return (struct span){fold->records + entry->end - entry->data_size, fold->records + entry->end};
}

/* Counts a call that the fast path or fold_leave() has seen to its end. */
static inline void fold_end_call(struct fold_entry *site, uint64_t ticks, uint64_t end,
                                 uint64_t marks)
{
    site->calls.tiny += marks % MARK_COMPLETES;
    site->calls.completing += marks >= MARK_COMPLETES ? ticks : 0;
    if (__builtin_expect(ticks > site->calls.longest, 0)) {
        site->calls.longest = ticks;
        site->calls.longest_end = end;
    }
}

/* fold.c */

/* Calls `visit` with the open call's own records so far, and the number of a request they post. */
typedef void fold_visitor(struct totals_fold *fold, struct fold_entry *entry, uint64_t request,
                          const void *argument);
void fold_revisit_call(struct totals_fold *fold, fold_visitor *visit, const void *argument);

void fold_add_segment(struct totals_fold *fold, uint32_t from, uint32_t to, uint64_t count,
                      uint64_t ticks);

/* fold_frames.c */

void fold_resume_frames(struct totals_fold *fold);
void fold_suspend_frames(struct totals_fold *fold);

/* Makes the state that of the block's start. */
void fold_reach_block(struct totals_fold *fold);

void fold_advance(struct totals_fold *fold, uint64_t time);

/* Counts MPI time that reaches beyond `bin_end`. It is not in stretch.mpi yet. */
void fold_cross_bins(struct totals_fold *fold, uint64_t begin, uint64_t end);

void fold_enter(struct totals_fold *fold, struct fold_entry *entry);
void fold_leave(struct totals_fold *fold);

/* For a call that has been counted, and that the fast path cannot finish. */
void fold_push_call(struct totals_fold *fold, uint32_t site, uint64_t marks,
                    const uint8_t *records);

/* Whether time outside calls is plain computation now. */
bool fold_is_computing(struct totals_fold *fold);

void fold_take_totals(struct totals_fold *fold, const struct fold_entry *entry);

/* fold_operations.c */

/* Sets an entry's action, and what goes with it. */
void fold_prepare_entry(struct fold_entry *entry);

/* Adds an entry's sums to the totals, and zeroes them. */
void fold_flush_entry(struct totals_fold *fold, struct fold_entry *entry);

/* Ends a request that was not posted during this totals_fold_until(), or needs more than a count.
 */
void fold_end_request(struct totals_fold *fold, const struct fold_entry *entry, uint64_t request,
                      uint32_t site);

/* An opening or closing record of ACTION_OTHER, in the innermost call. */
void fold_take_rare_record(struct totals_fold *fold, struct fold_entry *entry, uint64_t request);

void fold_end_transfers(struct totals_fold *fold);
void fold_keep_open_requests(struct totals_fold *fold);

/* fold_readings.c */

/* Any record that is none of the above. A timed one has been advanced to. */
void fold_take_other_record(struct totals_fold *fold, const struct fold_entry *entry);

/* For each timed record and LEAVE, once advanced to. `site` is its entry if it is an ENTER. */
void fold_end_attachments(struct totals_fold *fold, uint32_t site);

#endif
