/* Turns the records of messages, collectives, one-sided communication and I/O into operations. */
#include <string.h>

#include "trace/read/scan.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { MOST_AWAITED_REQUESTS = 4096 };

static const struct region *current_region(const struct scan *scan)
{
    uint32_t region = scan->open_call == NONE ? scan->catalog->unknown_region
                                              : scan->stack.items[scan->open_call].region;
    return &scan->model->defs.regions.items[region];
}

static inline struct operation describe(enum step step, enum pending_kind kind, uint64_t request)
{
    return (struct operation){.what = {.kind = kind,
                                       .comm = NONE,
                                       .peer = NONE,
                                       .tag = NONE,
                                       .operation = NONE,
                                       .root = NONE,
                                       .is_request = step != STEP_WHOLE},
                              .request = request,
                              .step = step};
}

/* The world rank of a communicator's member, or NONE. */
static inline uint32_t world_rank(const struct scan *scan, uint32_t comm, uint32_t member)
{
    if (comm == NONE)
        return NONE;
    const struct definitions *defs = &scan->model->defs;
    const struct group *peers = definitions_peers(defs, comm, scan->rank_number);
    if (peers->is_self)
        return member == 0 ? scan->rank_number : NONE;
    if (peers->global)
        return member < defs->ranks.count ? member : NONE;
    return member < peers->size ? peers->ranks[member] : NONE;
}

static inline uint32_t kept_call(const struct scan *scan)
{
    return scan->now < scan->model->from ? NONE : scan->call;
}

/* Adds where and when, and passes the operation on. */
static inline trace_status submit(struct scan *scan, struct operation *operation)
{
    const struct frame *frame =
        scan->open_call == NONE ? NULL : &scan->stack.items[scan->open_call];
    operation->what.location = scan->location;
    operation->what.site = frame ? frame->site : NONE;
    operation->what.time = frame && operation->step == STEP_STUCK ? frame->enter : scan->now;
    operation->call = kept_call(scan);
    operation->first_call = frame && operation->step == STEP_WHOLE ? frame->index : operation->call;
    scan->completed |= operation->step != STEP_START;
    if (scan->queueing)
        return array_push(&scan->queue,
                          (struct queued_operation){*operation, scan->now, scan->queue.count});
    if (scan->communicating != scan->location) {
        scan->needs_queue = scan->communicating != NONE;
        if (scan->needs_queue)
            return TRACE_FAILED; /* only to stop: the rank is read again */
        scan->communicating = scan->location;
    }
    return ledger_enter(&scan->ledger, operation);
}

static inline OTF2_CallbackCode record(struct scan *scan, uint64_t time,
                                       struct operation *operation)
{
    scan_clock(scan, time);
    if (scan->open_call != NONE)
        return scan_proceed(scan, submit(scan, operation));
    trace_status status = scan_open_unknown_call(scan);
    if (status == TRACE_OK)
        status = submit(scan, operation);
    return scan_proceed(scan, status == TRACE_OK ? scan_close_unknown_call(scan) : status);
}

static OTF2_CallbackCode skip_undefined(struct scan *scan)
{
    scan->flaws[FLAW_UNDEFINED]++;
    return OTF2_CALLBACK_SUCCESS;
}

static int compare_queued(const void *left, const void *right)
{
    const struct queued_operation *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->serial, b->serial);
}

trace_status scan_drain_queue(struct scan *scan)
{
    array_sort(&scan->queue, compare_queued);
    for (size_t i = 0; i < scan->queue.count; i++)
        TRACE_TRY(ledger_enter(&scan->ledger, &scan->queue.items[i].operation));
    array_free(&scan->queue);
    return TRACE_OK;
}

/* Returns whether the peer exists. */
static inline bool address(const struct scan *scan, struct pending *what, uint32_t comm_id,
                           uint32_t peer, uint32_t tag, uint64_t bytes)
{
    what->comm = catalog_index(scan->catalog, ENTRY_COMM, comm_id);
    what->peer = world_rank(scan, what->comm, peer);
    what->tag = tag;
    what->bytes = bytes;
    return what->peer != NONE;
}

/* An id that no writer gives a request. */
static uint64_t early_send_request(const struct scan *scan)
{
    return UINT64_MAX - 1 - scan->location;
}

trace_status scan_complete_early_send(struct scan *scan)
{
    struct operation send = describe(STEP_COMPLETE, PENDING_SEND, early_send_request(scan));
    return submit(scan, &send);
}

static OTF2_CallbackCode on_send(EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                                 uint64_t bytes)
{
    struct scan *scan = context;
    bool first = scan->open_call != NONE && !scan->has_send;
    bool early = first && time < scan->model->from;
    struct operation send =
        describe(early ? STEP_START : STEP_WHOLE, PENDING_SEND, early_send_request(scan));
    if (!address(scan, &send.what, comm, peer, tag, bytes))
        return skip_undefined(scan);
    if (first) {
        scan->has_send = true;
        scan->send = send.what;
    }
    return record(scan, time, &send);
}

