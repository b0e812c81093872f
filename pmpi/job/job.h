/*
 * The two points at which the ranks' tracers communicate: when MPI has been initialised, and when
 * it is finalised. Functions named in the past tense run after the call has succeeded, the others
 * before it.
 */
#ifndef MPITRACE_JOB_JOB_H
#define MPITRACE_JOB_JOB_H

#include "pmpi/mpi/operation.h"

void job_initialise(struct mpi_call *call);
void job_initialised(struct mpi_call *call);
void job_finalise(struct mpi_call *call);
void job_finalised(void);

void job_session_opened(void);
void job_session_closed(struct mpi_call *call);

#endif
