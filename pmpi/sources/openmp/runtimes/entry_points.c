#include "pmpi/sources/openmp/runtimes/entry_points.h"

#include "trace/base/array.h"

#define CALL(name, handler, arguments)                                                             \
    {                                                                                              \
        name, handler, arguments, 0, LOCK_NONE                                                     \
    }
#define SHORT(name, handler) CALL(name, handler, THUNK_SHORT)
#define WAIT(name, arguments, kind)                                                                \
    {                                                                                              \
        name, wrap_wait, arguments, JOURNAL_WAIT_##kind, LOCK_NONE                                 \
    }
#define KMP_WAIT(name, arguments, kind)                                                            \
    {                                                                                              \
        name, kmp_wait, arguments, JOURNAL_WAIT_##kind, LOCK_NONE                                  \
    }
#define LOCK(name, handler, kind, lock)                                                            \
    {                                                                                              \
        name, handler, 4, JOURNAL_WAIT_##kind, LOCK_##lock                                         \
    }

/* GCC's interface, which LLVM's and Intel's runtimes offer too. */
static const struct entry_point gomp[] = {
    SHORT("GOMP_parallel", gomp_parallel),
    SHORT("GOMP_parallel_sections", gomp_parallel),
    CALL("GOMP_parallel_loop_static", gomp_parallel, 8),
    CALL("GOMP_parallel_loop_dynamic", gomp_parallel, 8),
    CALL("GOMP_parallel_loop_guided", gomp_parallel, 8),
    CALL("GOMP_parallel_loop_runtime", gomp_parallel, 7),
    CALL("GOMP_parallel_loop_nonmonotonic_dynamic", gomp_parallel, 8),
    CALL("GOMP_parallel_loop_nonmonotonic_guided", gomp_parallel, 8),
    CALL("GOMP_parallel_loop_nonmonotonic_runtime", gomp_parallel, 7),
    CALL("GOMP_parallel_loop_maybe_nonmonotonic_runtime", gomp_parallel, 7),
    SHORT("GOMP_parallel_reductions", gomp_parallel_reductions),
    SHORT("GOMP_teams_reg", gomp_teams),

    /* Before GCC 4.9, the forking thread called the body itself. */
    CALL("GOMP_parallel_start", gomp_parallel_start, 3),
    CALL("GOMP_parallel_sections_start", gomp_parallel_start, 4),
    CALL("GOMP_parallel_loop_static_start", gomp_parallel_start, 7),
    CALL("GOMP_parallel_loop_dynamic_start", gomp_parallel_start, 7),
    CALL("GOMP_parallel_loop_guided_start", gomp_parallel_start, 7),
    CALL("GOMP_parallel_loop_runtime_start", gomp_parallel_start, 6),
    SHORT("GOMP_parallel_end", wrap_end_of_region),

    /* GCC also ends a static loop and a single construct with a plain barrier. */
    WAIT("GOMP_barrier", 0, BARRIER),
    WAIT("GOMP_barrier_cancel", 0, BARRIER),
    WAIT("GOMP_loop_end", 0, IMPLICIT_BARRIER),
    WAIT("GOMP_loop_end_cancel", 0, IMPLICIT_BARRIER),
    WAIT("GOMP_sections_end", 0, IMPLICIT_BARRIER),
    WAIT("GOMP_sections_end_cancel", 0, IMPLICIT_BARRIER),
    WAIT("GOMP_single_copy_start", 0, IMPLICIT_BARRIER),
    WAIT("GOMP_single_copy_end", 1, IMPLICIT_BARRIER),
    WAIT("GOMP_workshare_task_reduction_unregister", 1, IMPLICIT_BARRIER),

    LOCK("GOMP_critical_start", wrap_wait, CRITICAL, OF_RUNTIME),
    LOCK("GOMP_critical_end", wrap_release, CRITICAL, OF_RUNTIME),
    LOCK("GOMP_critical_name_start", wrap_wait, CRITICAL, FIRST_ARGUMENT),
    LOCK("GOMP_critical_name_end", wrap_release, CRITICAL, FIRST_ARGUMENT),
    LOCK("GOMP_atomic_start", wrap_wait, ATOMIC, OF_RUNTIME),
    LOCK("GOMP_atomic_end", wrap_release, ATOMIC, OF_RUNTIME),

    WAIT("GOMP_ordered_start", 0, ORDERED),
    {"GOMP_doacross_wait", gomp_doacross_wait, 0, JOURNAL_WAIT_ORDERED, LOCK_NONE},
    {"GOMP_doacross_ull_wait", gomp_doacross_wait, 0, JOURNAL_WAIT_ORDERED, LOCK_NONE},
    SHORT("GOMP_loop_doacross_start", gomp_doacross_start),
    SHORT("GOMP_loop_doacross_static_start", gomp_doacross_start),
    SHORT("GOMP_loop_doacross_dynamic_start", gomp_doacross_start),
    SHORT("GOMP_loop_doacross_guided_start", gomp_doacross_start),
    SHORT("GOMP_loop_doacross_runtime_start", gomp_doacross_start),
    SHORT("GOMP_loop_ull_doacross_start", gomp_doacross_start),
    SHORT("GOMP_loop_ull_doacross_static_start", gomp_doacross_start),
    SHORT("GOMP_loop_ull_doacross_dynamic_start", gomp_doacross_start),
    SHORT("GOMP_loop_ull_doacross_guided_start", gomp_doacross_start),
    SHORT("GOMP_loop_ull_doacross_runtime_start", gomp_doacross_start),

    {"GOMP_task", gomp_task, 10, JOURNAL_WAIT_TASKWAIT, LOCK_NONE},
    {"GOMP_taskloop", gomp_taskloop, 11, JOURNAL_WAIT_TASKWAIT, LOCK_NONE},
    {"GOMP_taskloop_ull", gomp_taskloop, 11, JOURNAL_WAIT_TASKWAIT, LOCK_NONE},
    WAIT("GOMP_taskwait", 0, TASKWAIT),
    WAIT("GOMP_taskwait_depend", 1, TASKWAIT),
    WAIT("GOMP_taskgroup_end", 0, TASKWAIT),
};

