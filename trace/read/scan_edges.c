/* Takes what the totalled stretches have left open at a thread's end. See trace/otf2/totals.h. */
#include "trace/read/scan_submit.h"

static struct unreceived_total channel_of(const struct scan *scan,
                                          const OTF2_AttributeList *attributes)
{
    struct unreceived_total channel = {
        NONE, .comm = scan_reference(scan, attributes, ATTRIBUTE_COMM, DEF_COMM)};
    OTF2_AttributeValue value;
    if (channel.comm != NONE && scan_attribute(scan, attributes, ATTRIBUTE_PEER, &value) &&
        value.uint32 < scan->model->defs.ranks.count)
        channel.peer = value.uint32;
    if (scan_attribute(scan, attributes, ATTRIBUTE_TAG, &value))
        channel.tag = value.uint32;
    return channel;
}

static trace_status skip_undefined(struct scan *scan)
{
    scan->flaws[FLAW_UNDEFINED]++;
    return TRACE_OK;
}

/* Like any other, a receive or a collective says what it is only if a call waits for it. */
static trace_status add_open_request(struct scan *scan, uint64_t id,
                                     const OTF2_AttributeList *attributes)
{
    static const enum pending_kind kinds[] = {[TOTALS_OPEN_SEND] = PENDING_SEND,
                                              [TOTALS_OPEN_RECEIVE] = PENDING_RECEIVE,
                                              [TOTALS_OPEN_COLLECTIVE] = PENDING_COLLECTIVE,
                                              [TOTALS_OPEN_IO] = PENDING_IO};
    OTF2_AttributeValue kind;
    if (!scan_attribute(scan, attributes, ATTRIBUTE_OPERATION, &kind) ||
        kind.uint32 >= COUNT_OF(kinds))
        return skip_undefined(scan);
    struct operation_event request = describe(PHASE_LEFT_OPEN, kinds[kind.uint32], id);
    struct pending *what = &request.what;
    if (what->kind == PENDING_SEND) {
        struct unreceived_total channel = channel_of(scan, attributes);
        if (channel.peer == NONE)
            return skip_undefined(scan);
        what->comm = channel.comm;
        what->peer = channel.peer;
        what->tag = channel.tag;
        what->bytes = scan_number(scan, attributes, ATTRIBUTE_BYTES, MOST_TOTALLED);
    }
    what->location = scan->location;
    what->time = scan->now - scan_number(scan, attributes, ATTRIBUTE_FIRST, scan->now);
    what->is_totalled = true;
    request.call = NONE;
    TRACE_TRY(scan_site_of(scan, attributes, ATTRIBUTE_REGION, ATTRIBUTE_SITE, &what->site));
    return operations_add(&scan->builder, &request);
}

trace_status scan_add_open_end(struct scan *scan, enum totals_parameter kind, uint64_t value,
                               const OTF2_AttributeList *attributes)
{
    if (kind == PARAMETER_OPEN_REQUEST)
        return add_open_request(scan, value, attributes);
    struct unreceived_total channel = channel_of(scan, attributes);
    channel.count = earlier(value, MOST_TOTALLED);
    if (channel.comm == NONE || (kind == PARAMETER_UNRECEIVED && channel.peer == NONE))
        return skip_undefined(scan);
    return kind == PARAMETER_UNRECEIVED
               ? array_push(&scan->rank->unreceived, channel)
               : map_put(&scan->rank->collectives_ahead, channel.comm, channel.count);
}
