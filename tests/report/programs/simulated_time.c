/*
 * A long run on two ranks whose times are simulated, and so the same each time and on any machine.
 * The program is the clock that the tracer reads with MPITRACE_CLOCK=monotonic.
 *
 * Arguments: a seed, the number of steps, and "kill" if both ranks are then to kill themselves. The
 * seed chooses the phases of the run, and what holds it up a few times. Rank 0 prints the run's
 * length, that on an ideal network, and each rank's computation, in nanoseconds.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <mpi.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SECOND = 1000000000, WORK = 10000000, PHASES = 7, OWN_MESSAGES = 12, STEPS_PER_SUM = 2000 };
enum kind { EVEN, IMBALANCE, MOVING, TRANSFER, KINDS };
enum rare_kind { NOTHING, STALL, CHECKPOINT, RARE_KINDS };

static _Atomic int64_t shown, offset; /* the second is from the real clock, where that runs */
static _Thread_local int64_t next;    /* what it shows once the tracer has read a call's start */

static int64_t real_time(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static int read_clock(clockid_t clock, struct timespec *now)
{
    int64_t time = shown;
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_THREAD_CPUTIME_ID)
        time = real_time(clock);
    else if (time == 0)
        time = real_time(CLOCK_MONOTONIC) + offset;
    else if (next)
        shown = next;
    *now = (struct timespec){time / SECOND, time % SECOND};
    return 0;
}

/* The tracer calls glibc's own function whatever the program defines, so its pointer is replaced.
 */
static int replace_clock(struct dl_phdr_info *module, size_t size, void *replaced)
{
    (void)size;
    for (int i = 0; strstr(module->dlpi_name, "/mpitrace/") && i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &module->dlpi_phdr[i];
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_W))
            continue;
        uintptr_t *words = (uintptr_t *)(module->dlpi_addr + part->p_vaddr), page = getpagesize();
        for (uintptr_t *word = words; word < words + part->p_filesz / sizeof *word; word++) {
            if (*word != (uintptr_t)dlsym(RTLD_DEFAULT, "clock_gettime") ||
                mprotect((void *)((uintptr_t)word / page * page), page, PROT_READ | PROT_WRITE) !=
                    0)
                continue;
            *word = (uintptr_t)read_clock;
            ++*(int *)replaced;
        }
    }
    return 0;
}

static uint64_t state;

static int64_t below(int64_t limit)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return (int64_t)((state ^ state >> 29) * 0xbf58476d1ce4e5b9 >> 24) % limit;
}

/* Each rank simulates both. */
static int rank;
static int64_t now[2], ideal[2], compute[2];

static void work(int who, int64_t ticks)
{
    ticks += below(ticks / 25);
    now[who] += ticks;
    ideal[who] += ticks;
    compute[who] += ticks;
}

static int64_t larger(const int64_t *pair)
{
    return pair[0] > pair[1] ? pair[0] : pair[1];
}

/* In the next call each waits for the other. A small send does so only in simulated time. */
static void meet(int64_t takes)
{
    shown = now[rank];
    next = now[0] = now[1] = larger(now) + takes + below(takes / 4);
    ideal[0] = ideal[1] = larger(ideal);
}

/* Messages that never repeat fill the journal quickly, and need no other rank on a busy machine. */
static void pack(void)
{
    static char data[2][4096];
    for (int i = 0; i < OWN_MESSAGES; i++) {
        int size = 600 + (int)below(3000), tag = (int)below(30000);
        work(0, WORK / 100);
        work(1, WORK / 100);
        shown = now[rank];
        next = now[rank] + WORK / 1000;
        now[0] += WORK / 1000;
        now[1] += WORK / 1000;
        MPI_Sendrecv(data[0], size, MPI_CHAR, 0, tag, data[1], size, MPI_CHAR, 0, tag,
                     MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
}

static void step(enum kind kind, long number)
{
    char data[32] = {0};
    pack();
    work(0, kind == IMBALANCE || (kind == MOVING && number % 2) ? 2 * WORK : WORK);
    work(1, kind == MOVING && number % 2 == 0 ? 2 * WORK : WORK);
    meet(kind == TRANSFER ? WORK : WORK / 20);
    int size = 8 << below(3); /* larger ones make Open MPI wait for the receiver */
    if (rank == 0)
        MPI_Send(data, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (number % STEPS_PER_SUM == 0) {
        meet(WORK / 20);
        MPI_Allreduce(MPI_IN_PLACE, data, 8, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    }
}

static MPI_Op slow_sum;

static void let_time_pass(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)in, (void)out, (void)count, (void)type;
    shown = now[rank];
}

static void hold_up(enum rare_kind kind, int64_t ticks)
{
    static char data[2][1 << 20];
    if (kind == STALL) {
        work((int)below(2), ticks);
    } else if (kind == CHECKPOINT) {
        meet(ticks);
        /* The tracer may read its clock before a call too, so this time passes inside. */
        next = 0;
        MPI_Allreduce(data[0], data[1], sizeof *data, MPI_BYTE, slow_sum, MPI_COMM_WORLD);
    }
}

/* The launcher kills whoever is left, so neither may die while the other is still in MPI. */
static void die_together(void)
{
    fflush(stdout);
    MPI_Barrier(MPI_COMM_WORLD);
    mkfifo("both_done", 0600);
    if (open("both_done", rank ? O_RDONLY : O_WRONLY) < 0)
        abort();
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    long steps = atol(argv[2]);
    state = atol(argv[1]);
    enum kind usual = below(KINDS), phases[PHASES];
    for (int i = 0, mixes = (int)below(2); i < PHASES; i++)
        phases[i] = mixes ? below(KINDS) : usual;
    enum rare_kind rare = below(RARE_KINDS);
    int64_t times = 2 + below(10), rare_ticks = steps * (20 + below(60)) / 100 / times * WORK;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op_create(let_time_pass, 1, &slow_sum);
    int64_t start = real_time(CLOCK_MONOTONIC);
    shown = start;
    int replaced = 0;
    dl_iterate_phdr(replace_clock, &replaced);
    if (!replaced)
        abort();
    MPI_Allreduce(MPI_IN_PLACE, &start, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    now[0] = now[1] = start;
    for (long i = 0; i < steps; i++) {
        if (below(steps) < times)
            hold_up(rare, rare_ticks);
        step(phases[i * PHASES / steps], i);
    }
    if (rank == 0)
        printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", now[0] - start, ideal[0],
               compute[0], compute[1]);
    if (argc > 3)
        die_together();
    offset = now[0] + WORK - real_time(CLOCK_MONOTONIC);
    shown = 0;
    MPI_Finalize();
    return 0;
}
