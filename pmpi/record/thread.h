/*
 * What the tracer keeps for each thread: its stream, and its open calls and regions. A state is
 * never freed; a new thread takes over that of one which has ended.
 */
#ifndef MPITRACE_RECORD_THREAD_H
#define MPITRACE_RECORD_THREAD_H

#include "pmpi/record/off_cpu.h"
#include "pmpi/record/path_cache.h"
#include "trace/base/map.h"

enum {
    THREAD_TYPE_BITS = 5,
    THREAD_MOST_REGIONS = 256,
    THREAD_MOST_STARTED = 16,
    THREAD_MOST_SOURCES = 12
};

enum { THREAD_HAS_TOTALS = 1 << 24 }; /* that flag, in `has_requests` */

/* A cached size of an MPI datatype. */
struct thread_type_size {
    uint64_t handle, epoch, size;
};

struct open_region {
    struct function_totals *function; /* NULL unless it is an instrumented function */
    uint64_t key;                     /* or else a range's, or a marker's hash */
    uint64_t entered;                 /* zero unless its ENTER is written and its LEAVE is not */
    bool has_returned; /* it has ended, but stays open until what was begun inside it ends */
    bool is_range;
    bool was_entered; /* while a region outside it is being ended */
    uint32_t number;  /* in the journal, unless it is a function */
    struct function_totals *range_totals;
};

/* See range.h. Other threads read the key, and set `ended`. */
struct started_range {
    _Atomic uint64_t key, ended;
};

struct thread {
    uint32_t open_calls;
    uint32_t polled_function; /* plus one, while a run of failed polls may go on */
    /* What other threads want done at the next call. The fast path tests both at once. */
    union {
        struct {
            atomic_bool has_stale_sites; /* a library was unloaded; another may take its place */
            atomic_bool must_check_stream;
            atomic_bool has_ended_ranges;
            atomic_bool has_totals; /* its own wish: a source has some that no call may lie in */
        };
        atomic_uint has_requests;
    };
    uint32_t number;
    uint32_t outer_function;
    uint32_t polling; /* counts the unbroken spells of failed polls from one site */
    struct call_path polled_path;
    uint32_t streak_callers, streak; /* the path of the last failed polls, and how many had it */
    uintptr_t outer_stack; /* the stack pointer from which the outermost open call was made */
    uint32_t outer_depth;  /* the stream's depth outside that call */
    uint32_t region_depth; /* how many of `regions` are open */
    struct map callers;    /* what is known of each return address */
    struct thread_type_size type_sizes[1 << THREAD_TYPE_BITS];
    struct address_range stack; /* its own, or empty if that is unknown */
    pid_t id;                   /* the kernel's */
    bool has_ended, is_ready_for_calls;
    volatile bool is_reading_metrics; /* for signal handlers on this thread */
    struct thread *next;
    struct stream calls;
    struct path_cache paths;
    struct path_learner *path_learner;
    struct known_path direct_path; /* stands in when there is no memory for those */
    uint32_t region_floor;         /* how many of `regions` lie outside the innermost scope */
    /* Within the program's function that the tracer has called, such as a parallel region's; or 0.
     */
    uintptr_t body;
    void *source_states[THREAD_MOST_SOURCES];
    struct map region_numbers; /* those that this thread has used, to be read without a lock */
    struct off_cpu off_cpu;
    uint32_t dropped_pushes; /* of ranges on a full stack, so that their pops end no other */
    struct started_range started[THREAD_MOST_STARTED];
    struct open_region regions[THREAD_MOST_REGIONS];
};

/* NULL before the thread's first record. Safe in a signal handler. */
static inline struct thread *thread_current(void)
{
    return guest_thread()->recorded;
}

/* Gives the calling thread its state if it has none. Returns NULL without memory. */
struct thread *thread_register(void);

/*
 * The same for a thread that may never call MPI. Its stack stays unknown, and it takes neither an
 * arena of malloc() nor the dynamic linker's lock, which the thread that it works for may hold.
 */
struct thread *thread_register_lightly(void);

/* Calls stream_check() for the calling thread, and has the sources write their totals. */
void thread_check_stream(struct thread *thread);

/* Has every thread do that at its next call. */
void threads_ask_for_check(void);

/* This and the rest are for sections. The state that the thread with this id has, or will get.
 * Returns NULL without memory. */
struct thread *thread_reserve(pid_t id);

/* Frees a reserved state for other threads, once its own has ended. */
void thread_release(pid_t id);

/* Whether a thread that had a state has ended. */
bool thread_any_has_ended(void);

/* The head of the list of all threads. Also outside a section. */
struct thread *thread_first(void);

/* Makes the calling thread number 0. Only before the streams are attached. */
void thread_become_first(void);

#endif
