/*
 * What the groups of ranks mean for the findings. A role is one group, or several that run the same
 * code. Balance is judged within the role that holds the run up, and ranks with clients of their
 * own are left out: their computation matters only as far as the clients wait for it.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_ROLES_H
#define MPITRACE_DIAGNOSIS_FINDINGS_ROLES_H

#include "trace/diagnosis/findings/findings.h"

/* Times are seconds of judged computation. */
struct role {
    const struct group_row *first;
    uint32_t groups, ranks;
    double mean, most;
    uint32_t most_rank;
    double most_with_io;   /* file I/O too, where the findings on it have taken that */
    double most_of_groups; /* the largest of its groups' means */
};

static inline bool role_works(const struct role *role)
{
    return role->ranks && !role->first->clients;
}

struct roles {
    struct role *by_group;        /* only those of the first group of each role have ranks */
    const struct role *slowest;   /* NULL if all ranks have one role */
    const struct role *runner_up; /* of the others that work, that with the largest mean; or NULL */
    bool only_sleep;              /* set by find_blocked(), for the verdict */
};

/* No mending within the slowest role takes its computation below this. */
static inline double roles_floor(const struct roles *roles)
{
    return roles->runner_up ? roles->runner_up->mean : 0;
}

struct diagnosis;

/*
 * Sets the diagnosis' `roles` and its compared ranks, and takes what lies between the roles out of
 * its imbalance. Free `by_group` whatever the status.
 */
trace_status roles_measure(struct diagnosis *diagnosis);

/* Whether a rank is one of those among which the imbalance is judged. */
bool diagnosis_compares(const struct diagnosis *diagnosis, uint32_t rank);

/* Whether a rank is a manager or a server. */
bool diagnosis_serves(const struct diagnosis *diagnosis, uint32_t rank);

/* The rest is in role_words.c. */

/* "ocean (ranks 0-3)" */
struct words role_words(const struct diagnosis *diagnosis, const struct role *role);

/*
 * A manager is meant to wait. So a delay that shows there is placed, in `copy`, where the workers
 * wait. It is NULL if they do not.
 */
const struct delay_row *roles_place_delay(const struct diagnosis *diagnosis,
                                          const struct delay_row *delay, struct delay_row *copy);

/* Gives the remedy for an imbalance, if it is `explained` by tasks or by the members of a role. */
trace_status finding_explain_by_role(const struct diagnosis *diagnosis, struct finding *finding,
                                     bool *explained);

/* The verdict on a run without findings whose ranks have different roles. Otherwise empty. */
struct words roles_verdict(const struct diagnosis *diagnosis, double healthy_efficiency);

/* Adds to a verdict, which may be empty, who only serves and whether all only sleep. */
struct words roles_introduce(const struct diagnosis *diagnosis, struct words verdict);

/* Why calls to other worlds leave the run unjudged. Empty if they do not. */
struct words other_worlds_verdict(const struct diagnosis *diagnosis);

#endif
