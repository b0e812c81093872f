/*
 * Puts the constructs that were only totalled into the spans of the threads that ran them. Totals
 * that overlap are spread evenly over the time that they cover together.
 */
#ifndef MPITRACE_READ_MIXES_H
#define MPITRACE_READ_MIXES_H

#include "trace/model/model.h"

/* Also sets the `around` of the rank's totals, and drops those that lie in no span. */
trace_status mixes_add(const struct model *model, uint32_t number);

#endif
