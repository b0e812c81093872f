/*
 * OpenMP constructs that are tiny and frequent. The program counts and times them itself. A comment
 * in capitals names its line for the test.
 */
#include <alloca.h>
#include <mpitrace.h>
#include <omp.h>
#include <pthread.h>

#include "work.h"

enum { LOCKS = 4096 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Returns how long it took. */
static double spin(double seconds)
{
    double began = now(), ended;
    while ((ended = now()) < began + seconds)
        continue;
    return ended - began;
}

/* So the thread has many tiny constructs, however long a busy machine takes over a team. */
static void take_locks(void)
{
    omp_lock_t lock;
    omp_init_lock(&lock);
    for (int i = 0; i < 70; i++) {
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
    }
}

/* The work moves between the threads. Now and then an execution is long, or calls MPI. */
static void regions(void)
{
    double work[2] = {0}, longest = 0, inside = 0;
    int count = 0, long_ones = 0, with_mpi = 0, quick = 0;
    for (; count < 1100; count++) {
        int is_long = count % 500 == 499, calls_mpi = count % 700 == 699;
        take_locks();
        double own[2] = {0}, began = now();
#pragma omp parallel num_threads(2) /* TINY */
        {
            int index = omp_get_thread_num();
            own[index] = spin(index == count % 2 ? (is_long ? 3e-3 : 10e-6) : 0);
            if (calls_mpi && index == 1)
                MPI_Barrier(MPI_COMM_SELF);
        }
        double took = now() - began;
        inside += took;
        quick += took < 80e-6;
        work[0] += own[0];
        work[1] += own[1];
        longest += own[count % 2];
        long_ones += is_long;
        with_mpi += calls_mpi;
        if (count % 100 == 0)
            MPI_Barrier(MPI_COMM_WORLD);
        if (count == 1000)
            usleep(50000);
    }
    printf("quick %d\n", quick);
    printf("regions %d\nlong %d\nwith_mpi %d\ninside %.9f\nlongest %.9f\nwork0 %.9f\nwork1 %.9f\n",
           count, long_ones, with_mpi, inside, longest, work[0], work[1]);
}

/* The variables that its threads share lie elsewhere at each depth. */
static __attribute__((noinline)) void share_at(int depth, int threads, long value, double work[3])
{
    volatile long a = value, b = 2 * value, c = 3 * value, d = 4 * value, found[3] = {0};
    if (depth) {
        share_at(depth - 1, threads, value + 1, work);
        CHECK(a == value);
        return;
    }
#pragma omp parallel num_threads(threads) /* BUSY */
    {
        found[omp_get_thread_num()] = a + b + c + d;
        work[omp_get_thread_num()] += spin(5e-6);
    }
    CHECK(found[threads - 1] == 10 * value);
}

/* Two regions take turns. Now and then their team changes its size, or one execution is long. */
static void streaks(void)
{
    double work[3] = {0};
    for (int i = 0; i < 600; i++) {
        int threads = i % 50 == 20 || i % 50 > 40 ? 3 : 2;
        take_locks();
        share_at(i / 7 % 2, threads, i, work);
#pragma omp parallel num_threads(threads) /* IDLE */
        if (i % 130 == 99 && omp_get_thread_num() == 1)
            spin(2e-3);
    }
    printf("busy0 %.9f\nbusy1 %.9f\nbusy2 %.9f\n", work[0], work[1], work[2]);
}

static __attribute__((noinline)) void serial_regions(void)
{
    for (int i = 0; i < 20000; i++) {
#pragma omp parallel if (size == 0) /* SERIAL */
        spin(0);
    }
#pragma omp parallel num_threads(2)
    for (int i = 0; i < 10000; i++) {
#pragma omp parallel num_threads(2) /* INACTIVE */
        spin(0);
    }
}

static void nested_regions(void)
{
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    for (int i = 0; i < 50; i++) {
#pragma omp parallel num_threads(2) /* NESTED */
        spin(0);
    }
    omp_set_max_active_levels(1);
}

static void waits(void)
{
    static omp_lock_t locks[LOCKS];
    double held = 0, around = 0;
    for (int i = 0; i < LOCKS; i++)
        omp_init_lock(&locks[i]);
#pragma omp parallel num_threads(2) reduction(+ : around)
    {
        double began = now();
        for (int i = 0; i < 5000; i++) {
            omp_set_lock(&locks[i % LOCKS]); /* LOCK */
            omp_unset_lock(&locks[i % LOCKS]);
#pragma omp critical /* CRITICAL */
            held += spin(1e-6);
        }
        around = now() - began;
        for (int i = 0; i < 300; i++) {
#pragma omp barrier /* BARRIER */
        }
    }
    printf("most_lock_wait %.9f\n", around - held);
}

static long fibonacci(int n)
{
    long first = 0, second = 0;
    if (n < 2)
        return n;
#pragma omp task shared(first)
    first = fibonacci(n - 1);
#pragma omp task shared(second)
    second = fibonacci(n - 2);
#pragma omp taskwait
    return first + second;
}

/* Without a barrier of their own, the tasks run at the closing one. */
static void tasks(void)
{
    static double work[5000];
    double sum = 0;
#pragma omp parallel num_threads(2) /* AROUND_TASKS */
#pragma omp master
    for (int i = 0; i < 5000; i++) {
#pragma omp task /* TASK */
        work[i] = spin(2e-6);
    }
    for (int i = 0; i < 5000; i++)
        sum += work[i];
    printf("task_work %.9f\n", sum);
#pragma omp parallel num_threads(2)
#pragma omp master
    CHECK(fibonacci(16) == 987);
}

static void tasks_in_tiny_regions(void)
{
    double work = 0;
    for (int i = 0; i < 300; i++) {
        take_locks();
#pragma omp parallel num_threads(2) /* SPAWNS */
#pragma omp master
#pragma omp task shared(work)
        work += spin(20e-6);
    }
    printf("spawned_work %.9f\n", work);
}

static void polls(void)
{
    MPI_Request request;
    int done, value;
    MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    for (int i = 0; i < 50000; i++) {
#pragma omp critical /* POLL */
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void all(void)
{
    regions();
    streaks();
    serial_regions();
    nested_regions();
    waits();
    tasks();
    tasks_in_tiny_regions();
    polls();
}

/* Short regions with many different waits, each of which would need a total of its own. */
static void dense(void)
{
#define TWICE(code) code code
    static omp_lock_t lock;
    omp_init_lock(&lock);
    double began = now();
    int count = 0;
    for (; count < 2000; count++) {
#pragma omp parallel num_threads(1) /* DENSE */
        {
            TWICE(
                TWICE(TWICE(TWICE(TWICE(omp_set_lock(&lock); spin(4e-6); omp_unset_lock(&lock);)))))
        }
    }
    printf("regions %d\nseconds %.9f\n", count, now() - began);
}

static _Atomic int about_to_wait;

static void *kill_when_stuck(void *unused)
{
    while (about_to_wait < 2)
        usleep(1000);
    sleep(2); /* two heartbeats, for a live file that is copied */
    raise(SIGKILL);
    return unused;
}

/* A region that has been totalled for a while never ends. */
static void stuck(void)
{
    static omp_lock_t lock;
    pthread_t killer;
    omp_init_lock(&lock);
    pthread_create(&killer, NULL, kill_when_stuck, NULL);
    for (int count = 0;; count++) {
        int is_last = count == 700;
        take_locks();
        if (is_last) {
            printf("regions %d\n", count + 1);
            omp_set_lock(&lock);
        }
#pragma omp parallel num_threads(3) /* STUCK */
        {
            int index = omp_get_thread_num();
            about_to_wait += is_last && index;
            if (index == 1) {
                omp_set_lock(&lock);
                omp_unset_lock(&lock);
            }
#pragma omp barrier
            spin(index ? 0 : 20e-6);
        }
    }
}

enum { PLAIN, WAITS, SPAWNS, CALLS, IS_LONG, NESTS, RESIZED, FOLLOWS_CALL, IS_PAUSED, CHANGES };

/* Returns how many threads ran it. */
static __attribute__((noinline)) long run_repeated(int change, int threads)
{
    long own[2] = {0};
    omp_set_num_threads(threads);
#pragma omp parallel /* REPEATED */
    {
        int index = omp_get_thread_num();
        own[index] = 1;
        if (change == WAITS) {
#pragma omp barrier
        } else if (change == SPAWNS && index == 0) {
#pragma omp task
            spin(0);
        } else if (change == CALLS && index == 0) {
            MPI_Barrier(MPI_COMM_SELF);
        } else if (change == IS_LONG && index == 0) {
            spin(2e-3);
        } else if (change == NESTS && index == 0) {
            for (int i = 0; i < 5; i++) {
#pragma omp parallel num_threads(1)
                spin(0);
            }
        }
    }
    return own[0] + own[1];
}

/* They differ, and do more after the call, so that no compiler folds them. */
static __attribute__((noinline)) long first_caller(int change, int threads)
{
    volatile long ran = run_repeated(change, threads); /* FIRST_CALLER */
    return ran;
}

static __attribute__((noinline)) long other_caller(int change, int threads)
{
    volatile int ran = (int)run_repeated(change, threads); /* OTHER_CALLER */
    return ran;
}

/* One region follows itself from two callers, and now and then something else happens. */
static void repeats(void)
{
    unsigned seed = 1;
    long sum = 0, parts[2] = {0}, from[2] = {0}, changes[CHANGES] = {0};
    int threads = 1, caller = 0;
    double began = now();
    for (int count = 0; count < 12000; count++) {
        int change = rand_r(&seed) % 20 ? PLAIN : rand_r(&seed) % CHANGES;
        if (change == IS_LONG && changes[IS_LONG] == 10)
            change = PLAIN;
        changes[change]++;
        caller ^= rand_r(&seed) % 100 == 0;
        if (change == RESIZED) /* a team of two is slow on a busy machine */
            threads = rand_r(&seed) % 8 ? 1 : 2;
        if (change == FOLLOWS_CALL)
            MPI_Barrier(MPI_COMM_WORLD);
        if (change == IS_PAUSED)
            MPI_Pcontrol(0);
        long ran = (caller ? first_caller : other_caller)(change, threads);
        if (change == IS_PAUSED) {
            MPI_Pcontrol(1);
            continue;
        }
        sum += ran;
        from[caller]++;
        parts[threads - 1]++;
    }
    printf("sum %ld\nof_one %ld\nof_two %ld\nfirst %ld\nother %ld\n", sum, parts[0], parts[1],
           from[1], from[0]);
    printf("calls %ld\nlong %ld\nseconds %.9f\n", changes[CALLS], changes[IS_LONG], now() - began);
}

enum { DEPTHS = 20, LAPS = 100, STACK_PLACES = 1100 };

/* Two regions at each depth of the stack, which do not share their variables with the others. */
static __attribute__((noinline)) void take_turn(int depth, int threads, long value, double work[2])
{
    volatile long own = value, found[2] = {0};
    if (depth) {
        take_turn(depth - 1, threads, value + 1, work);
        CHECK(own == value);
        return;
    }
    omp_set_num_threads(threads);
#pragma omp parallel /* WORKS_IN_TURN */
    work[omp_get_thread_num()] += spin(3e-6);
    if (value % 3 == 0)
        MPI_Barrier(MPI_COMM_WORLD);
#pragma omp parallel /* READS_IN_TURN */
    {
        found[omp_get_thread_num()] = own;
        if (own % 16 == 0) {
#pragma omp barrier
        }
    }
    CHECK(found[0] == value && found[threads - 1] == value);
}

static __attribute__((noinline)) void fork_below(size_t bytes)
{
    volatile char *room = alloca(bytes);
#pragma omp parallel num_threads(1) /* MOVES */
    room[0] = 1;
}

/* Midway, an open region forks from more places on the stack than a thread remembers. */
static void turns(void)
{
    double work[2] = {0};
    long of_two = 0;
    for (int lap = 0; lap < LAPS; lap++) {
        for (int depth = 0; depth < DEPTHS; depth++) {
            int threads = depth / 4 == lap / 20 ? 2 : 1; /* a team is slow on a busy machine */
            of_two += threads == 2;
            take_turn(depth, threads, lap, work);
        }
#pragma omp parallel num_threads(2) /* AROUND_MOVES */
        for (int i = 1; lap == LAPS / 2 && omp_get_thread_num() == 0 && i <= STACK_PLACES; i++)
            fork_below(64 * i);
    }
    printf("depths %d\nlaps %d\nplaces %d\nof_two %ld\nwork0 %.9f\nwork1 %.9f\n", DEPTHS, LAPS,
           STACK_PLACES, of_two, work[0], work[1]);
}

/* The first of each three executions ends a marked region. lingering.c delays some of those. */
static void ends_marker(void)
{
    long count = 0;
    while (count < 900) {
        take_locks();
        mpitrace_region_begin("around");
        for (volatile int turn = 0; turn < 3; turn++, count++) { /* all have one call path */
#pragma omp parallel num_threads(1)                              /* ENDS_MARKER */
            if (turn == 0)
                mpitrace_region_end("around");
        }
    }
    printf("regions %ld\n", count);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    know_rank();
    run_scenario(argv, (struct scenario[]){SCENARIO(all),
                                           SCENARIO(dense),
                                           SCENARIO(stuck),
                                           SCENARIO(repeats),
                                           SCENARIO(turns),
                                           SCENARIO(ends_marker),
                                           {0}});
    MPI_Finalize();
    return 0;
}
