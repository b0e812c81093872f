/* The equal parts into which tables over time divide the run. */
#ifndef MPITRACE_ANALYSIS_OVER_TIME_H
#define MPITRACE_ANALYSIS_OVER_TIME_H

#include "trace/analysis/study.h"

uint64_t over_time_bins(const struct study *study);

/* Where a bin begins, or with `bin` equal to `bins` where the last ends. */
uint64_t over_time_edge(const struct model *model, uint64_t bin, uint64_t bins);

/* A rank's judged computation between two times. */
uint64_t over_time_compute(const struct model *model, const struct rank *rank, uint64_t from,
                           uint64_t to);

#endif
