/* Turns the records that are newer than OTF2 3.0 into operations, or counts them as unknown. */
#include "trace/read/scan.h"

/* They go the way of the records of an ordinary nonblocking receive. */
static OTF2_CallbackCode on_newer(EVENT_PARAMETERS)
{
    struct scan *scan = context;
    struct probe_event next;
    trace_status status = matched_probes_next(&scan->probes, &scan->model->defs,
                                              scan->model->anchor, scan->location, &next);
    if (status != TRACE_OK)
        return scan_proceed(scan, status);
    const struct newer_event *event = &next.event;
    if (next.meaning == PROBE_POSTS)
        return scan->callbacks->MpiIrecvRequest(location, time, position, context, NULL,
                                                event->request);
    if (next.meaning == PROBE_COMPLETES)
        return scan->callbacks->MpiIrecv(location, time, position, context, NULL, event->sender,
                                         event->comm, event->tag, event->bytes, event->request);
    if (next.meaning != PROBE_NOTHING)
        scan->flaws[next.meaning == PROBE_STRAY ? FLAW_UNKNOWN_REQUEST : FLAW_UNKNOWN_RECORD]++;
    return OTF2_CALLBACK_SUCCESS;
}

void scan_register_probes(struct event_callbacks *callbacks)
{
    callbacks->newer = on_newer;
}
