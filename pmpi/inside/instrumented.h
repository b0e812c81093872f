/*
 * The functions of code built with -finstrument-functions. One that proves tiny and frequent is
 * throttled: its later calls are counted, and no longer recorded.
 */
#ifndef MPITRACE_INSIDE_INSTRUMENTED_H
#define MPITRACE_INSIDE_INSTRUMENTED_H

#include <stdbool.h>
#include <stdint.h>

/* What one thread knows of one function. Only that thread writes to it. */
struct function_use {
    bool is_filtered, is_throttled;
    uint32_t open_unrecorded;
    uint64_t unrecorded;
    uint64_t calls, ticks; /* since it was last judged */
    struct function_use *next;
};

/* Returns NULL without memory. */
struct function_use *instrumented_add_use(const void *function);

/* Takes note of a recorded call. */
void instrumented_count(struct function_use *use, uint64_t ticks);

/* Writes a THROTTLED record for each function whose count has grown. */
void instrumented_define_unrecorded(void);

#endif
