/*
 * Turns the records of one rank's operations, in order of time, into its message ends, collectives,
 * I/O and pending requests. It pairs the start of each request with its completion, and counts what
 * falls outside the window so that the rest is still matched with the right partners.
 */
#ifndef MPITRACE_READ_OPERATIONS_H
#define MPITRACE_READ_OPERATIONS_H

#include "trace/model/model.h"

enum request_phase {
    PHASE_BLOCKING, /* a blocking operation, in one record */
    PHASE_START,
    PHASE_COMPLETE,
    PHASE_CANCEL,
    PHASE_UNFINISHED, /* an unfinished call waits for this request, or is this operation */
    PHASE_LEFT_OPEN,  /* a request that started among the totals, and never ended */
};

struct operation_event {
    /* For I/O, `peer` is the file and `operation` the enum io_kind. With a `comm`, it is also a
     * nonblocking collective. */
    struct pending what;
    uint64_t request, received;
    uint64_t posted;           /* when the call that holds it began */
    uint32_t first_call, call; /* the pieces of the call that holds it; NONE outside the window */
    uint32_t awaited_in;       /* as in a late_receipt, like `loop_goes_on`; or NONE */
    enum request_phase phase;
    bool is_epoch, neighbourhood, loop_goes_on;
    bool
        is_freed; /* a receive that no call completed: its record only says which message it took */
};

struct open_request {
    struct pending what;
    uint64_t serial, posted;
    uint32_t call;
    uint32_t index; /* in the rank's ends or collectives; NONE if it started outside the window */
    bool open;
};

/* Started before the window and completed in it. */
struct early_start {
    uint64_t serial;
    bool is_collective;
    union {
        struct message_end end;
        struct collective collective;
    };
};

struct operation_builder {
    const struct model *model;
    struct rank *rank;
    uint64_t *flaws;
    uint64_t started;
    ARRAY(struct open_request) requests;
    ARRAY(uint32_t) free_requests;
    struct map open[2];     /* places in `requests`, by id: of MPI, and of I/O */
    struct map channels[2]; /* of messages, and of epochs */
    struct map comms_after; /* how many collectives follow the window, by communicator */
    ARRAY(struct early_start) early_starts;
    bool has_gaps; /* room was kept for an end or a collective that never came to be */
};

trace_status operations_add(struct operation_builder *builder,
                            const struct operation_event *operation);
trace_status operations_finish(struct operation_builder *builder);
void operations_free(struct operation_builder *builder);

#endif
