/*
 * Persistent collectives and partitioned transfers match by the order in which their requests were
 * made, whatever the order of their starts, and never match an ordinary operation. So they are
 * recorded on a series: a communicator of their own, which trace/journal/format.h describes.
 */
#ifndef MPITRACE_MPI_SERIES_H
#define MPITRACE_MPI_SERIES_H

#include "pmpi/mpi/operation.h"

/* After the call that makes the request has succeeded. They move its operation to its series. */
void series_assign_collective(struct mpi_call *call, MPI_Comm handle);
void series_assign_partitions(struct mpi_call *call, MPI_Comm handle);

/* When any persistent request is freed. */
void series_release(const struct operation *op);

#endif
