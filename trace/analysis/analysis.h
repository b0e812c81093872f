/* Reads a trace and runs the analyses that a command wants, on a team and on threads. */
#ifndef MPITRACE_ANALYSIS_ANALYSIS_H
#define MPITRACE_ANALYSIS_ANALYSIS_H

#include "trace/analysis/results.h"
#include "trace/read/read.h"

/* With none of these, the trace is only read. */
enum {
    ANALYSE_SUMMARY = 1 << 0,
    ANALYSE_WAITS = 1 << 1, /* also matches the model's messages, and fills its waits */
    ANALYSE_IDEAL = 1 << 2,
    ANALYSE_CRITICAL_PATH = 1 << 3,
    ANALYSE_CRITICAL_INTERVALS = 1 << 4,
    ANALYSE_DELAYS = 1 << 5,
    ANALYSE_OVER_TIME = 1 << 6,
    ANALYSE_SAMPLES = 1 << 7,
    ANALYSE_REGIONS = 1 << 8,
    ANALYSE_COUNTERS = 1 << 9,
    ANALYSE_RESOURCES = 1 << 10,
    ANALYSE_SAMPLED_TOP_DOWN = 1 << 11, /* as ANALYSE_TOP_DOWN, but only in a trace with samples */
    ANALYSE_THREADS = 1 << 12,
    ANALYSE_GROUPS = 1 << 13,
    ANALYSE_LEAKS = 1 << 15,
    ANALYSE_STEPS = 1 << 16,
    ANALYSE_TOP_DOWN = 1 << 17,
    ANALYSE_MESSAGES = 1 << 18, /* for those who will call model_message() on all ends */
    ANALYSE_DEFAULT = 0xffff & ~ANALYSE_CRITICAL_INTERVALS,
    /* What findings_derive() may read. */
    ANALYSE_FOR_FINDINGS = ANALYSE_DEFAULT & ~(ANALYSE_CRITICAL_PATH | ANALYSE_OVER_TIME),
};

struct analysis_request {
    struct read_request input;
    unsigned wanted;
    unsigned time_bins; /* for ANALYSE_OVER_TIME; 0 gives 20 */
};

/* Collective, with an agreed status. Call analysis_free() whatever the status. */
trace_status analysis_run(const struct analysis_request *request, struct model *model,
                          struct results *results);

void analysis_free(struct model *model, struct results *results);

#endif
