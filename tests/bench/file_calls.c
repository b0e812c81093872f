/*
 * file_calls PATTERN COUNT ROUNDS: prints the nanoseconds of one operation, in the best round.
 *
 * A system call varies between runs by more than the tracer adds. So those patterns take turns with
 * the function's address from before MPI started, and print the median difference too.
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
#include <sys/uio.h>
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
static __typeof__(pread) *untraced_pread;
static __typeof__(writev) *untraced_writev;
static __typeof__(lseek) *untraced_lseek;
static __typeof__(open) *untraced_open;
static __typeof__(close) *untraced_close;
static __typeof__(fopen) *untraced_fopen;
static __typeof__(fclose) *untraced_fclose;

#define FIND_UNTRACED(name) untraced_##name = (__typeof__(name) *)dlsym(RTLD_DEFAULT, #name)
#define CALL(name, ...) (is_traced ? name(__VA_ARGS__) : untraced_##name(__VA_ARGS__))
#define SYSTEM_PATTERN(name, operation)                                                            \
    static double time_##name(int is_traced, long count)                                           \
    {                                                                                              \
        int file = fileno(stream);                                                                 \
        lseek(file, 0, SEEK_SET);                                                                  \
        double began = seconds();                                                                  \
        for (long i = 0; i < count; i++)                                                           \
            if ((operation) < 0)                                                                   \
                abort();                                                                           \
        return 1e9 * (seconds() - began) / count;                                                  \
    }

static const struct iovec halves[] = {{data, sizeof data / 2}, {data, sizeof data / 2}};

SYSTEM_PATTERN(pwrite, CALL(pwrite, file, data, sizeof data, 0))
SYSTEM_PATTERN(pread, CALL(pread, file, data, sizeof data, 0))
SYSTEM_PATTERN(writev, CALL(writev, file, halves, 2))
SYSTEM_PATTERN(lseek, CALL(lseek, file, i, SEEK_SET))
SYSTEM_PATTERN(open, CALL(close, CALL(open, "file", O_RDONLY)))
SYSTEM_PATTERN(fopen, CALL(fclose, CALL(fopen, "file", "r")))

/* Each is another spelling of the same path, which the tracer takes for a new name. */
static const char *next_name(void)
{
    static unsigned turn;
    static char name[] = "././././././././././././././././file";
    turn++;
    for (int bit = 1; bit < 16; bit++)
        name[2 * bit] = turn >> (bit - 1) & 1 ? '.' : '/';
    return name;
}

SYSTEM_PATTERN(first_open, CALL(close, CALL(open, next_name(), O_RDONLY)))

static void compare(double (*time)(int is_traced, long count), long count, int rounds)
{
    double untraced[rounds], added[rounds];
    if (write(fileno(stream), data, sizeof data) < 0)
        abort();
    for (int round = 0; round < rounds; round++) {
        untraced[round] = time(0, count);
        added[round] = time(1, count) - untraced[round];
    }
    printf("ns %.1f added %.1f\n", median(untraced, rounds), median(added, rounds));
}

static void time_best(void (*run)(long count), long count, int rounds)
{
    double best = 1e9;
    for (int round = 0; round < rounds; round++) {
        rewind(stream);
        double began = seconds();
        run(count);
        double took = seconds() - began;
        best = took < best ? took : best;
    }
    printf("ns %.1f\n", 1e9 * best / count);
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

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
        double (*time)(int is_traced, long count);
    } patterns[] = {{"fwrite", .run = buffered_writes},
                    {"fprintf", .run = prints},
                    {"between", .run = writes_between_calls},
                    {"pwrite", .time = time_pwrite},
                    {"pread", .time = time_pread},
                    {"writev", .time = time_writev},
                    {"lseek", .time = time_lseek},
                    {"open", .time = time_open},
                    {"fopen", .time = time_fopen},
                    {"first_open", .time = time_first_open}};
    FIND_UNTRACED(pwrite);
    FIND_UNTRACED(pread);
    FIND_UNTRACED(writev);
    FIND_UNTRACED(lseek);
    FIND_UNTRACED(open);
    FIND_UNTRACED(close);
    FIND_UNTRACED(fopen);
    FIND_UNTRACED(fclose);
    MPI_Init(&argc, &argv);
    stream = fopen("file", "w+");
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(argv[1], patterns[i].name) != 0)
            continue;
        if (patterns[i].run)
            time_best(patterns[i].run, atol(argv[2]), atoi(argv[3]));
        else
            compare(patterns[i].time, atol(argv[2]), atoi(argv[3]));
    }
    MPI_Finalize();
    return 0;
}
