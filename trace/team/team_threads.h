/* A team of this process's threads, for work that uses one thread in each member. */
#ifndef MPITRACE_TEAM_TEAM_THREADS_H
#define MPITRACE_TEAM_TEAM_THREADS_H

#include "trace/team/team.h"

typedef trace_status team_job(const struct team *team, void *context);

/* Runs a job on each of up to `size` members. The caller is member 0, and gets its status. */
trace_status team_run_threads(uint32_t size, team_job *job, void *context);

#endif
