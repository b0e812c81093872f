/*
 * Reads a unit of libgfortran, whose lock the thread holds. No function tells how far a unit is
 * without flushing it. The structures are private to the runtime, though they have hardly changed
 * since GCC 8, so they are used only once they have been checked against the kernel's facts.
 */
#ifndef MPITRACE_SOURCES_IO_FORTRAN_UNITS_H
#define MPITRACE_SOURCES_IO_FORTRAN_UNITS_H

#include <stdatomic.h>

#include "pmpi/guest/elf_object.h"
#include "pmpi/record/stream.h"

/* One copy of libgfortran. */
struct fortran_runtime {
    struct address_range range;
    bool has_asynchronous_units; /* from GCC 9 on, which put a word before a unit's lock */
    uint8_t tail_offset;         /* of struct fortran_stream_tail in a stream */
    atomic_bool is_checked[2];   /* for unformatted and for formatted statements */
    atomic_uint failed_checks;
    const void *_Atomic last_failed;
};

struct fortran_stream {
    const void *functions;
    int64_t buffer_offset, physical_offset, logical_offset, file_length;
    const char *buffer; /* without one, the offsets are not kept */
};

struct fortran_stream_tail {
    int descriptor, active, dirty;
    uint64_t device, inode;
};

/* Text passes through this on its way to or from the stream. */
struct fortran_text_buffer {
    const char *text;
    uint64_t size, filled, position;
};

struct fortran_unit {
    int32_t number;
    const struct fortran_stream *stream; /* NULL until it is opened */
    char before_mode[40];
    int32_t is_writing;
    char before_record_length[92];
    int64_t record_length;
    char before_worker[56];
    const void *worker; /* of an asynchronous unit. In GCC 8 the lock is here, and not after it */
};

/* For a rebinder's `admits`. Returns whether the object is a runtime whose units may be read. */
bool fortran_runtime_add(const struct elf_object *object);

/* The one with that function, or NULL. */
struct fortran_runtime *fortran_runtime_of(const void *function);

enum fortran_unit_state { FORTRAN_UNIT_UNREADABLE, FORTRAN_UNIT_NOT_OPEN, FORTRAN_UNIT_READABLE };

/* It runs a section, and survives any address. */
enum fortran_unit_state fortran_unit_check(struct fortran_runtime *runtime,
                                           const struct fortran_unit *unit, int32_t number,
                                           bool is_formatted);

STREAM_INLINE size_t fortran_lock_offset(const struct fortran_runtime *runtime)
{
    return sizeof(struct fortran_unit) - (runtime->has_asynchronous_units ? 0 : sizeof(void *));
}

STREAM_INLINE const struct fortran_unit *fortran_unit_of_lock(const struct fortran_runtime *runtime,
                                                              const pthread_mutex_t *lock)
{
    return (const void *)((const char *)lock - fortran_lock_offset(runtime));
}

/* The functions below may be given only a readable one. `number` is the statement's unit. */
STREAM_INLINE enum fortran_unit_state fortran_unit_state(struct fortran_runtime *runtime,
                                                         const struct fortran_unit *unit,
                                                         int32_t number, bool is_formatted)
{
    if (unlikely(!runtime->is_checked[is_formatted])) {
        enum fortran_unit_state state = fortran_unit_check(runtime, unit, number, is_formatted);
        if (state != FORTRAN_UNIT_READABLE)
            return state;
    }
    if (unit->number != number || (runtime->has_asynchronous_units && unit->worker))
        return FORTRAN_UNIT_UNREADABLE;
    return unit->stream ? FORTRAN_UNIT_READABLE : FORTRAN_UNIT_NOT_OPEN;
}

STREAM_INLINE const struct fortran_text_buffer *const *
fortran_text_buffer_place(const struct fortran_runtime *runtime, const struct fortran_unit *unit)
{
    enum { AFTER_LOCK = 416 };
    return (const void *)((const char *)unit + fortran_lock_offset(runtime) +
                          sizeof(pthread_mutex_t) + AFTER_LOCK);
}

STREAM_INLINE int fortran_unit_descriptor(const struct fortran_runtime *runtime,
                                          const struct fortran_unit *unit)
{
    return *(const int *)((const char *)unit->stream + runtime->tail_offset);
}

/* The program's place in the file; or without a buffer, how far that is from the system's. */
STREAM_INLINE int64_t fortran_unit_position(const struct fortran_runtime *runtime,
                                            const struct fortran_unit *unit, bool is_formatted)
{
    const struct fortran_text_buffer *text =
        is_formatted ? *fortran_text_buffer_place(runtime, unit) : NULL;
    return (unit->stream->buffer ? unit->stream->logical_offset : 0) +
           (text ? (int64_t)(text->position - (unit->is_writing ? 0 : text->filled)) : 0);
}

#endif
