/* Turns the records of one-sided communication and of I/O into operations. */
#include "trace/read/scan_submit.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Other paradigms, such as those of GPUs, have windows too. They give NONE. */
static uint32_t mpi_window(const struct scan *scan, uint32_t id)
{
    return scan->open_call == NONE ? NONE : global_defs_index(scan->globals, DEF_WINDOW, id);
}

static OTF2_CallbackCode on_window_collective(EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                              OTF2_RmaSyncLevel level, OTF2_RmaWinRef id,
                                              uint32_t root, uint64_t sent, uint64_t received)
{
    struct operation_event collective =
        describe_collective(PHASE_BLOCKING, 0, operation, mpi_window(context, id), 0, 0);
    return collective.what.comm == NONE ? OTF2_CALLBACK_SUCCESS
                                        : record(context, time, &collective);
}

static trace_status signal_group(struct scan *scan, uint32_t window, const struct group *group,
                                 enum pending_kind kind, enum epoch_tag tag)
{
    for (uint32_t i = 0; i < group->size + group->is_self; i++) {
        struct operation_event signal = describe(PHASE_BLOCKING, kind, 0);
        signal.is_epoch = true;
        signal.what.comm = window;
        signal.what.peer = group->is_self ? scan->rank_number : group->ranks[i];
        signal.what.tag = tag;
        TRACE_TRY(submit(scan, &signal));
    }
    return TRACE_OK;
}

static OTF2_CallbackCode on_group_sync(EVENT_PARAMETERS, OTF2_RmaSyncLevel level, OTF2_RmaWinRef id,
                                       OTF2_GroupRef group_id)
{
    static const struct {
        enum function_trait function;
        enum pending_kind kind;
        enum epoch_tag tag;
    } signals[] = {{TRAIT_OPENS_EXPOSURE, PENDING_SEND, EPOCH_POST_TO_START},
                   {TRAIT_OPENS_EXPOSURE, PENDING_SEND, EPOCH_POST_TO_COMPLETE},
                   {TRAIT_OPENS_ACCESS, PENDING_RECEIVE, EPOCH_POST_TO_START},
                   {TRAIT_CLOSES_ACCESS, PENDING_RECEIVE, EPOCH_POST_TO_COMPLETE},
                   {TRAIT_CLOSES_ACCESS, PENDING_SEND, EPOCH_COMPLETE_TO_WAIT},
                   {TRAIT_CLOSES_EXPOSURE, PENDING_RECEIVE, EPOCH_COMPLETE_TO_WAIT}};
    struct scan *scan = context;
    uint32_t window = mpi_window(scan, id),
             group = global_defs_index(scan->globals, DEF_GROUP, group_id);
    trace_status status = TRACE_OK;
    scan_clock(scan, time);
    for (size_t i = 0; i < COUNT_OF(signals) && status == TRACE_OK; i++)
        if (window != NONE && group != NONE && current_region(scan)->traits & signals[i].function)
            status = signal_group(scan, window, &scan->model->defs.groups.items[group],
                                  signals[i].kind, signals[i].tag);
    return scan_proceed(scan, status);
}

static OTF2_CallbackCode record_access(struct scan *scan, uint64_t time, uint32_t id,
                                       struct one_sided access)
{
    scan_clock(scan, time);
    if (scan_is_on_device(scan))
        return scan_proceed(
            scan, scan_begin_copy(scan, access.kind == ACCESS_PUT, access.sent + access.received));
    access.call = kept_call(scan);
    access.target = world_rank(scan, mpi_window(scan, id), access.target);
    if (access.call == NONE || access.target == NONE)
        return OTF2_CALLBACK_SUCCESS;
    return scan_proceed(scan, array_push(&scan->rank->one_sided, access));
}

static OTF2_CallbackCode on_put(EVENT_PARAMETERS, OTF2_RmaWinRef id, uint32_t target,
                                uint64_t bytes, uint64_t matching)
{
    return record_access(context, time, id, (struct one_sided){bytes, 0, NONE, target, ACCESS_PUT});
}

static OTF2_CallbackCode on_get(EVENT_PARAMETERS, OTF2_RmaWinRef id, uint32_t target,
                                uint64_t bytes, uint64_t matching)
{
    return record_access(context, time, id, (struct one_sided){0, bytes, NONE, target, ACCESS_GET});
}

static OTF2_CallbackCode on_atomic(EVENT_PARAMETERS, OTF2_RmaWinRef id, uint32_t target,
                                   OTF2_RmaAtomicType type, uint64_t sent, uint64_t received,
                                   uint64_t matching)
{
    return record_access(context, time, id,
                         (struct one_sided){sent, received, NONE, target, ACCESS_ATOMIC});
}

static OTF2_CallbackCode on_access_done(EVENT_PARAMETERS, OTF2_RmaWinRef id, uint64_t matching)
{
    scan_clock(context, time);
    return scan_proceed(context, scan_end_copy(context));
}

