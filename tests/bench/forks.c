/*
 * forks recorded|totalled THREADS ROUNDS: prints the nanoseconds of an empty parallel region
 * without the tracer, and what that adds, as medians over the rounds.
 *
 * A region's cost depends on where the runtime's data lies and on how far apart the cores are, and
 * varies between runs by more than the tracer adds. So one traced process takes turns: it calls the
 * runtime as a compiler's code does, and at the address that it had before MPI started.
 *
 * The tracer totals a region that is tiny and frequent, so one that it records must be rare or
 * long. `recorded` therefore times short bursts, and waits between those.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { WARM_UP = 20, BURST = 40, PAUSE_US = 11000, STREAM = 2000, MOST_ROUNDS = 1000 };

#ifdef __clang__
#define RUNTIME_FORK __kmpc_fork_call
#define FORK(function) function(&location, 0, body)
static struct {
    int32_t words[4];
    const char *text;
} location = {{0, 2}, ";unknown;unknown;0;0;;"};
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void RUNTIME_FORK(void *where, int32_t count, void (*run)(void *), ...);
#else
#define RUNTIME_FORK GOMP_parallel
#define FORK(function) function(body, NULL, 0, 0)
void RUNTIME_FORK(void (*run)(void *), void *data, unsigned threads, unsigned flags);
#endif

#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)

static __typeof__(RUNTIME_FORK) *untraced_fork;

static void body(void *unused)
{
    (void)unused;
}

static __attribute__((noinline)) double time_regions(bool is_traced, int count)
{
    double began = seconds();
    for (int i = 0; i < count; i++) {
        if (is_traced)
            FORK(RUNTIME_FORK);
        else
            FORK(untraced_fork);
    }
    return 1e9 * (seconds() - began) / count;
}

static double time_warm_regions(bool is_traced, int count)
{
    double nanoseconds = 0;
    for (volatile int turn = 0; turn < 2; turn++) /* so that both have one call path */
        nanoseconds = time_regions(is_traced, turn ? count : WARM_UP);
    return nanoseconds;
}

int main(int argc, char **argv)
{
    static double untraced[MOST_ROUNDS], added[MOST_ROUNDS];
    int provided, rounds = argc == 4 ? (int)strtol(argv[3], NULL, 10) : 0;
    if (rounds < 1 || rounds > MOST_ROUNDS)
        return 2;
    bool is_rare = strcmp(argv[1], "recorded") == 0;
    untraced_fork = (__typeof__(untraced_fork))dlsym(RTLD_DEFAULT, NAME_OF(RUNTIME_FORK));
    omp_set_num_threads((int)strtol(argv[2], NULL, 10));
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    for (int round = 0; round < rounds; round++) {
        for (double began = seconds(); is_rare && seconds() < began + 1e-6 * PAUSE_US;)
            time_regions(false, 1);
        double times[2];
        for (int turn = round; turn < round + 2; turn++)
            times[turn % 2] = time_warm_regions(turn % 2, is_rare ? BURST : STREAM);
        untraced[round] = times[0];
        added[round] = times[1] - times[0];
    }
    printf("ns %.2f added %.2f\n", median(untraced, rounds), median(added, rounds));
    MPI_Finalize();
    return 0;
}
