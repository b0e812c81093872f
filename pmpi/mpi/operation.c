#include "pmpi/mpi/operation.h"

/* A thread's own requests are counted backwards, so that a loop's records repeat. */
static uint64_t request_field(const struct call *call, uint64_t request)
{
    uint64_t latest =
        (uint64_t)call->thread->number << JOURNAL_REQUEST_BITS | call_stream(call)->requests;
    return (latest ^ request) >> JOURNAL_REQUEST_BITS == 0 ? 2 * (latest - request)
                                                           : 2 * request + 1;
}

static void complete_send_half(struct call *call, struct operation *op)
{
    if (operation_is_receive(op) && op->send_half)
        operation_put_sent(call, op->send_half);
}

/* The merger takes the message's size from its send. */
static void put_received_unsized(struct call *call, const struct operation *op, uint32_t peer,
                                 uint32_t tag, uint64_t bytes)
{
    stream_put(call_stream(call), JOURNAL_IRECV_DONE,
               FIELDS(request_field(call, op->request), op->object, peer, tag, bytes, 1));
}

OUT_OF_LINE void operation_complete_slowly(struct call *call, struct operation *op,
                                           const MPI_Status *status)
{
    struct stream *stream = call_stream(call);
    uint64_t request = request_field(call, op->request);
    complete_send_half(call, op);
    if (op->kind == OPERATION_RECEIVE) {
        operation_put_received(call, op, status->MPI_SOURCE, status->MPI_TAG,
                               bytes_in_status(status));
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
        stream_put(stream, JOURNAL_ABANDONED, FIELDS(request, JOURNAL_ABANDONED_COMPLETE));
    } else if (op->kind == OPERATION_RECEIVE_PARTITIONS) {
        operation_put_received(call, op, op->peer, op->tag, op->bytes);
    } else {
        put_received_unsized(call, op, op->peer, op->tag, op->bytes);
    }
}

/* MPICH leaves a stale size in the status. */
void operation_complete_truncated(struct call *call, struct operation *op, const MPI_Status *status)
{
    if (op->kind == OPERATION_RECEIVE && op->request && call_record_completion(call)) {
        complete_send_half(call, op);
        put_received_unsized(call, op, status->MPI_SOURCE, status->MPI_TAG, 0);
        op->request = 0;
    }
    operation_complete(call, op, status);
}

void operation_close_unfinished(struct call *call, struct operation *op, enum operation_fate fate)
{
    if (op->request && call_record_completion(call)) {
        uint64_t request = request_field(call, op->request);
        complete_send_half(call, op);
        if (op->kind == OPERATION_READ || op->kind == OPERATION_WRITE)
            stream_put(call_stream(call), JOURNAL_IO_DONE, FIELDS(request, op->object, 0));
        else if (op->kind == OPERATION_RMA)
            stream_put(call_stream(call), JOURNAL_RMA_DONE, FIELDS(request, op->object));
        else if (op->kind == OPERATION_SEND && fate != FATE_CANCELLED)
            operation_put_sent(call, op->request);
        else if (fate != FATE_CANCELLED)
            stream_put(call_stream(call), JOURNAL_ABANDONED,
                       FIELDS(request, fate == FATE_CANCELLING ? JOURNAL_ABANDONED_DOUBTFUL
                                                               : JOURNAL_ABANDONED_FREED));
        else
            stream_put(call_stream(call), JOURNAL_CANCELLED, FIELDS(request));
    }
    op->request = 0;
}

OUT_OF_LINE bool operation_consumed_message(int error)
{
    int class = error;
    if (error != MPI_SUCCESS)
        PMPI_Error_class(error, &class);
    return class == MPI_SUCCESS || class == MPI_ERR_TRUNCATE;
}

static OUT_OF_LINE void end_after_error(struct mpi_call *call, int result, const MPI_Status *status)
{
    struct operation *op = &call->operation;
    if (!operation_consumed_message(result)) {
        /* A post in this call is undone by its FAILED record; a matched probe's is not. */
        if (op->kind == OPERATION_RECEIVE)
            operation_close_unfinished(&call->call, op, FATE_FREED);
        return;
    }
    call->call.outcome = CALL_SUCCEEDED;
    if (op->request)
        operation_complete_truncated(&call->call, op, status);
    else if (op->kind == OPERATION_RECEIVE && call->call.state == CALL_RECORDED)
        /* Past the cache of literals, which would take this for a record of four fields too. */
        stream_put_data(call_stream(&call->call), JOURNAL_RECV, 0,
                        FIELDS(op->object, status->MPI_SOURCE, status->MPI_TAG, 0, 1), NULL, 0);
}

void operation_end(struct mpi_call *call, int result, const MPI_Status *status)
{
    struct operation *op = &call->operation;
    if (op->kind == OPERATION_NONE)
        return;
    if (unlikely(result != MPI_SUCCESS))
        end_after_error(call, result, status);
    else if (op->request)
        operation_complete(&call->call, op, status);
    else if (op->kind == OPERATION_RECEIVE && call->call.state == CALL_RECORDED)
        stream_put(
            call_stream(&call->call), JOURNAL_RECV,
            FIELDS(op->object, status->MPI_SOURCE, status->MPI_TAG, bytes_in_status(status)));
}
