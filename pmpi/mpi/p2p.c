#include "pmpi/mpi/p2p.h"

#include "pmpi/mpi/bytes.h"
#include "pmpi/mpi/comm.h"
#include "pmpi/mpi/request.h"
#include "pmpi/record/definitions.h"
#include "pmpi/record/functions.h"

static struct handle_table matched = HANDLE_TABLE_EMPTY;

/* MPICH leaves the status of MPI_Isendrecv empty or stale, also under the standard ABI. */
#ifdef OPEN_MPI
static const bool isendrecv_fills_status = true;
#else
static const bool isendrecv_fills_status = false;
#endif

/* MPI_PROC_NULL is no message, and neither is a call that the MPI is about to refuse. */
static inline bool is_message(const struct comm *comm, int peer, int tag)
{
    return comm && (uint32_t)peer < comm->peers && tag >= 0;
}

void p2p_send(struct mpi_call *call, MPI_Comm handle, int peer, int tag, MPI_Count count,
              MPI_Datatype type)
{
    const struct comm *comm = comm_find(handle);
    if (!is_message(comm, peer, tag))
        return;
    uint64_t bytes = bytes_of(&call->call, count, type);
    /* MPICH 5 returns success for a call that it refused, once the program's handler has run. */
    if (unlikely(bytes == 0) && (count < 0 || (count > 0 && type == MPI_DATATYPE_NULL)))
        return;
    if (call->form != FORM_BLOCKING)
        operation_begin(call, OPERATION_SEND, comm->number, peer, tag, bytes, 0);
    else if (call_record(&call->call))
        stream_put(call_stream(&call->call), JOURNAL_SEND, FIELDS(comm->number, peer, tag, bytes));
}

STREAM_INLINE struct operation describe_receive(MPI_Comm handle, int peer, int tag)
{
    const struct comm *comm = comm_find(handle);
    if (!is_message(comm, peer == MPI_ANY_SOURCE ? 0 : peer, tag == MPI_ANY_TAG ? 0 : tag))
        return (struct operation){.kind = OPERATION_NONE};
    return (struct operation){OPERATION_RECEIVE, comm->number,
                              .peer = peer == MPI_ANY_SOURCE ? JOURNAL_ANY : (uint32_t)peer,
                              .tag = tag == MPI_ANY_TAG ? JOURNAL_ANY : (uint32_t)tag};
}

STREAM_INLINE void expect(struct call *call, const struct operation *op)
{
    stream_put(call_stream(call), JOURNAL_EXPECT, FIELDS(op->object, op->peer, op->tag));
}

void p2p_receive(struct mpi_call *call, MPI_Comm comm, int peer, int tag)
{
    struct operation op = describe_receive(comm, peer, tag);
    if (op.kind == OPERATION_NONE)
        return;
    if (call->form != FORM_BLOCKING) {
        operation_begin(call, OPERATION_RECEIVE, op.object, op.peer, op.tag, 0, 0);
    } else if (call_record(&call->call)) {
        call->operation = (struct operation){OPERATION_RECEIVE, .object = op.object};
        expect(&call->call, &op);
    }
}

static void describe_from_arguments(struct mpi_call *call, enum operation_kind kind,
                                    MPI_Count count, MPI_Datatype type)
{
    call->operation.kind = kind;
    call->operation.bytes = bytes_of(&call->call, count, type);
}

void p2p_also_receive(struct mpi_call *call, MPI_Comm comm, int peer, int tag, MPI_Count count,
                      MPI_Datatype type)
{
    uint64_t send_half = call->operation.kind == OPERATION_SEND ? call->operation.request : 0;
    p2p_receive(call, comm, peer, tag);
    if (call->form == FORM_BLOCKING || call->operation.kind != OPERATION_RECEIVE)
        return;
    call->operation.send_half = send_half;
    if (!isendrecv_fills_status)
        describe_from_arguments(call, OPERATION_RECEIVE_AS_POSTED, count, type);
}

void p2p_receive_partitions(struct mpi_call *call, MPI_Comm comm, int peer, int tag,
                            MPI_Count count, MPI_Datatype type)
{
    p2p_receive(call, comm, peer, tag);
    if (call->operation.kind == OPERATION_RECEIVE)
        describe_from_arguments(call, OPERATION_RECEIVE_PARTITIONS, count, type);
}

void p2p_probe(struct mpi_call *call, MPI_Comm comm, int peer, int tag)
{
    if (call->call.state != CALL_RECORDED &&
        (functions[call->call.function].is_poll || !call_record(&call->call)))
        return;
    struct operation op = describe_receive(comm, peer, tag);
    if (op.kind != OPERATION_NONE)
        expect(&call->call, &op);
}

void p2p_matched(struct mpi_call *call, MPI_Comm comm, MPI_Message message,
                 const MPI_Status *status)
{
    if (message == MPI_MESSAGE_NO_PROC)
        return;
    struct operation op = describe_receive(comm, status->MPI_SOURCE, status->MPI_TAG);
    if (op.kind == OPERATION_NONE)
        return;
    operation_post(&call->call, &op);
    if (op.request)
        handles_add(&matched, HANDLE_KEY(message), &op, sizeof op);
}

void p2p_receive_matched(struct mpi_call *call, const MPI_Message *message)
{
    struct operation *op = message ? handles_find(&matched, HANDLE_KEY(*message)) : NULL;
    if (!op)
        return;
    call->operation = *op;
    handles_remove(&matched, HANDLE_KEY(*message), op);
}

void p2p_note_open_receives(void)
{
    handles_lock(&matched);
    bool any_matched = matched.objects.count > 0;
    handles_unlock(&matched);
    if (any_matched || request_any_receive_is_open())
        define(JOURNAL_OPEN_RECEIVES, NULL, 0);
}
