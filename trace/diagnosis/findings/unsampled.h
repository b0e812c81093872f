/* Where a run past its budget loses time that its detail does not show. */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_UNSAMPLED_H
#define MPITRACE_DIAGNOSIS_FINDINGS_UNSAMPLED_H

#include "trace/analysis/results.h"

/* The line outside MPI-IO with the most such time, or NULL. */
const struct call_row *unsampled_line(const struct model *model, const struct results *results);

/* The code that holds the computation for which ranks wait unsampled. NULL if none stands out. */
const struct segment_row *unsampled_segment(const struct results *results);

/* Whether most of a line's time is in calls that are not like those of the detail. */
bool unsampled_outweighs(const struct results *results, uint32_t line);

/* The least of a span in which no rank computes, so that nobody waits for that. */
uint64_t unsampled_idle_ticks(const struct results *results, uint64_t begin, uint64_t end);

#endif
