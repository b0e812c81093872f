#include "pmpi/job/clock_sync.h"

#include <sched.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"

enum { TAG = 3, ROUNDS = 16, SPINS_BEFORE_YIELDING = 64 };

/* What to add to the own clock to get rank 0's. */
struct offset {
    int64_t nanoseconds;
    uint64_t uncertainty;
    uint64_t domain;
};

static void await(MPI_Request *request)
{
    for (int done, spins = 0; PMPI_Test(request, &done, MPI_STATUS_IGNORE), !done;)
        if (++spins > SPINS_BEFORE_YIELDING)
            sched_yield();
}

static void send_to(MPI_Comm comm, int peer, const void *data, int size)
{
    MPI_Request request;
    team_start_send(data, size, peer, TAG, comm, false, &request);
    await(&request);
    PMPI_Request_free(&request);
}

static void receive_from(MPI_Comm comm, int peer, void *data, int size)
{
    MPI_Request request;
    PMPI_Irecv(data, size, MPI_BYTE, peer, TAG, comm, &request);
    await(&request);
}

static void serve_child(MPI_Comm comm, int child, const struct offset *own)
{
    int rounds;
    send_to(comm, child, own, sizeof *own);
    do {
        receive_from(comm, child, &rounds, sizeof rounds);
        uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
        if (rounds > 0)
            send_to(comm, child, &now, sizeof now);
    } while (rounds > 0);
}

/* The parent's reading lies within the round trip, so the shortest one bounds the error best. */
static struct offset measure_against_parent(MPI_Comm comm, int parent, uint64_t domain)
{
    struct offset offset;
    receive_from(comm, parent, &offset, sizeof offset);
    uint64_t shortest = offset.domain == domain ? 0 : UINT64_MAX;
    int64_t difference = 0;
    for (int rounds = shortest ? ROUNDS : 0;; rounds--) {
        uint64_t sent = clock_nanoseconds(CLOCK_MONOTONIC), parents;
        send_to(comm, parent, &rounds, sizeof rounds);
        if (rounds == 0)
            break;
        receive_from(comm, parent, &parents, sizeof parents);
        uint64_t trip = clock_nanoseconds(CLOCK_MONOTONIC) - sent;
        if (trip < shortest) {
            shortest = trip;
            difference = parents - (sent + trip / 2);
        }
    }
    return (struct offset){offset.nanoseconds + difference, offset.uncertainty + shortest / 2,
                           domain};
}

void clock_sync(const struct team *team, MPI_Comm comm, uint64_t domain)
{
    uint64_t extremes[] = {domain, ~domain};
    team_reduce(team, extremes, 2, TEAM_MAX);
    bool is_one_clock = extremes[0] == ~extremes[1];
    uint32_t rank = team->member;
    struct offset own = {.domain = domain};
    if (!is_one_clock && rank != 0)
        own = measure_against_parent(comm, rank & (rank - 1), domain);
    define_clock();
    define(JOURNAL_SYNC,
           FIELDS(clock_nanoseconds(CLOCK_MONOTONIC), own.nanoseconds, own.uncertainty));
    if (is_one_clock)
        return;
    /* The largest subtree goes first, so that all of them finish together. */
    for (uint32_t step = rank ? (rank & -rank) / 2 : 1u << 30; step; step /= 2)
        if (rank + step < team->size)
            serve_child(comm, rank + step, &own);
    team_agree(team, TRACE_OK); /* no message of ours is left for the team's next exchange */
}
