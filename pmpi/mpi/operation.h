/*
 * An operation is what a call communicates: a message, a collective, a one-sided access or a
 * transfer to a file. A helper describes it once, and its form says when its records are written.
 */
#ifndef MPITRACE_MPI_OPERATION_H
#define MPITRACE_MPI_OPERATION_H

#include "pmpi/mpi/bytes.h"

enum operation_form { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT };

enum operation_kind {
    OPERATION_NONE,
    OPERATION_SEND,
    OPERATION_RECEIVE,
    OPERATION_RECEIVE_AS_POSTED,  /* its status is not to be trusted */
    OPERATION_RECEIVE_PARTITIONS, /* likewise, but its size is exact */
    OPERATION_COLLECTIVE,
    OPERATION_RMA,
    OPERATION_READ,
    OPERATION_WRITE,
};

struct operation {
    uint32_t kind;
    uint32_t object; /* the number of its communicator, window or file */
    union {
        uint32_t peer, root;
    };
    union {
        uint32_t tag, collective;
    };
    uint64_t bytes;
    union {
        uint64_t received;  /* by a collective */
        uint64_t send_half; /* the request of a receive that also sends, or 0 */
    };
    uint64_t request;  /* thread and number, or 0 while no post of it is on record */
    uint32_t new_comm; /* what a nonblocking constructor makes, or 0 */
};

/* A call and what it communicates. It lives in the wrapper's frame. */
struct mpi_call {
    struct call call;
    enum operation_form form;
    struct operation operation;
};

/* Call after each record that posts. */
static inline uint64_t operation_number_request(const struct call *call)
{
    return (uint64_t)call->thread->number << JOURNAL_REQUEST_BITS | ++call_stream(call)->requests;
}

/* Writes the opening record of a message or collective that a request will complete. */
STREAM_INLINE void operation_post(struct call *call, struct operation *op)
{
    const struct operation posted = *op;
    if (!call_record(call))
        return;
    struct stream *stream = call_stream(call);
    if (posted.kind == OPERATION_SEND)
        stream_put(stream, JOURNAL_ISEND,
                   FIELDS(posted.object, posted.peer, posted.tag, posted.bytes));
    else if (posted.kind == OPERATION_COLLECTIVE)
        stream_put(
            stream, JOURNAL_ICOLLECTIVE,
            FIELDS(posted.collective, posted.object, posted.root, posted.bytes, posted.received));
    else
        stream_put(stream, JOURNAL_IRECV, FIELDS(posted.object, posted.peer, posted.tag));
    op->request = operation_number_request(call);
}

/* Keeps a message or collective for its request. A persistent one is posted when it is started. */
STREAM_INLINE void operation_begin(struct mpi_call *call, enum operation_kind kind, uint32_t comm,
                                   uint32_t peer, uint32_t tag, uint64_t bytes, uint64_t received)
{
    call->operation = (struct operation){kind,       comm,           .peer = peer,
                                         .tag = tag, .bytes = bytes, .received = received};
    if (call->form == FORM_NONBLOCKING)
        operation_post(&call->call, &call->operation);
}

STREAM_INLINE void operation_put_sent(struct call *call, uint64_t request)
{
    uint64_t step = stream_step_to(call_stream(call), JOURNAL_NEXT_ISEND_DONE, request);
    stream_put(call_stream(call), JOURNAL_NEXT_ISEND_DONE, FIELDS(step));
}

STREAM_INLINE void operation_put_received(struct call *call, const struct operation *op,
                                          uint32_t peer, uint32_t tag, uint64_t bytes)
{
    uint64_t step = stream_step_to(call_stream(call), JOURNAL_NEXT_IRECV_DONE, op->request);
    stream_put(call_stream(call), JOURNAL_NEXT_IRECV_DONE,
               FIELDS(step, op->object, peer, tag, bytes));
}

void operation_complete_slowly(struct call *call, struct operation *op, const MPI_Status *status);

/* Writes the closing records of an operation that was posted. */
STREAM_INLINE void operation_complete(struct call *call, struct operation *op,
                                      const MPI_Status *status)
{
    if (op->request && call_record_completion(call)) {
        if (op->kind == OPERATION_SEND)
            operation_put_sent(call, op->request);
        else if (op->kind == OPERATION_RECEIVE && likely(!op->send_half))
            operation_put_received(call, op, status->MPI_SOURCE, status->MPI_TAG,
                                   bytes_in_status(status));
        else
            operation_complete_slowly(call, op, status);
    }
    op->request = 0;
}

/* The same after an error for which operation_consumed_message() holds. */
void operation_complete_truncated(struct call *call, struct operation *op,
                                  const MPI_Status *status);

enum operation_fate {
    FATE_CANCELLED,
    FATE_FREED,      /* it goes on unseen */
    FATE_CANCELLING, /* a receive that is freed before the result of its cancel is known */
    FATE_FAILED, /* in a wait that failed; Open MPI frees those even if their message goes through
                  */
};

/* Closes one that ended without its result. */
void operation_close_unfinished(struct call *call, struct operation *op, enum operation_fate fate);

static inline bool operation_is_receive(const struct operation *op)
{
    return op->kind >= OPERATION_RECEIVE && op->kind <= OPERATION_RECEIVE_PARTITIONS;
}

/* Whether a receive that ended with this code has consumed its message. */
bool operation_consumed_message(int error);

/* The last step of a blocking call that has a status. */
void operation_end(struct mpi_call *call, int result, const MPI_Status *status);

#endif