/* The interface of Clang, Flang and Intel's compilers. Most start with a location and a thread. */
static const struct entry_point kmp[] = {
    SHORT("__kmpc_push_num_threads", kmp_push_num_threads),
    SHORT("__kmpc_push_num_threads_strict", kmp_push_num_threads),
    SHORT("__kmpc_fork_call", kmp_fork_call),
    SHORT("__kmpc_fork_call_if", kmp_fork_call_if),
    SHORT("__kmpc_fork_teams", kmp_fork_teams),
    SHORT("__kmpc_serialized_parallel", kmp_serialized_parallel),
    SHORT("__kmpc_end_serialized_parallel", wrap_end_of_region),

    CALL("__kmpc_barrier", kmp_barrier, 2),
    CALL("__kmpc_cancel_barrier", kmp_barrier, 2),
    CALL("__kmpc_barrier_master", kmp_barrier, 2),
    CALL("__kmpc_barrier_master_nowait", kmp_barrier, 2),
    KMP_WAIT("__kmpc_copyprivate", 6, IMPLICIT_BARRIER),
    KMP_WAIT("__kmpc_copyprivate_light", 3, IMPLICIT_BARRIER),
    /* A large team adds up along the tree of a barrier, even with nowait. */
    KMP_WAIT("__kmpc_reduce", 7, IMPLICIT_BARRIER),
    KMP_WAIT("__kmpc_reduce_nowait", 7, IMPLICIT_BARRIER),
    KMP_WAIT("__kmpc_end_reduce", 3, IMPLICIT_BARRIER),

    LOCK("__kmpc_critical", kmp_wait, CRITICAL, THIRD_ARGUMENT),
    LOCK("__kmpc_critical_with_hint", kmp_wait, CRITICAL, THIRD_ARGUMENT),
    LOCK("__kmpc_end_critical", wrap_release, CRITICAL, THIRD_ARGUMENT),
    LOCK("__kmpc_atomic_start", wrap_wait, ATOMIC, OF_RUNTIME),
    LOCK("__kmpc_atomic_end", wrap_release, ATOMIC, OF_RUNTIME),
    LOCK("__kmpc_set_lock", kmp_wait, LOCK, THIRD_ARGUMENT),
    LOCK("__kmpc_set_nest_lock", kmp_wait, LOCK, THIRD_ARGUMENT),
    LOCK("__kmpc_test_lock", wrap_test_lock, LOCK, THIRD_ARGUMENT),
    LOCK("__kmpc_test_nest_lock", wrap_test_lock, LOCK, THIRD_ARGUMENT),
    LOCK("__kmpc_unset_lock", wrap_release, LOCK, THIRD_ARGUMENT),
    LOCK("__kmpc_unset_nest_lock", wrap_release, LOCK, THIRD_ARGUMENT),

    KMP_WAIT("__kmpc_ordered", 2, ORDERED),
    KMP_WAIT("__kmpc_doacross_wait", 3, ORDERED),

    SHORT("__kmpc_omp_task_alloc", kmp_task_alloc),
    SHORT("__kmpc_omp_task_begin_if0", kmp_task_begin_if0),
    SHORT("__kmpc_omp_task_complete_if0", kmp_task_complete_if0),
    {"__kmpc_taskloop", kmp_taskloop, 11, JOURNAL_WAIT_TASKWAIT, LOCK_NONE},
    {"__kmpc_taskloop_5", kmp_taskloop, 12, JOURNAL_WAIT_TASKWAIT, LOCK_NONE},
    KMP_WAIT("__kmpc_omp_taskwait", 2, TASKWAIT),
    KMP_WAIT("__kmpc_omp_wait_deps", 6, TASKWAIT),
    KMP_WAIT("__kmpc_omp_taskwait_deps_51", 7, TASKWAIT),
    KMP_WAIT("__kmpc_end_taskgroup", 2, TASKWAIT),
    KMP_WAIT("__kmpc_task_reduction_modifier_fini", 3, TASKWAIT),
};

