/* How much of the run was recorded, and how far that lets it be judged. */
#ifndef MPITRACE_ANALYSIS_COVERAGE_H
#define MPITRACE_ANALYSIS_COVERAGE_H

#include "trace/analysis/study.h"

/* Fills the results' lengths of the run and their coverage, from their ranks. Collective. */
void coverage_find(const struct study *study);

/* Whether so much time in calls of which the detail has none makes the estimates unsafe. */
bool coverage_lacks_calls(const struct results *results, uint64_t unsampled);

/* Whether estimates rest on so few parts of the run that they may miss a phase. */
bool coverage_has_few_windows(const struct model *model, const struct coverage *coverage);

#endif
