/*
 * A library that lies between a program, or its tracer, and the OpenMP runtime. It adds up the
 * ticks that each of two threads spends outside the runtime, from one fork to the next.
 */
#ifndef MPITRACE_TESTS_FORK_TIMER_H
#define MPITRACE_TESTS_FORK_TIMER_H

#include <stdint.h>

#ifdef __clang__
#define RUNTIME_FORK __kmpc_fork_call
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void RUNTIME_FORK(void *where, int32_t count, void (*run)(void *), ...);
#else
#define RUNTIME_FORK GOMP_parallel
void RUNTIME_FORK(void (*run)(void *), void *data, unsigned threads, unsigned flags);
#endif

#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)

/* The first thread's count goes on between forks, so only the difference of two has a meaning. */
uint64_t ticks_outside_runtime(int thread);

#endif
