#include "pmpi/mpi/request.h"

#include <stdlib.h>

#include "pmpi/budget/held.h"
#include "pmpi/mpi/series.h"

enum { ALLOCATED_AT_ONCE = 256, FEWEST_CELLS = 256 };

/* MPICH calls the error handler if MPI_Request_get_status finds a receive truncated. */
#ifdef OPEN_MPI
static const bool may_test_receives = true;
#else
static const bool may_test_receives = false;
#endif

struct request {
    struct operation operation;
    struct request *older; /* under the same handle, or next in the free list */
    uint64_t serial;
    bool is_persistent, is_being_cancelled;
};

/*
 * Each handle's newest request. MPIs use their handles again and again, so one that has no request
 * keeps its cell, with the value NULL, until the table is full.
 */
static struct handle_table requests = HANDLE_TABLE_EMPTY;
static struct request *unused;
_Atomic uint64_t request_serial;

/*
 * How many persistent requests each communicator has. They can be started long after it was freed,
 * so its definition must stay. The lock is that of `requests`.
 */
static struct map comm_users;

static OUT_OF_LINE void hold_comm(uint32_t comm)
{
    KEEP_ERRNO;
    uint64_t before = 0;
    map_increment(&comm_users, comm, &before);
    if (!before)
        held_add(JOURNAL_COMM, comm);
}

static void release_persistent(const struct operation *op)
{
    KEEP_ERRNO;
    series_release(op);
    uint64_t users = map_take(&comm_users, op->object);
    if (users == 1)
        held_remove(JOURNAL_COMM, op->object);
    else if (users != MAP_ABSENT)
        map_put(&comm_users, op->object, users - 1);
}

static bool rebuild_table(void)
{
    struct map *old = &requests.objects, fresh = {0};
    size_t in_use = 0;
    for (size_t i = 0; i < old->capacity; i++)
        in_use += handles_object(old->cells[i].value) != NULL;
    if (map_reserve(&fresh, 2 * in_use + FEWEST_CELLS) != TRACE_OK)
        return false;
    for (struct map_cell *cell = old->cells; cell < old->cells + old->capacity; cell++)
        if (handles_object(cell->value))
            map_fill(&fresh, map_probe(&fresh, cell->key), cell->key, cell->value);
    map_free(old);
    *old = fresh;
    return true;
}

/* Returns the handle's cell, with an unused request to go there, or NULL without memory. */
static OUT_OF_LINE struct map_cell *make_room(MPI_Request handle)
{
    KEEP_ERRNO;
    struct request *batch = unused ? NULL : calloc(ALLOCATED_AT_ONCE, sizeof *batch);
    for (int i = 0; batch && i < ALLOCATED_AT_ONCE; i++) {
        batch[i].older = unused;
        unused = &batch[i];
    }
    if (!unused || (!map_has_room(&requests.objects) && !rebuild_table()))
        return NULL;
    struct map_cell *cell = map_probe(&requests.objects, HANDLE_KEY(handle));
    if (cell->value == MAP_ABSENT)
        map_fill(&requests.objects, cell, HANDLE_KEY(handle), 0);
    return cell;
}

/* MPIs take their requests from arrays, so the next handles tend to follow at equal distances. */
static inline void prefetch_next_handle(uint64_t key)
{
    static uint64_t last;
    map_prefetch(&requests.objects, key + MAP_KEYS_AHEAD / 2 * (key - last));
    last = key;
}

void request_add(struct mpi_call *call, MPI_Request handle)
{
    if (call->operation.kind == OPERATION_NONE)
        return;
    handles_lock(&requests);
    prefetch_next_handle(HANDLE_KEY(handle));
    struct map_cell *cell = likely(unused && requests.objects.cells)
                                ? map_probe(&requests.objects, HANDLE_KEY(handle))
                                : NULL;
    if (likely(cell && cell->value != MAP_ABSENT) || (cell = make_room(handle))) {
        struct request *request = unused;
        uint64_t serial = request_latest_serial() + 1;
        unused = request->older;
        request->operation = call->operation;
        request->older = (struct request *)(uintptr_t)cell->value;
        request->serial = serial;
        request->is_persistent = call->form == FORM_PERSISTENT;
        request->is_being_cancelled = false;
        cell->value = (uintptr_t)request;
        atomic_store_explicit(&request_serial, serial, memory_order_release);
        if (unlikely(request->is_persistent))
            hold_comm(request->operation.object);
    }
    handles_unlock(&requests);
}

/* A request in the locked table, and what points to it. */
struct found {
    struct request *request, *newer;
    struct map_cell *cell;
};

static inline struct found search(MPI_Request handle, uint64_t latest_serial)
{
    if (unlikely(!requests.objects.cells))
        return (struct found){.request = NULL};
    struct found found = {.cell = map_probe(&requests.objects, HANDLE_KEY(handle))};
    found.request = handles_object(found.cell->value);
    for (; found.request && unlikely(found.request->serial > latest_serial);
         found.request = found.request->older)
        found.newer = found.request;
    return found;
}

static inline void forget(struct found found)
{
    if (found.newer)
        found.newer->older = found.request->older;
    else
        found.cell->value = (uintptr_t)found.request->older;
    found.request->older = unused;
    unused = found.request;
}

