/*
 * Turns one rank's operations, in order of time, into its message ends, collectives, I/O and
 * pending requests. It pairs the start of each request with its completion, and counts what falls
 * outside the window so that the rest still meets the right partners.
 */
#ifndef MPITRACE_READ_LEDGER_H
#define MPITRACE_READ_LEDGER_H

#include "trace/model/model.h"

enum step {
    STEP_WHOLE, /* a blocking operation, in one record */
    STEP_START,
    STEP_COMPLETE,
    STEP_CANCEL,
    STEP_STUCK, /* an unfinished call waits for this request, or is this operation */
};

struct operation_event {
    struct pending what; /* for I/O, `peer` is the file and `operation` the enum io_kind */
    uint64_t request, received;
    uint32_t first_call, call; /* the pieces of the call that holds it; NONE outside the window */
    enum step step;
    bool is_epoch, neighbourhood;
};

struct open_request {
    struct pending what;
    uint64_t serial;
    uint32_t call;
    uint32_t index; /* in the rank's ends or collectives; NONE if it started outside the window */
    bool open;
};

/* Started before the window and completed in it. */
struct straggler {
    uint64_t serial;
    bool is_collective;
    union {
        struct message_end end;
        struct collective collective;
    };
};

struct ledger {
    const struct model *model;
    struct rank *rank;
    uint64_t *flaws;
    uint64_t started;
    ARRAY(struct open_request) requests;
    ARRAY(uint32_t) free_requests;
    struct map open[2];     /* places in `requests`, by id: of MPI, and of I/O */
    struct map channels[2]; /* of messages, and of epochs */
    struct map comms_after;
    ARRAY(struct straggler) stragglers;
    bool has_gaps; /* room was kept for an end or a collective that never came to be */
};

trace_status ledger_enter(struct ledger *ledger, const struct operation_event *operation);
trace_status ledger_close(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

#endif
