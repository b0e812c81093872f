/* Every construct for which a compiler calls its runtime, each with a result that is checked. */
#include <errno.h>
#include <omp.h>
#include <stdint.h>
#include <unistd.h>

#include "tally.h"

#define PART tally_part(omp_get_thread_num())
enum { N = 12, SUM = N * (N - 1) / 2 };

/* Where a region has no code but its loop, each thread cannot count itself. */
static void tally_team(int size)
{
    for (int thread = 0; thread < size; thread++)
        tally_part(thread);
}

static void add(long *sum, long value)
{
    __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}

static void teams_of_several_sizes(void)
{
    for (int size = 1; size <= 6; size++) {
        long members = 0;
        errno = EDOM;
#pragma omp parallel num_threads(size) reduction(+ : members)
        {
            PART;
            members += 1 << omp_get_thread_num();
            expect("the team's size", omp_get_num_threads(), size);
        }
        expect("the members", members, (1 << size) - 1);
        if (size == 1)
            expect("errno", errno, EDOM);
    }
    for (volatile int is_parallel = 0; is_parallel < 2; is_parallel++)
#pragma omp parallel num_threads(2) if (is_parallel)
    {
        PART;
        expect("omp_in_parallel", omp_in_parallel(), is_parallel);
#pragma omp parallel num_threads(2)
        {
            PART;
            expect("the level", omp_get_level(), 2);
        }
    }
}

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define COMBINED_LOOP(...)                                                                         \
    sum = 0;                                                                                       \
    PRAGMA(omp parallel for num_threads(3) schedule(__VA_ARGS__))                                  \
    for (long i = 0; i < 3 * N; i += 3)                                                            \
        add(&sum, i / 3);                                                                          \
    tally_team(3);                                                                                 \
    expect(#__VA_ARGS__, sum, SUM)

static void combined_forms(void)
{
    static long sum;
    COMBINED_LOOP(static, 2);
    COMBINED_LOOP(dynamic, 2);
    COMBINED_LOOP(guided, 2);
    COMBINED_LOOP(runtime);
    COMBINED_LOOP(monotonic : dynamic, 2);
    COMBINED_LOOP(monotonic : guided, 2);
    COMBINED_LOOP(monotonic : runtime);
    COMBINED_LOOP(nonmonotonic : runtime);
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        add(&sum, 1);
#pragma omp section
        add(&sum, 2);
    }
    tally_team(2);
    expect("sections", sum, SUM + 3);
}

/* Clang passes each variable as an argument: these fill the registers, and go on in the stack. */
#define SHARING(sum, ...)                                                                          \
    PRAGMA(omp parallel num_threads(2))                                                            \
    {                                                                                              \
        PART;                                                                                      \
        long digits[] = {__VA_ARGS__}, found = 0;                                                  \
        for (unsigned at = 0; at < sizeof digits / sizeof *digits; at++)                           \
            found = 10 * found + digits[at];                                                       \
        expect("shared variables", found, sum);                                                    \
        expect("the stack's alignment", (uintptr_t)__builtin_frame_address(0) % 16, 0);            \
    }

static void shared_variables(void)
{
    volatile long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 0, k = 1;
    SHARING(123, a, b, c)
    SHARING(1234, a, b, c, d)
    SHARING(12345, a, b, c, d, e)
    SHARING(123456, a, b, c, d, e, f)
    SHARING(1234567, a, b, c, d, e, f, g)
    SHARING(12345678901, a, b, c, d, e, f, g, h, i, j, k)
}

static void worksharing(void)
{
    long sum = 0, order = 0;
#pragma omp parallel num_threads(5)
    {
        PART;
        long copied = 0;
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (long i = 0; i < N; i++)
            sum += i;
        expect("the loop", sum, SUM);
#pragma omp single copyprivate(copied)
        copied = 7;
        expect("copyprivate", copied, 7);
#pragma omp sections
        {
#pragma omp section
            add(&sum, 1);
#pragma omp section
            add(&sum, 2);
        }
        expect("the sections", sum, SUM + 3);
#pragma omp for ordered schedule(dynamic)
        for (long i = 0; i < N; i++)
#pragma omp ordered
        {
            tally("ordered");
            expect("the order", order++, i);
        }
        tally("barrier");
#pragma omp barrier
    }
}

