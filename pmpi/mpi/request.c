#include "pmpi/mpi/request.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { ALLOCATED_AT_ONCE = 256 };

static struct handle_table requests = HANDLE_TABLE_EMPTY;
static struct request *unused;
static _Atomic uint64_t serial;

static __attribute__((noinline)) bool make_room(void)
{
    KEEP_ERRNO;
    struct request *batch = unused ? NULL : calloc(ALLOCATED_AT_ONCE, sizeof *batch);
    for (int i = 0; batch && i < ALLOCATED_AT_ONCE; i++) {
        batch[i].older = unused;
        unused = &batch[i];
    }
    return map_reserve(&requests.objects) == TRACE_OK && unused;
}

uint64_t request_latest_serial(void)
{
    return atomic_load_explicit(&serial, memory_order_acquire);
}

void request_add(struct mpi_call *call, MPI_Request handle)
{
    if (call->operation.kind == OPERATION_NONE)
        return;
    handles_lock(&requests);
    if (likely(unused && map_has_room(&requests.objects)) || make_room()) {
        struct request *request = unused;
        struct map_cell *cell = map_probe(&requests.objects, HANDLE_KEY(handle));
        unused = request->older;
        *request =
            (struct request){call->operation, handles_object(cell->value),
                             request_latest_serial() + 1, call->form == FORM_PERSISTENT, false};
        atomic_store_explicit(&serial, request->serial, memory_order_release);
        map_fill(&requests.objects, cell, HANDLE_KEY(handle), (uintptr_t)request);
    }
    handles_unlock(&requests);
}

/* The table is locked. `newer` is the request above the one found, if there is one. */
static inline struct request *search(MPI_Request handle, uint64_t latest_serial,
                                     struct request **newer)
{
    struct request *request = handles_object(map_get(&requests.objects, HANDLE_KEY(handle)));
    for (*newer = NULL; request && request->serial > latest_serial; request = request->older)
        *newer = request;
    return request;
}

struct request *request_find(MPI_Request handle, uint64_t latest_serial)
{
    struct request *newer;
    handles_lock(&requests);
    struct request *request = search(handle, latest_serial, &newer);
    handles_unlock(&requests);
    return request;
}

/* Copies the request out in one step with removing it, since threads can share a handle. */
static inline bool take(MPI_Request handle, uint64_t latest_serial, bool even_if_persistent,
                        struct request *copy)
{
    struct request *newer;
    handles_lock(&requests);
    struct request *request = search(handle, latest_serial, &newer);
    if (request) {
        *copy = *request;
        request->operation.request = 0;
        request->is_being_cancelled = false;
    }
    if (request && (even_if_persistent || !request->is_persistent)) {
        if (newer)
            newer->older = request->older;
        else if (request->older)
            map_probe(&requests.objects, HANDLE_KEY(handle))->value = (uintptr_t)request->older;
        else
            map_take(&requests.objects, HANDLE_KEY(handle));
        request->older = unused;
        unused = request;
    }
    handles_unlock(&requests);
    return request;
}

static inline void write_completion(struct call *call, struct request *request,
                                    const MPI_Status *status)
{
    int cancelled = 0;
    if (unlikely(request->is_being_cancelled))
        PMPI_Test_cancelled(status, &cancelled);
    if (cancelled)
        operation_give_up(call, &request->operation, JOURNAL_CANCELLED);
    else
        operation_complete(call, &request->operation, status);
}

void request_complete(struct call *call, MPI_Request handle, uint64_t latest_serial,
                      const MPI_Status *status)
{
    struct request request;
    if (take(handle, latest_serial, false, &request))
        write_completion(call, &request, status);
}

void request_fail(struct call *call, MPI_Request handle, uint64_t latest_serial)
{
    struct request request;
    if (take(handle, latest_serial, true, &request))
        operation_give_up(call, &request.operation, JOURNAL_CANCELLED);
}

void request_observe(struct call *call, MPI_Request handle, const MPI_Status *status)
{
    struct request copy = {0}, *newer;
    handles_lock(&requests);
    struct request *request = search(handle, UINT64_MAX, &newer);
    if (request) {
        copy = *request;
        request->operation.request = 0;
    }
    handles_unlock(&requests);
    write_completion(call, &copy, status);
}

void request_start(struct mpi_call *call, int count, const MPI_Request *handles)
{
    for (int i = 0; handles && i < count; i++) {
        struct request *request = request_find(handles[i], UINT64_MAX);
        if (request && request->is_persistent && !request->operation.request)
            operation_post(&call->call, &request->operation);
    }
}

void request_cancel(const MPI_Request *handle)
{
    struct request *request = handle ? request_find(*handle, UINT64_MAX) : NULL;
    if (request)
        request->is_being_cancelled = true;
}

void request_free(struct mpi_call *call, const MPI_Request *handle)
{
    struct request request;
    if (!handle || !take(*handle, UINT64_MAX, true, &request) || !request.operation.request)
        return;
    /* A cancel is usually followed by a free. One look, which does not wait, tells how it went. */
    MPI_Status status;
    int is_complete = 0;
    if (request.is_being_cancelled || request.operation.kind != OPERATION_SEND)
        PMPI_Request_get_status(*handle, &is_complete, &status);
    if (is_complete)
        write_completion(&call->call, &request, &status);
    else
        operation_give_up(&call->call, &request.operation, JOURNAL_ABANDONED);
}
