#include "trace/merge/location.h"

/* MPI has one lock for each window and target. */
enum { LOCK_ID = 0, MPI_IO_PARADIGM = 0 };

/* Odd ids are those of requests, even ones are shared. */
static uint64_t request_id(uint64_t request)
{
    return 2 * request + 1;
}

static uint64_t rma_key(uint32_t window, uint32_t target)
{
    return (uint64_t)window << 32 | target;
}

static void remember_request(struct location *location, enum journal_kind kind)
{
    const struct walker *walker = &location->walker;
    location_note(location, map_put(&location->other_requests, walker->request,
                                    (uint64_t)kind << 32 | walker->handle));
}

static uint64_t open_operation(struct location *location)
{
    const struct walker *walker = &location->walker;
    if (walker->record->posts) {
        remember_request(location, JOURNAL_WINDOW);
        return request_id(walker->request);
    }
    uint32_t target = walker->record->fields[1];
    uint64_t key = rma_key(walker->handle, target), place = map_get(&location->rma_places, key);
    if (place != MAP_ABSENT) {
        location->rma_open.items[place].locally_complete = false;
        return location->rma_open.items[place].id;
    }
    struct rma_operations operations = {walker->handle, target,
                                        2 * (walker->thread_bits | location->rma_count++), false};
    trace_status status = array_push(&location->rma_open, operations);
    location_note(location, status == TRACE_OK
                                ? map_put(&location->rma_places, key, location->rma_open.count - 1)
                                : status);
    return operations.id;
}

/* Returns whether the operations are still listed at that place. */
static bool complete_operations(struct location *location, size_t place, bool remotely,
                                bool finally)
{
    struct rma_operations *operations = &location->rma_open.items[place];
    if (!operations->locally_complete)
        LOCATION_WRITE(location, RmaOpCompleteNonBlocking, operations->window, operations->id);
    operations->locally_complete = true;
    if (remotely)
        LOCATION_WRITE(location, RmaOpCompleteRemote, operations->window, operations->id);
    if (!finally)
        return true;
    map_take(&location->rma_places, rma_key(operations->window, operations->target));
    *operations = location->rma_open.items[--location->rma_open.count];
    if (place < location->rma_open.count)
        location_note(location, map_put(&location->rma_places,
                                        rma_key(operations->window, operations->target), place));
    return false;
}

static void complete_window(struct location *location, uint32_t window, uint32_t target,
                            bool remotely, bool finally)
{
    if (target != JOURNAL_ANY) {
        uint64_t place = map_get(&location->rma_places, rma_key(window, target));
        if (place != MAP_ABSENT)
            complete_operations(location, place, remotely, finally);
        return;
    }
    for (size_t place = 0; place < location->rma_open.count;)
        if (location->rma_open.items[place].window != window ||
            complete_operations(location, place, remotely, finally))
            place++;
}

void location_end_rma_collective(struct location *location, const struct walker_frame *frame)
{
    OTF2_CollectiveOp operation = frame->fields[0];
    complete_window(location, frame->handle, JOURNAL_ANY, false, true);
    if (operation == OTF2_COLLECTIVE_OP_CREATE_HANDLE ||
        operation == OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE)
        LOCATION_WRITE(location, RmaWinCreate, frame->handle);
    else if (operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE ||
             operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE)
        LOCATION_WRITE(location, RmaWinDestroy, frame->handle);
    LOCATION_WRITE(location, RmaCollectiveEnd, operation, frame->fields[2], frame->handle,
                   OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
}

bool location_cancel_rma_or_io(struct location *location)
{
    uint64_t request = location->walker.request;
    uint64_t known = map_take(&location->other_requests, request);
    if (known >> 32 == JOURNAL_FILE)
        LOCATION_WRITE(location, IoOperationCancelled, (uint32_t)known, request);
    else if (known >> 32 == JOURNAL_WINDOW)
        LOCATION_WRITE(location, RmaOpCompleteNonBlocking, (uint32_t)known, request_id(request));
    return known != MAP_ABSENT;
}

static void write_io(struct location *location, unsigned kind)
{
    const struct walker *walker = &location->walker;
    const uint64_t *fields = walker->record->fields;
    uint32_t file = walker->handle;
    switch (kind) {
    case JOURNAL_IO_BEGIN:
        remember_request(location, JOURNAL_FILE);
        LOCATION_WRITE(location, IoOperationBegin, file, fields[1], fields[2], fields[3],
                       walker->request);
        if (fields[2] & OTF2_IO_OPERATION_FLAG_NON_BLOCKING)
            LOCATION_WRITE(location, IoOperationIssued, file, walker->request);
        break;
    case JOURNAL_IO_DONE:
        map_take(&location->other_requests, walker->request);
        LOCATION_WRITE(location, IoOperationComplete, file, fields[2], walker->request);
        break;
    case JOURNAL_IO_OPEN:
        LOCATION_WRITE(location, IoCreateHandle, file, fields[1], fields[2], fields[3]);
        break;
    case JOURNAL_IO_CLOSE:
        if (fields[1])
            LOCATION_WRITE(location, IoDeleteFile, MPI_IO_PARADIGM, file);
        LOCATION_WRITE(location, IoDestroyHandle, file);
        break;
    case JOURNAL_IO_SEEK:
        LOCATION_WRITE(location, IoSeek, file, fields[1], fields[2], fields[3]);
        break;
    case JOURNAL_IO_DELETE:
        LOCATION_WRITE(location, IoDeleteFile, MPI_IO_PARADIGM, file);
        break;
    default:
        break;
    }
}

void location_write_rma_or_io(struct location *location, unsigned kind)
{
    const struct walker *walker = &location->walker;
    const struct rank *rank = location->rank;
    const uint64_t *fields = walker->record->fields;
    uint32_t window = walker->handle;
    switch (kind) {
    case JOURNAL_RMA_PUT:
        LOCATION_WRITE(location, RmaPut, window, fields[1], fields[2], open_operation(location));
        break;
    case JOURNAL_RMA_GET:
        LOCATION_WRITE(location, RmaGet, window, fields[1], fields[2], open_operation(location));
        break;
    case JOURNAL_RMA_ATOMIC:
        LOCATION_WRITE(location, RmaAtomic, window, fields[1], fields[5], fields[2], fields[4],
                       open_operation(location));
        break;
    case JOURNAL_RMA_LOCK:
        LOCATION_WRITE(location, RmaRequestLock, window, fields[1], LOCK_ID, fields[2]);
        break;
    case JOURNAL_RMA_COLLECTIVE:
        LOCATION_WRITE(location, RmaCollectiveBegin);
        break;
    case JOURNAL_RMA_DONE:
        map_take(&location->other_requests, walker->request);
        LOCATION_WRITE(location, RmaOpCompleteNonBlocking, window, request_id(walker->request));
        break;
    case JOURNAL_RMA_COMPLETE:
        complete_window(location, window, fields[1], fields[2], fields[2]);
        break;
    case JOURNAL_RMA_UNLOCK:
        complete_window(location, window, fields[1], true, true);
        LOCATION_WRITE(location, RmaReleaseLock, window, fields[1], LOCK_ID);
        break;
    case JOURNAL_RMA_GROUP_SYNC:
        LOCATION_WRITE(location, RmaGroupSync, fields[1], window,
                       map_get(&rank->groups, fields[2]));
        break;
    case JOURNAL_RMA_SYNC:
        LOCATION_WRITE(location, RmaSync, window,
                       rank->comms.items[rank->window_comms.items[window]].own,
                       OTF2_RMA_SYNC_TYPE_MEMORY);
        break;
    default:
        write_io(location, kind);
    }
}
