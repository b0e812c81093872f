/* OpenMP constructs among everything else that a thread records. */
#include <dlfcn.h>
#include <mpitrace.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>

#include "work.h"

#define KEPT __attribute__((noinline))

static volatile int sink;

static void markers(void)
{
    mpitrace_region_begin("ended inside");
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0)
            mpitrace_region_end("ended inside");
        mpitrace_region_begin("begun inside");
#pragma omp barrier /* AFTER_MARKERS */
        sink = 1;
    }
    mpitrace_region_end("begun inside");
    mpitrace_region_begin("after");
    mpitrace_region_end("after");
    /* More than a thread may have open, if an end failed to find its begin. */
    for (int i = 0; i < 300; i++) {
#pragma omp parallel num_threads(2)
        {
            if (i)
                mpitrace_region_end("handed on");
            mpitrace_region_begin("handed on");
        }
    }
    mpitrace_region_end("handed on");
}

static void reduce_in_parallel(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
#pragma omp parallel num_threads(2) /* IN_CALLBACK */
    sink = 1;
}

static void callback(void)
{
    MPI_Op operation;
    int in = 0, out = 0;
    MPI_Op_create(reduce_in_parallel, 1, &operation);
    MPI_Reduce_local(&in, &out, 1, MPI_INT, operation);
}

static void call_in_task(void)
{
#pragma omp parallel num_threads(2)
#pragma omp master
#pragma omp task if (0)
#pragma omp critical
    MPI_Comm_test_inter(MPI_COMM_WORLD, (int *)&sink);
}

static jmp_buf recovery;

static void jump_out(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    longjmp(recovery, 1);
}

static KEPT void fail_and_recover(MPI_Comm comm)
{
    if (!setjmp(recovery))
        MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER);
}

static void left_call(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
#pragma omp parallel num_threads(2)
#pragma omp master
    fail_and_recover(MPI_COMM_SELF);
}

static void pauses(void)
{
    MPI_Pcontrol(0);
    for (int i = 0; i < 500; i++) {
#pragma omp parallel num_threads(2) /* PAUSED */
#pragma omp critical
        sink = 1;
    }
#pragma omp parallel num_threads(2) /* RESUMED */
    {
#pragma omp master
        MPI_Pcontrol(1);
#pragma omp barrier
#pragma omp master
        MPI_Pcontrol(0);
    }
    MPI_Pcontrol(1);
}

/* Each body ends in a jump to MPI, and both start from the same stack. */
static KEPT void tail_calls(void)
{
#pragma omp parallel num_threads(2) /* FIRST_JUMP */
    MPI_Query_thread((int *)&sink);
#pragma omp parallel num_threads(2) /* SECOND_JUMP */
    MPI_Query_thread((int *)&sink);
    sink = 1;
}

static KEPT void ask(void)
{
    MPI_Is_thread_main((int *)&sink); /* ASK */
    sink = 1;
}

static KEPT void calls_in_body(void)
{
#pragma omp parallel num_threads(2) /* CALLS */
    {
        ask(); /* CALL_OF_ASK */
        sink = 2;
    }
    sink = 3;
}

/* Each thread takes a CPU of its own, if there are enough, and says which. */
static void bind_threads(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
#pragma omp parallel num_threads(2)
    {
        int cpu = -1;
        for (int left = omp_get_thread_num() % CPU_COUNT(&allowed); left >= 0;)
            left -= CPU_ISSET(++cpu, &allowed) != 0;
        cpu_set_t own;
        CPU_ZERO(&own);
        CPU_SET(cpu, &own);
        CHECK(sched_setaffinity(0, sizeof own, &own) == 0);
        printf("cpu%d %d\n", omp_get_thread_num(), cpu);
    }
}

static void interleaved(void)
{
    markers();
    callback();
    call_in_task();
    pauses();
    tail_calls();
    calls_in_body();
    bind_threads();
#pragma omp parallel num_threads(2) /* FINALIZES */
    {
#pragma omp barrier
#pragma omp master
        MPI_Finalize();
    }
}

static void jumps(void)
{
    left_call();
    calls_in_body();
    MPI_Finalize();
}

static unsigned draw(unsigned *seed, unsigned choices)
{
    return rand_r(seed) % choices;
}

/* The seed decides what a thread does, so the program is the same whichever runs a task. */
static void act(unsigned seed, int depth)
{
    static const char *const names[] = {"a", "b", "c"};
    for (unsigned left = depth ? draw(&seed, 4) : 1000; left; left--) {
        unsigned inner = rand_r(&seed), choice = draw(&seed, depth > 3 ? 14 : 24);
        int found;
        if (choice == 0) {
            mpitrace_region_begin(names[draw(&seed, 3)]);
        } else if (choice < 3) {
            mpitrace_region_end(names[draw(&seed, 3)]);
        } else if (choice == 3) {
            MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
        } else if (choice == 4 && inner % 8 == 0 && depth < 2) {
#pragma omp critical(control)
            MPI_Pcontrol(inner % 3 != 0);
        } else if (choice < 11) {
#pragma omp critical
            sink = 1;
        } else if (choice < 14) {
#pragma omp taskwait
        } else if (choice < 19) {
#pragma omp task
            act(inner, depth + 1);
        } else {
#pragma omp parallel num_threads(1 + inner % 3)
            act(inner + omp_get_thread_num(), depth + 1);
        }
    }
}

static void chaos(void)
{
    omp_set_max_active_levels(2);
    act(1, 0);
    finish();
}

static KEPT double compute(void)
{
    return burn(0.15);
}

static void sampled(void)
{
#pragma omp parallel num_threads(2)
    printf("work%d %f\n", omp_get_thread_num(), compute());
    MPI_Finalize();
}

/* The first thread spins at the closing barrier for 0.2 s of its CPU time. */
static void spins(void)
{
    clockid_t first;
    CHECK(pthread_getcpuclockid(pthread_self(), &first) == 0);
    double began = cpu_seconds();
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        for (struct timespec used = {0}; used.tv_sec + 1e-9 * used.tv_nsec < began + 0.2;) {
            usleep(10000);
            clock_gettime(first, &used);
        }
    printf("spun %f\n", cpu_seconds() - began);
    MPI_Finalize();
}

/* For a library's constructor, which runs under the dynamic linker's lock. */
__attribute__((visibility("default"))) void run_region(void)
{
#pragma omp parallel num_threads(2) /* IN_CONSTRUCTOR */
    sink = 1;
}

static void loading(void)
{
    CHECK(dlopen(getenv("LIBRARY"), RTLD_NOW));
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    int provided;
    int level = strcmp(argv[1], "jumps") == 0 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, level, &provided);
    know_rank();
    return run_scenario(argv, (struct scenario[]){SCENARIO(interleaved),
                                                  SCENARIO(jumps),
                                                  SCENARIO(chaos),
                                                  SCENARIO(sampled),
                                                  SCENARIO(spins),
                                                  SCENARIO(loading),
                                                  {0}});
}
