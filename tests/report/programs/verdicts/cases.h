/*
 * A program of many cases: PROGRAM CASE [--fixed]. Each case has one fault, and with --fixed
 * follows the report's advice. A comment with its name marks the line that the finding should give.
 */
#ifndef MPITRACE_TESTS_VERDICTS_CASES_H
#define MPITRACE_TESTS_VERDICTS_CASES_H

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }

struct planted_case {
    const char *name;
    void (*run)(void);
};

static int rank, ranks;
static bool fixed;

static inline double cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Uses so much CPU time, whatever the machine's speed and load. */
static inline void work(double milliseconds)
{
    for (double end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
        for (int i = 0; i < 50000; i++)
            __asm__ volatile("");
}

static inline void require(bool holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(1);
    }
}

/* The list ends with an empty case. */
static inline int run_case(const struct planted_case *cases, int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    fixed = argc > 2;
    while (cases->name && strcmp(cases->name, argv[1]) != 0)
        cases++;
    require(cases->name, argv[1]);
    cases->run();
    return MPI_Finalize();
}

#endif
