/*
 * Wraps the functions that start a team. The runtime is given a body of ours, which records the
 * thread's part around the program's body.
 */
#include "pmpi/sources/openmp/parallel.h"
#include "pmpi/sources/openmp/runtimes/entry_points.h"
#include "pmpi/sources/openmp/runtimes/runtime.h"
#include "pmpi/sources/openmp/runtimes/split.h"

/* The places of the arguments. */
enum { GOMP_BODY, GOMP_DATA, GOMP_THREADS };
enum { KMP_COUNT = 1, KMP_BODY, KMP_FIRST, KMP_CONDITION = 3, KMP_ONLY };

enum { KMP_IN_REGISTERS = THUNK_REGISTERS - 2 };

/* GOMP_parallel_reductions() reads the first word of the data. */
struct region_with_reductions {
    uintptr_t reductions;
    const struct parallel_region *region;
};

#define IN_WRAPPER static inline __attribute__((always_inline))

IN_WRAPPER struct open_construct begin_own_part(const struct parallel_region *region, unsigned size)
{
    return likely(region->fork.thread) ? parallel_begin_own_part(region, size)
                                       : (struct open_construct){0};
}

/* `data` is what the body reads first. `index` is NULL if the runtime must be asked for it. */
IN_WRAPPER struct open_construct begin_part(const struct parallel_region *region, const void *data,
                                            const int32_t *index)
{
    const struct numbering *numbering = region->numbering;
    if (likely(parallel_is_own(&region->fork)))
        return parallel_begin_own_part(region, numbering->size());
    if (data) /* an address that is not mapped costs a walk of the page tables */
        __builtin_prefetch(data);
    return parallel_begin_part(&region->fork, index ? *index : numbering->index(),
                               numbering->size());
}

static void run_gomp_part(const struct parallel_region *region)
{
    struct open_construct part = begin_part(region, (const void *)region->argument, NULL);
    thunk_invoke_short(region->argument, 0, 0, 0, 0, region->fork.body);
    parallel_end_part(part);
}

static void run_part_with_reductions(const struct region_with_reductions *data)
{
    run_gomp_part(data->region);
}

static OUT_OF_LINE void invoke_long_body(int32_t *thread, int32_t *index,
                                         const struct parallel_region *region)
{
    uintptr_t registers[THUNK_REGISTERS] = {(uintptr_t)thread, (uintptr_t)index};
    memcpy(registers + 2, region->arguments, sizeof region->arguments);
    thunk_invoke(region->fork.body, registers, (const uintptr_t *)region->stack_arguments,
                 region->argument > KMP_IN_REGISTERS ? region->argument - KMP_IN_REGISTERS : 0);
}

IN_WRAPPER void run_kmp_body(int32_t *thread, int32_t *index, const struct parallel_region *region,
                             const int32_t *place)
{
    const uintptr_t *words = region->arguments;
    struct open_construct part = begin_part(region, words, place);
    if (likely(2 + region->argument <= THUNK_SHORT))
        thunk_invoke_short((uintptr_t)thread, (uintptr_t)index, words[0], words[1], words[2],
                           region->fork.body);
    else
        invoke_long_body(thread, index, region);
    parallel_end_part(part);
}

static void run_kmp_part(int32_t *thread, int32_t *index, const struct parallel_region *region)
{
    run_kmp_body(thread, index, region, index);
}

static void run_kmp_team(int32_t *thread, int32_t *index, const struct parallel_region *region)
{
    run_kmp_body(thread, index, region, NULL);
}

static inline const struct numbering *threads_of(const struct thunk *thunk)
{
    return &((const struct runtime *)thunk->context)->threads;
}

/* NULL if the runtime's teams do not run side by side. */
static const struct numbering *teams_of(const struct thunk *thunk)
{
    const struct numbering *teams = &((const struct runtime *)thunk->context)->teams;
    return teams->index && teams->size ? teams : NULL;
}

static inline unsigned arguments_of(const struct thunk *thunk)
{
    return ((const struct entry_point *)thunk->function)->arguments;
}

