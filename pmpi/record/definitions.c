#include "pmpi/record/definitions.h"

#include <stdarg.h>
#include <stdio.h>

#include "pmpi/budget/held.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/journal.h"
#include "pmpi/record/thread.h"

/* What stays free for the records that say how the run ended, once nothing can be flushed. */
enum { RESERVE = 1024 };

static struct section_lock lock;
static struct stream stream;

bool definitions_open(void)
{
    return stream_open(&stream, JOURNAL_STREAM_DEFINITIONS, 0);
}

static bool flush(void)
{
    bool flushed = stream_flush(&stream);
    live_copy(&stream.live);
    return flushed;
}

bool definitions_flush(void)
{
    section_lock(&lock);
    bool flushed = flush();
    section_unlock(&lock);
    return flushed;
}

void definitions_save(bool is_after)
{
    static bool has_first_copy;
    if (!section_try_lock(&lock))
        return;
    uint32_t size = stream.slot->block.size;
    if (size && !is_after)
        journal_append(&stream.slot->block, size, true);
    else if (has_first_copy)
        flush();
    has_first_copy = size && !is_after;
    section_unlock(&lock);
}

struct definition {
    enum journal_kind kind;
    uint64_t time;
    const uint64_t *fields;
    size_t count;
    const void *data;
    size_t size;
    bool is_in_stream, is_in_file;
};

static bool is_thread_protected(void)
{
    const struct thread *thread = thread_current();
    return thread && thread->calls.live.state == LIVE_MAPPED;
}

static bool has_room(const struct definition *record)
{
    return stream.cursor + record->size + RESERVE <= stream.limit;
}

static void put_briefly(void *argument)
{
    struct definition *record = argument;
    if (!section_try_lock(&lock))
        return;
    if (has_room(record)) {
        stream_put_data(&stream, record->kind, record->time, record->fields, record->count,
                        record->data, record->size);
        record->is_in_stream = true;
        record->is_in_file = live_mirror(&stream.live);
    }
    section_unlock(&lock);
}

static void put(void *argument)
{
    const struct definition *record = argument;
    if (!stream.slot)
        return;
    section_lock(&lock);
    bool may_use_reserve = record->kind == JOURNAL_END || record->kind == JOURNAL_CLOCK ||
                           record->kind == JOURNAL_SYNC;
    if (!record->is_in_stream &&
        (has_room(record) || flush() || (may_use_reserve && stream.cursor <= stream.limit)))
        stream_put_data(&stream, record->kind, record->time, record->fields, record->count,
                        record->data, record->size);
    if (is_thread_protected())
        live_prepare_mirror(&stream.live);
    if (!is_thread_protected() || !live_mirror(&stream.live))
        live_copy(&stream.live);
    section_unlock(&lock);
}

void define_data(enum journal_kind kind, const uint64_t *fields, size_t count, const void *data,
                 size_t size)
{
    struct definition record = {kind, clock_now(), fields, count, data, size, false, false};
    if (kind == JOURNAL_COMM || kind == JOURNAL_WINDOW || kind == JOURNAL_FILE)
        held_add(kind, fields[0]);
    if (is_thread_protected())
        section_run_brief(put_briefly, &record);
    if (!record.is_in_file)
        section_run(put, &record);
}

void define(enum journal_kind kind, const uint64_t *fields, size_t count)
{
    define_data(kind, fields, count, NULL, 0);
}

void define_text(enum journal_kind kind, const uint64_t *fields, size_t count, const char *text)
{
    define_data(kind, fields, count, text, strnlen(text, STREAM_MAX_DATA));
}

void define_property(bool of_job, const char *name, const char *format, ...)
{
    char text[STREAM_MAX_DATA];
    char *value = stpcpy(text, name) + 1;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, text + sizeof text - value, format, arguments);
    va_end(arguments);
    define_data(JOURNAL_PROPERTY, FIELDS(of_job), text, value - text + strlen(value));
}

uint32_t definitions_number_file(void)
{
    static atomic_uint count;
    return count++;
}

void define_clock(void)
{
    struct clock_values now = clock_read_all();
    section_run(put,
                &(struct definition){JOURNAL_CLOCK, now.ticks, FIELDS(now.monotonic, now.realtime),
                                     NULL, 0, false, false});
}
