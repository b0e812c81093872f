#include "pmpi/mpi/comm.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "pmpi/budget/held.h"
#include "pmpi/record/definitions.h"

struct comm comm_world;
struct handle_table comm_handles = HANDLE_TABLE_EMPTY;

static struct comm comm_self;
/* The process's counts. Its lock is that of every communicator's `counts` and `series` too. */
static struct handle_table counts = HANDLE_TABLE_EMPTY;
static atomic_uint next_number = COMM_NUMBER_SELF + 1;

static void write_definition(const struct comm *comm, enum journal_comm_kind kind, uint32_t parent)
{
    define(JOURNAL_COMM, FIELDS(comm->number, comm->key + comm->lineage, kind, parent,
                                comm->local.key, comm->remote.key));
}

void comms_start(uint32_t world_rank, uint32_t world_size)
{
    comm_world = (struct comm){.number = COMM_NUMBER_WORLD,
                               .rank = world_rank,
                               .peers = world_size,
                               .local = group_define_range(0, world_size),
                               .key = hash_combine(0, JOURNAL_COMM_WORLD)};
    comm_self = (struct comm){.number = COMM_NUMBER_SELF,
                              .peers = 1,
                              .local = group_define_range(world_rank, 1),
                              .key = hash_combine(world_rank, JOURNAL_COMM_SELF)};
    write_definition(&comm_world, JOURNAL_COMM_WORLD, JOURNAL_ANY);
    write_definition(&comm_self, JOURNAL_COMM_SELF, JOURNAL_ANY);
}

struct comm *comm_find_other(MPI_Comm handle)
{
    struct comm *comm = handles_find(&comm_handles, HANDLE_KEY(handle));
    if (likely(comm) || !handle || handle == MPI_COMM_NULL || !comm_world.peers)
        return comm;
    if (handle == MPI_COMM_SELF)
        return &comm_self;
    return comm_define(handle, (struct comm_origin){JOURNAL_ANY, .is_counted_by_members = true});
}

/* Threads use MPI_COMM_SELF at once. */
struct comm_origin comm_next_child(struct comm *parent)
{
    uint64_t child = __atomic_add_fetch(&parent->children, 1, __ATOMIC_RELAXED);
    return (struct comm_origin){parent->is_foreign ? JOURNAL_ANY : parent->number,
                                .key = hash_combine(parent->key, child),
                                .lineage = parent->lineage};
}

uint64_t comm_next_object(struct comm *parent)
{
    return comm_next_child(parent).key + parent->lineage;
}

uint64_t comm_count(struct comm *comm, uint64_t key)
{
    KEEP_ERRNO;
    uint64_t before = 0;
    handles_lock(&counts);
    map_increment(comm ? &comm->counts : &counts.objects, key, &before);
    handles_unlock(&counts);
    return before;
}

uint32_t comm_series(struct comm *parent, uint64_t key, bool *is_new)
{
    KEEP_ERRNO;
    handles_lock(&counts);
    uint64_t number = map_get(&parent->series, key);
    *is_new = number == MAP_ABSENT;
    if (*is_new) {
        number = next_number++;
        map_put(&parent->series, key, number);
        define(JOURNAL_COMM, FIELDS(number, hash_combine(parent->key, key) + parent->lineage,
                                    parent->is_inter ? JOURNAL_COMM_INTER : JOURNAL_COMM_INTRA,
                                    parent->number, parent->local.key, parent->remote.key, 1, key));
    }
    handles_unlock(&counts);
    return number;
}

static void define_join(const struct comm *comm, const struct comm_join *join)
{
    uint64_t link = hash_combine(join->link, comm->key);
    link = join->is_leader ? hash_combine(link, comm_count(join->peer, link)) | 1 : 0;
    define(JOURNAL_COMM_JOIN,
           FIELDS(comm->number, comm->lineage, join->local, join->child,
                  join->peer ? join->peer->number : JOURNAL_ANY, link, join->overlaps));
}

