/* Process topologies, and the neighbourhood collectives that run on them. */
#ifndef MPITRACE_MPI_TOPOLOGY_H
#define MPITRACE_MPI_TOPOLOGY_H

#include "pmpi/mpi/collective.h"

/* After a constructor of Cartesian communicators. */
void topology_define_grid(MPI_Comm handle);

/* Before the call. OTF2 has no neighbourhood operations, so `collective` is the nearest. */
void topology_exchange(struct mpi_call *call, OTF2_CollectiveOp collective, MPI_Comm handle,
                       const struct blocks *sent, const struct blocks *received);

/* Defines the sources of `comm`, which has had an exchange, as those of communicator `number`. */
void topology_define_sources(const struct comm *comm, uint32_t number);

#endif
