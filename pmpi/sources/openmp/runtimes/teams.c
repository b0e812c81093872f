/*
 * Wraps the functions that start a team. The runtime is given a body of ours, which records the
 * thread's part around the program's body.
 */
#include "pmpi/sources/openmp/runtimes/entry_points.h"
#include "pmpi/sources/openmp/runtimes/runtime.h"
#include "pmpi/sources/openmp/runtimes/split.h"
#include "pmpi/sources/openmp/team.h"

/* The places of the arguments. */
enum { GOMP_BODY, GOMP_DATA, GOMP_THREADS };
enum { KMP_COUNT = 1, KMP_BODY, KMP_FIRST, KMP_CONDITION = 3, KMP_ONLY };

enum { KMP_IN_REGISTERS = THUNK_REGISTERS - 2 };

/* GOMP_parallel_reductions() reads the first word of the data. */
struct region_with_reductions {
    uintptr_t reductions;
    uintptr_t region;
};

static void run_gomp_part(const struct parallel_region *region)
{
    struct open_construct part;
    __builtin_prefetch((const void *)region->argument);
    construct_begin_part(&part, &region->fork, region->numbering->index(),
                         region->numbering->size());
    thunk_invoke_short(region->argument, 0, 0, 0, 0, region->fork.body);
    construct_end_part(&part);
}

static void run_part_with_reductions(const struct region_with_reductions *data)
{
    run_gomp_part((const void *)data->region);
}

static OUT_OF_LINE void invoke_long_body(int32_t *thread, int32_t *index,
                                         const struct parallel_region *region)
{
    uintptr_t registers[THUNK_REGISTERS] = {(uintptr_t)thread, (uintptr_t)index};
    memcpy(registers + 2, region->arguments, sizeof region->arguments);
    thunk_invoke(region->fork.body, registers, region->stack_arguments,
                 region->argument > KMP_IN_REGISTERS ? region->argument - KMP_IN_REGISTERS : 0);
}

static inline void run_kmp_body(int32_t *thread, int32_t *index,
                                const struct parallel_region *region, unsigned place)
{
    struct open_construct part;
    const uintptr_t *words = region->arguments;
    __builtin_prefetch(words);
    construct_begin_part(&part, &region->fork, place, region->numbering->size());
    if (2 + region->argument <= THUNK_SHORT)
        thunk_invoke_short((uintptr_t)thread, (uintptr_t)index, words[0], words[1], words[2],
                           region->fork.body);
    else
        invoke_long_body(thread, index, region);
    construct_end_part(&part);
}

static void run_kmp_part(int32_t *thread, int32_t *index, const struct parallel_region *region)
{
    run_kmp_body(thread, index, region, *index);
}

