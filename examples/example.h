/*
 * What the small examples share. Each has one typical problem, and mends it when given --fixed.
 */
#ifndef MPITRACE_EXAMPLES_EXAMPLE_H
#define MPITRACE_EXAMPLES_EXAMPLE_H

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct example {
    int rank, ranks;
    bool fixed;
};

/* Call it after MPI_Init. */
static inline struct example example_start(int argc, char **argv)
{
    struct example example = {.fixed = argc == 2 && strcmp(argv[1], "--fixed") == 0};
    MPI_Comm_rank(MPI_COMM_WORLD, &example.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &example.ranks);
    if (example.ranks < 2 || (argc > 1 && !example.fixed)) {
        if (example.rank == 0)
            fprintf(stderr, "usage: %s [--fixed], on two ranks or more\n", argv[0]);
        MPI_Finalize();
        exit(2);
    }
    return example;
}

static inline double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* Stands for computation: it uses the CPU for so long, however fast that is. */
static inline void work(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static inline double *new_doubles(size_t count)
{
    double *values = calloc(count, sizeof *values);
    if (!values) {
        perror("calloc");
        exit(1);
    }
    return values;
}

#endif
