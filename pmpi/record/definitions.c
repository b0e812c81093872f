#include "pmpi/record/definitions.h"

#include <stdarg.h>
#include <stdio.h>

#include "pmpi/record/clock.h"

/* What stays free for the records that say how the run ended, once nothing can be flushed. */
enum { RESERVE = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream stream;

bool definitions_open(void)
{
    return stream_open(&stream, JOURNAL_STREAM_DEFINITIONS, 0);
}

bool definitions_flush(void)
{
    pthread_mutex_lock(&lock);
    bool flushed = stream_flush(&stream);
    pthread_mutex_unlock(&lock);
    return flushed;
}

static void define_at(enum journal_kind kind, uint64_t time, const uint64_t *fields, size_t count,
                      const void *data, size_t size)
{
    if (!stream.slot)
        return;
    pthread_mutex_lock(&lock);
    bool may_use_reserve = kind == JOURNAL_END || kind == JOURNAL_CLOCK || kind == JOURNAL_SYNC;
    if (stream.cursor + size + RESERVE <= stream.limit || stream_flush(&stream) ||
        (may_use_reserve && stream.cursor <= stream.limit))
        stream_put_data(&stream, kind, time, fields, count, data, size);
    pthread_mutex_unlock(&lock);
}

void define_data(enum journal_kind kind, const uint64_t *fields, size_t count, const void *data,
                 size_t size)
{
    define_at(kind, clock_now(), fields, count, data, size);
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

void define_clock(void)
{
    struct clock_values now = clock_read_all();
    define_at(JOURNAL_CLOCK, now.ticks, FIELDS(now.monotonic, now.realtime), NULL, 0);
}
