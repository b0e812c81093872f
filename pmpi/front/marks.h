/*
 * The hooks of -finstrument-functions, which the markers of mpitrace.h call too, and the ranges of
 * NVTX and Kokkos. Each call goes to the back end. Until that is loaded, the front only remembers
 * what each thread has open.
 */
#ifndef MPITRACE_FRONT_MARKS_H
#define MPITRACE_FRONT_MARKS_H

#include "pmpi/front/backend.h"

void marks_connect(const struct backend *loaded);

/* Begins, in the back end, what the calling thread has open from before. */
void marks_replay(void);

void marks_begin_range(const struct mark_range *range);
void marks_end_range(uint64_t key);

#endif
