/* Built with -finstrument-functions. Prints how often each function ran after MPI_Init. */
#include <mpitrace.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/time.h>

#include "work.h"

static _Atomic long tiny_calls, fibonacci_calls;
static jmp_buf escape;

static void tiny(void)
{
    tiny_calls++;
}

static int fibonacci(int n)
{
    fibonacci_calls++;
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void *worker(void *unused)
{
    for (int i = 0; i < 15000; i++)
        tiny();
    return unused;
}

static void jump(void)
{
    longjmp(escape, 1);
}

static void catch_jump(void)
{
    if (!setjmp(escape))
        jump();
}

static void timer_start(void)
{
    mpitrace_region_begin("timed");
}

static void timer_stop(void)
{
    mpitrace_region_end("timed");
}

static void exchange(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void on_alarm(int signal)
{
    (void)signal;
    mpitrace_region_begin("in a handler");
}

static void initialise(void)
{
    MPI_Init(NULL, NULL);
}

int main(void)
{
    initialise();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, worker, NULL) == 0);
    worker(NULL);
    pthread_join(thread, NULL);
    CHECK(fibonacci(19) == 4181);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    for (int i = 0; i < 3; i++) {
        catch_jump();
        timer_start();
        exchange();
        timer_stop();
    }
    printf("tiny %ld\nfibonacci %ld\n", tiny_calls, fibonacci_calls);
    fflush(stdout);
    finish();
}
