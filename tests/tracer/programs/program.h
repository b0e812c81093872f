/*
 * What the test programs share. A program checks its own results, and prints a line for each
 * message that it sends, so that the expected matrix comes from the program and not from the trace.
 */
#ifndef MPITRACE_TESTS_PROGRAM_H
#define MPITRACE_TESTS_PROGRAM_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_SESSIONS_AND_PERSISTENT_COLLECTIVES
#endif

static int rank, size;

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "rank %d: %s:%d: %s\n", rank, __FILE__, __LINE__, #condition);         \
            _exit(70);                                                                             \
        }                                                                                          \
    } while (0)

static inline void know_rank(void)
{
    static char line[BUFSIZ]; /* whole lines, so that the ranks' do not mix */
    setvbuf(stdout, line, _IOLBF, sizeof line);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static inline void start(void)
{
    MPI_Init(NULL, NULL);
    know_rank();
}

static inline void sent_many(int world_peer, long messages, long bytes)
{
    printf("sent %d %d %ld %ld\n", rank, world_peer, messages, bytes);
}

static inline void sent(int world_peer, long bytes)
{
    sent_many(world_peer, 1, bytes);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }

/* Runs the scenario that the first argument names. The list ends with an empty one. */
static inline int run_scenario(char **argv, const struct scenario *scenario)
{
    while (scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    CHECK(scenario->name);
    scenario->run();
    return 0;
}

#endif