static void note_other_worlds(void *unused)
{
    (void)unused;
    define_property(true, PROPERTY_OTHER_WORLDS,
                    "Calls to processes of another MPI_COMM_WORLD are timed, but their messages "
                    "and their waiting are not recorded.");
}

static struct comm *enter(MPI_Comm handle, struct comm_origin origin, struct comm comm)
{
    comm.number = next_number++;
    comm.is_foreign = comm.local.is_foreign || comm.remote.is_foreign;
    static atomic_flag has_noted = ATOMIC_FLAG_INIT;
    if (comm.is_foreign && !atomic_flag_test_and_set(&has_noted))
        section_run(note_other_worlds, NULL);
    comm.peers = comm.is_foreign ? 0 : comm.is_inter ? comm.remote.size : comm.local.size;
    /* A sum, because the two sides of an intercommunicator see the groups swapped. */
    comm.key = hash_combine(origin.key, comm.local.key + comm.remote.key);
    comm.lineage = origin.lineage;
    if (origin.is_counted_by_members)
        *(origin.join ? &comm.lineage : &comm.key) =
            hash_combine(comm.key, comm_count(origin.counter, comm.key));
    if (origin.join && !comm.is_foreign)
        define_join(&comm, origin.join);
    write_definition(&comm,
                     comm.is_foreign ? JOURNAL_COMM_FOREIGN
                     : comm.is_inter ? JOURNAL_COMM_INTER
                                     : JOURNAL_COMM_INTRA,
                     origin.parent);
    return handles_add(&comm_handles, HANDLE_KEY(handle), &comm, sizeof comm);
}

/*
 * The size is queried separately: MPICH 5 gives a topology that leaves ranks out the group of its
 * parent.
 */
static struct group define_members(MPI_Comm handle, int (*get_group)(MPI_Comm, MPI_Group *),
                                   int (*get_size)(MPI_Comm, int *))
{
    MPI_Group members;
    int size;
    if (get_size(handle, &size) != MPI_SUCCESS || get_group(handle, &members) != MPI_SUCCESS)
        return (struct group){.is_foreign = true};
    struct group group = group_define(members, size);
    PMPI_Group_free(&members);
    return group;
}

OUT_OF_LINE struct comm *comm_define(MPI_Comm handle, struct comm_origin origin)
{
    KEEP_ERRNO;
    int is_inter, rank;
    if (PMPI_Comm_test_inter(handle, &is_inter) != MPI_SUCCESS)
        return NULL;
    PMPI_Comm_rank(handle, &rank);
    struct comm comm = {.rank = rank,
                        .is_inter = is_inter,
                        .local = define_members(handle, PMPI_Comm_group, PMPI_Comm_size)};
    if (is_inter)
        comm.remote = define_members(handle, PMPI_Comm_remote_group, PMPI_Comm_remote_size);
    return enter(handle, origin, comm);
}

struct comm *comm_define_duplicate(MPI_Comm handle, struct comm_origin origin,
                                   const struct comm *original)
{
    return enter(handle, origin,
                 (struct comm){.rank = original->rank,
                               .is_inter = original->is_inter,
                               .local = original->local,
                               .remote = original->remote});
}

void comm_forget(MPI_Comm handle, struct comm *comm)
{
    if (comm == &comm_world || comm == &comm_self)
        return;
    held_remove(JOURNAL_COMM, comm->number);
    for (size_t i = 0; i < comm->series.capacity; i++)
        if (comm->series.cells[i].value != MAP_ABSENT)
            held_remove(JOURNAL_COMM, comm->series.cells[i].value);
    free(comm->neighbours);
    map_free(&comm->counts);
    map_free(&comm->series);
    handles_remove(&comm_handles, HANDLE_KEY(handle), comm);
}

void comm_name(MPI_Comm handle, const char *name)
{
    const struct comm *comm = comm_find_recorded(handle);
    if (comm)
        define_text(JOURNAL_COMM_NAME, FIELDS(comm->number), name);
}
