/*
 * The fold's working memory, and what its files share. fold.c decodes the records, and has the fast
 * path for calls, and fold_loops.c a faster one for calls that repeat. fold_frames.c follows time
 * and frames, fold_operations.c what calls communicate, and fold_readings.c all that lies between
 * calls and opens no frame.
 *
 * Most records repeat a literal, so sums are kept with the block's literals, and go to the totals
 * when totals_fold_until() ends.
 */
#ifndef MPITRACE_JOURNAL_TOTALS_FOLDING_H
#define MPITRACE_JOURNAL_TOTALS_FOLDING_H

#include "trace/journal/totals/fold.h"

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define SELDOM(condition) __builtin_expect(!!(condition), 0)

enum {
    /* Calls that began in an earlier block get entries too: one for each depth, and the last. */
    FOLD_LAST_CALL = TOTALS_MAX_DEPTH,
    FOLD_FIRST_LITERAL,
    FOLD_LITERALS = JOURNAL_SLOT_SIZE / 3,
    FOLD_SEGMENT_BITS = 10,
    FOLD_PEERS = 64,
    FOLD_CHANNELS = 64,
    FOLD_MOST_TRANSFERS = 256,
    /* How far to look for a loop, whose round may have half as many. */
    FOLD_LOOP_CALLS = 256,
    FOLD_LOOP_RECORDS = 1024,
};

/* What is done with a record in a call. The fast path takes those up to ACTION_POLLS. */
enum fold_action {
    ACTION_COUNT,
    ACTION_COUNT_BY_SITE,
    ACTION_COMPLETE,
    ACTION_POLLS,
    ACTION_ENTER,
    ACTION_OTHER,
};

/* What a call has completed. */
enum { COMPLETED_ANY = 1, COMPLETED_COMMUNICATION = 2, COMPLETED_EARLIER_IO = 4 };

/* A literal, and the sums of its records. */
struct fold_entry {
    uint8_t action, kind;
    bool posts, has_delta;
    uint32_t count;
    /* The site of the calls that are in `count`, if it matters; of an ENTER, the one before them.
     */
    struct fold_entry *site;
    /* What each record adds to the call that posts it; of an ENTER, the sums of those. */
    uint64_t bytes, tiny;
    union {
        struct {
            uint64_t step;      /* of a NEXT record; of a POLLS, the further calls */
            uint64_t completes; /* COMPLETED flags */
        } each;
        struct {
            uint64_t before; /* the ticks of the segments that are in `count` */
            uint64_t ticks, completing, longest, longest_end, io_wait;
            uint64_t others; /* the calls that are not in `count` */
        } calls;
    };
    uint16_t end; /* where it ends in the records, before its ticks */
    uint16_t data_size;
    uint64_t fields[JOURNAL_MAX_FIELDS];
};

struct fold_segment {
    uint32_t key; /* the two entries */
    uint32_t count;
    uint64_t ticks;
};

struct fold_post {
    struct fold_entry *entry; /* NULL once it has ended. It may be unparsed */
    struct fold_entry *site;
    uint64_t time;
};

struct fold_sends {
    uint64_t count, bytes;
};

struct fold_peer {
    uint64_t comm, peer;
    struct fold_sends sends;
};

/* Messages that differ only in their size. */
struct fold_channel {
    uint64_t comm, peer, tag, count;
    bool is_received;
};

/* Collectives that differ only in their root, sizes and site. */
struct fold_collectives {
    uint64_t function, operation, comm;
    uint64_t count, sent, received;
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
    const uint8_t *records;  /* of a call: where its own begin */
    struct fold_entry *site; /* of a call */
    /* The innermost of each at this depth or outside, as depths from 1. Zero is none. */
    uint16_t call, region, construct;
    bool is_new, is_recursive;
};

/* A call of a loop: the head of its ENTER, and its body, which is the bytes of its other records.
 */
struct loop_call {
    uint32_t head, head_mask, head_size, body_size;
    uint64_t body_start, body_mask;
    uint64_t before; /* with `ticks`, the sums of all rounds */
    struct fold_entry *site;
    uint64_t ticks;
    const uint8_t *body;
    bool completes;
};

struct loop_record {
    struct fold_entry *entry, *site; /* for a completion, that of the post */
};

/* Between two calls, counted from the first. */
struct loop_progress {
    const uint8_t *at;
    uint64_t completed[2];
    uint32_t records, posts, open;
};

