/*
 * --parallel. The commands link to no MPI, so that they run on any login node. A driver for each
 * MPI lives beside the tracer's back ends, and the launcher's variables say which one to load.
 */
#ifndef MPITRACE_CLI_PARALLEL_H
#define MPITRACE_CLI_PARALLEL_H

#include "trace/team/team.h"

/* What a driver exports, under the name `mpitrace_parallel_driver`. */
struct parallel_driver {
    const struct team *(*join)(void);
    void (*leave)(void);
};

trace_status parallel_join(const struct team **team);

/* Does nothing unless a team was joined. */
void parallel_leave(void);

#endif
