/*
 * What the analyses find about accelerators: a part of `struct results`, whose tables follow the
 * rules of the others there. docs/analysis.md defines each figure.
 */
#ifndef MPITRACE_ANALYSIS_DEVICE_RESULTS_H
#define MPITRACE_ANALYSIS_DEVICE_RESULTS_H

#include "trace/analysis/profile_results.h"

/* In the judged time. What several streams or ranks do at once counts once. */
struct device_row {
    uint32_t device;
    uint64_t kernel_ticks;
    uint64_t copy_ticks; /* while no kernel runs */
};

/* A kernel, a kind of copy, or a thread's wait for a device at one line. */
struct device_operation_row {
    uint32_t region;
    uint32_t context; /* of a wait, or NONE */
    uint64_t count, bytes;
    struct rank_spread ticks;
    struct instance longest;
};

/* Fractions; NAN where the trace cannot give one. */
struct device_efficiency {
    double device, load_balance, communication, orchestration;
};

struct device_results {
    ARRAY(uint32_t) ranks; /* that have a device, or a GPU's runtime loaded */
    const char *runtime;   /* such as "CUDA"; NULL if the trace does not say */
    bool is_recorded;      /* it has devices, and says of none that its kernels are missing */
    const char *unrecorded_because; /* or NULL */
    ARRAY(struct device_row) devices;
    ARRAY(struct device_operation_row) operations, waits;
    struct device_efficiency efficiency;
};

#endif
