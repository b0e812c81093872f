/*
 * The rows of totals do not say when, so a window that cuts a totalled stretch has no use for them:
 * another phase of the program may have filled them. It gets rows that are estimated from its own
 * detail instead, and fitted to its time in MPI and its number of calls, which are known.
 */
#ifndef MPITRACE_READ_EXTRAPOLATION_H
#define MPITRACE_READ_EXTRAPOLATION_H

#include "trace/model/model.h"

/* Regions, counters and OpenMP get none, since their analyses scale the detail themselves. */
trace_status extrapolation_make_rows(const struct model *model, uint32_t rank);

#endif
