/*
 * Writes the events of one location: the records of OTF2 that the merger uses, with the names and
 * the order of fields that they have in OTF2_EvtWriter.h.
 */
#ifndef MPITRACE_OTF2_EVENT_WRITER_H
#define MPITRACE_OTF2_EVENT_WRITER_H

#include "trace/otf2/attributes.h"
#include "trace/otf2/chunk_writer.h"

enum { EVENT_ATTRIBUTE_ROOM = 3 + CHUNK_NUMBER_ROOM };

struct event_file {
    struct chunk_file chunks;
    uint64_t time; /* of the last event */
    uint32_t attribute_count, attribute_size;
    uint8_t attributes[ATTRIBUTE_COUNT * EVENT_ATTRIBUTE_ROOM];
};

/* Close it with chunk_file_close(). */
trace_status event_file_open(struct event_file *file, const char *folder, uint64_t location);

/* Gives the next event an attribute that it does not have yet. */
void event_add_attribute(struct event_file *file, enum attribute attribute, uint64_t value);

void event_write_metric(struct event_file *file, uint64_t time, uint32_t metric, uint8_t count,
                        const uint64_t *values);

/* Returns where to put an event of up to `more` bytes above the usual. Time must not run back. */
uint8_t *event_begin(struct event_file *file, uint64_t time, size_t more);

CHUNK_INLINE uint8_t *event_put_time(uint8_t *at, uint64_t time)
{
    *at = EVENT_TIME;
    return chunk_put_word(at + 1, time);
}

CHUNK_INLINE uint8_t *event_put_attribute(uint8_t *at, enum attribute attribute, uint64_t value)
{
    OTF2_Type type = attribute_definitions[attribute].type;
    at = chunk_put_32(at, attribute);
    *at++ = type;
    if (type == OTF2_TYPE_UINT64 || type == OTF2_TYPE_LOCATION)
        return chunk_put_64(at, value);
    if (type != OTF2_TYPE_UINT8)
        return chunk_put_32(at, value);
    *at = value;
    return at + 1;
}

/* The list of attributes of an event that has only this one. */
CHUNK_INLINE uint8_t *event_put_only_attribute(uint8_t *at, enum attribute attribute,
                                               uint64_t value)
{
    uint8_t *list = chunk_begin_record(at, EVENT_ATTRIBUTES, 0);
    return chunk_end_record(list, event_put_attribute(chunk_put_32(list, 1), attribute, value), 0);
}

CHUNK_INLINE uint8_t *event_put(uint8_t *at, uint8_t type, size_t count, const uint64_t *values)
{
    bool is_bare = event_is_bare(type);
    uint8_t *fields = chunk_begin_record(at, type, 0);
    at = fields - is_bare;
#pragma GCC unroll 6
    for (size_t i = 0; i < count; i++) {
        char shape = event_shapes[type][i];
        if (shape == '1')
            *at++ = values[i];
        else if (shape == '8')
            at = chunk_put_64(at, values[i]);
        else if (shape == 's')
            at = chunk_put_signed(at, values[i]);
        else if (shape == 't')
            at = chunk_put_word(at, values[i]);
        else
            at = chunk_put_32(at, values[i]);
    }
    return is_bare ? at : chunk_end_record(fields, at, 0);
}

/* EVENT_PUT(at, MpiSend, receiver, comm, tag, bytes). `at` is evaluated after the fields. */
#define EVENT_PUT(at, name, ...)                                                                   \
    __extension__({                                                                                \
        const uint64_t values_[] = {0, __VA_ARGS__};                                               \
        _Static_assert(sizeof values_ / sizeof *values_ == 1 + EVENT_FIELDS_##name, #name);        \
        event_put(at, EVENT_##name, EVENT_FIELDS_##name, values_ + 1);                             \
    })

#endif
