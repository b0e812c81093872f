/* What the formats of mpitrace-export share: the request, and the trace in memory. */
#ifndef MPITRACE_EXPORT_EXPORT_H
#define MPITRACE_EXPORT_EXPORT_H

#include "trace/analysis/analysis.h"
#include "trace/model/message.h"
#include "trace/model/operation.h"
#include "viewer/export/selection.h"

struct export_request {
    struct read_request input;
    const char *output;
    const char *ranks; /* such as "0,4-7", or NULL for all */
    bool world_peers;
};

typedef trace_status export_format(const struct export_request *request);

export_format export_vampir, export_paraver, export_perfetto, export_folded;

/* The part of a trace that is exported: its window, and the ranks that were asked for. */
struct exported_trace {
    struct model model;
    struct results results;
    struct selection selection;
    uint64_t zero; /* the tick from which export_nanoseconds() counts */
};

/* `wanted` is as for analysis_run(). Unload it whatever the status. */
trace_status export_load(const struct export_request *request, unsigned wanted,
                         struct exported_trace *trace);
void export_unload(struct exported_trace *trace);

uint64_t export_nanoseconds(const struct exported_trace *trace, uint64_t time);

/* The part of the window in which a thread exists. Returns false if there is none. */
bool export_thread_span(const struct exported_trace *trace, uint32_t location, uint64_t *begin,
                        uint64_t *end);

/* Whether a rank's end is a send whose receive is exported too. If so, describes both. */
bool export_message(const struct exported_trace *trace, uint32_t rank, uint32_t end,
                    struct message *message);

#endif
