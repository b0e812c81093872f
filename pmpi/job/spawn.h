/* Says how to trace the processes that a rank spawns, if they will lack the preload. */
#ifndef MPITRACE_JOB_SPAWN_H
#define MPITRACE_JOB_SPAWN_H

#include <mpi.h>

/* After a spawn has succeeded. The commands count on the root only. */
void spawn_explain(MPI_Comm comm, int root, int count, const char *const *commands);

#endif
