/*
 * off_cpu STEPS ACTION...: repeats the actions. One that starts with "0:" is for rank 0 alone.
 *
 *   work=US, sleep=US, thread=US     computes, sleeps, or joins a thread that computes
 *   child=US, touch=BYTES            waits for a process that computes, or faults in fresh pages
 *   write=BYTES, text=NUMBERS        writes to the page cache, or formats numbers into a file
 *   close                            closes the descriptors of files about this thread
 *   inside=US                        makes an MPI call that sleeps
 *   barrier, reduce, pause, resume   MPI_Barrier, MPI_Allreduce, MPI_Pcontrol
 *
 * With RIVALS set, each rank shares one CPU with so many children that spin. Each rank prints its
 * own account of the time outside MPI: rank, seconds off the CPU, seconds in sleeps, bytes written.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char block[1 << 20];
static double off_cpu, slept;
static long written, sleep_inside;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static double off_cpu_so_far(void)
{
    double wall = seconds(CLOCK_MONOTONIC);
    return wall - seconds(CLOCK_THREAD_CPUTIME_ID);
}

static void *work(void *microseconds)
{
    double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 1e-6 * *(long *)microseconds;
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 5000; i++)
            continue;
    return NULL;
}

static void sleepy_operation(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    usleep(sleep_inside);
}

static void start_rivals(int count)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (pid_t parent = getpid(); count-- > 0;) {
        if (fork() != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(20);
        while (getppid() == parent)
            continue;
        _exit(0);
    }
}

static void close_files_of_thread(void)
{
    for (int descriptor = 3; descriptor < 256; descriptor++) {
        char link[64], path[256] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/task/"))
            close(descriptor);
    }
}

static void act_outside_mpi(const char *action, long amount, FILE *file)
{
    pthread_t thread;
    double began = seconds(CLOCK_MONOTONIC), off_before = off_cpu_so_far();
    if (strncmp(action, "work", 4) == 0) {
        work(&amount);
    } else if (strncmp(action, "sleep", 5) == 0) {
        usleep(amount);
        slept += seconds(CLOCK_MONOTONIC) - began;
    } else if (strncmp(action, "thread", 6) == 0) {
        pthread_create(&thread, NULL, work, &amount);
        pthread_join(thread, NULL);
    } else if (strncmp(action, "child", 5) == 0) {
        pid_t child = fork();
        if (child == 0)
            _exit(work(&amount) != NULL);
        waitpid(child, NULL, 0);
    } else if (strncmp(action, "touch", 5) == 0) {
        munmap(mmap(NULL, amount, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
               amount);
    } else if (strcmp(action, "close") == 0) {
        close_files_of_thread();
    } else if (strncmp(action, "write", 5) == 0) {
        for (long size; (size = amount < (long)sizeof block ? amount : (long)sizeof block);
             amount -= size)
            written += pwrite(fileno(file), block, size, 0);
    } else {
        rewind(file);
        for (long i = 0; i < amount; i++)
            written += fprintf(file, "%24.16e\n", 1.0 / (i + 1));
        fflush(file);
    }
    off_cpu += off_cpu_so_far() - off_before;
}

int main(int argc, char **argv)
{
    int rank, value = 0, sum = 0;
    MPI_Op sleepy;
    FILE *file = tmpfile();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op_create(sleepy_operation, 1, &sleepy);
    const char *rivals = getenv("RIVALS");
    if (rivals)
        start_rivals(atoi(rivals));
    for (long step = atol(argv[1]); step > 0; step--) {
        for (char **each = argv + 2; *each; each++) {
            const char *action = *each + (strncmp(*each, "0:", 2) == 0 ? 2 : 0);
            long amount = strchr(action, '=') ? atol(strchr(action, '=') + 1) : 0;
            if (action != *each && rank != 0)
                continue;
            sleep_inside = amount;
            if (strcmp(action, "barrier") == 0)
                MPI_Barrier(MPI_COMM_WORLD);
            else if (strcmp(action, "reduce") == 0)
                MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            else if (strncmp(action, "inside", 6) == 0)
                MPI_Reduce_local(&value, &sum, 1, MPI_INT, sleepy);
            else if (strcmp(action, "pause") == 0 || strcmp(action, "resume") == 0)
                MPI_Pcontrol(*action == 'r');
            else
                act_outside_mpi(action, amount, file);
        }
    }
    MPI_Op_free(&sleepy);
    MPI_Finalize();
    printf("%d %f %f %ld\n", rank, off_cpu, slept, written);
    return 0;
}
