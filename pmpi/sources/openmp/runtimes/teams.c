/*
 * Wraps the functions that start a team. The runtime is given a body of ours, which records the
 * thread's part around the program's body.
 */
#include "pmpi/sources/openmp/repeat.h"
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
    uintptr_t region;
};

#define IN_WRAPPER static inline __attribute__((always_inline))

/* Returns whether it is that of a repeat. */
IN_WRAPPER bool begin_part(struct open_construct *part, const struct parallel_region *region,
                           unsigned index)
{
    unsigned size = region->numbering->size();
    if (index == 0 && repeat_begin_part(&region->fork, size))
        return true;
    construct_begin_part(part, &region->fork, index, size);
    return false;
}

IN_WRAPPER void end_part(struct open_construct *part, const struct parallel_region *region,
                         bool is_repeat)
{
    if (is_repeat && repeat_end_part(region->fork.open))
        return;
    construct_end_part(is_repeat ? &region->fork.open : part);
}

static void run_gomp_part(const struct parallel_region *region)
{
    struct open_construct part;
    __builtin_prefetch((const void *)region->argument);
    bool is_repeat = begin_part(&part, region, region->numbering->index());
    thunk_invoke_short(region->argument, 0, 0, 0, 0, region->fork.body);
    end_part(&part, region, is_repeat);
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

IN_WRAPPER void run_kmp_body(int32_t *thread, int32_t *index, const struct parallel_region *region,
                             unsigned place)
{
    struct open_construct part;
    const uintptr_t *words = region->arguments;
    __builtin_prefetch(words);
    bool is_repeat = begin_part(&part, region, place);
    if (2 + region->argument <= THUNK_SHORT)
        thunk_invoke_short((uintptr_t)thread, (uintptr_t)index, words[0], words[1], words[2],
                           region->fork.body);
    else
        invoke_long_body(thread, index, region);
    end_part(&part, region, is_repeat);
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

/* The caller's path may depend on its registers, which must be on the stack to be checked. */
IN_WRAPPER void record_fork(struct call_origin origin, struct parallel_region *region,
                            unsigned requested)
{
    __builtin_unwind_init();
    construct_fork(&region->fork, region->fork.body, origin, requested);
}

/* For two forks of one team. */
IN_WRAPPER bool is_same_fork(const struct team_fork *a, const struct team_fork *b)
{
    return a->body == b->body && a->time == b->time && a->streak == b->streak &&
           a->open.construct == b->open.construct;
}

/* Writes only what differs. `count` is how many arguments there are in LLVM's way. */
IN_WRAPPER void update_arguments(struct parallel_region *copy, const struct parallel_region *region,
                                 size_t count)
{
    if (unlikely(copy->numbering != region->numbering) ||
        unlikely(copy->argument != region->argument)) {
        copy->numbering = region->numbering;
        copy->argument = region->argument;
    }
    for (size_t i = 0; i < count && i < KMP_IN_REGISTERS; i++)
        if (unlikely(copy->arguments[i] != region->arguments[i]))
            copy->arguments[i] = region->arguments[i];
    if (count > KMP_IN_REGISTERS && unlikely(copy->stack_arguments != region->stack_arguments))
        copy->stack_arguments = region->stack_arguments;
}

/*
 * Records the fork, and returns what the parts are to get. That is mostly a copy of the region
 * which the other threads still have in their caches.
 */
IN_WRAPPER const struct parallel_region *hand_out(struct parallel_region *region, size_t count,
                                                  struct call_origin origin, unsigned requested)
{
    _Static_assert(sizeof *region <= TEAM_HANDOUT_SIZE, "it fits");
    struct team_fork *fork = &region->fork;
    if (!repeat_fork(&fork->open, fork->body, origin, requested)) {
        record_fork(origin, region, requested);
        if (unlikely(!fork->level))
            return region;
        uint32_t hash = (uint32_t)(uintptr_t)fork->body * 0x9e3779b1;
        struct parallel_region *slot =
            (void *)fork->level->handouts[hash >> (32 - TEAM_HANDOUT_BITS)];
        if (!is_same_fork(&slot->fork, fork))
            slot->fork = *fork;
        fork->open.construct->handout = slot;
    }
    struct parallel_region *copy = fork->open.construct->handout;
    update_arguments(copy, region, count);
    return copy;
}

IN_WRAPPER void record_join(struct open_construct fork)
{
    if (likely(fork.construct) && !repeat_join(fork))
        construct_join(fork);
}

/* The region goes into the word at `data`. */
IN_WRAPPER struct thunk_result fork_and_join(struct thunk_call *call, const struct thunk *thunk,
                                             unsigned arguments, struct parallel_region *region,
                                             uintptr_t *data, bool is_kmp, unsigned requested)
{
    *data = (uintptr_t)hand_out(region, is_kmp ? region->argument : 0, origin_of(call), requested);
    struct thunk_result result = thunk_forward(call, thunk, arguments);
    record_join(region->fork.open);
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
    return fork_and_join(call, thunk, arguments_of(thunk), &region, &call->registers[GOMP_DATA],
                         false, call->registers[GOMP_THREADS]);
}

/*
 * The same without a thunk, for the first runtime's GOMP_parallel(). That makes a system call,
 * after which the return from each of our frames is mispredicted on many processors.
 */
static struct thunk direct;

static THUNK_DIRECT void gomp_parallel_directly(const void *body, uintptr_t data, unsigned threads,
                                                unsigned flags)
{
    struct parallel_region region;
    region.fork.body = body;
    region.numbering = threads_of(&direct);
    region.argument = data;
    ((void (*)(const void *, const void *, unsigned, unsigned))direct.target)(
        run_gomp_part, hand_out(&region, 0, CALL_ORIGIN, threads), threads, flags);
    record_join(region.fork.open);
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
    record_fork(origin_of(call), region, call->registers[GOMP_THREADS]);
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
        construct_join(split->region.fork.open);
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
        record_fork(origin_of(call), &split->region, 1);
        construct_begin_part(&split->open, &split->region.fork, 0, 1);
    }
    return thunk_jump(thunk);
}
