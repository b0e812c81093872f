/*
 * One MPI call, from its wrapper's first line to its last: whether the program made it, its ENTER
 * and LEAVE, and the folding of consecutive failed polls into one call. pmpi/mpi records what a
 * call communicates.
 */
#ifndef MPITRACE_RECORD_CALL_H
#define MPITRACE_RECORD_CALL_H

#include "pmpi/record/clock.h"
#include "pmpi/record/recorder.h"
#include "pmpi/record/thread.h"

enum call_state {
    CALL_RECORDED,     /* its ENTER is written */
    CALL_FOLDING,      /* it continues a run of failed polls, unless it succeeds */
    CALL_TRACKED_ONLY, /* it is excluded or paused, but requests and communicators are tracked */
    CALL_UNTRACED,     /* the program made it while the tracer is off */
    CALL_INNER,        /* the MPI's own, or already ended */
};

enum call_result {
    CALL_SUCCEEDED,
    CALL_FAILED,
    CALL_FOUND_NOTHING,
    CALL_UNDER_WAY, /* it also ends so, if an error handler throws */
};

struct call {
    struct thread *thread;
    union {
        struct call_origin origin; /* while it is only tracked */
        struct call_path path;     /* otherwise, unless it took the fast path and is no poll */
    };
    uint64_t entered;  /* unless it is recorded */
    uint64_t returned; /* or zero, if the call lasts until call_end() */
    uint32_t function;
    uint8_t state, outcome;
    bool follows_polls; /* a poll, directly after failed ones from its site */
};

/* Both return the function to call. */
void *call_begin(struct call *call, uint32_t function, struct call_origin origin);
void *call_begin_poll(struct call *call, uint32_t function, struct call_origin origin);

/* Takes the end time before the wrapper's remaining work, which the CPU overlaps with the read. */
static inline void call_note_return(struct call *call)
{
    if (likely(!recorder.modes))
        call->returned = clock_counter();
}

void call_end(struct call *call);

static inline bool call_is_tracked(const struct call *call)
{
    return call->state <= CALL_TRACKED_ONLY;
}

bool call_record_late(struct call *call, bool even_if_paused);

/* Call before writing a record: a call that communicates is recorded even if it is excluded. */
static inline bool call_record(struct call *call)
{
    return likely(call->state == CALL_RECORDED) || call_record_late(call, false);
}

/* The same, for a call that completes a recorded request: that must not stay open in a pause. */
static inline bool call_record_completion(struct call *call)
{
    return likely(call->state == CALL_RECORDED) || call_record_late(call, true);
}

static inline struct stream *call_stream(const struct call *call)
{
    return &call->thread->calls;
}

/* Ends a run of failed polls. Call before writing anything to the stream outside a call. */
void call_close_polls(struct thread *thread);

/* Whether code with this stack pointer runs inside a call. One that was left by longjmp is ended.
 */
bool call_is_under_way(struct thread *thread, uintptr_t stack_pointer);

/* Leaves everything that is open above `depth`, when the thread will never return from it. */
void call_close_all(struct thread *thread, uint32_t depth);

/* MPI_Pcontrol. */
void call_control(struct call *call, int level);

#endif
