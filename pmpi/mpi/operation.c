#include "pmpi/mpi/operation.h"

static bool is_receive(const struct operation *op)
{
    return op->kind == OPERATION_RECEIVE || op->kind == OPERATION_RECEIVE_AS_POSTED;
}

static void complete_send_half(struct call *call, struct operation *op)
{
    if (is_receive(op) && op->send_half)
        stream_put(call_stream(call), JOURNAL_ISEND_DONE,
                   FIELDS(operation_request_field(call, op->send_half)));
}

OUT_OF_LINE void operation_complete_slowly(struct call *call, struct operation *op,
                                           const MPI_Status *status)
{
    struct stream *stream = call_stream(call);
    uint64_t request = operation_request_field(call, op->request);
    complete_send_half(call, op);
    if (op->kind == OPERATION_RECEIVE) {
        operation_put_received(call, request, op->object, status);
    } else if (op->kind == OPERATION_COLLECTIVE) {
        if (op->new_comm)
            stream_put(stream, JOURNAL_COMM_CREATE, FIELDS(op->new_comm));
        stream_put(stream, JOURNAL_ICOLLECTIVE_DONE,
                   FIELDS(request, op->collective, op->object, op->root, op->bytes, op->received));
    } else if (op->kind == OPERATION_RMA) {
        stream_put(stream, JOURNAL_RMA_DONE, FIELDS(request, op->object));
    } else if (op->kind == OPERATION_READ || op->kind == OPERATION_WRITE) {
        uint64_t read = op->kind == OPERATION_READ ? bytes_in_status(status) : op->bytes;
        stream_put(stream, JOURNAL_IO_DONE,
                   FIELDS(request, op->object, read < op->bytes ? read : op->bytes));
    } else if (op->peer == JOURNAL_ANY || op->tag == JOURNAL_ANY) {
        stream_put(stream, JOURNAL_ABANDONED, FIELDS(request));
    } else {
        stream_put(stream, JOURNAL_IRECV_DONE,
                   FIELDS(request, op->object, op->peer, op->tag, op->bytes));
    }
}

void operation_give_up(struct call *call, struct operation *op, enum journal_kind how)
{
    if (op->request && call_record_completion(call)) {
        uint64_t request = operation_request_field(call, op->request);
        complete_send_half(call, op);
        if (op->kind == OPERATION_READ || op->kind == OPERATION_WRITE)
            stream_put(call_stream(call), JOURNAL_IO_DONE, FIELDS(request, op->object, 0));
        else if (op->kind == OPERATION_RMA)
            stream_put(call_stream(call), JOURNAL_RMA_DONE, FIELDS(request, op->object));
        else if (op->kind == OPERATION_SEND && how == JOURNAL_ABANDONED)
            stream_put(call_stream(call), JOURNAL_ISEND_DONE, FIELDS(request));
        else
            stream_put(call_stream(call), how, FIELDS(request));
    }
    op->request = 0;
}

OUT_OF_LINE bool operation_took_message(int error)
{
    int class = error;
    if (error != MPI_SUCCESS)
        PMPI_Error_class(error, &class);
    return class == MPI_SUCCESS || class == MPI_ERR_TRUNCATE;
}

void operation_end(struct mpi_call *call, int result, const MPI_Status *status)
{
    struct operation *op = &call->operation;
    if (op->kind == OPERATION_NONE)
        return;
    if (unlikely(result != MPI_SUCCESS)) {
        /* A post in this call is undone by its FAILED record; a matched probe's is not. */
        if (!operation_took_message(result))
            return;
        call->call.outcome = CALL_SUCCEEDED;
    }
    if (op->request)
        operation_complete(&call->call, op, status);
    else if (op->kind == OPERATION_RECEIVE && call->call.state == CALL_RECORDED)
        stream_put(
            call_stream(&call->call), JOURNAL_RECV,
            FIELDS(op->object, status->MPI_SOURCE, status->MPI_TAG, bytes_in_status(status)));
}
