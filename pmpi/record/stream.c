#include "pmpi/record/stream.h"

#include "pmpi/budget/budget.h"
#include "pmpi/guest/safe_read.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/journal.h"
#include "pmpi/record/off_cpu.h"
#include "pmpi/record/settings.h"

enum {
    /* Slots start small and grow while the disk has room, so that a full one still gets a trace. */
    FIRST_CAPACITY = 8192,
    DEFINITIONS_CAPACITY = 16384,
    /* What a reference of two bytes can name. */
    MOST_REFERENCED = 8191,
};

static struct section_lock lock;
static struct stream *streams, **streams_end = &streams;
static bool attached, any_lost_block;
static int unmapped_cause;

static uint8_t *find_limit(const struct stream *stream)
{
    return (uint8_t *)stream->slot + stream->capacity - STREAM_RECORD_ROOM;
}

static void start_block(struct stream *stream)
{
    struct journal_block *block = &stream->slot->block;
    block->stream_kind = stream->kind;
    block->thread = stream->thread;
    block->sequence = stream->sequence;
    block->size = 0;
    block->time = stream->time;
    block->requests = stream->requests;
    block->depth = stream->depth;
    stream->cursor = stream->slot->records;
    stream->limit = find_limit(stream);
    stream_forget_recent(stream);
    stream->literals = 0;
    stream->completed[0] = stream->completed[1] = 0;
    __atomic_store_n(&block->magic, JOURNAL_BLOCK_MAGIC, __ATOMIC_RELEASE);
    stream->next_sequence = 0;
}

static void attach(struct stream *stream)
{
    int error = live_add(&stream->live, stream->slot, stream->capacity);
    if (error)
        unmapped_cause = error;
}

bool stream_open(struct stream *stream, enum journal_stream_kind kind, uint32_t thread)
{
    char *memory = guest_map(2 * JOURNAL_SLOT_SIZE);
    if (!memory)
        return false;
    stream->slot = (struct journal_slot *)memory;
    stream->spare = (struct journal_slot *)(memory + JOURNAL_SLOT_SIZE);
    stream->kind = kind;
    stream->thread = thread;
    stream->capacity = kind == JOURNAL_STREAM_DEFINITIONS ? DEFINITIONS_CAPACITY : FIRST_CAPACITY;
    stream->time = clock_now();
    stream->live.limit = kind == JOURNAL_STREAM_CALLS ? &stream->limit : NULL;
    start_block(stream);
    section_lock(&lock);
    __atomic_store_n(streams_end, stream, __ATOMIC_RELEASE);
    streams_end = &stream->next;
    if (attached)
        attach(stream);
    section_unlock(&lock);
    return true;
}

void streams_attach(void)
{
    section_lock(&lock);
    attached = true;
    for (struct stream *stream = streams; stream; stream = stream->next)
        attach(stream);
    section_unlock(&lock);
}

int streams_unmapped_cause(void)
{
    return unmapped_cause;
}

bool streams_have_lost_block(void)
{
    return any_lost_block;
}

/*
 * A slot that the live file has lost is zeroed. What was written to it since refers to literals
 * that are gone, so the whole block is dropped, and the gap in the numbers tells the reader.
 */
static bool drop_if_lost(struct stream *stream)
{
    const struct journal_block *block = &stream->slot->block;
    if (block->magic == JOURNAL_BLOCK_MAGIC && block->stream_kind == stream->kind)
        return false;
    /* A signal handler that never returned may have caught flush() between two blocks. */
    if (!stream->next_sequence)
        stream->has_lost_block = any_lost_block = true;
    stream->sequence = stream->next_sequence ? stream->next_sequence : stream->sequence + 1;
    start_block(stream);
    return true;
}

void stream_check(struct stream *stream)
{
    live_check_protection(&stream->live);
    if (drop_if_lost(stream))
        live_copy(&stream->live);
}

static bool append(const struct stream *stream)
{
    const struct journal_block *block = &stream->slot->block;
    uint32_t size = __atomic_load_n(&block->size, __ATOMIC_ACQUIRE);
    if (!journal_append(block, size, stream->is_between_calls))
        return false;
    if (stream->kind == JOURNAL_STREAM_DEFINITIONS)
        journal_append(block, size, true);
    return true;
}

/* After a loss even an empty block is appended, since only a later number shows the gap. */
static bool save(struct stream *stream)
{
    stream->is_between_calls = true;
    if (stream->kind == JOURNAL_STREAM_CALLS)
        drop_if_lost(stream);
    return stream->kind == JOURNAL_STREAM_DEFINITIONS ||
           (stream->slot->block.size == 0 && !stream->has_lost_block) || append(stream);
}

bool streams_save(void)
{
    bool whole = !journal_stop_cause();
    section_lock(&lock);
    for (struct stream *stream = streams; stream && whole; stream = stream->next)
        whole = save(stream);
    section_unlock(&lock);
    return whole;
}

