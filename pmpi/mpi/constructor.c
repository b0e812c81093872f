#include "pmpi/mpi/constructor.h"

static atomic_uint joining_threads;

static bool begin_collective(struct mpi_call *call, OTF2_CollectiveOp collective,
                             const struct comm *comm)
{
    if (!comm || !comm->peers)
        return false;
    collective_begin(call, collective, comm->number, OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
    return call->call.state == CALL_RECORDED;
}

struct construction constructor_begin(struct mpi_call *call, MPI_Comm handle)
{
    struct comm *parent = comm_find(handle);
    if (!parent)
        return (struct construction){.is_valid = false};
    return (struct construction){
        parent, comm_next_child(parent),
        .is_recorded = begin_collective(call, OTF2_COLLECTIVE_OP_CREATE_HANDLE, parent),
        .is_valid = true};
}

/* Until the new communicator is known, the collective is on `waits_on`. */
static struct construction begin_without_parent(struct mpi_call *call, MPI_Comm waits_on,
                                                uint64_t key)
{
    return (struct construction){.origin = {JOURNAL_ANY, key, .is_counted_by_members = true},
                                 .is_recorded = begin_collective(
                                     call, OTF2_COLLECTIVE_OP_CREATE_HANDLE, comm_find(waits_on)),
                                 .is_valid = comm_world.peers != 0};
}

struct construction constructor_begin_among_members(struct mpi_call *call, MPI_Comm handle,
                                                    uint64_t tag)
{
    struct comm *parent = comm_find(handle);
    struct construction construction =
        begin_without_parent(call, MPI_COMM_SELF, hash_combine(parent ? ~parent->key : 0, tag));
    construction.origin.parent = parent && parent->peers ? parent->number : JOURNAL_ANY;
    construction.origin.lineage = parent ? parent->lineage : 0;
    construction.origin.counter = parent;
    return construction;
}

struct construction constructor_begin_from_groups(struct mpi_call *call, const char *tag)
{
    return begin_without_parent(call, MPI_COMM_SELF, hash_bytes(0, tag, tag ? strlen(tag) : 0));
}

struct construction constructor_begin_joining(struct mpi_call *call, MPI_Comm local, int leader)
{
    struct construction construction = begin_without_parent(call, local, 1);
    struct comm *comm = comm_find(local);
    bool overlaps = joining_threads++ > 0;
    if (comm)
        construction.join =
            (struct comm_join){comm->number, comm_next_child(comm).key,
                               .is_leader = (uint32_t)leader == comm->rank, .overlaps = overlaps};
    return construction;
}

void constructor_leave_joining(void)
{
    joining_threads--;
}

static void end_joining(struct mpi_call *call, struct construction *construction, MPI_Comm made)
{
    construction->origin.join = &construction->join;
    constructor_end(call, construction, made);
}

void constructor_end_over_peer(struct mpi_call *call, struct construction *construction,
                               MPI_Comm peer, int remote_leader, int tag, MPI_Comm made)
{
    struct comm_join *join = &construction->join;
    join->peer = join->is_leader ? comm_find_recorded(peer) : NULL;
    /* A sum, because each leader is the other's remote one. */
    if (join->peer)
        join->link = hash_combine(tag, join->peer->rank) + hash_combine(tag, remote_leader);
    end_joining(call, construction, made);
}

void constructor_end_over_port(struct mpi_call *call, struct construction *construction,
                               const char *port, MPI_Comm made)
{
    if (construction->join.is_leader && port)
        construction->join.link = hash_bytes(0, port, strlen(port));
    end_joining(call, construction, made);
}

static void record_creation(struct mpi_call *call, const struct construction *construction,
                            const struct comm *comm)
{
    if (!comm || !comm->peers || !construction->is_recorded)
        return;
    if (call->form == FORM_NONBLOCKING) {
        call->operation.new_comm = comm->number;
        return;
    }
    stream_put(call_stream(&call->call), JOURNAL_COMM_CREATE, FIELDS(comm->number));
    if (!construction->parent)
        stream_put(call_stream(&call->call), JOURNAL_COLLECTIVE_ON, FIELDS(comm->number));
}

void constructor_end(struct mpi_call *call, const struct construction *construction, MPI_Comm made)
{
    if (construction->is_valid && made != MPI_COMM_NULL)
        record_creation(call, construction, comm_define(made, construction->origin));
}

void constructor_end_duplicate(struct mpi_call *call, const struct construction *construction,
                               MPI_Comm made)
{
    if (construction->is_valid)
        record_creation(call, construction,
                        comm_define_duplicate(made, construction->origin, construction->parent));
}

struct destruction destructor_begin(struct mpi_call *call, const MPI_Comm *handle)
{
    struct destruction destruction = {.handle = handle ? *handle : MPI_COMM_NULL};
    destruction.comm = comm_find(destruction.handle);
    begin_collective(call, OTF2_COLLECTIVE_OP_DESTROY_HANDLE, destruction.comm);
    return destruction;
}

void destructor_end(struct mpi_call *call, struct destruction destruction)
{
    if (!destruction.comm)
        return;
    if (destruction.comm->peers && call->call.state == CALL_RECORDED)
        stream_put(call_stream(&call->call), JOURNAL_COMM_DESTROY,
                   FIELDS(destruction.comm->number));
    comm_forget(destruction.handle, destruction.comm);
}
