/* Sets up state in libc and the processor, calls MPI, and prints that state. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fenv.h>
#include <getopt.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#include "../../../pmpi/include/mpitrace.h"
#include "program.h"

/* New functions, sites and regions, and enough calls to fill several of the tracer's blocks. */
static void work(void)
{
    MPI_Comm comm;
    mpitrace_region_begin("work");
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int i = 0; i < 50000; i++)
        MPI_Comm_test_inter(comm, &size);
    MPI_Comm_free(&comm);
    mpitrace_region_end("work");
}

static void print_floating_point(const char *when)
{
    printf("%s: flags %x, traps %x, rounding %x\n", when, fetestexcept(FE_ALL_EXCEPT),
           fegetexcept(), fegetround());
}

static void floating_point(void)
{
    int flag;
    fesetround(FE_UPWARD);
    feraiseexcept(FE_OVERFLOW);
    feclearexcept(FE_INEXACT);
    MPI_Initialized(&flag);
    print_floating_point("loaded");
    start();
    print_floating_point("initialised");
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
    work();
    print_floating_point("worked");
    /* The MPI's own arithmetic may be inexact. */
    fedisableexcept(FE_INEXACT);
    MPI_Finalize();
    print_floating_point("finalised");
}

static void time_zone(void)
{
    struct tm local;
    start();
    work();
    MPI_Finalize();
    setenv("TZ", "EAST-7", 1);
    printf("hour %d\n", localtime_r(&(time_t){0}, &local)->tm_hour);
}

static void libc_state(void)
{
    char words[] = "one two", *arguments[] = {"program", "-ab", NULL};
    sigset_t mask;
    start();
    sigemptyset(&mask);
    sigaddset(&mask, SIGPIPE);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    raise(SIGPIPE);
    setlocale(LC_ALL, "C.UTF-8");
    umask(027);
    srand(1);
    srand48(1);
    printf("%s %c\n", strtok(words, " "), getopt(2, arguments, "ab"));
    work();
    printf("%s %c\n", strtok(NULL, " "), getopt(2, arguments, "ab"));
    strcpy(words, "one two");
    strtok(words, " ");
    MPI_Finalize();
    const char *second = strtok(NULL, " ");
    printf("%s %d %ld %o %s %d\n", second ? second : "", rand(), lrand48(), umask(0),
           setlocale(LC_ALL, NULL), uselocale(NULL) == LC_GLOBAL_LOCALE);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("blocked %d %d", sigismember(&mask, SIGPIPE), sigismember(&mask, SIGXFSZ));
    sigpending(&mask);
    printf(", pending %d\n", sigismember(&mask, SIGPIPE));
}

static void linker_error(void)
{
    int flag;
    dlopen("/absent/first.so", RTLD_NOW);
    MPI_Initialized(&flag);
    const char *error = dlerror();
    puts(error ? error : "lost");
    start();
    dlopen("/absent/second.so", RTLD_NOW);
    error = dlerror();
    work();
    puts(error);
    printf("%d\n", dlerror() == NULL);
    MPI_Finalize();
}

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

/* glibc maps a block of this size apart from the heap, until a larger one has been freed. */
static void allocator(void)
{
    start();
    work();
    size_t before = mallinfo2().hblks;
    void *volatile block = malloc(3 << 20);
    printf("mapped %zu\n", (size_t)mallinfo2().hblks - before);
    free(block);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    return run_scenario(argv, (struct scenario[]){SCENARIO(floating_point),
                                                  SCENARIO(time_zone),
                                                  SCENARIO(libc_state),
                                                  SCENARIO(linker_error),
                                                  SCENARIO(allocator),
                                                  {0}});
}
