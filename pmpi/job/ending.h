/* The job's last step: the merge or the pack, and rank 0's line on where that is and what went
 * wrong. */
#ifndef MPITRACE_JOB_ENDING_H
#define MPITRACE_JOB_ENDING_H

#include "pmpi/job/output.h"

/* Collective, once every rank has closed its journal. The team is all ranks, or one alone. */
void ending_write_and_print(const struct team *team, const struct output *output);

#endif
