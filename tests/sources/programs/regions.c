/* Marks regions, in order and out of it. */
#include <mpitrace.h>
#include <pthread.h>

#include "work.h"

static void steps(void)
{
    mpitrace_region_begin("over before MPI");
    mpitrace_region_end("over before MPI");
    mpitrace_region_begin("all");
    mpitrace_region_begin("set-up");
    start();
    mpitrace_region_end("set-up");
    for (int step = 0; step < 5; step++) {
        mpitrace_step_begin("step");
        mpitrace_region_begin("solve");
        burn(0.01);
        MPI_Barrier(MPI_COMM_WORLD);
        mpitrace_region_end("solve");
        mpitrace_step_end("step");
    }
    puts("done");
    finish();
    mpitrace_region_end("all");
}

static void *leave_open(void *unused)
{
    mpitrace_region_begin("worker");
    return unused;
}

static void add(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    mpitrace_region_end("a");
    *(int *)out += *(int *)in;
    mpitrace_region_begin("in a callback");
}

/* Marks at random, between polls, callbacks, pauses and threads. */
static void chaos(void)
{
    static const char *const names[] = {"a", "b", "c", "", NULL};
    start();
    MPI_Op operation;
    MPI_Op_create(add, 1, &operation);
    unsigned seed = 1;
    for (int i = 0, flag, one = 1, sum = 0; i < 3000; i++) {
        const char *name = names[rand_r(&seed) % 5];
        int choice = rand_r(&seed) % 100;
        pthread_t thread;
        if (choice < 45)
            mpitrace_region_begin(name);
        else if (choice < 80)
            mpitrace_region_end(name);
        else if (choice < 90)
            MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
        else if (choice < 95)
            MPI_Reduce_local(&one, &sum, 1, MPI_INT, operation);
        else if (choice < 99)
            MPI_Pcontrol(choice > 95);
        else if (pthread_create(&thread, NULL, leave_open, NULL) == 0)
            pthread_join(thread, NULL);
    }
    MPI_Pcontrol(1);
    for (int i = 0; i < 1000; i++)
        mpitrace_region_begin("never ended");
    finish();
}

static void crossed(void)
{
    start();
    mpitrace_region_begin("outer");
    mpitrace_region_begin("inner");
    mpitrace_region_end("outer");
    mpitrace_region_end("inner");
    mpitrace_region_begin("next");
    mpitrace_region_end("unknown");
    MPI_Barrier(MPI_COMM_WORLD);
    mpitrace_region_end("next");
    finish();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    return run_scenario(
        argv, (struct scenario[]){SCENARIO(steps), SCENARIO(chaos), SCENARIO(crossed), {0}});
}
