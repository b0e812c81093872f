/*
 * The processes that share a merge or an analysis. Each owns a contiguous range of the traced
 * ranks. One process alone is a team too, so the serial and the parallel drivers run the same code
 * and nothing else needs mpi.h. Call a team from one thread only.
 *
 * Every team_* operation is collective, and is carried through even after a local failure, so that
 * no member is left waiting. After a step that can fail on some members only, call team_agree().
 */
#ifndef MPITRACE_TEAM_TEAM_H
#define MPITRACE_TEAM_TEAM_H

#include <stdbool.h>

#include "trace/base/array.h"

enum team_operation { TEAM_SUM, TEAM_MIN, TEAM_MAX };

struct team_packet {
    uint32_t member; /* where it goes */
    const void *data;
    size_t size;
};

/* Takes bytes from another member. They are aligned for any type, and valid during the call. */
typedef trace_status team_receiver(void *context, uint32_t from, const void *data, size_t size);

/* Writes what this member has gathered so far. */
typedef trace_status team_packer(void *context, byte_array *packed);

/* Forgets what this member has gathered. */
typedef void team_clearer(void *context);

struct team {
    uint32_t member, size;
    /* The transport. A team of one needs none. */
    void *transport;
    trace_status (*exchange)(const struct team *team, const struct team_packet *packets,
                             size_t count, team_receiver *receive, void *context);
    void (*reduce)(const struct team *team, uint64_t *values, size_t count, enum team_operation);
    void (*broadcast)(const struct team *team, uint32_t root, void *data, size_t size);
    bool may_span_hosts; /* and so cannot share a local folder */
    /*
     * If set, it gives the cause once the transport has failed on any member, or else NULL. From
     * then on operations return at once and change nothing, and team_agree() fails.
     */
    const char *(*failure)(const struct team *team);
};

extern const struct team team_alone;

/* The first of `ranks` ranks that `member` owns; its range ends where the next member's starts. */
static inline uint32_t team_first_rank(const struct team *team, uint32_t ranks, uint32_t member)
{
    return ((uint64_t)member * ranks + team->size - 1) / team->size;
}

static inline uint32_t team_owner(const struct team *team, uint32_t ranks, uint32_t rank)
{
    return (uint64_t)rank * team->size / ranks;
}

/* Gives every member the status and message of the lowest member that failed, if any did. */
trace_status team_agree(const struct team *team, trace_status status);

/* Replaces the values on every member by their sum, minimum or maximum over the team. */
void team_reduce(const struct team *team, uint64_t *values, size_t count, enum team_operation op);

/* Replaces every member's bytes by the root's. The status is agreed. */
trace_status team_broadcast(const struct team *team, uint32_t root, byte_array *bytes);

/*
 * Delivers packets, also to oneself, at a cost that depends on their number and not on the team's
 * size. One sender's packets arrive in order, those of different senders in any. A member whose
 * `status` is a failure sends nothing. The status is agreed.
 */
trace_status team_exchange(const struct team *team, trace_status status,
                           const struct team_packet *packets, size_t count, team_receiver *receive,
                           void *context);

/*
 * Folds every member's state into member 0's along a binomial tree, in the order of the members:
 * `absorb` gets what `pack` wrote on a higher one. The status is agreed.
 */
trace_status team_gather(const struct team *team, team_packer *pack, team_receiver *absorb,
                         void *context);

/*
 * team_gather(), after which every member calls `clear`, unless that is NULL, and absorbs what
 * member 0 has packed. So all end with the same state, in the same order. The status is agreed.
 */
trace_status team_share(const struct team *team, team_packer *pack, team_receiver *absorb,
                        team_clearer *clear, void *context);

/* Appends the other members' bytes to member 0's, in the order of the members. */
trace_status team_gather_bytes(const struct team *team, byte_array *bytes);

#endif
