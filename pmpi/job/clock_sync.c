#include "pmpi/job/clock_sync.h"

#include "pmpi/record/bounded.h"
#include "pmpi/record/definitions.h"

enum { ROUNDS = 16 };

/* What to add to the own clock to get rank 0's. */
struct offset {
    int64_t nanoseconds;
    uint64_t uncertainty;
    uint64_t domain;
};

static void serve_child(uint32_t child, const struct offset *own)
{
    team_mpi_send(child, own, sizeof *own);
    for (int rounds; team_mpi_receive(child, &rounds, sizeof rounds) && rounds > 0;) {
        uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC);
        team_mpi_send(child, &now, sizeof now);
    }
}

/* The parent's reading lies within the round trip, so the shortest one bounds the error best. */
static struct offset measure_against_parent(uint32_t parent, uint64_t domain)
{
    struct offset offset = {0};
    team_mpi_receive(parent, &offset, sizeof offset);
    uint64_t shortest = offset.domain == domain ? 0 : UINT64_MAX;
    int64_t difference = 0;
    for (int rounds = shortest ? ROUNDS : 0;; rounds--) {
        uint64_t sent = clock_nanoseconds(CLOCK_MONOTONIC), parents;
        if (!team_mpi_send(parent, &rounds, sizeof rounds) || rounds == 0 ||
            !team_mpi_receive(parent, &parents, sizeof parents))
            break;
        uint64_t trip = clock_nanoseconds(CLOCK_MONOTONIC) - sent;
        if (trip < shortest) {
            shortest = trip;
            difference = parents - (sent + trip / 2);
        }
    }
    return (struct offset){offset.nanoseconds + difference, offset.uncertainty + shortest / 2,
                           domain};
}

void clock_sync(const struct team *team, uint64_t domain)
{
    uint64_t extremes[] = {domain, ~domain, team->member ? 0 : clock_nanoseconds(CLOCK_MONOTONIC)};
    team_reduce(team, extremes, 3, TEAM_MAX);
    bool is_one_clock = extremes[0] == ~extremes[1];
    uint32_t rank = team->member;
    struct offset own = {.domain = domain};
    if (!is_one_clock && rank != 0)
        own = measure_against_parent(rank & (rank - 1), domain);
    define_clock();
    bool has_failed = team->failure && team->failure(team);
    bounded_set_origin(has_failed ? clock_nanoseconds(CLOCK_MONOTONIC)
                                  : extremes[2] - own.nanoseconds);
    if (has_failed)
        return;
    define(JOURNAL_SYNC,
           FIELDS(clock_nanoseconds(CLOCK_MONOTONIC), own.nanoseconds, own.uncertainty));
    if (is_one_clock)
        return;
    /* The largest subtree goes first, so that all of them finish together. */
    for (uint32_t step = rank ? (rank & -rank) / 2 : 1u << 30; step; step /= 2)
        if (rank + step < team->size)
            serve_child(rank + step, &own);
    team_agree(team, TRACE_OK); /* no message of ours is left for the team's next exchange */
}
