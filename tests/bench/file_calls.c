/* file_calls PATTERN COUNT ROUNDS: prints the nanoseconds of one operation, in the best round. */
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

static void system_writes(long count)
{
    for (long i = 0, file = fileno(stream); i < count; i++)
        if (pwrite(file, data, sizeof data, 0) < 0)
            abort();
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
                    {"pwrite", system_writes},
                    {"between", writes_between_calls},
                    {"open", opens}};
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
    printf("ns %.1f\n", 1e9 * best / count);
    MPI_Finalize();
    return 0;
}
