/* The groups of ranks that have different roles. See results.h, and docs/groups.md. */
#ifndef MPITRACE_ANALYSIS_GROUP_RESULTS_H
#define MPITRACE_ANALYSIS_GROUP_RESULTS_H

#include "trace/analysis/profile_results.h"
#include "trace/model/programs.h"

enum group_role {
    ROLE_ALL,     /* the only group */
    ROLE_PROGRAM, /* it runs code of its own */
    ROLE_MEMBER,  /* it runs the same code as another group */
    ROLE_WORKER,  /* it gets its tasks from a manager */
    ROLE_MANAGER,
    ROLE_SERVER, /* it takes the others' data */
};

/* What sets a group apart from the rest. */
enum group_basis { BASIS_NONE, BASIS_EXECUTABLE, BASIS_COMMUNICATOR, BASIS_MESSAGES };

struct longest_wait {
    struct instance instance;
    uint32_t site;
};

/* Judged waiting for a rank that serves, while there is more to do. */
struct service_wait {
    uint64_t ticks, uncertain;
    struct longest_wait worst;
};

struct group_row {
    uint32_t first, size; /* its range of `members` */
    uint32_t like;        /* the first group that runs the same code, perhaps itself */
    uint32_t program;
    const char *comm_name; /* of its own communicator; NULL if that has none */
    enum group_role role;
    enum group_basis basis;
    uint64_t compute, mpi, wait; /* summed over its ranks */
    struct rank_spread judged_compute;
    uint64_t longest_task; /* the longest judged computation between two messages from a manager */
    struct longest_wait longest_wait; /* of a client, for whomever */
    /* The rest is for ranks that each have clients of their own, and otherwise zero. */
    uint32_t clients;
    uint64_t requests;
    struct service_wait waited_for; /* summed over the clients */
    uint64_t outlasts; /* how much longer than any client it computes after its last message */
};

static inline bool group_serves(const struct group_row *group)
{
    return group->role == ROLE_MANAGER || group->role == ROLE_SERVER;
}

struct group_results {
    struct programs programs;     /* with ANALYSE_SUMMARY */
    ARRAY(struct group_row) rows; /* by their first ranks */
    uint32_t *members;            /* ranks, ascending within each group */
    uint32_t *of_rank;            /* NONE for a missing rank */
};

/* The time in calls whose partners are in another MPI_COMM_WORLD, and so not in the trace. */
struct other_worlds {
    uint64_t most_ticks; /* judged, of one rank */
    uint32_t site;       /* of that rank's longest such call */
    bool spawns;
};

#endif
