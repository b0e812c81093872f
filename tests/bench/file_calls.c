/*
 * file_calls PATTERN COUNT ROUNDS: prints the nanoseconds of one operation, in the best round.
 *
 * A system call varies between runs by more than the tracer adds. So the pattern `pwrite` takes
 * turns with the function's address from before MPI started, and prints the median difference too.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

static FILE *stream;
static char data[8];

static void buffered_writes(long count)
{
    for (long i = 0; i < count; i++)
        fwrite(data, 1, sizeof data, stream);
}

static void prints(long count)
{
    for (long i = 0; i < count; i++)
        fprintf(stream, "%ld\n", i % 1000);
}

static __typeof__(pwrite) *untraced_pwrite;

static double time_system_writes(int is_traced, long count)
{
    double began = seconds();
    for (long i = 0, file = fileno(stream); i < count; i++)
        if ((is_traced ? pwrite(file, data, sizeof data, 0)
                       : untraced_pwrite(file, data, sizeof data, 0)) < 0)
            abort();
    return 1e9 * (seconds() - began) / count;
}

static void compare_system_writes(long count, int rounds)
{
    double untraced[rounds], added[rounds];
    for (int round = 0; round < rounds; round++) {
        untraced[round] = time_system_writes(0, count);
        added[round] = time_system_writes(1, count) - untraced[round];
    }
    printf("ns %.1f added %.1f\n", median(untraced, rounds), median(added, rounds));
}

/* Too few in a row to be folded. */
static void writes_between_calls(long count)
{
    for (long i = 0; i < count; i++) {
        fwrite(data, 1, sizeof data, stream);
        if (i % 4 == 0)
            MPI_Barrier(MPI_COMM_SELF);
    }
}

static void opens(long count)
{
    for (long i = 0; i < count; i++)
        close(open("file", O_RDONLY));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } patterns[] = {{"fwrite", buffered_writes},
                    {"fprintf", prints},
                    {"between", writes_between_calls},
                    {"open", opens}};
    untraced_pwrite = (__typeof__(untraced_pwrite))dlsym(RTLD_DEFAULT, "pwrite");
    MPI_Init(&argc, &argv);
    stream = fopen("file", "w");
    long count = atol(argv[2]);
    double best = 1e9;
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        for (int round = 0; !strcmp(argv[1], patterns[i].name) && round < atoi(argv[3]); round++) {
            rewind(stream);
            double began = seconds();
            patterns[i].run(count);
            double took = seconds() - began;
            best = took < best ? took : best;
        }
    if (strcmp(argv[1], "pwrite") == 0)
        compare_system_writes(count, atoi(argv[3]));
    else
        printf("ns %.1f\n", 1e9 * best / count);
    MPI_Finalize();
    return 0;
}
