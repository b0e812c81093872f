/* Plants hot functions, and prints the CPU time of each. Built with -O2 -fopenmp. */
#include <dlfcn.h>
#include <pthread.h>

#include "work.h"

#define PLANTED __attribute__((noinline))

PLANTED static double hot(void)
{
    return burn(0.3);
}

PLANTED static double warm(void)
{
    return burn(0.2);
}

/* Its frame is both realigned and of a size that only the run tells. */
PLANTED static double realigned(int bytes)
{
    _Alignas(64) volatile char aligned[64];
    volatile char sized[bytes];
    aligned[0] = sized[0] = 0;
    return hot() + aligned[0] + sized[0];
}

PLANTED static int compare(const void *left, const void *right)
{
    printf("compare %f\n", burn(0.2));
    return left < right;
}

PLANTED static void handle(int signal)
{
    (void)signal;
    printf("handle %f\n", burn(0.2));
}

PLANTED static void stacks(void)
{
    printf("hot %f\n", realigned(size * 5000));
    usleep(100000);
    printf("warm %f\n", warm());
    qsort((char[]){1, 2}, 2, 1, compare);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    raise(SIGUSR1);
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    CHECK(plugin);
    printf("in_plugin %f\n", ((double (*)(void))dlsym(plugin, "in_plugin"))());
    dlclose(plugin);
    MPI_Pcontrol(0);
    warm();
    MPI_Pcontrol(1);
}

PLANTED static void *late(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    printf("late %f\n", burn(0.2));
    MPI_Barrier(MPI_COMM_SELF);
    return unused;
}

PLANTED static void threads(void)
{
    double seconds = 0;
#pragma omp parallel num_threads(3) reduction(+ : seconds)
    seconds += warm();
    printf("warm %f\n", seconds);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, late, NULL) == 0);
    pthread_join(thread, NULL);
}

double in_plugin(void)
{
    return burn(0.2);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &argc);
    know_rank();
    run_scenario(argv, (struct scenario[]){SCENARIO(stacks), SCENARIO(threads), {0}});
    finish();
}
