/* What each thread keeps for its constructs, and what it sees to before it begins one. */
#ifndef MPITRACE_SOURCES_OPENMP_OPENMP_THREAD_H
#define MPITRACE_SOURCES_OPENMP_OPENMP_THREAD_H

#include "pmpi/record/source.h"
#include "pmpi/sources/openmp/known_code.h"
#include "pmpi/sources/openmp/known_fork.h"
#include "pmpi/sources/openmp/nesting.h"

enum {
    OPENMP_TEAM_LEVELS = 4, /* forks that one thread nests deeper are never totalled */
    OPENMP_MOST_HELD = 64,
};

struct held_lock {
    const void *lock;
    bool is_recorded;
};

/* Only what is used takes memory. */
struct openmp_thread {
    uint32_t outright_constructs; /* how many waits and tasks are next, however tiny */
    uint32_t held_count;
    uint64_t affinity; /* 0 until it has been in a team of two or more */
    struct openmp_team *teams;
    uint32_t taken_forks; /* how many have been given one of `known_forks` */
    struct known_code code;
    struct held_lock held[OPENMP_MOST_HELD]; /* those with a recorded acquisition, oldest first */
    struct nesting nesting;
    struct known_part known_parts[KNOWN_FORKS];
    struct known_fork known_forks[KNOWN_FORKS];
};

extern __attribute__((visibility("hidden"))) struct source constructs_source;

/* NULL if the thread has recorded no construct. */
STREAM_INLINE struct openmp_thread *openmp_thread_of(const struct thread *thread)
{
    return likely(thread) ? source_find_state(&constructs_source, thread) : NULL;
}

/* Whether a begin that is a repeat can be written at once. */
STREAM_INLINE bool openmp_thread_is_ready(const struct thread *thread)
{
    return nesting_is_quiet(thread) && likely(!(thread->has_requests & ~THREAD_HAS_TOTALS)) &&
           likely(thread->calls.cursor + NESTING_ROOM <= thread->calls.limit);
}

/* The calling thread's state, or NULL if code with that stack pointer may begin no construct. */
struct openmp_thread *openmp_thread_prepare(uintptr_t stack_pointer);

/* Defines its affinity, unless that is done. */
void openmp_thread_join_team(struct openmp_thread *own);

/* Stands for an MPI function in the key of a call path, and so for the record's other fields. */
STREAM_INLINE uint64_t function_of_fork(const void *body, unsigned requested)
{
    return (uintptr_t)body * 0xd6e8feb86659fd93 + requested;
}

STREAM_INLINE uint64_t path_key_of_fork(const void *body, struct call_origin origin,
                                        unsigned requested)
{
    return path_key_of_call(function_of_fork(body, requested), origin);
}

/* Like a return address, it is one past the code that it stands for. */
STREAM_INLINE uintptr_t address_in_body(const void *body)
{
    return (uintptr_t)body + 1;
}

#endif
