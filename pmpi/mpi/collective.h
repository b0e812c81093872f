/*
 * Collectives: blocking, nonblocking and persistent. Their bytes are those of pairwise transfers,
 * the one to oneself included unless the buffer is MPI_IN_PLACE, as Score-P counts them. Each
 * helper runs before the call.
 */
#ifndef MPITRACE_MPI_COLLECTIVE_H
#define MPITRACE_MPI_COLLECTIVE_H

#include <otf2/OTF2_Events.h>

#include "pmpi/mpi/bytes.h"
#include "pmpi/mpi/comm.h"
#include "pmpi/mpi/operation.h"

STREAM_INLINE void collective_begin(struct mpi_call *call, uint32_t collective, uint32_t comm,
                                    uint32_t root, uint64_t sent, uint64_t received)
{
    if (call->form != FORM_BLOCKING)
        operation_begin(call, OPERATION_COLLECTIVE, comm, root, collective, sent, received);
    else if (call_record(&call->call))
        stream_put(call_stream(&call->call), JOURNAL_COLLECTIVE,
                   FIELDS(collective, comm, root, sent, received));
}

void collective_barrier(struct mpi_call *call, MPI_Comm handle);

/* `all` are the root's blocks, and `own` is the one of each rank. */
void collective_one_to_all(struct mpi_call *call, OTF2_CollectiveOp collective, MPI_Comm handle,
                           int root, const struct blocks *all, const struct blocks *own);
void collective_all_to_one(struct mpi_call *call, OTF2_CollectiveOp collective, MPI_Comm handle,
                           int root, const struct blocks *all, const struct blocks *own);

void collective_all_to_all(struct mpi_call *call, OTF2_CollectiveOp collective, MPI_Comm handle,
                           const struct blocks *sent, const struct blocks *received);
void collective_allgatherv(struct mpi_call *call, MPI_Comm handle, const struct blocks *own,
                           const struct blocks *all);
void collective_reduce_scatter(struct mpi_call *call, OTF2_CollectiveOp collective, MPI_Comm handle,
                               const struct blocks *blocks);
void collective_scan(struct mpi_call *call, OTF2_CollectiveOp collective, MPI_Comm handle,
                     const struct blocks *block);

#endif
