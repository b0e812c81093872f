/* How the callbacks of records describe an operation, and pass it to the operation builder. */
#ifndef MPITRACE_READ_SCAN_SUBMIT_H
#define MPITRACE_READ_SCAN_SUBMIT_H

#include "trace/read/scan.h"

extern const struct operation_event blank_operation;

static inline const struct region *current_region(const struct scan *scan)
{
    uint32_t region = scan->open_call == NONE ? scan->globals->unknown_region
                                              : scan->stack.items[scan->open_call].region;
    return &scan->model->defs.regions.items[region];
}

static inline struct operation_event describe(enum request_phase phase, enum pending_kind kind,
                                              uint64_t request)
{
    /* Copying a blank is quicker than the string instruction with which compilers would clear it.
     */
    struct operation_event operation = blank_operation;
    operation.what.kind = kind;
    operation.what.is_request = phase != PHASE_BLOCKING;
    operation.request = request;
    operation.phase = phase;
    return operation;
}

/* The world rank of a communicator's member, or NONE. */
static inline uint32_t world_rank(const struct scan *scan, uint32_t comm, uint32_t member)
{
    if (comm == NONE)
        return NONE;
    const struct definitions *defs = &scan->model->defs;
    const struct communicator *found = &defs->comms.items[comm];
    const struct group *peers = found->remote_group == NONE
                                    ? &defs->groups.items[found->group]
                                    : definitions_peers(defs, comm, scan->rank_number);
    return definitions_world_rank(defs, peers, scan->rank_number, member);
}

static inline uint32_t kept_call(const struct scan *scan)
{
    return scan->now < scan->model->from ? NONE : scan->call;
}

/* Adds where and when, and passes the operation on. */
static inline trace_status submit(struct scan *scan, struct operation_event *operation)
{
    const struct frame *frame =
        scan->open_call == NONE ? NULL : &scan->stack.items[scan->open_call];
    operation->what.location = scan->location;
    operation->what.site = frame ? frame->site : NONE;
    operation->what.time = frame && operation->phase == PHASE_UNFINISHED ? frame->enter : scan->now;
    operation->posted = frame ? frame->enter : scan->now;
    operation->call = operation->is_freed ? NONE : kept_call(scan);
    operation->first_call =
        frame && operation->phase == PHASE_BLOCKING ? frame->index : operation->call;
    scan->completed |= operation->phase != PHASE_START && !operation->is_freed;
    if (scan->queueing)
        return array_push(&scan->queue,
                          (struct queued_operation){*operation, scan->now, scan->queue.count});
    if (scan->communicating != scan->location) {
        scan->needs_queue = scan->communicating != NONE;
        if (scan->needs_queue)
            return TRACE_FAILED; /* only to stop: the rank is read again */
        scan->communicating = scan->location;
    }
    return operations_add(&scan->builder, operation);
}

static inline OTF2_CallbackCode record(struct scan *scan, uint64_t time,
                                       struct operation_event *operation)
{
    scan_clock(scan, time);
    if (scan->open_call != NONE)
        return scan_proceed(scan, submit(scan, operation));
    trace_status status = scan_open_unknown_call(scan);
    if (status == TRACE_OK)
        status = submit(scan, operation);
    return scan_proceed(scan, status == TRACE_OK ? scan_close_unknown_call(scan) : status);
}

static inline struct operation_event describe_collective(enum request_phase phase, uint64_t request,
                                                         OTF2_CollectiveOp operation, uint32_t comm,
                                                         uint64_t sent, uint64_t received)
{
    struct operation_event collective = describe(phase, PENDING_COLLECTIVE, request);
    collective.what.comm = comm;
    collective.what.operation = operation;
    collective.what.bytes = sent;
    collective.received = received;
    return collective;
}

#endif
