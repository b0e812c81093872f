/* Uses known amounts of CPU time, memory and I/O, and prints what it measured. */
#include <fcntl.h>
#include <mpitrace.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "work.h"

enum { PAGES = 8192, MEGABYTE = 1 << 20 };

static void touch_pages(void)
{
    size_t page = getpagesize(), bytes = PAGES * page;
    char *memory = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += page)
        memory[at] = 1;
    munmap(memory, bytes);
    printf("pages %d\nbytes %zu\n", PAGES, bytes);
}

static void *compute(void *name)
{
    mpitrace_region_begin(name);
    double seconds = burn(0.05);
    mpitrace_region_end(name);
    printf("%s %f\n", (char *)name, seconds);
    return NULL;
}

static void counters(void)
{
    start();
    compute("main");
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, compute, i ? "second" : "first") == 0);
        pthread_join(thread, NULL);
    }
    mpitrace_region_begin("pages");
    touch_pages();
    mpitrace_region_end("pages");
    mpitrace_region_begin("naps");
    for (int i = 0; i < 20; i++)
        usleep(1000);
    mpitrace_region_end("naps");
    for (int i = 0, flag; i < 1000; i++)
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    printf("after_polls %f\n", burn(0.05));
    MPI_Barrier(MPI_COMM_WORLD);
    finish();
}

static void resources(void)
{
    static char block[MEGABYTE];
    start();
    double began = cpu_seconds();
    cpu_set_t one;
    CPU_ZERO(&one);
    int cpu = sched_getcpu();
    CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    int zero = open("/dev/zero", O_RDWR);
    for (int i = 0; i < 3; i++)
        CHECK(read(zero, block, MEGABYTE) == MEGABYTE);
    CHECK(write(zero, block, MEGABYTE) == MEGABYTE);
    touch_pages();
    for (int i = 0; i < 20000; i++) /* fills blocks of the journal */
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    burn(0.2);
    printf("cpu %d\nseconds %f\n", cpu, cpu_seconds() - began);
    finish();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    return run_scenario(argv, (struct scenario[]){SCENARIO(counters), SCENARIO(resources), {0}});
}
