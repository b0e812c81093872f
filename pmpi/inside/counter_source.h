/* Where counters come from: the kernel's accounting, its perf events, or PAPI. */
#ifndef MPITRACE_INSIDE_COUNTER_SOURCE_H
#define MPITRACE_INSIDE_COUNTER_SOURCE_H

#include "pmpi/inside/metrics.h"

struct counter {
    struct metric metric;
    uint64_t code; /* the source's */
};

/* The counters that one thread has running in one source. */
struct counter_group {
    size_t count;
    uint64_t codes[METRICS_MOST_IN_SET];
    int handles[METRICS_MOST_IN_SET];
    uint64_t identities[METRICS_MOST_IN_SET];
};

/* A function that can refuse returns the cause in words, or NULL. */
struct counter_source {
    /* Whether the name is this source's. Then it fills in the rest of the counter. */
    bool (*find)(struct counter *counter);
    /* Starts one more counter on the calling thread; the caller then raises `count`. */
    const char *(*add)(struct counter_group *group, const struct counter *counter);
    bool (*read)(const struct counter_group *group, uint64_t *values);
    void (*close)(const struct counter_group *group);
};

extern const struct counter_source counters_of_accounting, counters_of_perf, counters_of_papi;

/* Why the kernel refuses an event with this errno. The text lasts until the thread's next call. */
const char *counters_explain_errno(int error);

#endif
