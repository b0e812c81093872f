/*
 * Plants faults of threads, one case for each argument, and then mends each. After every run of a
 * case, rank 0 prints the part of all threads' time that they worked, by their own clocks. A call
 * of MPI_Barrier lies between two runs. A comment names the line that a finding should give.
 *
 * Most work is sleep, so that the cases behave alike on a busy machine.
 */
#include <mpi.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { STEPS = 2 };

static const double LONG = 0.15, SHORT = 0.01;

static int rank;
static double worked[64];
static omp_lock_t lock;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void work(double seconds)
{
    double start = now();
    nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL);
    worked[omp_get_ancestor_thread_num(omp_get_level() > 0) * 8 + omp_get_thread_num()] +=
        now() - start;
}

__attribute__((noinline)) static void spin(double seconds)
{
    double start = now(), end;
    while ((end = now()) < start + seconds)
        continue;
    worked[omp_get_thread_num() * 9] += end - start;
}

static void even(void)
{
#pragma omp parallel /* even */
    work(LONG);
}

static void uneven(void)
{
#pragma omp parallel /* uneven */
    work(omp_get_thread_num() == 1 ? LONG : LONG / 16);
}

static void serial(void)
{
    work(LONG);
#pragma omp parallel /* serial */
    work(SHORT);
}

static void critical(bool mended)
{
#pragma omp parallel
    {
        if (mended)
            work(LONG);
#pragma omp critical /* critical */
        work(mended ? 0 : LONG / 2);
    }
}

static void locked(bool mended)
{
#pragma omp parallel
    {
        if (mended)
            work(LONG);
        omp_set_lock(&lock); /* lock */
        work(mended ? 0 : LONG / 2);
        omp_unset_lock(&lock);
    }
}

static void single(void)
{
#pragma omp parallel /* single */
    {
#pragma omp single
        work(LONG);
        work(SHORT);
    }
}

static void small_team(void)
{
#pragma omp parallel num_threads(2) /* team */
    work(LONG);
#pragma omp parallel
    work(SHORT);
}

static void tasks(bool mended)
{
#pragma omp parallel /* tasks */
#pragma omp single
    for (int i = 0; i < omp_get_num_threads(); i++) {
#pragma omp task
        work(mended || i == 0 ? LONG : SHORT);
    }
}

static void nested(bool mended)
{
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        work(0);
#pragma omp parallel num_threads(2) /* nested */
        work(mended || omp_get_thread_num() ? LONG : SHORT);
    }
}

static void tiny(void)
{
    for (double end = now() + LONG; now() < end;) {
#pragma omp parallel /* tiny */
        spin(0.5e-6);
    }
}

/* The same sum on each thread, which takes longer for threads that share a CPU. */
static void arithmetic(void)
{
#pragma omp parallel /* crowded */
    {
        double start = now();
        for (volatile int i = 0; i < 20000000; i++)
            continue;
        worked[omp_get_thread_num()] += now() - start;
    }
}

/* Each rank has the same work, but rank 1 leaves it all to one thread. */
static void late(bool mended)
{
#pragma omp parallel /* late */
    work(mended || rank == 0 ? LONG : omp_get_thread_num() ? 0 : LONG * omp_get_num_threads());
}

static void step(const char *name, bool mended)
{
    if (!strcmp(name, "critical"))
        critical(mended);
    else if (!strcmp(name, "lock"))
        locked(mended);
    else if (!strcmp(name, "tasks"))
        tasks(mended);
    else if (!strcmp(name, "nested"))
        nested(mended);
    else if (!strcmp(name, "late"))
        late(mended);
    else if (!strcmp(name, "crowded"))
        arithmetic();
    else if (mended)
        even();
    else if (!strcmp(name, "uneven"))
        uneven();
    else if (!strcmp(name, "serial"))
        serial();
    else if (!strcmp(name, "single"))
        single();
    else if (!strcmp(name, "team"))
        small_team();
    else if (!strcmp(name, "tiny"))
        tiny();
    else
        MPI_Abort(MPI_COMM_WORLD, 2);
}

int main(int argc, char **argv)
{
    int provided, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    omp_init_lock(&lock);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int run = 0; run < 2 * (argc - 1); run++) {
        double start = now(), all = 0;
        memset(worked, 0, sizeof worked);
        for (int i = 0; i < STEPS; i++) {
            step(argv[1 + run / 2], run % 2);
            double own = 0;
            for (size_t thread = 0; thread < sizeof worked / sizeof *worked; thread++)
                own += worked[thread];
            MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
        if (rank == 0)
            printf("%f\n", all / ((now() - start) * ranks * omp_get_max_threads()));
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
