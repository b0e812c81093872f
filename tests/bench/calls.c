/*
 * calls PATTERN CALLS ROUNDS: prints the nanoseconds that one MPI call of a pattern takes, in the
 * best of several rounds. The pattern `floor` is two reads of the time-stamp counter.
 */
#include <alloca.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "bench.h"

enum { OUTSTANDING = 100000, COMMUNICATORS = 10000 };

static int rank, out, in;
static volatile uint64_t sink;

static void floor_of_two_reads(long calls)
{
    for (long i = 0; i < calls; i++) {
        sink = read_counter();
        sink = read_counter();
    }
}

static void barrier(long calls)
{
    for (long i = 0; i < calls; i++)
        MPI_Barrier(MPI_COMM_WORLD);
}

/* Each level is a function of its own, as in a library. */
#define LEVEL(name, callee)                                                                        \
    static __attribute__((noinline)) void name(void)                                               \
    {                                                                                              \
        callee;                                                                                    \
        __asm__ volatile("");                                                                      \
    }
#define FOUR_LEVELS(name, callee)                                                                  \
    LEVEL(name##_4, callee)                                                                        \
    LEVEL(name##_3, name##_4())                                                                    \
    LEVEL(name##_2, name##_3())                                                                    \
    LEVEL(name, name##_2())

FOUR_LEVELS(four_deep, MPI_Barrier(MPI_COMM_WORLD))
FOUR_LEVELS(eight_deep, four_deep())
FOUR_LEVELS(twelve_deep, eight_deep())
LEVEL(thirteen_deep, twelve_deep())
LEVEL(fourteen_deep, thirteen_deep())

/* With this and main(), 16 frames. The paths part only here, so all of each must be compared. */
static void deep(long calls)
{
    for (long i = 0; i < calls; i += 4) {
        fourteen_deep();
        fourteen_deep();
        fourteen_deep();
        fourteen_deep();
    }
}

/* No stack pointer comes twice before the tracer has forgotten it, so every call is unwound. */
static __attribute__((noinline)) void below(size_t room)
{
    __asm__ volatile("" : : "r"(alloca(room)) : "memory");
    thirteen_deep();
    __asm__ volatile("");
}

static void unwound(long calls)
{
    for (long i = 0; i < calls; i++)
        below(16 * (1 + i % 20000));
}

static void killed(long calls)
{
    barrier(calls);
    raise(SIGKILL);
}

static void nonblocking(long calls)
{
    MPI_Request requests[2];
    for (long i = 0; i < calls; i += 3) {
        MPI_Irecv(&in, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(&out, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

/* The same beside many requests that stay outstanding, on a communicator of their own. */
static void outstanding(long calls)
{
    static MPI_Request waiting[OUTSTANDING];
    static MPI_Comm aside = MPI_COMM_NULL;
    if (aside == MPI_COMM_NULL) {
        MPI_Comm_dup(MPI_COMM_WORLD, &aside);
        for (int i = 0; i < OUTSTANDING; i++)
            MPI_Irecv(&in, 1, MPI_INT, rank, 0, aside, &waiting[i]);
    }
    nonblocking(calls);
}

/* Posts that many receives and sends, and then waits for them all. */
static void batches(long calls, int size)
{
    static MPI_Request requests[OUTSTANDING];
    for (long done = 0; done < calls; done += size) {
        for (int i = 0; i < size / 2; i++)
            MPI_Irecv(&in, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[i]);
        for (int i = size / 2; i < size; i++)
            MPI_Isend(&out, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitall(size, requests, MPI_STATUSES_IGNORE);
    }
}

static void small_batches(long calls)
{
    batches(calls, 10);
}

static void large_batches(long calls)
{
    batches(calls, OUTSTANDING);
}

static void barriers_in_turn(long calls, int comm_count, int used)
{
    static MPI_Comm comms[COMMUNICATORS];
    static int made;
    for (; made < comm_count; made++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[made]);
    for (long i = 0; i < calls; i += used)
        for (int c = 0; c < used; c++)
            MPI_Barrier(comms[c]);
}

static void few_comms(long calls)
{
    barriers_in_turn(calls, 4, 4);
}

static void few_of_many_comms(long calls)
{
    barriers_in_turn(calls, COMMUNICATORS, 4);
}

static void many_comms(long calls)
{
    barriers_in_turn(calls, COMMUNICATORS, COMMUNICATORS);
}

/* As many different records as many_comms() makes, on one communicator. */
static void many_sizes(long calls)
{
    static char bytes[COMMUNICATORS];
    for (long i = 0; i < calls; i += COMMUNICATORS)
        for (int size = 0; size < COMMUNICATORS; size++)
            MPI_Bcast(bytes, size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void pingpong(long calls)
{
    for (long i = 0; i < calls; i++) {
        if (i % 2 == rank)
            MPI_Send(&out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void allreduce(long calls)
{
    for (long i = 0; i < calls; i++)
        MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

/* Two ranks exchange halos, and reduce a value after every third exchange. */
static void halo(long calls)
{
    MPI_Request requests[2];
    for (long i = 0; i < calls; i += 10) {
        for (int tag = 0; tag < 3; tag++) {
            MPI_Irecv(&in, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &requests[0]);
            MPI_Isend(&out, 1, MPI_INT, 1 - rank, tag, MPI_COMM_WORLD, &requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        }
        allreduce(1);
    }
}

static void polling(long calls)
{
    MPI_Request request;
    int done;
    MPI_Irecv(&in, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
    for (long i = 0; i < calls; i++)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Send(&out, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long calls);
    } patterns[] = {{"floor", floor_of_two_reads},
                    {"barrier", barrier},
                    {"deep", deep},
                    {"unwound", unwound},
                    {"killed", killed},
                    {"nonblocking", nonblocking},
                    {"outstanding", outstanding},
                    {"small_batches", small_batches},
                    {"large_batches", large_batches},
                    {"few_comms", few_comms},
                    {"few_of_many_comms", few_of_many_comms},
                    {"many_comms", many_comms},
                    {"many_sizes", many_sizes},
                    {"pingpong", pingpong},
                    {"allreduce", allreduce},
                    {"halo", halo},
                    {"polling", polling},
                    {0}},
      *pattern = patterns;
    while (argc == 4 && pattern->name && strcmp(pattern->name, argv[1]) != 0)
        pattern++;
    if (argc != 4 || !pattern->name)
        return 2;
    long calls = strtol(argv[2], NULL, 10);
    double best = 1e9;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long rounds = strtol(argv[3], NULL, 10); rounds > 0; rounds--) {
        double began = seconds();
        pattern->run(calls);
        double took = seconds() - began;
        best = took < best ? took : best;
    }
    double end = seconds();
    MPI_Finalize();
    end = seconds() - end;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0)
        printf("ns %.2f peak %ld end %.2f\n", 1e9 * best / calls, usage.ru_maxrss, 1e3 * end);
    return 0;
}
