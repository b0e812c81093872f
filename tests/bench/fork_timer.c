#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "fork_timer.h"

#include <dlfcn.h>
#include <omp.h>
#include <stdarg.h>

#include "bench.h"

static struct {
    _Alignas(128) uint64_t ticks;
} outside[2];

/* The threads get the address of one of these, which is written only if it has changed. */
static struct call {
    _Alignas(128) void (*run)(void *);
    void *data;
} calls[2];

static __typeof__(RUNTIME_FORK) *runtime_fork;

__attribute__((constructor)) static void find_runtime(void)
{
    runtime_fork = (__typeof__(runtime_fork))dlsym(RTLD_NEXT, NAME_OF(RUNTIME_FORK));
}

/* Otherwise a cache miss would count only if many instructions follow it. */
static uint64_t read_counter_in_order(void)
{
#if defined(__x86_64__)
    __builtin_ia32_lfence();
#endif
    return read_counter();
}

uint64_t ticks_outside_runtime(int thread)
{
    return outside[thread].ticks + (thread ? 0 : read_counter_in_order());
}

static struct call *note_call(void (*run)(void *), void *data)
{
    static int last;
    if (calls[last].run != run || calls[last].data != data)
        last = !last;
    if (calls[last].run != run || calls[last].data != data)
        calls[last] = (struct call){run, data};
    return &calls[last];
}

#ifdef __clang__
static void run_part(int32_t *thread, int32_t *index, const struct call *call)
{
    void (*run)(int32_t *, int32_t *, void *) = (__typeof__(run))call->run;
    uint64_t *ticks = &outside[*index].ticks, began = read_counter_in_order();
    run(thread, index, call->data);
    *ticks += read_counter_in_order() - began;
}

void RUNTIME_FORK(void *where, int32_t count, void (*run)(void *), ...)
{
    outside[0].ticks += read_counter_in_order();
    va_list arguments;
    va_start(arguments, run);
    void *data = count ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    runtime_fork(where, 1, (__typeof__(run))run_part, note_call(run, data));
    outside[0].ticks -= read_counter_in_order();
}
#else
static void run_part(void *argument)
{
    const struct call *call = argument;
    void (*run)(void *) = call->run;
    uint64_t *ticks = &outside[omp_get_thread_num()].ticks, began = read_counter_in_order();
    run(call->data);
    *ticks += read_counter_in_order() - began;
}

void RUNTIME_FORK(void (*run)(void *), void *data, unsigned threads, unsigned flags)
{
    outside[0].ticks += read_counter_in_order();
    runtime_fork(run_part, note_call(run, data), threads, flags);
    outside[0].ticks -= read_counter_in_order();
}
#endif
