/* The job's last step: the merge, and rank 0's line on where the trace is and what went wrong. */
#ifndef MPITRACE_JOB_SUMMARY_H
#define MPITRACE_JOB_SUMMARY_H

#include "pmpi/job/output.h"

/* Collective, once every rank has closed its journal. The team is all ranks, or one alone. */
void summary_merge_and_print(const struct team *team, const struct output *output);

#endif