#define IN_C_AND_FORTRAN(name, handler)                                                            \
    LOCK(name, handler, LOCK, FIRST_ARGUMENT), LOCK(name "_", handler, LOCK, FIRST_ARGUMENT)

static const struct entry_point standard[] = {
    IN_C_AND_FORTRAN("omp_set_lock", wrap_wait),
    IN_C_AND_FORTRAN("omp_set_nest_lock", wrap_wait),
    IN_C_AND_FORTRAN("omp_test_lock", wrap_test_lock),
    IN_C_AND_FORTRAN("omp_test_nest_lock", wrap_test_lock),
    IN_C_AND_FORTRAN("omp_unset_lock", wrap_release),
    IN_C_AND_FORTRAN("omp_unset_nest_lock", wrap_release),
};

static const struct entry_point *search(const struct entry_point *table, size_t count,
                                        const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, table[i].name) == 0)
            return &table[i];
    return NULL;
}

/* The first letter turns away most of a program's imports without a call. */
const struct entry_point *entry_point_find(const char *name)
{
    if (name[0] == 'G' && strncmp(name, "GOMP_", 5) == 0)
        return search(gomp, COUNT_OF(gomp), name);
    if (name[0] == '_' && name[1] == '_' && name[2] == 'k')
        return search(kmp, COUNT_OF(kmp), name);
    if (name[0] == 'o' && strncmp(name, "omp_", 4) == 0)
        return search(standard, COUNT_OF(standard), name);
    return NULL;
}

bool entry_point_forks(const struct entry_point *entry)
{
    return strstr(entry->name, "GOMP_parallel") || strstr(entry->name, "_fork_");
}
