/*
 * Records that can be taken back as long as nothing has followed them. Whether something is worth a
 * record may show only at its end, but a process can be killed before that. So it is written at
 * once, like any other record, and the stream is rewound if it proves to be of no interest.
 */
#ifndef MPITRACE_RECORD_TENTATIVE_H
#define MPITRACE_RECORD_TENTATIVE_H

#include "pmpi/record/call.h"

struct tentative {
    uint8_t *start, *end; /* the second is NULL if they cannot be taken back */
    uint64_t generation;
    /* The rest is as it was before them. */
    uint64_t time, polls;
    uint32_t depth, literals, polled_function;
};

/* tentative_begin() for a thread that has no run of polls open. */
STREAM_INLINE void tentative_begin_outside_polls(struct tentative *records,
                                                 const struct thread *thread)
{
    const struct stream *stream = &thread->calls;
    records->start = stream->cursor;
    records->generation = stream->generation;
    records->time = stream->time;
    records->depth = stream->depth;
    records->literals = stream->literals;
    records->polled_function = 0;
}

/*
 * The records from here to where `end` is then set are tentative. They may be repeats, or be
 * written while the stream `is_tentative`, or with stream_put_data(). So may the end of a run of
 * polls.
 */
STREAM_INLINE void tentative_begin(struct tentative *records, const struct thread *thread)
{
    tentative_begin_outside_polls(records, thread);
    if (thread->polled_function) {
        records->polled_function = thread->polled_function;
        records->polls = thread->calls.slot->polls;
    }
}

STREAM_INLINE bool tentative_is_last(const struct tentative *records, const struct thread *thread)
{
    const struct stream *stream = &thread->calls;
    return stream->cursor == records->end && stream->generation == records->generation &&
           stream->cursor <= stream->limit;
}

/* Only if tentative_is_last(). */
STREAM_INLINE void tentative_take_back(const struct tentative *records, struct thread *thread)
{
    struct stream *stream = &thread->calls;
    stream->time = records->time;
    stream->literals = records->literals;
    stream->depth = records->depth;
    uint32_t size = records->start - stream->slot->records;
    stream_commit(stream, records->start);
    live_rewind(&stream->live, size);
    if (unlikely(records->polled_function)) {
        thread->polled_function = records->polled_function;
        __atomic_store_n(&stream->slot->polls, records->polls, __ATOMIC_RELEASE);
    }
}

#endif
