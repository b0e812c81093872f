#include "pmpi/mpi/rma.h"

#include <stdatomic.h>

#include "pmpi/budget/held.h"
#include "pmpi/mpi/bytes.h"
#include "pmpi/mpi/comm.h"
#include "pmpi/record/definitions.h"

enum { PROCESS_AND_MEMORY = OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY };

struct handle_table window_handles = HANDLE_TABLE_EMPTY;
static atomic_uint next_number;

/* The window, if this call is to have records on it. */
static struct window *find_recorded(struct mpi_call *call, MPI_Win handle)
{
    struct window *window = handles_find(&window_handles, HANDLE_KEY(handle));
    return window && call_record(&call->call) ? window : NULL;
}

static struct window *find_with_target(struct mpi_call *call, MPI_Win handle, int target)
{
    struct window *window = target < 0 ? NULL : find_recorded(call, handle);
    return window && (uint32_t)target < window->size ? window : NULL;
}

static void put_collective(struct mpi_call *call, const struct window *window,
                           OTF2_CollectiveOp collective, OTF2_RmaSyncLevel level)
{
    stream_put(call_stream(&call->call), JOURNAL_RMA_COLLECTIVE,
               FIELDS(collective, window->number, level, window->comm));
}

static void put_completions(struct mpi_call *call, const struct window *window, uint32_t target,
                            bool remotely)
{
    if (window)
        stream_put(call_stream(&call->call), JOURNAL_RMA_COMPLETE,
                   FIELDS(window->number, target, remotely));
}

struct window rma_create(struct mpi_call *call, MPI_Comm handle, bool allocates)
{
    struct comm *comm = comm_find_recorded(handle);
    if (!comm)
        return (struct window){0};
    struct window window = {.number = next_number++,
                            .comm = comm->number,
                            .size = comm->peers,
                            .is_allocated = allocates};
    define(JOURNAL_WINDOW, FIELDS(window.number, comm_next_object(comm), comm->number));
    if (call_record(&call->call))
        put_collective(call, &window,
                       allocates ? OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE
                                 : OTF2_COLLECTIVE_OP_CREATE_HANDLE,
                       OTF2_RMA_SYNC_LEVEL_PROCESS);
    return window;
}

void rma_created(struct window *window, MPI_Win handle)
{
    window->handle = handle;
    if (window->size)
        handles_add(&window_handles, HANDLE_KEY(handle), window, sizeof *window);
}

struct window *rma_free(struct mpi_call *call, const MPI_Win *handle)
{
    struct window *window = handle ? handles_find(&window_handles, HANDLE_KEY(*handle)) : NULL;
    if (window && call_record(&call->call))
        put_collective(call, window,
                       window->is_allocated ? OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE
                                            : OTF2_COLLECTIVE_OP_DESTROY_HANDLE,
                       OTF2_RMA_SYNC_LEVEL_PROCESS);
    return window;
}

void rma_freed(struct window *window)
{
    if (!window)
        return;
    held_remove(JOURNAL_WINDOW, window->number);
    handles_remove(&window_handles, HANDLE_KEY(window->handle), window);
}

void rma_named(MPI_Win handle, const char *name)
{
    const struct window *window = handles_find(&window_handles, HANDLE_KEY(handle));
    if (window)
        define_text(JOURNAL_WINDOW_NAME, FIELDS(window->number), name);
}

static void post_if_nonblocking(struct mpi_call *call, const struct window *window)
{
    if (call->form == FORM_NONBLOCKING)
        call->operation = (struct operation){OPERATION_RMA, window->number,
                                             .request = operation_number_request(&call->call)};
}

void rma_transfer(struct mpi_call *call, enum journal_kind kind, MPI_Win handle, int target,
                  MPI_Count count, MPI_Datatype type)
{
    const struct window *window = find_with_target(call, handle, target);
    if (!window)
        return;
    stream_put(call_stream(&call->call), kind,
               FIELDS(window->number, target, bytes_of(&call->call, count, type),
                      call->form == FORM_NONBLOCKING));
    post_if_nonblocking(call, window);
}

