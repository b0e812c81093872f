#include "pmpi/mpi/topology.h"

#include <stdlib.h>

#include "pmpi/mpi/varint_list.h"
#include "pmpi/record/definitions.h"

/* They fit into one list, since the product of their sizes is an int. */
enum { MOST_DIMENSIONS = 64 };

/* The peers of a neighbourhood collective's blocks: MPI_PROC_NULL at the edge of a grid. */
struct neighbours {
    int in, out;
    int ranks[]; /* the sources, the destinations, and room for the weights of both */
};

void topology_define_grid(MPI_Comm handle)
{
    const struct comm *comm = comm_find_recorded(handle);
    int count;
    if (!comm || PMPI_Cartdim_get(handle, &count) != MPI_SUCCESS || count < 1 ||
        count > MOST_DIMENSIONS)
        return;
    KEEP_ERRNO;
    int *sizes = calloc(3 * (size_t)count, sizeof *sizes);
    if (!sizes)
        return;
    int *periodic = sizes + count, *coordinates = periodic + count;
    PMPI_Cart_get(handle, count, sizes, periodic, coordinates);
    struct varint_list list = {0};
    for (int i = 0; i < count; i++) {
        varint_list_add(&list, sizes[i]);
        varint_list_add(&list, periodic[i] != 0);
    }
    free(sizes);
    define_data(JOURNAL_CARTESIAN, FIELDS(comm->number), list.bytes, list.size);
}

static struct neighbours *query_neighbours(MPI_Comm handle, int rank)
{
    int kind, in = 0, out = 0, weighted;
    PMPI_Topo_test(handle, &kind);
    if (kind == MPI_CART && PMPI_Cartdim_get(handle, &in) == MPI_SUCCESS)
        out = in *= 2;
    else if (kind == MPI_GRAPH && PMPI_Graph_neighbors_count(handle, rank, &in) == MPI_SUCCESS)
        out = in;
    else if (kind == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(handle, &in, &out, &weighted);
    struct neighbours *found =
        calloc(1, sizeof *found + (2 * ((size_t)in + out) + 1) * sizeof(int));
    if (!found)
        return NULL;
    *found = (struct neighbours){in, out};
    int *sources = found->ranks, *destinations = sources + in, *weights = destinations + out;
    for (int i = 0; kind == MPI_CART && i < in; i += 2)
        PMPI_Cart_shift(handle, i / 2, 1, &sources[i], &sources[i + 1]);
    if (kind == MPI_GRAPH)
        PMPI_Graph_neighbors(handle, rank, in, sources);
    if (kind == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors(handle, in, sources, weights, out, destinations, weights + in);
    else
        memcpy(destinations, sources, in * sizeof *sources);
    return found;
}

void topology_define_sources(const struct comm *comm, uint32_t number)
{
    struct varint_list list = {0};
    for (int i = 0; i <= comm->neighbours->in; i++) {
        if (i == comm->neighbours->in || varint_list_is_full(&list)) {
            define_data(JOURNAL_NEIGHBOURS, FIELDS(number), list.bytes, list.size);
            list.size = 0;
        }
        if (i < comm->neighbours->in && comm->neighbours->ranks[i] != MPI_PROC_NULL)
            varint_list_add(&list, comm->neighbours->ranks[i]);
    }
}

static uint64_t bytes_with(const struct call *call, const struct blocks *blocks, const int *ranks,
                           int count)
{
    uint64_t sum = 0;
    for (int i = 0; i < count; i++)
        if (ranks[i] != MPI_PROC_NULL)
            sum += bytes_in_block(call, blocks, i);
    return sum;
}

void topology_exchange(struct mpi_call *call, OTF2_CollectiveOp collective, MPI_Comm handle,
                       const struct blocks *sent, const struct blocks *received)
{
    struct comm *comm = comm_find_recorded(handle);
    if (comm && !comm->neighbours) {
        KEEP_ERRNO;
        comm->neighbours = query_neighbours(handle, comm->rank);
        if (comm->neighbours)
            topology_define_sources(comm, comm->number);
    }
    const struct neighbours *neighbours = comm ? comm->neighbours : NULL;
    if (neighbours)
        collective_begin(
            call, collective + JOURNAL_NEIGHBOURHOOD, comm->number, OTF2_COLLECTIVE_ROOT_NONE,
            bytes_with(&call->call, sent, neighbours->ranks + neighbours->in, neighbours->out),
            bytes_with(&call->call, received, neighbours->ranks, neighbours->in));
}
