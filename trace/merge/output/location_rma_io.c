/* Writes the events of one-sided communication and of file operations. */
#include "trace/merge/output/location.h"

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

static void remember_request(struct location_writer *writer, enum journal_kind kind)
{
    const struct walker *walker = &writer->walker;
    location_check(writer, map_put(&writer->other_requests, walker->request,
                                   (uint64_t)kind << 32 | walker->handle));
}

static uint64_t open_operation(struct location_writer *writer)
{
    const struct walker *walker = &writer->walker;
    if (walker->record->posts) {
        remember_request(writer, JOURNAL_WINDOW);
        return request_id(walker->request);
    }
    uint32_t target = walker->record->fields[1];
    uint64_t key = rma_key(walker->handle, target), index = map_get(&writer->rma_indexes, key);
    if (index != MAP_ABSENT) {
        writer->rma_open.items[index].locally_complete = false;
        return writer->rma_open.items[index].id;
    }
    struct rma_operations operations = {walker->handle, target,
                                        2 * (walker->thread_bits | writer->rma_count++), false};
    trace_status status = array_push(&writer->rma_open, operations);
    location_check(writer, status == TRACE_OK
                               ? map_put(&writer->rma_indexes, key, writer->rma_open.count - 1)
                               : status);
    return operations.id;
}

/* Returns whether the operations are still listed at that index. */
static bool complete_operations(struct location_writer *writer, size_t index, bool remotely,
                                bool finally)
{
    struct rma_operations *operations = &writer->rma_open.items[index];
    if (!operations->locally_complete)
        LOCATION_WRITE(writer, RmaOpCompleteNonBlocking, operations->window, operations->id);
    operations->locally_complete = true;
    if (remotely)
        LOCATION_WRITE(writer, RmaOpCompleteRemote, operations->window, operations->id);
    if (!finally)
        return true;
    map_take(&writer->rma_indexes, rma_key(operations->window, operations->target));
    *operations = writer->rma_open.items[--writer->rma_open.count];
    if (index < writer->rma_open.count)
        location_check(writer, map_put(&writer->rma_indexes,
                                       rma_key(operations->window, operations->target), index));
    return false;
}

static void complete_window(struct location_writer *writer, uint32_t window, uint32_t target,
                            bool remotely, bool finally)
{
    if (target != JOURNAL_ANY) {
        uint64_t index = map_get(&writer->rma_indexes, rma_key(window, target));
        if (index != MAP_ABSENT)
            complete_operations(writer, index, remotely, finally);
        return;
    }
    for (size_t index = 0; index < writer->rma_open.count;)
        if (writer->rma_open.items[index].window != window ||
            complete_operations(writer, index, remotely, finally))
            index++;
}

void location_complete_window(struct location_writer *writer, uint32_t window)
{
    complete_window(writer, window, JOURNAL_ANY, false, true);
}

