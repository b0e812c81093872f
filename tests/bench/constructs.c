/*
 * constructs PATTERN THREADS COUNT ROUNDS: prints the nanoseconds that one OpenMP construct takes,
 * in the best of several rounds, and the seconds of all rounds.
 */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

static int threads;

static void barriers(long count)
{
#pragma omp parallel num_threads(threads)
    for (long i = 0; i < count; i++) {
#pragma omp barrier
    }
}

/* Each thread has its own. */
static void locks(long count)
{
#pragma omp parallel num_threads(threads)
    {
        omp_lock_t lock;
        omp_init_lock(&lock);
        for (long i = 0; i < count; i++) {
            omp_set_lock(&lock);
            omp_unset_lock(&lock);
        }
        omp_destroy_lock(&lock);
    }
}

static void tasks(long count)
{
#pragma omp parallel num_threads(threads)
    for (long i = 0; i < count; i++) {
#pragma omp task
        __asm__ volatile("");
    }
}

/* The shortest that are recorded however frequent they are. */
static void short_regions(long count)
{
    for (long i = 0; i < count; i++) {
#pragma omp parallel num_threads(threads)
        for (double began = seconds(); seconds() < began + 101e-6;)
            continue;
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } patterns[] = {{"barrier", barriers},
                    {"lock", locks},
                    {"task", tasks},
                    {"short", short_regions},
                    {0}},
      *pattern = patterns;
    while (argc == 5 && pattern->name && strcmp(pattern->name, argv[1]) != 0)
        pattern++;
    if (argc != 5 || !pattern->name)
        return 2;
    int provided;
    long count = strtol(argv[3], NULL, 10);
    threads = (int)strtol(argv[2], NULL, 10);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    double best = 1e9, start = seconds();
    for (long rounds = strtol(argv[4], NULL, 10); rounds > 0; rounds--) {
        double began = seconds();
        pattern->run(count);
        double took = seconds() - began;
        best = took < best ? took : best;
    }
    printf("ns %.2f seconds %.6f\n", 1e9 * best / count, seconds() - start);
    MPI_Finalize();
    return 0;
}
