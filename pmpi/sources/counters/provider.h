/* The interface of a provider of counters: the kernel's accounting, its perf events, or PAPI. */
#ifndef MPITRACE_SOURCES_COUNTERS_PROVIDER_H
#define MPITRACE_SOURCES_COUNTERS_PROVIDER_H

#include "pmpi/record/metrics.h"

struct counter {
    struct metric metric;
    uint64_t code; /* the provider's */
};

/* The counters that one thread has running in one provider. */
struct counter_group {
    size_t count;
    uint64_t codes[METRICS_MOST_IN_SET];
    int handles[METRICS_MOST_IN_SET];
    uint64_t identities[METRICS_MOST_IN_SET];
};

/* A function that can refuse returns the cause in words, or NULL. */
struct counter_provider {
    /* Whether the name is this provider's. Then it fills in the rest of the counter. */
    bool (*find)(struct counter *counter);
    /* Starts one more counter on the calling thread; the caller then raises `count`. */
    const char *(*add)(struct counter_group *group, const struct counter *counter);
    bool (*read)(const struct counter_group *group, uint64_t *values);
    void (*close)(const struct counter_group *group);
};

extern const struct counter_provider accounting_provider, perf_provider, papi_provider;

/* Why the kernel refuses an event with this errno. The text lasts until the thread's next call. */
const char *counters_explain_errno(int error);

#endif