void location_end_rma_collective(struct location_writer *writer, const struct walker_frame *frame)
{
    OTF2_CollectiveOp operation = frame->fields[0];
    location_complete_window(writer, frame->handle);
    if (operation == OTF2_COLLECTIVE_OP_CREATE_HANDLE ||
        operation == OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE)
        LOCATION_WRITE(writer, RmaWinCreate, frame->handle);
    else if (operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE ||
             operation == OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE)
        LOCATION_WRITE(writer, RmaWinDestroy, frame->handle);
    LOCATION_WRITE(writer, RmaCollectiveEnd, operation, frame->fields[2], frame->handle,
                   OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
}

bool location_cancel_rma_or_io(struct location_writer *writer)
{
    uint64_t request = writer->walker.request;
    uint64_t known = map_take(&writer->other_requests, request);
    if (known >> 32 == JOURNAL_FILE)
        LOCATION_WRITE(writer, IoOperationCancelled, (uint32_t)known, request);
    else if (known >> 32 == JOURNAL_WINDOW)
        LOCATION_WRITE(writer, RmaOpCompleteNonBlocking, (uint32_t)known, request_id(request));
    return known != MAP_ABSENT;
}

static void write_io(struct location_writer *writer, unsigned kind)
{
    const struct walker *walker = &writer->walker;
    const uint64_t *fields = walker->record->fields;
    uint32_t file = walker->handle;
    switch (kind) {
    case JOURNAL_IO_BEGIN:
        remember_request(writer, JOURNAL_FILE);
        if (fields[4])
            event_add_attribute(&writer->file, ATTRIBUTE_OFFSET, fields[4] - 1);
        LOCATION_WRITE(writer, IoOperationBegin, file, fields[1], fields[2], fields[3],
                       walker->request);
        if (fields[2] & OTF2_IO_OPERATION_FLAG_NON_BLOCKING)
            LOCATION_WRITE(writer, IoOperationIssued, file, walker->request);
        break;
    case JOURNAL_IO_DONE:
        map_take(&writer->other_requests, walker->request);
        LOCATION_WRITE(writer, IoOperationComplete, file, fields[2], walker->request);
        break;
    case JOURNAL_IO_OPEN:
        LOCATION_WRITE(writer, IoCreateHandle, file, fields[1], fields[2], fields[3]);
        break;
    case JOURNAL_IO_CLOSE:
        if (fields[1])
            LOCATION_WRITE(writer, IoDeleteFile, MPI_IO_PARADIGM, file);
        LOCATION_WRITE(writer, IoDestroyHandle, file);
        break;
    case JOURNAL_IO_SEEK:
        LOCATION_WRITE(writer, IoSeek, file, fields[1], fields[2], fields[3]);
        break;
    case JOURNAL_IO_DELETE:
        LOCATION_WRITE(writer, IoDeleteFile, MPI_IO_PARADIGM, file);
        break;
    default:
        break;
    }
}

void location_write_rma_or_io(struct location_writer *writer, unsigned kind)
{
    const struct walker *walker = &writer->walker;
    const struct local_defs *defs = &writer->rank->defs;
    const uint64_t *fields = walker->record->fields;
    uint32_t window = walker->handle;
    switch (kind) {
    case JOURNAL_RMA_PUT:
        LOCATION_WRITE(writer, RmaPut, window, fields[1], fields[2], open_operation(writer));
        break;
    case JOURNAL_RMA_GET:
        LOCATION_WRITE(writer, RmaGet, window, fields[1], fields[2], open_operation(writer));
        break;
    case JOURNAL_RMA_ATOMIC:
        LOCATION_WRITE(writer, RmaAtomic, window, fields[1], fields[5], fields[2], fields[4],
                       open_operation(writer));
        break;
    case JOURNAL_RMA_LOCK:
        LOCATION_WRITE(writer, RmaRequestLock, window, fields[1], LOCK_ID, fields[2]);
        break;
    case JOURNAL_RMA_COLLECTIVE:
        LOCATION_WRITE(writer, RmaCollectiveBegin);
        break;
    case JOURNAL_RMA_DONE:
        map_take(&writer->other_requests, walker->request);
        LOCATION_WRITE(writer, RmaOpCompleteNonBlocking, window, request_id(walker->request));
        break;
    case JOURNAL_RMA_COMPLETE:
        complete_window(writer, window, fields[1], fields[2], fields[2]);
        break;
    case JOURNAL_RMA_UNLOCK:
        complete_window(writer, window, fields[1], true, true);
        LOCATION_WRITE(writer, RmaReleaseLock, window, fields[1], LOCK_ID);
        break;
    case JOURNAL_RMA_GROUP_SYNC:
        LOCATION_WRITE(writer, RmaGroupSync, fields[1], window, map_get(&defs->groups, fields[2]));
        break;
    case JOURNAL_RMA_SYNC:
        LOCATION_WRITE(writer, RmaSync, window,
                       defs->comms.items[defs->window_comms.items[window]].own,
                       OTF2_RMA_SYNC_TYPE_MEMORY);
        break;
    default:
        write_io(writer, kind);
    }
}