struct fold_loop {
    size_t next_search; /* an offset in the records */
    size_t length;      /* the calls of a round */
    uint64_t first_request;
    struct loop_call calls[FOLD_LOOP_CALLS];
    struct loop_progress before[FOLD_LOOP_CALLS + 1];
    struct loop_record records[FOLD_LOOP_RECORDS];
    struct fold_entry *posters[FOLD_LOOP_RECORDS]; /* the site of each request, until it ends */
};

struct totals_fold {
    struct totals_hooks hooks;
    struct totals_state *state;
    struct totals *totals; /* NULL while passing over records */
    struct totals_stretch stretch;

    const struct journal_block *block;
    const uint8_t *records, *at, *end;
    size_t literals;          /* how many of the block's have been passed */
    bool is_fresh, is_broken; /* nothing of the block has been read; or nothing more can be */
    uint64_t thread_bits;
    uint64_t completed[2]; /* the requests of the last NEXT records, by their kind % 2 */

    struct fold_entry *last_call;
    uint64_t waiting;         /* with `stretch`, it gives the fold_times */
    struct fold_times shared; /* up to these, frames have been given their `self` */
    uint64_t usage_mpi;       /* stretch.mpi when the state's usage.mpi was right */
    uint64_t piece_begin;     /* of the present call, or of the segment */
    uint64_t bin_end, binned_mpi;
    uint64_t first_post; /* the request of posts[0], with its thread */
    size_t post_count, ended_posts, ended_requests, transfer_count;

