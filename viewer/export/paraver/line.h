/* Writes the fields and the simple records of a .prv into a buffer. */
#ifndef MPITRACE_EXPORT_PARAVER_LINE_H
#define MPITRACE_EXPORT_PARAVER_LINE_H

#include "viewer/cli/text.h"
#include "viewer/export/paraver/records.h"

/* Returns where to put up to 64 bytes, or NULL without memory. */
static inline char *room(struct prv_buffer *buffer)
{
    if (array_reserve(&buffer->text, buffer->text.count + 64) == TRACE_OK)
        return (char *)buffer->text.items + buffer->text.count;
    buffer->status = TRACE_NO_MEMORY;
    return NULL;
}

static inline void put_char(struct prv_buffer *buffer, char character)
{
    char *at = room(buffer);
    if (!at)
        return;
    *at = character;
    buffer->text.count++;
}

static inline void put_number(struct prv_buffer *buffer, char before, uint64_t number)
{
    char *at = room(buffer);
    if (!at)
        return;
    *at = before;
    buffer->text.count += text_digits(at + 1, number) - at;
}

static inline void put_address(struct prv_buffer *buffer, const struct prv_thread *thread)
{
    char *at = room(buffer);
    if (!at)
        return;
    memcpy(at, thread->address, sizeof thread->address);
    buffer->text.count += thread->address_size;
}

static inline void put_time(struct prv_buffer *buffer, uint64_t time)
{
    put_number(buffer, ':', export_nanoseconds(&buffer->paraver->trace, time));
}

static inline void begin_record(struct prv_buffer *buffer, char kind,
                                const struct prv_thread *thread, uint64_t time)
{
    put_char(buffer, kind);
    put_address(buffer, thread);
    put_time(buffer, time);
}

static inline void put_pair(struct prv_buffer *buffer, uint64_t type, uint64_t value)
{
    put_number(buffer, ':', type);
    put_number(buffer, ':', value);
}

static inline void end_record(struct prv_buffer *buffer)
{
    put_char(buffer, '\n');
}

/* Workers share the flags, so writing one that is set would only contend for its cache line. */
static inline void mark_used(atomic_bool *flag)
{
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, true, memory_order_relaxed);
}

static inline void write_event(struct prv_buffer *buffer, const struct prv_thread *thread,
                               uint64_t time, uint32_t type, uint64_t value)
{
    begin_record(buffer, '2', thread, time);
    put_pair(buffer, type, value);
    end_record(buffer);
}

static inline void write_state(struct prv_buffer *buffer, const struct prv_thread *thread,
                               uint64_t begin, uint64_t end, enum prv_state state)
{
    if (begin >= end)
        return;
    begin_record(buffer, '1', thread, begin);
    put_pair(buffer, export_nanoseconds(&buffer->paraver->trace, end), state);
    end_record(buffer);
}

#endif
