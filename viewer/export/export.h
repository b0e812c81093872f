/* What a format of mpitrace-export provides, and what it gets: the request and the loaded trace. */
#ifndef MPITRACE_EXPORT_EXPORT_H
#define MPITRACE_EXPORT_EXPORT_H

#include <stdio.h>

#include "trace/analysis/analysis.h"
#include "trace/base/keyed_array.h"
#include "trace/diagnosis/words.h"
#include "trace/model/message.h"
#include "trace/model/operation.h"
#include "viewer/export/selection.h"

struct export_request {
    struct read_request input;
    const char *output;
    const char *ranks; /* such as "0,4-7", or NULL for all */
    bool world_peers;
};

/* The part of a trace that is exported: its window, and the ranks that were asked for. */
struct exported_trace {
    struct model model;
    struct results results;
    struct selection selection;
    uint64_t zero; /* the tick from which export_nanoseconds() counts */
};

/* A format of one file sets `print`, and any other `write`. Each is named in main.c. */
struct export_format {
    const char *name;
    const char *summary; /* for --help */
    unsigned needs;      /* ANALYSE_ flags, for `print` */
    trace_status (*print)(const struct exported_trace *trace, FILE *stream);
    trace_status (*write)(const struct export_request *request);
};

trace_status export_run(const struct export_format *format, const struct export_request *request);

/* `wanted` is as for analysis_run(). Call export_unload() whatever the status. */
trace_status export_load(const struct export_request *request, unsigned wanted,
                         struct exported_trace *trace);
void export_unload(struct exported_trace *trace);

uint64_t export_nanoseconds(const struct exported_trace *trace, uint64_t time);

/* Both ends are rounded as by export_nanoseconds(), so that durations add up. */
static inline uint64_t export_duration(const struct exported_trace *trace, uint64_t begin,
                                       uint64_t ticks)
{
    return export_nanoseconds(trace, begin + ticks) - export_nanoseconds(trace, begin);
}

/* The part of the window in which a thread exists. Returns false if there is none. */
bool export_thread_span(const struct exported_trace *trace, uint32_t location, uint64_t *begin,
                        uint64_t *end);

/* What to add to a thread's name: that it listens, or OpenMP's number if that differs; or "". */
struct words export_thread_note(const struct exported_trace *trace, uint32_t location);

/* Describes the message of a rank's end. Returns whether that is a send whose receive is exported.
 */
bool export_message(const struct exported_trace *trace, uint32_t rank, uint32_t end,
                    struct message *message);

typedef KEYED_ARRAY(struct send_total) send_totals;

/* Adds up what a thread sent in its totalled stretches to each of the selected ranks. */
trace_status export_totalled_sends(const struct exported_trace *trace, uint32_t location,
                                   send_totals *sends);

#endif
