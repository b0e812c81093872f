/* The records that are kept or left out together: messages, collectives, one-sided and I/O. */
#include "viewer/export/vampir/passage.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Defines on_KIND, which writes the record with these arguments if its mark is admitted. */
#define OPERATION(kind, parameters, mark, ...)                                                     \
    static OTF2_CallbackCode on_##kind(RECORD_PARAMETERS LIST parameters)                          \
    {                                                                                              \
        struct passage *passage = context;                                                         \
        if (passage_admit_mark(passage, RECORD, mark))                                             \
            PASSAGE_WRITE(passage, kind, ##__VA_ARGS__);                                           \
        return passage_proceed(passage);                                                           \
    }

static struct mark part(enum family family, enum stage stage, uint64_t id)
{
    return (struct mark){id, family, stage, .strand = {NONE, NONE, NONE, NONE}};
}

static struct mark posting(enum role role, uint64_t request)
{
    struct mark mark = part(OF_REQUEST, STAGE_OPEN, request);
    mark.role = role;
    return mark;
}

static uint32_t new_comm(const struct passage *passage, OTF2_CommRef comm)
{
    return renumbered(&passage->cut->layout.comms, comm);
}

static uint32_t new_window(const struct passage *passage, OTF2_RmaWinRef window)
{
    return renumbered(&passage->cut->layout.windows, window);
}

/* Like the other functions that make marks, renumbers the peer that it is given. */
static struct mark message(const struct passage *passage, enum role role, enum stage stage,
                           uint64_t request, OTF2_CommRef comm, uint32_t tag, uint32_t *member)
{
    const struct cut *cut = passage->cut;
    struct peer peer = layout_peer(cut, passage->rank, comm, *member);
    struct mark mark = part(OF_REQUEST, stage, request);
    *member = peer.number;
    mark.role = role;
    /* MPI_COMM_SELF cannot have world numbers. */
    mark.barred = peer.number == NONE || peer.rank == NONE ||
                  (cut->request->world_peers && peer.number != cut->selection.number[peer.rank]);
    if (!mark.barred)
        mark.strand = role == ROLE_SEND ? (struct strand){passage->rank, peer.rank, comm, tag}
                                        : (struct strand){peer.rank, passage->rank, comm, tag};
    return mark;
}

#define ENVELOPE , uint32_t peer, OTF2_CommRef comm, uint32_t tag, uint64_t bytes

OPERATION(MpiSend, (ENVELOPE), message(passage, ROLE_SEND, STAGE_WHOLE, 0, comm, tag, &peer), peer,
          new_comm(passage, comm), tag, bytes)
OPERATION(MpiRecv, (ENVELOPE), message(passage, ROLE_RECEIVE, STAGE_WHOLE, 0, comm, tag, &peer),
          peer, new_comm(passage, comm), tag, bytes)
OPERATION(MpiIrecv, (ENVELOPE, uint64_t id),
          message(passage, ROLE_RECEIVE, STAGE_CLOSE, id, comm, tag, &peer), peer,
          new_comm(passage, comm), tag, bytes, id)
OPERATION(MpiIrecvRequest, (, uint64_t id), posting(ROLE_RECEIVE, id), id)
OPERATION(MpiIsendComplete, (, uint64_t id), part(OF_REQUEST, STAGE_CLOSE, id), id)
OPERATION(MpiRequestTest, (, uint64_t id), part(OF_REQUEST, STAGE_MIDDLE, id), id)
OPERATION(MpiRequestCancelled, (, uint64_t id), part(OF_REQUEST, STAGE_CANCEL, id), id)

static OTF2_CallbackCode on_MpiIsend(RECORD_PARAMETERS ENVELOPE, uint64_t id)
{
    struct passage *passage = context;
    enum verdict verdict = passage_admit_mark(
        passage, RECORD, message(passage, ROLE_SEND, STAGE_OPEN, id, comm, tag, &peer));
    if (verdict == KEEP)
        PASSAGE_WRITE(passage, MpiIsend, peer, new_comm(passage, comm), tag, bytes, id);
    else if (verdict == KEEP_AS_BLOCKING)
        PASSAGE_WRITE(passage, MpiSend, peer, new_comm(passage, comm), tag, bytes);
    return passage_proceed(passage);
}

/* The `tag` of its strand tells a window's collectives from those of its communicator. */
static struct mark meeting(const struct passage *passage, enum family family, uint64_t id,
                           OTF2_CommRef comm, OTF2_RmaWinRef window, uint32_t *root)
{
    const struct cut *cut = passage->cut;
    struct mark mark = part(family, STAGE_CLOSE, id);
    mark.role = ROLE_COLLECTIVE;
    mark.barred = !layout_root(cut, passage->rank, comm, root);
    uint32_t number = new_comm(passage, comm);
    uint32_t group = number == NONE ? NONE : cut->layout.comm_groups.items[number].groups[0];
    if (group != NONE && !cut->layout.groups.items[group].is_self)
        mark.strand = (struct strand){NONE, NONE, comm, window};
    return mark;
}

/* A thread is in one blocking collective at a time, on a communicator and on a window. */
static uint64_t blocking_id(const struct passage *passage, bool on_window)
{
    return 2 * (uint64_t)passage->location + on_window;
}

#define OUTCOME uint32_t root, uint64_t sent, uint64_t received

OPERATION(MpiCollectiveBegin, (), part(OF_COLLECTIVE, STAGE_OPEN, blocking_id(passage, false)))
OPERATION(MpiCollectiveEnd, (, OTF2_CollectiveOp operation, OTF2_CommRef comm, OUTCOME),
          meeting(passage, OF_COLLECTIVE, blocking_id(passage, false), comm, NONE, &root),
          operation, new_comm(passage, comm), root, sent, received)
OPERATION(NonBlockingCollectiveRequest, (, uint64_t id), posting(ROLE_COLLECTIVE, id), id)
OPERATION(NonBlockingCollectiveComplete,
          (, OTF2_CollectiveOp operation, OTF2_CommRef comm, OUTCOME, uint64_t id),
          meeting(passage, OF_REQUEST, id, comm, NONE, &root), operation, new_comm(passage, comm),
          root, sent, received, id)
OPERATION(RmaCollectiveBegin, (), part(OF_COLLECTIVE, STAGE_OPEN, blocking_id(passage, true)))
OPERATION(RmaCollectiveEnd,
          (, OTF2_CollectiveOp operation, OTF2_RmaSyncLevel level, OTF2_RmaWinRef window, OUTCOME),
          meeting(passage, OF_COLLECTIVE, blocking_id(passage, true),
                  layout_window_comm(&passage->cut->layout, window), window, &root),
          operation, level, new_window(passage, window), root, sent, received)

/* `target` may be NULL, or NONE for all. */
static struct mark remote(const struct passage *passage, enum family family, enum stage stage,
                          OTF2_RmaWinRef window, uint64_t id, uint32_t *target)
{
    OTF2_CommRef comm = layout_window_comm(&passage->cut->layout, window);
    id = hash_combine(window, family == OF_LOCK ? hash_combine(id, *target) : id);
    struct mark mark = part(family, stage, id);
    mark.barred = comm == NONE;
    if (target && *target != NONE) {
        *target = layout_peer(passage->cut, passage->rank, comm, *target).number;
        mark.barred |= *target == NONE;
    }
    return mark;
}

#define TARGET , OTF2_RmaWinRef window, uint32_t target
#define ACCESS(kind)                                                                               \
    OPERATION(kind, (TARGET, uint64_t bytes, uint64_t id),                                         \
              remote(passage, OF_ACCESS, STAGE_OPEN, window, id, &target),                         \
              new_window(passage, window), target, bytes, id)
#define COMPLETION(kind, stage)                                                                    \
    OPERATION(kind, (, OTF2_RmaWinRef window, uint64_t id),                                        \
              remote(passage, OF_ACCESS, stage, window, id, NULL), new_window(passage, window),    \
              id)
#define LOCK(kind)                                                                                 \
    OPERATION(kind, (TARGET, uint64_t id, OTF2_LockType type),                                     \
              remote(passage, OF_LOCK, STAGE_OPEN, window, id, &target),                           \
              new_window(passage, window), target, id, type)

ACCESS(RmaPut)
ACCESS(RmaGet)
OPERATION(RmaAtomic,
          (TARGET, OTF2_RmaAtomicType type, uint64_t sent, uint64_t received, uint64_t id),
          remote(passage, OF_ACCESS, STAGE_OPEN, window, id, &target), new_window(passage, window),
          target, type, sent, received, id)
COMPLETION(RmaOpCompleteBlocking, STAGE_CLOSE)
COMPLETION(RmaOpCompleteNonBlocking, STAGE_CLOSE)
COMPLETION(RmaOpCompleteRemote, STAGE_CLOSE)
COMPLETION(RmaOpTest, STAGE_MIDDLE)
LOCK(RmaRequestLock)
LOCK(RmaAcquireLock)
LOCK(RmaTryLock)
OPERATION(RmaReleaseLock, (TARGET, uint64_t id),
          remote(passage, OF_LOCK, STAGE_CLOSE, window, id, &target), new_window(passage, window),
          target, id)
OPERATION(RmaSync, (TARGET, OTF2_RmaSyncType type),
          remote(passage, OF_ACCESS, STAGE_WHOLE, window, 0, &target), new_window(passage, window),
          target, type)
OPERATION(RmaWaitChange, (, OTF2_RmaWinRef window),
          remote(passage, OF_ACCESS, STAGE_WHOLE, window, 0, NULL), new_window(passage, window))

#define TRANSFER(kind, stage)                                                                      \
    OPERATION(kind, (, OTF2_IoHandleRef handle, uint64_t id),                                      \
              part(OF_IO, stage, hash_combine(handle, id)), handle, id)

OPERATION(IoOperationBegin,
          (, OTF2_IoHandleRef handle, OTF2_IoOperationMode mode, OTF2_IoOperationFlag flags,
           uint64_t bytes, uint64_t id),
          part(OF_IO, STAGE_OPEN, hash_combine(handle, id)), handle, mode, flags, bytes, id)
OPERATION(IoOperationComplete, (, OTF2_IoHandleRef handle, uint64_t bytes, uint64_t id),
          part(OF_IO, STAGE_CLOSE, hash_combine(handle, id)), handle, bytes, id)
TRANSFER(IoOperationIssued, STAGE_MIDDLE)
TRANSFER(IoOperationTest, STAGE_MIDDLE)
TRANSFER(IoOperationCancelled, STAGE_CANCEL)

void passage_register_operations(OTF2_EvtReaderCallbacks *callbacks)
{
    ON_RECORD(MpiSend);
    ON_RECORD(MpiIsend);
    ON_RECORD(MpiIsendComplete);
    ON_RECORD(MpiRecv);
    ON_RECORD(MpiIrecvRequest);
    ON_RECORD(MpiIrecv);
    ON_RECORD(MpiRequestTest);
    ON_RECORD(MpiRequestCancelled);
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