static OTF2_CallbackCode on_isend(EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                                  uint64_t bytes, uint64_t request)
{
    struct operation send = describe(STEP_START, PENDING_SEND, request);
    return address(context, &send.what, comm, peer, tag, bytes) ? record(context, time, &send)
                                                                : skip_undefined(context);
}

static OTF2_CallbackCode on_recv(EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                                 uint64_t bytes)
{
    struct operation receive = describe(STEP_WHOLE, PENDING_RECEIVE, 0);
    return address(context, &receive.what, comm, peer, tag, bytes) ? record(context, time, &receive)
                                                                   : skip_undefined(context);
}

static OTF2_CallbackCode on_irecv(EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                                  uint64_t bytes, uint64_t request)
{
    struct operation receive = describe(STEP_COMPLETE, PENDING_RECEIVE, request);
    return address(context, &receive.what, comm, peer, tag, bytes) ? record(context, time, &receive)
                                                                   : skip_undefined(context);
}

/* For the records that hold nothing but a request. */
#define REQUEST_CALLBACK(name, step, kind)                                                         \
    static OTF2_CallbackCode name(EVENT_PARAMETERS, uint64_t request)                              \
    {                                                                                              \
        struct operation operation = describe(step, kind, request);                                \
        return record(context, time, &operation);                                                  \
    }

REQUEST_CALLBACK(on_isend_complete, STEP_COMPLETE, PENDING_SEND)
REQUEST_CALLBACK(on_irecv_request, STEP_START, PENDING_RECEIVE)
REQUEST_CALLBACK(on_collective_request, STEP_START, PENDING_COLLECTIVE)
REQUEST_CALLBACK(on_cancelled, STEP_CANCEL, PENDING_UNKNOWN)

static uint32_t world_root(const struct scan *scan, uint32_t comm, uint32_t root)
{
    return root == OTF2_COLLECTIVE_ROOT_SELF         ? scan->rank_number
           : root == OTF2_COLLECTIVE_ROOT_THIS_GROUP ? ROOT_BYSTANDER
                                                     : world_rank(scan, comm, root);
}

static OTF2_CallbackCode record_collective(struct scan *scan, uint64_t time,
                                           const OTF2_AttributeList *attributes,
                                           struct operation *collective, uint32_t root)
{
    OTF2_AttributeValue sources;
    if (collective->what.comm == NONE)
        return skip_undefined(scan);
    bool has_sources = scan_attribute(scan, attributes, ATTRIBUTE_SOURCES, &sources);
    collective->neighbourhood = has_sources || current_region(scan)->group == GROUP_NEIGHBOURHOOD;
    collective->what.root =
        has_sources                 ? catalog_index(scan->catalog, ENTRY_GROUP, sources.groupRef)
        : collective->neighbourhood ? NONE
                                    : world_root(scan, collective->what.comm, root);
    return record(scan, time, collective);
}

static struct operation describe_collective(enum step step, uint64_t request,
                                            OTF2_CollectiveOp operation, uint32_t comm,
                                            uint64_t sent, uint64_t received)
{
    struct operation collective = describe(step, PENDING_COLLECTIVE, request);
    collective.what.comm = comm;
    collective.what.operation = operation;
    collective.what.bytes = sent;
    collective.received = received;
    return collective;
}

static OTF2_CallbackCode on_collective(EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                       OTF2_CommRef id, uint32_t root, uint64_t sent,
                                       uint64_t received)
{
    struct scan *scan = context;
    struct operation collective = describe_collective(
        STEP_WHOLE, 0, operation, catalog_index(scan->catalog, ENTRY_COMM, id), sent, received);
    return record_collective(scan, time, attributes, &collective, root);
}

static OTF2_CallbackCode on_collective_complete(EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                                OTF2_CommRef id, uint32_t root, uint64_t sent,
                                                uint64_t received, uint64_t request)
{
    struct scan *scan = context;
    struct operation collective =
        describe_collective(STEP_COMPLETE, request, operation,
                            catalog_index(scan->catalog, ENTRY_COMM, id), sent, received);
    return record_collective(scan, time, attributes, &collective, root);
}

/* Other paradigms, such as those of GPUs, have windows too. They give NONE. */
static uint32_t mpi_window(const struct scan *scan, uint32_t id)
{
    return scan->open_call == NONE ? NONE : catalog_index(scan->catalog, ENTRY_WINDOW, id);
}

