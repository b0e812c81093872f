/*
 * A source records something other than MPI calls, such as regions, samples or counters. Each is a
 * folder of pmpi/sources that fills in one table of hooks, and pmpi/record knows it only by that.
 * No hook runs on the fast path of an MPI call.
 */
#ifndef MPITRACE_RECORD_SOURCE_H
#define MPITRACE_RECORD_SOURCE_H

#include "pmpi/record/thread.h"

enum { SOURCE_MOST_WARNINGS = 16 };

/* Any hook may be NULL. All but those for metrics and totals run in a section. */
struct source {
    /* At the first MPI call: reads the source's settings, and may write definitions. */
    void (*prepare)(void);
    /*
     * At the end of MPI_Init, on its thread. Says in `warnings` what this rank cannot record. Of
     * the ranks that fill the same element, only the lowest prints it.
     */
    void (*start)(uint32_t rank, const char *warnings[SOURCE_MOST_WARNINGS]);
    /* On a thread, before its first record. */
    void (*begin_thread)(void);
    /*
     * While recorder.modes has RECORDER_DETAILED, which `prepare` may set: reads the calling
     * thread's metrics where a call or region begins or ends, and writes the values last read
     * before its ENTER or LEAVE. They are apart because a folded run of polls is written only once.
     */
    void (*read_metrics)(struct thread *thread);
    void (*put_metrics)(struct thread *thread);
    /*
     * Writes what it has only counted so far. On that thread, outside MPI calls: at its first
     * record after a heartbeat or a dlclose(), before its next call if it `has_totals`, and when
     * the process is about to end.
     */
    void (*put_totals)(struct thread *thread);
    /* On the monitor's thread at least once a second, and also just before `start` and `finish`. */
    void (*monitor)(struct stream *stream);
    /* On a thread that is ending. A later thread takes over its state, as this hook leaves it. */
    void (*end_thread)(struct thread *thread);
    /* In MPI_Finalize, before the streams are saved. */
    void (*finish)(void);

    size_t state_size; /* of what source_state() gives each thread */
    size_t index;      /* in the list; set by sources_prepare() */
};

/* Ends with NULL. */
extern struct source *const *source_list;

/* SOURCES_CALL(end_thread, thread) calls that hook of every source, in the order of the list. */
#define SOURCES_CALL(hook, ...)                                                                    \
    for (struct source *const *each = source_list; *each; each++)                                  \
        if ((*each)->hook)                                                                         \
    (*each)->hook(__VA_ARGS__)

void sources_prepare(struct source *const *list);
void sources_read_metrics(struct thread *thread);
void sources_put_metrics(struct thread *thread);
void sources_put_totals(struct thread *thread);

/* A source's state for a thread, or NULL if it has not asked for one yet. */
static inline void *source_find_state(const struct source *source, const struct thread *thread)
{
    return thread->source_states[source->index];
}

void *source_create_state(const struct source *source, struct thread *thread);

/* The same, created and zeroed at first use. Returns NULL without memory. */
static inline void *source_state(const struct source *source, struct thread *thread)
{
    void *state = source_find_state(source, thread);
    return likely(state) ? state : source_create_state(source, thread);
}

#endif