static void run_kmp_team(int32_t *thread, int32_t *index, const struct parallel_region *region)
{
    run_kmp_body(thread, index, region, region->numbering->index());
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

#define IN_WRAPPER static inline __attribute__((always_inline))

/* The caller's path may depend on its registers, which must be on the stack to be checked. */
IN_WRAPPER void record_fork(const struct thunk_call *call, struct parallel_region *region,
                            unsigned requested)
{
    __builtin_unwind_init();
    construct_fork(&region->fork, region->fork.body, origin_of(call), requested);
}

/* For two forks of one team. `count` is how many arguments they have in LLVM's way. */
IN_WRAPPER bool is_same_region(const struct parallel_region *a, const struct parallel_region *b,
                               size_t count)
{
    if (a->fork.body != b->fork.body || a->fork.time != b->fork.time ||
        a->fork.streak != b->fork.streak || a->fork.open.construct != b->fork.open.construct ||
        a->numbering != b->numbering || a->argument != b->argument)
        return false;
    for (size_t i = 0; i < count && i < KMP_IN_REGISTERS; i++)
        if (a->arguments[i] != b->arguments[i])
            return false;
    return count <= KMP_IN_REGISTERS || a->stack_arguments == b->stack_arguments;
}

/* A copy that the other threads still have in their caches, if the region is as it was. */
IN_WRAPPER const struct parallel_region *hand_out(const struct parallel_region *region,
                                                  size_t count)
{
    _Static_assert(sizeof *region <= TEAM_HANDOUT_SIZE, "it fits");
    if (!region->fork.is_repeat)
        return region;
    uint32_t hash = (uint32_t)(uintptr_t)region->fork.body * 0x9e3779b1;
    struct parallel_region *copy =
        (void *)region->fork.level->handouts[hash >> (32 - TEAM_HANDOUT_BITS)];
    if (unlikely(!is_same_region(copy, region, count)))
        *copy = *region;
    return copy;
}

/* The region goes into the word at `data`. */
IN_WRAPPER struct thunk_result fork_and_join(struct thunk_call *call, const struct thunk *thunk,
                                             unsigned arguments, struct parallel_region *region,
                                             uintptr_t *data, bool is_kmp, unsigned requested)
{
    record_fork(call, region, requested);
    *data = (uintptr_t)hand_out(region, is_kmp ? region->argument : 0);
    struct thunk_result result = thunk_forward(call, thunk, arguments);
    construct_join(&region->fork);
    return result;
}

static inline void swap_gomp_body(struct thunk_call *call, struct parallel_region *region,
                                  const struct numbering *numbering)
{
    region->fork.body = (const void *)call->registers[GOMP_BODY];
    region->numbering = numbering;
    region->argument = call->registers[GOMP_DATA];
    call->registers[GOMP_BODY] = (uintptr_t)run_gomp_part;
}

struct thunk_result gomp_parallel(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region region;
    swap_gomp_body(call, &region, threads_of(thunk));
    return fork_and_join(call, thunk, THUNK_SHORT, &region, &call->registers[GOMP_DATA], false,
                         call->registers[GOMP_THREADS]);
}

struct thunk_result gomp_parallel_loop(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region region;
    swap_gomp_body(call, &region, threads_of(thunk));
    return fork_and_join(call, thunk, arguments_of(thunk), &region, &call->registers[GOMP_DATA],
                         false, call->registers[GOMP_THREADS]);
}

struct thunk_result gomp_parallel_reductions(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region region;
    struct region_with_reductions data = {*(const uintptr_t *)call->registers[GOMP_DATA], 0};
    swap_gomp_body(call, &region, threads_of(thunk));
    call->registers[GOMP_BODY] = (uintptr_t)run_part_with_reductions;
    call->registers[GOMP_DATA] = (uintptr_t)&data;
    return fork_and_join(call, thunk, THUNK_SHORT, &region, &data.region, false,
                         call->registers[GOMP_THREADS]);
}

/* A league is recorded as a team of its teams' first threads. */
struct thunk_result gomp_teams(struct thunk_call *call, const struct thunk *thunk)
{
    if (!teams_of(thunk))
        return thunk_jump(thunk);
    struct parallel_region region;
    swap_gomp_body(call, &region, teams_of(thunk));
    return fork_and_join(call, thunk, THUNK_SHORT, &region, &call->registers[GOMP_DATA], false,
                         call->registers[GOMP_THREADS]);
}

struct thunk_result gomp_parallel_start(struct thunk_call *call, const struct thunk *thunk)
{
    struct split_construct *split = split_push();
    if (!split)
        return thunk_jump(thunk);
    struct parallel_region *region = &split->region;
    swap_gomp_body(call, region, threads_of(thunk));
    call->registers[GOMP_DATA] = (uintptr_t)region;
    record_fork(call, region, call->registers[GOMP_THREADS]);
    struct thunk_result result = thunk_forward(call, thunk, arguments_of(thunk));
    construct_begin_part(&split->open, &region->fork, 0, region->numbering->size());
    return result;
}

/* The target may run tasks, so the region keeps its place until that returns. */
struct thunk_result wrap_end_of_region(struct thunk_call *call, const struct thunk *thunk)
{
    struct split_construct *split = split_top();
    if (split)
        construct_end_part(&split->open);
    struct thunk_result result = thunk_forward(call, thunk, THUNK_SHORT);
    if (split)
        construct_join(&split->region.fork);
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

/* The body takes the call's variable arguments, one place further to the left. */
static inline void swap_kmp_body(struct thunk_call *call, struct parallel_region *region,
                                 const struct numbering *numbering)
{
    region->fork.body = (const void *)call->registers[KMP_BODY];
    region->numbering = numbering;
    region->argument = (uint32_t)call->registers[KMP_COUNT];
    memcpy(region->arguments, call->registers + KMP_FIRST,
           (KMP_IN_REGISTERS - 1) * sizeof(uintptr_t));
    region->arguments[KMP_IN_REGISTERS - 1] = call->stack[0];
    region->stack_arguments = call->stack + 1;
    call->registers[KMP_COUNT] = 1;
    call->registers[KMP_BODY] = (uintptr_t)run_kmp_part;
}

struct thunk_result kmp_fork_call(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region region;
    swap_kmp_body(call, &region, threads_of(thunk));
    return fork_and_join(call, thunk, THUNK_SHORT, &region, &call->registers[KMP_FIRST], true,
                         take_requested_threads());
}

struct thunk_result kmp_fork_call_if(struct thunk_call *call, const struct thunk *thunk)
{
    struct parallel_region region;
    swap_kmp_body(call, &region, threads_of(thunk));
    region.arguments[0] = call->registers[KMP_ONLY];
    region.argument = 1;
    unsigned requested = take_requested_threads();
    return fork_and_join(call, thunk, THUNK_SHORT, &region, &call->registers[KMP_ONLY], true,
                         (int)call->registers[KMP_CONDITION] ? requested : 1);
}

struct thunk_result kmp_fork_teams(struct thunk_call *call, const struct thunk *thunk)
{
    if (!teams_of(thunk))
        return thunk_jump(thunk);
    struct parallel_region region;
    swap_kmp_body(call, &region, teams_of(thunk));
    call->registers[KMP_BODY] = (uintptr_t)run_kmp_team;
    return fork_and_join(call, thunk, THUNK_SHORT, &region, &call->registers[KMP_FIRST], true, 0);
}

/* The runtime is not told the body. The call itself has the same line, that of the pragma. */
struct thunk_result kmp_serialized_parallel(struct thunk_call *call, const struct thunk *thunk)
{
    struct split_construct *split = split_push();
    take_requested_threads();
    if (split) {
        split->region.fork.body = (const void *)(call->return_address - 1);
        record_fork(call, &split->region, 1);
        construct_begin_part(&split->open, &split->region.fork, 0, 1);
    }
    return thunk_jump(thunk);
}
