/*
 * A stream of records with one writer, in the encoding of trace/journal/format.h. It fills a slot
 * that outlives the process, and appends it to the journal when it is full. Programs repeat
 * themselves, so a record that the block already holds is written as a reference of a byte or two.
 * Writing takes no lock, allocates nothing, and is safe in a signal handler that owns the stream.
 */
#ifndef MPITRACE_RECORD_STREAM_H
#define MPITRACE_RECORD_STREAM_H

#include <stddef.h>
#include <string.h>

#include "pmpi/guest/guest.h"
#include "pmpi/guest/section.h"
#include "pmpi/record/live.h"
#include "trace/base/varint.h"
#include "trace/journal/format.h"

enum {
    STREAM_RECENT_BITS = 9,
    STREAM_RECENT_FIELDS = 6,
    /* The longest record without data fits between a stream's limit and the end of its slot. */
    STREAM_RECORD_ROOM = 128,
    STREAM_MAX_DATA = 4608,
    STREAM_TWO_BYTE_TICKS = 1 << 14,
    STREAM_FOUR_BYTE_TICKS = 1 << 28,
};

/* The head of a record that repeats a literal. */
struct stream_reference {
    uint16_t bytes, size;
};

/* An entry in the cache of the current block's literals. One cache line. */
struct stream_recent {
    uint64_t kind_and_generation;
    struct stream_reference reference;
    uint64_t fields[STREAM_RECENT_FIELDS];
};

struct stream {
    uint8_t *cursor, *limit; /* the monitor may set the limit to NULL: see live_resume() */
    struct journal_slot *slot;
    uint64_t time, requests;
    uint64_t completed[2]; /* the requests of this block's last NEXT records */
    uint64_t generation;   /* grows by 256 with each block, which outdates `recent` */
    uint32_t depth, literals;
    uint32_t capacity; /* the bytes of the slot that may be used */
    /* The block's header has these too, but may be lost with the live file. */
    uint32_t kind, thread, sequence;
    volatile uint32_t next_sequence; /* from a block's append to the next one's start, or zero */
    bool has_lost_block;
    bool is_between_calls; /* while its writer makes room for a call, or for nothing more */
    bool is_tentative; /* what is written may be taken back, so nothing may come to refer to it */
    struct journal_slot *spare; /* takes what is written after the journal has stopped */
    /* If set, it runs before and after a block is appended. */
    void (*around_append)(bool is_after);
    struct stream *next;
    struct live_slot live;
    _Alignas(64) struct stream_recent recent[1 << STREAM_RECENT_BITS];
};

/* The functions up to streams_save() are for sections. */

/* Sets up a zeroed stream, in memory until streams_attach(). Returns false without memory. */
bool stream_open(struct stream *stream, enum journal_stream_kind kind, uint32_t thread);

/* Moves every stream, and those opened later, into the journal's live file. */
void streams_attach(void);

/* The errno for which some stream has no place in the live file, or 0. */
int streams_unmapped_cause(void);

/* Whether the live file has lost a block that was being filled. */
bool streams_have_lost_block(void);

/* For the stream's writer, between calls: checks that the slot is safe to write, and intact. */
void stream_check(struct stream *stream);

/* Appends what every stream but the definitions holds. Returns whether none lost anything. */
bool streams_save(void);

/* See struct budget_host. It takes no lock, and risks no SIGBUS. */
bool streams_copy_each_block(struct journal_block *copy, void (*visit)(void));

/* Appends the block and starts the next. If that fails the block stays as it is. */
bool stream_flush(struct stream *stream);

/* Flushes unless `size` bytes fit before the limit. There is room afterwards in any case. */
void stream_make_room(struct stream *stream, size_t size);

/* Makes the next records literals, for when the same fields have come to mean something else. */
static inline void stream_forget_recent(struct stream *stream)
{
    stream->generation += 256;
}

/* Writes a record as a literal. Its time, if its kind is timed, is `time`. */
void stream_put_data(struct stream *stream, enum journal_kind kind, uint64_t time,
                     const uint64_t *fields, size_t count, const void *data, size_t size);

