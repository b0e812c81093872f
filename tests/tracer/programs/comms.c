/* Every constructor, on four ranks. A message goes round each new communicator. */
#include "program.h"

static int made_so_far;

/* The receiver learns the sender's world rank from the message, and prints the line for it. */
static void use(MPI_Comm comm)
{
    int count = ++made_so_far, out[64] = {rank}, in[64], own, peers;
    if (comm == MPI_COMM_NULL)
        return;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &peers);
    MPI_Sendrecv(out, count, MPI_INT, (own + 1) % peers, 0, in, 64, MPI_INT, MPI_ANY_SOURCE, 0,
                 comm, MPI_STATUS_IGNORE);
    printf("sent %d %d 1 %d\n", in[0], rank, 4 * count);
    MPI_Barrier(comm);
}

static void use_and_free(MPI_Comm comm)
{
    use(comm);
    if (comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm); /* the next communicator gets this handle */
}

static void from_the_world(void)
{
    MPI_Comm comm;
    MPI_Group world, some;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm), use_and_free(comm);
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &comm), use_and_free(comm);
    MPI_Comm_dup(MPI_COMM_SELF, &comm), use_and_free(comm);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm), use_and_free(comm);
    MPI_Comm_split(MPI_COMM_WORLD, rank ? 0 : MPI_UNDEFINED, rank * 2 % 3, &comm),
        use_and_free(comm);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm),
        use_and_free(comm);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 3, (int[]){3, 0, 2}, &some);
    MPI_Comm_create(MPI_COMM_WORLD, some, &comm), use_and_free(comm);
    for (int twice = 0; twice < 2; twice++) {
        comm = MPI_COMM_NULL;
        if (rank != 1)
            MPI_Comm_create_group(MPI_COMM_WORLD, some, 7, &comm);
        use_and_free(comm);
    }
}

static void topologies(void)
{
    MPI_Comm grid, comm;
    int next = (rank + 1) % 4, one = 1;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 2}, (int[]){1, 0}, 1, &grid);
    MPI_Comm_set_name(grid, "the grid");
    MPI_Cart_sub(grid, (int[]){1, 0}, &comm), use_and_free(comm);
    use_and_free(grid);
    MPI_Graph_create(MPI_COMM_WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &comm), use_and_free(comm);
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &comm),
        use_and_free(comm);
}

static void intercommunicators(void)
{
    MPI_Comm half, inter, comm;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    for (int twice = 0; twice < 2; twice++) {
        MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank % 2 ? 2 : 3, 5, &inter);
        MPI_Comm_dup(inter, &comm), use_and_free(comm);
        MPI_Comm_split(inter, rank / 2, 0, &comm), use_and_free(comm);
        MPI_Intercomm_merge(inter, rank % 2, &comm), use_and_free(comm);
        use_and_free(inter);
    }
    use_and_free(half);
}

static void duplicates_in_opposite_orders(void)
{
    MPI_Comm parents[2], children[2];
    MPI_Request requests[2];
    MPI_Comm_dup(MPI_COMM_WORLD, &parents[0]);
    MPI_Comm_dup(MPI_COMM_WORLD, &parents[1]);
    for (int i = 0; i < 2; i++) {
        int which = (i + rank) % 2;
        MPI_Comm_idup(parents[which], &children[which], &requests[which]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    use(children[0]);
    use(children[1]);
}

int main(void)
{
    start();
    from_the_world();
    topologies();
    intercommunicators();
    duplicates_in_opposite_orders();
    return MPI_Finalize();
}
