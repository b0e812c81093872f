/* The pieces of a thread's totalled stretches: one for each segment, and one for each site. */
#ifndef MPITRACE_ANALYSIS_OFF_CPU_TOTALS_H
#define MPITRACE_ANALYSIS_OFF_CPU_TOTALS_H

#include "trace/analysis/off_cpu_shares.h"

/*
 * Lists those of all stretches together. A call is slow if it takes `shortest_slow` ticks without
 * its waiting.
 */
trace_status totalled_pieces_list(const struct model *model, const struct rank *rank,
                                  uint64_t shortest_long, uint64_t shortest_slow, piece_array *all);

/* Adds their share of the totalled time between two times. */
trace_status totalled_pieces_add(const struct model *model, const struct rank *rank,
                                 const piece_array *all, uint64_t begin, uint64_t end,
                                 piece_array *pieces);

#endif
