/* The tracer's own MPI session, for a program that opens one of its own before any MPI_Init. */
#ifndef MPITRACE_JOB_SESSION_H
#define MPITRACE_JOB_SESSION_H

#include <mpi.h>
#include <stdbool.h>

/* Gives the group of all ranks, for the caller to free. Returns false if this MPI cannot. */
bool session_open(MPI_Group *world);

/* Collective. Prints why if it returns false. */
bool session_create_comm(MPI_Group world, MPI_Comm *comm);

/* Does nothing unless it is open. */
void session_close(void);

#endif
