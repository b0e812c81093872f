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

/* The window of a trace, with the ranks that were asked for. */
struct excerpt {
    struct model model;
    struct results results;
    struct selection selection;
    uint64_t zero; /* the tick from which excerpt_nanoseconds() counts */
};

/* `wanted` is as for analysis_run(). Close the excerpt whatever the status. */
trace_status excerpt_open(const struct export_request *request, unsigned wanted,
                          struct excerpt *excerpt);
void excerpt_close(struct excerpt *excerpt);

uint64_t excerpt_nanoseconds(const struct excerpt *excerpt, uint64_t time);

/* The part of the window in which a thread exists. Returns false if there is none. */
bool excerpt_span(const struct excerpt *excerpt, uint32_t location, uint64_t *begin, uint64_t *end);

/* Whether a rank's end is a send whose receive is in the excerpt too. If so, describes both. */
bool excerpt_message(const struct excerpt *excerpt, uint32_t rank, uint32_t end,
                     struct message *message);

#endif
