/* What the trace says of how the run was made. No other variable is kept: one could hold a secret.
 */
#ifndef MPITRACE_JOB_PROVENANCE_H
#define MPITRACE_JOB_PROVENANCE_H

#include "trace/team/team.h"

/* "JOB.STEP", or false outside a Slurm step. */
bool provenance_slurm_step(char *text, size_t size);

/* Collective. */
void provenance_define(const struct team *team);

#endif
