/*
 * Decodes the records of one stream of a journal, one block in memory at a time. A repeat yields
 * the very record that its literal did, so callers can keep in it what they have looked up.
 */
#ifndef MPITRACE_JOURNAL_CURSOR_H
#define MPITRACE_JOURNAL_CURSOR_H

#include "trace/base/varint.h"
#include "trace/journal/journal.h"

struct journal_record {
    uint8_t kind;
    bool posts;       /* it starts a request */
    bool has_delta;   /* it was a NEXT record: `kind` is what that stands for */
    uint32_t end;     /* where the literal ends in its block */
    uint32_t memo[2]; /* for the caller's lookups; zero at first */
    struct span data;
    uint64_t fields[JOURNAL_MAX_FIELDS];
};

/* Whether a LEAVE ends a record of that kind. */
static inline bool journal_opens_construct(unsigned kind)
{
    return kind >= JOURNAL_FORK && kind <= JOURNAL_WAIT_BEGIN;
}

static inline bool journal_opens_frame(unsigned kind)
{
    return kind <= JOURNAL_WAIT_BEGIN &&
           (kind >= JOURNAL_FORK || (kind >= JOURNAL_ENTER && kind <= JOURNAL_FUNCTION_ENTER));
}

static inline bool journal_is_openmp(unsigned kind)
{
    return kind >= JOURNAL_FORK && kind <= JOURNAL_TOTALS;
}

static inline bool journal_is_file_io(unsigned kind)
{
    return kind >= JOURNAL_FILE_CALL && kind <= JOURNAL_FILE_TOTALS;
}

enum journal_step {
    JOURNAL_STEP_RECORD,
    JOURNAL_STEP_LEAVE,
    JOURNAL_STEP_GAP,      /* records were lost; the position is that of the next intact block */
    JOURNAL_STEP_TOTALLED, /* a totalled stretch was passed; the position's time is its end */
    JOURNAL_STEP_END,      /* also after an error, which is in `status` */
};

struct journal_position {
    const uint8_t *at;
    size_t next_block;
    uint32_t literals; /* how many of this block's have been passed */
    uint64_t time, requests;
    uint64_t completed[2]; /* the requests of the last NEXT records: a send's and a receive's */
};

struct journal_cursor {
    struct journal_position position;
    const uint8_t *end;
    ARRAY(struct journal_record) literals; /* may move with each step */
    uint8_t *block;
    const struct journal *journal;
    const struct journal_stream *stream;
    bool is_before_stretch; /* the gap that precedes it has been reported */
    bool broken;            /* the rest of this block cannot be decoded */
    bool malformed;         /* that has happened in some block, other than at a cut */
    trace_status status;
};

/* A stream that is NULL is empty. The journal must be open while the cursor is used. */
void journal_cursor_start(struct journal_cursor *cursor, const struct journal *journal,
                          const struct journal_stream *stream);

/* Frees the cursor and returns its status. */
trace_status journal_cursor_finish(struct journal_cursor *cursor);

/* Goes back to an earlier value of `position`. */
void journal_cursor_rewind(struct journal_cursor *cursor, const struct journal_position *position);

/* The header of the block that the cursor is in. */
static inline const struct journal_block *journal_cursor_block(const struct journal_cursor *cursor)
{
    return (const void *)cursor->block;
}

/* After JOURNAL_STEP_TOTALLED, when the cursor is in no block. */
static inline const struct journal_stretch *
journal_cursor_stretch(const struct journal_cursor *cursor)
{
    const struct journal_stream *stream = cursor->stream;
    return &stream->stretches.items[stream->blocks.items[cursor->position.next_block - 1].offset];
}

/* A time that no record of that block is after. */
static inline uint64_t journal_cursor_latest(const struct journal_cursor *cursor)
{
    size_t next = cursor->position.next_block;
    uint64_t flushed =
        next < cursor->stream->blocks.count ? cursor->stream->blocks.items[next].flush_begin : 0;
    return flushed ? flushed : UINT64_MAX;
}

/* The slow paths of journal_next(). */
enum journal_step journal_next_block(struct journal_cursor *cursor);
struct journal_record *journal_next_literal(struct journal_cursor *cursor);
void journal_cursor_break(struct journal_cursor *cursor);

/* Sets `*record` only for JOURNAL_STEP_RECORD. It is valid until the next step. */
static inline enum journal_step journal_next(struct journal_cursor *cursor,
                                             struct journal_record **record)
{
    struct journal_position *position = &cursor->position;
    for (;; journal_cursor_break(cursor)) {
        if (__builtin_expect(position->at == cursor->end, 0)) {
            enum journal_step step = journal_next_block(cursor);
            if (step != JOURNAL_STEP_RECORD)
                return step;
        }
        uint64_t head = varint_read_padded(&position->at), ticks = head >> 1;
        struct journal_record *found = NULL;
        if (!(head & 1)) {
            found = head == 0                        ? journal_next_literal(cursor)
                    : head / 2 <= position->literals ? &cursor->literals.items[head / 2 - 1]
                                                     : NULL;
            if (!found)
                continue;
            ticks = found->kind < JOURNAL_FIRST_UNTIMED ? varint_read_padded(&position->at) : 0;
        }
        if (__builtin_expect(position->at > cursor->end, 0))
            continue;
        position->time += ticks;
        if (!found)
            return JOURNAL_STEP_LEAVE;
        position->requests += found->posts;
        if (found->has_delta)
            position->completed[found->kind - JOURNAL_ISEND_DONE] +=
                zigzag_decode(found->fields[0]);
        *record = found;
        return JOURNAL_STEP_RECORD;
    }
}

#endif
