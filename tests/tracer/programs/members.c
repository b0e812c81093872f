/*
 * Every constructor, on eleven ranks. Each rank prints `cost NAME MEMBERS STEPS LONG_SEARCHES` for
 * what counting_mpi.c has counted in the call, and `member NAME INDEX RANK` for its place.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>

#include "counting_mpi.h"
#include "program.h"

enum { RANKS = 11 };

static const int shuffled[RANKS] = {7, 2, 10, 0, 5, 9, 1, 8, 3, 6, 4};
static struct counting_mpi without_layer, *layer;
static MPI_Comm made;

static void print_cost(const char *name, int members)
{
    printf("cost %s %d %ld %ld\n", name, members, layer->steps, layer->long_searches);
}

static void describe(const char *name)
{
    int own, members, remote = 0, is_inter;
    if (made == MPI_COMM_NULL)
        return;
    MPI_Comm_set_name(made, name);
    MPI_Comm_rank(made, &own);
    MPI_Comm_size(made, &members);
    MPI_Comm_test_inter(made, &is_inter);
    if (is_inter)
        MPI_Comm_remote_size(made, &remote);
    else
        printf("member %s %d %d\n", name, own, rank);
    print_cost(name, members + remote);
}

#define COUNT(call) (layer->steps = layer->long_searches = 0, call)
#define MAKE(name, call) (COUNT(call), describe(name), made)

static MPI_Comm split(const char *name, int key)
{
    return MAKE(name, MPI_Comm_split(MPI_COMM_WORLD, 0, key, &made));
}

static void from_groups(MPI_Group world)
{
    MPI_Group all, most;
    MPI_Group_incl(world, RANKS, shuffled, &all);
    MPI_Group_incl(world, RANKS - 1, shuffled, &most);
    (void)MAKE("create", MPI_Comm_create(MPI_COMM_WORLD, most, &made));
    (void)MAKE("create_group", MPI_Comm_create_group(MPI_COMM_WORLD, all, 0, &made));
#ifdef HAS_SESSIONS_AND_PERSISTENT_COLLECTIVES
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Group_incl(all, RANKS, shuffled, &most);
    (void)MAKE("session",
               MPI_Comm_create_from_group(most, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made));
    MPI_Comm_free(&made);
    MPI_Group_free(&all);
    MPI_Group_free(&most);
    MPI_Session_finalize(&session);
#endif
}

static void from_parent(MPI_Comm parent)
{
    int no_edges[RANKS] = {0};
    (void)MAKE("dup", MPI_Comm_dup(parent, &made));
    (void)MAKE("split_type",
               MPI_Comm_split_type(parent, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &made));
    MPI_Comm grid = MAKE("cart", MPI_Cart_create(parent, 2, (int[]){RANKS, 1}, no_edges, 1, &made));
    (void)MAKE("cart_sub", MPI_Cart_sub(grid, (int[]){1, 0}, &made));
    (void)MAKE("graph", MPI_Graph_create(parent, RANKS, no_edges, no_edges, 1, &made));
    (void)MAKE("dist_graph",
               MPI_Dist_graph_create_adjacent(parent, 0, no_edges, no_edges, 0, no_edges, no_edges,
                                              MPI_INFO_NULL, 1, &made));
}

static void from_two_sides(void)
{
    MPI_Comm side;
    int is_few = rank >= RANKS - 2;
    MPI_Comm_split(MPI_COMM_WORLD, is_few, -rank, &side);
    MPI_Comm inter = MAKE("inter", MPI_Intercomm_create(side, 0, MPI_COMM_WORLD,
                                                        is_few ? RANKS - 3 : RANKS - 1, 0, &made));
    (void)MAKE("merge", MPI_Intercomm_merge(inter, is_few, &made));
}

static void open_epochs(MPI_Group world)
{
    MPI_Win window;
    MPI_Group neighbours;
    void *memory;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Group_incl(world, 2, (int[]){(rank + 1) % RANKS, (rank + RANKS - 1) % RANKS}, &neighbours);
    COUNT(MPI_Win_post(neighbours, 0, window)), print_cost("post", 2);
    COUNT(MPI_Win_start(neighbours, 0, window)), print_cost("start", 2);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_free(&window);
}

/* The child comes first in the merged communicator, and is left out of the last. */
static void with_child(MPI_Comm inter, int is_parent)
{
    MPI_Comm all;
    COUNT(MPI_Intercomm_merge(inter, is_parent, &all));
    if (is_parent)
        print_cost("foreign", RANKS + 1);
    (void)MAKE("parents", MPI_Comm_split(all, is_parent ? 0 : MPI_UNDEFINED, -rank, &made));
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&inter);
}

int main(int argc, char **argv)
{
    MPI_Comm inter;
    MPI_Group world;
    start();
    layer = dlsym(RTLD_DEFAULT, "counting_mpi");
    layer = layer ? layer : &without_layer;
    MPI_Comm_get_parent(&inter);
    if (inter != MPI_COMM_NULL) {
        with_child(inter, 0);
        return MPI_Finalize();
    }
    CHECK(size == RANKS);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    from_groups(world);
    from_parent(split("split", shuffled[rank]));
    from_two_sides();
    open_epochs(world);
    layer->storage = STORED_AS_NAMES;
    split("names", -shuffled[rank]);
    layer->storage = STORED_IN_REVERSE;
    split("misleading", shuffled[(rank + 1) % RANKS]);
    layer->storage = STORED_AS_USUAL;
    if (argc > 1) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
        with_child(inter, 1);
    }
    return MPI_Finalize();
}
