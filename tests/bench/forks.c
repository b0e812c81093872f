/*
 * forks recorded|totalled|alternating 1|2 ROUNDS: prints the nanoseconds of an empty parallel
 * region without the tracer, what that adds from fork to fork, and what it adds on each of two
 * threads, as medians over the rounds. It is linked with fork_timer.c.
 *
 * A region's cost depends on where the runtime's data lies and on how far apart the cores are, and
 * varies between runs by more than the tracer adds. So one traced process takes turns: it calls the
 * runtime as a compiler's code does, and at the address that it had before MPI started.
 *
 * The tracer totals a region that is tiny and frequent, so one that it records must be rare or
 * long. `recorded` therefore times short bursts, and waits between those. `alternating` has
 * two totalled regions take turns.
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
#include "fork_timer.h"

enum { WARM_UP = 20, BURST = 40, PAUSE_US = 11000, STREAM = 2000, MOST_ROUNDS = 1000 };

enum { WHOLE, FIRST_THREAD, SECOND_THREAD, FIGURES };

#ifdef __clang__
#define FORK(function, body) function(&location, 0, body)
static struct {
    int32_t words[4];
    const char *text;
} location = {{0, 2}, ";unknown;unknown;0;0;;"};
#else
#define FORK(function, body) function(body, NULL, 0, 0)
#endif

static __typeof__(RUNTIME_FORK) *untraced_fork;
static bool is_alternating;

/* Every parallel loop reads its team's size. That can be a cache miss, which the tracer then has.
 */
static void body(void *unused)
{
    __asm__ volatile("" : : "r"(unused), "r"(omp_get_num_threads()));
}

static void other_body(void *unused)
{
    __asm__ volatile("nop" : : "r"(unused), "r"(omp_get_num_threads()));
}

static __attribute__((noinline)) void time_regions(bool is_traced, int count,
                                                   double nanoseconds[FIGURES])
{
    uint64_t second = ticks_outside_runtime(1);
    double began = seconds();
    uint64_t whole = read_counter(), first = ticks_outside_runtime(0);
    for (int i = 0; i < count; i++) {
        void (*run)(void *) = is_alternating && i % 2 ? other_body : body;
        if (is_traced)
            FORK(RUNTIME_FORK, run);
        else
            FORK(untraced_fork, run);
    }
    first = ticks_outside_runtime(0) - first;
    whole = read_counter() - whole;
    nanoseconds[WHOLE] = 1e9 * (seconds() - began) / count;
    nanoseconds[FIRST_THREAD] = nanoseconds[WHOLE] * first / whole;
    nanoseconds[SECOND_THREAD] = nanoseconds[WHOLE] * (ticks_outside_runtime(1) - second) / whole;
}

static void time_warm_regions(bool is_traced, int count, double nanoseconds[FIGURES])
{
    for (volatile int turn = 0; turn < 2; turn++) /* so that both have one call path */
        time_regions(is_traced, turn ? count : WARM_UP, nanoseconds);
}

int main(int argc, char **argv)
{
    static double untraced[MOST_ROUNDS], added[FIGURES][MOST_ROUNDS];
    int provided, rounds = argc == 4 ? (int)strtol(argv[3], NULL, 10) : 0;
    if (rounds < 1 || rounds > MOST_ROUNDS)
        return 2;
    bool is_rare = strcmp(argv[1], "recorded") == 0;
    is_alternating = strcmp(argv[1], "alternating") == 0;
    untraced_fork = (__typeof__(untraced_fork))dlsym(RTLD_DEFAULT, NAME_OF(RUNTIME_FORK));
    omp_set_num_threads(strcmp(argv[2], "1") == 0 ? 1 : 2);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    for (int round = 0; round < rounds; round++) {
        double times[2][FIGURES];
        for (double began = seconds(); is_rare && seconds() < began + 1e-6 * PAUSE_US;)
            time_regions(false, 1, times[0]);
        for (int turn = round; turn < round + 2; turn++)
            time_warm_regions(turn % 2, is_rare ? BURST : STREAM, times[turn % 2]);
        untraced[round] = times[0][WHOLE];
        for (int figure = 0; figure < FIGURES; figure++)
            added[figure][round] = times[1][figure] - times[0][figure];
    }
    printf("ns %.2f added %.2f first %.2f second %.2f\n", median(untraced, rounds),
           median(added[WHOLE], rounds), median(added[FIRST_THREAD], rounds),
           median(added[SECOND_THREAD], rounds));
    MPI_Finalize();
    return 0;
}
