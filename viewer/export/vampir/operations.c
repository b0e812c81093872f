/* The records that are kept or left out together: messages, collectives, one-sided and I/O. */
#include "viewer/export/vampir/pass.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Defines on_KIND, which writes the record with these arguments if it is accepted. */
#define OPERATION(kind, parameters, record, ...)                                                   \
    static OTF2_CallbackCode on_##kind(RECORD_PARAMETERS LIST parameters)                          \
    {                                                                                              \
        struct event_pass *pass = context;                                                         \
        if (pass_accept_operation(pass, RECORD, record))                                           \
            PASS_WRITE(pass, kind, ##__VA_ARGS__);                                                 \
        return pass_callback_code(pass);                                                           \
    }

static struct operation_record describe(enum id_space space, enum record_stage stage, uint64_t id)
{
    return (struct operation_record){id, space, stage, .sequence = {NONE, NONE, NONE, NONE}};
}

static struct operation_record posting(enum record_role role, uint64_t request)
{
    struct operation_record record = describe(OF_REQUEST, STAGE_OPEN, request);
    record.role = role;
    return record;
}

static uint32_t new_comm(const struct event_pass *pass, OTF2_CommRef comm)
{
    return renumbered(&pass->cut->layout.comms, comm);
}

static uint32_t new_window(const struct event_pass *pass, OTF2_RmaWinRef window)
{
    return renumbered(&pass->cut->layout.windows, window);
}

/* Like the other functions that describe a record, renumbers the peer that it is given. */
static struct operation_record message(const struct event_pass *pass, enum record_role role,
                                       enum record_stage stage, uint64_t request, OTF2_CommRef comm,
                                       uint32_t tag, uint32_t *member)
{
    const struct cut *cut = pass->cut;
    struct cut_peer peer = layout_peer(cut, pass->rank, comm, *member);
    struct operation_record record = describe(OF_REQUEST, stage, request);
    *member = peer.number;
    record.role = role;
    /* MPI_COMM_SELF cannot have world numbers. */
    record.excluded =
        peer.number == NONE || peer.rank == NONE ||
        (cut->request->world_peers && peer.number != cut->selection.number[peer.rank]);
    if (!record.excluded)
        record.sequence = role == ROLE_SEND
                              ? (struct sequence_key){pass->rank, peer.rank, comm, tag}
                              : (struct sequence_key){peer.rank, pass->rank, comm, tag};
    return record;
}

#define ENVELOPE , uint32_t peer, OTF2_CommRef comm, uint32_t tag, uint64_t bytes

OPERATION(MpiSend, (ENVELOPE), message(pass, ROLE_SEND, STAGE_WHOLE, 0, comm, tag, &peer), peer,
          new_comm(pass, comm), tag, bytes)
OPERATION(MpiRecv, (ENVELOPE), message(pass, ROLE_RECEIVE, STAGE_WHOLE, 0, comm, tag, &peer), peer,
          new_comm(pass, comm), tag, bytes)
OPERATION(MpiIrecv, (ENVELOPE, uint64_t id),
          message(pass, ROLE_RECEIVE, STAGE_CLOSE, id, comm, tag, &peer), peer,
          new_comm(pass, comm), tag, bytes, id)
OPERATION(MpiIrecvRequest, (, uint64_t id), posting(ROLE_RECEIVE, id), id)
OPERATION(MpiIsendComplete, (, uint64_t id), describe(OF_REQUEST, STAGE_CLOSE, id), id)
OPERATION(MpiRequestTest, (, uint64_t id), describe(OF_REQUEST, STAGE_MIDDLE, id), id)
OPERATION(MpiRequestCancelled, (, uint64_t id), describe(OF_REQUEST, STAGE_CANCEL, id), id)

static OTF2_CallbackCode on_MpiIsend(RECORD_PARAMETERS ENVELOPE, uint64_t id)
{
    struct event_pass *pass = context;
    enum record_action action = pass_accept_operation(
        pass, RECORD, message(pass, ROLE_SEND, STAGE_OPEN, id, comm, tag, &peer));
    if (action == KEEP)
        PASS_WRITE(pass, MpiIsend, peer, new_comm(pass, comm), tag, bytes, id);
    else if (action == KEEP_AS_BLOCKING)
        PASS_WRITE(pass, MpiSend, peer, new_comm(pass, comm), tag, bytes);
    return pass_callback_code(pass);
}

/* A matched probe and its receive are written as a nonblocking receive, which every reader knows.
 */
static OTF2_CallbackCode on_newer(RECORD_PARAMETERS)
{
    struct event_pass *pass = context;
    struct cut *cut = pass->cut;
    struct probe_event next;
    const struct newer_event *event = &next.event;
    pass->status = matched_probes_next(pass->probes, &cut->model.defs, cut->request->input.anchor,
                                       pass->location, &next);
    if (pass->status != TRACE_OK)
        return pass_callback_code(pass);
    if (next.meaning == PROBE_POSTS)
        return on_MpiIrecvRequest(location, time, position, pass, attributes, event->request);
    if (next.meaning == PROBE_COMPLETES)
        return on_MpiIrecv(location, time, position, pass, attributes, event->sender, event->comm,
                           event->tag, event->bytes, event->request);
    if (next.meaning == PROBE_UNREADABLE)
        pass->status =
            trace_fail("%s has records that are newer than OTF2 3.0, in an encoding that "
                       "mpitrace cannot decode; a cut without them could pair messages wrongly",
                       cut->request->input.anchor);
    else if (next.meaning != PROBE_NOTHING)
        cut->lacks_messages = true;
    if (next.meaning == PROBE_UNKNOWN)
        cut->has_unknown_records = true;
    return pass_callback_code(pass);
}

/* The `tag` of its sequence tells a window's collectives from those of its communicator. */
static struct operation_record collective(const struct event_pass *pass, enum id_space space,
                                          uint64_t id, OTF2_CommRef comm, OTF2_RmaWinRef window,
                                          uint32_t *root)
{
    const struct cut *cut = pass->cut;
    struct operation_record record = describe(space, STAGE_CLOSE, id);
    record.role = ROLE_COLLECTIVE;
    record.excluded = !layout_root(cut, pass->rank, comm, root);
    uint32_t number = new_comm(pass, comm);
    uint32_t group = number == NONE ? NONE : cut->layout.comm_groups.items[number].groups[0];
    if (group != NONE && !cut->layout.groups.items[group].is_self)
        record.sequence = (struct sequence_key){NONE, NONE, comm, window};
    return record;
}

/* A thread is in one blocking collective at a time, on a communicator and on a window. */
static uint64_t blocking_id(const struct event_pass *pass, bool is_window)
{
    return 2 * (uint64_t)pass->location + is_window;
}

#define OUTCOME uint32_t root, uint64_t sent, uint64_t received

/* Scalasca 2.6 aborts on the collectives that create and free communicators. */
static struct operation_record blocking_collective(const struct event_pass *pass,
                                                   OTF2_CollectiveOp operation, OTF2_CommRef comm,
                                                   uint32_t *root)
{
    struct operation_record record =
        collective(pass, OF_COLLECTIVE, blocking_id(pass, false), comm, NONE, root);
    record.excluded |= pass->cut->is_plain && operation >= OTF2_COLLECTIVE_OP_CREATE_HANDLE;
    return record;
}

OPERATION(MpiCollectiveBegin, (), describe(OF_COLLECTIVE, STAGE_OPEN, blocking_id(pass, false)))
OPERATION(MpiCollectiveEnd, (, OTF2_CollectiveOp operation, OTF2_CommRef comm, OUTCOME),
          blocking_collective(pass, operation, comm, &root), operation, new_comm(pass, comm), root,
          sent, received)
OPERATION(NonBlockingCollectiveRequest, (, uint64_t id), posting(ROLE_COLLECTIVE, id), id)
OPERATION(NonBlockingCollectiveComplete,
          (, OTF2_CollectiveOp operation, OTF2_CommRef comm, OUTCOME, uint64_t id),
          collective(pass, OF_REQUEST, id, comm, NONE, &root), operation, new_comm(pass, comm),
          root, sent, received, id)
OPERATION(RmaCollectiveBegin, (), describe(OF_COLLECTIVE, STAGE_OPEN, blocking_id(pass, true)))
OPERATION(RmaCollectiveEnd,
          (, OTF2_CollectiveOp operation, OTF2_RmaSyncLevel level, OTF2_RmaWinRef window, OUTCOME),
          collective(pass, OF_COLLECTIVE, blocking_id(pass, true),
                     layout_window_comm(&pass->cut->layout, window), window, &root),
          operation, level, new_window(pass, window), root, sent, received)

/* `target` may be NULL, or NONE for all. */
static struct operation_record one_sided(const struct event_pass *pass, enum id_space space,
                                         enum record_stage stage, OTF2_RmaWinRef window,
                                         uint64_t id, uint32_t *target)
{
    OTF2_CommRef comm = layout_window_comm(&pass->cut->layout, window);
    id = hash_combine(window, space == OF_LOCK ? hash_combine(id, *target) : id);
    struct operation_record record = describe(space, stage, id);
    record.excluded = comm == NONE;
    if (target && *target != NONE) {
        *target = layout_peer(pass->cut, pass->rank, comm, *target).number;
        record.excluded |= *target == NONE;
    }
    return record;
}

#define TARGET , OTF2_RmaWinRef window, uint32_t target
#define ACCESS(kind)                                                                               \
    OPERATION(kind, (TARGET, uint64_t bytes, uint64_t id),                                         \
              one_sided(pass, OF_ACCESS, STAGE_OPEN, window, id, &target),                         \
              new_window(pass, window), target, bytes, id)
#define COMPLETION(kind, stage)                                                                    \
    OPERATION(kind, (, OTF2_RmaWinRef window, uint64_t id),                                        \
              one_sided(pass, OF_ACCESS, stage, window, id, NULL), new_window(pass, window), id)
#define LOCK(kind)                                                                                 \
    OPERATION(kind, (TARGET, uint64_t id, OTF2_LockType type),                                     \
              one_sided(pass, OF_LOCK, STAGE_OPEN, window, id, &target), new_window(pass, window), \
              target, id, type)

ACCESS(RmaPut)
ACCESS(RmaGet)
OPERATION(RmaAtomic,
          (TARGET, OTF2_RmaAtomicType type, uint64_t sent, uint64_t received, uint64_t id),
          one_sided(pass, OF_ACCESS, STAGE_OPEN, window, id, &target), new_window(pass, window),
          target, type, sent, received, id)
COMPLETION(RmaOpCompleteBlocking, STAGE_CLOSE)
COMPLETION(RmaOpCompleteNonBlocking, STAGE_CLOSE)
COMPLETION(RmaOpCompleteRemote, STAGE_CLOSE)
COMPLETION(RmaOpTest, STAGE_MIDDLE)
LOCK(RmaRequestLock)
LOCK(RmaAcquireLock)
LOCK(RmaTryLock)
OPERATION(RmaReleaseLock, (TARGET, uint64_t id),
          one_sided(pass, OF_LOCK, STAGE_CLOSE, window, id, &target), new_window(pass, window),
          target, id)
OPERATION(RmaSync, (TARGET, OTF2_RmaSyncType type),
          one_sided(pass, OF_ACCESS, STAGE_WHOLE, window, 0, &target), new_window(pass, window),
          target, type)
OPERATION(RmaWaitChange, (, OTF2_RmaWinRef window),
          one_sided(pass, OF_ACCESS, STAGE_WHOLE, window, 0, NULL), new_window(pass, window))

#define TRANSFER(kind, stage)                                                                      \
    OPERATION(kind, (, OTF2_IoHandleRef handle, uint64_t id),                                      \
              describe(OF_IO, stage, hash_combine(handle, id)), handle, id)

static OTF2_CallbackCode on_IoOperationBegin(RECORD_PARAMETERS, OTF2_IoHandleRef handle,
                                             OTF2_IoOperationMode mode, OTF2_IoOperationFlag flags,
                                             uint64_t bytes, uint64_t id)
{
    struct event_pass *pass = context;
    pass_note_file_record(pass,
                          (struct file_record){FILE_RECORD_TRANSFER, handle, mode, bytes, id});
    if (pass_accept_operation(pass, RECORD, describe(OF_IO, STAGE_OPEN, hash_combine(handle, id))))
        PASS_WRITE(pass, IoOperationBegin, handle, mode, flags, bytes, id);
    return pass_callback_code(pass);
}

OPERATION(IoOperationComplete, (, OTF2_IoHandleRef handle, uint64_t bytes, uint64_t id),
          describe(OF_IO, STAGE_CLOSE, hash_combine(handle, id)), handle, bytes, id)
TRANSFER(IoOperationIssued, STAGE_MIDDLE)
TRANSFER(IoOperationTest, STAGE_MIDDLE)
TRANSFER(IoOperationCancelled, STAGE_CANCEL)

void pass_register_operations(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(MpiSend);
    ON_RECORD(MpiIsend);
    ON_RECORD(MpiIsendComplete);
    ON_RECORD(MpiRecv);
    ON_RECORD(MpiIrecvRequest);
    ON_RECORD(MpiIrecv);
    ON_RECORD(MpiRequestTest);
    ON_RECORD(MpiRequestCancelled);
    newer_events_set_callback(callbacks, on_newer);
    ON_RECORD(MpiCollectiveBegin);
    ON_RECORD(MpiCollectiveEnd);
    ON_RECORD(NonBlockingCollectiveRequest);
    ON_RECORD(NonBlockingCollectiveComplete);
    ON_RECORD(RmaCollectiveBegin);
    ON_RECORD(RmaCollectiveEnd);
    ON_RECORD(RmaPut);
    ON_RECORD(RmaGet);
    ON_RECORD(RmaAtomic);
    ON_RECORD(RmaOpCompleteBlocking);
    ON_RECORD(RmaOpCompleteNonBlocking);
    ON_RECORD(RmaOpCompleteRemote);
    ON_RECORD(RmaOpTest);
    ON_RECORD(RmaRequestLock);
    ON_RECORD(RmaAcquireLock);
    ON_RECORD(RmaTryLock);
    ON_RECORD(RmaReleaseLock);
    ON_RECORD(RmaSync);
    ON_RECORD(RmaWaitChange);
    ON_RECORD(IoOperationBegin);
    ON_RECORD(IoOperationComplete);
    ON_RECORD(IoOperationIssued);
    ON_RECORD(IoOperationTest);
    ON_RECORD(IoOperationCancelled);
}
