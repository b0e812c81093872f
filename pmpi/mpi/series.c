#include "pmpi/mpi/series.h"

#include "pmpi/guest/section.h"
#include "pmpi/mpi/topology.h"
#include "pmpi/record/definitions.h"

/*
 * Requests that are made this far apart share a series. That bounds the definitions, of which a job
 * has room for some thousands.
 */
enum { SERIES_PER_KIND = 256 };

enum series_kind { SERIES_COLLECTIVE = 1, SERIES_NEIGHBOURHOOD, SERIES_PARTITIONS };

/* The key_of() each request that has not been freed. */
static struct handle_table in_use = HANDLE_TABLE_EMPTY;

/* Requests with the same key can be taken for each other. */
static uint64_t key_of(const struct operation *op)
{
    return op->kind == OPERATION_COLLECTIVE ? op->object
                                            : hash_combine((uint64_t)op->kind << 32 | op->object,
                                                           (uint64_t)op->peer << 32 | op->tag);
}

static void warn_of_sharing(void *unused)
{
    (void)unused;
    define_property(true, PROPERTY_NOTE "::series",
                    "persistent collectives or partitioned transfers that were made a multiple of "
                    "%d apart existed at once: if ranks started them in different orders, they "
                    "are matched wrongly",
                    SERIES_PER_KIND);
}

static void note_use(const struct operation *op)
{
    KEEP_ERRNO;
    static bool has_warned;
    uint64_t users = 0;
    handles_lock(&in_use);
    map_increment(&in_use.objects, key_of(op), &users);
    bool warns = users && !has_warned;
    has_warned |= warns;
    handles_unlock(&in_use);
    if (warns)
        section_run(warn_of_sharing, NULL);
}

void series_release(const struct operation *op)
{
    handles_lock(&in_use);
    map_take(&in_use.objects, key_of(op));
    handles_unlock(&in_use);
}

/* `order` names the requests among which this one is counted. Returns whether the series is new. */
static bool assign(struct operation *op, struct comm *comm, enum series_kind kind, uint64_t order)
{
    bool is_new;
    uint64_t nth = comm_count(comm, hash_combine(kind, order)) % SERIES_PER_KIND;
    op->object = comm_series(comm, hash_combine(kind, nth), &is_new);
    note_use(op);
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