/* Clang calls the runtime even where there is no earlier iteration. */
#ifdef __clang__
enum { WAITS_FOR_NOTHING = 1 };
#else
enum { WAITS_FOR_NOTHING = 0 };
#endif

/* GCC's wait has an argument for each loop, which here are more than fit in registers. */
static void dependent_iterations(void)
{
    long chain[N] = {0};
#pragma omp parallel for ordered(9) num_threads(2) schedule(static, 1)
    for (int i = 1; i < N; i++)
        for (int b = 0; b < 1; b++)
            for (int c = 0; c < 1; c++)
                for (int d = 0; d < 1; d++)
                    for (int e = 0; e < 1; e++)
                        for (int f = 0; f < 1; f++)
                            for (int g = 0; g < 1; g++)
                                for (int h = 0; h < 1; h++)
                                    for (int k = 0; k < 2; k++) {
#pragma omp ordered depend(sink : i - 1, b, c, d, e, f, g, h, k)
                                        if (i > 1 || WAITS_FOR_NOTHING)
                                            tally("ordered");
                                        usleep(100);
                                        chain[i] += k ? chain[i - 1] : 1;
#pragma omp ordered depend(source)
                                    }
    tally_team(2);
    expect("the chain", chain[N - 1], N - 1);
}

static void exclusion(void)
{
    long unnamed = 0, named = 0, locked = 0, nested = 0;
    omp_lock_t lock;
    omp_nest_lock_t nest;
    /* In a program that is not position-independent, this makes its stub the function's address. */
    void (*volatile unset)(omp_lock_t *) = omp_unset_lock;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
#pragma omp parallel num_threads(3)
    {
        PART;
#pragma omp critical
        tally("critical"), unnamed++;
#pragma omp critical(first)
#pragma omp critical(second) hint(omp_sync_hint_contended)
        tally("critical"), tally("critical"), named++;
        omp_set_lock(&lock);
        tally("lock"), locked++;
        unset(&lock);
        while (!omp_test_lock(&lock))
            usleep(10);
        tally("lock"), locked++;
        omp_unset_lock(&lock);
        omp_set_nest_lock(&nest);
        expect("the lock's depth", omp_test_nest_lock(&nest), 2);
        tally("lock"), tally("lock"), nested++;
        omp_unset_nest_lock(&nest);
        omp_unset_nest_lock(&nest);
    }
    expect("exclusion", unnamed + named + locked + nested, 15);
}

static long fibonacci(int n)
{
    long a = 0, b = 0;
    if (n < 2)
        return n;
#pragma omp task shared(a) if (n > 3)
    tally("task"), a = fibonacci(n - 1);
#pragma omp task shared(b) final(n < 5)
    tally("task"), b = fibonacci(n - 2);
    tally("taskwait");
#pragma omp taskwait
    return a + b;
}

static void dependent_tasks(void)
{
    long value = 1;
    struct {
        _Alignas(64) long words[20];
    } large = {{[19] = 5}};
#pragma omp task depend(out : value) shared(value) firstprivate(large) priority(1)
    tally("task"), usleep(1000), value += large.words[19];
#pragma omp task depend(inout : value) shared(value) if (0)
    tally("task"), value *= 2;
#pragma omp task depend(inout : value) shared(value)
    tally("task"), value += 1;
    tally("taskwait"), tally("taskwait");
#pragma omp taskwait depend(in : value)
    expect("dependences", value, 13);
}

static void task_loops(void)
{
    long sum = 0;
#pragma omp taskloop grainsize(1) shared(sum)
    for (long i = 0; i < N; i++)
        tally("task"), add(&sum, i);
    tally("taskwait");
#pragma omp taskgroup
#pragma omp taskloop num_tasks(N) nogroup shared(sum)
    for (unsigned long long i = 1ull << 63; i < (1ull << 63) + N; i++)
        tally("task"), add(&sum, i % 64);
    tally("taskwait");
    expect("task loops", sum, 2L * SUM);
}

