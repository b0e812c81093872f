/* What the tracer keeps for each thread. A new thread takes over the state of one that has ended.
 */
#ifndef MPITRACE_RECORD_THREAD_H
#define MPITRACE_RECORD_THREAD_H

#include "pmpi/front/backend.h"
#include "pmpi/record/stream.h"
#include "trace/base/map.h"

enum { THREAD_TYPE_BITS = 5 };

struct thread_type_size {
    uint64_t handle, epoch, size;
};

struct thread {
    uint32_t open_calls;
    uint32_t polled_function; /* plus one, while a run of failed polls may go on */
    uint32_t number;
    uint32_t outer_function;
    uintptr_t polled_site;
    const void *outer_frame; /* of the outermost open call */
    uint32_t outer_depth;    /* the stream's depth outside that call */
    struct map callers;      /* what is known of each return address */
    struct thread_type_size type_sizes[1 << THREAD_TYPE_BITS];
    struct nest *nest; /* these belong to pmpi/inside, and are made when first needed */
    struct thread_counters *counters;
    struct sampler *sampler;
    pid_t id; /* the kernel's */
    bool has_ended;
    struct thread *next;
    struct stream calls;
};

extern __attribute__((visibility("hidden"))) ptrdiff_t thread_word;
extern void (*thread_replay_marks)(void);

/* NULL before the thread's first call. Safe in a signal handler. */
static inline struct thread *thread_current(void)
{
    return *(struct thread **)(thread_pointer() + thread_word);
}

/* Gives the calling thread its state if it has none. Returns NULL without memory. */
struct thread *thread_adopt(void);

/* The state that the thread with this id has, or will adopt. Returns NULL without memory. */
struct thread *thread_reserve(pid_t id);

/* Frees a reserved state for other threads, once its own has ended. */
void thread_release(pid_t id);

/* The head of the list of all threads. */
struct thread *thread_first(void);

/* Makes the calling thread number 0. Only before the streams are attached. */
void thread_become_first(void);

#endif
