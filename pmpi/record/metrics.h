/* How a source defines a set of metrics, and writes a reading of their values. */
#ifndef MPITRACE_RECORD_METRICS_H
#define MPITRACE_RECORD_METRICS_H

#include "pmpi/record/stream.h"

enum metric_set { METRICS_OF_PROCESS, METRICS_OF_THREAD };
enum { METRICS_MOST_IN_SET = 16 };

struct metric {
    const char *name, *unit, *description;
    bool is_absolute; /* otherwise it accumulates from the start */
};

void metrics_define(enum metric_set set, size_t index, const struct metric *metric);
void metrics_put(struct stream *stream, enum metric_set set, const uint64_t *values, size_t count);

#endif