uint64_t request_list_active(const MPI_Request *handles, int count, uint64_t *active, uint64_t most)
{
    uint64_t listed = 0;
    handles_lock(&requests);
    for (int i = 0; i < count && listed < most; i++) {
        const struct request *request =
            handles[i] == MPI_REQUEST_NULL ? NULL : search(handles[i], UINT64_MAX).request;
        if (request && request->operation.request)
            active[listed++] = request->operation.request;
    }
    handles_unlock(&requests);
    return listed;
}

static OUT_OF_LINE bool end_if_cancelled(struct call *call, struct request *request,
                                         const MPI_Status *status)
{
    int cancelled = 0;
    request->is_being_cancelled = false;
    PMPI_Test_cancelled(status, &cancelled);
    if (cancelled)
        operation_close_unfinished(call, &request->operation, FATE_CANCELLED);
    return cancelled;
}

STREAM_INLINE void write_completion(struct call *call, struct request *request,
                                    const MPI_Status *status)
{
    if (likely(!request->is_being_cancelled) || !end_if_cancelled(call, request, status))
        operation_complete(call, &request->operation, status);
}

void request_complete(struct call *call, int count, const MPI_Request *handles,
                      const MPI_Status *statuses, uint64_t latest_serial, bool keeps_handles)
{
    handles_lock(&requests);
    for (int i = 0; i < count; i++) {
        if (unlikely(i + MAP_KEYS_AHEAD < count))
            map_prefetch(&requests.objects, HANDLE_KEY(handles[i + MAP_KEYS_AHEAD]));
        struct found found = search(handles[i], latest_serial);
        if (!found.request)
            continue;
        write_completion(call, found.request, &statuses[i]);
        if (!found.request->is_persistent && !keeps_handles)
            forget(found);
    }
    handles_unlock(&requests);
}

OUT_OF_LINE void request_complete_truncated(struct call *call, MPI_Request handle,
                                            const MPI_Status *status, uint64_t latest_serial,
                                            bool keeps_handles)
{
    handles_lock(&requests);
    struct found found = search(handle, latest_serial);
    if (found.request) {
        found.request->is_being_cancelled = false;
        operation_complete_truncated(call, &found.request->operation, status);
        if (!found.request->is_persistent && !keeps_handles)
            forget(found);
    }
    handles_unlock(&requests);
}

/* Removes a request, and returns a copy. That has no operation if there was none. */
static struct request take(MPI_Request handle, uint64_t latest_serial)
{
    struct request copy = {0};
    handles_lock(&requests);
    struct found found = search(handle, latest_serial);
    if (found.request) {
        copy = *found.request;
        forget(found);
    }
    if (copy.is_persistent)
        release_persistent(&copy.operation);
    handles_unlock(&requests);
    return copy;
}

OUT_OF_LINE void request_fail(struct call *call, MPI_Request handle, uint64_t latest_serial)
{
    struct request request = take(handle, latest_serial);
    operation_close_unfinished(call, &request.operation, FATE_FAILED);
}

void request_start(struct mpi_call *call, int count, const MPI_Request *handles)
{
    handles_lock(&requests);
    for (int i = 0; handles && i < count; i++) {
        struct request *request = search(handles[i], UINT64_MAX).request;
        if (request && request->is_persistent && !request->operation.request)
            operation_post(&call->call, &request->operation);
    }
    handles_unlock(&requests);
}

void request_cancel(const MPI_Request *handle)
{
    handles_lock(&requests);
    struct request *request = handle ? search(*handle, UINT64_MAX).request : NULL;
    if (request)
        request->is_being_cancelled = true;
    handles_unlock(&requests);
}

void request_free(struct mpi_call *call, const MPI_Request *handle)
{
    struct request request = handle ? take(*handle, UINT64_MAX) : (struct request){0};
    if (!request.operation.request)
        return;
    /* A cancel is usually followed by a free. One test, which does not wait, tells its result. */
    MPI_Status status;
    int is_complete = 0;
    bool is_receive = operation_is_receive(&request.operation);
    if (is_receive ? may_test_receives
                   : request.is_being_cancelled || request.operation.kind != OPERATION_SEND)
        PMPI_Request_get_status(*handle, &is_complete, &status);
    if (is_complete)
        write_completion(&call->call, &request, &status);
    else
        operation_close_unfinished(&call->call, &request.operation,
                                   is_receive && request.is_being_cancelled ? FATE_CANCELLING
                                                                            : FATE_FREED);
}

bool request_any_receive_is_open(void)
{
    bool found = false;
    handles_lock(&requests);
    for (size_t i = 0; i < requests.objects.capacity && !found; i++)
        for (const struct request *request = handles_object(requests.objects.cells[i].value);
             request; request = request->older)
            found |= request->operation.request && operation_is_receive(&request->operation);
    handles_unlock(&requests);
    return found;
}

void request_forget_persistent(const MPI_Request *handle, uint64_t latest_serial)
{
    if (!handle)
        return;
    handles_lock(&requests);
    struct found found = search(*handle, latest_serial);
    if (found.request && found.request->is_persistent) {
        release_persistent(&found.request->operation);
        forget(found);
    }
    handles_unlock(&requests);
}
