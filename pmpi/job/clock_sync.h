/* Measures each rank's offset from rank 0's clock by round trips, down a binomial tree. */
#ifndef MPITRACE_JOB_CLOCK_SYNC_H
#define MPITRACE_JOB_CLOCK_SYNC_H

#include "trace/team/team_mpi.h"

/* Collective.   Ranks of one clock `domain` need no measuring between them. */
void clock_sync(const struct team *team, uint64_t domain);

#endif
