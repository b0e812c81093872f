/*
 * The functions of code built with -finstrument-functions. One that proves tiny and frequent is
 * throttled: its later calls are counted, and no longer recorded.
 */
#ifndef MPITRACE_SOURCES_REGIONS_INSTRUMENTED_H
#define MPITRACE_SOURCES_REGIONS_INSTRUMENTED_H

#include "pmpi/record/region.h"

enum { INSTRUMENTED_CALLS_PER_CHECK = 10000 };

/* What one thread knows of one function. Only that thread writes to it. */
struct function_use {
    bool is_filtered, is_throttled;
    uint32_t open_unrecorded;
    uint64_t unrecorded;
    struct function_totals recorded; /* since the last check for throttling */
    struct function_use *next;       /* another thread's */
};

/* Reads MPITRACE_FUNCTIONS and MPITRACE_THROTTLE. */
void instrumented_prepare(void);

/* Enters the function in a thread's `uses`. Returns NULL without memory. */
struct function_use *instrumented_add_use(struct map *uses, const void *function);

/* Throttles the function if its recorded calls were short. */
void instrumented_check_throttle(struct function_use *use);

/* Writes a THROTTLED record for each function whose count has grown. */
void instrumented_define_unrecorded(void);

#endif