void rma_atomic(struct mpi_call *call, OTF2_RmaAtomicType type, MPI_Win handle, int target,
                uint64_t sent, uint64_t received)
{
    const struct window *window = find_with_target(call, handle, target);
    if (!window)
        return;
    stream_put(
        call_stream(&call->call), JOURNAL_RMA_ATOMIC,
        FIELDS(window->number, target, sent, call->form == FORM_NONBLOCKING, received, type));
    post_if_nonblocking(call, window);
}

void rma_fence(struct mpi_call *call, MPI_Win handle)
{
    const struct window *window = find_recorded(call, handle);
    if (window)
        put_collective(call, window, OTF2_COLLECTIVE_OP_BARRIER, PROCESS_AND_MEMORY);
}

static void put_lock(struct mpi_call *call, const struct window *window, uint32_t target,
                     OTF2_LockType type)
{
    if (window)
        stream_put(call_stream(&call->call), JOURNAL_RMA_LOCK,
                   FIELDS(window->number, target, type));
}

void rma_lock(struct mpi_call *call, MPI_Win handle, int target, int lock_type)
{
    put_lock(call, find_with_target(call, handle, target), target,
             lock_type == MPI_LOCK_SHARED ? OTF2_LOCK_SHARED : OTF2_LOCK_EXCLUSIVE);
}

void rma_lock_all(struct mpi_call *call, MPI_Win handle)
{
    put_lock(call, find_recorded(call, handle), JOURNAL_ANY, OTF2_LOCK_SHARED);
}

void rma_flushed(struct mpi_call *call, MPI_Win handle, int target, bool remotely)
{
    put_completions(call, find_with_target(call, handle, target), target, remotely);
}

void rma_flushed_all(struct mpi_call *call, MPI_Win handle, bool remotely)
{
    put_completions(call, find_recorded(call, handle), JOURNAL_ANY, remotely);
}

static void put_unlock(struct mpi_call *call, const struct window *window, uint32_t target)
{
    put_completions(call, window, target, true);
    if (window)
        stream_put(call_stream(&call->call), JOURNAL_RMA_UNLOCK, FIELDS(window->number, target));
}

void rma_unlocked(struct mpi_call *call, MPI_Win handle, int target)
{
    put_unlock(call, find_with_target(call, handle, target), target);
}

void rma_unlocked_all(struct mpi_call *call, MPI_Win handle)
{
    put_unlock(call, find_recorded(call, handle), JOURNAL_ANY);
}

void rma_synced(struct mpi_call *call, MPI_Win handle)
{
    const struct window *window = find_recorded(call, handle);
    if (window)
        stream_put(call_stream(&call->call), JOURNAL_RMA_SYNC, FIELDS(window->number));
}

void rma_epoch_opened(struct mpi_call *call, MPI_Win handle, MPI_Group members, bool is_access)
{
    struct window *window = handles_find(&window_handles, HANDLE_KEY(handle));
    if (!window)
        return;
    uint64_t group = group_define(members, window->size).key;
    *(is_access ? &window->access_group : &window->exposure_group) = group;
    if (call_record(&call->call))
        stream_put(call_stream(&call->call), JOURNAL_RMA_GROUP_SYNC,
                   FIELDS(window->number, OTF2_RMA_SYNC_LEVEL_PROCESS, group));
}

void rma_epoch_closed(struct mpi_call *call, MPI_Win handle, bool is_access)
{
    const struct window *window = find_recorded(call, handle);
    if (!window)
        return;
    if (is_access)
        put_completions(call, window, JOURNAL_ANY, false);
    stream_put(call_stream(&call->call), JOURNAL_RMA_GROUP_SYNC,
               FIELDS(window->number, PROCESS_AND_MEMORY,
                      is_access ? window->access_group : window->exposure_group));
}
