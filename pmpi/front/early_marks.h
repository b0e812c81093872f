/*
 * What a thread has open before the back end is loaded: regions, instrumented functions and ranges.
 * The calls are those of a back end, and must not nest on a thread.
 */
#ifndef MPITRACE_FRONT_EARLY_MARKS_H
#define MPITRACE_FRONT_EARLY_MARKS_H

#include "pmpi/front/backend.h"

/* Once, in a section. */
void early_marks_prepare(void);

void early_marks_mark(enum mark_kind kind, const void *subject);
void early_marks_begin_range(const struct mark_range *range);
void early_marks_end_range(uint64_t key);

/* For an end that goes to the back end: the range's own thread may not have replayed it yet. */
void early_marks_forget_range(uint64_t key);

/* The calling thread's marks, or NULL if it has none. */
extern __thread struct early_marks *early_marks
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Begins them in the back end, and frees them. */
void early_marks_replay(const struct backend *backend);

#endif
