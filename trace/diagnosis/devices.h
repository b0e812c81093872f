/* What accelerators mean for the verdict on a run. */
#ifndef MPITRACE_DIAGNOSIS_DEVICES_H
#define MPITRACE_DIAGNOSIS_DEVICES_H

#include "trace/analysis/results.h"
#include "trace/diagnosis/words.h"

/*
 * For a run in which nothing stands out: why the devices keep it from being called healthy. Empty
 * if there are none, or their kernels take `least_efficiency` of it.
 */
struct words devices_verdict(const struct results *results, double least_efficiency);

#endif
