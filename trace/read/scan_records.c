/* Turns the records of messages, collectives and unfinished calls into operations. */
#include "trace/read/scan_submit.h"

enum { MOST_AWAITED_REQUESTS = 4096 };

const struct operation_event blank_operation = {
    .what = {.comm = NONE, .peer = NONE, .tag = NONE, .operation = NONE, .root = NONE},
    .awaited_in = NONE};

static OTF2_CallbackCode skip_undefined(struct scan *scan)
{
    scan->flaws[FLAW_UNDEFINED]++;
    return OTF2_CALLBACK_SUCCESS;
}

static int compare_queued(const void *left, const void *right)
{
    const struct queued_operation *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->serial, b->serial);
}

trace_status scan_drain_queue(struct scan *scan)
{
    array_sort(&scan->queue, compare_queued);
    for (size_t i = 0; i < scan->queue.count; i++)
        TRACE_TRY(operations_add(&scan->builder, &scan->queue.items[i].operation));
    array_free(&scan->queue);
    return TRACE_OK;
}

/* Returns whether the peer exists. */
static inline bool address(const struct scan *scan, struct pending *what, uint32_t comm_id,
                           uint32_t peer, uint32_t tag, uint64_t bytes)
{
    what->comm = global_defs_index(scan->globals, DEF_COMM, comm_id);
    what->peer = world_rank(scan, what->comm, peer);
    what->tag = tag;
    what->bytes = bytes;
    return what->peer != NONE;
}

/* An id that no writer gives a request. */
static uint64_t early_send_request(const struct scan *scan)
{
    return UINT64_MAX - 1 - scan->location;
}

trace_status scan_complete_early_send(struct scan *scan)
{
    struct operation_event send = describe(PHASE_COMPLETE, PENDING_SEND, early_send_request(scan));
    return submit(scan, &send);
}

static OTF2_CallbackCode on_send(EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                                 uint64_t bytes)
{
    struct scan *scan = context;
    bool first = scan->open_call != NONE && !scan->has_send;
    bool early = first && time < scan->model->from;
    struct operation_event send =
        describe(early ? PHASE_START : PHASE_BLOCKING, PENDING_SEND, early_send_request(scan));
    if (!address(scan, &send.what, comm, peer, tag, bytes))
        return skip_undefined(scan);
    OTF2_CallbackCode code = record(scan, time, &send);
    if (first) {
        scan->has_send = true;
        scan->send = send.what;
    }
    return code;
}

static OTF2_CallbackCode on_isend(EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                                  uint64_t bytes, uint64_t request)
{
    struct operation_event send = describe(PHASE_START, PENDING_SEND, request);
    return address(context, &send.what, comm, peer, tag, bytes) ? record(context, time, &send)
                                                                : skip_undefined(context);
}

/* After the window, a receive may end the waiting of a probe or a polling loop in it. */
static inline void find_awaiting_call(const struct scan *scan, uint64_t time,
                                      struct operation_event *receive)
{
    if (time < scan->model->to || scan->call != NONE)
        return;
    if (current_region(scan)->group == GROUP_TEST && scan->last_poll != NONE) {
        receive->awaited_in = scan->last_poll;
        receive->loop_goes_on = true;
    } else if (scan->line->calls - scan->probe_calls <= CALLS_BACK_TO_PROBE) {
        receive->awaited_in = scan->last_probe;
        receive->loop_goes_on = scan->probe_is_later;
    }
}

static OTF2_CallbackCode on_recv(EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                                 uint64_t bytes)
{
    struct operation_event receive = describe(PHASE_BLOCKING, PENDING_RECEIVE, 0);
    find_awaiting_call(context, time, &receive);
    return address(context, &receive.what, comm, peer, tag, bytes) ? record(context, time, &receive)
                                                                   : skip_undefined(context);
}

static OTF2_CallbackCode on_irecv(EVENT_PARAMETERS, uint32_t peer, OTF2_CommRef comm, uint32_t tag,
                                  uint64_t bytes, uint64_t request)
{
    struct operation_event receive = describe(PHASE_COMPLETE, PENDING_RECEIVE, request);
    OTF2_AttributeValue freed;
    receive.is_freed = attributes && scan_attribute(context, attributes, ATTRIBUTE_FREED, &freed);
    find_awaiting_call(context, time, &receive);
    return address(context, &receive.what, comm, peer, tag, bytes) ? record(context, time, &receive)
                                                                   : skip_undefined(context);
}

/* For the records that hold nothing but a request. */
#define REQUEST_CALLBACK(name, phase, kind)                                                        \
    static OTF2_CallbackCode name(EVENT_PARAMETERS, uint64_t request)                              \
    {                                                                                              \
        struct operation_event operation = describe(phase, kind, request);                         \
        return record(context, time, &operation);                                                  \
    }

REQUEST_CALLBACK(on_isend_complete, PHASE_COMPLETE, PENDING_SEND)
REQUEST_CALLBACK(on_irecv_request, PHASE_START, PENDING_RECEIVE)
REQUEST_CALLBACK(on_collective_request, PHASE_START, PENDING_COLLECTIVE)
REQUEST_CALLBACK(on_cancelled, PHASE_CANCEL, PENDING_UNKNOWN)