/* The other threads keep a cache line that is not written. */
IN_WRAPPER void update(uintptr_t *word, uintptr_t value)
{
    if (unlikely(*word != value))
        *word = value;
}

/* Records the fork, and returns what the parts are to get. */
IN_WRAPPER struct parallel_region *hand_out(struct parallel_region *spare, uintptr_t body,
                                            uintptr_t argument, const struct numbering *numbering,
                                            struct call_origin origin, unsigned requested)
{
    struct parallel_region *region = parallel_fork(spare, (const void *)body, origin, requested);
    if (unlikely(region->numbering != numbering))
        region->numbering = numbering;
    update(&region->argument, argument);
    return region;
}

IN_WRAPPER struct thunk_result forward_and_join(struct thunk_call *call, const struct thunk *thunk,
                                                unsigned arguments, struct open_construct fork)
{
    struct thunk_result result = thunk_forward(call, thunk, arguments);
    parallel_join(fork);
    return result;
}

/* Records the fork, and puts our body and data in the call. */
IN_WRAPPER const struct parallel_region *
fork_gomp(struct thunk_call *call, struct parallel_region *spare, const struct numbering *numbering)
{
    uintptr_t *words = call->registers;
    const struct parallel_region *region = hand_out(
        spare, words[GOMP_BODY], words[GOMP_DATA], numbering, origin_of(call), words[GOMP_THREADS]);
    words[GOMP_BODY] = (uintptr_t)run_gomp_part;
    words[GOMP_DATA] = (uintptr_t)region;
    return region;
}

struct thunk_result gomp_parallel(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region spare;
    const struct parallel_region *region = fork_gomp(call, &spare, threads_of(thunk));
    return forward_and_join(call, thunk, arguments_of(thunk), region->fork.open);
}

/*
 * The same without a thunk, for the first runtime's GOMP_parallel(). That makes a system call,
 * after which the return from each of our frames is mispredicted on many processors.
 */
static struct thunk direct;

static THUNK_DIRECT void gomp_parallel_directly(const void *body, uintptr_t data, unsigned threads,
                                                unsigned flags)
{
    struct parallel_region spare;
    const struct parallel_region *region =
        hand_out(&spare, (uintptr_t)body, data, threads_of(&direct), CALL_ORIGIN, threads);
    struct open_construct fork = region->fork.open;
    ((void (*)(const void *, const void *, unsigned, unsigned))direct.target)(run_gomp_part, region,
                                                                              threads, flags);
    parallel_join(fork);
}

void *teams_wrap_directly(const struct thunk *wanted)
{
    if (strcmp(((const struct entry_point *)wanted->function)->name, "GOMP_parallel") != 0)
        return NULL;
    if (!direct.target)
        direct = *wanted;
    return direct.target == wanted->target && direct.context == wanted->context
               ? gomp_parallel_directly
               : NULL;
}

struct thunk_result gomp_parallel_reductions(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region spare;
    struct region_with_reductions data = {*(const uintptr_t *)call->registers[GOMP_DATA], NULL};
    data.region = fork_gomp(call, &spare, threads_of(thunk));
    call->registers[GOMP_BODY] = (uintptr_t)run_part_with_reductions;
    call->registers[GOMP_DATA] = (uintptr_t)&data;
    return forward_and_join(call, thunk, THUNK_SHORT, data.region->fork.open);
}

/* A league is recorded as a team of its teams' first threads. */
struct thunk_result gomp_teams(struct thunk_call *call, const struct thunk *thunk)
{
    if (!teams_of(thunk))
        return thunk_jump(thunk);
    struct parallel_region spare;
    const struct parallel_region *region = fork_gomp(call, &spare, teams_of(thunk));
    return forward_and_join(call, thunk, THUNK_SHORT, region->fork.open);
}