static OTF2_CallbackCode record_io(struct scan *scan, uint64_t time, enum request_phase phase,
                                   uint32_t handle, uint64_t matching, enum io_kind kind,
                                   uint64_t bytes, bool nonblocking)
{
    struct operation_event io = describe(phase, PENDING_IO, hash_combine(handle, matching));
    io.what.peer = global_defs_index(scan->globals, DEF_HANDLE, handle);
    io.what.operation = kind;
    io.what.bytes = bytes;
    uint32_t comm = scan_note_file(scan, handle);
    io.what.comm = nonblocking ? comm : NONE;
    scan_clock(scan, time);
    enum file_action action = kind == IO_READ    ? FILE_READ
                              : kind == IO_WRITE ? FILE_WRITE
                                                 : FILE_FLUSH;
    bool is_outside = phase == PHASE_START
                          ? scan_note_file_record(scan, io.what.peer, action, bytes)
                          : scan_note_file_result(scan, io.what.peer, bytes);
    return scan_proceed(scan, is_outside || io.what.peer == NONE ? TRACE_OK : submit(scan, &io));
}

static OTF2_CallbackCode on_io_begin(EVENT_PARAMETERS, OTF2_IoHandleRef handle,
                                     OTF2_IoOperationMode mode, OTF2_IoOperationFlag flags,
                                     uint64_t bytes, uint64_t matching)
{
    enum io_kind kind = mode == OTF2_IO_OPERATION_MODE_READ    ? IO_READ
                        : mode == OTF2_IO_OPERATION_MODE_WRITE ? IO_WRITE
                                                               : IO_OTHER;
    return record_io(context, time, PHASE_START, handle, matching, kind, bytes,
                     flags & OTF2_IO_OPERATION_FLAG_NON_BLOCKING);
}

static OTF2_CallbackCode on_io_complete(EVENT_PARAMETERS, OTF2_IoHandleRef handle, uint64_t bytes,
                                        uint64_t matching)
{
    return record_io(context, time, PHASE_COMPLETE, handle, matching, IO_OTHER,
                     bytes == OTF2_UNDEFINED_UINT64 ? 0 : bytes, false);
}

static OTF2_CallbackCode on_io_cancelled(EVENT_PARAMETERS, OTF2_IoHandleRef handle,
                                         uint64_t matching)
{
    return record_io(context, time, PHASE_CANCEL, handle, matching, IO_OTHER, 0, false);
}

/* Opening, closing and seeking have one record, at the end of their call. */
static OTF2_CallbackCode record_other_io(struct scan *scan, uint64_t time, uint32_t handle,
                                         enum file_action action)
{
    uint32_t file = global_defs_index(scan->globals, DEF_HANDLE, handle);
    scan_clock(scan, time);
    scan_note_file(scan, handle);
    uint32_t call = kept_call(scan);
    if (scan_note_file_record(scan, file, action, 0) || file == NONE || call == NONE)
        return OTF2_CALLBACK_SUCCESS;
    struct io_operation io = {0,
                              scan->rank->calls.items[call].enter,
                              earlier(scan->now, scan->model->to),
                              call,
                              file,
                              IO_OTHER,
                              call};
    return scan_proceed(scan, array_push(&scan->rank->io, io));
}

static OTF2_CallbackCode on_io_close(EVENT_PARAMETERS, OTF2_IoHandleRef handle)
{
    return record_other_io(context, time, handle, FILE_CLOSE);
}

static OTF2_CallbackCode on_io_open(EVENT_PARAMETERS, OTF2_IoHandleRef handle,
                                    OTF2_IoAccessMode mode, OTF2_IoCreationFlag creation,
                                    OTF2_IoStatusFlag flags)
{
    return record_other_io(context, time, handle, FILE_OPEN);
}

static OTF2_CallbackCode on_io_seek(EVENT_PARAMETERS, OTF2_IoHandleRef handle, int64_t offset,
                                    OTF2_IoSeekOption whence, uint64_t result)
{
    return record_other_io(context, time, handle, FILE_OTHER);
}

void scan_register_access(struct event_callbacks *callbacks)
{
    callbacks->RmaCollectiveEnd = on_window_collective;
    callbacks->RmaGroupSync = on_group_sync;
    callbacks->RmaPut = on_put;
    callbacks->RmaGet = on_get;
    callbacks->RmaAtomic = on_atomic;
    callbacks->RmaOpCompleteBlocking = on_access_done;
    callbacks->IoOperationBegin = on_io_begin;
    callbacks->IoOperationComplete = on_io_complete;
    callbacks->IoOperationCancelled = on_io_cancelled;
    callbacks->IoCreateHandle = on_io_open;
    callbacks->IoDestroyHandle = on_io_close;
    callbacks->IoSeek = on_io_seek;
}
