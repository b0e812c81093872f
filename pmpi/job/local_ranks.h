/*
 * What /proc shows of the job's other ranks on this host: they descend from the launcher's daemon
 * that started this one, and have their rank in their environment.
 */
#ifndef MPITRACE_JOB_LOCAL_RANKS_H
#define MPITRACE_JOB_LOCAL_RANKS_H

enum rank_state {
    RANK_UNKNOWN, /* on another host, hidden, or still starting */
    RANK_HAS_TRACER,
    RANK_LACKS_TRACER,
};

enum rank_state local_ranks_inspect(int own_rank, int rank);

/* Any rank on this host that lacks the tracer, or -1. */
int local_ranks_find_untraced(int own_rank);

#endif