    struct fold_entry *by_head[UINT8_MAX + 1];      /* what a head of one byte repeats, or NULL */
    struct fold_frame frames[TOTALS_MAX_DEPTH + 1]; /* by depth from 1 */
    struct fold_transfer transfers[FOLD_MOST_TRANSFERS];
    struct fold_segment segments[1 << FOLD_SEGMENT_BITS];
    struct fold_peer peers[FOLD_PEERS];
    struct fold_channel channels[FOLD_CHANNELS];
    struct fold_collectives collectives;
    struct fold_sends sizes[65]; /* by class */
    struct fold_loop loop;
    uint16_t literal_begins[FOLD_LITERALS]; /* after their heads */
    bool is_unparsed[FOLD_LITERALS]; /* its only record so far was counted without an entry */
    struct fold_entry entries[FOLD_FIRST_LITERAL + FOLD_LITERALS];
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

static inline struct totals_site fold_site_of(const struct fold_entry *entry)
{
    const uint64_t *fields = entry->fields;
    return (struct totals_site){fields[0] + 1, fields[1], fields[2]};
}

static inline struct fold_entry *fold_literal_at(struct totals_fold *fold, size_t index)
{
    return &fold->entries[FOLD_FIRST_LITERAL + index];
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
                                 uint64_t completed)
{
    if (completed)
        site->calls.completing += ticks;
    if (SELDOM(ticks > site->calls.longest)) {
        site->calls.longest = ticks;
        site->calls.longest_end = end;
    }
}

/* fold.c */

/* Calls `visit` with the open call's own records so far, and the request that they post if any. */
typedef void fold_visitor(struct totals_fold *fold, struct fold_entry *entry, uint64_t request,
                          const void *argument);
void fold_revisit_call(struct totals_fold *fold, fold_visitor *visit, const void *argument);

/* Moves the calls in a site's `count` to its others, and their segments to the fold's table. */
void fold_change_last_call(struct totals_fold *fold, struct fold_entry *site,
                           struct fold_entry *last);

static inline void fold_begin_calls(struct totals_fold *fold, struct fold_entry *site,
                                    struct fold_entry *last, uint64_t count, uint64_t ticks_before)
{
    if (SELDOM(site->site != last))
        fold_change_last_call(fold, site, last);
    site->count += count;
    site->calls.before += ticks_before;
}

/* Fills a literal's entry if it is unparsed, and returns it. */
struct fold_entry *fold_parse_entry(struct totals_fold *fold, struct fold_entry *entry);

/* fold_loops.c */

/*
 * Between plain calls, looks for a loop among those that end before `end`. Returns where its second
 * round begins, or NULL. Once the fast path has come there, fold_take_loop() takes the others.
 */
const uint8_t *fold_find_loop(struct totals_fold *fold, const uint8_t *end);
void fold_take_loop(struct totals_fold *fold, const uint8_t *end);

/* fold_frames.c */

void fold_resume_frames(struct totals_fold *fold);
void fold_suspend_frames(struct totals_fold *fold);

/* Makes the state that of the block's start. */
void fold_reach_block(struct totals_fold *fold);

void fold_advance(struct totals_fold *fold, uint64_t time);

/* Counts MPI time that reaches beyond `bin_end`. It is not in stretch.mpi yet. */
void fold_cross_bins(struct totals_fold *fold, uint64_t begin, uint64_t end);

/* Counts the MPI time of a call that has no frame. */
static inline void fold_pass_call(struct totals_fold *fold, uint64_t end, uint64_t ticks)
{
    if (SELDOM(end > fold->bin_end))
        fold_cross_bins(fold, end - ticks, end);
    fold->stretch.mpi += ticks;
}

void fold_enter(struct totals_fold *fold, struct fold_entry *entry);
void fold_leave(struct totals_fold *fold);

/* For a call that has been counted, and that the fast path cannot finish. */
void fold_push_call(struct totals_fold *fold, struct fold_entry *site, uint64_t completed,
                    const uint8_t *records);

/* Whether time outside calls is plain computation now. */
bool fold_is_computing(struct totals_fold *fold);

void fold_take_totals(struct totals_fold *fold, const struct fold_entry *entry);

/* fold_operations.c */

/* Sets an entry's action, and what goes with it. */
void fold_prepare_entry(struct fold_entry *entry);

/* Adds an entry's sums to the totals, and zeroes them. */
void fold_flush_entry(struct totals_fold *fold, struct fold_entry *entry);

/* Counts records of a plain action, for the site that they belong to. */
INLINE void fold_count_records(struct totals_fold *fold, struct fold_entry *entry,
                               struct fold_entry *site, uint64_t count)
{
    if (entry->action == ACTION_POLLS) {
        site->calls.others += count * entry->each.step;
        return;
    }
    if (entry->action == ACTION_COUNT_BY_SITE && SELDOM(entry->site != site)) {
        fold_flush_entry(fold, entry);
        entry->site = site;
    }
    entry->count += count;
    site->bytes += count * entry->bytes;
    site->tiny += count * entry->tiny;
}

/*
 * Where sizes never repeat, nearly every call has a literal, and an entry would cost more than all
 * else. So this counts one that has a size at once, if no FAILED can undo it. `at` is at its head.
 * Returns its end, or NULL if it needs an entry.
 */
const uint8_t *fold_take_unparsed(struct totals_fold *fold, const uint8_t *at,
                                  struct fold_entry *site, uint64_t entered);

/* Returns NULL unless that request is among the posts, and open. */
INLINE struct fold_post *fold_find_post(struct totals_fold *fold, uint64_t request)
{
    uint64_t index = request - fold->first_post;
    return SELDOM(index >= fold->post_count) || SELDOM(!fold->posts[index].entry)
               ? NULL
               : &fold->posts[index];
}

/* Returns its site. */
INLINE struct fold_entry *fold_end_post(struct totals_fold *fold, struct fold_post *post)
{
    post->entry = NULL;
    fold->ended_posts++;
    return post->site;
}

/* Ends a request that was not posted during this totals_fold_until(), or needs more than a count.
 */
void fold_end_request(struct totals_fold *fold, const struct fold_entry *entry, uint64_t request,
                      struct fold_entry *site);

/* An opening or closing record of ACTION_OTHER, in the innermost call. */
void fold_take_rare_record(struct totals_fold *fold, struct fold_entry *entry, uint64_t request);

/* Hands on the sums in `peers`, `sizes`, `channels` and `collectives`, and zeroes them. */
void fold_flush_gathered(struct totals_fold *fold);

void fold_end_transfers(struct totals_fold *fold);

/* Moves the posts that are open into the state, and passes so many more that have ended. */
void fold_skip_requests(struct totals_fold *fold, uint64_t count);

/* fold_readings.c */

/* Any record that is none of the above. A timed one has been advanced to. */
void fold_take_other_record(struct totals_fold *fold, const struct fold_entry *entry);

/* For each timed record and LEAVE, once advanced to. `site` is its entry if it is an ENTER. */
void fold_end_attachments(struct totals_fold *fold, struct fold_entry *site);

#endif
