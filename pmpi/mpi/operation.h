/*
 * An operation is what a call communicates: a message, a collective, a one-sided access or a
 * transfer to a file. A helper describes it once, and its form says when its records are written.
 */
#ifndef MPITRACE_MPI_OPERATION_H
#define MPITRACE_MPI_OPERATION_H

#include "pmpi/mpi/handles.h"
#include "pmpi/record/call.h"

enum operation_form { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT };

enum operation_kind {
    OPERATION_NONE,
    OPERATION_SEND,
    OPERATION_RECEIVE,
    OPERATION_RECEIVE_AS_POSTED, /* its status is not to be trusted */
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
static inline void operation_post(struct call *call, struct operation *op)
{
    op->request = 0;
    if (!call_record(call))
        return;
    struct stream *stream = call_stream(call);
    if (op->kind == OPERATION_SEND)
        stream_put(stream, JOURNAL_ISEND, FIELDS(op->object, op->peer, op->tag, op->bytes));
    else if (op->kind == OPERATION_COLLECTIVE)
        stream_put(stream, JOURNAL_ICOLLECTIVE,
                   FIELDS(op->collective, op->object, op->root, op->bytes, op->received));
    else
        stream_put(stream, JOURNAL_IRECV, FIELDS(op->object, op->peer, op->tag));
    op->request = operation_number_request(call);
}

/* Keeps a message or collective for its request. A persistent one is posted when it is started. */
static inline void operation_begin(struct mpi_call *call, struct operation op)
{
    call->operation = op;
    if (call->form == FORM_NONBLOCKING)
        operation_post(&call->call, &call->operation);
}

/* Writes the closing records of an operation that was posted. */
void operation_complete(struct call *call, struct operation *op, const MPI_Status *status);

/* Closes one that ended without its result: `how` is JOURNAL_CANCELLED or JOURNAL_ABANDONED. */
void operation_give_up(struct call *call, struct operation *op, enum journal_kind how);

/* Whether a receive that ended with this code has taken its message. */
bool operation_took_message(int error);

/* The last step of a blocking call that has a status. */
void operation_end(struct mpi_call *call, int result, const MPI_Status *status);

#endif
