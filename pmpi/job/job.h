/*
 * Starts and ends a rank's part in the run. The ranks' tracers communicate only when MPI has been
 * initialised, and in MPI_Finalize. Functions named in the past tense run after the call has
 * succeeded, the others before it.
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
