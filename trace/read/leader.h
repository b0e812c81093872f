/*
 * Chooses the thread that stands for a rank. docs/analysis.md gives the rule: it is the one that
 * spends longest in MPI, among those that do the rank's work and do not merely listen beside it.
 */
#ifndef MPITRACE_READ_LEADER_H
#define MPITRACE_READ_LEADER_H

#include "trace/model/model.h"

/*
 * Sets the rank's `leader`, and marks its listeners. Its part of the run must be known, and
 * `whole_run` is how long that is without a window.
 */
trace_status leader_choose(const struct model *model, uint32_t number, uint64_t whole_run);

#endif
