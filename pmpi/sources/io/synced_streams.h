/*
 * C++ streams that are synchronized with stdio, as cin and cout are. libstdc++ calls stdio for each
 * piece that it writes, and twice or more for each character that it reads. Within a statement
 * those calls are only counted, and not timed.
 */
#ifndef MPITRACE_SOURCES_IO_SYNCED_STREAMS_H
#define MPITRACE_SOURCES_IO_SYNCED_STREAMS_H

#include "pmpi/sources/io/stdio_calls.h"

/*
 * It is the process's, since finding the thread's state for each character would take too long. So
 * threads that read at the same moment, and so tear each other's words apart, may lose counts.
 */
struct synced_input {
    const FILE *_Atomic stream; /* stdin while a statement reads it, or else NULL */
    _Atomic int64_t bytes;      /* taken from its buffer, less those put back */
};

extern __attribute__((visibility("hidden"))) struct synced_input synced_input;

STREAM_INLINE void synced_input_add(int64_t bytes)
{
    int64_t before = atomic_load_explicit(&synced_input.bytes, memory_order_relaxed);
    atomic_store_explicit(&synced_input.bytes, before + bytes, memory_order_relaxed);
}

STREAM_INLINE void synced_statement_begin(struct file_call *call, const FILE *stream, bool reads)
{
    if (unlikely(stdio_has_inlined_calls))
        stdio_add_inlined_bytes(call, stream);
    if (reads && stream == stdin)
        atomic_store_explicit(&synced_input.stream, stream, memory_order_relaxed);
    else if (!reads && call == call->own->calls && !(stream->_flags & _IO_ERR_SEEN))
        call->own->synced = stream;
}

STREAM_INLINE void synced_statement_end(struct file_call *call, const FILE *stream, bool reads)
{
    struct stdio_state *state = stdio_state_of(call->descriptor);
    if (!reads) {
        /* Its writes were counted before they were made. */
        if (unlikely(stream->_flags & _IO_ERR_SEEN) && call->own->synced)
            call->outcome.bytes = 0;
        call->own->synced = NULL;
    } else if (stream == stdin) {
        int64_t taken = atomic_load_explicit(&synced_input.bytes, memory_order_relaxed);
        taken = taken + (int64_t)call->outcome.bytes < 0 ? -(int64_t)call->outcome.bytes : taken;
        synced_input_add(-taken);
        atomic_store_explicit(&synced_input.stream, NULL, memory_order_relaxed);
        call->outcome.bytes += taken;
        if (state && unlikely(state->pushed_back))
            stdio_subtract_pushed_back(call, state);
    }
    stdio_note_pointers(state, stream);
}

#endif
