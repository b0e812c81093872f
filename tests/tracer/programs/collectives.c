/*
 * Every collective on three ranks, in every form, then in place, on an intercommunicator, and on
 * topologies. A block is two ints; in the varying forms rank r's is r + 1 ints.
 */
#include "program.h"

#ifdef HAS_SESSIONS_AND_PERSISTENT_COLLECTIVES
#define PERSISTENT(name, ...)                                                                      \
    MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), MPI_Start(&request),                  \
        MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Request_free(&request)
#else
#define PERSISTENT(name, ...) (void)0
#endif

#define EVERY_FORM(name, nonblocking, ...)                                                         \
    (MPI_##name(__VA_ARGS__), MPI_##nonblocking(__VA_ARGS__, &request),                            \
     MPI_Wait(&request, MPI_STATUS_IGNORE), PERSISTENT(name, __VA_ARGS__))

static int out[64], in[64];
static const int counts[] = {1, 2, 3}, places[] = {0, 8, 16};
static MPI_Request request;

static void every_form(MPI_Comm comm)
{
    const int own[] = {rank + 1, rank + 1, rank + 1};
    const MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT};
    const int byte_places[] = {0, 32, 64};
    EVERY_FORM(Barrier, Ibarrier, comm);
    EVERY_FORM(Bcast, Ibcast, in, 2, MPI_INT, 1, comm);
    EVERY_FORM(Scatter, Iscatter, out, 2, MPI_INT, in, 2, MPI_INT, 1, comm);
    EVERY_FORM(Scatterv, Iscatterv, out, counts, places, MPI_INT, in, rank + 1, MPI_INT, 1, comm);
    EVERY_FORM(Reduce, Ireduce, out, in, 2, MPI_INT, MPI_SUM, 1, comm);
    EVERY_FORM(Gather, Igather, out, 2, MPI_INT, in, 2, MPI_INT, 1, comm);
    EVERY_FORM(Gatherv, Igatherv, out, rank + 1, MPI_INT, in, counts, places, MPI_INT, 1, comm);
    EVERY_FORM(Allreduce, Iallreduce, out, in, 2, MPI_INT, MPI_SUM, comm);
    EVERY_FORM(Allgather, Iallgather, out, 2, MPI_INT, in, 2, MPI_INT, comm);
    EVERY_FORM(Allgatherv, Iallgatherv, out, rank + 1, MPI_INT, in, counts, places, MPI_INT, comm);
    EVERY_FORM(Alltoall, Ialltoall, out, 2, MPI_INT, in, 2, MPI_INT, comm);
    EVERY_FORM(Alltoallv, Ialltoallv, out, own, places, MPI_INT, in, counts, places, MPI_INT, comm);
    EVERY_FORM(Alltoallw, Ialltoallw, out, own, byte_places, ints, in, counts, byte_places, ints,
               comm);
    EVERY_FORM(Reduce_scatter, Ireduce_scatter, out, in, counts, MPI_INT, MPI_SUM, comm);
    EVERY_FORM(Reduce_scatter_block, Ireduce_scatter_block, out, in, 2, MPI_INT, MPI_SUM, comm);
    EVERY_FORM(Scan, Iscan, out, in, 2, MPI_INT, MPI_SUM, comm);
    EVERY_FORM(Exscan, Iexscan, out, in, 2, MPI_INT, MPI_SUM, comm);
}

/* Whatever the standard says to ignore is null, or points nowhere. */
static void in_place(MPI_Comm comm)
{
    const int is_root = rank == 1;
    const int *root_counts = is_root ? counts : NULL, *root_places = is_root ? places : NULL;
    const MPI_Datatype at_root = is_root ? MPI_INT : MPI_DATATYPE_NULL,
                       elsewhere = is_root ? MPI_DATATYPE_NULL : MPI_INT;
    MPI_Scatter(out, 2, at_root, is_root ? MPI_IN_PLACE : in, 2, elsewhere, 1, comm);
    MPI_Scatterv(out, root_counts, root_places, at_root, is_root ? MPI_IN_PLACE : in, rank + 1,
                 elsewhere, 1, comm);
    MPI_Reduce(is_root ? MPI_IN_PLACE : out, in, 2, MPI_INT, MPI_SUM, 1, comm);
    MPI_Gather(is_root ? MPI_IN_PLACE : out, 2, elsewhere, in, 2, at_root, 1, comm);
    MPI_Gatherv(is_root ? MPI_IN_PLACE : out, rank + 1, elsewhere, in, root_counts, root_places,
                at_root, 1, comm);
    MPI_Allreduce(MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, comm);
    MPI_Allgather(MPI_IN_PLACE, 99, MPI_DATATYPE_NULL, in, 2, MPI_INT, comm);
    MPI_Allgatherv(MPI_IN_PLACE, 99, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, comm);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, (int[]){2, 2, 2}, places,
                  MPI_INT, comm);
    MPI_Reduce_scatter(MPI_IN_PLACE, in, counts, MPI_INT, MPI_SUM, comm);
    MPI_Scan(MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, comm);
}

/* Ranks 0 and 1 are one group, and rank 2 the other. */
static void between_groups(MPI_Comm comm)
{
    int root = rank == 0 ? MPI_PROC_NULL : rank == 1 ? MPI_ROOT : 1;
    MPI_Bcast(in, 2, MPI_INT, root, comm);
    MPI_Gather(out, 2, MPI_INT, in, 2, MPI_INT, root, comm);
    MPI_Allgather(out, 2, MPI_INT, in, 2, MPI_INT, comm);
}

/* Neighbours in a line: the ranks at its ends have one each. */
static void neighbours(MPI_Comm comm)
{
    const int two[] = {2, 2};
    const MPI_Aint byte_places[] = {0, 32};
    const MPI_Datatype ints[] = {MPI_INT, MPI_INT};
    EVERY_FORM(Neighbor_allgather, Ineighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT, comm);
    EVERY_FORM(Neighbor_alltoall, Ineighbor_alltoall, out, 2, MPI_INT, in, 2, MPI_INT, comm);
    MPI_Neighbor_allgatherv(out, 2, MPI_INT, in, two, places, MPI_INT, comm);
    MPI_Neighbor_alltoallv(out, two, places, MPI_INT, in, two, places, MPI_INT, comm);
    MPI_Neighbor_alltoallw(out, two, byte_places, ints, in, two, byte_places, ints, comm);
}

static void run_on(MPI_Comm comm, const char *name, void (*run)(MPI_Comm))
{
    MPI_Comm_set_name(comm, name);
    run(comm);
    MPI_Comm_free(&comm);
}

int main(void)
{
    start();
    MPI_Comm comm, side;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    run_on(comm, "every form", every_form);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    run_on(comm, "in place", in_place);
    MPI_Comm_split(MPI_COMM_WORLD, rank == 2, rank, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 2 ? 0 : 2, 0, &comm);
    run_on(comm, "between groups", between_groups);
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){3}, (int[]){0}, 0, &comm);
    run_on(comm, "grid", neighbours);
    const int beside[] = {rank == 1 ? 0 : 1, 2}, weights[] = {1, 1}, degree = rank == 1 ? 2 : 1;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, degree, beside, weights, degree, beside, weights,
                                   MPI_INFO_NULL, 0, &comm);
    run_on(comm, "graph", neighbours);
#ifdef HAS_SESSIONS_AND_PERSISTENT_COLLECTIVES
    puts("persistent");
#endif
    return MPI_Finalize();
}
