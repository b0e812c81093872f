#include "pmpi/job/presence.h"

#include <sched.h>
#include <semaphore.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/settings.h"
#include "trace/team/team_mpi.h"

#define REMEDY                                                                                     \
    "Preload it on every rank (srun --export=ALL,LD_PRELOAD=..., mpirun -x LD_PRELOAD, mpiexec "   \
    "-genv, or mpitrace before each program), from a path that all nodes have. If the job is "     \
    "only slow to start, raise MPITRACE_INIT_TIMEOUT"

/* The least upper bound of tags is 32767; programs favour small and round ones. */
enum { TAG = 32749, ALL_PRESENT = -1, MOST_CHILDREN = 32 };

static uint64_t after_timeouts(double count)
{
    return clock_nanoseconds(CLOCK_MONOTONIC) + (uint64_t)(count * settings.init_timeout * 1e9);
}

static bool await(MPI_Request *request, uint64_t deadline)
{
    for (int done;; sched_yield()) {
        /* The time is read first, so that a process that was descheduled still tests again. */
        bool is_late = clock_nanoseconds(CLOCK_MONOTONIC) > deadline;
        for (int attempt = 0; attempt < (is_late ? 1000 : 1); attempt++)
            if (PMPI_Test(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done)
                return true;
        if (is_late)
            return false;
    }
}

static bool receive(int from, int *value, uint64_t deadline)
{
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    PMPI_Irecv(value, sizeof *value, MPI_BYTE, from, TAG, MPI_COMM_WORLD, &request);
    if (await(&request, deadline))
        return true;
    PMPI_Cancel(&request);
    PMPI_Wait(&request, &status);
    PMPI_Test_cancelled(&status, &cancelled);
    return !cancelled;
}

/* `value` must outlive the message. */
static void send_with_timeout(int to, const int *value)
{
    MPI_Request request;
    team_start_send(value, sizeof *value, to, TAG, MPI_COMM_WORLD, false, &request);
    await(&request, after_timeouts(1));
    PMPI_Request_free(&request);
}

/*
 * Reports go up a binomial tree and the result comes down. A parent has a lower rank than its
 * children, so where only the first nodes have the library, no message goes to a rank without it.
 */
bool presence_check(void)
{
    static int missing_below = ALL_PRESENT, missing;
    int rank, size, children[MOST_CHILDREN], child_count = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    uint64_t deadline = after_timeouts(1);
    for (int64_t step = 1; !(rank & step) && rank + step < size; step *= 2) {
        int report = rank + step;
        if (receive(rank + step, &report, deadline))
            children[child_count++] = rank + step;
        if (missing_below == ALL_PRESENT)
            missing_below = report;
        deadline +=
            settings.init_timeout * 1e9 / 16; /* a deeper subtree has waited longer itself */
    }
    int parent = rank & (rank - 1);
    bool decides = rank == 0;
    missing = missing_below;
    if (!decides) {
        send_with_timeout(parent, &missing_below);
        decides = !receive(parent, &missing, after_timeouts(4));
        missing = decides ? parent : missing;
    }
    while (child_count)
        send_with_timeout(children[--child_count], &missing);
    if (decides && missing != ALL_PRESENT)
        guest_print("running untraced: rank %d does not have libmpitrace.so. " REMEDY, missing);
    return missing == ALL_PRESENT;
}

static sem_t wait_is_over;
static pthread_t timer_thread;
static bool has_timer_thread;

static void *warn_after_timeout(void *unused)
{
    uint64_t deadline = clock_nanoseconds(CLOCK_REALTIME) + (uint64_t)(settings.init_timeout * 1e9);
    if (sem_timedwait(&wait_is_over,
                      &(struct timespec){deadline / 1000000000, deadline % 1000000000}) != 0)
        guest_print("still waiting for ranks that have not opened a session, or do not have "
                    "libmpitrace.so. " REMEDY);
    return unused;
}

void presence_start_timer(void)
{
    has_timer_thread =
        sem_init(&wait_is_over, 0, 0) == 0 && guest_start_thread(&timer_thread, warn_after_timeout);
}

void presence_stop_timer(void)
{
    if (has_timer_thread && sem_post(&wait_is_over) == 0)
        pthread_join(timer_thread, NULL);
}
