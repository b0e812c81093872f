/*
 * What /proc shows of the job's other ranks on this host: they descend from the launcher's daemon
 * that started this one, and have their rank in their environment.
 */
#ifndef MPITRACE_JOB_LOCAL_RANKS_H
#define MPITRACE_JOB_LOCAL_RANKS_H

#include <stdbool.h>

enum rank_state {
    RANK_UNKNOWN,    /* on another host, or hidden */
    RANK_NOT_IN_MPI, /* it has not called MPI yet, or has ended */
    RANK_HAS_TRACER,
    RANK_LACKS_TRACER,
};

enum rank_state local_ranks_inspect(int own_rank, int rank);

/*
 * The state of the first rank on this host that does not have the tracer yet, and its number in
 * `rank`, or -1 if it has ended. RANK_UNKNOWN if there is none.
 */
enum rank_state local_ranks_find_untraced(int own_rank, int *rank);

/* Whether the launcher's daemon on this host is seen to lack the preload. */
bool local_ranks_daemon_lacks_preload(int own_rank);

#endif
