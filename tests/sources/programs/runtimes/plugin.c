/* A library with a region that goes wrong if its calls are split between two runtimes. */
#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tally.h"

/* libgomp lacks it. */
__attribute__((weak)) void __kmpc_taskloop_5(void);

void work(void)
{
    long members = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
        tally_part(omp_get_thread_num());
        omp_set_lock(&lock);
        tally("lock"), members += 1 << omp_get_thread_num();
        omp_unset_lock(&lock);
    }
    expect("the members", members, 3);
}

/* A child has none of the runtime's threads. */
void work_alone(void)
{
#pragma omp parallel num_threads(1)
#pragma omp task
#pragma omp critical
    expect("the level", omp_get_level(), 1);
}

void print_weak_import(void)
{
    printf("the weak import is %s\n", __kmpc_taskloop_5 ? "there" : "null");
}

static int stop_at_first(struct dl_phdr_info *object, size_t size, void *data)
{
    return object || size || data;
}

/* The tracer's monitor has been here once the address of an import lies in the tracer. */
static int is_rebound(void)
{
    Dl_info owner;
    return dladdr((void *)omp_test_lock, &owner) && strstr(owner.dli_fname, "/mpitrace/");
}

static void work_once_rebound(void)
{
    /* The address must be read anew each time. */
    for (int (*volatile check)(void) = is_rebound; !check();)
        usleep(1000);
    dl_iterate_phdr(stop_at_first, NULL); /* waits until the monitor is done with the other slots */
    work();
}

extern void (*announced)(void);

__attribute__((constructor)) static void announce(void)
{
    announced = work_once_rebound;
    if (getenv("WORK_IN_CONSTRUCTOR"))
        work();
}
