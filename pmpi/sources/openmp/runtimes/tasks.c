/*
 * Wraps the functions that create tasks. Both the compiler and the runtime know the layout of a
 * task's data, so nothing can be added to it. Each body gets a thunk of its own instead.
 */
#include "pmpi/sources/openmp/runtimes/coverage.h"
#include "pmpi/sources/openmp/runtimes/entry_points.h"
#include "pmpi/sources/openmp/runtimes/split.h"

/* The places of the arguments, and GCC's flags. */
enum { GOMP_BODY, GOMP_IF = 5, GOMP_TASK_FLAGS, GOMP_TASKLOOP_FLAGS = 5 };
enum { KMP_TASK = 2, KMP_BODY = 5, KMP_HAS_NO_GROUP = 7 };
enum { GOMP_HAS_DEPENDENCES = 1 << 3, GOMP_HAS_NO_GROUP = 1 << 11 };

/* The start of LLVM's kmp_task_t. */
struct kmp_task {
    void *shared_variables;
    const void *body;
};

static struct thunk_result run_task(struct thunk_call *call, const struct thunk *thunk)
{
    struct open_construct task;
    construct_begin_task(&task, thunk->target);
    struct thunk_result result = thunk_forward(call, thunk, 2);
    construct_end_task(&task);
    return result;
}

static inline void swap_body(uintptr_t *body)
{
    void *wrapper =
        *body ? thunk_get(&(struct thunk){.handler = run_task, .target = (void *)*body}) : NULL;
    if (likely(wrapper))
        *body = (uintptr_t)wrapper;
    else if (*body)
        coverage_miss("the program has too many task constructs", NULL);
}

/* A task that may not be deferred waits here for those that it depends on. */
struct thunk_result gomp_task(struct thunk_call *call, const struct thunk *thunk)
{
    swap_body(&call->registers[GOMP_BODY]);
    bool waits = !(uint8_t)call->registers[GOMP_IF] &&
                 thunk_argument(call, GOMP_TASK_FLAGS) & GOMP_HAS_DEPENDENCES;
    return waits ? wrap_wait(call, thunk) : thunk_jump(thunk);
}

struct thunk_result gomp_taskloop(struct thunk_call *call, const struct thunk *thunk)
{
    swap_body(&call->registers[GOMP_BODY]);
    return call->registers[GOMP_TASKLOOP_FLAGS] & GOMP_HAS_NO_GROUP ? thunk_jump(thunk)
                                                                    : wrap_wait(call, thunk);
}

struct thunk_result kmp_task_alloc(struct thunk_call *call, const struct thunk *thunk)
{
    swap_body(&call->registers[KMP_BODY]);
    return thunk_jump(thunk);
}

struct thunk_result kmp_taskloop(struct thunk_call *call, const struct thunk *thunk)
{
    return (int)thunk_argument(call, KMP_HAS_NO_GROUP) ? thunk_jump(thunk) : kmp_wait(call, thunk);
}

/* Between these two, the program calls the body itself. */
struct thunk_result kmp_task_begin_if0(struct thunk_call *call, const struct thunk *thunk)
{
    struct split_construct *split = split_push();
    if (split) {
        const void *body = ((const struct kmp_task *)call->registers[KMP_TASK])->body;
        const struct thunk *wrapper = thunk_at(body);
        construct_begin_task(&split->open,
                             wrapper ? wrapper->target : (const void *)(call->return_address - 1));
    }
    return thunk_jump(thunk);
}

struct thunk_result kmp_task_complete_if0(struct thunk_call *call, const struct thunk *thunk)
{
    (void)call;
    struct split_construct *split = split_top();
    if (split)
        construct_end_task(&split->open);
    split_pop();
    return thunk_jump(thunk);
}
