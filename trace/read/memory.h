/* How much memory there is for a trace, and what to say if it is not enough. */
#ifndef MPITRACE_READ_MEMORY_H
#define MPITRACE_READ_MEMORY_H

#include "trace/team/team.h"

/*
 * What the machine and the process's cgroups can give without swapping or ending a process, shared
 * among the members on this host. Collective.
 */
uint64_t memory_available(const struct team *team);

/* After an agreed lack of memory: fails with what to do about it. Collective. */
trace_status memory_advise(const struct team *team);

#endif
