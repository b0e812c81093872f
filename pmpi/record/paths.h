/*
 * The call path of each of the program's MPI calls: up to MPITRACE_CALLERS frames, from the line
 * that called MPI or its binding. docs/tracing.md states the limits.
 */
#ifndef MPITRACE_RECORD_PATHS_H
#define MPITRACE_RECORD_PATHS_H

#include "pmpi/record/thread.h"

/* How to put a script's frames in place of its interpreter's. Addresses are innermost first. */
struct script_reader {
    /* In a section: whether a script is behind this native path of the calling thread. */
    bool (*has_frames)(const uintptr_t *addresses, size_t count);
    /*
     * Only on such a path: a hash of the script's frames, which differs wherever `splice` would
     * give another result. It needs no section, and makes no system call.
     */
    uint64_t (*position)(void);
    /*
     * In a section: rewrites the path with JOURNAL_SCRIPT_FRAME values, and returns the new count.
     * There is room for `most`, and a path of that many counts as cut short.
     */
    size_t (*splice)(uintptr_t *addresses, size_t count, size_t most);
};

/* A source sets it in its `prepare` hook. */
extern struct script_reader paths_script_reader;

/*
 * The path of the call that the thread is making, from within its wrapper. It is unwound if it is
 * new. It is valid until the thread's next call.
 */
struct known_path *paths_find(struct thread *thread, uint64_t function, struct call_origin origin);

/*
 * Whether the call that the thread is making comes from a signal handler. It unwinds the stack, and
 * neither allocates nor changes a known path.
 */
bool paths_lead_through_handler(struct thread *thread, struct call_origin origin);

/* For a thread with `has_stale_sites`. */
void paths_forget(struct thread *thread);

/* In a section: gives the memory back once recording has ended, before the merge needs it. */
void paths_release(void);

#endif