bool streams_copy_each_block(struct journal_block *copy, void (*visit)(void))
{
    for (const struct stream *stream = streams; stream;
         stream = __atomic_load_n(&stream->next, __ATOMIC_ACQUIRE)) {
        const struct journal_block *block = &stream->slot->block;
        if (!safe_read_once(block, copy, sizeof *copy) ||
            copy->size > JOURNAL_SLOT_SIZE - sizeof *stream->slot ||
            !safe_read_once(block + 1, copy + 1, copy->size))
            return false;
        visit();
    }
    return true;
}

static void grow(struct stream *stream)
{
    uint32_t doubled = 2 * stream->capacity;
    if (stream->kind != JOURNAL_STREAM_DEFINITIONS && stream->kind != JOURNAL_STREAM_MONITOR &&
        doubled <= budget_slot_size(settings.max_size) &&
        live_extend(&stream->live, stream->capacity, doubled) == 0)
        stream->capacity = doubled;
}

static void append_and_restart(struct stream *stream)
{
    uint64_t began = clock_now();
    if (stream->kind == JOURNAL_STREAM_CALLS) {
        live_check_protection(&stream->live);
        if (drop_if_lost(stream))
            return;
    }
    if (stream->around_append)
        stream->around_append(false);
    if (!append(stream))
        return;
    if (stream->around_append)
        stream->around_append(true);
    struct journal_block *block = &stream->slot->block;
    stream->next_sequence = stream->sequence + 1;
    __atomic_store_n(&block->magic, 0, __ATOMIC_RELEASE);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    grow(stream);
    stream->sequence++;
    block->flush_begin = began;
    block->flush_end = clock_now();
    start_block(stream);
    if (stream->live.is_still) /* the append took as long as a heartbeat */
        live_resume(&stream->live, find_limit(stream));
}

static void flush(void *stream)
{
    struct kernel_counts before;
    bool is_counted = off_cpu_begin_own_work(&before);
    append_and_restart(stream);
    if (is_counted)
        off_cpu_end_own_work(&before);
}

bool stream_flush(struct stream *stream)
{
    uint32_t sequence = stream->sequence;
    section_run(flush, stream);
    return stream->sequence != sequence;
}

static void resume(void *argument)
{
    struct stream *stream = argument;
    live_resume(&stream->live, find_limit(stream));
}

void stream_make_room(struct stream *stream, size_t size)
{
    if (!stream->limit)
        section_run(resume, stream);
    if (stream->cursor + size <= find_limit(stream) || stream_flush(stream))
        return;
    stream->slot = stream->spare;
    start_block(stream);
}

STREAM_INLINE void put_literal(struct stream *stream, enum journal_kind kind, uint64_t time,
                               const uint64_t *fields, size_t count, const void *data, size_t size)
{
    if (unlikely(stream->cursor + size > stream->limit))
        stream_make_room(stream, size);
    /* A reader takes missing fields as zero. */
    while (count && !fields[count - 1])
        count--;
    uint8_t *at = stream->cursor;
    *at++ = 0;
    *at++ = kind;
    *at++ = 2 * count + (data != NULL);
    for (size_t i = 0; i < count; i++)
        at = varint_put(at, fields[i]);
    if (data)
        at = mempcpy(varint_put(at, size), data, size);
    if (kind < JOURNAL_FIRST_UNTIMED)
        at = varint_put(at, stream_advance(stream, time));
    stream->literals++;
    stream_commit(stream, at);
}

void stream_put_data(struct stream *stream, enum journal_kind kind, uint64_t time,
                     const uint64_t *fields, size_t count, const void *data, size_t size)
{
    put_literal(stream, kind, time, fields, count, data,
                size < STREAM_MAX_DATA ? size : STREAM_MAX_DATA);
}

void stream_put_slowly(struct stream *stream, enum journal_kind kind, uint64_t time,
                       const uint64_t fields[STREAM_RECENT_FIELDS], size_t count)
{
    put_literal(stream, kind, time, fields, count, NULL, 0);
    if (stream->literals > MOST_REFERENCED || unlikely(stream->is_tentative))
        return;
    size_t offset = stream_recent_offset(kind, fields, STREAM_RECENT_FIELDS);
    struct stream_recent *first = stream_recent_at(stream, offset, false);
    if (first->kind_and_generation >= stream->generation)
        *stream_recent_at(stream, offset, true) = *first;
    first->kind_and_generation = stream->generation + kind;
    uint32_t head = 2 * stream->literals;
    first->reference.bytes = head < 0x80 ? head : (head & 0x7f) | 0x80 | head >> 7 << 8;
    first->reference.size = head < 0x80 ? 1 : 2;
#pragma GCC unroll 6
    for (size_t i = 0; i < STREAM_RECENT_FIELDS; i++)
        first->fields[i] = fields[i];
}
