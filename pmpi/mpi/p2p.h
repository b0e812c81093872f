/*
 * Point-to-point messages: blocking, nonblocking and persistent. Each helper runs before the call
 * unless it says otherwise.
 */
#ifndef MPITRACE_MPI_P2P_H
#define MPITRACE_MPI_P2P_H

#include "pmpi/mpi/series.h"

void p2p_send(struct mpi_call *call, MPI_Comm handle, int peer, int tag, MPI_Count count,
              MPI_Datatype type);
void p2p_receive(struct mpi_call *call, MPI_Comm comm, int peer, int tag);

/* The receiving half of a Sendrecv, after p2p_send() for the other. */
void p2p_also_receive(struct mpi_call *call, MPI_Comm comm, int peer, int tag, MPI_Count count,
                      MPI_Datatype type);

void p2p_receive_partitions(struct mpi_call *call, MPI_Comm comm, int peer, int tag,
                            MPI_Count count, MPI_Datatype type);

void p2p_probe(struct mpi_call *call, MPI_Comm comm, int peer, int tag);

/* After a matched probe has succeeded. That is when the receive takes its place in the order. */
void p2p_matched(struct mpi_call *call, MPI_Comm comm, MPI_Message message,
                 const MPI_Status *status);
void p2p_receive_matched(struct mpi_call *call, const MPI_Message *message);

/* Before MPI is finalised. A receive that nobody completes still takes a message. */
void p2p_note_open_receives(void);

#endif
