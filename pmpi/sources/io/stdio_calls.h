/* What the wrappers of stdio share with those of libstdc++'s own calls of it. */
#ifndef MPITRACE_SOURCES_IO_STDIO_CALLS_H
#define MPITRACE_SOURCES_IO_STDIO_CALLS_H

#include "pmpi/sources/io/file_call.h"

enum byte_counting {
    NO_BYTES,
    RESULT_INT,
    RESULT_SIZE,
    ITEMS,         /* the result, times argument 1 */
    CHECKED_ITEMS, /* the result, times argument 2 */
    CHARACTER,
    TEXT_GIVEN,
    LINE_GIVEN, /* and a newline */
    TEXT_RETURNED,
    SCANNED,
};

STREAM_INLINE struct stdio_state *stdio_state_of(int descriptor)
{
    return (unsigned)descriptor < DESCRIPTORS_MOST ? &descriptors[descriptor].stdio : NULL;
}

/* Inlined calls only move the pointers. What another thread has moved them by is counted there. */
void stdio_add_inlined_bytes(struct file_call *call, const FILE *stream);

/* After an operation, for the next to tell what inlined calls have moved. */
STREAM_INLINE void stdio_note_pointers(struct stdio_state *state, const FILE *stream)
{
    if (unlikely(stdio_has_inlined_calls) && state) {
        state->read_to = stream->_IO_read_ptr;
        state->written_to = stream->_IO_write_ptr;
    }
}

/* Bytes that are read again were counted the first time. A seek drops them. */
void stdio_subtract_pushed_back(struct file_call *call, struct stdio_state *state);

/* Calls the row's `next` as an operation of C++, or as an inner call of a statement. */
uintptr_t stdio_call_for_cxx(struct file_function *function, struct call_origin origin,
                             const uintptr_t arguments[4]);

/* `next` is ungetc(). */
int stdio_push_back(int (*next)(int, FILE *), int byte, FILE *stream);

#endif