/* The fields after the first `count` are zero. */
void stream_put_slowly(struct stream *stream, enum journal_kind kind, uint64_t time,
                       const uint64_t fields[STREAM_RECENT_FIELDS], size_t count);

#define FIELDS(...)                                                                                \
    (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

#define STREAM_INLINE static inline __attribute__((always_inline))

/* Where in `recent` a record belongs, in bytes. Fields that are zero do not count. */
STREAM_INLINE size_t stream_recent_offset(enum journal_kind kind, const uint64_t *fields,
                                          size_t count)
{
    static const uint32_t factors[STREAM_RECENT_FIELDS] = {0x9e3779b1, 0xd6e8feb9, 0xa0761d65,
                                                           0xe7037ed1, 0x8ebc6af1, 0x589965cd};
    uint32_t hash = kind * 0xc2b2ae3d;
#pragma GCC unroll 6
    for (size_t i = 0; i < count; i++)
        hash += (uint32_t)fields[i] * factors[i];
    return (hash >> (32 - STREAM_RECENT_BITS)) * sizeof(struct stream_recent);
}

/* The cache is two-way: a record that loses its entry moves to the neighbouring one. */
STREAM_INLINE struct stream_recent *stream_recent_at(struct stream *stream, size_t offset,
                                                     bool neighbour)
{
    return (void *)((char *)stream->recent + (offset ^ neighbour * sizeof(struct stream_recent)));
}

STREAM_INLINE bool stream_recent_is(const struct stream *stream, const struct stream_recent *recent,
                                    enum journal_kind kind, const uint64_t *fields, size_t count)
{
    uint64_t difference = recent->kind_and_generation ^ (stream->generation + kind);
#pragma GCC unroll 6
    for (size_t i = 0; i < count; i++)
        difference |= recent->fields[i] ^ fields[i];
    return likely(!difference);
}

/* The same record earlier in this block, if the cache still has it. */
STREAM_INLINE const struct stream_recent *stream_find(struct stream *stream, enum journal_kind kind,
                                                      const uint64_t *fields, size_t count)
{
    size_t offset = stream_recent_offset(kind, fields, count);
    const struct stream_recent *recent = stream_recent_at(stream, offset, false);
    if (likely(stream_recent_is(stream, recent, kind, fields, count)))
        return recent;
    recent = stream_recent_at(stream, offset, true);
    return stream_recent_is(stream, recent, kind, fields, count) ? recent : NULL;
}

/* Time never runs backwards in a stream, even if the thread moves to a core that is behind. */
STREAM_INLINE uint64_t stream_advance(struct stream *stream, uint64_t time)
{
    uint64_t elapsed;
    if (unlikely(__builtin_sub_overflow(time, stream->time, &elapsed)))
        return 0;
    stream->time = time;
    return elapsed;
}

STREAM_INLINE uint8_t *stream_put_ticks(uint8_t *at, uint64_t ticks)
{
    if (unlikely(ticks >= 0x80))
        return varint_put(at, ticks);
    *at = ticks;
    return at + 1;
}

/* From here on the record survives the process. */
STREAM_INLINE void stream_commit(struct stream *stream, uint8_t *end)
{
    struct journal_slot *slot = stream->slot;
    stream->cursor = end;
    __atomic_store_n(&slot->block.size, end - slot->records, __ATOMIC_RELEASE);
}

/*
 * Ends a record at `at` with its ticks, unless they are `too_many`, which is at most
 * STREAM_TWO_BYTE_TICKS. The varint needs these tests anyway, so they cost nothing.
 */
STREAM_INLINE bool stream_end_soon(struct stream *stream, uint8_t *at, uint64_t time,
                                   uint64_t ticks, const uint64_t *too_many)
{
    if (likely(ticks < 0x80)) {
        *at++ = ticks;
    } else if (likely(ticks < *too_many)) {
        *at++ = ticks | 0x80;
        *at++ = ticks >> 7;
    } else {
        return false;
    }
    stream->time = time;
    stream_commit(stream, at);
    return true;
}

/* These two write nothing and return false if the last record was long ago, or seems to be later.
 */
STREAM_INLINE bool stream_repeat_soon(struct stream *stream,
                                      const struct stream_reference *reference, uint64_t time,
                                      const uint64_t *too_many)
{
    uint64_t elapsed = time - stream->time;
    uint8_t *at = stream->cursor, *end = at + reference->size;
    memcpy(at, &reference->bytes, sizeof reference->bytes);
    return stream_end_soon(stream, end, time, elapsed, too_many);
}

STREAM_INLINE bool stream_leave_soon(struct stream *stream, uint64_t time, const uint64_t *too_many)
{
    if (!stream_end_soon(stream, stream->cursor, time, 2 * (time - stream->time) + 1, too_many))
        return false;
    stream->depth--;
    return true;
}

STREAM_INLINE void stream_repeat(struct stream *stream, const struct stream_reference *reference,
                                 enum journal_kind kind, uint64_t time)
{
    uint64_t elapsed = kind < JOURNAL_FIRST_UNTIMED ? stream_advance(stream, time) : 0;
    uint8_t *at = stream->cursor, *end = at + reference->size;
    memcpy(at, &reference->bytes, sizeof reference->bytes);
    stream_commit(stream, kind < JOURNAL_FIRST_UNTIMED ? stream_put_ticks(end, elapsed) : end);
}

/*
 * A repeat of a timed kind, in fewer steps if the last record is up to some milliseconds old. That
 * is usual where the records in between were taken back. Returns its time.
 */
STREAM_INLINE uint64_t stream_repeat_late(struct stream *stream,
                                          const struct stream_reference *reference, uint64_t time)
{
    uint64_t elapsed = time - stream->time;
    if (unlikely(elapsed - STREAM_TWO_BYTE_TICKS >=
                 STREAM_FOUR_BYTE_TICKS - STREAM_TWO_BYTE_TICKS)) {
        stream_repeat(stream, reference, JOURNAL_FORK, time);
        return stream->time;
    }
    uint8_t *at = stream->cursor, *ticks = at + reference->size;
    stream->time = time;
    memcpy(at, &reference->bytes, sizeof reference->bytes);
    stream_commit(stream, varint_put_three_or_four(ticks, elapsed));
    return time;
}

STREAM_INLINE void stream_put_at(struct stream *stream, enum journal_kind kind, uint64_t time,
                                 const uint64_t *fields, size_t count)
{
    const struct stream_recent *recent = stream_find(stream, kind, fields, count);
    if (likely(recent && stream->cursor <= stream->limit)) {
        stream_repeat(stream, &recent->reference, kind, time);
        return;
    }
    /* Only this copy has its address taken, so on the fast path the fields stay in registers. */
    uint64_t copy[STREAM_RECENT_FIELDS] = {0};
#pragma GCC unroll 6
    for (size_t i = 0; i < count; i++)
        copy[i] = fields[i];
    stream_put_slowly(stream, kind, time, copy, count);
}

/* Writes a record of an untimed kind: stream_put(stream, JOURNAL_SEND, FIELDS(comm, peer, ...)). */
STREAM_INLINE void stream_put(struct stream *stream, enum journal_kind kind, const uint64_t *fields,
                              size_t count)
{
    stream_put_at(stream, kind, 0, fields, count);
}

/* The first field of a NEXT record for this request. That record must be written next. */
STREAM_INLINE uint64_t stream_step_to(struct stream *stream, enum journal_kind kind,
                                      uint64_t request)
{
    if (unlikely(stream->cursor > stream->limit))
        stream_make_room(stream, 0);
    uint64_t *last = &stream->completed[kind - JOURNAL_NEXT_ISEND_DONE], step = request - *last;
    *last = request;
    return zigzag_encode(step);
}

STREAM_INLINE void stream_leave_with_room(struct stream *stream, uint64_t time)
{
    stream->depth--;
    stream_commit(stream, stream_put_ticks(stream->cursor, 2 * stream_advance(stream, time) + 1));
}

STREAM_INLINE void stream_leave(struct stream *stream, uint64_t time)
{
    if (unlikely(stream->cursor > stream->limit))
        stream_make_room(stream, 0);
    stream_leave_with_room(stream, time);
}

#endif
