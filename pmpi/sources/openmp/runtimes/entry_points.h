/*
 * The functions of OpenMP's runtimes that are wrapped. A wrapper is a thunk: its `target` is the
 * runtime's function, its `function` a row of the table, and its `context` the struct runtime.
 */
#ifndef MPITRACE_SOURCES_OPENMP_RUNTIMES_ENTRY_POINTS_H
#define MPITRACE_SOURCES_OPENMP_RUNTIMES_ENTRY_POINTS_H

#include "pmpi/guest/thunk.h"
#include "pmpi/sources/openmp/constructs.h"

/* Which lock a function takes or releases. */
enum lock_source {
    LOCK_NONE,
    LOCK_FIRST_ARGUMENT,
    LOCK_THIRD_ARGUMENT,
    LOCK_OF_RUNTIME, /* its one lock for that kind of wait */
};

struct entry_point {
    const char *name;
    thunk_handler *handler;
    unsigned arguments; /* at least as many as it has, where the handler calls the target */
    enum journal_wait wait;
    enum lock_source lock;
};

/* NULL for a function that is not wrapped. */
const struct entry_point *entry_point_find(const char *name);

bool entry_point_forks(const struct entry_point *entry);

static inline struct call_origin origin_of(const struct thunk_call *call)
{
    return (struct call_origin){call->return_address, (uintptr_t)call->stack};
}

/* In teams.c. */
thunk_handler gomp_parallel, gomp_parallel_reductions, gomp_parallel_start, gomp_teams,
    kmp_push_num_threads, kmp_fork_call, kmp_fork_call_if, kmp_fork_teams, kmp_serialized_parallel,
    wrap_end_of_region;

/* For a section. A wrapper that is quicker than that thunk, or NULL. */
void *teams_wrap_directly(const struct thunk *wanted);

/* In tasks.c. */
thunk_handler gomp_task, gomp_taskloop, kmp_task_alloc, kmp_taskloop, kmp_task_begin_if0,
    kmp_task_complete_if0;

/* In waits.c. */
thunk_handler wrap_wait, wrap_test_lock, wrap_release, kmp_wait, kmp_barrier, gomp_doacross_start,
    gomp_doacross_wait;

#endif
