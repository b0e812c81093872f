/* The efficiencies that follow from the ranks' computation alone. */
#ifndef MPITRACE_ANALYSIS_BALANCE_H
#define MPITRACE_ANALYSIS_BALANCE_H

#include "trace/analysis/results.h"

/* `compute` is summed over `ranks` ranks, in a span of `ticks`. Serialization and transfer are NAN.
 */
struct efficiency balance_efficiency(uint64_t compute, uint64_t most_compute, uint64_t ranks,
                                     uint64_t ticks);

/* The ranks that count in means: those with events, and none in a trace without MPI. */
uint64_t balance_ranks(const struct model *model, const struct results *results);

#endif