static OTF2_CallbackCode on_window_collective(EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                              OTF2_RmaSyncLevel level, OTF2_RmaWinRef id,
                                              uint32_t root, uint64_t sent, uint64_t received)
{
    struct operation collective =
        describe_collective(STEP_WHOLE, 0, operation, mpi_window(context, id), 0, 0);
    return collective.what.comm == NONE ? OTF2_CALLBACK_SUCCESS
                                        : record(context, time, &collective);
}

static trace_status signal_group(struct scan *scan, uint32_t window, const struct group *group,
                                 enum pending_kind kind, enum epoch_tag tag)
{
    for (uint32_t i = 0; i < group->size + group->is_self; i++) {
        struct operation signal = describe(STEP_WHOLE, kind, 0);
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
        const char *function;
        enum pending_kind kind;
        enum epoch_tag tag;
    } signals[] = {{"MPI_Win_post", PENDING_SEND, EPOCH_POST_TO_START},
                   {"MPI_Win_post", PENDING_SEND, EPOCH_POST_TO_COMPLETE},
                   {"MPI_Win_start", PENDING_RECEIVE, EPOCH_POST_TO_START},
                   {"MPI_Win_complete", PENDING_RECEIVE, EPOCH_POST_TO_COMPLETE},
                   {"MPI_Win_complete", PENDING_SEND, EPOCH_COMPLETE_TO_WAIT},
                   {"MPI_Win_wait", PENDING_RECEIVE, EPOCH_COMPLETE_TO_WAIT},
                   {"MPI_Win_test", PENDING_RECEIVE, EPOCH_COMPLETE_TO_WAIT}};
    struct scan *scan = context;
    uint32_t window = mpi_window(scan, id),
             group = catalog_index(scan->catalog, ENTRY_GROUP, group_id);
    trace_status status = TRACE_OK;
    scan_clock(scan, time);
    for (size_t i = 0; i < COUNT_OF(signals) && status == TRACE_OK; i++)
        if (window != NONE && group != NONE &&
            !strcmp(current_region(scan)->name, signals[i].function))
            status = signal_group(scan, window, &scan->model->defs.groups.items[group],
                                  signals[i].kind, signals[i].tag);
    return scan_proceed(scan, status);
}

