/*
 * Some constructs are split over two calls, between which the program runs the body itself. What a
 * wrapper would keep on its stack then lies in the thread's state.
 */
#ifndef MPITRACE_SOURCES_OPENMP_RUNTIMES_SPLIT_H
#define MPITRACE_SOURCES_OPENMP_RUNTIMES_SPLIT_H

#include "pmpi/record/recorder.h"
#include "pmpi/record/source.h"
#include "pmpi/sources/openmp/known_fork.h"

enum { SPLIT_DEEPEST = 512 };

struct split_construct {
    struct open_construct open; /* a task, or the forking thread's part */
    struct open_construct fork;
    struct parallel_region spare; /* see parallel_fork() */
};

struct split_state {
    unsigned requested_threads; /* for the next region of LLVM's interface, or 0 */
    unsigned depth;             /* also counts those for which there is no room */
    struct split_construct constructs[SPLIT_DEEPEST];
};

/* Its state for each thread is a struct split_state. */
extern __attribute__((visibility("hidden"))) struct source openmp_source;

/* NULL if the thread has none yet. */
static inline struct split_state *split_find_state(void)
{
    struct thread *thread = thread_current();
    return thread ? source_find_state(&openmp_source, thread) : NULL;
}

/* Creates it. NULL if nothing is recorded any more, or without memory. */
static inline struct split_state *split_state(void)
{
    struct split_state *state = split_find_state();
    if (likely(state) || recorder.modes & RECORDER_OFF)
        return state;
    struct thread *thread = thread_register_lightly();
    return thread ? source_state(&openmp_source, thread) : NULL;
}

/* NULL for a construct that is passed over. */
static inline struct split_construct *split_push(void)
{
    struct split_state *state = split_state();
    return state && state->depth++ < SPLIT_DEEPEST ? &state->constructs[state->depth - 1] : NULL;
}

/* NULL also for one that began before the wrappers were in place. */
static inline struct split_construct *split_top(void)
{
    struct split_state *state = split_find_state();
    return state && state->depth - 1 < SPLIT_DEEPEST ? &state->constructs[state->depth - 1] : NULL;
}

static inline void split_pop(void)
{
    struct split_state *state = split_find_state();
    if (state && state->depth)
        state->depth--;
}

#endif
