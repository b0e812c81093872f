/* A team whose members are the ranks of a communicator. Compiled once for each MPI. */
#ifndef MPITRACE_TEAM_TEAM_MPI_H
#define MPITRACE_TEAM_TEAM_MPI_H

#include <mpi.h>

#include "trace/team/team.h"

/*
 * The communicator must outlive the team, and carry no other messages. A process has one such team
 * at a time. A member on which an MPI call fails tells the others, so that none waits for it.
 */
struct team team_over_mpi(MPI_Comm *comm);

/* A few bytes between two members, outside an exchange. Both return false once the transport has
 * failed. */
bool team_mpi_send(uint32_t to, const void *data, int size);
bool team_mpi_receive(uint32_t from, void *data, int size);

/*
 * Starts a send that Open MPI's message monitoring does not count as the program's: it leaves
 * persistent sends out. Free the request once it has completed.
 */
int team_start_send(const void *data, int size, int to, int tag, MPI_Comm comm, bool synchronous,
                    MPI_Request *request);

#endif
