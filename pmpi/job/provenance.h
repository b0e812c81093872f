/*
 * Records how the run was made: its command, user, start, MPI, Slurm job and settings. No other
 * environment variable is kept, since one could hold a secret.
 */
#ifndef MPITRACE_JOB_PROVENANCE_H
#define MPITRACE_JOB_PROVENANCE_H

#include "trace/team/team.h"

/* "JOB.STEP", or false outside a Slurm step. */
bool provenance_slurm_step(char *text, size_t size);

/* Collective. */
void provenance_define(const struct team *team);

/* The name of the process's user, or else its number. */
const char *provenance_user(void);

#endif