struct thunk_result gomp_parallel_start(struct thunk_call *call, const struct thunk *thunk)
{
    struct split_construct *split = split_push();
    if (!split)
        return thunk_jump(thunk);
    const struct parallel_region *region = fork_gomp(call, &split->spare, threads_of(thunk));
    split->fork = region->fork.open;
    struct thunk_result result = thunk_forward(call, thunk, arguments_of(thunk));
    split->open = begin_own_part(region, region->numbering->size());
    return result;
}

/* The target may run tasks, so the region keeps its place until that returns. */
struct thunk_result wrap_end_of_region(struct thunk_call *call, const struct thunk *thunk)
{
    struct split_construct *split = split_top();
    if (split)
        parallel_end_part(split->open);
    struct thunk_result result = thunk_forward(call, thunk, THUNK_SHORT);
    if (split)
        parallel_join(split->fork);
    split_pop();
    return result;
}

struct thunk_result kmp_push_num_threads(struct thunk_call *call, const struct thunk *thunk)
{
    struct split_state *state = split_state();
    if (state)
        state->requested_threads = (int)call->registers[2] > 0 ? call->registers[2] : 0;
    return thunk_jump(thunk);
}

static inline unsigned take_requested_threads(void)
{
    struct split_state *state = split_find_state();
    if (!state)
        return 0;
    unsigned requested = state->requested_threads;
    state->requested_threads = 0;
    return requested;
}

/*
 * Records the fork, and puts our body in the call. The program's takes `count` of the call's
 * arguments, from the one at `first` on, and ours takes the region in that place.
 */
IN_WRAPPER struct open_construct fork_kmp(struct thunk_call *call, struct parallel_region *spare,
                                          const struct numbering *numbering, unsigned first,
                                          uint32_t count, unsigned requested)
{
    struct parallel_region *region =
        hand_out(spare, call->registers[KMP_BODY], count, numbering, origin_of(call), requested);
#pragma GCC unroll 6
    for (unsigned i = 0; i < KMP_IN_REGISTERS; i++) {
        if (i == count)
            break;
        update(&region->arguments[i], thunk_argument(call, first + i));
    }
    if (count > KMP_IN_REGISTERS)
        update(&region->stack_arguments, (uintptr_t)(call->stack + 1));
    call->registers[KMP_COUNT] = 1;
    call->registers[KMP_BODY] = (uintptr_t)run_kmp_part;
    call->registers[first] = (uintptr_t)region;
    return region->fork.open;
}

struct thunk_result kmp_fork_call(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region spare;
    struct open_construct fork = fork_kmp(call, &spare, threads_of(thunk), KMP_FIRST,
                                          call->registers[KMP_COUNT], take_requested_threads());
    return forward_and_join(call, thunk, THUNK_SHORT, fork);
}

struct thunk_result kmp_fork_call_if(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region spare;
    unsigned requested = take_requested_threads();
    struct open_construct fork = fork_kmp(call, &spare, threads_of(thunk), KMP_ONLY, 1,
                                          (int)call->registers[KMP_CONDITION] ? requested : 1);
    return forward_and_join(call, thunk, THUNK_SHORT, fork);
}

struct thunk_result kmp_fork_teams(struct thunk_call *call, const struct thunk *thunk)
{
    if (!teams_of(thunk))
        return thunk_jump(thunk);
    struct parallel_region spare;
    struct open_construct fork =
        fork_kmp(call, &spare, teams_of(thunk), KMP_FIRST, call->registers[KMP_COUNT], 0);
    call->registers[KMP_BODY] = (uintptr_t)run_kmp_team;
    return forward_and_join(call, thunk, THUNK_SHORT, fork);
}

/* The runtime is not told the body. The call itself has the same line, that of the pragma. */
struct thunk_result kmp_serialized_parallel(struct thunk_call *call, const struct thunk *thunk)
{
    struct split_construct *split = split_push();
    take_requested_threads();
    if (split) {
        const struct parallel_region *region = parallel_fork(
            &split->spare, (const void *)(call->return_address - 1), origin_of(call), 1);
        split->fork = region->fork.open;
        split->open = begin_own_part(region, 1);
    }
    return thunk_jump(thunk);
}
