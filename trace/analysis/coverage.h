/* How much of the run was recorded, and how far that lets it be judged. */
#ifndef MPITRACE_ANALYSIS_COVERAGE_H
#define MPITRACE_ANALYSIS_COVERAGE_H

#include "trace/analysis/study.h"

/* Fills the results' lengths of the run and their coverage, from their ranks. Collective. */
void coverage_find(const struct study *study);

#endif