static OTF2_CallbackCode record_access(struct scan *scan, uint64_t time, uint32_t id,
                                       struct one_sided access)
{
    scan_clock(scan, time);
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

static OTF2_CallbackCode record_io(struct scan *scan, uint64_t time, enum step step,
                                   uint32_t handle, uint64_t matching, enum io_kind kind,
                                   uint64_t bytes)
{
    struct operation io = describe(step, PENDING_IO, hash_combine(handle, matching));
    io.what.peer = catalog_index(scan->catalog, ENTRY_HANDLE, handle);
    io.what.operation = kind;
    io.what.bytes = bytes;
    scan_clock(scan, time);
    return scan_proceed(scan, io.what.peer == NONE ? TRACE_OK : submit(scan, &io));
}

static OTF2_CallbackCode on_io_begin(EVENT_PARAMETERS, OTF2_IoHandleRef handle,
                                     OTF2_IoOperationMode mode, OTF2_IoOperationFlag flags,
                                     uint64_t bytes, uint64_t matching)
{
    enum io_kind kind = mode == OTF2_IO_OPERATION_MODE_READ    ? IO_READ
                        : mode == OTF2_IO_OPERATION_MODE_WRITE ? IO_WRITE
                                                               : IO_OTHER;
    return record_io(context, time, STEP_START, handle, matching, kind, bytes);
}

static OTF2_CallbackCode on_io_complete(EVENT_PARAMETERS, OTF2_IoHandleRef handle, uint64_t bytes,
                                        uint64_t matching)
{
    return record_io(context, time, STEP_COMPLETE, handle, matching, IO_OTHER,
                     bytes == OTF2_UNDEFINED_UINT64 ? 0 : bytes);
}

static OTF2_CallbackCode on_io_cancelled(EVENT_PARAMETERS, OTF2_IoHandleRef handle,
                                         uint64_t matching)
{
    return record_io(context, time, STEP_CANCEL, handle, matching, IO_OTHER, 0);
}

/* Opening, closing and seeking have one record, at the end of their call. */
static OTF2_CallbackCode on_io_close(EVENT_PARAMETERS, OTF2_IoHandleRef handle)
{
    struct scan *scan = context;
    uint32_t file = catalog_index(scan->catalog, ENTRY_HANDLE, handle);
    scan_clock(scan, time);
    uint32_t call = kept_call(scan);
    if (file == NONE || call == NONE)
        return OTF2_CALLBACK_SUCCESS;
    struct io_operation io = {0,
                              scan->rank->calls.items[call].enter,
                              earlier(scan->now, scan->model->to),
                              call,
                              file,
                              IO_OTHER};
    return scan_proceed(scan, array_push(&scan->rank->io, io));
}

static OTF2_CallbackCode on_io_open(EVENT_PARAMETERS, OTF2_IoHandleRef handle,
                                    OTF2_IoAccessMode mode, OTF2_IoCreationFlag creation,
                                    OTF2_IoStatusFlag flags)
{
    return on_io_close(location, time, position, context, attributes, handle);
}

static OTF2_CallbackCode on_io_seek(EVENT_PARAMETERS, OTF2_IoHandleRef handle, int64_t offset,
                                    OTF2_IoSeekOption whence, uint64_t result)
{
    return on_io_close(location, time, position, context, attributes, handle);
}

static struct operation describe_stuck(const struct scan *scan,
                                       const OTF2_AttributeList *attributes, uint64_t request,
                                       bool is_request)
{
    struct operation stuck = describe(STEP_STUCK, PENDING_UNKNOWN, request);
    struct pending *what = &stuck.what;
    OTF2_AttributeValue value;
    what->is_request = is_request;
    what->awaited = true;
    if (scan_attribute(scan, attributes, ATTRIBUTE_COMM, &value))
        what->comm = catalog_index(scan->catalog, ENTRY_COMM, value.commRef);
    if (scan_attribute(scan, attributes, ATTRIBUTE_SOURCE, &value)) {
        what->kind = PENDING_RECEIVE;
        what->peer = world_rank(scan, what->comm, value.uint32);
    }
    if (scan_attribute(scan, attributes, ATTRIBUTE_TAG, &value))
        what->tag = value.uint32;
    if (scan_attribute(scan, attributes, ATTRIBUTE_OPERATION, &value)) {
        what->kind = PENDING_COLLECTIVE;
        what->operation = value.uint32;
    }
    if (scan_attribute(scan, attributes, ATTRIBUTE_ROOT, &value))
        what->root = world_root(scan, what->comm, value.uint32);
    if (what->root == ROOT_BYSTANDER)
        what->root = NONE;
    return stuck;
}

/* Whether these matter is known only at the call's Leave. */
static OTF2_CallbackCode on_test(EVENT_PARAMETERS, uint64_t request)
{
    struct scan *scan = context;
    scan_clock(scan, time);
    if (scan->tests.count == MOST_AWAITED_REQUESTS)
        return OTF2_CALLBACK_SUCCESS;
    return scan_proceed(scan,
                        array_push(&scan->tests, describe_stuck(scan, attributes, request, true)));
}

trace_status scan_describe_unfinished(struct scan *scan, const OTF2_AttributeList *attributes)
{
    bool completed = scan->completed;
    struct operation stuck = describe_stuck(scan, attributes, 0, false);
    if (stuck.what.kind != PENDING_UNKNOWN || stuck.what.comm != NONE)
        TRACE_TRY(submit(scan, &stuck));
    if (scan->has_send) {
        stuck.what = scan->send;
        stuck.what.is_request = false;
        stuck.what.awaited = true;
        TRACE_TRY(submit(scan, &stuck));
    }
    for (size_t i = 0; i < scan->tests.count; i++)
        TRACE_TRY(submit(scan, &scan->tests.items[i]));
    scan->tests.count = 0;
    scan->completed = completed;
    return TRACE_OK;
}

void scan_register_records(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_EVENT(MpiSend, on_send);
    ON_EVENT(MpiIsend, on_isend);
    ON_EVENT(MpiIsendComplete, on_isend_complete);
    ON_EVENT(MpiRecv, on_recv);
    ON_EVENT(MpiIrecvRequest, on_irecv_request);
    ON_EVENT(MpiIrecv, on_irecv);
    ON_EVENT(MpiRequestTest, on_test);
    ON_EVENT(MpiRequestCancelled, on_cancelled);
    ON_EVENT(MpiCollectiveEnd, on_collective);
    ON_EVENT(NonBlockingCollectiveRequest, on_collective_request);
    ON_EVENT(NonBlockingCollectiveComplete, on_collective_complete);
    ON_EVENT(RmaCollectiveEnd, on_window_collective);
    ON_EVENT(RmaGroupSync, on_group_sync);
    ON_EVENT(RmaPut, on_put);
    ON_EVENT(RmaGet, on_get);
    ON_EVENT(RmaAtomic, on_atomic);
    ON_EVENT(IoOperationBegin, on_io_begin);
    ON_EVENT(IoOperationComplete, on_io_complete);
    ON_EVENT(IoOperationCancelled, on_io_cancelled);
    ON_EVENT(IoCreateHandle, on_io_open);
    ON_EVENT(IoDestroyHandle, on_io_close);
    ON_EVENT(IoSeek, on_io_seek);
}
