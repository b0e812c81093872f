/* A team whose members are the ranks of a communicator. Compiled once for each MPI. */
#ifndef MPITRACE_TEAM_TEAM_MPI_H
#define MPITRACE_TEAM_TEAM_MPI_H

#include <mpi.h>

#include "trace/team/team.h"

/* The communicator must outlive the team, and carry no other messages during an exchange. */
struct team team_over_mpi(MPI_Comm *comm);

/*
 * Starts a send that Open MPI's message monitoring does not count as the program's: it leaves
 * persistent sends out. Free the request once it has completed.
 */
int team_start_send(const void *data, int size, int to, int tag, MPI_Comm comm, bool synchronous,
                    MPI_Request *request);

#endif
