#include "pmpi/mpi/series.h"

#include "pmpi/mpi/topology.h"

/* Requests that are made this far apart share a series, which bounds the definitions. */
enum { SERIES_PER_KIND = 16384 };

enum series_kind { SERIES_COLLECTIVE = 1, SERIES_NEIGHBOURHOOD, SERIES_PARTITIONS };

/* `order` names the requests among which this one is counted. Returns whether the series is new. */
static bool assign(struct operation *op, struct comm *comm, enum series_kind kind, uint64_t order)
{
    bool is_new;
    uint64_t nth = comm_count(comm, hash_combine(kind, order)) % SERIES_PER_KIND;
    op->object = comm_series(comm, hash_combine(kind, nth), &is_new);
    return is_new;
}

void series_assign_collective(struct mpi_call *call, MPI_Comm handle)
{
    struct operation *op = &call->operation;
    struct comm *comm = op->kind == OPERATION_NONE ? NULL : comm_find(handle);
    if (!comm)
        return;
    if (!(op->collective & JOURNAL_NEIGHBOURHOOD))
        assign(op, comm, SERIES_COLLECTIVE, 0);
    else if (assign(op, comm, SERIES_NEIGHBOURHOOD, 0))
        topology_define_sources(comm, op->object);
}

void series_assign_partitions(struct mpi_call *call, MPI_Comm handle)
{
    struct operation *op = &call->operation;
    struct comm *comm = op->kind == OPERATION_NONE ? NULL : comm_find(handle);
    if (comm)
        assign(op, comm, SERIES_PARTITIONS,
               hash_combine(op->kind, (uint64_t)op->peer << 32 | op->tag));
}