static uint32_t world_root(const struct scan *scan, uint32_t comm, uint32_t root)
{
    return root == OTF2_COLLECTIVE_ROOT_SELF         ? scan->rank_number
           : root == OTF2_COLLECTIVE_ROOT_THIS_GROUP ? ROOT_BYSTANDER
                                                     : world_rank(scan, comm, root);
}

static OTF2_CallbackCode record_collective(struct scan *scan, uint64_t time,
                                           const OTF2_AttributeList *attributes,
                                           struct operation_event *collective, uint32_t root)
{
    OTF2_AttributeValue sources;
    if (collective->what.comm == NONE)
        return skip_undefined(scan);
    bool has_sources = scan_attribute(scan, attributes, ATTRIBUTE_SOURCES, &sources);
    collective->neighbourhood = has_sources || current_region(scan)->group == GROUP_NEIGHBOURHOOD;
    collective->what.root =
        has_sources                 ? global_defs_index(scan->globals, DEF_GROUP, sources.groupRef)
        : collective->neighbourhood ? NONE
                                    : world_root(scan, collective->what.comm, root);
    return record(scan, time, collective);
}

static OTF2_CallbackCode on_collective(EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                       OTF2_CommRef id, uint32_t root, uint64_t sent,
                                       uint64_t received)
{
    struct scan *scan = context;
    struct operation_event collective =
        describe_collective(PHASE_BLOCKING, 0, operation,
                            global_defs_index(scan->globals, DEF_COMM, id), sent, received);
    return record_collective(scan, time, attributes, &collective, root);
}

static OTF2_CallbackCode on_collective_complete(EVENT_PARAMETERS, OTF2_CollectiveOp operation,
                                                OTF2_CommRef id, uint32_t root, uint64_t sent,
                                                uint64_t received, uint64_t request)
{
    struct scan *scan = context;
    struct operation_event collective =
        describe_collective(PHASE_COMPLETE, request, operation,
                            global_defs_index(scan->globals, DEF_COMM, id), sent, received);
    return record_collective(scan, time, attributes, &collective, root);
}

static struct operation_event describe_stuck(const struct scan *scan,
                                             const OTF2_AttributeList *attributes, uint64_t request,
                                             bool is_request)
{
    struct operation_event stuck = describe(PHASE_UNFINISHED, PENDING_UNKNOWN, request);
    struct pending *what = &stuck.what;
    OTF2_AttributeValue value;
    what->is_request = is_request;
    what->awaited = true;
    if (scan_attribute(scan, attributes, ATTRIBUTE_COMM, &value))
        what->comm = global_defs_index(scan->globals, DEF_COMM, value.commRef);
    if (scan_attribute(scan, attributes, ATTRIBUTE_SOURCE, &value)) {
        what->kind = PENDING_RECEIVE;
        what->peer = world_rank(scan, what->comm, value.uint32);
    }
    if (scan_attribute(scan, attributes, ATTRIBUTE_TAG, &value))
        what->tag = value.uint32;
    if (scan_attribute(scan, attributes, ATTRIBUTE_OPERATION, &value)) {
        what->kind = PENDING_COLLECTIVE;
        what->operation = value.uint32;
    }
    if (scan_attribute(scan, attributes, ATTRIBUTE_ROOT, &value))
        what->root = world_root(scan, what->comm, value.uint32);
    if (what->root == ROOT_BYSTANDER)
        what->root = NONE;
    return stuck;
}

/* Whether these matter is known only at the call's Leave. */
static OTF2_CallbackCode on_test(EVENT_PARAMETERS, uint64_t request)
{
    struct scan *scan = context;
    scan_clock(scan, time);
    if (scan->tests.count == MOST_AWAITED_REQUESTS)
        return OTF2_CALLBACK_SUCCESS;
    return scan_proceed(scan,
                        array_push(&scan->tests, describe_stuck(scan, attributes, request, true)));
}

trace_status scan_describe_unfinished(struct scan *scan, const OTF2_AttributeList *attributes)
{
    bool completed = scan->completed;
    struct operation_event stuck = describe_stuck(scan, attributes, 0, false);
    if (stuck.what.kind != PENDING_UNKNOWN || stuck.what.comm != NONE)
        TRACE_TRY(submit(scan, &stuck));
    if (scan->has_send) {
        stuck.what = scan->send;
        stuck.what.is_request = false;
        stuck.what.awaited = true;
        TRACE_TRY(submit(scan, &stuck));
    }
    for (size_t i = 0; i < scan->tests.count; i++)
        TRACE_TRY(submit(scan, &scan->tests.items[i]));
    scan->tests.count = 0;
    scan->completed = completed;
    return TRACE_OK;
}

void scan_register_records(struct event_callbacks *callbacks)
{
    callbacks->MpiSend = on_send;
    callbacks->MpiIsend = on_isend;
    callbacks->MpiIsendComplete = on_isend_complete;
    callbacks->MpiRecv = on_recv;
    callbacks->MpiIrecvRequest = on_irecv_request;
    callbacks->MpiIrecv = on_irecv;
    callbacks->MpiRequestTest = on_test;
    callbacks->MpiRequestCancelled = on_cancelled;
    callbacks->MpiCollectiveEnd = on_collective;
    callbacks->NonBlockingCollectiveRequest = on_collective_request;
    callbacks->NonBlockingCollectiveComplete = on_collective_complete;
}