static void tasks(void)
{
#pragma omp parallel num_threads(3)
    {
        PART;
#pragma omp single nowait
        {
            expect("fibonacci", fibonacci(8), 21);
            dependent_tasks();
            task_loops();
        }
    }
}

/* The test sets OMP_CANCELLATION. LLVM's runtime can hang if one region has both kinds. */
static void cancellation(void)
{
    long after = 0;
#pragma omp parallel num_threads(2)
    {
        PART;
#pragma omp for schedule(dynamic)
        for (int i = 0; i < N; i++) {
#pragma omp cancel for
            add(&after, 1);
        }
    }
#pragma omp parallel num_threads(2)
    {
        PART;
#pragma omp cancel parallel if (omp_get_thread_num() == 0)
#pragma omp barrier
        add(&after, 1);
    }
    expect("what ran after a cancellation", after, 0);
}

#ifndef __clang__
void GOMP_parallel_start(void (*body)(void *), void *data, unsigned threads);
void GOMP_parallel_loop_dynamic_start(void (*body)(void *), void *data, unsigned threads,
                                      long start, long end, long step, long chunk);
_Bool GOMP_loop_dynamic_next(long *start, long *end);
void GOMP_loop_end_nowait(void), GOMP_parallel_end(void);
void GOMP_atomic_start(void), GOMP_atomic_end(void);

static void old_body(void *sum)
{
    PART;
    GOMP_atomic_start();
    tally("atomic"), ++*(long *)sum;
    GOMP_atomic_end();
}

static void old_loop(void *sum)
{
    PART;
    for (long start, end; GOMP_loop_dynamic_next(&start, &end);)
        add(sum, end - start == 3);
    GOMP_loop_end_nowait();
}

/* As GCC 4.8 called its runtime. */
static void old_interface(void)
{
    long sum = 0;
    GOMP_parallel_start(old_body, &sum, 2);
    old_body(&sum);
    GOMP_parallel_end();
    GOMP_parallel_loop_dynamic_start(old_loop, &sum, 2, 0, N, 1, 3);
    old_loop(&sum);
    GOMP_parallel_end();
    expect("the old interface", sum, 2 + N / 3);
}
#endif

void in_c(void)
{
    omp_set_max_active_levels(2);
    teams_of_several_sizes();
    combined_forms();
    shared_variables();
    worksharing();
    dependent_iterations();
    exclusion();
    tasks();
#ifndef __clang__
    old_interface();
#endif
}

/* How many tasks and waits these make is up to the compiler and the runtime. */
void uncounted(void)
{
    long sum = 0, teams = 0;
#pragma omp parallel num_threads(2) reduction(task, + : sum)
#pragma omp task in_reduction(+ : sum)
    sum += 2;
    expect("the tasks' reduction", sum, 4);
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp task untied shared(sum)
    {
        add(&sum, 1);
#pragma omp taskyield
        add(&sum, 1);
    }
    expect("an untied task", sum, 6);
    cancellation();
#pragma omp teams num_teams(2) thread_limit(1)
#pragma omp parallel
    add(&teams, 1 << omp_get_team_num());
    expect("the teams", teams, 3);
}

/* libgomp writes the event into the task's data. */
void detached(void)
{
    long sum = 0;
#pragma omp parallel num_threads(2)
    {
        PART;
        omp_event_handle_t event = 0;
#pragma omp task detach(event) shared(sum)
        tally("task"), add(&sum, 1), omp_fulfill_event(event);
    }
    expect("detached tasks", sum, 2);
}

void start_mpi(void);

/* Each end comes without its beginning. */
void init_in_region(void)
{
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
#pragma omp master
#pragma omp parallel if (0)
#pragma omp task if (0)
#pragma omp critical(starting)
        {
            omp_set_lock(&lock);
            start_mpi();
            omp_unset_lock(&lock);
        }
#pragma omp barrier
    }
}
